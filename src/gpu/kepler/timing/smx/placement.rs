//! Where things lie in the card's memory, which is all that the caches and DRAM see of an address.
//!
//! Code, constants and thread stacks have no place in the guest's view of the card, so each gets a range beyond it.

use super::coalesce::Transaction;
use crate::gpu::kepler::timing::chip::Running;
use crate::gpu::kepler::timing::memory::{LINE_BYTES, Request, RequestKind, Source};

const GIB: u64 = 1 << 30;
/// Where code address 0 lies.
pub const CODE: u64 = 128 * GIB;
/// Where the constants lie, each at `bank << 16 | offset`.
pub const CONSTANTS: u64 = 136 * GIB;
const STACKS: u64 = 144 * GIB;
const ALL_SECTORS: u8 = 0b1111;

/// Whether `address` is in constant bank 0, which holds a launch's arguments.
#[inline]
pub fn is_argument(address: u64) -> bool {
    address >> 16 == CONSTANTS >> 16
}

/// The address of a warp's stacks. They are interleaved word by word, so that each line holds one word of every lane.
pub fn stacks(launch: &Running, smx: u16, slot: usize) -> u64 {
    // An odd number of lines, so that the tops of the warps' stacks fall in different cache sets.
    let lines = (u64::from(launch.grid.stack_bytes()) / 4 + 12) | 1;
    STACKS + (u64::from(smx) * 64 + slot as u64) * lines * LINE_BYTES
}

/// The request for a transaction at a guest's address.
#[inline]
pub fn global_request(launch: &Running, cycle: u64, at: Transaction, kind: RequestKind, source: Source) -> Request {
    let card = &launch.grid.launch.device_memory;
    let on_host = !card.contains(&at.line);
    let address = if on_host { at.line } else { at.line - card.start };
    Request { address, on_host, sectors: at.sectors, ..line_request(launch, cycle, 0, kind, source) }
}

/// The request for a whole line at one of this module's addresses.
#[inline]
pub fn line_request(launch: &Running, cycle: u64, address: u64, kind: RequestKind, source: Source) -> Request {
    Request { cycle, address, on_host: false, sectors: ALL_SECTORS, kind, source, grid: launch.slot.0, token: 0 }
}
