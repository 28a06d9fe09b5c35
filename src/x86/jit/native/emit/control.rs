//! The ways into, through and out of a region.
//!
//! A node pays for all its instructions when it starts. Entries also check that the budget has not run out.

use std::mem::offset_of;

use iced_x86::{ConditionCode, Instruction, MemoryOperand, Mnemonic};

use super::{Emitter, Outgoing, Place, Reason, State, field, in_table, sum};
use crate::x86::flags::Flags;
use crate::x86::ir::Exit;
use crate::x86::jit::native::assembler::{Assembler, DISPLACEMENT, Position, Section, Transfer, put};
use crate::x86::jit::native::frame::{RETURN_MASK, RETURN_SCALE, RETURNS, TARGET_MASK, TARGET_SCALE, TARGETS, Target};
use crate::x86::jit::native::loops::Convention;
use crate::x86::jit::native::registers::{A, B, BUDGET, BUDGET_SHIFT, Homes, STACK, low32};
use crate::x86::jit::native::steps::{Form, Step};
use crate::x86::jit::native::uses::Uses;
use crate::x86::jit::region::Node;

/// The most instructions that are paid for with no check of the budget.
pub const MAX_UNCHECKED: usize = 24;
/// A node of this many instructions chooses its own homes.
const LONG_NODE: usize = 8;
/// What it costs to change a home and to change it back, in [`Uses`].
const COST_OF_SWAP: u64 = 7;

/// The code that a call goes through, before an entry. It moves the host's return address to its table.
pub fn door(code: &mut Assembler) {
    put!(code, Pop_rm64, return_slot(code));
}

/// The slot for the host's address that goes with the top of the guest's stack.
fn return_slot(code: &mut Assembler) -> MemoryOperand {
    put!(code, Mov_r32_rm32, low32(B), low32(STACK));
    put!(code, And_rm32_imm32, low32(B), RETURN_MASK);
    in_table(RETURNS, RETURN_SCALE)
}

