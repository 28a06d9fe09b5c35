//! The allocator behind `malloc` in a kernel. Its records are on the host, where a stray store cannot reach them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const ALIGNMENT: u64 = 16;

/// A best-fit allocator.
#[derive(Default)]
pub struct Heap {
    /// Sizes by address.
    used: BTreeMap<u64, u64>,
    gaps: BTreeMap<u64, u64>,
    /// The gaps again, as size and address.
    gaps_by_size: BTreeSet<(u64, u64)>,
}

impl Heap {
    pub fn new(range: Range<u64>) -> Self {
        let mut heap = Self::default();
        heap.add_gap(range.start, range.end - range.start);
        heap
    }

    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let &(size, address) = self.gaps_by_size.range((bytes, 0)..).next()?;
        self.take_gap(address);
        self.add_gap(address + bytes, size - bytes);
        self.used.insert(address, bytes);
        Some(address)
    }

    /// `None` if nothing is allocated at `address`.
    pub fn free(&mut self, address: u64) -> Option<()> {
        let mut end = address + self.used.remove(&address)?;
        end += self.take_gap(end);
        let below = self.gaps.range(..address).next_back().filter(|&(start, size)| start + size == address);
        let start = below.map_or(address, |(&start, _)| start);
        self.take_gap(start);
        self.add_gap(start, end - start);
        Some(())
    }

    /// The addresses of what is allocated.
    pub fn allocations(&self) -> impl Iterator<Item = u64> {
        self.used.keys().copied()
    }

    fn add_gap(&mut self, address: u64, size: u64) {
        if size != 0 {
            self.gaps.insert(address, size);
            self.gaps_by_size.insert((size, address));
        }
    }

    /// Removes the gap that starts at `address`, and gives its size, which is zero if there is none.
    fn take_gap(&mut self, address: u64) -> u64 {
        let size = self.gaps.remove(&address).unwrap_or(0);
        self.gaps_by_size.remove(&(size, address));
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_join() {
        let mut heap = Heap::new(0x1000..0x1060);
        let blocks = [17, 32, 20].map(|bytes| heap.allocate(bytes).unwrap());
        assert_eq!(blocks, [0x1000, 0x1020, 0x1040]);
        assert_eq!(heap.allocate(1), None);
        [0, 2, 1].into_iter().for_each(|n| heap.free(blocks[n]).unwrap());
        assert_eq!(heap.allocate(0x60), Some(0x1000));
    }

    #[test]
    fn only_a_live_allocation_can_be_freed() {
        let mut heap = Heap::new(0x1000..0x2000);
        let block = heap.allocate(64).unwrap();
        assert_eq!([block + 16, block, block].map(|address| heap.free(address)), [None, Some(()), None]);
        assert_eq!(heap.allocate(u64::MAX), None);
    }
}
