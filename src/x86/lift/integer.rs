//! Moves, arithmetic and atomic exchanges. Guest threads never run at the same time, so `lock` has no effect.

use iced_x86::{ConditionCode, Mnemonic};

use super::operands::Place;
use super::{Lifted, Lifter, Refusal};
use crate::x86::flags::{FlagRecord, Flags, Kind, Predicate};
use crate::x86::ir::{Binary, Decimal, Exit, Op, Size, Slot, Special, Test, Unary, Value, Vector};

const AL: Place = Place::Register(Slot::RAX, Size::Byte);
const AH: Place = Place::HighByte(Slot::RAX);

impl Lifter {
    pub(super) fn integer(&mut self) -> Lifted {
        use Mnemonic::*;
        match self.instruction.mnemonic() {
            Mov | Movnti => self.mov(),
            Movbe => {
                let (place, a) = (self.place(0), self.source(1));
                self.write_result(place, |to| Op::Unary { op: Unary::SwapBytes, size: place.size(), to, a });
            }
            Movzx => self.extend(false),
            Movsx | Movsxd => self.extend(true),
            Lea => {
                let (offset, size) = (self.offset(), self.address_size().min(self.size(0)));
                self.write_result(Place::of(self.register(0)), |to| Op::Move { size, to, from: offset });
            }
            Xlatb => {
                let entry = self.source(0);
                self.write(AL, entry);
            }
            Cbw => self.widen_accumulator(Size::Byte, Size::Word),
            Cwde => self.widen_accumulator(Size::Word, Size::Dword),
            Cdqe => self.widen_accumulator(Size::Dword, Size::Qword),
            Cwd => self.extend_sign_into_rdx(Size::Word),
            Cdq => self.extend_sign_into_rdx(Size::Dword),
            Cqo => self.extend_sign_into_rdx(Size::Qword),
            Cmovo | Cmovno | Cmovb | Cmovae | Cmove | Cmovne | Cmovbe | Cmova | Cmovs | Cmovns | Cmovp | Cmovnp
            | Cmovl | Cmovge | Cmovle | Cmovg => {
                let (place, a, condition) = (self.place(0), self.source(1), self.condition());
                let b = self.read(place);
                self.write_result(place, |to| Op::Select { size: place.size(), to, condition, a, b });
            }
            Seto | Setno | Setb | Setae | Sete | Setne | Setbe | Seta | Sets | Setns | Setp | Setnp | Setl | Setge
            | Setle | Setg => {
                let (place, condition) = (self.place(0), self.condition());
                self.write(place, condition);
            }
            Salc => {
                let carry = self.test_flags(Predicate::Below, false);
                self.write_result(AL, |to| Op::Binary {
                    op: Binary::Sub,
                    size: Size::Byte,
                    to,
                    a: 0.into(),
                    b: carry.into(),
                });
            }

            Add => self.arithmetic(Binary::Add, Kind::Add),
            Sub => self.arithmetic(Binary::Sub, Kind::Sub),
            Adc => self.with_carry(Binary::Add, Kind::AddWithCarry),
            Sbb => self.with_carry(Binary::Sub, Kind::SubWithBorrow),
            Inc => self.step_by_one(Binary::Add, Kind::Increment),
            Dec => self.step_by_one(Binary::Sub, Kind::Decrement),
            Neg => {
                let place = self.place(0);
                let b = self.read(place);
                self.operate(place, Binary::Sub, Kind::Sub, 0.into(), b);
            }
            Cmp => {
                let (a, b) = (self.source(0), self.source(1));
                self.set_flags(Kind::Sub, self.size(0), a, b);
            }
            Mul => self.multiply_wide(Binary::MulHigh, Kind::Mul),
            Imul if self.instruction.op_count() == 1 => self.multiply_wide(Binary::MulHighSigned, Kind::MulSigned),
            Imul => {
                let last = self.instruction.op_count() - 1;
                let (a, b) = (self.source(last - 1), self.source(last));
                self.operate(Place::of(self.register(0)), Binary::Mul, Kind::MulSigned, a, b);
            }
            Div => self.divide(false),
            Idiv => self.divide(true),

            Daa => self.adjust_decimal(true, false),
            Das => self.adjust_decimal(true, true),
            Aaa => self.adjust_decimal(false, false),
            Aas => self.adjust_decimal(false, true),
            Aam => self.split_digits(),
            Aad => self.join_digits(),

            Xchg => self.exchange(false),
            Xadd => self.exchange(true),
            Cmpxchg => self.compare_exchange(),
            Cmpxchg8b => self.compare_exchange_pair(Size::Dword),
            Cmpxchg16b => self.compare_exchange_pair(Size::Qword),
            _ => return Err(Refusal::Unknown),
        }
        Ok(Exit::Next)
    }

