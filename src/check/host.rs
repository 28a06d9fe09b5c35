//! Follows pointers through the host's code, from `cudaMalloc` to a launch.
//!
//! A pointer's value usually tells which allocation it is for. It does not when an allocation starts where another
//! ends, or where a freed one lay. After such an allocation, the thread's x86 instructions are watched for a while, to
//! see which arguments come from the new pointer. This taint tracking is slow, so a run has a limited budget for it.

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use rustc_hash::{FxHashMap, FxHashSet};

use super::allocations::{AllocationId, Allocations};
use crate::clock::SimTime;
use crate::observe::{Argument, X86Access, X86Instruction};
use crate::trace::decode_x86;

/// The instructions that are watched after an allocation that takes a freed one's addresses.
const AFTER_REUSE: u64 = 2_000_000;
/// The same after an allocation that is adjacent to another. That is common, and the kernel's accesses usually show
/// which of the two a pointer is for.
const AFTER_NEIGHBOUR: u64 = 50_000;
/// The instructions that a run may watch. Half of them are kept for reused addresses.
const CREDIT: u64 = 2 * AFTER_REUSE;
/// If the driver writes more bytes than this at once, the watch ends.
const MAX_DRIVER_BYTES: u64 = 64 << 10;

/// The four-byte slots of the widest register.
const SLOTS: usize = 16;
/// 16 general registers, 32 vector registers, and one entry for all others.
const REGISTERS: usize = 49;

/// Where a value came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Taint {
    /// Certainly not from a pointer that was given during the watch.
    #[default]
    Old,
    /// From the pointer to this allocation, by copies and additions.
    From(AllocationId),
    Unknown,
}

/// What the watch found out about an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provenance {
    For(AllocationId),
    /// It is not for the allocation that it points into.
    Elsewhere,
}

pub(super) struct HostPointers {
    watch: Option<Watch>,
    credit: u64,
    factory: InstructionInfoFactory,
    /// By address space and the time of the call: offsets in the parameter block, and what the words there are.
    arguments: FxHashMap<(u32, u64), Vec<(u32, Provenance)>>,
}

/// An unbroken stretch of one thread's instructions.
struct Watch {
    space: u32,
    thread: u32,
    left: u64,
    /// The allocations whose pointers have been followed from the start.
    given: FxHashSet<AllocationId>,
    registers: [[Taint; SLOTS]; REGISTERS],
    /// By the address of the slot. A slot with no entry holds a value from before the watch.
    memory: FxHashMap<u64, Taint>,
}

impl Default for HostPointers {
    fn default() -> Self {
        Self { watch: None, credit: CREDIT, factory: InstructionInfoFactory::new(), arguments: Default::default() }
    }
}

impl HostPointers {
    pub fn is_watching(&self) -> bool {
        self.watch.is_some()
    }

    /// Notes that `thread` has been given the pointer to an allocation, at `location`.
    pub fn pointer_given(&mut self, thread: u32, location: u64, id: AllocationId, allocations: &Allocations) {
        let (space, range) = (allocations[id].allocation.space, allocations[id].range());
        let wanted = if allocations[id].reuses_addresses() {
            AFTER_REUSE.min(self.credit)
        } else if allocations.ending_at(space, range.start).or(allocations.starting_at(space, range.end)).is_some() {
            AFTER_NEIGHBOUR.min(self.credit.saturating_sub(AFTER_REUSE))
        } else {
            0
        };
        self.watch.take_if(|watch| (watch.space, watch.thread) != (space, thread));
        if self.watch.is_none() && wanted > 0 {
            let (given, memory, registers) = (Default::default(), Default::default(), [[Taint::Old; _]; _]);
            self.watch = Some(Watch { space, thread, left: 0, given, registers, memory });
        }
        if let Some(watch) = &mut self.watch {
            watch.left = watch.left.max(wanted);
            watch.given.insert(id);
            watch.store(location, 4, &[Taint::From(id); SLOTS]);
        }
    }

    /// Notes that the driver has written to the host's memory. It may have put a copy of any pointer there.
    pub fn driver_wrote(&mut self, space: u32, range: std::ops::Range<u64>) {
        self.watch.take_if(|_| range.end - range.start > MAX_DRIVER_BYTES);
        if let Some(watch) = self.watch.as_mut().filter(|watch| watch.space == space) {
            watch.memory.extend((range.start & !3..range.end).step_by(4).map(|slot| (slot, Taint::Unknown)));
        }
    }

