//! Which ranges of an address space are taken, and what for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::FileView;

/// What a range of addresses is used for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Memory from `mmap`, backed by no file.
    Anonymous,
    /// The program break.
    Heap,
    /// The first thread's stack.
    Stack,
    /// Part of a file, or memory that is shared with other processes.
    File(FileView),
    /// The card's memory.
    Device,
    /// The GPU's shared and local windows.
    Window,
}

/// A range of whole pages with one purpose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub range: Range<u64>,
    pub purpose: Purpose,
}

impl Region {
    /// The region of the same purpose at `range`, which starts no lower than this one.
    pub(super) fn part(&self, range: Range<u64>) -> Self {
        let mut purpose = self.purpose.clone();
        if let Purpose::File(view) = &mut purpose {
            view.offset = view.offset.saturating_add(range.start - self.range.start);
        }
        Self { range, purpose }
    }
}

/// Regions that do not overlap, by start address.
#[derive(Clone, Default)]
pub struct Regions(BTreeMap<u64, Region>);

impl Regions {
    /// Adds a region over free addresses, joining it to the neighbours that it continues or that continue it.
    pub fn insert(&mut self, region: Region) {
        let Range { start, end } = region.range;
        self.0.insert(start, region);
        self.join_at(end);
        self.join_at(start);
    }

    /// Frees `range`, and returns the parts of it that were taken.
    pub fn remove(&mut self, range: Range<u64>) -> Vec<Region> {
        self.split_at(range.start);
        self.split_at(range.end);
        self.0.extract_if(range, |_, _| true).map(|(_, region)| region).collect()
    }

    pub fn at(&self, address: u64) -> Option<&Region> {
        self.0.range(..=address).next_back().map(|(_, region)| region).filter(|region| address < region.range.end)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Region> {
        self.0.values()
    }

    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &Region> {
        let first = self.at(range.start).map_or(range.start, |region| region.range.start);
        self.0.range(first..if range.is_empty() { first } else { range.end }).map(|(_, region)| region)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Region> {
        self.0.values_mut()
    }

    /// The free ranges inside `within`, from the top down.
    pub fn gaps(&self, within: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let taken = self.0.range(..within.end).rev().map(|(_, region)| region.range.clone());
        taken
            .chain(std::iter::once(0..0))
            .scan(within.end, move |top, taken| {
                let gap = (*top > within.start).then(|| taken.end.max(within.start)..*top);
                *top = taken.start;
                gap
            })
            .filter(|gap| !gap.is_empty())
    }

    fn join_at(&mut self, address: u64) {
        let mut nearest = self.0.range_mut(..=address).rev().map(|(_, region)| region);
        if let (Some(upper), Some(lower)) = (nearest.next(), nearest.next())
            && lower.range.end == address
            && lower.part(upper.range.clone()) == *upper
        {
            lower.range.end = upper.range.end;
            self.0.remove(&address);
        }
    }

    fn split_at(&mut self, address: u64) {
        let Some((_, lower)) = self.0.range_mut(..address).next_back() else { return };
        if address < lower.range.end {
            let upper = lower.part(address..lower.range.end);
            lower.range.end = address;
            self.0.insert(address, upper);
        }
    }
}
