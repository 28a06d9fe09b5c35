//! Goes through the IR from a version's place along its likeliest path, and says in [values](super::values) what that does.
//!
//! The result is one straight list of host instructions, with ways out.
//!
//! | module | job |
//! | --- | --- |
//! | `state` | what registers and predicates hold, when that goes to memory, and guards |
//! | `control` | branches, tokens, barriers, and the exits to other versions |
//! | `integer`, `float`, `compare`, `formula`, `special` | the operations on registers |
//! | `memory`, `transfer`, `local` | where an access goes, and moving its data |
//! | `neighbours`, `indices` | making scattered accesses cheaper |
//! | `straight` | the shorter code that timing mode uses |

mod compare;
mod control;
mod float;
mod formula;
mod indices;
mod integer;
mod local;
mod memory;
mod neighbours;
mod special;
mod state;
mod straight;
mod transfer;

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::host::{Action, Class, Destination, Ending, Escape, Graph, Test};
use super::kernel::{CompiledKernel, Records};
use super::profile::{Caution, Site, Turnout};
use super::runtime::homes;
use super::values::{Builder, Truth, Word};
use super::version::{GuardId, Version, VersionId};
use crate::gpu::kepler::exec::{Grid, Program};
use crate::gpu::kepler::ir::{Binary, Live, MinMax, Operation, Place, Special, Statement};
use crate::gpu::kepler::isa::{self, Logic};
use crate::gpu::kepler::state::{Pc, TokenKind, ones};
use control::Turnouts;
use indices::Indices;
use memory::{Checked, Discovery};
use neighbours::Neighbours;
use state::{Checkpoint, Held};
pub use straight::{may_be_in_a_run, translate_run};

/// Longer code would gain little, and take longer to compile again.
const MOST_INSTRUCTIONS: usize = 160;

/// Says that an operation has no code of its own, so that its handler is called. It has then changed nothing.
struct NotInline;

type Inlined = Result<(), NotInline>;

/// Where translation goes on, unless the code has ended.
type Next = Option<Pc>;

struct Translator<'a> {
    values: Builder,
    kernel: &'a CompiledKernel,
    records: &'a mut Records,
    grid: &'a Grid,
    program: &'a Program,
    own: VersionId,
    /// Set when the kernel has no room for a version that is needed.
    is_spoilt: bool,

    /// The current instruction, what the profile says of it, and the lanes that execute it if they are active.
    pc: Pc,
    site: Site,
    lanes: Truth,
    /// The instructions before it.
    executed: SmallVec<[Range<Pc>; 2]>,
    is_partial: bool,
    tokens: Vec<(TokenKind, Pc)>,
    /// What has been read or written. The rest is as memory has it.
    registers: BTreeMap<u8, Held<Word>>,
    truths: FxHashMap<Place, Held<Truth>>,

    /// Where a guard goes back to, unless something has happened since that cannot be done twice.
    checkpoint: Option<Checkpoint>,
    /// Tests that are false here, because code has left if they were true.
    excluded: FxHashSet<Test>,
    /// The upper words of double-precision results that a guard has yet to find free of NaNs.
    unchecked: Vec<Word>,
    checked: Vec<Checked>,
    discoveries: Vec<Discovery>,
    neighbours: Vec<Neighbours>,
    indices: Vec<Indices>,
}

/// The code of a version. If it `forgets`, that only puts the state in memory and goes on to the plain version.
pub fn translate(
    kernel: &CompiledKernel,
    records: &mut Records,
    grid: &Grid,
    (own, version): (VersionId, &Version),
    forgets: bool,
) -> Option<Graph> {
    let mut translator = Translator::new(kernel, records, grid, (own, version));
    if let Some(source) = version.parting {
        translator.split(source);
    }
    if forgets {
        translator.forget()
    } else {
        translator.follow_path()
    }
    (!translator.is_spoilt).then_some(translator.values.graph)
}