    /// Whether the instruction's condition holds.
    pub(super) fn condition(&mut self) -> Slot {
        let (predicate, negated) = self.predicate();
        self.test_flags(predicate, negated)
    }

    pub(super) fn predicate(&self) -> (Predicate, bool) {
        use ConditionCode::*;
        let code = self.instruction.condition_code();
        let predicate = match code {
            o | no => Predicate::Overflow,
            b | ae => Predicate::Below,
            e | ne | None => Predicate::Equal,
            be | a => Predicate::BelowOrEqual,
            s | ns => Predicate::Sign,
            p | np => Predicate::Parity,
            l | ge => Predicate::Less,
            le | g => Predicate::LessOrEqual,
        };
        (predicate, matches!(code, no | ae | ne | a | ns | np | ge | g))
    }

    /// `place = a op b`, with flags of the given kind.
    pub(super) fn operate(&mut self, place: Place, op: Binary, kind: Kind, a: Value, b: Value) {
        let size = place.size();
        // The flags record reads the operands, so it must come before a register is overwritten. But a store can
        // fault, so it must come after that.
        let stores = matches!(place, Place::Memory(..));
        if !stores {
            self.set_flags(kind, size, a, b);
        }
        self.write_result(place, |to| Op::Binary { op, size, to, a, b });
        if stores {
            self.set_flags(kind, size, a, b);
        }
    }

    /// Writes a result and sets the flags, in the same order as [`operate`](Self::operate) and for the same reasons.
    pub(super) fn commit(&mut self, place: Place, result: Slot, record: FlagRecord<Value>) {
        if let Place::Memory(..) = place {
            self.write(place, result);
            self.emit(Op::SetFlags(record));
        } else {
            self.emit(Op::SetFlags(record));
            self.write(place, result);
        }
    }

    fn mov(&mut self) {
        let place = self.place(0);
        if self.is_memory(1) {
            let address = self.address();
            self.write_result(place, |to| Op::Load { size: place.size(), to, address });
        } else {
            let value = self.source(1);
            self.write(place, value);
        }
    }

    fn extend(&mut self, signed: bool) {
        let (place, from) = (self.place(0), self.source(1));
        let narrow = self.size(1).min(place.size());
        self.write_result(place, |to| match signed {
            true => Op::Unary { op: Unary::SignExtend(narrow), size: place.size(), to, a: from },
            false => Op::Move { size: narrow, to, from },
        });
    }

    fn widen_accumulator(&mut self, from: Size, size: Size) {
        let op = Unary::SignExtend(from);
        self.write_result(Place::Register(Slot::RAX, size), |to| Op::Unary { op, size, to, a: Slot::RAX.into() });
    }

    fn extend_sign_into_rdx(&mut self, size: Size) {
        let (op, a, b) = (Binary::ShiftRightSigned, Slot::RAX.into(), (size.bits() as i32 - 1).into());
        self.write_result(Place::Register(Slot::RDX, size), |to| Op::Binary { op, size, to, a, b });
    }

    fn arithmetic(&mut self, op: Binary, kind: Kind) {
        let place = self.place(0);
        let (a, b) = (self.read(place), self.source(1));
        self.operate(place, op, kind, a, b);
    }

    /// `inc` or `dec`.
    fn step_by_one(&mut self, op: Binary, kind: Kind) {
        let place = self.place(0);
        let a = self.read(place);
        self.operate(place, op, kind, a, 1.into());
    }

    fn with_carry(&mut self, op: Binary, kind: Kind) {
        let place = self.place(0);
        let (size, a, b) = (place.size(), self.read(place), self.source(1));
        let c = self.test_flags(Predicate::Below, false).into();
        let partial = self.binary(op, size, a, b);
        let result = self.binary(op, size, partial, c);
        self.commit(place, result, FlagRecord { kind, size, a, b, c });
    }

    /// The upper half of the accumulator pair: `ah`, or part of `rdx`.
    fn upper_half(size: Size) -> Place {
        if size == Size::Byte { AH } else { Place::Register(Slot::RDX, size) }
    }

