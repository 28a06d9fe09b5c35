//! Multi2Sim's command line, for its users' scripts: `m2s-rs [OPTIONS] [PROGRAM [ARGS]]`, with no subcommand.
//!
//! The defaults are Multi2Sim's too: functional mode, and an exit status that is 1 for the simulator's errors and
//! otherwise 0. Whatever has no meaning here is named in a warning, with the nearest thing that has.

mod contexts;
mod ini;
mod kepler_config;
mod options;
mod reports;
mod tally;

use std::ffi::OsString;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::Duration;

use options::{Meaning, Options};
use tally::Tally;

use super::CommandLine;
use super::failure::{Failure, Outcome};
use super::output::{print, say, to_stderr};
use super::run::{Watch, check_writable};
use crate::abi::linux::Program;
use crate::config::Config;
use crate::machine::Results;
use crate::observe::statistics::{ExitReason, Mode, write_whole};
use crate::observe::{Kind, Observer};
use crate::simulation::Simulation;
use crate::trace::text::Printer;
use crate::trace::{Filter, Recorder};

pub fn run(words: Vec<OsString>, extensions: CommandLine) -> Outcome {
    Options::parse(words).and_then(|options| obey(&options, extensions)).or_else(|failure| Ok(failure.report().min(1)))
}

fn obey(options: &Options, extensions: CommandLine) -> Outcome {
    for (name, meaning, value) in options.given() {
        match meaning {
            Meaning::Help => return print(options::help()),
            Meaning::Disassemble => return super::disasm::print_file(Path::new(value)),
            Meaning::OtherTool(instead) => return Err(Failure::new(no_meaning(name, instead))),
            Meaning::None(nearest) => warn(no_meaning(name, nearest)),
            _ => {}
        }
    }
    if options.mode("--x86-sim")? == Mode::Timing {
        warn(no_meaning("--x86-sim detailed", options::CPU_RATE));
    }
    simulate(options, extensions)
}

fn simulate(options: &Options, extensions: CommandLine) -> Outcome {
    let (mode, config) = (options.mode("--kpl-sim")?, config(options)?);
    let (kepler_report, memory_report) = (options.path("--kpl-report"), options.path("--mem-report"));
    for name in ["--kpl-report", "--mem-report"] {
        if let Some(path) = options.path(name) {
            check_writable(path)?;
            if mode != Mode::Timing {
                return Err(Failure::new(format_args!("{name} needs --kpl-sim detailed")));
            }
        }
    }

    let mut simulation = extensions.equip(Simulation::of(programs(options)?)).config(config.clone()).mode(mode);
    simulation.max_x86_instructions = options.limit("--x86-max-inst")?;
    simulation.gpu.max_cycles = options.limit("--kpl-max-cycles")?;
    simulation = simulation.observer(Box::new(Tally::new(&config, memory_report.is_some())));
    simulation = logs(options, &config)?.into_iter().fold(simulation, Simulation::observer);

    let mut watch = Watch::start(false, options.limit("--max-time")?.map(Duration::from_secs))?;
    to_stderr(reports::banner());
    let Results { statistics, ending, mut observers, errors } =
        simulation.run_monitored(&mut |progress| watch.poll(progress))?;
    let tally = observers.find::<Tally>().ok_or_else(|| Failure::new("the instructions were not counted"))?;
    to_stderr(reports::summary(&statistics, &ending, &config, tally));
    let reports = [
        (kepler_report, reports::kepler(&statistics, &config, tally)),
        (memory_report, reports::memory(&config, tally)),
    ];
    for (path, report) in reports.into_iter().filter_map(|(path, report)| Some((path?, report))) {
        write_whole(path, |output| write!(output, "{report}")).map_err(Failure::at(path))?;
    }
    errors.into_iter().next().map_or(Ok(()), |error| Err(Failure::new(error)))?;
    Ok(u8::from(statistics.exit.reason == ExitReason::Deadlock))
}

fn config(options: &Options) -> Result<Config, Failure> {
    let mut config = options.path("--config").map_or_else(|| Ok(Config::default()), Config::load)?;
    if let Some(path) = options.path("--kpl-config") {
        kepler_config::apply(path, &mut config)?;
    }
    for (_, _, assignment) in options.given().filter(|(name, ..)| *name == "--set") {
        config.apply(&assignment.to_string_lossy())?;
    }
    Ok(config)
}

/// The program on the command line, if there is one, and those of the context file.
fn programs(options: &Options) -> Result<Vec<Program>, Failure> {
    let typed = options.command.split_first();
    let typed = typed.map(|(path, arguments)| Program { arguments: arguments.to_vec(), ..Simulation::program(path) });
    let contexts = options.path("--ctx-config").map(contexts::read).transpose()?;
    let programs: Vec<Program> = typed.into_iter().chain(contexts.into_iter().flatten()).collect();
    if programs.is_empty() {
        Err(Failure::new("no program to run: name one, or give --ctx-config"))
    } else {
        Ok(programs)
    }
}

/// The observers behind `--trace` and the debug options.
fn logs(options: &Options, config: &Config) -> Result<Vec<Box<dyn Observer>>, Failure> {
    let mut observers: Vec<Box<dyn Observer>> = Vec::new();
    for (_, meaning, value) in options.given() {
        let path = Path::new(value);
        match meaning {
            Meaning::Log(kinds) => {
                let filter = Filter { kinds: kinds.iter().copied().collect(), ..Filter::default() };
                // Multi2Sim takes these two names for the streams.
                let stream = ["stdout", "stderr"].contains(&&*value.to_string_lossy());
                let file = if stream {
                    File::options().append(true).open(Path::new("/dev").join(path))
                } else {
                    File::create(path)
                };
                observers.push(Box::new(Printer::new(BufWriter::new(file.map_err(Failure::at(path))?), filter)));
            }
            Meaning::Trace => {
                warn("--trace writes this simulator's own format; look into it with `m2s-rs trace browse`");
                let filter = Filter::of(Kind::Gpu | Kind::Block | Kind::Cuda);
                observers.push(Box::new(Recorder::create(path, config.core_clock(), filter)?));
            }
            _ => {}
        }
    }
    Ok(observers)
}

fn no_meaning(what: impl std::fmt::Display, nearest: &str) -> String {
    format!("{what} has no meaning here; the nearest thing is {nearest}")
}

fn warn(message: impl std::fmt::Display) {
    say(format_args!("warning: {message}"));
}
