//! Fetching instructions and constants. Each has a small first cache, and they share the L1.5 behind those.
//!
//! A warp fetches its next instruction, and that instruction's constant operand, as soon as the last has issued.
//! Hits cost nothing. When it enters a line of code, the line after is fetched ahead.

use super::Smx;
use super::cache::Cache;
use super::flights::{CacheLine, Done, Purpose};
use super::issue::Issue;
use super::placement::{self, line_request};
use super::ports::Ticks;
use super::wake::Wake;
use crate::config::Config;
use crate::gpu::kepler::exec::each_lane;
use crate::gpu::kepler::timing::chip::Running;
use crate::gpu::kepler::timing::memory::{CacheRules, LINE_BYTES, RequestKind, Source};
use crate::gpu::kepler::timing::tally::Tally;
use crate::observe::counters::Lookup;
use crate::observe::{CacheLevel, EventSink, Kind, Stall};

pub struct FetchCaches {
    code: Cache,
    constants: Cache,
    l15: Cache,
    /// The line of constants that was used last, if it is there. Most constant operands are in it.
    last_constants: Option<u64>,
}

impl FetchCaches {
    pub fn new(config: &Config) -> Self {
        let (code, constants, l15) = (&config.instruction_l1, &config.constant_l1, &config.l15);
        Self {
            code: Cache::new(code.size, code.line, code.ways, CacheRules::PLAIN),
            constants: Cache::new(constants.size, constants.line, constants.ways, CacheRules::PLAIN),
            l15: Cache::new(l15.size, l15.line, l15.ways, CacheRules::PLAIN),
            last_constants: None,
        }
    }

    /// Forgets the constants, among which are the last launch's arguments.
    pub fn begin_launch(&mut self) {
        self.constants.clear();
        self.last_constants = None;
    }
}

/// What a look-up found.
struct Found {
    /// When the line is there, unless the L2 is sending it.
    cycle: u64,
    /// The line of the L1.5, if the L2 is sending it.
    filling: Option<CacheLine>,
}

impl Smx {
    /// Fetches the warp's next instruction and its constant operand, and holds the warp until they are there.
    #[inline(always)]
    pub(super) fn fetch(&mut self, slot: usize, now: u64, launch: &Running, tally: &mut Tally) {
        let warp = &self.warps[slot];
        let next = &launch.table.rows[warp.pc];
        let code = self.fetch_caches.code.line_of(placement::code(next.address));
        if code != warp.code_line {
            self.enter_code_line(slot, code, now, launch, tally);
        }
        if let Some(constant) = next.constant {
            let line = self.fetch_caches.constants.line_of(placement::constant(constant));
            if self.fetch_caches.last_constants == Some(line) && !self.events.wants(Kind::Cache) {
                tally.lookups[Lookup::Constant].hits += 1;
            } else {
                let found = self.look_up(Source::Constant, line, now, launch, tally);
                self.hold_for(slot, found, Stall::MemoryDependency);
            }
        }
    }

    fn enter_code_line(&mut self, slot: usize, line: u64, now: u64, launch: &Running, tally: &mut Tally) {
        let line_bytes = self.fetch_caches.code.line_bytes();
        let mut found = self.look_up(Source::Instruction, line, now, launch, tally);
        let warp = &mut self.warps[slot];
        if std::mem::replace(&mut warp.code_line, line) == line - line_bytes {
            found.cycle = found.cycle.max(warp.prefetched);
        }
        self.hold_for(slot, found, Stall::InstFetch);
        let ahead = line + line_bytes;
        let is_there = !self.fetch_caches.code.is_on() || self.fetch_caches.code.access(ahead, false).hit;
        self.warps[slot].prefetched =
            if is_there { now } else { self.ask_l15(Source::Instruction, ahead, now, launch, tally) };
    }

    fn hold_for(&mut self, slot: usize, found: Found, reason: Stall) {
        let done = found.filling.map_or(Done::At(found.cycle), |line| {
            let flight = self.begin_flight(slot, Purpose::Fetch(reason), found.cycle, self.config.lsu.latency);
            self.flights.await_fill(flight, line);
            self.flights.take_off(flight)
        });
        match done {
            Done::At(cycle) => self.warps[slot].hold_until(Wake::at(cycle, reason)),
            Done::After(_) => self.warps[slot].fetches += 1,
        }
    }

    /// Looks for a line of code or constants in its first cache, and then behind it.
    fn look_up(&mut self, source: Source, line: u64, now: u64, launch: &Running, tally: &mut Tally) -> Found {
        let caches = &mut self.fetch_caches;
        let (cache, lookup, level) = match source {
            Source::Constant => (&mut caches.constants, Lookup::Constant, CacheLevel::Constant),
            _ => (&mut caches.code, Lookup::Instruction, CacheLevel::Instruction),
        };
        let hit = cache.access(line, false).hit;
        tally.count_lookup(lookup, hit);
        self.trace_lookup(level, now, line, 1, false, hit);
        let cycle = if hit { now } else { self.ask_l15(source, line, now, launch, tally) };
        let filling =
            Some(CacheLine::L15(self.fetch_caches.l15.line_of(line))).filter(|&line| self.flights.is_filling(line));
        if source == Source::Constant {
            self.fetch_caches.last_constants = (hit && filling.is_none()).then_some(line);
        }
        Found { cycle, filling }
    }

    /// Returns when a hit would be there. A miss starts a fill.
    fn ask_l15(&mut self, source: Source, address: u64, now: u64, launch: &Running, tally: &mut Tally) -> u64 {
        let l15 = &mut self.fetch_caches.l15;
        let (line, line_bytes) = (l15.line_of(address), l15.line_bytes());
        // A launch's arguments arrive with it, and are written straight into the L1.5.
        if !placement::is_argument(address) && !l15.access(address, false).hit {
            let fill = self.flights.begin_unowned(Purpose::Fill(CacheLine::L15(line)), launch.slot);
            for part in (line..line + line_bytes).step_by(LINE_BYTES as usize) {
                self.request(fill, line_request(launch, now, part, RequestKind::Read, source), tally);
            }
        }
        now + u64::from(self.config.l15.latency)
    }

    /// Times an `LDC`. The cache serves one address at a time, so lanes that differ cause replays.
    pub(super) fn load_constant(&mut self, issue: &mut Issue) -> Done {
        let access = self.deferred.next_access();
        let (mut addresses, mut count) = ([0; 32], 0);
        for address in each_lane(access.global).map(|lane| access.addresses[lane] as u32) {
            if !addresses[..count].contains(&address) {
                addresses[count] = address;
                count += 1;
            }
        }
        let (_, last_replay) = self.pass_through(issue, Ticks::from_cycles(1.0), count as u32);
        let latency = self.config.constant_l1.latency;
        let (all_hit, after_l2) = (last_replay + u64::from(latency), latency + self.config.lsu.latency);
        let flight = self.begin_flight(issue.slot, Purpose::Access(issue.pc), all_hit, after_l2);
        for &address in &addresses[..count] {
            let line = self.fetch_caches.constants.line_of(placement::constant(address));
            let found = self.look_up(Source::Constant, line, issue.now, issue.launch, issue.tally);
            self.flights.delay(flight, found.cycle + u64::from(latency));
            if let Some(line) = found.filling {
                self.flights.await_fill(flight, line);
            }
        }
        self.await_results(issue, flight, Stall::MemoryDependency)
    }
}