    pub fn instruction(&mut self, executed: &X86Instruction, allocations: &Allocations) {
        self.watch.take_if(|watch| watch.left == 0 || watch.thread != executed.thread);
        let Some(watch) = &mut self.watch else { return };
        (watch.left, self.credit) = (watch.left - 1, self.credit.saturating_sub(1));
        let instruction = decode_x86(executed);
        if is_copy(&instruction) {
            watch.copy(&instruction, &executed.accesses, allocations);
        } else {
            watch.compute(&instruction, &mut self.factory, &executed.accesses, allocations);
        }
    }

    /// Looks at an argument as the driver copies it.
    pub fn argument(&mut self, space: u32, passed: SimTime, argument: &Argument, allocations: &Allocations) {
        let Some(watch) = self.watch.as_ref().filter(|watch| watch.space == space) else { return };
        for offset in (0..argument.bytes.len() / 4).map(|slot| 4 * slot) {
            let mark = watch.load(argument.location + offset as u64, 4, allocations)[0];
            // The kernel's code knows how wide its pointers are, and asks only about their low words.
            let rest = &argument.bytes[offset..];
            let wide = rest.first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
            let narrow = rest.first_chunk().map(|bytes| u32::from_le_bytes(*bytes).into());
            let mut values = wide.into_iter().chain(narrow);
            let found = values.find_map(|value| watch.provenance(mark, value, allocations));
            if let Some(found) = found.or(matches!(mark, Taint::From(_)).then_some(Provenance::Elsewhere)) {
                self.arguments
                    .entry((space, passed.picos()))
                    .or_default()
                    .push((argument.offset + offset as u32, found));
            }
        }
    }

    /// What is known of a launch's arguments, by their offsets in the parameter block.
    pub fn launch(&self, space: u32, passed: Option<SimTime>) -> Vec<(u32, Provenance)> {
        passed.and_then(|passed| self.arguments.get(&(space, passed.picos()))).cloned().unwrap_or_default()
    }
}

impl Watch {
    fn provenance(&self, mark: Taint, value: u64, allocations: &Allocations) -> Option<Provenance> {
        match mark {
            Taint::Unknown => None,
            Taint::From(id) => allocations[id].spans(value).then_some(Provenance::For(id)),
            Taint::Old => {
                let here = allocations.at(self.space, value).filter(|id| self.given.contains(id))?;
                let owner = allocations.predecessor(here, value);
                Some(owner.or(allocations.ending_at(self.space, value)).map_or(Provenance::Elsewhere, Provenance::For))
            }
        }
    }

    fn copy(&mut self, instruction: &Instruction, accesses: &[X86Access], allocations: &Allocations) {
        let register = |operand: u32| {
            (operand < instruction.op_count() && instruction.op_kind(operand) == OpKind::Register)
                .then(|| instruction.op_register(operand))
        };
        let is_push = instruction.mnemonic() == Mnemonic::Push;
        let source = register(u32::from(!is_push)).and_then(index_of);
        let mut marks = source.map_or([Taint::Old; SLOTS], |index| self.registers[index]);
        for access in accesses {
            match access.write {
                true => self.store(access.address, access.bytes, &marks),
                false => marks = self.load(access.address, access.bytes, allocations),
            }
        }
        if let Some(target) = register(0).filter(|_| !is_push)
            && let Some(index) = index_of(target)
        {
            marks[if target.is_gpr() { 1 } else { SLOTS }..].fill(Taint::Old);
            self.registers[index] = marks;
        }
    }

