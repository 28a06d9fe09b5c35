//! Runs guest code: interprets it, counts what is hot, and has that compiled.

use std::ops::Range;

use iced_x86::InstructionInfoFactory;

use super::blocks::Blocks;
use super::flags::Flags;
use super::interpret::{self, Memory};
use super::ir::Block;
use super::jit::{CodeCache, Faults, Jit, Next, Options};
use super::record::{Record, Recorder};
use super::{Cpu, Level, Ran, Stop, trace};
use crate::host_cache::prefetch_all;
use crate::mem::{AddressSpace, Width};
use crate::observe::{X86Access, X86Instruction};

/// A run often resumes in the middle of compiled code. So many blocks after that do not count as runs, or the same
/// code would be compiled again in ever smaller pieces.
const UNCOUNTED: u32 = 12;

/// The translated code of one address space. Its threads share it.
pub struct Engine {
    width: Width,
    blocks: Blocks,
    /// The runs after which a block is compiled, if ever.
    threshold: Option<u32>,
    options: Options,
    jit: Option<Jit>,
    cache: Option<CodeCache>,
    /// Where the last run ended, if it stopped by itself, as at a system call.
    stopped_at: Option<u64>,
    /// Whether runs end where they enter or leave fenced code.
    stops_at_fences: bool,
}

impl Engine {
    /// Cheap: the compiler starts only when some code is hot.
    pub fn new(width: Width, level: Level, jit: bool) -> Self {
        let options = Options::default();
        Self::with_options(width, level, jit.then(|| options.compiler.threshold()), options)
    }

    pub(super) fn with_options(width: Width, level: Level, threshold: Option<u32>, options: Options) -> Self {
        Self {
            width,
            blocks: Blocks::new(width, level),
            threshold,
            options,
            jit: None,
            cache: None,
            stopped_at: None,
            stops_at_fences: false,
        }
    }

