//! The labs, as `m2s-rs labs` writes them, and their grading.

mod copies;
mod cpu;
mod gpu;
mod grading;
mod sass;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

/// A row of the grades.
type Grade = BTreeMap<String, String>;

fn labs(options: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    finish(m2s().arg("labs").args(options).arg(folder.path())).success();
    folder
}

/// Grades these files, and checks that the exit status agrees with the rows.
fn grade(lab: &Path, submissions: &[PathBuf]) -> Vec<Grade> {
    let (mut command, scratch) = (m2s(), tempfile::tempdir().unwrap());
    with_built_library(&mut command, scratch.path());
    let table = scratch.path().join("grades.csv");
    let finished = finish(command.arg("grade").arg(lab).args(submissions).arg("-o").arg(&table));
    let rows = csv::Reader::from_path(&table).unwrap_or_else(|_| panic!("{finished:?}")).into_deserialize();
    let grades: Vec<Grade> = rows.map(Result::unwrap).collect();
    finished.expect_status(grades.iter().any(|grade| grade["passed"] != "true").into());
    grades
}

/// Puts a `cargo` on the PATH that answers with the library that these tests were built with. The real one would take
/// minutes to build another.
fn with_built_library(command: &mut Command, folder: &Path) {
    let deps = fs::read_dir(std::env::current_exe().unwrap().parent().unwrap()).unwrap().map(|it| it.unwrap().path());
    let is_library =
        |path: &PathBuf| path.to_string_lossy().contains("/libm2s_rs-") && path.extension().unwrap() == "rlib";
    let library = deps.filter(is_library).max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    // As with Cargo, the library that was asked for is named by a copy, apart from those that it depends on.
    let copy = folder.join("libm2s_rs.rlib");
    std::os::unix::fs::symlink(&library, &copy).unwrap();
    let messages = [library, copy].map(|file| serde_json::json!({"filenames": [file]}).to_string());
    fs::write(folder.join("messages"), messages.join("\n")).unwrap();
    let cargo = source("cargo", "#!/bin/sh\ncat \"$(dirname \"$0\")/messages\"\n");
    finish(Command::new("install").arg(cargo).arg(folder)).success();
    command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
}

/// The lab's solution passes, and its starter gives the right result but misses the requirement `what`.
/// Returns the solution's grade and the starter's.
fn teaches(lab: &str, what: &str) -> [Grade; 2] {
    let folder = labs(&[]);
    let lab = folder.path().join(lab);
    let [solved, unsolved] = <[Grade; 2]>::try_from(grade(&lab, &[lab.join("solution"), lab.clone()])).unwrap();
    assert_eq!(solved["passed"], "true", "{solved:?}");
    assert!(unsolved["passed"] == "false" && unsolved["reason"].contains(what), "{unsolved:?}");
    assert_eq!(unsolved["score"], "0");
    [solved, unsolved]
}

/// What was measured for a requirement.
fn value(grade: &Grade, what: &str) -> f64 {
    grade[&format!("value: {what}")].parse().unwrap_or_else(|_| panic!("{grade:?}"))
}
