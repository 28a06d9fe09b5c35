//! Multi2Sim's command line, for its users' scripts: `m2s-rs [OPTIONS] [PROGRAM [ARGS]]`, with no subcommand.
//!
//! The defaults are Multi2Sim's too: functional mode, and an exit status that is 1 for the simulator's errors and
//! otherwise 0. Whatever has no meaning here is named in a warning, with the nearest thing that has.

mod contexts;
mod import;
mod ini;
mod kepler_config;
mod logs;
mod memory_config;
mod options;
mod reports;
mod tally;
#[cfg(test)]
mod tests;
mod x86_config;
mod x86_listing;
mod x86_reports;

use std::ffi::OsString;
use std::path::Path;

use import::Import;
use ini::Ini;
use memory_config::ModuleNames;
use options::{Meaning, Options};
use tally::Tally;

use super::CommandLine;
use super::failure::{Failure, Outcome};
use super::output::{claim_all, print, to_stderr, warn};
use super::watch::Watch;
use crate::abi::linux::Program;
use crate::config::{Config, CpuModel};
use crate::files::{OutputKind, write_whole};
use crate::gpu::Policies;
use crate::machine::Results;
use crate::observe::statistics::{ExitReason, Mode};
use crate::simulation::Simulation;

/// The exit status for any error of the simulator's.
pub const ERROR: u8 = 1;

const REPORTS: [&str; 3] = ["--kpl-report", "--x86-report", "--mem-report"];

pub fn run(words: Vec<OsString>, extensions: CommandLine) -> Outcome {
    let options = Options::parse(words)?;
    for (name, meaning, value) in options.given() {
        match meaning {
            Meaning::Help => return print(options::help()),
            Meaning::Disassemble(_) if options.given().count() > 1 || !options.command.is_empty() => {
                return Err(Failure::new(format_args!("{name} runs nothing, so it takes no other option or program")));
            }
            Meaning::Disassemble(print_file) => return print_file(Path::new(value)),
            Meaning::OtherTool(instead) => return Err(Failure::new(no_meaning(name, instead))),
            Meaning::None(nearest) => warn(no_meaning(name, nearest)),
            _ => {}
        }
    }
    if let Some(option) = options.misplaced() {
        warn(format_args!("{option} goes to the program, because it comes after it; m2s-rs's options come first"));
    }
    simulate(&options, extensions)
}

fn simulate(options: &Options, extensions: CommandLine) -> Outcome {
    let (mode, (config, modules), programs) =
        (options.mode("--kpl-sim")?, config(options, &extensions.policies)?, programs(options)?);
    let [kepler_report, x86_report, memory_report] = REPORTS.map(|name| options.path(name));
    let (times_gpu, times_cpu) = (mode == Mode::Timing, config.cpu.model != CpuModel::Fixed);
    if kepler_report.is_some() && !times_gpu {
        return Err(Failure::new("--kpl-report needs --kpl-sim detailed"));
    }
    if memory_report.is_some() && !times_gpu && !times_cpu {
        return Err(Failure::new("--mem-report needs --kpl-sim detailed or --x86-sim detailed"));
    }
    let inputs = ["--ctx-config", "--kpl-config", "--x86-config", "--mem-config"]
        .into_iter()
        .filter_map(|name| options.path(name));
    let inputs: Vec<_> = inputs.chain(options.path("--config").and_then(super::config::file)).collect();
    contexts::check_output_files(&programs, &inputs)?;

    let heap = extensions.heap;
    let mut simulation = extensions.equip(Simulation::of(programs)).config(config.clone()).mode(mode);
    simulation.max_x86_instructions = options.limit("--x86-max-inst")?;
    simulation.gpu.max_cycles = options.limit("--kpl-max-cycles")?;
    simulation = simulation.observer(Box::new(Tally::new(&config, mode, memory_report.is_some())));
    let mut watch = Watch::start(false, options.limit("--max-time")?)?;
    let loaded = simulation.load()?;
    let outputs = loaded.outputs();
    outputs.spare(inputs);
    let x86_report = x86_report.filter(|_| times_cpu);
    let report_files =
        [kepler_report, x86_report, memory_report].into_iter().flatten().map(|path| (path, OutputKind::Report));
    claim_all(&outputs, &report_files.chain(logs::destinations(options)).collect::<Vec<_>>())?;
    let loaded = loaded.observed_by(logs::open(options, &config)?);
    watch.guard_memory(heap);

    to_stderr(reports::banner());
    let Results { statistics, ending, mut observers, errors } = loaded.run(&mut |progress| watch.poll(progress));
    drop(watch);
    let tally = observers.find::<Tally>().ok_or_else(|| Failure::new("the instructions were not counted"))?;
    to_stderr(reports::summary(&statistics, &ending, &config, tally));
    let mut memory = if times_gpu { reports::memory(&config, tally) } else { Ini::default() };
    if times_cpu {
        x86_reports::add_modules(&mut memory, &statistics, &config, &modules);
    }
    let reports = [
        (kepler_report, reports::kepler(&statistics, &config, tally)),
        (x86_report, x86_reports::pipeline(&statistics, &config)),
        (memory_report, memory),
    ];
    let mut failures: Vec<Failure> = errors.into_iter().map(Failure::from).collect();
    for (path, report) in reports.into_iter().filter_map(|(path, report)| Some((outputs.destination(path?), report))) {
        let written = write_whole(&path, |output| write!(output, "{}{report}", reports::caveat(&statistics, &ending)));
        failures.extend(written.map_err(Failure::at(&path)).err());
    }
    failures.extend(outputs.diversions().into_iter().map(Failure::new));
    let has_failed = statistics.exit.reason == ExitReason::Deadlock || ending.is_out_of_memory();
    Ok(failures.into_iter().map(Failure::report).max().unwrap_or(if has_failed { ERROR } else { 0 }))
}

