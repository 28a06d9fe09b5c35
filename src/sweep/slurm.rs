//! Runs points as Slurm job arrays. The results folder and the simulator must be visible on the nodes.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::plan::SlurmOptions;
use super::{Losses, Point, Result, Supervisor, SweepError, at, last_words};

const LOOK_FOR_RESULTS: Duration = Duration::from_millis(500);
/// The controller serves the whole cluster, so it is asked seldom.
const ASK_CONTROLLER: Duration = Duration::from_secs(5);

/// The points that one task of an array runs, in turn.
type Task<'a> = &'a [&'a Point];

/// Submits arrays no larger than the site allows, one after another, so that the cap on tasks holds over all of them.
pub fn run(
    simulator: &Path,
    points: &[&Point],
    options: &SlurmOptions,
    results: &Path,
    supervisor: &dyn Supervisor,
) -> Result<Losses> {
    let mut losses = Losses::new();
    if points.is_empty() {
        return Ok(losses);
    }
    let size_limit = array_size_limit(&ask(Command::new("scontrol").args(["show", "config"]))?)?;
    let folder = results.join("slurm");
    fs::create_dir_all(&folder).map_err(at(&folder))?;
    let tasks: Vec<Task> = points.chunks(options.points_per_task.map_or(1, NonZeroUsize::get)).collect();
    for tasks in tasks.chunks(size_limit).take_while(|_| !supervisor.is_stopping()) {
        let array = Array::submit(simulator, tasks, options, &folder)?;
        array.wait(supervisor)?;
        if !supervisor.is_stopping() {
            losses.extend(array.losses());
        }
    }
    Ok(losses)
}

/// A job array in the queue.
struct Array<'a> {
    job: String,
    tasks: &'a [Task<'a>],
    folder: &'a Path,
}

impl<'a> Array<'a> {
    fn submit(simulator: &Path, tasks: &'a [Task], options: &SlurmOptions, folder: &'a Path) -> Result<Self> {
        let path = folder.join("array.sh");
        fs::write(&path, script(simulator, tasks)).map_err(at(&path))?;
        let cap = options.max_tasks.map(|most| format!("%{most}")).unwrap_or_default();
        let named = [
            ("partition", options.partition.as_ref()),
            ("account", options.account.as_ref()),
            ("time", options.time.as_ref().map(|time| &time.0)),
            ("mem", options.memory.as_ref().map(|memory| &memory.0)),
        ];
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--parsable", "--job-name=m2s-rs", "--output=%A_%a.log"]);
        sbatch.arg(format!("--array=0-{}{cap}", tasks.len() - 1));
        sbatch.args(named.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
        let reply = ask(sbatch.args(&options.options).arg(&path).current_dir(folder))?;
        let job = reply.trim().split(';').next().unwrap_or_default().to_owned();
        Ok(Self { job, tasks, folder })
    }

    /// Returns when every point is done or the array has left the queue. A sweep that is stopped cancels it.
    fn wait(&self, supervisor: &dyn Supervisor) -> Result<()> {
        let mut waiting: Vec<&Point> = self.tasks.concat();
        let mut asked = Instant::now();
        while !waiting.is_empty() {
            std::thread::sleep(LOOK_FOR_RESULTS);
            if supervisor.is_stopping() {
                return ask(Command::new("scancel").arg(&self.job)).map(drop);
            }
            supervisor.advance(waiting.extract_if(.., |point| point.is_done()).count() as u64);
            if asked.elapsed() >= ASK_CONTROLLER {
                if !self.is_queued()? {
                    break;
                }
                asked = Instant::now();
            }
        }
        supervisor.advance(waiting.len() as u64);
        Ok(())
    }

    fn is_queued(&self) -> Result<bool> {
        match ask(Command::new("squeue").args(["--noheader", "--format=%i", "--jobs", &self.job])) {
            Ok(tasks) => Ok(!tasks.trim().is_empty()),
            // The controller forgets a job a few minutes after its end.
            Err(SweepError::Slurm(complaint)) if complaint.contains("Invalid job id") => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn losses(&self) -> impl Iterator<Item = (PathBuf, String)> {
        self.tasks.iter().enumerate().flat_map(move |(index, points)| {
            points.iter().filter(|point| !point.is_done()).map(move |point| {
                let task = format!("{}_{index}", self.job);
                let words = last_words(&self.folder.join(format!("{task}.log"))).unwrap_or("its log is empty".into());
                (point.folder().to_owned(), format!("Slurm task {task} left no result (see slurm/{task}.log): {words}"))
            })
        })
    }
}

/// The batch script. It holds only paths; the programs' arguments stay in the points' folders.
fn script(simulator: &Path, tasks: &[Task]) -> Vec<u8> {
    let worker = Point::worker(simulator);
    let words = std::iter::once(worker.get_program()).chain(worker.get_args()).map(|word| word.as_encoded_bytes());
    let worker = shlex::bytes::try_join(words).unwrap_or_default();
    let mut script =
        [b"#!/bin/sh\nrun() { for point; do ", &worker[..], b" \"$point\"; done; }\ncase $SLURM_ARRAY_TASK_ID in\n"]
            .concat();
    for (index, points) in tasks.iter().enumerate() {
        let keys = points.iter().map(|point| point.folder().file_name().unwrap_or_default().to_string_lossy());
        let folders: String = keys.map(|key| format!(" ../points/{key}")).collect();
        script.extend(format!("{index}) run{folders} ;;\n").bytes());
    }
    script.extend(b"esac\n");
    script
}

/// The most tasks in an array, from the output of `scontrol show config`.
fn array_size_limit(site: &str) -> Result<usize> {
    let number_after = |name: &str| {
        let rest = site.split_once(name)?.1.trim_start_matches([' ', '=']);
        rest.split(|character: char| !character.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    let limit = ["MaxArraySize", "max_array_tasks"].into_iter().filter_map(number_after).min();
    limit.filter(|limit| *limit > 0).ok_or_else(|| SweepError::Slurm("this site does not allow job arrays".into()))
}

/// Runs one of Slurm's commands and returns what it printed.
fn ask(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| SweepError::Slurm(format!("cannot run `{name}`: {error}")))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(SweepError::Slurm(format!("`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_of_the_two_site_limits_holds() {
        assert_eq!(array_size_limit("MaxArraySize            = 1001\nMaxJobCount = 5").unwrap(), 1001);
        assert_eq!(array_size_limit("MaxArraySize = 1001\nSchedulerParameters = max_array_tasks=50,x").unwrap(), 50);
        assert!(array_size_limit("MaxArraySize = 0").is_err());
    }
}
