//! Logic, shifts, rotations, and tests and scans of bits.

use iced_x86::Mnemonic;

use super::operands::Place;
use super::{Lifted, Lifter, Refusal};
use crate::x86::flags::{FlagRecord, Flags, Kind};
use crate::x86::ir::{Binary, Exit, Op, Size, Slot, Special, Test, Unary, Value};

impl Lifter {
    pub(super) fn bits(&mut self) -> Lifted {
        use Mnemonic::*;
        match self.instruction.mnemonic() {
            And => self.logic(Binary::And),
            Or => self.logic(Binary::Or),
            Xor => self.logic(Binary::Xor),
            Test => {
                let (size, a, b) = (self.size(0), self.source(0), self.source(1));
                let result = if a == b { a } else { self.binary(Binary::And, size, a, b).into() };
                self.set_flags(Kind::Logic, size, result, 0);
            }
            Not => {
                let place = self.place(0);
                let (size, a) = (place.size(), self.read(place));
                self.write_result(place, |to| Op::Binary { op: Binary::Xor, size, to, a, b: (-1).into() });
            }
            Bswap => {
                let place = self.place(0);
                // The 16-bit form is undefined; processors clear the register.
                let a = if place.size() == Size::Word { 0.into() } else { self.read(place) };
                self.write_result(place, |to| Op::Unary { op: Unary::SwapBytes, size: place.size(), to, a });
            }

            Shl | Sal => self.shift(Binary::ShiftLeft, Kind::ShiftLeft),
            Shr => self.shift(Binary::ShiftRight, Kind::ShiftRight),
            Sar => self.shift(Binary::ShiftRightSigned, Kind::ShiftRightSigned),
            Rol => self.shift(Binary::RotateLeft, Kind::RotateLeft),
            Ror => self.shift(Binary::RotateRight, Kind::RotateRight),
            Rcl => self.rotate_through_carry(true),
            Rcr => self.rotate_through_carry(false),
            Shld => self.shift_double(Binary::ShiftLeft, Binary::ShiftRight),
            Shrd => self.shift_double(Binary::ShiftRight, Binary::ShiftLeft),

            Bt => self.test_bit(None),
            Bts => self.test_bit(Some(Binary::Or)),
            Btr => self.test_bit(Some(Binary::And)),
            Btc => self.test_bit(Some(Binary::Xor)),
            Bsf => self.scan(Unary::TrailingZeros),
            Bsr => self.scan(Unary::LeadingZeros),
            Tzcnt => self.count_zeros(Unary::TrailingZeros),
            Lzcnt => self.count_zeros(Unary::LeadingZeros),
            Popcnt => self.count_ones(),
            Crc32 => {
                let (size, data, crc) = (self.size(1), self.source(1), self.source(0));
                self.special(Special::Crc32 { size, to: crc.slot, data });
            }
            _ => return Err(Refusal::Unknown),
        }
        Ok(Exit::Next)
    }

    fn logic(&mut self, op: Binary) {
        let place = self.place(0);
        let (size, a, b) = (place.size(), self.read(place), self.source(1));
        let result = self.write_result(place, |to| match op == Binary::Xor && a == b {
            true => Op::Constant { to, value: 0 },
            false => Op::Binary { op, size, to, a, b },
        });
        self.set_flags(Kind::Logic, size, result, 0);
    }

    /// Reads a shift count or a bit number, and keeps the bits in `mask`.
    fn masked_count(&mut self, operand: u32, mask: u64) -> Value {
        let count = self.source(operand);
        match count.as_constant() {
            Some(count) => (count & mask as i32).into(),
            None => self.binary(Binary::And, Size::Dword, count, mask as i32).into(),
        }
    }

    fn shift(&mut self, op: Binary, kind: Kind) {
        let place = self.place(0);
        let (a, count) = (self.read(place), self.masked_count(1, place.size().count_mask()));
        self.operate(place, op, kind, a, count);
    }

    fn rotate_through_carry(&mut self, left: bool) {
        let place = self.place(0);
        let (size, a, count) = (place.size(), self.read(place), self.source(1));
        let value = self.copy(size, a);
        self.special_with_flags(Special::RotateThroughCarry { left, size, value, count });
        self.write(place, value);
        self.write_flags(Slot::ARGUMENT);
    }

