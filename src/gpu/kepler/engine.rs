//! The contract between the device and the engines that run blocks: functional, timing and sampled.

use std::ops::Range;
use std::sync::Arc;

use super::copy::BookedCopy;
use super::exec::Grid;
use super::launch::LaunchId;
use super::services::Services;
use super::state::WARP_SIZE;
use super::state::{Block, KernelFault};
use crate::clock::SimTime;
use crate::mem::{AddressSpace, Spaces};
use crate::observe::counters::Counters;
use crate::observe::statistics::WorkShares;
use crate::observe::{InstructionCounts, Observers, Series};

/// Blocks of one launch for an engine to run. It is all of them, unless only a range is to be timed.
#[derive(Clone)]
pub struct Work {
    pub grid: Arc<Grid>,
    /// The blocks, by their numbers in the grid.
    pub blocks: Range<u64>,
    /// The earliest time at which the first may start. The launch's overhead is already in it.
    pub start: SimTime,
}

/// Instructions executed. Control words and replays are not instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Executed {
    pub warp_instructions: u64,
    /// The active lanes of each warp instruction, whether or not its guard let them act.
    pub thread_instructions: u64,
}

impl Executed {
    /// So many warp instructions, in which so many lanes in all were inactive.
    #[inline]
    pub fn of_warps(warp_instructions: u64, idle_lanes: u64) -> Self {
        Self { warp_instructions, thread_instructions: warp_instructions * WARP_SIZE as u64 - idle_lanes }
    }
}

impl std::ops::AddAssign for Executed {
    fn add_assign(&mut self, more: Self) {
        self.warp_instructions += more.warp_instructions;
        self.thread_instructions += more.thread_instructions;
    }
}

impl std::ops::Sub for Executed {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            warp_instructions: self.warp_instructions - earlier.warp_instructions,
            thread_instructions: self.thread_instructions - earlier.thread_instructions,
        }
    }
}

/// How a launch's cycles and counters came about, if they are estimates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Estimate {
    /// The cycles by which it may be wrong, either way.
    pub error: u64,
    pub timed_warp_instructions: u64,
    /// The cycles from its start until any of it was timed.
    pub reused_cycles: u64,
}

/// What became of some `Work`.
pub struct Finished {
    pub id: LaunchId,
    /// When its first block started.
    pub start: SimTime,
    /// When its last block ended.
    pub end: SimTime,
    pub executed: Executed,
    pub fault: Option<Box<KernelFault>>,
    /// The most warp instructions of any one block, if the work was timed.
    pub longest_block: u64,
    /// What the timing engine counted.
    pub counters: Option<Box<Counters>>,
    /// Counts for each instruction that ran, if `Kind::Profile` is wanted.
    pub instructions: Vec<InstructionCounts>,
    /// Instructions executed over time, if that is wanted too and the work was timed.
    pub progress: Series,
    pub estimate: Option<Estimate>,
}

impl Finished {
    /// Of work that has done nothing.
    pub fn empty(id: LaunchId) -> Self {
        let (start, end, executed, fault, longest_block, counters, instructions, progress, estimate) =
            Default::default();
        Self { id, start, end, executed, fault, longest_block, counters, instructions, progress, estimate }
    }
}

/// What an engine borrows while it runs.
pub struct Surroundings<'a> {
    pub spaces: &'a mut Spaces,
    pub observers: &'a mut Observers,
    pub services: &'a mut Services,
    /// The time that the device had reached before this run.
    pub now: SimTime,
}

/// Something that runs blocks in simulated time.
pub trait Engine {
    /// Is shown each launch as it arrives, and says whether it wants it. If so, that launch is submitted next.
    /// `is_chosen` says whether the user wants it timed.
    fn accept(&mut self, _grid: &Grid, _space: &AddressSpace, is_chosen: bool) -> bool {
        is_chosen
    }

    /// Queues `work`. Several launches may be running at once.
    fn submit(&mut self, work: Work);

    /// Runs up to `until` and returns the time reached. It returns earlier with work that has finished, when
    /// `Services::needs_device` says so, and soon after it has executed `budget` warp instructions.
    fn run(&mut self, until: SimTime, budget: u64, surroundings: &mut Surroundings) -> (SimTime, Option<Finished>);

    /// Drops the work of launch `id`, touching no memory, and tells how far it got.
    fn abort(&mut self, id: LaunchId) -> Option<Finished>;

    /// Notes a copy or a memset, with which kernels will have to share DRAM and PCIe.
    fn copying(&mut self, _copy: &BookedCopy) {}

    /// Notes that a copy or a memset wrote these offsets of the card's memory, which leaves its mark on the caches.
    fn copied(&mut self, _offsets: Range<u64>) {}

    /// Whether no work is left.
    fn is_idle(&self) -> bool;

    /// All that it has executed so far.
    fn executed(&self) -> Executed;

    /// How the host's time in it divides, if it measures that.
    fn work_shares(&self) -> Option<WorkShares> {
        None
    }

    /// Shows `visit` the blocks of launch `id` that it holds, which have started.
    fn visit_blocks(&mut self, id: LaunchId, visit: &mut dyn FnMut(&Block));

    /// How many blocks of a running launch have ended, if it can tell.
    fn ended_blocks(&self, _id: LaunchId) -> Option<u64> {
        None
    }
}
