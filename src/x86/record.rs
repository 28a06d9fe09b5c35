//! The record of a run, from which the CPU's timing is worked out: only what the code itself does not tell.
//!
//! It is an array of words. For each block that ran there is a [`Header`], and then the values of the [`probes`] of
//! each instruction that completed. How a block left is where the next one starts.
//!
//! A block that runs in pieces, as under a tracer, still has one header. So a record, and the time that follows from it,
//! is the same however the code was run. Only a record's last block can be incomplete.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use smallvec::SmallVec;

use super::ir::{Block, Size, Slot, Vector};
use super::{Cpu, Gpr, Segment};

/// A value that the timing of an instruction depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// The address of its memory operand, with the segment's base.
    Operand,
    /// The address of one lane of a gather.
    Lane(u8),
    /// A register before the instruction runs.
    Register(Gpr),
    /// A register after the instruction has run.
    After(Gpr),
}

/// The most probes that an instruction has.
pub const MAX_PROBES: usize = 8;

/// What the record holds for an instruction, in order.
pub fn probes(instruction: &Instruction) -> SmallVec<[Probe; MAX_PROBES]> {
    use OpKind::*;
    let has = |kinds: &[OpKind]| instruction.op_kinds().any(|kind| kinds.contains(&kind));
    let mut probes = SmallVec::new();
    if instruction.is_vsib() {
        let index_bytes = if instruction.is_vsib64() { 8 } else { 4 };
        let lanes = instruction.op0_register().size() / instruction.memory_size().size();
        probes.extend((0..lanes.min(instruction.memory_index().size() / index_bytes) as u8).map(Probe::Lane));
    } else if has(&[Memory]) && !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop | Mnemonic::Reservednop)
    {
        probes.push(Probe::Operand);
    }
    if instruction.mnemonic() == Mnemonic::Leave {
        probes.push(Probe::Register(Gpr::Rbp));
    } else if instruction.is_stack_instruction() {
        probes.push(Probe::Register(Gpr::Rsp));
    }
    if has(&[MemorySegSI, MemorySegESI, MemorySegRSI]) {
        probes.push(Probe::Register(Gpr::Rsi));
    }
    if has(&[MemoryESDI, MemoryESEDI, MemoryESRDI, MemorySegDI, MemorySegEDI, MemorySegRDI]) {
        probes.push(Probe::Register(Gpr::Rdi));
    }
    if instruction.is_string_instruction() && (instruction.has_rep_prefix() || instruction.has_repne_prefix()) {
        probes.push(Probe::Register(Gpr::Rcx));
        // Only a comparison can stop before its count runs out.
        if instruction.rflags_modified() != 0 {
            probes.push(Probe::After(Gpr::Rcx));
        }
    }
    probes
}

/// The word that starts a block's part of the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The block's number, for [`Engine::block`](super::Engine::block).
    pub block: u32,
    /// How many of its instructions completed: at least one.
    pub instructions: u32,
}

impl Header {
    #[inline]
    pub fn from_word(word: u64) -> Self {
        Self { block: word as u32, instructions: (word >> 32) as u32 }
    }

    pub fn word(self) -> u64 {
        u64::from(self.block) | u64::from(self.instructions) << 32
    }
}

/// What one call of [`Engine::run_recorded`](super::Engine::run_recorded) did.
#[derive(Default)]
pub struct Record {
    /// Always long enough for the run, so that nobody has to check for room.
    pub(super) room: Vec<u64>,
    pub(super) len: usize,
    /// If the last block is incomplete, the position of its header and the instructions that it lacks.
    open: Option<(usize, u64)>,
}

impl Record {
    /// The most instructions in one record. That keeps it in the host's caches.
    pub const MAX_INSTRUCTIONS: u64 = 16_384;

    pub fn words(&self) -> &[u64] {
        &self.room[..self.len]
    }

    /// Empties it, and makes room for a run. Returns the part of the budget that it can hold.
    pub(super) fn reset(&mut self, budget: u64) -> u64 {
        let instructions = budget.min(Self::MAX_INSTRUCTIONS);
        let words = (instructions as usize + super::lift::MAX_BLOCK) * (1 + MAX_PROBES);
        if self.room.len() < words {
            self.room.resize(words, 0);
        }
        (self.len, self.open) = (0, None);
        instructions
    }

    /// The instructions that the last block lacks. They must be added before any others.
    pub(super) fn rest_of_block(&self) -> Option<u64> {
        self.open.map(|(_, rest)| rest)
    }

