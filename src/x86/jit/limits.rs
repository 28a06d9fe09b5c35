//! Page permissions in the form that compiled code checks with one comparison.
//!
//! For each page there is a read limit and a write limit. [`REACH`] bytes at an address in the page may be accessed if
//! the address is below the limit. That covers the permission, a crossing into the next page and, because an address
//! outside the space is above every limit, the bounds. A limit is 0 until an access has been refused and [`admit`]ted.
//!
//! [`admit`]: Limits::admit

use std::collections::BTreeSet;
use std::ops::Range;

use memmap2::MmapMut;

use crate::mem::{AddressSpace, PAGE_SIZE, Permissions, page_floor, reserve_zeroed};
use crate::x86::ir::Size;

/// The bytes that one comparison covers. For any other number, the difference is added to the address first.
pub const REACH: i64 = 256;
/// Limits are filled and cleared for this many bytes at a time.
const CHUNK: u64 = 64 * PAGE_SIZE;
/// The most that direct tables cover.
const DIRECT_BYTES: u64 = 1 << 38;

/// Folded tables have entries for 4 GiB, and each further 4 GiB uses them again, moved on by this many pages: whole
/// chunks, in the golden ratio, so that heap, stack and card fall far apart.
pub const FOLD: u64 = 10_125 * (CHUNK / PAGE_SIZE);
/// A folded limit belongs to an address only if it is at most this far above.
pub const NEAR: i64 = 2 * PAGE_SIZE as i64;

/// How compiled code finds a page's limits and its bytes, from the fastest way to the most general.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Paging {
    /// Each linear page has limits of its own, and the other pages stay closed.
    #[default]
    Direct,
    /// Pages [share](FOLD) their entries. Direct tables take 1 GiB of addresses, which `ulimit -v` may not leave.
    Folded,
    /// The same, and a third table has what to add to the guest's address, so that displaced pages are open too.
    Translated,
}

/// Where the tables are, counted from the first.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub pointer: Size,
    pub paging: Paging,
    /// The length of each table: a power of two.
    pub pages: usize,
}

impl Layout {
    pub fn new(space: &AddressSpace, least: Paging) -> Self {
        let linear = space.linear();
        let paging = least.max(match linear.start {
            0 if linear.end <= if space.maps_on_demand() { 1 << 32 } else { DIRECT_BYTES } => Paging::Direct,
            0 => Paging::Folded,
            _ => Paging::Translated,
        });
        // Compiled code does not mask the page numbers of an i386 guest.
        let span = if paging == Paging::Direct { linear.end.next_power_of_two().max(1 << 32) } else { 1 << 32 };
        Self { pointer: Size::of_pointer(space.width()), paging, pages: (span / PAGE_SIZE) as usize }
    }

    pub fn limits(self, writable: bool) -> usize {
        usize::from(writable) * self.table_bytes()
    }

    pub fn addends(self) -> usize {
        2 * self.table_bytes()
    }

    pub fn bytes(self) -> usize {
        self.addends() + if self.paging == Paging::Translated { self.table_bytes() } else { 0 }
    }

    fn table_bytes(self) -> usize {
        self.pages * size_of::<u64>()
    }
}

/// Whether compiled code may read a page, or write it.
pub fn allows(granted: Permissions, writes: bool) -> bool {
    match writes {
        false => granted.contains(Permissions::CPU_READ),
        true => granted.contains(Permissions::CPU_READ_WRITE) && !granted.contains(Permissions::TRANSLATED),
    }
}

