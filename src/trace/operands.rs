//! The operands of recorded instructions: a warp's from its text, and a thread's from its bytes.

use crate::mem::Width;
use crate::observe::{Effects, X86Instruction};

/// An instruction's guard without its `@`, and the rest of its text.
pub fn split_guard(text: &str) -> (Option<&str>, &str) {
    text.strip_prefix('@')
        .and_then(|text| text.split_once(' '))
        .map_or((None, text), |(guard, rest)| (Some(guard), rest))
}

/// The predicate that guards an instruction.
pub fn guard(text: &str) -> Option<u8> {
    predicate(split_guard(text).0?)
}

/// The operands, in order.
pub fn operands(text: &str) -> impl Iterator<Item = &str> {
    split_guard(text).1.split_once(' ').into_iter().flat_map(|(_, operands)| operands.split(',')).map(str::trim)
}

/// The predicates that an instruction reads, other than its guard.
pub fn predicates_read(text: &str, effects: &Effects) -> Vec<u8> {
    let mut named = Vec::from_iter(operands(text).filter_map(predicate));
    if operands(text).any(|operand| operand == "PR") {
        named.extend(0..7);
    }
    for written in &effects.predicates {
        if let Some(position) = named.iter().position(|&predicate| predicate == written.predicate) {
            named.remove(position);
        }
    }
    named
}

fn predicate(operand: &str) -> Option<u8> {
    operand.trim_start_matches('!').strip_prefix('P')?.parse().ok()
}

pub fn x86_width(instruction: &X86Instruction) -> Width {
    if instruction.long_mode { Width::Bits64 } else { Width::Bits32 }
}

pub fn decode_x86(instruction: &X86Instruction) -> iced_x86::Instruction {
    crate::x86::decode(&instruction.bytes, instruction.address, x86_width(instruction))
}
