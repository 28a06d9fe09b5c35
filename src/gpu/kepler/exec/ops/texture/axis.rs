//! From the lanes' coordinates along one axis of a texture to their texels, in the hardware's fixed point.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

use crate::gpu::kepler::ir::ROUNDER;
use crate::gpu::kepler::state::{Mask, Row, each_lane, lanes_where, ones, optimisation_barrier};
use crate::gpu::kepler::texture::AddressMode;

/// The weights of a filter have eight fractional bits.
pub const WEIGHT_BITS: u32 = 8;
pub const WEIGHT_ONE: u32 = 1 << WEIGHT_BITS;
/// In place of a texel's index: the border.
pub const BORDER: u32 = u32::MAX;
/// Positions have one more bit than weights, to round by.
const POSITION_BITS: u32 = WEIGHT_BITS + 1;
/// A position this far out, in texels, is outside every texture.
const FAR: f64 = (1 << 20) as f64;

#[derive(Clone, Copy)]
pub struct Axis {
    pub size: u32,
    pub mode: AddressMode,
    /// The fractional bits that are kept of a coordinate, if it is normalised.
    pub normalized_bits: Option<u32>,
}

/// The two texels that a filter blends along one axis.
pub struct Span {
    pub texels: [Row; 2],
    /// Of the second.
    pub weight: Row,
}

impl Span {
    /// For an axis that is not filtered.
    #[inline(always)]
    pub fn at(texel: Row) -> Self {
        Self { texels: [texel; 2], weight: Row::ZERO }
    }
}

impl Axis {
    /// The texels in which the coordinates lie, moved by `offsets`.
    #[inline(always)]
    pub fn nearest<S: Simd>(self, unit: S, coordinates: &Row, offsets: &Row, lanes: Mask) -> Row {
        let positions = self.positions(unit, coordinates);
        let index = |lane: usize| (positions[lane] as i32 >> POSITION_BITS) as u32;
        self.resolve(&Row::from_fn(|lane| index(lane).wrapping_add(offsets[lane])), lanes)
    }

    /// The texels between whose centres the coordinates lie.
    #[inline(always)]
    pub fn span<S: Simd>(self, unit: S, coordinates: &Row, offsets: &Row, lanes: Mask) -> Span {
        let positions = self.positions(unit, coordinates);
        // Texels have their centres at the halves.
        let from_centre = |lane: usize| (positions[lane] as i32).wrapping_add(1 - WEIGHT_ONE as i32) >> 1;
        let first = Row::from_fn(|lane| ((from_centre(lane) >> WEIGHT_BITS) as u32).wrapping_add(offsets[lane]));
        let second = Row::from_fn(|lane| first[lane].wrapping_add(1));
        let texels = [self.resolve(&first, lanes), self.resolve(&second, lanes)];
        let mut weight = Row::from_fn(|lane| from_centre(lane) as u32 % WEIGHT_ONE);
        if self.mode == AddressMode::Clamp {
            weight = Row::from_fn(|lane| weight[lane] & ones(texels[0][lane] != texels[1][lane]));
        }
        Span { texels, weight }
    }

    /// Applies the address mode to whole coordinates.
    #[inline(always)]
    pub fn resolve(self, indices: &Row, lanes: Mask) -> Row {
        let size = self.size as i32;
        match self.mode {
            AddressMode::Clamp => Row::from_fn(|lane| (indices[lane] as i32).min(size - 1).max(0) as u32),
            AddressMode::Border => Row::from_fn(|lane| indices[lane] | ones(indices[lane] >= self.size)),
            AddressMode::Wrap | AddressMode::Mirror => {
                let (period, mut inside) = (self.period() as i32 * size, *indices);
                for lane in each_lane(lanes & lanes_where(|lane| indices[lane] >= self.size)) {
                    let index = (indices[lane] as i32).rem_euclid(period);
                    inside[lane] = if index < size { index } else { period - 1 - index } as u32;
                }
                *optimisation_barrier(&inside)
            }
        }
    }

    /// After how many widths a texture that repeats does so.
    #[inline(always)]
    fn period(self) -> f64 {
        if self.mode == AddressMode::Mirror { 2.0 } else { 1.0 }
    }

    /// The coordinates in texels, as signed fixed-point numbers that are rounded down.
    #[inline(always)]
    fn positions<S: Simd>(self, unit: S, coordinates: &Row) -> Row {
        // A NaN counts as zero, and so does a denormal.
        let number = |lane: usize| {
            let value = f32::from_bits(coordinates[lane]);
            f64::from(if value.abs() >= f32::MIN_POSITIVE { value } else { 0.0 })
        };
        let Some(bits) = self.normalized_bits else {
            return Row::from_halves(unscaled(coordinates.half(unit, 0)), unscaled(coordinates.half(unit, 1)));
        };
        let (steps, size) = (f64::from(1 << bits), f64::from(self.size));
        let in_texels = |fraction: f64| position((fraction * steps).floor() * (size / steps));
        if matches!(self.mode, AddressMode::Clamp | AddressMode::Border) {
            return Row::from_fn(|lane| in_texels(number(lane)));
        }
        let (period, frequency) = (self.period(), 1.0 / self.period());
        Row::from_fn(|lane| {
            let whole = (number(lane).clamp(f32::MIN.into(), f32::MAX.into()) * steps).floor() * (1.0 / steps);
            in_texels(whole - (whole * frequency).floor() * period)
        })
    }
}

/// The positions of coordinates that count texels already. Every step is exact in single precision.
#[inline(always)]
fn unscaled<S: Simd>(coordinates: u32x16<S>) -> u32x16<S> {
    let texels: f32x16<S> = coordinates.bitcast();
    let texels = texels.abs().simd_ge(f32::MIN_POSITIVE).select(texels, f32x16::splat(texels.simd, 0.0));
    (texels.max(-FAR as f32).min(FAR as f32) * (1 << POSITION_BITS) as f32).floor().to_int::<i32x16<S>>().bitcast()
}

#[inline(always)]
fn position(texels: f64) -> u32 {
    // A cast would not become vector code.
    ((texels.clamp(-FAR, FAR) * f64::from(1 << POSITION_BITS)).floor() + ROUNDER).to_bits() as u32
}
