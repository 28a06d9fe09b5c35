//! Runs a native command under a restriction and within quotas, and leaves none of its processes behind.
//!
//! The command gets a process group that it cannot leave, no input, and pipes for its output. Its use of memory and of the disk
//! is measured many times a second, so it may be a little over a quota when it is stopped.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, killpg};

use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::{Pid, setsid};

use super::folder::{bytes_under, mark_programs};
use super::usage::GroupUsage;
use super::{Environment, Quota, Quotas, Restriction, Rules, Subject, has_landlock};

/// The shortest time between two measurements.
const PERIOD_MS: u8 = 20;
/// Measuring takes no more than this part of the time.
const MEASURING_SHARE: u32 = 10;
/// What the new process reports if it cannot be restricted. `execve` never fails so.
const NOT_RESTRICTED: Errno = Errno::EOPNOTSUPP;

/// Seconds and bytes.
const TOOL_LIMITS: [(Resource, u64); 4] = [
    (Resource::RLIMIT_CPU, 60),
    (Resource::RLIMIT_DATA, 4 << 30),
    (Resource::RLIMIT_FSIZE, 256 << 20),
    (Resource::RLIMIT_CORE, 0),
];

/// A command, and what holds it.
pub struct Supervised<'a> {
    /// The program and its arguments.
    pub words: &'a [OsString],
    pub rules: &'a Rules,
    pub environment: &'a Environment,
    pub quotas: Quotas,
    pub time: Option<Duration>,
}

/// Why it is over.
#[derive(Clone, Copy, Debug)]
pub enum End {
    Exited(ExitStatus),
    OverQuota(Quota),
    Timeout,
    /// The supervisor has been asked to stop.
    Interrupted(Signal),
}

#[derive(Debug, thiserror::Error)]
pub enum SupervisorError {
    #[error("{}: {source}", program.display())]
    CannotRun { program: OsString, source: io::Error },
    #[error("cannot confine the command: {0}")]
    CannotConfine(#[from] io::Error),
}

/// The processes of a command. They are killed when this is dropped.
struct Group {
    first: Child,
    id: Pid,
    /// Its standard output and error, while they are open.
    pipes: [Option<File>; 2],
    /// The bytes that have come through them.
    printed: u64,
    /// Whether our standard error stands at the start of a line.
    is_line_whole: bool,
}

impl Supervised<'_> {
    /// Runs the command until it ends, exceeds a limit, or is `interrupted`.
    pub fn run(&self, interrupted: &dyn Fn() -> Option<Signal>) -> Result<End, SupervisorError> {
        let folder = self.rules.folder();
        let stored = || self.quotas.output.map_or(Some(0), |_| bytes_under(folder));
        // The file system's clock is not the host's, so a new file tells its time.
        let start_on_disk = tempfile::tempfile_in(folder).and_then(|file| file.metadata())?;
        let (stored_before, started) = (stored().unwrap_or(0), Instant::now());
        let mut group = Group::of(self.spawn()?);
        let over_quota = |group: &Group| {
            let GroupUsage { threads, memory, nameless } = GroupUsage::of(group.id);
            let growth = stored().map_or(u64::MAX, |stored| stored.saturating_sub(stored_before));
            let output = growth.saturating_add(nameless).saturating_add(group.printed);
            let Quotas { processes: most_threads, memory: most_memory, output: most_output } = self.quotas;
            let over = |most: Option<u64>, used| most.filter(|&most| used > most);
            let quota = over(most_threads, threads).map(Quota::Processes);
            quota.or(over(most_memory, memory).map(Quota::Memory)).or(over(most_output, output).map(Quota::Output))
        };
        let (room, mut next_measurement) = (self.quotas.output.unwrap_or(u64::MAX), started);
        let end = loop {
            group.pass_output_on(PERIOD_MS, room);
            if let Some(status) = group.status() {
                group.kill();
                while group.pass_output_on(0, room) {}
                let too_long = self.quotas.output.filter(|_| status.signal() == Some(libc::SIGXFSZ)).map(Quota::Output);
                break too_long.or(over_quota(&group)).map_or(End::Exited(status), End::OverQuota);
            } else if let Some(signal) = interrupted() {
                break End::Interrupted(signal);
            } else if self.time.is_some_and(|time| started.elapsed() >= time) {
                break End::Timeout;
            } else if let now = Instant::now()
                && now >= next_measurement
            {
                if let Some(quota) = over_quota(&group) {
                    break End::OverQuota(quota);
                }
                next_measurement = now + (now.elapsed() * MEASURING_SHARE).max(Duration::from_millis(PERIOD_MS.into()));
            }
        };
        if !group.is_line_whole && !matches!(end, End::Exited(_)) {
            _ = io::stderr().write_all(b"\n");
        }
        drop(group);
        mark_programs(folder, &start_on_disk);
        Ok(end)
    }

