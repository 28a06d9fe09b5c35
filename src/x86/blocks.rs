//! The blocks that have been lifted from one address space.
//!
//! Cold code is not in the host's caches, so finding a block costs as much as running it. Blocks and their parts
//! therefore lie side by side in the order in which they first ran, and each block remembers its followers.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::address_map::AddressMap;
use super::ir::{Block, Boundary, Exit, Op};
use super::record::{self, Site};
use super::{Fault, Level, lift};
use crate::host_cache::reserve_in_huge_pages;
use crate::mem::{AddressSpace, Width};

/// The parts of dropped blocks are freed when they are most of all, and have at least so many bytes of code.
const LEAST_GARBAGE: usize = 1 << 14;

/// Where the parts of a block are in the [`Store`].
#[derive(Clone, Copy)]
struct Extent {
    first_op: u32,
    first_instruction: u32,
    first_byte: u32,
    ops: u16,
    instructions: u8,
    bytes: u16,
}

#[derive(Default)]
struct Store {
    ops: Vec<Op>,
    instructions: Vec<Boundary>,
    code: Vec<u8>,
}

impl Store {
    fn add(&mut self, (ops, instructions, code): (&[Op], &[Boundary], &[u8])) -> Extent {
        let index = |len: usize| u32::try_from(len).expect("memory runs out first");
        let extent = Extent {
            first_op: index(self.ops.len()),
            first_instruction: index(self.instructions.len()),
            first_byte: index(self.code.len()),
            ops: ops.len() as u16,
            instructions: instructions.len() as u8,
            bytes: code.len() as u16,
        };
        reserve_in_huge_pages(&mut self.ops, ops.len());
        self.ops.extend_from_slice(ops);
        self.instructions.extend_from_slice(instructions);
        self.code.extend_from_slice(code);
        extent
    }

    #[inline(always)]
    fn get(&self, extent: Extent) -> (&[Op], &[Boundary], &[u8]) {
        (
            &self.ops[extent.first_op as usize..][..extent.ops.into()],
            &self.instructions[extent.first_instruction as usize..][..extent.instructions.into()],
            &self.code[extent.first_byte as usize..][..extent.bytes.into()],
        )
    }
}

#[derive(Clone, Copy)]
struct Cached {
    extent: Extent,
    exit: Exit,
    /// How often it has been interpreted.
    runs: u32,
    /// Whether it starts in code that is to be traced, and so must never be compiled.
    is_fenced: bool,
    /// Whether the JIT has ever had code that starts here.
    has_had_code: bool,
    /// The numbers of the last two blocks that ran after this one.
    followers: [u32; 2],
}

/// Blocks are named by their [numbers](Block::number).
pub struct Blocks {
    width: Width,
    level: Level,
    all: AddressMap<Cached>,
    store: Store,
    /// The bytes of code in the store whose blocks have been dropped.
    garbage: usize,
    /// The probes of the blocks that have been recorded.
    sites: Vec<Option<Box<[Site]>>>,
    /// The block that ran last.
    latest: u32,
    /// Those that blocks have bytes in.
    pages: FxHashSet<u64>,
    fences: Vec<Range<u64>>,
    generation: u64,
}

impl Blocks {
    pub fn new(width: Width, level: Level) -> Self {
        let (all, store, sites, pages, fences) = Default::default();
        Self { width, level, all, store, garbage: 0, sites, latest: 0, pages, fences, generation: 0 }
    }

    /// Sets the code that is fenced. Tells whether that is news for any block that has been lifted.
    pub fn fence(&mut self, fences: Vec<Range<u64>>) -> bool {
        self.fences = fences;
        self.all.iter().any(|(start, cached)| cached.is_fenced != self.is_fenced(start))
    }

    pub fn is_fenced(&self, address: u64) -> bool {
        self.fences.iter().any(|fence| fence.contains(&address))
    }

    #[inline]
    pub fn may_compile(&self, number: u32) -> bool {
        self.all.at(number).is_some_and(|(_, cached)| !cached.is_fenced)
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// It changes whenever a number may come to mean another block.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation
    }

