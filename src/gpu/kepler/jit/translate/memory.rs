//! Where an access to global, shared or constant memory goes.
//!
//! If its addresses step, or the profile says that they will, one scalar test finds them all inside a window. Later
//! accesses from the same address only widen that test. Otherwise each lane is tested. Nothing here raises a fault: an
//! access that might is left to the interpreter.

use std::ops::Range;

use iced_x86::Code::*;

use super::integer::WIDEST_SPAN;
use super::transfer::{Layout, is_worth_knowing};
use super::{Inlined, NotInline, Translator};
use crate::gpu::kepler::ir::{self, AccessKind, Binary, ConstantLoad, MemoryAccess, Operation, Space};
use crate::gpu::kepler::isa::{DataType, Indexing};
use crate::gpu::kepler::jit::host::{Action, Address, Class, Op, Operand, Value};
use crate::gpu::kepler::jit::profile::{Cause, Caution};
use crate::gpu::kepler::jit::runtime::WindowSlot;
use crate::gpu::kepler::jit::values::{Pattern, Scalar, Truth, Word};
use crate::gpu::kepler::state::{Row, WARP_SIZE};
use crate::host_cache::HOST_LINE;

/// Accesses that are further apart may well be to different arrays. Stores claim their pages when blocks run on threads.
const WIDEST_SHARED_TEST: [i32; 2] = [1 << 20, 1 << 12];
const PREFETCH_BYTES: i32 = 2048;
/// The banks that an instruction can name.
const BANKS: u8 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Global { writes: bool },
    Shared,
    Bank(u8),
}

/// An address that has been found inside a window.
pub struct Checked {
    memory: Memory,
    address: Value,
    /// That of the test in the graph.
    position: usize,
    host: Value,
    pub may_widen: bool,
}

/// Address registers that a guard has found to step, in some lanes.
pub struct Discovery {
    words: [Word; 2],
    lanes: Truth,
    found: [Word; 2],
}

