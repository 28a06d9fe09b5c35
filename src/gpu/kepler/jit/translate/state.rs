//! What registers, predicates and flags hold, when that is written to memory, and guards.
//!
//! Memory gets nothing until a *commit*. So until the next store or call, a guard that fails can simply leave the
//! interpreter to start again from the last one, and needs no code of its own to save anything.

use smallvec::SmallVec;

use super::Translator;
use super::integer::WIDEST_SPAN;
use crate::gpu::kepler::ir::{Binary, ConditionFlag, Input, Place, Places};
use crate::gpu::kepler::isa::{Predicate, Register};
use crate::gpu::kepler::jit::host::{Class, Destination, Escape, Exit, Home, Test};
use crate::gpu::kepler::jit::profile::Cause;
use crate::gpu::kepler::jit::runtime::homes;
use crate::gpu::kepler::jit::values::{Pattern, Scalar, Truth, Word};
use crate::gpu::kepler::jit::version::{Fact, GuardId, Version, VersionId};
use crate::gpu::kepler::state::{Pc, Uniform};

/// What a place holds in the active lanes.
#[derive(Clone, Copy)]
pub struct Held<T> {
    pub value: T,
    /// Whether the warp's row, predicate or flag has it too.
    is_in_warp: bool,
}

/// The state at a commit.
pub enum Checkpoint {
    Unused(Version, SmallVec<[std::ops::Range<Pc>; 2]>),
    /// The number of the exit to it.
    Used(u32),
}

