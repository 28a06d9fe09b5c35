//! Moves the data of an access whose addresses are known to be allowed.

use iced_x86::Code::{self, *};

use super::Translator;
use crate::gpu::kepler::ir::MemoryAccess;
use crate::gpu::kepler::isa::{DataType, Register};
use crate::gpu::kepler::jit::host::{Action, Address, Class, LaneCopy, Op, Operand, Size, Unit, Value};
use crate::gpu::kepler::jit::runtime::homes;
use crate::gpu::kepler::jit::values::{Codes, Scalar, Truth, Word};
use crate::gpu::kepler::state::{ALL_LANES, Row, WARP_SIZE};

const LOAD: Codes = Codes(VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu32_zmm_k1z_zmmm512);
const STORE: Codes = Codes(VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu32_zmmm512_k1z_zmm);
const BROADCAST: Codes = Codes(VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32);
/// Lanes that lie within so many vectors are quicker to load whole and permute than to gather.
const MOST_VECTORS_PERMUTED: usize = 4;
/// How far each lane of a stream looks ahead, in bytes. The host's own prefetcher does not follow scattered accesses.
const STREAM_PREFETCH: u16 = 4096;
/// The lanes of the narrowest vector.
const FEWEST_LANES: usize = 8;

/// The host's address of each lane.
#[derive(Clone, Copy)]
pub enum Layout {
    Regular {
        start: Address,
        /// They are signed. All that lies between them may be read, unless the layout `is_exact`.
        offsets: Row,
        /// Whether a store may write back what it has read, in the lanes that do not execute it.
        may_rewrite: bool,
        /// Whether only the words of the executing lanes may be touched.
        is_exact: bool,
    },
    Scattered {
        base: Address,
        offsets: Word,
        /// Any aligned offset below this is allowed too.
        limit: Word,
    },
}

/// The words of one piece of each register that an access fills or empties.
type Words = [Value; 4];

/// Whether each of these lanes is `step` bytes beyond the last.
fn steps_by(offsets: &[u32], step: u32) -> bool {
    offsets.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step)
}

/// From the first byte of some lanes to beyond their last.
fn span(offsets: &[u32], bytes: u32) -> std::ops::Range<i64> {
    let offsets = offsets.iter().map(|&offset| i64::from(offset as i32));
    offsets.clone().min().unwrap_or(0)..offsets.max().unwrap_or(0) + i64::from(bytes)
}

/// Whether an access with this pattern can be quicker than one whose lanes are scattered.
pub fn is_worth_knowing(pattern: &Row, bytes: u32, writes: bool) -> bool {
    pattern.chunks(FEWEST_LANES).all(|offsets| {
        let span = span(offsets, bytes);
        let is_near = bytes >= 4 && span.end - span.start <= (4 * FEWEST_LANES * MOST_VECTORS_PERMUTED) as i64;
        steps_by(offsets, bytes) || !writes && (steps_by(offsets, 0) || is_near)
    })
}

