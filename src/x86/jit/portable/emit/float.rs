//! SSE and AVX arithmetic on the host's floating-point unit.
//!
//! Every host gives IEEE 754's results, but each has its own exception flags, NaNs and treatment of denormals. So the
//! host's result is used only where none of those can matter: MXCSR rounds to nearest, its inexact flag is set
//! already, and no operand or result is unusual. Otherwise a cold path calls the interpreter.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, Type};

use super::Emitter;
use super::scalar::{Word, integer_type};
use super::state::{slot_offset, vector_offset};
use super::vector::lanes_of;
use crate::x86::flags::{Algebra, Flags};
use crate::x86::ir::Numeric::{Float, Integer};
use crate::x86::ir::{Binary, Conversion, Extent, FloatOp, Op, Precision, Signs, Size, Test, Vector};
use crate::x86::jit::portable::{Callback, Frame};
use crate::x86::mxcsr::Mxcsr;
use crate::x86::softfloat::{Exceptions, Rounding};

/// What the host has computed.
struct HostResult {
    value: clif::Value,
    /// A vector with all ones in the lanes that only the interpreter gets right.
    unusual: Option<clif::Value>,
    /// How many of those lanes count, from the lowest.
    lanes: u8,
    /// Whether the operation can be inexact.
    rounds: bool,
}

fn float_type(precision: Precision) -> Type {
    if precision == Precision::Single { F32 } else { F64 }
}

/// The bits of `2^exponent`, or of infinity if that is too large.
fn power_of_two(precision: Precision, exponent: i32) -> u64 {
    let (bias, fraction_bits) = if precision == Precision::Single { (127, 23) } else { (1023, 52) };
    ((bias + exponent.clamp(1 - bias, bias + 1)) as u64) << fraction_bits
}

fn smallest_normal(precision: Precision) -> u64 {
    power_of_two(precision, i32::MIN)
}

fn infinity(precision: Precision) -> u64 {
    power_of_two(precision, i32::MAX)
}

fn lane_count(precision: Precision, extent: Extent) -> u8 {
    if extent == Extent::Scalar { 1 } else { 16 / precision.size().bytes() }
}

impl Emitter<'_, '_> {
    pub(super) fn float(&mut self, op: &Op) -> bool {
        let (to, operands, computed) = match *op {
            Op::Float { op, precision, extent, to, a, b } => {
                (to, [a, b, b], self.arithmetic(op, precision, extent, a, b))
            }
            Op::MultiplyAdd { signs, precision, extent, to, a, b, c } => {
                (to, [a, b, c], Some(self.multiply_add(signs, precision, extent, [a, b, c])))
            }
            Op::Convert { conversion, to, a, b, .. } => (to, [a, b, b], self.convert(conversion, a, b)),
            Op::OrderFloats { precision, to, a, b, .. } => {
                let computed = self.order(precision, a, b);
                let flags = self.or_interpret(computed, &[a, b], slot_offset(to.index()));
                self.set(to, Word::Computed(flags));
                return true;
            }
            _ => return false,
        };
        let Some(computed) = computed else { return false };
        let value = self.cast(computed.value, I8X16);
        let value = self.or_interpret(HostResult { value, ..computed }, &operands, vector_offset(to.index()));
        self.set_vector(to, value);
        true
    }

    /// The host's result if it holds, and else the interpreter's, which that leaves at `destination` in the frame.
    fn or_interpret(&mut self, computed: HostResult, operands: &[Vector], destination: usize) -> clif::Value {
        let values: Vec<_> = operands.iter().map(|&operand| self.get_vector(operand)).collect();
        let (interpret, after, result_type) =
            (self.cold_block(), self.builder.create_block(), self.type_of(computed.value));
        let result = self.builder.append_block_param(after, result_type);
        if computed.rounds {
            let (mxcsr, inexact) =
                (self.load_field(I32, offset_of!(Frame, cpu.mxcsr)), Exceptions::INEXACT.bits().into());
            let state =
                self.binary_with(Binary::And, Size::Dword, Word::Computed(mxcsr), u64::from(Mxcsr::ROUNDING) | inexact);
            let differs = self.compare(Test::NotEqual, Size::Dword, state, Word::Constant(inexact));
            self.branch_away_if(differs, interpret);
        }
        let is_unusual =
            computed.unusual.map_or(Word::Constant(0), |mask| Word::Computed(self.any_lane(mask, computed.lanes)));
        self.branch_away_if(is_unusual, interpret);
        self.builder.ins().jump(after, &[BlockArg::Value(computed.value)]);

        self.builder.switch_to_block(interpret);
        self.state.forget_bases();
        operands
            .iter()
            .zip(values)
            .for_each(|(operand, value)| self.store_field(value, vector_offset(operand.index())));
        // It cannot fail, since code is compiled only while all exceptions are masked.
        self.call_with_op(Callback::TryOp);
        let interpreted = self.load_field(result_type, destination);
        self.builder.ins().jump(after, &[BlockArg::Value(interpreted)]);

        self.builder.switch_to_block(after);
        self.state.forget_bases();
        result
    }

