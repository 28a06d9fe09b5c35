//! Describes code and what it did in the terms of observers. Nothing here runs unless one of them asks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::grid::Grid;
use super::memory::access::Access;
use super::program::Program;
use super::step::Step;
use crate::gpu::kepler::ir::{AccessKind, Input, Operation, Statement};
use crate::gpu::kepler::isa::Register;
use crate::gpu::kepler::module::Kernel;
use crate::gpu::kepler::state::{Block, Flow, Pc, Token, TokenKind, Uniform, each_lane};
use crate::mem::AddressSpace;
use crate::observe::{
    BarrierArrival, BarrierRelease, Constant, Effects, Event, EventSink, Evidence, GpuInstruction, KernelArgument,
    Kind, LaunchStart, ListedInstruction, Listing, MemoryAccess, MemoryOperation, MemorySpace, PredicateValue,
    RegisterValue, SourceLine, StackEntry, StackEntryKind, Timing, WarpId,
};

impl Program {
    /// The text of this program, which is that of `kernel`.
    pub fn listing(&self, kernel: &Kernel) -> Arc<Listing> {
        kernel.listed(|| self.list(kernel))
    }

    fn list(&self, kernel: &Kernel) -> Listing {
        let (lines, mut files) = (&kernel.module().image().lines, Vec::<String>::new());
        let mut list = |pc: Pc| {
            let (instruction, uses) = (self.instruction(pc)?, self.statement(pc).uses());
            let source = lines.at(self.code_address(pc)).map(|source| {
                let file = files.iter().position(|file| file == source.file).unwrap_or_else(|| {
                    files.push(source.file.to_owned());
                    files.len() - 1
                });
                SourceLine { file: file as u32, line: source.line }
            });
            Some(ListedInstruction {
                pc: self.offset(pc),
                text: instruction.at(self.offset(pc)).to_string(),
                reads: uses.read_registers().map(|register| register.0).collect(),
                writes: uses.written_registers().map(|register| register.0).collect(),
                constants: uses.inputs.iter().filter_map(constant).collect(),
                source,
                word: instruction.word,
            })
        };
        let mut instructions: Vec<_> = (0..self.len()).filter_map(&mut list).collect();
        instructions.sort_by_key(|instruction| instruction.pc);
        let constants = Vec::from_iter(BTreeSet::from_iter(instructions.iter().flat_map(|it| it.constants.clone())));
        Listing { name: kernel.name().to_owned(), symbol: kernel.info().name.clone(), files, instructions, constants }
    }
}

fn constant(input: &Input) -> Option<Constant> {
    if let Input::Constant { bank, offset } = *input { Some(Constant { bank, offset }) } else { None }
}

impl Grid {
    /// The part of a launch's start that gives its listing and, if they are wanted, its arguments and constants.
    pub fn code_and_operands(&self, with_operands: bool) -> LaunchStart {
        let (launch, info) = (&self.launch, self.launch.kernel.info());
        let kernel = self.program().listing(&launch.kernel);
        if !with_operands {
            return LaunchStart { kernel, ..LaunchStart::default() };
        }
        let arguments = info.parameters.iter().enumerate().map(|(index, parameter)| KernelArgument {
            offset: info.parameter_offset + parameter.offset,
            bytes: launch
                .parameters
                .iter()
                .skip(parameter.offset as usize)
                .take(parameter.bytes as usize)
                .copied()
                .collect(),
            source: launch.argument_sources.get(index).copied(),
        });
        let value = |Constant { bank, offset }| self.uniform(Uniform::Constant { bank, offset });
        LaunchStart {
            arguments: arguments.collect(),
            passed: launch.arguments_passed,
            constants: kernel.constants.iter().map(|&constant| (constant, value(constant))).collect(),
            constant_memory: info.banks.iter().find(|bank| bank.index == Constant::USER_BANK).map(|bank| bank.address),
            kernel,
            ..LaunchStart::default()
        }
    }

    /// What the checker needs to know of this launch.
    pub fn evidence(&self, space: &AddressSpace) -> Evidence {
        let kernel = &self.launch.kernel;
        let banks = [0].into_iter().chain(kernel.info().banks.iter().map(|bank| bank.index));
        Evidence::Launch {
            launch: self.id.0,
            module: kernel.module().image().data_address,
            passed: self.launch.arguments_passed,
            banks: banks.map(|index| (index, self.bank(index.into(), space).bytes().to_vec())).collect(),
        }
    }
}

impl Block {
    /// How observers name a warp of this block.
    pub fn warp_id(&self, grid: &Grid, warp: usize) -> WarpId {
        WarpId { launch: grid.id.0, block: self.number(), warp: warp as u8 }
    }

