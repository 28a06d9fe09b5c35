//! What one core's accesses have caused, down to DRAM.

use crate::cpu::counts::scale;
use crate::observe::counters::{Sum, sums};

sums! {
    /// Look-ups of one kind in one cache, and those of them that missed. A hit on a line that is on its way is a hit.
    pub struct Lookups {
        total: u64,
        misses: u64,
    }

    pub struct MemoryCounts {
        /// In the first level, an access that spans two lines counts once. Further out, lines are counted.
        l1_fetches: Lookups,
        l1_loads: Lookups,
        l1_stores: Lookups,
        l2_fetches: Lookups,
        l2_loads: Lookups,
        l2_stores: Lookups,
        l3_fetches: Lookups,
        l3_loads: Lookups,
        l3_stores: Lookups,
        l3_prefetches: Lookups,
        /// Lines that a cache asked for ahead of time, and those of them that it was later asked for.
        l1_prefetches: u64,
        l1_useful_prefetches: u64,
        l2_prefetches: u64,
        l2_useful_prefetches: u64,
        /// Modified lines that a cache evicted.
        l1_writebacks: u64,
        l2_writebacks: u64,
        /// Misses in the first-level TLBs, and those of them that missed the second level too.
        load_translations: Lookups,
        store_translations: Lookups,
        fetch_translations: Lookups,
        /// Requests for which other cores were asked.
        snoops: u64,
        /// Copies in other cores that were dropped for this one to write.
        invalidations: u64,
        /// Modified lines that came from another core.
        transfers: u64,
        /// Stores to a line that the core held, but shared.
        upgrades: u64,
        dram_reads: u64,
        dram_writes: u64,
        /// Reads and writes that found their row open.
        dram_row_hits: u64,
    }
}

impl Lookups {
    #[inline(always)]
    pub(super) fn count(&mut self, hit: bool) {
        self.total += 1;
        self.misses += u64::from(!hit);
    }
}

impl MemoryCounts {
    /// An estimate for `factor` times as many instructions.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.combine(&Self::default(), &|count, _| scale(count, factor));
        self
    }

    pub fn since(mut self, earlier: &Self) -> Self {
        self.combine(earlier, &|now, before| now - before);
        self
    }
}

/// How a core competes with others for lines.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sharing {
    /// How often it has taken a line from a core that had only just taken it from another, and the latest such core.
    pub bounces: u64,
    pub rival: usize,
    /// Its locked instructions, and all its stores.
    pub locks: u64,
    pub stores: u64,
}

impl Sharing {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            bounces: self.bounces - earlier.bounces,
            rival: self.rival,
            locks: self.locks - earlier.locks,
            stores: self.stores - earlier.stores,
        }
    }
}
