//! Operands: registers, predicates, immediates, constants and addresses.

use rustc_apfloat::ieee::{Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::SpecialRegister;

/// A 32-bit general register. Wider values occupy the registers that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u8);

impl Register {
    /// `RZ`: reads as zero at any width, and discards writes.
    pub const ZERO: Register = Register(255);
    /// Where compiled code keeps it.
    pub const STACK_POINTER: Register = Register(1);

    /// The register that holds word `n` of a value which starts here. Beyond the last register it is `RZ`.
    #[inline(always)]
    pub fn word(self, n: usize) -> Self {
        Self(self.0.saturating_add(n as u8))
    }
}

/// A predicate register, possibly negated (`!P0`). Destinations are never negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Predicate {
    pub index: u8,
    pub negated: bool,
}

impl Predicate {
    /// `PT`: reads as true, and discards writes.
    pub const TRUE: Predicate = Predicate { index: 7, negated: false };
}

/// Where an operand's value comes from, or goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Register(Register),
    Predicate(Predicate),
    /// An integer, already extended as its field demands. A 32-bit operation takes `as u32`.
    Integer(i64),
    /// The bits of a single-precision immediate.
    Float(u32),
    /// The bits of a double-precision immediate.
    Double(u64),
    /// `c[bank][index + offset]`, in bytes. Only `LDC` has an index other than `RZ`. Offsets wrap at 16 bits.
    Constant {
        bank: u8,
        index: Register,
        offset: i32,
    },
    /// `[base + offset]`. With [`Flag::Extended`](super::Flag::Extended) the base is a register pair.
    Address {
        base: Register,
        offset: i32,
    },
    /// A code address, in bytes from the end of this instruction.
    Relative(i32),
    Special(SpecialRegister),
    /// A test of the condition code (`CC.EQ`), or a modifier that the syntax puts among the operands (`2D`).
    Keyword(super::Modifier),
}

/// The part of a 32-bit source that an instruction uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    /// The whole register; for a narrow type, its low end.
    #[default]
    Whole,
    /// `.B0` to `.B3`.
    Byte(u8),
    /// `.H0` or `.H1`.
    Half(u8),
    /// For two-way video instructions: the half that each lane takes from the pair b:a (0 to 3), low lane first.
    Halves([u8; 2]),
    /// For four-way video instructions: the byte that each lane takes from the pair b:a (0 to 7), low lane first.
    Bytes([u8; 4]),
}

/// A value with what is done to it on the way in: select `part`, take `|x|`, then negate or invert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub value: Value,
    /// `-x`; immediates carry it too.
    pub negate: bool,
    /// `|x|`
    pub absolute: bool,
    /// `~x`
    pub invert: bool,
    pub part: Part,
}

impl Operand {
    /// The register, if this operand is one.
    pub fn register(&self) -> Option<Register> {
        if let Value::Register(register) = self.value { Some(register) } else { None }
    }

    /// The predicate, if this operand is one.
    pub fn predicate(&self) -> Option<Predicate> {
        if let Value::Predicate(predicate) = self.value { Some(predicate) } else { None }
    }

    /// The integer immediate, if this operand is one.
    pub fn integer(&self) -> Option<i64> {
        if let Value::Integer(integer) = self.value { Some(integer) } else { None }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Operand { value, negate: false, absolute: false, invert: false, part: Part::Whole }
    }
}

/// The value of a half-precision number.
pub fn widen_half(bits: u16) -> f32 {
    let single: Single = Half::from_bits(bits.into()).convert(&mut false).value;
    f32::from_bits(single.to_bits() as u32)
}
