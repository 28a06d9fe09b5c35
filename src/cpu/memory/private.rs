//! The caches of one core: two L1s and the L2 behind them.

use super::counts::MemoryCounts;
use super::translation::{PageMap, Tlbs};
use super::{Access, Grant, MemorySystem, Purpose, Reply, Request, Source};
use crate::config::Config;
use crate::uarch::prefetch::{DemandAccess, Prefetcher};
use crate::uarch::{
    Buffers, CacheRules, Chosen, CommonPolicies, HintedTags, Maker, SharedPort, Span, TagArray, UnknownPolicy,
};

/// Prefetchers stay within so many bytes, since the next ones may lie anywhere in physical memory.
const PREFETCH_REGION: u64 = 4096;
/// The most cycles by which one core's requests go back in time.
const CORE_HORIZON: u64 = 4096;
/// Lines in which non-temporal stores are being gathered.
const COMBINING_LINES: usize = 10;

/// The state of a line in a private cache, by its rights. An invalid line is one that is not there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mesi {
    #[default]
    Shared,
    Exclusive,
    Modified,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    /// When it arrives, and from where.
    pub ready: u64,
    pub source: Source,
    pub state: Mesi,
    /// Whether it was prefetched, and has not been asked for since.
    is_unused: bool,
}

impl Line {
    /// The reply to an access that would be over at `cycle` if the line had long been in the L1.
    #[inline(always)]
    pub fn reply(&self, cycle: u64) -> Reply {
        let source = if self.ready > cycle { self.source } else { Source::L1 };
        Reply { ready: cycle.max(self.ready), source, walked: false }
    }
}

/// The policies that each core gets.
pub struct CoreRules {
    caches: [CacheRules; 3],
    prefetchers: [Chosen<Maker<dyn Prefetcher>>; 2],
}

impl CoreRules {
    pub fn new(config: &Config, policies: &CommonPolicies) -> Result<Self, UnknownPolicy> {
        let (cache, prefetcher) =
            (|section| policies.cache_rules(section, config), |key| policies.prefetchers.chosen(key, config));
        Ok(Self {
            caches: [cache("cpu_l1i")?, cache("cpu_l1d")?, cache("cpu_l2")?],
            prefetchers: [prefetcher("cpu_l1d.prefetcher")?, prefetcher("cpu_l2.prefetcher")?],
        })
    }
}

/// A prefetcher if it is on, and the lines that it last asked for.
struct Predictor {
    prefetcher: Option<Box<dyn Prefetcher>>,
    wanted: Vec<u64>,
}

impl Predictor {
    /// Shows it a look-up of `line`, and returns how many lines it wants.
    #[inline(always)]
    fn observe(&mut self, line: u64, request: Request, hit: bool, first_use_of_prefetch: bool) -> usize {
        let Some(prefetcher) = &mut self.prefetcher else { return 0 };
        let (write, requester) = (request.writes(), request.requester());
        self.wanted.clear();
        prefetcher.observe(&DemandAccess { line, write, hit, first_use_of_prefetch, requester }, &mut self.wanted);
        self.wanted.len()
    }
}

pub struct Core {
    pub counts: MemoryCounts,
    /// See [`Sharing`](super::Sharing).
    pub bounces: u64,
    pub rival: usize,
    pub locks: u64,
    pub tlbs: Tlbs,
    l1i: HintedTags<Line>,
    l1d: HintedTags<Line>,
    l2: TagArray<Line>,
    l1_prefetcher: Predictor,
    l2_prefetcher: Predictor,
    fill_buffers: Buffers,
    miss_buffers: Buffers,
    /// The links to the L2 and to the L3, each with the time of one line.
    l2_link: (SharedPort, Span),
    l3_link: (SharedPort, Span),
    /// The newest first.
    combining: [Option<u64>; COMBINING_LINES],
}

