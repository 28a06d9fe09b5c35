//! Joins the student's part with the lab's own program. There is a file for each kind of part.

mod function;
mod kernel;
mod policy;

use std::path::{Path, PathBuf};

use super::Setback;
use super::lab::Part;
use super::workspace::Workspace;

/// What all submissions share, built once.
pub trait Builder: Sync {
    /// Builds a submission with this text.
    fn build(&self, workspace: &Workspace, source: &str) -> Result<Built, Setback>;
}

/// What is run for a submission.
pub struct Built {
    pub program: PathBuf,
    /// A cubin with the kernel that takes the place of the program's own.
    pub kernel: Option<PathBuf>,
    /// A simulator with the student's policy.
    pub simulator: Option<PathBuf>,
}

/// Builds the lab's own program. `macros` are options that its compiler gets, and no submission's.
pub fn prepare(workspace: &Workspace, macros: &[String]) -> Result<Box<dyn Builder>, Setback> {
    let lab = workspace.lab;
    let is_object = matches!(lab.part, Part::Function(_));
    let output = workspace.folder.join(if is_object { "main.o" } else { "main" });
    let mut cc = workspace.command(&lab.folder);
    cc.args(["cc", "-lineinfo"]).args(macros).arg("-o").arg(&output).arg(Path::new(".").join(&lab.main));
    cc.args(&lab.build).args(is_object.then_some("-c"));
    workspace.build(&mut cc)?;
    Ok(match &lab.part {
        Part::Kernel(name) => Box::new(kernel::Kernel::in_program(output, name)?),
        Part::Function(name) => Box::new(function::Function::called_by(output, name)?),
        Part::Policy(field) => Box::new(policy::Policy::prepare(workspace, output, field)?),
    })
}

/// Compiles the submission as far as the options `phase` say, and returns the result's path.
fn compile(workspace: &Workspace, source: &str, phase: &[&str], output: &str) -> Result<PathBuf, Setback> {
    let source = workspace.stage(source)?;
    let mut cc = workspace.tool("cc", &[]);
    workspace
        .build(cc.args(phase).args(["-lineinfo", "-Ilab", "-o", output]).arg(source).args(&workspace.lab.build))?;
    Ok(workspace.build_folder().join(output))
}
