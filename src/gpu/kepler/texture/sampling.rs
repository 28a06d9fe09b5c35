//! Texture fetches, by the formulas of the CUDA programming guide's appendix on texture fetching.

use super::{AddressMode, Filter, Image, Texel, Texture};
use crate::gpu::kepler::isa::Geometry;
use crate::mem::{AddressSpace, Permissions};

/// The hardware keeps the weights of a filter in fixed point, with eight fractional bits.
const WEIGHT_ONE: i64 = 256;
const CUBE_FACES: u32 = 6;

/// The address of a texel that is not in memory any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable(pub u64);

type Fetched = Result<Texel, Unreadable>;

/// A place in a texture.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// How many of the coordinates count.
    axes: usize,
    coordinates: [f32; 3],
    normalized: bool,
    /// The layer or the face.
    slice: u32,
    /// In texels.
    offsets: [i32; 3],
}

/// The two texels that a filter blends along one axis. `None` is the border.
#[derive(Clone, Copy)]
struct Span {
    texels: [Option<u32>; 2],
    /// Of the second.
    weight: i64,
}

/// One thread's fetch from a texture.
pub struct Fetch<'a> {
    texture: &'a Texture,
    space: &'a AddressSpace,
    geometry: Geometry,
    /// The address of the first texel that was read, by which the cache is modelled.
    pub first_address: Option<u64>,
}

impl<'a> Fetch<'a> {
    /// `texture` must have a level.
    pub fn new(texture: &'a Texture, space: &'a AddressSpace, geometry: Geometry) -> Self {
        Fetch { texture, space, geometry, first_address: None }
    }

    fn is_cube(&self) -> bool {
        matches!(self.geometry, Geometry::Cube | Geometry::ArrayCube)
    }

    pub fn position(&self, coordinates: [f32; 3], layer: u32, offsets: [i32; 3]) -> Position {
        let depth = self.texture.levels[0].depth;
        if self.is_cube() {
            let (face, [s, t]) = cube_face(coordinates);
            let slice = layer.min((depth / CUBE_FACES).saturating_sub(1)) * CUBE_FACES + face;
            return Position {
                axes: 2,
                coordinates: [s, t, 0.0],
                normalized: true,
                slice: slice.min(depth - 1),
                offsets,
            };
        }
        let (axes, normalized) = (self.geometry.coordinates() as usize, self.texture.sampler.normalized_coordinates);
        Position { axes, coordinates, normalized, slice: layer.min(depth - 1), offsets }
    }

    /// The level of detail at which a step of one thread in x or in y moves by about a texel.
    pub fn level_for(&self, gradients: [[f32; 3]; 2]) -> f32 {
        let image = &self.texture.levels[0];
        let scales = match self.texture.sampler.normalized_coordinates {
            // A face spans from -1 to 1.
            _ if self.is_cube() => [image.width as f32 / 2.0; 3],
            true => image.size().map(|size| size as f32),
            false => [1.0; 3],
        };
        let squared_length =
            |gradient: [f32; 3]| gradient.iter().zip(scales).map(|(d, scale)| (d * scale) * (d * scale)).sum::<f32>();
        libm::log2f(f32::max(squared_length(gradients[0]), squared_length(gradients[1]))) / 2.0
    }

    /// `TEX` and `TXD`: the filtered value at a level of detail.
    pub fn sample(&mut self, position: Position, level: f32) -> Fetched {
        let Texture { levels, sampler } = self.texture;
        if levels.len() == 1 {
            return self.sample_image(&levels[0], position);
        }
        let level = (level + sampler.level_bias).min(sampler.max_level).max(sampler.min_level);
        let level = fixed_point(level.into()).clamp(0, (levels.len() as i64 - 1) * WEIGHT_ONE);
        let (finer, weight) = ((level / WEIGHT_ONE) as usize, level % WEIGHT_ONE);
        if weight == 0 || self.effective(sampler.level_filter) == Filter::Point {
            return self.sample_image(&levels[finer + usize::from(2 * weight >= WEIGHT_ONE)], position);
        }
        let mut blend = Blend::default();
        blend.add(self.sample_image(&levels[finer], position)?, fraction(WEIGHT_ONE - weight));
        blend.add(self.sample_image(&levels[finer + 1], position)?, fraction(weight));
        Ok(blend.finish())
    }

    /// `TLD4`: one channel of the four texels that a filter would blend, anticlockwise from the lower left.
    pub fn gather(&mut self, position: Position, channel: usize) -> Fetched {
        let image = &self.texture.levels[0];
        let [x, y, z] = self.spans(image, position, Filter::Linear).map(|span| span.texels);
        let mut corner = |i: usize, j: usize| Ok(self.texel_or_border(image, [x[i], y[j], z[0]])?[channel]);
        Ok([corner(0, 1)?, corner(1, 1)?, corner(1, 0)?, corner(0, 0)?])
    }

    /// `TLD`: the texel at whole coordinates. Outside the texture that is zero, unless `clamp` is set.
    pub fn load(&mut self, coordinates: [i32; 3], layer: u32, level: u32, clamp: bool) -> Fetched {
        let Some(image) = self.texture.levels.get(level as usize) else { return Ok([0; 4]) };
        let mut place = coordinates.map(i64::from);
        if self.geometry.is_layered() {
            place[2] = layer.min(image.depth - 1).into();
        }
        let mode = if clamp { AddressMode::Clamp } else { AddressMode::Border };
        match std::array::from_fn(|axis| resolve(place[axis], image.size()[axis], mode)) {
            [Some(x), Some(y), Some(z)] => self.texel(image, [x, y, z]),
            _ => Ok([0; 4]),
        }
    }

