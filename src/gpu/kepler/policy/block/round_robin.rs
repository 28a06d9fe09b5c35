//! `round-robin`: take the SMXs in turn, passing over those that are full.

use super::{BlockOffer, BlockScheduler};

#[derive(Default)]
pub struct RoundRobin {
    next: usize,
}

impl BlockScheduler for RoundRobin {
    fn place(&mut self, offer: &BlockOffer) -> Option<usize> {
        let smx = offer.candidates().find(|&smx| smx >= self.next).or_else(|| offer.candidates().next())?;
        self.next = smx + 1;
        Some(smx)
    }
}
