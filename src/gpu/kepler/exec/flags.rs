//! A lane's condition code: zero, sign, carry and overflow.

const CARRY_OUT: u32 = 1 << 31;
const CARRY_INTO_SIGN: u32 = 1 << 30;
const SIGN: u32 = 1 << 29;

/// The four flags, in the form that is cheapest to make. Nearly every 64-bit address sets them, for its carry alone.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    /// Zero exactly when the zero flag is set.
    pub(super) nonzero: u32,
    pub(super) bits: u32,
}

impl Flags {
    #[inline(always)]
    pub fn new(zero: bool, sign: bool, carry: bool, overflow: bool) -> Self {
        let bits =
            u32::from(carry) * CARRY_OUT + u32::from(carry != overflow) * CARRY_INTO_SIGN + u32::from(sign) * SIGN;
        Self { nonzero: u32::from(!zero), bits }
    }

    /// The flags as a register file holds them.
    #[inline(always)]
    pub fn from_words([nonzero, bits]: [u32; 2]) -> Self {
        Self { nonzero, bits }
    }

    /// The flags of an integer result that involved no addition.
    #[inline(always)]
    pub fn of_integer(value: u32) -> Self {
        Self { nonzero: value, bits: value >> 2 & SIGN }
    }

    /// The flags of a floating-point result. A NaN is both zero and negative.
    #[inline]
    pub fn of_float(value: f64) -> Self {
        Self::new(value == 0.0 || value.is_nan(), value < 0.0 || value.is_nan(), false, false)
    }

    /// The flags of `sum`, which is `a + b` and perhaps a carry.
    #[inline(always)]
    pub fn of_sum(a: u32, b: u32, sum: u32) -> Self {
        let carries = a & b | (a | b) & !sum;
        Self { nonzero: sum, bits: carries & (CARRY_OUT | CARRY_INTO_SIGN) | sum >> 2 & SIGN }
    }

    /// The flags of a long number, given `nonzero` of its lower words: it is zero only if they all are.
    #[inline(always)]
    pub fn above(self, lower: u32) -> Self {
        Self { nonzero: self.nonzero | lower, ..self }
    }

    /// The flags as R2P takes them.
    pub fn from_nibble(nibble: u32) -> Self {
        Self::new(nibble & 1 != 0, nibble & 2 != 0, nibble & 4 != 0, nibble & 8 != 0)
    }

    /// A number under 16 that tells these flags from all others.
    #[inline(always)]
    pub fn key(self) -> u32 {
        self.bits >> 28 | u32::from(self.zero())
    }

    /// The flags as P2R gives them.
    #[inline(always)]
    pub fn nibble(self) -> u32 {
        let [zero, sign, carry, overflow] = [self.zero(), self.sign(), self.carry(), self.overflow()];
        u32::from(zero) | u32::from(sign) << 1 | u32::from(carry) << 2 | u32::from(overflow) << 3
    }

    #[inline(always)]
    pub fn zero(self) -> bool {
        self.nonzero == 0
    }

    #[inline(always)]
    pub fn sign(self) -> bool {
        self.bits & SIGN != 0
    }

    #[inline(always)]
    pub fn carry(self) -> bool {
        self.bits & CARRY_OUT != 0
    }

    #[inline(always)]
    pub fn overflow(self) -> bool {
        self.carry() != (self.bits & CARRY_INTO_SIGN != 0)
    }
}
