//! One process's memory: checked loads and stores, and the mapping of pages.

use std::io;
use std::ops::Range;

use bytemuck::Pod;

use super::regions::Regions;
use super::reservation::Reservation;
use super::{Fault, LOCAL_WINDOW, PAGE_SHIFT, PAGE_SIZE, Permissions, Purpose, Region, SHARED_WINDOW, Width};

const WINDOWS: Range<u64> = SHARED_WINDOW.start..LOCAL_WINDOW.end;

/// Why a range cannot be mapped, unmapped or protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MapError {
    #[error("the range is empty or not made of whole pages")]
    Unaligned,
    #[error("the range lies outside the guest's address space")]
    OutOfRange,
    #[error("the range overlaps the GPU's shared and local windows")]
    Reserved,
    #[error("part of the range is not mapped")]
    NotMapped,
    #[error("the host allows the simulator no more mappings")]
    Exhausted,
}

/// The memory of one process, as both CPU and GPU see it.
pub struct AddressSpace {
    width: Width,
    pub(super) memory: Reservation,
    /// One `Permissions` byte for each page of `memory`.
    pub(super) table: Reservation,
    pub(super) regions: Regions,
    stale_code: Vec<u64>,
    restricted: Vec<Range<u64>>,
}

impl AddressSpace {
    /// Reserves an empty space of `span` bytes; an i386 guest's is at most 4 GiB.
    pub fn new(width: Width, span: u64) -> io::Result<Self> {
        let span = super::page_floor(if width == Width::Bits32 { span.min(1 << 32) } else { span }) as usize;
        let mut regions = Regions::default();
        regions.insert(Region { range: WINDOWS, purpose: Purpose::Window });
        let (memory, table) = (Reservation::new(span)?, Reservation::new(span >> PAGE_SHIFT)?);
        Ok(Self { width, memory, table, regions, stale_code: Vec::new(), restricted: Vec::new() })
    }

    /// The size of the guest's pointers.
    #[inline]
    pub fn width(&self) -> Width {
        self.width
    }

    /// One past the highest address.
    #[inline]
    pub fn span(&self) -> u64 {
        self.memory.len() as u64
    }

    /// The permissions of the page that holds `address`.
    #[inline]
    pub fn permissions(&self, address: u64) -> Permissions {
        Permissions::from_bits_retain(self.table.get((address >> PAGE_SHIFT) as usize).copied().unwrap_or(0))
    }

    /// `len` bytes to read, if all their pages grant `needed`, which must not be empty.
    #[inline(always)]
    pub fn bytes(&self, address: u64, len: u64, needed: Permissions) -> Result<&[u8], Fault> {
        if in_one_page(address, len) && self.permissions(address).contains(needed) {
            return Ok(&self.memory[address as usize..][..len as usize]);
        }
        self.bytes_in_any_pages(address, len, needed)
    }

    #[cold]
    fn bytes_in_any_pages(&self, address: u64, len: u64, needed: Permissions) -> Result<&[u8], Fault> {
        Ok(&self.memory[self.check(address, len, needed)?])
    }

    /// `len` bytes to write, if all their pages grant `needed`. Code decoded from them becomes stale.
    #[inline(always)]
    pub fn bytes_mut(&mut self, address: u64, len: u64, needed: Permissions) -> Result<&mut [u8], Fault> {
        if in_one_page(address, len) && self.permissions(address) & (needed | Permissions::TRANSLATED) == needed {
            return Ok(&mut self.memory[address as usize..][..len as usize]);
        }
        self.bytes_in_any_pages_mut(address, len, needed)
    }

    #[cold]
    fn bytes_in_any_pages_mut(&mut self, address: u64, len: u64, needed: Permissions) -> Result<&mut [u8], Fault> {
        let bytes = self.check(address, len, needed)?;
        self.retire_code(bytes.start as u64..bytes.end as u64);
        self.memory.prefer_huge_pages(bytes.clone());
        Ok(&mut self.memory[bytes])
    }

    /// Where `address` would lie in the host's memory, for a prefetch.
    #[inline(always)]
    pub fn host_address(&self, address: u64) -> usize {
        self.memory.as_ptr().addr().wrapping_add(address as usize)
    }

