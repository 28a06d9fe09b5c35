//! The vocabulary of the table of encodings: a row, and the fields that make up its operands.

use super::field::{Choice, Field, Pattern, bit, bits, choice};
use super::{Flag, Modifier, Opcode, Operand, Part, Predicate, Register, SpecialRegister, Value};

/// Bits 63 to 54 and 1 to 0 tell the opcodes apart, except where a row's fields take them.
pub const OPCODE: Field = bits(54, 10).and(bits(0, 2));
/// `@!P0`
const GUARD: Field = bits(18, 4);

/// How to read a value out of a word.
#[derive(Clone, Debug)]
pub enum Source {
    /// The register so many after the one that the field names.
    Register(Field, u8),
    /// Three bits of index and, in a source, a fourth that negates.
    Predicate(Field),
    Unsigned(Field),
    Signed(Field),
    /// A half-precision number, which is read as its bits.
    Half(Field),
    /// The upper bits of a single-precision number.
    Float(Field),
    /// The upper bits of a double-precision number.
    Double(Field),
    /// The offset counts units of `scale` bytes.
    Constant {
        bank: Field,
        index: Option<Field>,
        offset: Field,
        scale: i32,
    },
    Address {
        base: Field,
        offset: Field,
        scale: i32,
    },
    Relative(Field),
    Special(Field),
    Keyword(Choice<Modifier>),
    Fixed(Value),
}

impl Source {
    fn read(&self, word: u64) -> Value {
        let register = |field: &Field| Register(field.get(word) as u8);
        match self {
            Source::Register(field, after) => Value::Register(Register(register(field).0.saturating_add(*after))),
            Source::Predicate(field) => Value::Predicate(predicate(field.get(word))),
            Source::Unsigned(field) | Source::Half(field) => Value::Integer(field.get(word) as i64),
            Source::Signed(field) => Value::Integer(field.get_signed(word)),
            Source::Float(field) => Value::Float((field.get(word) as u32) << (32 - field.width())),
            Source::Double(field) => Value::Double(field.get(word) << (64 - field.width())),
            Source::Constant { bank, index, offset, scale } => Value::Constant {
                bank: bank.get(word) as u8,
                index: index.as_ref().map_or(Register::ZERO, register),
                offset: offset.get_signed(word) as i32 * scale,
            },
            Source::Address { base, offset, scale } => {
                let base = register(base);
                // Without a base the field is the whole address, and so has no sign.
                let units = if base == Register::ZERO { offset.get(word) as i64 } else { offset.get_signed(word) };
                Value::Address { base, offset: (units as i32).wrapping_mul(*scale) }
            }
            Source::Relative(field) => Value::Relative(field.get_signed(word) as i32),
            Source::Special(field) => Value::Special(SpecialRegister(field.get(word) as u8)),
            Source::Keyword(choice) => Value::Keyword(choice.entry(word).meaning.unwrap_or(Modifier::Other)),
            Source::Fixed(value) => *value,
        }
    }

    pub fn mask(&self) -> u64 {
        match self {
            Source::Register(field, _)
            | Source::Predicate(field)
            | Source::Unsigned(field)
            | Source::Signed(field)
            | Source::Half(field)
            | Source::Float(field)
            | Source::Double(field)
            | Source::Relative(field)
            | Source::Special(field) => field.0,
            Source::Constant { bank, index, offset, .. } => bank.0 | index.unwrap_or_default().0 | offset.0,
            Source::Address { base, offset, .. } => base.0 | offset.0,
            Source::Keyword(choice) => choice.field.0,
            Source::Fixed(_) => 0,
        }
    }
}

fn predicate(value: u64) -> Predicate {
    Predicate { index: value as u8 & 7, negated: value & 8 != 0 }
}

/// Where one operand lies in a word.
#[derive(Clone, Debug)]
pub struct Slot {
    pub source: Source,
    pub written: bool,
    pub negate: Option<Pattern>,
    pub absolute: Option<Pattern>,
    pub invert: Option<Pattern>,
    pub part: Option<Choice<Part>>,
    /// The syntax leaves the operand out when it has this value.
    pub default: Option<Value>,
}

impl From<Source> for Slot {
    fn from(source: Source) -> Self {
        Slot { source, written: false, negate: None, absolute: None, invert: None, part: None, default: None }
    }
}

impl Slot {
    pub fn written(self) -> Self {
        Slot { written: true, ..self }
    }

