//! Sweeps: every combination of programs, arguments and settings, run here or on Slurm and collected in one table.
//!
//! Each point runs in a process of its own, and keeps its result in a folder named after what the plan says of it.
//! With the result goes a record of the files that it used. So a sweep resumes by skipping the folders whose result is
//! still fresh, and a crash loses one point only.

mod chart;
mod dependencies;
mod digests;
mod folder;
mod grid;
mod local;
mod page;
mod picture;
mod plan;
mod point;
mod printed;
mod programs;
mod scales;
mod slurm;
mod speedup;
mod spread;
mod table;
pub mod totals;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dependencies::FreshnessCheck;
use digests::Digests;
use grid::{Cell, Grid};
pub use plan::Plan;
pub use point::{Point, Run};
use speedup::Speedups;
use table::Record;

use crate::config::ConfigError;
use crate::files::write_whole;
use crate::gpu::Policies;
use crate::observe::statistics::StatisticsError;

/// The version of plans, of stored points and of the table.
const FORMAT: u32 = 1;

/// Why a sweep as a whole cannot go on. A point that fails is no such error.
#[derive(Debug, thiserror::Error)]
pub enum SweepError {
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Statistics(#[from] StatisticsError),
    #[error("Slurm: {0}")]
    Slurm(String),
    #[error("another sweep is using {}", .0.display())]
    Busy(PathBuf),
    #[error("m2s-rs has been replaced since the sweep began; run the sweep again")]
    OtherSimulator,
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

type Result<T> = std::result::Result<T, SweepError>;

/// Attaches the path to an I/O error.
fn at(path: &Path) -> impl FnOnce(io::Error) -> SweepError {
    move |source| SweepError::Io { path: path.to_owned(), source }
}

/// Where points run.
#[derive(Clone, Copy, Debug)]
pub enum Site {
    /// On this machine, this many at once.
    Local {
        jobs: usize,
    },
    Slurm,
}

/// Follows a sweep from outside.
pub trait Supervisor: Sync {
    /// This many more points have ended.
    fn advance(&self, points: u64);
    /// Tells the user why the sweep is held up.
    fn report(&self, message: &str);
    /// Whether the user has asked the sweep to stop.
    fn is_stopping(&self) -> bool;
}

/// Why points ended without a result, by folder.
type Losses = BTreeMap<PathBuf, String>;

/// A plan and the folder of its results, which no other sweep can use meanwhile.
pub struct Sweep {
    plan: Plan,
    folder: PathBuf,
    /// This executable, which runs each point.
    simulator: PathBuf,
    cells: Vec<Cell>,
    digests: Digests,
    started: SystemTime,
    /// The number of results that were dropped because files had changed.
    outdated: usize,
    _lock: File,
}

/// The outcome of a sweep.
pub struct Summary {
    /// A description of each point that failed or did not run, with the cause.
    pub failures: Vec<String>,
    /// What the simulator warned of in any point, each once.
    pub warnings: Vec<String>,
    /// The plan's `plots` for which no point that succeeded has a value.
    pub empty_plots: Vec<String>,
    pub table: PathBuf,
    pub page: PathBuf,
}

impl Sweep {
    /// Builds the programs, lays out the points and drops the results that are stale. With `retry` it drops failures
    /// too. The working directory must be the plan's folder.
    pub fn prepare(plan: Plan, folder: &Path, retry: bool, policies: &Policies) -> Result<Self> {
        let started = SystemTime::now();
        let (folder, lock) = folder::take(folder, &plan)?;
        let simulator = std::env::current_exe().map_err(at(Path::new("m2s-rs")))?;
        let digests = Digests::among(&folder);
        let grid = Grid::new(&plan, &folder, &digests, policies)?;
        let cells = grid.cells();
        plan.baseline
            .check(&plan, &cells)
            .map_err(|problem| SweepError::Invalid { path: plan.path.clone(), problem })?;
        let results = points(&cells).filter_map(|point| Some((point, point.verdict().ok()?.dependencies)));
        let stale = FreshnessCheck::new(&plan.folder, &digests).stale(results);
        let failed = points(&cells).filter(|point| retry && point.has_failed());
        stale.iter().copied().chain(failed).try_for_each(Point::forget)?;
        grid.write_jobs(&cells)?;
        let outdated = stale.len();
        Ok(Self { plan, folder, simulator, cells, digests, started, outdated, _lock: lock })
    }

    /// The number of points in the plan.
    pub fn size(&self) -> usize {
        self.cells.len()
    }

    /// The number of points that must run again because files that they used have changed.
    pub fn outdated(&self) -> usize {
        self.outdated
    }

    /// The points that have yet to run, each once.
    pub fn pending(&self) -> Vec<&Point> {
        points(&self.cells).filter(|point| !point.is_done()).collect()
    }

    /// Runs the pending points, then writes the table and the page from all results, even if Slurm has failed.
    pub fn run(&self, site: Site, supervisor: &dyn Supervisor) -> Result<Summary> {
        let pending = self.pending();
        let losses = match site {
            Site::Local { jobs } => Ok(local::run(&self.simulator, &pending, jobs, supervisor)),
            Site::Slurm => slurm::run(&self.simulator, &pending, &self.plan.slurm, &self.folder, supervisor),
        };
        let mut freshness = FreshnessCheck::new(&self.plan.folder, &self.digests);
        for point in pending.iter().filter(|_| matches!(site, Site::Slurm)) {
            if let Ok(mut verdict) = point.verdict()
                && verdict.dependencies.as_mut().is_some_and(|record| freshness.adopt(record, self.started))
            {
                point.store(&verdict)?;
            }
        }
        let records =
            table::collect(&self.plan, &self.cells, losses.as_ref().unwrap_or(&Losses::new()), &mut freshness);
        let summary = self.publish(&records)?;
        losses.map(|_| summary)
    }

    fn publish(&self, records: &[Record]) -> Result<Summary> {
        let (table, page) = (self.folder.join(folder::TABLE), self.folder.join(folder::PAGE));
        write_whole(&table, |output| table::write(&self.plan, records, output)).map_err(at(&table))?;
        let (totals, speedups) = (self.folder.join(folder::TOTALS), Speedups::new(&self.plan, records));
        write_whole(&totals, |output| totals::write(&self.plan, records, &speedups, output)).map_err(at(&totals))?;
        let mut empty_plots = Vec::new();
        write_whole(&page, |output| {
            page::write(&self.plan, records, &speedups, output).map(|empty| empty_plots = empty)
        })
        .map_err(at(&page))?;
        let failures = records.iter().filter_map(|record| record.describe_failure(&self.plan)).collect();
        let is_lacking =
            |name: &str, record: &Record| record.problem.is_none() && record.printed.iter().all(|it| it.0 != name);
        let unprinted = self.plan.printed.iter().filter_map(|(name, _)| {
            let count = records.iter().filter(|record| is_lacking(name, record)).count();
            (count > 0).then(|| format!("{count} points printed no number that fits the pattern of `{name}`"))
        });
        let warnings =
            unprinted.chain(speedups.complaint(&self.plan, records)).chain(distinct_warnings(records)).collect();
        Ok(Summary { failures, warnings, empty_plots, table, page })
    }
}

/// The points of `cells`, each once. Two cells share one if their settings are the same but for their spelling.
fn points(cells: &[Cell]) -> impl Iterator<Item = &Point> {
    let mut seen = BTreeSet::new();
    cells
        .iter()
        .filter_map(|cell| cell.point.as_ref().ok())
        .filter(move |point| seen.insert(point.folder().as_os_str()))
}

fn distinct_warnings(records: &[Record]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    records.iter().flat_map(|record| &record.warnings).filter(|warning| seen.insert(*warning)).cloned().collect()
}

/// Why a worker failed: the last error in its log, such as Slurm's about a time limit, or else the last line.
fn last_error(log: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(log).ok()?).into_owned();
    let line = text.lines().rfind(|line| line.contains("error: ")).or(text.trim_end().lines().next_back())?;
    Some(line.trim_start_matches("m2s-rs: ").to_owned())
}
