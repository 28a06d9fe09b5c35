//! Looking into a guest: the trace of system calls, reports of crashes and deadlocks, and gdb.

use super::calls::PendingCall;
use super::signal::{Signal, SignalInfo};
use super::task::Task;
use super::{Linux, ThreadId};
use crate::mem::{SpaceId, Spaces};
use crate::observe::Observers;

pub struct Debugger;
impl Debugger {
    pub fn socket(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        None
    }
    pub fn lets_run(&self, _: ThreadId) -> bool {
        true
    }
    pub fn is_stepping(&self, _: ThreadId) -> bool {
        false
    }
}
pub struct CallLine;
impl CallLine {
    pub fn new(_: &Task, _: &PendingCall) -> Self {
        Self
    }
    pub fn start(&self, _: &Task) -> String {
        String::new()
    }
    pub fn finish(&self, _: &Task, _: Option<i64>) -> String {
        String::new()
    }
}
pub fn describe_address(_: &Linux, _: &Spaces, _: ThreadId, _: u64) -> String {
    String::new()
}
pub fn crash_report(task: &Task, info: &SignalInfo) -> String {
    format!("{info:x?} at {:#x}", task.linux.threads[task.tid].cpu.rip)
}
pub fn signal_line(_: &SignalInfo) -> String {
    String::new()
}
impl Linux {
    pub fn await_debugger(&mut self, _: std::net::TcpListener) {}
    pub fn describe_threads(&self, _: &Spaces) -> String {
        String::new()
    }
    pub(super) fn consult_debugger(&mut self, _: &mut Spaces, _: &mut Observers) {}
}
impl Task<'_> {
    pub fn detach_debugger(&mut self) {}
    pub fn hide_breakpoints(&mut self, _: SpaceId) {}
    pub fn stop_at_breakpoint(&mut self) -> bool {
        false
    }
    pub fn finish_single_step(&mut self) {}
    pub fn debugger_passes(&mut self, _: Signal) -> bool {
        true
    }
}
