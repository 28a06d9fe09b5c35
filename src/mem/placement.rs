//! Where in the host's memory the pages of a space lie.
//!
//! No host has room for the 2^47 addresses of each guest. So one part of a space is *linear*: there a page lies at a
//! fixed distance from its address. That is where programs live, unless they ask for other addresses. Any other page is
//! *displaced*: it is only *promised* when it is mapped, and gets a place in the *annex* when it is first written.
//!
//! On a host whose pages are larger than the guest's, mapped files are displaced too, since each needs host pages of its
//! own.

use std::io;
use std::ops::Range;

use smallvec::SmallVec;

use super::area::Area;
use super::regions::Regions;
use super::runs::Runs;
use super::{AddressSpace, MapError, PAGE_SIZE, Permissions, Purpose, Region, Side};

/// The most memory that the displaced pages of one space can take.
const ANNEX_BYTES: usize = 1 << 37;
/// Promised pages get their places in aligned chunks of this size.
const CHUNK: u64 = 256 << 10;

#[derive(Default)]
pub struct Displaced {
    /// It is made for the first page that needs it.
    pub annex: Option<Area>,
    /// The offsets in the annex that are taken.
    taken: Regions,
    /// For each page in the annex, what turns its address into its offset, by wrapping addition.
    pub shifts: Runs<u64, u64>,
    /// What the promised pages grant. They read as zeros.
    pub promised: Runs<u64, Permissions>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Linear,
    Annex,
}

/// Committed pages that follow each other both in the space and in the host's memory.
#[derive(Clone)]
pub struct Piece {
    pub addresses: Range<u64>,
    pub home: Home,
    /// Where the first page lies in its area.
    pub offset: usize,
}

impl Piece {
    pub fn offsets(&self) -> Range<usize> {
        self.offsets_of(&self.addresses)
    }

    /// Where some of its addresses lie in its area.
    pub fn offsets_of(&self, addresses: &Range<u64>) -> Range<usize> {
        let offset = |address| self.offset + (address - self.addresses.start) as usize;
        offset(addresses.start)..offset(addresses.end)
    }

    /// The reverse.
    pub fn addresses_of(&self, offsets: &Range<usize>) -> Range<u64> {
        let address = |offset| self.addresses.start + (offset - self.offset) as u64;
        address(offsets.start)..address(offsets.end)
    }
}

impl AddressSpace {
    /// Whether the page that holds `address` lies, or will lie, at that distance from [`host_base`](Self::host_base).
    pub fn is_linear(&self, address: u64) -> bool {
        self.linear().contains(&address) && self.displaced.shifts.at(address).is_none()
    }

    /// The host address of the page that holds `address`, if it grants anything. It stays valid until
    /// [`take_restricted`](Self::take_restricted) reports the page.
    pub fn host_page(&mut self, address: u64) -> Option<*mut u8> {
        let page = super::page_floor(address);
        self.keep_promises(page..page.checked_add(PAGE_SIZE)?).ok()?;
        self.stretch(page, PAGE_SIZE, Permissions::MAPPED).ok()?.host
    }

    /// The bytes that have memory or a promise of it: the most that the space can take by touching its pages.
    pub fn provided_bytes(&self) -> u64 {
        let areas = [&self.linear].into_iter().chain(&self.displaced.annex);
        let promised = self.displaced.promised.within(0..self.span()).map(|(part, _)| part.end - part.start);
        areas.map(|area| area.memory.committed_bytes() as u64).chain(promised).sum()
    }

    pub(super) fn area(&self, home: Home) -> &Area {
        match home {
            Home::Linear => &self.linear,
            Home::Annex => self.displaced.annex.as_ref().expect("a piece lies in it"),
        }
    }

    pub(super) fn area_mut(&mut self, home: Home) -> &mut Area {
        match home {
            Home::Linear => &mut self.linear,
            Home::Annex => self.displaced.annex.as_mut().expect("a piece lies in it"),
        }
    }

    /// The parts of `range` that have memory behind them, from the bottom up.
    pub(super) fn pieces(&self, range: &Range<u64>) -> SmallVec<[Piece; 2]> {
        let mut pieces = SmallVec::<[Piece; 2]>::new();
        let linear = self.linear_piece(range);
        for (offsets, _) in self.linear.memory.committed(linear.offsets()) {
            let addresses = linear.addresses_of(&offsets);
            match pieces.last_mut() {
                Some(last) if last.addresses.end == addresses.start => last.addresses.end = addresses.end,
                _ => pieces.push(Piece { addresses, home: Home::Linear, offset: offsets.start }),
            }
        }
        if !self.displaced.shifts.is_empty() {
            pieces.extend(self.displaced.shifts.within(range.clone()).map(|(addresses, &shift)| Piece {
                offset: addresses.start.wrapping_add(shift) as usize,
                addresses,
                home: Home::Annex,
            }));
            pieces.sort_by_key(|piece| piece.addresses.start);
        }
        pieces
    }

