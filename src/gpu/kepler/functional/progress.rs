//! The count of a functional launch's instructions, and the estimate of its time that follows from it.

use crate::gpu::kepler::engine::Executed;

/// How far a launch has come.
#[derive(Default)]
pub struct Progress {
    pub executed: Executed,
    /// The estimate of its time, and the part of a cycle beyond that.
    pub cycle: u64,
    fraction: f64,
    /// The latest clock of any warp that has ended.
    last_exit: u64,
}

impl Progress {
    pub fn starting_at(cycle: u64) -> Self {
        Self { cycle, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, turn: Executed, cycles_each: f64) {
        self.executed += turn;
        // The host converts signed numbers faster.
        let elapsed = self.fraction + turn.warp_instructions as i64 as f64 * cycles_each;
        self.cycle += elapsed as i64 as u64;
        self.fraction = elapsed - elapsed as i64 as f64;
    }

    #[inline]
    pub fn note_exit(&mut self, clock: u64) {
        self.last_exit = self.last_exit.max(clock);
    }

    pub fn end(&self) -> u64 {
        self.cycle.max(self.last_exit)
    }
}
