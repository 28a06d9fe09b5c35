//! Linux as a user-mode program sees it: processes, threads, files, memory and signals.

mod api;

use std::net::TcpListener;

pub use api::*;

use crate::clock::SimTime;
use crate::mem::Spaces;
use crate::observe::Observers;

/// All guest processes, and the scheduler that takes their threads in turn.
pub struct Linux {}

#[allow(unused_variables)]
impl Linux {
    /// A system with no processes.
    pub fn new(settings: Settings) -> Self {
        Self {}
    }

    /// Loads a program as a new process. The first one's exit status is the run's.
    pub fn spawn(&mut self, spaces: &mut Spaces, program: &Program) -> Result<ProcessId, SpawnError> {
        todo!()
    }

    /// Holds the first process before its next instruction until gdb connects to `listener`, and then obeys gdb.
    pub fn await_debugger(&mut self, listener: TcpListener) {
        todo!()
    }

    /// Serves at most one system call, at the time `now`, or runs one thread for at most `budget` instructions.
    pub fn step(&mut self, spaces: &mut Spaces, now: SimTime, budget: u64, observers: &mut Observers) -> Step {
        todo!()
    }

    /// Ends a thread's [`DeviceCall`], which returns `value`. A thread that has died meanwhile is ignored.
    pub fn complete_call(&mut self, thread: ThreadId, value: i64) {
        todo!()
    }

    /// Blocks the simulator until something outside it wakes a thread, and returns true: no simulated time has passed.
    /// Returns false when `patience`, the simulated time left until the next timer, has passed on the host as well.
    /// A signal to the simulator also ends the wait with true. Call it only when the GPU is idle too.
    pub fn wait_for_host(&mut self, patience: Option<SimTime>) -> bool {
        todo!()
    }

    /// The working directory of a process, as a host path.
    pub fn directory(&self, process: ProcessId) -> std::path::PathBuf {
        todo!()
    }

    /// Where each thread is and what it waits for, on several lines: the report of a deadlock.
    pub fn describe_threads(&self, spaces: &Spaces) -> String {
        todo!()
    }
}