    /// Gives those pages of `range` that have neither memory nor a promise one or the other, and `permissions`.
    pub(super) fn provide(&mut self, range: Range<u64>, permissions: Permissions) -> Result<(), MapError> {
        let mut holes = Runs::default();
        holes.insert(range.clone(), ());
        self.pieces(&range).into_iter().for_each(|piece| holes.clear(piece.addresses));
        self.displaced.promised.within(range.clone()).for_each(|(part, _)| holes.clear(part));
        holes.within(range).try_for_each(|(hole, ())| self.provide_all(hole, permissions))
    }

    /// The same where no page of `range` has either.
    pub(super) fn provide_all(&mut self, range: Range<u64>, permissions: Permissions) -> Result<(), MapError> {
        let linear = self.linear_piece(&range).addresses;
        if !linear.is_empty() {
            self.place(linear.clone(), None, permissions)?;
        }
        for part in self.split_at_linear(range).filter(|part| *part != linear) {
            self.displaced.promised.insert(part, permissions | Permissions::OF_FRESH_PAGES);
        }
        Ok(())
    }

    /// Puts memory behind the promised pages of `range`.
    #[inline]
    pub(super) fn keep_promises(&mut self, range: Range<u64>) -> Result<(), MapError> {
        if self.displaced.promised.is_empty() || self.displaced.promised.within(range.clone()).next().is_none() {
            return Ok(());
        }
        let chunks = range.start - range.start % CHUNK..range.end.next_multiple_of(CHUNK);
        let promises: Vec<_> = self.displaced.promised.within(chunks).map(|(part, &granted)| (part, granted)).collect();
        for (part, granted) in promises {
            self.place(part.clone(), None, granted)?;
            self.displaced.promised.clear(part);
        }
        Ok(())
    }

    /// Puts memory behind all of `range`, which has none, and which is linear either wholly or not at all. If it is to
    /// show a file, `file_offset` says from where on.
    pub(super) fn place(
        &mut self,
        range: Range<u64>,
        file_offset: Option<u64>,
        permissions: Permissions,
    ) -> Result<Piece, MapError> {
        self.require_room(range.end - range.start)?;
        let linear = self.linear_piece(&range);
        if linear.addresses == range && (file_offset.is_none() || self.host.page_size as u64 == PAGE_SIZE) {
            return self.linear.commit(linear.offsets(), permissions).map(|()| linear).map_err(|_| self.exhausted());
        }
        self.displace(range.clone(), file_offset.unwrap_or(range.start), permissions).map_err(|_| self.exhausted())
    }

    /// The parts of `range` that are linear either wholly or not at all.
    pub(super) fn split_at_linear(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let [start, end] = [self.linear().start, self.linear().end].map(|bound| bound.clamp(range.start, range.end));
        [range.start..start, start..end, end..range.end].into_iter().filter(|part| !part.is_empty())
    }

    /// Takes the memory behind a piece away.
    pub(super) fn release_piece(&mut self, piece: Piece) -> io::Result<()> {
        let offsets = piece.offsets();
        if piece.home == Home::Annex {
            self.displaced.shifts.clear(piece.addresses);
        }
        self.area_mut(piece.home).release(offsets.clone())?;
        if piece.home == Home::Annex {
            self.displaced.taken.remove(offsets.start as u64..offsets.end as u64);
        }
        Ok(())
    }

    /// Gives `range` host pages of its own in the annex, and starts it as far into one as `like` is.
    fn displace(&mut self, range: Range<u64>, like: u64, permissions: Permissions) -> io::Result<Piece> {
        let Displaced { annex, taken, shifts, .. } = &mut self.displaced;
        let annex = match annex {
            Some(annex) => annex,
            None => annex.insert(Area::new(ANNEX_BYTES, self.host)?),
        };
        let (len, page) = (range.end - range.start, self.host.page_size as u64);
        let fit = |gap: Range<u64>| {
            let start = gap.start.next_multiple_of(page) + like % page;
            ((start + len).next_multiple_of(page) <= gap.end).then_some(start)
        };
        let start = taken.find_gap(0..ANNEX_BYTES as u64, len, Side::Bottom, fit).ok_or(io::ErrorKind::OutOfMemory)?;
        let piece = Piece { addresses: range.clone(), home: Home::Annex, offset: start as usize };
        annex.commit(piece.offsets(), permissions)?;
        taken.insert(Region { range: start..start + len, purpose: Purpose::Anonymous });
        shifts.insert(range.clone(), start.wrapping_sub(range.start));
        Ok(piece)
    }

    /// Where the linear part of `range` lies, whether or not it is committed.
    fn linear_piece(&self, range: &Range<u64>) -> Piece {
        let Range { start: origin, end: limit } = self.linear();
        let start = range.start.clamp(origin, limit);
        Piece { addresses: start..range.end.clamp(start, limit), home: Home::Linear, offset: (start - origin) as usize }
    }
}
