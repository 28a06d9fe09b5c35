//! The ways into, through and out of a region.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder};
use cranelift_frontend::Switch;

use super::Emitter;
use super::scalar::{Word, integer_type};
use super::state::State;
use crate::x86::flags::{Algebra, Flags};
use crate::x86::ir::{Binary, Exit, Size, Slot, Test};
use crate::x86::jit::portable::compiler::region_signature;
use crate::x86::jit::portable::flow::Arrival;
use crate::x86::jit::portable::{CALL_DEPOSIT, Frame, JUMP_SLOT_MASK, JUMP_TABLE};
use crate::x86::jit::region::Node;

/// The places that code jumps to.
#[derive(Default)]
pub struct Targets {
    /// The start of each node, and unless it is an entry, the state that its one predecessor leaves.
    nodes: Vec<(clif::Block, Option<State>)>,
    /// The code of each [`SharedExit`] that is in use.
    shared_exits: [Option<clif::Block>; 3],
    /// Rarely run code that is yet to be emitted.
    side_exits: Vec<SideExit>,
    /// The same for code that notes a refused address, and goes on to a side exit.
    refusals: Vec<(clif::Block, Word, clif::Block)>,
}

/// Rarely taken ways out share their code, which takes a guest address and the budget.
#[derive(Clone, Copy)]
enum SharedExit {
    Return,
    Jump,
    /// Its address counts from the region's start, which is shorter to encode.
    HandBack,
}

struct SideExit {
    label: clif::Block,
    /// Only its flags and budget are not in the frame.
    state: State,
    live: Flags,
    address: u64,
    hands_back: bool,
}

