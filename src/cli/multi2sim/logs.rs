//! The observers behind `--trace` and the debug options.

use std::io::BufWriter;
use std::path::Path;

use super::options::{Meaning, Options};
use crate::cli::failure::Failure;
use crate::cli::output::warn;
use crate::config::Config;
use crate::files::{OutputKind, Place, create_in_place};
use crate::observe::{Kind, Kinds, Observer};
use crate::trace::{Filter, Printer, Recorder};

/// The files of the trace and the logs.
pub fn destinations(options: &Options) -> impl Iterator<Item = (&Path, OutputKind)> {
    let trace = options.path("--trace").map(|path| (path, OutputKind::Trace));
    logs(options).into_iter().map(|log| (log.path, OutputKind::Log)).chain(trace)
}

pub fn open(options: &Options, config: &Config) -> Result<Vec<Box<dyn Observer>>, Failure> {
    let mut observers: Vec<Box<dyn Observer>> = Vec::new();
    if let Some(path) = options.path("--trace") {
        warn("--trace writes this simulator's own format; look into it with `m2s-rs trace browse`");
        let filter = Filter::of(Kind::Gpu | Kind::Block | Kind::Cuda);
        observers.push(Box::new(Recorder::create(path, config.core_clock(), filter)?));
    }
    for Log { path, kinds, .. } in logs(options) {
        let output = BufWriter::new(create_in_place(path).map_err(Failure::at(path))?);
        observers.push(Box::new(Printer::new(output, path.display(), Filter::of(kinds))));
    }
    Ok(observers)
}

struct Log<'a> {
    path: &'a Path,
    place: Option<Place>,
    kinds: Kinds,
}

/// Options that name one file, by any spelling, share it.
fn logs(options: &Options) -> Vec<Log<'_>> {
    let mut logs: Vec<Log> = Vec::new();
    for (_, meaning, value) in options.given() {
        let Meaning::Log(kinds) = meaning else { continue };
        // Multi2Sim takes two names for the streams.
        let path = match value.to_str() {
            Some("stdout") => Path::new("/dev/stdout"),
            Some("stderr") => Path::new("/dev/stderr"),
            _ => Path::new(value),
        };
        let place = Place::of(path).ok().filter(|place| *place != Place::Special);
        let kinds: Kinds = kinds.iter().copied().collect();
        match logs.iter_mut().find(|log| log.path == path || place.is_some() && log.place == place) {
            Some(log) => log.kinds = log.kinds | kinds,
            None => logs.push(Log { path, place, kinds }),
        }
    }
    logs
}
