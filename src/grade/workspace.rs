//! A submission's own folder, and the confined commands that run there.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use encoding_rs::UTF_8;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Setback;
use super::lab::Lab;
use crate::machine::{SIMULATOR_ERROR, STATUS_LIMIT};
use crate::sweep::Supervisor;

/// Compilers need more than the programs that they make.
const TOOL_LIMITS: [&str; 2] = ["--max-memory=4GiB", "--max-output=256MiB"];
/// The statuses that `m2s-rs confined` keeps for itself.
const STOPPED_AT_A_LIMIT: i32 = STATUS_LIMIT as i32;
const NOT_STARTED: RangeInclusive<i32> = SIMULATOR_ERROR as i32..=127;
/// All that tells a compiler that found the disk full from one that found a mistake.
const DISK_FULL: &str = "No space left on device";
const POLL: Duration = Duration::from_millis(2);

pub struct Workspace<'a> {
    pub lab: &'a Lab,
    /// This executable.
    pub simulator: &'a Path,
    /// Confined commands get a folder inside it, so they cannot reach what lies in it directly.
    pub folder: PathBuf,
    pub supervisor: &'a dyn Supervisor,
}

/// How a command ended.
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Workspace<'_> {
    /// The folder that builds may write in.
    pub fn build_folder(&self) -> PathBuf {
        self.folder.join("build")
    }

    /// Lays out the lab's public files, and the submission in a folder among them, as the solution lies in a lab.
    /// Returns the submission's path from the folder of the build. It is the same for every student.
    pub fn stage(&self, source: &str) -> io::Result<PathBuf> {
        let name = Path::new("lab/submission").join(self.lab.starter());
        let path = self.build_folder().join(&name);
        create_parent(&path).and_then(|()| fs::write(&path, source))?;
        for file in &self.lab.files {
            let copy = self.build_folder().join("lab").join(file);
            create_parent(&copy).and_then(|()| fs::copy(self.lab.folder.join(file), &copy))?;
        }
        Ok(name)
    }

    /// This executable, started in `folder`.
    pub fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(self.simulator);
        command.current_dir(folder);
        command
    }

    /// A native program that may write only in `folder`, and may read `readable` too.
    pub fn confined(&self, program: impl AsRef<OsStr>, folder: &Path, readable: &[&Path]) -> Command {
        let mut command = self.command(folder);
        command.args(["confined", "--write"]).arg(folder).args(TOOL_LIMITS);
        readable.iter().for_each(|path| _ = command.arg("--read").arg(path));
        command.arg(format!("--max-seconds={}", self.lab.limits.seconds)).arg("--").arg(program);
        command
    }

    /// The start of a confined `m2s-rs SUBCOMMAND` in the folder of the build.
    pub fn tool(&self, subcommand: &str, readable: &[&Path]) -> Command {
        let mut command = self.confined(self.simulator, &self.build_folder(), readable);
        command.arg(subcommand);
        command
    }

    /// Runs one step of a build.
    pub fn build(&self, command: &mut Command) -> Result<(), Setback> {
        let Finished { status, stderr, .. } = self.finish(command)?;
        let is_error =
            |line: &&str| ["error", "undefined reference", "multiple definition"].iter().any(|it| line.contains(it));
        let last = stderr.lines().next_back().map(plain);
        let cause = stderr.lines().find(is_error).map(plain).or(last.clone()).unwrap_or_else(|| status.to_string());
        match status.code() {
            Some(0) => Ok(()),
            _ if stderr.contains(DISK_FULL) => Err(Setback::Unjudged(DISK_FULL.into())),
            Some(STOPPED_AT_A_LIMIT) => {
                Err(Setback::failed(format!("its build was {}", last.unwrap_or_default()), stderr))
            }
            Some(code) if NOT_STARTED.contains(&code) => Err(Setback::Unjudged(cause)),
            _ => Err(Setback::failed(format!("it does not build: {cause}"), stderr)),
        }
    }

    /// Runs a command to its end with no input. Its text is made the same for any folder.
    pub fn finish(&self, command: &mut Command) -> Result<Finished, Setback> {
        let (stdout, stderr) = (self.folder.join("stdout"), self.folder.join("stderr"));
        let mut child =
            command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;
        let status = loop {
            if self.supervisor.is_stopping() {
                // This signal lets it end the processes that it has started.
                _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM);
                child.wait()?;
                return Err(io::Error::from(io::ErrorKind::Interrupted).into());
            }
            match child.try_wait()? {
                Some(status) => break status,
                None => std::thread::sleep(POLL),
            }
        };
        let places = [self.build_folder().join(""), self.folder.join(""), "lab/submission/".into()];
        let text = |file: &Path| -> io::Result<String> {
            let text = UTF_8.decode_without_bom_handling(&fs::read(file)?).0.into_owned();
            Ok(places.iter().fold(text, |text, place| text.replace(&*place.to_string_lossy(), "")))
        };
        Ok(Finished { status, stdout: text(&stdout)?, stderr: text(&stderr)? })
    }
}

/// A message without the program's name.
fn plain(line: &str) -> String {
    line.trim_start_matches("m2s-rs: ").trim_start_matches("error: ").into()
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
