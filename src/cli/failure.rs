//! How a command fails.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::path::Path;

use nix::sys::signal::Signal;

use super::output;
use crate::machine::{Ending, Interruption, SIMULATOR_ERROR};

/// A command's exit status, or its failure.
pub type Outcome = Result<u8, Failure>;

/// A message and the status to exit with. Any error converts to one, with status 125.
#[derive(Debug)]
pub struct Failure {
    message: Option<String>,
    status: u8,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { message: Some(message.to_string()), status: SIMULATOR_ERROR }
    }

    /// Makes a failure that names the file, for `map_err`.
    pub fn at<E: Display>(path: &Path) -> impl FnOnce(E) -> Self {
        move |error| Self::new(format_args!("{}: {error}", path.display()))
    }

    /// For an error in writing a command's result.
    pub fn of_output(error: io::Error) -> Self {
        match error.kind() {
            // The reader has all that it wanted, as with `| head`.
            io::ErrorKind::BrokenPipe => Self { message: None, status: 0 },
            _ => Self::new(format_args!("cannot write to standard output: {error}")),
        }
    }

    /// For a command that `signal` has stopped before it had anything to save.
    pub fn interrupted(signal: Signal) -> Self {
        Self::of_ending(&Ending::Interrupted(Interruption::Signal(signal)))
    }

    /// The same for any other ending.
    pub fn of_ending(ending: &Ending) -> Self {
        Self { message: ending.message(), status: ending.exit().status }
    }

    /// For a command whose Cargo feature is off.
    #[cfg(not(all(feature = "browser", feature = "setup")))]
    pub fn left_out(command: &str) -> Self {
        Self::new(format_args!("this build leaves out `{command}`; run `m2s-rs {command}` with the installed m2s-rs"))
    }

    pub fn with_status(self, status: u8) -> Self {
        Self { status, ..self }
    }

    /// Tells the user, and returns the status.
    pub fn report(self) -> u8 {
        if let Some(message) = self.message {
            output::say(format_args!("error: {message}"));
        }
        self.status
    }
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
