//! The CPU: user-mode i386 and x86-64, up to x86-64-v3.
//!
//! [`lift`] describes each instruction once, in the small language of [`ir`]. [`interpret`] runs that description for
//! cold code and for traces, and [`jit`] compiles it for hot code. The [`Engine`] chooses between them.

mod address_map;
mod blocks;
mod cpu;
mod engine;
mod flags;
mod interpret;
mod ir;
mod jit;
mod level;
mod lift;
mod mxcsr;
mod record;
mod softfloat;
mod stop;
#[cfg(test)]
mod tests;
mod trace;
mod x87;
mod xsave;

pub use cpu::{Cpu, Gpr, Segment};
pub use engine::Engine;
pub use ir::{Block, Exit};
pub use jit::CodeCache;
pub use level::Level;
pub use record::{Header, Probe, Record, probes};
pub use stop::{Fault, Ran, Stop};
pub use trace::{REGISTER_NAMES, decode, disassemble, reads_timestamp, register_names, show_timestamp};
pub use xsave::{Components, XSAVE_BYTES, XSAVE_UPPER_HALVES};
