//! `m2s-rs run`.

mod confine;
mod cpu_summary;
mod observe;
mod results;
mod skip_ahead;
mod slips;
mod summary;
mod table;

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::ValueHint;
use confine::ConfineArgs;
use observe::ObserveArgs;
use results::ResultFiles;
use skip_ahead::SkipAheadArgs;

use super::failure::{Failure, Outcome};

use super::output::{claim_all, say, to_stderr, warn};
use super::watch::Watch;
use super::{CommandLine, replacements};
use crate::config::Config;
use crate::files::OutputKind;
use crate::machine::Results;
use crate::observe::statistics::{Mode, StatisticsFormat};
use crate::observe::{Event, Kind, Kinds, Observer};
use crate::simulation::Simulation;

const EXAMPLES: &str = "\
Examples:
  m2s-rs run saxpy.cu 4096
  m2s-rs run --mode functional ./saxpy
  m2s-rs run --mode sampled ./saxpy 100000000
  m2s-rs run --config k40c --set l2.size=768KiB --stats saxpy.json ./saxpy
  m2s-rs run --trace - ./saxpy 32

Exit status: the program's own; 128+n when signal n killed it; 123 when --check found mistakes;
124 when a limit stopped it; 125 for the simulator's own errors;
126 and 127 when PROGRAM cannot be run or found.";

