//! Which line a full set gives up.

pub mod fifo;
pub mod lru;
pub mod random;
pub mod srrip;

/// A place in a cache, and the line that is in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheSlot {
    /// The set.
    pub set: usize,
    /// The way within that set.
    pub way: usize,
    /// The line's number in this cache: consecutive lines of one cache or L2 slice differ by one.
    pub line: u64,
}

/// Chooses the line to evict. Each cache, and each slice of the L2, has an instance of its own.
pub trait Replacement: Send {
    /// A line has just been placed in `slot`.
    fn filled(&mut self, slot: CacheSlot);

    /// The line in `slot` was used again.
    fn hit(&mut self, slot: CacheSlot);

    /// The way to evict from `set`, which is full. A number that is too large wraps round.
    fn victim(&mut self, set: usize) -> usize;
}
