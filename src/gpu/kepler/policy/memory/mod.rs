//! Replaceable rules of the caches and of DRAM.

pub mod bypass;
pub mod dram;
pub mod indexing;
pub mod replacement;

pub use bypass::{CacheBypass, CacheMiss};
pub use dram::{DramQueue, DramScheduler, QueuedRequest};
pub use indexing::SetIndexing;
pub use replacement::{CacheSlot, Replacement};

/// The dimensions of the cache that a policy is made for. Both are at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheShape {
    /// The number of sets.
    pub sets: usize,
    /// Lines in each set.
    pub ways: usize,
}

/// A function that makes a policy for one cache.
pub type CacheMaker<Policy> = fn(CacheShape) -> Box<Policy>;
