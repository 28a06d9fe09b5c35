//! Expands a plan into its points.

use std::fs;
use std::path::Path;

use super::plan::{Plan, Program};
use super::point::{Job, Point};
use super::programs::{self, Executable};
use super::{FORMAT, Result, at};
use crate::config::{Config, ConfigError};
use crate::toolchain::digest;

/// One combination of the plan's values.
pub struct Cell {
    /// Its value on each of the plan's axes.
    pub coordinates: Vec<String>,
    /// The point to run, or why there can be none.
    pub point: std::result::Result<Point, String>,
}

/// A configuration, with the name and the settings that made it.
struct Variant {
    coordinates: Vec<String>,
    config: std::result::Result<Config, String>,
}

/// All cells, with the last axis varying fastest. Each point's folder is made and told what to run.
pub fn lay_out(plan: &Plan, results: &Path, simulator: &Path) -> Result<Vec<Cell>> {
    // The executable itself is the version, since a student's policy changes results but no version number.
    let version = digest([fs::read(simulator).map_err(at(simulator))?.as_slice()]);
    let variants = variants(plan)?;
    let store = results.join("programs");
    fs::create_dir_all(&store).map_err(at(&store))?;

    let mut cells = Vec::new();
    for program in &plan.programs {
        let executable = programs::prepare(program, &store, &version);
        for arguments in &program.arguments {
            for variant in &variants {
                let point = match (&executable, &variant.config) {
                    (Ok(executable), Ok(config)) => Ok(point(plan, results, program, executable, arguments, config)?),
                    (Err(problem), _) | (_, Err(problem)) => Err(problem.clone()),
                };
                let label = [std::slice::from_ref(&program.path), &program.build[..]].concat().join(" ");
                let arguments = shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default();
                cells.push(Cell { coordinates: [&[label, arguments], &variant.coordinates[..]].concat(), point });
            }
        }
    }
    Ok(cells)
}

fn variants(plan: &Plan) -> Result<Vec<Variant>> {
    let mut variants = Vec::new();
    for name in &plan.configs {
        variants.push(Variant { coordinates: vec![name.clone()], config: Ok(Config::load(name)?) });
    }
    for (key, values) in &plan.settings {
        let with = |variant: &Variant, value: &String| Variant {
            coordinates: [&variant.coordinates[..], std::slice::from_ref(value)].concat(),
            config: changed(&variant.config, |config| config.set(key, value)),
        };
        variants = variants.iter().flat_map(|variant| values.iter().map(move |value| with(variant, value))).collect();
    }
    for variant in &mut variants {
        variant.config = changed(&variant.config, |config| config.validate());
    }
    Ok(variants)
}

fn changed(
    config: &std::result::Result<Config, String>,
    change: impl FnOnce(&mut Config) -> std::result::Result<(), ConfigError>,
) -> std::result::Result<Config, String> {
    let mut config = config.clone()?;
    change(&mut config).map_err(|error| error.to_string())?;
    Ok(config)
}

fn point(
    plan: &Plan,
    results: &Path,
    program: &Program,
    executable: &Executable,
    arguments: &[String],
    config: &Config,
) -> Result<Point> {
    let name = Path::new(&program.path).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let limits = (plan.run.max_cycles, plan.run.max_instructions);
    let identity = (&executable.identity, &name, arguments, &plan.environment, config, plan.run.mode, limits);
    let key = digest([serde_json::json!(identity).to_string().as_bytes()]);
    let job = Job {
        format: FORMAT,
        executable: executable.path.clone(),
        name,
        arguments: arguments.to_vec(),
        environment: plan.environment.clone(),
        directory: plan.folder.clone(),
        stdin: program.stdin.clone(),
        run: plan.run.clone(),
    };
    Point::create(results.join("points").join(key), &job, config)
}
