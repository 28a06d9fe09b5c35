//! The host's side of CUDA: one table of calls, and the streams, memory and modules behind it.
//!
//! A call is found in `protocol`'s table and served by a handler in `calls`, which works on a `Session`. What must
//! happen in stream order becomes a command in the `Queue`. `execute` runs those commands as simulated time passes,
//! and wakes the threads that wait for them.

mod calls;
mod command;
mod copy_engines;
mod dispatch;
mod error;
mod execute;
mod handles;
mod memory;
mod process;
mod protocol;
mod queue;
mod session;
#[cfg(test)]
mod tests;
mod transfer;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

pub use transfer::HostCopy;

use self::calls::ipc::Exports;
use self::calls::mapping::ExportedFiles;
use self::command::Command;
use self::dispatch::Waiter;
use self::execute::Engines;
use self::memory::FreeBytes;
use self::process::Process;
use self::protocol::CardUser;
use self::queue::Queue;
use crate::clock::SimTime;
use crate::config::Config;
use crate::gpu::kepler::asm::Replacements;
use crate::gpu::kepler::copy::CopyKind;
use crate::gpu::kepler::timing::memory::Transfers;
use crate::gpu::{CardId, Cards};
use crate::mem::{SharedStore, SpaceId, Spaces, Width};
use crate::observe::Observers;
use crate::observe::statistics::Coverage;

/// The guest thread that makes a call. A process is known by its address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    pub space: SpaceId,
    pub process: u32,
    pub thread: u32,
}

/// How a call reached the simulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Door {
    /// `ioctl` on `/dev/kepler`. The number differs for each `open`.
    Descriptor(u64),
    /// `int $0x80` with eax = 328.
    SystemCall,
}

/// A call as the guest made it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub caller: Caller,
    pub door: Door,
    pub code: u32,
    /// The guest address of the arguments.
    pub words: u64,
    /// Finds the host's file for a path of the caller's, for the few calls that read one.
    pub locate: &'a dyn Fn(&Path) -> Option<PathBuf>,
}

/// The parts of the machine that CUDA borrows.
pub struct Env<'a> {
    pub spaces: &'a mut Spaces,
    pub gpu: &'a mut Cards,
    pub observers: &'a mut Observers,
    pub now: SimTime,
}

/// The answer to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The raw result of the system call.
    Done(i64),
    /// The thread waits until `advance` wakes it. Calls that cost the host time wait too.
    Blocked,
}

/// How far `advance` came.
#[derive(Debug, Default)]
pub struct Progress {
    pub reached: SimTime,
    /// Blocked threads whose calls are over, with the results.
    pub woken: Vec<(u32, i64)>,
    /// The ends in host memory of the copies that have begun, if the CPU is timed.
    pub host_copies: Vec<HostCopy>,
}

/// Whether a cubin is ready to load, or still to be linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Whole,
    Relocatable,
}

/// A file with relocatable GPU code in it.
pub enum Object {
    Cubin(Vec<u8>),
    /// An object of the host's compiler.
    Host(Vec<u8>),
    Archive(Vec<u8>),
}

/// Does the work of the driver's just-in-time compiler. It yields an sm_35 cubin, or the tool's complaint.
pub trait PtxCompiler {
    fn compile(&self, ptx: &[u8], linkage: Linkage, width: Width) -> Result<Vec<u8>, String>;
    fn link(&self, objects: &[Object], width: Width) -> Result<Vec<u8>, String>;

    /// A lasting copy of the source that `cubin` calls `name`. It is made from `text`, unless an earlier run has made it.
    fn keep_source(&self, _cubin: &[u8], _name: &Path, _text: Option<&[u8]>) -> Option<PathBuf> {
        None
    }

    /// Whether observers must not open the files that a guest's line tables name.
    fn copies_every_source(&self) -> bool {
        false
    }
}

/// The driver: every process's CUDA state, and the queue in front of the cards.
pub struct Cuda {
    shared: Shared,
    processes: BTreeMap<SpaceId, Process>,
    engines: Engines,
    /// The calls that have not returned, by thread.
    waiters: BTreeMap<u32, Waiter>,
    woken: Vec<(u32, i64)>,
    /// What kernels printed, by the thread that is to write it.
    printed: BTreeMap<u32, [VecDeque<u8>; 2]>,
    /// How far the queue has run.
    now: SimTime,
}

/// What all processes have in common.
struct Shared {
    config: Config,
    transfers: Transfers,
    compiler: Box<dyn PtxCompiler>,
    replacements: Replacements,
    queue: Queue,
    /// One for each card.
    free_bytes: Vec<FreeBytes>,
    /// Holds the bytes of all memory that can be mapped.
    store: SharedStore,
    exports: Exports,
    exported_files: ExportedFiles,
    /// Who uses each card, as of the latest call that needed to know.
    users: Vec<(CardId, CardUser)>,
    streams_made: u64,
    warned: BTreeSet<String>,
}

