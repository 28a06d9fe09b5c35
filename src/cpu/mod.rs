//! The timing of the host's processor: code is executed first, and timed afterwards from the record of that.
//!
//! | module | job |
//! | --- | --- |
//! | `decode` | turns a block into micro-operations, once |
//! | `core` | the pipeline, which gives each micro-operation its cycles |
//! | `memory` | caches, TLBs, coherence and DRAM |
//! | `selection`, `sampler`, `steadiness` | timing only a chosen part, or samples; how well those agree |
//! | `code`, `counts` | the decoded blocks of an address space; what is counted for processors and instructions |
//! | `metrics` | the counts under perf's names |

mod code;
mod core;
mod counts;
mod decode;
pub mod memory;
mod metrics;
mod sampler;
mod selection;
mod steadiness;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

pub use counts::{Cause, CoreCounts, Count};
pub use decode::TableError;
pub use metrics::code_metrics;

use self::code::Code;
use self::core::{Core, Pass, Pipeline, Replay};
use self::decode::Decoder;
use self::memory::{MemoryCounts, MemorySystem};
use self::sampler::{Gap, Readings, Sampler};
use self::selection::{Selection, Stretch};
use crate::config::{Config, CpuModel};
use crate::mem::{AddressSpace, SpaceId};
use crate::observe::counters::Sum;
use crate::observe::{X86Instruction, X86Timing};
use crate::uarch::branch::BranchPredictor;
use crate::uarch::{Chosen, CommonPolicies, Maker, UnknownPolicy};
use crate::x86::{Cpu, Engine, Ran, Record, Stop};

/// Why a configuration describes no CPU.
#[derive(Debug, thiserror::Error)]
pub enum CpuError {
    #[error(transparent)]
    Policy(#[from] UnknownPolicy),
    #[error(transparent)]
    Table(#[from] TableError),
}

/// A thread's turn on a processor.
#[derive(Clone, Copy)]
pub struct Turn {
    pub processor: usize,
    pub space: SpaceId,
    pub thread: u32,
    /// If this cycle is later than the end of the processor's last turn, the pipeline starts empty.
    pub start: u64,
    /// The most instructions.
    pub budget: u64,
    /// Whether the core's other processor has a thread too.
    pub shares_core: bool,
}

/// What a turn runs.
pub struct Guest<'a> {
    pub engine: &'a mut Engine,
    pub cpu: &'a mut Cpu,
    pub space: &'a mut AddressSpace,
    /// Whether a function of this name starts at an address.
    pub starts_function: &'a mut dyn FnMut(&AddressSpace, u64, &str) -> bool,
}

/// What becomes of instructions once they have run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    /// They go through the pipeline.
    Time,
    /// They only leave their traces in the caches and predictors.
    Warm,
    Skip,
}

/// Which instructions are timed.
enum Coverage {
    All,
    Selected(Selection),
    Sampled(Sampler),
}

/// All the cores, with their memory system.
pub struct TimedCpu {
    config: Config,
    /// What a processor starts as.
    empty_pipeline: Box<Pipeline>,
    predictor: Chosen<Maker<dyn BranchPredictor>>,
    /// These two grow up to the last processor that has run.
    cores: Vec<Core>,
    pipelines: Vec<Pipeline>,
    memory: MemorySystem,
    decoder: Decoder,
    code: BTreeMap<SpaceId, Code>,
    record: Record,
    coverage: Coverage,
    /// The turn that is running, or ran last.
    turn: Option<Turn>,
    /// For each processor, what the gaps between samples are taken to have counted.
    estimates: Vec<Readings>,
}

impl TimedCpu {
    /// `None` in the fixed model. A part that the configuration selects is not sampled.
    pub fn new(config: &Config, policies: &CommonPolicies, sampled: bool) -> Result<Option<Self>, CpuError> {
        if config.cpu.model == CpuModel::Fixed {
            return Ok(None);
        }
        let decoder = Decoder::new(config)?;
        Ok(Some(Self {
            config: config.clone(),
            empty_pipeline: Box::new(Pipeline::new(config, decoder.table())),
            predictor: policies.branch_predictors.chosen("cpu_branch.predictor", config)?,
            cores: Vec::new(),
            pipelines: Vec::new(),
            memory: MemorySystem::new(config, policies)?,
            decoder,
            code: BTreeMap::new(),
            record: Record::default(),
            coverage: match Selection::new(config) {
                Some(selection) => Coverage::Selected(selection),
                None if sampled => Coverage::Sampled(Sampler::new(config)),
                None => Coverage::All,
            },
            turn: None,
            estimates: Vec::new(),
        }))
    }

