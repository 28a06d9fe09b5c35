//! Replaceable rules of the caches and of DRAM. A policy is one short file and one line in [`MemoryPolicies::default`].

pub mod bypass;
pub mod dram;
pub mod indexing;
pub mod replacement;

pub use bypass::{CacheBypass, CacheMiss};
pub use dram::{DramQueue, DramScheduler, QueuedRequest};
pub use indexing::SetIndexing;
pub use replacement::{CacheSlot, Replacement};

use super::{Maker, Registry};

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

/// The cache and DRAM policies that a configuration can name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemoryPolicies {
    /// The choices for `l1.replacement`, `texture.replacement` and `l2.replacement`.
    pub replacement: Registry<CacheMaker<dyn Replacement>>,
    /// The choices for `l1.indexing`, `texture.indexing` and `l2.indexing`.
    pub indexing: Registry<CacheMaker<dyn SetIndexing>>,
    /// The choices for `l2.bypass`.
    pub bypass: Registry<Maker<dyn CacheBypass>>,
    /// The choices for `dram.scheduler`.
    pub dram_schedulers: Registry<Maker<dyn DramScheduler>>,
}

impl Default for MemoryPolicies {
    fn default() -> Self {
        let mut all = Self {
            replacement: Registry::empty(),
            indexing: Registry::empty(),
            bypass: Registry::empty(),
            dram_schedulers: Registry::empty(),
        };

        all.replacement.add("lru", |shape| Box::new(replacement::lru::Lru::new(shape)));
        all.replacement.add("fifo", |shape| Box::new(replacement::fifo::Fifo::new(shape)));
        all.replacement.add("random", |shape| Box::new(replacement::random::Random::new(shape)));
        all.replacement.add("srrip", |shape| Box::new(replacement::srrip::Srrip::new(shape)));

        all.indexing.add("linear", |shape| Box::new(indexing::linear::Linear::new(shape)));
        all.indexing.add("xor", |shape| Box::new(indexing::xor::Xor::new(shape)));

        all.bypass.add("none", |_| Box::new(bypass::none::NoBypass));
        all.bypass.add("range", |config| Box::new(bypass::range::AddressRange::new(config)));

        all.dram_schedulers.add("fr-fcfs", |_| Box::new(dram::fr_fcfs::FirstReady::default()));
        all.dram_schedulers.add("fcfs", |_| Box::new(dram::fcfs::FirstCome));

        all
    }
}
