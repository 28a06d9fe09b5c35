//! Runs a built submission, and decides whether its result is right.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};

use super::Setback;
use super::build::Built;
use super::lab::{Limits, Run};
use super::measure::Measurements;
use super::workspace::{Finished, Workspace};
use crate::observe::statistics::{ExitReason, Statistics};

/// What starts the lines that the lab's own program prints for the grader. No submission knows it, so none can print a
/// verdict. Its length is fixed, so that it changes no count.
pub struct Key(String);

impl Key {
    pub fn random() -> Self {
        Self(format!("{:016x} ", RandomState::new().hash_one(0)))
    }

    /// The option that gives it to the lab's program.
    pub fn definition(&self) -> String {
        format!("-DLAB_KEY={}", self.0.trim_end())
    }

    /// The program's own lines. A submission may have left one of its own unfinished before them.
    fn lines<'a>(&self, stdout: &'a str) -> impl Iterator<Item = &'a str> {
        stdout.lines().filter_map(|line| Some(line.split_once(&self.0)?.1.trim()))
    }

    /// The numbers that those lines report, by name.
    fn numbers(&self, stdout: &str) -> BTreeMap<String, f64> {
        let number = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((name.to_owned(), value.split(' ').next()?.parse().ok().filter(|it: &f64| it.is_finite())?))
        };
        self.lines(stdout).filter_map(number).collect()
    }
}

/// Makes run `number` of the lab.
pub fn measure(workspace: &Workspace, built: &Built, number: usize, key: &Key) -> Result<Measurements, Setback> {
    let run = &workspace.lab.runs[number];
    let (finished, statistics) = execute(workspace, built, run, number)?;
    let fault = match statistics {
        Some(statistics) => match fault(&statistics, &finished, key) {
            Some(fault) => fault,
            None => return Ok(Measurements { statistics, reported: key.numbers(&finished.stdout) }),
        },
        None if built.simulator.is_some() => format!("its simulator failed: {}", last_words(&finished)),
        None => return Err(Setback::Unjudged(last_words(&finished))),
    };
    let place = if workspace.lab.runs.len() > 1 { format!("in the run `{}`, ", run.name) } else { String::new() };
    Err(Setback::failed(place + &fault, finished.stderr))
}

fn execute(
    workspace: &Workspace,
    built: &Built,
    run: &Run,
    number: usize,
) -> Result<(Finished, Option<Statistics>), Setback> {
    // The simulator's files lie in `outer`, where the guest cannot reach them.
    let outer = workspace.folder.join(format!("run{number:03}"));
    let (home, statistics, config) = (outer.join("home"), outer.join("stats.json"), outer.join("config.toml"));
    fs::create_dir_all(&home)?;
    fs::copy(&built.program, home.join("program"))?;
    fs::write(&config, run.config.to_toml())?;
    let mut command = match &built.simulator {
        Some(own) => workspace.confined(own, &outer, &[own]),
        None => workspace.command(&outer),
    };
    command.current_dir(&home).args(["run", "--quiet", "--threads=1", "--confine"]).arg(&home);
    command.arg("--stats").arg(&statistics).arg("--config").arg(&config).args(limits(&workspace.lab.limits));
    built.kernel.iter().for_each(|kernel| _ = command.arg("--replace-kernels").arg(kernel));
    let finished = workspace.finish(command.args(&run.options).args(["--", "./program"]).args(&run.arguments))?;
    let is_written = statistics.symlink_metadata().is_ok_and(|it| it.is_file());
    Ok((finished, is_written.then(|| Statistics::load(&statistics).ok()).flatten()))
}

fn limits(limits: &Limits) -> [String; 7] {
    [
        format!("--max-instructions={}", limits.instructions),
        format!("--max-warp-instructions={}", limits.warp_instructions),
        format!("--max-cycles={}", limits.cycles),
        format!("--max-seconds={}", limits.seconds),
        format!("--max-processes={}", limits.processes),
        format!("--max-memory={}", limits.memory.0),
        format!("--max-output={}", limits.output.0),
    ]
}

/// What was wrong with a run, if anything. The cause comes before what follows from it, such as a wrong result.
fn fault(statistics: &Statistics, Finished { stdout, stderr, .. }: &Finished, key: &Key) -> Option<String> {
    let verdicts: Vec<&str> = key.lines(stdout).collect();
    let exit = &statistics.exit;
    if exit.reason == ExitReason::Signal {
        Some(format!("it was killed by {}", exit.cause.as_deref().unwrap_or("a signal")))
    } else if let (ExitReason::Limit, Some(limit)) = (exit.reason, &exit.cause) {
        Some(format!("it was stopped at the limit of {limit}"))
    } else if exit.reason != ExitReason::Exited {
        statistics.shortfall().or(Some(exit.reason.to_string()))
    } else if let Some(finding) = said(stderr, "check: ").filter(|_| exit.status != 0) {
        Some(format!("the checker found a mistake: {finding}"))
    } else if let Some(shortfall) = statistics.shortfall() {
        Some(said(stderr, "").map_or(shortfall.clone(), |cause| format!("{shortfall}: {cause}")))
    } else if let Some(failure) = verdicts.iter().find_map(|line| line.strip_prefix("FAIL")) {
        Some(Some(failure.trim_start_matches([':', ' '])).filter(|it| !it.is_empty()).unwrap_or("wrong result").into())
    } else if !verdicts.contains(&"PASS") {
        let last = stdout.lines().next_back().filter(|line| !line.contains(&key.0));
        let last = last.map(|line| format!("; its last line was `{line}`")).unwrap_or_default();
        Some(format!("it exited with status {} before the lab's program had checked the result{last}", exit.status))
    } else {
        (exit.status != 0).then(|| format!("it exited with status {}", exit.status))
    }
}

/// The first message of the simulator's under this heading, with its source line if the next line gives one.
fn said(stderr: &str, heading: &str) -> Option<String> {
    let mut messages = stderr.split("m2s-rs: ").skip(1).filter(|message| !message.starts_with("warning: "));
    let mut lines = messages.find_map(|message| message.strip_prefix(heading))?.lines();
    let title = lines.next()?;
    let title =
        title.rsplit_once(" (").filter(|(_, count)| count.contains(" times;")).map_or(title, |(title, _)| title);
    let place = lines.next().and_then(|line| line.trim_start().strip_prefix("at ")?.split(' ').next());
    Some(place.map_or(title.into(), |place| format!("{title} at {place}")))
}

/// Why a simulator wrote no statistics. A panic's message follows the line that gives its place.
fn last_words(Finished { status, stderr, .. }: &Finished) -> String {
    let panic = stderr.lines().skip_while(|line| !line.contains(" panicked at ")).nth(1);
    let error = || stderr.lines().find_map(|line| line.trim_start_matches("m2s-rs: ").strip_prefix("error: "));
    let words = panic.or_else(error).or(stderr.lines().next_back());
    words.map_or_else(|| status.to_string(), String::from)
}
