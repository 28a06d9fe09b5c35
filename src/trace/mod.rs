//! Traces: choosing events, printing them, recording them in a file, and the tools that read such a file.

#[cfg(feature = "browser")]
pub mod browse;
pub mod diff;
pub mod export;
mod file;
mod filter;
mod lanes;
mod launch;
mod operands;
mod printer;
mod ranges;
mod selector;
mod source;
#[cfg(test)]
pub mod synthetic;
pub mod text;
mod touch;

use std::io;
use std::path::PathBuf;

pub use file::{Record, Recorder, Trace};
pub use filter::Filter;
use lanes::{each_lane, even_step, widened};
pub use launch::{Launch, Launches};
pub use operands::decode_x86;
pub use printer::Printer;
pub use ranges::Ranges;
pub use selector::Selector;

/// Why a trace could not be read, or what was made of it could not be written.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: Problem },
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("The search was stopped.")]
    Cancelled,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a trace; record one with `m2s-rs run --trace FILE PROGRAM`")]
    NotATrace,
    #[error("this trace has format {0}, and this release of m2s-rs reads formats 1 to {known}", known = file::VERSION)]
    Version(u32),
    #[error("the trace is damaged in the frame at byte {0}")]
    Damaged(u64),
    #[error("the trace holds no {0}")]
    Lacks(&'static str),
}

impl Problem {
    fn at(self, path: impl Into<PathBuf>) -> TraceError {
        TraceError::File { path: path.into(), problem: self }
    }
}
