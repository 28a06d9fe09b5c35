//! x86 instructions, and the accesses of calls, as text.

use std::fmt::Write as _;

use crate::observe::{CallAccess, ObjectFile, Symbol, X86Access, X86Instruction, X86Timing};
use crate::trace::operands::{decode_x86, x86_width};
use crate::trace::source::Source;

/// The titles of the columns of an [`x86_line`].
pub const X86_COLUMNS: &str = "          time  thread       address  function               \
                               instruction                          effects, source";

/// An x86 instruction in Intel's syntax.
pub fn x86_disassembly(instruction: &X86Instruction) -> String {
    crate::x86::disassemble(&instruction.bytes, instruction.address, x86_width(instruction)).0
}

/// The same, with the function that a direct call or jump goes to.
pub fn x86_code(instruction: &X86Instruction) -> String {
    let target = decode_x86(instruction).near_branch_target();
    let function = instruction.object.as_ref().and_then(|object| object.function_at(target));
    let named = function.map(|function| format!(" <{}>", within_function(function, target)));
    x86_disassembly(instruction) + &named.unwrap_or_default()
}

/// The function that an instruction lies in, as `main+0x1a`, or else its file.
pub fn x86_place(instruction: &X86Instruction) -> String {
    let Some(object) = &instruction.object else { return String::new() };
    match instruction.function() {
        Some(function) => within_function(function, instruction.address),
        None => format!("{}+{:#x}", object.name, instruction.address.wrapping_sub(object.bias)),
    }
}

/// The file, the line and the text that an instruction came from.
pub fn x86_quote(instruction: &X86Instruction) -> Option<String> {
    Source::of(instruction).map(|(source, line)| source.quote(line))
}

/// The function or the variable at `address`, as `main+0x1a` or `table+40`.
pub fn symbol_at(object: &ObjectFile, address: u64) -> Option<String> {
    object.function_at(address).map(|it| within_function(it, address)).or_else(|| variable_at(object, address))
}

fn within_function(function: &Symbol, address: u64) -> String {
    // C++ parameters would crowd out all else.
    let name = function.name.rsplit("(anonymous namespace)::").next().unwrap_or_default();
    let name = name.split_once('(').map_or(name, |(before, _)| before);
    match address - function.address {
        0 => name.to_owned(),
        offset => format!("{name}+{offset:#x}"),
    }
}

fn variable_at(object: &ObjectFile, address: u64) -> Option<String> {
    let Symbol { address: start, name, .. } = object.variable_at(address)?;
    Some(if address == *start { name.clone() } else { format!("{name}+{}", address - start) })
}

/// The bytes of an access, after the name of their variable if they have one.
pub fn x86_location(access: &X86Access, object: Option<&ObjectFile>) -> String {
    let variable = object.and_then(|object| variable_at(object, access.address)).map(|name| name + " ");
    format!("{}[{:#x}:{}]", variable.unwrap_or_default(), access.address, access.bytes)
}

/// Only the first sixteen bytes of a value are known, which dots before it show.
fn x86_value(access: &X86Access) -> String {
    format!("{}{:#x}", if access.bytes as usize > size_of::<u128>() { "…" } else { "" }, access.value)
}

/// One line for an x86 instruction, under [`X86_COLUMNS`].
pub fn x86_line(instruction: &X86Instruction) -> String {
    let X86Instruction { thread, address, registers, accesses, time, object, .. } = instruction;
    let (time, place, code) = (super::or_dash(*time), x86_place(instruction), x86_code(instruction));
    let mut line = format!("{time:>14} [pid {thread:>5}] {address:>9x}  {place:<22} {code:<35} ");
    // Writing to a string cannot fail.
    for (name, value) in registers {
        let _ = write!(line, " {name}={value:#x}");
    }
    for access in accesses {
        let arrow = if access.write { "<-" } else { "->" };
        let _ = write!(line, " {}{arrow}{}", x86_location(access, object.as_deref()), x86_value(access));
    }
    if let Some(X86Timing { issued, completed, retired, mispredicted, .. }) = instruction.timing {
        let verdict = if mispredicted { ", mispredicted" } else { "" };
        let _ = write!(line, " (cycles {issued}-{completed}, retires {retired}{verdict})");
    }
    if let Some(quote) = x86_quote(instruction) {
        let _ = write!(line, "  {quote}");
    }
    line
}

/// One line for those accesses of a call that are `wanted`.
pub fn call_line(call: &CallAccess, wanted: impl Fn(&X86Access) -> bool) -> String {
    let accesses = call.accesses.iter().filter(|access| wanted(access)).map(|access| {
        let (verb, arrow) = if access.write { ("writes", "<-") } else { ("reads", "->") };
        format!("{verb} {} {arrow} {}", x86_location(access, None), x86_value(access))
    });
    format!("{:>16}  thread {}  {}() {}", call.time, call.thread, call.call, Vec::from_iter(accesses).join(", "))
}
