//! Instructions as people and tracers see them.

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter};

use crate::mem::Width;

/// One completed instruction, with its effects.
#[derive(Clone, Debug, Default)]
pub struct Executed {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// The address of the instruction that follows in time.
    pub next: u64,
    pub branch: Option<Branch>,
    pub reads: Vec<Register>,
    /// Each with its whole new value.
    pub writes: Vec<(Register, u128)>,
    /// In the order in which they were made.
    pub accesses: Vec<Access>,
}

/// How an instruction chooses its successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Jump,
    IndirectJump,
    Conditional,
    Call,
    IndirectCall,
    Return,
}

/// A whole architectural register. The numbers are those of the instruction encoding (0 is `rax`, 4 is `rsp`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    General(u8),
    Flags,
    Xmm(u8),
    /// Counted from the top of the x87 stack.
    St(u8),
    Mmx(u8),
}

/// A load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub address: u64,
    pub len: u64,
    pub is_store: bool,
    /// The first 16 bytes.
    pub value: u128,
}

/// The first instruction of `bytes` in Intel syntax, and its length.
pub fn disassemble(bytes: &[u8], address: u64, width: Width) -> (String, usize) {
    let instruction = decode(bytes, address, width);
    (text(&instruction), instruction.len())
}

pub(super) fn decode(bytes: &[u8], address: u64, width: Width) -> Instruction {
    Decoder::with_ip(width.bytes() as u32 * 8, bytes, address, DecoderOptions::NONE).decode()
}

pub(super) fn text(instruction: &Instruction) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    let mut text = String::new();
    formatter.format(instruction, &mut text);
    text
}
