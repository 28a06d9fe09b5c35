//! Conversions between integers and floats of every size.

use super::float::{self, SINGLE_NAN, Sign, flushed, flushes, single_result};
use super::integer;
use crate::gpu::kepler::exec::context::{Handler, Source};
use crate::gpu::kepler::exec::lanes::{join, split};
use crate::gpu::kepler::exec::lowering::Lowering;
use crate::gpu::kepler::exec::rounding::{
    from_half, integer_for_narrowing, integer_to_double, to_half, to_integral, to_single,
};
use crate::gpu::kepler::isa::{DataType, Flag, Opcode, Operand, Part, Rounding, Value};

const HALF_NAN: u64 = 0x7fff;

/// The types of the result and of the source.
fn types(op: &Lowering) -> (DataType, DataType) {
    (op.instruction.nth_modifier(0), op.instruction.nth_modifier(1))
}

/// The least and the greatest integer of `bits` bits.
pub fn range(bits: u32, signed: bool) -> (i128, i128) {
    let count = 1_i128 << bits;
    if signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

fn range_of(data_type: DataType) -> (i128, i128) {
    range(8 * data_type.bytes(), data_type.is_signed())
}

/// The bit at which the part of a register that `operand` selects begins.
pub fn part_shift(operand: Operand) -> u32 {
    match operand.part {
        Part::Byte(n) => 8 * u32::from(n),
        Part::Half(n) => 16 * u32::from(n),
        _ => 0,
    }
}

/// The integer of `data_type` in the low end of `bits`.
#[inline]
pub fn extend(bits: u64, data_type: DataType) -> i128 {
    let unused = 64 - 8 * data_type.bytes();
    if data_type.is_signed() { ((bits << unused) as i64 >> unused).into() } else { (bits << unused >> unused).into() }
}

fn integer_source(op: &Lowering) -> impl Fn(u64) -> i128 + Send + Sync + use<> {
    let (operand, data_type) = (op.operand(1), types(op).1);
    // The compiler folds a wrapping negation into I2F, so the least integer must stay negative.
    let wraps = op.instruction.opcode == Opcode::I2f && data_type.bytes() >= 4;
    move |bits| {
        let value = extend(bits >> part_shift(operand), data_type);
        let value = if operand.absolute { value.abs() } else { value };
        let value = if operand.negate { -value } else { value };
        if wraps { extend(value as u64, data_type) } else { value }
    }
}

fn float_source(op: &Lowering) -> impl Fn(u64) -> f64 + Send + Sync + use<> {
    let (operand, sign, flush) = (op.operand(1), Sign::of(op, 1), flushes(op));
    let data_type = match operand.value {
        Value::Float(_) => DataType::F32,
        _ => types(op).1,
    };
    move |bits| match data_type {
        DataType::F64 => sign.double(bits as u32, split(bits)[1]),
        DataType::F16 => from_half((sign.apply(((bits >> part_shift(operand)) as u32) << 16) >> 16) as u16),
        _ => sign.single(bits as u32, flush).into(),
    }
}

/// The handler for a `function` from the bits of the source to those of the result, whatever their sizes.
fn conversion(op: &Lowering, function: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Handler {
    let (to, from) = types(op);
    let sources: [Source; 2] = if from.bytes() == 8 { op.sources(1) } else { [op.source(1), op.immediate(0)] };
    if to.bytes() == 8 {
        op.scalar_wide(sources, move |[low, high]| split(function(join(low, high))))
    } else {
        op.scalar(sources, move |[low, high]| function(join(low, high)) as u32)
    }
}

/// Whether the source is a whole register or constant, taken as it is.
fn has_plain_source(op: &Lowering) -> bool {
    op.operand(1) == op.operand(1).value.into()
}

fn with_float_flags(op: &Lowering, handler: Handler) -> Handler {
    float::with_flags(op, types(op).0.bytes().div_ceil(4) as usize, handler)
}

pub fn f2f(op: &Lowering) -> Handler {
    let ((to, from), source, rounding) = (types(op), float_source(op), op.modifier());
    let (integral, saturate, flush) = (op.has(Flag::Integral), op.has(Flag::Saturate), flushes(op));
    let handler = conversion(op, move |bits| {
        let value = source(bits);
        let value = if integral && !value.is_nan() { to_integral(value, rounding) } else { value };
        let value = match saturate {
            true if value > 0.0 => value.min(1.0),
            true => 0.0,
            false => value,
        };
        match to {
            DataType::F64 => float::double_result(value, [value]),
            DataType::F16 if value.is_nan() => HALF_NAN,
            DataType::F16 => to_half(value, rounding).into(),
            // Only a NaN that comes from a double keeps its payload.
            _ if value.is_nan() && from != DataType::F64 => SINGLE_NAN.into(),
            _ => flushed(to_single(value, rounding).to_bits(), flush).into(),
        }
    });
    with_float_flags(op, handler)
}

pub fn f2i(op: &Lowering) -> Handler {
    let ((to, from), source, rounding) = (types(op), float_source(op), op.modifier());
    let handler = if (to, from, rounding) == (DataType::S32, DataType::F32, Rounding::Zero) {
        let sign = Sign::of(op, 1);
        op.scalar([op.source(1)], move |[b]| sign.single(b, false) as i32 as u32)
    } else {
        let (least, greatest) = range_of(to);
        let nan = if from == DataType::F64 || to.bytes() == 8 { 1 << (8 * to.bytes() - 1) } else { 0 };
        conversion(op, move |bits| match source(bits) {
            value if value.is_nan() => nan,
            value if to == DataType::U64 => to_integral(value, rounding) as u64,
            value => i128::from(to_integral(value, rounding) as i64).clamp(least, greatest) as u64,
        })
    };
    integer::with_flags(op, handler)
}

pub fn i2f(op: &Lowering) -> Handler {
    let ((to, from), source, rounding) = (types(op), integer_source(op), op.modifier());
    let usual = to == DataType::F32 && rounding == Rounding::Nearest && has_plain_source(op);
    let handler = match from {
        DataType::S32 if usual => op.vector([op.source(1)], |[b]| (b as i32 as f32).to_bits()),
        DataType::U32 if usual => op.vector([op.source(1)], |[b]| (b as f32).to_bits()),
        _ => conversion(op, move |bits| match to {
            DataType::F64 => integer_to_double(source(bits), rounding).to_bits(),
            DataType::F16 => to_half(integer_for_narrowing(source(bits)), rounding).into(),
            _ => single_result(to_single(integer_for_narrowing(source(bits)), rounding), false).into(),
        }),
    };
    with_float_flags(op, handler)
}

pub fn i2i(op: &Lowering) -> Handler {
    let ((to, _), source, saturate) = (types(op), integer_source(op), op.has(Flag::Saturate));
    let (least, greatest) = range_of(to);
    let handler = conversion(op, move |bits| {
        let value = if saturate { source(bits).clamp(least, greatest) } else { source(bits) };
        // Unlike that of F2I, a narrow result is not sign-extended.
        value as u64 & u64::MAX >> (64 - 8 * to.bytes())
    });
    integer::with_flags(op, handler)
}
