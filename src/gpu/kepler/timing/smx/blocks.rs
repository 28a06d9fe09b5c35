//! The blocks on an SMX: those on their way, those that are resident, and what the front end must hear of them.

use std::collections::VecDeque;

use super::warp::MAX_WARPS;
use crate::config::Config;
use crate::gpu::kepler::launch::LaunchId;
use crate::gpu::kepler::policy::WarpSet;
use crate::gpu::kepler::state::{Block, KernelFault, Placement, WarpState};
use crate::gpu::kepler::timing::chip::{LaunchSlot, ResidentLaunch};

const MAX_BLOCKS: usize = MAX_WARPS;

/// A block on its way from the block scheduler.
pub struct Arrival {
    pub cycle: u64,
    pub launch: LaunchSlot,
    pub contents: ArrivingBlock,
    /// The slots that it and its warps are given.
    pub block: u8,
    pub warps: WarpSet,
}

pub enum ArrivingBlock {
    /// The block with this number, from its start.
    New(u64),
    /// A block that gave up an SMX to wait for the grids that it launched.
    Returning(Box<Block>),
}

/// Something that the front end has to handle between quanta.
pub struct Report {
    pub cycle: u64,
    pub launch: LaunchSlot,
    /// The block's slot.
    pub block: u8,
    pub kind: ReportKind,
}

pub enum ReportKind {
    Ended,
    /// The warp with this number in the block called `printf`, `malloc` or the like.
    Service(usize),
    Fault(Box<KernelFault>),
}

/// A block slot's contents. They stay when the block ends, for the kernel's next block to reuse.
struct ResidentBlock {
    block: Block,
    launch: LaunchId,
    program: u64,
    /// The slot of each of its warps.
    warps: [u8; 32],
}

/// How long one launch has had blocks on the SMX.
#[derive(Clone, Copy, Default)]
struct Activity {
    launch: Option<LaunchId>,
    blocks: u32,
    /// The cycle up to which its active cycles have been counted.
    counted_until: u64,
}

pub struct ResidentBlocks {
    arrivals: VecDeque<Arrival>,
    slots: Box<[Option<ResidentBlock>; MAX_BLOCKS]>,
    /// By the launch's slot.
    activity: Vec<Activity>,
    /// By warp slot, the cycle in which the warp started.
    pub started: [u64; MAX_WARPS],
    /// By block slot, the instructions that each warp of the block has executed, with those that ran ahead.
    pub executed: [[u64; 32]; MAX_BLOCKS],
    pub reports: Vec<Report>,
}

impl ResidentBlocks {
    pub fn new(config: &Config) -> Self {
        Self {
            arrivals: VecDeque::new(),
            slots: Box::new([const { None }; _]),
            activity: vec![Activity::default(); config.dispatch.max_grids as usize],
            started: [0; _],
            executed: [[0; _]; _],
            reports: Vec::new(),
        }
    }

    /// Queues a block. Blocks arrive in the order in which they are queued.
    pub(super) fn queue(&mut self, arrival: Arrival) {
        self.arrivals.push_back(arrival);
    }

    /// The cycle in which the next block arrives, or `u64::MAX`.
    #[inline]
    pub(super) fn next_arrival(&self) -> u64 {
        self.arrivals.front().map_or(u64::MAX, |arrival| arrival.cycle)
    }

    #[inline]
    pub(super) fn take_arrival_before(&mut self, end: u64) -> Option<Arrival> {
        self.arrivals.pop_front_if(|arrival| arrival.cycle < end)
    }

    /// Drops the block that is on its way to this slot. Returns whether there was one.
    pub(super) fn cancel_arrival(&mut self, block: u8) -> bool {
        let place = self.arrivals.iter().position(|arrival| arrival.block == block);
        place.and_then(|place| self.arrivals.remove(place)).is_some()
    }