impl<'a> Translator<'a> {
    fn new(
        kernel: &'a CompiledKernel,
        records: &'a mut Records,
        grid: &'a Grid,
        (own, version): (VersionId, &Version),
    ) -> Self {
        let mut translator = Self {
            values: Builder::new(kernel.unit),
            kernel,
            records,
            grid,
            program: grid.program(),
            own,
            is_spoilt: false,
            pc: version.pc,
            site: Site::default(),
            lanes: Truth::TRUE,
            executed: SmallVec::new(),
            is_partial: version.is_partial,
            tokens: version.tokens.clone(),
            registers: BTreeMap::new(),
            truths: FxHashMap::default(),
            checkpoint: None,
            excluded: FxHashSet::default(),
            unchecked: Vec::new(),
            checked: Vec::new(),
            discoveries: Vec::new(),
            neighbours: Vec::new(),
            indices: Vec::new(),
        };
        translator.assume(version);
        translator
    }

    fn statement(&self) -> &'a Statement {
        self.program.statement(self.pc)
    }

    fn live(&self, pc: Pc) -> &'a Live {
        &self.program.liveness()[pc]
    }

    fn is_hopeful(&self) -> bool {
        self.site.caution == Caution::Hopeful
    }

    fn follow_path(&mut self) {
        for length in 0.. {
            let site = self.records.profile.site(self.pc);
            if length > 0 && (length == MOST_INSTRUCTIONS || site.is_none() || self.records.loops.contains(&self.pc)) {
                return self.end_at(self.pc, Ending::No);
            }
            self.site = site.cloned().unwrap_or_default();
            let Some(next) = self.instruction() else { return };
            self.pc = next;
        }
    }

    fn instruction(&mut self) -> Next {
        let statement = self.statement();
        self.lanes = self.predicate(statement.guard);
        if let Some(condition) = statement.condition {
            let passes = self.passing(condition);
            self.lanes = self.values.and(self.lanes, passes);
        }
        if self.lanes == Truth::FALSE {
            return self.go_on();
        }
        match statement.operation {
            Operation::Branch { .. } | Operation::Call(_) | Operation::Push(..) | Operation::Barrier(_)
                if statement.then_sync =>
            {
                self.interpret()
            }
            Operation::Branch { only_together, .. } => self.branch(only_together),
            Operation::Call(_) => self.call(),
            Operation::Push(kind, _) => self.push(kind),
            Operation::Wait(kind) => self.wait(Some(kind)),
            Operation::Exit => self.wait(None),
            Operation::Barrier(operands) => self.barrier(operands),
            Operation::EnterQuads | Operation::LeaveQuads | Operation::Trap | Operation::Fault(_) => self.interpret(),
            Operation::ReadSpecial { register: Special::Cycles { .. } | Special::Nanoseconds { .. }, .. } => {
                self.interpret()
            }
            _ => self.work(),
        }
    }

    /// An instruction that leaves the warp's path alone, but for its `.S`.
    fn work(&mut self) -> Next {
        let statement = self.statement();
        let is_access = matches!(statement.operation, Operation::Memory(_) | Operation::LoadConstant(_));
        let is_idle =
            self.site.turnouts[Turnout::None as usize] > 0 && self.site.turnouts[Turnout::Some as usize..] == [0; 2];
        let is_call = matches!(statement.operation, Operation::Function(..) | Operation::Texture(_));
        let mut turnouts = Turnouts::ALL;
        if is_access || statement.then_sync || is_idle && is_call {
            turnouts = self.expect(Turnouts::NONE);
            if self.lanes == Truth::FALSE {
                return self.go_on();
            }
        }
        if is_access {
            turnouts = self.skip_if_idle(turnouts);
        }
        if let Err(NotInline) = self.operation() {
            self.call_handler();
        }
        if statement.then_sync { self.wait_with(Some(TokenKind::Sync), turnouts) } else { self.go_on() }
    }

    fn operation(&mut self) -> Inlined {
        let statement = self.statement();
        match statement.operation {
            Operation::Move { to, from, lanes } => {
                let [new, old] = [self.input(from), self.register(to)];
                let word = self.values.select(Truth::Known(lanes), new, old);
                self.set(to, word);
            }
            Operation::Select { to, inputs, test } => {
                let ([yes, no], test) = (self.inputs(inputs), self.predicate(test));
                let word = self.values.select(test, yes, no);
                self.set(to, word);
            }
            Operation::Add(addition) => self.add(addition)?,
            Operation::Logic { to, logic, inputs, invert } => {
                let inputs = self.inputs(inputs);
                let [a, b] = [0, 1].map(|n| self.values.by(Binary::Xor, inputs[n], ones(invert[n])));
                let word = match logic {
                    Logic::And => self.values.binary(Binary::And, a, b),
                    Logic::Or => self.values.binary(Binary::Or, a, b),
                    Logic::Xor => self.values.binary(Binary::Xor, a, b),
                    Logic::PassB => b,
                };
                self.set_integer(to, word);
            }
            Operation::Shift { to, kind, inputs, wraps } => self.shift(to, kind, inputs, wraps),
            Operation::MinMax(it @ MinMax { word: isa::Word::Only, .. }) => self.min_max(it),
            Operation::SingleFma(fma) => self.single_fma(fma)?,
            Operation::DoubleFma(fma) => self.double_fma(fma)?,
            Operation::Compare(comparison, verdict) => self.compare(comparison, verdict),
            Operation::Function(ref function, _) => self.function(function)?,
            Operation::ReadSpecial { to, ref register } => self.read_special(to, register)?,
            Operation::Shuffle { to, in_range, mode, inputs } => self.shuffle((to, in_range), mode, inputs),
            Operation::Vote { ballot, verdict, mode, test } => self.vote((ballot, verdict), mode, test),
            Operation::Memory(ref access) => self.access(access)?,
            Operation::LoadConstant(ref load) => self.load_constant(load)?,
            Operation::Nothing | Operation::Fence(_) | Operation::Drain => {}
            Operation::AwaitTextures(_) | Operation::CacheControl(_) => {}

            Operation::MinMax(_) | Operation::PackPredicates { .. } | Operation::UnpackPredicates { .. } => {
                Err(NotInline)?
            }
            Operation::ReadBarrier { .. } | Operation::Surface(_) => Err(NotInline)?,
            Operation::Texture(_) | Operation::TextureSize { .. } => Err(NotInline)?,
            Operation::Branch { .. }
            | Operation::Call(_)
            | Operation::Push(..)
            | Operation::Wait(_)
            | Operation::Exit
            | Operation::Barrier(_)
            | Operation::EnterQuads
            | Operation::LeaveQuads
            | Operation::Trap
            | Operation::Fault(_) => {
                unreachable!("it changes the warp's path")
            }
        }
        Ok(())
    }

    /// Lets the interpreter's handler do the operation, on the state in memory.
    fn call_handler(&mut self) {
        let effects = self.statement().effects();
        let keeps_old = self.lanes != Truth::TRUE && self.live(self.pc).keeps_old;
        self.begin_side_effect();
        self.write_back(if keeps_old { effects.reads | effects.writes } else { effects.reads });
        let mut written = vec![(homes::LOCAL, Class::Long), (homes::LOCAL_ROWS, Class::Word)];
        effects.writes.iter().for_each(|place| written.extend(self.discard(place)));
        self.checked.clear();

        let before = self.executed.clone();
        self.count();
        let exit = self.exit(Destination::Interpreter(VersionId::plain(self.pc, self.is_partial)));
        self.executed = before;
        let action = Action::Call(self.pc, Escape { exit, guard: Some(GuardId::BLAMELESS) });
        self.values.graph.overwrite(&written, action);
    }

    /// Counts the current instruction as executed.
    fn count(&mut self) {
        match self.executed.last_mut() {
            Some(run) if run.end == self.pc => run.end += 1,
            _ => self.executed.push(self.pc..self.pc + 1),
        }
    }

    fn go_on(&mut self) -> Next {
        self.count();
        Some(self.pc + 1)
    }
}
