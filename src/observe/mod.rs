//! Events, counters and statistics.

pub mod counters;
pub mod statistics;