impl Core {
    pub fn new(config: &Config, rules: &CoreRules) -> Self {
        let Config { cpu, cpu_l1i: l1i, cpu_l1d: l1d, cpu_l2: l2, cpu_l3: l3, .. } = config;
        let lines = |size: u64| (size / u64::from(cpu.line)) as usize;
        let link = |bandwidth: f64| (SharedPort::new(CORE_HORIZON), Span::of_cycles(f64::from(cpu.line) / bandwidth));
        let [l1i_rules, l1d_rules, l2_rules] = &rules.caches;
        let [l1_prefetcher, l2_prefetcher] = rules.prefetchers.each_ref().map(|chosen| chosen.make(config));
        let predictor = |prefetcher: Box<dyn Prefetcher>| Predictor {
            prefetcher: prefetcher.is_on().then_some(prefetcher),
            wanted: Vec::new(),
        };
        Self {
            counts: MemoryCounts::default(),
            bounces: 0,
            rival: 0,
            locks: 0,
            tlbs: Tlbs::new(config),
            l1i: HintedTags::new(lines(l1i.size), l1i.ways as usize, l1i_rules),
            l1d: HintedTags::new(lines(l1d.size), l1d.ways as usize, l1d_rules),
            l2: TagArray::new(lines(l2.size), l2.ways as usize, l2_rules),
            l1_prefetcher: predictor(l1_prefetcher),
            l2_prefetcher: predictor(l2_prefetcher),
            fill_buffers: Buffers::new(l1d.fill_buffers),
            miss_buffers: Buffers::new(l2.miss_buffers),
            l2_link: link(l2.bandwidth),
            l3_link: link(l3.bandwidth),
            combining: [None; _],
        }
    }

    /// The first line of an access, if it plainly hits in the TLB and the L1, and the cycle from which its page is known.
    /// Otherwise the access must be made in full.
    #[inline(always)]
    pub(super) fn recall(&mut self, pages: &PageMap, access: Access, purpose: Purpose) -> Option<(&mut Line, u64)> {
        let page = *self.tlbs.first_level(purpose).recall(pages.page(access.space, access.address))?;
        let l1 = if purpose == Purpose::Fetch { &mut self.l1i } else { &mut self.l1d };
        let line = l1.recall(pages.line_in(page.frame, access.address))?;
        (!line.is_unused).then_some((line, page.ready))
    }

    /// Drops a line from all its caches. Returns the copy with the most rights, as it was.
    pub fn invalidate(&mut self, line: u64) -> Option<Line> {
        let copies = [self.l1i.invalidate(line), self.l2.invalidate(line), self.l1d.invalidate(line)];
        copies.into_iter().flatten().max_by_key(|copy| copy.state)
    }

    /// The same, but the copies stay, as shared ones.
    pub fn share(&mut self, line: u64) -> Option<Line> {
        let copies = [self.l1i.peek_mut(line), self.l2.peek_mut(line), self.l1d.peek_mut(line)];
        let shared = |copy: &mut Line| Line { state: std::mem::replace(&mut copy.state, Mesi::Shared), ..*copy };
        copies.into_iter().flatten().map(shared).max_by_key(|copy| copy.state)
    }
}

impl MemorySystem {
    /// The cycle to note in a line or a TLB's entry that arrives at `cycle`.
    pub(super) fn when_timed(&self, cycle: u64) -> u64 {
        if self.is_timed { cycle } else { 0 }
    }

    /// Returns the reply, and whether the line was there.
    pub(super) fn access_l1i(&mut self, request: Request) -> (Reply, bool) {
        if let Some(line) = self.cores[request.core].l1i.access(request.line, request.requester()) {
            return (line.reply(request.cycle), true);
        }
        let Grant { ready, source, .. } = self.access_l2(request);
        let line = Line { ready: self.when_timed(ready), source, ..Line::default() };
        self.cores[request.core].l1i.insert(request.line, line, request.requester());
        (Reply { ready, source, walked: false }, false)
    }

    /// The same for data. The prefetcher sees an instruction's virtual `address`, on a miss or the first use of a prefetch.
    #[inline(always)]
    pub(super) fn access_l1d(&mut self, asked: Request, address: Option<u64>) -> (Reply, bool) {
        let (request, core) = (asked.after(self.config.cpu_l1d.latency), &mut self.cores[asked.core]);
        let found = core.l1d.access(request.line, request.requester());
        let (hit, mut is_first_use) = (found.is_some(), false);
        let reply = match found {
            Some(line) if !request.writes() || line.state != Mesi::Shared => {
                is_first_use = std::mem::take(&mut line.is_unused);
                if request.writes() {
                    line.state = Mesi::Modified;
                }
                line.reply(if request.writes() { asked.cycle } else { request.cycle })
            }
            _ => self.fill_l1d(request, hit),
        };
        self.cores[request.core].counts.l1_useful_prefetches += u64::from(is_first_use);
        if let Some(address) = address.filter(|_| (is_first_use || !hit) && self.is_timed)
            && request.purpose != Purpose::Prefetch
        {
            self.prefetch_into_l1(request, address, is_first_use);
        }
        (reply, hit)
    }

