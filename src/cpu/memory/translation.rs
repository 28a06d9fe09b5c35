//! From virtual addresses to physical ones: TLBs, page walks, and the placing of pages.

use super::{Access, MemorySystem, Purpose, Request};
use crate::config::Config;
use crate::mem::SpaceId;
use crate::uarch::{Buffers, CacheRules, HintedTags, TagArray};

/// A virtual page's number has its space in the bits from this one up, and the level of a page table above those.
const SPACE_SHIFT: u32 = 36;
const TABLE_SHIFT: u32 = 61;
/// A table has 2^9 entries of 8 bytes.
const TABLE_BITS: u32 = 9;
const ENTRY_BYTES: u64 = 8;

/// Where each page lies. No table is kept: a hash scatters the pages, as a system that has run for a while does.
pub struct PageMap {
    line_bits: u32,
    page_bits: u32,
    /// The bits of a line's number that count within its page.
    within_page: u64,
    /// Those that count within `cpu_tlb.color_span`, or within a space that is placed as one.
    within_span: u64,
    /// Whether each page is placed by itself, or a whole space as one.
    scatters: bool,
}

impl PageMap {
    pub fn new(Config { cpu, cpu_tlb: tlb, .. }: &Config) -> Self {
        let (line_bits, page_bits) = (cpu.line.ilog2(), tlb.page_size.ilog2());
        let span = if tlb.enabled { tlb.color_span.max(tlb.page_size) } else { 1 << 48 };
        let lines = |bytes: u64| (bytes >> line_bits) - 1;
        Self {
            line_bits,
            page_bits,
            within_page: lines(tlb.page_size),
            within_span: lines(span),
            scatters: tlb.enabled,
        }
    }

    /// The number by which TLBs know a page.
    #[inline(always)]
    pub fn page(&self, space: SpaceId, address: u64) -> u64 {
        address >> self.page_bits ^ u64::from(space.number()) << SPACE_SHIFT
    }

    /// The first physical line of a page.
    fn frame(&self, page: u64) -> u64 {
        let line = page << (self.page_bits - self.line_bits);
        if !self.scatters {
            return line ^ hash(page >> SPACE_SHIFT) & !self.within_span;
        }
        // The pages of one span all get different colors, in an order that is the span's own.
        let color = (line ^ hash(line & !self.within_span)) & self.within_span & !self.within_page;
        hash(page) & !self.within_span | color
    }

    /// The physical line of an address in the page that starts at `frame`.
    #[inline(always)]
    pub fn line_in(&self, frame: u64, address: u64) -> u64 {
        frame | address >> self.line_bits & self.within_page
    }

    pub fn line(&self, space: SpaceId, address: u64) -> u64 {
        self.line_in(self.frame(self.page(space, address)), address)
    }

    #[inline(always)]
    pub fn is_in_one_line(&self, Access { address, bytes, .. }: Access) -> bool {
        (address ^ address.wrapping_add(u64::from(bytes).wrapping_sub(1))) >> self.line_bits == 0
    }

    /// The address of each line that these bytes lie in.
    pub fn lines_of(&self, address: u64, bytes: u64) -> impl Iterator<Item = u64> + use<> {
        let (bits, last) = (self.line_bits, address.saturating_add(bytes.max(1) - 1));
        (address >> bits..(last >> bits) + 1).map(move |line| line << bits)
    }

    /// The physical line of a page's entry in the page table (level 1) or the page directory (level 2).
    fn entry_line(&self, page: u64, level: u32) -> u64 {
        let address = (page >> (TABLE_BITS * (level - 1))) * ENTRY_BYTES;
        self.line_in(self.frame(address >> self.page_bits | u64::from(level) << TABLE_SHIFT), address)
    }
}

/// The mixing step of SplitMix64, less two bits. So many are left that two pages as good as never get the same frame.
fn hash(number: u64) -> u64 {
    let mixed = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (mixed ^ mixed >> 31) >> 2
}

#[derive(Clone, Copy, Default)]
pub struct Translation {
    pub frame: u64,
    /// When the miss that fetched it is over.
    pub ready: u64,
}

