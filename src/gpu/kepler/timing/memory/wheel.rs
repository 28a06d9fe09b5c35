//! A timing wheel: a queue of future events that costs the same however many it holds.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;

const BUCKETS: usize = 2048;
const END: u32 = u32::MAX;

/// Whatever its user packs into a word.
type Event = u64;

#[derive(Clone, Copy)]
struct Node {
    event: Event,
    next: u32,
}

/// Yields events by time, and those of one time in the order in which they were pushed.
pub struct Wheel {
    /// No event is earlier than this. The buckets cover the `BUCKETS` instants from here on.
    now: u64,
    /// The events, in lists. Each bucket's list starts at a node of its own, which holds none.
    nodes: Vec<Node>,
    /// The last node of each bucket's list.
    last: Box<[u32; BUCKETS]>,
    /// A bit for each bucket that has events.
    occupied: [u64; BUCKETS / 64],
    /// The first of the list of unused nodes.
    free: u32,
    /// Events beyond the buckets, by time and then by order of arrival.
    distant: BTreeMap<(u64, u64), Event>,
    distant_pushes: u64,
}

impl Wheel {
    pub fn new() -> Self {
        Self {
            now: 0,
            nodes: vec![Node { event: 0, next: END }; BUCKETS],
            last: Box::new(std::array::from_fn(|bucket| bucket as u32)),
            occupied: [0; BUCKETS / 64],
            free: END,
            distant: BTreeMap::new(),
            distant_pushes: 0,
        }
    }

    /// Adds an event. A time in the past counts as the present.
    #[inline(always)]
    pub fn push(&mut self, time: u64, event: Event) {
        let time = time.max(self.now);
        if time - self.now >= BUCKETS as u64 {
            return self.push_distant(time, event);
        }
        if self.free == END {
            self.free = self.nodes.len() as u32;
            self.nodes.push(Node { event: 0, next: END });
        }
        let (node, bucket) = (self.free, time as usize % BUCKETS);
        self.free = self.nodes[node as usize].next;
        self.nodes[node as usize] = Node { event, next: END };
        self.nodes[std::mem::replace(&mut self.last[bucket], node) as usize].next = node;
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
    }

    /// Removes the earliest event, if it is before `limit`.
    #[inline(always)]
    pub fn pop_before(&mut self, limit: u64) -> Option<(u64, Event)> {
        self.now = self.next_time().filter(|&time| time < limit)?;
        if !self.distant.is_empty() {
            self.draw_in_distant();
        }
        let bucket = self.now as usize % BUCKETS;
        let node = self.nodes[bucket].next;
        let Node { event, next } = self.nodes[node as usize];
        self.nodes[node as usize].next = std::mem::replace(&mut self.free, node);
        self.nodes[bucket].next = next;
        // Whether the bucket is now empty is a coin toss, which a branch would often get wrong.
        self.last[bucket] = select_unpredictable(next == END, bucket as u32, self.last[bucket]);
        self.occupied[bucket / 64] &= !(u64::from(next == END) << (bucket % 64));
        Some((self.now, event))
    }

    /// The time of the earliest event.
    #[inline]
    pub fn next_time(&self) -> Option<u64> {
        let mut time = self.now;
        while time - self.now < BUCKETS as u64 {
            let ahead = self.occupied[time as usize % BUCKETS / 64] >> (time % 64);
            if ahead != 0 {
                return Some(time + u64::from(ahead.trailing_zeros()));
            }
            time = (time | 63) + 1;
        }
        self.distant.first_key_value().map(|(&(time, _), _)| time)
    }

    #[cold]
    fn push_distant(&mut self, time: u64, event: Event) {
        self.distant.insert((time, self.distant_pushes), event);
        self.distant_pushes += 1;
    }

    /// Moves events into the buckets as soon as these cover them, and so ahead of later pushes for the same time.
    fn draw_in_distant(&mut self) {
        while let Some(entry) = self.distant.first_entry().filter(|entry| entry.key().0 - self.now < BUCKETS as u64) {
            let ((time, _), event) = entry.remove_entry();
            self.push(time, event);
        }
    }
}
