//! Reading and writing an instruction's operands.

use iced_x86::{OpKind, Register};

use super::Lifter;
use crate::x86::Segment;
use crate::x86::ir::{Binary, Op, Size, Slot, Value};

/// Where an integer operand lives.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Register(Slot, Size),
    /// `ah`, `ch`, `dh` or `bh`.
    HighByte(Slot),
    Memory(Value, Size),
}

impl Place {
    pub(super) fn of(register: Register) -> Self {
        match register {
            Register::AH | Register::CH | Register::DH | Register::BH => Self::HighByte(Slot::holding(register)),
            _ => Self::Register(Slot::holding(register), size_of(register)),
        }
    }

    pub(super) fn size(self) -> Size {
        match self {
            Self::Register(_, size) | Self::Memory(_, size) => size,
            Self::HighByte(_) => Size::Byte,
        }
    }
}

pub(super) fn size_of(register: Register) -> Size {
    Size::of_bytes(register.size())
}

pub(super) fn segment_of(register: Register) -> Segment {
    Segment::ALL[register.number()]
}

impl Lifter {
    pub(super) fn is_memory(&self, operand: u32) -> bool {
        self.instruction.op_kind(operand) == OpKind::Memory
    }

    /// The register that an operand names, or `Register::None`.
    pub(super) fn register(&self, operand: u32) -> Register {
        self.instruction.op_register(operand)
    }

    pub(super) fn memory_bytes(&self) -> u8 {
        self.instruction.memory_size().size() as u8
    }

    pub(super) fn size(&self, operand: u32) -> Size {
        match self.instruction.op_kind(operand) {
            OpKind::Register => size_of(self.register(operand)),
            _ => Size::of_bytes(self.memory_bytes().into()),
        }
    }

    /// The memory operand's index register, unless that is a gather's vector of indices.
    fn scalar_index(&self) -> Register {
        Some(self.instruction.memory_index()).filter(|index| index.is_gpr()).unwrap_or(Register::None)
    }

    /// The size in which the memory operand's offset is computed.
    pub(super) fn address_size(&self) -> Size {
        match (self.instruction.memory_base(), self.scalar_index()) {
            (Register::None, Register::None) => match self.instruction.memory_displ_size() {
                0 | 1 => self.pointer,
                bytes => Size::of_bytes(bytes as usize),
            },
            (Register::None, register) | (register, _) => size_of(register),
        }
    }

    /// The memory operand's offset in its segment. Only the low [`address_size`](Self::address_size) bits count.
    pub(super) fn offset(&mut self) -> Value {
        let (base, index) = (Slot::holding(self.instruction.memory_base()), self.scalar_index());
        let displacement = self.instruction.memory_displacement64();
        if index == Register::None {
            return match base {
                Slot::ZERO => self.constant(self.address_size(), displacement),
                _ => base.plus(displacement as i32),
            };
        }
        let shift = self.instruction.memory_index_scale().ilog2() as u8;
        let index = if index == Register::AL { self.copy(Size::Byte, Slot::RAX) } else { Slot::holding(index) };
        self.compute(|to| Op::Index { to, base, index, shift }).plus(displacement as i32)
    }

    /// The address of an offset in a segment.
    pub(super) fn linear(&mut self, segment: Register, address_size: Size, mut offset: Value) -> Value {
        if address_size < self.pointer {
            offset = self.copy(address_size, offset).into();
        }
        match segment_of(segment).base() {
            Slot::ZERO => offset,
            base if offset.slot == Slot::ZERO => base.plus(offset.offset),
            base => self.binary(Binary::Add, self.pointer, base, offset.slot).plus(offset.offset),
        }
    }

    /// The memory operand's address. It may be a register plus a constant, so use it before that register changes.
    pub(super) fn address(&mut self) -> Value {
        let offset = self.offset();
        self.linear(self.instruction.memory_segment(), self.address_size(), offset)
    }

    /// The address `bytes` further on.
    pub(super) fn beyond(&mut self, address: Value, bytes: u8) -> Value {
        match address.offset.checked_add(bytes.into()) {
            Some(offset) => address.slot.plus(offset),
            None => self.copy(self.pointer, address).plus(bytes.into()),
        }
    }

    pub(super) fn place(&mut self, operand: u32) -> Place {
        if self.is_memory(operand) {
            Place::Memory(self.address(), self.size(operand))
        } else {
            Place::of(self.register(operand))
        }
    }

    /// A register is not copied, so use the value before the register changes.
    pub(super) fn read(&mut self, place: Place) -> Value {
        match place {
            Place::Register(slot, _) => slot.into(),
            Place::HighByte(slot) => self.binary(Binary::ShiftRight, Size::Word, slot, 8).into(),
            Place::Memory(address, size) => self.load(size, address).into(),
        }
    }

    /// Reads a register, memory or an immediate.
    pub(super) fn source(&mut self, operand: u32) -> Value {
        match self.instruction.op_kind(operand) {
            OpKind::Register | OpKind::Memory => {
                let place = self.place(operand);
                self.read(place)
            }
            OpKind::Immediate64 => self.constant(Size::Qword, self.instruction.immediate64()),
            _ => (self.instruction.immediate(operand) as i32).into(),
        }
    }

    pub(super) fn write(&mut self, place: Place, from: impl Into<Value>) {
        let from = from.into();
        self.emit(match place {
            Place::Register(to, size) if size >= Size::Dword => Op::Move { size, to, from },
            Place::Register(to, size) => Op::Insert { size, shift: 0, to, from },
            Place::HighByte(to) => Op::Insert { size: Size::Byte, shift: 8, to, from },
            Place::Memory(address, size) => Op::Store { size, address, from },
        });
    }

    /// Emits `op` and writes its result to `place`. A whole register is the operation's own destination, with no
    /// temporary between. Returns the slot that holds the result.
    pub(super) fn write_result(&mut self, place: Place, op: impl FnOnce(Slot) -> Op) -> Slot {
        if let Place::Register(to, Size::Dword | Size::Qword) = place {
            self.emit(op(to));
            return to;
        }
        let result = self.compute(op);
        self.write(place, result);
        result
    }

    /// Writes `from` if `condition` is not 0. Otherwise a register keeps all its 64 bits, and memory is written with
    /// its `current` value, as on hardware.
    pub(super) fn write_if(&mut self, condition: Slot, place: Place, from: impl Into<Value>, current: Value) {
        if let Place::Register(to, Size::Dword) = place {
            let a = self.copy(Size::Dword, from).into();
            return self.emit(Op::Select { size: self.pointer, to, condition, a, b: to.into() });
        }
        self.write_result(place, |to| Op::Select { size: place.size(), to, condition, a: from.into(), b: current });
    }
}
