//! `m2s-rs sweep`, on this machine and on Slurm.

mod files;
mod freshness;
mod numbers;
mod slurm;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::run::{echo, vector_add};
use crate::support::*;

const AWKWARD: [&str; 3] = ["two words", "'single' \"double\"", "$HOME `id` ; <b>"];

/// Three points of one program and six of the other; one value of the setting is impossible, and one run fails.
fn plan() -> TempDir {
    let folder = tempfile::Builder::new().prefix("it's 100% a $plan ").tempdir().unwrap();
    fs::copy(vector_add(), folder.path().join("add")).unwrap();
    fs::copy(echo(), folder.path().join("echo")).unwrap();
    let text = format!(
        "plots = ['cycles', 'icp']\nprograms = ['add', {{ path = 'echo', args = [{AWKWARD:?}, ['fail']] }}]\n\
         [set]\ngpu.sm_count = [1, 4, 0]\n[env]\nWORD = 'of the plan'\n[slurm]\nmax_tasks = 2\ntime = 5\nmemory = '200M'\n"
    );
    fs::write(folder.path().join("plan.toml"), text).unwrap();
    folder
}

fn sweep(folder: &Path, options: &[&str]) -> Finished {
    finish(m2s().arg("sweep").args(options).arg(folder.join("plan.toml")).env("WORD", "of the host"))
}

pub fn table(results: &Path) -> Vec<BTreeMap<String, String>> {
    rows(&results.join("results.csv"))
}

pub fn rows(file: &Path) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(file).unwrap().deserialize().map(Result::unwrap).collect()
}

/// A folder with a `plan.toml`.
struct Study(TempDir);

impl Study {
    fn new(plan: &str) -> Self {
        let study = Self(tempfile::tempdir().unwrap());
        study.write("plan.toml", plan);
        study
    }

    /// A study of one shell script, `run.sh`.
    fn of_script(script: &str, rest_of_plan: &str) -> Self {
        let study = Self::new(&format!("programs = 'run.sh'\n{rest_of_plan}"));
        study.script("run.sh", script);
        study
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn script(&self, name: &str, text: &str) {
        self.write(name, &format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Runs a command of the host's in the folder.
    fn shell(&self, command: &str) {
        finish(Command::new("sh").args(["-ec", command]).current_dir(&self.0)).success();
    }

    fn sweep(&self, options: &[&str]) -> Finished {
        sweep(self.0.path(), options)
    }

    fn table(&self) -> Vec<BTreeMap<String, String>> {
        table(&self.path("plan.results"))
    }

    fn column(&self, name: &str) -> Vec<String> {
        self.table().iter().map(|row| row[name].clone()).collect()
    }

    /// The name of a file of the point in this row of the table.
    fn point_file(&self, row: usize, name: &str) -> String {
        format!("plan.results/points/{}/{name}", self.column("point")[row])
    }

    fn printed(&self, row: usize) -> String {
        self.read(&self.point_file(row, "stdout")).trim().to_owned()
    }
}

#[test]
fn every_point_is_reported_and_arguments_arrive_unchanged() {
    let folder = plan();
    sweep(folder.path(), &[]).expect_status(1).stderr_has("5 of 9 points failed").stderr_has("measured `icp`");
    let results = folder.path().join("plan.results");
    let rows = table(&results);
    let statuses: Vec<&str> = rows.iter().map(|row| row["status"].as_str()).collect();
    assert_eq!(statuses, ["ok", "ok", "failed", "ok", "ok", "failed", "failed", "failed", "failed"]);
    assert!(rows[0]["cycles"].parse::<u64>().unwrap() > rows[1]["cycles"].parse().unwrap());
    assert!(rows[2]["problem"].contains("gpu.sm_count"));
    assert_eq!(rows[6]["problem"], "exit status 7");
    let printed = fs::read_to_string(results.join("points").join(&rows[3]["point"]).join("stdout")).unwrap();
    assert_eq!(printed, AWKWARD.join("\n") + "\nof the plan\n");
    let page = fs::read_to_string(results.join("results.html")).unwrap();
    assert!(page.contains("<polyline") && page.contains("&lt;b&gt;") && !page.contains("<b>"));
}

#[test]
fn only_what_is_missing_or_changed_runs_again() {
    let folder = plan();
    let results = folder.path().join("plan.results");
    sweep(folder.path(), &[]).stderr_has("6 to run");
    let rows = table(&results);
    fs::remove_file(results.join("points").join(&rows[1]["point"]).join("done.json")).unwrap();
    sweep(folder.path(), &[]).stderr_has("1 to run");
    assert_eq!(table(&results), rows);
    sweep(folder.path(), &["--retry"]).stderr_has("2 to run");
    fs::copy(echo(), folder.path().join("add")).unwrap();
    sweep(folder.path(), &[]).stderr_has("2 to run");
}

#[test]
fn a_program_runs_with_the_kernels_that_the_plan_names() {
    let entries =
        ["slow", "other", "broken"].map(|name| format!("{{ path = 'add', replace_kernels = '{name}.sass' }}"));
    let study = Study::new(&format!("programs = ['add', {}]", entries.join(", ")));
    fs::copy(vector_add(), study.path("add")).unwrap();
    let own = finish(m2s().args(["disasm", "--editable"]).arg(repo("examples/vector_add.cubin"))).success().stdout;
    let with_nops = |count| own.replacen("\n    [", &("\nNOP".repeat(count) + "\n    ["), 1);
    study.write("slow.sass", &with_nops(1));
    study.write("other.sass", ".kernel other\nEXIT\n");
    study.write("broken.sass", ".kernel other\nEXIST\n");
    let instructions = |row: usize| study.column("warp_instructions")[row].parse::<u64>().unwrap();

    study.sweep(&[]).expect_status(1);
    assert_eq!(study.column("program")[..2], ["add", "add with slow.sass"]);
    assert_eq!(study.column("status"), ["ok", "ok", "failed", "failed"]);
    let problems = study.column("problem");
    assert!(problems[2].contains("nothing was replaced") && problems[3].contains("EXIST"), "{problems:?}");
    let added = instructions(1) - instructions(0);
    assert!(added > 0);

    study.write("slow.sass", &with_nops(2));
    study.sweep(&[]).expect_status(1).stderr_has("1 to run");
    assert_eq!(instructions(1) - instructions(0), 2 * added);
}
