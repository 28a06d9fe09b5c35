//! Linux as a user-mode program sees it: processes, threads, files, memory and signals.
//!
//! All guests live in the one host process and take steps one at a time, each on a processor with its own time.
//! Files and sockets are the host's; time, randomness, ids, signals and scheduling are simulated, so a run repeats.
//! A call that must wait lets other threads run.

mod ancillary;
mod api;
mod calls;
mod clock_wait;
mod debug;
mod execute;
mod fs;
mod host;
mod ipc;
mod lifecycle;
mod limits;
mod loader;
mod process;
mod processors;
mod quota;
mod random;
mod record;
mod run_queue;
mod scheduler;
mod signal;
mod table;
mod task;
#[cfg(test)]
mod tests;
mod timed;
mod timer;
mod wait;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use api::*;
pub use fs::{CONFINED_HOME, FileObserver, Sandbox, Use};
pub use scheduler::{Budget, LONG_TURN};

use self::debug::{Debugger, ObjectFiles};
use self::fs::{Diversions, FileTimes, MappedFiles, Notifier};
use self::ipc::Ipc;
use self::process::{Image, Process, Thread};
use self::processors::Processors;
use self::random::Random;
use self::run_queue::RunQueue;
use self::table::Table;
use self::timed::TimedProcessors;
use self::timer::Timers;
use self::wait::FutexKey;
use crate::clock::SimTime;
use crate::confine::Rules;
use crate::files::Outputs;
use crate::mem::SpaceId;

/// The id of a run's first process.
const FIRST_ID: u32 = 1000;

/// All guest processes, and the scheduler that takes their threads in turn.
pub struct Linux {
    settings: Settings,
    now: SimTime,
    processes: Table<ProcessId, Process>,
    threads: Table<ThreadId, Thread>,
    images: Table<SpaceId, Image>,
    timers: Timers,
    queue: RunQueue,
    /// The threads that wait for each futex, longest first.
    futexes: BTreeMap<(FutexKey, u64), ThreadId>,
    ipc: Ipc,
    notifier: Rc<Notifier>,
    mapped_files: MappedFiles,
    file_times: FileTimes,
    deleted_sources: fs::DeletedSources,
    /// The simulator's own file creation mask, once a guest has set another.
    host_umask: Option<u32>,
    processors: Processors,
    /// Without it, every instruction takes one cycle.
    timed: Option<Box<TimedProcessors>>,
    /// The thread that took the last step.
    latest_thread: ThreadId,
    /// The processes that the machine started, and how the first of them ended.
    programs: Vec<ProcessId>,
    exit: Option<Exit>,
    /// The host's file for each [`Program::alias`].
    aliases: BTreeMap<PathBuf, PathBuf>,
    sandbox: Option<Sandbox>,
    diversions: RefCell<Diversions>,
    /// Whether a guest has asked for its own id, and so may have named files after it.
    guest_knows_id: bool,
    /// What the machine has yet to be told.
    outcomes: VecDeque<Outcome>,
    /// The space that the last step reported as released.
    released: Option<SpaceId>,
    next_id: u32,
    /// Counts openings of the CUDA device and waits for futexes.
    serial: u64,
    /// The process group that the terminal belongs to.
    foreground: ProcessId,
    random: Random,
    warnings: BTreeSet<String>,
    /// Whether the user has been warned that the host refuses memory.
    warned_of_memory: bool,
    debugger: Option<Debugger>,
    object_files: ObjectFiles,
    /// The simulator's own output files.
    outputs: Outputs,
    usage: quota::Usage,
}

impl Linux {
    /// A system with no processes.
    pub fn new(settings: Settings) -> Self {
        let diversions = Diversions::new(settings.confinement.as_ref().map(Rules::folder)).into();
        Self {
            random: Random::new(settings.seed),
            processors: Processors::new(settings.cpus, settings.cores),
            timed: None,
            settings,
            now: SimTime::ZERO,
            processes: Table::default(),
            threads: Table::default(),
            images: Table::default(),
            timers: Timers::default(),
            queue: RunQueue::default(),
            futexes: BTreeMap::new(),
            ipc: Ipc::default(),
            deleted_sources: fs::DeletedSources::default(),
            notifier: Rc::default(),
            mapped_files: MappedFiles::default(),
            file_times: FileTimes::default(),
            host_umask: None,
            latest_thread: ThreadId::default(),
            programs: Vec::new(),
            exit: None,
            aliases: BTreeMap::new(),
            sandbox: None,
            diversions,
            guest_knows_id: false,
            outcomes: VecDeque::new(),
            released: None,
            next_id: FIRST_ID,
            serial: 0,
            foreground: ProcessId(FIRST_ID),
            warnings: BTreeSet::new(),
            warned_of_memory: false,
            debugger: None,
            object_files: ObjectFiles::default(),
            outputs: Outputs::default(),
            usage: quota::Usage::default(),
        }
    }

    /// Makes these outputs move aside when a guest uses a file in their place.
    pub fn keep_apart_from(&mut self, outputs: Outputs) {
        self.outputs = outputs;
    }

    /// Gives a guest its own process or thread id.
    fn reveal_id(&mut self, id: u32) -> u64 {
        self.guest_knows_id = true;
        id.into()
    }

    /// The host's name for an executable that a guest knows as `path`.
    fn real_path<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.aliases.get(path).map_or(path, PathBuf::as_path)
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
