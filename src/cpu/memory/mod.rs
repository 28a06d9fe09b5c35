//! The CPU's memory system: for each core two L1s, an L2 and TLBs; for all of them an L3 and DRAM.
//!
//! An access goes down as far as it must in one call, changes the tags at once, and returns the cycle of its data. A line
//! keeps the cycle of its arrival, so a later access to it waits as it would in a miss status holding register.
//!
//! | file | job |
//! | --- | --- |
//! | `translation` | TLBs, page walks, and where pages lie in physical memory |
//! | `private` | a core's L1s and L2, with their prefetchers |
//! | `coherence` | the L3, and MESI |
//! | `dram` | DDR3's channels, banks and rows |
//! | `copies` | what copies to and from the card do to all of these |

mod coherence;
mod copies;
mod counts;
mod dram;
mod private;
#[cfg(test)]
mod tests;
mod translation;

pub use counts::{Lookups, MemoryCounts, Sharing};

use self::coherence::SharedCache;
use self::dram::Dram;
use self::private::{Core, CoreRules, Line, Mesi};
use self::translation::PageMap;
use crate::config::Config;
use crate::mem::SpaceId;
use crate::uarch::{CommonPolicies, Requester, UnknownPolicy};

/// An instruction's access to memory. Cycles are those of `cpu.clock_mhz` since the start of the run.
///
/// Accesses come in program order, and from one core after another, so their cycles go back and forth.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub core: usize,
    pub space: SpaceId,
    pub address: u64,
    pub bytes: u32,
    pub pc: u64,
    pub cycle: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply {
    /// When a load's value can be used, or a line can be written or executed.
    pub ready: u64,
    /// Where the line came from, or is coming from.
    pub source: Source,
    /// Whether the first-level TLB missed.
    pub walked: bool,
}

/// A line that a load has found in the L1, and the cycle from which its page is known.
#[derive(Clone, Copy)]
pub struct Hit {
    line: Line,
    translated: u64,
}

impl Hit {
    /// For a load that issues in `cycle`, from an L1 of this latency.
    #[inline(always)]
    pub fn reply(self, cycle: u64, latency: u64) -> Reply {
        self.line.reply(cycle.max(self.translated) + latency)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
// The host reads it as a word, which would wait for a recent write to a byte beside it.
#[repr(u32)]
pub enum Source {
    #[default]
    L1,
    L2,
    L3,
    OtherCore,
    Dram,
}

/// What a line is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Fetch,
    Load,
    Store,
    /// By a prefetcher or a prefetch instruction.
    Prefetch,
    /// By the L2's prefetcher, ahead of stores.
    PrefetchToWrite,
    /// For an entry of a page table.
    Walk,
}

/// A request for one line, on its way down.
#[derive(Clone, Copy, Debug)]
struct Request {
    core: usize,
    /// The physical address, divided by the line size.
    line: u64,
    purpose: Purpose,
    pc: u64,
    /// When the data would be in the core if it were found in the level that the request has reached.
    cycle: u64,
}

impl Request {
    fn writes(self) -> bool {
        matches!(self.purpose, Purpose::Store | Purpose::PrefetchToWrite)
    }

    fn after(self, cycles: u32) -> Self {
        Self { cycle: self.cycle + u64::from(cycles), ..self }
    }

    fn requester(self) -> Option<Requester> {
        let is_instruction = matches!(self.purpose, Purpose::Fetch | Purpose::Load | Purpose::Store);
        is_instruction.then_some(Requester { core: self.core as u16, thread: 0, pc: self.pc })
    }
}

/// The answer to a [`Request`].
#[derive(Clone, Copy, Debug)]
struct Grant {
    ready: u64,
    source: Source,
    state: Mesi,
}

pub struct MemorySystem {
    /// Those that have run so far.
    cores: Vec<Core>,
    l3: SharedCache,
    dram: Dram,
    pages: PageMap,
    /// False while tags are only kept warm. Nothing is then booked, prefetched or on its way.
    is_timed: bool,
    config: Config,
    rules: CoreRules,
}

impl MemorySystem {
    pub fn new(config: &Config, policies: &CommonPolicies) -> Result<Self, UnknownPolicy> {
        Ok(Self {
            cores: Vec::new(),
            l3: SharedCache::new(config, &policies.cache_rules("cpu_l3", config)?),
            dram: Dram::new(config),
            pages: PageMap::new(config),
            is_timed: true,
            config: config.clone(),
            rules: CoreRules::new(config, policies)?,
        })
    }

    #[inline(always)]
    pub fn load(&mut self, access: Access) -> Reply {
        self.access(access, Purpose::Load)
    }

    /// The same, much faster, for most hits. The bytes must lie in one line. If it fails, nothing has been done.
    ///
    /// It needs no cycle, so the host can look while it is still working that out.
    #[inline(always)]
    pub fn load_hit(&mut self, access: Access) -> Option<Hit> {
        let core = self.cores.get_mut(access.core)?;
        let (&mut line, translated) = core.recall(&self.pages, access, Purpose::Load)?;
        core.counts.l1_loads.total += 1;
        Some(Hit { line, translated })
    }

    /// The reply says when the core owns the line.
    pub fn store(&mut self, access: Access) -> Reply {
        self.access_apart(access, Purpose::Store)
    }

