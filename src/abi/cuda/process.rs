//! All that CUDA knows of one process.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Door;
use super::calls::annotation::OpenRanges;
use super::calls::array::Array;
use super::calls::callback::HostCalls;
use super::calls::capture::Capture;
use super::calls::context::{Context, Primary};
use super::calls::environment::Choices;
use super::calls::event::Event;
use super::calls::executable::Executable;
use super::calls::function::Function;
use super::calls::graph::Graphs;
use super::calls::link::Link;
use super::calls::module::Module;
use super::calls::reference::Reference;
use super::calls::registry::Registry;
use super::calls::stream::Stream;
use super::error::Error;
use super::handles::{Handle, Numbers, Table};
use super::memory::{Hold, Memory};
use super::protocol::{Address, CaptureMode, OutputFile, version2};
use crate::clock::SimTime;
use crate::gpu::CardId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Unused,
    Initialised,
    /// Its environment leaves it no card.
    Failed(Error),
    /// Forked from a process that had used CUDA. As on hardware, it cannot use CUDA.
    Orphaned,
}

#[derive(Default)]
pub struct Thread {
    /// The last one is current.
    pub contexts: Vec<Handle<Context>>,
    pub capture_mode: CaptureMode,
}

/// What kernels have printed and the guest has not fetched yet.
#[derive(Default)]
pub struct Output {
    pub standard: VecDeque<u8>,
    pub errors: VecDeque<u8>,
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.standard.is_empty() && self.errors.is_empty()
    }

    pub fn of(&mut self, file: OutputFile) -> &mut VecDeque<u8> {
        match file {
            OutputFile::Standard => &mut self.standard,
            OutputFile::Errors => &mut self.errors,
        }
    }
}

/// The wait of a program that exits while launches are in flight.
#[derive(Default)]
pub struct ExitWait {
    /// How many it may still wait for. The count keeps a thread that goes on launching from putting off the exit for ever.
    pub launches: u64,
    /// When the wait began, or the latest of those launches ended.
    pub since: SimTime,
}

#[derive(Default)]
pub struct Process {
    /// Its process id.
    pub id: u32,
    pub stage: Stage,
    /// The doors that speak version 3.
    pub announced: BTreeSet<Door>,
    pub version2: version2::State,
    pub numbers: Numbers,
    pub registry: Registry,
    pub threads: BTreeMap<u32, Thread>,
    /// The address of the C library's `environ`.
    pub environ: Address,
    pub choices: Choices,
    /// The runtime's card for a thread that has not chosen one.
    pub default_card: CardId,
    /// One for each card, once CUDA is initialised.
    pub primaries: Vec<Primary>,
    pub contexts: Table<Context>,
    pub memory: Memory,
    pub holds: Table<Hold>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub modules: Table<Module>,
    pub links: Table<Link>,
    pub functions: Table<Function>,
    pub arrays: Table<Array>,
    pub references: Table<Reference>,
    pub captures: Table<Capture>,
    pub graphs: Graphs,
    pub executables: Table<Executable>,
    pub host_calls: HostCalls,
    /// Whether managed memory must move as the next kernel starts, because a host function had it after that was queued.
    pub owes_migration: bool,
    pub output: Output,
    pub ranges: OpenRanges,
    /// Launches that are queued or running.
    pub kernels_in_flight: u64,
    pub exit_wait: ExitWait,
    /// Whether the program is between its calls that start and stop the profiler.
    pub profiling: bool,
}

impl Process {
    pub fn kernel_ended(&mut self, now: SimTime) {
        self.kernels_in_flight -= 1;
        if let Some(launches) = self.exit_wait.launches.checked_sub(1) {
            self.exit_wait = ExitWait { launches, since: now };
        }
    }

    /// The state of a child.
    pub fn fork(&self) -> Self {
        Self {
            stage: if matches!(self.stage, Stage::Unused | Stage::Failed(_)) { Stage::Unused } else { Stage::Orphaned },
            environ: self.environ,
            announced: self.announced.clone(),
            numbers: self.numbers.clone(),
            registry: self.registry.clone(),
            ..Self::default()
        }
    }
}
