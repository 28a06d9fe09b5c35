//! Instructions that the host may run only after a test, or with some help.

use iced_x86::Register::{AX, DX, EAX, EDX, RAX, RCX, RDI, RDX, RSI};
use iced_x86::{Code, ConditionCode, Instruction, Mnemonic, OpKind, Register};

use super::checks::Addend;
use super::{Emitter, Reason, field, in_frame, slot_in_frame, sum};
use crate::x86::flags::Flags;
use crate::x86::ir::{Size, Slot};
use crate::x86::jit::Faults;
use crate::x86::jit::native::assembler::{Section, Transfer, put};
use crate::x86::jit::native::frame::Frame;
use crate::x86::jit::native::pointers::Address;
use crate::x86::jit::native::registers::{A, B, low, low32};
use crate::x86::jit::native::steps::Step;
use crate::x86::mxcsr::Mxcsr;
use crate::x86::softfloat::Exceptions;
use crate::x86::x87::FX_STACK;

/// Longer strings are left to the interpreter, which takes a page at a time.
const MAX_STRING_BYTES: u32 = 3072;
const X87_MASKS: u32 = Exceptions::all().bits() as u32;

impl Emitter<'_> {
    /// Hands back every division that would trap, and a few rare ones that would not.
    pub(super) fn divide(&mut self, step: &Step) {
        let (code, register) = (step.instruction.code(), step.instruction.op0_register());
        let bytes = step.operand.map_or(register.size(), |access| access.len.into());
        self.spill_flags();
        let divisor = self.source(step, A);
        match bytes {
            1 if (Register::AH..=Register::BH).contains(&register) && step.operand.is_none() => {
                put!(self.code, Movzx_r32_rm16, low32(A), low(divisor, 2));
                put!(self.code, Shr_rm32_imm8, low32(A), 8);
            }
            _ if divisor != A => put!(self.code, Mov_r64_rm64, A, divisor),
            _ => {}
        }
        let divisor = low(A, bytes);
        match code {
            Code::Div_rm8 => {
                put!(self.code, Movzx_r32_rm16, low32(B), AX);
                put!(self.code, Shr_rm32_imm8, low32(B), 8);
                put!(self.code, Cmp_r8_rm8, low(B, 1), divisor);
            }
            Code::Div_rm16 => put!(self.code, Cmp_r16_rm16, DX, divisor),
            Code::Div_rm32 => put!(self.code, Cmp_r32_rm32, EDX, divisor),
            Code::Div_rm64 => put!(self.code, Cmp_r64_rm64, RDX, divisor),
            // The upper half must only extend the sign, and the divisor be neither 0 nor -1.
            Code::Idiv_rm32 => {
                put!(self.code, Mov_r32_rm32, low32(B), EAX);
                put!(self.code, Sar_rm32_imm8, low32(B), 31);
                put!(self.code, Cmp_r32_rm32, low32(B), EDX);
                self.hand_back_if(ConditionCode::ne);
                put!(self.code, Lea_r32_m, low32(B), sum(A, -1));
                put!(self.code, Cmp_rm32_imm8, low32(B), -2);
            }
            _ => {
                put!(self.code, Mov_r64_rm64, B, RAX);
                put!(self.code, Sar_rm64_imm8, B, 63);
                put!(self.code, Cmp_r64_rm64, B, RDX);
                self.hand_back_if(ConditionCode::ne);
                put!(self.code, Lea_r64_m, B, sum(A, -1));
                put!(self.code, Cmp_rm64_imm8, B, -2);
            }
        }
        self.hand_back_if(ConditionCode::ae);
        self.code.put(Instruction::with1(code, divisor));
    }

    /// `ldmxcsr` and `fldcw`, unless they set a reserved bit, or unmask an exception that the code is not ready for.
    pub(super) fn load_control(&mut self, step: &Step) -> bool {
        let is_x87 = step.instruction.mnemonic() == Mnemonic::Fldcw;
        let (reserved, masks) = match self.region.lookahead.faults {
            _ if is_x87 => (0, X87_MASKS),
            Faults::Trapping => (!Mxcsr::DEFINED, 0),
            _ => (!Mxcsr::DEFINED, Mxcsr::default().0),
        };
        self.spill_flags();
        let value = low32(self.source(step, B));
        put!(self.code, Mov_r32_rm32, low32(A), value);
        put!(self.code, And_rm32_imm32, low32(A), reserved | masks);
        put!(self.code, Cmp_rm32_imm32, low32(A), masks);
        self.hand_back_if(ConditionCode::ne);
        if is_x87 {
            return self.copy(step, *step.instruction);
        }
        put!(self.code, Mov_rm32_r32, field!(cpu.mxcsr), value);
        put!(self.code, Ldmxcsr_m32, field!(cpu.mxcsr));
        true
    }

    /// Tells the [handler](crate::x86::jit::native::traps) how to hand the next instruction back.
    pub(super) fn expect_trap(&mut self) {
        self.save_flags(self.place.live);
        put!(self.code, Mov_rm32_imm32, field!(way_out_of_trap), 0_u32);
        self.add_way_out(Reason::HandedBack);
    }

    /// Gives the host the guest's x87 state. Moving that takes long, so it waits for the first instruction that needs it.
    /// While an exception is unmasked, the state stays with the interpreter.
    pub(super) fn load_x87(&mut self) {
        if std::mem::replace(&mut self.state.has_x87, true) {
            return;
        }
        self.emitted.uses_x87 = true;
        self.spill_flags();
        let (loaded, unmasked) = (self.code.label(), self.way_out(Reason::HandedBack));
        let load = self.in_section(Section::Cold, |this| {
            // The image starts with the control word.
            put!(this.code, Mov_r32_rm32, low32(B), field!(x87));
            put!(this.code, Not_rm32, low32(B));
            put!(this.code, Test_rm32_imm32, low32(B), X87_MASKS);
            this.code.go(Transfer::If(ConditionCode::ne), unmasked);
            put!(this.code, Frstor_m108byte, field!(x87));
            put!(this.code, Mov_rm8_imm8, field!(x87_is_loaded), 1);
            this.code.go(Transfer::Jump, loaded);
        });
        put!(self.code, Cmp_rm8_imm8, field!(x87_is_loaded), 0);
        self.code.go(Transfer::If(ConditionCode::e), load);
        self.code.bind(loaded);
    }

    /// Processors differ in a partial remainder, and in the condition codes after unusual operands. So both operands
    /// must be normal, far from underflow, and less than 64 binary places apart.
    pub(super) fn remainder(&mut self, step: &Step) -> bool {
        const FX_STATUS: usize = 2;
        const FX_TAGS: usize = 4;
        let image = |offset: usize| in_frame(std::mem::offset_of!(Frame, fxsave) + offset);
        self.spill_flags();
        put!(self.code, Fxsave_m512byte, image(0));
        // The tags are in the order of the physical registers, and the status word says which of those is the top.
        put!(self.code, Movzx_r32_rm8, low32(A), image(FX_TAGS));
        put!(self.code, Imul_r32_rm32_imm32, low32(A), low32(A), 0x101);
        put!(self.code, Movzx_r32_rm16, low32(B), image(FX_STATUS));
        put!(self.code, Shr_rm32_imm8, low32(B), 11);
        put!(self.code, And_rm32_imm8, low32(B), 7);
        for _ in 0..2 {
            put!(self.code, Bt_rm32_r32, low32(A), low32(B));
            self.hand_back_if(ConditionCode::ae);
            put!(self.code, Inc_rm32, low32(B));
        }
        for (exponent, register) in [(A, FX_STACK), (B, FX_STACK + 16)] {
            put!(self.code, Cmp_rm8_imm8, image(register + 7), 0);
            self.hand_back_if(ConditionCode::ns);
            put!(self.code, Movzx_r32_rm16, low32(exponent), image(register + 8));
            put!(self.code, And_rm32_imm32, low32(exponent), 0x7fff);
            put!(self.code, Sub_rm32_imm32, low32(exponent), 0x100);
            put!(self.code, Cmp_rm32_imm32, low32(exponent), 0x7fff - 0x100);
            self.hand_back_if(ConditionCode::ae);
        }
        put!(self.code, Sub_r32_rm32, low32(A), low32(B));
        put!(self.code, Cmp_rm32_imm8, low32(A), 64);
        self.hand_back_if(ConditionCode::ge);
        self.copy(step, *step.instruction)
    }

    pub(super) fn clear_direction(&mut self) {
        self.spill_flags();
        put!(self.code, And_rm32_imm32, slot_in_frame(Slot::CONTROL_FLAGS), !Flags::DIRECTION.bits());
    }

    /// `movs` and `stos` going forward, on host addresses. Tells whether it is such a one.
    pub(super) fn string(&mut self, step: &Step) -> bool {
        let mut instruction = *step.instruction;
        let usual_target = if self.layout.pointer == Size::Qword { OpKind::MemoryESRDI } else { OpKind::MemoryESEDI };
        if instruction.op0_kind() != usual_target || instruction.has_segment_prefix() || instruction.has_repne_prefix()
        {
            return false;
        }
        let (size, moves) = (instruction.memory_size().size() as u32, instruction.op1_kind() != OpKind::Register);
        self.spill_flags();
        put!(self.code, Test_rm32_imm32, slot_in_frame(Slot::CONTROL_FLAGS), Flags::DIRECTION.bits());
        self.hand_back_if(ConditionCode::ne);
        let (mut len, mut count) = (size.into(), None);
        if instruction.has_rep_prefix() {
            put!(self.code, Cmp_rm64_imm32, RCX, (MAX_STRING_BYTES / size) as i32);
            self.hand_back_if(ConditionCode::a);
            (len, count) = (0, Some((RCX, size)));
        }
        let both = [(Slot::RDI, RDI, Addend::OfOthers), (Slot::RSI, RSI, Addend::OfStack)];
        let pointers = &both[..1 + usize::from(moves)];
        for &(slot, _, addend) in pointers {
            self.check(Address::at(slot, 0), len, count, slot == Slot::RDI, addend);
        }
        instruction.set_op0_kind(OpKind::MemoryESRDI);
        if moves {
            instruction.set_op1_kind(OpKind::MemorySegRSI);
        }
        pointers.iter().for_each(|&(_, host, addend)| put!(self.code, Add_r64_rm64, host, addend.in_frame()));
        self.code.put(Ok(instruction));
        pointers.iter().for_each(|&(_, host, addend)| put!(self.code, Sub_r64_rm64, host, addend.in_frame()));
        true
    }
}
