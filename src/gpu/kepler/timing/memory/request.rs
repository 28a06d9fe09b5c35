//! What SMXs ask of the memory system, and what they get back.

use super::address_map::Location;
use super::calendar::Dated;
pub use crate::observe::counters::SECTOR_BYTES;

/// The bytes that one request can cover.
pub const LINE_BYTES: u64 = 128;

/// An access to some sectors of one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// When it leaves the SMX.
    pub cycle: u64,
    /// An address in the line: its offset in the card, which wraps at 512 GiB, or its address on the host.
    pub address: u64,
    /// Whether the line is in the host's memory, across PCIe.
    pub on_host: bool,
    /// Bit n is set if the line's n-th sector is accessed. At least one is.
    pub sectors: u8,
    pub kind: RequestKind,
    pub source: Source,
    /// Which set of counters it is charged to.
    pub grid: u8,
    /// The sender's own mark, which comes back in the reply.
    pub token: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    Read,
    Write {
        /// The sectors of which only some bytes are written.
        partial: u8,
    },
    Atomic {
        /// The operations on the busiest address, which must follow one another.
        rounds: u8,
        /// Whether the old values go back, as for ATOM but not RED.
        returns: bool,
    },
}

/// The part of the SMX that a request comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    L1,
    Texture,
    Constant,
    Instruction,
}

/// The data of a read, or the acknowledgement of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply {
    /// When it reaches the SMX.
    pub cycle: u64,
    pub token: u32,
}

impl Request {
    /// The sectors that travel with the request.
    #[inline]
    pub(super) fn sectors_out(&self) -> u32 {
        if self.kind == RequestKind::Read { 0 } else { sector_count(self.sectors) }
    }

    /// The sectors that travel with the reply.
    #[inline]
    pub(super) fn sectors_back(&self) -> u32 {
        match self.kind {
            RequestKind::Read | RequestKind::Atomic { returns: true, .. } => sector_count(self.sectors),
            _ => 0,
        }
    }
}

/// The number of sectors in a mask. A table, because the x86-64 baseline has no instruction that counts bits.
#[inline]
pub(super) fn sector_count(sectors: u8) -> u32 {
    const COUNTS: [u8; 16] = [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4];
    COUNTS[usize::from(sectors & 0xf)].into()
}

/// A request that has left its SMX. Its cycle is the one in which it reaches the far side of the crossbar.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packet {
    pub request: Request,
    /// Where it goes, unless that is the host.
    pub at: Location,
    pub smx: u16,
}

impl Packet {
    #[inline]
    pub fn answer(&self, cycle: u64) -> Answer {
        Answer { cycle, smx: self.smx, sectors: self.request.sectors_back() as u8, token: self.request.token }
    }
}

impl Dated for Packet {
    #[inline]
    fn cycle(&self) -> u64 {
        self.request.cycle
    }
}

/// A reply on its way back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Answer {
    /// When it is ready to leave.
    pub cycle: u64,
    pub smx: u16,
    /// How many sectors of data it carries.
    pub sectors: u8,
    pub token: u32,
}

impl Dated for Answer {
    #[inline]
    fn cycle(&self) -> u64 {
        self.cycle
    }
}
