//! The timing of all that lies beyond the SMXs: crossbar, TLBs, L2, DRAM and PCIe. No data passes through here.
//!
//! A request is translated, takes its SMX's port of the crossbar, and is looked up in a slice of the L2, which may ask
//! its DRAM channel; the reply takes the SMX's other port. Only these steps are events, and nothing runs per cycle.
//! Fixed latencies cannot change the order of anything, so the way in is added before the first step and the way out
//! after the last. That is why replies are known a whole round trip ahead.

mod address_map;
mod agenda;
mod crossbar;
mod dram;
mod partition;
mod pcie;
mod port;
mod request;
mod tags;
#[cfg(test)]
mod tests;
mod tlb;
mod wheel;

use std::collections::VecDeque;
use std::ops::Range;

use address_map::AddressMap;
use agenda::{Agenda, Step};
use crossbar::Crossbar;
pub use dram::{DramQueue, QueuedRequest};
use partition::Partition;
use pcie::HostLink;
pub use pcie::{CopyKind, Transfers};
use request::Packet;
pub use request::{LINE_BYTES, Reply, Request, RequestKind, SECTOR_BYTES, Source};
pub use tags::{CacheRules, TagArray};
use tlb::Tlbs;

use crate::config::Config;
use crate::gpu::kepler::policy::{Policies, UnknownPolicy};
use crate::observe::EventBuffer;
use crate::observe::counters::MemoryCounters;

/// Answers the requests of all SMXs. Its results do not depend on how time is cut into calls of `advance`.
pub struct MemorySystem {
    crossbar: Crossbar,
    tlbs: Tlbs,
    map: AddressMap,
    partitions: Vec<Partition>,
    host: HostLink,
    agenda: Agenda,
    accounts: Accounts,
    /// The fixed latencies from an SMX to a slice, and from there back.
    way_in: u64,
    way_out: u64,
    l2_size: u64,
}

/// Where the components record what they do.
struct Accounts {
    counters: Box<[MemoryCounters; 256]>,
    events: EventBuffer,
}

impl Accounts {
    fn new() -> Self {
        Self { counters: Box::new([MemoryCounters::default(); 256]), events: EventBuffer::default() }
    }

    #[inline]
    fn of(&mut self, grid: u8) -> &mut MemoryCounters {
        &mut self.counters[usize::from(grid)]
    }
}

impl MemorySystem {
    pub fn new(config: &Config, policies: &Policies) -> Result<Self, UnknownPolicy> {
        let partitions = (0..config.dram.channels as usize).map(|index| Partition::new(index, config, policies));
        Ok(Self {
            crossbar: Crossbar::new(config),
            tlbs: Tlbs::new(config),
            map: AddressMap::new(config),
            partitions: partitions.collect::<Result<_, _>>()?,
            host: HostLink::new(config),
            agenda: Agenda::new(),
            accounts: Accounts::new(),
            way_in: config.crossbar.latency.into(),
            way_out: u64::from(config.l2.latency + config.crossbar.latency),
            l2_size: config.l2.size,
        })
    }

    /// The least time from a request's cycle to its reply's.
    pub fn min_round_trip(&self) -> u64 {
        self.way_in + self.way_out
    }

    /// Takes a request, which will get exactly one reply. An SMX's cycles must not decrease; they may lie ahead.
    #[inline]
    pub fn send(&mut self, smx: usize, request: Request) {
        self.crossbar.links[smx].requests.push_back(request);
    }

    /// Given that every request before `cycle` has been sent, finds every reply before `cycle + min_round_trip()`.
    pub fn advance(&mut self, cycle: u64, events: &mut EventBuffer) {
        std::mem::swap(events, &mut self.accounts.events);
        for (smx, link) in self.crossbar.links.iter_mut().enumerate() {
            for request in link.requests.range(link.planned..).take_while(|request| request.cycle < cycle) {
                self.agenda.plan(request.cycle + self.way_in, Step::Enter { smx: smx as u16 });
                link.planned += 1;
            }
        }
        let limit = cycle.saturating_add(self.way_in);
        while let Some(step) = self.agenda.next_before(limit) {
            match step {
                Step::Enter { smx } => self.enter(smx),
                Step::Arrive { smx } => self.arrive(smx),
                Step::Reply(answer) => self.crossbar.carry_reply(answer, self.agenda.now + self.way_out),
                Step::Channel { partition } => {
                    self.partitions[usize::from(partition)].step_channel(&mut self.agenda, &mut self.accounts);
                }
            }
        }
        std::mem::swap(events, &mut self.accounts.events);
    }

    /// The replies found for an SMX, by cycle, for it to take.
    #[inline]
    pub fn replies(&mut self, smx: usize) -> &mut VecDeque<Reply> {
        &mut self.crossbar.links[smx].replies
    }

    /// The first cycle for which `advance` has something to do, or `None` if nothing is under way.
    pub fn next_work(&self) -> Option<u64> {
        let sent = self.crossbar.links.iter().filter_map(|link| Some(link.requests.get(link.planned)?.cycle));
        let planned = self.agenda.next_cycle().map(|cycle| cycle.saturating_sub(self.way_in));
        sent.chain(planned).min().map(|cycle| cycle + 1)
    }

    /// A launch's counters, which start again from zero.
    pub fn take_counters(&mut self, grid: u8) -> MemoryCounters {
        self.partitions.iter_mut().for_each(|partition| partition.disown(grid));
        std::mem::take(self.accounts.of(grid))
    }

    /// A copy or a fill has written these offsets of the card. It went through the L2, which keeps its end.
    pub fn copied(&mut self, offsets: Range<u64>) {
        self.tlbs.copied(&offsets);
        let start = offsets.start.max(offsets.end.saturating_sub(self.l2_size));
        for line in start.div_ceil(LINE_BYTES)..offsets.end.div_ceil(LINE_BYTES) {
            let at = self.map.locate(line * LINE_BYTES);
            self.partitions[at.channel].copied(line * LINE_BYTES, at);
        }
    }

    #[inline]
    fn enter(&mut self, smx: u16) {
        let now = self.agenda.now;
        let link = &self.crossbar.links[usize::from(smx)];
        let packet = Packet { smx, request: link.requests[link.entered] };
        let translated = self.tlbs.translate(&packet, now, self.accounts.of(packet.request.grid));
        match self.crossbar.carry_request(&packet, translated) {
            arrival if arrival == now => self.arrive(smx),
            arrival => self.agenda.plan(arrival, Step::Arrive { smx }),
        }
    }

    #[inline]
    fn arrive(&mut self, smx: u16) {
        let packet = Packet { smx, request: self.crossbar.links[usize::from(smx)].take_oldest() };
        let request = &packet.request;
        if request.on_host {
            let done = self.host.access(request, self.agenda.now, self.accounts.of(request.grid));
            self.agenda.plan(done, Step::Reply(packet.answer()));
        } else {
            let at = self.map.locate(request.address);
            self.partitions[at.channel].receive(&packet, at, &mut self.agenda, &mut self.accounts);
        }
    }
}