    /// Reads a little-endian value at any alignment.
    #[inline]
    pub fn load<T: Pod>(&self, address: u64, needed: Permissions) -> Result<T, Fault> {
        self.bytes(address, size_of::<T>() as u64, needed).map(bytemuck::pod_read_unaligned)
    }

    /// Writes a little-endian value at any alignment. A refused store changes nothing.
    #[inline]
    pub fn store<T: Pod>(&mut self, address: u64, value: T, needed: Permissions) -> Result<(), Fault> {
        self.bytes_mut(address, size_of::<T>() as u64, needed)?.copy_from_slice(bytemuck::bytes_of(&value));
        Ok(())
    }

    /// Reads a pointer-sized word as the CPU would.
    pub fn load_word(&self, address: u64) -> Result<u64, Fault> {
        match self.width {
            Width::Bits32 => self.load::<u32>(address, Permissions::CPU_READ).map(u64::from),
            Width::Bits64 => self.load(address, Permissions::CPU_READ),
        }
    }

    /// Writes a pointer-sized word as the CPU would.
    #[cfg(test)]
    pub fn store_word(&mut self, address: u64, value: u64) -> Result<(), Fault> {
        match self.width {
            Width::Bits32 => self.store(address, value as u32, Permissions::CPU_WRITE),
            Width::Bits64 => self.store(address, value, Permissions::CPU_WRITE),
        }
    }

    /// The bytes before the first NUL, or `None` when there are more than `limit` of them.
    pub fn c_string(&self, address: u64, limit: u64, needed: Permissions) -> Result<Option<&[u8]>, Fault> {
        for len in 0..=limit {
            if self.load::<u8>(address.wrapping_add(len), needed)? == 0 {
                return self.bytes(address, len, needed).map(Some);
            }
        }
        Ok(None)
    }

    /// Copies `len` bytes; the two ranges may overlap. Each comes with the permissions that it must grant.
    pub fn copy(&mut self, to: (u64, Permissions), from: (u64, Permissions), len: u64) -> Result<(), Fault> {
        let source = self.check(from.0, len, from.1)?;
        let target = self.check(to.0, len, to.1)?;
        self.retire_code(target.start as u64..target.end as u64);
        self.memory.prefer_huge_pages(target.clone());
        self.memory.copy_within(source, target.start);
        Ok(())
    }

    /// Maps zeroed pages over whatever was in `range`.
    pub fn map(&mut self, range: Range<u64>, permissions: Permissions, purpose: Purpose) -> Result<(), MapError> {
        self.unmap(range.clone())?;
        self.table[pages(&range)].fill((permissions | Permissions::MAPPED).bits());
        self.regions.insert(Region { range, purpose });
        Ok(())
    }

    /// Frees `range`, of which any part may be free already.
    pub fn unmap(&mut self, range: Range<u64>) -> Result<(), MapError> {
        self.validate(&range)?;
        for Region { range, purpose } in self.regions.remove(range) {
            self.restrict(range.clone());
            self.table.discard(pages(&range));
            let bytes = range.start as usize..range.end as usize;
            match purpose {
                Purpose::File(view) if view.is_linked() => {
                    self.memory.detach(bytes).map_err(|_| MapError::Exhausted)?
                }
                _ => self.memory.discard(bytes),
            }
        }
        Ok(())
    }

    /// Replaces the permission bits under `mask` by those of `permissions`, on mapped pages.
    pub fn protect(&mut self, range: Range<u64>, mask: Permissions, permissions: Permissions) -> Result<(), MapError> {
        self.validate(&range)?;
        self.check(range.start, range.end - range.start, Permissions::MAPPED).map_err(|_| MapError::NotMapped)?;
        self.restrict(range.clone());
        for entry in &mut self.table[pages(&range)] {
            *entry = *entry & !mask.bits() | (permissions & mask).bits();
        }
        Ok(())
    }

    /// Gives the memory of `range` back to the host. Its pages are zero again, or show their linked file.
    pub fn discard(&mut self, range: Range<u64>) {
        let range = range.start..range.end.min(self.span());
        if !range.is_empty() {
            self.retire_code(range.clone());
            self.memory.discard(range.start as usize..range.end as usize);
        }
    }

