//! Host memory for machine code whose jumps are redirected as more code is compiled.

use std::io;

use memmap2::{Advice, MmapMut};
use nix::sys::mman::{ProtFlags, mprotect};

use super::assembler::{DISPLACEMENT, MachineCode};
use crate::host_cache::HUGE_PAGE;
use crate::mem::reserve_zeroed;

const CODE_ALIGNMENT: usize = 16;
/// The code at each end lies in small pages, so that a short program does not pay for zeroing huge ones.
const SMALL_BYTES: usize = 128 << 10;

/// Code that runs often grows up from the start, and cold code down from the end.
pub struct Arena {
    memory: MmapMut,
    hot_end: usize,
    cold_start: usize,
}

impl Arena {
    pub fn new(capacity: usize) -> io::Result<Self> {
        let mut memory = reserve_zeroed(capacity)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE | ProtFlags::PROT_EXEC;
        // SAFETY: the pages are the arena's own, and stay readable and writable.
        unsafe { mprotect(std::ptr::NonNull::from(&mut memory[..]).cast(), capacity, access) }?;
        let base = memory.as_ptr().addr();
        let huge = (base + SMALL_BYTES).next_multiple_of(HUGE_PAGE) - base
            ..(base + capacity - SMALL_BYTES) / HUGE_PAGE * HUGE_PAGE - base;
        if huge.len() < 4 * HUGE_PAGE {
            return Ok(Self { memory, hot_end: 0, cold_start: capacity });
        }
        // It is only a hint, which spares the code of a large program most misses of the host's TLB.
        let _ = memory.advise_range(Advice::HugePage, huge.start, huge.len());
        Ok(Self { memory, hot_end: huge.start - SMALL_BYTES, cold_start: huge.end + SMALL_BYTES })
    }

    /// The host address of the code at an offset.
    pub fn address_of(&self, offset: u32) -> u64 {
        self.memory.as_ptr().addr() as u64 + u64::from(offset)
    }

    /// Copies code in, and returns the offset of each section. `None` if there is no room.
    pub fn add(&mut self, code: &MachineCode) -> Option<[u32; 3]> {
        let [hot, warm, cold] = code.sections.map(|section| section.len());
        let start = self.hot_end.next_multiple_of(CODE_ALIGNMENT);
        self.cold_start = self.cold_start.checked_sub(cold).filter(|&cold_start| start + hot + warm <= cold_start)?;
        self.hot_end = start + hot + warm;
        let starts = [start, start + hot, self.cold_start];
        for (start, section) in starts.into_iter().zip(code.sections) {
            self.memory[start..][..section.len()].copy_from_slice(section);
        }
        let starts = starts.map(|start| start as u32);
        code.jumps.iter().for_each(|(end, target)| self.redirect(end.offset(starts), target.offset(starts)));
        Some(starts)
    }

    /// Gives a new target to the jump or call that ends at `end`.
    pub fn redirect(&mut self, end: u32, target: u32) {
        *self.constant_before::<DISPLACEMENT>(end) = target.wrapping_sub(end).to_le_bytes();
    }

    /// The last bytes of the instruction that ends at `end`.
    pub fn constant_before<const BYTES: usize>(&mut self, end: u32) -> &mut [u8; BYTES] {
        self.memory[..end as usize].last_chunk_mut().expect("an instruction ends there")
    }
}
