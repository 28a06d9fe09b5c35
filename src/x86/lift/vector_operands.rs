//! Reading and writing the operands of MMX, SSE and AVX instructions.
//!
//! An SSE instruction combines its two operands into the first. Its AVX form has a separate destination in front, and
//! clears the upper half of that. With 256 bits, it mostly does the same to each half of its operands.

use iced_x86::{EncodingKind, Mnemonic, OpKind};

use super::Lifter;
use super::operands::size_of;
use crate::x86::ir::{Op, Slot, Vector};
use crate::x86::x87;

/// The lower and the upper half of a YMM register.
pub(super) type Halves = [Vector; 2];

impl Lifter {
    pub(super) fn is_avx(&self) -> bool {
        self.instruction.encoding() == EncodingKind::VEX
    }

    /// Whether an operand has 256 bits.
    pub(super) fn is_wide(&self) -> bool {
        self.register(0).is_ymm() || self.register(1).is_ymm() || self.memory_bytes() == 32
    }

    /// The number of the first of two source operands. The second follows it.
    pub(super) fn first_source(&self) -> u32 {
        let has_third = self.instruction.op_count() >= 3 && self.instruction.op2_kind() != OpKind::Immediate8;
        (self.is_avx() && has_third).into()
    }

    /// Calls `describe` for each half of the instruction. The upper half of a 128-bit instruction's result is zero.
    pub(super) fn each_half(&mut self, mut describe: impl FnMut(&mut Self) -> Option<Vector>) -> Option<Halves> {
        let lower = describe(self)?;
        self.half = 1;
        let upper = if self.is_wide() { describe(self) } else { Some(Vector::ZERO) };
        self.half = 0;
        Some([lower, upper?])
    }

    /// The same for a description that cannot fail.
    pub(super) fn halves(&mut self, mut describe: impl FnMut(&mut Self) -> Vector) -> Halves {
        self.each_half(|this| Some(describe(this))).expect("both halves are described")
    }

    /// Reads the current half of an operand. Both halves of the instruction see all of a narrower operand.
    pub(super) fn vector_source(&mut self, operand: u32) -> Vector {
        self.half_of(operand, self.half)
    }

    /// Reads a vector register, an MMX register, memory or a general register. What is narrower than 128 bits is padded
    /// with zeros.
    pub(super) fn half_of(&mut self, operand: u32, half: u8) -> Vector {
        let register = self.register(operand);
        let (lower, bytes) = if self.is_memory(operand) {
            (self.load_operand(), self.memory_bytes().into())
        } else if register.is_vector_register() {
            (Vector::xmm(register.number()), register.size())
        } else if register.is_mm() {
            return self.compute_vector(|to| Op::X87(x87::Op::ReadMmx { to, index: register.number() as u8 }));
        } else {
            return self.insert_lane(size_of(register), 0, Vector::ZERO, Slot::holding(register));
        };
        if half == 1 && bytes == 32 { lower.upper() } else { lower }
    }

    /// The two source operands. Memory is read first, because reading an MMX register changes the x87 state.
    pub(super) fn vector_sources(&mut self) -> (Vector, Vector) {
        let b = self.vector_source(self.first_source() + 1);
        (self.vector_source(self.first_source()), b)
    }

    /// Loads the memory operand, once for both halves.
    fn load_operand(&mut self) -> Vector {
        if let Some(loaded) = self.loaded {
            return loaded;
        }
        let (bytes, aligned, address) = (self.memory_bytes(), self.needs_alignment(), self.address());
        let loaded = self.compute_vector(|to| Op::LoadVector { bytes, aligned, to, address });
        // The upper half takes the next temporary.
        self.last_vector_temporary.0 += u8::from(bytes == 32);
        *self.loaded.insert(loaded)
    }

    /// Writes a result of at most 128 bits.
    pub(super) fn write_vector(&mut self, from: Vector) {
        self.write_halves([from, Vector::ZERO]);
    }

    /// Writes as much of a result as the first operand holds. Only AVX instructions write a register's upper half.
    pub(super) fn write_halves(&mut self, [from, mut upper]: Halves) {
        let register = self.register(0);
        if self.is_memory(0) {
            let (bytes, aligned, address) = (self.memory_bytes(), self.needs_alignment(), self.address());
            debug_assert!(bytes < 32 || upper == from.upper(), "only whole registers are stored");
            self.emit(Op::StoreVector { bytes, aligned, address, from });
        } else if register.is_vector_register() {
            let to = Vector::xmm(register.number());
            if upper == to {
                upper = self.copy_vector(upper);
            }
            self.emit(Op::MoveVector { to, from });
            if self.is_avx() {
                self.emit(Op::MoveVector { to: to.upper(), from: upper });
            }
        } else if register.is_mm() {
            self.emit(Op::X87(x87::Op::WriteMmx { index: register.number() as u8, from }));
        } else {
            self.emit(Op::ExtractLane { lane: size_of(register), index: 0, to: Slot::holding(register), from });
        }
    }

    fn needs_alignment(&self) -> bool {
        use Mnemonic::*;
        match self.mnemonic {
            Movaps | Movapd | Movdqa | Movntps | Movntpd | Movntdq | Movntdqa => true,
            Movups | Movupd | Movdqu | Lddqu => false,
            Pcmpestri | Pcmpestri64 | Pcmpestrm | Pcmpestrm64 | Pcmpistri | Pcmpistrm => false,
            _ => self.memory_bytes() == 16 && !self.is_avx(),
        }
    }
}
