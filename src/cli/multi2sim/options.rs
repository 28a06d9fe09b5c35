//! Multi2Sim's options, and what each means here.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{ini, no_meaning};
use crate::cli::failure::{Failure, Outcome};
use crate::observe::Kind;
use crate::observe::statistics::Mode;

/// What an option does here.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// What it does in Multi2Sim, which the text describes.
    Same(&'static str),
    Help,
    /// Prints a file's code, and runs nothing.
    Disassemble(fn(&Path) -> Outcome),
    Trace,
    /// Writes these events to a file, as text.
    Log(&'static [Kind]),
    /// Nothing; the run goes on after a warning that names this, the nearest thing.
    None(&'static str),
    /// It would have run a tool in place of a simulation; this is the one to use.
    OtherTool(&'static str),
}

const X86_LOG: Meaning = Meaning::None("--x86-debug-isa, which logs every instruction");
const SYSCALL_LOG: Meaning = Meaning::None("--x86-debug-syscall, which logs every system call");
const CUDA_LOG: Meaning = Meaning::Log(&[Kind::Cuda, Kind::Stream]);
const CHECKPOINT: Meaning = Meaning::None("`m2s-rs run --time-launch`, which skips ahead at functional speed");
const MEMORY_LOG: Meaning = Meaning::None("--mem-debug");
const CROSSBAR_METRICS: Meaning = Meaning::None("the l2_*_throughput metrics of `m2s-rs run --stats`");

/// The first row that fits counts. A `*` stands for any ending, since these options differ between Multi2Sim's versions.
const OPTIONS: &[(&str, Meaning)] = &[
    ("--help", Meaning::Help),
    ("--x86-help", Meaning::Help),
    ("--kpl-help", Meaning::Help),
    ("--mem-help", Meaning::Help),
    ("--ctx-config-help", Meaning::Help),
    ("--ctx-config", Meaning::Same("INI file of programs to start")),
    ("--max-time", Meaning::Same("limit on host seconds")),
    ("--x86-sim", Meaning::Same("functional (the default) or detailed")),
    ("--x86-config", Meaning::Same("INI file of the CPU's parameters")),
    ("--x86-report", Meaning::Same("INI file for the CPU's statistics")),
    ("--x86-max-inst", Meaning::Same("limit on x86 instructions")),
    ("--kpl-sim", Meaning::Same("functional (the default) or detailed")),
    ("--kpl-config", Meaning::Same("INI file of the GPU's parameters")),
    ("--kpl-report", Meaning::Same("INI file for the GPU's statistics")),
    ("--kpl-max-cycles", Meaning::Same("limit on GPU cycles")),
    ("--mem-config", Meaning::Same("INI file of the CPU's caches and memory")),
    ("--mem-report", Meaning::Same("INI file for the statistics of caches and DRAM")),
    ("--config", Meaning::Same("a preset or a TOML file, as for `m2s-rs run`")),
    ("--set", Meaning::Same("KEY=VALUE, as for `m2s-rs run`; may be repeated")),
    ("--kpl-disasm", Meaning::Disassemble(crate::cli::disasm::print_file)),
    ("--x86-disasm", Meaning::Disassemble(super::x86_listing::print_file)),
    ("--trace", Meaning::Trace),
    ("--x86-debug-isa", Meaning::Log(&[Kind::X86])),
    ("--x86-debug-syscall", Meaning::Log(&[Kind::Syscall])),
    ("--x86-debug-cuda", CUDA_LOG),
    ("--kpl-debug-isa", Meaning::Log(&[Kind::Gpu])),
    ("--kpl-debug-driver", CUDA_LOG),
    ("--cuda-debug", CUDA_LOG),
    ("--mem-debug", Meaning::Log(&[Kind::Cache, Kind::Dram])),
    ("--mem-manager-debug", Meaning::Log(&[Kind::Memory])),
    ("--visual", Meaning::OtherTool("`m2s-rs trace browse FILE`")),
    ("--x86-max-cycles", Meaning::None("--x86-max-inst")),
    ("--x86-last-inst", Meaning::None("--x86-max-inst")),
    ("--x86-save-checkpoint", CHECKPOINT),
    ("--x86-load-checkpoint", CHECKPOINT),
    ("--net-report", CROSSBAR_METRICS),
    ("--net-snapshot", CROSSBAR_METRICS),
    ("--net-visual", CROSSBAR_METRICS),
    ("--net-debug", MEMORY_LOG),
    ("--net-*", Meaning::None("--set with the crossbar keys of `m2s-rs config show k20c`")),
    ("--dram-report", Meaning::None("--mem-report")),
    ("--dram-debug", MEMORY_LOG),
    ("--dram-debug-activity", MEMORY_LOG),
    ("--dram-*", Meaning::None("--set with the dram and cpu_dram keys of `m2s-rs config show k20c`")),
    ("--mem-sanity-check", Meaning::None("`m2s-rs run --check`; caches hold no data, so they cannot disagree")),
    ("--x86-debug-call", X86_LOG),
    ("--x86-debug-trace-cache", X86_LOG),
    ("--x86-debug-register-file", X86_LOG),
    ("--call-debug", X86_LOG),
    ("--x86-debug-ctx", SYSCALL_LOG),
    ("--x86-debug-loader", SYSCALL_LOG),
    ("--mmu-debug", MEMORY_LOG),
    ("--esim-debug", MEMORY_LOG),
    ("--inifile-debug", Meaning::None("the warning that names each key that is not used")),
];

fn meaning_of(option: &str) -> Option<Meaning> {
    let fits = |name: &str| name.strip_suffix('*').map_or(name == option, |start| option.starts_with(start));
    OPTIONS.iter().find(|(name, _)| fits(name) && !option.contains('=')).map(|(_, meaning)| *meaning)
}

/// A command line: options with a word each for a value, and then the program with its arguments.
pub struct Options {
    given: Vec<(String, Meaning, OsString)>,
    pub command: Vec<OsString>,
}

impl Options {
    pub fn parse(words: Vec<OsString>) -> Result<Self, Failure> {
        let mut words = words.into_iter().peekable();
        let mut given: Vec<(String, Meaning, OsString)> = Vec::new();
        while let Some(word) = words.next_if(|word| word.as_encoded_bytes().starts_with(b"-")) {
            let name = word.to_string_lossy().into_owned();
            let meaning = meaning_of(&name).ok_or_else(|| unknown(&word))?;
            if name != "--set" && given.iter().any(|(earlier, ..)| *earlier == name) {
                return Err(Failure::new(format_args!("the option {name} is given twice")));
            }
            let value =
                if name.ends_with("-help") || name == "--dram-sim" { Some(OsString::new()) } else { words.next() };
            let value = value.ok_or_else(|| Failure::new(format_args!("{name} needs a value")))?;
            given.push((name, meaning, value));
        }
        Ok(Self { given, command: words.collect() })
    }

    /// Each option that was given, in order, with its value.
    pub fn given(&self) -> impl Iterator<Item = (&str, Meaning, &OsStr)> {
        self.given.iter().map(|(name, meaning, value)| (name.as_str(), *meaning, value.as_os_str()))
    }

    /// An argument of the program that looks like an option of Multi2Sim's, and not like one that any program may have.
    pub fn misplaced(&self) -> Option<&str> {
        let is_common = |word: &&str| ["--help", "--config", "--set", "--trace", "--visual"].contains(word);
        let mut arguments = self.command.iter().skip(1).filter_map(|word| word.to_str());
        arguments.find(|word| meaning_of(word).is_some() && !is_common(word))
    }

    pub fn path(&self, option: &str) -> Option<&Path> {
        self.given().find(|(name, ..)| *name == option).map(|(.., value)| Path::new(value))
    }

    /// A limit, where 0 means none.
    pub fn limit(&self, option: &str) -> Result<Option<u64>, Failure> {
        let Some(text) = self.path(option).map(Path::to_string_lossy) else { return Ok(None) };
        let limit =
            ini::integer(&text).ok_or_else(|| Failure::new(format_args!("{option} {text}: not a whole number")))?;
        Ok(Some(limit).filter(|limit| *limit != 0))
    }

    pub fn mode(&self, option: &str) -> Result<Mode, Failure> {
        match self.path(option).map(|value| value.to_string_lossy().to_lowercase()).as_deref() {
            None | Some("functional") => Ok(Mode::Functional),
            Some("detailed") => Ok(Mode::Timing),
            Some(other) => Err(Failure::new(format_args!("{option} {other}: the choices are functional and detailed"))),
        }
    }
}

fn unknown(word: &OsStr) -> Failure {
    /// How the options of Multi2Sim's other processors and runtimes begin.
    const OTHERS: [&str; 7] = ["--si-", "--evg-", "--frm-", "--hsa-", "--arm-", "--mips-", "--opencl-"];
    let word = word.to_string_lossy();
    let names = || OPTIONS.iter().map(|(name, _)| *name);
    let nearest = |word: &str| crate::spelling::nearest(word, names()).unwrap_or_default();
    if let Some(rest) = OTHERS.iter().find_map(|start| word.strip_prefix(start)) {
        let refusal = no_meaning(&word, nearest(&format!("--kpl-{rest}")));
        return Failure::new(format_args!("{refusal}, since only x86 and Kepler are simulated"));
    }
    match word.split_once('=') {
        Some((name, value)) if meaning_of(name).is_some() => {
            Failure::new(format_args!("a value is a word of its own here: write {name} {value}"))
        }
        _ => Failure::new(format_args!(
            "unknown option {word}; the nearest of Multi2Sim's is {}, and this simulator's own follow `m2s-rs run`",
            nearest(&word)
        )),
    }
}

pub fn help() -> String {
    let mut text = String::from(
        "Usage: m2s-rs [OPTIONS] [PROGRAM [ARGS]...]\n\nMulti2Sim's options for x86 and Kepler. Each but the helps and --dram-sim takes one value.\n\n",
    );
    for (name, meaning) in OPTIONS {
        let effect = match meaning {
            Meaning::Same(effect) => (*effect).into(),
            Meaning::Help => "print this list".into(),
            Meaning::Disassemble(_) => "print a file's machine code for that processor".into(),
            Meaning::Trace => "record a trace, in this simulator's format".into(),
            Meaning::Log(_) => "write a log, in the text of `m2s-rs trace show`".into(),
            Meaning::None(nearest) | Meaning::OtherTool(nearest) => format!("no meaning here; see {nearest}"),
        };
        text += &format!("  {name:<27}{effect}\n");
    }
    text + "\nKeys of --ctx-config, in [ Context 0 ] and so on: Exe, Args, Cwd, Stdin, Stdout, Env.\n\
            Keys of --kpl-config that count: [ Device ] Frequency, NumSMs;\n\
            [ SM ] NumWarpPools, MaxBlocksPerWarpPool, MaxWarpsPerWarpPool, NumRegisters.\n\
            docs/migrating.md lists those of --x86-config and --mem-config.\n\n\
            Example:\n  m2s-rs --kpl-sim detailed --kpl-report report.ini ./vectorAdd\n"
}