    /// Makes the mapped `range` faster to use. A touch of one byte may then cost the host 2 MiB.
    pub fn prefer_huge_pages(&self, range: Range<u64>) {
        self.memory.prefer_huge_pages(range.start as usize..range.end as usize);
    }

    /// The highest free address inside `within` for `len` bytes, at a multiple of `alignment`.
    pub fn find_free(&self, within: Range<u64>, len: u64, alignment: u64) -> Option<u64> {
        self.free_ranges(within).find_map(|gap| {
            let start = gap.end.checked_sub(len)? / alignment * alignment;
            (start >= gap.start).then_some(start)
        })
    }

    /// The free ranges inside `within`, from the top down.
    pub fn free_ranges(&self, within: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.regions.gaps(within.start..within.end.min(self.span()))
    }

    /// The region that holds `address`.
    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.regions.at(address)
    }

    /// All regions, from the bottom up.
    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.regions.iter()
    }

    /// The regions that overlap `range`, from the bottom up.
    pub fn regions_in(&self, range: Range<u64>) -> impl Iterator<Item = &Region> {
        self.regions.overlapping(range)
    }

    /// Notes that code was decoded from the mapped page that holds `address`.
    pub fn mark_translated(&mut self, address: u64) {
        if self.permissions(address).contains(Permissions::MAPPED) {
            self.table[(address >> PAGE_SHIFT) as usize] |= Permissions::TRANSLATED.bits();
        }
    }

    /// Whether a translated page was written, protected or unmapped.
    #[inline]
    pub fn has_stale_code(&self) -> bool {
        !self.stale_code.is_empty()
    }

    /// The start addresses of those pages, each reported once.
    pub fn take_stale_code(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.stale_code)
    }

    /// Whether pages may have lost permissions.
    #[inline]
    pub fn has_restricted(&self) -> bool {
        !self.restricted.is_empty()
    }

    /// Those pages, for whoever remembers what they granted.
    pub fn take_restricted(&mut self) -> Vec<Range<u64>> {
        std::mem::take(&mut self.restricted)
    }

    /// The host address of guest address 0, for compiled code that makes the same checks as `bytes` and `bytes_mut`.
    /// It does not move while the space lives.
    pub fn host_base(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr()
    }

    /// The access as a range of `memory`, or its first refused byte.
    fn check(&self, address: u64, len: u64, needed: Permissions) -> Result<Range<usize>, Fault> {
        if len == 0 {
            return Ok(0..0);
        }
        let end = address.saturating_add(len);
        let mut next = address;
        while self.permissions(next).contains(needed) {
            next = super::page_floor(next) + PAGE_SIZE;
            if next >= end {
                return Ok(address as usize..end as usize);
            }
        }
        Err(Fault { address: next, needed })
    }

    /// Whether `range` is one that could be mapped.
    pub fn validate(&self, range: &Range<u64>) -> Result<(), MapError> {
        if range.is_empty() || !(range.start | range.end).is_multiple_of(PAGE_SIZE) {
            Err(MapError::Unaligned)
        } else if range.end > self.span() {
            Err(MapError::OutOfRange)
        } else if range.start < WINDOWS.end && WINDOWS.start < range.end {
            Err(MapError::Reserved)
        } else {
            Ok(())
        }
    }

    /// Notes that `range` may lose permissions.
    pub(super) fn restrict(&mut self, range: Range<u64>) {
        self.retire_code(range.clone());
        self.restricted.push(range);
    }

    fn retire_code(&mut self, range: Range<u64>) {
        for page in pages(&range) {
            if self.table[page] & Permissions::TRANSLATED.bits() != 0 {
                self.table[page] &= !Permissions::TRANSLATED.bits();
                self.stale_code.push((page as u64) << PAGE_SHIFT);
            }
        }
    }
}

#[inline]
fn in_one_page(address: u64, len: u64) -> bool {
    len <= PAGE_SIZE && address % PAGE_SIZE <= PAGE_SIZE - len
}

/// The numbers of the pages that `range` touches.
pub(super) fn pages(range: &Range<u64>) -> Range<usize> {
    (range.start >> PAGE_SHIFT) as usize..range.end.div_ceil(PAGE_SIZE) as usize
}
