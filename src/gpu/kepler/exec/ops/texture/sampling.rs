//! A warp's fetch from one texture: which texels it reads, from which levels, and how they are blended.

use fearless_simd::Simd;

use super::axis::{Axis, Span, WEIGHT_BITS, WEIGHT_ONE};
use super::filter::{self, Blend};
use super::reading::TexelReader;
use super::texel::{Component, Reading, Stored};
use crate::gpu::kepler::isa::Geometry;
use crate::gpu::kepler::state::{Mask, Row, Trap, each_lane, lanes_where};
use crate::gpu::kepler::texture::{AddressMode, CUBE_FACES, Filter, Image, Texture};

/// Red, green, blue and alpha: the bits of floats, or integers. Channels that the format lacks read as zero.
pub type Channels = [Row; 4];

/// Where in a texture each lane reads.
pub struct Places<'a> {
    /// Floats, except for `TLD`.
    pub coordinates: [&'a Row; 3],
    pub layer: &'a Row,
    /// In texels.
    pub offsets: &'a [Row; 3],
}

/// Each of its public methods sets `lanes` of the channels that it is given. They are inlined into the handler, because
/// rows that pass between code for different vector units stall the host.
pub struct Fetch<'a, S> {
    pub unit: S,
    pub texture: &'a Texture,
    pub geometry: Geometry,
    pub lanes: Mask,
    pub reader: TexelReader<'a>,
}

