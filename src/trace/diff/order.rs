//! Follows what depends on the order in which threads do their atomics. Two correct runs may differ in all of that.
//!
//! What an atomic returns is *unordered*, and so is whatever is computed from it, in registers and in memory. A word
//! that integer sums, minima and the like update is unordered only until the next barrier, or in global memory until
//! its launch ends. On Kepler an atomic on shared memory is a loop that takes a lock, and how often it goes round is
//! unordered too.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::opcode::Opcode;
use crate::observe::*;
use crate::trace::operands::predicates_read;
use crate::trace::{Launch, each_lane};

/// How much of an instruction every correct run has alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fixed {
    All,
    /// Its PC and its masks.
    Masks,
    /// Its PC and its active lanes.
    Path,
    /// Nothing, though later instructions of the warp may be.
    Nothing,
    /// Nothing more of this warp: its path is unordered.
    NothingMore,
}

/// How long a word of memory stays unordered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    UntilAllHaveUpdated,
    UntilOverwritten,
}

/// Marks by the address of a word, divided by four.
type Marks = BTreeMap<u64, Mark>;

#[derive(Default)]
pub struct Order {
    global: Marks,
    /// The words that each running launch has marked until it ends.
    updated: FxHashMap<u64, Vec<u64>>,
    /// By launch and block. Only those that have met something unordered are here.
    blocks: FxHashMap<(u64, u64), Block>,
}

#[derive(Default)]
struct Block {
    shared: Marks,
    /// Whether an unordered predicate has gone into a barrier's vote.
    has_voted: bool,
    warps: FxHashMap<u8, Warp>,
}

/// Each mask has the lanes in which something is unordered.
#[derive(Default)]
struct Warp {
    registers: FxHashMap<u8, u32>,
    predicates: [u32; 8],
    flags: u32,
    local: FxHashMap<u64, u32>,
    is_astray: bool,
    /// Whether it has ever taken a lock. After `atomicCAS` the compiler's code backs off by the clock.
    has_locked: bool,
    /// The lanes that have tried for a lock and have yet to reconverge, and how deep each has nested since.
    locking: u32,
    depths: [i32; 32],
    /// Whether only commutative operations have been done to the word that the lock is for.
    update_commutes: bool,
}

impl Order {
    /// Takes the next event other than a warp instruction.
    pub fn follow(&mut self, event: &Event) {
        match *event {
            Event::BarrierRelease(BarrierRelease { launch, block, .. }) => {
                let shared = self.blocks.get_mut(&(launch, block)).map(|block| &mut block.shared);
                shared.into_iter().for_each(|marks| marks.retain(|_, mark| *mark == Mark::UntilOverwritten));
            }
            Event::BlockEnd(BlockEvent { launch, block, .. }) => drop(self.blocks.remove(&(launch, block))),
            Event::LaunchEnd(ref end) => {
                for word in self.updated.remove(&end.launch).unwrap_or_default() {
                    self.global.extract_if(word..=word, |_, mark| *mark == Mark::UntilAllHaveUpdated).for_each(drop);
                }
            }
            Event::Fill(Fill { address, bytes, source, .. }) => {
                let words = |start: u64| start / 4..start.saturating_add(bytes).div_ceil(4);
                let copied = source.into_iter().flat_map(|source| {
                    self.global.range(words(source)).map(move |(word, _)| word - source / 4 + address / 4)
                });
                let copied = Vec::from_iter(copied.map(|word| (word, Mark::UntilOverwritten)));
                self.global.extract_if(words(address), |_, _| true).for_each(drop);
                self.global.extend(copied);
            }
            _ => {}
        }
    }

