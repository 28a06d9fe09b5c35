//! The CPU: user-mode i386 and x86-64-v2.

mod cpu;
mod engine;
mod stop;
mod trace;

pub use cpu::{Cpu, Gpr, Segment};
pub use engine::Engine;
pub use stop::{Fault, Ran, Stop};
pub use trace::{Executed, disassemble};
