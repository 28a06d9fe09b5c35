//! A submission that gives one kernel. None of its host code is even compiled.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Builder, Built, compile};
use crate::gpu::kepler::asm::Replacements;
use crate::gpu::kepler::module::demangle;
use crate::grade::Setback;
use crate::grade::measure::is_called;
use crate::grade::workspace::Workspace;

const CUBIN: &str = "submission.cubin";

pub struct Kernel {
    program: PathBuf,
    /// The mangled name of the kernel to replace.
    symbol: String,
}

impl Kernel {
    pub fn in_program(program: PathBuf, name: &str) -> Result<Self, Setback> {
        let kernels = Replacements::read(&fs::read(&program)?).unwrap_or_default();
        match Vec::from_iter(kernels.kernel_names().into_iter().filter(|symbol| is_called(&demangle(symbol), name)))[..]
        {
            [symbol] => Ok(Self { program, symbol: symbol.into() }),
            _ => {
                Err(Setback::plain(format!("it must define exactly one kernel `{name}`, for the student's to replace")))
            }
        }
    }

    /// The cubin in `file`, with no kernel but this one: the others would replace the lab's baselines.
    fn alone(&self, file: &Path) -> Result<Vec<u8>, Setback> {
        let missing = || Setback::plain(format!("it has no kernel `{}`", demangle(&self.symbol)));
        let cubin = Replacements::read(&fs::read(file)?).ok().and_then(|kernels| kernels.only(&self.symbol));
        cubin.ok_or_else(missing)?.to_bytes().map_err(Setback::plain)
    }
}

impl Builder for Kernel {
    fn build(&self, workspace: &Workspace, source: &str) -> Result<Built, Setback> {
        if workspace.lab.starter.extension().is_some_and(|extension| extension == "sass") {
            let source = workspace.stage(source)?;
            workspace.build(workspace.tool("asm", &[]).arg(source).args(["-o", CUBIN]))?;
        } else {
            compile(workspace, source, &["-cubin"], CUBIN)?;
        }
        let kernel = workspace.folder.join(CUBIN);
        fs::write(&kernel, self.alone(&workspace.build_folder().join(CUBIN))?)?;
        Ok(Built { program: self.program.clone(), kernel: Some(kernel), simulator: None })
    }
}
