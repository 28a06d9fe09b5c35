//! Prefetches for `table[indices[i]]`, where the table is too large for the host's caches. Each such access would wait
//! for DRAM alone. But the indices are read in order, so those of later warps are known already.

use super::Translator;
use super::memory::Memory;
use super::neighbours::is_global_load;
use super::transfer::Layout;
use crate::gpu::kepler::ir::{Address, Binary, MemoryAccess, Operation, Place, Places, Space};
use crate::gpu::kepler::jit::host::{Action, Op, Operand};
use crate::gpu::kepler::jit::runtime::homes;
use crate::gpu::kepler::jit::values::{Truth, Word};
use crate::gpu::kepler::state::Pc;

const INDEX_BYTES: u32 = 4;
/// How far ahead indices are read, in bytes. Their own prefetches go further.
const LOOKAHEAD: u32 = 1024;
/// The largest scale of a host's address.
const LARGEST_ELEMENT: u32 = 8;

/// Words that have been loaded in order since the last side effect, and so may be indices.
#[derive(Clone, Copy)]
pub struct Indices {
    pc: Pc,
    base: [Word; 2],
    address: Address,
    lanes: Truth,
    register: Place,
    values: Word,
}

impl Translator<'_> {
    /// Notes an access that has just been made, with `base` in its address registers.
    pub(super) fn note_indices(&mut self, base: [Word; 2], access: &MemoryAccess) {
        if let [result] = access.results[..]
            && is_global_load(access)
            && access.data_type.bytes() == INDEX_BYTES
            && self.site.is_streaming()
        {
            let (register, values) = (Place::Register(result), self.register(result));
            self.indices.push(Indices {
                pc: self.pc,
                base,
                address: access.address,
                lanes: self.lanes,
                register,
                values,
            });
        }
    }

    /// Prefetches what later warps will want of the table that `access` is about to reach, if that is what it does.
    pub(super) fn prefetch_by_index(&mut self, layout: Layout, access: &MemoryAccess) -> Option<()> {
        let (Layout::Scattered { base: window, offsets: elements, .. }, bytes) = (layout, access.data_type.bytes())
        else {
            return None;
        };
        (access.space == Space::Generic && bytes <= LARGEST_ELEMENT && self.site.is_far_flung()).then_some(())?;
        let is_source = |it: &&Indices| {
            it.lanes == self.lanes && self.derived_from(it).contains(Place::Register(access.address.base))
        };
        let Indices { base, address, values, .. } = *self.indices.iter().rfind(is_source)?;
        let Layout::Scattered { base, offsets, limit } =
            self.locate_each_lane(Memory::Global { writes: false }, base, address, INDEX_BYTES, INDEX_BYTES)
        else {
            return None;
        };

        let scaled = self.values.by(Binary::Multiply, values, bytes);
        let starts = self.values.binary(Binary::Subtract, elements, scaled);
        let start = self.first_lane_of(starts);
        let start = self.values.extend(start, false);
        let table = self.values.lea(window.indexed(start, 1));

        let (ahead, last) =
            (self.values.by(Binary::Add, offsets, LOOKAHEAD), self.values.by(Binary::Subtract, limit, INDEX_BYTES));
        let ahead = self.values.binary(Binary::Min { signed: false }, ahead, last);
        self.store_row(homes::OFFSETS.into(), ahead);
        let lanes = self.active_bits(self.lanes);
        let operands = [Operand::Memory(base), Operand::any(self.values.value(lanes)), Operand::register(table)];
        self.values.graph.perform(Action::PrefetchIndexed(bytes as u8), Op::of(&operands));
        Some(())
    }

    /// The places that look like addresses made from `indices`. A wrong guess only wastes a prefetch.
    fn derived_from(&self, indices: &Indices) -> Places {
        let mut derived = Places::from_iter([indices.register]);
        for statement in (indices.pc + 1..self.pc).map(|pc| self.program.statement(pc)) {
            let effects = statement.effects();
            let is_sum =
                matches!(statement.operation, Operation::Move { .. } | Operation::Add(_) | Operation::Shift { .. });
            let follows = is_sum && effects.reads.iter().any(|place| derived.contains(place));
            effects.writes.iter().for_each(|place| if follows { derived.insert(place) } else { derived.remove(place) });
        }
        derived
    }
}