    fn multiply_wide(&mut self, high_part: Binary, kind: Kind) {
        let (size, factor) = (self.size(0), self.source(0));
        let high = self.binary(high_part, size, Slot::RAX, factor);
        self.operate(Place::Register(Slot::RAX, size), Binary::Mul, kind, Slot::RAX.into(), factor);
        self.write(Self::upper_half(size), high);
    }

    fn divide(&mut self, signed: bool) {
        let (size, divisor) = (self.size(0), self.source(0));
        let high = self.read(Self::upper_half(size));
        let (high, low) = (self.copy(size, high), self.copy(size, Slot::RAX));
        self.emit(Op::Divide { signed, size, high, low, divisor });
        self.write(Place::Register(Slot::RAX, size), low);
        self.write(Self::upper_half(size), high);
    }

    fn adjust_decimal(&mut self, packed: bool, subtract: bool) {
        self.special_with_flags(Special::Decimal(Decimal { packed, subtract }));
        self.write_flags(Slot::ARGUMENT);
    }

    /// `aam`.
    fn split_digits(&mut self) {
        let (high, low, divisor) = (self.copy(Size::Byte, 0), self.copy(Size::Byte, Slot::RAX), self.source(0));
        self.emit(Op::Divide { signed: false, size: Size::Byte, high, low, divisor });
        self.write(AH, low);
        self.write(AL, high);
        self.set_flags(Kind::Logic, Size::Byte, high, 0);
    }

    /// `aad`.
    fn join_digits(&mut self) {
        let (high, base) = (self.read(AH), self.source(0));
        let scaled = self.binary(Binary::Mul, Size::Byte, high, base);
        self.operate(AL, Binary::Add, Kind::Add, Slot::RAX.into(), scaled.into());
        self.write(AH, 0);
    }

    /// `xchg`, or `xadd`. Only the first operand can be in memory.
    fn exchange(&mut self, add: bool) {
        let (first, second) = (self.place(0), self.place(1));
        let (size, a, b) = (first.size(), self.read(first), self.read(second));
        let (a, b) = (self.copy(size, a), self.copy(size, b));
        let result = if add { self.binary(Binary::Add, size, a, b) } else { b };
        // The store goes first because it can fault; if both operands are one register, it gets the first result.
        let writes = [(first, result), (second, a)];
        for index in if self.is_memory(0) { [0, 1] } else { [1, 0] } {
            self.write(writes[index].0, writes[index].1);
        }
        if add {
            self.set_flags(Kind::Add, size, a, b);
        }
    }

    fn compare_exchange(&mut self) {
        let place = self.place(0);
        let (size, current, replacement) = (place.size(), self.read(place), self.source(1));
        let (found, expected) = (self.copy(size, current), self.copy(size, Slot::RAX));
        let equal = self.compare(Test::Equal, size, expected, found);
        let different = self.compare(Test::NotEqual, size, expected, found);
        self.write_if(equal, place, replacement, found.into());
        self.write_if(different, Place::Register(Slot::RAX, size), found, Slot::RAX.into());
        self.set_flags(Kind::Sub, size, expected, found);
    }

    fn compare_exchange_pair(&mut self, size: Size) {
        let (bytes, aligned, address) = (2 * size.bytes(), size == Size::Qword, self.address());
        let pair = self.compute_vector(|to| Op::LoadVector { bytes, aligned, to, address });
        let (low, high) = (self.extract_lane(size, 0, pair), self.extract_lane(size, 1, pair));
        let low_difference = self.binary(Binary::Xor, size, low, Slot::RAX);
        let high_difference = self.binary(Binary::Xor, size, high, Slot::RDX);
        let different = self.binary(Binary::Or, size, low_difference, high_difference);

        let mut from = Vector::ZERO;
        for (index, found, replacement) in [(0, low, Slot::RBX), (1, high, Slot::RCX)] {
            let half = self.select(size, different, found, replacement);
            from = self.insert_lane(size, index, from, half);
        }
        self.emit(Op::StoreVector { bytes, aligned, address, from });
        self.write_if(different, Place::Register(Slot::RAX, size), low, Slot::RAX.into());
        self.write_if(different, Place::Register(Slot::RDX, size), high, Slot::RDX.into());
        let zero = self.select(Size::Dword, different, 0, Flags::ZERO.bits() as i32);
        self.replace_flags(Flags::ZERO, zero);
    }
}
