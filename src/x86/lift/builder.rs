//! Shorthand for emitting operations. Most put their result in a new temporary and return it.

use super::Lifter;
use crate::x86::flags::{Condition, FlagRecord, Flags, Kind, Predicate};
use crate::x86::ir::{Binary, LaneOp, Op, Size, Slot, Special, Test, Unary, Value, Vector};

impl Lifter {
    pub(super) fn emit(&mut self, op: Op) {
        self.ops.push(op);
    }

    pub(super) fn special(&mut self, op: Special) {
        self.emit(Op::Special(op));
    }

    pub(super) fn compute(&mut self, op: impl FnOnce(Slot) -> Op) -> Slot {
        self.last_temporary.0 += 1;
        debug_assert!(usize::from(self.last_temporary.0) < Slot::COUNT);
        self.emit(op(self.last_temporary));
        self.last_temporary
    }

    pub(super) fn compute_vector(&mut self, op: impl FnOnce(Vector) -> Op) -> Vector {
        self.last_vector_temporary.0 += 1;
        debug_assert!(usize::from(self.last_vector_temporary.0) < Vector::COUNT);
        self.emit(op(self.last_vector_temporary));
        self.last_vector_temporary
    }

    /// A value whose low `size` bits are those of `value`.
    pub(super) fn constant(&mut self, size: Size, value: u64) -> Value {
        match i32::try_from(size.signed(value)) {
            Ok(small) => small.into(),
            Err(_) => self.compute(|to| Op::Constant { to, value }).into(),
        }
    }

    pub(super) fn assign(&mut self, size: Size, to: Slot, from: impl Into<Value>) {
        self.emit(Op::Move { size, to, from: from.into() });
    }

    /// Copies the low `size` bits into a temporary, so that they survive a write to the register.
    pub(super) fn copy(&mut self, size: Size, from: impl Into<Value>) -> Slot {
        self.compute(|to| Op::Move { size, to, from: from.into() })
    }

    pub(super) fn unary(&mut self, op: Unary, size: Size, a: impl Into<Value>) -> Slot {
        self.compute(|to| Op::Unary { op, size, to, a: a.into() })
    }

    pub(super) fn binary(&mut self, op: Binary, size: Size, a: impl Into<Value>, b: impl Into<Value>) -> Slot {
        self.compute(|to| Op::Binary { op, size, to, a: a.into(), b: b.into() })
    }

    pub(super) fn compare(&mut self, test: Test, size: Size, a: impl Into<Value>, b: impl Into<Value>) -> Slot {
        self.compute(|to| Op::Compare { test, size, to, a: a.into(), b: b.into() })
    }

    pub(super) fn select(&mut self, size: Size, condition: Slot, a: impl Into<Value>, b: impl Into<Value>) -> Slot {
        self.compute(|to| Op::Select { size, to, condition, a: a.into(), b: b.into() })
    }

    pub(super) fn load(&mut self, size: Size, address: impl Into<Value>) -> Slot {
        self.compute(|to| Op::Load { size, to, address: address.into() })
    }

    pub(super) fn store(&mut self, size: Size, address: impl Into<Value>, from: impl Into<Value>) {
        self.emit(Op::Store { size, address: address.into(), from: from.into() });
    }

    pub(super) fn set_flags(&mut self, kind: Kind, size: Size, a: impl Into<Value>, b: impl Into<Value>) {
        self.emit(Op::SetFlags(FlagRecord { kind, size, a: a.into(), b: b.into(), c: 0.into() }));
    }

    /// Sets the arithmetic flags from their places in `bits`.
    pub(super) fn write_flags(&mut self, bits: impl Into<Value>) {
        self.set_flags(Kind::Explicit, Size::Dword, bits, 0);
    }

    pub(super) fn read_flags(&mut self) -> Slot {
        self.compute(|to| Op::ReadFlags { to })
    }

    /// Replaces the `changed` flags by `bits`, which has no others set.
    pub(super) fn replace_flags(&mut self, changed: Flags, bits: impl Into<Value>) {
        let before = self.read_flags();
        let kept = self.binary(Binary::And, Size::Dword, before, !changed.bits() as i32);
        let after = self.binary(Binary::Or, Size::Dword, kept, bits);
        self.write_flags(after);
    }

    /// The bit of `flag` if `condition` is not 0.
    pub(super) fn flag_if(&mut self, flag: Flags, condition: Slot) -> Slot {
        self.select(Size::Dword, condition, flag.bits() as i32, 0)
    }

    pub(super) fn test_flags(&mut self, predicate: Predicate, negated: bool) -> Slot {
        self.compute(|to| Op::Condition { to, condition: Condition { predicate, negated } })
    }

    /// A special operation that reads and updates the flags in [`Slot::ARGUMENT`].
    pub(super) fn special_with_flags(&mut self, op: Special) {
        self.emit(Op::ReadFlags { to: Slot::ARGUMENT });
        self.special(op);
    }

    pub(super) fn lanes(&mut self, op: LaneOp, lane: Size, a: Vector, b: Vector) -> Vector {
        self.compute_vector(|to| Op::Lanes { op, lane, to, a, b })
    }

    /// Lane `i` of the result is lane `pick(i)` of `a`'s lanes followed by `b`'s.
    pub(super) fn shuffle(&mut self, lane: Size, a: Vector, b: Vector, pick: impl Fn(u8) -> u8) -> Vector {
        let bytes = lane.bytes();
        let pattern = std::array::from_fn(|byte| pick(byte as u8 / bytes) * bytes + byte as u8 % bytes);
        self.compute_vector(|to| Op::Shuffle { to, a, b, pattern })
    }

    /// The lanes of `b` whose bits in `mask` are set, and the other lanes of `a`.
    pub(super) fn blend(&mut self, lane: Size, a: Vector, b: Vector, mask: u8) -> Vector {
        self.shuffle(lane, a, b, |index| index + (mask >> index & 1) * (16 / lane.bytes()))
    }

    /// The lanes of `b` whose top bits are set in `signs`, and the other lanes of `a`.
    pub(super) fn blend_by_signs(&mut self, lane: Size, a: Vector, b: Vector, signs: Vector) -> Vector {
        let mask = self.lanes(LaneOp::GreaterSigned, lane, Vector::ZERO, signs);
        let (kept, taken) = (self.lanes(LaneOp::AndNot, lane, mask, a), self.lanes(LaneOp::And, lane, mask, b));
        self.lanes(LaneOp::Or, lane, kept, taken)
    }

    pub(super) fn copy_vector(&mut self, from: Vector) -> Vector {
        self.compute_vector(|to| Op::MoveVector { to, from })
    }

    pub(super) fn extract_lane(&mut self, lane: Size, index: u8, from: Vector) -> Slot {
        self.compute(|to| Op::ExtractLane { lane, index, to, from })
    }

    pub(super) fn insert_lane(&mut self, lane: Size, index: u8, a: Vector, from: impl Into<Value>) -> Vector {
        self.compute_vector(|to| Op::InsertLane { lane, index, to, a, from: from.into() })
    }
}
