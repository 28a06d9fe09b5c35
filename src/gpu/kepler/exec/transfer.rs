//! The fast path of loads and stores: each half-warp is moved as a block if its addresses are consecutive or equal.
//! Blocks that are 16 threads wide are common, and give each half its own row of a matrix.
//!
//! It gives up on anything unusual, a fault included. [`Access`](super::Access) then does the lanes that are left.

use std::marker::PhantomData;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::access::Operands;
use super::context::{Context, Flow, Global};
use super::lanes::{ALL_LANES, HALF, LANE_NUMBERS, Mask, Row, each_lane, first_lane, join, zeros};
use super::lowering::Inputs;
use super::simd::{Explicit, prefetch};
use crate::mem::{AddressSpace, Permissions};

/// Later warps mostly go on where this one stops, and the host's own prefetcher gives up at the end of a page.
const PREFETCH_BYTES: usize = 1024;
const WHOLE_HALF: Mask = 0xffff;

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
        self.at(self.low[lane], self.high.unwrap_or(&Row::ZERO)[lane])
    }

    /// The address of a lane whose registers hold these words.
    #[inline(always)]
    fn at(&self, low: u32, high: u32) -> u64 {
        let width = if self.high.is_some() { u64::MAX } else { u32::MAX.into() };
        join(low, high).wrapping_add_signed(self.offset.into()) & width
    }
}

/// What one lane moves, as it lies in memory, which is little-endian like the host. It fills `WORDS` registers.
pub trait Element<const WORDS: usize>: Pod {
    fn word(self, word: usize) -> u32;
    fn from_words(words: [u32; WORDS]) -> Self;
}

macro_rules! narrow_elements {
    ($($type:ty),+) => {$(
        impl Element<1> for $type {
            #[inline(always)]
            fn word(self, _: usize) -> u32 {
                i32::from(self) as u32
            }

            #[inline(always)]
            fn from_words([word]: [u32; 1]) -> Self {
                word as Self
            }
        }
    )+};
}

narrow_elements!(u8, i8, u16, i16);

impl<const WORDS: usize> Element<WORDS> for [u32; WORDS] {
    #[inline(always)]
    fn word(self, word: usize) -> u32 {
        self[word]
    }

    #[inline(always)]
    fn from_words(words: [u32; WORDS]) -> Self {
        words
    }
}

/// The `T` at `address`, which must be a multiple of `alignment`.
#[inline(always)]
fn read<T: Pod>(memory: &(impl Flat + ?Sized), address: u64, alignment: usize) -> Option<&T> {
    address.is_multiple_of(alignment as u64).then_some(())?;
    bytemuck::try_from_bytes(memory.readable(address, size_of::<T>())?).ok()
}

#[inline(always)]
fn write<T: Pod>(memory: &mut (impl Flat + ?Sized), address: u64, alignment: usize) -> Option<&mut T> {
    address.is_multiple_of(alignment as u64).then_some(())?;
    bytemuck::try_from_bytes_mut(memory.writable(address, size_of::<T>())?).ok()
}

/// The active lanes of one half of a warp.
#[derive(Clone, Copy)]
struct Half<S> {
    unit: S,
    index: usize,
    /// Bit `n` stands for lane `n` of this half.
    lanes: Mask,
}

impl<S: Simd> Half<S> {
    #[inline(always)]
    fn of(self, row: &Row) -> u32x16<S> {
        row.half(self.unit, self.index)
    }

    /// Its lanes, by their numbers in the warp.
    #[inline(always)]
    fn in_warp(self) -> Mask {
        self.lanes << (self.index * HALF)
    }

    /// If its lanes are `stride` bytes apart, the address that the first has or would have.
    #[inline(always)]
    fn start(self, addresses: Addresses, stride: usize) -> Option<u64> {
        let first = first_lane(self.in_warp());
        let low = addresses.low[first].checked_sub((first % HALF * stride) as u32)?;
        low.checked_add((HALF * stride) as u32)?;
        let steps = LANE_NUMBERS.half(self.unit, 0) * stride as u32;
        let (mut differences, mut high) = (self.of(addresses.low) ^ (steps + low), 0);
        if let Some(row) = addresses.high {
            high = row[first];
            differences |= self.of(row) ^ high;
        }
        (self.lanes & !zeros(differences) == 0).then_some(addresses.at(low, high))
    }

    /// Sets its active lanes of `row`.
    #[inline(always)]
    fn merge(self, row: &mut Row, mut new: u32x16<S>) {
        if self.lanes != WHOLE_HALF {
            let taken = self.of(&Row::from_mask(self.in_warp()));
            new = self.of(row) & !taken | new & taken;
        }
        new.store_array(&mut row.as_chunks_mut().0[self.index]);
    }
}

/// A load or, if `STORE`, a store of an `E` for each lane, in shared memory or else at generic addresses.
pub struct Transfer<E, const WORDS: usize, const STORE: bool, const SHARED: bool>(Operands, PhantomData<fn(E)>);

