//! The speed of the x86 engine beside qemu-user and the host: `cargo bench --bench cpu -- [--repeats N] [NAME]...`
//!
//! Times are processor time, the least of several runs, with the three ways taking turns. All must print the same.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PYTHON: &str = "
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
counts = {}
for i in range(1_000_000):
    word = 'w%d' % (i * 7919 % 5003)
    counts[word] = counts.get(word, 0) + i % 7
print(fib(30), sum(sorted(counts.values())[::3]), sum(x * 0.5 for x in range(1_000_000)))
";
const BASH: &str = "
declare -A seen; sum=0
step() { sum=$(((sum * 31 + $1) % 1000003)); }
for ((i = 0; i < 50000; i++)); do step $i; key=k$((sum % 997)); seen[$key]=${key/k/v}$i; done
echo $sum ${#seen[@]}
";

/// Each workload's name, the qemu for its width, and its command line.
const WORKLOADS: [(&str, &str, &[&str]); 7] = [
    ("cpumix64", "qemu-x86_64", &["./cpumix64", "100"]),
    ("cpumix32", "qemu-i386", &["./cpumix32", "100"]),
    ("gzip", "qemu-x86_64", &["/usr/bin/gzip", "-c", "/usr/bin/python3", "/usr/bin/python3", "-f"]),
    ("xz", "qemu-x86_64", &["/usr/bin/xz", "-3", "-T1", "-c", "-f", "/usr/bin/python3"]),
    ("python3", "qemu-x86_64", &["/usr/bin/python3", "-S", "-c", PYTHON]),
    ("bash", "qemu-x86_64", &["/usr/bin/bash", "-c", BASH]),
    ("hello", "qemu-x86_64", &["/usr/bin/echo", "hello, world"]),
];
/// The workloads whose geometric mean is quoted.
const TOOLS: [&str; 4] = ["gzip", "xz", "python3", "bash"];

#[derive(Parser)]
struct Args {
    /// Run only these workloads
    only: Vec<String>,
    #[arg(long, default_value_t = 3)]
    repeats: u32,
    /// The simulator to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_m2s-rs"))]
    simulator: String,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir()?;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads/cpumix.c");
    for (name, width) in [("cpumix64", "-m64"), ("cpumix32", "-m32")] {
        measure(&["gcc", "-O2", "-static", width, "-o", name, source, "-lm"], scratch.path())?;
    }

    println!("workload  native (s)  qemu (s)  m2s-rs (s)  times native  speed-up on qemu");
    let mut speed_ups = Vec::new();
    let chosen = |name: &str| args.only.is_empty() || args.only.iter().any(|asked| asked == name);
    for (name, qemu, command) in WORKLOADS.into_iter().filter(|(name, ..)| chosen(name)) {
        let ways: [&[&str]; 3] = [&[], &[qemu], &[&args.simulator, "run", "--quiet"]];
        let (mut least, mut expected) = ([f64::INFINITY; 3], None);
        for way in (0..args.repeats).flat_map(|_| 0..ways.len()) {
            let (seconds, output) = measure(&[ways[way], command].concat(), scratch.path())?;
            least[way] = least[way].min(seconds);
            if *expected.get_or_insert_with(|| output.clone()) != output {
                return Err(format!("{name} prints something else under {}", ways[way].join(" ")).into());
            }
        }
        let [native, qemu, ours] = least;
        println!("{name:<9} {native:>10.3} {qemu:>9.3} {ours:>11.3} {:>13.1} {:>17.2}", ours / native, qemu / ours);
        speed_ups.extend(TOOLS.contains(&name).then_some(qemu / ours));
    }
    if speed_ups.len() == TOOLS.len() {
        let mean = speed_ups.iter().product::<f64>().powf(1.0 / TOOLS.len() as f64);
        println!("geometric mean of {}: {mean:.2}", TOOLS.join(", "));
    }
    Ok(())
}

/// The processor time and the output of a command, which must succeed.
fn measure(words: &[&str], directory: &Path) -> Result<(f64, Vec<u8>)> {
    let used = || getrusage(UsageWho::RUSAGE_CHILDREN).map(|usage| usage.user_time() + usage.system_time());
    let before = used()?;
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(directory).env("LC_ALL", "C").stderr(Stdio::inherit());
    let output = command.output().map_err(|error| format!("{}: {error}", words[0]))?;
    if !output.status.success() {
        return Err(format!("{words:?}: {}", output.status).into());
    }
    Ok(((used()? - before).num_microseconds() as f64 / 1e6, output.stdout))
}
