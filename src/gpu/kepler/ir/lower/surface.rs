//! The instructions that address and access surfaces. `texture::surface` explains how they fit together.

use super::builder::{Lowered, Lowering};
use super::memory::{access_at, value};
use crate::gpu::kepler::ir::function::LaneFunction;
use crate::gpu::kepler::ir::logic::extend;
use crate::gpu::kepler::ir::operation::{AccessKind, Operation, Space, SurfaceAccess};
use crate::gpu::kepler::isa::{DataType, Flag, Geometry, OutOfRange, Part, Predicate};
use crate::gpu::kepler::state::{Row, WARP_SIZE, lanes_where};
use crate::gpu::kepler::texture::surface::Clamped;

/// Sets the predicate and the register that an instruction starts with to `function` of `a`, `b` and `c`.
fn with_predicate(
    op: &Lowering,
    function: impl Fn([u32; 3]) -> (bool, u32) + Copy + Send + Sync + 'static,
) -> LaneFunction {
    let (outputs, inputs) = (([op.register(1)], [op.predicate(0)]), [2, 3, 4].map(|n| op.input(n)));
    LaneFunction::of_rows_portably(outputs, inputs, Predicate::TRUE, move |inputs, _, _| {
        let results: [_; WARP_SIZE] = std::array::from_fn(|lane| function(inputs.lane(lane)));
        ([Row::from_fn(|lane| results[lane].1)], [lanes_where(|lane| results[lane].0)])
    })
}

pub fn suclamp(op: &Lowering) -> LaneFunction {
    let (signed, bytes) = (op.is_signed(), op.instruction.nth_modifier::<DataType>(1).bytes());
    with_predicate(op, move |[coordinate, limit, offset]| {
        let coordinate = coordinate.wrapping_add(offset);
        let clamped = Clamped::new(if signed { (coordinate as i32).into() } else { coordinate.into() }, limit, bytes);
        (clamped.was_outside(), clamped.0)
    })
}

pub fn subfm(op: &Lowering) -> LaneFunction {
    // In two dimensions the third source is no coordinate.
    let axes = op.modifier::<Geometry>().coordinates() as usize;
    with_predicate(op, move |coordinates| {
        let coordinates = coordinates.map(Clamped);
        (coordinates[..axes].iter().any(|it| it.was_outside()), coordinates[0].byte_in_block())
    })
}

pub fn sueau(op: &Lowering) -> LaneFunction {
    op.scalar([op.input(1), op.input(2), op.input(3)], |[block, _, base]| base.wrapping_add(block))
}

/// A multiply-add of narrow parts of its inputs.
pub fn imadsp(op: &Lowering) -> Lowered<LaneFunction> {
    if op.has(Flag::SetCc) {
        return op.refuse(".CC");
    }
    // The types that our descriptors would give are those of block numbers.
    let described = op.has(Flag::Described);
    let types: [DataType; 3] =
        [0, 1, 2].map(|n| if described { DataType::U16 } else { op.instruction.nth_modifier(n) });
    let shift = if op.operand(1).part == Part::Half(1) && !described { 16 } else { 0 };
    let part = move |value: u32, n: usize| extend(value.into(), types[n]) as u32;
    Ok(op.scalar([1, 2, 3].map(|n| op.input(n)), move |[a, b, c]| {
        part(a >> shift, 0).wrapping_mul(part(b, 1)).wrapping_add(part(c, 2))
    }))
}

/// SULDGA and SUSTGA, whose address is operand `n`.
pub fn access(op: &Lowering, kind: AccessKind, n: usize) -> Lowered {
    let out_of_range: OutOfRange = op.modifier();
    if op.has(Flag::Formatted) {
        return op.refuse(".P");
    }
    if out_of_range == OutOfRange::Described || op.instruction.nth_modifier::<DataType>(1) != DataType::U8 {
        return op.refuse(" in a form that CUDA's compiler does not emit");
    }
    let mut access = access_at(op, kind, Space::Generic, n)?;
    access.address.wide = true;
    if kind == AccessKind::Store {
        access.data = value(op, 2);
    }
    let (format, outside) = (op.input(n + 1), op.predicate(3));
    Ok(Operation::Surface(SurfaceAccess { access, format, outside, traps: out_of_range == OutOfRange::Trap }))
}
