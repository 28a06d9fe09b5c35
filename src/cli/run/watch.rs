//! Watches a run from outside: the progress line, Ctrl-C and the limit on host time.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use signal_hook::flag;

use crate::cli::output::{ERASE, grouped, to_stderr};
use crate::machine::{Interruption, Progress};

const FIRST_DRAW: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);

pub struct Watch {
    /// The number of the signal that arrived, or 0.
    signal: Arc<AtomicUsize>,
    started: Instant,
    timeout: Option<Duration>,
    /// When the line is next drawn; never, if it is not wanted.
    next_draw: Option<Duration>,
    visible: bool,
}

impl Watch {
    /// Catches the signals that ask a program to stop, so that the results so far can be saved.
    pub fn start(progress_line: bool, timeout: Option<Duration>) -> io::Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        for stop in [Signal::SIGINT, Signal::SIGTERM] {
            flag::register_usize(stop as i32, Arc::clone(&signal), stop as usize)?;
        }
        let capable = io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let next_draw = (progress_line && capable).then_some(FIRST_DRAW);
        Ok(Self { signal, started: Instant::now(), timeout, next_draw, visible: false })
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
        let late = self.timeout.is_some_and(|timeout| self.started.elapsed() >= timeout);
        self.signal().map(Interruption::Signal).or(late.then_some(Interruption::Timeout))
    }

    /// Draws at the cursor, without wrapping, and puts the cursor back: a line that the guest has begun stays whole.
    fn draw(&mut self, progress: Progress) {
        let elapsed = self.started.elapsed();
        to_stderr(format_args!(
            "\x1b7\x1b[?7l[{} s] {:.2} ms simulated, {} x86 and {} warp instructions{ERASE}\x1b[?7h\x1b8",
            elapsed.as_secs(),
            progress.now.micros() / 1e3,
            grouped(progress.x86_instructions),
            grouped(progress.warp_instructions),
        ));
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
    }
}
