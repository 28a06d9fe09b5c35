//! Runs unmodified CUDA programs with no GPU, on an x86 emulator and a cycle-level model of NVIDIA's Kepler GK110.
//!
//! | To | Use |
//! | --- | --- |
//! | choose a card | [`Config`] |
//! | run a program | [`Simulation`] |
//! | read the results | [`statistics`] |
//! | count something of your own | [`events`] |
//! | replace a scheduler or a cache rule | [`policy`] |
//! | offer those through the whole command line | [`CommandLine`] |

#![warn(missing_docs)]
// A feature that is off takes out the code that needs its libraries, and leaves that code's helpers unused.
#![cfg_attr(not(all(feature = "browser", feature = "setup")), allow(dead_code, unused_imports))]

mod abi;
mod check;
mod cli;
mod clock;
mod config;
mod confine;
mod cpu;
mod files;
#[cfg(test)]
mod fuzz;
mod gpu;
mod grade;
mod host_cache;
mod machine;
mod mem;
mod observe;
mod report;
mod simulation;
mod spelling;
mod sweep;
#[cfg(test)]
mod testing;
mod toolchain;
mod trace;
mod uarch;
mod x86;

pub use cli::{CommandLine, Heap};
pub use clock::SimTime;
pub use config::{Config, ConfigError};
pub use observe::statistics::Mode;
pub use simulation::{Error, Simulation};

/// What a run measured.
pub mod statistics {
    pub use crate::observe::statistics::{
        CacheState, CoreStatistics, Coverage, CpuTotals, Exit, ExitReason, FunctionStatistics, GpuTotals, Host,
        KernelStatistics, LineStatistics, Metrics, Statistics, StatisticsError, WorkShares,
    };
}

/// The stream of events, and the trait for those who watch it.
pub mod events {
    pub use crate::observe::event::*;
    pub use crate::observe::{Counter, Kind, Kinds, Observer};
}

/// The decisions that a user can replace: each is a small trait, and each policy has a name in the configuration.
pub mod policy {
    pub use crate::config::{AnySetting, Setting, Settings};
    pub use crate::gpu::kepler::policy::{
        BlockOffer, BlockScheduler, CacheBypass, CacheMiss, Coalescer, DataCache, GlobalAccess, Policies, SmxLoad,
        WarpEvent, WarpScheduler, WarpSet, Warps,
    };
    pub use crate::uarch::branch::{Branch, BranchPredictor};
    pub use crate::uarch::dram::scheduler::DramScheduler;
    pub use crate::uarch::dram::{DramQueue, QueuedRequest};
    pub use crate::uarch::indexing::SetIndexing;
    pub use crate::uarch::prefetch::{DemandAccess, Prefetcher};
    pub use crate::uarch::replacement::{CacheSlot, Replacement};
    pub use crate::uarch::{CacheMaker, CacheShape, CommonPolicies, Maker, MakesPolicy, Registry, Requester};
}
