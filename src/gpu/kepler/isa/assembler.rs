//! A small assembler for tests, which runs the table of encodings backwards.

use super::decoder::{Row, TABLE};
use super::encoding::{Slot, Source};
use super::field::{Choice, Field};
use super::{Control, INSTRUCTION_BYTES, decode, is_control_address};

/// The hint "wait a cycle", which is safe everywhere because the scoreboard does the rest.
const PLAIN_HINT: Control = Control(0x20);

/// The word that the disassembler prints as `text` (white space aside), with branch targets as in `BRA .+0x18`.
///
/// # Panics
/// If there is none.
pub fn assemble(text: &str) -> u64 {
    let squeeze = |text: &str| text.replace([' ', ';'], "");
    let prints_so = |word: &u64| decode(*word).is_ok_and(|it| squeeze(&it.to_string()) == squeeze(text));
    let word = TABLE.rows.iter().flat_map(|row| candidates(row, text)).find(prints_so);
    word.unwrap_or_else(|| panic!("no instruction is printed as `{text}`"))
}

/// Assembles a function with its control words, one instruction to a line. `name:` on a line of its own labels the
/// next instruction, and `BRA name` goes there.
pub fn assemble_function(source: &str) -> Vec<u64> {
    let (mut labels, mut instructions, mut address) = (Vec::new(), Vec::new(), 0);
    for line in source.lines().map(str::trim).filter(|line| !line.is_empty()) {
        address += if is_control_address(address) { INSTRUCTION_BYTES } else { 0 };
        if let Some(label) = line.strip_suffix(':') {
            labels.push((label, address));
        } else {
            instructions.push((line.trim_end_matches(';'), address));
            address += INSTRUCTION_BYTES;
        }
    }
    let resolve = |(line, address): (&str, u32)| {
        let (start, last) = line.rsplit_once(' ').unwrap_or((line, ""));
        match labels.iter().find(|(label, _)| *label == last) {
            Some(&(_, to)) => {
                assemble(&format!("{start} .{}{:#x}", if to < address { '-' } else { '+' }, to.abs_diff(address)))
            }
            None => assemble(line),
        }
    };
    let mut words: Vec<u64> = instructions.into_iter().map(resolve).collect();
    words.resize(words.len().next_multiple_of(7), assemble("NOP"));
    words.chunks(7).flat_map(|group| [&[Control::pack([PLAIN_HINT; 7])], group].concat()).collect()
}

/// The words of `row` that might be printed as `text`.
fn candidates(row: &Row, text: &str) -> Vec<u64> {
    let encoding = &row.encoding;
    let text = text.trim().trim_end_matches(';');
    let (guard, text) = text.strip_prefix('@').and_then(|rest| rest.split_once(' ')).unwrap_or(("PT", text));
    let (head, operands) = text.split_once(' ').unwrap_or((text, ""));
    let subtracts = head.starts_with("ISUB");
    let head = head.replace("ISUB", "IADD");
    let Some(suffixes) = head.strip_prefix(encoding.opcode.name()) else { return Vec::new() };
    let operands = operands.replace("] [", "][");
    let mut operands: Vec<String> = operands.split([',', ' ']).filter(|it| !it.is_empty()).map(String::from).collect();
    if subtracts && operands.len() == 3 {
        operands[2].insert(0, '-');
        if !operands[1].starts_with('R') {
            operands.swap(1, 2);
        }
    }
    let guard = encoding.guard.unwrap_or_default().place(predicate(guard).unwrap_or(0));
    let mut words = with_operands(row.pattern.bits | guard, &encoding.operands, &operands, subtracts);
    for choice in &encoding.modifiers {
        let values = values_of(choice, |name| name.is_empty() || suffixes.contains(name));
        words = words.iter().flat_map(|word| values.iter().map(move |value| word | value)).collect();
        words.sort_unstable();
        words.dedup();
    }
    words
}

/// The bits of each entry whose text `fits`, or that the syntax may leave out.
fn values_of<T>(choice: &Choice<T>, fits: impl Fn(&str) -> bool) -> Vec<u64> {
    let values = (0..choice.entries.len() as u64).map(|value| choice.field.place(value));
    values.filter(|&bits| fits(&choice.entry(bits).text) || fits(choice.text(bits | !choice.field.0))).collect()
}

