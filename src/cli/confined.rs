//! `m2s-rs confined`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::failure::{Failure, Outcome};
use super::output::say;
use super::watch::Watch;
use crate::config::parse_size;
use crate::confine::{End, Quotas, Rules, SupervisorError};
use crate::machine::{Ending, Interruption, Limit, STATUS_SIGNAL};
use crate::toolchain::{ConfinedCommand, Toolchain};

const STATUSES: &str = "\
Exit status: 124 when a limit stopped COMMAND, which the last line of standard error names; 125 when it cannot be
confined; 126 and 127 when it cannot be run or found; 128+n when signal n killed it. Otherwise it is COMMAND's own,
except that 124 to 127 become 1.";

/// The quota of processes when none is given, so that no command can fill the host's table.
const DEFAULT_PROCESSES: u64 = 1024;

/// Run a native command, such as a compiler, so that it writes only in one folder and has no network
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub struct Args {
    /// The folder in which it may write
    #[arg(long, value_name = "DIR")]
    write: PathBuf,
    /// A file or folder that it may read, besides the system's programs and the CUDA toolkit; may be repeated
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Give it this variable of yours, or one with this value; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// Stop after S seconds
    #[arg(long, value_name = "S")]
    max_seconds: Option<NonZeroU64>,
    #[command(flatten)]
    quotas: QuotaArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct QuotaArgs {
    /// Stop when more than N processes and threads would be alive at once
    #[arg(long, value_name = "N")]
    max_processes: Option<NonZeroU64>,
    /// Stop when all processes together hold more memory than SIZE, such as 512MiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
    /// Stop when more than SIZE is written to files and the standard streams; a new file counts as 4KiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_output: Option<u64>,
}

impl QuotaArgs {
    pub fn quotas(&self) -> Quotas {
        Quotas { processes: self.max_processes.map(u64::from), memory: self.max_memory, output: self.max_output }
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text).ok_or("a size is a number of bytes, or one with a unit, such as 64KiB, 512MiB or 2GiB")
}

pub fn run(args: Args) -> Outcome {
    let rules = rules(&args.write, &args.read)?;
    let watch = Watch::start(false, None)?;
    if args.command.get(1).is_some_and(|word| word == "cc") {
        // If this fails, so will the command, and it will say why.
        _ = Toolchain::open().and_then(|toolchain| toolchain.prepare_for_confined_builds());
    }
    let given = args.quotas.quotas();
    let quotas = Quotas { processes: given.processes.or(Some(DEFAULT_PROCESSES)), ..given };
    let time = args.max_seconds.map(|seconds| Duration::from_secs(seconds.get()));
    let command = ConfinedCommand { words: args.command, rules, variables: args.env, quotas, time };
    match supervise(command, &watch)? {
        124..=127 => Ok(1),
        status => Ok(status),
    }
}

/// The rules for a program that may write in `folder`.
pub fn rules(folder: &Path, readable: &[PathBuf]) -> Result<Rules, Failure> {
    let mut rules = Rules::new(folder).map_err(Failure::at(folder))?;
    readable.iter().try_for_each(|path| rules.allow_reading(path).map_err(Failure::at(path)))?;
    Ok(rules)
}

/// Runs a command, and returns its own status. A limit or an interruption is a failure.
pub fn supervise(command: ConfinedCommand, watch: &Watch) -> Outcome {
    let end = command.run(&|| watch.signal()).map_err(|error| match &error {
        SupervisorError::CannotRun { source, .. } => {
            Failure::new(&error).with_status(if source.kind() == ErrorKind::NotFound { 127 } else { 126 })
        }
        SupervisorError::CannotConfine(_) => Failure::new(error),
    })?;
    Err(Failure::of_ending(&match end {
        End::Exited(status) => {
            let signal = status.signal().inspect(|_| say(format_args!("the command has ended with {status}")));
            return Ok(signal.map_or(status.code().unwrap_or(1) as u8, |signal| STATUS_SIGNAL + signal as u8));
        }
        End::OverQuota(quota) => Ending::Limit(Limit::Quota(quota)),
        End::Timeout => Ending::Interrupted(Interruption::Timeout),
        End::Interrupted(signal) => Ending::Interrupted(Interruption::Signal(signal)),
    }))
}