impl<'a> Emitter<'a, '_> {
    pub(super) fn region(&mut self, address: clif::Value) {
        let nodes = &self.region.nodes;
        self.targets.nodes = (0..nodes.len()).map(|position| (self.label_for(position), None)).collect();
        self.enter(address);
        for (position, node) in nodes.iter().enumerate() {
            self.arrive(position, node);
            self.node(node);
        }
        self.side_exits();
        self.shared_exits();
    }

    fn label_for(&mut self, position: usize) -> clif::Block {
        let (label, carried) = (self.builder.create_block(), &self.arrivals[position].carried);
        if self.region.nodes[position].is_entry {
            let slots = carried.slots.iter().map(|_| integer_type(self.layout.pointer));
            for parameter in std::iter::once(I64).chain(slots).chain(carried.vectors.iter().map(|_| I8X16)) {
                self.builder.append_block_param(label, parameter);
            }
        }
        label
    }

    /// Goes to the entry for `address`. Another address has come by a slot of the jump table that it shares.
    fn enter(&mut self, address: clif::Value) {
        let (region, budget) = (self.region, self.state.budget);
        let start = region.nodes[0].block.start;
        let is_other = self.compare(Test::NotEqual, Size::Qword, Word::Computed(address), Word::Constant(start));
        let (others, foreign) = (self.builder.create_block(), self.cold_block());
        self.branch_away_if(is_other, others);
        self.go_to(start);

        self.builder.switch_to_block(others);
        let entries = region.nodes[1..].iter().filter(|node| node.is_entry);
        let entries: Vec<_> = entries.map(|node| (node, self.builder.create_block())).collect();
        let mut switch = Switch::new();
        entries.iter().for_each(|&(node, label)| switch.set_entry(node.block.start.into(), label));
        switch.emit(self.builder, address, foreign);
        for (node, label) in entries {
            self.builder.switch_to_block(label);
            self.state = State::new(budget);
            if !self.arrivals[region.positions[&node.block.start]].checks_budget {
                self.check_budget(node.block.start);
            }
            self.go_to(node.block.start);
        }

        self.builder.switch_to_block(foreign);
        self.state.forget_bases();
        let dispatcher = self.load_field(I64, offset_of!(Frame, code_base));
        let signature = self.builder.import_signature(region_signature());
        self.builder.ins().return_call_indirect(signature, dispatcher, &[budget, address]);
    }

    fn arrive(&mut self, position: usize, node: &Node) {
        let Arrival { checks_budget, ref carried } = self.arrivals[position];
        let (label, inherited) = &mut self.targets.nodes[position];
        self.builder.switch_to_block(*label);
        self.state = inherited.take().unwrap_or_else(|| {
            let parameters = self.builder.block_params(*label);
            let (slots, vectors) = parameters[1..].split_at(carried.slots.len());
            let mut state = State::new(parameters[0]);
            carried.slots.iter().zip(slots).for_each(|(&slot, &value)| state.remember(slot, value));
            carried.vectors.iter().zip(vectors).for_each(|(&vector, &value)| state.remember_vector(vector, value));
            state
        });
        if checks_budget {
            self.check_budget(node.block.start);
        }
    }

    fn check_budget(&mut self, address: u64) {
        (self.state.budget, self.state.spent) = (self.budget(0), 0);
        let exhausted = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, self.state.budget, 0);
        self.write_back();
        let label = self.side_exit(address, self.region.lookahead.live_at(address), false);
        self.branch_away_if(Word::Computed(exhausted), label);
    }

    fn node(&mut self, node: &'a Node) {
        let (block, count) = (&node.block, node.block.instructions.len());
        if let Exit::Stop(_) | Exit::NextInNewMode | Exit::IndirectInNewMode = block.exit {
            self.instructions(block, count - 1);
            self.begin_instruction(block, count - 1);
            let label = self.hand_back();
            self.builder.ins().jump(label, &[]);
            return;
        }
        self.instructions(block, count);
        match (&block.exit, &node.inlined) {
            (&Exit::Jump(target), _) => self.go_to(target),
            (&Exit::Branch(target), _) => self.branch(target, block.end),
            (Exit::Call(_), Some(callee)) => {
                self.instructions(callee, callee.instructions.len());
                let target = self.get(Slot::ARGUMENT);
                if callee.exit == Exit::Return { self.resume(target, block.end) } else { self.call(target, block.end) }
            }
            (&Exit::Call(target), None) => self.call(Word::Constant(target), block.end),
            (Exit::IndirectCall, _) => {
                let target = self.get(Slot::ARGUMENT);
                self.call(target, block.end);
            }
            (Exit::IndirectJump, _) => {
                let target = self.get(Slot::ARGUMENT);
                self.leave_for(target);
            }
            (Exit::Return, _) => {
                let target = self.get(Slot::ARGUMENT);
                self.publish(target);
                self.return_to(target);
            }
            _ => self.go_to(block.end),
        }
    }

    fn branch(&mut self, taken: u64, not_taken: u64) {
        let region = self.region;
        let runs = |address| region.runs.get(&address).copied().unwrap_or(0);
        let mostly_taken = runs(taken) > runs(not_taken);
        let condition = self.get(Slot::ARGUMENT);
        let (away, rare, common) =
            if mostly_taken { (self.not(condition), not_taken, taken) } else { (condition, taken, not_taken) };
        let label = if runs(rare) > 0 { self.builder.create_block() } else { self.cold_block() };
        self.write_back();
        self.branch_away_if(away, label);
        let state = self.state.clone();
        self.go_to(common);
        self.builder.switch_to_block(label);
        self.state = state;
        self.go_to(rare);
    }

    /// Ends the current stretch of code with a jump to a guest address.
    fn go_to(&mut self, address: u64) {
        let Some(&position) = self.region.positions.get(&address) else {
            return self.leave_for(Word::Constant(address));
        };
        let (node, label) = (&self.region.nodes[position], self.targets.nodes[position].0);
        let (carried, mut arguments) = (&self.arrivals[position].carried, Vec::new());
        if node.is_entry {
            self.publish(Word::Constant(address));
            arguments.push(BlockArg::Value(self.budget(0)));
            for &slot in &carried.slots {
                let word = self.get(slot);
                arguments.push(self.sized(word, self.layout.pointer).into());
            }
            arguments.extend(carried.vectors.iter().map(|&vector| BlockArg::Value(self.get_vector(vector))));
        } else {
            self.targets.nodes[position].1 = Some(self.state.clone());
        }
        self.builder.ins().jump(label, &arguments);
    }

    /// Puts into the frame all that the code at `target` may need.
    fn publish(&mut self, target: Word) {
        self.write_back();
        self.store_flags(match target {
            Word::Constant(address) => self.region.lookahead.live_at(address),
            Word::Computed(_) => Flags::ARITHMETIC,
        });
    }

    /// The code that the jump table has for `target`, and the arguments to call it with.
    fn link(&mut self, target: Word, deposit: i64) -> (clif::SigRef, clif::Value, [clif::Value; 2]) {
        self.publish(target);
        let slot = self.binary_with(Binary::And, Size::Dword, target, JUMP_SLOT_MASK as u64);
        let offset = self.load_from_table(I32, JUMP_TABLE, slot);
        let base = self.load_field(I64, offset_of!(Frame, code_base));
        let code = self.binary(Binary::Add, Size::Qword, Word::Computed(offset), Word::Computed(base));
        let arguments = [self.budget(deposit), self.sized(target, Size::Qword)];
        (self.builder.import_signature(region_signature()), self.sized(code, Size::Qword), arguments)
    }

    fn leave_for(&mut self, target: Word) {
        if self.is_cold() {
            self.publish(target);
            let arguments = [self.sized(target, Size::Qword), self.budget(0)];
            return self.take_shared_exit(SharedExit::Jump, arguments);
        }
        self.tail_call(target);
    }

    fn tail_call(&mut self, target: Word) {
        let (signature, code, arguments) = self.link(target, 0);
        self.builder.ins().return_call_indirect(signature, code, &arguments);
    }

    fn call(&mut self, target: Word, return_address: u64) {
        let (signature, code, arguments) = self.link(target, CALL_DEPOSIT);
        let call = self.builder.ins().call_indirect(signature, code, &arguments);
        let &[next, budget] = self.builder.inst_results(call) else { unreachable!("a region has two results") };
        self.state = State::new(budget);
        self.state.spent = -CALL_DEPOSIT;
        self.resume(Word::Computed(next), return_address);
    }

    /// Continues after a call if `next` is its return address. Otherwise returns to our caller, which makes the same
    /// test.
    fn resume(&mut self, next: Word, return_address: u64) {
        let elsewhere = self.compare(Test::NotEqual, Size::Qword, next, Word::Constant(return_address));
        let label = self.cold_block();
        self.write_back();
        self.branch_away_if(elsewhere, label);
        let state = self.state.clone();
        self.go_to(return_address);
        self.builder.switch_to_block(label);
        self.state = state;
        self.publish(next);
        self.return_to(next);
    }

    fn return_to(&mut self, target: Word) {
        let results = [self.sized(target, Size::Qword), self.budget(0)];
        if self.is_cold() {
            self.take_shared_exit(SharedExit::Return, results);
        } else {
            self.builder.ins().return_(&results);
        }
    }

    /// Leaves the current instruction to the interpreter if `condition` is not 0.
    pub(super) fn hand_back_if(&mut self, condition: clif::Value) {
        let label = self.hand_back();
        self.branch_away_if(Word::Computed(condition), label);
    }

    /// The same, because the memory at `address` is refused.
    pub(super) fn refuse_if(&mut self, condition: Word, address: Word) {
        let (label, refusal) = (self.hand_back(), self.cold_block());
        self.branch_away_if(condition, refusal);
        self.targets.refusals.push((refusal, address, label));
    }

    fn hand_back(&mut self) -> clif::Block {
        self.write_back();
        let super::Place { block, instruction, .. } = self.place;
        let label = self.side_exit.unwrap_or_else(|| {
            let pending = !self.state.flags.is_empty();
            let live = if pending { self.region.lookahead.live_in(block, instruction) } else { Flags::empty() };
            self.side_exit(block.address_of(instruction), live, true)
        });
        *self.side_exit.insert(label)
    }

    fn side_exit(&mut self, address: u64, live: Flags, hands_back: bool) -> clif::Block {
        let label = self.cold_block();
        self.targets.side_exits.push(SideExit { label, state: self.state.clone(), live, address, hands_back });
        label
    }

    fn side_exits(&mut self) {
        for (label, address, side_exit) in std::mem::take(&mut self.targets.refusals) {
            self.builder.switch_to_block(label);
            self.state.forget_bases();
            let address = self.sized(address, Size::Qword);
            self.store_field(address, offset_of!(Frame, refused));
            self.builder.ins().jump(side_exit, &[]);
        }
        let start = self.region.nodes[0].block.start;
        for SideExit { label, state, live, address, hands_back } in std::mem::take(&mut self.targets.side_exits) {
            self.builder.switch_to_block(label);
            self.state = state;
            self.state.forget_bases();
            self.store_flags(live);
            if hands_back {
                let arguments = [self.builder.ins().iconst(I64, address.wrapping_sub(start) as i64), self.budget(0)];
                self.take_shared_exit(SharedExit::HandBack, arguments);
            } else {
                self.return_to(Word::Constant(address));
            }
        }
    }

    fn shared_exits(&mut self) {
        for exit in [SharedExit::Return, SharedExit::Jump, SharedExit::HandBack] {
            let Some(label) = self.targets.shared_exits[exit as usize] else { continue };
            self.builder.switch_to_block(label);
            let &[address, budget] = self.builder.block_params(label) else {
                unreachable!("an exit has two parameters")
            };
            self.state = State::new(budget);
            match exit {
                SharedExit::Return => _ = self.builder.ins().return_(&[address, budget]),
                SharedExit::Jump => self.tail_call(Word::Computed(address)),
                SharedExit::HandBack => {
                    let address = self.builder.ins().iadd_imm_s(address, self.region.nodes[0].block.start as i64);
                    self.store_field(address, offset_of!(Frame, handed_back));
                    // No call returns to address 0, so every caller returns in turn.
                    let nowhere = self.builder.ins().iconst(I64, 0);
                    self.builder.ins().return_(&[nowhere, budget]);
                }
            }
        }
    }

    fn take_shared_exit(&mut self, exit: SharedExit, arguments: [clif::Value; 2]) {
        let label = self.targets.shared_exits[exit as usize].unwrap_or_else(|| {
            let label = self.cold_block();
            self.builder.append_block_param(label, I64);
            self.builder.append_block_param(label, I64);
            label
        });
        self.targets.shared_exits[exit as usize] = Some(label);
        self.builder.ins().jump(label, &arguments.map(BlockArg::Value));
    }

    fn is_cold(&self) -> bool {
        self.builder.current_block().is_some_and(|block| self.builder.func.layout.is_cold(block))
    }

    pub(super) fn cold_block(&mut self) -> clif::Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Branches to `label` if `condition` is not 0, and goes on with the code that falls through.
    pub(super) fn branch_away_if(&mut self, condition: Word, label: clif::Block) {
        let (condition, next) = (self.truth(condition), self.builder.create_block());
        self.builder.ins().brif(condition, label, &[], next, &[]);
        self.builder.switch_to_block(next);
    }
}
