//! The clocks that guests read, and timers on them. All of them follow simulated time.

use std::time::Duration;

use nix::errno::Errno;

use super::signal::{Detail, Signal, SignalInfo};
use super::{Linux, ProcessId, ThreadId};
use crate::clock::SimTime;

/// Every run starts at 2030-01-01 00:00 UTC. An earlier date would put the host's files in the future.
pub const START_DATE: Duration = Duration::from_secs(1_893_456_000);
/// How long the simulated system has been up by then.
pub const START_UPTIME: Duration = Duration::from_secs(100);
/// The unit of `clock_t`.
pub const TICKS_PER_SECOND: u64 = 100;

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

impl Linux {
    /// The time that a timer of `process` on `clock` is set against.
    pub(super) fn timer_time(&self, process: ProcessId, clock: Clock) -> SimTime {
        if clock.counts_work() { self.processes[process].cpu_time } else { self.now }
    }

    /// Sends the signals of the timers that are due.
    pub(super) fn fire_timers(&mut self) {
        let is_due = |&(&(process, _), entry): &(&(ProcessId, TimerId), &SignalTimer)| {
            entry.timer.is_due(self.timer_time(process, entry.clock))
        };
        let due: Vec<_> = self.timers.iter().filter(is_due).map(|(&key, &entry)| (key, entry)).collect();
        for ((process, id), mut entry) in due {
            let expirations = entry.timer.expire(self.timer_time(process, entry.clock));
            entry.overrun = (expirations - 1).min(i32::MAX as u64) as u32;
            self.timers.insert((process, id), entry);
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

    /// When the next timer that runs while all threads sleep is due.
    pub(super) fn next_timer(&self) -> Option<SimTime> {
        let running = self.timers.values().filter(|entry| entry.signal.is_some() && !entry.clock.counts_work());
        running.filter_map(|entry| entry.timer.due).min()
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
