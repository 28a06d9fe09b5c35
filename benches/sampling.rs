//! The error and the speed of sampled mode: `cargo bench --bench sampling -- [--baseline FILE] [--command TEXT]... [PROGRAM]...`
//!
//! Each program runs in timing mode and in sampled mode, on one thread. It fails if an output differs, or if the errors
//! are greater than `docs/maintainers/speed.md` allows.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use m2s_rs::statistics::Statistics;
use nix::sys::resource::{UsageWho, getrusage};
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A file of `workloads/` and its arguments.
const PROGRAMS: [&str; 21] = [
    "saxpy 33554432",
    "sgemm 1024",
    "stencil 4096",
    "spmv 1048576",
    "collatz 1048576",
    "nbody 8192",
    "histogram 8388608",
    "transport 131072",
    "rotate 2048",
    "heat 20000",
    "irregular roads 448",
    "irregular network 262144",
    "irregular triangular 1536",
    "irregular lu 640",
    "irregular mandelbrot 2048",
    "irregular patch 33554432",
    "irregular strides 1000",
    "irregular persistent 8000",
    "irregular uneven 6400",
    "irregular streams 8",
    "irregular nested 8",
];
/// In percent.
const MEAN_ERROR: f64 = 3.0;
const WORST_ERROR: f64 = 10.0;
const IN_BAR: f64 = 90.0;

#[derive(Parser)]
struct Args {
    /// Run only the programs with these names, such as sgemm or roads
    only: Vec<String>,
    /// Run a program that is built already, given as its path and its arguments with spaces between them
    #[arg(long, value_name = "TEXT")]
    command: Vec<String>,
    /// Measure this m2s-rs, and not the one that was just built
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_m2s-rs"))]
    simulator: PathBuf,
    /// Also give the speed-up on the timing mode of this m2s-rs, which then builds the programs
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

struct Run {
    statistics: Statistics,
    /// The first line that the program printed, which has its verdict or its checksum.
    result: String,
    /// Processor seconds in the GPU model.
    seconds: f64,
}

/// How a sampled run compares with a timed one. All but the counts are in percent.
struct Comparison {
    error: f64,
    bar: f64,
    energy_error: f64,
    timed: f64,
    /// For each estimated launch, its error and whether that is within its bar.
    launches: Vec<(f64, bool)>,
}

impl Comparison {
    fn new(sampled: &Statistics, timed: &Statistics) -> Self {
        let percent = |part: f64, whole: Option<u64>| 100.0 * part / whole.unwrap_or(0) as f64;
        let difference = |a: Option<u64>, b: Option<u64>| a.unwrap_or(0) as f64 - b.unwrap_or(0) as f64;
        // A program whose threads race may make other launches in the two modes.
        let pairs = sampled.kernels.iter().zip(&timed.kernels).filter(|(a, b)| a.estimated && a.grid == b.grid);
        let launches = pairs.map(|(estimate, truth)| {
            let error = difference(estimate.cycles, truth.cycles).abs();
            (percent(error, truth.cycles), error <= estimate.cycles_error.unwrap_or(0) as f64)
        });
        let energy =
            |run: &Statistics| run.kernels.iter().filter_map(|launch| launch.metrics.get("energy_uj")).sum::<f64>();
        let (gpu, all) = (&sampled.gpu, sampled.gpu.warp_instructions);
        Self {
            error: percent(difference(gpu.cycles, timed.gpu.cycles), timed.gpu.cycles),
            bar: percent(gpu.cycles_error.unwrap_or(0) as f64, timed.gpu.cycles),
            energy_error: 100.0 * (energy(sampled) / energy(timed) - 1.0),
            timed: percent(gpu.timed_warp_instructions.unwrap_or(all) as f64, Some(all)),
            launches: launches.collect(),
        }
    }
}

fn main() -> Result<()> {
    let (args, scratch) = (Args::parse(), tempfile::tempdir()?);
    let name_of = |program: &'static str| program.rsplit(' ').nth(1).unwrap_or(program);
    if let Some(name) = args.only.iter().find(|name| !PROGRAMS.map(name_of).contains(&name.as_str())) {
        return Err(format!("{name} is none of {}", PROGRAMS.map(name_of).join(", ")).into());
    }
    println!(
        "program      M instr.  timed  error    bar  launches: estimated  mean error  in bar  speed-up  on baseline"
    );
    let (mut comparisons, mut speedups) = (Vec::new(), [Vec::new(), Vec::new()]);
    let wants_all = args.only.is_empty() && args.command.is_empty();
    let mut programs = Vec::new();
    for program in PROGRAMS.into_iter().filter(|&it| wants_all || args.only.contains(&name_of(it).into())) {
        let command = build(args.baseline.as_ref().unwrap_or(&args.simulator), program, &scratch)?;
        programs.push((name_of(program).to_owned(), command));
    }
    for text in &args.command {
        let command: Vec<_> = text.split_whitespace().map(PathBuf::from).collect();
        let name = command.first().and_then(|path| path.file_name()).ok_or("a command must name a program")?;
        programs.push((name.to_string_lossy().into_owned(), command));
    }
    for (program, command) in programs {
        let run = |simulator, mode| run(simulator, mode, &command, &scratch);
        let (sampled, timed) = (run(&args.simulator, "sampled")?, run(&args.simulator, "timing")?);
        if sampled.result != timed.result {
            return Err(format!("{program} printed `{}` in place of `{}`", sampled.result, timed.result).into());
        }
        let baseline = args.baseline.as_ref().map(|baseline| run(baseline, "timing")).transpose()?;
        let gains = [Some(&timed), baseline.as_ref()].map(|slower| Some(slower?.seconds / sampled.seconds));
        speedups.iter_mut().zip(gains).for_each(|(all, gain)| all.extend(gain));
        let comparison = Comparison::new(&sampled.statistics, &timed.statistics);
        let (Comparison { error, bar, timed, launches, .. }, millions) =
            (&comparison, sampled.statistics.gpu.warp_instructions as f64 / 1e6);
        let ([own, other], (launch_error, in_bar)) = (gains.map(times), launch_figures(launches.iter()));
        println!(
            "{program:<12} {millions:8.1} {timed:5.1}% {error:+5.1}% {bar:5.1}% {:20} {launch_error:10.1}% {in_bar:6.0}% {own:>9} {other:>12}",
            launches.len(),
        );
        comparisons.push(comparison);
    }
    summarise(&comparisons, &speedups)
}

fn summarise(comparisons: &[Comparison], speedups: &[Vec<f64>; 2]) -> Result<()> {
    let errors = || comparisons.iter().map(|comparison| comparison.error.abs());
    let (error, worst) = (mean(errors()), errors().fold(0.0, f64::max));
    let held = comparisons.iter().filter(|comparison| comparison.error.abs() <= comparison.bar).count();
    let (launch_error, in_bar) = launch_figures(comparisons.iter().flat_map(|comparison| &comparison.launches));
    let geometric_mean = |all: &Vec<f64>| (!all.is_empty()).then(|| mean(all.iter().map(|gain| gain.ln())).exp());
    let [own, other] = speedups.each_ref().map(geometric_mean).map(times);
    println!("\nruns: mean error {error:.1}%, worst {worst:.1}%, {held} of {} within their bars", comparisons.len());
    let energies = || comparisons.iter().map(|comparison| comparison.energy_error.abs());
    println!("energy: mean error {:.1}%, worst {:.1}%", mean(energies()), energies().fold(0.0, f64::max));
    println!("estimated launches: mean error {launch_error:.1}%, {in_bar:.1}% within their bars");
    println!("geometric mean of the speed-ups: {own} on timing mode, {other} on the baseline");
    if error > MEAN_ERROR || worst > WORST_ERROR {
        return Err(format!("the mean error must be at most {MEAN_ERROR}%, and the worst {WORST_ERROR}%").into());
    }
    if 100.0 * (held as f64) < IN_BAR * comparisons.len() as f64 || in_bar < IN_BAR {
        return Err(format!("at least {IN_BAR}% of the runs and of the launches must lie within their bars").into());
    }
    Ok(())
}

/// The mean error of launches, and the percentage of them that lie within their bars.
fn launch_figures<'a>(launches: impl Iterator<Item = &'a (f64, bool)> + Clone) -> (f64, f64) {
    let outside = mean(launches.clone().map(|&(_, is_within)| f64::from(!is_within)));
    (mean(launches.map(|&(error, _)| error)), 100.0 * (1.0 - outside))
}

