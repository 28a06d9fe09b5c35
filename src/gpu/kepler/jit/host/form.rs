//! Host instructions whose operands are values, each of which is set once.

use iced_x86::{Code, Register, RoundingControl};

use crate::gpu::kepler::jit::runtime::WindowSlot;
use crate::gpu::kepler::jit::version::GuardId;
use crate::gpu::kepler::state::{Pc, TokenKind, VectorUnit, WARP_SIZE};

/// The vector units that code is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum Unit {
    Avx2,
    Avx512,
}

impl Unit {
    #[inline]
    pub fn of(unit: VectorUnit) -> Option<Self> {
        match unit {
            VectorUnit::Portable(_) => None,
            #[cfg(target_arch = "x86_64")]
            VectorUnit::Avx2(_) => Some(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            VectorUnit::Avx512(_) => Some(Self::Avx512),
        }
    }

    /// The words in a vector.
    pub fn lanes(self) -> usize {
        self.choose(8, 16)
    }

    pub fn bytes(self) -> usize {
        4 * self.lanes()
    }

    /// The vectors in a row.
    pub fn pieces(self) -> usize {
        WARP_SIZE / self.lanes()
    }

    pub fn choose<T>(self, avx2: T, avx512: T) -> T {
        if self == Self::Avx2 { avx2 } else { avx512 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(super) u32);

impl Value {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The kind of register that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// 32 bits in a general register, whose upper half is zero.
    Word,
    Long,
    Vector,
    /// One of AVX-512's mask registers.
    Mask,
}

/// The part of its register that an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// All that its class has.
    Whole,
    Word,
    Long,
    Xmm,
    Ymm,
}

/// A place in memory that compiled code reaches from a register which never changes. With RIP, that is its constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Home {
    pub base: Register,
    pub offset: i32,
}

impl Home {
    pub const fn new(base: Register, offset: usize) -> Self {
        Self { base, offset: offset as i32 }
    }

    pub const fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as i32, ..self }
    }
}

/// The sum of a base, an index times its scale, and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Result<Value, Register>,
    pub index: Option<(Value, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn at(base: Value, offset: i32) -> Self {
        Self { base: Ok(base), index: None, offset }
    }

    pub fn plus(self, bytes: i32) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    pub fn indexed(self, index: Value, scale: u8) -> Self {
        Self { index: Some((index, scale)), ..self }
    }
}

impl From<Home> for Address {
    fn from(Home { base, offset }: Home) -> Self {
        Self { base: Err(base), index: None, offset }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Absent,
    Register(Value, Size),
    /// In a register or in memory, wherever it happens to be.
    Any(Value, Size),
    Memory(Address),
    Byte(u8),
    Immediate(u32),
}

impl Operand {
    pub fn register(value: Value) -> Self {
        Self::Register(value, Size::Whole)
    }

    pub fn any(value: Value) -> Self {
        Self::Any(value, Size::Whole)
    }
}

/// One x86 instruction, without its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub code: Code,
    pub operands: [Operand; 4],
    /// The result overwrites a copy of the first operand, as in `add`.
    pub is_tied: bool,
    /// AVX-512's mask. It zeroes the other lanes of a load.
    pub mask: Option<Value>,
    pub rounding: RoundingControl,
    /// Of the result.
    pub size: Size,
}

impl Op {
    pub fn new(code: Code, given: &[Operand]) -> Self {
        let mut operands = [Operand::Absent; 4];
        operands[..given.len()].copy_from_slice(given);
        Self { code, operands, is_tied: false, mask: None, rounding: RoundingControl::None, size: Size::Whole }
    }

    pub fn tied(code: Code, operands: &[Operand]) -> Self {
        Self { is_tied: true, ..Self::new(code, operands) }
    }

    /// The operands of an [`Action`] that chooses its own instructions.
    pub fn of(operands: &[Operand]) -> Self {
        Self::new(Code::INVALID, operands)
    }

    pub fn masked(self, mask: Value) -> Self {
        Self { mask: Some(mask), ..self }
    }

    pub fn giving(self, size: Size) -> Self {
        Self { size, ..self }
    }