    /// Gets a line from the L2, or only the right to write it if it `is_there`.
    fn fill_l1d(&mut self, request: Request, is_there: bool) -> Reply {
        let buffer = self.cores[request.core].fill_buffers.claim(request.cycle);
        let request = Request { cycle: buffer.cycle, ..request };
        let Grant { ready, source, state } = self.access_l2(request);
        let is_unused = request.purpose == Purpose::Prefetch;
        let settled = if is_unused { ready } else { ready + u64::from(self.config.cpu_l1d.fill_latency) };
        let state = if request.writes() { Mesi::Modified } else { state };
        let (line, core) =
            (Line { ready: self.when_timed(settled), source, state, is_unused }, &mut self.cores[request.core]);
        core.counts.upgrades += u64::from(is_there);
        core.counts.l1_prefetches += u64::from(is_unused);
        if self.is_timed {
            core.fill_buffers.hold(buffer, ready);
        }
        if is_there && let Some(shared) = core.l1d.peek_mut(request.line) {
            *shared = line;
        } else if let Some((evicted, Line { state: Mesi::Modified, .. })) =
            core.l1d.insert(request.line, line, request.requester())
        {
            self.write_to_l2(Request { line: evicted, ..request });
        }
        Reply { ready, source, walked: false }
    }

    #[inline(always)]
    fn prefetch_into_l1(&mut self, request: Request, address: u64, hit: bool) {
        let line_bytes = u64::from(self.config.cpu.line);
        let virtual_line = address >> line_bytes.ilog2();
        for position in 0..self.cores[request.core].l1_prefetcher.observe(virtual_line, request, hit, hit) {
            let distance = self.cores[request.core].l1_prefetcher.wanted[position].wrapping_sub(virtual_line) as i64;
            let is_in_reach = distance.unsigned_abs().saturating_mul(line_bytes) < self.config.cpu_l1d.prefetch_reach;
            let Some(line) = self.neighbour(request.line, distance).filter(|_| is_in_reach) else { continue };
            let core = &mut self.cores[request.core];
            if core.fill_buffers.has_room(request.cycle) && core.l1d.peek_mut(line).is_none() {
                self.fill_l1d(Request { line, purpose: Purpose::Prefetch, ..request }, false);
            }
        }
    }

    /// The line at this distance, if a prefetcher may go there.
    fn neighbour(&self, line: u64, distance: i64) -> Option<u64> {
        let other = line.wrapping_add_signed(distance);
        (line ^ other < PREFETCH_REGION >> self.config.cpu.line.ilog2()).then_some(other)
    }

    #[inline(always)]
    fn access_l2(&mut self, request: Request) -> Grant {
        let core = &mut self.cores[request.core];
        if core.l2.capacity() == 0 {
            return self.leave_core(request);
        }
        let (link, span) = &mut core.l2_link;
        let cycle = if self.is_timed { link.book(request.cycle, *span) } else { request.cycle };
        let request = Request { cycle, ..request }.after(self.config.cpu_l2.latency);
        let found = core.l2.access(request.line, request.requester());
        let (is_there, mut is_first_use, mut hit) = (found.is_some(), false, None);
        if let Some(line) = found.filter(|line| !request.writes() || line.state != Mesi::Shared) {
            is_first_use = std::mem::take(&mut line.is_unused);
            let Reply { ready, source, .. } = line.reply(request.cycle);
            // The L2's copy stays the modified one, until the L1's is written.
            hit = Some(Grant { ready, source: source.max(Source::L2), state: line.state.min(Mesi::Exclusive) });
        }
        core.counts.l2_useful_prefetches += u64::from(is_first_use);
        match request.purpose {
            Purpose::Fetch => core.counts.l2_fetches.count(hit.is_some()),
            Purpose::Load => core.counts.l2_loads.count(hit.is_some()),
            Purpose::Store => core.counts.l2_stores.count(hit.is_some()),
            Purpose::Prefetch | Purpose::PrefetchToWrite | Purpose::Walk => {}
        }
        let grant = hit.unwrap_or_else(|| self.fill_l2(request, is_there, false));
        if self.is_timed && request.purpose != Purpose::Walk {
            self.prefetch_into_l2(request, hit.is_some(), is_first_use);
        }
        grant
    }

