//! One point of a sweep: a folder that says what to run, and then holds the result.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::dependencies::{Dependencies, Recorder};
use super::digests::Digests;
use super::plan::RunOptions;
use super::printed::Pattern;
use super::{FORMAT, Result, SweepError, at, folder};
use crate::abi::linux::{FileObserver, Sandbox, Use};
use crate::config::Config;
use crate::files::write_whole;
use crate::gpu::Policies;
use crate::observe::statistics::Statistics;
use crate::simulation::Simulation;

/// What a point runs. Users' text reaches the guest through this file, and so never through a shell.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub format: u32,
    /// The digest of the simulator that the point's key stands for.
    pub simulator: Option<String>,
    pub executable: PathBuf,
    /// Where the guest finds the program's own file, if it has one.
    pub place: Option<PathBuf>,
    /// The folder that holds the program or its source.
    pub origin: Option<PathBuf>,
    /// The program's name as the guest sees it.
    pub name: String,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub directory: PathBuf,
    pub stdin: Option<String>,
    pub replace_kernels: Option<String>,
    pub run: RunOptions,
}

/// Written last, so that a point is done exactly when this file exists.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    format: u32,
    /// Why the point failed, if it did.
    pub problem: Option<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// A result without them always counts as stale.
    pub dependencies: Option<Dependencies>,
}

/// A point's run, ready to start.
pub struct Run {
    pub simulation: Simulation,
    /// The file whose kernels are yet to take the place of the program's.
    pub replace_kernels: Option<PathBuf>,
    /// The host time that it may take.
    pub timeout_seconds: Option<u64>,
    pub recorder: Arc<Recorder>,
}

pub struct Point {
    folder: PathBuf,
}

impl Point {
    const JOB: &str = "job.json";
    const CONFIG: &str = "config.toml";
    const STATISTICS: &str = "stats.json";
    const VERDICT: &str = "done.json";
    const STDOUT: &str = "stdout";
    const PRIVATE: &str = "files";

    /// Makes the folder, and says there what to run.
    pub(super) fn assign(&self, job: &Job, config: &Config) -> Result<()> {
        fs::create_dir_all(&self.folder).map_err(at(&self.folder))?;
        let path = self.folder.join(Self::CONFIG);
        write_whole(&path, |output| output.write_all(config.to_toml().as_bytes())).map_err(at(&path))?;
        self.write(Self::JOB, job)
    }

