//! What a core counts, for each logical processor and for each instruction.

use std::ops::{AddAssign, Index, IndexMut, Sub};

use super::memory::Source;

/// The kinds in the instruction mix. Each instruction is of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Arithmetic, logic and moves in general registers, with or without an operand in memory.
    Integer,
    /// One floating-point number at a time, with SSE or the x87.
    Float,
    /// All else in vector registers.
    Vector,
    /// It loads, or stores, and computes nothing.
    Load,
    Store,
    /// Jumps, conditional branches, calls and returns.
    Branch,
    /// `nop`, string instructions, fences, system calls and the like.
    Other,
}

/// Why a slot of retirement went as it did. A cycle has `cpu_core.width` slots, and each has one cause.
///
/// An empty slot is blamed on the oldest micro-operation, which all the others wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A micro-operation retired.
    Base,
    /// It had yet to be fetched or decoded.
    FrontEnd,
    /// It came after a mispredicted branch.
    Branch,
    /// It waited for its operands or for a port, or was executing.
    Execution,
    /// It was a load, which this level served.
    L1,
    L2,
    L3,
    OtherCore,
    Dram,
    /// It was a load whose data were in the L1, and whose page was not in the first-level TLB.
    Tlb,
    /// The store queue was full or had to drain, or could not forward to a load.
    Stores,
}

impl Class {
    pub const ALL: [Self; 7] =
        [Self::Integer, Self::Float, Self::Vector, Self::Load, Self::Store, Self::Branch, Self::Other];

    pub fn name(self) -> &'static str {
        ["integer", "float", "vector", "load", "store", "branch", "other"][self as usize]
    }
}

impl Cause {
    #[rustfmt::skip]
    pub const ALL: [Self; 11] = [
        Self::Base, Self::FrontEnd, Self::Branch, Self::Execution,
        Self::L1, Self::L2, Self::L3, Self::OtherCore, Self::Dram, Self::Tlb, Self::Stores,
    ];

    pub fn name(self) -> &'static str {
        ["base", "front_end", "branch", "execution", "l1", "l2", "l3", "other_core", "dram", "tlb", "stores"]
            [self as usize]
    }
}

impl From<Source> for Cause {
    fn from(source: Source) -> Self {
        match source {
            Source::L1 => Self::L1,
            Source::L2 => Self::L2,
            Source::L3 => Self::L3,
            Source::OtherCore => Self::OtherCore,
            Source::Dram => Self::Dram,
        }
    }
}

/// Names one count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Instructions,
    /// Those that went through the pipeline. If they are fewer, all the other counts are estimates.
    TimedInstructions,
    /// Before fusion. Those that retire, after it, are `Slots(Cause::Base)`.
    MicroOps,
    ConditionalBranches,
    Mix(Class),
    Slots(Cause),
    /// Mispredictions: of a conditional branch's direction, of an indirect jump or call, and of a return.
    DirectionMisses,
    IndirectMisses,
    ReturnMisses,
    /// Taken branches whose targets the decoder had to supply.
    TargetBufferMisses,
    /// Instructions that came through the decoders, and not from the micro-operation cache.
    Decoded,
    /// Loads that took their data from the store queue. They are counted for a processor, and not for an instruction.
    ForwardedLoads,
    /// Loads that overlapped a store there, and could not.
    BlockedLoads,
    /// Loads whose data came from a level. Those from the L1 are not counted.
    LoadsFrom(Source),
}

impl Count {
    /// The counts that follow from the code alone have the positions below this.
    pub(super) const STATIC: usize = 12;
    const ALL: usize = 34;

    #[inline]
    pub(super) const fn position(self) -> usize {
        match self {
            Self::Instructions => 0,
            Self::TimedInstructions => 1,
            Self::MicroOps => 2,
            Self::ConditionalBranches => 3,
            Self::Mix(class) => 4 + class as usize,
            Self::Slots(cause) => 11 + cause as usize,
            Self::DirectionMisses => 22,
            Self::IndirectMisses => 23,
            Self::ReturnMisses => 24,
            Self::TargetBufferMisses => 25,
            Self::Decoded => 26,
            Self::ForwardedLoads => 27,
            Self::BlockedLoads => 28,
            Self::LoadsFrom(source) => 29 + source as usize,
        }
    }
}

/// A value for each [`Count`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoreCounts([u64; Count::ALL]);

impl CoreCounts {
    /// The cycles, times `cpu_core.width`.
    pub fn slots(&self) -> u64 {
        Cause::ALL.iter().map(|&cause| self[Count::Slots(cause)]).sum()
    }

    pub fn branch_misses(&self) -> u64 {
        self[Count::DirectionMisses] + self[Count::IndirectMisses] + self[Count::ReturnMisses]
    }

    /// An estimate for `factor` times as many instructions, of which no more were timed.
    pub(super) fn scaled(&self, factor: f64) -> Self {
        let mut scaled = Self(self.0.map(|count| scale(count, factor)));
        scaled[Count::TimedInstructions] = self[Count::TimedInstructions];
        scaled
    }

    pub(super) fn add_static<Size: Into<u64>>(&mut self, counts: StaticCounts<Size>, times: u64) {
        self.0.iter_mut().zip(counts.0).for_each(|(sum, count)| *sum += count.into() * times);
    }
}

/// Rounds to the nearest. `f64::round` is a call on the x86-64 baseline.
pub(super) fn scale(count: u64, factor: f64) -> u64 {
    (count as f64 * factor + 0.5) as u64
}

impl Default for CoreCounts {
    fn default() -> Self {
        Self([0; Count::ALL])
    }
}

impl Index<Count> for CoreCounts {
    type Output = u64;

    #[inline]
    fn index(&self, count: Count) -> &u64 {
        &self.0[count.position()]
    }
}

impl IndexMut<Count> for CoreCounts {
    #[inline]
    fn index_mut(&mut self, count: Count) -> &mut u64 {
        &mut self.0[count.position()]
    }
}

impl AddAssign for CoreCounts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }
}

impl Sub for CoreCounts {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self(std::array::from_fn(|position| self.0[position] - earlier.0[position]))
    }
}

/// The counts that follow from some instructions alone, in few enough bytes to add at each run of a block. Those of a
/// block fit in 16 bits, and those of a record in 32.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StaticCounts<Size = u16>([Size; Count::STATIC]);

impl StaticCounts {
    #[inline]
    pub fn get(&self, count: Count) -> u64 {
        self.0[count.position()].into()
    }

    pub fn add(&mut self, count: Count, more: usize) {
        self.0[count.position()] += more as u16;
    }

    pub fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|position| self.0[position] - earlier.0[position]))
    }
}

impl StaticCounts<u32> {
    #[inline(always)]
    pub fn add_block(&mut self, block: StaticCounts) {
        for position in 0..Count::STATIC {
            self.0[position] = self.0[position].wrapping_add(block.0[position].into());
        }
    }
}
