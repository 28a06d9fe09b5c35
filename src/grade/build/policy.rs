//! A submission that gives a policy in Rust. Cargo builds the simulator's library once, in the lab's crate; each
//! submission then costs one call of rustc, which runs no build script and no macro of the student's.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::{Builder, Built};
use crate::grade::Setback;
use crate::grade::workspace::Workspace;

/// The root of every submission's crate, in which the student's `main` is never called.
const ROOT: &str = "\
#![forbid(unsafe_code)]
#![allow(dead_code)]
#[path = \"SUBMISSION\"]
mod submission;
fn main() -> std::process::ExitCode {
    m2s_rs::CommandLine::default().policies(submission::policies_for_grading()).run()
}
";
/// It follows the student's text, since `Mine` need not be public.
const EPILOGUE: &str = "
pub fn policies_for_grading() -> ::m2s_rs::policy::Policies {
    let mut policies = ::m2s_rs::policy::Policies::default();
    policies.FIELD.add(\"mine\", |_| Box::new(<Mine as Default>::default()));
    policies
}
";

pub struct Policy {
    program: PathBuf,
    epilogue: String,
    /// Where the Rust toolchain lies.
    sysroot: PathBuf,
    /// The simulator's library.
    library: PathBuf,
    /// The folders of the libraries that it depends on.
    dependencies: BTreeSet<PathBuf>,
}

/// One of Cargo's messages about what it has built.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

impl Policy {
    pub fn prepare(workspace: &Workspace, program: PathBuf, field: &str) -> Result<Self, Setback> {
        if !workspace.lab.folder.join("Cargo.toml").exists() {
            return Err(Setback::plain("its folder has no Cargo.toml; use the lab as `m2s-rs labs` writes it"));
        }
        let ask = |tool: &str, arguments: &[&str]| {
            let finished = workspace.finish(Command::new(tool).args(arguments).current_dir(&workspace.lab.folder));
            match finished {
                Ok(finished) if finished.status.success() => Ok(finished.stdout),
                Ok(finished) => Err(Setback::failed(format!("{tool} failed"), finished.stderr)),
                Err(Setback::Unjudged(cause)) => Err(Setback::Unjudged(format!("it needs Rust; {tool}: {cause}"))),
                Err(other) => Err(other),
            }
        };
        let sysroot = ask("rustc", &["--print=sysroot"])?.trim_end().into();
        workspace.supervisor.report("building the simulator's library, which takes minutes the first time");
        let messages = ask(
            "cargo",
            &["build", "--release", "--lib", "--package=m2s-rs", "--message-format=json-render-diagnostics"],
        )?;
        let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
        let has_extension = |file: &PathBuf, wanted| file.extension().is_some_and(|extension| extension == wanted);
        let mut files = Vec::from_iter(artifacts.flat_map(|artifact| artifact.filenames));
        // What was asked for is built last.
        let library = files.iter().rfind(|file| has_extension(file, "rlib")).cloned();
        let library = library.ok_or_else(|| Setback::plain("cargo built no library"))?;
        files.retain(|file| has_extension(file, "rlib") && *file != library);
        let dependencies = files.iter().filter_map(|file| file.parent().map(Path::to_owned)).collect();
        Ok(Self { program, epilogue: EPILOGUE.replace("FIELD", field), sysroot, library, dependencies })
    }
}

impl Builder for Policy {
    fn build(&self, workspace: &Workspace, source: &str) -> Result<Built, Setback> {
        let folder = workspace.build_folder();
        let submission = workspace.stage(&(source.to_owned() + &self.epilogue))?;
        fs::write(folder.join("root.rs"), ROOT.replace("SUBMISSION", &submission.to_string_lossy()))?;
        let readable =
            Vec::from_iter(self.dependencies.iter().chain([&self.sysroot, &self.library]).map(PathBuf::as_path));
        let mut rustc = workspace.confined(self.sysroot.join("bin/rustc"), &folder, &readable);
        rustc.args(["--edition=2024", "-O", "-Cstrip=symbols", "--error-format=short", "-o", "simulator", "root.rs"]);
        rustc.arg(format!("--extern=m2s_rs={}", self.library.display()));
        rustc.args(self.dependencies.iter().map(|folder| format!("-Ldependency={}", folder.display())));
        workspace.build(&mut rustc)?;
        Ok(Built { program: self.program.clone(), kernel: None, simulator: Some(folder.join("simulator")) })
    }
}
