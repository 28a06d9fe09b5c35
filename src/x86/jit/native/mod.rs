//! The compiler for x86-64 hosts, where most instructions compile to themselves.
//!
//! The guest's registers, flags, MXCSR and x87 stack are the host's own while compiled code runs. An instruction has
//! its [registers] renamed and its memory operand checked, and is encoded again. What the host would do differently,
//! or cannot do safely, goes back to the interpreter: compiled code never calls Rust.
//!
//! Guest code is never run as it is: only instructions that [`steps`] knows to be harmless are encoded. The only machine
//! code that comes in is this compiler's own, which the [cache](super::cache) has kept.

#![allow(unsafe_code)]

mod arena;
mod assembler;
mod emit;
mod frame;
mod links;
mod loops;
mod pointers;
mod registers;
mod steps;
mod traps;
mod uses;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use iced_x86::CpuidFeature;
use smallvec::SmallVec;

use super::limits::{Layout, Limits, Paging};
use super::region::{Node, Region};
use super::{Backend, InstallError, Next, Progress, RegionId, deserialise, liveness, serialise};
use crate::host_cache::reserve_in_huge_pages;
use crate::mem::{AddressSpace, PAGE_SHIFT, Width, page_floor};
use crate::x86::Cpu;
use crate::x86::blocks::Blocks;
use crate::x86::record::{Record, Unfinished};
use arena::Arena;
use assembler::MachineCode;
use emit::{Compiler, Emitted, FixedPage, Outgoing, Reason, WayOut};
use frame::{Frame, LIMITS, RETURNS, SIGNAL_STACK_BYTES, TARGETS, Target, UNKNOWN_TARGET};
use links::{Link, Links};
use registers::{BUDGET_SHIFT, Homes};

/// After a refused access the interpreter runs up to the next entry, which can take a tenth of the time of this many
/// compiled instructions. A region that is refused more often, `MOST_REFUSALS` times, is compiled again without guesses.
const REFUSAL_COST: u64 = 50_000;
const MOST_REFUSALS: u64 = 32;

const MAX_BUDGET: u64 = 1 << 40;

/// What it takes to remove a region.
#[derive(Default)]
struct Installed {
    entries: Vec<u64>,
    /// The target and the end of each of its links.
    links: Vec<(u64, u32)>,
    /// The number of its first way out.
    first_way_out: usize,
    /// If it guesses, the count of instructions up to which its refusals have been charged.
    charged_until: Option<u64>,
}

pub struct Native {
    /// The signal stack, the frame and its tables are at the head of this.
    limits: Limits,
    compiler: Compiler,
    links: Links,
    regions: Vec<Installed>,
    /// The ways out of all regions. Compiled code names one by its position.
    ways_out: Vec<WayOut>,
    /// The pages that regions access without a check, with their host addresses.
    fixed_pages: BTreeMap<u64, Vec<(FixedPage, u64, RegionId)>>,
    /// The entries of regions that guessed badly, and the instructions at which they did.
    misguessed: BTreeSet<u64>,
    /// The way out that the last refused access took.
    last_refusal: usize,
    /// The instructions that compiled code has run.
    instructions: u64,
    /// The first bit and the length of a page number, as `bextr` takes them.
    page_bits: i64,
}

impl Native {
    pub fn new(cpu: Cpu, space: &mut AddressSpace, layout: Layout, arena_bytes: usize, records: bool) -> Option<Self> {
        let mut limits = Limits::new(space, layout, SIGNAL_STACK_BYTES + LIMITS)?;
        let guest_base = if layout.paging == Paging::Translated { 0 } else { space.host_base().addr() as u64 };
        let frame = Frame::new(cpu, guest_base);
        // SAFETY: there is room for a frame at this page boundary, and a frame needs no drop.
        unsafe { frame_in(&mut limits).write(frame) };
        let mut native = Self {
            links: Links::new(Arena::new(arena_bytes).ok()?, targets_in(&mut limits)),
            limits,
            compiler: Compiler::new(layout, records),
            regions: Vec::new(),
            ways_out: Vec::new(),
            fixed_pages: BTreeMap::new(),
            misguessed: BTreeSet::new(),
            last_refusal: 0,
            instructions: 0,
            page_bits: (layout.pages.ilog2() << 8 | PAGE_SHIFT).into(),
        };
        native.forget_returns();
        Some(native)
    }

