//! The table of ports and latencies, from `configs/instructions/`. docs/cpu.md gives its format.

use bitflags::{Flags, bitflags};
use iced_x86::Mnemonic;

use super::uop::Ports;

const BUILT_IN: [(&str, &str); 2] = [
    ("haswell", include_str!("../../../configs/instructions/haswell.txt")),
    ("five-stage", include_str!("../../../configs/instructions/five-stage.txt")),
];
const MAX_UOPS: usize = 200;

/// A table that does not exist, or a line that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TableError {
    #[error("cpu_core.instructions is `{0}`, which names no table; the choices are haswell, five-stage")]
    Unknown(String),
    #[error("cpu_core.overrides has `{line}`, but {problem}")]
    Line { line: String, problem: String },
}

bitflags! {
    /// What a row can ask of an instruction. In a table the names are in lower case, and `_8` is `8`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Form: u32 {
        /// The bits of its first general register, or else of its operand in memory.
        const _8 = 1;
        const _16 = 1 << 1;
        const _32 = 1 << 2;
        const _64 = 1 << 3;
        const _80 = 1 << 4;
        /// It names a register of this kind.
        const GPR = 1 << 5;
        const MMX = 1 << 6;
        const XMM = 1 << 7;
        const YMM = 1 << 8;
        /// Its first operand is a general register.
        const TO_GPR = 1 << 9;
        /// It names an operand in memory; it only reads that; it writes that.
        const MEMORY = 1 << 10;
        const LOAD = 1 << 11;
        const STORE = 1 << 12;
        /// Its address has three parts, or is relative to `rip`.
        const THREE = 1 << 13;
        /// It has an immediate; it has none.
        const IMM = 1 << 14;
        const REGS = 1 << 15;
        /// Its last operand is `cl`, or the number 1.
        const CL = 1 << 16;
        const ONE = 1 << 17;
        /// It names only one operand.
        const IMPLICIT = 1 << 18;
        const LOCK = 1 << 19;
        const STRING = 1 << 20;
        const REP = 1 << 21;
    }

    /// What is special about an instruction.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// Between two registers, renaming can do it.
        const MOVE = 1;
        /// With the same register twice it gives zero, and renaming can do it.
        const ZEROES = 1 << 1;
        /// With the same register twice it does not wait for that.
        const IGNORES_TWINS = 1 << 2;
        /// It can fuse with a conditional branch that follows.
        const FUSES = 1 << 3;
        /// It waits for the old flags, or for the old value of its result, although it need not.
        const READS_FLAGS = 1 << 4;
        const READS_RESULT = 1 << 5;
        /// Its latency is that of a [`Fence`](super::Rare::Fence) or a [`Serialize`](super::Rare::Serialize).
        const FENCE = 1 << 6;
        const SERIAL = 1 << 7;
        /// It waits for no register, and none waits for it.
        const OPAQUE = 1 << 8;
        /// Its second micro-operation gives the results in the last cycle, and only that one waits for the carry.
        const LATE_CARRY = 1 << 9;
    }
}

/// The cost of some instructions, without their loads and stores.
#[derive(Clone, Debug)]
pub struct Row {
    patterns: Vec<String>,
    form: Form,
    /// The first gives the results. One with no ports only takes a slot.
    pub uops: Vec<Ports>,
    pub latency: u16,
    /// How long it holds the divider, or 0.
    pub divider: u16,
    pub traits: Traits,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// The digits that name ports, the most preferred first.
    port_names: Vec<char>,
    pub load: Ports,
    pub store_address: Ports,
    pub simple_store_address: Ports,
    pub store_data: Ports,
    pub integer: Ports,
    pub branch: Ports,
    pub complex_address: u16,
    pub xmm_load: u16,
    pub ymm_load: u16,
    rows: Vec<Row>,
}

impl Table {
    /// A built-in table, with lines separated by `;` that take precedence over its own.
    pub fn new(name: &str, overrides: &str) -> Result<Self, TableError> {
        let found = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let (_, text) = found.ok_or_else(|| TableError::Unknown(name.to_owned()))?;
        let mut table = Self::default();
        table.read(text.lines())?;
        let built_in = table.rows.len();
        table.read(overrides.to_ascii_lowercase().split([';', '\n']))?;
        table.rows.rotate_left(built_in);
        Ok(table)
    }

    /// The position of the first row that fits an instruction.
    pub fn find(&self, mnemonic: Mnemonic, form: Form) -> usize {
        let name = name_of(mnemonic);
        let fits = |row: &Row| form.contains(row.form) && row.patterns.iter().any(|pattern| names(pattern, &name));
        self.rows.iter().position(fits).expect("a table's last row fits everything")
    }

    /// Every set of ports that it names.
    pub fn port_sets(&self) -> impl Iterator<Item = Ports> {
        let Self { load, store_address, simple_store_address, store_data, integer, branch, .. } = *self;
        let of_rows = self.rows.iter().flat_map(|row| row.uops.iter().copied());
        of_rows.chain([load, store_address, simple_store_address, store_data, integer, branch])
    }

    pub fn row(&self, position: usize) -> &Row {
        &self.rows[position]
    }

