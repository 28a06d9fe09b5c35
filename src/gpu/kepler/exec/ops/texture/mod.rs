//! Texture operations. This file gathers each lane's arguments; the others fetch, for all the lanes at once.

mod axis;
mod filter;
mod reading;
mod sampling;
mod texel;

use fearless_simd::Simd;
use filter::Blend;
use reading::TexelReader;
use sampling::{Channels, Fetch, Places, fixed_level, is_cube, level_for, onto_faces};
use texel::Component;

use crate::gpu::kepler::exec::Access;
use crate::gpu::kepler::exec::compiler::Compiler;
use crate::gpu::kepler::exec::context::Context;
use crate::gpu::kepler::exec::handler::{Handler, VectorHandler};
use crate::gpu::kepler::ir::{AccessKind, FetchKind, Input, TextureFetch};
use crate::gpu::kepler::isa::{DataType, Geometry, Lod, Register};
use crate::gpu::kepler::state::{FaultKind, Flow, Mask, Row, Source, Target, Trap, each_lane, first_lane, lanes_where};
use crate::gpu::kepler::texture::{Filter, MAX_HANDLE, Texture};

/// A [`TextureFetch`] whose inputs have been located.
struct Fetching {
    kind: FetchKind,
    geometry: Geometry,
    lod: Lod,
    from_quad: bool,
    clamp: bool,
    handle: Source,
    layer: Source,
    coordinates: [Source; 3],
    level: Source,
    offsets: Option<Source>,
    /// For each axis, its change along x and along y.
    gradients: [[Source; 2]; 3],
    targets: Vec<(usize, Target)>,
}

pub fn fetch(compiler: &Compiler, fetch: &TextureFetch) -> Handler {
    let fetching = Fetching {
        kind: fetch.kind,
        geometry: fetch.geometry,
        lod: fetch.lod,
        from_quad: fetch.from_quad,
        clamp: fetch.clamp,
        handle: compiler.source(fetch.handle),
        layer: compiler.source(fetch.layer),
        coordinates: compiler.sources(fetch.coordinates),
        level: compiler.source(fetch.level),
        offsets: fetch.offsets.map(|offsets| compiler.source(offsets)),
        gradients: fetch.gradients.map(|axis| compiler.sources(axis)),
        targets: channel_targets(compiler, &fetch.results),
    };
    if fetch.kind != FetchKind::Filtered || fetch.geometry != Geometry::D2 || fetch.offsets.is_some() {
        return compiler.simd.explicit(fetching);
    }
    let (Fetching { handle, coordinates: [x, y, _], .. }, targets) = (&fetching, fetching.targets.clone());
    let (handle, coordinates) = (*handle, [*x, *y]);
    compiler.simd.explicit(Bilinear { handle, coordinates, targets, general: compiler.simd.explicit(fetching) })
}

/// A plain `tex2D`. Most are filtered, and have one texture of one level for the whole warp; the rest take the `general` way.
struct Bilinear {
    handle: Source,
    coordinates: [Source; 2],
    targets: Vec<(usize, Target)>,
    general: Handler,
}

impl VectorHandler for Bilinear {
    #[inline(always)]
    fn run<S: Simd>(&self, unit: S, context: &mut Context, lanes: Mask) -> Flow {
        match self.attempt(unit, context, lanes) {
            Some(()) => Flow::Next,
            None => self.general.run(&mut context.reborrow(), lanes),
        }
    }
}

impl Bilinear {
    #[inline(always)]
    fn attempt<S: Simd>(&self, unit: S, context: &mut Context, lanes: Mask) -> Option<()> {
        let (texture, alike) = first_texture(context, self.handle, lanes).ok()?;
        (alike == lanes && texture.sampler.filter == Filter::Linear).then_some(())?;
        begin_access(context.access);
        let (rows, format) = (&*context.warp.rows, texture.levels[0].format);
        context.access.bytes = format.texel_bytes() as u8;
        let coordinates =
            [self.coordinates[0].row_of(rows, context.uniforms), self.coordinates[1].row_of(rows, context.uniforms)];
        let (reader, mut corners) = (TexelReader::new(&mut context.global, context.access), [[Row::ZERO; 4]; 4]);
        let weights =
            Fetch { unit, texture, geometry: Geometry::D2, lanes, reader }.read_square(coordinates, &mut corners)?;
        for &(channel, target) in &self.targets {
            if channel < format.channels as usize {
                let (component, mut blend) = (Component::new(format, &texture.sampler, channel), Blend::EMPTY);
                blend.add(unit, component, &corners, &weights);
                context.write(target, lanes, &blend.finish(component));
            } else {
                context.write(target, lanes, &Row::ZERO);
            }
        }
        Some(())
    }
}

#[inline(always)]
fn begin_access(access: &mut Access) {
    access.begin(AccessKind::Texture, DataType::B32, Default::default(), 0);
    access.texels.clear();
}

/// The texture of the first of `lanes`, and all of them that have it.
#[inline(always)]
fn first_texture<'a>(context: &Context<'a>, handle: Source, lanes: Mask) -> Result<(&'a Texture, Mask), Trap> {
    let (handles, first) = (context.read(handle), first_lane(lanes));
    Ok((bound_texture(context, handles[first], first)?, lanes & lanes_where(|lane| handles[lane] == handles[first])))
}

impl VectorHandler for Fetching {
    #[inline(always)]
    fn run<S: Simd>(&self, unit: S, context: &mut Context, lanes: Mask) -> Flow {
        let mut channels = [Row::ZERO; 4];
        match self.fetch(unit, context, lanes, &mut channels) {
            Ok(()) => write_channels(context, &self.targets, lanes, &channels),
            Err(Trap { lane, kind }) => context.raise(lane, kind),
        }
    }
}

