//! What the machine gives to [`Linux`](super::Linux) and gets back from it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use super::Sandbox;
use crate::clock::{Frequency, SimTime};
use crate::confine::{Quota, Quotas, Rules};
use crate::mem::{SpaceId, Width};
use crate::x86::{CodeCache, Level};

/// A process id, as the guest sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

/// A thread id, as the guest sees it. No two threads of a run share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

/// One opening of `/dev/kepler`. No two openings of a run share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceFileId(pub u32);

/// Where guests find the program that [`Libraries::nvidia_smi`] supplies.
pub const NVIDIA_SMI: &str = "/usr/bin/nvidia-smi";

/// Supplies shared libraries in place of those that a guest's dynamic loader looks for.
pub trait Libraries {
    /// What to open when a guest opens the library `name`, such as `libcuda.so.1`, in any directory.
    fn substitute(&mut self, name: &str, width: Width) -> Substitute;

    /// The program that guests see at [`NVIDIA_SMI`], unless it cannot be built.
    fn nvidia_smi(&self) -> Option<PathBuf>;

    /// The folder that guests see at `/usr/local/cuda`, if the host has nothing there.
    fn toolkit(&self) -> Option<PathBuf>;
}

pub enum Substitute {
    /// The name is left to the file system.
    None,
    /// The same, with a warning for the user.
    Advice(String),
    /// A file of the host's.
    File(PathBuf),
    /// Why the substitute cannot be had.
    Failed(String),
}

/// What all processes of a run have in common.
pub struct Settings {
    /// The number of processors that guests see.
    pub cpus: u32,
    /// Processor `p` is on core `p % cores`.
    pub cores: u32,
    /// Their clock, which `rdtsc` reads. Unless they are timed, an instruction takes one cycle.
    pub clock: Frequency,
    /// Bytes of address space for an x86-64 guest.
    pub span: u64,
    /// Seeds every random byte that guests receive.
    pub seed: u64,
    /// The instruction set of the processors.
    pub level: Level,
    /// Whether hot code is compiled.
    pub jit: bool,
    /// Where processes share that code.
    pub code_cache: CodeCache,
    /// A directory that is tried before `/` for every absolute path.
    pub sysroot: Option<PathBuf>,
    /// Substitutes for shared libraries.
    pub libraries: Option<Box<dyn Libraries>>,
    /// What guests may reach of the host, if not all that the user can. The sysroot must then have no links in its path.
    pub confinement: Option<Rules>,
    pub quotas: Quotas,
}

/// A program to start.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The executable or script. A name with no slash is looked for in `directory`, then along `PATH`.
    pub path: PathBuf,
    /// The path under which the guest sees and can open its executable, so that a run does not depend on where that is.
    pub alias: Option<PathBuf>,
    /// The arguments, after the program's own name.
    pub arguments: Vec<OsString>,
    /// The whole environment, as `NAME=value` items.
    pub environment: Vec<OsString>,
    /// The working directory, and the base of the other paths here. The default is the simulator's.
    pub directory: Option<PathBuf>,
    /// A file to read in place of the simulator's standard input.
    pub stdin: Option<PathBuf>,
    /// A file to write, from empty, in place of the simulator's standard output.
    pub stdout: Option<PathBuf>,
    /// The same for standard error. When it equals `stdout`, the two share one opening.
    pub stderr: Option<PathBuf>,
    /// Keeps the whole run's scratch files private, and records its use of all others.
    pub sandbox: Option<Sandbox>,
}

/// Why a program did not start.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// There is no such program.
    #[error("{}: no such file", .0.display())]
    NotFound(PathBuf),
    /// The program exists, but cannot be run.
    #[error("{}: {reason}", path.display())]
    CannotRun { path: PathBuf, reason: String },
    /// The host refused something else that the program needs: its directory, a stream or memory.
    #[error("{what}: {source}")]
    Host { what: String, source: io::Error },
}

/// What one call of [`Linux::step`](super::Linux::step) did.
#[derive(Debug)]
pub struct Step {
    /// The x86 instructions that ran.
    pub instructions: u64,
    /// The time of the next step. Some processors may be further on already.
    pub next: SimTime,
    /// Whether this step ran a thread's own code, and the next will too.
    pub is_computing: bool,
    pub outcome: Outcome,
}

/// What the machine must attend to after a step.
#[derive(Debug)]
pub enum Outcome {
    /// Nothing.
    Ran,
    /// A thread calls the CUDA driver, and sleeps until [`Linux::complete_call`](super::Linux::complete_call).
    DeviceCall(DeviceCall),
    /// The CPU was refused at `address`, in device memory. If the page still refuses when the thread tries again, in
    /// its next step, that is a segmentation fault. Managed memory migrates here.
    DeviceFault { space: SpaceId, address: u64 },
    /// No thread can run now.
    Idle(Idle),
    /// A process has been copied. This is not reported for `vfork`, whose child borrows the parent's space.
    Forked { parent_space: SpaceId, child_space: SpaceId },
    /// A process is done with `space`, by `exit`, `execve` or a signal. The space is dropped in the next step.
    Released { space: SpaceId },
    /// A call has been refused, and the run must end.
    OverQuota(Quota),
    /// Every process has ended. This is how the first one did.
    Finished(Exit),
}

/// A call through either door to the CUDA driver.
#[derive(Clone, Copy, Debug)]
pub struct DeviceCall {
    pub process: ProcessId,
    pub thread: ThreadId,
    pub space: SpaceId,
    /// The opening of `/dev/kepler` for an ioctl, and `None` for `int $0x80`.
    pub file: Option<DeviceFileId>,
    pub code: u32,
    /// The guest address of the call's arguments.
    pub words: u64,
}

/// What could wake a thread, besides the end of a [`DeviceCall`].
#[derive(Clone, Copy, Debug)]
pub struct Idle {
    /// When the next sleep or timer ends.
    pub until: Option<SimTime>,
    /// Whether a thread waits for something outside the simulator.
    /// See [`Linux::wait_for_host`](super::Linux::wait_for_host).
    pub on_host: bool,
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status.
    Status(u8),
    /// A signal killed it. The report gives the cause, the instruction and a backtrace, on several lines;
    /// there is none for a death that needs no explaining, as by a closed pipe.
    Signal { number: u8, name: String, report: Option<String> },
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
