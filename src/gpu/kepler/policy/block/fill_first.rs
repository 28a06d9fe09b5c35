//! `fill-first`: fill one SMX before using the next, so that neighbouring blocks share its caches.

use super::{BlockOffer, BlockScheduler};

pub struct FillFirst;

impl BlockScheduler for FillFirst {
    fn place(&mut self, offer: &BlockOffer) -> Option<usize> {
        offer.candidates().next()
    }
}
