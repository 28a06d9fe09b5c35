//! Probes: a look at how a few warps will reach memory, which instruction counts cannot tell.
//!
//! A probe runs the first instructions of a warp alone, on a scratch block. It stores nothing to global memory, passes
//! barriers at once and stops at a fault, so it changes nothing. What it computes may be wrong, which does no harm:
//! probes are only compared with each other.

use std::collections::BTreeMap;

use super::log_ratio;
use crate::gpu::kepler::exec::{Access, AccessKind, Grid};
use crate::gpu::kepler::ir::{MemoryAccess, Operation, SideEffects};
use crate::gpu::kepler::state::{Block, Mask, Pc, Placement, WarpState, each_lane};
use crate::gpu::kepler::timing::memory::LINE_BYTES;
use crate::mem::AddressSpace;
use crate::observe::counters::SECTOR_BYTES;

const INSTRUCTIONS_PER_WARP: usize = 512;
const MOST_WARPS: u64 = 8;
/// A launch gets a probe for so many warps, so that probing a small one costs little.
const WARPS_PER_PROBE: u64 = 32;
const BANKS: u64 = 32;
/// Spans of addresses below this all fit in the L2 with ease, and count as the same.
const SMALLEST_SPAN: u64 = 128 << 10;
/// What a doubling of the span adds to the distance.
const SPAN_WEIGHT: f64 = 0.15;

/// How some warps reached memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pattern {
    /// For each access, the lines that it touched, or the turns that it took at one bank or one word.
    pub passes: f64,
    pub sectors: f64,
    /// The base-two logarithm of the range of addresses that one instruction reached, as a mean over instructions.
    pub span: f64,
}

impl Pattern {
    /// About the relative difference in traffic.
    pub fn distance(&self, other: &Self) -> f64 {
        let apart = |a: f64, b: f64| log_ratio(a + 0.5, b + 0.5);
        apart(self.passes, other.passes).max(apart(self.sectors, other.sectors))
            + SPAN_WEIGHT * (self.span - other.span).abs()
    }
}

/// The `index`th of a sequence of numbers below `count` that covers them evenly, in the manner of its `axis`.
pub fn spread(index: u64, axis: usize, count: u64) -> u64 {
    // The fractional parts of the golden ratio and of the roots of 2, 3 and 7.
    const STEPS: [u64; 4] = [0x9e37_79b9, 0x6a09_e667, 0xbb67_ae85, 0xa54f_f53a];
    let fraction = ((1_u64 << 31).wrapping_add(index.wrapping_mul(STEPS[axis]))) as u32;
    ((u128::from(fraction) * u128::from(count)) >> 32) as u64
}

/// Probes warps of one grid.
pub struct Prober {
    block: Box<Block>,
    access: Box<Access>,
}

impl Prober {
    pub fn new(grid: &Grid) -> Self {
        Self { block: Box::new(Block::new(grid)), access: Box::default() }
    }

    /// The pattern of warps from all over the grid.
    pub fn whole_grid(&mut self, grid: &Grid, space: &AddressSpace) -> Pattern {
        let (size, mut traffic) = (<[u32; 3]>::from(grid.launch.grid).map(u64::from), Traffic::default());
        let warps = grid.launch.grid.volume().saturating_mul(grid.launch.block_warps().into());
        for index in 0..(warps / WARPS_PER_PROBE).clamp(warps.min(2), MOST_WARPS) {
            let [x, y, z] = [0, 1, 2].map(|axis| spread(index, axis, size[axis]));
            self.run(grid, x + size[0] * (y + size[1] * z), index, space, &mut traffic);
        }
        traffic.pattern()
    }

    /// The pattern of one warp of a block. Each `choice` gives another warp.
    pub fn one_warp(&mut self, grid: &Grid, block: u64, choice: u64, space: &AddressSpace) -> Pattern {
        let mut traffic = Traffic::default();
        self.run(grid, block, choice, space, &mut traffic);
        traffic.pattern()
    }

    fn run(&mut self, grid: &Grid, number: u64, choice: u64, space: &AddressSpace, traffic: &mut Traffic) {
        let (block, program) = (&mut self.block, grid.program());
        let warp = spread(choice, 3, grid.launch.block_warps().into()) as usize;
        block.start(grid, number, Placement { smx: 0, warp_slots: &[] });
        for _ in 0..INSTRUCTIONS_PER_WARP {
            let pc = block.warps()[warp].pc();
            if program.ops[pc].side_effects == SideEffects::SyncThreads {
                block.warp_mut(warp).pc = pc + 1;
                continue;
            }
            let Ok(step) = block.step(warp, grid, space, 0, &mut self.access) else { break };
            if step.accessed {
                let operation = &program.statement(pc).operation;
                traffic.add(
                    pc,
                    &self.access,
                    matches!(operation, Operation::Memory(MemoryAccess { lock: Some(_), .. })),
                );
            }
            if block.warps()[warp].state() != WarpState::Ready {
                break;
            }
        }
    }
}

