//! Zeroed host memory that costs nothing until it is touched.

#![allow(unsafe_code)]

use std::io;
use std::ops::{Deref, DerefMut, Range};

use memmap2::{MmapMut, MmapOptions, UncheckedAdvice};
use nix::unistd::{SysconfVar, sysconf};

/// A range of the host's address space, readable and writable throughout.
pub struct Reservation {
    map: MmapMut,
    host_page: usize,
}

impl Reservation {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let host_page = sysconf(SysconfVar::PAGE_SIZE)?.ok_or(io::ErrorKind::Unsupported)? as usize;
        Ok(Self { map: MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?, host_page })
    }

    /// Zeroes `range`, giving its whole pages back to the host.
    pub fn discard(&mut self, range: Range<usize>) {
        let whole = range.start.next_multiple_of(self.host_page)..range.end - range.end % self.host_page;
        // SAFETY: the advice changes the bytes like a write, and `&mut self` shows that nobody is looking at them.
        let released = !whole.is_empty()
            && unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, whole.start, whole.len()) }.is_ok();
        if released {
            self.map[range.start..whole.start].fill(0);
            self.map[whole.end..range.end].fill(0);
        } else {
            self.map[range].fill(0);
        }
    }
}

impl Deref for Reservation {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl DerefMut for Reservation {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }
}