impl Shared {
    /// A program that makes a mistake in a loop is told once.
    fn warn_once(&mut self, observers: &mut Observers, message: String) {
        const MAX_WARNINGS: usize = 1000;
        if self.warned.len() < MAX_WARNINGS && self.warned.insert(message.clone()) {
            observers.warn(message);
        }
    }
}

impl Cuda {
    pub fn new(config: &Config, compiler: Box<dyn PtxCompiler>, replacements: Replacements) -> Self {
        let shared = Shared {
            config: config.clone(),
            transfers: Transfers::new(config),
            compiler,
            replacements,
            queue: Queue::default(),
            free_bytes: CardId::all(config).map(|_| FreeBytes::new(config.gpu.memory)).collect(),
            store: SharedStore::default(),
            exports: Exports::default(),
            exported_files: ExportedFiles::default(),
            users: Vec::new(),
            streams_made: 0,
            warned: BTreeSet::new(),
        };
        let (processes, waiters) = Default::default();
        Self {
            shared,
            processes,
            engines: Engines::new(config),
            waiters,
            woken: Vec::new(),
            printed: BTreeMap::new(),
            now: SimTime::ZERO,
        }
    }

    /// The bytes that all cards have given out, whether or not a process maps them.
    pub fn held_bytes(&self) -> u64 {
        self.shared.free_bytes.iter().map(FreeBytes::taken).sum()
    }

    /// Whether nothing will happen until the next call.
    pub fn is_idle(&self) -> bool {
        self.shared.queue.next_due().is_none() && self.engines.kernels.is_empty() && self.woken.is_empty()
    }

    /// Whether a stream waits for a value in memory, which the CPU may write.
    pub fn is_watching_memory(&self) -> bool {
        !self.engines.watches.is_empty()
    }

    /// The launches that wait in streams. It takes time in proportion to the commands there.
    pub fn waiting_launches(&self) -> u64 {
        self.shared.queue.waiting_launches()
    }

    /// Handles a page fault of the CPU at a device address. Managed memory then moves to the host, so that the access
    /// can be tried again. Returns how long that took.
    pub fn host_touched(&mut self, space: SpaceId, address: u64, env: &mut Env) -> SimTime {
        let Some(process) = self.processes.get_mut(&space) else { return SimTime::ZERO };
        let Some(migration) = process.memory.move_to_host(&mut env.spaces[space], address) else {
            return SimTime::ZERO;
        };
        process.owes_migration |= process.host_calls.is_running() && process.kernels_in_flight > 0;
        // While a host function runs, the launches behind it cannot, and only those that have started count.
        let is_running = |&ticket| self.shared.queue.job(ticket).is_some_and(|job| job.space == space);
        let is_in_use = match process.host_calls.is_running() {
            true => self.engines.kernels.values().any(is_running),
            false => process.kernels_in_flight > 0,
        };
        if migration.shared_with_all_streams && is_in_use {
            let message = "the host touched managed memory while a kernel was in flight, which is a crash on a real \
                           Kepler; synchronize first";
            self.shared.warn_once(env.observers, message.into());
        }
        match migration.bytes {
            0 => SimTime::ZERO,
            bytes => self.shared.transfers.migration_time(CopyKind::ToHost, bytes),
        }
    }

    /// Ends the NVTX ranges of a run that has been stopped.
    pub fn end_ranges(&mut self, now: SimTime, observers: &mut Observers) {
        self.processes.values_mut().for_each(|process| process.ranges.end_all(now, observers));
    }

    /// Notes that `child` is a copy of `parent`.
    pub fn process_forked(&mut self, parent: SpaceId, child: SpaceId) {
        if let Some(process) = self.processes.get(&parent).map(Process::fork) {
            self.processes.insert(child, process);
        }
    }

    /// Drops all that belongs to a process that ended or replaced its program. Its space may be gone already.
    pub fn process_ended(&mut self, space: SpaceId, env: &mut Env) {
        let Some(mut process) = self.processes.remove(&space) else { return };
        process.ranges.end_all(env.now, env.observers);
        if !process.output.is_empty() {
            env.observers.warn(
                "a kernel's output was lost, as on hardware, because the program ended without a call that flushes \
                 it, such as cudaDeviceSynchronize",
            );
        }
        if let unfinished @ 1.. = process.kernels_in_flight {
            env.observers.warn(format!(
                "the program ended without waiting for the GPU, and {unfinished} of its launches did not finish"
            ));
        }
        process.memory.abandon(space, &self.shared.free_bytes, env.observers);
        for job in self.shared.queue.forget(space, self.now.max(env.now)) {
            if let (Command::Kernel(launch), None) = (&job.command, job.started) {
                env.gpu[job.card].note_dropped(launch);
            }
        }
        self.engines.kernels.retain(|_, ticket| self.shared.queue.is_pending(*ticket));
        self.engines.watches.retain(|&ticket| self.shared.queue.is_pending(ticket));
        self.waiters.retain(|_, waiter| waiter.caller.space != space);
        env.gpu.iter_mut().for_each(|card| card.abort(space, Coverage::CutAtExit));
    }
}
