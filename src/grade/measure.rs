//! The names that requirements give to the numbers of a run.

use std::collections::BTreeMap;

use crate::observe::counters::groups;
use crate::observe::statistics::{KernelStatistics, Metrics, Mode, Statistics};
use crate::spelling;
use crate::sweep::totals;

/// What one run measured.
pub struct Measurements {
    pub statistics: Statistics,
    /// What the lab's own program reported.
    pub reported: BTreeMap<String, f64>,
}

/// A term of a requirement.
#[derive(Debug)]
pub enum Measure {
    Constant(f64),
    /// `run` is an index into the lab's runs.
    Of {
        run: usize,
        subject: Subject,
        name: String,
    },
}

#[derive(Debug)]
pub enum Subject {
    /// All launches of the kernel of this name.
    Kernel(String),
    /// All launches.
    Total,
    Cpu,
    /// The CPU's work in the function of this name.
    Function(String),
    Reported,
}

impl Measure {
    /// Reads a number, or `RUN/SUBJECT.NAME`. Without a run, the first of `runs` is meant.
    pub fn parse(text: &str, runs: &[&str]) -> Result<Self, String> {
        if let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
            return Ok(Self::Constant(number));
        }
        let (run, rest) = text.split_once('/').unwrap_or((runs[0], text));
        let unknown_run = || format!("no run is called `{run}`; {}", spelling::hint(run, runs.iter().copied()));
        let run = runs.iter().position(|name| *name == run).ok_or_else(|| unknown_run() + "runs are [[run]] tables")?;
        let (subject, name) = match rest.split_once('.') {
            Some(("reported", name)) => (Subject::Reported, name),
            Some(("total", name)) => (Subject::Total, name),
            Some(("x86", rest)) => {
                rest.rsplit_once('.').map_or((Subject::Cpu, rest), |(it, name)| (Subject::Function(it.into()), name))
            }
            Some((kernel, name)) => (Subject::Kernel(kernel.into()), name),
            None => return Err(format!("`{text}` is not KERNEL.METRIC, total.METRIC, x86.METRIC or reported.NAME")),
        };
        let metrics = || groups().flat_map(|group| group.metrics).map(|metric| metric.name).chain(totals::SUMS);
        match subject {
            Subject::Total if name == "run_time_us" => {}
            Subject::Kernel(_) | Subject::Total if metrics().all(|known| known != name) => {
                return Err(format!("there is no metric `{name}`; {}see metrics.md", spelling::hint(name, metrics())));
            }
            Subject::Total if !totals::has_total(name) => {
                return Err(format!("`{name}` does not add up over different kernels; name one"));
            }
            _ => {}
        }
        Ok(Self::Of { run, subject, name: name.into() })
    }

    /// Its value, or why it has none.
    pub fn read(&self, runs: &[Measurements]) -> Result<f64, String> {
        let (Measurements { statistics, reported }, subject, name) = match self {
            Self::Constant(number) => return Ok(*number),
            Self::Of { run, subject, name } => (&runs[*run], subject, name.as_str()),
        };
        let lacking = |owner: &str| format!("{owner} has no {name}");
        let of_cpu = |metrics: &Metrics, owner: &str| {
            let hint = spelling::hint(name, metrics.iter().map(|(known, _)| known));
            metrics.get(name).ok_or_else(|| format!("{}; {hint}", lacking(owner)).trim_end_matches([';', ' ']).into())
        };
        match subject {
            Subject::Reported => reported.get(name).copied().ok_or_else(|| lacking("the lab's report")),
            Subject::Total if name == "run_time_us" => statistics.time_us.ok_or_else(|| lacking("the run")),
            Subject::Total => {
                totals::of_all_kernels(statistics, name).map(|it| it.value).ok_or_else(|| lacking("the run"))
            }
            Subject::Cpu if name == "instructions" => Ok(statistics.x86.instructions as f64),
            Subject::Cpu => of_cpu(&statistics.x86.metrics, "the CPU"),
            Subject::Function(function) => {
                let found = statistics.x86.functions.iter().find(|it| is_called(&it.name, function));
                of_cpu(&found.ok_or_else(|| format!("the function `{function}` was not timed"))?.metrics, function)
            }
            Subject::Kernel(kernel) => {
                let launches: Vec<&KernelStatistics> =
                    statistics.kernels.iter().filter(|launch| is_called(&launch.name, kernel)).collect();
                if launches.is_empty() {
                    return Err(format!("the kernel `{kernel}` did not run"));
                }
                totals::of_launches(&launches, name).map(|it| it.value).ok_or_else(|| lacking(&format!("`{kernel}`")))
            }
        }
    }

    /// Whether it comes from a run that was not wholly timed, so that it may be an estimate.
    pub fn is_estimate(&self, runs: &[Measurements]) -> bool {
        let Self::Of { run, subject, .. } = self else { return false };
        let statistics = &runs[*run].statistics;
        statistics.estimated || matches!(subject, Subject::Reported) && statistics.mode != Mode::Timing
    }
}

/// Whether a demangled name, such as `void sum<32>(int*)`, is that of a function called `name`.
pub fn is_called(demangled: &str, name: &str) -> bool {
    let rest = demangled.trim_start_matches("void ").trim_start_matches("(anonymous namespace)::").strip_prefix(name);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '<']))
}
