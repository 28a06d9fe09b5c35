//! The tags of a set-associative cache. Caches hold no data: that stays in the address space.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::inlined::{InlinedIndexing, InlinedReplacement};
use super::{CacheRules, CacheShape, Requester};
use crate::host_cache::prefetch_all;
use crate::uarch::replacement::CacheSlot;
use crate::uarch::wrap;

/// The line number and the fingerprint of an empty way.
const NO_LINE: u64 = u64::MAX;
const NO_FINGERPRINT: u8 = 0;
/// The ways whose fingerprints are compared at once.
const GROUP: usize = 16;

/// One way of one set.
#[derive(Clone, Copy, Debug)]
pub struct Place(u32);

impl Place {
    /// No line is ever there.
    pub(super) const NOWHERE: Self = Self(u32::MAX);

    /// Its number, which is below the cache's capacity.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A line that is not there, and its set.
#[derive(Clone, Copy, Debug)]
pub struct Vacancy {
    set: usize,
    line: u64,
}

/// Remembers which lines a cache holds, and a `State` for each. A line is an address divided by the line size.
pub struct TagArray<State> {
    shape: CacheShape,
    entries: Vec<(u64, State)>,
    /// A one-byte hash of the line in each way, so that a search compares 16 ways at once. Each set starts a new group.
    fingerprints: Vec<[u8; GROUP]>,
    groups_per_set: usize,
    empty_ways: usize,
    replacement: InlinedReplacement,
    indexing: InlinedIndexing,
}

impl<State: Copy + Default> TagArray<State> {
    /// A cache of `lines` lines, rounded down to whole sets. With fewer than `ways` it is one set; with 0 it is off.
    pub fn new(lines: usize, ways: usize, rules: &CacheRules) -> Self {
        let ways = ways.min(lines);
        let sets = lines.checked_div(ways).unwrap_or(1);
        let policy_shape = CacheShape { sets, ways: ways.max(1) };
        let groups_per_set = policy_shape.ways.div_ceil(GROUP);
        Self {
            shape: CacheShape { sets, ways },
            entries: vec![(NO_LINE, State::default()); sets * ways],
            fingerprints: vec![[NO_FINGERPRINT; GROUP]; sets * groups_per_set],
            groups_per_set,
            empty_ways: sets * ways,
            replacement: InlinedReplacement::new(rules, policy_shape),
            indexing: InlinedIndexing::new(rules, policy_shape),
        }
    }

    /// How many lines it can hold.
    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    /// Looks a line up, and counts a hit as a use.
    #[inline(always)]
    pub fn access(&mut self, line: u64, requester: Option<Requester>) -> Option<&mut State> {
        self.look_up(line, requester).ok().map(|place| self.state(place))
    }

    /// The state of a line, if it is there. The replacement policy does not notice.
    #[inline]
    pub fn peek(&self, line: u64) -> Option<&State> {
        self.find(line).ok().map(|slot| &self.entries[self.place_of(slot).0 as usize].1)
    }

    /// The same, to change it.
    #[inline(always)]
    pub fn peek_mut(&mut self, line: u64) -> Option<&mut State> {
        self.find(line).ok().map(|slot| &mut self.entry(slot).1)
    }

    /// Where a line is. The replacement policy does not notice.
    #[inline(always)]
    pub(super) fn place(&self, line: u64) -> Option<Place> {
        self.find(line).ok().map(|slot| self.place_of(slot))
    }

    /// Places a line that is not there yet, and returns the one evicted. A cache that is off evicts the new line.
    #[inline]
    pub fn insert(&mut self, line: u64, state: State, requester: Option<Requester>) -> Option<(u64, State)> {
        if self.shape.ways == 0 {
            return Some((line, state));
        }
        self.fill(Vacancy { set: self.indexing.set_of(line), line }, state, requester).1
    }

    /// Asks the host to load the set of a line that will be looked up soon. It changes nothing.
    #[inline(always)]
    pub fn warm_host_cache(&self, line: u64) {
        let set = self.indexing.set_of(line);
        if let Some(first_ways) = self.entries[set * self.shape.ways..].first_chunk::<GROUP>() {
            prefetch_all(&self.fingerprints[set * self.groups_per_set]);
            prefetch_all(first_ways);
        }
    }

    /// Like `access`, but tells where the line is or could go, so that nothing has to be looked up twice.
    #[inline(always)]
    pub fn look_up(&mut self, line: u64, requester: Option<Requester>) -> Result<Place, Vacancy> {
        let slot = self.find(line)?;
        self.replacement.hit(CacheSlot { requester, ..slot });
        Ok(self.place_of(slot))
    }

    /// Like `insert`, in a cache that is on.
    #[inline(always)]
    pub fn fill(
        &mut self,
        Vacancy { set, line }: Vacancy,
        state: State,
        requester: Option<Requester>,
    ) -> (Place, Option<(u64, State)>) {
        let empty = self.take_empty_way(set);
        let way = empty.unwrap_or_else(|| wrap(self.replacement.victim_for(set, requester), self.shape.ways));
        let slot = CacheSlot { set, way, line, requester };
        self.replacement.filled(slot);
        let before = self.put(slot, state);
        (self.place_of(slot), empty.is_none().then_some(before))
    }

