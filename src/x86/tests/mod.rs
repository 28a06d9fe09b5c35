//! Tests of the CPU: against the host's, of the JIT against the interpreter, and of the engine's promises.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod against_host;
mod behaviour;
mod forms;
mod programs;
mod random;
mod state;
