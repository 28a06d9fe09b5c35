//! `m2s-rs trace`.

#[cfg(feature = "browser")]
mod browse;
pub mod filter;
mod show;

use std::io;
use std::path::{Path, PathBuf};

use filter::{FilterArgs, KindName};

use super::failure::{Failure, Outcome};
use super::output::{self, check_destination, grouped, say, warn};
use crate::files::OutputKind;
use crate::observe::{Kind, Kinds};
use crate::trace::diff::{self, Comparison, Counts};
use crate::trace::export::{Format, export};
use crate::trace::{Trace, TraceError};

const EXAMPLES: &str = "\
Examples:
  m2s-rs run --trace saxpy.trace saxpy.cu 4096
  m2s-rs trace show --block 0 --warp 1 --lanes saxpy.trace
  m2s-rs trace show --address 3ed7a000fc saxpy.trace
  m2s-rs trace browse saxpy.trace
  m2s-rs run --trace cpu.trace --trace-function main program.c
  m2s-rs trace diff good.trace bad.trace
  m2s-rs trace export --format perfetto -o saxpy.json saxpy.trace";

/// Look into a trace that `run --trace FILE` recorded
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the events as text, with disassembly and source lines
    #[command(after_help = "Example:\n  m2s-rs trace show --block 0 --warp 1 --lanes saxpy.trace")]
    Show {
        /// A file that `run --trace` recorded
        trace: PathBuf,
        /// Print each lane's results and addresses too
        #[arg(long)]
        lanes: bool,
        /// As --address, with the bytes of this global, static or __device__ variable
        #[arg(long, value_name = "NAME", conflicts_with = "address")]
        variable: Option<String>,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Find the first instruction where a warp's or a thread's path or values differ; the status is 1 if there is one
    #[command(after_help = "Example:\n  m2s-rs trace diff --launch 2 good.trace bad.trace")]
    Diff {
        /// The trace whose order decides which difference is the first
        a: PathBuf,
        /// The other trace
        b: PathBuf,
        /// Compare PCs and masks, but not values
        #[arg(long)]
        paths_only: bool,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Step through the trace in the terminal, with registers, stacks and source, and follow values back
    #[command(after_help = "Example:\n  m2s-rs trace browse --kernel saxpy saxpy.trace")]
    Browse {
        /// A file that `run --trace` recorded
        trace: PathBuf,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Convert the trace for another tool
    #[command(after_help = "Example:\n  m2s-rs trace export --format perfetto -o saxpy.json saxpy.trace")]
    Export {
        /// A file that `run --trace` recorded
        trace: PathBuf,
        /// The form to write
        #[arg(long, short, ignore_case = true)]
        format: Format,
        /// The file to write (compressed if it ends in .gz), - for standard output, or a folder for accelsim
        #[arg(long, short, value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        filter: FilterArgs,
    },
}

pub fn run(args: &Args) -> Outcome {
    let everything = KindName::All.kinds() | Kind::Diagnostic;
    let details = [Kind::Memory, Kind::SyscallBuffers, Kind::CudaBuffers, Kind::Block, Kind::Lanes];
    let readable = details.into_iter().fold(everything, Kinds::without);
    match &args.command {
        Command::Show { trace, lanes, variable, filter } => with_trace(trace, |trace| {
            let address = variable.as_ref().map(|name| show::bytes_of(trace, name)).transpose()?;
            show::show(trace, &filter.clone().at(address).reading(readable), *lanes)
        }),
        Command::Diff { a, b, paths_only, filter } => {
            with_trace(a, |a| with_trace(b, |b| compare([a, b], filter, *paths_only)))
        }
        #[cfg(feature = "browser")]
        Command::Browse { trace, filter } => with_trace(trace, |trace| browse::browse(trace, filter.reading(readable))),
        #[cfg(not(feature = "browser"))]
        Command::Browse { .. } => Err(Failure::left_out("trace browse")),
        Command::Export { trace, format, output, filter } => with_trace(trace, |trace| {
            if output != Path::new("-") && *format != Format::Accelsim {
                check_destination(output, OutputKind::Export, &[trace.path()])?;
            }
            export(trace, &filter.reading(everything), *format, output).map_err(failure)?.into_iter().for_each(warn);
            Ok(0)
        }),
    }
}

/// Opens a trace for a command. That it is cut off is said last, where it will be seen.
fn with_trace(path: &Path, command: impl FnOnce(&Trace) -> Outcome) -> Outcome {
    let trace = Trace::open(path)?;
    let outcome = command(&trace);
    if trace.is_cut_off() {
        warn(format_args!("{}: the trace is cut off, so it was read only up to the cut", path.display()));
    }
    outcome
}

/// Keeps a closed pipe recognisable.
fn failure(error: TraceError) -> Failure {
    match error {
        TraceError::Output(error) => Failure::of_output(error),
        other => other.into(),
    }
}

/// Host code reads clocks and waits for the card, so beside kernels it is compared only if the user asks.
fn compare(traces: [&Trace; 2], filter: &FilterArgs, paths_only: bool) -> Outcome {
    let both_have = |kind| traces.iter().all(|trace| trace.has(kind));
    let default = if both_have(Kind::X86) && !both_have(Kind::Gpu) { Kind::X86 } else { Kind::Gpu };
    let mut filter = filter.reading(default.into());
    if filter.kinds.contains(Kind::Gpu) && filter.kinds.contains(Kind::X86) {
        filter.kinds = [Kind::Gpu, Kind::X86].into_iter().filter(|&kind| both_have(kind)).collect();
    }
    match diff::compare(traces, &filter, paths_only)? {
        Comparison::Same { counts: Counts { of_warps: 0, of_threads: 0, unordered }, .. } => {
            let why = if unordered == 0 {
                "no instruction matches"
            } else {
                "all that matches depends on the order of atomics"
            };
            Err(Failure::new(format!("{why}, so nothing was compared")))
        }
        Comparison::Same { counts: Counts { of_warps, of_threads, unordered }, values_compared } => {
            let compared = if values_compared { "paths and values" } else { "paths (values were not compared)" };
            let counts = [(of_warps, "warp"), (of_threads, "x86")].into_iter().filter(|&(count, _)| count > 0);
            let counts =
                Vec::from_iter(counts.map(|(count, whose)| format!("{} {whose}", grouped(count)))).join(" and ");
            output::print(format_args!("no difference: {counts} instructions have identical {compared}\n"))?;
            if unordered > 0 {
                let count = grouped(unordered);
                output::print(format_args!(
                    "{count} more depend on the order of atomics, and were not compared in full\n"
                ))?;
            }
            if both_have(Kind::X86) && !filter.kinds.contains(Kind::X86) {
                say("host code was not compared; `--kinds x86` or `--function` does that");
            }
            Ok(0)
        }
        Comparison::Different(records) => match diff::explain(traces, &records, &mut io::stdout().lock()) {
            // The exit status gives the result, even if the output pipe is closed.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::of_output(error)),
            _ => Ok(1),
        },
    }
}