    /// Puts a block in its slot on the SMX with this index.
    pub(super) fn place(&mut self, arrival: Arrival, launch: &ResidentLaunch, smx: u16) -> &Block {
        let mut warps = [0; 32];
        warps.iter_mut().zip(arrival.warps.iter()).for_each(|(place, slot)| *place = slot as u8);
        let placement = Placement { smx: smx.into(), warp_slots: &warps };
        let (slot, program) = (&mut self.slots[usize::from(arrival.block)], launch.grid.program().id());
        let block = match arrival.contents {
            ArrivingBlock::New(number) => {
                let (grid, used) = (&*launch.grid, slot.take().filter(|used| used.program == program));
                let mut block = match used {
                    Some(used) if used.launch == grid.id => used.block,
                    Some(used) if used.block.suits(grid) => used.block.wiped(),
                    _ => Block::new(grid),
                };
                block.start(grid, number, placement);
                block
            }
            ArrivingBlock::Returning(mut block) => {
                block.place(placement);
                *block
            }
        };
        &slot.insert(ResidentBlock { block, launch: launch.grid.id, program, warps }).block
    }

    pub(super) fn take(&mut self, block: u8) -> Option<Block> {
        self.executed[usize::from(block)] = [0; _];
        self.slots[usize::from(block)].take().map(|resident| resident.block)
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, block: u8) -> Option<&mut Block> {
        self.slots[usize::from(block) % MAX_BLOCKS].as_mut().map(|resident| &mut resident.block)
    }

    /// The block in a slot that has had one.
    pub fn block_mut(&mut self, block: u8) -> &mut Block {
        self.get_mut(block).expect("the dispatcher names only slots that it filled")
    }

    /// The blocks of a launch that are in slots. Some may have ended.
    pub fn of_launch(&self, launch: LaunchId) -> impl Iterator<Item = &Block> {
        self.slots.iter().flatten().filter(move |resident| resident.launch == launch).map(|resident| &resident.block)
    }

    /// The number of the block that is in this slot or on its way there.
    pub fn number_in(&mut self, block: u8) -> u64 {
        match self.arrivals.iter().find(|arrival| arrival.block == block).map(|arrival| &arrival.contents) {
            Some(ArrivingBlock::New(number)) => *number,
            Some(ArrivingBlock::Returning(returning)) => returning.number(),
            None => self.block_mut(block).number(),
        }
    }

    /// The slot of each warp of the block in this slot.
    pub(super) fn warp_slots(&self, block: u8) -> [u8; 32] {
        self.slots[usize::from(block)].as_ref().map_or([0; _], |resident| resident.warps)
    }

    /// Whether the block in this slot has arrived, and can only wait for other grids.
    pub fn is_parked(&mut self, block: u8) -> bool {
        self.arrivals.iter().all(|arrival| arrival.block != block) && self.block_mut(block).is_parked()
    }

    /// Shows `resume` the block of this slot. Returns the numbers of the resident warps that it woke.
    pub(super) fn resume(&mut self, block: u8, resume: impl FnOnce(&mut Block) -> bool) -> WarpSet {
        if let Some(arrival) = self.arrivals.iter_mut().find(|arrival| arrival.block == block) {
            if let ArrivingBlock::Returning(block) = &mut arrival.contents {
                resume(block);
            }
            return WarpSet::default();
        }
        let suspended = |block: &Block| -> WarpSet {
            (0..block.warps().len()).filter(|&warp| block.warps()[warp].state() == WarpState::Suspended).collect()
        };
        let block = self.block_mut(block);
        let before = suspended(block);
        if resume(block) { before - suspended(block) } else { WarpSet::default() }
    }

    /// Counts a block that starts at `cycle`. Returns whether it is its launch's first on this SMX.
    pub(super) fn count_start(&mut self, launch: &ResidentLaunch, cycle: u64) -> bool {
        let activity = &mut self.activity[launch.slot.index()];
        let is_first = activity.launch != Some(launch.grid.id);
        if is_first {
            *activity = Activity { launch: Some(launch.grid.id), ..Activity::default() };
        }
        if activity.blocks == 0 {
            activity.counted_until = activity.counted_until.max(cycle);
        }
        activity.blocks += 1;
        is_first
    }

    /// Counts a block that ends or leaves at `cycle`. Returns the launch's active cycles since the last call.
    pub(super) fn count_end(&mut self, launch: LaunchSlot, cycle: u64) -> u64 {
        let activity = &mut self.activity[launch.index()];
        let cycles = cycle.saturating_sub(activity.counted_until);
        activity.blocks -= 1;
        activity.counted_until += cycles;
        cycles
    }
}
