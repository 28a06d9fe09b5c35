//! The cost of address translation: a small TLB in each SMX, a shared one, and the page-table walkers behind it.

use std::ops::Range;

use super::port::{Port, Span};
use super::request::Packet;
use super::tags::{CacheRules, TagArray};
use crate::config::Config;
use crate::observe::counters::MemoryCounters;

/// Keeps the host's pages apart from the card's.
const HOST_PAGE: u64 = 1 << 62;

/// Fully associative. An entry's state is the cycle from which its translation is known.
type Tlb = TagArray<u64>;

pub struct Tlbs {
    first_level: Vec<Tlb>,
    second_level: Tlb,
    walkers: Port,
    walk_interval: Span,
    page_bits: u32,
    second_level_latency: u64,
    walk_latency: u64,
}

impl Tlbs {
    pub fn new(config: &Config) -> Self {
        let tlb = &config.tlb;
        let with_entries = |entries: u32| Tlb::new(entries as usize, entries as usize, CacheRules::PLAIN);
        Self {
            first_level: (0..config.gpu.sm_count).map(|_| with_entries(tlb.l1_entries)).collect(),
            second_level: with_entries(tlb.l2_entries),
            walkers: Port::default(),
            walk_interval: Span::of_cycles(f64::from(tlb.walk_latency) / f64::from(tlb.walkers)),
            page_bits: tlb.page_size.ilog2(),
            second_level_latency: tlb.l2_latency.into(),
            walk_latency: tlb.walk_latency.into(),
        }
    }

    /// The cycle at which a request that is looked up `now` has its translation.
    #[inline]
    pub fn translate(&mut self, packet: &Packet, now: u64, counters: &mut MemoryCounters) -> u64 {
        let page = packet.request.address >> self.page_bits | if packet.request.on_host { HOST_PAGE } else { 0 };
        let smx = usize::from(packet.smx);
        if let Some(&mut known) = self.first_level[smx].access(page) {
            counters.tlb.hits += 1;
            return known.max(now);
        }
        counters.tlb.misses += 1;
        let known = self.ask_second_level(page, now + self.second_level_latency);
        self.first_level[smx].insert(page, known);
        known
    }

    fn ask_second_level(&mut self, page: u64, now: u64) -> u64 {
        if let Some(&mut known) = self.second_level.access(page) {
            return known.max(now);
        }
        let known = self.walkers.book(now, self.walk_interval) + self.walk_latency;
        self.second_level.insert(page, known);
        known
    }

    /// A copy engine has been through these offsets of the card, and left its last pages in the shared TLB.
    pub fn copied(&mut self, offsets: &Range<u64>) {
        let end = offsets.end.div_ceil(1 << self.page_bits);
        let start = (offsets.start >> self.page_bits).max(end.saturating_sub(self.second_level.capacity() as u64));
        for page in start..end {
            if self.second_level.access(page).is_none() {
                self.second_level.insert(page, 0);
            }
        }
    }
}
