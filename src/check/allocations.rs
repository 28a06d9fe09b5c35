//! The table of allocations, live and freed, with which of their bytes have been written.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::observe::{Allocation, Origin};

/// An allocation as the checker knows it.
pub(super) struct Entry {
    pub allocation: Allocation,
    /// Its position among the program's own allocations, from 1.
    number: u64,
    pub freed: bool,
    /// Absent for memory that the host can write unseen, or that starts with values.
    pub written: Option<Written>,
}

impl Entry {
    pub fn range(&self) -> Range<u64> {
        self.allocation.address..self.allocation.address.saturating_add(self.allocation.bytes)
    }

    /// Where `address` lies, relative to this allocation.
    pub fn locate(&self, address: u64) -> String {
        let Range { start, end } = self.range();
        match address {
            _ if address < start => format!("address {address:#x} is {} bytes before {self}", start - address),
            _ if address >= end => format!("address {address:#x} is {} bytes after the end of {self}", address - end),
            _ => format!("address {address:#x} is {} bytes into {self}", address - start),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Allocation { address, bytes, origin, .. } = &self.allocation;
        match origin {
            Origin::Variable(_) | Origin::Runtime => write!(f, "{} ({bytes} bytes at {address:#x})", origin.describe()),
            _ => write!(f, "allocation {} ({bytes} bytes of {} at {address:#x})", self.number, origin.describe()),
        }
    }
}

/// Every allocation that no later one has overlapped, by address space and address.
#[derive(Default)]
pub(super) struct Allocations {
    entries: BTreeMap<(u32, u64), Entry>,
    count: u64,
}

impl Allocations {
    pub fn insert(&mut self, allocation: &Allocation) {
        self.count += u64::from(!matches!(allocation.origin, Origin::Variable(_) | Origin::Runtime));
        let written = matches!(allocation.origin, Origin::Device | Origin::Heap).then(Written::default);
        let entry = Entry { allocation: allocation.clone(), number: self.count, freed: false, written };
        let (space, range) = (allocation.space, entry.range());
        while let Some((&key, _)) = self
            .entries
            .range((space, 0)..(space, range.end))
            .next_back()
            .filter(|(_, old)| old.range().end > range.start)
        {
            self.entries.remove(&key);
        }
        self.entries.insert((space, range.start), entry);
    }

    /// The allocation that holds `address`, or an empty one that starts there.
    pub fn at(&mut self, space: u32, address: u64) -> Option<&mut Entry> {
        let (_, entry) = self.entries.range_mut((space, 0)..=(space, address)).next_back()?;
        (entry.range().contains(&address) || entry.range().start == address).then_some(entry)
    }

    /// The program's allocation that is closest to `address`.
    pub fn nearest(&self, space: u32, address: u64) -> Option<&Entry> {
        let own = |(_, entry): &(_, &Entry)| entry.allocation.origin != Origin::Runtime;
        let below = self.entries.range((space, 0)..=(space, address)).rfind(own);
        let above = self.entries.range((space, address)..=(space, u64::MAX)).find(own);
        let distance =
            |entry: &&Entry| address.saturating_sub(entry.range().end).max(entry.range().start.saturating_sub(address));
        below.into_iter().chain(above).map(|(_, entry)| entry).min_by_key(distance)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }
}

const PAGE_BYTES: u64 = 4096;

/// A set of addresses: a bit for each byte, in pages that exist once they are touched.
#[derive(Default)]
pub(super) struct Written {
    pages: FxHashMap<u64, Box<[u64; PAGE_BYTES as usize / 64]>>,
}

impl Written {
    pub fn set(&mut self, range: Range<u64>, written: bool) {
        for (address, bits) in words(range) {
            let page = self.pages.entry(address / PAGE_BYTES).or_insert_with(|| Box::new([0; _]));
            let word = &mut page[(address % PAGE_BYTES / 64) as usize];
            *word = if written { *word | bits } else { *word & !bits };
        }
    }

    pub fn any(&self, range: Range<u64>) -> bool {
        words(range).any(|(address, bits)| self.word(address) & bits != 0)
    }

    /// The runs of bytes in `range` that are not in the set.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps: Vec<Range<u64>> = Vec::new();
        for (address, bits) in words(range) {
            let mut missing = bits & !self.word(address);
            while missing != 0 {
                let first = missing.trailing_zeros();
                let end = first + (missing >> first).trailing_ones();
                let gap = address + u64::from(first)..address + u64::from(end);
                match gaps.last_mut() {
                    Some(last) if last.end == gap.start => last.end = gap.end,
                    _ => gaps.push(gap),
                }
                missing &= u64::MAX.unbounded_shl(end);
            }
        }
        gaps
    }

    fn word(&self, address: u64) -> u64 {
        self.pages.get(&(address / PAGE_BYTES)).map_or(0, |page| page[(address % PAGE_BYTES / 64) as usize])
    }
}

/// Splits a range into aligned runs of 64 bytes: the address of each, and a bit for each of its bytes in the range.
fn words(range: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    (range.start & !63..range.end).step_by(64).map(move |address| {
        let from = |edge: u64| u64::MAX.unbounded_shl(edge.saturating_sub(address).min(64) as u32);
        (address, from(range.start) & !from(range.end))
    })
}