    /// Like [`load_hit`](Self::load_hit). Returns the cycle from which any store could write the line.
    #[inline(always)]
    pub fn store_hit(&mut self, access: Access) -> Option<u64> {
        let core = self.cores.get_mut(access.core)?;
        let (line, translated) = core.recall(&self.pages, access, Purpose::Store)?;
        if line.state == Mesi::Shared {
            return None;
        }
        line.state = Mesi::Modified;
        let owned = line.ready.max(translated);
        core.counts.l1_stores.total += 1;
        Some(owned)
    }

    /// The load of a locked instruction, which needs the line as a store does.
    pub fn lock(&mut self, access: Access) -> Reply {
        self.start_core(access.core);
        self.cores[access.core].locks += 1;
        self.store(access)
    }

    /// Returns when a line of instructions is there, which after a hit is at once.
    #[inline(always)]
    pub fn fetch(&mut self, access: Access) -> u64 {
        if let Some(core) = self.cores.get_mut(access.core)
            && let Some((line, translated)) = core.recall(&self.pages, access, Purpose::Fetch)
        {
            let ready = line.ready.max(translated).max(access.cycle);
            core.counts.l1_fetches.total += 1;
            return ready;
        }
        self.access_apart(access, Purpose::Fetch).ready
    }

    /// A prefetch instruction.
    pub fn prefetch(&mut self, access: Access) {
        self.access_apart(Access { bytes: 1, ..access }, Purpose::Prefetch);
    }

    /// A non-temporal store, which goes to DRAM past the caches. The reply says when a buffer has taken it.
    pub fn stream_store(&mut self, access: Access) -> Reply {
        self.start_core(access.core);
        let (request, walked) = self.translate(access, Purpose::Store);
        Reply { walked, ..self.combine_write(request) }
    }

    /// `clflush`: drops a line from every cache, and writes it to DRAM if it is modified.
    pub fn flush(&mut self, access: Access) -> Reply {
        self.start_core(access.core);
        let (request, walked) = self.translate(access, Purpose::Load);
        let request = request.after(self.config.cpu_l2.latency + self.config.cpu_l3.latency);
        match self.drop_everywhere(request.line) {
            Some(Mesi::Modified) => Reply { ready: self.write_back(request), source: Source::Dram, walked },
            _ => Reply { ready: request.cycle, source: Source::L3, walked },
        }
    }

    /// Lets a core's accesses leave their traces in the tags and TLBs, without time or counts.
    pub fn without_time(&mut self, core: usize, accesses: impl FnOnce(&mut Self)) {
        self.start_core(core);
        let counts = self.cores[core].counts;
        self.is_timed = false;
        accesses(self);
        (self.is_timed, self.cores[core].counts) = (true, counts);
    }

    /// A load or a store whose reply nobody needs.
    #[inline(always)]
    pub fn touch(&mut self, access: Access, write: bool) {
        let has_hit = self.pages.is_in_one_line(access)
            && if write { self.store_hit(access).is_some() } else { self.load_hit(access).is_some() };
        if !has_hit {
            self.access_apart(access, if write { Purpose::Store } else { Purpose::Load });
        }
    }

    /// What the accesses of each core that has run have caused.
    pub fn counts(&self) -> impl Iterator<Item = MemoryCounts> {
        self.cores.iter().map(|core| core.counts)
    }

    /// How a core has competed for lines so far. While they go back and forth, cores must take very short turns.
    pub fn sharing(&self, core: usize) -> Sharing {
        let Some(Core { bounces, rival, locks, counts, .. }) = self.cores.get(core) else { return Sharing::default() };
        Sharing { bounces: *bounces, rival: *rival, locks: *locks, stores: counts.l1_stores.total }
    }

    /// One copy of [`access`](Self::access), for all but the commonest use.
    #[inline(never)]
    fn access_apart(&mut self, access: Access, purpose: Purpose) -> Reply {
        self.access(access, purpose)
    }

    /// Any access, in full.
    #[inline(always)]
    fn access(&mut self, access: Access, purpose: Purpose) -> Reply {
        self.start_core(access.core);
        let (mut reply, mut hit) = (Reply { ready: 0, source: Source::L1, walked: false }, true);
        for address in self.pages.lines_of(access.address, access.bytes.into()) {
            let (request, walked) = self.translate(Access { address, ..access }, purpose);
            let (found, was_there) = match purpose {
                Purpose::Fetch => self.access_l1i(request),
                _ => self.access_l1d(request, Some(address)),
            };
            let latest = if found.ready > reply.ready { found } else { reply };
            (reply, hit) = (Reply { walked: reply.walked || walked, ..latest }, hit && was_there);
        }
        let counts = &mut self.cores[access.core].counts;
        match purpose {
            Purpose::Fetch => counts.l1_fetches.count(hit),
            Purpose::Load => counts.l1_loads.count(hit),
            Purpose::Store => counts.l1_stores.count(hit),
            Purpose::Prefetch | Purpose::PrefetchToWrite | Purpose::Walk => {}
        }
        reply
    }

    #[inline]
    fn start_core(&mut self, core: usize) {
        while self.cores.len() <= core {
            self.add_core();
        }
    }

    #[cold]
    fn add_core(&mut self) {
        self.cores.push(Core::new(&self.config, &self.rules));
    }
}