    fn arithmetic(
        &mut self,
        op: FloatOp,
        precision: Precision,
        extent: Extent,
        a: Vector,
        b: Vector,
    ) -> Option<HostResult> {
        let ([x, y], lanes) =
            ([a, b].map(|operand| self.typed(operand, float_type(precision))), lane_count(precision, extent));
        let emit = self.builder.ins();
        // A sum or a root that is zero is exact. A product or a quotient may have underflowed, unless a factor is zero.
        let (value, operands, factors): (_, &[_], &[_]) = match op {
            FloatOp::Add => (emit.fadd(x, y), &[x, y], &[]),
            FloatOp::Sub => (emit.fsub(x, y), &[x, y], &[]),
            FloatOp::Mul => (emit.fmul(x, y), &[x, y], &[x, y]),
            FloatOp::Div => (emit.fdiv(x, y), &[x, y], &[x]),
            FloatOp::Sqrt => (emit.sqrt(y), &[y], &[]),
            _ => {
                let value = self.comparison(op, x, y)?;
                let (value, unusual) =
                    (self.with_low_lanes(a, value, precision, lanes), self.any_denormal_or_nan(precision, [x, y]));
                return Some(HostResult { value, unusual: Some(unusual), lanes, rounds: false });
            }
        };
        let unusual = Some(self.unusual_result(precision, value, operands, factors));
        Some(HostResult { value: self.with_low_lanes(a, value, precision, lanes), unusual, lanes, rounds: true })
    }

    /// A minimum, a maximum or a comparison of numbers that are not NaNs.
    fn comparison(&mut self, op: FloatOp, x: clif::Value, y: clif::Value) -> Option<clif::Value> {
        use FloatCC::*;
        let code = match op {
            FloatOp::Min => LessThan,
            FloatOp::Max => GreaterThan,
            FloatOp::Compare(predicate) => {
                [Equal, LessThan, LessThanOrEqual, Unordered, NotEqual, GreaterThanOrEqual, GreaterThan, Ordered]
                    [usize::from(predicate % 8)]
            }
            _ => return None,
        };
        let holds = self.builder.ins().fcmp(code, x, y);
        let holds = self.cast(holds, self.type_of(x));
        Some(if let FloatOp::Compare(_) = op { holds } else { self.builder.ins().bitselect(holds, x, y) })
    }

    fn multiply_add(
        &mut self,
        signs: Signs,
        precision: Precision,
        extent: Extent,
        operands: [Vector; 3],
    ) -> HostResult {
        let ([mut x, y, mut z], lanes) =
            (operands.map(|operand| self.typed(operand, float_type(precision))), lane_count(precision, extent));
        if signs.negate_product {
            x = self.builder.ins().fneg(x);
        }
        if signs.subtract != [false; 2] {
            let bits = precision.size().bits();
            let sign_of = |lane: u32| u128::from(signs.subtract[lane as usize % 2]) << (bits * lane + bits - 1);
            let flips = self.vector_constant((0..u128::BITS / bits).map(sign_of).sum());
            let flips = self.cast(flips, self.type_of(z));
            z = self.builder.ins().bxor(z, flips);
        }
        let sum = self.builder.ins().fma(x, y, z);
        let unusual = Some(self.unusual_result(precision, sum, &[x, y, z], &[x, y]));
        HostResult { value: self.with_low_lanes(Vector::ZERO, sum, precision, lanes), unusual, lanes, rounds: true }
    }

    fn order(&mut self, precision: Precision, a: Vector, b: Vector) -> HostResult {
        let vectors = [a, b].map(|operand| self.typed(operand, float_type(precision)));
        let [x, y] = vectors.map(|vector| self.builder.ins().extractlane(vector, 0));
        let [less, equal] =
            [FloatCC::LessThan, FloatCC::Equal].map(|code| Word::Computed(self.builder.ins().fcmp(code, x, y)));
        let zero = self.binary_with(Binary::ShiftLeft, Size::Dword, equal, Flags::ZERO.bits().ilog2().into());
        let flags = self.binary(Binary::Or, Size::Dword, zero, less);
        let unusual = Some(self.any_denormal_or_nan(precision, vectors));
        HostResult { value: self.sized(flags, Size::Qword), unusual, lanes: 1, rounds: false }
    }