    /// Takes the next warp instruction.
    pub fn judge(&mut self, instruction: &GpuInstruction, launch: &Launch) -> Fixed {
        let key = (instruction.warp.launch, instruction.warp.block);
        let may_start = |effects: &Effects| {
            effects.accesses.iter().chain(&effects.texels).any(|access| {
                access.operation == MemoryOperation::Atomic
                    || access.space == MemorySpace::Global && marked(&self.global, access) != 0
            })
        };
        let takes_lock = || launch.disassembly(instruction.pc).contains("LDSLK");
        if !self.blocks.contains_key(&key) && !instruction.effects.as_deref().map_or_else(takes_lock, may_start) {
            return Fixed::All;
        }
        let Some(listed) = launch.start.kernel.at(instruction.pc) else { return Fixed::All };
        let Block { shared, has_voted, warps } = self.blocks.entry(key).or_default();
        let (warp, opcode) = (warps.entry(instruction.warp.warp).or_default(), Opcode::of(&listed.text));
        let guard =
            opcode.guard().and_then(|guard| warp.predicates.get(usize::from(guard))).unwrap_or(&0) & instruction.active;
        let mut unordered = guard;
        if let Some(effects) = instruction.effects.as_deref() {
            let updated = self.updated.entry(key.0).or_default();
            let memory = Memory { global: &mut self.global, updated, shared, has_voted };
            unordered = Step { instruction, effects, listed, opcode, guard }.take(warp, memory);
        }
        let was_locking = warp.follow_lock(instruction, opcode);
        warp.is_astray |= opcode.is_branch() && unordered != 0 || opcode.synchronises() && guard != 0;
        match () {
            () if warp.is_astray => Fixed::NothingMore,
            () if was_locking => Fixed::Nothing,
            () if guard != 0 => Fixed::Path,
            () if unordered != 0 => Fixed::Masks,
            () => Fixed::All,
        }
    }
}

impl Warp {
    /// Tells whether an instruction lies between a first try for a lock and the reconvergence after it.
    fn follow_lock(&mut self, instruction: &GpuInstruction, opcode: Opcode) -> bool {
        let was_locking = self.locking & instruction.active != 0;
        for lane in each_lane(self.locking & instruction.executed) {
            self.depths[lane] = self.depths[lane].saturating_add(opcode.nesting());
            if self.depths[lane] < 0 || opcode.is(&["EXIT"]) {
                self.locking &= !(1 << lane);
            }
        }
        if opcode.is(&["LDSLK"]) {
            each_lane(instruction.active & !self.locking).for_each(|lane| self.depths[lane] = 0);
            (self.locking, self.has_locked) = (self.locking | instruction.active, true);
        }
        was_locking
    }
}

/// The marks of all that a warp shares with others.
struct Memory<'a> {
    global: &'a mut Marks,
    updated: &'a mut Vec<u64>,
    shared: &'a mut Marks,
    has_voted: &'a mut bool,
}

/// One instruction, with the lanes in which its guard is unordered.
struct Step<'a> {
    instruction: &'a GpuInstruction,
    effects: &'a Effects,
    listed: &'a ListedInstruction,
    opcode: Opcode<'a>,
    guard: u32,
}