    pub fn neg(self, position: u32) -> Self {
        self.neg_if(bit(position).is(1))
    }

    pub fn neg_if(self, pattern: Pattern) -> Self {
        Slot { negate: Some(pattern), ..self }
    }

    pub fn abs(self, position: u32) -> Self {
        Slot { absolute: Some(bit(position).is(1)), ..self }
    }

    pub fn inv(self, position: u32) -> Self {
        Slot { invert: Some(bit(position).is(1)), ..self }
    }

    pub fn part(self, part: Choice<Part>) -> Self {
        Slot { part: Some(part), ..self }
    }

    pub fn unless(self, default: Value) -> Self {
        Slot { default: Some(default), ..self }
    }

    pub fn read(&self, word: u64) -> Operand {
        let holds = |pattern: Option<Pattern>| pattern.is_some_and(|pattern| pattern.matches(word));
        Operand {
            value: self.source.read(word),
            negate: holds(self.negate),
            absolute: holds(self.absolute),
            invert: holds(self.invert),
            part: self.part.as_ref().and_then(|part| part.entry(word).meaning).unwrap_or_default(),
        }
    }

    fn mask(&self) -> u64 {
        let signs = [self.negate, self.absolute, self.invert].into_iter().flatten();
        let part = self.part.as_ref().map_or(0, |part| part.field.0);
        signs.fold(self.source.mask() | part, |mask, pattern| mask | pattern.mask)
    }
}

/// One row of the table: one form of one opcode.
#[derive(Clone, Debug)]
pub struct Encoding {
    pub opcode: Opcode,
    /// The value of the [`OPCODE`] bits.
    code: u64,
    /// Further bits that tell this row from its neighbours.
    condition: Pattern,
    /// Bits that select nothing and that compilers set all the same.
    inert: u64,
    /// Bits among [`OPCODE`] that select nothing.
    spare: u64,
    pub guard: Option<Field>,
    pub modifiers: Vec<Choice<Modifier>>,
    pub operands: Vec<Slot>,
}

impl Encoding {
    /// A row for the words that start with the three hexadecimal digits `high` and end in the two bits `low`.
    pub fn new(opcode: Opcode, high: u64, low: u64) -> Self {
        let (modifiers, operands) = (Vec::new(), Vec::new());
        let (code, condition) = (high << 52 | low, Pattern::default());
        Encoding { opcode, code, condition, inert: 0, spare: 0, guard: Some(GUARD), modifiers, operands }
    }

    /// Sets the modifiers and operands, in the order of the syntax, of an instruction that can also take `.S`.
    pub fn is(self, modifiers: &[Choice<Modifier>], operands: &[Slot]) -> Self {
        let mut row = self.without_sync(modifiers, operands);
        row.modifiers.push(choice::<Flag>(bit(22), "- S"));
        row
    }

    /// The same for one that cannot.
    pub fn without_sync(self, modifiers: &[Choice<Modifier>], operands: &[Slot]) -> Self {
        Encoding { modifiers: modifiers.to_vec(), operands: operands.to_vec(), ..self }
    }

    pub fn when(self, condition: Pattern) -> Self {
        Encoding { condition: self.condition.and(condition), ..self }
    }

    pub fn inert(self, field: Field) -> Self {
        Encoding { inert: self.inert | field.0, ..self }
    }

    pub fn spare(self, field: Field) -> Self {
        Encoding { spare: self.spare | field.0, ..self }
    }

    pub fn unguarded(self) -> Self {
        Encoding { guard: None, ..self }.inert(GUARD)
    }

    pub fn read_guard(&self, word: u64) -> Predicate {
        self.guard.map_or(Predicate::TRUE, |field| predicate(field.get(word)))
    }

    fn field_mask(&self) -> u64 {
        let modifiers = self.modifiers.iter().map(|choice| choice.field.0);
        let fields = modifiers.chain(self.operands.iter().map(Slot::mask));
        fields.fold(self.guard.unwrap_or_default().0 | self.inert, |mask, field| mask | field)
    }

    /// The words that belong to this row.
    pub fn pattern(&self) -> Pattern {
        let mask = OPCODE.0 & !self.field_mask() & !self.spare;
        Pattern { mask, bits: self.code & mask }.and(self.condition)
    }

    /// The bits that this row accounts for.
    pub fn known_bits(&self) -> u64 {
        self.pattern().mask | self.field_mask()
    }
}
