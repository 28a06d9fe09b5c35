//! The L3, which holds every line that a core holds and knows which cores those may be, and MESI.
//!
//! A line is shared, or else one core owns it and may have modified it. A core drops clean lines without a word, so the
//! L3 sometimes asks one in vain. With no L3 nothing is known, and every miss asks every core.

use super::dram::Transfer;
use super::private::{Core, Line, Mesi};
use super::{Grant, MemorySystem, Purpose, Request, Source};
use crate::config::Config;
use crate::uarch::{CacheRules, TagArray};

/// A line bounces if a core loses it within so many cycles of taking it from another.
const BOUNCE_CYCLES: u64 = 20_000;
/// The most other cores whose turns with a line a request waits for. Cores are simulated one after another, so a line
/// may seem to be promised for much longer.
const LONGEST_QUEUE: u64 = 8;

/// A set of cores. Beyond 32, several share a bit, so it may hold too many.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Cores(u32);

impl Cores {
    const ALL: Self = Self(u32::MAX);

    fn only(core: usize) -> Self {
        Self(1 << (core % u32::BITS as usize))
    }

    /// Its members, among the first `count`.
    fn iter(self, count: usize) -> impl Iterator<Item = usize> {
        (0..count).filter(move |&core| self.0 & Self::only(core).0 != 0)
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// When it arrives from DRAM.
    ready: u64,
    holders: Cores,
    /// Whether its holder may write it.
    is_owned: bool,
    is_dirty: bool,
}

impl Entry {
    /// What must be assumed of a line when there is no L3.
    const UNKNOWN: Self = Self { ready: 0, holders: Cores::ALL, is_owned: true, is_dirty: false };
}

pub struct SharedCache(TagArray<Entry>);

impl SharedCache {
    pub fn new(Config { cpu, cpu_l3: l3, .. }: &Config, rules: &CacheRules) -> Self {
        Self(TagArray::new((l3.size / u64::from(cpu.line)) as usize, l3.ways as usize, rules))
    }

    fn is_on(&self) -> bool {
        self.0.capacity() > 0
    }
}

/// What came of the other cores' part in a request.
struct Snooped {
    cycles: u64,
    /// Whether one of them sent the line.
    was_modified: bool,
    /// Whether one of them may still hold it.
    is_shared: bool,
}

impl MemorySystem {
    pub(super) fn access_l3(&mut self, request: Request) -> Grant {
        if !self.l3.is_on() {
            return self.access_bus(request);
        }
        let request = request.after(self.config.cpu_l3.latency);
        let (found, counts) =
            (self.l3.0.look_up(request.line, request.requester()), &mut self.cores[request.core].counts);
        match request.purpose {
            Purpose::Fetch => counts.l3_fetches.count(found.is_ok()),
            Purpose::Load => counts.l3_loads.count(found.is_ok()),
            Purpose::Store => counts.l3_stores.count(found.is_ok()),
            Purpose::Prefetch | Purpose::PrefetchToWrite => counts.l3_prefetches.count(found.is_ok()),
            Purpose::Walk => {}
        }
        let place = match found {
            Ok(place) => place,
            Err(vacancy) => {
                let ready = self.use_dram(request, Transfer::Read);
                let holders = Cores::only(request.core);
                let entry = Entry { ready: self.when_timed(ready), holders, is_owned: true, is_dirty: false };
                if let (_, Some((line, evicted))) = self.l3.0.fill(vacancy, entry, request.requester())
                    && self.drop_from_cores(line, evicted) == Some(Mesi::Modified)
                {
                    self.write_back(Request { line, ..request });
                }
                return Grant { ready, source: Source::Dram, state: Mesi::Exclusive };
            }
        };
        let before = *self.l3.0.state(place);
        let Snooped { cycles, was_modified, is_shared } = self.snoop(request, before);
        let holders = Cores(Cores::only(request.core).0 | if is_shared { before.holders.0 } else { 0 });
        *self.l3.0.state(place) =
            Entry { holders, is_owned: !is_shared, is_dirty: before.is_dirty || was_modified, ..before };

        // A core that is ahead in time may have asked DRAM for it. This one would have done so itself.
        let arrives = before.ready.clamp(request.cycle, request.cycle + self.dram.usual_latency());
        let source = match () {
            () if was_modified || (cycles > 0 && request.writes()) => Source::OtherCore,
            () if arrives > request.cycle => Source::Dram,
            () => Source::L3,
        };
        Grant { ready: arrives.max(request.cycle + cycles), source, state: rights(is_shared) }
    }