    /// Gets a line from beyond the core, or only the right to write it if it `is_there`.
    fn fill_l2(&mut self, request: Request, is_there: bool, is_unused: bool) -> Grant {
        let grant @ Grant { ready, source, state } = self.leave_core(request);
        let line = Line { ready: self.when_timed(ready), source, state, is_unused };
        if is_there && let Some(shared) = self.cores[request.core].l2.peek_mut(request.line) {
            *shared = line;
        } else {
            self.place_in_l2(request, line);
        }
        grant
    }

    #[inline(always)]
    fn prefetch_into_l2(&mut self, request: Request, hit: bool, is_first_use: bool) {
        let purpose = if request.writes() { Purpose::PrefetchToWrite } else { Purpose::Prefetch };
        for position in 0..self.cores[request.core].l2_prefetcher.observe(request.line, request, hit, is_first_use) {
            let distance = self.cores[request.core].l2_prefetcher.wanted[position].wrapping_sub(request.line) as i64;
            if let Some(line) = self.neighbour(request.line, distance)
                && self.cores[request.core].l2.peek(line).is_none()
            {
                self.cores[request.core].counts.l2_prefetches += 1;
                self.fill_l2(Request { line, purpose, ..request }, false, true);
            }
        }
    }

    /// Takes a modified line that the L1 has evicted.
    fn write_to_l2(&mut self, request: Request) {
        let core = &mut self.cores[request.core];
        core.counts.l1_writebacks += 1;
        if core.l2.capacity() == 0 {
            return self.write_to_l3(request);
        }
        if self.is_timed {
            core.l2_link.0.book(request.cycle, core.l2_link.1);
        }
        match core.l2.peek_mut(request.line) {
            Some(line) => line.state = Mesi::Modified,
            None => self.place_in_l2(request, Line { state: Mesi::Modified, ..Line::default() }),
        }
    }

    fn place_in_l2(&mut self, request: Request, line: Line) {
        let core = &mut self.cores[request.core];
        if let Some((evicted, Line { state: Mesi::Modified, .. })) =
            core.l2.insert(request.line, line, request.requester())
        {
            core.counts.l2_writebacks += 1;
            self.write_to_l3(Request { line: evicted, ..request });
        }
    }

    /// Takes a request to the L3.
    fn leave_core(&mut self, request: Request) -> Grant {
        if !self.is_timed {
            return self.access_l3(request);
        }
        let Core { miss_buffers, l3_link: (link, span), .. } = &mut self.cores[request.core];
        let buffer = miss_buffers.claim(request.cycle);
        let cycle = link.book(buffer.cycle, *span);
        let grant = self.access_l3(Request { cycle, ..request });
        self.cores[request.core].miss_buffers.hold(buffer, grant.ready);
        grant
    }

    /// Gathers non-temporal stores to one line in a fill buffer, which DRAM takes as one write.
    pub(super) fn combine_write(&mut self, request: Request) -> Reply {
        let core = &mut self.cores[request.core];
        core.counts.l1_stores.total += 1;
        if core.combining.contains(&Some(request.line)) {
            return Reply { ready: request.cycle, source: Source::L1, walked: false };
        }
        core.combining.rotate_right(1);
        core.combining[0] = Some(request.line);
        let buffer = core.fill_buffers.claim(request.cycle);
        self.drop_everywhere(request.line);
        let on_its_way = self.config.cpu_l2.latency + self.config.cpu_l3.latency;
        let written = self.write_around(Request { cycle: buffer.cycle, ..request }.after(on_its_way));
        self.cores[request.core].fill_buffers.hold(buffer, written);
        Reply { ready: buffer.cycle, source: Source::Dram, walked: false }
    }
}
