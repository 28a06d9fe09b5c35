//! Takes the threads in turn. Slices are counted in instructions, so a run interleaves the same way every time.

use std::ops::Bound;

use nix::sys::resource::Resource;

use super::calls::PendingCall;
use super::process::Trap;
use super::signal::{Signal, SignalInfo};
use super::task::Task;
use super::wait::waits_for_device;
use super::{Linux, Outcome, Step, ThreadId};
use crate::clock::SimTime;
use crate::mem::{self, Purpose, Spaces, Width};
use crate::observe::{Event, Kind, Observers};
use crate::x86::{Fault, Ran, Stop};

/// The instructions that a thread may run before the next has its turn.
const SLICE: u64 = 200_000;
/// What a system call costs: in time, about as much as on a real machine, and of the thread's slice.
const CALL_TIME: SimTime = SimTime::from_nanos(200);
const CALL_SHARE: u64 = 500;

/// Whose turn it is.
#[derive(Clone, Copy)]
pub struct Turn {
    pub thread: ThreadId,
    /// The instructions that are left of it.
    pub left: u64,
    /// Whether the thread ran in the last step, and so pays for the time since.
    pub is_working: bool,
}

impl Linux {
    /// Serves at most one system call, at the time `now`, or runs one thread for at most `budget` instructions.
    pub fn step(&mut self, spaces: &mut Spaces, now: SimTime, budget: u64, observers: &mut Observers) -> Step {
        if std::mem::take(&mut self.turn.is_working) {
            self.charge(self.turn.thread, now - self.now);
        }
        self.now = now;
        if let Some(space) = self.released.take() {
            spaces.remove(space);
        }
        let (mut instructions, mut system_time) = (0, SimTime::ZERO);
        if self.outcomes.is_empty() {
            self.fire_timers();
            self.consult_debugger(spaces, observers);
            match self.choose_thread() {
                Some(thread) => {
                    (instructions, system_time) = Task::new(self, spaces, observers, thread).take_turn(budget);
                }
                None if self.outcomes.is_empty() => self.outcomes.push_back(self.when_none_can_run()),
                None => {}
            }
        }
        let outcome = self.outcomes.pop_front().unwrap_or(Outcome::Ran);
        if let Outcome::Released { space } = outcome {
            self.released = Some(space);
        }
        Step { instructions, system_time, outcome }
    }

    /// Adds to the CPU time of a thread and its process.
    pub(super) fn charge(&mut self, thread: ThreadId, time: SimTime) {
        if let Some(thread) = self.threads.get_mut(&thread) {
            thread.cpu_time += time;
            self.processes[thread.process].cpu_time += time;
        }
    }

    /// Round robin, in the order of thread ids.
    fn choose_thread(&mut self) -> Option<ThreadId> {
        let is_ready = |id, thread| self.debugger.as_ref().is_none_or(|gdb| gdb.lets_run(id)) && self.can_run(thread);
        let current = self.turn.thread;
        if self.turn.left == 0 || !self.threads.get(&current).is_some_and(|thread| is_ready(current, thread)) {
            let later = self.threads.range((Bound::Excluded(current), Bound::Unbounded));
            let (&thread, _) =
                later.chain(self.threads.range(..=current)).find(|&(&id, thread)| is_ready(id, thread))?;
            self.turn = Turn { thread, left: SLICE, is_working: false };
        }
        Some(self.turn.thread)
    }

    /// The run outlasts the programs that it started only while their orphans can still get somewhere.
    fn when_none_can_run(&self) -> Outcome {
        let idle = self.idle();
        let goes_on = idle.until.is_some()
            || self.threads.values().any(waits_for_device)
            || self.programs.iter().any(|program| self.processes.contains_key(program));
        match &self.exit {
            Some(exit) if !goes_on => Outcome::Finished(exit.clone()),
            _ => Outcome::Idle(idle),
        }
    }
}

