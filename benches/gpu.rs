//! The speed of the GPU model: `cargo bench --bench gpu -- [PART|WORKLOAD|MODE]...`
//!
//! Rates are warp instructions per yardstick, the time of `cpumix 100` run natively just before. That ratio holds
//! stiller on a noisy machine, and carries over between machines better, than seconds do.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use clap::Parser;
use m2s_rs::statistics::Statistics;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy)]
struct Workload {
    name: &'static str,
    /// The size at which its rate is quoted, and one with ten times the work.
    size: u32,
    tenfold: u32,
}

const WORKLOADS: [Workload; 6] = [
    Workload { name: "saxpy", size: 8_388_608, tenfold: 83_886_080 },
    Workload { name: "sgemm", size: 512, tenfold: 1104 },
    Workload { name: "reduce", size: 4_194_304, tenfold: 41_943_040 },
    Workload { name: "stencil", size: 2048, tenfold: 6496 },
    Workload { name: "spmv", size: 262_144, tenfold: 2_621_440 },
    Workload { name: "collatz", size: 262_144, tenfold: 2_621_440 },
];
const MODES: [&str; 2] = ["functional", "timing"];
const PARTS: [&str; 6] = ["rates", "threads", "launches", "large", "operations", "scale"];
/// It runs only when it is named.
const SLOW_PART: &str = "scale";

#[derive(Parser)]
struct Args {
    /// Run only these workloads, modes or parts (rates, threads, launches, large, operations, scale)
    only: Vec<String>,
    /// Measure the rates at the workloads' own sizes, which are 8 to 16 times smaller
    #[arg(long)]
    default_sizes: bool,
    /// The host threads for the rates
    #[arg(long, default_value_t = 1)]
    threads: u32,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Args {
    fn names(&self, name: &str) -> bool {
        self.only.iter().any(|asked| asked == name)
    }

    /// Whether `name` was asked for, or none of `all` was.
    fn selects(&self, name: &str, all: &[&str]) -> bool {
        self.names(name) || !all.iter().any(|other| self.names(other))
    }
}

/// One run of the simulator.
struct Run {
    instructions: u64,
    gpu_seconds: f64,
    whole_seconds: f64,
    peak_megabytes: f64,
}

impl Run {
    fn nanoseconds_each(&self) -> f64 {
        self.gpu_seconds * 1e9 / self.instructions as f64
    }
}

struct Bench {
    args: Args,
    scratch: TempDir,
}

fn main() -> Result<()> {
    let bench = Bench { args: Args::parse(), scratch: tempfile::tempdir()? };
    let is_known =
        |name: &str| PARTS.contains(&name) || MODES.contains(&name) || WORKLOADS.iter().any(|w| w.name == name);
    if let Some(name) = bench.args.only.iter().find(|name| !is_known(name)) {
        return Err(format!("{name} is no part, workload or mode").into());
    }
    let cpumix = bench.scratch.path().join("cpumix");
    seconds(Command::new("gcc").args(["-O2", "-static", "-o"]).arg(cpumix).arg(source("cpumix.c")).arg("-lm"))?;
    let parts = [Bench::rates, Bench::threads, Bench::launches, Bench::large, Bench::operations, Bench::scale];
    for (name, part) in PARTS.into_iter().zip(parts) {
        if bench.args.names(name) || name != SLOW_PART && bench.args.selects(name, &PARTS) {
            part(&bench)?;
            println!();
        }
    }
    Ok(())
}

impl Bench {
    fn rates(&self) -> Result<()> {
        println!(
            "mode        workload  warp instr.  M per second  M per yardstick  GPU (s)  whole (s)  peak MB  yardstick (s)"
        );
        for mode in self.modes() {
            let mut rates = Vec::new();
            for Workload { name, size, .. } in self.workloads() {
                self.build(name)?;
                let yardstick = self.yardstick()?;
                let run = self.run(name, (!self.args.default_sizes).then_some(size), mode, self.args.threads)?;
                let (Run { instructions, gpu_seconds, whole_seconds, peak_megabytes }, rate) =
                    (&run, 1e3 / run.nanoseconds_each());
                rates.push(rate * yardstick);
                println!(
                    "{mode:<11} {name:<8} {instructions:>12} {rate:>13.2} {:>16.2} {gpu_seconds:>8.3} {whole_seconds:>10.3} \
                     {peak_megabytes:>8.0} {yardstick:>14.3}",
                    rate * yardstick,
                );
            }
            println!("{mode:<11} geometric mean {:>37.2}", geometric_mean(&rates));
        }
        Ok(())
    }

