//! Keeps an untrusted program to one folder, and off the network.
//!
//! [`Rules`] say what may be reached. For a guest, `abi/linux` applies them to every emulated call, and a
//! [`Restriction`] has the host's kernel apply them again to the whole simulator. A [`Supervised`] command, such as a
//! compiler, runs natively under a restriction.

mod environment;
mod filter;
mod folder;
mod kernel;
mod rules;
mod supervisor;
mod usage;

use std::fmt;

pub use environment::Environment;
pub use kernel::{Restriction, Subject, has_landlock};
pub use rules::{Rights, Rules};
pub use supervisor::{End, Supervised, SupervisorError, limit_tool};

/// What a new file, folder or link counts as in a quota of output, however little it holds.
pub const BYTES_PER_NAME: u64 = 4096;

/// The most that a program may take of the host, with all its processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quotas {
    /// Processes and threads that are alive at once.
    pub processes: Option<u64>,
    /// Bytes of memory.
    pub memory: Option<u64>,
    /// Bytes written to files and to the standard streams.
    pub output: Option<u64>,
}

/// The quota that a program has exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quota {
    Processes(u64),
    Memory(u64),
    Output(u64),
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Processes(count) => write!(f, "{count} processes"),
            Self::Memory(bytes) => write!(f, "{bytes} bytes of memory"),
            Self::Output(bytes) => write!(f, "{bytes} bytes of output"),
        }
    }
}
