//! Least recently used.

use super::{CacheSlot, Replacement};
use crate::gpu::kepler::policy::memory::CacheShape;

/// Keeps the ways of each set in a ring, ordered by last use, so that even a 96-way set needs no search.
pub struct Lru {
    /// For each set, a link for each way and then the anchor, which sits between the newest way and the oldest.
    links: Vec<Link>,
    anchor: usize,
}

#[derive(Clone, Copy)]
struct Link {
    older: u16,
    newer: u16,
}

impl Lru {
    pub fn new(CacheShape { sets, ways }: CacheShape) -> Self {
        let length = ways as u16 + 1;
        let ring = (0..length).map(|way| Link { older: (way + length - 1) % length, newer: (way + 1) % length });
        Self { links: ring.collect::<Vec<_>>().repeat(sets), anchor: ways }
    }

    fn ring(&mut self, set: usize) -> &mut [Link] {
        &mut self.links[set * (self.anchor + 1)..][..=self.anchor]
    }
}

impl Replacement for Lru {
    fn filled(&mut self, slot: CacheSlot) {
        self.hit(slot);
    }

    fn hit(&mut self, CacheSlot { set, way, .. }: CacheSlot) {
        let anchor = self.anchor;
        let ring = self.ring(set);
        let Link { older, newer } = ring[way];
        ring[usize::from(older)].newer = newer;
        ring[usize::from(newer)].older = older;

        let newest = ring[anchor].older;
        ring[way] = Link { older: newest, newer: anchor as u16 };
        ring[usize::from(newest)].newer = way as u16;
        ring[anchor].older = way as u16;
    }

    fn victim(&mut self, set: usize) -> usize {
        let anchor = self.anchor;
        self.ring(set)[anchor].newer.into()
    }
}
