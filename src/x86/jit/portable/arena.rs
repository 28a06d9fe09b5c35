//! Host memory for machine code, never writable and executable at once.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use memmap2::MmapMut;
use nix::sys::mman::{ProtFlags, mprotect};

use crate::mem::reserve_zeroed;

/// A multiple of every host's page size.
const GRANULE: usize = 64 << 10;
const CODE_ALIGNMENT: usize = 32;

pub struct Arena {
    memory: MmapMut,
    used: usize,
}

impl Arena {
    pub fn new(capacity: usize) -> io::Result<Self> {
        Ok(Self { memory: reserve_zeroed(capacity + GRANULE)?, used: 0 })
    }

    /// The host address that offsets count from.
    pub fn base(&self) -> *const u8 {
        self.memory.as_ptr()
    }

    /// Appends position-independent code, and returns its offset.
    pub fn add(&mut self, code: &[u8]) -> io::Result<u32> {
        let start = self.used.next_multiple_of(CODE_ALIGNMENT);
        let bytes = start..start + code.len();
        if bytes.end + GRANULE > self.memory.len() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.protect(&bytes, ProtFlags::PROT_WRITE)?;
        self.memory[bytes.clone()].copy_from_slice(code);
        self.protect(&bytes, ProtFlags::PROT_EXEC)?;
        flush_instruction_cache(&self.memory[bytes.clone()]);
        self.used = bytes.end;
        Ok(start as u32)
    }

    fn protect(&mut self, bytes: &Range<usize>, access: ProtFlags) -> io::Result<()> {
        let pages = &mut self.memory[bytes.start / GRANULE * GRANULE..bytes.end.next_multiple_of(GRANULE)];
        let len = pages.len();
        // SAFETY: the pages are the arena's own, and `&mut self` shows that no code in them is running.
        Ok(unsafe { mprotect(NonNull::from(pages).cast(), len, ProtFlags::PROT_READ | access) }?)
    }
}

#[cfg(target_arch = "x86_64")]
fn flush_instruction_cache(_: &[u8]) {}

#[cfg(not(target_arch = "x86_64"))]
fn flush_instruction_cache(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    // SAFETY: the compiler's runtime provides this, and the range is readable.
    unsafe { __clear_cache(code.as_ptr_range().start, code.as_ptr_range().end) }
}