    /// A number that few others have. Hashing every field would take a sixth of the time to compile.
    pub(super) fn fingerprint(&self) -> u64 {
        let number = |operand: &Operand| match *operand {
            Operand::Absent => 0,
            Operand::Register(value, _) | Operand::Any(value, _) => value.0,
            Operand::Memory(Address { base, index, offset }) => {
                base.map_or(0, |base| base.0 << 20) ^ index.map_or(0, |index| index.0.0 << 10) ^ offset as u32
            }
            Operand::Byte(byte) => byte.into(),
            Operand::Immediate(word) => word,
        };
        let kind =
            (self.code as u64) << 32 | (self.rounding as u64) << 48 | u64::from(self.mask.map_or(0, |mask| mask.0));
        self.operands.iter().fold(kind, |sum, operand| {
            sum.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) ^ u64::from(number(operand))
        })
    }

    #[inline(always)]
    pub(super) fn for_each_input(&self, mut visit: impl FnMut(Value)) {
        for operand in &self.operands {
            match *operand {
                Operand::Absent => break,
                Operand::Register(value, _) | Operand::Any(value, _) => visit(value),
                Operand::Memory(Address { base, index, .. }) => {
                    base.into_iter().chain(index.map(|it| it.0)).for_each(&mut visit);
                }
                Operand::Byte(_) | Operand::Immediate(_) => {}
            }
        }
        self.mask.into_iter().for_each(visit);
    }
}

/// What the host's flags are asked after `cmp` or `test`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub jump: Code,
    pub move_if: Code,
}

impl Condition {
    pub const EQUAL: Self = Self { jump: Code::Je_rel32_64, move_if: Code::Cmove_r32_rm32 };
    pub const BELOW: Self = Self { jump: Code::Jb_rel32_64, move_if: Code::Cmovb_r32_rm32 };
    pub const ABOVE: Self = Self { jump: Code::Ja_rel32_64, move_if: Code::Cmova_r32_rm32 };
    pub const LESS: Self = Self { jump: Code::Jl_rel32_64, move_if: Code::Cmovl_r32_rm32 };
    pub const GREATER: Self = Self { jump: Code::Jg_rel32_64, move_if: Code::Cmovg_r32_rm32 };

    pub fn negated(self) -> Self {
        Self { jump: self.jump.negate_condition_code(), move_if: self.move_if.negate_condition_code() }
    }
}

/// A question about two scalars. It is asked again wherever its answer is used, which costs less than keeping that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub code: Code,
    pub operands: [Operand; 2],
    pub condition: Condition,
}

/// How [`Action::CopyLanes`] moves the value of each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneCopy {
    pub bytes: u8,
    pub stores: bool,
    /// Whether it is known to have all the lanes.
    pub is_whole: bool,
    /// How far beyond each lane's address to prefetch, if at all.
    pub prefetch: Option<u16>,
}

/// A jump out of the middle of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Escape {
    /// An index into the graph's exits.
    pub exit: u32,
    /// The guess that has failed, if the exit is to the interpreter.
    pub guard: Option<GuardId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// An instruction whose result depends only on its operands.
    Compute,
    /// One that reads memory which stores and calls may change.
    Load,
    Store,
    Prefetch,
    /// Of the operands `no`, `a`, `b` and `yes`: compares the middle two, and gives one of the others.
    Choose(Condition),
    /// A vector with a word in every lane.
    Broadcast,
    /// A word for each lane of the mask. The operand's index is a vector.
    Gather,
    /// For each lane in the second operand, copies a value between its place in the frame's buffer and the first operand
    /// plus its offset in the frame.
    CopyLanes(LaneCopy),
    /// For the lanes of the second operand, reads an index at the first plus the lane's offset, as `CopyLanes` would, and
    /// prefetches that element of the table at the third. Elements have so many bytes.
    PrefetchIndexed(u8),
    /// The host address for a guest's. The bytes from `lowest` to `end` beyond that must lie in a window.
    Translate {
        slot: WindowSlot,
        lowest: i32,
        end: i32,
        escape: Escape,
    },

    /// Writes its operand, if it has one, to a home. `old` was there before, and may still be needed.
    Save {
        home: Home,
        old: Option<Value>,
    },
    /// Its result is what a home now holds.
    Define(Home),
    /// Runs an instruction's handler, and escapes if that faults.
    Call(Pc, Escape),
    /// Lets the parting lanes wait for a token of this kind, or else exit.
    Park(Option<TokenKind>),
    /// Compares its operands, and escapes if they meet the condition.
    EscapeIf(Condition, Escape),
    Escape(Escape),
}

impl Action {
    /// Whether it can be left out when its result is not used.
    pub(super) fn is_optional(self) -> bool {
        matches!(self, Self::Compute | Self::Load | Self::Choose(_) | Self::Broadcast | Self::Gather | Self::Define(_))
    }

    /// Whether it may change what a [`Load`](Self::Load) reads.
    pub(super) fn changes_memory(self) -> bool {
        matches!(self, Self::Store | Self::CopyLanes(_) | Self::Call(..) | Self::Park(_))
    }

    /// Whether it lets other code see the state in memory.
    pub(super) fn shows_state(self) -> bool {
        matches!(self, Self::Translate { .. } | Self::Call(..) | Self::Park(_) | Self::EscapeIf(..) | Self::Escape(_))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub action: Action,
    pub op: Op,
    pub result: Option<Value>,
    /// Instructions run in the order of their ranks, and then in that in which they were made.
    pub rank: u32,
}
