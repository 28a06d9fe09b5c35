//! A memory partition: the slices of the L2 that share one DRAM channel, and the misses between them.
//!
//! A miss takes its line at once. Once the channel has scheduled the read, the time of the data is known, so replies
//! are dated then and a fill needs no event of its own.

use std::collections::VecDeque;

use super::address_map::{AddressMap, Location};
use super::dram::{Channel, Fill};
use super::port::{Port, Span};
use super::request::{Answer, LINE_BYTES, Packet, Request, RequestKind, Source, sector_count};
use super::tags::{CacheRules, TagArray};
use super::{Accounts, Agenda, Step};
use crate::config::Config;
use crate::gpu::kepler::policy::memory::{CacheBypass, CacheMiss};
use crate::gpu::kepler::policy::{Policies, UnknownPolicy};
use crate::observe::{CacheAccess, CacheLevel, Event, EventSink, Kind};

/// The state of a line. Its masks have a bit for each sector.
#[derive(Clone, Copy, Default)]
struct Line {
    /// Sectors that are there, or on their way.
    present: u8,
    /// Those of them that must wait for `fetch`, or else for `filled_at`.
    arriving: u8,
    dirty: u8,
    /// The read of this line that DRAM has not scheduled yet. Later misses join it.
    fetch: Option<u16>,
    filled_at: u64,
}

struct Slice {
    tags: TagArray<Line>,
    bypass: Box<dyn CacheBypass>,
    port: Port,
    /// A request that found the channel's queue full, and all that came after it, each with its line.
    stalled: VecDeque<(Packet, u32)>,
}

/// A read that waits in the channel's queue.
#[derive(Default)]
struct Fetch {
    slice: usize,
    line: u32,
    /// The replies that wait for it, each with the cycle at which the slice got to its request.
    waiting: Vec<(Answer, u64)>,
}

pub struct Partition {
    index: usize,
    map: AddressMap,
    slices: Vec<Slice>,
    channel: Channel,
    /// Whether the agenda holds a step of the channel.
    channel_is_due: bool,
    fetches: Vec<Fetch>,
    free_fetches: Vec<u16>,
    /// The slice that may use a freed place in the channel's queues first.
    turn: usize,
    ecc: bool,
    sector_time: Span,
    partial_write_time: Span,
    atomic_time: Span,
}

impl Partition {
    pub fn new(index: usize, config: &Config, policies: &Policies) -> Result<Self, UnknownPolicy> {
        let l2 = &config.l2;
        let rules = CacheRules::find(policies, ("l2.replacement", &l2.replacement), ("l2.indexing", &l2.indexing))?;
        let make_bypass = policies.bypass.find("l2.bypass", &l2.bypass)?;
        let make_scheduler = policies.dram_schedulers.find("dram.scheduler", &config.dram.scheduler)?;
        let lines = l2.size / LINE_BYTES / u64::from(config.dram.channels * l2.slices_per_channel);
        let make_slice = |_| Slice {
            tags: TagArray::new(lines as usize, l2.ways as usize, rules),
            bypass: make_bypass(config),
            port: Port::default(),
            stalled: VecDeque::new(),
        };
        Ok(Self {
            index,
            map: AddressMap::new(config),
            slices: (0..l2.slices_per_channel).map(make_slice).collect(),
            channel: Channel::new(index, config, make_scheduler(config)),
            channel_is_due: false,
            fetches: (0..config.dram.read_queue).map(|_| Fetch::default()).collect(),
            free_fetches: (0..config.dram.read_queue as u16).collect(),
            turn: 0,
            ecc: config.dram.ecc,
            sector_time: Span::of_sector(l2.slice_bandwidth),
            partial_write_time: Span::of_cycles(l2.partial_write_cycles),
            atomic_time: Span::of_cycles(l2.atomic_cycles),
        })
    }

    /// A request has crossed the crossbar.
    #[inline]
    pub fn receive(&mut self, packet: &Packet, at: Location, agenda: &mut Agenda, accounts: &mut Accounts) {
        if self.slices[at.slice].stalled.is_empty() && self.can_serve(&packet.request, at) {
            self.serve(packet, at, agenda, accounts);
            self.plan_channel(agenda);
        } else {
            self.slices[at.slice].stalled.push_back((*packet, at.line));
        }
    }

