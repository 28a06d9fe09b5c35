//! The flags of `run` that observe it: traces, logs, the profile page and the checker.

use std::io::{self, BufWriter, Stderr};
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::check::{Check, Checker};
use crate::cli::failure::Failure;
use crate::cli::output::{say, warn};
use crate::cli::trace::filter::{KindName, RecordingFilterArgs};
use crate::clock::Frequency;
use crate::files::OutputKind;
use crate::observe::statistics::{ExitReason, Statistics};
use crate::observe::{Kind, Kinds, Observer, Observers};
use crate::report::{Profiler, WindowChoice};
use crate::trace::{Filter, Printer, Ranges, Recorder};

/// The exit status when the checker finds a mistake. It lies next to the simulator's other statuses.
const CHECK_FAILED: u8 = 123;
/// Findings beyond this many are only counted.
const MAX_FINDINGS_SHOWN: usize = 100;

type StderrPrinter = Printer<BufWriter<Stderr>>;

#[derive(Clone, Copy, ValueEnum)]
enum Log {
    /// CUDA calls, and stream commands as they start and end
    Cuda,
    /// System calls
    #[value(alias = "syscalls")]
    Syscall,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Looking inside")]
pub struct ObserveArgs {
    /// Record CUDA calls and GPU instructions in FILE; with -, print them on standard error
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print calls on standard error as they are made
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    log: Vec<Log>,
    /// Print system calls on standard error, as strace does
    #[arg(long)]
    strace: bool,
    /// Write a profile page
    #[arg(long, value_name = "PAGE.html")]
    report: Option<PathBuf>,
    /// The cycles that the page's chart of warps shows, counted from a launch's start [default: the first
    /// 3000 in which warps run]
    #[arg(long, value_name = "FIRST-LAST")]
    report_cycles: Option<Ranges>,
    /// The launches that get a chart of warps [default: each kernel's first]
    #[arg(long, value_name = "SET")]
    report_launch: Option<Ranges>,
    /// Find mistakes that hardware lets pass, and exit with status 123 if there are any [default: all checks]
    #[arg(long, value_name = "CHECKS", value_delimiter = ',', ignore_case = true)]
    #[arg(num_args = 0.., require_equals = true)]
    check: Option<Vec<Check>>,
    #[command(flatten)]
    filter: RecordingFilterArgs,
}

impl ObserveArgs {
    /// Whether events go to standard error during the run, where a progress line would be in their way.
    pub fn prints_as_it_runs(&self) -> bool {
        self.printed_kinds() != Kinds::NONE
    }

    pub fn records_a_trace(&self) -> bool {
        self.trace.is_some()
    }

    pub fn traces_host_code(&self) -> bool {
        self.records_a_trace() && self.recorded().kinds.contains(Kind::X86)
    }

    /// The files that the flags ask for.
    pub fn destinations(&self) -> impl Iterator<Item = (&Path, OutputKind)> {
        let files = [(self.trace_file(), OutputKind::Trace), (self.report.as_deref(), OutputKind::Page)];
        files.into_iter().filter_map(|(path, kind)| Some((path?, kind)))
    }

    /// The observers that the flags ask for. Statistics that are saved need a profile, for `m2s-rs report`.
    pub fn observers(&self, core_clock: Frequency, saves_statistics: bool) -> Result<Vec<Box<dyn Observer>>, Failure> {
        let mut observers: Vec<Box<dyn Observer>> = Vec::new();
        if self.prints_as_it_runs() {
            let restrictions =
                if self.trace_file().is_none() { self.filter.0.filter(Kinds::NONE) } else { Filter::default() };
            let filter = Filter { kinds: self.printed_kinds(), ..restrictions };
            observers.push(Box::new(StderrPrinter::new(BufWriter::new(io::stderr()), "standard error", filter)));
        }
        if let Some(path) = self.trace_file() {
            observers.push(Box::new(Recorder::create(path, core_clock, self.recorded())?));
        }
        if let Some(checks) = &self.check {
            observers.push(Box::new(Checker::new(if checks.is_empty() { Check::value_variants() } else { checks })));
        }
        if saves_statistics || self.report.is_some() {
            let cycles = self.report_cycles.as_ref().map(Ranges::bounds);
            observers.push(Box::new(Profiler::new(WindowChoice { launches: self.report_launch.clone(), cycles })));
        }
        Ok(observers)
    }

    /// After the run: adds the profile to the statistics, prints the checker's findings and puts its verdict in the
    /// exit status.
    pub fn conclude(&self, observers: &mut Observers, statistics: &mut Statistics) {
        statistics.profile = observers.find().map(Profiler::take_profile);
        let recorded = observers.find::<Recorder>().and_then(|recorder| recorder.selector().complaint());
        recorded.or_else(|| observers.find::<StderrPrinter>()?.selector().complaint()).into_iter().for_each(warn);
        if observers.find::<Checker>().is_some_and(|checker| !checker.saw_a_launch()) {
            warn("the program launched no kernel, so --check had nothing to check but its allocations");
        }
        if let Some(checker) = observers.find::<Checker>().filter(|checker| !checker.findings().is_empty()) {
            let ended_by_itself = statistics.exit.reason == ExitReason::Exited;
            // A program that was stopped had no chance to free its memory.
            let findings = checker.findings().iter().filter(|finding| ended_by_itself || finding.check != Check::Leaks);
            let count = findings.clone().count();
            findings.take(MAX_FINDINGS_SHOWN).for_each(|finding| say(format_args!("check: {finding}")));
            match count {
                0 => {}
                1 => say("check: 1 error"),
                2..=MAX_FINDINGS_SHOWN => say(format_args!("check: {count} errors")),
                _ => say(format_args!("check: {count} errors, of which the first {MAX_FINDINGS_SHOWN} are shown")),
            }
            if ended_by_itself {
                statistics.exit.status = CHECK_FAILED;
            }
        }
    }

    /// Where the profile page goes, if one is wanted.
    pub fn page(&self) -> Option<&Path> {
        self.report.as_deref()
    }

    fn trace_file(&self) -> Option<&Path> {
        self.trace.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn printed_kinds(&self) -> Kinds {
        let logs = self.log.iter().map(|log| match log {
            Log::Cuda => Kind::Cuda | Kind::Stream,
            Log::Syscall => Kind::Syscall.into(),
        });
        let is_text = self.trace.is_some() && self.trace_file().is_none();
        let trace = is_text.then(|| self.filter.0.filter(KindName::Gpu.kinds() | Kind::Cuda).kinds);
        logs.chain(self.strace.then_some(Kind::Syscall.into())).chain(trace).collect()
    }

    /// Readers of a trace need to know when blocks end, and what calls did to memory.
    fn recorded(&self) -> Filter {
        let filter = self.filter.0.filter(KindName::Lanes.kinds() | Kind::Cuda);
        let companions = [
            (Kind::Gpu, Kind::Block),
            (Kind::Cuda, Kind::Memory),
            (Kind::Cuda, Kind::CudaBuffers),
            (Kind::Syscall, Kind::SyscallBuffers),
            (Kind::X86, Kind::SyscallBuffers),
            (Kind::X86, Kind::CudaBuffers),
            (Kind::X86, Kind::Memory),
        ]
        .into_iter();
        let companions: Kinds =
            companions.filter(|(kind, _)| filter.kinds.contains(*kind)).map(|(_, companion)| companion).collect();
        Filter { kinds: filter.kinds | companions | Kind::Diagnostic, ..filter }
    }
}
