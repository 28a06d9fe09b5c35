//! A tag array for a cache that nearly always hits, such as a CPU's L1: a hit costs the host a few instructions.

use super::{CacheRules, Place, Requester, TagArray};

const HINTS: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Stamped<State> {
    state: State,
    /// The array's clock when the line was last used.
    used: u64,
}

/// A [`TagArray`] that remembers where it last found each line, so that [`recall`](Self::recall) needs no search.
///
/// Under LRU it stamps each use and evicts the oldest stamp. That chooses what the policy would, with cheaper hits and
/// dearer misses.
pub struct HintedTags<State> {
    tags: TagArray<Stamped<State>>,
    is_lru: bool,
    clock: u64,
    /// By the low bits of the line. Other policies must see every hit, so they leave none.
    hints: [Place; HINTS],
}

impl<State: Copy + Default> HintedTags<State> {
    /// A cache of at least one line.
    pub fn new(lines: usize, ways: usize, rules: &CacheRules) -> Self {
        let is_lru = rules.replacement.is_built_in("lru");
        Self { tags: TagArray::new(lines, ways, rules), is_lru, clock: 0, hints: [Place::NOWHERE; _] }
    }

    /// Like `access`, but it may fail for a line that is there. It succeeds only under LRU, where an `access` of the same
    /// line right after it changes nothing, so a caller may always fall back on that.
    #[inline(always)]
    pub fn recall(&mut self, line: u64) -> Option<&mut State> {
        let found = self.tags.still_at(self.hints[line as usize % HINTS], line)?;
        self.clock += 1;
        found.used = self.clock;
        Some(&mut found.state)
    }

    /// Looks a line up, and counts a hit as a use.
    #[inline(always)]
    pub fn access(&mut self, line: u64, requester: Option<Requester>) -> Option<&mut State> {
        if !self.is_lru {
            std::hint::cold_path();
            return self.tags.access(line, requester).map(|found| &mut found.state);
        }
        let hint = &mut self.hints[line as usize % HINTS];
        if self.tags.still_at(*hint, line).is_none() {
            *hint = self.tags.place(line)?;
        }
        self.recall(line)
    }

    /// The state of a line, if it is there. The replacement policy does not notice.
    #[inline(always)]
    pub fn peek_mut(&mut self, line: u64) -> Option<&mut State> {
        self.tags.peek_mut(line).map(|found| &mut found.state)
    }

    /// Places a line that is not there yet, and returns the one evicted.
    #[inline(always)]
    pub fn insert(&mut self, line: u64, state: State, requester: Option<Requester>) -> Option<(u64, State)> {
        let evicted = |(line, old): (u64, Stamped<_>)| (line, old.state);
        if !self.is_lru {
            std::hint::cold_path();
            return self.tags.insert(line, Stamped { state, used: 0 }, requester).map(evicted);
        }
        self.clock += 1;
        let (place, old) = self.tags.replace_least(line, Stamped { state, used: self.clock }, |old| old.used);
        self.hints[line as usize % HINTS] = place;
        old.map(evicted)
    }

    /// Drops a line, if it is there.
    #[inline]
    pub fn invalidate(&mut self, line: u64) -> Option<State> {
        self.tags.invalidate(line).map(|old| old.state)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn it_hits_and_evicts_as_a_plain_array_does(steps in prop::collection::vec((0..40u64, 0..10u8), 400)) {
            let rules = CacheRules::plain();
            let (mut plain, mut hinted) = (TagArray::<()>::new(16, 4, &rules), HintedTags::<()>::new(16, 4, &rules));
            for (line, action) in steps {
                if action == 0 {
                    prop_assert_eq!(hinted.invalidate(line), plain.invalidate(line));
                    continue;
                }
                let hit = hinted.recall(line).is_some() || hinted.access(line, None).is_some();
                prop_assert_eq!(hit, plain.access(line, None).is_some());
                if !hit {
                    prop_assert_eq!(hinted.insert(line, (), None), plain.insert(line, (), None));
                }
            }
        }
    }
}