    /// Runs a thread as [`Engine::run`] does, or [`Engine::run_traced`] if there is someone to `report` to. Also
    /// returns the cycle by which all its instructions have retired.
    pub fn run(
        &mut self,
        turn: Turn,
        mut guest: Guest,
        mut report: Option<&mut dyn FnMut(X86Instruction)>,
    ) -> (Ran, u64) {
        self.prepare(turn);
        let (mut ran, mut traced) = (Ran { instructions: 0, stop: Stop::Budget }, Vec::new());
        while ran.instructions < turn.budget && ran.stop == Stop::Budget {
            let (treatment, most) = self.plan(turn);
            let follows_calls = matches!(&self.coverage, Coverage::Selected(selection) if selection.follows_calls());
            let record = (treatment != Treatment::Skip || follows_calls).then_some(&mut self.record);
            // A full record may part a fused pair, so that must happen at the same places if a tracer ends some early.
            let room = record.as_ref().map(|_| Record::MAX_INSTRUCTIONS - ran.instructions % Record::MAX_INSTRUCTIONS);
            let most = most.min(room.unwrap_or(u64::MAX)).min(turn.budget - ran.instructions);
            let Guest { engine, cpu, space, .. } = &mut guest;
            let part = match (&report, record) {
                (Some(_), record) => engine.run_traced(cpu, space, most, record, &mut |event| traced.push(event)),
                (None, Some(record)) => engine.run_recorded(cpu, space, most, record),
                (None, None) => engine.run(cpu, space, most),
            };
            ran = Ran { instructions: ran.instructions + part.instructions, ..part };

            let (words, instructions) = (0..self.record.words().len(), part.instructions);
            let mut stretches = smallvec![Stretch { words, instructions, next_address: cpu.rip, treatment }];
            if follows_calls {
                stretches = self.split(turn, &mut guest);
            }
            let mut events = traced.drain(..);
            for stretch in stretches {
                let mut timings = Vec::new();
                self.treat(turn, &stretch, guest.engine, (events.len() > 0).then_some(&mut timings));
                if let Some(report) = &mut report {
                    let timings = timings.into_iter().map(Some).chain(std::iter::repeat(None));
                    let events = events.by_ref().take(stretch.instructions as usize).zip(timings);
                    events.for_each(|(event, timing)| report(X86Instruction { timing, ..event }));
                }
            }
        }
        (ran, self.pipelines[turn.processor].now())
    }

    /// Readies a processor for a turn.
    fn prepare(&mut self, turn: Turn) {
        let who = |turn: Turn| (turn.processor, turn.space, turn.thread);
        if self.turn.is_some_and(|last| who(last) != who(turn)) {
            self.begin_phase();
        }
        self.turn = Some(turn);
        let config = &self.config;
        while self.cores.len() <= self.core_of(turn.processor) {
            self.cores.push(Core::new(self.cores.len(), config, self.predictor.make(config)));
        }
        while self.pipelines.len() <= turn.processor {
            self.pipelines.push(Pipeline::clone(&self.empty_pipeline));
            self.estimates.push(Readings::default());
        }
        self.pipelines[turn.processor].share(turn.shares_core, &config.cpu_core);
        self.pipelines[turn.processor].resume_at(turn.start);
    }

    fn core_of(&self, processor: usize) -> usize {
        self.config.core_of(processor as u32)
    }

    /// What to do with the next instructions, and with how many at most.
    fn plan(&mut self, turn: Turn) -> (Treatment, u64) {
        let core = self.core_of(turn.processor);
        match &mut self.coverage {
            Coverage::All => (Treatment::Time, u64::MAX),
            Coverage::Selected(selection) => selection.plan(),
            Coverage::Sampled(sampler) if sampler.plan().1 > 0 => sampler.plan(),
            Coverage::Sampled(sampler) => {
                let memory = self.memory.counts().nth(core).unwrap_or_default();
                let now = Readings { core: self.pipelines[turn.processor].counts(), memory };
                let ended = sampler.next_step(now, self.code.entry(turn.space).or_default().timed_code());
                if sampler.gap().is_none() {
                    self.close_sample(turn, ended.as_deref());
                }
                self.plan(turn)
            }
        }
    }

    fn split(&mut self, turn: Turn, guest: &mut Guest) -> SmallVec<[Stretch; 1]> {
        let Coverage::Selected(selection) = &mut self.coverage else { unreachable!("only a selection splits") };
        let Guest { engine, cpu, space, starts_function } = guest;
        let (code, decoder) = (self.code.entry(turn.space).or_default(), &mut self.decoder);
        let replay = Replay { words: self.record.words(), next_address: cpu.rip, engine, code, decoder };
        selection.split(replay, turn, cpu.width(), |address, name| starts_function(space, address, name)).into()
    }

