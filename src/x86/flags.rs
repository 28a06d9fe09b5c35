//! The arithmetic flags, computed only when something asks for them.
//!
//! An instruction leaves a [`FlagRecord`] of its operands. The formulas that turn a record into flags are written against
//! [`Algebra`], so the interpreter runs them on numbers and Cranelift turns the same formulas into machine code.
//!
//! A flag that the manuals leave undefined is cleared, except by a division, which changes none. Compiled code that
//! uses the host's flags then only has to mask them.

use bitflags::bitflags;

use super::ir::{Binary, Size, Test, Unary, Value};

bitflags! {
    /// Bits of `rflags`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const CARRY = 1 << 0;
        const PARITY = 1 << 2;
        const ADJUST = 1 << 4;
        const ZERO = 1 << 6;
        const SIGN = 1 << 7;
        const TRAP = 1 << 8;
        const DIRECTION = 1 << 10;
        const OVERFLOW = 1 << 11;
        const NESTED_TASK = 1 << 14;
        const ALIGNMENT_CHECK = 1 << 18;
        const IDENTIFICATION = 1 << 21;
    }
}

impl Flags {
    pub const ARITHMETIC: Self = Self::from_bits_truncate(0x8d5);
    const EACH_ARITHMETIC: [Self; 6] =
        [Self::CARRY, Self::PARITY, Self::ADJUST, Self::ZERO, Self::SIGN, Self::OVERFLOW];
    pub const CONTROL: Self = Self::all().difference(Self::ARITHMETIC);
    /// Bit 1 and the interrupt flag, which user code always sees set.
    pub const ALWAYS_SET: u32 = 0x202;

    /// What a comparison of floating-point numbers leaves.
    pub fn of_ordering(ordering: Option<std::cmp::Ordering>) -> Self {
        match ordering {
            Some(std::cmp::Ordering::Less) => Self::CARRY,
            Some(std::cmp::Ordering::Equal) => Self::ZERO,
            Some(std::cmp::Ordering::Greater) => Self::empty(),
            None => Self::CARRY | Self::ZERO | Self::PARITY,
        }
    }
}

/// What `jcc`, `setcc` and `cmovcc` ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub predicate: Predicate,
    pub negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    Overflow,
    Below,
    Equal,
    BelowOrEqual,
    Sign,
    Parity,
    Less,
    LessOrEqual,
}

impl Predicate {
    pub fn reads(self) -> Flags {
        match self {
            Self::Overflow => Flags::OVERFLOW,
            Self::Below => Flags::CARRY,
            Self::Equal => Flags::ZERO,
            Self::BelowOrEqual => Flags::CARRY | Flags::ZERO,
            Self::Sign => Flags::SIGN,
            Self::Parity => Flags::PARITY,
            Self::Less => Flags::SIGN | Flags::OVERFLOW,
            Self::LessOrEqual => Flags::SIGN | Flags::OVERFLOW | Flags::ZERO,
        }
    }
}

/// The operation that set the flags. Unless it says otherwise, `a` and `b` are its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// `a` holds the flags themselves.
    Explicit,
    /// `a` is the result.
    Logic,
    Add,
    Sub,
    /// `c` is the carry that came in.
    AddWithCarry,
    SubWithBorrow,
    Increment,
    Decrement,
    Mul,
    MulSigned,
    /// Here and in the other shifts and rotations, `b` is the masked count, and a count of 0 changes no flag.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// `a` is the result, and `c` holds the carry and overflow flags.
    ShiftDouble,
    RotateLeft,
    RotateRight,
    BitTest,
}

impl Kind {
    /// The flags that the operation defines or leaves undefined. It keeps the others.
    #[inline]
    pub fn writes(self) -> Flags {
        match self {
            Self::Increment | Self::Decrement => Flags::ARITHMETIC - Flags::CARRY,
            Self::RotateLeft | Self::RotateRight => Flags::CARRY | Flags::OVERFLOW,
            Self::BitTest => Flags::ARITHMETIC - Flags::ZERO,
            _ => Flags::ARITHMETIC,
        }
    }

    #[inline]
    pub fn has_count(self) -> bool {
        use Kind::*;
        matches!(self, ShiftLeft | ShiftRight | ShiftRightSigned | ShiftDouble | RotateLeft | RotateRight)
    }

