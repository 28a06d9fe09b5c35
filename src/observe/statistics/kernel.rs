//! The statistics of one launch.

use serde::{Deserialize, Serialize};

use super::Metrics;

/// What one launch did. Nothing here is cumulative.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelStatistics {
    /// The kernel's demangled name.
    pub name: String,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// The number of the launch that made this one, for a launch from the device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
    /// Core cycles from start to end, if the launch was timed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cycles: Option<u64>,
    /// The same in microseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_us: Option<f64>,
    /// Instructions executed, counted once for each warp.
    pub warp_instructions: u64,
    /// Instructions executed, counted once for each active thread.
    pub thread_instructions: u64,
    /// Metrics under nvprof's names, and the counters of users' observers.
    #[serde(default)]
    pub metrics: Metrics,
}