    #[inline]
    fn frame(&mut self) -> &mut Frame {
        // SAFETY: `new` wrote a frame there, and compiled code stores only valid values in its fields.
        unsafe { &mut *frame_in(&mut self.limits) }
    }

    /// Makes every return look its target up.
    fn forget_returns(&mut self) {
        let dispatch = self.frame().dispatch;
        bytemuck::cast_slice_mut(&mut self.limits.head()[SIGNAL_STACK_BYTES..][RETURNS..TARGETS]).fill(dispatch);
    }
}

impl Backend for Native {
    fn margin(&self) -> u64 {
        (emit::MAX_UNCHECKED + liveness::HORIZON) as u64
    }

    #[inline]
    fn cpu(&mut self) -> &mut Cpu {
        &mut self.frame().cpu
    }

    fn limits(&mut self) -> &mut Limits {
        &mut self.limits
    }

    fn supports_modes(&mut self) -> bool {
        // Each x87 instruction is handed back while an exception is unmasked, and i386 code may have little else.
        !self.frame().uses_x87 || self.cpu().width() == Width::Bits64 || self.cpu().x87.masks_all_exceptions()
    }

    fn serves(&self, address: u64) -> bool {
        self.links.code_at(address).is_some()
    }

    fn host_features(&self) -> String {
        format!("{:?}", CpuidFeature::values().filter(|&feature| steps::is_copied(feature)).collect::<Vec<_>>())
    }

    fn translate(&mut self, region: &Region, space: &mut AddressSpace) -> Option<Vec<u8>> {
        let has_misguessed = |node: &Node| self.misguessed.range(node.block.start..node.block.end).next().is_some();
        let may_guess = !region.nodes.iter().any(has_misguessed);
        serialise(&self.compiler.region(region, space, may_guess))
    }

    fn install(
        &mut self,
        translation: &[u8],
        _: &mut Blocks,
        space: &mut AddressSpace,
    ) -> Result<(RegionId, &[u64]), InstallError> {
        let (code, emitted): (MachineCode, Emitted) = deserialise(translation)?;
        if emitted.guesses && emitted.entries.iter().any(|(address, ..)| self.misguessed.contains(address)) {
            return Err(InstallError::Unsuitable);
        }
        let hosts = emitted.fixed_pages.iter().map(|fixed| fixed.host_address(space));
        let hosts: SmallVec<[u64; 8]> = hosts.collect::<Option<_>>().ok_or(InstallError::Unsuitable)?;
        let (id, first_way_out) = (RegionId(self.regions.len()), self.ways_out.len());
        let starts = self.links.arena.add(&code).ok_or(InstallError::Full)?;
        reserve_in_huge_pages(&mut self.ways_out, emitted.ways_out.len());
        for (way_out, end) in emitted.ways_out {
            *self.links.arena.constant_before(end.offset(starts)) = (self.ways_out.len() as u32).to_le_bytes();
            self.ways_out.push(way_out);
        }
        for (end, position) in emitted.host_addresses {
            let constant = self.links.arena.constant_before(end.offset(starts));
            *constant = (hosts[usize::from(position)] + u64::from_le_bytes(*constant)).to_le_bytes();
        }
        let charged_until = emitted.guesses.then_some(0);
        let mut installed = Installed { first_way_out, charged_until, ..Installed::default() };
        for (address, jump, call) in emitted.entries {
            let is_new = self.links.add_entry(address, jump.offset(starts), call.map(|call| call.offset(starts)));
            installed.entries.extend(is_new.then_some(address));
        }
        for Outgoing { target, is_call, end, unlinked } in emitted.outgoing {
            let link = Link { end: end.offset(starts), unlinked: unlinked.offset(starts), is_call };
            self.links.add_link(target, link);
            installed.links.push((target, link.end));
        }
        for (fixed, host) in emitted.fixed_pages.into_iter().zip(hosts) {
            self.fixed_pages.entry(fixed.page).or_default().push((fixed, host, id));
        }
        if emitted.may_trap {
            traps::expect_in(self.frame());
        }
        self.frame().uses_x87 |= emitted.uses_x87;
        Ok((id, &self.regions.push_mut(installed).entries))
    }