    /// How many of a record's `a`, `b` and `c` matter.
    #[cfg(any(test, not(target_arch = "x86_64")))]
    pub fn operands(self) -> usize {
        match self {
            Self::Explicit | Self::Logic => 1,
            Self::AddWithCarry | Self::SubWithBorrow | Self::ShiftDouble => 3,
            _ => 2,
        }
    }
}

/// Something that computes on words: now, or by emitting code.
pub trait Algebra {
    type Word: Copy;

    fn constant(&mut self, value: u64) -> Self::Word;
    fn unary(&mut self, op: Unary, size: Size, a: Self::Word) -> Self::Word;
    fn binary(&mut self, op: Binary, size: Size, a: Self::Word, b: Self::Word) -> Self::Word;
    /// 1 if the test holds, else 0.
    fn compare(&mut self, test: Test, size: Size, a: Self::Word, b: Self::Word) -> Self::Word;

    #[inline(always)]
    fn binary_with(&mut self, op: Binary, size: Size, a: Self::Word, constant: u64) -> Self::Word {
        let b = self.constant(constant);
        self.binary(op, size, a, b)
    }

    #[inline(always)]
    fn compare_with_zero(&mut self, test: Test, size: Size, a: Self::Word) -> Self::Word {
        let zero = self.constant(0);
        self.compare(test, size, a, zero)
    }

    #[inline(always)]
    fn is_negative(&mut self, size: Size, a: Self::Word) -> Self::Word {
        self.compare_with_zero(Test::Less, size, a)
    }

    #[inline(always)]
    fn has_any(&mut self, a: Self::Word, bits: Flags) -> Self::Word {
        let masked = self.binary_with(Binary::And, Size::Dword, a, bits.bits().into());
        self.compare_with_zero(Test::NotEqual, Size::Dword, masked)
    }
}

/// The interpreter's algebra.
struct Numbers;

impl Algebra for Numbers {
    type Word = u64;

    #[inline(always)]
    fn constant(&mut self, value: u64) -> u64 {
        value
    }

    #[inline(always)]
    fn unary(&mut self, op: Unary, size: Size, a: u64) -> u64 {
        op.apply(size, a)
    }

    #[inline(always)]
    fn binary(&mut self, op: Binary, size: Size, a: u64, b: u64) -> u64 {
        op.apply(size, a, b)
    }

    #[inline(always)]
    fn compare(&mut self, test: Test, size: Size, a: u64, b: u64) -> u64 {
        test.apply(size, a, b).into()
    }
}

/// All that is needed to compute the flags of one operation.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FlagRecord<Word> {
    pub a: Word,
    pub b: Word,
    pub c: Word,
    pub kind: Kind,
    pub size: Size,
}

impl<Word: Copy> FlagRecord<Word> {
    #[inline]
    pub fn map<Other>(&self, mut convert: impl FnMut(Word) -> Other) -> FlagRecord<Other> {
        FlagRecord { a: convert(self.a), b: convert(self.b), c: convert(self.c), kind: self.kind, size: self.size }
    }

    /// 1 if the predicate holds, else 0.
    #[inline]
    pub fn test<A: Algebra<Word = Word>>(&self, m: &mut A, predicate: Predicate) -> Word {
        let Self { a, b, size, .. } = *self;
        match (self.kind, predicate) {
            (Kind::Sub, Predicate::Equal) => m.compare(Test::Equal, size, a, b),
            (Kind::Sub, Predicate::Below) => m.compare(Test::Below, size, a, b),
            (Kind::Sub, Predicate::BelowOrEqual) => m.compare(Test::BelowOrEqual, size, a, b),
            (Kind::Sub, Predicate::Less) => m.compare(Test::Less, size, a, b),
            (Kind::Sub, Predicate::LessOrEqual) => m.compare(Test::LessOrEqual, size, a, b),
            (Kind::Logic, Predicate::Equal | Predicate::BelowOrEqual) => m.compare_with_zero(Test::Equal, size, a),
            (Kind::Logic, Predicate::Less) => m.is_negative(size, a),
            (Kind::Logic, Predicate::LessOrEqual) => m.compare_with_zero(Test::LessOrEqual, size, a),
            (Kind::Explicit, Predicate::BelowOrEqual) => m.has_any(a, predicate.reads()),
            (_, Predicate::BelowOrEqual) => self.either(m, Binary::Or, Predicate::Below, Predicate::Equal),
            (_, Predicate::Less) => self.either(m, Binary::Xor, Predicate::Sign, Predicate::Overflow),
            (_, Predicate::LessOrEqual) => self.either(m, Binary::Or, Predicate::Less, Predicate::Equal),
            _ => self.flag(m, predicate.reads()),
        }
    }

