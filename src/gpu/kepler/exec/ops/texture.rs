//! Texture instructions: they unpack each lane's arguments, and leave the fetch to [`texture`](crate::gpu::kepler::texture).

use crate::gpu::kepler::exec::access::AccessKind;
use crate::gpu::kepler::exec::context::{Context, Flow, Source, Target};
use crate::gpu::kepler::exec::fault::{FaultKind, Trap};
use crate::gpu::kepler::exec::lanes::{Mask, Row, WARP_SIZE, each_lane};
use crate::gpu::kepler::exec::lowering::{Lowered, Lowering};
use crate::gpu::kepler::isa::{
    Channel, DataType, Flag, Geometry, Lod, Modifier, Opcode, Query, TEXTURE_ARGUMENTS_IN_A, Value,
};
use crate::gpu::kepler::texture::{Fetch, MAX_HANDLE, Texel, Texture, Unreadable};

/// The position of the slot among the operands.
const SLOT: usize = 3;

/// Hands out the words of an instruction's arguments in order.
struct Arguments<'a> {
    op: &'a Lowering<'a>,
    taken: usize,
}

impl Arguments<'_> {
    /// The next word if the instruction has it; else zero.
    fn take_if(&mut self, present: bool) -> Source {
        if !present {
            return self.op.immediate(0);
        }
        let (index, in_a) = (self.taken, TEXTURE_ARGUMENTS_IN_A as usize);
        self.taken += 1;
        if index < in_a { self.op.source_word(1, index) } else { self.op.source_word(2, index - in_a) }
    }

    fn handle(&mut self) -> Source {
        if self.op.has(Flag::Bindless) {
            return self.take_if(true);
        }
        self.op.constant(0, 4 * self.op.operand(SLOT).integer().unwrap_or(0) as u16)
    }
}

/// A texture instruction that reads texels.
struct Fetching {
    opcode: Opcode,
    geometry: Geometry,
    lod: Lod,
    /// The level of detail follows from the coordinates of the other lanes in the quad.
    from_quad: bool,
    clamp: bool,
    channel: Channel,
    handle: Source,
    layer: Source,
    coordinates: [Source; 3],
    level: Source,
    offsets: Source,
    /// For each axis, its change along x and along y.
    gradients: [[Source; 2]; 3],
}

/// `TEX`, `TLD`, `TLD4` and `TXD`.
pub fn fetch(op: &Lowering) -> Lowered {
    let unsupported = [Flag::DepthCompare, Flag::Multisample, Flag::PerTexelOffset];
    if let Some(flag) = unsupported.into_iter().find(|&flag| op.has(flag)) {
        return op.refuse(&format!(".{}", flag.text()));
    }
    let (opcode, geometry, lod): (_, Geometry, _) = (op.instruction.opcode, op.modifier(), op.modifier());
    let (axes, has_gradients) = (geometry.coordinates() as usize, opcode == Opcode::Txd);
    let mut arguments = Arguments { op, taken: 0 };
    let handle = arguments.handle();
    // With gradients, the offsets are the upper half of the layer's word.
    let layer = arguments.take_if(geometry.is_layered() || has_gradients && op.has(Flag::Offset));
    let coordinates = std::array::from_fn(|axis| arguments.take_if(axis < axes));
    let level = arguments.take_if(!matches!(lod, Lod::Automatic | Lod::Zero));
    let offsets = if has_gradients && op.has(Flag::Offset) { layer } else { arguments.take_if(op.has(Flag::Offset)) };
    let gradients = std::array::from_fn(|axis| [(); 2].map(|()| arguments.take_if(has_gradients && axis < axes)));
    let (from_quad, clamp, channel) = (op.has(Flag::NoDivergence), op.has(Flag::Clamp), op.modifier());
    let fetching = Fetching {
        opcode,
        geometry,
        lod,
        from_quad,
        clamp,
        channel,
        handle,
        layer,
        coordinates,
        level,
        offsets,
        gradients,
    };
    let targets = channel_targets(op);
    Ok(Box::new(move |context, lanes| match fetching.run(context, lanes) {
        Ok(channels) => write_channels(context, &targets, lanes, &channels),
        Err(Trap { lane, kind }) => context.raise(lane, kind),
    }))
}