fn with_operands(word: u64, slots: &[Slot], texts: &[String], subtracts: bool) -> Vec<u64> {
    let Some((slot, later)) = slots.split_first() else { return if texts.is_empty() { vec![word] } else { vec![] } };
    let go_on = |bits: u64, texts| with_operands(word | bits, later, texts, subtracts);
    let written = texts.first().map_or(Vec::new(), |text| operand(slot, text, subtracts));
    let omitted = slot.default.into_iter().flat_map(|default| {
        let field = Field(slot.source.mask());
        [0, field.place(7), field.place(15), field.0].into_iter().find(|&bits| slot.read(bits).value == default)
    });
    let written = written.into_iter().flat_map(|bits| go_on(bits, &texts[1..]));
    written.chain(omitted.flat_map(|bits| go_on(bits, texts))).collect()
}

/// The ways in which `slot` might hold the operand written as `text`.
fn operand(slot: &Slot, text: &str, subtracts: bool) -> Vec<u64> {
    let bare = text.trim_start_matches(['-', '~', '|']);
    let is_number = bare.starts_with(|first: char| first.is_ascii_digit() || first == '+') || bare.starts_with("INF");
    let minus_is_sign = is_number && !subtracts;
    let signs = [
        (slot.negate, text.starts_with('-') && !minus_is_sign || text.contains(".NEG")),
        (slot.absolute, text.contains('|') || text.contains(".ABS")),
        (slot.invert, text.starts_with('~') || text.contains(".INV")),
    ];
    let signs =
        signs.iter().filter_map(|&(pattern, present)| pattern.filter(|_| present)).fold(0, |all, it| all | it.bits);
    let body = if minus_is_sign { text } else { text.strip_prefix('-').unwrap_or(text).trim_start_matches(['~', '|']) };
    let Some(value) = value(&slot.source, body) else { return Vec::new() };
    let parts = slot.part.as_ref().map_or(vec![0], |part| values_of(part, |name| text.contains(name)));
    parts.into_iter().map(|part| part | signs | value).collect()
}

fn value(source: &Source, text: &str) -> Option<u64> {
    let first = text.split(['.', '|']).next()?;
    let real = || text.split(".NEG").next()?.split(".ABS").next()?.parse::<f64>().ok();
    Some(match source {
        Source::Register(field, 0) => field.place(register(first)?),
        Source::Register(..) | Source::Fixed(_) => 0,
        Source::Predicate(field) => field.place(predicate(text)?),
        Source::Unsigned(field) | Source::Signed(field) | Source::Half(field) => field.place(integer(first)? as u64),
        Source::Float(field) => field.place(((real()? as f32).to_bits() >> (32 - field.width())).into()),
        Source::Double(field) => field.place(real()?.to_bits() >> (64 - field.width())),
        Source::Constant { bank, index, offset, scale } => {
            let (number, rest) = text.strip_prefix("c[")?.split_once(']')?;
            let (base, bytes) = sum(rest)?;
            bank.place(integer(number)? as u64)
                | index.unwrap_or_default().place(base)
                | offset.place((bytes / i64::from(*scale)) as u64)
        }
        Source::Address { base, offset, scale } => {
            let (register, bytes) = sum(text)?;
            base.place(register) | offset.place((bytes / i64::from(*scale)) as u64)
        }
        Source::Relative(field) => {
            field.place((integer(text.strip_prefix('.')?)? - i64::from(INSTRUCTION_BYTES)) as u64)
        }
        Source::Special(field) => {
            field.place((0..=255).find(|&it| super::SpecialRegister(it).to_string() == text)?.into())
        }
        Source::Keyword(choice) => *values_of(choice, |name| name == text.trim_start_matches("CC.")).first()?,
    })
}

/// The register and offset of `[R2+0x10]`.
fn sum(text: &str) -> Option<(u64, i64)> {
    let inside = text.split_once('[')?.1.split_once(']')?.0;
    match inside.split_once('+') {
        Some((base, offset)) => Some((register(base)?, integer(offset)?)),
        None => register(inside).map(|base| (base, 0)).or(integer(inside).map(|offset| (255, offset))),
    }
}

fn register(text: &str) -> Option<u64> {
    if text == "RZ" { Some(255) } else { text.strip_prefix('R')?.parse().ok() }
}

fn predicate(text: &str) -> Option<u64> {
    let name = text.trim_start_matches('!').strip_prefix('P')?;
    Some(if name == "T" { 7 } else { name.parse().ok()? } | u64::from(text.starts_with('!')) << 3)
}

fn integer(text: &str) -> Option<i64> {
    i64::from_str_radix(&text.split_once("0x").map(|(sign, digits)| [sign, digits].concat())?, 16).ok()
}
