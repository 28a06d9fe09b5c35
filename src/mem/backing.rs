//! One range of host addresses, whose pages cost nothing until touched.
//!
//! Normally the whole range is reserved at once. `ulimit -v` would count all of it, so under such a limit the range is
//! only chosen, far from all else in the process, and just the pages in use, the *committed* ones, are mapped.
//!
//! Ranges are made of guest pages, and a host page may hold several. All that are committed in one host page have the
//! same [`Source`], and the rest of a page of [`Source::Zero`] is zero.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Index, IndexMut, Range};
use std::os::fd::{AsRawFd, RawFd};

use nix::unistd::{SysconfVar, sysconf};
use smallvec::SmallVec;

use super::runs::Runs;
use super::snapshot::SnapshotView;
pub use crate::host_cache::HUGE_PAGE;

const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

/// Ranges that are not reserved lie in slots, which start at `FIRST_SLOT`. The page before each range is mapped, which
/// tells every other space in the process that the slot is taken.
const FIRST_SLOT: usize = 1 << 36;
const SLOTS_END: usize = 1 << 47;
const SLOT_BYTES: usize = (1 << 38) + HUGE_PAGE;

/// What a committed page contains until it is written.
#[derive(Clone, PartialEq)]
pub enum Source {
    Zero,
    /// Another process of the host can change such a page at any time, so no reference to its bytes is ever made.
    File,
    Snapshot(SnapshotView),
}

/// Only committed pages may be touched, so no reference to the whole range is ever made.
pub struct Backing {
    base: *mut u8,
    len: usize,
    is_reserved: bool,
    /// Whether the addresses are those of another, so that it commits and frees nothing.
    is_alias: bool,
    committed: Runs<usize, Source>,
    /// How many bytes those are.
    committed_bytes: usize,
    pub host_page: usize,
}

// SAFETY: it owns its pages as a `Box<[u8]>` would, and changes them only through `&mut self`.
unsafe impl Send for Backing {}
// SAFETY: as above.
unsafe impl Sync for Backing {}

impl Backing {
    /// Reserves `len` bytes.
    pub fn reserved(len: usize, host_page: usize) -> io::Result<Self> {
        Ok(Self {
            base: map_fresh(None, len)?,
            len,
            is_reserved: true,
            is_alias: false,
            committed: Runs::default(),
            committed_bytes: 0,
            host_page,
        })
    }

    /// Chooses `len` bytes of addresses, and maps none of them.
    pub fn unreserved(len: usize, host_page: usize) -> io::Result<Self> {
        // The host puts new mappings next to its libraries, the heap above the executable, and the stack above all.
        let crowded = [libc::mmap as *const () as usize, map_fresh as *const () as usize, (&raw const len).addr()];
        let is_remote =
            |base: &usize| crowded.iter().all(|&at| at + SLOT_BYTES < *base || base + len + SLOT_BYTES < at);
        let step = (len + host_page).next_multiple_of(SLOT_BYTES);
        let mut slots = (FIRST_SLOT..SLOTS_END.saturating_sub(len)).step_by(step).filter(is_remote);
        let marker = slots.find_map(|base| map_fresh(Some(base - host_page), host_page).ok());
        let base = marker.ok_or(io::ErrorKind::OutOfMemory)?.wrapping_add(host_page);
        Ok(Self {
            base,
            len,
            is_reserved: false,
            is_alias: false,
            committed: Runs::default(),
            committed_bytes: 0,
            host_page,
        })
    }

    /// The same addresses, with no page committed. Whoever reaches them through its `base` must keep `self` alive.
    pub fn alias(&self) -> Self {
        Self { is_alias: true, committed: Runs::default(), committed_bytes: 0, ..*self }
    }

    /// The host address of offset 0, for callers that know which pages are committed.
    #[inline(always)]
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_reserved(&self) -> bool {
        self.is_reserved
    }

    /// The committed parts of `range`, from the bottom up.
    pub fn committed(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, &Source)> {
        self.committed.within(range)
    }

    pub fn committed_bytes(&self) -> usize {
        self.committed_bytes
    }

    /// The host pages that lie wholly in `range`.
    pub fn whole_pages(&self, range: &Range<usize>) -> Range<usize> {
        let start = range.start.next_multiple_of(self.host_page).min(range.end);
        start..(range.end - range.end % self.host_page).max(start)
    }

    /// Makes the pages of `range`, none of which is committed, usable and zero.
    pub fn commit(&mut self, range: Range<usize>) -> io::Result<()> {
        assert!(range.end <= self.len && !self.is_alias);
        let own = self.own_pages(&range);
        if !self.is_reserved && !own.is_empty() {
            map_fresh(Some(self.base.addr() + own.start), own.len())?;
        }
        self.committed_bytes += range.len();
        self.committed.insert(range, Source::Zero);
        Ok(())
    }

