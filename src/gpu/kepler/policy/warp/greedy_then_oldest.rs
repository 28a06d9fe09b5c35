//! `gto`: stay with one warp until it stalls, then take the oldest that is ready.

use super::{WarpScheduler, Warps};

#[derive(Default)]
pub struct GreedyThenOldest {
    last: usize,
}

impl WarpScheduler for GreedyThenOldest {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        if !warps.ready().contains(self.last) {
            self.last = warps.oldest(warps.ready())?;
        }
        Some(self.last)
    }
}
