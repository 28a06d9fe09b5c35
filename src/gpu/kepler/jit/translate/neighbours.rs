//! Scattered loads of values that lie side by side, as in an unrolled loop or a structure. The first load brings the
//! others' values too, so that each lane's address is tested and followed once.

use super::Translator;
use super::memory::Memory;
use crate::gpu::kepler::ir::{AccessKind, Address, MemoryAccess, Operation, Place, Places, Space};
use crate::gpu::kepler::isa::DataType;
use crate::gpu::kepler::jit::values::{Truth, Word};

/// How many instructions ahead a load's neighbours are looked for.
const REACH: usize = 64;
/// The most that a lane loads at once.
const MOST_BYTES: i32 = 16;

/// Words of global memory that have been loaded since the last side effect.
pub struct Neighbours {
    base: [Word; 2],
    is_wide: bool,
    lanes: Truth,
    alignment: i32,
    offsets: std::ops::Range<i32>,
    words: [Word; 4],
}

impl Translator<'_> {
    /// Does a scattered load whose address registers hold `base`, and tells whether it could.
    pub(super) fn load_with_neighbours(&mut self, base: [Word; 2], access: &MemoryAccess) -> bool {
        let (Address { wide, offset, .. }, bytes) = (access.address, access.data_type.bytes() as i32);
        if !is_global_load(access) || !matches!(bytes, 4 | 8) {
            return false;
        }
        let holds_it = |it: &Neighbours| {
            let has_bytes = it.offsets.contains(&offset) && offset + bytes <= it.offsets.end;
            // The test of their alignment has to serve for this load too.
            has_bytes
                && it.alignment == bytes
                && (offset - it.offsets.start) % bytes == 0
                && (it.base, it.is_wide, it.lanes) == (base, wide, self.lanes)
        };
        let Some(known) = self.neighbours.iter().position(holds_it).or_else(|| self.load_neighbours(base, access))
        else {
            return false;
        };
        let Neighbours { ref offsets, words, .. } = self.neighbours[known];
        let own = &words[(offset - offsets.start) as usize / 4..];
        access.results.iter().zip(own).for_each(|(&result, &word)| self.set(result, word));
        true
    }

    /// Loads the value of `access` with as many of its neighbours as make 8 or 16 bytes. Gives the index of the record.
    fn load_neighbours(&mut self, base: [Word; 2], access: &MemoryAccess) -> Option<usize> {
        let (later, own, bytes) = (self.later_offsets(access)?, access.address.offset, access.data_type.bytes() as i32);
        let reach = |step: i32| bytes * (1..).take_while(|n| later.contains(&(own + n * step))).count() as i32;
        let (start, end) = (own - reach(-bytes) % MOST_BYTES, own + bytes + reach(bytes));
        let data_type = if end - start >= MOST_BYTES { DataType::B128 } else { DataType::B64 };
        let offsets = start..start + data_type.bytes() as i32;
        (bytes < offsets.len() as i32 && offsets.end <= end && offsets.contains(&own)).then_some(())?;
        let (memory, address) = (Memory::Global { writes: false }, Address { offset: start, ..access.address });
        let layout = self.locate_each_lane(memory, base, address, bytes as u32, data_type.bytes());
        let words = self.loaded_words(layout, data_type);
        self.neighbours.push(Neighbours {
            base,
            is_wide: address.wide,
            lanes: self.lanes,
            alignment: bytes,
            offsets,
            words,
        });
        Some(self.neighbours.len() - 1)
    }

    /// The offsets of the like loads that the same lanes are sure to make from the same base, before memory can change.
    fn later_offsets(&self, access: &MemoryAccess) -> Option<Vec<i32>> {
        let (own, address) = (self.statement(), access.address);
        own.condition.is_none().then_some(())?;
        let registers = [address.base].into_iter().chain(address.high()).map(Place::Register);
        let fixed: Places = registers.chain([Place::Predicate(own.guard.index)]).collect();
        let mut offsets = Vec::new();
        for statement in self.program.code.lines[self.pc..].iter().take(REACH).map(|line| &line.statement) {
            match &statement.operation {
                Operation::Memory(other) if is_global_load(other) => {
                    let is_alike = Address { offset: address.offset, ..other.address } == address
                        && other.data_type.bytes() == access.data_type.bytes()
                        && (statement.guard, statement.condition) == (own.guard, None);
                    offsets.extend(is_alike.then_some(other.address.offset));
                }
                Operation::Memory(other) if other.kind == AccessKind::Load => {}
                Operation::Memory(_) | Operation::Surface(_) | Operation::Barrier(_) => break,
                _ => {}
            }
            if statement.may_jump() || statement.effects().writes.iter().any(|place| fixed.contains(place)) {
                break;
            }
        }
        Some(offsets)
    }
}

pub fn is_global_load(access: &MemoryAccess) -> bool {
    access.space == Space::Generic && matches!(access.kind, AccessKind::Load | AccessKind::ReadOnlyLoad)
}
