//! The ways in which a run can end, with the status and the message of each.

use std::fmt;

use nix::sys::signal::Signal;

use crate::abi::linux;
use crate::confine::Quota;
use crate::gpu;
use crate::mem::Allowance;
use crate::observe::statistics::{Exit, ExitReason};

/// The exit statuses for a limit and for the simulator's own errors are those of `timeout`, which scripts know.
pub const STATUS_LIMIT: u8 = 124;
pub const SIMULATOR_ERROR: u8 = 125;
/// Shells add this to the number of a fatal signal.
pub const STATUS_SIGNAL: u8 = 128;

#[derive(Clone, Debug)]
pub enum Ending {
    /// Every process has ended; this is how the first one did.
    Program(linux::Exit),
    Limit(Limit),
    Interrupted(Interruption),
    /// Nothing can ever wake a thread. The text says where each one waits.
    Deadlock(String),
}

/// A limit on simulated work, or on what the program takes of the host.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    X86Instructions(u64),
    Gpu(gpu::Limit),
    Quota(Quota),
}

/// A reason to stop that comes from outside the simulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// The simulator received this signal.
    Signal(Signal),
    /// The host time allowed is over.
    Timeout,
    /// The simulator has used up the host's memory, but for what it needs to stop.
    OutOfMemory,
    /// The simulator itself holds far more memory than the program's quota.
    MemoryOverhead,
}

impl Ending {
    /// Whether the program ran to its end.
    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Program(_))
    }

    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Interrupted(Interruption::OutOfMemory))
    }

    /// The ending as the statistics record it.
    pub fn exit(&self) -> Exit {
        let (reason, status, cause) = match self {
            Self::Program(linux::Exit::Status(status)) => (ExitReason::Exited, *status, None),
            Self::Program(linux::Exit::Signal { number, name, .. }) => {
                (ExitReason::Signal, STATUS_SIGNAL + number, Some(name.clone()))
            }
            Self::Limit(limit) => (ExitReason::Limit, STATUS_LIMIT, Some(limit.to_string())),
            Self::Interrupted(Interruption::Timeout) => (ExitReason::Limit, STATUS_LIMIT, Some("host time".into())),
            Self::Interrupted(Interruption::MemoryOverhead) => {
                (ExitReason::Limit, STATUS_LIMIT, Some("host memory".into()))
            }
            Self::Interrupted(Interruption::OutOfMemory) => {
                (ExitReason::Limit, SIMULATOR_ERROR, Some("host memory".into()))
            }
            Self::Interrupted(Interruption::Signal(signal)) => {
                (ExitReason::Interrupted, STATUS_SIGNAL + *signal as u8, Some(signal.to_string()))
            }
            Self::Deadlock(_) => (ExitReason::Deadlock, SIMULATOR_ERROR, None),
        };
        Exit { reason, status, cause }
    }

    /// What the user should be told, if anything.
    pub fn message(&self) -> Option<String> {
        match self {
            Self::Program(linux::Exit::Status(_)) => None,
            Self::Program(linux::Exit::Signal { report, .. }) => report.clone(),
            Self::Limit(limit) => Some(format!("stopped at the limit of {limit}")),
            Self::Interrupted(Interruption::Timeout) => Some("stopped at the limit on host time".into()),
            Self::Interrupted(Interruption::MemoryOverhead) => {
                Some("stopped at the limit on the simulator's own memory, which follows from --max-memory".into())
            }
            Self::Interrupted(Interruption::OutOfMemory) => Some(out_of_memory()),
            Self::Interrupted(Interruption::Signal(signal)) => Some(format!("interrupted by {signal}")),
            Self::Deadlock(threads) => Some(format!("deadlock: every thread is blocked for ever\n{threads}")),
        }
    }
}

/// What to say when the simulator gets no more memory.
pub fn out_of_memory() -> String {
    let advice = |Allowance { limit, .. }| format!("; raise `ulimit -v` from {}, to twice that first", limit >> 10);
    format!("the simulator has run out of memory{}", Allowance::now().map(advice).unwrap_or_default())
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86Instructions(count) => write!(f, "{count} x86 instructions"),
            Self::Gpu(limit) => limit.fmt(f),
            Self::Quota(quota) => quota.fmt(f),
        }
    }
}