    fn convert(&mut self, conversion: Conversion, a: Vector, b: Vector) -> Option<HostResult> {
        let Conversion { from, into, lanes, rounding } = conversion;
        let (from_type, into_type, rounds) = match (from, into) {
            (Integer(size), Float(precision)) => (integer_type(size), float_type(precision), size >= precision.size()),
            (Float(precision), Integer(size)) => (float_type(precision), integer_type(size), true),
            (Float(from), Float(into)) => (float_type(from), float_type(into), into == Precision::Single),
            _ => return None,
        };
        let (source, mut value) = (self.typed(b, from_type), self.typed(a, into_type));
        for index in 0..lanes {
            let mut lane = self.builder.ins().extractlane(source, index);
            if into_type.is_int() && rounding != Some(Rounding::TowardZero) {
                lane = self.builder.ins().nearest(lane);
            }
            let converted = match (from, into) {
                (Integer(_), _) => self.builder.ins().fcvt_from_sint(into_type, lane),
                (_, Integer(_)) => self.builder.ins().fcvt_to_sint_sat(into_type, lane),
                (_, Float(Precision::Single)) => self.builder.ins().fdemote(F32, lane),
                _ => self.builder.ins().fpromote(F64, lane),
            };
            value = self.builder.ins().insertlane(value, converted, index);
        }
        // The powers of two between which a number surely fits.
        let (precision, exponents) = match (from, into) {
            (Float(precision), Integer(size)) => (precision, [i32::MIN, size.bits() as i32 - 2]),
            (Float(precision), _) => (precision, [-126, 127]),
            _ => return Some(HostResult { value, unusual: None, lanes, rounds }),
        };
        let [least, limit] = exponents.map(|exponent| power_of_two(precision, exponent));
        let (fits, is_zero) =
            (self.magnitude_in(precision, source, least..limit), self.magnitude_in(precision, source, 0..1));
        let usual = self.builder.ins().bor(fits, is_zero);
        Some(HostResult { value, unusual: Some(self.builder.ins().bnot(usual)), lanes, rounds })
    }

    /// The lanes that have a denormal operand, or whose result is neither normal nor an exact zero. If there are
    /// `factors`, a zero is known to be exact only where one of those is zero.
    fn unusual_result(
        &mut self,
        precision: Precision,
        result: clif::Value,
        operands: &[clif::Value],
        factors: &[clif::Value],
    ) -> clif::Value {
        let mut is_exact_zero = self.magnitude_in(precision, result, 0..1);
        if let Some(has_zero_factor) = self.any_magnitude_in(precision, factors, 0..1) {
            is_exact_zero = self.builder.ins().band(is_exact_zero, has_zero_factor);
        }
        // The smallest normal number may be a tiny one that was rounded up.
        let is_normal = self.magnitude_in(precision, result, smallest_normal(precision) + 1..infinity(precision));
        let usual = self.builder.ins().bor(is_normal, is_exact_zero);
        let unusual = self.builder.ins().bnot(usual);
        let has_denormal = self.any_magnitude_in(precision, operands, 1..smallest_normal(precision));
        has_denormal.map_or(unusual, |has_denormal| self.builder.ins().bor(unusual, has_denormal))
    }

    fn any_denormal_or_nan(&mut self, precision: Precision, [x, y]: [clif::Value; 2]) -> clif::Value {
        let has_nan = self.builder.ins().fcmp(FloatCC::Unordered, x, y);
        let has_denormal = self.any_magnitude_in(precision, &[x, y], 1..smallest_normal(precision));
        has_denormal.map_or(has_nan, |has_denormal| self.builder.ins().bor(has_nan, has_denormal))
    }

    /// All ones in the lanes whose bits, without the sign, lie in `range`.
    fn magnitude_in(&mut self, precision: Precision, vector: clif::Value, range: std::ops::Range<u64>) -> clif::Value {
        let size = precision.size();
        let bits = self.cast(vector, lanes_of(integer_type(size)));
        // Doubling drops the sign.
        let doubled = self.builder.ins().iadd(bits, bits);
        let [start, len] = [range.start, range.end - range.start].map(|bound| {
            let constant = self.vector_constant(u128::from(2 * bound) * (u128::MAX / u128::from(size.mask())));
            self.cast(constant, self.type_of(bits))
        });
        let offset = if range.start == 0 { doubled } else { self.builder.ins().isub(doubled, start) };
        self.builder.ins().icmp(IntCC::UnsignedLessThan, offset, len)
    }

    fn any_magnitude_in(
        &mut self,
        precision: Precision,
        vectors: &[clif::Value],
        range: std::ops::Range<u64>,
    ) -> Option<clif::Value> {
        vectors.iter().fold(None, |any, &vector| {
            let this = self.magnitude_in(precision, vector, range.clone());
            Some(any.map_or(this, |any| self.builder.ins().bor(any, this)))
        })
    }

    /// Not 0 if one of the first `lanes` lanes of a mask is set.
    fn any_lane(&mut self, mask: clif::Value, lanes: u8) -> clif::Value {
        let lane = self.type_of(mask).lane_type();
        match u32::from(lanes) * lane.bits() {
            128 => self.builder.ins().vany_true(mask),
            bits => self.lane(mask, if bits == 32 { I32 } else { I64 }, 0),
        }
    }

    /// The first `lanes` lanes of `value`, and the others of `rest`.
    fn with_low_lanes(&mut self, rest: Vector, value: clif::Value, precision: Precision, lanes: u8) -> clif::Value {
        if lanes > 1 {
            return value;
        }
        let (rest, low) = (self.typed(rest, float_type(precision)), self.builder.ins().extractlane(value, 0));
        self.builder.ins().insertlane(rest, low, 0)
    }
}