/// Those of one core.
pub struct Tlbs {
    data: HintedTags<Translation>,
    code: HintedTags<Translation>,
    second: TagArray<Translation>,
    directory: TagArray<()>,
    walkers: Buffers,
}

impl Tlbs {
    pub fn new(Config { cpu_tlb: tlb, .. }: &Config) -> Self {
        let rules = CacheRules::plain();
        Self {
            data: HintedTags::new(tlb.data_entries as usize, tlb.ways as usize, &rules),
            code: HintedTags::new(tlb.code_entries as usize, tlb.ways as usize, &rules),
            second: TagArray::new(tlb.l2_entries as usize, tlb.l2_ways as usize, &rules),
            directory: TagArray::new(tlb.directory_entries as usize, 4, &rules),
            walkers: Buffers::new(tlb.walkers),
        }
    }

    #[inline(always)]
    pub(super) fn first_level(&mut self, purpose: Purpose) -> &mut HintedTags<Translation> {
        if purpose == Purpose::Fetch { &mut self.code } else { &mut self.data }
    }
}

impl MemorySystem {
    /// The request that an access makes of its L1, and whether the first-level TLB missed.
    #[inline(always)]
    pub(super) fn translate(&mut self, access: Access, purpose: Purpose) -> (Request, bool) {
        let Access { core, space, address, pc, cycle, .. } = access;
        let (page, request) = (self.pages.page(space, address), Request { core, line: 0, purpose, pc, cycle });
        let known = self.cores[core].tlbs.first_level(purpose).access(page, None).copied();
        let Translation { frame, ready } = known.unwrap_or_else(|| self.fill_first_level(page, request));
        let missed = known.is_none() && self.config.cpu_tlb.enabled;
        (Request { line: self.pages.line_in(frame, address), cycle: cycle.max(ready), ..request }, missed)
    }

    #[inline(never)]
    fn fill_first_level(&mut self, page: u64, request: Request) -> Translation {
        let translation = self.miss_first_level(page, request);
        self.cores[request.core].tlbs.first_level(request.purpose).insert(page, translation, None);
        translation
    }

    fn miss_first_level(&mut self, page: u64, request: Request) -> Translation {
        if !self.config.cpu_tlb.enabled {
            return Translation { frame: self.pages.frame(page), ready: 0 };
        }
        let (request, core) = (request.after(self.config.cpu_tlb.l2_latency), &mut self.cores[request.core]);
        let known = core.tlbs.second.access(page, None).copied();
        match request.purpose {
            Purpose::Fetch => core.counts.fetch_translations.count(known.is_some()),
            Purpose::Store => core.counts.store_translations.count(known.is_some()),
            _ => core.counts.load_translations.count(known.is_some()),
        }
        if let Some(known) = known {
            return Translation { ready: self.when_timed(known.ready.max(request.cycle)), ..known };
        }
        let ready = self.walk(page, request);
        let translation = Translation { frame: self.pages.frame(page), ready: self.when_timed(ready) };
        self.cores[request.core].tlbs.second.insert(page, translation, None);
        translation
    }

    /// Loads the entries that lead to a page, and returns when that is done. The two top levels are always at hand.
    fn walk(&mut self, page: u64, request: Request) -> u64 {
        let tlbs = &mut self.cores[request.core].tlbs;
        let knows_table = tlbs.directory.access(page >> TABLE_BITS, None).is_some();
        if !knows_table {
            tlbs.directory.insert(page >> TABLE_BITS, (), None);
        }
        let walker = tlbs.walkers.claim(request.cycle);
        let mut cycle = walker.cycle + u64::from(self.config.cpu_tlb.walk_latency);
        for level in (1..=if knows_table { 1 } else { 2 }).rev() {
            let line = self.pages.entry_line(page, level);
            cycle = self.access_l1d(Request { line, purpose: Purpose::Walk, cycle, ..request }, None).0.ready;
        }
        if self.is_timed {
            self.cores[request.core].tlbs.walkers.hold(walker, cycle);
        }
        cycle
    }
}
