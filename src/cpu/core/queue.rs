//! A queue whose entries are taken and given up in program order, as those of the reorder buffer and load queue are.

/// For each of the latest `N` entries, the time at which it is given up. `N` is a power of two, above the capacity.
#[derive(Clone)]
pub struct Queue<const N: usize> {
    freed: [u64; N],
    taken: usize,
    pub capacity: usize,
}

impl<const N: usize> Queue<N> {
    pub fn new(capacity: u32) -> Self {
        assert!((1..N).contains(&(capacity as usize)));
        Self { freed: [0; N], taken: 0, capacity: capacity as usize }
    }

    /// When there is room for the next entry: that is when the one `capacity` places before it goes.
    #[inline(always)]
    pub fn has_room_at(&self) -> u64 {
        self.freed[self.taken.wrapping_sub(self.capacity) % N]
    }

    /// Takes one entry until `freed`, or none.
    #[inline(always)]
    pub fn push(&mut self, entries: u8, freed: u64) {
        self.freed[self.taken % N] = freed;
        self.taken = self.taken.wrapping_add(entries.into());
    }
}
