//! Guest registers and addresses as the host's operands. None of this code changes a flag.

use iced_x86::{Code, Instruction, MemoryOperand, OpKind, Register};

use super::checks::Route;
use super::{Emitter, field, slot_in_frame, sum};
use crate::mem::PAGE_SIZE;
use crate::x86::ir::{Size, Slot};
use crate::x86::jit::limits::Paging;
use crate::x86::jit::native::assembler::put;
use crate::x86::jit::native::pointers::{Access, Address};
use crate::x86::jit::native::registers::{A, B, Homes, SHARED, low, low32};
use crate::x86::jit::native::steps::Step;

impl Emitter<'_> {
    /// The host register that holds a slot, which is `scratch` if it has to be loaded.
    pub(super) fn read(&mut self, slot: Slot, scratch: Register) -> Register {
        self.state.homes.of(slot).unwrap_or_else(|| {
            put!(self.code, Mov_r64_rm64, scratch, slot_in_frame(slot));
            scratch
        })
    }

    /// Replaces all of a slot by what `emit` puts into the register that it is given.
    pub(super) fn write(&mut self, slot: Slot, emit: impl FnOnce(&mut Self, Register)) {
        let home = self.state.homes.of(slot);
        emit(self, home.unwrap_or(B));
        if home.is_none() {
            put!(self.code, Mov_rm64_r64, slot_in_frame(slot), B);
        }
    }

    pub(super) fn move_homes(&mut self, homes: Homes) {
        let changes = SHARED.into_iter().zip(self.state.homes.0).zip(homes.0).filter(|&((_, old), new)| old != new);
        changes.clone().for_each(|((host, old), _)| put!(self.code, Mov_rm64_r64, slot_in_frame(old), host));
        changes.for_each(|((host, _), new)| put!(self.code, Mov_r64_rm64, host, slot_in_frame(new)));
        self.state.homes = homes;
    }

    pub(super) fn constant(&mut self, to: Register, value: u64) {
        match u32::try_from(value) {
            Ok(small) => put!(self.code, Mov_r32_imm32, low32(to), small),
            Err(_) => put!(self.code, Mov_r64_imm64, to, value),
        }
    }

    /// Computes an operand's address in as many bits as the guest's pointers have.
    pub(super) fn load_address(&mut self, to: Register, operand: MemoryOperand) {
        match self.layout.pointer {
            Size::Qword => put!(self.code, Lea_r64_m, to, operand),
            _ => put!(self.code, Lea_r32_m, low32(to), operand),
        }
    }

    /// Loads so many bytes, and clears the rest of the register.
    pub(super) fn load(&mut self, to: Register, bytes: usize, operand: MemoryOperand) {
        match bytes {
            1 => put!(self.code, Movzx_r32_rm8, low32(to), operand),
            2 => put!(self.code, Movzx_r32_rm16, low32(to), operand),
            4 => put!(self.code, Mov_r32_rm32, low32(to), operand),
            _ => put!(self.code, Mov_r64_rm64, to, operand),
        }
    }

    /// The value of an instruction's first operand, a register or memory. Unless it has a home, it goes to `scratch`.
    pub(super) fn source(&mut self, step: &Step, scratch: Register) -> Register {
        let Some(access) = step.operand else {
            return self.read(Slot::holding(step.instruction.op0_register()), scratch);
        };
        let operand = self.memory(&access);
        self.load(scratch, access.len.into(), operand);
        scratch
    }

    /// A guest address in terms of 64-bit host registers. The result may use `A`, and never `B`.
    pub(super) fn guest_address(&mut self, address: Address) -> MemoryOperand {
        if address.is_fixed() {
            self.constant(A, address.offset as u64 & self.layout.pointer.mask());
            return sum(A, 0);
        }
        let mut operand = sum(Register::None, 0);
        if address.base != Slot::ZERO {
            operand.base = self.read(address.base, A);
        }
        if address.index != Slot::ZERO {
            operand.index = self.read(address.index, if operand.base == A { B } else { A });
            operand.scale = address.scale.into();
        }
        let offset = self.layout.pointer.signed(address.offset as u64) + self.stack_lag;
        // An offset that has been moved to the start of a range may be a little too large for one instruction.
        let rest = if i32::try_from(offset).is_ok() { 0 } else { offset / 2 };
        operand.displacement = offset - rest;
        operand.displ_size = if operand.base == Register::None { 8 } else { u32::from(offset != 0) };
        if operand.index == B || address.segment != Slot::ZERO || rest != 0 {
            put!(self.code, Lea_r64_m, A, operand);
            operand = sum(A, rest);
            if address.segment != Slot::ZERO {
                let index = self.read(address.segment, B);
                put!(self.code, Lea_r64_m, A, MemoryOperand::with_base_index(A, index));
            }
        }
        operand
    }

    /// A register that holds a guest address: `A`, or the home of its base.
    pub(super) fn address_in_register(&mut self, address: Address) -> Register {
        let operand = self.guest_address(address);
        if operand == sum(operand.base, 0) && (operand.base != A || self.layout.pointer == Size::Qword) {
            return operand.base;
        }
        self.load_address(A, operand);
        A
    }

    /// Ensures an access, and returns its operand.
    pub(super) fn memory(&mut self, access: &Access) -> MemoryOperand {
        let route = self.ensure(access);
        self.host_address(access.address, route)
    }

    /// The same, while `A` or `B` holds a value that must survive. Returns where that is afterwards.
    pub(super) fn memory_keeping(&mut self, access: &Access, value: Register) -> (MemoryOperand, Register) {
        if ![A, B].contains(&value) || self.layout.paging != Paging::Translated && self.is_ensured(access) {
            return (self.memory(access), value);
        }
        put!(self.code, Mov_rm64_r64, field!(stash), value);
        let operand = self.memory(access);
        put!(self.code, Mov_r64_rm64, B, field!(stash));
        (operand, B)
    }

    /// The operand of an access that has been ensured. It may use `A`, and never `B`.
    pub(super) fn host_address(&mut self, address: Address, route: Route) -> MemoryOperand {
        let translates = self.layout.paging == Paging::Translated;
        match route {
            Route::Fixed(_)
                if self.space.is_linear(address.offset as u64) && !translates && address.offset >> 31 == 0 =>
            {
                MemoryOperand { segment_prefix: Register::GS, ..MemoryOperand::with_displ(address.offset as u64, 8) }
            }
            Route::Fixed(position) => {
                put!(self.code, Mov_r64_imm64, A, address.offset as u64 % PAGE_SIZE);
                self.emitted.host_addresses.push((self.code.here(), position));
                sum(A, 0)
            }
            Route::Checked(addend) if translates => {
                let mut operand = self.guest_address(address);
                // An i386 guest's sum must wrap before the addend joins it.
                if operand.index == Register::None && operand.base != A && self.layout.pointer == Size::Qword {
                    put!(self.code, Mov_r64_rm64, A, addend.in_frame());
                    operand.index = A;
                    return operand;
                }
                self.load_address(A, operand);
                put!(self.code, Mov_r64_rm64, B, addend.in_frame());
                put!(self.code, Lea_r64_m, A, MemoryOperand::with_base_index(A, B));
                sum(A, 0)
            }
            Route::Checked(_) => self.through_gs(address),
        }
    }

    /// Guest memory at an address in the linear part of the space.
    pub(super) fn through_gs(&mut self, address: Address) -> MemoryOperand {
        let mut operand = MemoryOperand { segment_prefix: Register::GS, ..self.guest_address(address) };
        let bytes = self.layout.pointer.bytes().into();
        for register in [&mut operand.base, &mut operand.index].into_iter().filter(|it| **it != Register::None) {
            *register = low(*register, bytes);
        }
        operand.displ_size = operand.displ_size.min(bytes as u32);
        operand
    }

    /// Stores a word of the guest's size.
    pub(super) fn store_word(&mut self, operand: MemoryOperand, from: Register) {
        match self.layout.pointer {
            Size::Qword => put!(self.code, Mov_rm64_r64, operand, from),
            _ => put!(self.code, Mov_rm32_r32, operand, low32(from)),
        }
    }

    /// The same for a constant. Uses `B`.
    pub(super) fn store_constant(&mut self, operand: MemoryOperand, value: u64) {
        let code = if self.layout.pointer == Size::Qword { Code::Mov_rm64_imm32 } else { Code::Mov_rm32_imm32 };
        if let Ok(small) = i32::try_from(self.layout.pointer.signed(value)) {
            return self.code.put(Instruction::with2(code, operand, small));
        }
        self.constant(B, value);
        self.store_word(operand, B);
    }
}

/// Makes an operand of an instruction a memory operand.
pub fn set_memory(instruction: &mut Instruction, operand: u32, memory: MemoryOperand) {
    instruction.set_op_kind(operand, OpKind::Memory);
    instruction.set_segment_prefix(memory.segment_prefix);
    instruction.set_memory_base(memory.base);
    instruction.set_memory_index(memory.index);
    instruction.set_memory_index_scale(memory.scale);
    instruction.set_memory_displacement64(memory.displacement as u64);
    instruction.set_memory_displ_size(memory.displ_size);
}
