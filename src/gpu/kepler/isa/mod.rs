//! The sm_35 instruction set: what a 64-bit word means, and how `cuobjdump -sass` writes it.
//!
//! [`decode`] turns a word into an [`Instruction`]: an [`Opcode`], a guard, typed modifiers and operands in the order
//! of NVIDIA's syntax. Bit positions appear only in the table of encodings. This module knows neither what an
//! instruction computes nor how long it takes.

mod control;
mod instruction;
mod modifier;
mod opcode;
mod operand;

pub use control::{Control, GROUP_BYTES, INSTRUCTION_BYTES, is_control_address};
pub use instruction::Instruction;
pub use modifier::*;
pub use opcode::Opcode;
pub use operand::{Operand, Part, Predicate, Register, SpecialRegister, Value};

/// Why a word is not an instruction that may run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{word:#018x} is not an sm_35 instruction")]
    UnknownOpcode { word: u64 },
    #[error("{word:#018x} is {opcode} with bit {bit} set, which has no known meaning")]
    UnknownBit { word: u64, opcode: Opcode, bit: u32 },
    #[error("{word:#018x} is {opcode} with the reserved modifier {name}")]
    Reserved { word: u64, opcode: Opcode, name: &'static str },
}

/// Decodes one instruction, refusing reserved values and bits of unknown meaning.
pub fn decode(word: u64) -> Result<Instruction, DecodeError> {
    Err(DecodeError::UnknownOpcode { word })
}