#[derive(Default)]
struct Traffic {
    accesses: u64,
    passes: u64,
    sectors: u64,
    /// For each instruction that reaches global memory, its lowest and highest address and its sectors.
    ranges: BTreeMap<Pc, (u64, u64, u64)>,
    sorted: Vec<u64>,
}

impl Traffic {
    /// An access that takes or frees a lock is a retry as often as not, so it adds passes and is no further access.
    fn add(&mut self, pc: Pc, access: &Access, is_lock: bool) {
        self.accesses += u64::from(!is_lock);
        if access.global != 0 {
            let is_atomic = matches!(access.kind, AccessKind::Atomic(_) | AccessKind::Reduction(_));
            let addresses = self.sort(access, access.global);
            let runs = |bytes: u64| addresses.chunk_by(move |a, b| a / bytes == b / bytes);
            let turns = if is_atomic { runs(1).map(<[u64]>::len).max().unwrap_or(1) - 1 } else { 0 };
            // The constant cache serves one address at a time.
            let lines = runs(if access.kind == AccessKind::Constant { 1 } else { LINE_BYTES }).count();
            let (sectors, first, last) =
                (runs(SECTOR_BYTES).count() as u64, addresses[0], addresses[addresses.len() - 1]);
            self.passes += (lines + turns) as u64;
            self.sectors += sectors;
            let (lowest, highest, weight) = self.ranges.entry(pc).or_insert((first, last, 0));
            (*lowest, *highest, *weight) = (first.min(*lowest), last.max(*highest), *weight + sectors);
        }
        if access.shared != 0 {
            let (mut rows, word_bytes) = ([0; BANKS as usize], u64::from(access.bytes).max(4));
            for word in self.sort(access, access.shared).chunk_by(|a, b| a / word_bytes == b / word_bytes) {
                rows[(word[0] / word_bytes % BANKS) as usize] += 1;
            }
            self.passes += rows.into_iter().max().unwrap_or(0);
        }
        if access.local != 0 {
            self.passes += self.sort(access, access.local).chunk_by(PartialEq::eq).count() as u64;
        }
    }

    fn sort(&mut self, access: &Access, lanes: Mask) -> &[u64] {
        self.sorted.clear();
        self.sorted.extend(each_lane(lanes).map(|lane| access.addresses[lane]));
        self.sorted.sort_unstable();
        &self.sorted
    }

    fn pattern(&self) -> Pattern {
        let span = |&(lowest, highest, sectors): &(u64, u64, u64)| {
            sectors as f64 * ((highest - lowest).max(SMALLEST_SPAN) as f64 / SMALLEST_SPAN as f64).log2()
        };
        let accesses = self.accesses.max(1) as f64;
        Pattern {
            passes: self.passes as f64 / accesses,
            sectors: self.sectors as f64 / accesses,
            span: self.ranges.values().map(span).sum::<f64>() / self.sectors.max(1) as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(kind: AccessKind, is_shared: bool, stride: u64) -> Pattern {
        let (mut access, mut traffic) = (Access::default(), Traffic::default());
        (access.kind, access.bytes, access.addresses) = (kind, 4, std::array::from_fn(|lane| lane as u64 * stride));
        *(if is_shared { &mut access.shared } else { &mut access.global }) = Mask::MAX;
        traffic.add(0, &access, false);
        traffic.pattern()
    }

    #[test]
    fn strides_conflicts_and_contention_all_show() {
        let atomic = AccessKind::Reduction(crate::gpu::kepler::isa::Atomic::Add);
        let passes = |kind, is_shared| [0, 4, 8, 128].map(|stride| pattern(kind, is_shared, stride).passes);
        assert_eq!(passes(AccessKind::Load, false), [1.0, 1.0, 2.0, 32.0]);
        assert_eq!(passes(AccessKind::Load, true), [1.0, 1.0, 2.0, 32.0]);
        assert_eq!(passes(atomic, false), [32.0, 1.0, 2.0, 32.0]);
    }

    #[test]
    fn the_size_of_a_table_matters_once_it_is_large() {
        let [small, larger, huge] = [128, 4096, 1 << 20].map(|stride| pattern(AccessKind::Load, false, stride));
        assert_eq!(small.distance(&larger), 0.0);
        assert!(small.distance(&huge) > 1.0);
    }
}
