//! Runs unmodified CUDA programs with no GPU, on an x86 emulator and a cycle-level model of NVIDIA's Kepler GK110.

mod abi;
mod check;
mod cli;
mod clock;
mod config;
mod gpu;
mod mem;
mod observe;
mod report;
mod toolchain;
mod trace;
mod x86;

pub use cli::CommandLine;