impl Fetching {
    fn run(&self, context: &mut Context, lanes: Mask) -> Result<[Row; 4], Trap> {
        let (mut channels, mut addresses, mut reading, mut texel_bytes) = ([Row::ZERO; 4], [0; WARP_SIZE], 0, 4);
        let mut last: Option<(u32, &Texture)> = None;
        for lane in each_lane(lanes) {
            let handle = context.read(self.handle)[lane];
            let texture = match last {
                Some((known, texture)) if known == handle => texture,
                _ => last.insert((handle, bound_texture(context, handle, lane)?)).1,
            };
            texel_bytes = texture.levels[0].format.texel_bytes() as u8;
            let mut fetch = Fetch::new(texture, context.global.space(), self.geometry);
            let texel = self.one_lane(context, &mut fetch, lane).map_err(|Unreadable(address)| Trap {
                lane,
                kind: FaultKind::IllegalAddress { verb: "read", bytes: texel_bytes, address },
            })?;
            channels.iter_mut().zip(texel).for_each(|(row, word)| row[lane] = word);
            addresses[lane] = fetch.first_address.unwrap_or(0);
            reading |= Mask::from(fetch.first_address.is_some()) << lane;
        }
        context.access.begin(AccessKind::Texture, DataType::B32, Default::default(), reading);
        (context.access.addresses, context.access.bytes, context.accessed) = (addresses, texel_bytes, true);
        Ok(channels)
    }

    fn one_lane(&self, context: &Context, fetch: &mut Fetch, lane: usize) -> Result<Texel, Unreadable> {
        let word = |source| context.read(source)[lane];
        let floats_of = |lane: usize| self.coordinates.map(|source| f32::from_bits(context.read(source)[lane]));
        let (layer, offsets) = (word(self.layer) & 0xffff, self.unpack_offsets(word(self.offsets)));
        if self.opcode == Opcode::Tld {
            let place = std::array::from_fn(|axis| (word(self.coordinates[axis]) as i32).wrapping_add(offsets[axis]));
            return fetch.load(place, layer, word(self.level), self.clamp);
        }
        let position = fetch.position(floats_of(lane), layer, offsets);
        let given = f32::from_bits(word(self.level));
        let level = match (self.opcode, self.lod) {
            (Opcode::Tld4, _) => return fetch.gather(position, self.channel as usize),
            (Opcode::Txd, _) => {
                fetch.level_for([0, 1].map(|side| self.gradients.map(|it| f32::from_bits(word(it[side])))))
            }
            (_, Lod::Automatic | Lod::Bias | Lod::BiasAnisotropic) if self.from_quad => {
                let [origin, right, below] = [0, 1, 2].map(|place| floats_of(lane & !3 | place));
                given + fetch.level_for([right, below].map(|it| std::array::from_fn(|axis| it[axis] - origin[axis])))
            }
            _ => given,
        };
        fetch.sample(position, level)
    }

    /// The signed offsets that `word` holds for the three axes.
    fn unpack_offsets(&self, word: u32) -> [i32; 3] {
        let (first, stride, width) = match self.opcode {
            Opcode::Tld4 => (0, 8, 6),
            Opcode::Txd => (16, 4, 4),
            _ => (0, 4, 4),
        };
        [0, 1, 2].map(|axis| (word << (32 - first - stride * axis - width)) as i32 >> (32 - width))
    }
}

/// `TXQ`: the size of one level, and the number of levels.
pub fn query(op: &Lowering) -> Lowered {
    if op.instruction.operands[2].value != Value::Keyword(Modifier::Query(Query::Dimension)) {
        return op.refuse(" of anything but dimensions");
    }
    let mut arguments = Arguments { op, taken: 0 };
    let (handle, level, targets) = (arguments.handle(), arguments.take_if(true), channel_targets(op));
    Ok(Box::new(move |context, lanes| {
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
    }))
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

/// The channels in the instruction's mask, each with its register.
fn channel_targets(op: &Lowering) -> Vec<(usize, Target)> {
    let channels = (0..4).filter(|channel| op.instruction.channel_mask() >> channel & 1 != 0);
    channels.enumerate().map(|(word, channel)| (channel, op.target_word(0, word))).collect()
}

fn write_channels(context: &mut Context, targets: &[(usize, Target)], lanes: Mask, channels: &[Row; 4]) -> Flow {
    targets.iter().for_each(|&(channel, target)| context.write(target, lanes, &channels[channel]));
    Flow::Next
}
