//! A plan file, as users write it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use super::printed::Pattern;
use super::speedup::Baseline;
use super::{FORMAT, Result, SweepError, at};
use crate::config::Config;
use crate::files::read_text;
use crate::files::toml::{Word, Words, dotted, explain, items, parse};
use crate::observe::statistics::Mode;

/// More points than this come from a mistake.
const MOST_POINTS: usize = 1_000_000;
const SEED_KEY: &str = "gpu.arbitration_seed";

/// What to run, and over which values. Paths are relative to the plan's folder, where every point also runs.
#[derive(Debug)]
pub struct Plan {
    pub(super) name: String,
    pub(super) path: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) programs: Vec<Program>,
    pub(super) configs: Vec<String>,
    /// Each key of the configuration that is set, with its values. The arbitration seed comes last.
    pub(super) settings: Vec<(String, Vec<String>)>,
    pub(super) environment: BTreeMap<String, String>,
    pub(super) run: RunOptions,
    /// The columns that the page plots.
    pub(super) plots: Vec<String>,
    /// The columns that are taken from the programs' output.
    pub(super) printed: Vec<(String, Pattern)>,
    pub(super) baseline: Baseline,
    pub(super) slurm: SlurmOptions,
}

#[derive(Debug)]
pub struct Program {
    pub path: String,
    /// The argument lists to run it with.
    pub arguments: Vec<Vec<String>>,
    /// Options for `m2s-rs cc`, if it is a source file.
    pub build: Vec<String>,
    /// Further files that it depends on. When one changes, its points run again.
    pub inputs: Vec<String>,
    pub stdin: Option<String>,
    /// As for `m2s-rs run --replace-kernels`.
    pub replace_kernels: Option<String>,
}

