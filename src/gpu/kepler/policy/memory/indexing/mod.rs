//! Which set a line belongs to.

pub mod linear;
pub mod xor;

/// Maps lines to sets. Each cache, and each slice of the L2, has an instance of its own.
pub trait SetIndexing: Send {
    /// The set of a line, which must be the same every time. Consecutive lines of one cache or L2 slice differ by one.
    /// A number that is too large wraps round.
    fn set_of(&self, line: u64) -> usize;
}
