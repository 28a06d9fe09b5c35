//! Sleeping in a system call, and waking from it.
//!
//! A handler that cannot finish returns a [`Wait`]. When that is over, the handler runs again from the start, unless
//! whoever woke the thread has given the call its result.

use std::rc::Rc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};

use super::calls::Progress;
use super::debug::Debugger;
use super::fs::{Moment, OpenFile};
use super::process::Thread;
use super::signal::SignalSet;
use super::timer::to_duration;
use super::{Idle, Linux, ProcessId, ThreadId};
use crate::clock::SimTime;
use crate::mem::SpaceId;

/// A file, and the events on it that matter.
pub type Interest = (Rc<OpenFile>, PollFlags);

pub struct Wait {
    pub awaited: Awaited,
    pub deadline: Option<SimTime>,
    /// Whether the call goes on after a signal handler that has `SA_RESTART`.
    pub restarts: bool,
}

pub enum Awaited {
    /// One of these signals, besides those that end any wait.
    Signals(SignalSet),
    Files(Vec<Interest>),
    /// Something on the host that cannot be watched, such as a file lock. The call is tried again at the deadline.
    Polled(&'static str),
    /// The `ticket` orders those who wait for one futex.
    Futex {
        key: FutexKey,
        bits: u32,
        ticket: u64,
    },
    /// A change in the state of a child.
    Child,
    VforkChild(ProcessId),
    Device {
        code: u32,
    },
}

/// The word that a futex stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FutexKey {
    Private { space: SpaceId, address: u64 },
    Shared { file: (u64, u64), offset: u64 },
}

impl Wait {
    /// A wait with no timeout.
    pub fn on(awaited: Awaited) -> Self {
        Self { awaited, deadline: None, restarts: true }
    }

    /// A wait that any signal handler ends with `EINTR`. A deadline past the clock's range never comes.
    pub fn until(awaited: Awaited, deadline: Option<SimTime>) -> Self {
        Self { awaited, deadline: deadline.filter(|&time| time < SimTime::MAX), restarts: false }
    }

    pub fn polled(what: &'static str, now: SimTime) -> Self {
        const PERIOD: SimTime = SimTime::from_nanos(1_000_000);
        Self { deadline: Some(now + PERIOD), ..Self::on(Awaited::Polled(what)) }
    }

    /// Whether a signal handler may run before it is over.
    pub fn is_interruptible(&self) -> bool {
        !matches!(self.awaited, Awaited::VforkChild(_) | Awaited::Device { .. })
    }

    /// The files that it watches, with those inside an epoll instance in that instance's place.
    fn files(&self) -> Vec<Interest> {
        let mut leaves = Vec::new();
        if let Awaited::Files(files) = &self.awaited {
            files.iter().for_each(|(file, events)| file.collect_leaves(*events, &mut leaves));
        }
        leaves
    }
}

impl Thread {
    pub fn wait(&self) -> Option<&Wait> {
        match &self.call()?.progress {
            Progress::Waiting(wait) => Some(wait),
            _ => None,
        }
    }

    /// Wakes the thread, and has its call return `value`.
    pub fn finish_call(&mut self, value: i64) {
        if let Some(call) = self.call_mut() {
            call.progress = Progress::Done(value);
        }
    }
}

impl Linux {
    /// Ends a thread's [`DeviceCall`](super::DeviceCall), which returns `value`. A thread that has died is ignored.
    pub fn complete_call(&mut self, thread: ThreadId, value: i64) {
        if let Some(thread) = self.threads.get_mut(&thread).filter(|thread| waits_for_device(thread)) {
            thread.finish_call(value);
        }
    }

    /// Blocks the simulator until something outside it wakes a thread, and returns true: no simulated time has passed.
    /// Returns false when `patience`, the simulated time left until the next timer, has passed on the host as well.
    /// A signal to the simulator also ends the wait with true. Call it only when the GPU is idle too.
    pub fn wait_for_host(&mut self, patience: Option<SimTime>) -> bool {
        let files: Vec<_> = self.waits().flat_map(Wait::files).collect();
        let outside = files.iter().filter_map(|(file, events)| Some(PollFd::new(file.outside()?, *events)));
        let debugger = self.debugger.iter().map(Debugger::socket);
        let mut watched: Vec<_> = outside.chain(debugger.map(|fd| PollFd::new(fd, PollFlags::POLLIN))).collect();
        match ppoll(&mut watched, patience.map(|span| to_duration(span).into()), None) {
            Ok(ready) => ready > 0,
            Err(errno) => errno == Errno::EINTR,
        }
    }

    pub(super) fn can_run(&self, thread: &Thread) -> bool {
        let process = &self.processes[thread.process];
        if process.stopped {
            return false;
        }
        let Some(wait) = thread.wait() else { return true };
        let moment = self.moment(thread);
        let unblocked = moment.signals & !thread.mask;
        let is_over = match &wait.awaited {
            Awaited::Signals(set) => !(moment.signals & *set).is_empty(),
            Awaited::Files(files) => files.iter().any(|(file, events)| !file.poll(*events, moment).is_empty()),
            _ => false,
        };
        is_over
            || wait.deadline.is_some_and(|deadline| deadline <= self.now)
            || unblocked.iter().any(|signal| wait.is_interruptible() || !process.actions[signal].has_handler())
    }

    /// What decides, for `thread`, whether the simulator's own kinds of file are ready.
    pub(super) fn moment(&self, thread: &Thread) -> Moment {
        Moment { now: self.now, signals: thread.pending.set() | self.processes[thread.process].pending.set() }
    }

    /// What could wake one of the threads, when none can run.
    pub(super) fn idle(&self) -> Idle {
        if self.debugger.as_ref().is_some_and(Debugger::holds_all) {
            return Idle { until: None, on_host: true };
        }
        let files: Vec<_> = self.waits().flat_map(Wait::files).collect();
        let file_timers = files.iter().filter_map(|(file, _)| file.due()).filter(|&due| due > self.now);
        let deadlines = self.waits().filter_map(|wait| wait.deadline);
        Idle {
            until: deadlines.chain(file_timers).chain(self.next_timer()).filter(|&time| time < SimTime::MAX).min(),
            on_host: self.debugger.is_some()
                || files.iter().any(|(file, _)| file.outside().is_some())
                || self.waits().any(|wait| matches!(wait.awaited, Awaited::Polled(_))),
        }
    }

    /// Has the threads of `process` that wait for a child look again.
    pub(super) fn wake_child_waiters(&mut self, process: ProcessId) {
        let threads = self.threads.values_mut().filter(|thread| thread.process == process);
        for call in threads.filter_map(Thread::call_mut) {
            if matches!(call.progress, Progress::Waiting(Wait { awaited: Awaited::Child, .. })) {
                call.progress = Progress::Due;
            }
        }
    }

    fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.threads.values().filter(|thread| !self.processes[thread.process].stopped).filter_map(Thread::wait)
    }
}

pub fn waits_for_device(thread: &Thread) -> bool {
    thread.wait().is_some_and(|wait| matches!(wait.awaited, Awaited::Device { .. }))
}