    fn uninstall(&mut self, id: RegionId) {
        let region = &mut self.regions[id.0];
        let (entries, links) = (std::mem::take(&mut region.entries), std::mem::take(&mut region.links));
        links.into_iter().for_each(|(target, end)| self.links.remove_link(target, end));
        if !entries.is_empty() {
            entries.into_iter().for_each(|entry| self.links.remove_entry(entry, targets_in(&mut self.limits)));
            self.forget_returns();
        }
    }

    fn restrict(&mut self, space: &mut AddressSpace, range: Range<u64>) {
        let mut broken = Vec::new();
        for (_, users) in self.fixed_pages.range_mut(page_floor(range.start)..range.end) {
            let has_changed = |&mut (fixed, host, _): &mut (FixedPage, u64, _)| fixed.host_address(space) != Some(host);
            broken.extend(users.extract_if(.., has_changed).map(|(.., id)| id));
        }
        broken.into_iter().for_each(|id| self.uninstall(id));
        self.limits.restrict(range);
    }

    /// Charges it to the region, and removes that if its guesses cost too much.
    fn note_lasting_refusal(&mut self) {
        let id = self.regions.partition_point(|region| region.first_way_out <= self.last_refusal) - 1;
        let region = &mut self.regions[id];
        let Some(charged_until) = &mut region.charged_until else { return };
        *charged_until = self.instructions.max(*charged_until) + REFUSAL_COST;
        if *charged_until > self.instructions + MOST_REFUSALS * REFUSAL_COST {
            self.misguessed.extend(region.entries.iter().chain([&self.ways_out[self.last_refusal].rip]));
            self.uninstall(RegionId(id));
        }
    }

    fn run(&mut self, _: &mut AddressSpace, budget: u64, mut record: Option<&mut Record>) -> Option<Progress> {
        let rip = self.cpu().rip;
        let (code, budget) = (self.links.code_at(rip)?, budget.min(MAX_BUDGET) as i64);
        let room = record.as_mut().map(|record| record.room_for((budget as usize + emit::MAX_UNCHECKED) as u64));
        let room = room.map_or(0, |room| room.as_mut_ptr().expose_provenance());
        assert_eq!(room != 0, self.compiler.records, "code that records needs a record");
        self.frame().record_end = room;
        self.frame().prepare();
        // SAFETY: the frame is in its place and prepared, and the code is an entry. The caller has brought the limits
        // and the fixed pages up to date, and lends us the space, so nothing else uses guest memory meanwhile. The
        // record has room for all the instructions that the code can pay for.
        let left = unsafe { frame::enter(frame_in(&mut self.limits), code, budget << BUDGET_SHIFT | self.page_bits) };
        let scratch = self.frame().scratch;
        let way_out = if left.exit == UNKNOWN_TARGET {
            self.links.publish(scratch, targets_in(&mut self.limits));
            WayOut {
                rip: scratch,
                refund: 0,
                unfinished: Unfinished::default(),
                homes: Homes::USUAL,
                reason: Reason::Unlinked,
            }
        } else {
            self.ways_out[left.exit as usize]
        };
        self.frame().collect(way_out.homes);
        self.cpu().rip = way_out.rip;
        if let Some(record) = record {
            record.add_compiled((self.frame().record_end - room) / size_of::<u64>(), way_out.unfinished);
        }
        let instructions = (budget - (left.budget >> BUDGET_SHIFT)) as u64 - u64::from(way_out.refund);
        self.instructions += instructions;
        let next = match way_out.reason {
            Reason::Unlinked => Next::Anywhere,
            Reason::BudgetSpent => Next::InterpretRest,
            Reason::HandedBack => Next::InterpretOne { refused: None },
            Reason::Refused { base, offset } => {
                self.last_refusal = left.exit as usize;
                let pointer = base.map_or(scratch, |base| self.cpu()[base]);
                Next::InterpretOne { refused: Some(pointer.wrapping_add_signed(offset.into())) }
            }
        };
        Some(Progress { instructions, next })
    }
}

#[inline]
fn frame_in(limits: &mut Limits) -> *mut Frame {
    limits.as_mut_ptr().wrapping_add(SIGNAL_STACK_BYTES).cast()
}

fn targets_in(limits: &mut Limits) -> &mut [[Target; 2]] {
    bytemuck::cast_slice_mut(&mut limits.head()[SIGNAL_STACK_BYTES..][TARGETS..])
}