    /// Makes it share compiled code with others.
    pub fn with_cache(self, cache: CodeCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// An engine for a copy of this one's space.
    pub fn fork(&self) -> Self {
        let fresh = Self::with_options(self.width, self.blocks.level(), self.threshold, self.options);
        Self { cache: self.cache.clone(), ..fresh }
    }

    /// Says that from now on a signal handler or a debugger may look at the flags after a fault.
    pub fn observe_faults(&mut self) {
        if std::mem::replace(&mut self.options.faults, Faults::Observed) == Faults::Fatal {
            self.drop_compiled_code();
        }
    }

    /// Frees the compiler's memory, and tells whether it had any. What is still hot is compiled again if there is room.
    pub fn drop_compiled_code(&mut self) -> bool {
        self.jit.take().inspect(|_| self.blocks.clear()).is_some()
    }

    /// Keeps these ranges of code from being compiled, so that they can be traced while the rest runs at full speed.
    pub fn fence(&mut self, code: Vec<Range<u64>>) {
        // Kept code knows of no fence.
        let had_cache = !code.is_empty() && self.cache.take().is_some();
        if self.blocks.fence(code) || had_cache {
            self.jit = None;
            self.blocks.clear();
        }
    }

    /// Makes [`run_traced`](Self::run_traced) report only fenced code. A run then ends where it enters or leaves that.
    pub fn trace_only_fenced(&mut self, only: bool) {
        self.stops_at_fences = only;
    }

    /// Runs at most `budget` instructions. A budget of 1 is a single step.
    pub fn run(&mut self, cpu: &mut Cpu, space: &mut AddressSpace, budget: u64) -> Ran {
        self.run_with(cpu, space, budget, None)
    }

    #[inline]
    fn run_with(
        &mut self,
        cpu: &mut Cpu,
        space: &mut AddressSpace,
        budget: u64,
        mut record: Option<&mut Record>,
    ) -> Ran {
        let mut left = budget;
        let mut stop = None;
        while self.jit.is_none() && left > 0 && stop.is_none() {
            stop = self.run_cold(cpu, space, &mut left, record.as_deref_mut());
        }
        if let Some(jit) = self.jit.as_mut().filter(|_| stop.is_none()) {
            jit.set_recording(space, record.is_some());
            jit.cpu().clone_from(cpu);
            let Self { threshold, stops_at_fences, .. } = *self;
            let mut run = HotRun { blocks: &mut self.blocks, jit, space, record, threshold, stops_at_fences, left };
            stop = run.finish(self.stopped_at != Some(cpu.rip));
            left = run.left;
            cpu.clone_from(jit.cpu());
        }
        self.stopped_at = stop.is_some().then_some(cpu.rip);
        Ran { instructions: budget - left, stop: stop.unwrap_or(Stop::Budget) }
    }

    /// Like [`run`](Self::run), and reports each instruction that completes. The caller fills in its thread.
    /// With a record, it is like [`run_recorded`](Self::run_recorded).
    pub fn run_traced(
        &mut self,
        cpu: &mut Cpu,
        space: &mut AddressSpace,
        budget: u64,
        mut record: Option<&mut Record>,
        report: &mut dyn FnMut(X86Instruction),
    ) -> Ran {
        if self.stops_at_fences && !self.blocks.is_fenced(cpu.rip) {
            return match record {
                Some(record) => self.run_recorded(cpu, space, budget, record),
                None => self.run(cpu, space, budget),
            };
        }
        let budget = record.as_mut().map_or(budget, |record| record.reset(budget));
        let (mut factory, mut states) = (InstructionInfoFactory::new(), trace::States::default());
        for instructions in 0..budget {
            if record.is_some() && instructions > 0 && space.has_stale_code()
                || self.stops_at_fences && !self.blocks.is_fenced(cpu.rip)
            {
                return Ran { instructions, stop: Stop::Budget };
            }
            invalidate_stale(&mut self.blocks, self.jit.as_mut(), space);
            let (address, mut accesses) = (cpu.rip, Vec::new());
            let number = match self.blocks.next(space, address) {
                Ok(number) => number,
                Err(fault) => return Ran { instructions, stop: Stop::Fault(fault) },
            };
            let block = self.blocks.block(number);
            let bytes = block.code[..(block.address_of(1) - address) as usize].to_vec();
            let (before, since_state) = states.before_next(cpu, space);
            let (completed, stop) =
                interpret(&mut self.blocks, number, cpu, space, 1, Some(&mut accesses), record.as_deref_mut());
            if completed == 1 {
                let registers =
                    trace::written_registers(&mut factory, &trace::decode(&bytes, address, self.width), cpu);
                let long_mode = self.width == Width::Bits64;
                report(X86Instruction {
                    address,
                    bytes,
                    long_mode,
                    registers,
                    accesses,
                    before,
                    since_state,
                    ..X86Instruction::default()
                });
            }
            if let Some(stop) = stop {
                return Ran { instructions: instructions + completed, stop };
            }
        }
        Ran { instructions: budget, stop: Stop::Budget }
    }

    /// Like [`run`](Self::run), and fills in a record. It may leave some of the budget: a record has a greatest
    /// length, and ends before any of its blocks is dropped.
    pub fn run_recorded(&mut self, cpu: &mut Cpu, space: &mut AddressSpace, budget: u64, record: &mut Record) -> Ran {
        let budget = record.reset(budget);
        invalidate_stale(&mut self.blocks, self.jit.as_mut(), space);
        self.run_with(cpu, space, budget, Some(record))
    }

    /// A block that the latest record names.
    #[inline]
    pub fn block(&self, number: u32) -> Block<'_> {
        self.blocks.block(number)
    }

    /// While this stays the same, so does the block that each number names.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.blocks.generation()
    }

    /// Interprets one block, or starts the compiler if that block is about to be hot.
    #[inline]
    fn run_cold(
        &mut self,
        cpu: &mut Cpu,
        space: &mut AddressSpace,
        left: &mut u64,
        record: Option<&mut Record>,
    ) -> Option<Stop> {
        if record.is_some() && space.has_stale_code() {
            return Some(Stop::Budget);
        }
        invalidate_stale(&mut self.blocks, None, space);
        let number = match self.blocks.next(space, cpu.rip) {
            Ok(number) => number,
            Err(fault) => return Some(Stop::Fault(fault)),
        };
        if self.stops_at_fences && !self.blocks.may_compile(number) {
            return Some(Stop::Budget);
        }
        let runs = self.blocks.runs(number);
        if Some(*runs) == self.threshold {
            self.jit = Jit::new(cpu, space, Options { records: record.is_some(), ..self.options }, self.cache.clone());
            self.threshold = self.threshold.filter(|_| self.jit.is_some());
            return None;
        }
        *runs = runs.saturating_add(1);
        let (completed, stop) = interpret(&mut self.blocks, number, cpu, space, *left, None, record);
        *left -= completed;
        stop
    }
}

/// A run that goes back and forth between compiled code and the interpreter. The registers are the JIT's copy.
struct HotRun<'a> {
    blocks: &'a mut Blocks,
    jit: &'a mut Jit,
    space: &'a mut AddressSpace,
    record: Option<&'a mut Record>,
    threshold: Option<u32>,
    stops_at_fences: bool,
    left: u64,
}

