//! The sixteen named barriers of a block.
//!
//! Kepler counts warps, not threads: a warp arrives as a whole when any of its lanes executes BAR.

use super::lanes::{Mask, WARP_SIZE, each_lane, ones};
use crate::gpu::kepler::isa::Reduction;

/// The barriers that a block has.
pub const BARRIERS: usize = 16;

/// A set of a block's warps: bit `n` stands for warp `n`.
pub type WarpSet = u32;

/// One warp's BAR.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    pub barrier: usize,
    /// The threads that take part; `None` means all that have not exited.
    pub threads: Option<u32>,
    /// False for BAR.ARV, which goes on at once.
    pub waits: bool,
}

/// One barrier, since it last opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Barrier {
    /// The warps that have arrived.
    pub arrived: u32,
    /// The warps that must arrive, unless it is all of them.
    expected: Option<u32>,
    pub waiting: WarpSet,
    reduction: Option<Reduction>,
    voters: u32,
    ayes: u32,
}

impl Barrier {
    /// What B2R.RESULT reads after BAR.RED: a count, or all ones for true.
    #[inline]
    pub fn result(&self) -> Option<u32> {
        self.reduction.map(|reduction| match reduction {
            Reduction::Count => self.ayes,
            Reduction::And => ones(self.ayes == self.voters),
            Reduction::Or => ones(self.ayes != 0),
        })
    }
}

/// All the barriers of a block.
#[derive(Default)]
pub struct Barriers {
    barriers: [Barrier; BARRIERS],
    /// A bit for each barrier at which a warp has arrived.
    in_use: u16,
    /// The warps that have not exited.
    live: u32,
    /// The warps that some barrier holds.
    held: u32,
    last_arrival: Arrival,
}

impl Barriers {
    #[inline]
    pub fn reset(&mut self, warps: u32) {
        if self.in_use != 0 {
            *self = Self::default();
        }
        self.live = warps;
    }

    #[inline]
    pub fn arrive(&mut self, warp: usize, arrival: Arrival) {
        let barrier = &mut self.barriers[arrival.barrier];
        barrier.arrived += 1;
        barrier.expected = arrival.threads.map(|threads| threads.div_ceil(WARP_SIZE as u32));
        barrier.waiting |= WarpSet::from(arrival.waits) << warp;
        self.held += u32::from(arrival.waits);
        self.in_use |= 1 << arrival.barrier;
        self.last_arrival = arrival;
    }

    /// Adds the votes of the warp that has just arrived: `ayes` are those of `voters` whose predicate is true.
    pub fn vote(&mut self, reduction: Reduction, voters: Mask, ayes: Mask) {
        let barrier = &mut self.barriers[self.last_arrival.barrier];
        barrier.reduction = Some(reduction);
        barrier.voters += voters.count_ones();
        barrier.ayes += ayes.count_ones();
    }

    #[inline]
    pub fn warp_exited(&mut self) {
        self.live -= 1;
    }

    /// Opens a barrier that has all its warps, if there is one, and gives its number and what it held.
    #[inline]
    pub fn open(&mut self) -> Option<(usize, Barrier)> {
        for number in each_lane(self.in_use.into()) {
            let barrier = &mut self.barriers[number % BARRIERS];
            if barrier.arrived >= barrier.expected.unwrap_or(self.live) {
                self.in_use &= !(1 << number);
                self.held -= barrier.waiting.count_ones();
                return Some((number, std::mem::take(barrier)));
            }
        }
        None
    }

    /// The barriers at which a warp has arrived, with their numbers.
    #[inline]
    pub fn in_use(&self) -> impl Iterator<Item = (usize, &Barrier)> {
        each_lane(self.in_use.into()).map(|number| (number, &self.barriers[number % BARRIERS]))
    }

    /// The warps that `barrier` needs.
    #[inline]
    pub fn expected(&self, barrier: &Barrier) -> u32 {
        barrier.expected.unwrap_or(self.live)
    }

    /// The warps that have not exited.
    #[inline]
    pub fn live(&self) -> u32 {
        self.live
    }

    /// Whether every warp that is left waits. After `open` has found nothing, that is for ever.
    #[inline]
    pub fn hold_every_warp(&self) -> bool {
        self.live != 0 && self.held == self.live
    }

    pub fn last_arrival(&self) -> Arrival {
        self.last_arrival
    }
}
