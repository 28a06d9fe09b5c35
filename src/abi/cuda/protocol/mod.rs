//! The guest ABI: the table of calls, and how their arguments lie in the guest's words. See docs/guest-abi.md.

#[cfg(test)]
pub mod header;
mod records;
mod table;
pub mod version2;
mod words;

pub use records::*;
#[cfg(test)]
pub use table::CALLS;
pub use table::{Entry, Needs};
pub use words::{Address, Field, Maybe, Out, Text, Wide};

/// The version of the protocol that guest-lib announces.
pub const VERSION: u32 = 3;
/// Set in a result, beside the error, when kernels have printed something that the guest should now fetch.
pub const OUTPUT_WAITING: i64 = 1 << 16;
