//! The command line: one file for each command, and the only code that prints or exits.

mod asm;
mod batch;
mod cc;
mod completions;
mod config;
mod confined;
mod disasm;
mod failure;
mod grade;
mod heap;
mod labs;
mod multi2sim;
mod output;
mod process;
mod replacements;
mod report;
mod run;
mod setup;
mod sweep;
mod sweep_point;
mod time_left;
mod trace;
mod watch;

use std::ffi::{OsStr, OsString};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use failure::{Failure, Outcome};
pub use heap::Heap;

use crate::gpu::Policies;
use crate::machine::SIMULATOR_ERROR;
use crate::observe::Observer;
use crate::toolchain::HostTool;

const EXAMPLES: &str = "\
Examples:
  m2s-rs setup                          install a CUDA compiler, once
  m2s-rs run saxpy.cu                   build a program and run it on a timed Tesla K20c
  m2s-rs run --report p.html saxpy.cu   the same, and write a profile page
  m2s-rs labs --no-solutions course     write out the labs, the examples and the manual

With no command, the options are Multi2Sim's; `m2s-rs --kpl-help` lists them.";

/// Runs unmodified CUDA programs with no GPU, on a cycle-level model of NVIDIA's Kepler GK110.
#[derive(Parser)]
#[command(name = "m2s-rs", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Cc(cc::Args),
    #[command(hide = true)]
    AsGcc(cc::Args),
    #[command(hide = true, name = "as-g++")]
    AsGxx(cc::Args),
    Setup(setup::Args),
    Disasm(disasm::Args),
    Asm(asm::Args),
    Config(config::Args),
    Trace(Box<trace::Args>),
    Report(report::Args),
    Sweep(sweep::Args),
    #[command(hide = true)]
    SweepPoint(sweep_point::Args),
    #[command(hide = true)]
    Confined(confined::Args),
    Labs(labs::Args),
    Grade(grade::Args),
    Completions(completions::Args),
}

/// The whole `m2s-rs` command line, for a program that adds policies or observers of its own.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     m2s_rs::CommandLine::default().policies(m2s_rs::policy::Policies::default()).run()
/// }
/// ```
#[derive(Default)]
pub struct CommandLine {
    policies: Policies,
    observers: Vec<Box<dyn Observer>>,
    heap: Option<&'static Heap>,
}

impl CommandLine {
    /// Sets the policies that configurations can name.
    pub fn policies(mut self, policies: Policies) -> Self {
        self.policies = policies;
        self
    }

    /// Adds an observer to the run.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Names the program's global allocator, so that a run that is out of memory stops and saves its statistics.
    pub fn heap(mut self, heap: &'static Heap) -> Self {
        self.heap = Some(heap);
        self
    }

    /// Runs the command in this process's arguments, and returns the status to exit with.
    pub fn run(self) -> ExitCode {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let old_form = words.get(1).is_some_and(|first| is_multi2sim_form(first));
        let run_command = || {
            process::prepare(if old_form { multi2sim::ERROR } else { SIMULATOR_ERROR }, self.heap)?;
            if old_form { multi2sim::run(words.split_off(1), self) } else { self.dispatch(words) }
        };
        let outcome = catch_unwind(AssertUnwindSafe(run_command))
            .unwrap_or_else(|_| Err(Failure::new("internal error; the run has no results")));
        let status = outcome.unwrap_or_else(Failure::report);
        ExitCode::from(if old_form { status.min(multi2sim::ERROR) } else { status })
    }

    fn dispatch(self, words: Vec<OsString>) -> Outcome {
        let arguments = match Arguments::try_parse_from(&words) {
            Ok(arguments) => arguments,
            Err(usage) => {
                usage.print().map_err(Failure::of_output)?;
                return Ok(if usage.use_stderr() { SIMULATOR_ERROR } else { 0 });
            }
        };
        match arguments.command {
            Command::Run(args) => run::run(*args, &words, self),
            Command::Cc(args) => cc::run(&args, |command| self.dispatch(command)),
            Command::AsGcc(args) => cc::as_gcc(HostTool::Gcc, &args),
            Command::AsGxx(args) => cc::as_gcc(HostTool::Gxx, &args),
            #[cfg(feature = "setup")]
            Command::Setup(args) => setup::run(&args),
            #[cfg(not(feature = "setup"))]
            Command::Setup(_) => Err(Failure::left_out("setup")),
            Command::Disasm(args) => disasm::run(&args),
            Command::Asm(args) => asm::run(&args),
            Command::Config(args) => config::run(&args, &self.policies),
            Command::Trace(args) => trace::run(&args),
            Command::Report(args) => report::run(&args),
            Command::Sweep(args) => sweep::run(&args, &self.policies),
            Command::SweepPoint(args) => sweep_point::run(&args, self),
            Command::Confined(args) => confined::run(args),
            Command::Labs(args) => labs::run(&args),
            Command::Grade(args) => grade::run(&args),
            Command::Completions(args) => completions::run(&args),
        }
    }
}

/// Whether the first argument starts a command line of Multi2Sim's: it is an option or a program, and not one of our
/// commands, even mistyped.
fn is_multi2sim_form(first: &OsStr) -> bool {
    let word = first.to_string_lossy();
    let ours = Arguments::command();
    let mut names =
        ours.get_subcommands().map(clap::Command::get_name).chain(["help", "--help", "-h", "--version", "-V"]);
    let is_mistyped = |name: &str| crate::spelling::is_typo_of(&word, name) && !std::path::Path::new(first).exists();
    !names.any(|name| name == word || is_mistyped(name))
}
