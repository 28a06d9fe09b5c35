//! The store queue: stores wait here until they have retired and own their lines, and loads look here first.
//!
//! A load waits for no store but one that it overlaps, as if the processor always guessed right which those are.

const RING: usize = 256;
const BUCKETS: usize = 2048;
/// Stores are found by the aligned words of so many bytes that they touch.
const WORD_BYTES: u64 = 4;

#[derive(Clone, Copy, Default)]
pub struct Store {
    pub address: u64,
    pub bytes: u32,
    /// The cycle from which its address and data are both in the queue.
    pub executed: u64,
    /// The cycle in which it leaves for the cache.
    pub committed: u64,
}

/// What a load finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// One store has all its bytes, from this cycle on.
    Whole(u64),
    /// A store has some of them, and cannot forward.
    Part(u64),
}

#[derive(Clone)]
pub struct StoreQueue {
    /// The latest stores by their numbers, each with the number of the one that its first bucket named before.
    stores: [(Store, u32); RING],
    /// The number of the latest store to a word with this hash.
    buckets: [u32; BUCKETS],
    next: u32,
    pub capacity: u32,
    last_commit: u64,
}

impl StoreQueue {
    pub fn new(capacity: u32) -> Self {
        assert!((1..RING).contains(&(capacity as usize)));
        Self { stores: [Default::default(); RING], buckets: [0; BUCKETS], next: RING as u32, capacity, last_commit: 0 }
    }

    /// The cycle from which there is room for the next store.
    #[inline(always)]
    pub fn has_room_at(&self) -> u64 {
        self.stores[self.next.wrapping_sub(self.capacity) as usize % RING].0.committed
    }

    /// The cycle in which the latest store leaves.
    #[inline(always)]
    pub fn last_commit(&self) -> u64 {
        self.last_commit
    }

    /// Keeps later stores here until after a cycle.
    pub fn hold_until(&mut self, cycle: u64) {
        self.last_commit = self.last_commit.max(cycle);
    }

    #[inline(always)]
    pub fn push(&mut self, store: Store) {
        let (first, last) = (store.address, store.address.wrapping_add(u64::from(store.bytes) - 1));
        self.stores[self.next as usize % RING] = (store, self.buckets[bucket(first)]);
        (self.buckets[bucket(first)], self.buckets[bucket(last)]) = (self.next, self.next);
        for word in first / WORD_BYTES + 1..last / WORD_BYTES {
            self.buckets[bucket(word * WORD_BYTES)] = self.next;
        }
        (self.next, self.last_commit) = (self.next.wrapping_add(1), store.committed);
    }

    /// The latest store that is still here in `cycle` and has the first or the last word of a load.
    #[inline(always)]
    pub fn find(&self, address: u64, bytes: u32, cycle: u64) -> Option<Overlap> {
        let age = |address| self.next.wrapping_sub(self.buckets[bucket(address)]);
        let mut age = age(address).min(age(address.wrapping_add(u64::from(bytes) - 1)));
        while age <= self.capacity {
            let (store, before) = &self.stores[self.next.wrapping_sub(age) as usize % RING];
            let offset = address.wrapping_sub(store.address) as i64;
            if store.committed <= cycle {
                break;
            } else if offset >= 0 && offset <= i64::from(store.bytes) - i64::from(bytes) {
                return Some(Overlap::Whole(store.executed));
            } else if offset > -i64::from(bytes) && offset < store.bytes.into() {
                return Some(Overlap::Part(store.executed));
            }
            age = self.next.wrapping_sub(*before).max(age + 1);
        }
        None
    }
}

/// Arrays often lie a power of two apart, so higher bits are mixed in.
#[inline(always)]
fn bucket(address: u64) -> usize {
    ((address / WORD_BYTES) ^ (address >> 13 << 4)) as usize % BUCKETS
}
