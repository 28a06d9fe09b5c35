//! What a search can ask a chunk's [sieve](super::sieve), and the keys that each event puts there.

use super::x86::register_code;
use crate::observe::{Effects, Event, GpuInstruction, MemoryOperation, MemorySpace};
use crate::trace::touch::{self, Cover, Span, Use};
use crate::trace::{Launch, each_lane, even_step, widened};

/// Memory and code are noted by pages and by sectors, of 2 to the power of so many bytes.
pub const PAGE_SHIFT: u32 = 12;
pub const SECTOR_SHIFT: u32 = 5;
/// A longer run of bytes, such as a copy's, is noted as a span and not by its sectors.
const MOST_KEYED_BYTES: u64 = 512;
/// Lanes whose values step evenly are noted by ranges of 128 multiples of 2 to the power of one of these.
pub const SCALES: [u32; 4] = [0, 4, 8, 12];
const RANGE_SHIFT: u32 = 7;

/// Something that an event of a chunk did.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// Touched the page or the sector with this number. With no use, it ran an instruction there.
    Page(Option<Use>, u64),
    Sector(Option<Use>, u64),
    /// Had this word as a result, as data, or as an address in shared, local or constant memory.
    Value(u32),
    /// Had some of the words that differ from this one only in the seven bits from `scale` up.
    NearValue {
        word: u32,
        scale: u32,
    },
    /// Wrote to a register in some warp of this block.
    Register {
        block: u64,
        register: u8,
    },
    Predicate {
        block: u64,
        predicate: u8,
    },
    /// Wrote to the 128 bytes of shared memory, or the 16 of local memory, that hold this offset.
    Shared {
        block: u64,
        offset: u64,
    },
    Local {
        block: u64,
        offset: u64,
    },
    HostRegister {
        thread: u32,
        name: &'a str,
    },
}

impl Key<'_> {
    /// This is a part of the format.
    #[inline(always)]
    pub(super) fn hash(self) -> u64 {
        let of_use = |used: Option<Use>| used.map_or(0, |used| 1 + used as u64);
        let (tag, number, detail): (u64, u64, u64) = match self {
            Self::Page(used, page) => (0, page, of_use(used)),
            Self::Sector(used, sector) => (1, sector, of_use(used)),
            Self::Value(word) => (2, word.into(), 0),
            Self::NearValue { word, scale } => (3, (word & !(((1 << RANGE_SHIFT) - 1) << scale)).into(), scale.into()),
            Self::Register { block, register } => (4, block, register.into()),
            Self::Predicate { block, predicate } => (5, block, predicate.into()),
            Self::Shared { block, offset } => (6, block, offset >> 7),
            Self::Local { block, offset } => (7, block, offset >> 4),
            Self::HostRegister { thread, name } => (8, thread.into(), register_code(name).into()),
        };
        // SplitMix64's finaliser.
        let mut bits = number.wrapping_add((detail << 4 | tag).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }
}

/// What a chunk's summary has of its keys: the memory that they lie in, and what is too long or too rare for one.
#[derive(Clone, Debug, Default)]
pub struct Touched {
    pub all: Cover,
    /// The runs that are too long for keys.
    pub bulk_reads: Cover,
    pub bulk_writes: Cover,
    /// A bit for each of the [`SCALES`] that a key has.
    pub scales: u16,
}

/// Gathers the hashes of one chunk's keys.
pub struct Keys {
    hashes: Vec<u64>,
    /// Recent ones, by their low bits. That keeps out most repeats, which would only make the sieve larger.
    recent: Box<[u64; Self::RECENT]>,
}

impl Default for Keys {
    fn default() -> Self {
        let recent = vec![0; Self::RECENT].try_into().expect("it has that length");
        let mut keys = Self { hashes: Vec::new(), recent };
        keys.forget_recent();
        keys
    }
}

impl Keys {
    const RECENT: usize = 1 << 15;

    /// The hashes so far. The next chunk starts with none.
    pub fn take(&mut self) -> Vec<u64> {
        self.forget_recent();
        let room = Vec::with_capacity(self.hashes.len());
        std::mem::replace(&mut self.hashes, room)
    }

    /// Gives each place a hash that does not belong there, so that no key matches it.
    fn forget_recent(&mut self) {
        self.recent.fill(0);
        self.recent[0] = 1;
    }