    /// Gives the pages of `range` back to the host.
    pub fn release(&mut self, range: Range<usize>) -> io::Result<()> {
        for (part, source) in self.parts(range) {
            let own = self.own_pages(&part);
            if source != Source::File {
                self.zero_outside(&part, &own)?;
            }
            match source {
                _ if own.is_empty() => {}
                // SAFETY: no other committed page lies in these, and `&mut self` shows that they are not borrowed.
                _ if !self.is_reserved => succeeded(unsafe { libc::munmap(self.at(own.start), own.len()) })?,
                Source::Zero => self.revert(own)?,
                _ => self.replace(own, ANONYMOUS, -1, 0)?,
            }
            self.committed_bytes -= part.len();
            self.committed.clear(part);
        }
        Ok(())
    }

    /// Makes the pages of `range` zero again, except for those that show a file.
    pub fn discard(&mut self, range: Range<usize>) -> io::Result<()> {
        for (part, source) in self.parts(range).into_iter().filter(|(_, source)| *source != Source::File) {
            let whole = self.whole_pages(&part);
            self.zero_outside(&part, &whole)?;
            match source {
                _ if whole.is_empty() => {}
                Source::Zero => self.revert(whole)?,
                _ => self.replace(whole.clone(), ANONYMOUS, -1, 0).map(|()| self.committed.set(whole, Source::Zero))?,
            }
        }
        Ok(())
    }

    /// Maps `file` at `range`, which must be committed, lie inside the file, and share no host page with other pages.
    /// While it is mapped, nothing else may be committed in those host pages.
    pub fn attach(&mut self, range: Range<usize>, file: &File, offset: u64, shared: bool) -> io::Result<()> {
        let (own, sharing) = (self.own_pages(&range), if shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE });
        self.start_of_committed(&range);
        assert!(own.start <= range.start && range.end <= own.end, "a file has its host pages to itself");
        self.replace(own.clone(), sharing, file.as_raw_fd(), offset - (range.start - own.start) as u64)?;
        self.committed.set(range, Source::File);
        Ok(())
    }

    /// Maps a part of a snapshot at `range`, which must be committed. The host refuses unless these are whole pages of
    /// its own, and of the snapshot's file.
    pub fn attach_snapshot(&mut self, range: Range<usize>, view: SnapshotView) -> io::Result<()> {
        if self.whole_pages(&range) != range {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let (file, offset) = view.place_of(range.start);
        self.start_of_committed(&range);
        self.replace(range.clone(), libc::MAP_PRIVATE, file.as_raw_fd(), offset)?;
        self.committed.set(range, Source::Snapshot(view));
        Ok(())
    }

    /// Waits until what was stored to the files in `range` has reached their disks.
    pub fn flush(&self, range: Range<usize>) -> io::Result<()> {
        self.committed(range).filter(|(_, source)| **source == Source::File).try_for_each(|(part, _)| {
            let pages = self.pages_around(&part);
            // SAFETY: the call changes no byte.
            succeeded(unsafe { libc::msync(self.at(pages.start), pages.len(), libc::MS_SYNC) })
        })
    }

    /// Says that all of `range` is about to be written. One call costs the host much less than a fault for each page.
    pub fn populate(&self, range: Range<usize>) {
        self.hint(self.pages_around(&range), libc::MADV_POPULATE_WRITE);
    }

    /// Asks the host to back what it can of `range` with huge pages. They fault once for 512 small ones, and a walk
    /// through an array no longer misses the TLB on every page.
    #[inline]
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        let base = self.base.addr();
        let start = (base + range.start).next_multiple_of(HUGE_PAGE);
        let end = (base + range.end) / HUGE_PAGE * HUGE_PAGE;
        if start < end {
            self.hint(start - base..end - base, libc::MADV_HUGEPAGE);
        }
    }

    /// Errors are ignored, since a hint affects only speed.
    fn hint(&self, range: Range<usize>, advice: i32) {
        // SAFETY: neither of the two hints changes a byte.
        unsafe { libc::madvise(self.at(range.start), range.len(), advice) };
    }

    fn parts(&self, range: Range<usize>) -> SmallVec<[(Range<usize>, Source); 2]> {
        self.committed(range).map(|(part, source)| (part, source.clone())).collect()
    }

    /// The host pages that `range` touches.
    pub fn pages_around(&self, range: &Range<usize>) -> Range<usize> {
        range.start - range.start % self.host_page..range.end.next_multiple_of(self.host_page)
    }

    /// Those of them in which nothing outside `range` is committed.
    fn own_pages(&self, range: &Range<usize>) -> Range<usize> {
        let around = self.pages_around(range);
        let shared = |beside: Range<usize>| {
            if beside.is_empty() || self.committed(beside).next().is_none() { 0 } else { self.host_page }
        };
        let start = around.start + shared(around.start..range.start);
        start..(around.end - shared(range.end..around.end)).max(start)
    }

    fn start_of_committed(&self, range: &Range<usize>) -> *mut u8 {
        assert!(self.committed.gaps(range.clone()).is_empty(), "only committed pages are accessed");
        self.at(range.start).cast()
    }

    fn start_of_exclusive(&self, range: &Range<usize>) -> *mut u8 {
        assert!(self.committed(range.clone()).all(|(_, source)| *source != Source::File), "a file is never borrowed");
        self.start_of_committed(range)
    }

    fn at(&self, offset: usize) -> *mut libc::c_void {
        self.base.wrapping_add(offset).cast()
    }

    /// Zeroes what `range` has before and after the host pages `middle`, and makes that [`Source::Zero`].
    fn zero_outside(&mut self, range: &Range<usize>, middle: &Range<usize>) -> io::Result<()> {
        let ends = [range.start..middle.start.min(range.end), middle.end.max(range.start)..range.end];
        for end in ends.into_iter().filter(|end| !end.is_empty()) {
            // Only whole host pages of a snapshot are committed.
            for (page, source) in self.parts(self.pages_around(&end)) {
                if matches!(source, Source::Snapshot(_)) {
                    let bytes = self[page.clone()].to_vec();
                    self.replace(page.clone(), ANONYMOUS, -1, 0)?;
                    self.committed.set(page.clone(), Source::Zero);
                    self[page].copy_from_slice(&bytes);
                }
            }
            self[end].fill(0);
        }
        Ok(())
    }

    /// Frees the memory of host pages of [`Source::Zero`].
    fn revert(&mut self, pages: Range<usize>) -> io::Result<()> {
        // SAFETY: the advice changes the bytes like a write, and `&mut self` shows that they are not borrowed.
        let result = unsafe { libc::madvise(self.at(pages.start), pages.len(), libc::MADV_DONTNEED) };
        // The host refuses if it has locked the pages.
        succeeded(result).or_else(|_| self.replace(pages, ANONYMOUS, -1, 0))
    }

    /// Maps something else over host pages that each hold a committed page.
    fn replace(&mut self, pages: Range<usize>, flags: i32, file: RawFd, offset: u64) -> io::Result<()> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_FIXED | libc::MAP_NORESERVE);
        // SAFETY: the pages are ours and not borrowed, and they stay readable and writable.
        let placed = unsafe { libc::mmap(self.at(pages.start), pages.len(), access, flags, file, offset as i64) };
        if placed == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        if self.is_alias {
            return;
        }
        let (start, len) = if self.is_reserved {
            (self.base, self.len)
        } else {
            // What cannot be unmapped stays behind, and does no harm.
            let _ = self.release(0..self.len);
            (self.base.wrapping_sub(self.host_page), self.host_page)
        };
        // SAFETY: the constructor mapped this, and no borrow of it is left.
        unsafe { libc::munmap(start.cast(), len) };
    }
}

