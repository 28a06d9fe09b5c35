//! The speed of the x86 engine beside qemu-user and the host: `cargo bench --bench cpu -- [--repeats N] [NAME]...`
//!
//! With `--timed`, that of the timed CPU beside cachegrind and the fixed model.
//!
//! Times are processor time, the least of several runs, with the ways taking turns. All must print the same. The
//! simulator runs each job twice: with an empty cache of compiled code, and again with what that run has kept.
//! The output is the table of docs/performance.md.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use Kind::{FloatingPoint, General, Start};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PYTHON: &str = "
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
counts = {}
for i in range(1_000_000):
    word = 'w%d' % (i * 7919 % 5003)
    counts[word] = counts.get(word, 0) + i % 7
print(fib(30), sum(sorted(counts.values())[::3]), sum(x * 0.5 for x in range(1_000_000)))
";
const NUMPY: &str = "import numpy; print(numpy.arange(1000).reshape(10, 100).sum(axis=1))";
const PERL: &str = r#"
my (%seen, $text);
for my $i (1 .. 400_000) { $text = "item " . $i * 7919 % 5003; $seen{$1} += length $text if $text =~ /(\d+)$/ }
print scalar(keys %seen), " ", (sort { $a <=> $b } values %seen)[100], "\n";
"#;
const MODULES: &str = "use POSIX; use Getopt::Long; use File::Temp; use Data::Dumper; print Dumper [floor 2.5]";
const BASH: &str = "
declare -A seen; sum=0
step() { sum=$(((sum * 31 + $1) % 1000003)); }
for ((i = 0; i < 30000; i++)); do step $i; key=k$((sum % 997)); seen[$key]=${key/k/v}$i; done
echo $sum ${#seen[@]}
";
const CXX: &str = "
#include <algorithm>
#include <map>
#include <string>
#include <vector>
std::vector<std::string> repeated(std::vector<std::string> words) {
  std::map<std::string, int> counts;
  for (auto &word : words) counts[word]++;
  words.erase(std::remove_if(words.begin(), words.end(), [&](auto &word) { return counts[word] < 2; }), words.end());
  std::stable_sort(words.begin(), words.end());
  return words;
}
";

const C: &str = "int sum(int *items, int n) { int all = 0; while (n--) all += *items++; return all; }";

/// The simulator's cache, in the jobs' directory.
const CACHE: &str = "cache";

/// What the compressors read.
const INPUT: &str = "/usr/bin/python3";

/// Each program that is built first: its name, its source in `workloads`, and the compiler's flags.
const BUILT: [(&str, &str, &[&str]); 4] = [
    ("cpumix64", "cpumix.c", &["-O2", "-static", "-m64"]),
    ("cpumix32", "cpumix.c", &["-O2", "-static", "-m32"]),
    ("loops-avx2", "loops.c", &["-O3", "-march=x86-64-v3"]),
    ("loops-fast", "loops.c", &["-O2", "-ffast-math"]),
];

/// Which means a job counts in.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    General,
    /// qemu-user computes these in software, so they would flatter a single mean.
    FloatingPoint,
    /// It times little but the start of each emulator, and counts in none.
    Start,
}

