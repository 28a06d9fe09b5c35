//! What a launch counted, and the metrics that are derived from it.
//!
//! [`Counters`] holds plain sums, which the timing engine fills. Each metric is one row of the table in `metrics.rs`:
//! its name, unit, meaning and formula. The statistics and `docs/metrics.md` both come from that table.

mod metrics;
#[cfg(test)]
mod tests;

use std::ops::{AddAssign, Index, IndexMut};

use super::Stall;

/// The bytes in a sector, the least that the crossbar, the L2 and DRAM move.
pub const SECTOR_BYTES: u64 = 32;

/// Declares an enum whose variants index an array of counts.
macro_rules! categories {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const COUNT: usize = Self::ALL.len();
            pub const ALL: [Self; [$(stringify!($variant)),*].len()] = [$(Self::$variant),*];
        }

        impl<T> Index<$name> for [T; $name::COUNT] {
            type Output = T;

            #[inline]
            fn index(&self, category: $name) -> &T {
                &self[category as usize]
            }
        }

        impl<T> IndexMut<$name> for [T; $name::COUNT] {
            #[inline]
            fn index_mut(&mut self, category: $name) -> &mut T {
                &mut self[category as usize]
            }
        }
    };
}

categories! {
    /// The kinds of instruction in the instruction mix. Every instruction is of exactly one.
    Mix {
        Fp32Add,
        Fp32Multiply,
        Fp32Fma,
        /// Reciprocals, roots, logarithms and the like.
        Fp32Special,
        /// Comparisons, minima and maxima.
        Fp32Other,
        Fp64Add,
        Fp64Multiply,
        Fp64Fma,
        Fp64Other,
        Integer,
        Conversion,
        /// Jumps, calls, returns, exits and the pushes that prepare them.
        Control,
        LoadStore,
        Texture,
        /// Shuffles and votes.
        InterThread,
        /// Moves, barriers and all the rest.
        Other,
    }
}

categories! {
    /// The ways in which a warp reaches memory.
    Route {
        GlobalLoad,
        GlobalStore,
        Atomic,
        SharedLoad,
        SharedStore,
        LocalLoad,
        LocalStore,
        /// Global loads through the read-only cache.
        ReadOnly,
        Texture,
    }
}

categories! {
    /// The caches inside an SMX, split by what they are asked for.
    Lookup {
        L1Global,
        L1Local,
        ReadOnly,
        Texture,
        Constant,
        Instruction,
    }
}

categories! {
    /// The kinds of execution unit in an SMX.
    Unit {
        /// The CUDA cores, which do FP32 and simple integer arithmetic.
        Cores,
        Shift,
        Multiply,
        /// Special functions and conversions.
        Special,
        Fp64,
        LoadStore,
        Texture,
    }
}

/// The accesses that took one [`Route`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// Warp instructions with at least one lane on this route.
    pub requests: u64,
    pub transactions: u64,
    /// The bytes that the threads asked for.
    pub requested_bytes: u64,
    /// The bytes that the transactions moved.
    pub moved_bytes: u64,
}

/// The outcomes of looking in a cache.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hits {
    pub hits: u64,
    pub misses: u64,
}

/// What happened behind the crossbar. Transactions are sectors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MemoryCounters {
    /// Sectors read for the load/store unit.
    pub l2_l1_reads: Hits,
    /// Sectors read for the texture caches.
    pub l2_texture_reads: Hits,
    /// Sectors read for the constant and instruction caches.
    pub l2_other_reads: Hits,
    pub l2_writes: u64,
    pub l2_atomics: u64,
    pub dram_reads: u64,
    pub dram_writes: u64,
    /// Sectors of check bits that DRAM read or wrote.
    pub ecc_transactions: u64,
    /// DRAM accesses that found their row open, and those that had to open it.
    pub dram_rows: Hits,
    pub tlb: Hits,
    pub host_reads: u64,
    pub host_writes: u64,
}