/// The options of `m2s-rs run` that are the same for every point.
#[derive(Clone, Debug, serde::Serialize, Deserialize)]
pub struct RunOptions {
    pub mode: Mode,
    pub max_cycles: Option<u64>,
    pub max_instructions: Option<u64>,
    pub max_warp_instructions: Option<u64>,
    pub timeout_seconds: Option<u64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlurmOptions {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub time: Option<Word>,
    pub memory: Option<Word>,
    /// The most tasks that run at once.
    pub max_tasks: Option<NonZeroUsize>,
    pub points_per_task: Option<NonZeroUsize>,
    /// How long a result may take to appear here after its task has ended.
    pub file_wait_seconds: Option<u64>,
    /// How long the controller may be silent, or the queue full.
    pub controller_wait_seconds: Option<u64>,
    /// Further options for sbatch.
    #[serde(default)]
    pub options: Vec<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct ArgumentLists(Vec<Vec<String>>);

impl TryFrom<Value> for ArgumentLists {
    type Error = String;

    fn try_from(value: Value) -> std::result::Result<Self, String> {
        items(value)
            .into_iter()
            .map(|item| Ok(Words::try_from(item)?.0))
            .collect::<std::result::Result<_, _>>()
            .map(Self)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    format: Option<u32>,
    programs: Value,
    args: Option<ArgumentLists>,
    configs: Option<Words>,
    mode: Option<String>,
    max_cycles: Option<u64>,
    max_instructions: Option<u64>,
    max_warp_instructions: Option<u64>,
    timeout_seconds: Option<u64>,
    plots: Option<Words>,
    seeds: Option<Value>,
    speedup_of: Option<String>,
    baseline: Option<Value>,
    #[serde(default)]
    printed: BTreeMap<String, String>,
    #[serde(default)]
    set: Table,
    #[serde(default)]
    env: BTreeMap<String, Word>,
    #[serde(default)]
    slurm: SlurmOptions,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProgramEntry {
    path: String,
    args: Option<ArgumentLists>,
    #[serde(default)]
    build: Words,
    #[serde(default)]
    inputs: Words,
    stdin: Option<String>,
    replace_kernels: Option<String>,
}

impl Plan {
    /// Reads a plan, which may set any key that `known` has.
    pub fn load(path: &Path, known: &Config) -> Result<Self> {
        let text = read_text(path).map_err(at(path))?;
        let plan = Self::parse(&text, &std::path::absolute(path).map_err(at(path))?, known);
        let plan = plan.map_err(|problem| SweepError::Invalid { path: path.to_owned(), problem })?;
        Ok(Self { folder: plan.folder.canonicalize().map_err(at(path))?, ..plan })
    }

    fn parse(text: &str, path: &Path, known: &Config) -> std::result::Result<Self, String> {
        let file: PlanFile = parse(text)?;
        if let Some(format) = file.format.filter(|format| *format != FORMAT) {
            return Err(format!("this plan has format {format}, and this release of m2s-rs reads format {FORMAT}"));
        }
        let mode = match file.mode.map(|mode| mode.to_lowercase()).as_deref() {
            None | Some("timing") => Mode::Timing,
            Some("sampled") => Mode::Sampled,
            Some("functional") => Mode::Functional,
            Some(other) => return Err(format!("mode is `{other}`; the choices are timing, sampled and functional")),
        };
        let common_arguments = file.args.map_or(vec![Vec::new()], |lists| lists.0);
        let programs = items(file.programs).into_iter().map(|entry| program(entry, &common_arguments));
        let default_plot = if mode == Mode::Functional { "warp_instructions" } else { "cycles" };
        let mut plan = Self {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            path: path.to_owned(),
            folder: path.parent().unwrap_or(path).to_owned(),
            programs: programs.collect::<std::result::Result<_, _>>()?,
            configs: file.configs.map_or(vec!["k20c".into()], |names| names.0),
            settings: Vec::new(),
            environment: file.env.into_iter().map(|(name, value)| (name, value.0)).collect(),
            run: RunOptions {
                mode,
                max_cycles: file.max_cycles,
                max_instructions: file.max_instructions,
                max_warp_instructions: file.max_warp_instructions,
                timeout_seconds: file.timeout_seconds,
            },
            plots: file.plots.map_or(vec![default_plot.into()], |names| names.0),
            printed: file.printed.into_iter().map(printed_column).collect::<std::result::Result<_, _>>()?,
            baseline: Baseline { column: file.speedup_of.unwrap_or("time_us".into()), ..Baseline::default() },
            slurm: file.slurm,
        };
        plan.add_settings(file.set, known)?;
        file.seeds.map_or(Ok(()), |count| plan.add_seeds(&count))?;
        plan.settings.sort_by_key(|(key, _)| key.eq_ignore_ascii_case(SEED_KEY));
        file.baseline.map_or(Ok(()), |baseline| plan.add_baseline(baseline))?;
        plan.check_size()?;
        Ok(plan)
    }

    fn add_settings(&mut self, table: Table, known: &Config) -> std::result::Result<(), String> {
        for (key, value) in dotted(table) {
            known.get(&key).map_err(|error| error.to_string())?;
            if self.settings.iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(&key)) {
                return Err(format!("{key} is set twice"));
            }
            let values = Words::try_from(value).map_err(|problem| format!("{key}: {problem}"))?;
            self.settings.push((key, values.0));
        }
        Ok(())
    }

    fn add_baseline(&mut self, baseline: Value) -> std::result::Result<(), String> {
        let Value::Table(table) = baseline else {
            return Err(r#"baseline must name an axis and its value, as in baseline = { config = "k20c" }"#.into());
        };
        for (name, value) in dotted(table) {
            let axis = self.axes().position(|axis| axis.eq_ignore_ascii_case(&name));
            let axis = axis.ok_or_else(|| {
                format!("baseline: the plan has no axis {name}, only {}", Vec::from_iter(self.axes()).join(", "))
            })?;
            self.baseline
                .values
                .insert(axis, Word::try_from(value).map_err(|problem| format!("baseline: {name}: {problem}"))?.0);
        }
        Ok(())
    }

    /// `seeds = 3` stands for `gpu.arbitration_seed = [0, 1, 2]`.
    fn add_seeds(&mut self, count: &Value) -> std::result::Result<(), String> {
        let Some(count) = count.as_integer().filter(|count| (1..=MOST_POINTS as i64).contains(count)) else {
            return Err(format!(
                "seeds is {count}, but must be a count from 1 to {MOST_POINTS}; to choose the seeds, set {SEED_KEY}"
            ));
        };
        if self.settings.iter().any(|(key, _)| key.eq_ignore_ascii_case(SEED_KEY)) {
            return Err(format!("the plan has both seeds and {SEED_KEY}; keep one of them"));
        }
        self.settings.push((SEED_KEY.into(), (0..count).map(|seed| seed.to_string()).collect()));
        Ok(())
    }

    fn check_size(&self) -> std::result::Result<(), String> {
        let mut lists = vec![("programs", self.programs.len()), ("configs", self.configs.len())];
        lists.extend(self.programs.iter().map(|program| ("args", program.arguments.len())));
        lists.extend(self.settings.iter().map(|(key, values)| (key.as_str(), values.len())));
        if let Some((name, _)) = lists.iter().find(|(_, length)| *length == 0) {
            return Err(format!("{name} is an empty list, so there is nothing to run"));
        }
        let runs: usize = self.programs.iter().map(|program| program.arguments.len()).sum();
        let factors = self.settings.iter().map(|(_, values)| values.len()).chain([self.configs.len()]);
        if factors.fold(runs, usize::saturating_mul) > MOST_POINTS {
            return Err(format!("the plan has more than {MOST_POINTS} points"));
        }
        Ok(())
    }

    /// The folder that the plan's paths are relative to.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How many arbitration seeds each point is repeated with, if the plan sets any. Repeats follow each other.
    pub(super) fn seeds(&self) -> Option<usize> {
        self.settings.last().filter(|(key, _)| key.eq_ignore_ascii_case(SEED_KEY)).map(|(_, seeds)| seeds.len())
    }

    /// The plan's own file, and all that it says which may be the name of one.
    pub(super) fn named_files(&self) -> impl Iterator<Item = &Path> {
        let of_programs = self.programs.iter().flat_map(|program| {
            let words = program.arguments.iter().flatten().chain(&program.build);
            words.chain(&program.inputs).chain(&program.stdin).chain(&program.replace_kernels).chain([&program.path])
        });
        of_programs.chain(&self.configs).map(Path::new).chain([self.path.as_path()])
    }

    /// The names of the coordinates that tell points apart.
    pub(super) fn axes(&self) -> impl Iterator<Item = &str> {
        ["program", "args", "config"].into_iter().chain(self.settings.iter().map(|(key, _)| key.as_str()))
    }
}

/// With its prefix, the column cannot take the place of one of the simulator's.
fn printed_column((name, pattern): (String, String)) -> std::result::Result<(String, Pattern), String> {
    Ok((format!("printed_{name}"), Pattern::parse(&pattern).map_err(|problem| format!("printed.{name}: {problem}"))?))
}

fn program(entry: Value, common_arguments: &[Vec<String>]) -> std::result::Result<Program, String> {
    let entry = match entry {
        Value::String(path) => ProgramEntry { path, ..ProgramEntry::default() },
        table => table.try_into().map_err(|error| format!("programs: {}", explain(&error)))?,
    };
    Ok(Program {
        path: entry.path,
        arguments: entry.args.map_or_else(|| common_arguments.to_vec(), |lists| lists.0),
        build: entry.build.0,
        inputs: entry.inputs.0,
        stdin: entry.stdin,
        replace_kernels: entry.replace_kernels,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Damage, for_any};

    const PLAN: &str = r#"
        programs = ["a.cu", { path = "b", args = [["x y", 2]] }]
        args = [1, "two words"]
        [set]
        gpu.sm_count = [1, 2]
        "l2.size" = "640KiB"
    "#;

    fn parse(text: &str) -> std::result::Result<Plan, String> {
        Plan::parse(text, Path::new("/plans/plan.toml"), &Config::default())
    }

    #[test]
    fn a_lone_value_is_a_list_of_one_and_is_never_split() {
        let plan = parse(PLAN).unwrap();
        assert_eq!(plan.programs[0].arguments, [["1"], ["two words"]]);
        assert_eq!(plan.programs[1].arguments, [["x y", "2"]]);
        assert_eq!(plan.axes().collect::<Vec<_>>(), ["program", "args", "config", "gpu.sm_count", "l2.size"]);
        assert_eq!(parse("programs = 'a.cu'\nargs = 5").unwrap().programs[0].arguments, [["5"]]);
    }

    #[test]
    fn mistakes_are_named() {
        for (from, to, expected) in [
            ("sm_count", "sm_cuont", "gpu.sm_count"),
            ("[1, 2]", "[]", "gpu.sm_count is an empty list"),
            ("args = [1", "Arg = [1", "did you mean `args`?"),
            ("path =", "file =", "unknown field `file`"),
            ("path =", "paht =", "did you mean `path`?"),
            ("programs", "seeds = [1, 2]\nprograms", "to choose the seeds, set gpu.arbitration_seed"),
            ("args = [1", "args =\u{a0}[1", "no-break"),
            ("programs", "seeds = 0\nprograms", "seeds is 0"),
            ("[set]", "seeds = 2\n[set]\ngpu.arbitration_seed = 1", "both seeds and"),
            ("programs", "baseline.l1.size = 0\nprograms", "no axis l1.size, only program, args, config, gpu.sm_count"),
            ("programs", "baseline = 'k20c'\nprograms", "as in baseline = { config"),
            ("programs", "printed.time = 'Time:'\nprograms", "printed.time: write {} once"),
            ("programs", "format = 9\nprograms", "format 9"),
        ] {
            let problem = parse(&PLAN.replace(from, to)).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }

    #[test]
    fn a_damaged_plan_is_refused_or_has_points() {
        let whole = format!("format = 1\nmode = 'timing'\nplots = 'ipc'{PLAN}[env]\nA = 1\n[slurm]\nmax_tasks = 2\n");
        for_any(256, Damage::text(), |damage| match parse(&String::from_utf8_lossy(&damage.done_to(&whole))) {
            Ok(plan) => assert!(plan.programs.iter().all(|program| !program.arguments.is_empty())),
            Err(problem) => assert!(!problem.is_empty()),
        });
    }
}