    /// Lets the channel serve one request, and the slices use the place that this frees.
    pub fn step_channel(&mut self, agenda: &mut Agenda, accounts: &mut Accounts) {
        self.channel_is_due = false;
        if let Some(fill) = self.channel.step(agenda.now, accounts) {
            self.fill(fill, agenda);
        }
        self.turn = if self.turn + 1 == self.slices.len() { 0 } else { self.turn + 1 };
        for slice in (self.turn..self.slices.len()).chain(0..self.turn) {
            while let Some(&(packet, line)) = self.slices[slice].stalled.front() {
                let at = Location { channel: self.index, slice, line };
                if !self.can_serve(&packet.request, at) {
                    break;
                }
                self.slices[slice].stalled.pop_front();
                self.serve(&packet, at, agenda, accounts);
            }
        }
        self.plan_channel(agenda);
    }

    /// A copy engine has written this line. Its time covered DRAM, so the line is clean and evicts for free.
    pub fn copied(&mut self, address: u64, at: Location) {
        const ALL: u8 = 0xf;
        let Slice { tags, bypass, .. } = &mut self.slices[at.slice];
        if let Some(line) = tags.access(at.line.into()) {
            (line.present, line.dirty) = (ALL, 0);
        } else if !bypass.bypasses(&CacheMiss { address, sectors: ALL, write: true, smx: None }) {
            tags.insert(at.line.into(), Line { present: ALL, ..Line::default() });
        }
    }

    pub fn disown(&mut self, grid: u8) {
        self.channel.disown(grid);
    }

    /// Whether the channel's queues have room for all that the request may cause.
    #[inline]
    fn can_serve(&mut self, request: &Request, at: Location) -> bool {
        let (can_read, can_write) = (self.channel.can_read(), self.channel.can_write());
        if can_read && can_write {
            return true;
        }
        let needed = self.needed(request);
        match self.slices[at.slice].tags.peek(at.line.into()) {
            Some(line) => can_read || line.fetch.is_some() || needed & !line.present == 0,
            None => can_write && (can_read || needed == 0),
        }
    }

    /// The sectors whose old contents a request needs. Without ECC, DRAM takes a partial write under a byte mask.
    #[inline]
    fn needed(&self, request: &Request) -> u8 {
        match request.kind {
            RequestKind::Write { partial } if self.ecc => partial & request.sectors,
            RequestKind::Write { .. } => 0,
            RequestKind::Read | RequestKind::Atomic { .. } => request.sectors,
        }
    }

    #[inline]
    fn busy_time(&self, request: &Request) -> Span {
        let sectors = sector_count(request.sectors);
        match request.kind {
            RequestKind::Read => self.sector_time.times(sectors),
            RequestKind::Write { partial } => {
                self.sector_time.times(sectors).plus(self.partial_write_time.times(sector_count(partial)))
            }
            RequestKind::Atomic { rounds, .. } => self.atomic_time.times(sectors + u32::from(rounds.max(1)) - 1),
        }
    }

    fn serve(&mut self, packet: &Packet, at: Location, agenda: &mut Agenda, accounts: &mut Accounts) {
        let request = &packet.request;
        let (needed, busy_time) = (self.needed(request), self.busy_time(request));
        let start = self.slices[at.slice].port.book(agenda.now, busy_time);
        let found = self.slices[at.slice].tags.access(at.line.into()).copied();
        let mut line = found.unwrap_or_default();
        self.record(request, at, line.present, start, accounts);

        if line.fetch.is_none() && line.filled_at <= agenda.now {
            line.arriving = 0;
        }
        let missing = needed & !line.present;
        if missing != 0 {
            self.fetch(&mut line, missing, at, request.grid, agenda.now, accounts);
        }
        match request.kind {
            RequestKind::Read => {}
            RequestKind::Write { partial } => {
                line.present |= request.sectors & !partial;
                line.dirty |= request.sectors;
            }
            RequestKind::Atomic { .. } => line.dirty |= request.sectors,
        }

        // A write is acknowledged at once, even if the rest of its sector is still to come.
        let must_wait = needed & line.arriving != 0 && !matches!(request.kind, RequestKind::Write { .. });
        let ready = if must_wait { start.max(line.filled_at) } else { start };
        match line.fetch {
            Some(fetch) if must_wait => self.fetches[usize::from(fetch)].waiting.push((packet.answer(), ready)),
            _ => agenda.plan(ready, Step::Reply(packet.answer())),
        }

        if found.is_none() {
            self.allocate(packet, at, line, agenda.now, accounts);
        } else if (missing != 0 || request.kind != RequestKind::Read)
            && let Some(stored) = self.slices[at.slice].tags.peek(at.line.into())
        {
            *stored = line;
        }
    }