impl Emitter<'_> {
    pub(super) fn node(&mut self, position: usize, steps: &[Step]) {
        let node = &self.region.nodes[position];
        self.position = position;
        self.arrive(node, steps);
        if steps.len() >= LONG_NODE {
            let mut uses = Uses::default();
            uses.add(steps, 1);
            self.move_homes(uses.best_homes(self.state.homes, COST_OF_SWAP));
        }
        if self.steps(steps) {
            self.depart(node, steps.last().expect("a block has an instruction"));
        }
    }

    /// Makes an entry of the instructions behind one that the interpreter takes.
    pub(super) fn resume(&mut self, steps: &[Step]) {
        let rip = steps[0].instruction.ip();
        self.state = State::new(Homes::USUAL);
        self.emitted.entries.push((rip, self.code.here(), None));
        self.pay(rip, steps.len(), true);
    }

    fn arrive(&mut self, node: &Node, steps: &[Step]) {
        let (start, label) = (node.block.start, self.labels[self.position]);
        if let Some(state) = self.inherited[self.position].take() {
            self.code.bind(label);
            self.state = state;
            return self.pay(start, steps.len(), false);
        }
        let convention = &self.conventions[self.position];
        let (mut outside, mut door_label) = (None, None);
        self.state = State::new(Homes::USUAL);
        if self.position == 0 {
            door_label = Some(self.code.here());
            door(self.code);
            outside = Some(self.code.here());
            self.conform(convention, start);
        } else if !convention.is_usual() {
            outside = Some(self.in_section(Section::Warm, |this| {
                this.conform(convention, start);
                this.code.go(Transfer::Jump, label);
            }));
        }
        if node.loop_end.is_some() {
            self.code.align();
        }
        self.code.bind(label);
        self.emitted.entries.push((start, outside.unwrap_or(self.code.here()), door_label));
        self.state = State::new(convention.homes);
        convention.checked.iter().for_each(|access| self.assume(access));
        self.pay(start, steps.len(), true);
    }

    /// Takes instructions from the budget.
    fn pay(&mut self, rip: u64, instructions: usize, checks: bool) {
        let price = (instructions as i32) << BUDGET_SHIFT;
        self.state.unchecked += instructions;
        if !checks && self.state.unchecked <= MAX_UNCHECKED {
            return put!(self.code, Lea_r64_m, BUDGET, sum(BUDGET, -i64::from(price)));
        }
        self.place = Place::between_blocks(rip, instructions as u8, self.live_at(rip));
        self.spill_flags();
        put!(self.code, Sub_rm64_imm32, BUDGET, price);
        let way_out = self.way_out(Reason::BudgetSpent);
        self.code.go(Transfer::If(ConditionCode::l), way_out);
        self.state.unchecked = 0;
    }

    /// The flags that may be read from an address on, as far as that decides whether they must be saved.
    fn live_at(&self, address: u64) -> Flags {
        if self.must_save_flags(Flags::ARITHMETIC) { self.region.lookahead.live_at(address) } else { Flags::empty() }
    }

    /// Pushes the return address, and puts the target of an indirect call into `A`.
    pub(super) fn prepare_call(&mut self, step: &Step) {
        let stack = step.stack.expect("a call pushes");
        self.ensure(&stack);
        let mut target = None;
        let operand = if step.instruction.is_call_near_indirect() {
            self.spill_flags();
            let value = self.source(step, A);
            let (operand, value) = self.memory_keeping(&stack, value);
            target = Some(value);
            operand
        } else {
            self.memory(&stack)
        };
        self.store_constant(operand, step.instruction.next_ip());
        match target {
            // The operand needed `A`, the return address may have needed `B`, and the frame still has the target.
            Some(B) => put!(self.code, Mov_r64_rm64, A, field!(stash)),
            None | Some(A) => {}
            Some(target) => put!(self.code, Mov_r64_rm64, A, target),
        }
        self.move_stack(step);
    }

    /// Pops the target into `A`. Unless the callee is in its caller's node, it finds the host's return address too.
    pub(super) fn prepare_return(&mut self, step: &Step) {
        let stack = step.stack.expect("a return pops");
        self.spill_flags();
        let operand = self.memory(&stack);
        self.load(A, stack.len.into(), operand);
        if self.region.nodes[self.position].inlined.is_none() {
            self.move_homes(Homes::USUAL);
            put!(self.code, Push_rm64, return_slot(self.code));
        }
        self.move_stack(step);
    }

    /// Gives the host the flags of a condition, or puts the target of an indirect jump into `A`.
    pub(super) fn prepare_jump(&mut self, step: &Step) {
        if step.instruction.is_jmp_near_indirect() {
            self.spill_flags();
            let target = self.source(step, A);
            if target != A {
                put!(self.code, Mov_r64_rm64, A, target);
            }
        }
        self.load_flags_for(step);
    }

    /// Leaves a node, whose last instruction has been prepared.
    fn depart(&mut self, node: &Node, last: &Step) {
        let end = node.block.end;
        match (&node.block.exit, node.inlined.as_ref().map(|callee| &callee.exit)) {
            (&Exit::Jump(target), _) => self.go_to(target, true),
            (&Exit::Branch(target), _) if last.form == Form::BranchOnCounter => {
                self.branch_on_counter(last.instruction, target, end);
            }
            (&Exit::Branch(target), _) => self.branch(last.instruction.condition_code(), target, end),
            (Exit::Call(_), Some(Exit::Return)) => self.come_back(end),
            (&Exit::Call(target), None) => {
                self.conform(&Convention::USUAL, target);
                self.link(Transfer::Call, target);
                self.state = State::new(Homes::USUAL);
                self.come_back(end);
            }
            (Exit::Call(_) | Exit::IndirectCall, _) => {
                put!(self.code, Call_rm64, self.look_up(offset_of!(Target, call)));
                self.state = State::new(Homes::USUAL);
                self.come_back(end);
            }
            (Exit::IndirectJump, _) => put!(self.code, Jmp_rm64, self.look_up(offset_of!(Target, jump))),
            (Exit::Return, _) => put!(self.code, Retnq),
            _ => self.go_to(end, true),
        }
    }

    /// Goes on behind a call, if that is where the guest has returned to.
    fn come_back(&mut self, address: u64) {
        if let Ok(small) = i32::try_from(address) {
            put!(self.code, Cmp_rm64_imm32, A, small);
        } else {
            self.constant(B, address);
            put!(self.code, Cmp_r64_rm64, A, B);
        }
        let elsewhere = self.dispatch();
        self.code.go(Transfer::If(ConditionCode::ne), elsewhere);
        self.go_to(address, true);
    }

    /// Code that jumps to the guest address in `A`.
    fn dispatch(&mut self) -> Position {
        let emit = |this: &mut Self| {
            this.move_homes(Homes::USUAL);
            put!(this.code, Jmp_rm64, field!(dispatch));
        };
        if self.state.homes != Homes::USUAL {
            return self.aside(Section::Cold, emit);
        }
        let label = self.dispatch.unwrap_or_else(|| self.in_section(Section::Cold, emit));
        *self.dispatch.insert(label)
    }

    /// Finds the guest address in `A` in the table of targets, and returns a field of its entry.
    fn look_up(&mut self, field: usize) -> MemoryOperand {
        self.move_homes(Homes::USUAL);
        let (guest, found, missing) = (in_table(TARGETS, TARGET_SCALE), self.code.label(), self.dispatch());
        let other_way = self.in_section(Section::Cold, |this| {
            put!(this.code, Add_rm32_imm8, low32(B), (size_of::<Target>() as u32 / TARGET_SCALE) as i32);
            put!(this.code, Cmp_r64_rm64, A, guest);
            this.code.go(Transfer::If(ConditionCode::e), found);
            this.code.go(Transfer::Jump, missing);
        });
        put!(self.code, Mov_r32_rm32, low32(B), low32(A));
        put!(self.code, And_rm32_imm32, low32(B), TARGET_MASK);
        put!(self.code, Cmp_r64_rm64, A, guest);
        self.code.go(Transfer::If(ConditionCode::ne), other_way);
        self.code.bind(found);
        in_table(TARGETS + field, TARGET_SCALE)
    }

    fn branch(&mut self, condition: ConditionCode, taken: u64, not_taken: u64) {
        let runs = |address| self.region.runs.get(&address).copied().unwrap_or(0);
        let is_inverted = self.is_next(taken) || !self.is_next(not_taken) && runs(not_taken) > runs(taken);
        let (condition, away, on) =
            if is_inverted { (opposite(condition), not_taken, taken) } else { (condition, taken, not_taken) };
        let is_rare = runs(away) <= runs(on) / 8;
        if !is_rare && self.convention_at(away).is_some() {
            self.save_flags(self.live_at(away));
        }
        if self.convention_at(away).is_none_or(|convention| self.conforms(convention, away)) {
            self.jump(Transfer::If(condition), away);
        } else {
            let detour = self.aside(Section::Warm, |this| this.go_to(away, false));
            self.code.go(Transfer::If(condition), detour);
        }
        self.go_to(on, true);
    }

    /// These have only short displacements, and no opposites.
    fn branch_on_counter(&mut self, instruction: &Instruction, taken: u64, not_taken: u64) {
        const SHORT_JUMP: u8 = 0xeb;
        // The upper half of an i386 guest's `rcx` is 0, but `loop` must keep it so.
        let opcode: &[u8] = match (instruction.mnemonic(), self.layout.pointer.bytes()) {
            (Mnemonic::Loop, 4) => &[0x67, 0xe2],
            (Mnemonic::Loop, _) => &[0xe2],
            _ => &[0xe3],
        };
        let detour = self.aside(Section::Warm, |this| this.go_to(taken, false));
        self.code.bytes(opcode);
        self.code.bytes(&[2, SHORT_JUMP, 1 + DISPLACEMENT as u8]);
        self.code.go(Transfer::Jump, detour);
        self.go_to(not_taken, true);
    }

    /// Goes to a guest address, with no jump if the code `may_fall` into the next node and that is the one.
    fn go_to(&mut self, address: u64, may_fall: bool) {
        if let Some(convention) = self.convention_at(address) {
            self.conform(convention, address);
        }
        if may_fall && self.is_next(address) {
            self.bequeath(self.position + 1);
        } else {
            self.jump(Transfer::Jump, address);
        }
    }

    /// The state must be as the code there wants it.
    fn jump(&mut self, transfer: Transfer, address: u64) {
        let Some(&position) = self.region.positions.get(&address) else { return self.link(transfer, address) };
        self.bequeath(position);
        self.code.go(transfer, self.labels[position]);
    }

    fn bequeath(&mut self, position: usize) {
        if !self.region.nodes[position].is_entry {
            self.inherited[position] = Some(self.state.clone());
        }
    }

    fn link(&mut self, transfer: Transfer, target: u64) {
        let is_call = transfer == Transfer::Call;
        self.place = Place::between_blocks(target, 0, Flags::empty());
        let unlinked = self.in_section(Section::Cold, |this| {
            if is_call {
                door(this.code);
            }
            this.leave(Reason::Unlinked);
        });
        let end = self.code.go(transfer, unlinked);
        self.emitted.outgoing.push(Outgoing { target, is_call, end, unlinked });
    }

    fn is_next(&self, address: u64) -> bool {
        self.region.nodes.get(self.position + 1).is_some_and(|next| next.block.start == address)
    }

    fn conforms(&self, convention: &Convention, address: u64) -> bool {
        !self.must_save_flags(self.live_at(address))
            && self.state.homes == convention.homes
            && convention.checked.iter().all(|access| self.is_ensured(access))
    }

    /// Brings about what the code at a guest address counts on.
    fn conform(&mut self, convention: &Convention, address: u64) {
        self.place = Place::between_blocks(address, 0, self.live_at(address));
        self.save_flags(self.place.live);
        self.move_homes(convention.homes);
        self.upcoming.clear();
        convention.checked.iter().for_each(|access| _ = self.ensure(access));
    }
}

impl<'a> Emitter<'a> {
    /// `None` for a node that takes the state as it comes.
    fn convention_at(&self, address: u64) -> Option<&'a Convention> {
        const USUAL: &Convention = &Convention::USUAL;
        match self.region.positions.get(&address) {
            Some(&position) => self.region.nodes[position].is_entry.then(|| &self.conventions[position]),
            None => Some(USUAL),
        }
    }
}

fn opposite(condition: ConditionCode) -> ConditionCode {
    use ConditionCode::*;
    let pairs = [(o, no), (b, ae), (e, ne), (be, a), (s, ns), (p, np), (l, ge), (le, g)];
    let mut both_ways = pairs.into_iter().flat_map(|(first, second)| [(first, second), (second, first)]);
    both_ways.find(|&(first, _)| first == condition).expect("a branch has a condition").1
}