    /// The point that a sweep made in `folder`.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The start of the command that runs the point whose folder is appended to it.
    pub(super) fn worker(simulator: &Path) -> Command {
        let mut command = Command::new(simulator);
        command.arg("sweep-point");
        command
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn is_done(&self) -> bool {
        self.folder.join(Self::VERDICT).exists()
    }

    /// Whether all of a result that was made on another machine can be read here.
    pub(super) fn has_arrived(&self) -> bool {
        self.verdict().is_ok_and(|verdict| verdict.problem.is_some() || self.folder.join(Self::STATISTICS).exists())
    }

    /// Waits until no other process runs this point, and keeps them out for as long as the result is held.
    /// Gives nothing if the point is done.
    pub fn claim(&self) -> Result<Option<File>> {
        let lock = folder::open_lock(&self.folder)?;
        // Some cluster file systems have no locks; the worst that follows is the same result made twice.
        let _ = lock.lock();
        // NFS's cache may still list a result that has been removed, but cannot open it.
        Ok(File::open(self.folder.join(Self::VERDICT)).is_err().then_some(lock))
    }

    /// The run that the folder describes.
    pub fn prepare_run(&self, policies: &Policies) -> Result<Run> {
        let job: Job = self.read(Self::JOB)?;
        let own = self.folder.canonicalize().map_err(at(&self.folder))?;
        let home = job.directory.canonicalize().map_err(at(&job.directory))?;
        let digests = Digests::among(own.ancestors().nth(2).unwrap_or(&own));
        if job.simulator.is_some() && job.simulator != digests.of_simulator().ok() {
            return Err(SweepError::OtherSimulator);
        }
        let private = own.join(Self::PRIVATE);
        if private.exists() {
            fs::remove_dir_all(&private).map_err(at(&private))?;
        }
        let recorder = Arc::new(Recorder::new(home.clone(), own, digests));
        for file in job.stdin.iter().chain(&job.replace_kernels).filter_map(|name| home.join(name).canonicalize().ok())
        {
            recorder.note(&file, Use::Read, file.starts_with(&home));
        }
        let replace_kernels = job.replace_kernels.map(|name| home.join(name));
        let mut simulation = Simulation::new(&job.executable)
            .args(job.arguments)
            .environment(job.environment)
            .stdout(self.folder.join(Self::STDOUT))
            .config(policies.load_config(self.folder.join(Self::CONFIG))?)
            .mode(job.run.mode)
            .threads(NonZeroUsize::MIN)
            .limits(job.run.max_cycles, job.run.max_instructions)
            .limit_warp_instructions(job.run.max_warp_instructions);
        let (program, alias) = (&mut simulation.programs[0], Path::new("/").join(job.name));
        program.alias = (job.place.as_ref() != Some(&job.executable)).then(|| alias.clone());
        program.directory = Some(home.clone());
        program.stdin = Some(job.stdin.as_deref().unwrap_or("/dev/null").into());
        program.stderr = Some(self.folder.join("stderr"));
        program.sandbox = Some(Sandbox {
            origin: job.origin.unwrap_or_else(|| home.clone()),
            executable: (job.executable, job.place.unwrap_or(alias)),
            observer: recorder.clone(),
            home,
            private,
        });
        Ok(Run { simulation, replace_kernels, timeout_seconds: job.run.timeout_seconds, recorder })
    }

    /// Stores the result, which makes the point done.
    pub fn record(
        &self,
        statistics: Option<&Statistics>,
        problem: Option<String>,
        warnings: Vec<String>,
        recorder: &Recorder,
    ) -> Result<()> {
        statistics.map_or(Ok(()), |statistics| statistics.save(self.folder.join(Self::STATISTICS)))?;
        self.store(&Verdict { format: FORMAT, problem, warnings, dependencies: Some(recorder.finish()) })
    }

    pub(super) fn store(&self, verdict: &Verdict) -> Result<()> {
        self.write(Self::VERDICT, verdict)
    }

    pub(super) fn verdict(&self) -> Result<Verdict> {
        self.read(Self::VERDICT)
    }

    pub(super) fn statistics(&self) -> Result<Statistics> {
        Ok(Statistics::load(self.folder.join(Self::STATISTICS))?)
    }

    /// For each of these columns, the last number in the program's output that fits its pattern.
    pub(super) fn printed<'a>(&self, columns: &'a [(String, Pattern)]) -> Result<Vec<(&'a str, f64)>> {
        let (path, mut values) = (self.folder.join(Self::STDOUT), vec![None; columns.len()]);
        for line in BufReader::new(File::open(&path).map_err(at(&path))?).split(b'\n') {
            let line = line.map_err(at(&path))?;
            let line = String::from_utf8_lossy(&line);
            values.iter_mut().zip(columns).for_each(|(value, (_, pattern))| *value = pattern.find(&line).or(*value));
        }
        Ok(columns
            .iter()
            .zip(values)
            .filter_map(|((name, _), value)| Some((name.as_str(), value.filter(|it: &f64| it.is_finite())?)))
            .collect())
    }

    /// Whether it has a result that is a failure or cannot be read.
    pub(super) fn has_failed(&self) -> bool {
        self.is_done() && !(self.verdict().is_ok_and(|verdict| verdict.problem.is_none()) && self.statistics().is_ok())
    }

    /// Removes the result, if there is one.
    pub(super) fn forget(&self) -> Result<()> {
        for path in [Self::VERDICT, Self::STATISTICS].map(|name| self.folder.join(name)) {
            if path.exists() {
                fs::remove_file(&path).map_err(at(&path))?;
            }
        }
        Ok(())
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.folder.join(name);
        let json = fs::read(&path).map_err(at(&path))?;
        let invalid = |problem: String| SweepError::Invalid { path: path.clone(), problem };
        let value: serde_json::Value = serde_json::from_slice(&json).map_err(|error| invalid(error.to_string()))?;
        if value["format"] != FORMAT {
            let found = &value["format"];
            return Err(invalid(format!("it has format {found}, and this release of m2s-rs reads format {FORMAT}")));
        }
        serde_json::from_value(value).map_err(|error| invalid(error.to_string()))
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.folder.join(name);
        write_whole(&path, |output| Ok(serde_json::to_writer_pretty(output, value)?)).map_err(at(&path))
    }
}
