//! The functional engine: the right results as fast as possible, with time only estimated.
//!
//! Blocks run one after another, so a block's registers and shared memory stay in the host's caches. A block that
//! runs long or polls memory gives way to another, up to as many as the card would hold at once: blocks that wait for
//! each other make progress exactly when they would on hardware. It uses one host thread, because blocks may race.

mod job;

use job::Job;

use super::engine::{Engine, Executed, Finished, Surroundings, Work};
use super::exec::Access;
use super::launch::LaunchId;
use super::timing::occupancy::{BlockNeeds, Occupancy};
use crate::clock::{Frequency, SimTime};
use crate::config::Config;
use crate::observe::Kind;

/// A launch may get this many cycles ahead of another that runs beside it.
const LEAD_CYCLES: u64 = 4096;

/// How time is estimated from instructions.
#[derive(Clone, Copy)]
struct Estimate {
    clock: Frequency,
    /// Warp instructions per cycle of the whole card, when it has warps enough.
    ipc: f64,
    /// The cycles from one instruction of a warp to its next, when it has the card to itself.
    latency: u64,
}

pub struct FunctionalEngine {
    config: Config,
    estimate: Estimate,
    jobs: Vec<Job>,
    access: Box<Access>,
    /// By the jobs that are gone.
    executed: Executed,
    /// Whether an observer wants each instruction's count.
    profiling: bool,
}

impl FunctionalEngine {
    pub fn new(config: &Config) -> Self {
        let ipc = config.gpu.functional_ipc * f64::from(config.gpu.sm_count);
        let estimate = Estimate { clock: config.core_clock(), ipc, latency: config.units.fp32_latency.into() };
        let (jobs, access, executed) = Default::default();
        Self { config: config.clone(), estimate, jobs, access, executed, profiling: false }
    }

    fn retire(&mut self, index: usize) -> Finished {
        let finished = self.jobs.remove(index).finish(self.estimate.clock, self.profiling);
        self.executed += finished.executed;
        finished
    }

    /// The cycles between a warp's instructions: they are shared out among all the warps on the card.
    fn pace(&self) -> u64 {
        let warps: u64 = self.jobs.iter().map(Job::resident_warps).sum();
        ((warps as f64 / self.estimate.ipc) as u64).max(self.estimate.latency).max(1)
    }
}

impl Engine for FunctionalEngine {
    fn submit(&mut self, work: Work) {
        let blocks_per_smx = Occupancy::new(&self.config, BlockNeeds::of(&work.grid.launch)).blocks().max(1);
        let start = self.estimate.clock.first_tick_from(work.start) + u64::from(self.config.dispatch.kernel_latency);
        self.jobs.push(Job::new(work, start, self.config.gpu.sm_count, blocks_per_smx));
    }

    fn run(&mut self, until: SimTime, budget: u64, surroundings: &mut Surroundings) -> (SimTime, Option<Finished>) {
        let clock = self.estimate.clock;
        let (last_cycle, mut budget) = (clock.ticks_at(until), budget);
        self.profiling = surroundings.observers.wants(Kind::Profile);
        self.jobs.iter_mut().for_each(|job| job.wake(surroundings.services, clock.ticks_at(surroundings.now)));
        // The launch that is furthest behind runs next.
        while let Some((cycle, index)) = self.jobs.iter().enumerate().filter_map(|(n, job)| Some((job.due()?, n))).min()
            && cycle <= last_cycle
        {
            if self.jobs[index].has_ended() {
                return (clock.time_of(cycle), Some(self.retire(index)));
            }
            if budget == 0 || surroundings.services.needs_device() {
                return (clock.time_of(cycle), None);
            }
            let horizon = if self.jobs.len() > 1 { last_cycle.min(cycle + LEAD_CYCLES) } else { last_cycle };
            let pace = self.pace();
            let executed = self.jobs[index].run(horizon, budget, pace, &mut self.access, surroundings);
            budget = budget.saturating_sub(executed);
        }
        (until, None)
    }

    fn abort(&mut self, id: LaunchId) -> Option<Finished> {
        let index = self.jobs.iter().position(|job| job.id() == id)?;
        Some(self.retire(index))
    }

    fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    fn executed(&self) -> Executed {
        let mut executed = self.executed;
        self.jobs.iter().for_each(|job| executed += job.executed());
        executed
    }
}
