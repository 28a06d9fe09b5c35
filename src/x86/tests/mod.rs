//! Tests of the CPU: against the host's, of the JIT against the interpreter, and of the engine's promises.

mod against_host;
mod allowances;
mod behaviour;
mod cache;
mod cases;
mod forms;
mod oracle;
mod programs;
mod random;
mod record;
mod state;

/// How many times as many random cases as usual are wanted.
fn rounds() -> u64 {
    std::env::var("M2S_X86_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}
