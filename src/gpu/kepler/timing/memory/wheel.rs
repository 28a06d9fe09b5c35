//! A timing wheel: a queue of future events that costs the same however many it holds.

use std::collections::BTreeMap;

const BUCKETS: usize = 2048;
const END: u32 = u32::MAX;

/// Yields events by time, and those of one time in the order in which they were pushed.
pub struct Wheel<Event> {
    /// No event is earlier than this. The buckets cover the `BUCKETS` instants from here on.
    now: u64,
    /// The first and last node of each bucket's list, valid where `occupied` has the bucket's bit.
    buckets: Box<[(u32, u32); BUCKETS]>,
    occupied: [u64; BUCKETS / 64],
    /// Each event, with the next node of its bucket or of the free list.
    nodes: Vec<(Event, u32)>,
    free: u32,
    /// Events beyond the buckets, by time and then by order of arrival.
    distant: BTreeMap<(u64, u64), Event>,
    distant_pushes: u64,
}

impl<Event: Copy> Wheel<Event> {
    pub fn new() -> Self {
        Self {
            now: 0,
            buckets: Box::new([(END, END); BUCKETS]),
            occupied: [0; BUCKETS / 64],
            nodes: Vec::new(),
            free: END,
            distant: BTreeMap::new(),
            distant_pushes: 0,
        }
    }

    /// Adds an event. A time in the past counts as the present.
    #[inline]
    pub fn push(&mut self, time: u64, event: Event) {
        let time = time.max(self.now);
        if time - self.now >= BUCKETS as u64 {
            return self.push_distant(time, event);
        }
        let mut node = self.free;
        if let Some(reused) = self.nodes.get_mut(node as usize) {
            self.free = reused.1;
            *reused = (event, END);
        } else {
            node = self.nodes.len() as u32;
            self.nodes.push((event, END));
        }
        let bucket = time as usize % BUCKETS;
        let (first, last) = &mut self.buckets[bucket];
        if *first == END {
            *first = node;
            self.occupied[bucket / 64] |= 1 << (bucket % 64);
        } else {
            self.nodes[*last as usize].1 = node;
        }
        *last = node;
    }

    /// Removes the earliest event, if it is before `limit`.
    #[inline]
    pub fn pop_before(&mut self, limit: u64) -> Option<(u64, Event)> {
        if self.buckets[self.now as usize % BUCKETS].0 == END {
            self.now = self.next_time().filter(|&time| time < limit)?;
            if !self.distant.is_empty() {
                self.draw_in_distant();
            }
        } else if self.now >= limit {
            return None;
        }
        let bucket = self.now as usize % BUCKETS;
        let node = self.buckets[bucket].0;
        let (event, next) = self.nodes[node as usize];
        self.nodes[node as usize].1 = std::mem::replace(&mut self.free, node);
        self.buckets[bucket].0 = next;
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
