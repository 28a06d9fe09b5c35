//! The functional engine: the right results as fast as possible, with time only estimated.
//!
//! Blocks run one after another, so a block's registers and shared memory stay in the host's caches. A block that
//! runs long or polls memory gives way to another, up to as many as the card would hold at once: blocks that wait for
//! each other make progress exactly when they would on hardware. That order decides every result, even where blocks race,
//! and [`parallel`] keeps to it when it uses several host threads.
//!
//! A launch runs in steps, and the caller's limits decide only whether the next step begins. So the order of its warps,
//! on which the length of a spin depends, is the same however the caller slices time.

mod counts;
mod launch;
mod leftovers;
mod parallel;
mod progress;
mod round;
mod runner;

use std::collections::{BTreeMap, BTreeSet};

#[cfg(test)]
pub use counts::ExecutionCounts;
use launch::{FunctionalLaunch, Step};
use leftovers::Leftovers;
use parallel::Threads;
#[cfg(test)]
pub use round::Round;
pub use runner::{Begun, BlockRunner, Ran, Stretch};

use super::engine::{Engine, Executed, Finished, Surroundings, Work};
use super::exec::Grid;
use super::launch::LaunchId;
use super::occupancy::{BlockNeeds, Occupancy};
use super::state::Block;
use crate::clock::{Frequency, SimTime};
use crate::config::Config;
use crate::observe::{BlockEvent, Kind};

/// The length of a step, by which a launch may get ahead of the host and of other launches.
const STEP_CYCLES: u64 = 4096;
const STEP_INSTRUCTIONS: u64 = 1 << 20;
/// The steps of a launch that waits for nothing grow to this, which leaves room for several threads while the host runs.
const LONG_STEP_CYCLES: u64 = 32 * STEP_CYCLES;
const LONG_STEP_INSTRUCTIONS: u64 = 1 << 22;
/// The instructions after which a warp gives way to the next of its block.
const WARP_TURN: u64 = 2048;
/// The instructions after which a block gives way to another.
const BLOCK_TURN: u64 = 1 << 19;
/// The slots that the warps of the blocks on one SMX take, in order.
const WARP_SLOTS: [u8; 64] = {
    let mut slots = [0; 64];
    let mut slot = 0;
    while slot < slots.len() {
        slots[slot] = slot as u8;
        slot += 1;
    }
    slots
};
/// The share of DRAM's peak rate that a kernel which streams through its arrays gets.
const STREAMING_SHARE: f64 = 0.7;

/// The turn of each warp in a block's turn of `length` instructions.
fn warp_turn(length: u64, block: &Block) -> u64 {
    (length / u64::from(block.live_warps()).max(1)).clamp(1, WARP_TURN)
}

/// How time is estimated from instructions.
#[derive(Clone, Copy)]
struct Estimate {
    clock: Frequency,
    /// Warp instructions per cycle of the whole card, when it has warps enough.
    ipc: f64,
    /// The cycles from one instruction of a warp to its next, when it has the card to itself.
    latency: u64,
    /// The cycles that DRAM needs for a byte, if those are to count.
    byte_cycles: Option<f64>,
}

pub struct FunctionalEngine {
    config: Config,
    estimate: Estimate,
    launches: BTreeMap<LaunchId, Box<FunctionalLaunch>>,
    /// The launches that can go on, by the cycle in which they do.
    due: BTreeSet<(u64, LaunchId)>,
    /// Of all the launches.
    resident_warps: u64,
    tools: Box<round::Tools>,
    threads: Threads,
    leftovers: Leftovers,
    executed: Executed,
    /// The run's limit on warp instructions, which alone cuts a step short.
    max_instructions: u64,
    /// Whether an observer wants each instruction's count.
    profiling: bool,
}

impl FunctionalEngine {
    pub fn new(config: &Config, max_instructions: Option<u64>, threads: usize) -> Self {
        let ipc = config.gpu.functional_ipc * f64::from(config.gpu.sm_count);
        let (clock, latency) = (config.core_clock(), config.units.fp32_latency.into());
        let estimate = Estimate { clock, ipc, latency, byte_cycles: None };
        let (launches, due, resident_warps, tools, leftovers, executed, profiling) = Default::default();
        let (config, max_instructions) = (config.clone(), max_instructions.unwrap_or(u64::MAX));
        let threads = Threads::new(threads);
        Self {
            config,
            estimate,
            launches,
            due,
            resident_warps,
            tools,
            threads,
            leftovers,
            executed,
            max_instructions,
            profiling,
        }
    }

    /// Makes a launch last at least as long as DRAM needs for its data. Beside timed launches, an estimate from
    /// instructions alone would let a program measure more bandwidth than the card has.
    pub fn wait_for_dram(&mut self) {
        let bytes_per_second = STREAMING_SHARE * self.config.peak_dram_bandwidth();
        self.estimate.byte_cycles = Some(self.estimate.clock.hertz() as f64 / bytes_per_second);
    }

