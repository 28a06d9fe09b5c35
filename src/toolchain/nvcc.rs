//! Building with nvcc: the user's own command line, plus what makes the result a static Kepler guest.

use std::process::Command;

use super::cache::Cache;
use super::compiler::CudaCompiler;
use super::invocation::{Invocation, Product};
use super::{Result, guest_lib, tool};

/// nvcc, told to accept a newer g++ than it knows and not to complain that Kepler is old.
pub fn command(compiler: &CudaCompiler) -> Command {
    let mut nvcc = compiler.tool("nvcc");
    nvcc.args(["-allow-unsupported-compiler", "-Wno-deprecated-gpu-targets"]);
    nvcc
}

pub fn run(cache: &Cache, compiler: &CudaCompiler, invocation: &Invocation) -> Result<()> {
    let mut nvcc = command(compiler);
    if !invocation.has("arch") && !invocation.has("gencode") {
        nvcc.arg("-arch=sm_35");
    }
    let product = invocation.product();
    // Our folders come first, so that their libraries are taken for NVIDIA's.
    if matches!(product, Product::Executable | Product::DeviceLink) {
        nvcc.arg("-L").arg(guest_lib::static_libraries(cache, invocation.width())?);
        nvcc.arg("-L").arg(guest_lib::device_runtime(cache, compiler, invocation.width())?);
    }
    if product == Product::Executable && !invocation.has("shared") {
        nvcc.args(["-Xcompiler", "-static"]);
    }
    // The runtime is always ours and static; `-cudart none` would also skip the device link, silently.
    tool::run(nvcc.args(invocation.words_without("cudart")))
}