impl<E: Element<WORDS>, const WORDS: usize, const STORE: bool, const SHARED: bool> Explicit
    for Transfer<E, WORDS, STORE, SHARED>
{
    #[inline(always)]
    fn run<S: Simd>(&self, unit: S, context: &mut Context, lanes: Mask) -> Flow {
        if let Global::Deferred(_) = context.global {
            if !SHARED {
                return context.access_memory(&self.0, lanes);
            }
            context.describe(&self.0, lanes);
        }
        let half = |index: usize, lanes: Mask| Half { unit, index, lanes: lanes >> (index * HALF) & WHOLE_HALF };
        // The commonest case gets a copy of the code in which the lanes are a constant.
        let left = if size_of::<E>() == 4 && lanes == ALL_LANES {
            self.half(context, half(0, ALL_LANES)) | self.half(context, half(1, ALL_LANES))
        } else {
            let mut left = 0;
            for index in 0..2 {
                left |= self.half(context, half(index, lanes));
            }
            left
        };
        if left == 0 { Flow::Next } else { context.access_memory(&self.0, left) }
    }
}

impl<E: Element<WORDS>, const WORDS: usize, const STORE: bool, const SHARED: bool> Transfer<E, WORDS, STORE, SHARED> {
    pub fn new(operands: Operands) -> Self {
        Self(operands, PhantomData)
    }

    #[inline(always)]
    fn addresses<'a>(&self, rows: &'a [Row], uniforms: &'a [Row]) -> Addresses<'a> {
        let addresses = self.0.addresses(|source| source.row_of(rows, uniforms));
        Addresses { high: if SHARED { None } else { addresses.high }, ..addresses }
    }

    /// Gives the lanes that it could not do.
    #[inline(always)]
    fn half<S: Simd>(&self, context: &mut Context, half: Half<S>) -> Mask {
        let (rows, uniforms, shared) = (&mut *context.warp.rows, context.uniforms, &mut *context.block.shared.bytes);
        match &mut context.global {
            _ if half.lanes == 0 => 0,
            _ if SHARED && STORE => self.store(shared, half, rows, uniforms),
            _ if SHARED => self.load(shared, half, rows, uniforms),
            Global::Direct(space) if STORE => self.store(&mut **space, half, rows, uniforms),
            Global::Direct(space) => self.load(&**space, half, rows, uniforms),
            Global::Deferred(_) => half.in_warp(),
        }
    }

    #[inline(always)]
    fn load<S: Simd>(&self, memory: &(impl Flat + ?Sized), half: Half<S>, rows: &mut [Row], uniforms: &[Row]) -> Mask {
        let (bytes, targets, addresses) = (size_of::<E>(), &self.0.targets[..WORDS], self.addresses(rows, uniforms));
        if let Some(start) = half.start(addresses, bytes)
            && let Some(block) = read::<[E; HALF]>(memory, start, bytes)
        {
            if !SHARED {
                prefetch(block, PREFETCH_BYTES);
            }
            for (word, target) in targets.iter().enumerate() {
                let words = match bytemuck::try_cast_ref(block) {
                    Ok(words) => u32x16::load_array_ref(half.unit, words),
                    Err(_) => u32x16::from_fn(half.unit, |lane| block[lane].word(word)),
                };
                half.merge(&mut rows[target.index()], words);
            }
        } else if let Some(address) = half.start(addresses, 0)
            && let Some(&element) = read::<E>(memory, address, bytes)
        {
            for (word, target) in targets.iter().enumerate() {
                half.merge(&mut rows[target.index()], u32x16::splat(half.unit, element.word(word)));
            }
        } else {
            // A target may be an address register.
            let (low, high) = (*addresses.low, *addresses.high.unwrap_or(&Row::ZERO));
            let addresses = Addresses { low: &low, high: addresses.high.and(Some(&high)), offset: addresses.offset };
            for lane in each_lane(half.in_warp()) {
                let Some(element) = read::<E>(memory, addresses.at(low[lane], high[lane]), bytes) else {
                    return half.in_warp() >> lane << lane;
                };
                for (word, target) in targets.iter().enumerate() {
                    rows[target.index()][lane] = element.word(word);
                }
            }
        }
        0
    }

    /// Of lanes with one address, the highest wins.
    #[inline(always)]
    fn store<S: Simd>(&self, memory: &mut (impl Flat + ?Sized), half: Half<S>, rows: &[Row], uniforms: &[Row]) -> Mask {
        let (bytes, addresses) = (size_of::<E>(), self.addresses(rows, uniforms));
        let values = Inputs::with(|word| self.0.values[word].row_of(rows, uniforms));
        if half.lanes == WHOLE_HALF
            && let Some(start) = half.start(addresses, bytes)
            && let Some(cells) = write::<[E; HALF]>(memory, start, bytes)
        {
            if let Ok(words) = bytemuck::try_cast_mut(cells) {
                half.of(self.0.values[0].row_of(rows, uniforms)).store_array(words);
            } else {
                for (lane, cell) in cells.iter_mut().enumerate() {
                    *cell = E::from_words(values.lane(half.index * HALF + lane));
                }
            }
            return 0;
        }
        for lane in each_lane(half.in_warp()) {
            let Some(cell) = write(memory, addresses.of(lane), bytes) else { return half.in_warp() >> lane << lane };
            *cell = E::from_words(values.lane(lane));
        }
        0
    }
}
