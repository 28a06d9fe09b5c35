//! Integer operands and operators, and what they compute.

use iced_x86::Register;
use serde::{Deserialize, Serialize};

use crate::mem::Width;
use crate::x86::Gpr;

/// The size of an integer or of a vector's lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Size {
    Byte = 8,
    Word = 16,
    Dword = 32,
    Qword = 64,
}

impl Size {
    /// The smallest size that holds `bytes`; `Qword` if none does.
    pub const fn of_bytes(bytes: usize) -> Self {
        match bytes {
            0..=1 => Self::Byte,
            2 => Self::Word,
            3..=4 => Self::Dword,
            _ => Self::Qword,
        }
    }

    pub const fn of_pointer(width: Width) -> Self {
        Self::of_bytes(width.bytes() as usize)
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self as u32
    }

    #[inline]
    pub const fn bytes(self) -> u8 {
        self as u8 / 8
    }

    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The bits of a shift count that x86 looks at.
    #[inline]
    pub const fn count_mask(self) -> u64 {
        (self.bits() as u64 - 1) | 31
    }

    #[inline]
    pub const fn signed(self, value: u64) -> i64 {
        (value << (64 - self.bits())) as i64 >> (64 - self.bits())
    }
}

/// A 64-bit cell of the [`Cpu`](crate::x86::Cpu): a register, or a temporary that lasts for one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot(pub u8);

impl Slot {
    pub const COUNT: usize = 64;

    pub const RAX: Self = Self::of(Gpr::Rax);
    pub const RCX: Self = Self::of(Gpr::Rcx);
    pub const RDX: Self = Self::of(Gpr::Rdx);
    pub const RBX: Self = Self::of(Gpr::Rbx);
    pub const RSP: Self = Self::of(Gpr::Rsp);
    pub const RBP: Self = Self::of(Gpr::Rbp);
    pub const RSI: Self = Self::of(Gpr::Rsi);
    pub const RDI: Self = Self::of(Gpr::Rdi);
    pub const R11: Self = Self::of(Gpr::R11);
    pub const FS_BASE: Self = Self(16);
    pub const GS_BASE: Self = Self(17);
    /// The bits of `rflags` that user code can change, other than the arithmetic flags.
    pub const CONTROL_FLAGS: Self = Self(18);
    /// Always 0.
    pub const ZERO: Self = Self(19);
    /// The first temporary. It passes a block's branch condition or computed target to its exit, and a value to or
    /// from an x87 or special operation.
    pub const ARGUMENT: Self = Self(20);

    pub const fn of(register: Gpr) -> Self {
        Self(register as u8)
    }

    /// That of any part of a general register, or [`Slot::ZERO`] for anything else.
    #[inline]
    pub fn holding(register: Register) -> Self {
        if register.is_gpr() { Self(register.full_register().number() as u8) } else { Self::ZERO }
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    pub const fn plus(self, offset: i32) -> Value {
        Value { slot: self, offset }
    }
}

/// An operand: a slot plus a constant. That one form covers registers, immediates and most addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// Without padding, an operation has 24 bytes rather than 32.
#[repr(C, packed)]
pub struct Value {
    pub slot: Slot,
    pub offset: i32,
}

impl Value {
    pub fn as_constant(self) -> Option<i32> {
        (self.slot == Slot::ZERO).then_some(self.offset)
    }
}

impl From<Slot> for Value {
    fn from(slot: Slot) -> Self {
        slot.plus(0)
    }
}

impl From<i32> for Value {
    fn from(constant: i32) -> Self {
        Slot::ZERO.plus(constant)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    /// Extends the sign of an operand of this size.
    SignExtend(Size),
    SwapBytes,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
}

impl Unary {
    #[inline]
    pub fn apply(self, size: Size, a: u64) -> u64 {
        let (low, unused) = (a & size.mask(), 64 - size.bits());
        match self {
            Self::SignExtend(from) => from.signed(a) as u64 & size.mask(),
            Self::SwapBytes => low.swap_bytes() >> unused,
            Self::CountOnes => low.count_ones().into(),
            Self::LeadingZeros => (low.leading_zeros() - unused).into(),
            Self::TrailingZeros => low.trailing_zeros().min(size.bits()).into(),
        }
    }
}

/// Shifts and rotations mask their count with [`Size::count_mask`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    And,
    Or,
    Xor,
    Mul,
    MulHigh,
    MulHighSigned,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateLeft,
    RotateRight,
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, size: Size, a: u64, b: u64) -> u64 {
        let (mask, bits) = (size.mask(), size.bits());
        let count = (b & size.count_mask()) as u32;
        let rotate_left = |count: u32| a << (count % bits) | (a & mask) >> (count.wrapping_neg() % bits);
        mask & match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => ((u128::from(a & mask) * u128::from(b & mask)) >> bits) as u64,
            Self::MulHighSigned => ((i128::from(size.signed(a)) * i128::from(size.signed(b))) >> bits) as u64,
            Self::ShiftLeft => a << count,
            Self::ShiftRight => (a & mask) >> count,
            Self::ShiftRightSigned => (size.signed(a) >> count) as u64,
            Self::RotateLeft => rotate_left(count),
            Self::RotateRight => rotate_left(count.wrapping_neg()),
        }
    }
}

/// "Below" is unsigned and "less" is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Equal,
    NotEqual,
    Below,
    BelowOrEqual,
    Less,
    LessOrEqual,
}

impl Test {
    #[inline(always)]
    pub fn apply(self, size: Size, a: u64, b: u64) -> bool {
        let (a, b) = (a << (64 - size.bits()), b << (64 - size.bits()));
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Below => a < b,
            Self::BelowOrEqual => a <= b,
            Self::Less => (a as i64) < b as i64,
            Self::LessOrEqual => a as i64 <= b as i64,
        }
    }
}
