//! A submission that gives a policy in Rust. Cargo builds the simulator's library once, in the lab's crate; each
//! submission then costs one call of rustc, which runs no build script and no macro of the student's.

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
        // What was asked for is built last.
        let library =
            artifacts.flat_map(|it| it.filenames).rfind(|file| file.extension().is_some_and(|it| it == "rlib"));
        let library = library.ok_or_else(|| Setback::plain("cargo built no library"))?;
        Ok(Self { program, epilogue: EPILOGUE.replace("FIELD", field), sysroot, library })
    }

    /// The folder of the libraries that the simulator's depends on. Cargo may name a copy in the folder above.
    fn dependencies(&self) -> PathBuf {
        let folder = self.library.parent().unwrap_or(Path::new("/"));
        if folder.ends_with("deps") { folder.to_owned() } else { folder.join("deps") }
    }
}

impl Builder for Policy {
    fn build(&self, workspace: &Workspace, source: &str) -> Result<Built, Setback> {
        let (folder, dependencies) = (workspace.build_folder(), self.dependencies());
        let submission = workspace.stage(&(source.to_owned() + &self.epilogue))?;
        fs::write(folder.join("root.rs"), ROOT.replace("SUBMISSION", &submission.to_string_lossy()))?;
        let mut rustc =
            workspace.confined(self.sysroot.join("bin/rustc"), &folder, &[&self.sysroot, &dependencies, &self.library]);
        rustc.args(["--edition=2024", "-O", "-Cstrip=symbols", "--error-format=short", "-o", "simulator", "root.rs"]);
        rustc.arg(format!("--extern=m2s_rs={}", self.library.display()));
        workspace.build(rustc.arg(format!("-Ldependency={}", dependencies.display())))?;
        Ok(Built { program: self.program.clone(), kernel: None, simulator: Some(folder.join("simulator")) })
    }
}
