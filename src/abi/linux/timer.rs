//! The clocks that guests read, and timers on them. All of them follow simulated time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use nix::errno::Errno;

use super::signal::{Detail, Effect, Signal, SignalInfo};
use super::{Linux, ProcessId, ThreadId};
use crate::clock::SimTime;

/// Every run starts at 2030-01-01 00:00 UTC. An earlier date would put the host's files in the future.
pub const START_DATE: Duration = Duration::from_secs(1_893_456_000);
/// How long the simulated system has been up by then.
pub const START_UPTIME: Duration = Duration::from_secs(100);
/// The unit of `clock_t`.
pub const TICKS_PER_SECOND: u64 = 100;
/// The most timers that a process can create.
const MAX_TIMERS: i32 = 4096;

pub fn to_duration(time: SimTime) -> Duration {
    Duration::from_nanos(time.nanos())
}

pub fn to_sim_time(span: Duration) -> SimTime {
    SimTime::from_nanos(span.as_nanos().try_into().unwrap_or(u64::MAX))
}

pub fn to_ticks(time: SimTime) -> u64 {
    time.nanos() / (1_000_000_000 / TICKS_PER_SECOND)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Date,
    Uptime,
    ProcessTime,
    ThreadTime,
}

impl Clock {
    pub fn from_id(id: i32) -> Result<Self, Errno> {
        /// Marks a thread's clock among the negative ids that `pthread_getcpuclockid` and its like make up.
        const PER_THREAD: i32 = 4;
        match id {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI => Ok(Self::Date),
            libc::CLOCK_MONOTONIC | libc::CLOCK_MONOTONIC_RAW | libc::CLOCK_MONOTONIC_COARSE => Ok(Self::Uptime),
            libc::CLOCK_BOOTTIME => Ok(Self::Uptime),
            libc::CLOCK_PROCESS_CPUTIME_ID => Ok(Self::ProcessTime),
            libc::CLOCK_THREAD_CPUTIME_ID => Ok(Self::ThreadTime),
            ..0 if id & PER_THREAD != 0 => Ok(Self::ThreadTime),
            ..0 => Ok(Self::ProcessTime),
            _ => Err(Errno::EINVAL),
        }
    }

    /// The thread or process whose CPU time a clock's id names, unless it is just the caller's.
    pub fn owner_in(id: i32) -> Option<u32> {
        u32::try_from(!(id >> 3)).ok().filter(|&owner| owner != 0)
    }

    /// What the clock reads at the start.
    pub fn origin(self) -> Duration {
        match self {
            Self::Date => START_DATE,
            Self::Uptime => START_UPTIME,
            Self::ProcessTime | Self::ThreadTime => Duration::ZERO,
        }
    }

    /// Whether it stands still while its owner sleeps.
    pub fn counts_work(self) -> bool {
        matches!(self, Self::ProcessTime | Self::ThreadTime)
    }

    /// How long after the start the clock shows `reading`.
    pub fn time_of(self, reading: Duration) -> SimTime {
        to_sim_time(reading.saturating_sub(self.origin()))
    }
}

/// A timer that expires once, or again and again.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer {
    pub due: Option<SimTime>,
    /// Zero for a timer that expires once.
    pub interval: SimTime,
}

impl Timer {
    pub fn is_due(&self, now: SimTime) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    /// Counts the expirations up to `now`, and moves on past them.
    pub fn expire(&mut self, now: SimTime) -> u64 {
        let Some(due) = self.due.take_if(|due| *due <= now) else { return 0 };
        let Some(missed) = (now - due).picos().checked_div(self.interval.picos()) else { return 1 };
        let next = due + SimTime::from_picos(self.interval.picos().saturating_mul(missed + 1));
        self.due = Some(next).filter(|&next| next > now);
        missed + 1
    }

    /// The time to the next expiration, or zero for none.
    pub fn remaining(mut self, now: SimTime) -> SimTime {
        self.expire(now);
        self.due.map_or(SimTime::ZERO, |due| due - now)
    }
}

/// Names a timer within its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimerId {
    /// One of the three of `setitimer`.
    Interval(i32),
    /// One from `timer_create`.
    Posix(i32),
}

/// A timer that sends a signal.
#[derive(Clone, Copy, Debug)]
pub struct SignalTimer {
    pub timer: Timer,
    pub clock: Clock,
    pub signal: Option<Signal>,
    /// The thread to send it to, if not the whole process.
    pub thread: Option<ThreadId>,
    pub value: u64,
    /// The expirations that its last signal stood for, less one.
    pub overrun: u32,
}

type TimerKey = (ProcessId, TimerId);

/// The timers of all processes.
#[derive(Default)]
pub struct Timers {
    all: BTreeMap<TimerKey, SignalTimer>,
    /// Those that will send a signal, by the process whose CPU time they follow, if any, and by when they are due.
    queue: BTreeSet<(Option<ProcessId>, SimTime, TimerKey)>,
}

impl Timers {
    pub fn get(&self, key: &TimerKey) -> Option<&SignalTimer> {
        self.all.get(key)
    }

    pub fn insert(&mut self, key: TimerKey, entry: SignalTimer) {
        self.remove(&key);
        self.queue.extend(Self::place(key, &entry));
        self.all.insert(key, entry);
    }