    fn threads(&self) -> Result<()> {
        println!("timing mode  GPU (s), one thread  two threads  speed-up");
        let mut speedups = Vec::new();
        for Workload { name, size, .. } in self.workloads() {
            let [one, two] = [1, 2].map(|threads| self.run(name, Some(size), "timing", threads));
            let (one, two) = (one?.gpu_seconds, two?.gpu_seconds);
            speedups.push(one / two);
            println!("{name:<12} {one:>19.3} {two:>12.3} {:>9.2}", one / two);
        }
        println!("geometric mean {:>40.2}", geometric_mean(&speedups));
        Ok(())
    }

    fn launches(&self) -> Result<()> {
        for (mode, threads) in self.modes().flat_map(|mode| [(mode, 1), (mode, 2)]) {
            let yardsticks = self.run("launches", Some(10_000), mode, threads)?.whole_seconds / self.yardstick()?;
            println!(
                "10,000 empty launches, {mode}, {threads} thread(s): the whole run takes {yardsticks:.2} yardsticks"
            );
        }
        Ok(())
    }

    fn large(&self) -> Result<()> {
        for (mode, threads) in self.modes().flat_map(|mode| [(mode, 1), (mode, 2)]) {
            let whole = self.run("sgemm", Some(1024), mode, threads)?.whole_seconds;
            println!("1024 x 1024 sgemm, {mode}, {threads} thread(s): the whole run takes {whole:.1} s");
        }
        Ok(())
    }

    /// Shows an instruction whose handler is no vector code.
    fn operations(&self) -> Result<()> {
        let listing = simulator().args(["run", "--quiet"]).arg(self.build("operations")?).output()?;
        let yardstick = self.yardstick()?;
        println!("functional mode         M per yardstick");
        for name in String::from_utf8(listing.stdout)?.lines() {
            let rate = 1e3 / self.run("operations", Some(name), "functional", 1)?.nanoseconds_each();
            println!("{name:<24} {:>14.1}", rate * yardstick);
        }
        Ok(())
    }

    fn scale(&self) -> Result<()> {
        println!("mode        workload  ns an instruction  at ten times the size  ratio  peak MB");
        for mode in self.modes() {
            for Workload { name, size, tenfold } in self.workloads() {
                // The short run is the noisier, so it is made both before and after the long one.
                let [before, large, after] = [size, tenfold, size].map(|size| self.run(name, Some(size), mode, 1));
                let (small, large) = ((before?.nanoseconds_each() + after?.nanoseconds_each()) / 2.0, large?);
                let (each, peak) = (large.nanoseconds_each(), large.peak_megabytes);
                println!("{mode:<11} {name:<8} {small:>18.1} {each:>22.1} {:>6.2} {peak:>8.0}", each / small);
            }
        }
        Ok(())
    }

    fn modes(&self) -> impl Iterator<Item = &'static str> {
        MODES.into_iter().filter(|mode| self.args.selects(mode, &MODES))
    }

    fn workloads(&self) -> impl Iterator<Item = Workload> {
        WORKLOADS.into_iter().filter(|workload| self.args.selects(workload.name, &WORKLOADS.map(|w| w.name)))
    }

    fn yardstick(&self) -> Result<f64> {
        seconds(Command::new(self.scratch.path().join("cpumix")).arg("100"))
    }

    fn build(&self, name: &str) -> Result<PathBuf> {
        let program = self.scratch.path().join(name);
        if !program.exists() {
            seconds(simulator().args(["cc", "-O2", "-o"]).arg(&program).arg(source(&format!("{name}.cu"))))?;
        }
        Ok(program)
    }

    fn run(&self, name: &str, argument: Option<impl ToString>, mode: &str, threads: u32) -> Result<Run> {
        let (program, stats, mut run) = (self.build(name)?, self.scratch.path().join("stats.json"), simulator());
        run.args(["run", "--quiet", "--mode", mode, "--threads", &threads.to_string(), "--stats"]).arg(&stats);
        let whole_seconds = seconds(run.arg(program).args(argument.map(|it| it.to_string())))?;
        let Statistics { gpu, host, .. } = Statistics::load(&stats)?;
        let peak_megabytes = host.peak_rss_bytes as f64 / 1e6;
        Ok(Run { instructions: gpu.warp_instructions, gpu_seconds: host.gpu_seconds, whole_seconds, peak_megabytes })
    }
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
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