fn config(options: &Options, policies: &Policies) -> Result<(Config, ModuleNames), Failure> {
    let mut config =
        options.path("--config").map_or_else(|| policies.default_config(), |path| policies.load_config(path))?;
    if let Some(path) = options.path("--kpl-config") {
        kepler_config::apply(path, &mut config, &mut warn)?;
    }
    let modules = configure_cpu(options, &mut config)?;
    for (_, _, assignment) in options.given().filter(|(name, ..)| *name == "--set") {
        config.apply(&assignment.to_string_lossy())?;
    }
    Ok((config, modules))
}

/// Follows the options of the detailed CPU, and returns what the report is to call its caches.
fn configure_cpu(options: &Options, config: &mut Config) -> Result<ModuleNames, Failure> {
    if options.mode("--x86-sim")? == Mode::Timing && config.cpu.model == CpuModel::Fixed {
        config.set("cpu.model", CpuModel::OutOfOrder.name())?;
    }
    if config.cpu.model == CpuModel::Fixed {
        let given = ["--x86-config", "--x86-report"].into_iter().filter(|name| options.path(name).is_some());
        given.for_each(|name| warn(format_args!("{name} has no effect without --x86-sim detailed")));
        if options.path("--mem-config").is_some() {
            warn(
                "--mem-config has no effect without --x86-sim detailed; for the GPU, use --set with the l1, l2 and dram keys",
            );
        }
        return Ok(ModuleNames::default());
    }
    if let Some(path) = options.path("--x86-config") {
        x86_config::apply(Import { path, ini: Ini::read(path)?, config, warn: &mut warn })?;
    }
    let Some(path) = options.path("--mem-config") else { return Ok(ModuleNames::default()) };
    memory_config::apply(Import { path, ini: Ini::read(path)?, config, warn: &mut warn })
}

/// The program on the command line, if there is one, and those of the context file.
fn programs(options: &Options) -> Result<Vec<Program>, Failure> {
    let typed = options.command.split_first();
    let typed = typed.map(|(path, arguments)| Program { arguments: arguments.to_vec(), ..Simulation::program(path) });
    let contexts = options.path("--ctx-config").map(|path| contexts::read(path, &mut warn)).transpose()?;
    let programs: Vec<Program> = typed.into_iter().chain(contexts.into_iter().flatten()).collect();
    if programs.is_empty() {
        Err(Failure::new("no program to run: name one, or give --ctx-config"))
    } else {
        Ok(programs)
    }
}

fn no_meaning(what: impl std::fmt::Display, nearest: &str) -> String {
    format!("{what} has no meaning here; the nearest thing is {nearest}")
}
