//! Free ranges of addresses, handed out by best fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct FreeList {
    ends_by_start: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
}

impl FreeList {
    /// The start of `bytes` taken from the smallest range that has them; of several, the lowest.
    pub fn take(&mut self, bytes: u64) -> Option<u64> {
        let &(length, start) = self.by_length.range((bytes, 0)..).next()?;
        self.remove(start..start + length);
        if length > bytes {
            self.insert(start + bytes..start + length);
        }
        Some(start)
    }

    /// Frees `range` and joins it to its free neighbours inside `within`. Returns the joined range.
    pub fn give(&mut self, mut range: Range<u64>, within: Range<u64>) -> Range<u64> {
        if let Some((&start, &end)) = self.ends_by_start.range(within.start..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.ends_by_start.get(&range.end).filter(|_| range.end < within.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    /// Takes out a range that `give` returned.
    pub fn remove(&mut self, range: Range<u64>) {
        self.ends_by_start.remove(&range.start);
        self.by_length.remove(&(range.end - range.start, range.start));
    }

    fn insert(&mut self, range: Range<u64>) {
        self.ends_by_start.insert(range.start, range.end);
        self.by_length.insert((range.end - range.start, range.start));
    }
}