    fn add(&mut self, id: LaunchId, launch: Box<FunctionalLaunch>) {
        self.due.extend(launch.due().map(|cycle| (cycle, id)));
        self.resident_warps += launch.resident_warps();
        self.launches.insert(id, launch);
    }

    /// Takes a launch out, to wake it or for good.
    fn take(&mut self, id: LaunchId) -> Option<Box<FunctionalLaunch>> {
        let launch = self.launches.remove(&id)?;
        if let Some(cycle) = launch.due() {
            self.due.remove(&(cycle, id));
        }
        self.resident_warps -= launch.resident_warps();
        Some(launch)
    }

    /// The cycles between a warp's instructions: they are shared out among all the warps on the card.
    fn pace(&self) -> u64 {
        ((self.resident_warps as f64 / self.estimate.ipc) as u64).max(self.estimate.latency).max(1)
    }
}

impl Engine for FunctionalEngine {
    fn submit(&mut self, work: Work) {
        let blocks_per_smx = Occupancy::new(&self.config, BlockNeeds::of(&work.grid.launch)).blocks().max(1);
        let start = self.estimate.clock.first_tick_from(work.start) + u64::from(self.config.dispatch.kernel_latency);
        let (id, reused) = (work.grid.id, self.leftovers.take(&work.grid, &self.threads));
        self.add(id, Box::new(FunctionalLaunch::new(work, start, blocks_per_smx, reused)));
    }

    fn run(&mut self, until: SimTime, budget: u64, surroundings: &mut Surroundings) -> (SimTime, Option<Finished>) {
        let clock = self.estimate.clock;
        let (last_cycle, mut budget) = (clock.ticks_at(until), budget);
        self.profiling = surroundings.observers.wants(Kind::Profile);
        for (id, block) in surroundings.services.woken_blocks() {
            if let Some(mut launch) = self.take(id) {
                launch.wake(block, surroundings.services, clock.ticks_at(surroundings.now));
                self.add(id, launch);
            }
        }
        // The launch that is furthest behind runs next.
        while let Some(&(cycle, id)) = self.due.first().filter(|&&(cycle, _)| cycle <= last_cycle) {
            let (time, pace) = (clock.time_of(cycle), self.pace());
            let is_alone = self.launches.len() == 1;
            let launch = self.launches.get_mut(&id).expect("only launches are due");
            if launch.has_ended() {
                return (time, self.abort(id));
            } else if budget == 0 {
                return (time, None);
            }
            let most = self.max_instructions.saturating_sub(self.executed.warp_instructions);
            let alone_for = if is_alone { last_cycle - cycle } else { 0 };
            // However few of its blocks are left, a launch that is alone goes no slower than this.
            let slowest = (self.estimate.latency.max(1) as f64).max(1.0 / self.estimate.ipc);
            let allowance = ((alone_for as f64 / slowest) as u64).min(most.saturating_sub(WARP_TURN));
            self.resident_warps -= launch.resident_warps();
            let executed = launch.run(Step { most, pace, allowance }, &mut self.tools, &mut self.threads, surroundings);
            if let Some(byte_cycles) = self.estimate.byte_cycles.filter(|_| launch.has_ended()) {
                launch.wait_for_dram(byte_cycles, self.config.l2.size);
            }
            self.executed += executed;
            self.resident_warps += launch.resident_warps();
            self.due.pop_first();
            self.due.extend(launch.due().map(|cycle| (cycle, id)));
            budget = budget.saturating_sub(executed.warp_instructions);
            if surroundings.services.needs_device() {
                return (time, None);
            }
        }
        (until, None)
    }

    fn abort(&mut self, id: LaunchId) -> Option<Finished> {
        let mut launch = self.take(id)?;
        self.executed += launch.drop_turns_ahead();
        let (program, reused) = launch.leave();
        self.leftovers.keep(program, reused);
        Some(launch.finish(self.estimate.clock, self.profiling))
    }

    fn visit_blocks(&mut self, id: LaunchId, visit: &mut dyn FnMut(&Block)) {
        self.launches.get(&id).into_iter().flat_map(|launch| launch.blocks()).for_each(visit);
    }

    fn is_idle(&self) -> bool {
        self.launches.is_empty()
    }

    fn executed(&self) -> Executed {
        self.executed
    }
}

fn block_event(grid: &Grid, block: &Block) -> BlockEvent {
    BlockEvent { launch: grid.id.0, block: block.number(), smx: None, cycle: None }
}

/// Whether an observer has to be shown each instruction or each block.
fn is_watched(around: &Surroundings) -> bool {
    around.observers.wants(Kind::Gpu) || around.observers.wants(Kind::Block)
}