    pub fn remove(&mut self, key: &TimerKey) -> Option<SignalTimer> {
        let entry = self.all.remove(key)?;
        Self::place(*key, &entry).inspect(|place| _ = self.queue.remove(place));
        Some(entry)
    }

    /// Deletes the timers of `process` from `first` on.
    pub fn remove_from(&mut self, process: ProcessId, first: TimerId) {
        let keys: Vec<_> = self.all.range(Self::keys(process, first)).map(|(&key, _)| key).collect();
        keys.iter().for_each(|key| _ = self.remove(key));
    }

    /// An id for `timer_create`: the one after the highest, while there is one.
    pub fn unused_id(&self, process: ProcessId) -> Option<i32> {
        let next = match self.all.range(Self::keys(process, TimerId::Posix(0))).next_back() {
            Some((&(_, TimerId::Posix(highest)), _)) => highest + 1,
            _ => 0,
        };
        (next..MAX_TIMERS).chain(0..next).find(|&id| !self.all.contains_key(&(process, TimerId::Posix(id))))
    }

    /// The earliest timer on the CPU time of `worker`, or on the clock if that is `None`.
    fn first(&self, worker: Option<ProcessId>) -> Option<(SimTime, TimerKey)> {
        let start = (worker, SimTime::ZERO, (ProcessId(0), TimerId::Interval(0)));
        self.queue.range(start..).next().filter(|entry| entry.0 == worker).map(|&(_, due, key)| (due, key))
    }

    fn place(key: TimerKey, entry: &SignalTimer) -> Option<(Option<ProcessId>, SimTime, TimerKey)> {
        Some((entry.clock.counts_work().then_some(key.0), entry.signal.and(entry.timer.due)?, key))
    }

    fn keys(process: ProcessId, first: TimerId) -> RangeInclusive<TimerKey> {
        (process, first)..=(process, TimerId::Posix(i32::MAX))
    }
}

impl Linux {
    /// The time that a timer of `process` on `clock` is set against.
    pub(super) fn timer_time(&self, process: ProcessId, clock: Clock) -> SimTime {
        if clock.counts_work() { self.processes[process].cpu_time } else { self.now }
    }

    /// Sends the signals of the timers that are due: those on the CPU time of `worker`, or on the clock if that is
    /// `None`.
    #[inline]
    pub(super) fn fire_timers(&mut self, worker: Option<ProcessId>) {
        if !self.timers.queue.is_empty() {
            self.fire_queued_timers(worker);
        }
    }

    fn fire_queued_timers(&mut self, worker: Option<ProcessId>) {
        while let Some((due, key @ (process, id))) = self.timers.first(worker)
            && let now = worker.map_or(self.now, |worker| self.processes[worker].cpu_time)
            && due <= now
        {
            let mut entry = self.timers.all[&key];
            entry.overrun = (entry.timer.expire(now) - 1).min(i32::MAX as u64) as u32;
            self.timers.insert(key, entry);
            let Some(signal) = entry.signal else { continue };
            let info = match id {
                TimerId::Interval(_) => SignalInfo::from_kernel(signal),
                TimerId::Posix(id) => {
                    let detail = Detail::Timer { id, overrun: entry.overrun, value: entry.value };
                    SignalInfo::new(signal, libc::SI_TIMER, detail)
                }
            };
            self.send_signal(process, entry.thread, info);
        }
    }

    /// Whether any timer is running, on whichever clock.
    pub(super) fn has_timers(&self) -> bool {
        !self.timers.queue.is_empty()
    }

    /// When the next timer is due that runs while all threads sleep, and that could wake one.
    pub(super) fn next_timer(&self) -> Option<SimTime> {
        let mut on_clock = self.timers.queue.iter().take_while(|(worker, ..)| worker.is_none());
        on_clock.find(|(_, _, key)| !self.is_futile(key)).map(|&(_, due, _)| due)
    }

    /// Whether a timer's signal would be dropped, since it is ignored or pending already. Time would pass for ever on such
    /// a timer, with no instruction to count towards a limit.
    fn is_futile(&self, key @ &(id, _): &TimerKey) -> bool {
        let (SignalTimer { signal, thread, .. }, process) = (self.timers.all[key], &self.processes[id]);
        let Some(signal) = signal.filter(|&signal| signal != Signal::CONT) else { return false };
        let target = self.threads.get(&thread.unwrap_or(id.leader()));
        match target.filter(|target| thread.is_some() || !target.mask.contains(signal)) {
            Some(target) if target.pending.set().contains(signal) => true,
            Some(target) => !target.mask.contains(signal) && process.actions.effect(signal) == Some(Effect::Ignore),
            None => process.pending.set().contains(signal),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_periodic_timer_counts_the_expirations_that_it_missed() {
        let nanos = SimTime::from_nanos;
        let mut timer = Timer { due: Some(nanos(10)), interval: nanos(5) };
        assert_eq!([timer.expire(nanos(9)), timer.expire(nanos(21)), timer.expire(nanos(21))], [0, 3, 0]);
        assert_eq!(timer.remaining(nanos(21)), nanos(4));
    }
}
