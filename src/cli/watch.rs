//! Watches a run from outside: the progress line, Ctrl-C, and the limits on host time and memory.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use signal_hook::flag;

use super::output::{ERASE, grouped, to_stderr};
use super::time_left::TimeLeft;
use super::{Heap, process};
use crate::files::ProcessStatus;
use crate::machine::{Interruption, Progress};
use crate::observe::statistics::Mode;

const FIRST_DRAW: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
/// After this long the line gives the time left, in place of the counts of instructions.
const LONG_RUN: Duration = Duration::from_secs(10);
/// That stays for so long after a launch was last seen running.
const LINGER: Duration = Duration::from_secs(2);

/// What the simulator may hold under a quota of memory: so much for itself, and so much for each byte of the quota.
const OWN_MEMORY: u64 = 1 << 30;
const MEMORY_PER_GUEST_BYTE: u64 = 4;
const MEMORY_PERIOD: Duration = Duration::from_millis(20);

pub struct Watch {
    /// The number of the signal that arrived, or 0.
    signal: Arc<AtomicUsize>,
    started: Instant,
    /// Whether the host time allowed is over.
    late: Arc<AtomicBool>,
    timeout: Option<Duration>,
    heap: Option<&'static Heap>,
    /// The most memory that the simulator may hold, and when that is next measured.
    memory_bound: Option<(u64, Duration)>,
    /// When the line is next drawn; never, if it is not wanted.
    next_draw: Option<Duration>,
    visible: bool,
    time_left: TimeLeft,
    /// When a launch was last seen running, and how many waited behind it.
    launches: Option<(Duration, u64)>,
}

impl Watch {
    /// Catches the signals that ask a program to stop, so that the results so far can be saved: those of the user, of a
    /// terminal that closes, and of `ulimit -t`.
    pub fn start(progress_line: bool, timeout_seconds: Option<u64>) -> io::Result<Self> {
        let (signal, late) = (Arc::new(AtomicUsize::new(0)), Arc::default());
        let hang_up = Some(Signal::SIGHUP).filter(|&hang_up| !process::ignores(hang_up));
        for stop in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGXCPU].into_iter().chain(hang_up) {
            flag::register_usize(stop as i32, Arc::clone(&signal), stop as usize)?;
        }
        // A signal is used because, unlike polling the clock, it also interrupts a blocked read.
        if let Some(seconds) = timeout_seconds {
            flag::register(Signal::SIGALRM as i32, Arc::clone(&late))?;
            process::repeat_alarms()?;
            nix::unistd::alarm::set(seconds.clamp(1, i32::MAX as u64) as u32);
        }
        let capable = io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let next_draw = (progress_line && capable).then_some(FIRST_DRAW);
        let (heap, memory_bound, visible, time_left, launches) = Default::default();
        let timeout = timeout_seconds.map(Duration::from_secs);
        Ok(Self {
            signal,
            started: Instant::now(),
            late,
            timeout,
            heap,
            memory_bound,
            next_draw,
            visible,
            time_left,
            launches,
        })
    }

    /// Keeps memory back until the watch ends, and stops the run when the rest is used up.
    pub fn guard_memory(&mut self, heap: Option<&'static Heap>) {
        self.heap = heap.inspect(|heap| heap.hold_back()).inspect(|heap| heap.prefer_huge_pages());
    }

    /// Stops the run if the simulator holds far more than its guests' `quota`. They can make it keep things that the quota
    /// does not count, such as the local memory of kernels and the checker's records.
    pub fn bound_memory(&mut self, quota: Option<u64>) {
        let most = |quota: u64| quota.saturating_mul(MEMORY_PER_GUEST_BYTE).saturating_add(OWN_MEMORY);
        self.memory_bound = quota.map(|quota| (most(quota), Duration::ZERO));
    }

    fn exceeds_memory_bound(&mut self) -> bool {
        let Some((most, due)) = self.memory_bound.as_mut().filter(|(_, due)| self.started.elapsed() >= *due) else {
            return false;
        };
        *due = self.started.elapsed() + MEMORY_PERIOD;
        ProcessStatus::own().private_bytes().is_some_and(|bytes| bytes > *most)
    }

    /// What is left of the host time allowed.
    pub fn time_left(&self) -> Option<Duration> {
        self.timeout.map(|timeout| timeout.saturating_sub(self.started.elapsed()))
    }

    /// The signal that has asked the program to stop, if one has.
    pub fn signal(&self) -> Option<Signal> {
        Signal::try_from(self.signal.load(Ordering::Relaxed) as i32).ok()
    }

    pub fn poll(&mut self, progress: Progress) -> Option<Interruption> {
        if !progress.computing {
            self.erase();
        } else if self.next_draw.is_some_and(|due| self.started.elapsed() >= due) {
            self.draw(progress);
        }
        let late = self.late.load(Ordering::Relaxed);
        let no_memory = self.heap.is_some_and(Heap::has_run_out).then_some(Interruption::OutOfMemory);
        let no_memory = no_memory.or(self.exceeds_memory_bound().then_some(Interruption::MemoryOverhead));
        no_memory.or(self.signal().map(Interruption::Signal)).or(late.then_some(Interruption::Timeout))
    }

    /// Draws at the cursor, without wrapping, and puts the cursor back: a line that the guest has begun stays whole.
    fn draw(&mut self, progress: Progress) {
        let elapsed = self.started.elapsed();
        if let Some((launch, queued)) = progress.launches() {
            self.time_left.note(launch, elapsed);
            self.launches = Some((elapsed, queued));
        }
        let warp_instructions = format!("{} warp instructions", grouped(progress.warp_instructions));
        let news = match self.launches.filter(|&(seen, _)| elapsed >= LONG_RUN && elapsed - seen < LINGER) {
            Some((_, queued)) => {
                let hint = if progress.mode() == Mode::Timing { "; try --mode sampled" } else { "" };
                self.time_left.describe(queued, elapsed).unwrap_or(warp_instructions) + hint
            }
            None => format!("{} x86 and {warp_instructions}", grouped(progress.x86_instructions)),
        };
        let (seconds, millis) = (elapsed.as_secs(), progress.now.micros() / 1e3);
        to_stderr(format_args!("\x1b7\x1b[?7l[{seconds} s] {millis:.2} ms simulated, {news}{ERASE}\x1b[?7h\x1b8"));
        self.next_draw = Some(elapsed + REDRAW);
        self.visible = true;
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.visible) {
            to_stderr(ERASE);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.erase();
        self.heap.inspect(|heap| heap.release());
        self.timeout.inspect(|_| _ = nix::unistd::alarm::cancel());
    }
}