    pub fn add(&mut self, event: &Event, launch: Option<&Launch>, touched: &mut Touched) {
        touch::each(event, launch, |used, span| self.add_memory(used, span, touched));
        touch::host_accesses(event).iter().for_each(|access| self.add_words(access.value));
        match event {
            Event::GpuInstruction(instruction) => {
                self.add_code(instruction.pc.into());
                instruction
                    .effects
                    .iter()
                    .for_each(|effects| self.add_effects(instruction, effects, &mut touched.scales));
            }
            Event::X86Instruction(instruction) => {
                self.add_code(instruction.address);
                if let Some(name) = touch::result_of_call(instruction) {
                    self.insert(Key::HostRegister { thread: instruction.thread, name });
                }
                for (name, value) in &instruction.registers {
                    self.insert(Key::HostRegister { thread: instruction.thread, name });
                    self.add_words(*value);
                }
            }
            _ => {}
        }
    }

    /// Tells whether the key seems new.
    #[inline(always)]
    fn insert(&mut self, key: Key) -> bool {
        let hash = key.hash();
        let is_new = self.remember(hash);
        if is_new {
            self.hashes.push(hash);
        }
        is_new
    }

    /// Inserts each lane's value. Whether one is new is too hard to predict for a branch.
    fn insert_each(&mut self, values: &[u64; 32], mask: u32) {
        let (mut hashes, mut new) = ([0; 32], 0);
        for lane in each_lane(mask) {
            let hash = Key::Value(values[lane] as u32).hash();
            hashes[new] = hash;
            new += usize::from(self.remember(hash));
        }
        self.hashes.extend_from_slice(&hashes[..new]);
    }

    /// Makes a hash recent, and tells whether it was not.
    #[inline(always)]
    fn remember(&mut self, hash: u64) -> bool {
        std::mem::replace(&mut self.recent[hash as usize % Self::RECENT], hash) != hash
    }

    fn add_code(&mut self, address: u64) {
        if self.insert(Key::Sector(None, address >> SECTOR_SHIFT)) {
            self.insert(Key::Page(None, address >> PAGE_SHIFT));
        }
    }

    fn add_memory(&mut self, used: Use, span @ (first, last): Span, touched: &mut Touched) {
        if last - first >= MOST_KEYED_BYTES {
            touched.all.add(span);
            return if used == Use::Read { touched.bulk_reads.add(span) } else { touched.bulk_writes.add(span) };
        }
        for sector in first >> SECTOR_SHIFT..=last >> SECTOR_SHIFT {
            let address = sector << SECTOR_SHIFT;
            if self.insert(Key::Sector(Some(used), sector)) && self.insert(Key::Page(Some(used), address >> PAGE_SHIFT))
            {
                touched.all.add((address, address));
            }
        }
    }

    /// The lowest word, and those above it that are not zero.
    fn add_words(&mut self, mut value: u128) {
        self.insert(Key::Value(value as u32));
        while value >> 32 != 0 {
            value >>= 32;
            self.insert(Key::Value(value as u32));
        }
    }

    fn add_effects(&mut self, instruction: &GpuInstruction, effects: &Effects, scales: &mut u16) {
        let block = instruction.warp.block;
        for value in effects.registers.iter().chain(&effects.stored) {
            *scales |= self.add_lanes(&widened(&value.lanes), instruction.executed);
        }
        effects.registers.iter().for_each(|value| _ = self.insert(Key::Register { block, register: value.register }));
        effects.predicates.iter().for_each(|it| _ = self.insert(Key::Predicate { block, predicate: it.predicate }));
        for access in effects.accesses.iter().filter(|access| access.space != MemorySpace::Global) {
            *scales |= self.add_lanes(&access.addresses, access.mask);
            let written = if access.operation == MemoryOperation::Load { 0 } else { access.mask };
            for offset in each_lane(written).map(|lane| access.addresses[lane]) {
                let is_shared = access.space == MemorySpace::Shared;
                self.insert(if is_shared { Key::Shared { block, offset } } else { Key::Local { block, offset } });
            }
        }
    }

    /// Returns the bit of the scale that it has used, if any.
    fn add_lanes(&mut self, values: &[u64; 32], mask: u32) -> u16 {
        let Some(first) = each_lane(mask).next() else { return 0 };
        let step = even_step(mask, values).map(i64::unsigned_abs);
        let scale_of = |step: u64| SCALES.into_iter().rfind(|&scale| scale <= step.trailing_zeros());
        match step.zip(step.and_then(scale_of)) {
            Some((0, _)) => _ = self.insert(Key::Value(values[first] as u32)),
            Some((step, scale)) if step >> scale < 1 << (RANGE_SHIFT - 1) => {
                let ends = [values[first], values[mask.ilog2() as usize]].map(|end| end >> (scale + RANGE_SHIFT));
                for range in (ends[0].min(ends[1])..=ends[0].max(ends[1])).take(values.len()) {
                    let word = range << (scale + RANGE_SHIFT) | values[first] & ((1 << scale) - 1);
                    self.insert(Key::NearValue { word: word as u32, scale });
                }
                return 1 << scale;
            }
            _ => self.insert_each(values, mask),
        }
        0
    }
}
