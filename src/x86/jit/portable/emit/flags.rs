//! Flags. A record stays in host registers until a condition reads it, and reaches the frame only if code outside the
//! current stretch may need it.

use std::mem::offset_of;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::{I16, I32};

use super::Emitter;
use super::scalar::Word;
use crate::x86::flags::{Condition, FlagRecord, Flags};
use crate::x86::ir::{Op, Size};
use crate::x86::jit::portable::{Callback, Frame};

/// How many records that write only some flags may pile up.
const MAX_PENDING: usize = 6;

/// A record that the frame has not seen.
#[derive(Clone, Copy)]
pub struct Pending {
    record: FlagRecord<Word>,
    always_writes: Flags,
}

impl Emitter<'_, '_> {
    pub(super) fn flags(&mut self, op: &Op) -> bool {
        match *op {
            Op::SetFlags(record) => {
                let always_writes = record.always_writes();
                self.state.flags.retain(|earlier| !always_writes.contains(earlier.record.kind.writes()));
                if self.state.flags.len() == MAX_PENDING {
                    self.store_flags(Flags::ARITHMETIC);
                }
                let record = record.map(|value| self.loose_operand(value, record.size));
                self.state.flags.push(Pending { record, always_writes });
            }
            Op::Condition { to, ref condition } => {
                let met = self.condition(condition);
                self.set(to, met);
            }
            Op::ReadFlags { to } => {
                self.store_flags(Flags::ARITHMETIC);
                let bits = self.call_runtime(Callback::ReadFlags, None, Some(I32))[0];
                self.set(to, Word::Computed(bits));
            }
            _ => return false,
        }
        true
    }

    fn condition(&mut self, condition: &Condition) -> Word {
        let reads = condition.predicate.reads();
        let latest = self.state.flags.iter().rfind(|pending| pending.record.kind.writes().intersects(reads));
        let Some(record) = latest.filter(|pending| pending.always_writes.contains(reads)).map(|pending| pending.record)
        else {
            self.store_flags(Flags::ARITHMETIC);
            return Word::Computed(self.call_with_op(Callback::Meets));
        };
        let holds = record.test(self, condition.predicate);
        if condition.negated { self.not(holds) } else { holds }
    }

    /// Makes the frame's flags right in the `live` bits, and drops the pending records.
    pub(super) fn store_flags(&mut self, live: Flags) {
        let (mut unexplained, mut needed) = (live, Vec::new());
        for pending in std::mem::take(&mut self.state.flags).into_iter().rev() {
            if pending.record.kind.writes().intersects(unexplained) {
                unexplained -= pending.always_writes;
                needed.push(pending.record);
            }
        }
        // If the records explain every live flag, the oldest can replace the frame's.
        if let Some(oldest) = needed.pop_if(|_| unexplained.is_empty()) {
            self.store_record(&oldest, offset_of!(Frame, cpu.flags));
        }
        for later in needed.iter().rev() {
            self.store_record(later, offset_of!(Frame, later_flags));
            self.call_runtime(Callback::UpdateFlags, None, None);
        }
    }

    fn store_record(&mut self, record: &FlagRecord<Word>, at: usize) {
        type Stored = FlagRecord<u64>;
        const _: () = assert!(offset_of!(Stored, size) == offset_of!(Stored, kind) + 1);
        let fields =
            [(record.a, offset_of!(Stored, a)), (record.b, offset_of!(Stored, b)), (record.c, offset_of!(Stored, c))];
        for &(word, offset) in &fields[..record.kind.operands()] {
            let value = self.sized(word, Size::Qword);
            self.store_field(value, at + offset);
        }
        let tag = self.builder.ins().iconst(I16, i64::from(u16::from_ne_bytes([record.kind as u8, record.size as u8])));
        self.store_field(tag, at + offset_of!(Stored, kind));
    }
}