impl Translator<'_> {
    fn load_vector(&mut self, codes: Codes, from: Address) -> Value {
        self.values.graph.load(Op::new(self.values.code(codes), &[Operand::Memory(from)]), Class::Vector)
    }

    fn load_masked(&mut self, from: Address, mask: Value) -> Value {
        let op = match self.values.unit() {
            Unit::Avx2 => Op::new(VEX_Vpmaskmovd_ymm_ymm_m256, &[Operand::register(mask), Operand::Memory(from)]),
            Unit::Avx512 => Op::new(LOAD.1, &[Operand::Memory(from)]).masked(mask),
        };
        self.values.graph.load(op, Class::Vector)
    }

    fn store_vector(&mut self, to: Address, vector: Value) {
        self.values.graph.store(Op::new(self.values.code(STORE), &[Operand::Memory(to), Operand::register(vector)]));
    }

    /// The address of the vector that is `n` beyond the one at `first`.
    fn nth_vector(&self, first: Address, n: usize) -> Address {
        first.plus((n * self.values.unit().bytes()) as i32)
    }

    fn each_piece<T: Copy>(&mut self, mut piece: impl FnMut(&mut Self, usize) -> T) -> [T; 4] {
        let mut pieces = [piece(self, 0); 4];
        (1..self.values.unit().pieces()).for_each(|n| pieces[n] = piece(self, n));
        pieces
    }

    pub(super) fn load_row(&mut self, from: Address) -> Word {
        Word::Vector(self.each_piece(|this, n| this.load_vector(LOAD, this.nth_vector(from, n))))
    }

    pub(super) fn store_row(&mut self, to: Address, word: Word) {
        let pieces = self.values.pieces(word);
        self.each_piece(|this, n| this.store_vector(this.nth_vector(to, n), pieces[n]));
    }

    /// The word of the first lane that executes the current instruction.
    pub(super) fn first_lane_of(&mut self, word: Word) -> Scalar {
        if let Some(uniform) = word.as_uniform() {
            return uniform;
        }
        let (lanes, pieces) = (self.active_bits(self.lanes), self.values.pieces(word));
        if matches!(lanes, Scalar::Constant(mask) if mask & 1 != 0) {
            let code = self.values.code(Codes(VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm));
            return Scalar::Value(
                self.values.graph.compute(Op::new(code, &[Operand::Register(pieces[0], Size::Xmm)]), Class::Word),
            );
        }
        self.store_row(homes::PICKED.into(), word);
        let lane = self.values.unary(Tzcnt_r32_rm32, lanes);
        let picked = Address::from(homes::PICKED).indexed(self.values.value(lane), 4);
        Scalar::Value(self.load_scalar(picked, DataType::B32))
    }

    fn load_scalar(&mut self, from: Address, data_type: DataType) -> Value {
        let code = match (data_type.bytes(), data_type.is_signed()) {
            (1, false) => Movzx_r32_rm8,
            (1, true) => Movsx_r32_rm8,
            (2, false) => Movzx_r32_rm16,
            (2, true) => Movsx_r32_rm16,
            _ => Mov_r32_rm32,
        };
        self.values.graph.load(Op::new(code, &[Operand::Memory(from)]), Class::Word)
    }

    pub(super) fn load(&mut self, layout: Layout, data_type: DataType, results: &[Register]) {
        let words = self.loaded_words(layout, data_type);
        results.iter().zip(words).for_each(|(&result, word)| self.set(result, word));
    }

    pub(super) fn loaded_words(&mut self, layout: Layout, data_type: DataType) -> [Word; 4] {
        match layout {
            Layout::Regular { start, is_exact: true, .. } => {
                let executing = self.executing();
                let masks = self.values.masks(executing);
                [Word::Vector(self.each_piece(|this, n| this.load_masked(this.nth_vector(start, n), masks[n]))); 4]
            }
            Layout::Regular { start, offsets, .. } => self.load_regular(start, &offsets, data_type),
            Layout::Scattered { base, offsets, .. } => self.load_scattered(base, offsets, data_type),
        }
    }

    fn load_regular(&mut self, start: Address, offsets: &Row, data_type: DataType) -> [Word; 4] {
        let (bytes, lanes) = (data_type.bytes(), self.values.unit().lanes());
        if *offsets == Row::ZERO {
            return self.load_uniform(start, data_type);
        }
        if offsets.chunks(lanes).all(|piece| steps_by(piece, 0) || steps_by(piece, bytes)) {
            return transposed(self.each_piece(|this, n| {
                let (offsets, from) = (&offsets[n * lanes..][..lanes], start.plus(offsets[n * lanes] as i32));
                match steps_by(offsets, 0) {
                    true => this.load_uniform(from, data_type).map(|word| this.values.pieces(word)[0]),
                    false => this.load_consecutive(from, data_type),
                }
            }));
        }
        let widest =
            offsets.chunks(lanes).map(|piece| span(piece, bytes)).map(|span| span.end - span.start).max().unwrap_or(0);
        let vectors = (widest as usize).div_ceil(self.values.unit().bytes());
        if bytes >= 4 && vectors <= MOST_VECTORS_PERMUTED {
            return self.load_and_permute(start, offsets, bytes, vectors);
        }
        let (base, offsets) = self.scattered(start, offsets);
        self.load_scattered(base, offsets, data_type)
    }

    /// Regular addresses as a base and offsets that are not negative.
    fn scattered(&mut self, start: Address, offsets: &Row) -> (Address, Word) {
        let least = span(&offsets[..], 0).start as i32;
        (start.plus(least), self.values.known(&Row::from_fn(|lane| offsets[lane].wrapping_sub(least as u32))))
    }

    fn load_uniform(&mut self, from: Address, data_type: DataType) -> [Word; 4] {
        let mut words = [Word::ZERO; 4];
        for (word, offset) in words.iter_mut().zip((0..data_type.bytes() as i32).step_by(4)) {
            let scalar = self.load_scalar(from.plus(offset), data_type);
            *word = Word::uniform(Scalar::Value(scalar));
            if data_type.bytes() >= 4 {
                let splat = self.load_vector(BROADCAST, from.plus(offset));
                self.values.with_splat(scalar, splat);
            }
        }
        words
    }

    /// One piece, whose elements lie side by side.
    fn load_consecutive(&mut self, from: Address, data_type: DataType) -> Words {
        let codes = match (data_type.bytes(), data_type.is_signed()) {
            (1, false) => Codes(VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128),
            (1, true) => Codes(VEX_Vpmovsxbd_ymm_xmmm64, EVEX_Vpmovsxbd_zmm_k1z_xmmm128),
            (2, false) => Codes(VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256),
            (2, true) => Codes(VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256),
            _ => LOAD,
        };
        let count = data_type.bytes().div_ceil(4) as usize;
        let mut words = [self.load_vector(codes, from); 4];
        (1..count).for_each(|n| words[n] = self.load_vector(codes, self.nth_vector(from, n)));
        for _ in 0..count.ilog2() {
            let mixed = words;
            for pair in 0..count / 2 {
                [words[pair], words[count / 2 + pair]] =
                    self.values.deinterleave([mixed[2 * pair], mixed[2 * pair + 1]]);
            }
        }
        words
    }

    fn load_and_permute(&mut self, start: Address, offsets: &Row, bytes: u32, vectors: usize) -> [Word; 4] {
        let (unit, end) = (self.values.unit(), span(&offsets[..], bytes).end);
        let lowest = |piece: usize| span(&offsets[piece * unit.lanes()..][..unit.lanes()], bytes).start;
        let sources = self.each_piece(|this, piece| {
            let load = |n: usize| {
                let from = lowest(piece) + (n * unit.bytes()) as i64;
                match (end - from).max(0) as usize / 4 {
                    words if words >= unit.lanes() => this.load_vector(LOAD, start.plus(from as i32)),
                    words => {
                        let mask = this.values.masks(Truth::Known((1 << words) - 1))[0];
                        this.load_masked(start.plus(from as i32), mask)
                    }
                }
            };
            std::array::from_fn::<_, MOST_VECTORS_PERMUTED, _>(load)
        });
        std::array::from_fn(|word| {
            let index =
                |lane: usize| (i64::from(offsets[lane] as i32) - lowest(lane / unit.lanes())) as u32 / 4 + word as u32;
            let indices = self.values.known(&Row::from_fn(index));
            if 4 * word < bytes as usize {
                self.values.permute(indices, vectors, |piece, n| sources[piece][n])
            } else {
                Word::ZERO
            }
        })
    }

    fn load_scattered(&mut self, base: Address, offsets: Word, data_type: DataType) -> [Word; 4] {
        let (bytes, lanes) = (data_type.bytes(), self.values.unit().lanes());
        if bytes != 4 || self.site.is_sparse() || self.site.is_streaming() {
            self.copy_lanes(base, offsets, bytes, false);
            let piece = |n: usize| homes::DATA.plus(n * lanes * bytes as usize).into();
            return transposed(self.each_piece(|this, n| this.load_consecutive(piece(n), data_type)));
        }
        let executing = self.executing();
        let (masks, offsets) = (self.values.masks(executing), self.values.pieces(offsets));
        let gather = |n: usize| Op::of(&[Operand::Memory(base.indexed(offsets[n], 1)), Operand::register(masks[n])]);
        [Word::Vector(self.each_piece(|this, n| this.values.graph.produce(Action::Gather, gather(n), Class::Vector)));
            4]
    }

    fn copy_lanes(&mut self, base: Address, offsets: Word, bytes: u32, stores: bool) {
        self.store_row(homes::OFFSETS.into(), offsets);
        let lanes = self.active_bits(self.lanes);
        let operands = [Operand::Memory(base), Operand::any(self.values.value(lanes))];
        let (is_whole, prefetch) =
            (lanes == Scalar::Constant(ALL_LANES), self.site.is_streaming().then_some(STREAM_PREFETCH));
        self.values
            .graph
            .perform(Action::CopyLanes(LaneCopy { bytes: bytes as u8, stores, is_whole, prefetch }), Op::of(&operands));
    }

    pub(super) fn store(&mut self, layout: Layout, access: &MemoryAccess) {
        let (bytes, lanes, executing) = (access.data_type.bytes(), self.values.unit().lanes(), self.executing());
        let words: Vec<_> = access.data.iter().map(|&input| self.input(input)).collect();
        let rows: Vec<_> = words.iter().map(|&word| self.values.pieces(word)).collect();
        let words_of = |piece: usize| -> Words { std::array::from_fn(|word| rows[word % rows.len()][piece]) };
        self.begin_side_effect();
        let (base, offsets) = match layout {
            Layout::Regular { start, offsets, may_rewrite, .. }
                if offsets.chunks(lanes).all(|piece| steps_by(piece, bytes))
                    && (bytes == 4 || executing == Truth::TRUE) =>
            {
                let masks = (executing != Truth::TRUE).then(|| self.values.masks(executing));
                for piece in 0..WARP_SIZE / lanes {
                    let to = start.plus(offsets[piece * lanes] as i32);
                    match masks {
                        Some(masks) => self.store_masked(to, rows[0][piece], masks[piece], may_rewrite),
                        None => self.store_consecutive(to, words_of(piece), bytes),
                    }
                }
                return;
            }
            Layout::Regular { start, offsets, .. } => self.scattered(start, &offsets),
            Layout::Scattered { base, offsets, .. } => (base, offsets),
        };
        for piece in 0..WARP_SIZE / lanes {
            self.store_consecutive(homes::DATA.plus(piece * lanes * bytes as usize).into(), words_of(piece), bytes);
        }
        self.copy_lanes(base, offsets, bytes, true);
    }

    /// A masked store is slow on some hosts, and on all a load has to wait until it is done.
    fn store_masked(&mut self, to: Address, vector: Value, mask: Value, may_rewrite: bool) {
        if may_rewrite {
            let old = self.load_vector(LOAD, to);
            let merged = self.values.blend(mask, vector, old);
            return self.store_vector(to, merged);
        }
        let (to, vector) = (Operand::Memory(to), Operand::register(vector));
        self.values.graph.store(match self.values.unit() {
            Unit::Avx2 => Op::new(VEX_Vpmaskmovd_m256_ymm_ymm, &[to, Operand::register(mask), vector]),
            Unit::Avx512 => Op::new(STORE.1, &[to, vector]).masked(mask),
        });
    }

    fn store_consecutive(&mut self, to: Address, mut words: Words, bytes: u32) {
        let narrow = |code: Code, from: Operand| Op::new(code, &[Operand::Memory(to), from]);
        let op = match (bytes, self.values.unit()) {
            (1, Unit::Avx512) => narrow(EVEX_Vpmovdb_xmmm128_k1z_zmm, Operand::register(words[0])),
            (2, Unit::Avx512) => narrow(EVEX_Vpmovdw_ymmm256_k1z_zmm, Operand::register(words[0])),
            (1, Unit::Avx2) => {
                narrow(VEX_Vmovq_xmmm64_xmm, Operand::Register(self.values.pack(words[0], 1), Size::Xmm))
            }
            (2, Unit::Avx2) => {
                narrow(VEX_Vmovdqu_xmmm128_xmm, Operand::Register(self.values.pack(words[0], 2), Size::Xmm))
            }
            _ => {
                let count = bytes as usize / 4;
                for _ in 0..count.ilog2() {
                    let apart = words;
                    for pair in 0..count / 2 {
                        [words[2 * pair], words[2 * pair + 1]] =
                            self.values.interleave([apart[pair], apart[count / 2 + pair]]);
                    }
                }
                return (0..count).for_each(|n| self.store_vector(self.nth_vector(to, n), words[n]));
            }
        };
        self.values.graph.store(op);
    }
}

/// From the words of each piece to the pieces of each word.
fn transposed(pieces: [Words; 4]) -> [Word; 4] {
    std::array::from_fn(|word| Word::Vector(pieces.map(|words| words[word])))
}
