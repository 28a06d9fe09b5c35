//! From the indices of texels to their bits in memory.

use super::axis::BORDER;
use super::texel::{self, Stored};
use crate::gpu::kepler::exec::context::GlobalMemory;
use crate::gpu::kepler::exec::memory::access::Access;
use crate::gpu::kepler::exec::memory::transaction::abandon;
use crate::gpu::kepler::state::{
    ALL_LANES, FaultKind, Mask, Row, Trap, WARP_SIZE, each_lane, first_lane, join, lanes_where, optimisation_barrier,
    split,
};
use crate::gpu::kepler::texture::{Image, Sampler};
use crate::mem::{AddressSpace, Permissions};
use crate::observe::{MemoryAccess, MemoryOperation, MemorySpace};

/// Testing all the pages between texels that are further apart would take longer than testing their own.
const WIDEST_SPAN: u32 = 4 << 20;

pub struct TexelReader<'a> {
    global: GlobalMemory<'a>,
    /// If the fetch is to be described, this is told the first texel that each lane reads, by which the cache is modelled.
    pub access: Option<&'a mut Access>,
}

impl<'a> TexelReader<'a> {
    #[inline(always)]
    pub fn new(global: &'a mut GlobalMemory, access: &'a mut Access) -> Self {
        Self { access: matches!(global, GlobalMemory::Deferred(_)).then_some(access), global: global.reborrow() }
    }

    /// Reads the texels with these indices. Outside the image they are the sampler's `border`, or else zero.
    #[inline(always)]
    pub fn read(
        &mut self,
        image: &Image,
        indices: [&Row; 3],
        lanes: Mask,
        border: Option<&Sampler>,
        stored: &mut Stored,
    ) -> Result<(), Trap> {
        let [x, y, z] = indices;
        let outside = lanes & lanes_where(|lane| x[lane].max(y[lane]).max(z[lane]) == BORDER);
        let inside = lanes & !outside;
        if inside != 0 {
            if let Some(access) = &mut self.access {
                describe(access, image, indices, inside);
            }
            if self.read_in_one_block(image, indices, inside, stored).is_none() {
                read_anywhere(&mut self.global, image, indices, inside, stored)?;
            }
        }
        if outside != 0 {
            let words = border.map_or([0; 4], |sampler| texel::border(image.format, sampler));
            for word in 0..words.len() {
                stored[word].merge(outside, &Row::splat(words[word]));
            }
        }
        Ok(())
    }

    /// Reads the texels at the first few corners of the squares that `x` and `y` span, row by row. It may overwrite other
    /// lanes. It gives up if a texel is outside the image, the image is unusual, or a trace is to list the texels.
    #[inline(always)]
    pub fn read_corners(
        &mut self,
        image: &Image,
        [x, y]: [&[Row; 2]; 2],
        z: &Row,
        lanes: Mask,
        stored: &mut [Stored],
    ) -> Option<()> {
        let layout = Layout::of(image).filter(|_| self.access.as_ref().is_none_or(|access| !access.lists_texels))?;
        let greatest = |lane: usize| x[0][lane].max(x[1][lane]).max(y[0][lane]).max(y[1][lane]).max(z[lane]);
        (lanes & lanes_where(|lane| greatest(lane) == BORDER) == 0).then_some(())?;
        // All the offsets come first, so that the host can overlap the loads of the four.
        let (rows, left) = ([layout.rows(&y[0], z), layout.rows(&y[1], z)], layout.columns(&x[0]));
        let firsts = [Layout::offsets(&rows[0], &left, lanes), Layout::offsets(&rows[1], &left, lanes)];
        let are_neighbours = lanes & lanes_where(|lane| x[1][lane] != x[0][lane].wrapping_add(1)) == 0;
        if !are_neighbours || layout.gather_pairs(self.global.space(), &firsts, stored).is_none() {
            let right = layout.columns(&x[1]);
            let offsets = [
                firsts[0],
                Layout::offsets(&rows[0], &right, lanes),
                firsts[1],
                Layout::offsets(&rows[1], &right, lanes),
            ];
            layout.gather(self.global.space(), &offsets[..stored.len()], stored)?;
        }
        if let Some(access) = &mut self.access {
            describe(access, image, [&x[0], &y[0], z], lanes);
        }
        Some(())
    }