    #[inline(always)]
    pub fn block(&self, number: u32) -> Block<'_> {
        let (start, cached) = self.all.at(number).expect("the block has not been dropped");
        let (ops, instructions, code) = self.store.get(cached.extent);
        let end = start + code.len() as u64;
        Block { number, width: self.width, start, end, instructions, ops, code, exit: cached.exit }
    }

    /// A block with its probes.
    pub fn recorded(&mut self, number: u32) -> (Block<'_>, &[Site]) {
        self.sites.resize(self.sites.len().max(number as usize + 1), None);
        if self.sites[number as usize].is_none() {
            self.sites[number as usize] = Some(record::sites(&self.block(number)));
        }
        (self.block(number), self.sites[number as usize].as_deref().unwrap_or_default())
    }

    /// How often a block has been interpreted.
    #[inline]
    pub fn runs(&mut self, number: u32) -> &mut u32 {
        &mut self.all.at_mut(number).expect("the block has not been dropped").runs
    }

    /// Whether it is worth asking the JIT for code. One that has not been counted may have had code before it was lifted.
    #[inline]
    pub fn may_have_code(&self, number: u32) -> bool {
        self.all.at(number).is_some_and(|(_, cached)| cached.has_had_code || cached.runs == 0)
    }

    pub fn note_code_at(&mut self, start: u64) {
        if let Some(cached) = self.all.position_of(start).and_then(|number| self.all.at_mut(number)) {
            cached.has_had_code = true;
        }
    }

    /// A block that has been lifted, and may be compiled.
    #[inline]
    pub fn find(&self, start: u64) -> Option<u32> {
        self.all.position_of(start).filter(|&number| self.may_compile(number))
    }

    #[inline]
    pub fn find_or_lift(&mut self, space: &mut AddressSpace, start: u64) -> Result<u32, Fault> {
        self.all.position_of(start).map_or_else(|| self.lift(space, start), Ok)
    }

    /// Like [`find_or_lift`](Self::find_or_lift), for a block that is about to run.
    #[inline]
    pub fn next(&mut self, space: &mut AddressSpace, start: u64) -> Result<u32, Fault> {
        match self.next_if_lifted(start) {
            Some(number) => Ok(number),
            None => self.lift(space, start).inspect(|&number| self.follow_with(number)),
        }
    }

    #[inline]
    pub fn next_if_lifted(&mut self, start: u64) -> Option<u32> {
        let followers = self.all.at(self.latest).map_or([0; 2], |(_, latest)| latest.followers);
        let is_wanted = |&number: &u32| self.all.at(number).is_some_and(|(address, _)| address == start);
        match followers.into_iter().find(is_wanted) {
            Some(number) => self.latest = number,
            None => self.follow_with(self.all.position_of(start)?),
        }
        Some(self.latest)
    }

    #[inline]
    fn follow_with(&mut self, number: u32) {
        if let Some(latest) = self.all.at_mut(std::mem::replace(&mut self.latest, number)) {
            latest.followers = [number, latest.followers[0]];
        }
    }

    /// Drops the blocks of a page whose bytes or permissions have changed.
    pub fn forget_page(&mut self, page: u64) {
        if !self.pages.remove(&page) {
            return;
        }
        self.generation += 1;
        // A block may reach in from the page before.
        for first in page.checked_sub(lift::MAX_BLOCK_BYTES as u64).into_iter().chain([page]) {
            self.all.remove_from(first, |start, number, cached| {
                let is_stale = start + u64::from(cached.extent.bytes) > page;
                if is_stale {
                    self.garbage += usize::from(cached.extent.bytes);
                    self.sites.get_mut(number as usize).map(Option::take);
                }
                is_stale
            });
        }
        if self.garbage >= LEAST_GARBAGE.max(self.store.code.len() / 2) {
            let old = std::mem::take(&mut self.store);
            self.all.values_mut().for_each(|cached| cached.extent = self.store.add(old.get(cached.extent)));
            self.garbage = 0;
        }
    }

    /// Drops all blocks.
    pub fn clear(&mut self) {
        let (fences, generation) = (std::mem::take(&mut self.fences), self.generation + 1);
        *self = Self { fences, generation, ..Self::new(self.width, self.level) };
    }

    #[inline(never)]
    fn lift(&mut self, space: &mut AddressSpace, start: u64) -> Result<u32, Fault> {
        let (extent, exit, pages) = lift::block(space, start, self.level, |block| {
            (self.store.add((block.ops, block.instructions, block.code)), block.exit, block.pages())
        })?;
        pages.filter(|&page| self.pages.insert(page)).for_each(|page| space.mark_translated(page));
        let is_fenced = self.is_fenced(start);
        Ok(self.all.insert(
            start,
            Cached { extent, exit, runs: 0, is_fenced, has_had_code: false, followers: [self.latest; 2] },
        ))
    }
}
