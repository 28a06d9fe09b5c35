//! A copy or a memset whose addresses have been resolved and checked.

use std::ops::Range;
use std::rc::Rc;

use crate::clock::SimTime;
use crate::gpu::CardId;
use crate::gpu::kepler::copy::CopyKind;
use crate::mem::{AccessLog, AddressSpace, Fault, Permissions, SpaceId};
use crate::observe::{Event, Fill, Kind, Observers, Work};

/// Where one end of a transfer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    Pageable,
    Pinned,
    Device,
    Managed,
}

impl Residence {
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pageable | Self::Pinned)
    }

    pub fn for_reading(self) -> Permissions {
        self.needs(Permissions::CPU_READ, Permissions::GPU_READ)
    }

    pub fn for_writing(self) -> Permissions {
        self.needs(Permissions::CPU_WRITE, Permissions::GPU_WRITE)
    }

    fn needs(self, of_cpu: Permissions, of_gpu: Permissions) -> Permissions {
        match self {
            Self::Pageable => of_cpu,
            Self::Pinned | Self::Managed => of_gpu,
            // A copy reaches every card, and the GPU's permissions show only one card's view.
            Self::Device => Permissions::MAPPED,
        }
    }
}

/// Bytes in a row, rows in a slice, and slices. None is zero.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

/// One end of a transfer.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub address: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
    pub residence: Residence,
    /// The card that holds it, unless the host does.
    pub card: Option<CardId>,
    /// For a run of bytes in an array: the bytes of the array's row that come before it, and all that a row has.
    /// The run goes on in the next row when it reaches the end of one.
    pub wrap: Option<(u64, u64)>,
}

impl End {
    /// The address of byte `x` of a row, and how many bytes follow it without a gap.
    fn locate(self, x: u64, y: u64, z: u64) -> (u64, u64) {
        let Some((before, row_bytes)) = self.wrap else {
            return (self.address + z * self.slice_pitch + y * self.row_pitch + x, u64::MAX);
        };
        let (row, column) = ((before + x) / row_bytes, (before + x) % row_bytes);
        (self.address - before + row * self.row_pitch + column, row_bytes - column)
    }

    /// From the first byte to just past the last.
    pub fn span(self, extent: Extent) -> Option<u64> {
        if let Some((before, row_bytes)) = self.wrap {
            let last = before.checked_add(extent.width - 1)?;
            return Some((last / row_bytes).checked_mul(self.row_pitch)?.checked_add(last % row_bytes + 1)? - before);
        }
        let rows = (extent.height - 1).checked_mul(self.row_pitch)?;
        (extent.depth - 1).checked_mul(self.slice_pitch)?.checked_add(rows)?.checked_add(extent.width)
    }
}

