//! The fast path of loads and stores: each half-warp is moved as a block if its addresses are consecutive or equal.
//!
//! These functions give up on anything unusual, a fault included. [`Access`](super::Access) then does the
//! instruction again, lane by lane.

use super::lanes::{Mask, Row, each_lane, first_lane, has_lane, join, ones};
use crate::mem::{AddressSpace, Permissions};

/// Blocks that are 16 threads wide are common, and give each half of a warp its own row of a matrix.
const HALF: usize = 16;

/// Memory that is a plain range of bytes.
pub trait Flat {
    fn readable(&self, address: u64, bytes: usize) -> Option<&[u8]>;
    fn writable(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]>;
}

impl Flat for [u8] {
    #[inline(always)]
    fn readable(&self, address: u64, bytes: usize) -> Option<&[u8]> {
        self.get(address as usize..)?.get(..bytes)
    }

    #[inline(always)]
    fn writable(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        self.get_mut(address as usize..)?.get_mut(..bytes)
    }
}

impl Flat for AddressSpace {
    #[inline(always)]
    fn readable(&self, address: u64, bytes: usize) -> Option<&[u8]> {
        self.bytes(address, bytes as u64, Permissions::GPU_READ).ok()?.get(..bytes)
    }

    #[inline(always)]
    fn writable(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        self.bytes_mut(address, bytes as u64, Permissions::GPU_WRITE).ok()?.get_mut(..bytes)
    }
}

/// The address of each lane.
#[derive(Clone, Copy)]
pub struct Addresses<'a> {
    pub low: &'a Row,
    /// `None` when addresses are 32 bits wide, and wrap there.
    pub high: Option<&'a Row>,
    pub offset: i32,
}

impl Addresses<'_> {
    #[inline(always)]
    pub fn of(&self, lane: usize) -> u64 {
        match self.high {
            Some(high) => join(self.low[lane], high[lane]).wrapping_add_signed(self.offset.into()),
            None => self.low[lane].wrapping_add_signed(self.offset).into(),
        }
    }

    /// If the `lanes` of the half-warp at `base` are `STRIDE` bytes apart, the address that lane `base` would have.
    #[inline(always)]
    fn start<const STRIDE: usize>(&self, base: usize, lanes: Mask) -> Option<u64> {
        let first = first_lane(lanes) % HALF;
        let (address, low) = (self.of(base + first), self.low[base + first].checked_sub((first * STRIDE) as u32)?);
        low.checked_add((HALF * STRIDE) as u32)?;
        let (high, mut differences) = (self.high.unwrap_or(&Row::ZERO), 0);
        for lane in 0..HALF {
            let difference = self.low[base + lane] ^ low.wrapping_add((lane * STRIDE) as u32);
            differences |= (difference | high[base + lane] ^ high[base + first]) & ones(has_lane(lanes, lane));
        }
        (differences == 0).then_some(address.wrapping_sub((first * STRIDE) as u64))
    }
}

/// Word `word` of a little-endian value of `BYTES` bytes, zero-extended.
#[inline(always)]
pub fn word_of<const BYTES: usize>(value: &[u8], word: usize) -> u32 {
    let mut bytes = [0; 4];
    bytes[..BYTES.min(4)].copy_from_slice(&value[4 * word..][..BYTES.min(4)]);
    u32::from_le_bytes(bytes)
}

#[inline(always)]
fn set_word<const BYTES: usize>(value: &mut [u8], word: usize, new: u32) {
    value[4 * word..][..BYTES.min(4)].copy_from_slice(&new.to_le_bytes()[..BYTES.min(4)]);
}

#[inline(always)]
fn aligned<const BYTES: usize>(address: u64) -> Option<u64> {
    address.is_multiple_of(BYTES as u64).then_some(address)
}

/// Loads `BYTES` bytes, which fill `WORDS` registers, for each of `lanes`. Other lanes of `values` may be changed too.
#[inline(always)]
pub fn load<const BYTES: usize, const WORDS: usize>(
    memory: &(impl Flat + ?Sized),
    addresses: Addresses,
    lanes: Mask,
    values: &mut [Row; WORDS],
) -> Option<()> {
    for base in [0, HALF] {
        let lanes = lanes >> base & 0xffff;
        if lanes == 0 {
            continue;
        }
        if let Some(start) = addresses.start::<BYTES>(base, lanes)
            && let Some(block) = memory.readable(aligned::<BYTES>(start)?, HALF * BYTES)
        {
            for lane in 0..HALF {
                for (word, row) in values.iter_mut().enumerate() {
                    row[base + lane] = word_of::<BYTES>(&block[lane * BYTES..], word);
                }
            }
        } else if let Some(address) = addresses.start::<0>(base, lanes) {
            let value = memory.readable(aligned::<BYTES>(address)?, BYTES)?;
            for (word, row) in values.iter_mut().enumerate() {
                row[base..base + HALF].copy_from_slice(&[word_of::<BYTES>(value, word); HALF]);
            }
        } else {
            for lane in each_lane(lanes << base) {
                let value = memory.readable(aligned::<BYTES>(addresses.of(lane))?, BYTES)?;
                for (word, row) in values.iter_mut().enumerate() {
                    row[lane] = word_of::<BYTES>(value, word);
                }
            }
        }
    }
    Some(())
}

/// Stores `BYTES` bytes from `WORDS` registers for each of `lanes`. Of lanes with one address, the highest wins.
#[inline(always)]
pub fn store<const BYTES: usize, const WORDS: usize>(
    memory: &mut (impl Flat + ?Sized),
    addresses: Addresses,
    lanes: Mask,
    values: [&Row; WORDS],
) -> Option<()> {
    for base in [0, HALF] {
        let lanes = lanes >> base & 0xffff;
        if lanes == 0xffff
            && let Some(start) = addresses.start::<BYTES>(base, lanes)
        {
            let mut packed = [0; HALF * 16];
            for lane in 0..HALF {
                for (word, row) in values.iter().enumerate() {
                    set_word::<BYTES>(&mut packed[lane * BYTES..], word, row[base + lane]);
                }
            }
            memory.writable(aligned::<BYTES>(start)?, HALF * BYTES)?.copy_from_slice(&packed[..HALF * BYTES]);
        } else {
            for lane in each_lane(lanes << base) {
                let value = memory.writable(aligned::<BYTES>(addresses.of(lane))?, BYTES)?;
                for (word, row) in values.iter().enumerate() {
                    set_word::<BYTES>(value, word, row[lane]);
                }
            }
        }
    }
    Some(())
}