    fn either<A: Algebra<Word = Word>>(&self, m: &mut A, op: Binary, first: Predicate, second: Predicate) -> Word {
        let (first, second) = (self.test(m, first), self.test(m, second));
        m.binary(op, Size::Byte, first, second)
    }

    /// One flag, as 0 or 1.
    pub fn flag<A: Algebra<Word = Word>>(&self, m: &mut A, flag: Flags) -> Word {
        if self.kind == Kind::Explicit {
            return m.has_any(self.a, flag);
        }
        let (size, result) = (self.size, self.result(m));
        match flag {
            Flags::CARRY => self.carry(m, result),
            Flags::OVERFLOW if self.kind.has_count() => {
                let one = m.constant(1);
                let (overflow, is_defined) =
                    (self.overflow(m, result), m.compare(Test::Equal, Size::Byte, self.b, one));
                m.binary(Binary::And, Size::Byte, overflow, is_defined)
            }
            Flags::OVERFLOW => self.overflow(m, result),
            _ if matches!(self.kind, Kind::Mul | Kind::MulSigned | Kind::BitTest) => m.constant(0),
            Flags::ZERO => m.compare_with_zero(Test::Equal, size, result),
            Flags::SIGN => m.is_negative(size, result),
            Flags::PARITY => {
                let ones = m.unary(Unary::CountOnes, Size::Byte, result);
                let odd = m.binary_with(Binary::And, Size::Byte, ones, 1);
                m.compare_with_zero(Test::Equal, Size::Byte, odd)
            }
            _ if matches!(self.operator(), Some(Binary::Add | Binary::Sub)) => {
                let sum_without_carries = m.binary(Binary::Xor, size, self.a, self.b);
                let carries = m.binary(Binary::Xor, size, sum_without_carries, result);
                m.has_any(carries, Flags::ADJUST)
            }
            _ => m.constant(0),
        }
    }

    fn operator(&self) -> Option<Binary> {
        match self.kind {
            Kind::Explicit | Kind::Logic | Kind::ShiftDouble | Kind::BitTest => None,
            Kind::Add | Kind::AddWithCarry | Kind::Increment => Some(Binary::Add),
            Kind::Sub | Kind::SubWithBorrow | Kind::Decrement => Some(Binary::Sub),
            Kind::Mul | Kind::MulSigned => Some(Binary::Mul),
            Kind::ShiftLeft => Some(Binary::ShiftLeft),
            Kind::ShiftRight => Some(Binary::ShiftRight),
            Kind::ShiftRightSigned => Some(Binary::ShiftRightSigned),
            Kind::RotateLeft => Some(Binary::RotateLeft),
            Kind::RotateRight => Some(Binary::RotateRight),
        }
    }

    fn result<A: Algebra<Word = Word>>(&self, m: &mut A) -> Word {
        let Some(op) = self.operator() else { return self.a };
        let result = m.binary(op, self.size, self.a, self.b);
        let carried = matches!(self.kind, Kind::AddWithCarry | Kind::SubWithBorrow);
        if carried { m.binary(op, self.size, result, self.c) } else { result }
    }

    fn carry<A: Algebra<Word = Word>>(&self, m: &mut A, result: Word) -> Word {
        let Self { a, b, c, size, .. } = *self;
        let all_but_last_step = |m: &mut A, op| {
            let count = m.binary_with(Binary::Sub, Size::Byte, b, 1);
            m.binary(op, size, a, count)
        };
        let lowest_bit = |m: &mut A, word| m.has_any(word, Flags::CARRY);
        let either_below = |m: &mut A, first: (Word, Word), second: (Word, Word)| {
            let first = m.compare(Test::Below, size, first.0, first.1);
            let second = m.compare(Test::Below, size, second.0, second.1);
            m.binary(Binary::Or, Size::Byte, first, second)
        };
        match self.kind {
            Kind::Explicit | Kind::Logic | Kind::Increment | Kind::Decrement => m.constant(0),
            Kind::Add => m.compare(Test::Below, size, result, a),
            Kind::Sub => m.compare(Test::Below, size, a, b),
            Kind::AddWithCarry => {
                let sum = m.binary(Binary::Add, size, a, b);
                either_below(m, (sum, a), (result, sum))
            }
            Kind::SubWithBorrow => {
                let difference = m.binary(Binary::Sub, size, a, b);
                either_below(m, (a, b), (difference, c))
            }
            Kind::Mul => {
                let high = m.binary(Binary::MulHigh, size, a, b);
                m.compare_with_zero(Test::NotEqual, size, high)
            }
            Kind::MulSigned => {
                let high = m.binary(Binary::MulHighSigned, size, a, b);
                let sign = m.binary_with(Binary::ShiftRightSigned, size, result, u64::from(size.bits() - 1));
                m.compare(Test::NotEqual, size, high, sign)
            }
            Kind::ShiftLeft => {
                let before = all_but_last_step(m, Binary::ShiftLeft);
                m.is_negative(size, before)
            }
            Kind::ShiftRight => {
                let before = all_but_last_step(m, Binary::ShiftRight);
                lowest_bit(m, before)
            }
            Kind::ShiftRightSigned => {
                let before = all_but_last_step(m, Binary::ShiftRightSigned);
                lowest_bit(m, before)
            }
            Kind::ShiftDouble => lowest_bit(m, c),
            Kind::RotateLeft => lowest_bit(m, result),
            Kind::RotateRight => m.is_negative(size, result),
            Kind::BitTest => {
                let shifted = m.binary(Binary::ShiftRight, size, a, b);
                lowest_bit(m, shifted)
            }
        }
    }