    /// Room for compiled code to record so many instructions.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn room_for(&mut self, instructions: u64) -> &mut [u64] {
        &mut self.room[self.len..][..instructions as usize * (1 + MAX_PROBES)]
    }

    /// Adds the words that compiled code has claimed in that room, less those of instructions that did not complete.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn add_compiled(&mut self, words: usize, last: Unfinished) {
        self.len += words - usize::from(last.words);
        if last.completed > 0 {
            let whole = Header::from_word(self.room[self.len]);
            self.room[self.len] = Header { instructions: last.completed.into(), ..whole }.word();
            self.open = Some((self.len, u64::from(whole.instructions) - u64::from(last.completed)));
            self.len += usize::from(last.written);
        }
    }

    /// Where the next probe goes.
    #[inline]
    fn first_probe(&self) -> usize {
        self.len + usize::from(self.open.is_none())
    }

    /// Adds the first instructions of a block, whose probes have been written.
    #[inline]
    pub(super) fn add(&mut self, block: &Block, instructions: usize, probes: usize) {
        let end = self.first_probe() + probes;
        let (position, rest) = self.open.unwrap_or_else(|| {
            self.room[self.len] = Header { block: block.number, instructions: 0 }.word();
            (self.len, block.instructions.len() as u64)
        });
        self.room[position] += Header { block: 0, instructions: instructions as u32 }.word();
        self.open = Some((position, rest - instructions as u64)).filter(|&(_, rest)| rest > 0);
        self.len = end;
    }
}

/// The block in which compiled code stopped. It claims all of a block's words at the start. All 0 between blocks.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Unfinished {
    pub words: u16,
    /// Those of the header, and of the instructions that completed.
    pub written: u16,
    pub completed: u8,
}

/// A probe, with its place in a block.
#[derive(Clone, Copy)]
pub(super) struct Site {
    probe: Probe,
    decoded: Instruction,
    /// The instruction's position.
    instruction: u8,
    /// It is read before the operation at this position.
    op: u16,
}

pub(super) fn sites(block: &Block) -> Box<[Site]> {
    let of_instruction = |(index, decoded): (usize, Instruction)| {
        probes(&decoded).into_iter().map(move |probe| {
            let op = block.first_op_of(index + usize::from(matches!(probe, Probe::After(_))));
            Site { probe, decoded, instruction: index as u8, op: op as u16 }
        })
    };
    block.decode().enumerate().flat_map(of_instruction).collect()
}

/// Records one block while the interpreter runs it.
pub(super) struct Recorder<'a> {
    record: &'a mut Record,
    block: &'a Block<'a>,
    sites: &'a [Site],
    taken: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(record: &'a mut Record, block: &'a Block, sites: &'a [Site]) -> Self {
        Self { record, block, sites, taken: 0 }
    }

    /// Reads the probes that are due before the operation at this position.
    #[inline]
    pub fn before(&mut self, op: usize, cpu: &Cpu) {
        while let Some(site) = self.sites.get(self.taken).filter(|site| usize::from(site.op) <= op) {
            let position = self.record.first_probe() + self.taken;
            self.taken += 1;
            self.record.room[position] = match site.probe {
                Probe::Operand => address(&site.decoded, 0, cpu),
                Probe::Lane(lane) => address(&site.decoded, lane.into(), cpu),
                Probe::Register(register) | Probe::After(register) => cpu.get(register),
            };
        }
    }

    /// Keeps what belongs to the instructions that completed.
    #[inline]
    pub fn finish(mut self, completed: usize, cpu: &Cpu) {
        if completed > 0 {
            self.sites = &self.sites[..self.sites.partition_point(|site| usize::from(site.instruction) < completed)];
            self.before(usize::MAX, cpu);
            self.record.add(self.block, completed, self.sites.len());
        }
    }
}

fn address(instruction: &Instruction, lane: usize, cpu: &Cpu) -> u64 {
    let operand = instruction.op_kinds().position(|kind| kind == OpKind::Memory).unwrap_or(0);
    let value = |register: Register, lane: usize, lane_bytes: usize| {
        Some(if register.is_segment_register() {
            cpu.segment_base(Segment::ALL[register.number()])
        } else if register.is_vector_register() {
            let (vector, offset) = (Vector::xmm(register.number()), lane * lane_bytes);
            (cpu[if offset < 16 { vector } else { vector.upper() }] >> (offset % 16 * 8)) as u64
        } else {
            cpu[Slot::holding(register)] & u64::MAX >> (64 - 8 * register.size())
        })
    };
    instruction.virtual_address(operand as u32, lane, value).unwrap_or(0) & Size::of_pointer(cpu.width()).mask()
}
