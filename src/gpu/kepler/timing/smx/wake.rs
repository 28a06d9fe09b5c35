//! When a warp can go on, and what keeps it until then.

use crate::observe::Stall;

const REASON_BITS: u32 = 4;

/// A cycle with a reason. Both share one integer, so that `max` finds the later cycle and its reason at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, bytemuck::Zeroable)]
pub struct Wake(u64);

impl Wake {
    /// The cycle is not known yet: the memory system has to answer first.
    pub const UNKNOWN: Self = Self(u64::MAX);

    #[inline]
    pub fn at(cycle: u64, reason: Stall) -> Self {
        Self(cycle << REASON_BITS | reason as u64)
    }

    #[inline]
    pub fn cycle(self) -> u64 {
        self.0 >> REASON_BITS
    }

    /// The index of the reason in [`Stall::ALL`].
    #[inline]
    pub fn reason(self) -> usize {
        (self.0 & ((1 << REASON_BITS) - 1)) as usize
    }
}