    /// Like `fill`, but the victim is the line with the least `key`, which must be below 2^55. The policy has no part.
    #[inline(always)]
    pub(super) fn replace_least(
        &mut self,
        line: u64,
        state: State,
        key: impl Fn(&State) -> u64,
    ) -> (Place, Option<(u64, State)>) {
        let (set, ways) = (self.indexing.set_of(line), self.shape.ways);
        let empty = self.take_empty_way(set);
        // With the way in the low bits, the search is a plain minimum, and has no branch for the host to mispredict.
        let keys = self.entries[set * ways..][..ways].iter().zip(0..).map(|(old, way)| key(&old.1) << u8::BITS | way);
        let way = empty.unwrap_or_else(|| usize::from(keys.fold(u64::MAX >> 1, lesser) as u8));
        let slot = CacheSlot { set, way, line, requester: None };
        let before = self.put(slot, state);
        (self.place_of(slot), empty.is_none().then_some(before))
    }

    #[inline(always)]
    fn take_empty_way(&mut self, set: usize) -> Option<usize> {
        let ways = self.shape.ways;
        let empty = if self.empty_ways == 0 { None } else { self.search(set, NO_FINGERPRINT, |way| way < ways) };
        self.empty_ways -= usize::from(empty.is_some());
        empty
    }

    /// Returns what was there.
    #[inline(always)]
    fn put(&mut self, slot: CacheSlot, state: State) -> (u64, State) {
        *self.fingerprint_at(slot) = fingerprint(slot.line);
        std::mem::replace(self.entry(slot), (slot.line, state))
    }

    #[inline(always)]
    pub fn state(&mut self, Place(index): Place) -> &mut State {
        &mut self.entries[index as usize].1
    }

    /// The state of `line` if it is still in `place`. The replacement policy does not notice.
    #[inline(always)]
    pub fn still_at(&mut self, Place(index): Place, line: u64) -> Option<&mut State> {
        self.entries.get_mut(index as usize).filter(|entry| entry.0 == line).map(|entry| &mut entry.1)
    }

    /// Drops a line, if it is there.
    #[inline]
    pub fn invalidate(&mut self, line: u64) -> Option<State> {
        let slot = self.find(line).ok()?;
        *self.fingerprint_at(slot) = NO_FINGERPRINT;
        self.empty_ways += 1;
        Some(std::mem::replace(self.entry(slot), (NO_LINE, State::default())).1)
    }

    /// Drops every line.
    pub fn clear(&mut self) {
        self.fingerprints.fill([NO_FINGERPRINT; GROUP]);
        self.entries.iter_mut().for_each(|entry| entry.0 = NO_LINE);
        self.empty_ways = self.entries.len();
    }

    #[inline(always)]
    fn find(&self, line: u64) -> Result<CacheSlot, Vacancy> {
        let set = self.indexing.set_of(line);
        let way = self.search(set, fingerprint(line), |way| self.entries[set * self.shape.ways + way].0 == line);
        way.map(|way| CacheSlot { set, way, line, requester: None }).ok_or(Vacancy { set, line })
    }

    /// The first way with this fingerprint that `confirm` accepts.
    #[inline(always)]
    fn search(&self, set: usize, fingerprint: u8, confirm: impl Fn(usize) -> bool) -> Option<usize> {
        let mut index = 0;
        loop {
            let group = self.fingerprints[set * self.groups_per_set + index];
            let mut matches = dispatch!(Level::baseline(), simd => equal_bytes(simd, group, fingerprint));
            while matches != 0 {
                let way = index * GROUP + matches.trailing_zeros() as usize;
                if confirm(way) {
                    return Some(way);
                }
                matches &= matches - 1;
            }
            index += 1;
            if index == self.groups_per_set {
                return None;
            }
        }
    }

    #[inline]
    fn place_of(&self, slot: CacheSlot) -> Place {
        Place((slot.set * self.shape.ways + slot.way) as u32)
    }

    #[inline]
    fn entry(&mut self, slot: CacheSlot) -> &mut (u64, State) {
        &mut self.entries[slot.set * self.shape.ways + slot.way]
    }

    #[inline]
    fn fingerprint_at(&mut self, slot: CacheSlot) -> &mut u8 {
        &mut self.fingerprints[slot.set * self.groups_per_set + slot.way / GROUP][slot.way % GROUP]
    }
}

/// The minimum of two numbers below 2^63. The compiler would make a branch of `min`.
#[inline(always)]
fn lesser(a: u64, b: u64) -> u64 {
    let difference = a.wrapping_sub(b);
    b.wrapping_add(difference & (difference as i64 >> 63) as u64)
}

/// A bit for each byte of `group` that equals `byte`.
#[inline(always)]
fn equal_bytes<S: Simd>(simd: S, group: [u8; GROUP], byte: u8) -> u64 {
    u8x16::simd_from(simd, group).simd_eq(byte).to_bitmask()
}

#[inline]
fn fingerprint(line: u64) -> u8 {
    ((line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).max(NO_FINGERPRINT + 1)
}
