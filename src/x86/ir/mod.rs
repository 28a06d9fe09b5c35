//! The small language in which every instruction is described once, for the interpreter and the JIT alike.
//!
//! An instruction is a few [`Op`]s on [`Slot`]s. Those that can fault come first, before the instruction has changed
//! anything that it reads. So an instruction that stops part-way can be run again from its start: faults are precise,
//! and compiled code can hand any instruction back to the interpreter.
//!
//! Vector operations have 128 bits. A 256-bit instruction is described as its lower half and then its upper half.

mod scalar;
mod vector;

pub use scalar::{Binary, Size, Slot, Test, Unary, Value};
pub use vector::{AesStep, Conversion, Extent, FloatOp, LaneOp, Numeric, Precision, Signs, Vector};

use iced_x86::{Decoder, DecoderOptions, Instruction};

use super::flags::{Condition, FlagRecord};
use super::{Segment, Stop, x87};
use crate::mem::{PAGE_SIZE, Width, page_floor};

/// One step of an instruction. An operation of some `size` reads that many low bits and zero-extends its result.
/// Addresses wrap at the guest's width.
#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub enum Op {
    Constant { to: Slot, value: u64 },
    Move { size: Size, to: Slot, from: Value },
    /// Replaces `size` bits of `to`, starting at bit `shift`.
    Insert { size: Size, shift: u8, to: Slot, from: Value },
    /// `base + (index << shift)`.
    Index { to: Slot, base: Slot, index: Slot, shift: u8 },
    Unary { op: Unary, size: Size, to: Slot, a: Value },
    Binary { op: Binary, size: Size, to: Slot, a: Value, b: Value },
    /// 1 if the test holds, else 0.
    Compare { test: Test, size: Size, to: Slot, a: Value, b: Value },
    /// `a` if `condition` is not 0, else `b`.
    Select { size: Size, to: Slot, condition: Slot, a: Value, b: Value },
    /// Divides `high:low`, and leaves the remainder in `high` and the quotient in `low`.
    Divide { signed: bool, size: Size, high: Slot, low: Slot, divisor: Value },
    Load { size: Size, to: Slot, address: Value },
    Store { size: Size, address: Value, from: Value },
    /// Raises a protection fault if `condition` is not 0.
    Forbid { condition: Slot, reason: &'static str },

    SetFlags(FlagRecord<Value>),
    /// 1 if the flags meet the condition, else 0.
    Condition { to: Slot, condition: Condition },
    /// The six arithmetic flags, at their places in `rflags`.
    ReadFlags { to: Slot },

    /// Zeroes the rest of `to`. Here and in a store, 32 bytes take the cell's upper half too, and an `aligned` address
    /// must be a multiple of `bytes`.
    LoadVector { bytes: u8, aligned: bool, to: Vector, address: Value },
    StoreVector { bytes: u8, aligned: bool, address: Value, from: Vector },
    MoveVector { to: Vector, from: Vector },
    /// Byte `i` of the result is byte `pattern[i]` of `a`'s 16 bytes followed by `b`'s.
    Shuffle { to: Vector, a: Vector, b: Vector, pattern: [u8; 16] },
    Lanes { op: LaneOp, lane: Size, to: Vector, a: Vector, b: Vector },
    /// Shifts each lane. The count is not masked, so a large one shifts all bits out.
    ShiftLanes { op: Binary, lane: Size, to: Vector, a: Vector, count: Value },
    ExtractLane { lane: Size, index: u8, to: Slot, from: Vector },
    InsertLane { lane: Size, index: u8, to: Vector, a: Vector, from: Value },
    /// Gathers the top bit of each lane.
    SignMask { lane: Size, to: Slot, from: Vector },
    /// The lanes that are not computed are `a`'s.
    Float { op: FloatOp, precision: Precision, extent: Extent, to: Vector, a: Vector, b: Vector },
    /// `±(a * b) ± c`, rounded once. The lanes that are not computed are 0.
    MultiplyAdd { signs: Signs, precision: Precision, extent: Extent, to: Vector, a: Vector, b: Vector, c: Vector },
    /// Replaces the low lanes of `a` by converted lanes of `b`.
    Convert { conversion: Conversion, extent: Extent, to: Vector, a: Vector, b: Vector },
    /// Compares the lowest lanes, and gives the bits that `comiss` puts into `rflags`.
    OrderFloats { precision: Precision, quiet: bool, to: Slot, a: Vector, b: Vector },

    X87(x87::Op),
    Special(Special),
}

impl Op {
    /// The slot that receives the result of an integer operation.
    pub fn destination(&self) -> Option<Slot> {
        match *self {
            Self::Constant { to, .. }
            | Self::Move { to, .. }
            | Self::Insert { to, .. }
            | Self::Index { to, .. }
            | Self::Unary { to, .. }
            | Self::Binary { to, .. }
            | Self::Compare { to, .. }
            | Self::Select { to, .. }
            | Self::Load { to, .. }
            | Self::Condition { to, .. }
            | Self::ReadFlags { to }
            | Self::ExtractLane { to, .. }
            | Self::SignMask { to, .. }
            | Self::OrderFloats { to, .. } => Some(to),
            _ => None,
        }
    }
}