impl Task<'_> {
    /// Returns the instructions that ran, and the time spent in the kernel.
    fn take_turn(&mut self, budget: u64) -> (u64, SimTime) {
        self.linux.turn.is_working = true;
        self.take_default_actions();
        if !self.is_active() {
            return (0, SimTime::ZERO);
        }
        match self.thread().trap.take() {
            Some(Trap::Call(call)) => {
                // A call costs the same however often it waits, since that may depend on the host.
                let (share, time) = if call.attempt.has_waited { (0, SimTime::ZERO) } else { (CALL_SHARE, CALL_TIME) };
                self.linux.turn.left = self.linux.turn.left.saturating_sub(share);
                self.serve(call);
                return (0, time);
            }
            Some(Trap::Timestamp) => {
                let ticks = self.linux.settings.timestamp_rate.ticks_at(self.linux.now);
                self.thread().cpu.finish_timestamp(ticks);
                return (0, SimTime::ZERO);
            }
            None => {}
        }
        self.enter_handlers();
        (if self.is_active() { self.run(budget) } else { 0 }, SimTime::ZERO)
    }

    fn run(&mut self, budget: u64) -> u64 {
        let is_stepping = self.linux.debugger.as_ref().is_some_and(|gdb| gdb.is_stepping(self.tid));
        let budget = budget.min(if is_stepping { 1 } else { self.linux.turn.left });
        let Ran { instructions, stop } = self.execute(budget);
        self.linux.turn.left -= instructions;
        let thread = &mut self.linux.threads[self.tid];
        if instructions > 0 {
            thread.refused = None;
        }
        match stop {
            Stop::Budget => {}
            Stop::Pause => self.linux.turn.left = 0,
            Stop::Syscall => thread.trap = Some(Trap::Call(PendingCall::new(&thread.cpu, self.width))),
            Stop::Int80 => thread.trap = Some(Trap::Call(PendingCall::new(&thread.cpu, Width::Bits32))),
            Stop::ReadTimestamp => thread.trap = Some(Trap::Timestamp),
            Stop::Breakpoint if self.stop_at_breakpoint() => {}
            Stop::Breakpoint => self.force_signal(SignalInfo::from_kernel(Signal::TRAP)),
            Stop::Fault(Fault::Page(fault)) if self.may_retry(fault) => {}
            Stop::Fault(fault) => self.raise_fault(&fault),
        }
        if let Some(gdb) = self.linux.debugger.as_mut().filter(|_| is_stepping && instructions > 0) {
            gdb.note_step();
        }
        instructions
    }

    fn execute(&mut self, budget: u64) -> Ran {
        let engine = &mut self.linux.images[self.space].engine;
        let (cpu, space) = (&mut self.linux.threads[self.tid].cpu, &mut self.spaces[self.space]);
        if !self.observers.wants(Kind::X86) {
            return engine.run(cpu, space, budget);
        }
        engine.run_traced(cpu, space, budget, &mut |mut instruction| {
            instruction.thread = self.tid.0;
            self.observers.emit(Event::X86Instruction(instruction));
        })
    }

    /// Whether a refused access deserves another try: a stack or a file has grown, or managed memory may migrate.
    pub fn may_retry(&mut self, fault: mem::Fault) -> bool {
        let address = fault.address;
        match self.spaces[self.space].region_at(address).map(|region| &region.purpose) {
            Some(Purpose::File(_)) => {
                self.memory().refit_files().is_ok() && self.memory().permissions(address).contains(fault.needed)
            }
            Some(Purpose::Device) if self.linux.threads[self.tid].refused != Some(address) => {
                self.thread().refused = Some(address);
                self.linux.outcomes.push_back(Outcome::DeviceFault { space: self.space, address });
                true
            }
            None => {
                let limit = self.process().limits.soft(Resource::RLIMIT_STACK);
                self.linux.images[self.space].layout.grow_stack(&mut self.spaces[self.space], address, limit)
            }
            Some(_) => false,
        }
    }
}