    fn compute(
        &mut self,
        instruction: &Instruction,
        factory: &mut InstructionInfoFactory,
        accesses: &[X86Access],
        allocations: &Allocations,
    ) {
        use Mnemonic::*;
        let used = factory.info(instruction).used_registers();
        let mut adds = matches!(instruction.mnemonic(), Add | Lea | Inc | Dec)
            || (instruction.mnemonic() == Sub && instruction.try_immediate(1).is_ok());
        let mut result = Taint::Old;
        let mut merge = |marks: &[Taint], adds: bool| {
            for &mark in marks.iter().filter(|&&mark| mark != Taint::Old) {
                result = if adds && result == Taint::Old { mark } else { Taint::Unknown };
            }
        };
        for access in accesses.iter().filter(|access| !access.write) {
            // The high word of a pointer that the driver wrote is unknown, and says nothing.
            let marks = self.load(access.address, access.bytes, allocations);
            merge(&marks[..if adds { 1 } else { SLOTS }], adds);
        }
        for used in used {
            let (register, index) = (used.register(), index_of(used.register()));
            let is_replaced = used.access() == OpAccess::Write && register.size() >= 4 && index != Some(REGISTERS - 1);
            if let Some(index) = index.filter(|_| !is_replaced) {
                // What is loaded through a pointer is not that pointer.
                let addresses = [instruction.memory_base(), instruction.memory_index()].contains(&register);
                adds &= accesses.is_empty() || !addresses || self.registers[index][0] == Taint::Old;
                merge(&self.registers[index], adds);
            }
        }
        let (mut general, spread) = ([Taint::Old; SLOTS], if result == Taint::Old { result } else { Taint::Unknown });
        general[0] = result;
        for used in used.iter().filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)) {
            if let Some(index) = index_of(used.register()) {
                self.registers[index] = if used.register().is_gpr() { general } else { [spread; SLOTS] };
            }
        }
        for access in accesses.iter().filter(|access| access.write) {
            self.store(access.address, access.bytes, &if adds { general } else { [spread; SLOTS] });
        }
    }

    fn load(&self, address: u64, bytes: u32, allocations: &Allocations) -> [Taint; SLOTS] {
        // Kernels write to managed and pinned memory unseen.
        if allocations.at(self.space, address).is_some_and(|id| !allocations[id].freed) {
            return [Taint::Unknown; SLOTS];
        }
        let mut marks = [Taint::Old; SLOTS];
        for (index, slot) in slots(address, bytes).enumerate() {
            match self.memory.get(&slot) {
                Some(&mark) if is_whole(address, bytes) => marks[index] = mark,
                Some(_) => return [Taint::Unknown; SLOTS],
                None => {}
            }
        }
        marks
    }

    fn store(&mut self, address: u64, bytes: u32, marks: &[Taint; SLOTS]) {
        for (index, slot) in slots(address, bytes).enumerate() {
            let is_old = || *marks == [Taint::Old; SLOTS] && !self.memory.contains_key(&slot);
            match if is_whole(address, bytes) {
                marks[index]
            } else if is_old() {
                Taint::Old
            } else {
                Taint::Unknown
            } {
                Taint::Old => self.memory.remove(&slot),
                mark => self.memory.insert(slot, mark),
            };
        }
    }
}

/// The slots that an access touches.
fn slots(address: u64, bytes: u32) -> impl Iterator<Item = u64> {
    (address & !3..address.saturating_add(bytes.into())).step_by(4)
}

/// Whether an access is made of whole slots, and fits in a register.
fn is_whole(address: u64, bytes: u32) -> bool {
    address.is_multiple_of(4) && bytes.is_multiple_of(4) && bytes as usize <= 4 * SLOTS
}

/// Where a register's marks are kept. The stack pointer and the segments have none.
fn index_of(register: Register) -> Option<usize> {
    match register.full_register() {
        Register::RSP => None,
        full if full.is_segment_register() || full.is_ip() => None,
        full if full.is_gpr() => Some(full.number() % 16),
        full if full.is_vector_register() => Some(16 + full.number()),
        _ => Some(REGISTERS - 1),
    }
}

/// Whether an instruction replaces its whole destination with its source, slot by slot.
fn is_copy(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let mut operands = 0..instruction.op_count();
    let is_narrow = |operand| {
        instruction.op_kind(operand) == OpKind::Register
            && (instruction.op_register(operand).size() < 4 || instruction.op_register(operand).is_mm())
    };
    let copies = match instruction.mnemonic() {
        Mov | Push | Pop | Movsb | Movsq | Movd | Movq | Movups | Movaps | Movupd | Movapd | Movdqu | Movdqa => true,
        Vmovd | Vmovq | Vmovups | Vmovaps | Vmovdqu | Vmovdqa | Vmovdqu64 | Vmovdqa64 => true,
        // Between registers, these keep the rest of the destination.
        Movsd | Movss | Vmovsd | Vmovss => {
            operands.clone().any(|operand| instruction.op_kind(operand) != OpKind::Register)
        }
        _ => false,
    };
    copies && instruction.op_mask() == Register::None && !operands.any(is_narrow)
}
