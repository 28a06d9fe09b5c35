//! Instructions that compile to themselves, and those of the stack.

use iced_x86::{Code, Instruction, MemoryOperand, Mnemonic, OpAccess, OpKind, Register};
use smallvec::SmallVec;

use super::operands::set_memory;
use super::{Emitter, slot_in_frame, sum};
use crate::x86::ir::{Size, Slot};
use crate::x86::jit::limits::Paging;
use crate::x86::jit::native::assembler::put;
use crate::x86::jit::native::registers::{A, B, STACK, low};
use crate::x86::jit::native::steps::{Form, Step, operand_uses};

/// A guest register without a home, while an instruction works on it.
struct Borrowed {
    slot: Slot,
    is_read: bool,
    is_written: bool,
    host: Register,
}

impl Emitter<'_> {
    /// Emits `instruction`, which is the step's or has its operands. Tells whether it has an encoding.
    pub(super) fn copy(&mut self, step: &Step, instruction: Instruction) -> bool {
        let memory = match step.operand {
            Some(_) if step.form == Form::Prefetch && self.layout.paging == Paging::Translated => return true,
            Some(access) if step.form == Form::Prefetch => Some(self.through_gs(access.address)),
            Some(access) => {
                let route = self.ensure(&access);
                self.load_flags_for(step);
                Some(self.host_address(access.address, route))
            }
            None => {
                self.load_flags_for(step);
                None
            }
        };
        let is_emitted = self.renamed(instruction, memory);
        if matches!(instruction.mnemonic(), Mnemonic::Fcomi | Mnemonic::Fcomip | Mnemonic::Fucomi | Mnemonic::Fucomip) {
            // Only some processors clear the condition code C1 here, as the manuals say. These two do nothing else.
            put!(self.code, Fincstp);
            put!(self.code, Fdecstp);
        }
        if is_emitted {
            self.note_flags_of(step);
        }
        is_emitted
    }

    pub(super) fn lea(&mut self, step: &Step) -> bool {
        let (address, to) = (step.operand.expect("`lea` has an address").address, step.instruction.op0_register());
        if address.is_fixed() {
            let value = address.offset as u64 & Size::of_bytes(to.size()).mask();
            self.write(Slot::holding(to), |this, host| this.constant(host, value));
            return true;
        }
        let operand = self.guest_address(address);
        self.renamed(*step.instruction, Some(operand))
    }

    pub(super) fn push(&mut self, step: &Step) {
        let stack = step.stack.expect("a push has a place");
        if let OpKind::Register | OpKind::Memory = step.instruction.op0_kind() {
            self.ensure(&stack);
            let value = self.source(step, B);
            let (operand, value) = self.memory_keeping(&stack, value);
            self.store_word(operand, value);
        } else {
            let operand = self.memory(&stack);
            self.store_constant(operand, step.instruction.immediate(0));
        }
        self.move_stack(step);
    }

    /// `pop` and `leave`.
    pub(super) fn pop(&mut self, step: &Step) {
        let stack = step.stack.expect("a pop has a place");
        let operand = self.memory(&stack);
        let to = if step.form == Form::Leave { Slot::RBP } else { Slot::holding(step.instruction.op0_register()) };
        if step.form == Form::Leave {
            self.load_address(STACK, sum(Register::RBP, stack.len.into()));
        }
        self.write(to, |this, host| this.load(host, stack.len.into(), operand));
        if step.form == Form::Pop && to != Slot::RSP {
            self.move_stack(step);
        }
    }

    /// Moves `rsp` as an instruction does, as its last act.
    pub(super) fn move_stack(&mut self, step: &Step) {
        self.stack_lag += i64::from(step.instruction.stack_pointer_increment());
    }

    /// Brings the register of `rsp` up to date, unless the next instruction is a push or pop that cannot fail.
    pub(super) fn settle_stack(&mut self, next: Option<&Step>) {
        let can_wait = |next: &Step| {
            let is_plain = next.operand.is_none() && Slot::holding(next.instruction.op0_register()) != Slot::RSP;
            matches!(next.form, Form::Push | Form::Pop) && is_plain && next.stack.is_some_and(|it| self.is_ensured(&it))
        };
        if self.stack_lag != 0 && !next.is_some_and(can_wait) {
            let lag = std::mem::take(&mut self.stack_lag);
            self.load_address(STACK, sum(STACK, lag));
        }
    }

    /// Emits an instruction with the host's registers in place of the guest's. Tells whether it has an encoding.
    fn renamed(&mut self, mut instruction: Instruction, memory: Option<MemoryOperand>) -> bool {
        instruction.set_code(in_long_mode(instruction.code()));
        // Threads take turns, and on other instructions the remaining prefixes mean nothing.
        instruction.set_has_lock_prefix(false);
        instruction.set_has_rep_prefix(false);
        instruction.set_has_repne_prefix(false);
        instruction.set_segment_prefix(Register::None);
        if memory.is_none() && self.move_through_frame(&instruction) {
            return true;
        }
        let uses_a = memory.is_some_and(|memory| [memory.base, memory.index].iter().any(|it| it.full_register() == A));
        let Some(borrowed) = self.borrow(&instruction, uses_a) else { return false };
        for operand in 0..instruction.op_count() {
            let register = instruction.op_register(operand);
            match (instruction.op_kind(operand), memory) {
                (OpKind::Memory, Some(memory)) => set_memory(&mut instruction, operand, memory),
                (OpKind::Register, _) if register.is_gpr() => {
                    let slot = Slot::holding(register);
                    let lent = borrowed.iter().find(|borrowed| borrowed.slot == slot).map(|borrowed| borrowed.host);
                    if let Some(host) = lent.or(self.state.homes.of(slot)).filter(|&it| it != register.full_register())
                    {
                        instruction.set_op_register(operand, low(host, register.size()));
                    }
                }
                _ => {}
            }
        }
        for borrowed in borrowed.iter().filter(|borrowed| borrowed.is_read) {
            self.read(borrowed.slot, borrowed.host);
        }
        if !self.code.try_put(&instruction) && !memory.is_some_and(|memory| self.move_high_byte(instruction, memory)) {
            return false;
        }
        for borrowed in borrowed.iter().filter(|borrowed| borrowed.is_written) {
            put!(self.code, Mov_rm64_r64, slot_in_frame(borrowed.slot), borrowed.host);
        }
        true
    }

    /// Finds scratch registers for the operands that have no home.
    fn borrow(&mut self, instruction: &Instruction, uses_a: bool) -> Option<SmallVec<[Borrowed; 3]>> {
        let (mut borrowed, mut uses) = (SmallVec::<[Borrowed; 3]>::new(), None);
        for operand in (0..instruction.op_count()).filter(|&it| instruction.op_kind(it) == OpKind::Register) {
            let register = instruction.op_register(operand);
            let slot = Slot::holding(register);
            if slot == Slot::ZERO || self.state.homes.of(slot).is_some() {
                continue;
            }
            let access = uses.get_or_insert_with(|| operand_uses(self.factory, instruction))(operand);
            let is_read = !(access == OpAccess::None || access == OpAccess::Write && register.size() >= 4);
            let is_written = !matches!(access, OpAccess::None | OpAccess::Read | OpAccess::CondRead);
            match borrowed.iter_mut().find(|known| known.slot == slot) {
                Some(known) => {
                    (known.is_read, known.is_written) = (known.is_read | is_read, known.is_written | is_written)
                }
                None => borrowed.push(Borrowed { slot, is_read, is_written, host: Register::None }),
            }
        }
        let mut free = [B, A].into_iter().take(if uses_a { 1 } else { 2 });
        for read in borrowed.iter_mut().filter(|borrowed| borrowed.is_read) {
            read.host = free.next()?;
        }
        // An instruction reads before it writes, so a mere result may share a register with a source.
        while let Some(result) = borrowed.iter().position(|borrowed| borrowed.host == Register::None) {
            let is_unwritten = |host: &Register| !borrowed.iter().any(|other| other.host == *host && other.is_written);
            borrowed[result].host = [B, A].into_iter().find(is_unwritten)?;
        }
        Some(borrowed)
    }

    /// A move between a register with a home and one without is a single load or store.
    fn move_through_frame(&mut self, instruction: &Instruction) -> bool {
        use Code::*;
        if !matches!(instruction.code(), Mov_r64_rm64 | Mov_rm64_r64 | Mov_r32_rm32 | Mov_rm32_r32) {
            return false;
        }
        let (to, from, bytes) = (
            Slot::holding(instruction.op0_register()),
            Slot::holding(instruction.op1_register()),
            instruction.op0_register().size(),
        );
        match (self.state.homes.of(to), self.state.homes.of(from)) {
            (Some(host), None) => self.load(host, bytes, slot_in_frame(from)),
            (None, Some(host)) if bytes == 8 => put!(self.code, Mov_rm64_r64, slot_in_frame(to), host),
            _ => return false,
        }
        true
    }

    /// No instruction names both `ah` and one of `r8` to `r15`, so a move goes through `al`.
    fn move_high_byte(&mut self, mut instruction: Instruction, memory: MemoryOperand) -> bool {
        let (position, operand) = if instruction.op0_kind() == OpKind::Memory { (0, 1) } else { (1, 0) };
        let high = instruction.op_register(operand);
        if instruction.mnemonic() != Mnemonic::Mov || !(Register::AH..=Register::BH).contains(&high) {
            return false;
        }
        let low_byte = low(high.full_register(), 1);
        put!(self.code, Lea_r64_m, A, MemoryOperand { segment_prefix: Register::None, ..memory });
        set_memory(&mut instruction, position, MemoryOperand { segment_prefix: memory.segment_prefix, ..sum(A, 0) });
        instruction.set_op_register(operand, low_byte);
        put!(self.code, Xchg_rm8_r8, high, low_byte);
        self.code.put(Ok(instruction));
        put!(self.code, Xchg_rm8_r8, high, low_byte);
        true
    }
}

/// The form that does the same with any address in 64-bit mode.
fn in_long_mode(code: Code) -> Code {
    use Code::*;
    match code {
        Inc_r16 => Inc_rm16,
        Inc_r32 => Inc_rm32,
        Dec_r16 => Dec_rm16,
        Dec_r32 => Dec_rm32,
        Mov_AL_moffs8 => Mov_r8_rm8,
        Mov_AX_moffs16 => Mov_r16_rm16,
        Mov_EAX_moffs32 => Mov_r32_rm32,
        Mov_RAX_moffs64 => Mov_r64_rm64,
        Mov_moffs8_AL => Mov_rm8_r8,
        Mov_moffs16_AX => Mov_rm16_r16,
        Mov_moffs32_EAX => Mov_rm32_r32,
        Mov_moffs64_RAX => Mov_rm64_r64,
        _ => code,
    }
}