    /// Integers are never filtered.
    fn effective(&self, filter: Filter) -> Filter {
        if self.texture.levels[0].format.yields_floats(&self.texture.sampler) { filter } else { Filter::Point }
    }

    fn sample_image(&mut self, image: &Image, position: Position) -> Fetched {
        let spans = self.spans(image, position, self.effective(self.texture.sampler.filter));
        if spans.iter().all(|span| span.weight == 0) {
            return self.texel_or_border(image, spans.map(|span| span.texels[0]));
        }
        let mut blend = Blend::default();
        for corner in 0..1 << position.axes {
            let side = |axis: usize| corner >> axis & 1;
            let along = |axis: usize| fraction([WEIGHT_ONE - spans[axis].weight, spans[axis].weight][side(axis)]);
            let weight = along(0) * along(1) * along(2);
            if weight != 0.0 {
                blend.add(
                    self.texel_or_border(image, std::array::from_fn(|axis| spans[axis].texels[side(axis)]))?,
                    weight,
                );
            }
        }
        Ok(blend.finish())
    }

    fn spans(&self, image: &Image, position: Position, filter: Filter) -> [Span; 3] {
        std::array::from_fn(|axis| {
            if axis >= position.axes {
                return Span { texels: [Some(if axis == 2 { position.slice } else { 0 }); 2], weight: 0 };
            }
            let size = image.size()[axis];
            let mode = match self.texture.sampler.address_modes[axis] {
                _ if self.is_cube() => AddressMode::Clamp,
                AddressMode::Wrap | AddressMode::Mirror if !position.normalized => AddressMode::Clamp,
                mode => mode,
            };
            let coordinate = position.coordinates[axis];
            let place = f64::from(if position.normalized { coordinate * size as f32 } else { coordinate });
            let (first, weight) = match filter {
                Filter::Point => (floor(place), 0),
                // Texels have their centres at the halves.
                Filter::Linear => {
                    let place = fixed_point(place - 0.5);
                    (place.div_euclid(WEIGHT_ONE), place.rem_euclid(WEIGHT_ONE))
                }
            };
            let first = first + i64::from(position.offsets[axis]);
            Span { texels: [first, first + 1].map(|index| resolve(index, size, mode)), weight }
        })
    }

    fn texel_or_border(&mut self, image: &Image, place: [Option<u32>; 3]) -> Fetched {
        match place {
            [Some(x), Some(y), Some(z)] => self.texel(image, [x, y, z]),
            _ => Ok(self.texture.sampler.border),
        }
    }

    fn texel(&mut self, image: &Image, place: [u32; 3]) -> Fetched {
        let ([x, y, z], bytes) = (place.map(u64::from), u64::from(image.format.texel_bytes()));
        let row = z * u64::from(image.height) + y;
        let address = image.address.wrapping_add(row.wrapping_mul(image.pitch)).wrapping_add(x * bytes);
        self.first_address.get_or_insert(address);
        let stored = self.space.bytes(address, bytes, Permissions::GPU_READ).map_err(|_| Unreadable(address))?;
        Ok(image.format.decode(stored, &self.texture.sampler))
    }
}

impl Image {
    pub fn size(&self) -> [u32; 3] {
        [self.width, self.height, self.depth]
    }
}

/// A weighted sum of texels, rounded once.
#[derive(Default)]
struct Blend([f64; 4]);

impl Blend {
    fn add(&mut self, texel: Texel, weight: f64) {
        self.0.iter_mut().zip(texel).for_each(|(sum, bits)| *sum += weight * f64::from(f32::from_bits(bits)));
    }

    fn finish(self) -> Texel {
        self.0.map(|sum| (sum as f32).to_bits())
    }
}

/// NaN gives 0, and what is far outside any texture stays in the range of safe arithmetic.
fn floor(value: f64) -> i64 {
    const FAR: f64 = (1u64 << 52) as f64;
    let value = value.clamp(-FAR, FAR);
    value as i64 - i64::from(value < (value as i64) as f64)
}

fn fixed_point(value: f64) -> i64 {
    floor(value * WEIGHT_ONE as f64 + 0.5)
}

fn fraction(weight: i64) -> f64 {
    weight as f64 / WEIGHT_ONE as f64
}

/// The texel that `index` stands for along an axis; `None` for the border.
fn resolve(index: i64, size: u32, mode: AddressMode) -> Option<u32> {
    let size = i64::from(size);
    let inside = match mode {
        _ if (0..size).contains(&index) => index,
        AddressMode::Border => return None,
        AddressMode::Clamp => index.clamp(0, size - 1),
        AddressMode::Wrap => index.rem_euclid(size),
        AddressMode::Mirror => index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)),
    };
    Some(inside as u32)
}

/// The face of a cube that a direction points at, and the place on it, from 0 to 1.
fn cube_face([x, y, z]: [f32; 3]) -> (u32, [f32; 2]) {
    let (axis, major, s, t) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (2, z, x * z.signum(), -y)
    } else if y.abs() >= x.abs() {
        (1, y, x, z * y.signum())
    } else {
        (0, x, -z * x.signum(), -y)
    };
    (2 * axis + u32::from(major < 0.0), [s, t].map(|along| (along / major.abs() + 1.0) / 2.0))
}