/// Lets structs of counts be added, field by field.
macro_rules! summable {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl AddAssign for $name {
            fn add_assign(&mut self, Self { $($field),* }: Self) {
                $(self.$field += $field;)*
            }
        }
    )*};
}

summable! {
    Traffic { requests, transactions, requested_bytes, moved_bytes }
    Hits { hits, misses }
    MemoryCounters {
        l2_l1_reads, l2_texture_reads, l2_other_reads, l2_writes, l2_atomics, dram_reads, dram_writes, ecc_transactions,
        dram_rows, tlb, host_reads, host_writes
    }
}

/// What the GPU could do at most, to which utilisations are relative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peaks {
    pub smxs: u32,
    pub schedulers: u32,
    /// Resident warps on an SMX.
    pub warps: u32,
    /// The work that all of an SMX's units of each kind can do in a cycle.
    pub unit_ticks: [u64; Unit::COUNT],
    pub l2_bytes_per_second: f64,
    pub dram_bytes_per_second: f64,
}

/// The blocks of a launch that each of an SMX's resources would allow. `None` when the launch does not use it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockLimits {
    pub warps: u32,
    pub blocks: u32,
    pub registers: Option<u32>,
    pub shared: Option<u32>,
}

impl BlockLimits {
    /// The blocks that fit on an SMX.
    pub fn least(&self) -> u32 {
        [self.registers, self.shared].into_iter().flatten().fold(self.warps.min(self.blocks), u32::min)
    }
}

/// The sums for one launch, over all SMXs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    /// Whether the timing engine filled them in. Otherwise only those of [`Counters::untimed`] have a meaning.
    pub timed: bool,
    pub peaks: Peaks,
    /// The launch's length.
    pub cycles: u64,
    pub seconds: f64,
    pub block_warps: u32,
    pub block_limits: BlockLimits,

    pub warps: u64,
    /// Cycles in which an SMX held a block of the launch.
    pub active_cycles: u64,
    /// Cycles from each warp's start to its exit. In each, the warp either issues or stalls.
    pub warp_cycles: u64,
    /// Cycles in which a warp issued one instruction or two, not counting replays.
    pub issue_cycles: u64,
    pub stalls: [u64; Stall::COUNT],

    pub instructions: u64,
    /// Active lanes, whatever their guard predicates.
    pub thread_instructions: u64,
    /// Warp instructions by their active lanes: 1 to 4, 5 to 8 and so on.
    pub lane_histogram: [u64; 8],
    pub mix: [u64; Mix::COUNT],
    /// Active lanes whose guard was true.
    pub thread_mix: [u64; Mix::COUNT],
    pub branches: u64,
    pub divergent_branches: u64,
    /// Issues of load/store instructions after their first.
    pub replays: u64,
    pub shared_conflicts: u64,
    pub register_conflicts: u64,
    /// The work given to the units of each kind, in the measure of [`Peaks::unit_ticks`].
    pub unit_ticks: [u64; Unit::COUNT],

    pub traffic: [Traffic; Route::COUNT],
    pub lookups: [Hits; Lookup::COUNT],
    /// Bytes between the L1 and the L2 for global memory, and for local memory.
    pub l1_global_bytes: u64,
    pub l1_local_bytes: u64,
    pub memory: MemoryCounters,
}

impl Counters {
    /// What a launch counts when it is not timed.
    pub fn untimed(warps: u64, instructions: u64, thread_instructions: u64) -> Self {
        Self { warps, instructions, thread_instructions, ..Self::default() }
    }

    /// The metrics by name. A ratio of nothing, such as the hit rate of an unused cache, is left out.
    pub fn metrics(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let groups = metrics::GROUPS.iter().filter(|group| self.timed || !group.needs_timing);
        groups.flat_map(|group| group.metrics).filter_map(|metric| {
            let value = (metric.formula)(self);
            value.is_finite().then_some((metric.name, value))
        })
    }
}