impl Translator<'_> {
    /// Starts from what a version says.
    pub(super) fn assume(&mut self, version: &Version) {
        for Fact { register, offsets, is_in_row } in &version.facts {
            let first = Scalar::Value(self.values.graph.content(homes::scalar(*register), Class::Word));
            let pattern = offsets.as_ref().map_or(Pattern::UNIFORM, |offsets| self.values.pattern(offsets));
            self.registers.insert(register.0, Held { value: Word::Stepping(first, pattern), is_in_warp: *is_in_row });
        }
        if let Some(guard) = version.failing {
            self.learn_predicate(guard, Truth::FALSE);
        }
        self.checkpoint = Some(Checkpoint::Unused(version.clone(), SmallVec::new()));
    }

    /// The version that describes a warp which goes on from `pc` after a commit of `live`.
    pub(super) fn version_at(&self, pc: Pc, live: Places) -> Version {
        let fact = |(&number, held): (&u8, &Held<Word>)| {
            let (register, Word::Stepping(_, pattern)) = (Register(number), held.value) else { return None };
            let offsets = (pattern != Pattern::UNIFORM).then(|| Box::new(*self.values.offsets(pattern)));
            (live.contains(Place::Register(register)) && self.is_worth_a_fact(pattern)).then_some(Fact {
                register,
                offsets,
                is_in_row: held.is_in_warp,
            })
        };
        let facts = self.registers.iter().filter_map(fact).collect();
        Version { pc, is_partial: self.is_partial, facts, tokens: self.tokens.clone(), ..Version::default() }
    }

    /// Lanes that are far apart hold no addresses, but perhaps a hash, which has another pattern each time round a loop.
    fn is_worth_a_fact(&self, pattern: Pattern) -> bool {
        let (least, greatest) = self.values.extent(pattern);
        greatest - least < WIDEST_SPAN
    }

    pub(super) fn intern(&mut self, version: Version) -> VersionId {
        self.kernel.intern(self.records, version).unwrap_or_else(|| {
            self.is_spoilt = true;
            VersionId::UNSEATED
        })
    }

    pub(super) fn active(&mut self) -> Truth {
        if self.is_partial { self.truth_at(homes::ACTIVE) } else { Truth::TRUE }
    }

    /// The lanes that execute the current instruction.
    pub(super) fn executing(&mut self) -> Truth {
        let active = self.active();
        self.values.and(active, self.lanes)
    }

    /// The mask of the active lanes in which `truth` holds.
    pub(super) fn active_bits(&mut self, truth: Truth) -> Scalar {
        let [truth, active] = [truth, self.active()].map(|it| self.values.bits(it));
        self.values.scalar(Binary::And, truth, active)
    }

    fn truth_at(&mut self, home: Home) -> Truth {
        Truth::of_bits(Scalar::Value(self.values.graph.content(home, Class::Word)))
    }

    /// A register that has none is RZ, or one that no handler uses.
    fn row_home(&self, register: Register) -> Option<Home> {
        self.program.layout().row_of(register).map(homes::row)
    }

    pub(super) fn register(&mut self, register: Register) -> Word {
        match (self.registers.get(&register.0), self.row_home(register)) {
            (Some(held), _) => held.value,
            (None, Some(home)) => Word::Vector(self.values.row_at(home)),
            (None, None) => Word::ZERO,
        }
    }

    pub(super) fn input(&mut self, input: Input) -> Word {
        match input {
            Input::Register(register) => self.register(register),
            Input::Immediate(word) => Word::constant(word),
            Input::Constant { bank, offset } => {
                if let Some(word) = self.grid.constant_of_shape(bank, offset) {
                    return Word::constant(word);
                }
                let Some(row) = self.program.layout().uniform_row(Uniform::Constant { bank, offset }) else {
                    return Word::ZERO;
                };
                let [scalar, splat] =
                    [Class::Word, Class::Vector].map(|class| self.values.graph.content(homes::uniform(row), class));
                self.values.with_splat(scalar, splat)
            }
        }
    }

    pub(super) fn inputs<const N: usize>(&mut self, inputs: [Input; N]) -> [Word; N] {
        inputs.map(|input| self.input(input))
    }

    fn truth(&mut self, place: Place) -> Truth {
        self.truths.get(&place).map(|held| held.value).unwrap_or_else(|| self.truth_at(truth_home(place)))
    }

    pub(super) fn predicate(&mut self, Predicate { index, negated }: Predicate) -> Truth {
        if index == Predicate::TRUE.index { Truth::TRUE } else { self.truth(Place::Predicate(index)) }
            .negated_if(negated)
    }

    pub(super) fn flag(&mut self, flag: ConditionFlag) -> Truth {
        self.truth(Place::Flag(flag))
    }

    /// The lanes in which the current instruction's results replace what there is. If the old values are dead, that is all.
    fn replaced(&self) -> Truth {
        if self.live(self.pc).keeps_old { self.lanes } else { Truth::TRUE }
    }

    /// Writes a result of the current instruction. No guard of that instruction may come after this.
    pub(super) fn set(&mut self, register: Register, word: Word) {
        if self.row_home(register).is_some() {
            let old = self.register(register);
            let value = self.values.select(self.replaced(), word, old);
            self.registers.insert(register.0, Held { value, is_in_warp: false });
        }
    }

    fn set_truth(&mut self, place: Place, truth: Truth) {
        let old = self.truth(place);
        let value = self.values.select_truth(self.replaced(), truth, old);
        self.truths.insert(place, Held { value, is_in_warp: false });
    }

    pub(super) fn set_predicate(&mut self, predicate: Predicate, truth: Truth) {
        if predicate.index != Predicate::TRUE.index {
            self.set_truth(Place::Predicate(predicate.index), truth);
        }
    }

    /// Whether the current instruction sets this flag, and something may read that.
    pub(super) fn wants(&self, flag: ConditionFlag) -> bool {
        self.statement().sets_flags && self.live(self.pc).after.contains(Place::Flag(flag))
    }

    pub(super) fn set_flag(&mut self, flag: ConditionFlag, truth: impl FnOnce(&mut Self) -> Truth) {
        if self.wants(flag) {
            let truth = truth(self);
            self.set_truth(Place::Flag(flag), truth);
        }
    }

    /// Notes a better form of what a register holds already.
    pub(super) fn learn(&mut self, register: Register, value: Word) {
        if self.row_home(register).is_some() {
            self.registers.entry(register.0).or_insert(Held { value, is_in_warp: true }).value = value;
        }
    }

    pub(super) fn learn_predicate(&mut self, Predicate { index, negated }: Predicate, truth: Truth) {
        if index != Predicate::TRUE.index {
            let value = truth.negated_if(negated);
            self.truths.entry(Place::Predicate(index)).or_insert(Held { value, is_in_warp: true }).value = value;
        }
    }

    /// Forgets what a place holds, because a handler is about to write it. Gives its homes.
    pub(super) fn discard(&mut self, place: Place) -> SmallVec<[(Home, Class); 4]> {
        let Place::Register(register) = place else {
            self.truths.remove(&place);
            return [(truth_home(place), Class::Word)].into_iter().collect();
        };
        self.registers.remove(&register.0);
        let unit = self.values.unit();
        let pieces = |home: Home| (0..unit.pieces()).map(move |n| (home.plus(n * unit.bytes()), Class::Vector));
        self.row_home(register).into_iter().flat_map(pieces).collect()
    }

    /// Does work whose instructions go as early as they can, so that its inputs need not stay in registers.
    pub(super) fn early<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.values.graph.hoists = true;
        let result = work(self);
        self.values.graph.hoists = false;
        result
    }

    /// Writes these places to the warp. The last commit no longer holds after that.
    pub(super) fn write_back(&mut self, places: Places) {
        self.save(places, true);
    }

    /// Puts the `live` places in memory, and forgets the others. Scalars go to the seat.
    pub(super) fn commit(&mut self, live: Places) {
        self.registers.retain(|&number, _| live.contains(Place::Register(Register(number))));
        self.truths.retain(|&place, _| live.contains(place));
        self.save(live, false);
    }

    fn save(&mut self, places: Places, scalars_in_rows: bool) {
        self.begin_side_effect();
        let registers = self.registers.iter().map(|(&number, &held)| (Register(number), held));
        let registers: Vec<_> = registers.filter(|&(register, _)| places.contains(Place::Register(register))).collect();
        let truths = self.truths.iter().filter(|&(&place, held)| !held.is_in_warp && places.contains(place));
        let truths: Vec<_> = truths.map(|(&place, held)| (place, held.value)).collect();
        self.early(|this| {
            for (register, held) in registers {
                match held.value {
                    Word::Stepping(first, pattern) if !scalars_in_rows && this.is_worth_a_fact(pattern) => {
                        let first = this.values.value(first);
                        this.values.graph.save(homes::scalar(register), first);
                    }
                    word if !held.is_in_warp => this.write_row(register, word),
                    _ => {}
                }
            }
            truths.into_iter().for_each(|(place, truth)| this.write_truth(place, truth));
        });
        self.values.graph.fence();
    }

    fn write_row(&mut self, register: Register, word: Word) {
        let Some(home) = self.row_home(register) else { return };
        let (active, old, unit) = (self.active(), Word::Vector(self.values.row_at(home)), self.values.unit());
        let new = Word::Vector(self.values.pieces(word));
        let merged = self.values.select(active, new, old);
        let pieces = self.values.pieces(merged);
        (0..unit.pieces()).for_each(|n| self.values.graph.save(home.plus(n * unit.bytes()), pieces[n]));
        let value = if word == new { merged } else { word };
        self.registers.insert(register.0, Held { value, is_in_warp: true });
    }

    fn write_truth(&mut self, place: Place, value: Truth) {
        let mut bits = self.values.bits(value);
        if self.is_partial {
            let old = Scalar::Value(self.values.graph.content(truth_home(place), Class::Word));
            let changed = Truth::of_bits(self.values.scalar(Binary::Xor, old, bits));
            let changed = self.active_bits(changed);
            bits = self.values.scalar(Binary::Xor, old, changed);
        }
        let bits = self.values.value(bits);
        self.values.graph.save(truth_home(place), bits);
        self.truths.insert(place, Held { value, is_in_warp: true });
    }

    /// To be called before anything is done that the interpreter could not do again.
    pub(super) fn begin_side_effect(&mut self) {
        self.check_doubles();
        self.checkpoint = None;
        self.neighbours.clear();
        self.indices.clear();
    }

    /// Makes the commit that has just been made the point to go back to, for a warp that is at `pc`.
    pub(super) fn set_checkpoint(&mut self, pc: Pc) {
        self.checkpoint = Some(Checkpoint::Unused(self.version_at(pc, self.live(pc).before), self.executed.clone()));
    }

    /// Commits the state before the current instruction.
    pub(super) fn commit_here(&mut self) {
        self.commit(self.live(self.pc).before);
        self.set_checkpoint(self.pc);
    }

    pub(super) fn need_checkpoint(&mut self) {
        if self.checkpoint.is_none() {
            self.commit_here();
        }
    }

    /// The way to the interpreter for a guard of the current instruction. With no `cause`, nothing is to blame.
    pub(super) fn escape(&mut self, cause: Option<Cause>) -> Escape {
        self.need_checkpoint();
        let exit = match self.checkpoint.take() {
            Some(Checkpoint::Unused(version, executed)) => {
                let is_partial = version.is_partial;
                let destination = Destination::Interpreter(self.intern(version));
                self.values.graph.add_exit(Exit { executed, is_partial, destination })
            }
            Some(Checkpoint::Used(exit)) => exit,
            None => unreachable!("one has just been made"),
        };
        self.checkpoint = Some(Checkpoint::Used(exit));
        let guard = cause.map_or(GuardId::BLAMELESS, |cause| self.records.add_guard(self.own, self.pc, cause));
        Escape { exit, guard: Some(guard) }
    }

    /// Leaves the rest to the interpreter if `test` holds.
    pub(super) fn guard(&mut self, test: Test, cause: Option<Cause>) {
        if self.excluded.insert(test) {
            let escape = self.escape(cause);
            self.values.graph.escape_if(test, escape);
        }
    }

    /// The same if `flaw` holds in any of `lanes` that is active.
    pub(super) fn guard_lanes(&mut self, flaw: Truth, lanes: Truth, cause: Option<Cause>) {
        let flaw = if flaw.is_uniform() { flaw } else { self.values.and(flaw, lanes) };
        if flaw != Truth::FALSE {
            let any = if flaw.is_uniform() { flaw } else { Truth::of_bits(self.active_bits(flaw)) };
            let test = self.values.as_test(any);
            self.guard(test, cause);
        }
    }
}

fn truth_home(place: Place) -> Home {
    match place {
        Place::Predicate(index) => homes::predicate(index),
        Place::Flag(flag) => homes::flag(flag),
        Place::Register(_) => unreachable!("a register holds no truth"),
    }
}
