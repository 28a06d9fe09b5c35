//! `m2s-rs grade`.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};

use clap::ValueHint;

use super::batch::{User, jobs};
use super::failure::{Failure, Outcome};
use super::output::{check_destination, print, say};
use crate::files::{OutputKind, write_whole};
use crate::grade::{self, Grade, Lab};
use crate::machine::SIMULATOR_ERROR;

const EXAMPLES: &str = "\
Examples:
  m2s-rs grade .                                          check your own work, in a lab's folder
  m2s-rs grade 1-coalescing handed-in/*.cu -o grades.csv  grade a class

Exit status: 0 when every submission passed, 1 when some did not, 125 when some could not be graded.";

/// Build, run and judge submissions for a lab
///
/// The lab's own program and inputs drive the student's part, confined and with the checker on.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The lab's folder, which holds its lab.toml
    #[arg(value_hint = ValueHint::DirPath)]
    lab: PathBuf,
    /// Files, or folders that each hold one with the starter's name [default: the starter in LAB]
    #[arg(value_name = "FILE")]
    submissions: Vec<PathBuf>,
    /// Write a row for each submission; for a single one, a name that ends in .json gets Gradescope's results
    #[arg(long, short, value_name = "GRADES.csv")]
    output: Option<PathBuf>,
    /// Write Gradescope's results for each submission, as DIR/FILE/results.json
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    gradescope: Option<PathBuf>,
    /// Choose other inputs than those that students have seen
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// Submissions to grade at once [default: the cores available]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn run(args: &Args) -> Outcome {
    let lab = Lab::load(&args.lab)?;
    let own = [args.lab.join(lab.starter())];
    let submissions = if args.submissions.is_empty() { &own } else { &args.submissions[..] };
    let Destinations { table, results } = Destinations::claim(args, submissions)?;

    let user = User::new(submissions.len(), "submissions")?;
    let grades = grade::grade(&lab, submissions, args.seed, jobs(args.jobs), &user);
    if let Some(signal) = user.finish() {
        return Err(Failure::interrupted(signal));
    }
    let grades = grades?;
    table.map_or(Ok(()), |path| write_whole(path, |out| grade::write_csv(&grades, out)).map_err(Failure::at(path)))?;
    for (number, path) in results.iter().filter(|(number, _)| grades[*number].score().is_some()) {
        write_whole(path, |output| grades[*number].write_results(output)).map_err(Failure::at(path))?;
    }

    let passed = grades.iter().filter(|grade| grade.passed()).count();
    let unjudged = grades.iter().filter(|grade| grade.score().is_none()).count();
    // The grades are saved, so a reader that leaves early does not change the status.
    _ = print(if let [only] = &grades[..] { only.details() } else { grades.iter().map(Grade::summary).collect() });
    if grades.len() > 1 {
        let rest = if unjudged > 0 { format!(", and {unjudged} could not be graded") } else { String::new() };
        say(format_args!("{passed} of {} passed{rest}", grades.len()));
    }
    Ok(if unjudged > 0 { SIMULATOR_ERROR } else { u8::from(passed < grades.len()) })
}

/// The files to write.
struct Destinations<'a> {
    table: Option<&'a Path>,
    /// Gradescope's, each with the number of its submission.
    results: Vec<(usize, PathBuf)>,
}

impl<'a> Destinations<'a> {
    /// Fails before any work is done if a file could not be saved.
    fn claim(args: &'a Args, submissions: &[PathBuf]) -> Result<Self, Failure> {
        let is_json = |path: &&Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let output = args.output.as_deref();
        let mut results = Vec::from_iter(output.filter(is_json).map(|path| (0, path.to_owned())));
        if !results.is_empty() && submissions.len() > 1 {
            return Err(Failure::new(
                "Gradescope's results are those of one submission; for several, use --gradescope DIR",
            ));
        }
        let mut names = BTreeSet::new();
        for (number, submission) in submissions.iter().enumerate() {
            let Some(root) = &args.gradescope else { break };
            let below: PathBuf = submission.components().filter(|part| matches!(part, Component::Normal(_))).collect();
            let folder = root.join(below);
            if !names.insert(folder.clone()) {
                return Err(Failure::at(&folder)("two submissions would have their results here"));
            }
            fs::create_dir_all(&folder).map_err(Failure::at(&folder))?;
            results.push((number, folder.join("results.json")));
        }
        output.map_or(Ok(()), |path| check_destination(path, OutputKind::Grades, submissions))?;
        results.iter().try_for_each(|(number, path)| {
            check_destination(path, OutputKind::Grades, &submissions[*number..=*number])
        })?;
        Ok(Self { table: output.filter(|path| !is_json(path)), results })
    }
}