    /// Shifts the first operand in one direction, and fills it from the second.
    fn shift_double(&mut self, direction: Binary, opposite: Binary) {
        let place = self.place(0);
        let (size, a, filler) = (place.size(), self.read(place), self.source(1));
        let count = self.masked_count(2, size.count_mask());
        let top_bit = size.bits() as i32 - 1;
        let kept = self.binary(direction, size, a, count);
        // Two steps, so that a count of 0 shifts all of the filler out.
        let rest = self.binary(Binary::Sub, Size::Dword, top_bit, count);
        let filler = self.binary(opposite, size, filler, 1);
        let filler = self.binary(opposite, size, filler, rest);
        let result = self.binary(Binary::Or, size, kept, filler);

        let last_out = match direction {
            Binary::ShiftLeft => rest.plus(1),
            _ => count.slot.plus(count.offset - 1),
        };
        let carry = self.binary(Binary::ShiftRight, size, a, last_out);
        let carry = self.binary(Binary::And, Size::Dword, carry, 1);
        let changed = self.binary(Binary::Xor, size, a, result);
        let sign_changed = self.compare(Test::Less, size, changed, 0);
        let overflow = self.flag_if(Flags::OVERFLOW, sign_changed);
        let c = self.binary(Binary::Or, Size::Dword, carry, overflow).into();
        self.commit(place, result, FlagRecord { kind: Kind::ShiftDouble, size, a: result.into(), b: count, c });
    }

    fn test_bit(&mut self, change: Option<Binary>) {
        let size = self.size(0);
        let place =
            if self.is_memory(0) && self.register(1).is_gpr() { self.word_with_bit(size) } else { self.place(0) };
        let (a, b) = (self.read(place), self.masked_count(1, u64::from(size.bits() - 1)));
        let record = FlagRecord { kind: Kind::BitTest, size, a, b, c: 0.into() };
        let Some(op) = change else { return self.emit(Op::SetFlags(record)) };
        let mask = self.binary(Binary::RotateLeft, size, if op == Binary::And { !1 } else { 1 }, b);
        let result = self.binary(op, size, a, mask);
        self.commit(place, result, record);
    }

    /// The word that holds the bit. A bit number in a register is signed, and can select any word around the operand.
    fn word_with_bit(&mut self, size: Size) -> Place {
        let (number, start) = (self.source(1), self.offset());
        let number = self.unary(Unary::SignExtend(size), Size::Qword, number);
        let index = self.binary(Binary::ShiftRightSigned, Size::Qword, number, size.bits().ilog2() as i32);
        let offset = self.compute(|to| Op::Index { to, base: start.slot, index, shift: size.bytes().ilog2() as u8 });
        Place::Memory(
            self.linear(self.instruction.memory_segment(), self.address_size(), offset.plus(start.offset)),
            size,
        )
    }

    fn scan(&mut self, zeros: Unary) {
        let place = self.place(0);
        let (size, source, current) = (place.size(), self.source(1), self.read(place));
        let mut position = self.unary(zeros, size, source);
        if zeros == Unary::LeadingZeros {
            position = self.binary(Binary::Xor, size, position, size.bits() as i32 - 1);
        }
        let found = self.compare(Test::NotEqual, size, source, 0);
        let flags = self.select(Size::Dword, found, 0, Flags::ZERO.bits() as i32);
        self.write_flags(flags);
        self.write_if(found, place, position, current);
    }

    fn count_zeros(&mut self, op: Unary) {
        let place = self.place(0);
        let (size, a) = (place.size(), self.source(1));
        let all_zero = self.compare(Test::Equal, size, a, 0);
        let count = self.write_result(place, |to| Op::Unary { op, size, to, a });
        let flags = self.select(Size::Dword, count, all_zero, Flags::ZERO.bits() as i32);
        self.write_flags(flags);
    }

    fn count_ones(&mut self) {
        let place = self.place(0);
        let a = self.source(1);
        let count = self.write_result(place, |to| Op::Unary { op: Unary::CountOnes, size: place.size(), to, a });
        let flags = self.select(Size::Dword, count, 0, Flags::ZERO.bits() as i32);
        self.write_flags(flags);
    }
}