/// Each job's name, its kind and its command line.
const JOBS: [(&str, Kind, &[&str]); 18] = [
    ("cpumix64", General, &["./cpumix64", "50"]),
    ("cpumix32", General, &["./cpumix32", "50"]),
    ("gzip", General, &["/usr/bin/gzip", "-cf", INPUT]),
    ("bzip2", General, &["/usr/bin/bzip2", "-cf", INPUT]),
    ("xz", General, &["/usr/bin/xz", "-1", "-T1", "-cf", INPUT]),
    ("zstd", General, &["/usr/bin/zstd", "-12", "--single-thread", "-cf", INPUT]),
    ("sha512", General, &["/usr/bin/sha512sum", "cc1plus", "cc1plus", "cc1plus"]),
    ("python", General, &["/usr/bin/python3", "-S", "-c", PYTHON]),
    ("perl", General, &["/usr/bin/perl", "-e", PERL]),
    ("bash", General, &["/usr/bin/bash", "-c", BASH]),
    ("cc1plus", General, &["./cc1plus", "-quiet", "-fpreprocessed", "-O2", "words.ii", "-o", "-"]),
    ("numpy", General, &["/usr/bin/python3", "-c", NUMPY]),
    ("modules", General, &["/usr/bin/perl", "-e", MODULES]),
    ("small", General, &["./cc1plus", "-quiet", "-fpreprocessed", "-O2", "sum.ii", "-o", "-"]),
    ("avx2", FloatingPoint, &["./loops-avx2", "vectors", "200"]),
    ("libm", FloatingPoint, &["./loops-fast", "functions", "600"]),
    ("x87", FloatingPoint, &["./loops-fast", "extended", "4000"]),
    ("hello", Start, &["/usr/bin/echo", "hello, world"]),
];

const MEANS: [(&str, &[Kind]); 2] =
    [("Geometric mean, without hello", &[General, FloatingPoint]), ("The same without avx2, libm and x87", &[General])];

#[derive(Parser)]
struct Args {
    /// Run only these jobs
    only: Vec<String>,
    #[arg(long, default_value_t = 2)]
    repeats: u32,
    /// Measure the out-of-order model
    #[arg(long)]
    timed: bool,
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
    if let Some(unknown) = args.only.iter().find(|asked| JOBS.iter().all(|(name, ..)| name != asked)) {
        return Err(format!("there is no job `{unknown}`").into());
    }
    prepare(scratch.path())?;

    let chosen = |name: &str| args.only.is_empty() || args.only.iter().any(|asked| asked == name);
    let jobs = JOBS.into_iter().filter(|(name, ..)| chosen(name));
    if args.timed {
        return time_the_model(&args, jobs.map(|(name, _, command)| (name, command)), scratch.path());
    }

    println!(
        "| Job | Native (s) | qemu-user (s) | First run (s) | Times native | Speed-up on qemu-user \
         | Later run (s) | Times native | Speed-up on qemu-user |"
    );
    println!("{}|", "| --- ".repeat(9));
    let mut ratios = Vec::new();
    for (name, kind, command) in jobs {
        let qemu = if name == "cpumix32" { "qemu-i386" } else { "qemu-x86_64" };
        let simulator = [&args.simulator, "run", "--quiet"];
        let ways: [&[&str]; 4] = [&[], &[qemu], &simulator, &simulator];
        let (mut least, mut expected) = ([f64::INFINITY; 4], None);
        for way in (0..args.repeats).flat_map(|_| 0..ways.len()) {
            if way == 0 {
                _ = std::fs::remove_dir_all(scratch.path().join(CACHE));
            }
            let (seconds, output) = measure(&[ways[way], command].concat(), scratch.path())?;
            least[way] = least[way].min(seconds);
            if *expected.get_or_insert_with(|| output.clone()) != output {
                return Err(format!("{name} prints something else under {}", ways[way].join(" ")).into());
            }
        }
        let [native, qemu, first, later] = least;
        let columns = |ours: f64| format!("{ours:.3} | {:.1} | {:.1}", ours / native, qemu / ours);
        println!("| {name} | {native:.3} | {qemu:.3} | {} | {} |", columns(first), columns(later));
        ratios.push((kind, [first / native, qemu / first, later / native, qemu / later]));
    }
    for (title, kinds) in MEANS.into_iter().filter(|_| args.only.is_empty()) {
        let rows: Vec<_> = ratios.iter().filter(|(kind, _)| kinds.contains(kind)).map(|(_, row)| row).collect();
        let mean = |column: usize| rows.iter().map(|row| row[column]).product::<f64>().powf(1.0 / rows.len() as f64);
        let columns = |first: usize| format!("| **{:.1}** | **{:.1}**", mean(first), mean(first + 1));
        println!("| **{title}** | | | {} | {} |", columns(0), columns(2));
    }
    Ok(())
}

