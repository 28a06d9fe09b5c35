//! The command line: one file for each command, and the only code that prints or exits.

mod cc;
mod config;
mod disasm;
mod failure;
mod output;
mod report;
mod setup;
mod trace;

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use failure::{Failure, Outcome, SIMULATOR_ERROR};

use crate::observe::Observer;

const EXAMPLES: &str = "\
Examples:
  m2s-rs setup                          install a CUDA compiler, once
  m2s-rs run saxpy.cu                   build a program and run it on a timed Tesla K20c
  m2s-rs run --report p.html saxpy.cu   the same, and write a profile page
  m2s-rs labs kepler-labs               write out the examples and labs";

/// Runs unmodified CUDA programs with no GPU, on a cycle-level model of NVIDIA's Kepler GK110.
#[derive(Parser)]
#[command(name = "m2s-rs", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Cc(cc::Args),
    Setup(setup::Args),
    Disasm(disasm::Args),
    Config(config::Args),
    Trace(Box<trace::Args>),
    Report(report::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(m2s-rs completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// The whole `m2s-rs` command line, for a program that adds policies or observers of its own.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     m2s_rs::CommandLine::default().run()
/// }
/// ```
#[derive(Default)]
pub struct CommandLine {
    observers: Vec<Box<dyn Observer>>,
}

impl CommandLine {
    /// Adds an observer to the run.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Obeys this process's arguments, and returns the status to exit with.
    pub fn run(self) -> ExitCode {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.dispatch(std::env::args_os().collect())));
        let outcome = outcome.unwrap_or_else(|_| Err(Failure::new("internal error; the run has no results")));
        ExitCode::from(outcome.unwrap_or_else(Failure::report))
    }

    fn dispatch(self, words: Vec<OsString>) -> Outcome {
        let arguments = match Arguments::try_parse_from(words) {
            Ok(arguments) => arguments,
            Err(usage) => {
                usage.print()?;
                return Ok(if usage.use_stderr() { SIMULATOR_ERROR } else { 0 });
            }
        };
        match arguments.command {
            Command::Cc(args) => cc::run(&args),
            Command::Setup(args) => setup::run(&args),
            Command::Disasm(args) => disasm::run(&args),
            Command::Config(args) => config::run(&args, &crate::gpu::Policies::default()),
            Command::Trace(args) => trace::run(&args),
            Command::Report(args) => report::run(&args),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "m2s-rs", &mut script);
                output::print(String::from_utf8_lossy(&script))
            }
        }
    }
}