impl Fetching {
    /// Serves the lanes that have the same texture together.
    #[inline(always)]
    fn fetch<S: Simd>(
        &self,
        unit: S,
        context: &mut Context,
        mut left: Mask,
        channels: &mut Channels,
    ) -> Result<(), Trap> {
        begin_access(context.access);
        while left != 0 {
            let (texture, lanes) = first_texture(context, self.handle, left)?;
            context.access.bytes = texture.levels[0].format.texel_bytes() as u8;
            self.fetch_from(unit, context, texture, lanes, channels)?;
            left &= !lanes;
        }
        Ok(())
    }

    #[inline(always)]
    fn fetch_from<S: Simd>(
        &self,
        unit: S,
        context: &mut Context,
        texture: &Texture,
        lanes: Mask,
        out: &mut Channels,
    ) -> Result<(), Trap> {
        let (rows, uniforms) = (&*context.warp.rows, context.uniforms);
        let read = |source: Source| source.row_of(rows, uniforms);
        let (unpacked, faces);
        let [x, y, z] = self.coordinates;
        let mut places =
            Places { coordinates: [read(x), read(y), read(z)], layer: read(self.layer), offsets: &[Row::ZERO; 3] };
        if let Some(packed) = self.offsets {
            unpacked = self.unpack_offsets(read(packed));
            places.offsets = &unpacked;
        }
        if is_cube(self.geometry) {
            faces = onto_faces(&texture.levels[0], &places, lanes);
            (places.coordinates, places.layer) = (faces.each_ref(), &faces[2]);
        }
        let reader = TexelReader::new(&mut context.global, context.access);
        let mut fetch = Fetch { unit, texture, geometry: self.geometry, lanes, reader };
        match self.kind {
            FetchKind::Unfiltered => fetch.load(&places, read(self.level), self.clamp, out),
            FetchKind::Gather(channel) => fetch.gather(&places, channel as usize, out),
            _ => fetch.sample(&places, &|lane| self.detail(texture, |source, lane| read(source)[lane], lane), out),
        }
    }

    /// One lane's level of detail.
    fn detail(&self, texture: &Texture, word: impl Fn(Source, usize) -> u32, lane: usize) -> i32 {
        let float = |source, lane| f32::from_bits(word(source, lane));
        let given = float(self.level, lane);
        let level = match self.lod {
            _ if self.kind == FetchKind::WithGradients => {
                level_for(texture, self.geometry, [0, 1].map(|side| self.gradients.map(|it| float(it[side], lane))))
            }
            Lod::Automatic | Lod::Bias | Lod::BiasAnisotropic if self.from_quad => {
                let change =
                    |place: usize| self.coordinates.map(|it| float(it, lane & !3 | place) - float(it, lane & !3));
                given + level_for(texture, self.geometry, [change(1), change(2)])
            }
            // A fetch that names no level is not biased.
            Lod::Automatic | Lod::Zero => return 0,
            _ => given,
        };
        fixed_level(level) + fixed_level(texture.sampler.level_bias)
    }

    /// The signed offsets that each lane's word holds for the three axes.
    fn unpack_offsets(&self, words: &Row) -> [Row; 3] {
        let (first, stride, width) = match self.kind {
            FetchKind::Gather(_) => (0, 8, 6),
            FetchKind::WithGradients => (16, 4, 4),
            _ => (0, 4, 4),
        };
        let offset =
            |word: u32, axis: u32| ((word << (32 - first - stride * axis - width)) as i32 >> (32 - width)) as u32;
        [0, 1, 2].map(|axis| Row::from_fn(|lane| offset(words[lane], axis)))
    }
}

pub fn size(compiler: &Compiler, results: &[(usize, Register)], handle: Input, level: Input) -> Handler {
    let ([handle, level], targets) = (compiler.sources([handle, level]), channel_targets(compiler, results));
    Handler::new(move |context, lanes| {
        let mut channels = [Row::ZERO; 4];
        for lane in each_lane(lanes) {
            let levels = match bound_texture(context, context.read(handle)[lane], lane) {
                Ok(texture) => &texture.levels,
                Err(Trap { lane, kind }) => return context.raise(lane, kind),
            };
            let [width, height, depth] = levels.get(context.read(level)[lane] as usize).map_or([0; 3], |it| it.size());
            channels
                .iter_mut()
                .zip([width, height, depth, levels.len() as u32])
                .for_each(|(row, word)| row[lane] = word);
        }
        write_channels(context, &targets, lanes, &channels)
    })
}

fn bound_texture<'a>(context: &Context<'a>, handle: u32, lane: usize) -> Result<&'a Texture, Trap> {
    // The bits above name a sampler, which CUDA always pairs with its texture.
    let handle = handle & MAX_HANDLE;
    let texture = context.grid.launch.textures.textures.get(&handle).filter(|texture| !texture.levels.is_empty());
    texture.ok_or_else(|| {
        let references = &context.grid.launch.kernel.module().image().references;
        let why = match references.iter().find(|reference| reference.handle == handle) {
            Some(reference) => format!("the texture reference {} is not bound", reference.name),
            None => format!("{handle:#x} is not a texture object"),
        };
        Trap { lane, kind: FaultKind::Image(why) }
    })
}

fn channel_targets(compiler: &Compiler, results: &[(usize, Register)]) -> Vec<(usize, Target)> {
    results.iter().map(|&(channel, register)| (channel, compiler.target(register))).collect()
}

#[inline(always)]
fn write_channels(context: &mut Context, targets: &[(usize, Target)], lanes: Mask, channels: &Channels) -> Flow {
    for &(channel, target) in targets {
        context.write(target, lanes, &channels[channel]);
    }
    Flow::Next
}
