//! Expands a plan into its points.

use std::fs;
use std::path::Path;

use super::digests::Digests;
use super::plan::{Plan, Program};
use super::point::{Job, Point};
use super::programs::{Executable, Store};
use super::{FORMAT, Result, at};
use crate::config::Config;
use crate::gpu::Policies;
use crate::toolchain::digest;

/// One combination of the plan's values.
pub struct Cell {
    /// Its value on each of the plan's axes.
    pub coordinates: Vec<String>,
    /// The point to run, or why there can be none.
    pub point: std::result::Result<Point, String>,
}

/// A plan whose programs are built and whose cards are read.
pub struct Grid<'a> {
    plan: &'a Plan,
    results: &'a Path,
    version: String,
    cards: Vec<Config>,
    executables: Vec<std::result::Result<Executable, String>>,
}

/// Where a cell is in the grid.
struct Position<'a> {
    program: &'a Program,
    executable: &'a std::result::Result<Executable, String>,
    arguments: &'a [String],
    /// The number of the combination of a card and settings.
    variant: usize,
}

impl<'a> Grid<'a> {
    pub fn new(plan: &'a Plan, results: &'a Path, digests: &Digests, policies: &Policies) -> Result<Self> {
        let version = digests.of_simulator().map_err(at(Path::new("m2s-rs")))?;
        let cards =
            plan.configs.iter().map(|name| policies.load_config(name)).collect::<std::result::Result<Vec<_>, _>>()?;
        let store = Store { folder: results.join("programs"), home: &plan.folder, digests, version: &version };
        fs::create_dir_all(&store.folder).map_err(at(&store.folder))?;
        let executables = plan.programs.iter().map(|program| store.prepare(program)).collect();
        Ok(Self { plan, results, version, cards, executables })
    }

    /// All cells, with the last axis varying fastest.
    pub fn cells(&self) -> Vec<Cell> {
        let cell = |position: Position| {
            let (settings, config) = self.variant(position.variant);
            let point = position.executable.as_ref().map_err(String::clone).and_then(|executable| {
                let key = key(&self.job(&position, executable), executable, &config?);
                Ok(Point::at(self.results.join("points").join(key)))
            });
            let arguments = shlex::try_join(position.arguments.iter().map(String::as_str)).unwrap_or_default();
            Cell { coordinates: [&[label(self.plan, position.program), arguments], &settings[..]].concat(), point }
        };
        self.positions().map(cell).collect()
    }

    /// Tells the folder of each point that has no result what to run.
    pub fn write_jobs(&self, cells: &[Cell]) -> Result<()> {
        for (position, cell) in self.positions().zip(cells) {
            if let (Ok(point), Ok(executable)) = (&cell.point, position.executable)
                && !point.is_done()
                && let (_, Ok(config)) = self.variant(position.variant)
            {
                point.assign(&self.job(&position, executable), &config)?;
            }
        }
        Ok(())
    }

    fn positions(&self) -> impl Iterator<Item = Position<'_>> {
        let variants = self.cards.len() * self.variants_per_card();
        self.plan.programs.iter().zip(&self.executables).flat_map(move |(program, executable)| {
            program.arguments.iter().flat_map(move |arguments| {
                (0..variants).map(move |variant| Position { program, executable, arguments, variant })
            })
        })
    }

    fn variants_per_card(&self) -> usize {
        self.plan.settings.iter().map(|(_, values)| values.len()).product()
    }

    /// The name of a card and the values of the settings, and the configuration that they make. Configurations are
    /// too large to keep them all.
    fn variant(&self, number: usize) -> (Vec<String>, std::result::Result<Config, String>) {
        let (plan, mut stride) = (self.plan, self.variants_per_card());
        let card = number / stride;
        let mut coordinates = vec![plan.configs[card].clone()];
        for (_, values) in &plan.settings {
            stride /= values.len();
            coordinates.push(values[number / stride % values.len()].clone());
        }
        let mut config = self.cards[card].clone();
        let set = plan.settings.iter().zip(&coordinates[1..]).try_for_each(|((key, _), value)| config.set(key, value));
        (coordinates, set.and_then(|()| config.validate()).map(|()| config).map_err(|error| error.to_string()))
    }

    fn job(&self, position: &Position, executable: &Executable) -> Job {
        Job {
            format: FORMAT,
            simulator: Some(self.version.clone()),
            executable: executable.path.clone(),
            place: executable.place.clone(),
            origin: Some(executable.origin.clone()),
            name: Path::new(&position.program.path).file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            arguments: position.arguments.to_vec(),
            environment: self.plan.environment.clone(),
            directory: self.plan.folder.clone(),
            stdin: position.program.stdin.clone(),
            replace_kernels: position.program.replace_kernels.clone(),
            run: self.plan.run.clone(),
        }
    }
}

/// What the table calls a program. Its standard input is named if nothing else tells it from another.
fn label(plan: &Plan, program: &Program) -> String {
    let is_twin = |other: &Program| {
        (&other.path, &other.build) == (&program.path, &program.build) && other.stdin != program.stdin
    };
    let stdin = program.stdin.as_ref().filter(|_| plan.programs.iter().any(is_twin)).map(|file| format!("< {file}"));
    let kernels = program.replace_kernels.as_ref().map(|file| format!("with {file}"));
    [std::slice::from_ref(&program.path), &program.build[..], kernels.as_slice(), stdin.as_slice()].concat().join(" ")
}

/// A digest of all that is known to change a result before the point runs.
fn key(job: &Job, executable: &Executable, config: &Config) -> String {
    let limits = (job.run.max_cycles, job.run.max_instructions, job.run.max_warp_instructions);
    let identity = (&executable.identity, &job.name, &job.arguments, &job.environment, config, job.run.mode, limits);
    digest([serde_json::json!(identity).to_string().as_bytes()])
}
