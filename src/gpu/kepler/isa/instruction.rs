//! The typed form of an instruction.

use super::decoder::{Row, TABLE};
use super::{Flag, Modifier, ModifierKind, Opcode, Operand, Predicate, Value};

/// One decoded instruction.
///
/// Nothing is left out because the syntax omits it: default modifiers and optional operands are all here, so each
/// operand of an opcode has a fixed position, which [`Opcode`] documents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The encoding.
    pub word: u64,
    pub opcode: Opcode,
    /// `@P0`: the lanes that take part. Always true for opcodes that have no guard.
    pub guard: Predicate,
    /// In the order of the syntax.
    pub modifiers: Vec<Modifier>,
    /// In the order of the syntax.
    pub operands: Vec<Operand>,
    /// Its place in the table of encodings.
    pub(super) row: u16,
}

impl Instruction {
    pub(super) fn row(&self) -> &'static Row {
        &TABLE.rows[usize::from(self.row)]
    }

    /// Whether a one-bit modifier is set.
    pub fn has(&self, flag: Flag) -> bool {
        self.modifiers.contains(&Modifier::Flag(flag))
    }

    /// The modifier of kind `M`, as in `let rounding: Rounding = instruction.modifier()`. Keywords among the operands
    /// count too. An opcode without one yields the kind's default.
    pub fn modifier<M: ModifierKind>(&self) -> M {
        self.nth_modifier(0)
    }

    /// The `n`th modifier of kind `M`, from 0: `I2F.F32.S16` has two of kind `DataType`.
    pub fn nth_modifier<M: ModifierKind>(&self, n: usize) -> M {
        let keywords = self.operands.iter().filter_map(|operand| match operand.value {
            Value::Keyword(modifier) => Some(modifier),
            _ => None,
        });
        self.modifiers.iter().copied().chain(keywords).filter_map(M::select).nth(n).unwrap_or(M::DEFAULT)
    }
}