    /// Gives instructions their time.
    fn treat(&mut self, turn: Turn, stretch: &Stretch, engine: &Engine, log: Option<&mut Vec<X86Timing>>) {
        let core = self.core_of(turn.processor);
        let (thread, core) = (&mut self.pipelines[turn.processor], &mut self.cores[core]);
        let (code, decoder) = (self.code.entry(turn.space).or_default(), &mut self.decoder);
        let (words, next_address) = (&self.record.words()[stretch.words.clone()], stretch.next_address);
        let replay = Replay { words, next_address, engine, code, decoder };
        let pass = Pass { thread, core, memory: &mut self.memory, space: turn.space, log };
        match stretch.treatment {
            Treatment::Time => pass.time(replay),
            Treatment::Warm => pass.warm(replay),
            Treatment::Skip => {}
        }
        let untimed = match &mut self.coverage {
            Coverage::All => 0,
            Coverage::Selected(selection) => selection.advance(stretch.instructions, stretch.treatment),
            Coverage::Sampled(sampler) => sampler.advance(stretch.instructions, next_address),
        };
        thread.resume_at(thread.now() + untimed);
    }

    /// Says that no sample so far may stand for what comes next, as when the guest has read a clock.
    pub fn begin_phase(&mut self) {
        if let (Coverage::Sampled(sampler), Some(turn)) = (&mut self.coverage, self.turn)
            && let Some(gap) = sampler.begin_phase()
        {
            self.close_sample(turn, Some(&gap));
        }
    }

    /// Lets what has been timed since the last call stand for itself, and for a gap if there is one.
    fn close_sample(&mut self, turn: Turn, gap: Option<&Gap>) {
        self.code.entry(turn.space).or_default().collect(1.0 + gap.map_or(0.0, Gap::weight));
        self.estimates[turn.processor] += gap.map(Gap::estimate).unwrap_or_default();
    }

    /// What a processor is taken to have counted in gaps, with the one that it is in.
    fn estimate(&self, processor: usize) -> Readings {
        let mut sum = self.estimates[processor];
        if let (Coverage::Sampled(sampler), Some(turn)) = (&self.coverage, self.turn) {
            sum += sampler.gap().filter(|_| turn.processor == processor).map(Gap::estimate).unwrap_or_default();
        }
        sum
    }

    pub fn memory(&self) -> &MemorySystem {
        &self.memory
    }

    pub fn memory_mut(&mut self) -> &mut MemorySystem {
        &mut self.memory
    }

    /// For each processor, up to the last that has run. Idle cycles are in no count, nor is what a selection leaves out.
    pub fn counts(&self) -> Vec<CoreCounts> {
        let mut counts: Vec<_> = self.pipelines.iter().map(Pipeline::counts).collect();
        counts.iter_mut().enumerate().for_each(|(processor, counts)| *counts += self.estimate(processor).core);
        counts
    }

    /// For each core, likewise.
    pub fn memory_counts(&self) -> Vec<MemoryCounts> {
        let mut counts: Vec<_> = self.memory.counts().collect();
        counts.resize(counts.len().max(self.cores.len()), MemoryCounts::default());
        (0..self.pipelines.len()).for_each(|at| counts[self.core_of(at)].add(&self.estimate(at).memory));
        counts
    }

    /// Whether samples stand for some instructions, so that cycles and counts are estimates.
    pub fn is_estimated(&self) -> bool {
        self.counts().iter().any(|counts| counts[Count::TimedInstructions] < counts[Count::Instructions])
    }

    /// If the counts are those of a selected part of the run, which that is.
    pub fn timed_part(&self) -> Option<String> {
        if let Coverage::Selected(selection) = &self.coverage { Some(selection.describe()) } else { None }
    }

    /// If a part was selected and nothing was timed, why that is.
    pub fn complaint(&self) -> Option<String> {
        if let Coverage::Selected(selection) = &self.coverage { selection.complaint() } else { None }
    }

    /// Forgets an address space, and returns the counts of its instructions in the order of their addresses.
    pub fn take_profile(&mut self, space: SpaceId) -> Vec<(u64, CoreCounts)> {
        if self.turn.is_some_and(|turn| turn.space == space) {
            self.begin_phase();
        }
        if let Coverage::Selected(selection) = &mut self.coverage {
            selection.forget(space);
        }
        self.code.remove(&space).map(Code::into_profile).unwrap_or_default()
    }
}