/// Operations that are rare or intricate, and so are written in Rust instead of being composed of simpler ones.
#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub enum Special {
    /// `pdep`: spreads the low bits of `a` to the places of the set bits of `mask`.
    DepositBits { size: Size, to: Slot, a: Slot, mask: Slot },
    /// `pext`: the reverse.
    ExtractBits { size: Size, to: Slot, a: Slot, mask: Slot },
    Cpuid,
    /// `cmps` and `scas` update the flags in [`Slot::ARGUMENT`].
    Repeat(Repeat),
    /// Adjusts `ax`, and updates the flags in [`Slot::ARGUMENT`].
    Decimal(Decimal),
    /// Rotates `value` and updates the flags in [`Slot::ARGUMENT`].
    RotateThroughCarry { left: bool, size: Size, value: Slot, count: Value },
    Crc32 { size: Size, to: Slot, data: Value },
    /// SSE4.2's string comparison, which leaves flags in [`Slot::ARGUMENT`]. `lengths` is the size of explicit lengths.
    CompareText { control: u8, lengths: Option<Size>, yields_mask: bool, a: Vector, b: Vector },
    /// Loads the lanes whose top bits are set in `mask`, and zeroes the others, which cannot fault.
    MaskedLoad { lane: Size, to: Vector, address: Value, mask: Vector },
    MaskedStore { lane: Size, address: Value, from: Vector, mask: Vector },
    Gather(Gather),
    /// `xsave` and `xrstor`, of the components that `eax` names.
    SaveExtended { address: Value },
    RestoreExtended { address: Value },
    Save { image: Image, address: Value },
    Restore { image: Image, address: Value },
    ReadSelector { to: Slot, segment: Segment },
    WriteSelector { segment: Segment, from: Value },
    /// The access rights of the descriptor that a selector names, as `lar` gives them, or 0.
    AccessRights { to: Slot, selector: Value },
}

/// A gather of AVX2. Lane `i` of `to` is loaded from `start + (indices[i] << shift)` if that lane of `mask` has its top
/// bit set. All three name whole YMM registers.
#[derive(Clone, Copy, Debug)]
pub struct Gather {
    pub lanes: u8,
    pub lane: Size,
    /// The size of the indices, which are signed.
    pub index_size: Size,
    pub to: Vector,
    pub mask: Vector,
    pub indices: Vector,
    pub shift: u8,
    pub start: Value,
    /// The sum wraps at this size, before the segment's base is added.
    pub address_size: Size,
    pub segment_base: Slot,
}

/// A string instruction with a `rep` prefix.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub op: StringOp,
    pub size: Size,
    /// How many bits of `rsi`, `rdi` and `rcx` are used.
    pub address_size: Size,
    /// The base of the source's segment.
    pub source_base: Slot,
    pub while_equal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StringOp {
    Move,
    Store,
    Load,
    Compare,
    Scan,
}

impl StringOp {
    /// Whether it reads at `rsi`.
    pub fn has_source(self) -> bool {
        matches!(self, Self::Move | Self::Load | Self::Compare)
    }

    /// Whether it reads or writes at `rdi`.
    pub fn has_target(self) -> bool {
        self != Self::Load
    }
}

/// `daa`, `das`, `aaa` and `aas`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    pub packed: bool,
    pub subtract: bool,
}

/// A layout of floating-point state in memory. The `short` ones are those of 16-bit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Image {
    Mxcsr,
    Environment { short: bool },
    X87 { short: bool },
    Fxsave,
}

/// Where control goes after an instruction. Computed targets and conditions are in [`Slot::ARGUMENT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Next,
    /// To the next instruction, after a change to the trap flag or to MXCSR. Compiled code cannot simply go on.
    NextInNewMode,
    /// The same after `iret`, whose target is computed.
    IndirectInNewMode,
    Jump(u64),
    Branch(u64),
    Call(u64),
    IndirectJump,
    IndirectCall,
    Return,
    Stop(&'static Stop),
}

/// Instructions that follow each other in memory, of which only the last can branch.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// Its name in a [`Record`](super::Record). Another block may get the number once this one is dropped.
    pub number: u32,
    pub width: Width,
    pub start: u64,
    pub end: u64,
    /// Never empty.
    pub instructions: &'a [Boundary],
    pub ops: &'a [Op],
    /// The bytes that it was lifted from.
    pub code: &'a [u8],
    pub exit: Exit,
}

/// Where an instruction's bytes and its operations start within its block.
#[derive(Clone, Copy, Debug)]
pub struct Boundary {
    pub byte: u16,
    pub op: u16,
}

impl<'a> Block<'a> {
    /// Its instructions. Decoding them again is cheaper than keeping them, since few blocks are compiled or timed.
    pub fn decode(&self) -> impl Iterator<Item = Instruction> + use<'a> {
        Decoder::with_ip(Size::of_pointer(self.width).bits(), self.code, self.start, DecoderOptions::NONE).into_iter()
    }

    /// The address of instruction `index`, or the end of the block if there is no such instruction.
    #[inline]
    pub fn address_of(&self, index: usize) -> u64 {
        self.instructions.get(index).map_or(self.end, |boundary| self.start + u64::from(boundary.byte))
    }

    /// The position of instruction `index`'s first operation, or the number of operations if there is no such instruction.
    #[inline]
    pub fn first_op_of(&self, index: usize) -> usize {
        self.instructions.get(index).map_or(self.ops.len(), |boundary| boundary.op.into())
    }

    #[inline]
    pub fn ops_of(&self, index: usize) -> &'a [Op] {
        &self.ops[self.first_op_of(index)..self.first_op_of(index + 1)]
    }

    /// The one or two pages that the block was read from.
    pub fn pages(&self) -> impl Iterator<Item = u64> + use<> {
        (page_floor(self.start)..self.end).step_by(PAGE_SIZE as usize)
    }

    /// The instruction that an operation belongs to.
    pub fn instruction_with(&self, op: usize) -> usize {
        self.instructions.partition_point(|boundary| usize::from(boundary.op) <= op) - 1
    }
}
