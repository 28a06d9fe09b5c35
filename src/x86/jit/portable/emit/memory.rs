//! Loads and stores. One check against the [limits](crate::x86::jit::limits) covers all the accesses that a block makes
//! near one pointer. A check that fails early does no harm: the interpreter takes over and finds the real fault.

use std::ops::Range;

use cranelift_codegen::ir::types::{I8X16, I16, I64, I64X2};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};

use super::Emitter;
use super::scalar::{Word, integer_type};
use crate::mem::PAGE_SHIFT;
use crate::x86::flags::Algebra;
use crate::x86::ir::{Binary, Op, Size, Slot, Test, Value};
use crate::x86::jit::limits::{FOLD, NEAR, Paging, REACH, covers};
use crate::x86::jit::portable::LIMITS;

/// The widest range that is checked at once.
const MAX_SPAN: i64 = 1024;
/// The size of x87's extended format, the one access whose size is no power of two.
const EXTENDED_BYTES: u8 = 10;

const GUEST: MemFlagsData = MemFlagsData::new().with_notrap();

/// Bytes around a value, or at fixed addresses, that may be read, and perhaps written.
#[derive(Clone)]
pub struct Checked {
    root: Option<clif::Value>,
    bytes: Range<i64>,
    writable: bool,
}

/// The address and length of an operation's access, and whether it writes.
fn access_of(op: &Op) -> Option<(Value, u8, bool)> {
    match *op {
        Op::Load { size, address, .. } => Some((address, size.bytes(), false)),
        Op::Store { size, address, .. } => Some((address, size.bytes(), true)),
        Op::LoadVector { bytes, address, .. } => Some((address, bytes, false)),
        Op::StoreVector { bytes, address, .. } => Some((address, bytes, true)),
        _ => None,
    }
}

impl Emitter<'_, '_> {
    pub(super) fn access(&mut self, op: &Op) -> bool {
        let Some((address, len, writes)) = access_of(op) else { return false };
        if let Op::LoadVector { aligned: true, .. } | Op::StoreVector { aligned: true, .. } = op {
            let low = self.loose_operand(address, Size::Dword);
            let misalignment = self.binary_with(Binary::And, Size::Dword, low, u64::from(len - 1));
            let misalignment = self.truth(misalignment);
            self.hand_back_if(misalignment);
        }
        let (host, offset) = self.checked_host_address(address, len, writes);
        match *op {
            Op::Load { size, to, .. } => {
                let value = self.builder.ins().load(integer_type(size), GUEST, host, offset);
                self.set(to, Word::Computed(value));
            }
            Op::Store { size, from, .. } => {
                let word = self.loose_operand(from, size);
                let value = self.sized(word, size);
                self.builder.ins().store(GUEST, value, host, offset);
            }
            Op::LoadVector { to, .. } => {
                let value = self.load_vector(len.min(16), host, offset);
                self.set_vector(to, value);
                if len > 16 {
                    let (host, offset) = self.displaced(host, i64::from(offset) + 16);
                    let value = self.load_vector(16, host, offset);
                    self.set_vector(to.upper(), value);
                }
            }
            Op::StoreVector { from, .. } => {
                let value = self.get_vector(from);
                self.store_vector(len.min(16), value, host, offset);
                if len > 16 {
                    let (value, (host, offset)) =
                        (self.get_vector(from.upper()), self.displaced(host, i64::from(offset) + 16));
                    self.store_vector(16, value, host, offset);
                }
            }
            _ => {}
        }
        true
    }

    fn load_vector(&mut self, len: u8, host: clif::Value, offset: i32) -> clif::Value {
        if len == 16 {
            return self.builder.ins().load(I8X16, GUEST, host, offset);
        }
        let low = self.builder.ins().load(integer_type(Size::of_bytes(len.into())), GUEST, host, offset);
        let vector = self.vector_of(Word::Computed(low));
        if len != EXTENDED_BYTES {
            return vector;
        }
        let (host, offset) = self.displaced(host, i64::from(offset) + 8);
        let high = self.builder.ins().uload16(I64, GUEST, host, offset);
        let vector = self.cast(vector, I64X2);
        self.builder.ins().insertlane(vector, high, 1)
    }

    fn store_vector(&mut self, len: u8, vector: clif::Value, host: clif::Value, offset: i32) {
        let low = if len == 16 { vector } else { self.low_bits(vector, Size::of_bytes(len.into())) };
        self.builder.ins().store(GUEST, low, host, offset);
        if len == EXTENDED_BYTES {
            let (high, (host, offset)) = (self.lane(vector, I16, 4), self.displaced(host, i64::from(offset) + 8));
            self.builder.ins().store(GUEST, high, host, offset);
        }
    }

