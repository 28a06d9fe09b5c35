//! `m2s-rs sweep-point`, the hidden command that a sweep starts for each of its points.

use std::path::PathBuf;

use super::failure::{Failure, Outcome};
use super::watch::Watch;
use super::{CommandLine, replacements};
use crate::machine::{Ending, Results};
use crate::observe::{Event, Kind, Kinds, Observer};
use crate::sweep::{Point, Run};

const MOST_WARNINGS: usize = 10;

/// Run one point of a sweep
#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

/// Stores the point's result, good or bad. It stores nothing if the host stopped the run, which says nothing about it.
pub fn run(args: &Args, extensions: CommandLine) -> Outcome {
    let point = Point::at(std::path::absolute(&args.folder)?);
    let Some(_claim) = point.claim()? else { return Ok(0) };
    let Run { mut simulation, replace_kernels, timeout_seconds, recorder } = point.prepare_run(&extensions.policies)?;
    match replace_kernels.as_deref().map(replacements::read).transpose() {
        Ok(kernels) => simulation.replacements = kernels.unwrap_or_default(),
        Err(problem) => {
            point.record(None, Some(problem), Vec::new(), &recorder)?;
            return Ok(0);
        }
    }
    let kernels = simulation.replacements.clone();
    let heap = extensions.heap;
    let simulation = extensions.equip(simulation).observer(Box::new(Diagnostics::default()));
    let mut watch = Watch::start(false, timeout_seconds)?;
    let loaded = simulation.load().inspect(|_| watch.guard_memory(heap));
    match loaded.map(|loaded| loaded.run(&mut |progress| watch.poll(progress))) {
        Err(error) => point.record(None, Some(error.to_string()), Vec::new(), &recorder)?,
        Ok(Results { ending: ending @ Ending::Interrupted(_), .. }) => return Ok(ending.exit().status),
        Ok(Results { statistics, mut observers, errors, .. }) => {
            errors.into_iter().next().map_or(Ok(()), |error| Err(Failure::new(error)))?;
            let Diagnostics { fault, mut warnings } =
                observers.find::<Diagnostics>().map(std::mem::take).unwrap_or_default();
            let status = statistics.exit.status;
            let used = replace_kernels.map_or(Ok(None), |file| replacements::check_used(&file, &kernels));
            let unreplaced = used.map(|warning| warnings.extend(warning)).err();
            let problem = unreplaced.or(fault).or((status != 0).then(|| format!("exit status {status}")));
            point.record(Some(&statistics), problem, warnings, &recorder)?;
        }
    }
    Ok(0)
}

/// Keeps the first lines of what the simulator says about a run.
#[derive(Default)]
struct Diagnostics {
    /// The first fault, which is the cause of all that follows.
    fault: Option<String>,
    warnings: Vec<String>,
}

impl Observer for Diagnostics {
    fn kinds(&self) -> Kinds {
        Kind::Diagnostic.into()
    }

    fn observe(&mut self, event: &Event) {
        let first_line = |text: &str| text.lines().next().map(String::from);
        match event {
            Event::Fault(report) if self.fault.is_none() => self.fault = first_line(report),
            Event::Warning(text) if self.warnings.len() < MOST_WARNINGS => self.warnings.extend(first_line(text)),
            _ => {}
        }
    }
}
