//! The compiler for hosts other than x86-64, with Cranelift.
//!
//! A [`Region`] becomes one host function, which is entered with the guest address to start at. A guest call is a host
//! call and a guest return a host return, so the host predicts them; other jumps between regions are tail calls through
//! one table. For x87 and for rare operations, the code calls the interpreter.
//!
//! It runs only what its own compiler has made for its own layout, now or [earlier](super::cache), and keeps alive what
//! that code points to.

#![allow(unsafe_code)]

mod arena;
mod callbacks;
mod compiler;
mod emit;
mod flow;

use std::ptr;

use arena::Arena;
use callbacks::Callback;
use compiler::Compiler;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::limits::{Layout, Limits};
use super::region::Region;
use super::{Backend, InstallError, Next, Progress, RegionId, deserialise, liveness, serialise};
use crate::mem::{AddressSpace, PAGE_SIZE};
use crate::x86::blocks::Blocks;
use crate::x86::flags::FlagRecord;
use crate::x86::ir::Op;
use crate::x86::lift::MAX_BLOCK;
use crate::x86::{Cpu, Record};

/// These bits of a guest address locate its slot in the jump table, which holds an offset in the arena. Offset 0 is
/// the dispatcher, which looks the address up; a region that is entered at an address not its own also goes there.
pub const JUMP_SLOT_MASK: usize = 0x1f_fffc;

/// A guest call takes this much from the budget and gives it back on return, which bounds the depth of the host's
/// stack.
pub const CALL_DEPOSIT: i64 = 256;
const MAX_BUDGET: u64 = 512 * CALL_DEPOSIT as u64;

/// Where the jump table and the limits are, counted from the frame.
pub const JUMP_TABLE: usize = size_of::<Frame>().next_multiple_of(PAGE_SIZE as usize);
pub const LIMITS: usize = JUMP_TABLE + JUMP_SLOT_MASK + size_of::<u32>();

/// The value of [`Frame::handed_back`] and [`Frame::refused`] when nothing was.
const NOTHING: u64 = u64::MAX;

/// The start of the memory that compiled code reaches through one register. The tables follow.
#[repr(C)]
pub struct Frame {
    pub cpu: Cpu,
    /// The address of an instruction that the interpreter must take.
    pub handed_back: u64,
    /// The address that it was refused.
    pub refused: u64,
    /// The argument of [`Callback::UpdateFlags`].
    pub later_flags: FlagRecord<u64>,
    /// The host address of guest address 0.
    pub guest_base: *mut u8,
    /// The address of each [`Callback`].
    pub callbacks: [*const (); Callback::COUNT],
    /// The host address that the jump table's offsets count from.
    pub code_base: *const u8,
    space: *mut AddressSpace,
    entries: *const FxHashMap<u64, u32>,
}

impl Frame {
    #[inline]
    fn cpu_and_space(&mut self) -> (&mut Cpu, &mut AddressSpace) {
        // SAFETY: only compiled code passes frames around, and `run` has set the pointer from a reference that it does
        // not use meanwhile.
        (&mut self.cpu, unsafe { &mut *self.space })
    }
}

/// The code of a region.
#[derive(Serialize, Deserialize)]
pub struct Translation {
    #[serde(with = "serde_bytes")]
    code: Vec<u8>,
    entries: Vec<u64>,
    /// The operations that the code gives to callbacks, each by the address of its block and its position there.
    ops: Vec<(u64, u16)>,
    /// The offset of each pointer to one of those, and which one it is.
    pointers: Vec<(u32, u32)>,
}

pub struct Portable {
    compiler: Compiler,
    /// The frame and the jump table are at the head of this.
    limits: Limits,
    arena: Arena,
    /// The arena offset of [`Compiler::gate`].
    gate: u32,
    /// The arena offset of the region that serves each guest address.
    entries: FxHashMap<u64, u32>,
    /// The addresses that each region serves.
    regions: Vec<Vec<u64>>,
    /// Compiled code points into these.
    retained: Vec<Vec<Op>>,
}

impl Portable {
    /// `None` if Cranelift does not support the host, or there is too little memory.
    pub fn new(cpu: Cpu, space: &mut AddressSpace, layout: Layout, arena_bytes: usize) -> Option<Self> {
        let (mut compiler, mut arena) = (Compiler::new(layout)?, Arena::new(arena_bytes).ok()?);
        arena.add(&compiler.dispatcher()?).ok()?;
        let gate = arena.add(&compiler.gate()?).ok()?;
        let mut limits = Limits::new(space, layout, LIMITS)?;
        let frame = Frame {
            later_flags: cpu.flags,
            cpu,
            handed_back: NOTHING,
            refused: NOTHING,
            guest_base: space.host_base(),
            callbacks: Callback::addresses(),
            space: ptr::null_mut(),
            entries: ptr::null(),
            code_base: arena.base(),
        };
        // SAFETY: the head is page-aligned and larger than a frame, which needs no drop.
        unsafe { limits.as_mut_ptr().cast::<Frame>().write(frame) };
        let (entries, regions, retained) = Default::default();
        Some(Self { compiler, limits, arena, gate, entries, regions, retained })
    }

