//! A block's shared memory, and the locks from which Kepler builds shared atomics.

use super::lanes::{Mask, Row, try_lanes};

/// Shared memory is given out in units of this size, so a small overrun goes unnoticed, as on hardware.
const GRANULE: u32 = 256;
/// Words whose addresses are this many apart share a lock.
const LOCKS: usize = 1024;

#[derive(Clone)]
#[repr(C)]
pub struct SharedMemory {
    pub bytes: Box<[u8]>,
    /// Allocated when the first lock is taken.
    locks: Option<Box<[bool; LOCKS]>>,
}

impl SharedMemory {
    pub fn new(bytes: u32) -> Self {
        Self { bytes: vec![0; bytes.next_multiple_of(GRANULE) as usize].into(), locks: None }
    }

    /// Whether `new` would give it its size for so many `bytes`.
    pub fn is_sized_for(&self, bytes: u32) -> bool {
        self.bytes.len() == bytes.next_multiple_of(GRANULE) as usize
    }

    #[inline]
    pub fn unlock_all(&mut self) {
        if let Some(locks) = &mut self.locks {
            locks.fill(false);
        }
    }

    /// Sets the lock of each lane's offset, lowest lane first, and gives the lanes that found theirs locked. `visit` is
    /// shown the lane, the word there and what it found.
    #[inline(always)]
    pub fn swap_locks(
        &mut self,
        offsets: &Row,
        lanes: Mask,
        locked: bool,
        mut visit: impl FnMut(usize, &mut [u8; 4], bool),
    ) -> Mask {
        let (locks, words) = (self.locks.get_or_insert_with(|| Box::new([false; _])), self.bytes.as_chunks_mut().0);
        let mut found = 0;
        try_lanes(
            lanes,
            #[inline(always)]
            |lane| {
                let word = offsets[lane] as usize / 4;
                let was_locked = std::mem::replace(&mut locks[word % LOCKS], locked);
                found |= Mask::from(was_locked) << lane;
                visit(lane, words.get_mut(word)?, was_locked);
                Some(())
            },
        );
        found
    }
}