impl<S: Simd> Fetch<'_, S> {
    /// `TEX` and `TXD`: the filtered value at each lane's level of detail, which is only asked for if it matters.
    #[inline(always)]
    pub fn sample(&mut self, places: &Places, detail: &dyn Fn(usize) -> i32, out: &mut Channels) -> Result<(), Trap> {
        let Texture { levels, sampler } = self.texture;
        let (within, between) =
            (self.is_filtered(sampler.filter), self.is_filtered(sampler.level_filter) && levels.len() > 1);
        let mut level = Row::ZERO;
        if levels.len() > 1 {
            self.choose_levels(detail, between, &mut level);
        }
        if !within && !between {
            for (number, image) in levels.iter().enumerate() {
                let lanes = self.lanes & lanes_where(|lane| level[lane] == (number as u32) << WEIGHT_BITS);
                if lanes != 0 {
                    self.nearest(image, places, lanes, out)?;
                }
            }
            return Ok(());
        }
        let mut blends = [Blend::EMPTY; 4];
        for (number, image) in levels.iter().enumerate() {
            let distance = |lane: usize| level[lane].abs_diff((number as u32) << WEIGHT_BITS);
            let share = Row::from_fn(|lane| WEIGHT_ONE.saturating_sub(distance(lane)));
            let lanes = self.lanes & lanes_where(|lane| share[lane] != 0);
            if lanes != 0 {
                self.blend(image, places, within, &share, lanes, &mut blends)?;
            }
        }
        for index in 0..self.channels() {
            out[index].merge(self.lanes, &blends[index].finish(self.component(index)));
        }
        Ok(())
    }

    /// The commonest case of [`sample`](Self::sample): a filter in two dimensions, on a texture of one level. It reads the
    /// four `corners` and gives their weights, unless the fetch needs more than that.
    #[inline(always)]
    pub fn read_square(&mut self, [x, y]: [&Row; 2], corners: &mut [Stored; 4]) -> Option<[Row; 4]> {
        let ([image], true) = (&self.texture.levels[..], self.is_filtered(self.texture.sampler.filter)) else {
            return None;
        };
        let x = self.axis(image, 0).span(self.unit, x, &Row::ZERO, self.lanes);
        let y = self.axis(image, 1).span(self.unit, y, &Row::ZERO, self.lanes);
        let weights = filter::weights(&Row::splat(WEIGHT_ONE), &x.weight, &y.weight);
        self.read_at_once(image, [&x, &y], &Row::ZERO, &weights, self.lanes, corners).map(|()| weights)
    }

    #[inline(always)]
    fn is_filtered(&self, filter: Filter) -> bool {
        filter == Filter::Linear && self.component(0).reading != Reading::Integer
    }

    /// Each lane's level, which has a fraction if the fetch blends `between` two.
    #[inline(never)]
    fn choose_levels(&self, detail: &dyn Fn(usize) -> i32, between: bool, level: &mut Row) {
        let Texture { levels, sampler } = self.texture;
        let [least, most] = [sampler.min_level, sampler.max_level].map(fixed_level);
        let last = (levels.len() as i32 - 1) << WEIGHT_BITS;
        for lane in each_lane(self.lanes) {
            let exact = detail(lane).min(most).max(least).clamp(0, last) as u32;
            level[lane] = if between { exact } else { (exact + WEIGHT_ONE / 2) & !(WEIGHT_ONE - 1) };
        }
    }

    /// `TLD4`: one channel of the four texels that a filter would blend, anticlockwise from the lower left.
    #[inline(always)]
    pub fn gather(&mut self, places: &Places, channel: usize, out: &mut Channels) -> Result<(), Trap> {
        if channel >= self.channels() {
            return Ok(());
        }
        let (image, component) = (&self.texture.levels[0], self.component(channel));
        let [x, y, z] = &self.spans(image, places, true, self.lanes);
        let (mut stored, weights) = ([[Row::ZERO; 4]; 4], [Row::splat(WEIGHT_ONE), Row::ZERO, Row::ZERO, Row::ZERO]);
        for (row, (i, j)) in out.iter_mut().zip([(0, 1), (1, 1), (1, 0), (0, 0)]) {
            let indices = [&x.texels[i], &y.texels[j], &z.texels[0]];
            self.reader.read(image, indices, self.lanes, Some(&self.texture.sampler), &mut stored[0])?;
            let value = if component.reading == Reading::Fraction {
                // These pass through the filter, which widens them to 16 bits.
                let mut blend = Blend::EMPTY;
                blend.add(self.unit, component, &stored, &weights);
                blend.finish(component)
            } else {
                component.value(&stored[0])
            };
            row.merge(self.lanes, &value);
        }
        Ok(())
    }

    /// `TLD`: the texel at whole coordinates. Outside the texture that is zero, unless `clamp` is set.
    #[inline(always)]
    pub fn load(&mut self, places: &Places, level: &Row, clamp: bool, out: &mut Channels) -> Result<(), Trap> {
        let mode = if clamp { AddressMode::Clamp } else { AddressMode::Border };
        for (number, image) in self.texture.levels.iter().enumerate() {
            let lanes = self.lanes & lanes_where(|lane| level[lane] == number as u32);
            let mut indices = [Row::ZERO, Row::ZERO, self.slices(image, places)];
            for axis in 0..self.axes() {
                let (whole, offsets) = (places.coordinates[axis], &places.offsets[axis]);
                let moved = Row::from_fn(|lane| whole[lane].wrapping_add(offsets[lane]));
                indices[axis] = Axis { size: image.size()[axis], mode, normalized_bits: None }.resolve(&moved, lanes);
            }
            self.deliver(image, &indices, lanes, false, out)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn nearest(&mut self, image: &Image, places: &Places, lanes: Mask, out: &mut Channels) -> Result<(), Trap> {
        let mut indices = [Row::ZERO, Row::ZERO, self.slices(image, places)];
        for axis in 0..self.axes() {
            indices[axis] =
                self.axis(image, axis).nearest(self.unit, places.coordinates[axis], &places.offsets[axis], lanes);
        }
        self.deliver(image, &indices, lanes, true, out)
    }

    /// Returns texels unfiltered.
    #[inline(always)]
    fn deliver(
        &mut self,
        image: &Image,
        [x, y, z]: &[Row; 3],
        lanes: Mask,
        has_border: bool,
        out: &mut Channels,
    ) -> Result<(), Trap> {
        let mut stored = [Row::ZERO; 4];
        self.reader.read(image, [x, y, z], lanes, has_border.then_some(&self.texture.sampler), &mut stored)?;
        for index in 0..self.channels() {
            out[index].merge(lanes, &self.component(index).value(&stored));
        }
        Ok(())
    }

    /// Adds one level's `share`. The hardware blends four texels of one slice at a time.
    #[inline(always)]
    fn blend(
        &mut self,
        image: &Image,
        places: &Places,
        is_filtered: bool,
        share: &Row,
        lanes: Mask,
        blends: &mut [Blend; 4],
    ) -> Result<(), Trap> {
        let [x, y, z] = &self.spans(image, places, is_filtered, lanes);
        let ([behind, in_front], mut stored) =
            (filter::divide(share, &filter::complement(&z.weight)), [[Row::ZERO; 4]; 4]);
        for slice in 0..if self.axes() == 3 { 2 } else { 1 } {
            let weights = filter::weights([&in_front, &behind][slice], &x.weight, &y.weight);
            let corners = &mut stored[..if self.axes() == 1 { 2 } else { 4 }];
            if self.read_at_once(image, [x, y], &z.texels[slice], &weights, lanes, corners).is_none() {
                for corner in 0..4 {
                    if lanes & lanes_where(|lane| weights[corner][lane] != 0) != 0 {
                        let indices = [&x.texels[corner % 2], &y.texels[corner / 2], &z.texels[slice]];
                        self.reader.read(image, indices, lanes, Some(&self.texture.sampler), &mut stored[corner])?;
                    }
                }
            }
            for index in 0..self.channels() {
                blends[index].add(self.unit, self.component(index), &stored, &weights);
            }
        }
        Ok(())
    }

    /// As [`TexelReader::read_corners`].
    #[inline(always)]
    fn read_at_once(
        &mut self,
        image: &Image,
        [x, y]: [&Span; 2],
        z: &Row,
        weights: &[Row; 4],
        lanes: Mask,
        corners: &mut [Stored],
    ) -> Option<()> {
        // The cache is modelled by the first corner that any lane needs.
        let skips_first = self.reader.access.is_some() && lanes & lanes_where(|lane| weights[0][lane] != 0) == 0;
        if skips_first { None } else { self.reader.read_corners(image, [&x.texels, &y.texels], z, lanes, corners) }
    }

    #[inline(always)]
    fn spans(&self, image: &Image, places: &Places, is_filtered: bool, lanes: Mask) -> [Span; 3] {
        let mut spans = [Span::at(Row::ZERO), Span::at(Row::ZERO), Span::at(self.slices(image, places))];
        for index in 0..self.axes() {
            let (axis, coordinates, offsets) =
                (self.axis(image, index), places.coordinates[index], &places.offsets[index]);
            spans[index] = match is_filtered {
                true => axis.span(self.unit, coordinates, offsets, lanes),
                false => Span::at(axis.nearest(self.unit, coordinates, offsets, lanes)),
            };
        }
        spans
    }

    /// The layers, or the faces.
    #[inline(always)]
    fn slices(&self, image: &Image, places: &Places) -> Row {
        Row::from_fn(|lane| (places.layer[lane] & 0xffff).min(image.depth - 1))
    }

    #[inline(always)]
    fn axis(&self, image: &Image, index: usize) -> Axis {
        let (Texture { levels, sampler }, size) = (self.texture, image.size());
        let can_repeat = sampler.normalized_coordinates || is_cube(self.geometry);
        let mode = match sampler.address_modes[index] {
            AddressMode::Wrap | AddressMode::Mirror if !can_repeat => AddressMode::Clamp,
            mode => mode,
        };
        let bits = if size[0].max(size[1]) > 8192 { 22 } else { 21 };
        Axis { size: size[index], mode, normalized_bits: (can_repeat || levels.len() > 1).then_some(bits) }
    }

    #[inline(always)]
    fn axes(&self) -> usize {
        if is_cube(self.geometry) { 2 } else { self.geometry.coordinates() as usize }
    }

    #[inline(always)]
    fn channels(&self) -> usize {
        self.texture.levels[0].format.channels as usize
    }

    #[inline(always)]
    fn component(&self, index: usize) -> Component {
        Component::new(self.texture.levels[0].format, &self.texture.sampler, index)
    }
}

#[inline(always)]
pub fn is_cube(geometry: Geometry) -> bool {
    matches!(geometry, Geometry::Cube | Geometry::ArrayCube)
}

/// A level of detail in the fixed point of weights.
pub fn fixed_level(level: f32) -> i32 {
    (level.clamp(-64.0, 64.0) * WEIGHT_ONE as f32) as i32
}

/// The level of detail at which a step of one thread in x or in y moves by about a texel.
pub fn level_for(texture: &Texture, geometry: Geometry, gradients: [[f32; 3]; 2]) -> f32 {
    let image = &texture.levels[0];
    // A face spans from -1 to 1.
    let scales = if is_cube(geometry) { [image.width as f32 / 2.0; 3] } else { image.size().map(|size| size as f32) };
    let squared_length =
        |gradient: [f32; 3]| gradient.iter().zip(scales).map(|(d, scale)| (d * scale) * (d * scale)).sum::<f32>();
    libm::log2f(f32::max(squared_length(gradients[0]), squared_length(gradients[1]))) / 2.0
}

/// Turns directions and layers into places on faces, from 0 to 1, and the numbers of those faces in `image`.
pub fn onto_faces(image: &Image, places: &Places, lanes: Mask) -> [Row; 3] {
    let mut rows = [Row::ZERO; 3];
    for lane in each_lane(lanes) {
        let direction = places.coordinates.map(|row| f32::from_bits(row[lane]));
        let [x, y, z] = direction.map(|along| if along.is_nan() { 0.0 } else { along });
        let (axis, major, s, t) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
            (2, z, x * z.signum(), -y)
        } else if y.abs() >= x.abs() {
            (1, y, x, z * y.signum())
        } else {
            (0, x, -z * x.signum(), -y)
        };
        let on_face = |along: f32| ((along / major.abs().max(f32::MIN_POSITIVE) + 1.0) / 2.0).to_bits();
        let cube = (places.layer[lane] & 0xffff).min((image.depth / CUBE_FACES).saturating_sub(1));
        (rows[0][lane], rows[1][lane]) = (on_face(s), on_face(t));
        rows[2][lane] = cube * CUBE_FACES + 2 * axis + u32::from(major < 0.0);
    }
    rows
}
