//! A card's memory as one process sees it: one range of addresses, made accessible in chunks of 2 MiB.
//!
//! Small allocations share a chunk, so a small overrun passes unnoticed, as it does on hardware.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::free_list::FreeList;
use crate::gpu::CONTEXT_BYTES;
use crate::mem::{AddressSpace, PAGE_SIZE, Permissions, Purpose, Width};

pub const CHUNK: u64 = 2 << 20;
/// The alignment of every allocation, and of the rows of a pitched one.
pub const ALIGNMENT: u64 = 512;
/// The most that an i386 guest sees.
const MAX_BYTES_32: u64 = 2 << 30;
/// The start of the card, which is used first, lies in huge pages of the host. This limits the memory that those can
/// waste.
const HUGE_BYTES: u64 = 48 << 20;

/// The bytes of a card that no process holds. Copies share the count.
#[derive(Clone)]
pub struct FreeBytes {
    free: Rc<Cell<u64>>,
    all: u64,
}

impl FreeBytes {
    pub fn new(capacity: u64) -> Self {
        let all = capacity - capacity % CHUNK;
        Self { free: Rc::new(Cell::new(all)), all }
    }

    pub fn taken(&self) -> u64 {
        self.all - self.get()
    }

    pub fn get(&self) -> u64 {
        self.free.get()
    }

    pub fn take(&self, bytes: u64) -> Option<()> {
        self.get().checked_sub(bytes).map(|left| self.free.set(left))
    }

    pub fn give(&self, bytes: u64) {
        self.free.set(self.get() + bytes);
    }
}

/// Allocations that may share a chunk. Managed ones take whole pages, so that each can move by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    Plain,
    Managed,
    /// Modules and the like, which a program's overrun should not reach.
    Driver,
}

impl Pool {
    fn round(self, bytes: u64) -> Option<u64> {
        let unit = if self == Self::Managed { PAGE_SIZE } else { ALIGNMENT };
        bytes.checked_next_multiple_of(if bytes > CHUNK / 2 { CHUNK } else { unit })
    }
}

#[derive(Default)]
pub struct Card {
    /// Empty until it is reserved.
    pub range: Range<u64>,
    /// The bytes of the chunks in use.
    pub held: u64,
    chunks: FreeList,
    /// What is free inside the shared chunks of each pool.
    pieces: [FreeList; 3],
}

impl Card {
    /// On the first call, reserves addresses for up to `capacity` bytes below `ceiling`. It may get fewer,
    /// since `cards` that have no addresses yet, this one among them, must share what is free.
    pub fn reserve(&mut self, space: &mut AddressSpace, ceiling: u64, capacity: u64, cards: u64) {
        if !self.range.is_empty() {
            return;
        }
        let capacity = if space.width() == Width::Bits32 { capacity.min(MAX_BYTES_32) } else { capacity };
        let within = space.linear().start + CHUNK..space.linear().end.min(ceiling);
        let widest = space.free_ranges(within.clone()).map(|gap| gap.end - gap.start).max().unwrap_or(0);
        // The program's own mappings need room too.
        let bytes = capacity.min((widest - widest / 8) / cards) / CHUNK * CHUNK;
        if let Some(start) = space.find_free(within, CONTEXT_BYTES + bytes, CHUNK).map(|it| it + CONTEXT_BYTES)
            && space.map(start - CONTEXT_BYTES..start, Permissions::GPU_READ_WRITE, Purpose::Device).is_ok()
            && space.map(start..start + bytes, Permissions::empty(), Purpose::Device).is_ok()
        {
            self.range = start..start + bytes;
            self.chunks.give(self.range.clone(), self.range.clone());
        }
    }

    pub fn take(&mut self, space: &mut AddressSpace, free_bytes: &FreeBytes, pool: Pool, bytes: u64) -> Option<u64> {
        let bytes = pool.round(bytes)?;
        if bytes >= CHUNK {
            return self.take_chunks(space, free_bytes, bytes);
        }
        if let Some(address) = self.pieces[pool as usize].take(bytes) {
            return Some(address);
        }
        let chunk = self.take_chunks(space, free_bytes, CHUNK)?;
        self.pieces[pool as usize].give(chunk + bytes..chunk + CHUNK, chunk..chunk + CHUNK);
        Some(chunk)
    }

    /// Undoes a `take`, and tells whether that freed its chunks.
    pub fn give(
        &mut self,
        space: &mut AddressSpace,
        free_bytes: &FreeBytes,
        pool: Pool,
        address: u64,
        bytes: u64,
    ) -> bool {
        let mut range = address..address + pool.round(bytes).expect("it was rounded when it was taken");
        if range.end - range.start < CHUNK {
            let chunk = address / CHUNK * CHUNK..address / CHUNK * CHUNK + CHUNK;
            range = self.pieces[pool as usize].give(range, chunk.clone());
            if range != chunk {
                return false;
            }
            self.pieces[pool as usize].remove(chunk);
        }
        self.held -= range.end - range.start;
        free_bytes.give(range.end - range.start);
        // Pages with no permissions take no host address space. If this fails, the old pages have lost their
        // permissions anyway.
        let _ = space.map(range.clone(), Permissions::empty(), Purpose::Device);
        self.chunks.give(range, self.range.clone());
        true
    }

    fn take_chunks(&mut self, space: &mut AddressSpace, free_bytes: &FreeBytes, bytes: u64) -> Option<u64> {
        (bytes <= free_bytes.get()).then_some(())?;
        let start = self.chunks.take(bytes)?;
        if space.protect(start..start + bytes, Permissions::GPU_READ_WRITE, Permissions::GPU_READ_WRITE).is_err() {
            self.chunks.give(start..start + bytes, self.range.clone());
            return None;
        }
        space.prefer_huge_pages(start..(self.range.start + HUGE_BYTES).clamp(start, start + bytes));
        free_bytes.take(bytes)?;
        self.held += bytes;
        Some(start)
    }
}

/// The chunks that hold some bytes.
pub fn chunks_around(address: u64, bytes: u64) -> Range<u64> {
    address / CHUNK * CHUNK..(address + bytes).next_multiple_of(CHUNK)
}