    fn overflow<A: Algebra<Word = Word>>(&self, m: &mut A, result: Word) -> Word {
        let Self { a, b, size, .. } = *self;
        let signs_differ_in_both = |m: &mut A, first: (Word, Word), second: (Word, Word)| {
            let first = m.binary(Binary::Xor, size, first.0, first.1);
            let second = m.binary(Binary::Xor, size, second.0, second.1);
            let both = m.binary(Binary::And, size, first, second);
            m.is_negative(size, both)
        };
        match self.kind {
            Kind::Explicit | Kind::Logic | Kind::ShiftRightSigned | Kind::BitTest => m.constant(0),
            Kind::Add | Kind::AddWithCarry | Kind::Increment => signs_differ_in_both(m, (a, result), (b, result)),
            Kind::Sub | Kind::SubWithBorrow | Kind::Decrement => signs_differ_in_both(m, (a, b), (a, result)),
            Kind::Mul | Kind::MulSigned => self.carry(m, result),
            Kind::ShiftDouble => m.has_any(self.c, Flags::OVERFLOW),
            // Defined only for a count of 1, where it tells whether the sign changed.
            Kind::ShiftLeft | Kind::ShiftRight | Kind::RotateLeft | Kind::RotateRight => {
                let changed = m.binary(Binary::Xor, size, a, result);
                m.is_negative(size, changed)
            }
        }
    }
}

impl FlagRecord<Value> {
    /// The flags that are overwritten whatever the operands hold.
    pub fn always_writes(&self) -> Flags {
        let may_do_nothing = self.kind.has_count() && self.b.as_constant().is_none_or(|count| count == 0);
        if may_do_nothing { Flags::empty() } else { self.kind.writes() }
    }
}

impl FlagRecord<u64> {
    pub fn explicit(flags: Flags) -> Self {
        Self { a: flags.bits().into(), b: 0, c: 0, kind: Kind::Explicit, size: Size::Dword }
    }

    #[inline]
    pub fn meets(&self, condition: Condition) -> bool {
        (self.test(&mut Numbers, condition.predicate) != 0) != condition.negated
    }

    /// Those of `wanted` that are set.
    pub fn flags(&self, wanted: Flags) -> Flags {
        if self.kind == Kind::Explicit {
            return Flags::from_bits_truncate(self.a as u32) & wanted;
        }
        let mut set = Flags::empty();
        for flag in Flags::EACH_ARITHMETIC {
            set.set(flag, wanted.contains(flag) && self.flag(&mut Numbers, flag) != 0);
        }
        set
    }

    /// Lets a later operation change the flags that it writes.
    #[inline]
    pub fn update(&mut self, later: Self) {
        if later.kind.has_count() && later.b == 0 {
            return;
        }
        let written = later.kind.writes();
        if written == Flags::ARITHMETIC {
            // Field by field, since a copy of the whole would wait for the stores that made it.
            (self.a, self.b, self.c, self.kind, self.size) = (later.a, later.b, later.c, later.kind, later.size);
        } else {
            *self = self.merged(&later.map(|word| word), written);
        }
    }

    fn merged(&self, later: &Self, written: Flags) -> Self {
        Self::explicit(self.flags(Flags::ARITHMETIC - written) | later.flags(written))
    }
}
