//! One thread's registers.

use std::ops::{Index, IndexMut};

use super::flags::{FlagRecord, Flags};
use super::ir::{Size, Slot, Value, Vector};
use super::mxcsr::Mxcsr;
use super::softfloat::Exceptions;
use super::x87::X87;
use super::{Fault, Level};
use crate::mem::Width;

/// A general register, numbered as in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Gpr { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15 }

/// A segment register, numbered as in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Segment { Es, Cs, Ss, Ds, Fs, Gs }

impl Segment {
    pub(super) const ALL: [Self; 6] = [Self::Es, Self::Cs, Self::Ss, Self::Ds, Self::Fs, Self::Gs];

    /// Where the segment's base is. Memory is flat, so all but `fs` and `gs` start at 0.
    pub(super) fn base(self) -> Slot {
        match self {
            Self::Fs => Slot::FS_BASE,
            Self::Gs => Slot::GS_BASE,
            _ => Slot::ZERO,
        }
    }
}

// Linux's selectors for user code and data.
const CODE_32: u16 = 0x23;
const DATA: u16 = 0x2b;
const CODE_64: u16 = 0x33;

/// The registers of one thread.
#[derive(Clone)]
#[repr(C)]
pub struct Cpu {
    // Compiled code reaches the first 128 bytes with the shortest encodings.
    pub(super) slots: [u64; Slot::COUNT],
    pub(super) vectors: [u128; Vector::COUNT],
    pub(super) flags: FlagRecord<u64>,
    pub rip: u64,
    pub(super) mxcsr: Mxcsr,
    /// What the lower half of a 256-bit instruction has raised, until the upper half is done.
    pub(super) deferred_exceptions: Exceptions,
    pub(super) x87: X87,
    width: Width,
    level: Level,
    selectors: [u16; 6],
    /// The bases of the entries of the global descriptor table that the thread has filled.
    tls_entries: [Option<u32>; 16],
}

impl Cpu {
    /// The state in which Linux starts a program.
    pub fn new(width: Width, level: Level) -> Self {
        Self {
            slots: [0; Slot::COUNT],
            vectors: [0; Vector::COUNT],
            flags: FlagRecord::explicit(Flags::empty()),
            rip: 0,
            mxcsr: Mxcsr::default(),
            deferred_exceptions: Exceptions::empty(),
            x87: X87::default(),
            width,
            level,
            selectors: match width {
                Width::Bits32 => [DATA, CODE_32, DATA, DATA, 0, 0],
                Width::Bits64 => [0, CODE_64, DATA, 0, 0, 0],
            },
            tls_entries: [None; 16],
        }
    }

    pub fn width(&self) -> Width {
        self.width
    }

    pub fn level(&self) -> Level {
        self.level
    }

    pub fn has_same_vectors_and_x87(&self, other: &Self) -> bool {
        self.vectors == other.vectors && self.x87 == other.x87
    }

    pub fn get(&self, register: Gpr) -> u64 {
        self[Slot::of(register)]
    }

    /// An i386 register keeps the low 32 bits.
    pub fn set(&mut self, register: Gpr, value: u64) {
        self[Slot::of(register)] = value & Size::of_pointer(self.width).mask();
    }

    pub fn rflags(&self) -> u64 {
        u64::from(self.flags.flags(Flags::ARITHMETIC).bits() | Flags::ALWAYS_SET) | self[Slot::CONTROL_FLAGS]
    }

    /// Sets the flags that user code may change.
    pub fn set_rflags(&mut self, value: u64) {
        let flags = Flags::from_bits_truncate(value as u32);
        self.flags = FlagRecord::explicit(flags & Flags::ARITHMETIC);
        self[Slot::CONTROL_FLAGS] = (flags & Flags::CONTROL).bits().into();
    }

    pub fn segment_base(&self, segment: Segment) -> u64 {
        self[segment.base()]
    }

    /// Only `fs` and `gs` have a base.
    pub fn set_segment_base(&mut self, segment: Segment, base: u64) {
        if segment.base() != Slot::ZERO {
            self[segment.base()] = base;
        }
    }

