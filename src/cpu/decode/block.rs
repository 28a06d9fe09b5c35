//! A block as the pipeline sees it.

use iced_x86::Instruction;

use super::uop::{Register, Uop};
use crate::cpu::counts::{Cause, Count, StaticCounts};

/// The micro-operation cache keeps the code of each aligned window of so many bytes in up to three lines of six.
const WINDOW_BYTES: u64 = 32;
const LINES_PER_WINDOW: u64 = 3;
const UOPS_PER_LINE: u64 = 6;
/// An instruction with more comes from microcode, and takes a line of its own.
const MAX_CACHED_UOPS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchKind {
    Conditional,
    Jump,
    Call,
    IndirectJump,
    IndirectCall,
    Return,
}

/// The branch that ends a block.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub kind: BranchKind,
    pub address: u64,
    /// 0 if it is computed.
    pub target: u64,
    /// The address after it.
    pub next: u64,
    /// Its outcome is known when this is ready.
    pub decided_by: Register,
    /// Whether it goes back to the start of a loop that the queue before the renamer can replay.
    pub closes_small_loop: bool,
}

/// The sums over a block's first instructions. A turn or a fault can end after any of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prefix {
    pub counts: StaticCounts,
    pub uops: u16,
    pub probes: u16,
    pub bytes: u16,
    /// The slots of time that the decoders take for them.
    pub decoding: u32,
}

/// A line that a block needs in the micro-operation cache.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// The address, divided by the size of a window.
    pub window: u64,
    /// Which of the window's lines it is, unless the window has too many to be cached.
    pub part: Option<u8>,
    pub first_instruction: u8,
}

/// A micro-operation of a block, beside the one count that each of its runs adds to.
#[derive(Clone, Copy)]
pub struct CountedUop {
    pub uop: Uop,
    /// The slots that it held up retirement with no special cause.
    pub stalls: u64,
}

/// What each run needs comes first.
#[repr(C)]
pub struct DecodedBlock {
    pub start: u64,
    pub uops: Box<[CountedUop]>,
    /// The last of `prefixes`.
    pub whole: Prefix,
    pub ending: Option<Ending>,
    /// Up to and with each instruction.
    pub prefixes: Box<[Prefix]>,
    pub lines: Box<[Line]>,
    /// The micro-operations that access memory.
    pub accesses: Box<[Uop]>,
    /// Of each instruction.
    pub addresses: Box<[u64]>,
}

impl DecodedBlock {
    pub fn new(instructions: &[Instruction], uops: Vec<Uop>, prefixes: Vec<Prefix>, ending: Option<Ending>) -> Self {
        let mut block = Self {
            start: instructions[0].ip(),
            accesses: uops.iter().copied().filter(|uop| uop.bytes > 0).collect(),
            uops: uops.into_iter().map(|uop| CountedUop { uop, stalls: 0 }).collect(),
            whole: prefixes[prefixes.len() - 1],
            ending,
            addresses: instructions.iter().map(Instruction::ip).collect(),
            prefixes: prefixes.into(),
            lines: Box::default(),
        };
        block.lines = block.find_lines();
        block
    }

    #[inline]
    pub fn instructions(&self) -> usize {
        self.prefixes.len()
    }

    /// The sums over the first `instructions`, of which there is at least one.
    #[inline]
    pub fn prefix(&self, instructions: usize) -> &Prefix {
        if instructions == self.instructions() { &self.whole } else { &self.prefixes[instructions - 1] }
    }

    /// The counts of one instruction.
    pub fn counts_of(&self, instruction: usize) -> StaticCounts {
        let before = instruction.checked_sub(1).map(|before| self.prefixes[before].counts).unwrap_or_default();
        self.prefixes[instruction].counts.since(&before)
    }

    fn find_lines(&self) -> Box<[Line]> {
        let (mut lines, mut lines_of_window, mut room) = (Vec::<Line>::new(), 0, 0);
        for instruction in 0..self.instructions() {
            let window = self.addresses[instruction] / WINDOW_BYTES;
            let slots = self.counts_of(instruction).get(Count::Slots(Cause::Base));
            let needed = if slots > MAX_CACHED_UOPS { UOPS_PER_LINE } else { slots };
            let is_new_window = lines.last().is_none_or(|line| line.window != window);
            if is_new_window || needed > room {
                lines_of_window = if is_new_window { 1 } else { lines_of_window + 1 };
                let part = (lines_of_window <= LINES_PER_WINDOW).then_some(lines_of_window as u8);
                lines.push(Line { window, part, first_instruction: instruction as u8 });
                room = UOPS_PER_LINE;
            }
            room -= needed;
        }
        lines.into()
    }
}
