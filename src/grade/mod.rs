//! Grading: builds each submission into a lab's own program, runs that confined, and holds it to the requirements.
//!
//! Nothing that a submission says about itself is believed. Its result is judged by the lab's program, and its numbers
//! come from that program and from the simulator's statistics. Every step is a process of its own, so one
//! submission's failure touches no other.

mod build;
mod lab;
mod measure;
mod report;
mod requirement;
mod run;
mod workspace;

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use build::Builder;
use encoding_rs::UTF_8;
pub use lab::Lab;
pub use report::{Grade, write_csv};
use requirement::Mark;
use run::Key;
use workspace::Workspace;

use crate::confine::{Rights, Rules};
use crate::files::{MAX_TEXT_MIB, private_folders, read_at_most};
use crate::sweep::Supervisor;

/// Why no submission can be graded.
#[derive(Debug, thiserror::Error)]
pub enum GradeError {
    #[error("{} is not a lab's folder, since it has no lab.toml", .0.display())]
    NoLab(PathBuf),
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error("{} lies among the system's programs, where submissions could read it; copy it elsewhere", .0.display())]
    Exposed(PathBuf),
    #[error("cannot prepare a temporary folder: {0}")]
    Scratch(#[from] io::Error),
}

/// Why a submission's numbers were not reached.
#[derive(Debug)]
enum Setback {
    /// The fault is the submission's. `log` is what the compiler or the simulator said.
    Failed { reason: String, log: String },
    /// The fault is the machine's or the lab's, so it says nothing about the submission.
    Unjudged(String),
}

impl Setback {
    fn failed(reason: impl Display, log: String) -> Self {
        Self::Failed { reason: reason.to_string(), log }
    }

    fn plain(reason: impl Display) -> Self {
        Self::failed(reason, String::new())
    }
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Unjudged(error.to_string())
    }
}

/// Grades `submissions`, `jobs` at a time. `seed` chooses the inputs. The grades come in the same order; there are none
/// for those that had not begun when the supervisor stopped.
pub fn grade<'a>(
    lab: &'a Lab,
    submissions: &'a [PathBuf],
    seed: u32,
    jobs: NonZeroUsize,
    supervisor: &dyn Supervisor,
) -> Result<Vec<Grade<'a>>, GradeError> {
    let (scratch, simulator, key) = (private_folders().tempdir()?, std::env::current_exe()?, Key::random());
    let root = scratch.path().canonicalize()?;
    if Rules::new(&root)?.rights(&lab.folder) >= Rights::Read {
        return Err(GradeError::Exposed(lab.folder.clone()));
    }
    let workspace = |folder: PathBuf| Workspace { lab, simulator: &simulator, folder, supervisor };
    let builder = build::prepare(&workspace(root.clone()), &[key.definition(), format!("-DLAB_SEED={seed}u")]);
    let builder = builder.map_err(|setback| {
        let problem = match setback {
            Setback::Failed { reason, log } => format!("{reason}\n{log}").trim_end().into(),
            Setback::Unjudged(cause) => cause,
        };
        GradeError::Invalid { path: lab.folder.join(&lab.main), problem }
    })?;

    let grades: Vec<OnceLock<Grade>> = submissions.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while !supervisor.is_stopping() {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(submission) = submissions.get(number) else { break };
            // A program can see its folder's name, so all have the same length.
            let workspace = workspace(root.join(format!("{number:07}")));
            _ = grades[number].set(Grade::new(lab, submission, judge(&workspace, &*builder, &key, submission)));
            _ = fs::remove_dir_all(&workspace.folder);
            supervisor.advance(1);
        }
    };
    std::thread::scope(|scope| (0..jobs.get().min(submissions.len())).for_each(|_| _ = scope.spawn(work)));
    Ok(grades.into_iter().filter_map(OnceLock::into_inner).collect())
}

fn judge(workspace: &Workspace, builder: &dyn Builder, key: &Key, submission: &Path) -> Result<Vec<Mark>, Setback> {
    let built = builder.build(workspace, &read(workspace.lab, submission)?)?;
    let runs = (0..workspace.lab.runs.len()).map(|number| run::measure(workspace, &built, number, key));
    let runs = runs.collect::<Result<Vec<_>, _>>()?;
    Ok(workspace.lab.requirements.iter().map(|requirement| requirement.mark(&runs)).collect())
}

/// The text of a submission. Bytes that are not UTF-8, as in a comment in Latin-1, do no harm.
fn read(lab: &Lab, submission: &Path) -> Result<String, Setback> {
    let file = if submission.is_dir() { submission.join(lab.starter()) } else { submission.to_owned() };
    // A link from a student's archive could lead to the solution.
    match file.symlink_metadata() {
        Ok(kind) if kind.is_file() => {}
        Ok(_) => return Err(Setback::plain("it is a link or a device, not a plain file")),
        Err(_) if submission.is_dir() => return Err(Setback::plain(format!("it has no {}", lab.starter().display()))),
        Err(error) => return Err(error.into()),
    }
    match read_at_most(&file, MAX_TEXT_MIB) {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(Setback::plain(error)),
        bytes => Ok(UTF_8.decode(&bytes?).0.into_owned()),
    }
}