impl Translator<'_> {
    pub(super) fn access(&mut self, access: &MemoryAccess) -> Inlined {
        let &MemoryAccess { kind, space, data_type, address, lock, .. } = access;
        let is_plain =
            matches!(kind, AccessKind::Load | AccessKind::ReadOnlyLoad | AccessKind::Store) && lock.is_none();
        if !is_plain || address.wide && space != Space::Generic {
            return Err(NotInline);
        }
        let memory = match space {
            Space::Generic => Memory::Global { writes: kind == AccessKind::Store },
            Space::Shared => Memory::Shared,
            Space::Local => return self.access_stack(access),
        };
        let (base, bytes) = (self.base_of(address, data_type)?, data_type.bytes());
        match self.locate_regular(memory, base, address, bytes) {
            None if self.load_with_neighbours(base, access) => {}
            regular => {
                let layout = regular.unwrap_or_else(|| self.locate_each_lane(memory, base, address, bytes, bytes));
                self.prefetch_by_index(layout, access);
                if kind == AccessKind::Store {
                    self.store(layout, access);
                } else {
                    self.load(layout, data_type, &access.results);
                }
            }
        }
        self.note_indices(base, access);
        Ok(())
    }

    pub(super) fn load_constant(&mut self, load: &ConstantLoad) -> Inlined {
        if load.indexing != Indexing::Offset || load.bank >= BANKS || !load.data_type.bytes().is_power_of_two() {
            return Err(NotInline);
        }
        let address = ir::Address { base: load.index, wide: false, offset: load.offset };
        let (memory, base, bytes) =
            (Memory::Bank(load.bank), self.base_of(address, load.data_type)?, load.data_type.bytes());
        let regular = self.locate_regular(memory, base, address, bytes);
        let layout = regular.unwrap_or_else(|| self.locate_each_lane(memory, base, address, bytes, bytes));
        self.load(layout, load.data_type, &load.results);
        Ok(())
    }

    fn base_of(&mut self, address: ir::Address, data_type: DataType) -> Result<[Word; 2], NotInline> {
        if self.site.caution == Caution::Interpreted || i64::from(address.offset).abs() >= WIDEST_SPAN {
            return Err(NotInline);
        }
        let (bytes, writes) = (
            data_type.bytes(),
            matches!(self.statement().operation, Operation::Memory(MemoryAccess { kind: AccessKind::Store, .. })),
        );
        Ok(self.address_words(address, |pattern| is_worth_knowing(pattern, bytes, writes)))
    }

    /// The lower and the upper word of an address's base, as scalars if the profile has a pattern that `is_useful`.
    pub(super) fn address_words(&mut self, address: ir::Address, is_useful: impl Fn(&Row) -> bool) -> [Word; 2] {
        let words = [self.register(address.base), address.high().map_or(Word::ZERO, |high| self.register(high))];
        let is_same = |it: &&Discovery| it.words == words && it.lanes == self.lanes;
        let pattern = match (words, self.site.pattern.trusted()) {
            _ if self.site.caution >= Caution::Scattered => return words,
            _ if let Some(known) = self.discoveries.iter().find(is_same) => return known.found,
            ([Word::Stepping(..), Word::Stepping(_, Pattern::UNIFORM)], _) => return words,
            ([Word::Stepping(_, pattern), _], _) => pattern,
            (_, Some(usual)) if is_useful(&usual) => self.values.pattern(&usual),
            _ => return words,
        };
        let (mut found, mut differences) = (words, Word::ZERO);
        for (word, pattern) in found.iter_mut().zip([pattern, Pattern::UNIFORM]) {
            if !matches!(*word, Word::Stepping(_, known) if known == pattern) {
                let firsts = self.values.binary(Binary::Subtract, *word, Word::Stepping(Scalar::Constant(0), pattern));
                let first = self.first_lane_of(firsts);
                let difference = self.values.binary(Binary::Xor, firsts, Word::uniform(first));
                (*word, differences) =
                    (Word::Stepping(first, pattern), self.values.binary(Binary::Or, differences, difference));
            }
        }
        let agrees = self.values.equal(differences, Word::ZERO);
        self.guard_lanes(!agrees, self.lanes, Some(Cause::Guess));
        if self.lanes == Truth::TRUE {
            [address.base]
                .into_iter()
                .chain(address.high())
                .zip(found)
                .for_each(|(register, word)| self.learn(register, word));
        }
        self.discoveries.push(Discovery { words, lanes: self.lanes, found });
        found
    }

    pub(super) fn locate_regular(
        &mut self,
        memory: Memory,
        [low, high]: [Word; 2],
        address: ir::Address,
        bytes: u32,
    ) -> Option<Layout> {
        let (Word::Stepping(first, pattern), Some(high)) = (low, high.as_uniform()) else { return None };
        (self.site.caution < Caution::Scattered).then_some(())?;
        let ((least, greatest), offsets) = (self.values.extent(pattern), *self.values.offsets(pattern));
        (greatest - least < WIDEST_SPAN && offsets.iter().all(|offset| offset % bytes == 0)).then_some(())?;
        let (base, offset) = match memory {
            Memory::Global { .. } if address.wide => {
                let first = self.unwrapped(low)?;
                (self.values.join(first, high), address.offset)
            }
            Memory::Global { .. } => {
                let sum = self.values.by(Binary::Add, low, address.offset as u32);
                let first = self.unwrapped(sum)?;
                (self.values.extend(first, false), 0)
            }
            // These are small, so a sum that is inside has not wrapped, whatever the base alone may be.
            Memory::Shared | Memory::Bank(_) => (self.values.extend(first, true), address.offset),
        };
        self.guard_alignment(first, address.offset, bytes);

        let is_consecutive = (0..WARP_SIZE).all(|lane| offsets[lane] == 4 * lane as u32);
        let is_exact = !self.is_hopeful()
            && memory == Memory::Shared
            && bytes == 4
            && is_consecutive
            && self.executing() != Truth::TRUE;
        let is_first = self.checked.iter().all(|known| known.address != base);
        let host = if is_exact {
            self.translate_ends(base, offset)
        } else {
            self.translate(memory, base, offset + least as i32..offset + greatest as i32 + bytes as i32)
        };
        if is_first && matches!(memory, Memory::Global { .. }) && offsets[1] == bytes {
            self.prefetch(Address::at(host, offset), &offsets, bytes);
        }
        Some(Layout::Regular {
            start: Address::at(host, offset),
            offsets,
            may_rewrite: memory == Memory::Shared && !is_exact,
            is_exact,
        })
    }

    /// Later warps mostly read on from here, and the host's own prefetcher stops at the end of each page.
    fn prefetch(&mut self, start: Address, offsets: &Row, bytes: u32) {
        for &offset in offsets.iter().step_by(HOST_LINE / bytes as usize) {
            let ahead = Operand::Memory(start.plus(offset as i32 + PREFETCH_BYTES));
            self.values.graph.perform(Action::Prefetch, Op::new(Prefetcht0_m8, &[ahead]));
        }
    }

    pub(super) fn guard_alignment(&mut self, first: Scalar, offset: i32, bytes: u32) {
        let sum = self.values.scalar(Binary::Add, first, Scalar::Constant(offset as u32 % bytes));
        if self.values.low_zeros(sum) < bytes.ilog2() {
            let is_misaligned = self.values.has_any(sum, bytes - 1);
            self.guard(is_misaligned, Some(Cause::Range));
        }
    }

    fn slot(&mut self, memory: Memory, is_wide: bool) -> WindowSlot {
        match memory {
            Memory::Shared => WindowSlot::Shared,
            Memory::Bank(bank) => WindowSlot::Bank(bank),
            Memory::Global { writes } => {
                self.records.windows += 1;
                WindowSlot::Global { writes, is_wide, number: self.records.windows as u8 }
            }
        }
    }

    fn test_window(&mut self, slot: WindowSlot, address: Value, bytes: Range<i32>, cause: Cause) -> (usize, Value) {
        let escape = self.escape(Some(cause));
        let (action, graph) =
            (Action::Translate { slot, lowest: bytes.start, end: bytes.end, escape }, &mut self.values.graph);
        (graph.position(), graph.produce(action, Op::of(&[Operand::register(address)]), Class::Long))
    }

    /// The host's address for `address`, once these `bytes` from there have been found inside a window.
    fn translate(&mut self, memory: Memory, address: Value, bytes: Range<i32>) -> Value {
        let (may_widen, widest) =
            (self.is_hopeful(), WIDEST_SHARED_TEST[usize::from(memory == Memory::Global { writes: true })]);
        for known in self.checked.iter().filter(|known| known.memory == memory && known.address == address) {
            if let Action::Translate { lowest, end, .. } = self.values.graph.action_mut(known.position) {
                let both = bytes.start.min(*lowest)..bytes.end.max(*end);
                if both == (*lowest..*end) || may_widen && known.may_widen && both.end - both.start <= widest {
                    (*lowest, *end) = (both.start, both.end);
                    return known.host;
                }
            }
        }
        let slot = self.slot(memory, false);
        let (position, host) = self.test_window(slot, address, bytes, Cause::Range);
        self.checked.push(Checked { memory, address, position, host, may_widen });
        host
    }

    /// The same for consecutive words of shared memory, of which only those of the executing lanes need be inside.
    fn translate_ends(&mut self, address: Value, offset: i32) -> Value {
        let lanes = self.active_bits(self.lanes);
        for code in [Tzcnt_r32_rm32, Bsr_r32_rm32] {
            let lane = self.values.unary(code, lanes);
            let lane = self.values.value(lane);
            let end = self.values.lea(Address::at(address, 0).indexed(lane, 4));
            self.test_window(WindowSlot::Shared, end, offset..offset + 4, Cause::Range);
        }
        let [_, _, host_offset] = WindowSlot::Shared.homes();
        self.values.long(Add_r64_rm64, address, Operand::Memory(host_offset.into()))
    }

    /// For so many `bytes` in each lane. Only in global memory may they be more than the `alignment`.
    pub(super) fn locate_each_lane(
        &mut self,
        memory: Memory,
        [low, high]: [Word; 2],
        address: ir::Address,
        alignment: u32,
        bytes: u32,
    ) -> Layout {
        let slot = self.slot(memory, true);
        let (low, offset) = if address.wide {
            (low, address.offset)
        } else {
            (self.values.by(Binary::Add, low, address.offset as u32), 0)
        };
        if !slot.is_fixed() {
            let [low, high] = [low, high].map(|word| self.first_lane_of(word));
            let first = self.values.join(low, high);
            self.test_window(slot, first, offset..offset + bytes as i32, Cause::Scatter);
        }
        let [start, len, host_offset] = slot
            .homes()
            .map(|home| self.values.graph.load(Op::new(Mov_r64_rm64, &[Operand::Memory(home.into())]), Class::Long));
        // A lane's base registers, less this, give its offset in the window.
        let origin = self.values.lea(Address::at(start, -offset));
        let [origin_low, origin_high] = self.values.halves(origin).map(|half| Word::uniform(Scalar::Value(half)));
        let len = Word::uniform(Scalar::Value(self.values.halves(len)[0]));
        let len = self.values.by(Binary::Subtract, len, bytes - alignment);
        let offsets = if matches!(memory, Memory::Global { .. }) {
            self.values.binary(Binary::Subtract, low, origin_low)
        } else {
            low
        };

        let mut flaws = self.values.by(Binary::And, offsets, alignment - 1);
        if address.wide {
            let (borrows, next) =
                (self.values.less(low, origin_low, false), self.values.by(Binary::Add, origin_high, 1));
            let expected = self.values.select(borrows, next, origin_high);
            let difference = self.values.binary(Binary::Xor, high, expected);
            flaws = self.values.binary(Binary::Or, flaws, difference);
        }
        let (is_flawless, is_inside) = (self.values.equal(flaws, Word::ZERO), self.values.less(offsets, len, false));
        let is_fine = self.values.and(is_flawless, is_inside);
        self.guard_lanes(!is_fine, self.lanes, Some(Cause::Scatter));
        Layout::Scattered {
            base: Address::at(self.values.long(Add_r64_rm64, start, Operand::any(host_offset)), 0),
            offsets,
            limit: len,
        }
    }
}
