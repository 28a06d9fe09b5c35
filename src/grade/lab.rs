//! A lab's `lab.toml`: what students hand in, how it is run, and what it must reach.

use std::num::NonZeroU64;
use std::path::{Component, Path, PathBuf};

use clap::ValueEnum;
use serde::Deserialize;
use toml::Table;

use super::GradeError;
use super::requirement::{Requirement, RequirementEntry};
use crate::check::Check;
use crate::config::{Config, ConfigError};
use crate::files::read_text;
use crate::files::toml::{Word, Words, dotted, parse};

const FILE: &str = "lab.toml";
/// The version of that file.
const FORMAT: u32 = 1;

/// A lab. Its paths are relative to its folder.
#[derive(Debug)]
pub struct Lab {
    pub(super) folder: PathBuf,
    /// The file that students start from. Its extension gives the language of all submissions.
    pub(super) starter: PathBuf,
    /// The lab's own program, which drives the student's part.
    pub(super) main: PathBuf,
    /// All of the lab that a submission's build can read.
    pub(super) files: Vec<PathBuf>,
    /// Options for `m2s-rs cc`.
    pub(super) build: Vec<String>,
    pub(super) part: Part,
    pub(super) limits: Limits,
    pub(super) runs: Vec<Run>,
    pub(super) requirements: Vec<Requirement>,
}

/// What is taken from a submission.
#[derive(Debug)]
pub enum Part {
    /// The kernel of this name.
    Kernel(String),
    /// The host function of this name, with all that it calls.
    Function(String),
    /// The type `Mine`, for this field of `Policies`.
    Policy(String),
}

/// The limits of each run.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub instructions: NonZeroU64,
    pub warp_instructions: NonZeroU64,
    pub cycles: NonZeroU64,
    /// The host's time, for each step of the build too. It alone depends on the machine, so it is the last resort.
    pub seconds: NonZeroU64,
    pub processes: NonZeroU64,
    pub memory: Word,
    pub output: Word,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU64::new(count).unwrap_or(NonZeroU64::MIN);
        Self {
            instructions: count(200_000_000),
            warp_instructions: count(10_000_000),
            cycles: count(10_000_000),
            seconds: count(300),
            processes: count(16),
            memory: Word("1GiB".into()),
            output: Word("1MiB".into()),
        }
    }
}