/// Whether a range of offsets that has been checked holds another.
pub fn covers(outer: &Range<i64>, inner: &Range<i64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// What compiled code may do in a page, and what it adds to find it if it [translates](Paging::Translated).
#[derive(Clone, Copy, Default)]
struct Page {
    granted: Permissions,
    addend: u64,
}

/// The tables, behind a head that belongs to the backend, so that one register reaches both.
pub struct Limits {
    memory: MmapMut,
    head_bytes: usize,
    layout: Layout,
    /// The starts of the chunks in which some limit may not be 0.
    filled: BTreeSet<u64>,
    guest_base: usize,
}

impl Limits {
    pub fn new(space: &AddressSpace, layout: Layout, head_bytes: usize) -> Option<Self> {
        let memory = reserve_zeroed(head_bytes + layout.bytes()).ok()?;
        Some(Self { memory, head_bytes, layout, filled: BTreeSet::new(), guest_base: space.host_address(0) })
    }

    #[inline]
    pub fn assert_serves(&self, space: &AddressSpace) {
        assert_eq!(space.host_address(0), self.guest_base, "an engine serves one address space");
    }

    /// The start of the head.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr()
    }

    pub fn head(&mut self) -> &mut [u8] {
        &mut self.memory[..self.head_bytes]
    }

    /// Brings the limits around an address up to date, and tells whether those of its page were not.
    pub fn admit(&mut self, space: &mut AddressSpace, address: u64) -> bool {
        let (chunk, page, layout) = (address - address % CHUNK, page_floor(address), self.layout);
        let Some(entry) = self.entries(chunk).nth(((page - chunk) / PAGE_SIZE) as usize) else { return false };
        let wanted = self.limits_of(page, [page, page.saturating_add(PAGE_SIZE)].map(|it| self.look_up(space, it)));
        if wanted == [false, true].map(|writes| self.table(layout.limits(writes))[entry]) {
            return false;
        }
        self.filled.insert(chunk);
        let (mut start, mut next) = (chunk, self.look_up(space, chunk));
        for entry in self.entries(chunk) {
            let own = std::mem::replace(&mut next, self.look_up(space, start.saturating_add(PAGE_SIZE)));
            let [read, write] = self.limits_of(start, [own, next]);
            self.table(layout.limits(false))[entry] = read;
            self.table(layout.limits(true))[entry] = write;
            if layout.paging == Paging::Translated {
                self.table(layout.addends())[entry] = own.addend;
            }
            start = start.saturating_add(PAGE_SIZE);
        }
        true
    }

    fn look_up(&self, space: &mut AddressSpace, start: u64) -> Page {
        let Layout { paging, pages, pointer } = self.layout;
        let end = if paging == Paging::Direct { pages as u64 * PAGE_SIZE } else { space.span() };
        let addend = match paging {
            _ if start >= end.min(pointer.mask()) => None,
            Paging::Translated => space.host_page(start).map(|host| (host.addr() as u64).wrapping_sub(start)),
            _ => space.is_linear(start).then_some(0),
        };
        addend.map_or(Page::default(), |addend| Page { granted: space.permissions(start), addend })
    }

    /// The read limit and the write limit of the page at `start`, given that page and the next.
    fn limits_of(&self, start: u64, [own, next]: [Page; 2]) -> [u64; 2] {
        // The last page stays closed, so that no checked range can wrap around.
        let is_last = self.layout.paging == Paging::Direct && start / PAGE_SIZE + 1 == self.layout.pages as u64;
        [false, true].map(|writes| {
            let pages = if allows(next.granted, writes) && next.addend == own.addend { 2 } else { 1 };
            if allows(own.granted, writes) && !is_last { start + pages * PAGE_SIZE - (REACH as u64 - 1) } else { 0 }
        })
    }

    /// Closes the pages of a range, and the page before, whose limits reach into it.
    pub fn restrict(&mut self, range: Range<u64>) {
        let first = range.start.saturating_sub(PAGE_SIZE);
        while let Some(&chunk) = self.filled.range(first - first % CHUNK..range.end).next() {
            self.filled.remove(&chunk);
            for writes in [false, true] {
                let entries = self.entries(chunk);
                self.table(self.layout.limits(writes))[entries].fill(0);
            }
        }
    }

    fn table(&mut self, offset: usize) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.memory[self.head_bytes + offset..][..self.layout.table_bytes()])
    }

    /// The entries of a chunk's pages.
    fn entries(&self, chunk: u64) -> Range<usize> {
        if self.layout.paging != Paging::Direct {
            let first = (chunk / PAGE_SIZE + (chunk >> 32) * FOLD) as usize % self.layout.pages;
            return first..first + (CHUNK / PAGE_SIZE) as usize;
        }
        let page = |address: u64| ((address / PAGE_SIZE) as usize).min(self.layout.pages);
        page(chunk)..page(chunk.saturating_add(CHUNK))
    }
}
