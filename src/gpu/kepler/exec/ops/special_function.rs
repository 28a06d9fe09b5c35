//! The special function unit. Hardware interpolates in tables, to within a unit or two in the last place; these
//! results are within one, and the same on every host. Denormals are always flushed.

use super::float::{Sign, saturated, single_result};
use crate::gpu::kepler::exec::context::Handler;
use crate::gpu::kepler::exec::lanes::{join, split};
use crate::gpu::kepler::exec::lowering::Lowering;
use crate::gpu::kepler::isa::{Flag, Function};

/// Hardware reduces the argument to a fixed-point form that only MUFU reads. Here it stays a float.
pub fn rro(op: &Lowering) -> Handler {
    let sign = Sign::of(op, 1);
    op.vector([op.source(1)], move |[b]| sign.apply(b))
}

pub fn mufu(op: &Lowering) -> Handler {
    let (source, sign, saturate) = ([op.source(1)], Sign::of(op, 1), op.has(Flag::Saturate));
    let argument = move |a: u32| sign.single(a, true);
    let result = move |value: f32| single_result(saturated(value, saturate), true);
    let single = |function: fn(f32) -> f32| op.scalar(source, move |[a]| result(function(argument(a))));
    let upper_word = |function: fn(f64) -> f64| op.scalar(source, move |[a]| on_upper_word(sign.apply(a), function));
    match op.modifier() {
        Function::Rcp => op.vector(source, move |[a]| result(argument(a).recip())),
        Function::Rsq => op.vector(source, move |[a]| result(f64::from(argument(a)).sqrt().recip() as f32)),
        Function::Sin => single(libm::sinf),
        Function::Cos => single(libm::cosf),
        Function::Ex2 => single(libm::exp2f),
        Function::Lg2 => single(libm::log2f),
        Function::Rcp64H => upper_word(f64::recip),
        Function::Rsq64H => upper_word(|value| value.sqrt().recip()),
    }
}

/// The upper word of `function` of the double whose upper word is `high`.
fn on_upper_word(high: u32, function: fn(f64) -> f64) -> u32 {
    let flush = |value: f64| if value.is_subnormal() { 0.0_f64.copysign(value) } else { value };
    let result = flush(function(flush(f64::from_bits(join(0, high)))));
    if result.is_nan() { super::float::SINGLE_NAN } else { split(result.to_bits())[1] }
}