impl HotRun<'_> {
    fn finish(&mut self, was_interrupted: bool) -> Option<Stop> {
        let after_interruption = self.threshold.unwrap_or(0).min(UNCOUNTED);
        let (mut next, mut uncounted) = (Next::Anywhere, if was_interrupted { after_interruption } else { 0 });
        while self.left > 0 && !(self.record.is_some() && self.space.has_stale_code()) {
            invalidate_stale(self.blocks, Some(self.jit), self.space);
            let rip = self.jit.cpu().rip;
            let lifted = self.blocks.next_if_lifted(rip);
            if next == Next::Anywhere && lifted.is_none_or(|number| self.blocks.may_have_code(number)) {
                if let Some(progress) = self.jit.run(self.space, self.left, self.record.as_deref_mut()) {
                    self.left -= progress.instructions;
                    next = progress.next;
                    uncounted =
                        if matches!(next, Next::InterpretOne { refused: Some(_) }) { after_interruption } else { 0 };
                    continue;
                }
                if lifted.is_none_or(|number| *self.blocks.runs(number) == 0)
                    && self.jit.can_run(self.left, self.record.as_deref())
                    && self.jit.reuse(self.blocks, self.space, rip)
                {
                    continue;
                }
            }
            let number = match lifted.map_or_else(|| self.blocks.next(self.space, rip), Ok) {
                Ok(number) => number,
                Err(fault) => return Some(Stop::Fault(fault)),
            };
            if self.stops_at_fences && !self.blocks.may_compile(number) {
                return Some(Stop::Budget);
            }
            let mut most = self.left;
            match next {
                Next::InterpretOne { .. } => (most, next) = (1, Next::Anywhere),
                Next::Anywhere if uncounted > 0 => uncounted -= 1,
                Next::Anywhere if self.jit.can_run(self.left, self.record.as_deref()) => {
                    let runs = self.blocks.runs(number);
                    *runs = runs.wrapping_add(1);
                    if self.threshold.is_some_and(|threshold| runs.is_multiple_of(threshold + 1)) {
                        if !self.jit.compile(self.blocks, self.space, rip) {
                            uncounted = 1;
                        }
                        continue;
                    }
                }
                _ => {}
            }
            let (completed, stop) =
                interpret(self.blocks, number, self.jit.cpu(), self.space, most, None, self.record.as_deref_mut());
            self.left -= completed;
            if stop.is_some() {
                return stop;
            }
        }
        None
    }
}

/// Interprets at most one block, and at most `most` instructions. Returns how many complete.
#[inline]
fn interpret(
    blocks: &mut Blocks,
    number: u32,
    cpu: &mut Cpu,
    space: &mut AddressSpace,
    most: u64,
    log: Option<&mut Vec<X86Access>>,
    record: Option<&mut Record>,
) -> (u64, Option<Stop>) {
    prefetch_all(blocks.block(number).ops);
    let stepping = cpu.has(Flags::TRAP);
    let (most, memory) = (if stepping { 1 } else { most }, &mut Memory::new(space, log));
    let (completed, stop) = match record {
        Some(record) => interpret_recorded(blocks, number, cpu, memory, most, record),
        None => interpret::run_block(&blocks.block(number), most as usize, cpu, memory),
    };
    (completed as u64, if stepping { stop.or(Some(Stop::Breakpoint)) } else { stop })
}

fn interpret_recorded(
    blocks: &mut Blocks,
    number: u32,
    cpu: &mut Cpu,
    memory: &mut Memory,
    most: u64,
    record: &mut Record,
) -> (usize, Option<Stop>) {
    let ((block, sites), count) = (blocks.recorded(number), most.min(record.rest_of_block().unwrap_or(most)) as usize);
    let mut recorder = Recorder::new(record, &block, sites);
    let (completed, stop) = interpret::run_block_with(&block, count, cpu, memory, |op, cpu| recorder.before(op, cpu));
    recorder.finish(completed, cpu);
    (completed, stop)
}

/// Drops the translations that changes to the space have made stale.
#[inline]
fn invalidate_stale(blocks: &mut Blocks, mut jit: Option<&mut Jit>, space: &mut AddressSpace) {
    if space.has_stale_code() {
        for page in space.take_stale_code() {
            blocks.forget_page(page);
            jit.iter_mut().for_each(|jit| jit.forget_page(page));
        }
    }
    if space.has_restricted() {
        match jit {
            Some(jit) => jit.follow_restrictions(space),
            None => drop(space.take_restricted()),
        }
    }
}