    fn spawn(&self) -> Result<Child, SupervisorError> {
        let (mut command, mut restriction) = match has_landlock() {
            true => (self.native(), Some(Restriction::new(self.rules, Subject::Command)?)),
            false => (self.emulated()?, None),
        };
        // Orphans become our children, so that we can wait until the last has gone.
        prctl::set_child_subreaper(true).map_err(io::Error::from)?;
        // These two hold even between measurements, and if the supervisor is killed.
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
        let limits = [
            (Resource::RLIMIT_FSIZE, self.quotas.output.map(|bytes| bytes.saturating_add(1))),
            (Resource::RLIMIT_CPU, self.time.map(|time| time.as_secs().saturating_add(1).saturating_mul(cores))),
            (Resource::RLIMIT_CORE, Some(0)),
        ];
        let inherited = std::fs::read_dir("/proc/self/fd")?.flatten();
        let inherited: Vec<i32> = inherited.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        let prepare = move || {
            setsid()?;
            prctl::set_pdeathsig(Signal::SIGKILL)?;

            lower_limits(limits.into_iter().filter_map(|(resource, most)| Some((resource, most?))))?;
            for &fd in inherited.iter().filter(|&&fd| fd > libc::STDERR_FILENO) {
                // SAFETY: the call touches no memory, and fails cleanly on a number that is not open.
                unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
            restriction.take().map_or(Ok(()), Restriction::enforce).map_err(|_| NOT_RESTRICTED.into())
        };
        // SAFETY: the closure only makes system calls and frees its own memory, which the C library allows after `fork`.
        unsafe { command.pre_exec(prepare) };
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(
            |source| match source.raw_os_error() {
                Some(errno) if errno == NOT_RESTRICTED as i32 => {
                    io::Error::other("the kernel refuses the rules").into()
                }
                _ => SupervisorError::CannotRun { program: self.words[0].clone(), source },
            },
        )
    }

    fn native(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env_clear().envs(&self.environment.0);
        command
    }

    /// Without Landlock, only our own emulator can hold the command to the rules.
    fn emulated(&self) -> io::Result<Command> {
        if !cfg!(target_arch = "x86_64") {
            return Err(io::Error::other("this kernel has no Landlock, and the emulator runs only x86 programs"));
        }
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["run", "--quiet", "--mode=functional", "--threads=1", "--confine"]).arg(self.rules.folder());
        for path in self.rules.named() {
            command.arg("--confine-read").arg(path);
        }
        for item in self.environment.items() {
            command.arg("--confine-env").arg(item);
        }
        command.arg("--").args(self.words);
        Ok(command)
    }
}

/// Bounds a tool that a confined simulator runs on a guest's code. It inherits the simulator's restriction.
pub fn limit_tool(command: &mut Command) {
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(|| lower_limits(TOOL_LIMITS)) };
}

fn lower_limits(limits: impl IntoIterator<Item = (Resource, u64)>) -> io::Result<()> {
    limits.into_iter().try_for_each(|(resource, most)| {
        let most = most.min(getrlimit(resource)?.0);
        Ok(setrlimit(resource, most, most)?)
    })
}

impl Group {
    fn of(mut first: Child) -> Self {
        let pipes = [first.stdout.take().map(OwnedFd::from), first.stderr.take().map(OwnedFd::from)];
        let (id, pipes) = (Pid::from_raw(first.id() as i32), pipes.map(|pipe| pipe.map(File::from)));
        Self { first, id, pipes, printed: 0, is_line_whole: true }
    }

    /// Waits for output, and passes on what fits in `room` bytes in all. Tells whether a pipe was ready.
    fn pass_output_on(&mut self, patience_ms: u8, room: u64) -> bool {
        let open = self.pipes.iter().enumerate().filter_map(|(index, pipe)| Some((index, pipe.as_ref()?.as_fd())));
        let (indices, mut watched): (Vec<_>, Vec<_>) =
            open.map(|(index, pipe)| (index, PollFd::new(pipe, PollFlags::POLLIN))).unzip();
        // Once both are closed, the command is about to end.
        _ = poll(&mut watched, if indices.is_empty() { patience_ms.min(1) } else { patience_ms });
        let ready = indices.into_iter().zip(watched).filter(|(_, pipe)| pipe.any() != Some(false));
        let (ready, mut buffer) = (Vec::from_iter(ready.map(|(index, _)| index)), [0; 1 << 16]);
        for &index in &ready {
            let count = self.pipes[index].as_ref().and_then(|mut pipe| pipe.read(&mut buffer).ok()).unwrap_or(0);
            let fitting = &buffer[..room.saturating_sub(self.printed).min(count as u64) as usize];
            self.printed += count as u64;
            let written = if index == 0 {
                io::stdout().write_all(fitting).and_then(|()| io::stdout().flush())
            } else {
                self.is_line_whole = fitting.last().map_or(self.is_line_whole, |&byte| byte == b'\n');
                io::stderr().write_all(fitting)
            };
            self.pipes[index].take_if(|_| count == 0 || written.is_err());
        }
        !ready.is_empty()
    }

    /// How the first process has ended, if it has. Orphans that have ended are reaped.
    fn status(&mut self) -> Option<ExitStatus> {
        let ended = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG;
        let next_ended = || waitid(Id::PGid(self.id), ended | WaitPidFlag::WNOWAIT).ok()?.pid();
        while let Some(orphan) = next_ended().filter(|&id| id != self.id) {
            _ = waitid(Id::Pid(orphan), ended);
        }
        self.first.try_wait().ok()?
    }

    fn kill(&self) {
        _ = killpg(self.id, Signal::SIGKILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        while waitpid(Pid::from_raw(-self.id.as_raw()), None) != Err(Errno::ECHILD) {}
    }
}
