//! The scheduler, or reservation station: where micro-operations wait for their operands and for a port.
//!
//! They are given their cycles in program order, so the oldest always has first choice, as in the real one.

use crate::cpu::decode::Ports;

/// Micro-operations can be booked eight times this many cycles ahead of the earliest that still waits.
const WORDS: usize = 2048;

#[derive(Clone)]
pub struct Scheduler {
    /// A ring with a byte for each cycle, and in it a bit for each port that is taken. So each bit that is set stands
    /// for a micro-operation with an entry, and tells when it gives that up.
    bookings: [u64; WORDS],
    /// The earliest word that may have a bit set, counted from the start of the run.
    first_word: u64,
    /// Entries with no bit.
    vacant: u32,
    entries: u32,
}

impl Scheduler {
    pub fn new(entries: u32) -> Self {
        Self { bookings: [0; WORDS], first_word: 0, vacant: entries, entries }
    }

    pub fn resize(&mut self, entries: u32) {
        (entries..self.entries).for_each(|_| _ = self.take_entries(1, 0));
        self.vacant += entries.saturating_sub(self.entries);
        self.entries = entries;
    }

    /// Takes entries for a micro-operation that could be renamed in cycle `now`, and returns the cycle from which they
    /// are free unless they are sure to be by then. [`book`](Self::book) must follow for each.
    #[inline(always)]
    pub fn take_entries(&mut self, entries: u32, now: u64) -> Option<u64> {
        if let Some(left) = self.vacant.checked_sub(entries) {
            self.vacant = left;
            return None;
        }
        if self.first_word < now / 8 {
            self.pass_words_before(now / 8);
        }
        let mut free_from = 0;
        for _ in 0..entries {
            match self.vacant {
                0 => free_from = self.take_first_booking(),
                _ => self.vacant -= 1,
            }
        }
        Some(free_from)
    }

    /// Gives up the entries of the earliest word, if all its cycles are before `now`. It changes no time, and spares
    /// finding them one by one.
    #[inline(always)]
    pub fn sweep_one_word(&mut self, now: u64) {
        let is_past = u64::from(self.first_word < now / 8);
        let word = &mut self.bookings[self.first_word as usize % WORDS];
        let issued = *word & is_past.wrapping_neg();
        *word ^= issued;
        self.vacant += issued.count_ones();
        self.first_word += is_past;
    }

    /// Takes the entry that is given up first, and returns the cycle.
    #[inline(always)]
    fn take_first_booking(&mut self) -> u64 {
        let mut number = self.first_word;
        while self.bookings[number as usize % WORDS] == 0 {
            number += 1;
        }
        self.first_word = number;
        // Nothing that is renamed from now on can issue in that cycle, so its port need not stay taken.
        let word = &mut self.bookings[number as usize % WORDS];
        let cycle = number * 8 + u64::from(word.trailing_zeros() / 8);
        *word &= *word - 1;
        cycle
    }

    /// Takes one of the ports in the first cycle from `ready` on in which one is free, and returns that cycle.
    #[inline(always)]
    pub fn book(&mut self, ready: u64, ports: Ports) -> u64 {
        let (mut number, mut wanted) = (ready / 8, ports.repeated() << (ready % 8 * 8));
        loop {
            if number.wrapping_sub(self.first_word) >= WORDS as u64 {
                number = self.reach(number);
            }
            let word = &mut self.bookings[number as usize % WORDS];
            let free = wanted & !*word;
            if free != 0 {
                *word |= free & free.wrapping_neg();
                return number * 8 + u64::from(free.trailing_zeros() / 8);
            }
            (number, wanted) = (number + 1, ports.repeated());
        }
    }

    /// Moves the ring on until it holds a word. One that it has already passed gives way to its first.
    #[cold]
    fn reach(&mut self, number: u64) -> u64 {
        let first = self.first_word.max(number.saturating_sub(WORDS as u64 / 2));
        self.pass_words_before(first);
        number.max(first)
    }

    #[inline(always)]
    fn pass_words_before(&mut self, first: u64) {
        for passed in (self.first_word..first).take(WORDS) {
            self.vacant += std::mem::take(&mut self.bookings[passed as usize % WORDS]).count_ones();
        }
        self.first_word = first;
    }
}
