//! The speed of the GPU model: `cargo bench --bench gpu -- [--default-sizes] [--threads N] [WORKLOAD|MODE]...`
//!
//! Rates are warp instructions per yardstick, the time of `cpumix 100` run natively just before. That ratio holds still
//! on a noisy machine, and carries over between machines better than seconds do.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use clap::Parser;
use m2s_rs::statistics::Statistics;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each workload, with the size at which its rate is quoted.
const WORKLOADS: [(&str, &str); 6] = [
    ("saxpy", "8388608"),
    ("sgemm", "512"),
    ("reduce", "4194304"),
    ("stencil", "2048"),
    ("spmv", "262144"),
    ("collatz", "262144"),
];
const MODES: [&str; 2] = ["functional", "timing"];

#[derive(Parser)]
struct Args {
    /// Run only these workloads or modes
    only: Vec<String>,
    /// Use the workloads' own sizes, which are 8 to 16 times smaller
    #[arg(long)]
    default_sizes: bool,
    #[arg(long, default_value = "1")]
    threads: String,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Args {
    /// Those of `names` that were asked for, or all if none was.
    fn selects(&self, name: &str, names: &[&str]) -> bool {
        self.only.iter().any(|asked| asked == name) || !self.only.iter().any(|asked| names.contains(&asked.as_str()))
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir()?;
    let cpumix = scratch.path().join("cpumix");
    seconds(Command::new("gcc").args(["-O2", "-static", "-o"]).arg(&cpumix).arg(source("cpumix.c")).arg("-lm"))?;

    println!(
        "mode        workload  warp instr.  M per second  M per yardstick  GPU (s)  whole (s)  peak MB  yardstick (s)"
    );
    for mode in MODES.into_iter().filter(|mode| args.selects(mode, &MODES)) {
        let mut rates = Vec::new();
        for (name, size) in WORKLOADS.into_iter().filter(|(name, _)| args.selects(name, &WORKLOADS.map(|w| w.0))) {
            let (program, stats) = (scratch.path().join(name), scratch.path().join("stats.json"));
            if !program.exists() {
                seconds(simulator().args(["cc", "-O2", "-o"]).arg(&program).arg(source(&format!("{name}.cu"))))?;
            }
            let yardstick = seconds(Command::new(&cpumix).arg("100"))?;
            let mut run = simulator();
            run.args(["run", "--quiet", "--mode", mode, "--threads", &args.threads, "--stats"]).arg(&stats);
            let whole = seconds(run.arg(&program).args((!args.default_sizes).then_some(size)))?;

            let Statistics { gpu, host, .. } = Statistics::load(&stats)?;
            let per_second = gpu.warp_instructions as f64 / 1e6 / host.gpu_seconds;
            rates.push(per_second * yardstick);
            println!(
                "{mode:<11} {name:<8} {:>12} {per_second:>13.2} {:>16.2} {:>8.3} {whole:>10.3} {:>8.0} {yardstick:>14.3}",
                gpu.warp_instructions,
                per_second * yardstick,
                host.gpu_seconds,
                host.peak_rss_bytes as f64 / 1e6,
            );
        }
        let mean = (rates.iter().map(|rate| rate.ln()).sum::<f64>() / rates.len() as f64).exp();
        println!("{mode:<11} geometric mean {mean:>37.2}\n");
    }
    Ok(())
}

fn simulator() -> Command {
    Command::new(env!("CARGO_BIN_EXE_m2s-rs"))
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads").join(name)
}

/// The wall time of a command, which must succeed: a workload that prints FAIL does not.
fn seconds(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    if status.success() { Ok(started.elapsed().as_secs_f64()) } else { Err(format!("{command:?}: {status}").into()) }
}