    fn read<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> Result<(), TableError> {
        let is_override = !self.rows.is_empty();
        for line in lines.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let read = match line.split_once('=').filter(|_| !line.contains('|')) {
                Some((name, value)) => self.set(name.trim(), value.trim(), is_override),
                None => self.parse_row(line, is_override).map(|row| self.rows.push(row)),
            };
            read.map_err(|problem| TableError::Line { line: line.to_owned(), problem })?;
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str, is_override: bool) -> Result<(), String> {
        match name {
            "ports" if !is_override => self.port_names = value.chars().filter(char::is_ascii_digit).collect(),
            "load" => self.load = self.parse_ports(value)?,
            "store-address" => self.store_address = self.parse_ports(value)?,
            "simple-store-address" => self.simple_store_address = self.parse_ports(value)?,
            "store-data" => self.store_data = self.parse_ports(value)?,
            "integer" => self.integer = self.parse_ports(value)?,
            "branch" => self.branch = self.parse_ports(value)?,
            "complex-address" => self.complex_address = cycles(value)?,
            "xmm-load" => self.xmm_load = cycles(value)?,
            "ymm-load" => self.ymm_load = cycles(value)?,
            _ => return Err(format!("`{name}` cannot be set")),
        }
        Ok(())
    }

    fn parse_row(&self, line: &str, is_override: bool) -> Result<Row, String> {
        let (patterns, form, uops, latency, traits) = match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
            [patterns, form, uops, latency] => (patterns, form, uops, latency, ""),
            [patterns, form, uops, latency, traits] => (patterns, form, uops, latency, traits),
            _ => return Err("a row is `mnemonics | when | micro-operations | latency | traits`".into()),
        };
        let patterns: Vec<_> = patterns.split_whitespace().map(str::to_owned).collect();
        let is_unknown = |pattern: &&String| !Mnemonic::values().any(|mnemonic| names(pattern, &name_of(mnemonic)));
        if let Some(pattern) = patterns.iter().filter(|_| is_override).find(is_unknown) {
            return Err(format!("no instruction is called `{pattern}` in Intel's syntax"));
        }
        if patterns.is_empty() {
            return Err("it names no instruction".into());
        }
        let (dividers, traits): (Vec<_>, Vec<_>) =
            traits.split_whitespace().partition(|word| word.starts_with("divider="));
        Ok(Row {
            patterns,
            form: parse_flags(form.split_whitespace())?,
            uops: self.parse_uops(uops)?,
            latency: cycles(latency)?,
            divider: dividers.last().map_or(Ok(0), |word| cycles(&word["divider=".len()..]))?,
            traits: parse_flags(traits.into_iter())?,
        })
    }

    fn parse_uops(&self, text: &str) -> Result<Vec<Ports>, String> {
        let mut uops = Vec::new();
        for word in text.split_whitespace().filter(|&word| word != "-") {
            let (count, ports) = word.split_once('*').unwrap_or(("1", word));
            let count = count.parse().ok().filter(|&count| count <= MAX_UOPS - uops.len());
            let count = count.ok_or_else(|| format!("an instruction has from 0 to {MAX_UOPS} micro-operations"))?;
            uops.extend(std::iter::repeat_n(
                if ports == "nop" { Ports::NONE } else { self.parse_ports(ports)? },
                count,
            ));
        }
        Ok(uops)
    }

    fn parse_ports(&self, word: &str) -> Result<Ports, String> {
        let bit = |digit| self.port_names.iter().position(|&name| name == digit).map(|position| 1u8 << position);
        let digits = word.strip_prefix('p').filter(|digits| !digits.is_empty());
        let bits = digits.and_then(|digits| digits.chars().try_fold(0, |bits, digit| Some(bits | bit(digit)?)));
        let last = self.port_names.len() - 1;
        bits.map(Ports::new).ok_or_else(|| format!("`{word}` is no set of ports, which is `p` and digits up to {last}"))
    }
}

fn cycles(word: &str) -> Result<u16, String> {
    word.parse().ok().filter(|&cycles| cycles <= 1000).ok_or_else(|| format!("`{word}` is not from 0 to 1000 cycles"))
}

fn parse_flags<'a, Set: Flags + Copy>(words: impl Iterator<Item = &'a str>) -> Result<Set, String> {
    let spelling = |flag: &bitflags::Flag<Set>| flag.name().trim_start_matches('_').to_lowercase().replace('_', "-");
    words.into_iter().try_fold(Set::empty(), |set, word| match Set::FLAGS.iter().find(|flag| spelling(flag) == word) {
        Some(flag) => Ok(set.union(*flag.value())),
        None => Err(format!("`{word}` is none of {}", Set::FLAGS.iter().map(spelling).collect::<Vec<_>>().join(", "))),
    })
}

pub(super) fn name_of(mnemonic: Mnemonic) -> String {
    format!("{mnemonic:?}").to_ascii_lowercase()
}

/// Whether a pattern names an instruction, or the one that it extends with a `v`.
fn names(pattern: &str, name: &str) -> bool {
    let fits = |name: &str| matches(pattern.as_bytes(), name.as_bytes());
    fits(name) || name.strip_prefix('v').is_some_and(fits)
}

/// In a pattern `?` is any letter, and `*` any number of them.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skipped| matches(rest, &name[skipped..])),
        ([wanted, pattern @ ..], [letter, name @ ..]) => {
            (*wanted == b'?' || wanted == letter) && matches(pattern, name)
        }
        _ => pattern.is_empty() && name.is_empty(),
    }
}