    #[inline]
    fn frame(&mut self) -> &mut Frame {
        // SAFETY: `new` wrote a frame there, and compiled code stores only valid values in its fields.
        unsafe { &mut *self.limits.as_mut_ptr().cast() }
    }

    fn jump_slot(&mut self, address: u64) -> &mut u32 {
        let table = bytemuck::cast_slice_mut(&mut self.limits.head()[JUMP_TABLE..]);
        &mut table[(address as usize & JUMP_SLOT_MASK) / size_of::<u32>()]
    }
}

impl Backend for Portable {
    #[inline]
    fn cpu(&mut self) -> &mut Cpu {
        &mut self.frame().cpu
    }

    fn limits(&mut self) -> &mut Limits {
        &mut self.limits
    }

    fn margin(&self) -> u64 {
        (flow::MAX_UNCHECKED + MAX_BLOCK + liveness::HORIZON) as u64
    }

    fn supports_modes(&mut self) -> bool {
        self.cpu().mxcsr.unmasked().is_empty()
    }

    fn serves(&self, address: u64) -> bool {
        self.entries.contains_key(&address)
    }

    fn host_features(&self) -> String {
        self.compiler.host_features()
    }

    fn translate(&mut self, region: &Region, _: &mut AddressSpace) -> Option<Vec<u8>> {
        serialise(&self.compiler.region(region)?)
    }

    fn install(
        &mut self,
        translation: &[u8],
        blocks: &mut Blocks,
        space: &mut AddressSpace,
    ) -> Result<(RegionId, &[u64]), InstallError> {
        let Translation { mut code, mut entries, ops, pointers } = deserialise(translation)?;
        let ops = ops.into_iter().map(|(start, position)| {
            let number = blocks.find_or_lift(space, start).ok()?;
            blocks.block(number).ops.get(usize::from(position)).copied()
        });
        let ops: Vec<_> = ops.collect::<Option<_>>().ok_or(InstallError::Unsuitable)?;
        for (offset, op) in pointers {
            let pointer = ptr::from_ref(&ops[op as usize]).expose_provenance().to_ne_bytes();
            code[offset as usize..][..pointer.len()].copy_from_slice(&pointer);
        }
        let offset = self.arena.add(&code).map_err(|_| InstallError::Full)?;
        // An earlier region grew from a hotter block, and keeps the entries that it has.
        entries.retain(|&start| !self.serves(start));
        for &entry in &entries {
            self.entries.insert(entry, offset);
            *self.jump_slot(entry) = offset;
        }
        self.retained.push(ops);
        Ok((RegionId(self.regions.len()), self.regions.push_mut(entries)))
    }

    /// Regions reach each other only through the jump table, so this is all that it takes.
    fn uninstall(&mut self, region: RegionId) {
        for entry in std::mem::take(&mut self.regions[region.0]) {
            self.entries.remove(&entry);
            *self.jump_slot(entry) = 0;
        }
    }

    fn run(&mut self, space: &mut AddressSpace, budget: u64, _: Option<&mut Record>) -> Option<Progress> {
        type Gate = unsafe extern "C" fn(*mut Frame, i64, *const u8) -> i64;
        let rip = self.cpu().rip;
        let offset = *self.entries.get(&rip)?;
        let (budget, entries) = (budget.min(MAX_BUDGET) as i64, &raw const self.entries);
        (self.frame().space, self.frame().entries) = (space, entries);
        let [gate, code] = [self.gate, offset].map(|offset| self.arena.base().wrapping_add(offset as usize));
        // SAFETY: the gate takes these arguments. Compiled code touches only the frame, its tables, and guest memory
        // within the limits, which are up to date. Nothing else uses the frame or the space meanwhile.
        let left =
            unsafe { std::mem::transmute::<*const u8, Gate>(gate)(self.limits.as_mut_ptr().cast(), budget, code) };
        let frame = self.frame();
        let take = |field: &mut u64| Some(std::mem::replace(field, NOTHING)).filter(|&value| value != NOTHING);
        let next = take(&mut frame.handed_back).map_or(Next::Anywhere, |rip| {
            frame.cpu.rip = rip;
            Next::InterpretOne { refused: take(&mut frame.refused) }
        });
        Some(Progress { instructions: (budget - left) as u64, next })
    }
}
