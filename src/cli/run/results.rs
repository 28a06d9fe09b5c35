//! The files that are written when a run is over.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cli::failure::Failure;
use crate::cli::heap::Rescue;
use crate::files::{Outputs, fill, open_empty, write_whole};
use crate::machine::PartialResults;
use crate::observe::statistics::{Statistics, StatisticsFormat};
use crate::report;

#[derive(Clone)]
pub struct ResultFiles {
    statistics: Vec<(PathBuf, StatisticsFormat)>,
    page: Option<PathBuf>,
    outputs: Outputs,
    /// The files that were opened before the run, by name.
    opened: Arc<BTreeMap<PathBuf, File>>,
}

impl ResultFiles {
    /// All of them must have been claimed in `outputs`.
    pub fn new(statistics: Vec<(PathBuf, StatisticsFormat)>, page: Option<&Path>, outputs: Outputs) -> Self {
        Self { statistics, page: page.map(Path::to_owned), outputs, opened: Arc::default() }
    }

    /// Opens them now, for a simulator that is about to lose the right to.
    pub fn open(&mut self) -> Result<(), Failure> {
        let names = self.statistics.iter().map(|(name, _)| name).chain(&self.page);
        let opened = names.map(|name| Ok((name.clone(), open_empty(name).map_err(Failure::at(name))?)));
        self.opened = Arc::new(opened.collect::<Result<_, Failure>>()?);
        Ok(())
    }

    /// Writes them all, and returns what went wrong.
    pub fn save(&self, statistics: &Statistics) -> Vec<Failure> {
        let page = self
            .page
            .iter()
            .map(|page| self.write(page, |output| output.write_all(report::render(&[(None, statistics)]).as_bytes())));
        let errors = Vec::from_iter(self.save_statistics(statistics).chain(page).filter_map(Result::err));
        errors.into_iter().chain(self.outputs.diversions()).map(Failure::new).collect()
    }

    /// Saves the launches that had ended, when there is no memory to stop the run in good order.
    pub fn rescue(self, partial_results: PartialResults) -> Rescue {
        Box::new(move || {
            let Some(statistics) = partial_results.statistics().filter(|_| !self.outputs.is_busy()) else {
                return String::new();
            };
            let describe = |saved: Result<PathBuf, String>| match saved {
                Ok(path) => format!("m2s-rs: the launches that had ended are saved in {}\n", path.display()),
                Err(error) => format!("m2s-rs: error: {error}\n"),
            };
            self.save_statistics(&statistics).map(describe).collect()
        })
    }

    fn save_statistics(&self, statistics: &Statistics) -> impl Iterator<Item = Result<PathBuf, String>> {
        self.statistics.iter().map(|(name, format)| self.write(name, |output| statistics.write(*format, output)))
    }

    /// Returns where the file has gone, or a message.
    fn write(&self, name: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<PathBuf, String> {
        let opened = self.opened.get(name);
        let path = if opened.is_some() { name.to_owned() } else { self.outputs.destination(name) };
        let written = match opened {
            Some(file) => file.try_clone().and_then(|file| fill(file, write)),
            None => write_whole(&path, write),
        };
        written.map_err(|error| format!("{}: {error}", path.display())).map(|()| path)
    }
}
