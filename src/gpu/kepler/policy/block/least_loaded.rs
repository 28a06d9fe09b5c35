//! `least-loaded`: the SMX with the fewest warps.

use super::{BlockOffer, BlockScheduler};

pub struct LeastLoaded;

impl BlockScheduler for LeastLoaded {
    fn place(&mut self, offer: &BlockOffer) -> Option<usize> {
        offer.candidates().min_by_key(|&smx| offer.smxs[smx].warps)
    }
}