/// Rates are millions of instructions for each yardstick, which is the time of `cpumix 100` run natively.
fn time_the_model<'a>(args: &Args, jobs: impl Iterator<Item = (&'a str, &'a [&'a str])>, folder: &Path) -> Result<()> {
    let plain = [&args.simulator, "run", "--quiet"];
    let timed = [&plain[..], &["--set=cpu.model=out-of-order", "--stats=timed.json"]].concat();
    let sampled = [&plain[..], &["--set=cpu.model=out-of-order", "--mode=sampled", "--stats=sampled.json"]].concat();
    let cachegrind = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--log-file=cachegrind.log"];
    let count = |file: &str, name: &str| -> Result<f64> {
        let statistics: serde_json::Value = serde_json::from_slice(&std::fs::read(folder.join(file))?)?;
        Ok(statistics["x86"][name].as_f64().ok_or("the statistics lack a count")?)
    };
    println!(
        "| Job | Instructions (M) | Timed | cachegrind | Sampled | Fixed | Sampled: times fixed | Error in cycles |"
    );
    println!("{}|", "| --- ".repeat(8));
    for (name, command) in jobs {
        let ways = [&timed[..], &cachegrind, &sampled, &plain];
        let (mut yardstick, mut least) = (f64::INFINITY, [f64::INFINITY; 4]);
        for _ in 0..args.repeats {
            yardstick = yardstick.min(measure(&["./cpumix64", "100"], folder)?.0);
            for (way, least) in ways.iter().zip(&mut least) {
                *least = least.min(measure(&[way, command].concat(), folder)?.0);
            }
        }
        let millions = count("timed.json", "instructions")? / 1e6;
        let error = 100.0 * (count("sampled.json", "cycles")? / count("timed.json", "cycles")? - 1.0);
        let [timed, cachegrind, sampled, plain] = least.map(|seconds| millions * yardstick / seconds);
        println!(
            "| {name} | {millions:.0} | {timed:.0} | {cachegrind:.0} | {sampled:.0} | {plain:.0} | {:.1} | {error:+.1}% |",
            plain / sampled
        );
    }
    Ok(())
}

/// Puts the programs and the inputs of the jobs into a directory.
fn prepare(directory: &Path) -> Result<()> {
    for (name, source, flags) in BUILT {
        let source = format!("{}/workloads/{source}", env!("CARGO_MANIFEST_DIR"));
        measure(&[&["gcc", "-o", name, &source, "-lm"], flags].concat(), directory)?;
    }
    // qemu-user does not follow a program into those that it starts, so the compiler proper is run by itself.
    std::fs::write(directory.join("sum.ii"), C)?;
    std::fs::write(directory.join("words.cc"), CXX)?;
    measure(&["g++", "-E", "words.cc", "-o", "words.ii"], directory)?;
    let compiler = String::from_utf8(measure(&["g++", "-print-prog-name=cc1plus"], directory)?.1)?;
    Ok(std::os::unix::fs::symlink(compiler.trim_end(), directory.join("cc1plus"))?)
}

/// The processor time and the output of a command, which must succeed.
fn measure(words: &[&str], directory: &Path) -> Result<(f64, Vec<u8>)> {
    let used = || getrusage(UsageWho::RUSAGE_CHILDREN).map(|usage| usage.user_time() + usage.system_time());
    let before = used()?;
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(directory).env("LC_ALL", "C").stderr(Stdio::inherit());
    command.env("M2S_CACHE_DIR", directory.join(CACHE));
    let output = command.output().map_err(|error| format!("{}: {error}", words[0]))?;
    if !output.status.success() {
        return Err(format!("{words:?}: {}", output.status).into());
    }
    Ok(((used()? - before).num_microseconds() as f64 / 1e6, output.stdout))
}
