//! Joins the scheduler to a timed CPU: its cycles become time, and it says how long a step may be.

use std::ops::Range;

use super::debug::{CodeCounts, FunctionFinder, Profile};
use super::processors::Processors;
use super::{Linux, ThreadId};
use crate::clock::{Frequency, SimTime};
use crate::config::Config;
use crate::cpu::memory::Sharing;
use crate::cpu::{Guest, TimedCpu, Turn};
use crate::mem::{AddressSpace, SpaceId, Spaces};
use crate::observe::X86Instruction;
use crate::observe::statistics::CpuTotals;
use crate::x86::{Cpu, Engine, Ran};

/// The instructions of a step while other processors are busy too.
const STEP: Range<u64> = 2..4000;
/// Such a step should last no more cycles than these, or processors would not meet in the L3 and in DRAM.
const STEP_CYCLES: u64 = 8000;
/// The same for two threads of one core, which meet in its ports and its L1.
const SHARED_CORE_STEP_CYCLES: u64 = 500;

pub struct TimedProcessors {
    cpu: TimedCpu,
    config: Config,
    clock: Frequency,
    /// For each processor.
    paces: Vec<Pace>,
    /// The cycle that the running thread has reached.
    cycle: u64,
    profile: Profile,
    finder: FunctionFinder,
}

/// How a processor keeps in step with the others.
#[derive(Clone, Copy)]
struct Pace {
    /// The instructions of its next step, and the cycle in which its last one ended.
    step: u64,
    reached: u64,
    contest: Option<Contest>,
}

/// A line that a processor has taken from a core that may be ahead of it in time, and may want the line back.
#[derive(Clone, Copy)]
struct Contest {
    rival: usize,
    /// The instructions of a step while the line goes back and forth, and the cycles of the one that took it.
    step: u64,
    cycles: u64,
}

/// What a thread runs with.
pub struct Context<'a> {
    pub id: SpaceId,
    pub thread: ThreadId,
    pub engine: &'a mut Engine,
    pub cpu: &'a mut Cpu,
    pub space: &'a mut AddressSpace,
}

impl TimedProcessors {
    /// Starts a step of some thread.
    pub fn begin_step(&mut self, now: SimTime) {
        self.cycle = self.clock.first_tick_from(now);
    }

    /// The time that the step has reached.
    pub fn time(&self) -> SimTime {
        self.clock.time_of(self.cycle)
    }

    /// The most instructions for a step of this processor, while others are busy too.
    pub fn quantum(&self, processor: u32) -> u64 {
        self.paces[processor as usize].step
    }

    /// Runs the current turn's thread.
    pub fn run(
        &mut self,
        processors: &Processors,
        Context { id, thread, engine, cpu, space }: Context,
        budget: u64,
        report: Option<&mut dyn FnMut(X86Instruction)>,
    ) -> Ran {
        let (processor, shares_core) = (processors.current_processor(), processors.shares_core());
        let core = self.config.core_of(processor);
        let turn =
            Turn { processor: processor as usize, space: id, thread: thread.0, start: self.cycle, budget, shares_core };
        let before = self.cpu.memory().sharing(core);
        let starts_function = &mut |space: &_, address, name: &_| self.finder.starts_at(space, address, name);
        let (ran, end) = self.cpu.run(turn, Guest { engine, cpu, space, starts_function }, report);
        self.cycle = end.max(turn.start);
        let allowed = self.next_step(turn, ran.instructions, self.cpu.memory().sharing(core).since(before));
        let pace = &mut self.paces[turn.processor];
        (pace.step, pace.reached) = (allowed.min(2 * pace.step).clamp(STEP.start, STEP.end), self.cycle);
        ran
    }

    /// How many instructions like those of the last step the next may have.
    fn next_step(&mut self, turn: Turn, instructions: u64, sharing: Sharing) -> u64 {
        let cycles = (self.cycle - turn.start).max(1);
        let instructions_in = |other_cycles: u64| instructions * other_cycles / cycles;
        let by_time = instructions_in(if turn.shares_core { SHARED_CORE_STEP_CYCLES } else { STEP_CYCLES });
        if sharing.bounces > 0 {
            // A core keeps a line for a whole step, so a step must be what a real core does while a contended line is
            // with it: one locked instruction, or the stores that have queued up.
            let queued = u64::from(self.config.cpu_core.store_queue.div_ceil(2));
            let weight = sharing.stores.max(sharing.locks * queued).max(instructions / queued).max(1);
            let step = by_time.min(instructions * queued / weight);
            self.paces[turn.processor].contest = Some(Contest { rival: sharing.rival, step, cycles });
            return step;
        }
        // A step that went far past the rival would leave the line to it for as long, and so on by turns.
        let Some(contest) = self.paces[turn.processor].contest else { return by_time };
        let of_rival = self.paces.iter().skip(contest.rival).step_by(self.config.cpu_cores() as usize);
        let lead = of_rival.map(|pace| pace.reached.saturating_sub(self.cycle)).max().unwrap_or(0);
        self.paces[turn.processor].contest.take_if(|_| lead == 0);
        by_time.min(instructions_in(lead.saturating_sub(contest.cycles)).max(contest.step))
    }

    /// Keeps the counts of a space's code, while its files are still mapped.
    pub fn retire_space(&mut self, id: SpaceId, space: &AddressSpace) {
        self.profile.add(space, self.cpu.take_profile(id));
    }
}

impl Linux {
    /// Makes the processors' time come from `cpu`, and not from a fixed rate.
    pub fn time_with(&mut self, cpu: TimedCpu, config: &Config) {
        self.timed = Some(Box::new(TimedProcessors {
            cpu,
            config: config.clone(),
            clock: self.settings.clock,
            paces: vec![Pace { step: STEP.end, reached: 0, contest: None }; self.settings.cpus as usize],
            cycle: 0,
            profile: Profile::default(),
            finder: FunctionFinder::default(),
        }));
    }

    /// Notes that the guest reads a clock, so that a sampled CPU estimates what follows from new samples.
    pub(super) fn note_clock_reading(&mut self) {
        self.timed.iter_mut().for_each(|timed| timed.cpu.begin_phase());
    }

    /// If only a part of the run was to be timed, and nothing was, why that is.
    pub fn timing_complaint(&self) -> Option<String> {
        self.timed.as_ref()?.cpu.complaint()
    }

    /// The timed CPU, and the core on which a driver's work for `space` would be done.
    pub fn timed_cpu(&mut self, space: SpaceId) -> Option<(&mut TimedCpu, usize)> {
        let timed = self.timed.as_deref_mut()?;
        let processor_of = |id: &ThreadId| {
            let thread = self.threads.get(id).filter(|thread| self.processes[thread.process].space == space)?;
            thread.processor
        };
        let processor =
            processor_of(&self.latest_thread).or_else(|| self.threads.iter().find_map(|it| processor_of(it.0)));
        Some((&mut timed.cpu, timed.config.core_of(processor.unwrap_or(0))))
    }

    /// What the CPU did in a run of so many instructions, which has ended.
    pub fn cpu_totals(&mut self, spaces: &Spaces, instructions: u64) -> CpuTotals {
        let Some(mut timed) = self.timed.take() else { return CpuTotals { instructions, ..CpuTotals::default() } };
        self.images.iter().for_each(|(&id, _)| timed.retire_space(id, &spaces[id]));
        let CodeCounts { functions, lines } = timed.profile.by_source(&timed.config, &|path| self.may_show(path));
        CpuTotals { instructions, functions, lines, ..timed.cpu.totals(&timed.config) }
    }
}
