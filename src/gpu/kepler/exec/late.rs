//! Scattered loads that functional mode finishes late. No result depends on it.
//!
//! A random address misses the host's caches, and waiting for it takes as long as dozens of instructions. But the
//! compiler has put the load far ahead of its use, because the GPU would have to wait too. So the load only checks its
//! addresses and prefetches them. It lands when an instruction names its registers, or might change memory.

use std::collections::VecDeque;

use super::gang::Gang;
use super::lanes::{Mask, Row};
use super::operand::{RowSet, Target};
use crate::mem::AddressSpace;

/// One warp's load, which is known not to fault.
pub struct LateLoad {
    /// Each lane's address is `base` and its offset.
    pub offsets: Row,
    pub base: u64,
    pub lanes: Mask,
    pub targets: [Target; 4],
    /// The warp's place in its block.
    pub warp: usize,
    /// Reads memory and writes the warp's rows.
    pub land: fn(&Self, &AddressSpace, &mut [Row]),
}

/// The loads of a gang that have yet to land, oldest first, and the rows that they will write.
#[derive(Default)]
pub struct LateLoads {
    rows: RowSet,
    loads: VecDeque<(RowSet, LateLoad)>,
}

impl LateLoads {
    #[inline(always)]
    pub fn push(&mut self, load: LateLoad) {
        let rows = load.targets.into_iter().fold(RowSet::NONE, RowSet::with);
        self.rows = self.rows.union(rows);
        self.loads.push_back((rows, load));
    }
}

impl Gang<'_> {
    /// Finishes the loads that write any of `needed`, and all that are older.
    #[inline(always)]
    pub(super) fn land_loads(&mut self, needed: RowSet) {
        if self.block.late.rows.meets(needed) {
            self.land_oldest_loads(needed);
        }
    }

    #[inline(never)]
    fn land_oldest_loads(&mut self, needed: RowSet) {
        let (LateLoads { rows: awaited, loads }, first_warp) = (&mut self.block.late, self.warps[0].index);
        while let Some(&(rows, ref load)) = loads.front().filter(|_| awaited.meets(needed)) {
            (load.land)(load, self.global.space(), &mut self.warps[load.warp - first_warp].rows);
            loads.pop_front();
            // Only the warps of one instruction share rows, because a later load lands those that it would overwrite.
            if loads.front().is_none_or(|(next, _)| *next != rows) {
                *awaited = awaited.without(rows);
            }
        }
    }
}
