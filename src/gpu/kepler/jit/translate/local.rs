//! Accesses to a thread's stack, where one address in all lanes is one row.

use iced_x86::Code::Add_r64_rm64;

use super::transfer::Layout;
use super::{Inlined, NotInline, Translator};
use crate::gpu::kepler::ir::{AccessKind, Binary, MemoryAccess, ShiftKind};
use crate::gpu::kepler::jit::host::{Address, Class, Operand};
use crate::gpu::kepler::jit::runtime::homes;
use crate::gpu::kepler::jit::values::{Scalar, Word};
use crate::gpu::kepler::state::{Row, STACK_TOP, WARP_SIZE};

const LEFT: Binary = Binary::Shift(ShiftKind::Left);

impl Translator<'_> {
    pub(super) fn access_stack(&mut self, access: &MemoryAccess) -> Inlined {
        let [base, _] = self.address_words(access.address, |pattern| *pattern == Row::ZERO);
        let (bytes, values) = (access.data_type.bytes(), &mut self.values);
        if base.as_uniform().is_none() && bytes > 4 {
            return Err(NotInline);
        }
        let address = values.by(Binary::Add, base, access.address.offset as u32);
        let depth = values.binary(Binary::Subtract, Word::constant(STACK_TOP - 1), address);
        let (rows, stack) =
            (values.graph.content(homes::LOCAL_ROWS, Class::Word), values.graph.content(homes::LOCAL, Class::Long));
        let (room, misalignment) =
            (values.by(LEFT, Word::uniform(Scalar::Value(rows)), 2), values.by(Binary::And, address, bytes - 1));
        let (is_inside, is_aligned) = (values.less(depth, room, false), values.equal(misalignment, Word::ZERO));
        let (row, byte) =
            (values.by(Binary::And, depth, !3), values.by(Binary::And, address, if bytes < 4 { 3 } else { 0 }));
        let row = values.by(LEFT, row, WARP_SIZE.ilog2());
        // The interpreter makes a stack grow when it is first touched.
        if let Some(first) = base.as_uniform() {
            self.guard_alignment(first, access.address.offset, bytes);
            self.guard_lanes(!is_inside, self.lanes, None);
        } else {
            let is_fine = self.values.and(is_inside, is_aligned);
            self.guard_lanes(!is_fine, self.lanes, None);
        }

        if let Some(row) = row.as_uniform() {
            let row = self.values.extend(row, false);
            let row = Address::at(self.values.long(Add_r64_rm64, row, Operand::any(stack)), 0);
            self.access_rows(access, row, byte);
            return Ok(());
        }
        let lanes = self.values.known(&Row::from_fn(|lane| 4 * lane as u32));
        let offsets = [lanes, byte].into_iter().fold(row, |sum, part| self.values.binary(Binary::Add, sum, part));
        let layout = Layout::Scattered { base: Address::at(stack, 0), offsets, limit: Word::ZERO };
        if access.kind == AccessKind::Store {
            self.store(layout, access)
        } else {
            self.load(layout, access.data_type, &access.results)
        }
        Ok(())
    }

    /// An access that begins at `byte` of the words in the `first` row. Its further words are in the rows before that.
    fn access_rows(&mut self, access: &MemoryAccess, first: Address, byte: Word) {
        let row = |word: usize| first.plus(-((word * size_of::<Row>()) as i32));
        let (unused_bits, shift) = (32_u32.saturating_sub(8 * access.data_type.bytes()), self.values.by(LEFT, byte, 3));
        if access.kind != AccessKind::Store {
            let kind = if access.data_type.is_signed() { ShiftKind::RightSigned } else { ShiftKind::Right };
            for (n, &result) in access.results.iter().enumerate() {
                let word = self.load_row(row(n));
                let word = self.values.binary(Binary::Shift(ShiftKind::Right), word, shift);
                let word = self.values.by(LEFT, word, unused_bits);
                let word = self.values.by(Binary::Shift(kind), word, unused_bits);
                self.set(result, word);
            }
            return;
        }
        self.begin_side_effect();
        for (n, &input) in access.data.iter().enumerate() {
            let (mut new, old, executing) = (self.input(input), self.load_row(row(n)), self.executing());
            if unused_bits != 0 {
                let [part, field] =
                    [new, Word::constant(u32::MAX >> unused_bits)].map(|it| self.values.binary(LEFT, it, shift));
                let changes = self.values.binary(Binary::Xor, part, old);
                let changes = self.values.binary(Binary::And, changes, field);
                new = self.values.binary(Binary::Xor, old, changes);
            }
            let merged = self.values.select(executing, new, old);
            self.store_row(row(n), merged);
        }
    }
}