/// It is 0 if there are no values.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

fn times(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.1}x"))
}

/// Builds a program unless it is there, and gives its command line.
fn build(simulator: &Path, program: &str, scratch: &TempDir) -> Result<Vec<PathBuf>> {
    let mut command: Vec<PathBuf> = program.split(' ').map(PathBuf::from).collect();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads").join(&command[0]).with_extension("cu");
    command[0] = scratch.path().join(&command[0]);
    if !command[0].exists() {
        let text = std::fs::read_to_string(&source)?;
        let flags = text.lines().filter_map(|line| line.strip_prefix("// nvcc:")).flat_map(str::split_whitespace);
        finish(Command::new(simulator).args(["cc", "-O2", "-o"]).arg(&command[0]).arg(source).args(flags))?;
    }
    Ok(command)
}

fn run(simulator: &Path, mode: &str, command: &[PathBuf], scratch: &TempDir) -> Result<Run> {
    let (file, before) = (scratch.path().join("statistics.json"), processor_seconds()?);
    let options = ["run", "--quiet", "--threads", "1", "--mode", mode, "--stats"];
    let output = finish(Command::new(simulator).args(options).arg(&file).args(command))?;
    let statistics = Statistics::load(file)?;
    // Processor time holds stiller than wall time on a busy machine.
    let seconds = (processor_seconds()? - before) * statistics.host.gpu_seconds / statistics.host.seconds;
    Ok(Run { statistics, result: output.lines().next().unwrap_or_default().into(), seconds })
}

fn processor_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok([usage.user_time(), usage.system_time()]
        .iter()
        .map(|time| time.tv_sec() as f64 + time.tv_usec() as f64 / 1e6)
        .sum())
}

/// Gives what the command printed.
fn finish(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
