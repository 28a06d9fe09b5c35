//! SSE's floating-point operations.

use std::cmp::Ordering;

use super::lanes;
use crate::x86::Fault;
use crate::x86::flags::Flags;
use crate::x86::ir::{Conversion, FloatOp, Numeric, Precision};
use crate::x86::mxcsr::Mxcsr;
use crate::x86::softfloat::{Context, Exceptions, Format, Number, Rounding};

fn format_of(precision: Precision) -> Format {
    match precision {
        Precision::Single => Format::SINGLE,
        Precision::Double => Format::DOUBLE,
    }
}

pub fn apply(
    mxcsr: &mut Mxcsr,
    op: FloatOp,
    precision: Precision,
    packed: bool,
    a: u128,
    b: u128,
) -> Result<u128, Fault> {
    let (mut context, format, lane) = (mxcsr.context(), format_of(precision), precision.size());
    let mut result = a;
    for index in 0..if packed { lanes::count(lane) } else { 1 } {
        let (a, b) = (lanes::get(a, lane, index), lanes::get(b, lane, index));
        let op = match op {
            FloatOp::SubAdd if index % 2 == 0 => FloatOp::Sub,
            _ => op,
        };
        result = lanes::with(result, lane, index, within_lane(&mut context, op, format, a, b));
    }
    mxcsr.raise(context.raised).map(|()| result)
}

fn within_lane(context: &mut Context, op: FloatOp, format: Format, a_bits: u64, b_bits: u64) -> u64 {
    let (a, b) = (context.operand(format, a_bits), context.operand(format, b_bits));
    let result = match op {
        FloatOp::Add | FloatOp::SubAdd => context.add(format, a, b),
        FloatOp::Sub => context.sub(format, a, b),
        FloatOp::Mul => context.mul(format, a, b),
        FloatOp::Div => context.div(format, a, b),
        FloatOp::Sqrt => context.sqrt(format, b),
        FloatOp::Min | FloatOp::Max => {
            let wanted = if op == FloatOp::Min { Ordering::Less } else { Ordering::Greater };
            if context.compare(a, b, false) == Some(wanted) { a } else { b }
        }
        FloatOp::Reciprocal | FloatOp::ReciprocalSqrt => estimate(op, b_bits),
        FloatOp::Compare(predicate) => return u64::from(holds(context, predicate, a, b)).wrapping_neg(),
        FloatOp::Round(control) => round(context, control, b),
    };
    result.to_bits(format)
}

/// Hardware gives 12 good bits, and each vendor different ones; this gives all 24. MXCSR plays no part.
fn estimate(op: FloatOp, bits: u64) -> Number {
    let mut context = Context { flush_to_zero: true, denormals_are_zero: true, ..Context::default() };
    let mut x = context.operand(Format::SINGLE, bits);
    if op == FloatOp::ReciprocalSqrt {
        x = context.sqrt(Format::EXTENDED, x);
    }
    context.div(Format::SINGLE, Number::ONE, x)
}

fn holds(context: &mut Context, predicate: u8, a: Number, b: Number) -> bool {
    let ordering = context.compare(a, b, matches!(predicate % 4, 0 | 3));
    let plain = match predicate % 4 {
        0 => ordering == Some(Ordering::Equal),
        1 => ordering == Some(Ordering::Less),
        2 => ordering.is_some_and(Ordering::is_le),
        _ => ordering.is_none(),
    };
    plain != (predicate & 4 != 0)
}

fn round(context: &mut Context, control: u8, x: Number) -> Number {
    let (follows_mxcsr, hides_inexact) = (control & 4 != 0, control & 8 != 0);
    let rounding = if follows_mxcsr { context.rounding } else { Rounding::from_bits(control.into()) };
    let result = context.round_to_integral(x, rounding);
    if hides_inexact {
        context.raised -= Exceptions::INEXACT;
    }
    result
}

pub fn convert(mxcsr: &mut Mxcsr, conversion: Conversion, a: u128, b: u128) -> Result<u128, Fault> {
    let Conversion { from, into, lanes: count, truncate } = conversion;
    let (mut context, mut result) = (mxcsr.context(), a);
    if truncate {
        context.rounding = Rounding::TowardZero;
    }
    for index in 0..count.into() {
        let bits = lanes::get(b, from.size(), index);
        let number = match from {
            Numeric::Integer(size) => Number::from_integer(size.signed(bits)),
            Numeric::Float(precision) => context.operand(format_of(precision), bits),
        };
        let converted = match into {
            Numeric::Integer(size) => context.round_to_signed(number, size.bits()) as u64,
            Numeric::Float(precision) => context.convert(format_of(precision), number).to_bits(format_of(precision)),
        };
        result = lanes::with(result, into.size(), index, converted);
    }
    mxcsr.raise(context.raised).map(|()| result)
}

pub fn order(mxcsr: &mut Mxcsr, precision: Precision, quiet: bool, a: u128, b: u128) -> Result<Flags, Fault> {
    let (mut context, format) = (mxcsr.context(), format_of(precision));
    let ordering = context.compare(context.operand(format, a as u64), context.operand(format, b as u64), quiet);
    mxcsr.raise(context.raised).map(|()| Flags::of_ordering(ordering))
}
