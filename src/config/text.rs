//! Text as people write it: encodings, numbers and sizes.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Binary units, largest first. `kB` and its like mean the same, as they do in NVIDIA's documents.
const UNITS: [(char, u32); 4] = [('T', 40), ('G', 30), ('M', 20), ('K', 10)];

/// Decodes a file in UTF-8 or UTF-16, with or without a byte-order mark, and makes every line end in `\n`.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [0, _, ..] => (UTF_16BE, 0),
        [_, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_length..])?;
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads `4096`, `4_096`, `0x1000` or `4096.0`.
pub(super) fn parse_whole(text: &str) -> Option<u64> {
    parse_scaled(text, 1)
}

/// Reads `49152`, `48KiB`, `48 kB` or `1.5M`.
pub(super) fn parse_size(text: &str) -> Option<u64> {
    parse_whole(text).or_else(|| {
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let unit = text[number.len()..].to_ascii_uppercase();
        let shift = match unit.as_str() {
            "B" | "BYTES" => 0,
            _ => UNITS.iter().find(|(prefix, _)| matches!(unit.strip_prefix(*prefix), Some("" | "B" | "IB")))?.1,
        };
        parse_scaled(number.trim_end(), 1 << shift)
    })
}

/// The number times `scale`, if that is whole.
fn parse_scaled(text: &str, scale: u64) -> Option<u64> {
    const EXACT_IN_F64: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let digits = text.replace('_', "");
    if let Some(hex) = digits.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).ok()?.checked_mul(scale);
    }
    let number = digits.parse::<f64>().ok()? * scale as f64;
    ((0.0..EXACT_IN_F64).contains(&number) && number.fract() == 0.0).then_some(number as u64)
}

/// A size in the largest unit that divides it.
pub(super) fn format_size(bytes: u64) -> String {
    match UNITS.iter().find(|&&(_, shift)| bytes != 0 && bytes.trailing_zeros() >= shift) {
        Some((prefix, shift)) => format!("{}{prefix}iB", bytes >> shift),
        None => bytes.to_string(),
    }
}