/// One run of the lab's program.
#[derive(Debug)]
pub struct Run {
    /// Empty if the lab gives none.
    pub name: String,
    /// Options for `m2s-rs run`.
    pub options: Vec<String>,
    pub arguments: Vec<String>,
    /// The card, with the run's settings.
    pub config: Config,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LabFile {
    format: Option<u32>,
    starter: PathBuf,
    main: PathBuf,
    #[serde(default)]
    files: Words,
    #[serde(default)]
    build: Words,
    kernel: Option<String>,
    function: Option<String>,
    policy: Option<String>,
    checks: Option<Words>,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    run: Vec<RunEntry>,
    #[serde(default)]
    require: Vec<RequirementEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RunEntry {
    name: String,
    args: Words,
    config: Option<String>,
    set: Table,
    options: Words,
}

impl Lab {
    /// Reads the lab in `folder`.
    pub fn load(folder: &Path) -> Result<Self, GradeError> {
        let path = folder.join(FILE);
        let invalid = |problem: String| GradeError::Invalid { path: path.clone(), problem };
        if !path.exists() {
            return Err(GradeError::NoLab(folder.to_owned()));
        }
        let text = read_text(&path).map_err(|error| invalid(error.to_string()))?;
        let folder = folder.canonicalize().map_err(|error| invalid(error.to_string()))?;
        let lab = Self::parse(&text, folder).map_err(invalid)?;
        if let Some(missing) = lab.files.iter().chain([&lab.main]).find(|file| !lab.folder.join(file).is_file()) {
            return Err(invalid(format!("there is no file {}", missing.display())));
        }
        Ok(lab)
    }

    fn parse(text: &str, folder: PathBuf) -> Result<Self, String> {
        let file: LabFile = parse(text)?;
        if let Some(format) = file.format.filter(|format| *format != FORMAT) {
            return Err(format!("this lab has format {format}, and this release of m2s-rs reads format {FORMAT}"));
        }
        let part = match (file.kernel, file.function, file.policy) {
            (Some(name), None, None) => Part::Kernel(name),
            (None, Some(name), None) => Part::Function(name),
            (None, None, Some(field)) => Part::Policy(field),
            _ => return Err("say what students write with exactly one of `kernel`, `function` and `policy`".into()),
        };
        let files: Vec<PathBuf> = file.files.0.into_iter().map(PathBuf::from).collect();
        if let Some(far) = files.iter().find(|path| !is_near(path)) {
            return Err(format!("files: {} must lie in the lab's folder or in the one above", far.display()));
        }
        let check = check_option(file.checks)?;
        let entries = if file.run.is_empty() { vec![RunEntry::default()] } else { file.run };
        let mut runs: Vec<Run> = Vec::new();
        for entry in entries {
            if runs.iter().any(|earlier| earlier.name == entry.name) {
                return Err(format!("two runs have the name `{}`; give each its own", entry.name));
            }
            runs.push(entry.resolve(&folder, check.as_deref())?);
        }
        let names: Vec<&str> = runs.iter().map(|run| run.name.as_str()).collect();
        let mut requirements: Vec<Requirement> = Vec::new();
        for entry in file.require {
            let requirement = entry.resolve(&names)?;
            if requirements.iter().any(|earlier| earlier.what == requirement.what) {
                return Err(format!("two requirements are called `{}`", requirement.what));
            }
            requirements.push(requirement);
        }
        let LabFile { starter, main, build, limits, .. } = file;
        Ok(Self { folder, starter, main, files, build: build.0, part, limits, runs, requirements })
    }

    /// The file that is graded when a submission is a folder.
    pub fn starter(&self) -> &Path {
        self.starter.file_name().map_or(&self.starter, Path::new)
    }

    /// The points for a submission that passes. A lab without requirements gives one for the right result.
    pub(super) fn points(&self) -> f64 {
        self.requirements.iter().map(|requirement| requirement.points).reduce(|a, b| a + b).unwrap_or(1.0)
    }
}

impl RunEntry {
    fn resolve(self, folder: &Path, check: Option<&str>) -> Result<Run, String> {
        let mut settings = Vec::new();
        for (key, value) in dotted(self.set) {
            settings.push((Word::try_from(value).map_err(|problem| format!("{key}: {problem}"))?.0, key));
        }
        let card = self.config.unwrap_or("k20c".into());
        let is_preset = Config::presets().any(|preset| preset == card);
        let configure = || -> Result<Config, ConfigError> {
            let mut config = Config::load(if is_preset { card.into() } else { folder.join(card) })?;
            settings.iter().try_for_each(|(value, key)| config.set(key, value))?;
            config.validate().map(|()| config)
        };
        let options = check.map(String::from).into_iter().chain(self.options.0).collect();
        Ok(Run { name: self.name, options, arguments: self.args.0, config: configure().map_err(|it| it.to_string())? })
    }
}

/// The option that turns these checks on: all of them, unless the lab names some.
fn check_option(checks: Option<Words>) -> Result<Option<String>, String> {
    let Some(Words(names)) = checks else { return Ok(Some("--check".into())) };
    if let Some(unknown) = names.iter().find(|name| Check::from_str(name, true).is_err()) {
        let known = Check::value_variants().iter().filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
        return Err(format!("checks: there is no `{unknown}`; the choices are {}", Vec::from_iter(known).join(", ")));
    }
    Ok((!names.is_empty()).then(|| format!("--check={}", names.join(","))))
}

/// Whether a copy of this file, beside a copy of the lab's folder, stays inside the folder of a build.
fn is_near(path: &Path) -> bool {
    let below = path.strip_prefix("..").unwrap_or(path);
    below.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Damage, for_any};

    const LAB: &str = r#"
        starter = "a.cu"
        main = "main.cu"
        files = ["../lab.h"]
        kernel = "yours"
        [[run]]
        name = "small"
        set.l2.size = "640KiB"
        [[require]]
        what = "speed"
        value = "small/old.cycles"
        per = "yours.cycles"
        at_least = 2
    "#;

    #[test]
    fn mistakes_are_named() {
        assert!(Lab::parse(LAB, PathBuf::new()).is_ok());
        for (from, to, expected) in [
            ("at_least", "at_lest", "did you mean `at_least`?"),
            ("at_least = 2", "", "needs at_least or at_most"),
            ("at_least = 2", "at_least = 2\nat_most = 1", "no value can"),
            ("at_least = 2", "at_least = 2\npoints = -1", "points"),
            ("old.cycles", "old.cylces", "did you mean `cycles`?"),
            ("old.cycles", "cycles", "KERNEL.METRIC"),
            ("old.cycles", "total.ipc", "does not add up"),
            ("small/", "smal/", "did you mean `small`?"),
            ("l2.size", "l2.sise", "did you mean `l2.size`?"),
            ("640KiB", "big", "l2.size"),
            ("kernel =", "function = 'f'\nkernel =", "exactly one of"),
            ("kernel =", "checks = 'race'\nkernel =", "races"),
            ("kernel =", "format = 2\nkernel =", "format 2"),
            ("../lab.h", "../../lab.h", "must lie in"),
            ("../lab.h", "/etc/passwd", "must lie in"),
            ("[[require]]", "[[run]]\nname = 'small'\n[[require]]", "two runs"),
        ] {
            let problem = Lab::parse(&LAB.replace(from, to), PathBuf::new()).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }

    #[test]
    fn a_damaged_lab_is_refused_or_has_a_run() {
        for_any(128, Damage::text(), |damage| {
            match Lab::parse(&String::from_utf8_lossy(&damage.done_to(LAB)), PathBuf::new()) {
                Ok(lab) => assert!(!lab.runs.is_empty()),
                Err(problem) => assert!(!problem.is_empty()),
            }
        });
    }
}
