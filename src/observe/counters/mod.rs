//! What a launch counted, and the metrics that are derived from it.
//!
//! [`Counters`] holds plain sums, which the timing engine fills; `counts.rs` declares those that it counts directly. Each
//! formula is one row of a table in `metrics/`, with its name, unit and meaning. The statistics and `docs/metrics.md`
//! both come from those.

mod counts;
mod energy;
mod metrics;
mod scale;
mod sum;
#[cfg(test)]
mod tests;

use std::ops::{Index, IndexMut};

pub use counts::{CodeCounts, Hits, MemoryCounters, Prefetches, SmxCounts};
pub use energy::Energies;
pub use metrics::{Metric, groups};
pub use sum::Sum;
pub(crate) use sum::sums;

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
        /// Jumps, calls, returns and exits.
        Control,
        /// `SSY` and the like, which nvprof's instruction mix leaves out.
        Push,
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
        L1LocalLoad,
        L1LocalStore,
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

categories! {
    /// The places to which the card's schedulers issue, as its counters tell them apart.
    Pipe {
        Arithmetic,
        /// Loads, stores, atomics and shuffles.
        LoadStore,
        /// Texture fetches and `LDG`.
        Texture,
        /// Jumps, calls, returns and exits.
        Branch,
        /// Barriers, and `LDC`.
        Barrier,
        /// What the scheduler does itself: pushes, `NOP`, fences and waits.
        Scheduler,
    }
}

categories! {
    /// Memory instructions by their opcodes, wherever their addresses lead.
    MemoryOp {
        GenericLoad,
        GenericStore,
        SharedLoad,
        SharedStore,
        LocalLoad,
        LocalStore,
        Atomic,
        CompareAndSwap,
        Reduction,
    }
}

categories! {
    /// The parts into which energy is split.
    Part {
        Issue,
        Registers,
        Fp32,
        Integer,
        Fp64,
        Special,
        L1,
        Texture,
        Crossbar,
        L2,
        Dram,
        Active,
        Idle,
    }
}

/// What the GPU could do at most, to which utilisations are relative, and what its work costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peaks {
    pub smxs: u32,
    pub schedulers: u32,
    /// Resident warps on an SMX.
    pub warps: u32,
    /// The work that all of an SMX's units of each kind can do in a cycle.
    pub unit_ticks: [u64; Unit::COUNT],
    /// The threads that an SMX's units of these kinds serve in a cycle.
    pub fp32_rate: u32,
    pub fp64_rate: u32,
    pub texture_rate: u32,
    /// What one pass through shared memory can move.
    pub shared_row_bytes: u64,
    pub l2_bytes_per_second: f64,
    pub dram_bytes_per_second: f64,
    pub sysmem_read_bytes_per_second: f64,
    pub sysmem_write_bytes_per_second: f64,
    pub energies: Energies,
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
    pub block_threads: u32,
    pub block_limits: BlockLimits,

    pub smx: SmxCounts,
    pub memory: MemoryCounters,

    // The rest are derived from the counts of each instruction.
    pub code: CodeCounts,
    /// Cycles in which a warp issued one instruction or two, not counting replays.
    pub issue_cycles: u64,
    pub stalls: [u64; Stall::COUNT],

    pub instructions: u64,
    /// Active lanes, whatever their guard predicates.
    pub thread_instructions: u64,
    /// Active lanes whose guard was true.
    pub thread_mix: [u64; Mix::COUNT],
    pub branches: u64,
    pub shared_conflicts: u64,
    pub register_conflicts: u64,
    /// The work given to the arithmetic units of each kind, in the measure of [`Peaks::unit_ticks`].
    pub unit_ticks: [u64; Unit::COUNT],
}

impl Counters {
    /// What a launch counts when it is not timed.
    pub fn untimed(warps: u64, instructions: u64, thread_instructions: u64) -> Self {
        Self { smx: SmxCounts { warps, ..SmxCounts::default() }, instructions, thread_instructions, ..Self::default() }
    }

    /// Warp instructions and their replays.
    fn issued(&self) -> u64 {
        self.instructions + self.code.replayed.iter().sum::<u64>()
    }

    /// The metrics by name. A ratio of nothing, such as the hit rate of an unused cache, is left out.
    pub fn metrics(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let groups = metrics::groups().filter(|group| self.timed || !group.needs_timing);
        groups.flat_map(|group| group.metrics).filter_map(|metric| {
            let value = (metric.formula)(self);
            value.is_finite().then_some((metric.name, value))
        })
    }
}