impl Extent {
    fn rows(self) -> impl Iterator<Item = (u64, u64)> {
        (0..self.depth).flat_map(move |z| (0..self.height).map(move |y| (y, z)))
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    Memory(End),
    /// Pageable memory that was read during the call, with its rows packed; where it was, and when.
    Staged(Rc<[u8]>, End, SimTime),
    /// The low `bytes` of a value, again and again.
    Pattern {
        value: u32,
        bytes: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub to: End,
    pub from: Source,
    pub extent: Extent,
}

/// An end of a transfer that lies in the host's memory.
#[derive(Debug)]
pub struct HostCopy {
    pub space: SpaceId,
    pub rows: Vec<Range<u64>>,
    pub writes: bool,
    /// Whether the CPU moves these bytes, as it does to stage pageable memory. If not, the copy engine reaches them itself.
    pub is_by_driver: bool,
    /// The copy engine, unless both ends are in the host.
    pub engine: Option<usize>,
    pub time: Range<SimTime>,
}

impl Transfer {
    /// The end that a copy reads, or has read if it was staged.
    fn source(&self) -> Option<End> {
        match self.from {
            Source::Memory(end) | Source::Staged(_, end, _) => Some(end),
            Source::Pattern { .. } => None,
        }
    }

    pub fn host_ends(
        &self,
        space: SpaceId,
        engine: Option<usize>,
        time: Range<SimTime>,
    ) -> impl Iterator<Item = HostCopy> {
        let source = self.source().map(|end| (end, false));
        source.into_iter().chain([(self.to, true)]).filter(|(end, _)| end.residence.is_host()).map(
            move |(end, writes)| {
                let starts = self.extent.rows().map(|(y, z)| end.locate(0, y, z).0);
                let rows = starts.map(|start| start..start + self.extent.width).collect();
                let is_by_driver = engine.is_none() || end.residence == Residence::Pageable;
                HostCopy { space, rows, writes, is_by_driver, engine, time: time.clone() }
            },
        )
    }

    pub fn bytes(&self) -> u64 {
        self.extent.width * self.extent.height * self.extent.depth
    }

    /// From the first byte that it writes to the last.
    pub fn written(&self) -> Range<u64> {
        self.to.address..self.to.address + self.to.span(self.extent).unwrap_or(0)
    }

    /// The path that it takes, and whether its host end is pinned. A copy within the host takes none.
    pub fn route(&self) -> Option<(CopyKind, bool)> {
        let to = self.to.residence;
        let Some(End { residence: from, .. }) = self.source() else {
            return Some((if to.is_host() { CopyKind::ToHost } else { CopyKind::Fill }, true));
        };
        match (from.is_host(), to.is_host()) {
            (true, true) => None,
            (true, false) => Some((CopyKind::ToDevice, from == Residence::Pinned)),
            (false, true) => Some((CopyKind::ToHost, to == Residence::Pinned)),
            (false, false) => Some((CopyKind::OnDevice, true)),
        }
    }

    /// Where it starts to write, and to read.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        std::iter::once(self.to).chain(self.source()).map(|end| end.address)
    }

    /// The cards that it reads and that it writes.
    pub fn cards(&self) -> (Option<CardId>, Option<CardId>) {
        (self.source().and_then(|from| from.card), self.to.card)
    }

    /// The same, if it is a copy between two.
    pub fn peers(&self) -> Option<(CardId, CardId)> {
        let (from, to) = self.cards();
        from.zip(to).filter(|(from, to)| from != to)
    }

    pub fn describe(&self) -> (Work, String) {
        let work = match (&self.from, self.route()) {
            (Source::Pattern { .. }, _) => Work::Memset,
            (_, Some((CopyKind::ToDevice, _))) => Work::Upload,
            (_, Some((CopyKind::ToHost, _))) => Work::Download,
            _ => Work::Copy,
        };
        let between = self.peers().map(|(from, to)| format!(", from card {} to card {}", from.0, to.0));
        (work, format!("{} bytes to {:#x}{}", self.bytes(), self.to.address, between.unwrap_or_default()))
    }

    /// Reads the source now, so that the program may reuse it at once.
    pub fn stage(&mut self, space: &AddressSpace, now: SimTime, log: &AccessLog) -> Result<(), Fault> {
        if let Source::Memory(from) = self.from {
            let (starts, width) = (self.extent.rows().map(|(y, z)| from.locate(0, y, z).0), self.extent.width);
            let rows = starts
                .inspect(|&at| log.read(space, at, width))
                .map(|at| space.bytes(at, width, Permissions::CPU_READ));
            self.from = Source::Staged(rows.collect::<Result<Vec<_>, _>>()?.concat().into(), from, now);
        }
        Ok(())
    }

    /// Moves the bytes. It fails only if the guest unmapped them in the meantime.
    pub fn perform(&self, id: SpaceId, space: &mut AddressSpace, observers: &mut Observers) -> Result<(), Fault> {
        let (width, writing) = (self.extent.width, self.to.residence.for_writing());
        let mut moved = 0;
        for (y, z) in self.extent.rows() {
            let mut x = 0;
            while x < width {
                let (address, room) = self.to.locate(x, y, z);
                let (mut bytes, mut source, mut staged) = (room.min(width - x), None, None);
                match &self.from {
                    Source::Memory(from) => {
                        let (start, available) = from.locate(x, y, z);
                        (bytes, source) = (bytes.min(available), Some(start));
                        space.copy((address, writing), (start, from.residence.for_reading()), bytes)?;
                    }
                    Source::Staged(copy, from, time) => {
                        (source, staged) = (Some(from.locate(x, y, z).0), Some(*time));
                        space.write(address, &copy[moved..][..bytes as usize], writing)?;
                    }
                    Source::Pattern { value, bytes: size } => {
                        fill(&mut space.bytes_mut(address, bytes, writing)?, &value.to_le_bytes()[..*size]);
                    }
                }
                observers.emit_with(Kind::Memory, || {
                    Event::Fill(Fill { space: id.number(), address, bytes, source, staged })
                });
                (x, moved) = (x + bytes, moved + bytes as usize);
            }
        }
        Ok(())
    }
}

fn fill(row: &mut [u8], element: &[u8]) {
    match *element {
        [byte] => row.fill(byte),
        [a, b] => row.as_chunks_mut().0.fill([a, b]),
        [a, b, c, d] => row.as_chunks_mut().0.fill([a, b, c, d]),
        _ => unreachable!("a memset's element has 1, 2 or 4 bytes"),
    }
}