    /// Asks DRAM for a line's missing sectors.
    #[inline]
    fn fetch(&mut self, line: &mut Line, missing: u8, at: Location, grid: u8, now: u64, accounts: &mut Accounts) {
        line.present |= missing;
        line.arriving |= missing;
        accounts.of(grid).dram_reads += u64::from(sector_count(missing));
        if let Some(fetch) = line.fetch {
            return self.channel.widen(fetch, missing);
        }
        let id = self.free_fetches.pop().expect("there is a fetch for each place in the read queue");
        let fetch = &mut self.fetches[usize::from(id)];
        (fetch.slice, fetch.line, line.fetch) = (at.slice, at.line, Some(id));
        self.channel.read(self.map.cell(at.slice, at.line), missing, id, grid, now);
    }

    /// Gives a new line a place, and writes back what leaves. A line that bypasses the cache leaves at once.
    #[inline]
    fn allocate(&mut self, packet: &Packet, at: Location, line: Line, now: u64, accounts: &mut Accounts) {
        let Request { address, sectors, kind, grid, .. } = packet.request;
        let miss = CacheMiss {
            address: address & !(LINE_BYTES - 1),
            sectors,
            write: kind != RequestKind::Read,
            smx: Some(packet.smx.into()),
        };
        let Slice { tags, bypass, .. } = &mut self.slices[at.slice];
        let leaving =
            if bypass.bypasses(&miss) { Some((at.line.into(), line)) } else { tags.insert(at.line.into(), line) };
        if let Some((number, Line { dirty: dirty @ 1.., .. })) = leaving {
            accounts.of(grid).dram_writes += u64::from(sector_count(dirty));
            self.channel.write(self.map.cell(at.slice, number as u32), dirty, grid, now);
        }
    }

    #[inline]
    fn fill(&mut self, fill: Fill, agenda: &mut Agenda) {
        let fetch = &mut self.fetches[usize::from(fill.fetch)];
        for (answer, ready) in fetch.waiting.drain(..) {
            agenda.plan(ready.max(fill.cycle), Step::Reply(answer));
        }
        // The line may have been evicted meanwhile, and even have come back with another fetch.
        if let Some(line) = self.slices[fetch.slice].tags.peek(fetch.line.into())
            && line.fetch == Some(fill.fetch)
        {
            (line.fetch, line.filled_at) = (None, fill.cycle);
        }
        self.free_fetches.push(fill.fetch);
    }

    #[inline]
    fn plan_channel(&mut self, agenda: &mut Agenda) {
        if !self.channel_is_due
            && let Some(cycle) = self.channel.next_step()
        {
            self.channel_is_due = true;
            agenda.plan(cycle, Step::Channel { partition: self.index as u16 });
        }
    }

    /// Counts a look-up, and tells the observers.
    #[inline]
    fn record(&self, request: &Request, at: Location, present: u8, cycle: u64, accounts: &mut Accounts) {
        let counters = accounts.of(request.grid);
        let sectors = u64::from(sector_count(request.sectors));
        match request.kind {
            RequestKind::Read => {
                let reads = match request.source {
                    Source::L1 => &mut counters.l2_l1_reads,
                    Source::Texture => &mut counters.l2_texture_reads,
                    Source::Constant | Source::Instruction => &mut counters.l2_other_reads,
                };
                reads.hits += u64::from(sector_count(request.sectors & present));
                reads.misses += u64::from(sector_count(request.sectors & !present));
            }
            RequestKind::Write { .. } => counters.l2_writes += sectors,
            RequestKind::Atomic { .. } => counters.l2_atomics += sectors,
        }
        if accounts.events.wants(Kind::Cache) {
            accounts.events.emit(Event::CacheAccess(CacheAccess {
                cycle,
                cache: CacheLevel::L2,
                unit: (self.index * self.slices.len() + at.slice) as u16,
                address: request.address & !(LINE_BYTES - 1),
                sectors: request.sectors,
                write: request.kind != RequestKind::Read,
                hit: request.sectors & !present == 0,
            }));
        }
    }
}