impl Step<'_> {
    /// Marks what the instruction writes. Returns the lanes in which anything about it is unordered.
    fn take(&self, warp: &mut Warp, memory: Memory) -> u32 {
        let Self { effects, opcode, .. } = *self;
        let lanes = self.instruction.executed | self.guard;
        let registers =
            Vec::from_iter(self.listed.reads.iter().map(|read| warp.registers.get(read).unwrap_or(&0) & lanes));
        let predicates = predicates_read(&self.listed.text, effects).into_iter();
        let predicates = predicates.filter_map(|read| warp.predicates.get(usize::from(read)).copied());
        let inputs = registers.iter().copied().chain(predicates).fold(self.guard, |all, input| all | input);
        let inputs =
            lanes & if warp.is_astray { !0 } else { inputs | if opcode.reads_flags() { warp.flags } else { 0 } };

        // Under a lock the old value is one unordered operand, and the update commutes only if there is no other.
        let (takes_lock, frees_lock) = (opcode.is(&["LDSLK"]), opcode.is(&["STSCUL"]));
        let has_one_operand = registers.iter().filter(|&&lanes| lanes != 0).count() <= 1;
        warp.update_commutes = match inputs {
            _ if takes_lock => inputs == 0,
            0 => warp.update_commutes && !(frees_lock && lanes != 0),
            _ => warp.update_commutes && has_one_operand && (frees_lock || opcode.commutes()) && !warp.is_astray,
        };

        let mut results = if warp.has_locked && self.listed.text.contains("SR_CLOCK") { lanes } else { inputs };
        for access in effects.accesses.iter().chain(&effects.texels) {
            let marks = match access.space {
                MemorySpace::Global => &mut *memory.global,
                MemorySpace::Shared => &mut *memory.shared,
                MemorySpace::Local => {
                    results |= follow_local(&mut warp.local, access, inputs);
                    continue;
                }
                MemorySpace::Constant => continue,
            };
            match access.operation {
                MemoryOperation::Load => results |= marked(marks, access),
                MemoryOperation::Store => store(marks, access, inputs),
                MemoryOperation::Atomic if takes_lock => results = lanes,
                MemoryOperation::Atomic => {
                    let commutes = if frees_lock { warp.update_commutes } else { opcode.commutes() && inputs == 0 };
                    let mark = if commutes { Mark::UntilAllHaveUpdated } else { Mark::UntilOverwritten };
                    for word in each_lane(access.mask).flat_map(|lane| words(access, lane)) {
                        if access.space == MemorySpace::Global && !marks.contains_key(&word) {
                            memory.updated.push(word);
                        }
                        marks.entry(word).and_modify(|old| *old = mark.max(*old)).or_insert(mark);
                    }
                    results |= if effects.registers.is_empty() { 0 } else { lanes };
                }
            }
        }
        *memory.has_voted |= opcode.is(&["BAR"]) && inputs != 0;
        if results != 0 && opcode.crosses_lanes() || *memory.has_voted && opcode.is(&["B2R"]) {
            results = lanes;
        }

        let write = |mask: &mut u32, unordered: u32| *mask = *mask & !lanes | unordered;
        self.listed.writes.iter().for_each(|&register| write(warp.registers.entry(register).or_default(), results));
        for written in &effects.predicates {
            // Every lane gets its lock in the end.
            let unordered = if takes_lock || frees_lock { 0 } else { results };
            warp.predicates.get_mut(usize::from(written.predicate)).into_iter().for_each(|mask| write(mask, unordered));
        }
        if opcode.writes_flags() {
            write(&mut warp.flags, results);
        }
        results
    }
}

fn words(access: &MemoryAccess, lane: usize) -> impl Iterator<Item = u64> {
    (access.addresses[lane] / 4..).take(usize::from(access.bytes).div_ceil(4))
}

/// The lanes that reach a marked word.
fn marked(marks: &Marks, access: &MemoryAccess) -> u32 {
    let lanes = each_lane(if marks.is_empty() { 0 } else { access.mask });
    lanes.filter(|&lane| words(access, lane).any(|word| marks.contains_key(&word))).fold(0, |all, lane| all | 1 << lane)
}

fn store(marks: &mut Marks, access: &MemoryAccess, unordered: u32) {
    for lane in each_lane(access.mask) {
        if unordered >> lane & 1 != 0 {
            marks.extend(words(access, lane).map(|word| (word, Mark::UntilOverwritten)));
        } else if access.bytes >= 4 {
            words(access, lane).for_each(|word| _ = marks.remove(&word));
        }
    }
}

/// Returns the lanes that load something unordered.
fn follow_local(local: &mut FxHashMap<u64, u32>, access: &MemoryAccess, unordered: u32) -> u32 {
    let mut loaded = 0;
    for lane in each_lane(access.mask) {
        for word in words(access, lane) {
            let (mask, bit) = (local.entry(word).or_default(), 1 << lane);
            match access.operation {
                MemoryOperation::Store if access.bytes >= 4 => *mask = *mask & !bit | unordered & bit,
                MemoryOperation::Store => *mask |= unordered & bit,
                _ => loaded |= *mask & bit,
            }
        }
    }
    loaded
}