    /// It may overwrite other lanes.
    #[inline(always)]
    fn read_in_one_block(&self, image: &Image, [x, y, z]: [&Row; 3], lanes: Mask, stored: &mut Stored) -> Option<()> {
        let layout = Layout::of(image)?;
        let offsets = Layout::offsets(&layout.rows(y, z), &layout.columns(x), lanes);
        layout.gather(self.global.space(), &[offsets], std::slice::from_mut(stored))
    }
}

/// An image whose texels are aligned, and whose addresses all have one upper word. Offsets are their lower words.
#[derive(Clone, Copy)]
struct Layout {
    start: [u32; 2],
    pitch: u32,
    height: u32,
    texel_bytes: u32,
}

impl Layout {
    #[inline(always)]
    fn of(image: &Image) -> Option<Self> {
        let (start, pitch, texel_bytes) = (split(image.address), image.pitch as u32, image.format.texel_bytes());
        start[0].checked_add(u32::try_from(image.extent()).ok()?)?;
        ((start[0] | pitch) & (texel_bytes - 1) == 0).then_some(Self {
            start,
            pitch,
            height: image.height,
            texel_bytes,
        })
    }

    #[inline(always)]
    fn rows(self, y: &Row, z: &Row) -> Row {
        Row::from_fn(|lane| z[lane].wrapping_mul(self.height).wrapping_add(y[lane]).wrapping_mul(self.pitch))
    }

    #[inline(always)]
    fn columns(self, x: &Row) -> Row {
        Row::from_fn(|lane| (x[lane] << self.texel_bytes.trailing_zeros()).wrapping_add(self.start[0]))
    }

    /// Other lanes repeat the first of `lanes`, which leaves the loop that loads them without a test.
    #[inline(always)]
    fn offsets(rows: &Row, columns: &Row, lanes: Mask) -> Row {
        let mut offsets = Row::from_fn(|lane| rows[lane].wrapping_add(columns[lane]));
        if lanes != ALL_LANES {
            let first = Row::splat(offsets[first_lane(lanes)]);
            offsets.merge(!lanes, &first);
        }
        offsets
    }

    #[inline(always)]
    fn gather(self, space: &AddressSpace, offsets: &[Row], stored: &mut [Stored]) -> Option<()> {
        let gather = match self.texel_bytes {
            1 => gather::<1>,
            2 => gather::<2>,
            4 => gather::<4>,
            8 => gather::<8>,
            _ => gather::<16>,
        };
        gather(space, join(0, self.start[1]), offsets, stored)
    }

    /// Reads the texel at each of two rows of offsets together with the one after it, if they are small and close together.
    /// A pair takes one load, and their pages one test.
    #[inline(always)]
    fn gather_pairs(self, space: &AddressSpace, offsets: &[Row; 2], stored: &mut [Stored]) -> Option<()> {
        let (mut least, mut greatest) = (u32::MAX, 0);
        for lane in 0..WARP_SIZE {
            least = least.min(offsets[0][lane].min(offsets[1][lane]));
            greatest = greatest.max(offsets[0][lane].max(offsets[1][lane]));
        }
        (self.texel_bytes <= 4 && greatest - least <= WIDEST_SPAN).then_some(())?;
        let block = space.reader(Permissions::GPU_READ).block(join(0, self.start[1]))?;
        let bytes = block.span(least.into()..u64::from(greatest) + size_of::<u64>() as u64)?;
        let (bits, mut pairs) = (8 * self.texel_bytes, [[0; WARP_SIZE]; 2]);
        let from_least = |row: usize| Row::from_fn(|lane| offsets[row][lane].wrapping_sub(least));
        load_pairs(bytes, &[from_least(0), from_least(1)], &mut pairs)?;
        for corner in 0..stored.len() {
            // Otherwise it is this loop that becomes vector code, with a scatter for each lane.
            let pairs = optimisation_barrier(&pairs[corner / 2 % 2]);
            let texel = |lane: usize| (pairs[lane] >> (bits * (corner as u32 % 2))) as u32;
            stored[corner][0] = Row::from_fn(|lane| texel(lane) & u32::MAX >> (32 - bits));
        }
        Some(())
    }
}

