//! Which waiting request a DRAM channel serves next.

pub mod fcfs;
pub mod fr_fcfs;

pub use crate::gpu::kepler::timing::memory::{DramQueue, QueuedRequest};

/// Orders the requests of one channel. The channel itself alternates between batches of reads and of writes, and
/// offers one kind at a time.
pub trait DramScheduler: Send {
    /// The position in `queue`, which is never empty, of the request to serve. A number that is too large wraps round.
    fn pick(&mut self, queue: &DramQueue<'_>) -> usize;
}