    pub fn selector(&self, segment: Segment) -> u16 {
        self.selectors[segment as usize]
    }

    /// Loads a segment register, and its base from the descriptor table.
    pub fn set_selector(&mut self, segment: Segment, selector: u16) -> Result<(), Fault> {
        let base = self.tls_entry(usize::from(selector >> 3)).unwrap_or(0);
        let allowed = match segment {
            Segment::Cs => selector == self.selector(Segment::Cs),
            Segment::Ss => selector == DATA,
            _ => selector < 4 || self.access_rights(selector) != 0,
        };
        if !allowed {
            return Err(Fault::Protection("the selector names no segment that this register may hold"));
        }
        if base != 0 && segment.base() == Slot::ZERO {
            return Err(Fault::Protection("a segment with a base is supported only in fs and gs"));
        }
        self.selectors[segment as usize] = selector;
        self.set_segment_base(segment, base.into());
        Ok(())
    }

    /// The base in a descriptor-table entry that `set_thread_area` filled.
    pub fn tls_entry(&self, index: usize) -> Option<u32> {
        self.tls_entries.get(index).copied().flatten()
    }

    /// Fills or empties an entry (below 16), and refreshes the segment registers that select it.
    pub fn set_tls_entry(&mut self, index: usize, base: Option<u32>) {
        self.tls_entries[index] = base;
        for segment in [Segment::Fs, Segment::Gs] {
            if usize::from(self.selector(segment) >> 3) == index {
                self.set_segment_base(segment, base.unwrap_or(0).into());
            }
        }
    }

    /// Gives x87, SSE and AVX the state in which a signal handler starts.
    pub fn reset_floating_point(&mut self) {
        self.x87 = X87::default();
        self.mxcsr = Mxcsr::default();
        self.vectors.fill(0);
    }

    /// Completes the `rdtsc` that stopped the run.
    pub fn finish_timestamp(&mut self, ticks: u64) {
        self.set(Gpr::Rax, ticks & Size::Dword.mask());
        self.set(Gpr::Rdx, ticks >> 32);
    }

    /// The attribute bits of the descriptor that `selector` names, or 0 if user code cannot see one.
    pub(super) fn access_rights(&self, selector: u16) -> u32 {
        const LOCAL_TABLE: u16 = 4;
        match selector | 3 {
            CODE_32 => 0x00cf_fb00,
            CODE_64 => 0x00af_fb00,
            DATA => 0x00cf_f300,
            _ if selector & LOCAL_TABLE == 0 && self.tls_entry(usize::from(selector >> 3)).is_some() => 0x00df_f300,
            _ => 0,
        }
    }

    #[inline]
    pub(super) fn has(&self, control: Flags) -> bool {
        self[Slot::CONTROL_FLAGS] & u64::from(control.bits()) != 0
    }

    #[inline]
    pub(super) fn value(&self, value: Value) -> u64 {
        self[value.slot].wrapping_add_signed(value.offset.into())
    }

    /// Writes a register as an instruction does: 32 bits clear the upper half, and fewer keep the rest.
    #[inline]
    pub(super) fn write_register(&mut self, size: Size, register: Slot, value: u64) {
        let kept = if size < Size::Dword { self[register] & !size.mask() } else { 0 };
        self[register] = kept | value & size.mask();
    }
}

impl Index<Slot> for Cpu {
    type Output = u64;

    #[inline]
    fn index(&self, slot: Slot) -> &u64 {
        &self.slots[slot.index()]
    }
}

impl IndexMut<Slot> for Cpu {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self.slots[slot.index()]
    }
}

impl Index<Vector> for Cpu {
    type Output = u128;

    #[inline]
    fn index(&self, vector: Vector) -> &u128 {
        &self.vectors[vector.index()]
    }
}

impl IndexMut<Vector> for Cpu {
    #[inline]
    fn index_mut(&mut self, vector: Vector) -> &mut u128 {
        &mut self.vectors[vector.index()]
    }
}