    /// A miss of the private caches when there is no L3.
    fn access_bus(&mut self, request: Request) -> Grant {
        let Snooped { cycles, was_modified, is_shared } = self.snoop(request, Entry::UNKNOWN);
        let state = rights(is_shared);
        if !was_modified {
            return Grant { ready: self.use_dram(request, Transfer::Read), source: Source::Dram, state };
        }
        if !request.writes() {
            self.write_back(request);
        }
        Grant { ready: request.cycle + cycles, source: Source::OtherCore, state }
    }

    /// Makes the other cores drop a line that is to be written, and its owner share one that is to be read.
    #[inline]
    fn snoop(&mut self, request: Request, entry: Entry) -> Snooped {
        let mut others = entry.holders.iter(self.cores.len()).filter(|&core| core != request.core).peekable();
        let has_others = others.peek().is_some();
        if !has_others || !(request.writes() || entry.is_owned) {
            return Snooped { cycles: 0, was_modified: false, is_shared: has_others };
        }
        let give_up = if request.writes() { Core::invalidate } else { Core::share };
        let (mut copies, mut latest) = (0, (request.core, Line::default()));
        for held in others.filter_map(|core| Some((core, give_up(&mut self.cores[core], request.line)?))) {
            copies += 1;
            latest = std::cmp::max_by_key(latest, held, |(_, copy)| (copy.state, copy.ready));
        }
        let (holder, latest) = latest;
        let (was_modified, counts) = (latest.state == Mesi::Modified, &mut self.cores[request.core].counts);
        counts.snoops += 1;
        counts.transfers += u64::from(was_modified);
        counts.invalidations += if request.writes() { copies } else { 0 };

        let l3 = &self.config.cpu_l3;
        let mut cycles = u64::from(l3.snoop_latency + if was_modified { l3.transfer_latency } else { 0 });
        if self.is_timed && latest.source == Source::OtherCore && request.cycle < latest.ready + BOUNCE_CYCLES {
            self.cores[request.core].bounces += 1;
            self.cores[request.core].rival = holder;
            // The request can be served only when the holder has had the line.
            let handover = cycles + u64::from(l3.latency);
            cycles +=
                (latest.ready + u64::from(l3.latency)).saturating_sub(request.cycle).min(LONGEST_QUEUE * handover);
        }
        Snooped { cycles, was_modified, is_shared: copies > 0 && !request.writes() }
    }

    /// Takes a modified line that a core has evicted.
    pub(super) fn write_to_l3(&mut self, request: Request) {
        match self.l3.0.peek_mut(request.line) {
            Some(entry) => entry.is_dirty = true,
            None => _ = self.write_back(request),
        }
    }

    /// Drops a line from every cache. Returns whether it was modified or only there, if any held it.
    pub(super) fn drop_everywhere(&mut self, line: u64) -> Option<Mesi> {
        let entry = if self.l3.is_on() { self.l3.0.invalidate(line)? } else { Entry::UNKNOWN };
        self.drop_from_cores(line, entry)
    }

    /// The same for a line that has left the L3 already.
    fn drop_from_cores(&mut self, line: u64, entry: Entry) -> Option<Mesi> {
        let copies = entry.holders.iter(self.cores.len()).filter_map(|core| self.cores[core].invalidate(line));
        copies.map(|copy| copy.state).chain(entry.is_dirty.then_some(Mesi::Modified)).max()
    }

    /// Sends a modified line to DRAM, and returns when it is there.
    pub(super) fn write_back(&mut self, request: Request) -> u64 {
        self.use_dram(request, Transfer::WriteBack)
    }

    /// The same for a line of non-temporal stores.
    pub(super) fn write_around(&mut self, request: Request) -> u64 {
        self.use_dram(request, Transfer::StreamingWrite)
    }

    fn use_dram(&mut self, request: Request, transfer: Transfer) -> u64 {
        if !self.is_timed {
            return request.cycle;
        }
        self.dram.serve(request.line, request.cycle, transfer, &mut self.cores[request.core].counts)
    }
}

fn rights(is_shared: bool) -> Mesi {
    if is_shared { Mesi::Shared } else { Mesi::Exclusive }
}
