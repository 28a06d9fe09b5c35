//! Which misses are not worth a line of the L2.

pub mod none;
pub mod range;

/// A request for a line that the L2 does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheMiss {
    /// The line's offset in device memory. A program's first allocation is at the start.
    pub address: u64,
    /// Bit n is set if the line's n-th 32-byte sector is wanted.
    pub sectors: u8,
    /// Whether it is a store or an atomic operation.
    pub write: bool,
    /// The SMX that asked, or `None` for a copy engine.
    pub smx: Option<usize>,
}

/// Decides which misses go to DRAM without evicting anything. Each slice of the L2 has an instance of its own.
pub trait CacheBypass: Send {
    /// Whether to leave this line out of the cache.
    fn bypasses(&mut self, miss: &CacheMiss) -> bool;
}