/// Out of line, the loads stay plain ones, which are quicker than the host's gathers.
#[inline(never)]
fn load_pairs(bytes: &[u8], offsets: &[Row; 2], pairs: &mut [[u64; WARP_SIZE]; 2]) -> Option<()> {
    let last = bytes.len().checked_sub(size_of::<u64>())?;
    for row in 0..2 {
        for lane in 0..WARP_SIZE {
            let offset = Some(offsets[row][lane] as usize).filter(|&offset| offset <= last)?;
            pairs[row][lane] = u64::from_le_bytes(*bytes[offset..].first_chunk()?);
        }
    }
    Some(())
}

#[inline(never)]
fn gather<const BYTES: usize>(space: &AddressSpace, base: u64, offsets: &[Row], stored: &mut [Stored]) -> Option<()> {
    let block = space.reader(Permissions::GPU_READ).block(base)?;
    for (offsets, stored) in offsets.iter().zip(stored) {
        for lane in 0..WARP_SIZE {
            // Masking lets the compiler see that the texel lies in one page.
            set_texel(stored, lane, block.aligned_bytes((offsets[lane] & !(BYTES as u32 - 1)).into(), BYTES)?);
        }
    }
    Some(())
}

#[inline(always)]
fn set_texel(stored: &mut Stored, lane: usize, texel: &[u8]) {
    let mut words = [0; 4];
    bytemuck::bytes_of_mut(&mut words)[..texel.len()].copy_from_slice(texel);
    for word in 0..texel.len().div_ceil(4) {
        stored[word][lane] = u32::from_le(words[word]);
    }
}

#[inline(always)]
fn address_of(image: &Image, [x, y, z]: [&Row; 3], lane: usize) -> u64 {
    let row = z[lane].wrapping_mul(image.height).wrapping_add(y[lane]);
    let in_row = x[lane].wrapping_mul(image.format.texel_bytes());
    image.address.wrapping_add(u64::from(row) * u64::from(image.pitch as u32)).wrapping_add(in_row.into())
}

#[inline(never)]
fn describe(access: &mut Access, image: &Image, [x, y, z]: [&Row; 3], lanes: Mask) {
    for lane in each_lane(lanes & !access.global) {
        let row = z[lane].wrapping_mul(image.height).wrapping_add(y[lane]);
        access.addresses[lane] = image.physical_address(row, x[lane].wrapping_mul(image.format.texel_bytes()));
    }
    access.global |= lanes;
    if access.lists_texels {
        let mut addresses = [0; WARP_SIZE];
        each_lane(lanes).for_each(|lane| addresses[lane] = address_of(image, [x, y, z], lane));
        let (space, operation, bytes) = (MemorySpace::Global, MemoryOperation::Load, image.format.texel_bytes() as u8);
        access.texels.push(MemoryAccess { space, operation, bytes, mask: lanes, addresses });
    }
}

#[cold]
fn read_anywhere(
    global: &mut GlobalMemory,
    image: &Image,
    indices: [&Row; 3],
    lanes: Mask,
    stored: &mut Stored,
) -> Result<(), Trap> {
    let bytes = image.format.texel_bytes() as u8;
    each_lane(lanes).try_for_each(|lane| {
        let address = address_of(image, indices, lane);
        if let GlobalMemory::Direct(view) = global
            && view.is_partial()
        {
            if lane == first_lane(lanes) {
                view.claim_ahead(&(address..address + 1), false, WIDEST_SPAN.into());
            }
            let texel = &mut [0; 16][..bytes.into()];
            view.read_in_transaction(address, texel).map_err(|conflict| abandon(view, conflict))?;
            set_texel(stored, lane, texel);
            return Ok(());
        }
        let texel = global.space().bytes(address, bytes.into(), Permissions::GPU_READ);
        let texel =
            texel.map_err(|_| Trap { lane, kind: FaultKind::IllegalAddress { verb: "read", bytes, address } })?;
        set_texel(stored, lane, &texel);
        Ok(())
    })
}