    /// Emits what is wanted of a `step` that `warp` has just taken: the instruction, then the barriers that it opened.
    #[cold]
    pub fn emit_step(
        &self,
        grid: &Grid,
        warp: usize,
        step: &Step,
        access: &Access,
        timing: Option<Timing>,
        sink: &mut dyn EventSink,
    ) {
        if sink.wants(Kind::Gpu) {
            sink.emit(Event::GpuInstruction(GpuInstruction {
                warp: self.warp_id(grid, warp),
                pc: grid.program().offset(step.pc),
                active: step.active,
                executed: step.lanes,
                timing,
                effects: sink.wants(Kind::Lanes).then(|| Box::new(self.effects(grid, warp, step, access))),
            }));
        }
        if sink.wants(Kind::Block) {
            for barrier in each_lane(step.opened.into()).map(|barrier| barrier as u8) {
                sink.emit(Event::BarrierRelease(BarrierRelease { launch: grid.id.0, block: self.number(), barrier }));
            }
        }
    }

    /// What the registers that the instruction at `pc` writes now hold.
    pub fn results(&self, grid: &Grid, warp: usize, pc: Pc) -> Vec<RegisterValue> {
        let uses = grid.program().uses(pc);
        uses.written_registers().map(|register| self.register_value(warp, register)).collect()
    }

    fn register_value(&self, warp: usize, register: Register) -> RegisterValue {
        RegisterValue { register: register.0, lanes: self.warps[warp].register(register).0 }
    }

    fn effects(&self, grid: &Grid, warp: usize, step: &Step, access: &Access) -> Effects {
        if step.lanes == 0 {
            return Effects::default();
        }
        let statement = grid.program().statement(step.pc);
        let (state, uses) = (&self.warps[warp], grid.program().uses(step.pc));
        let predicate = |predicate: u8| PredicateValue { predicate, lanes: state.predicates[usize::from(predicate)] };
        let entry = |token: &Token| stack_entry(token, grid.program());
        let stored = match &statement.operation {
            Operation::Memory(store) if store.kind == AccessKind::Store && store.lock.is_none() => {
                let registers = store.data.iter().filter_map(|word| word.register());
                registers.map(|register| self.register_value(warp, register)).collect()
            }
            _ => Vec::new(),
        };
        let arrival = self.state.barriers.last_arrival();
        Effects {
            registers: uses.written_registers().map(|register| self.register_value(warp, register)).collect(),
            predicates: uses.written_predicates().map(predicate).collect(),
            accesses: if step.accessed { accesses(statement, access) } else { Vec::new() },
            texels: if step.accessed && access.kind == AccessKind::Texture {
                access.texels.clone()
            } else {
                Vec::new()
            },
            stored,
            stack: step.may_change_stack(statement).then(|| state.stack.tokens().iter().map(entry).collect()),
            barrier: matches!(statement.operation, Operation::Barrier(_)).then_some(BarrierArrival {
                barrier: arrival.barrier as u8,
                waits: arrival.waits,
                threads: arrival.threads,
                live: state.live,
            }),
        }
    }
}

impl Step {
    fn may_change_stack(&self, statement: &Statement) -> bool {
        match statement.operation {
            Operation::Push(..) => true,
            Operation::Barrier(_) => false,
            _ => self.flow != Flow::Next,
        }
    }
}

fn stack_entry(token: &Token, program: &Program) -> StackEntry {
    let kind = match token.kind {
        TokenKind::Diverged => StackEntryKind::Diverged,
        TokenKind::Sync => StackEntryKind::Sync,
        TokenKind::Break => StackEntryKind::Break,
        TokenKind::Continue => StackEntryKind::Continue,
        TokenKind::Return => StackEntryKind::Return,
        TokenKind::LongJump => StackEntryKind::Other,
    };
    StackEntry { kind, pc: program.offset(token.pc), mask: token.lanes }
}

fn accesses(statement: &Statement, access: &Access) -> Vec<MemoryAccess> {
    let operation = match access.kind {
        AccessKind::Texture => return Vec::new(),
        _ if matches!(&statement.operation, Operation::Memory(access) if access.lock.is_some()) => {
            MemoryOperation::Atomic
        }
        AccessKind::Atomic(_) | AccessKind::Reduction(_) => MemoryOperation::Atomic,
        AccessKind::Store => MemoryOperation::Store,
        AccessKind::Load | AccessKind::ReadOnlyLoad | AccessKind::Constant => MemoryOperation::Load,
    };
    let first = if access.kind == AccessKind::Constant { MemorySpace::Constant } else { MemorySpace::Global };
    let spaces = [(first, access.global), (MemorySpace::Shared, access.shared), (MemorySpace::Local, access.local)];
    let describe = |(space, mask)| {
        let mut addresses = [0; _];
        each_lane(mask).for_each(|lane| addresses[lane] = access.addresses[lane]);
        MemoryAccess { space, operation, bytes: access.bytes, mask, addresses }
    };
    spaces.into_iter().filter(|&(_, mask)| mask != 0).map(describe).collect()
}