/// Run an i386 or x86-64 Linux program; a source file (.cu, .c, .cpp or .s) is built first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "m2s-rs run [OPTIONS] <PROGRAM> [ARGS]...")]
pub struct Args {
    /// Model the GPU cycle by cycle, time a part and estimate the rest, or run for results alone
    #[arg(long, value_enum, default_value_t = ModeName::Timing, ignore_case = true)]
    mode: ModeName,
    /// A preset (see `m2s-rs config list`) or a TOML file
    #[arg(long, value_name = "NAME|FILE", default_value = "k20c")]
    config: PathBuf,
    /// Change one setting; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Write the statistics to FILE.json or FILE.csv; may be repeated
    #[arg(long, value_name = "FILE")]
    stats: Vec<PathBuf>,
    /// The most host threads to use; no result depends on it [default: the cores available]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print no progress line and no table of kernels
    #[arg(long, short)]
    quiet: bool,
    /// Stop when kernels have run for N GPU cycles
    #[arg(long, value_name = "N")]
    max_cycles: Option<u64>,
    /// Stop after N x86 instructions or N warp instructions, whichever comes first
    #[arg(long, value_name = "N")]
    max_instructions: Option<u64>,
    /// Stop after N warp instructions, however many the CPU has executed
    #[arg(long, value_name = "N")]
    max_warp_instructions: Option<u64>,
    /// Stop after S seconds of the host's time
    #[arg(long, value_name = "S")]
    max_seconds: Option<NonZeroU64>,
    /// Look in DIR first for every absolute path, such as the program's libraries
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    sysroot: Option<PathBuf>,
    /// Run the kernels of this cubin or assembly in place of the program's own of the same name
    #[arg(long, value_name = "FILE")]
    replace_kernels: Option<PathBuf>,
    /// Wait for gdb, which can also stop in kernels, on this port of 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "PORT")]
    gdb: Option<u16>,
    /// The program and its arguments; options end here
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    skip_ahead: SkipAheadArgs,
    #[command(flatten)]
    observe: ObserveArgs,
    #[command(flatten)]
    confine: ConfineArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeName {
    Timing,
    Sampled,
    Functional,
}

/// `words` is the whole command line.
pub fn run(args: Args, words: &[OsString], extensions: CommandLine) -> Outcome {
    let formats = args.stats.iter().map(|path| StatisticsFormat::of(path)).collect::<Result<Vec<_>, _>>()?;
    slips::review(&args, words)?;
    let config = super::config::resolve(&args.config, &args.set, &extensions.policies)?;
    let (core_clock, heap) = (config.core_clock(), extensions.heap);
    let mut simulation = extensions.equip(args.simulation(config)?);
    let replacements = simulation.replacements.clone();
    let mut watch =
        Watch::start(!args.quiet && !args.observe.prints_as_it_runs(), args.max_seconds.map(NonZeroU64::get))?;
    let statistics_files = args.stats.iter().map(|path| (path.as_path(), OutputKind::Statistics));
    let destinations = Vec::from_iter(statistics_files.chain(args.observe.destinations()));
    let confinement = args.confine.apply(&mut simulation, destinations.iter().map(|&(path, _)| path), &watch)?;
    let loaded = simulation.load().map_err(|error| match watch.signal() {
        // The signal has stopped the compiler too, which is no fault of the program's.
        Some(signal) => Failure::interrupted(signal),
        None => Failure::new(&error).with_status(error.exit_status()),
    })?;
    // A long run must not be lost to a mistyped name.
    let outputs = loaded.outputs();
    outputs.spare(super::config::file(&args.config));
    outputs.spare(&args.replace_kernels);
    claim_all(&outputs, &destinations)?;
    let observers = args.observe.observers(core_clock, formats.contains(&StatisticsFormat::Json))?;
    if matches!(args.mode, ModeName::Sampled) && args.observe.records_a_trace() {
        warn(
            "in sampled mode only timed instructions have cycles in a trace, and those leave out the gaps between them",
        );
    }
    let mut files = ResultFiles::new(args.stats.iter().cloned().zip(formats).collect(), args.observe.page(), outputs);
    if let Some(confinement) = &confinement {
        files.open()?;
        confinement.enforce()?;
    }
    watch.guard_memory(heap);
    watch.bound_memory(args.confine.quotas.quotas().memory);
    heap.inspect(|heap| heap.on_abort(files.clone().rescue(loaded.partial_results())));
    let Results { mut statistics, ending, mut observers, errors } =
        loaded.observed_by(observers).run(&mut |progress| watch.poll(progress));
    drop(watch);

    skip_ahead::warn_if_nothing_was_timed(&statistics);
    if !args.quiet {
        to_stderr(summary::kernel_table(&statistics) + &cpu_summary::cpu_tables(&statistics));
    }
    args.observe.conclude(&mut observers, &mut statistics);
    drop(observers);
    if ending.is_out_of_memory() {
        // The profile is dropped, because serialising it needs memory and the launches' numbers matter more.
        statistics.profile = None;
    }
    let mut failures: Vec<Failure> = errors.into_iter().map(Failure::from).collect();
    if let Some(file) = &args.replace_kernels {
        let checked = replacements::check_used(file, &replacements);
        failures.extend(checked.map(|warning| warning.map(warn)).err().map(Failure::new));
    }
    failures.extend(files.save(&statistics));
    Ok(failures.into_iter().map(Failure::report).max().unwrap_or(statistics.exit.status))
}

impl Args {
    fn simulation(&self, config: Config) -> Result<Simulation, Failure> {
        let mode = match self.mode {
            ModeName::Timing => Mode::Timing,
            ModeName::Sampled => Mode::Sampled,
            ModeName::Functional => Mode::Functional,
        };
        let mut simulation = Simulation::new(&self.command[0]).args(&self.command[1..]).config(config).mode(mode);
        if let Some(threads) = self.threads {
            simulation = simulation.threads(threads);
        }
        simulation = simulation
            .limits(self.max_cycles, self.max_instructions)
            .limit_warp_instructions(self.max_warp_instructions);
        if let Some(root) = self.sysroot.as_ref().filter(|root| !root.is_dir()) {
            return Err(Failure::new(format_args!("--sysroot {}: no such folder", root.display())));
        }
        simulation.gpu.timed = self.skip_ahead.selection(mode)?;
        if let Some(file) = &self.replace_kernels {
            simulation.replacements = replacements::read(file).map_err(Failure::new)?;
        }
        simulation.sysroot = self.sysroot.clone();
        simulation.quotas = self.confine.quotas.quotas();
        simulation.debugger = self.gdb.map(listen_for_gdb).transpose()?;
        simulation.wants_host_lines = self.observe.traces_host_code();
        Ok(simulation)
    }
}

impl CommandLine {
    /// Gives a run the user's policies and observers, and has its warnings printed.
    pub(super) fn equip(self, simulation: Simulation) -> Simulation {
        let diagnostics =
            Diagnostics { room: simulation.quotas.output.map_or(u64::MAX, |most| most.max(LEAST_WARNING_BYTES)) };
        let simulation = simulation.policies(self.policies).observer(Box::new(diagnostics));
        self.observers.into_iter().fold(simulation, Simulation::observer)
    }
}

fn listen_for_gdb(port: u16) -> Result<TcpListener, Failure> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| Failure::new(format_args!("cannot wait for gdb on port {port}: {error}")))?;
    say(format_args!("waiting for gdb: target remote {}", listener.local_addr()?));
    Ok(listener)
}

/// Prints warnings and fault reports as they come.
struct Diagnostics {
    /// The bytes that it may still print. A program that provokes warnings must not get around its quota of output.
    room: u64,
}

/// What is printed under even the smallest quota.
const LEAST_WARNING_BYTES: u64 = 64 << 10;

impl Observer for Diagnostics {
    fn kinds(&self) -> Kinds {
        Kind::Diagnostic.into()
    }

    fn observe(&mut self, event: &Event) {
        let (Event::Warning(text) | Event::Fault(text)) = event else { return };
        if self.room > 0 {
            self.room = self.room.saturating_sub(text.len() as u64);
            if matches!(event, Event::Warning(_)) {
                warn(text)
            } else {
                say(text.trim_end())
            }
            if self.room == 0 {
                warn("the warnings have reached the limit on output, so no more are shown");
            }
        }
    }
}