impl Index<Range<usize>> for Backing {
    type Output = [u8];

    /// Panics unless all of `range` is committed, and none of it shows a file.
    fn index(&self, range: Range<usize>) -> &[u8] {
        // SAFETY: such pages are readable and ours alone, and `&self` keeps them committed and unwritten.
        unsafe { std::slice::from_raw_parts(self.start_of_exclusive(&range), range.len()) }
    }
}

impl IndexMut<Range<usize>> for Backing {
    fn index_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        // SAFETY: such pages are writable and ours alone, and `&mut self` excludes every other borrow of them.
        unsafe { std::slice::from_raw_parts_mut(self.start_of_exclusive(&range), range.len()) }
    }
}

/// The size of the host's pages.
pub fn host_page() -> io::Result<usize> {
    Ok(sysconf(SysconfVar::PAGE_SIZE)?.ok_or(io::ErrorKind::Unsupported)? as usize)
}

/// Copies `len` bytes from `offset` in `source` to the position of `target`, inside the host's kernel.
pub fn copy_file(source: &File, offset: u64, mut len: usize, target: &File) -> io::Result<()> {
    let mut offset = offset as i64;
    while len > 0 {
        // SAFETY: the call touches no memory but `offset`.
        match unsafe { libc::sendfile(target.as_raw_fd(), source.as_raw_fd(), &mut offset, len) } {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count @ 1.. => len -= count as usize,
            _ => return Err(io::Error::last_os_error()),
        }
    }
    Ok(())
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Maps zeroed pages where nothing is: at `address`, or anywhere.
fn map_fresh(address: Option<usize>, len: usize) -> io::Result<*mut u8> {
    let wanted = std::ptr::without_provenance_mut(address.unwrap_or(0));
    let flags = ANONYMOUS | libc::MAP_NORESERVE | if address.is_some() { libc::MAP_FIXED_NOREPLACE } else { 0 };
    // SAFETY: with these flags the host replaces no mapping.
    let placed = unsafe { libc::mmap(wanted, len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if placed == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // Before Linux 4.17 the address is only a hint.
    if address.is_some() && placed != wanted {
        // SAFETY: the mapping has just been made, and nothing points into it.
        unsafe { libc::munmap(placed, len) };
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    Ok(placed.cast())
}