    fn checked_host_address(&mut self, address: Value, len: u8, writes: bool) -> (clif::Value, i32) {
        if self.layout.paging == Paging::Translated {
            let first = self.operand(address, self.layout.pointer);
            let first = self.widened(first);
            let position = self.check(first, len.into(), writes);
            let addend = self.load_from_table(I64, LIMITS + self.layout.addends(), position);
            let first = self.sized(first, Size::Qword);
            return (self.builder.ins().iadd(addend, first), 0);
        }
        let (pointer, base) = (self.layout.pointer, self.get(address.slot));
        let (root, origin) = match base {
            Word::Computed(value) => {
                self.origins.get(&value).map_or((Some(value), 0), |&(root, offset)| (Some(root), offset))
            }
            Word::Constant(constant) => (None, constant as i64),
        };
        let shifted = |bytes: &Range<i64>| bytes.start.wrapping_add(origin)..bytes.end.wrapping_add(origin);
        let own = i64::from(address.offset)..i64::from(address.offset) + i64::from(len);
        let wanted = shifted(&own);
        let is_checked =
            |known: &Checked| known.root == root && known.writable >= writes && covers(&known.bytes, &wanted);
        let mut at = None;
        if wanted.is_empty() || !self.state.checked.iter().any(is_checked) {
            let (bytes, writable) = self.neighbourhood(address.slot, own.clone());
            let first = self.binary_with(Binary::Add, pointer, base, bytes.start as u64);
            let first = self.widened(first);
            self.check(first, bytes.end - bytes.start, writable);
            self.state.checked.push(Checked { root, bytes: shifted(&bytes), writable });
            at = Some((first, own.start - bytes.start));
        }
        // A 64-bit address wraps like the host's, so the host can add its offset.
        let (guest, offset) = match at {
            _ if pointer == Size::Qword => (base, own.start),
            Some(at) => at,
            None => (self.operand(address, pointer), 0),
        };
        let guest_base = self.guest_base();
        match guest {
            Word::Constant(guest) => {
                self.displaced(guest_base, ((guest as i64).wrapping_add(offset) as u64 & pointer.mask()) as i64)
            }
            Word::Computed(_) => {
                let guest = self.sized(guest, Size::Qword);
                (self.builder.ins().iadd(guest_base, guest), offset as i32)
            }
        }
    }

    fn widened(&mut self, word: Word) -> Word {
        match word {
            Word::Constant(_) => word,
            Word::Computed(_) => Word::Computed(self.sized(word, Size::Qword)),
        }
    }

    /// Hands the instruction back unless `len` bytes at `first` are accessible. Returns where in a table their page is.
    fn check(&mut self, first: Word, len: i64, writable: bool) -> Word {
        let mut page = self.binary_with(Binary::ShiftRight, Size::Qword, first, PAGE_SHIFT.into());
        if self.layout.paging != Paging::Direct {
            let upper = self.binary_with(Binary::ShiftRight, Size::Qword, first, 32);
            let shift = self.binary_with(Binary::Mul, Size::Qword, upper, FOLD);
            page = self.binary(Binary::Add, Size::Qword, page, shift);
        }
        if self.layout.pointer == Size::Qword {
            page = self.binary_with(Binary::And, Size::Qword, page, self.layout.pages as u64 - 1);
        }
        let last = self.binary_with(Binary::Add, Size::Qword, first, (len - REACH) as u64);
        self.write_back();
        let position = self.binary_with(Binary::ShiftLeft, Size::Qword, page, size_of::<u64>().ilog2().into());
        let limit = Word::Computed(self.load_from_table(I64, LIMITS + self.layout.limits(writable), position));
        let mut is_refused = self.compare(Test::BelowOrEqual, Size::Qword, limit, last);
        if self.layout.paging != Paging::Direct {
            let distance = self.binary(Binary::Sub, Size::Qword, limit, last);
            let is_far = self.compare(Test::Below, Size::Qword, Word::Constant(NEAR as u64), distance);
            is_refused = self.binary(Binary::Or, Size::Byte, is_refused, is_far);
        }
        self.refuse_if(is_refused, first);
        position
    }

    /// A range around `own` that holds other accesses which the rest of the block makes through the slot's present
    /// value, and whether all of it is to be writable.
    fn neighbourhood(&self, slot: Slot, own: Range<i64>) -> (Range<i64>, bool) {
        let pointer = self.layout.pointer;
        let (mut read, mut written, mut moved) = (own.clone(), None, 0);
        let widen = |range: &mut Range<i64>, bytes: &Range<i64>| {
            let both = range.start.min(bytes.start)..range.end.max(bytes.end);
            if both.end - both.start <= MAX_SPAN {
                *range = both;
            }
        };
        for op in &self.place.block.ops[self.place.op..] {
            // Accesses at different fixed addresses are unrelated, however close they are.
            let related =
                |address: Value| address.slot == slot && (slot != Slot::ZERO || i64::from(address.offset) == own.start);
            if let Some((address, len, writes)) = access_of(op).filter(|&(address, ..)| related(address)) {
                let start = moved + i64::from(address.offset);
                let bytes = start..start + i64::from(len);
                widen(if writes { written.get_or_insert(bytes.clone()) } else { &mut read }, &bytes);
            }
            let constant = |value: Value| value.as_constant().map(i64::from);
            let step = match *op {
                _ if op.destination() != Some(slot) => Some(0),
                Op::Move { size, from, .. } if size == pointer && from.slot == slot => Some(from.offset.into()),
                Op::Binary { op: Binary::Add, size, a, b, .. } if size == pointer && a == slot.into() => constant(b),
                Op::Binary { op: Binary::Sub, size, a, b, .. } if size == pointer && a == slot.into() => {
                    constant(b).map(|b| -b)
                }
                _ => None,
            };
            let Some(step) = step else { break };
            moved += step;
        }
        written.filter(|written| covers(written, &own)).map_or((read, false), |written| (written, true))
    }
}
