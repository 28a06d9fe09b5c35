//! The user's side of a command that makes many runs: the progress bar, Ctrl-C, and how many run at once.

use std::num::NonZeroUsize;

use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::signal::Signal;

use super::failure::Failure;
use super::output::say;
use super::watch::Watch;
use crate::sweep::Supervisor;

/// The number that was asked for, or else one for each core.
pub fn jobs(asked: Option<NonZeroUsize>) -> NonZeroUsize {
    asked.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
}

pub struct User {
    bar: ProgressBar,
    watch: Watch,
}

impl User {
    /// Follows `count` pieces of work, which the bar calls `noun`.
    pub fn new(count: usize, noun: &str) -> Result<Self, Failure> {
        let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {noun}, {{eta}} left"))?;
        Ok(Self { bar: ProgressBar::new(count as u64).with_style(style), watch: Watch::start(false, None)? })
    }

    /// Removes the bar, and returns the signal that stopped the work, if one did.
    pub fn finish(&self) -> Option<Signal> {
        self.bar.finish_and_clear();
        self.watch.signal()
    }
}

impl Supervisor for User {
    fn advance(&self, points: u64) {
        self.bar.inc(points);
    }

    fn report(&self, message: &str) {
        self.bar.suspend(|| say(message));
    }

    fn is_stopping(&self) -> bool {
        self.watch.signal().is_some()
    }
}
