//! What the SMX keeps for each warp, beside its registers.

use std::collections::VecDeque;

use super::MAX_WARPS;
use super::flights::FlightId;
use super::wake::Wake;
use crate::gpu::kepler::exec::Pc;
use crate::gpu::kepler::isa::Scope;
use crate::gpu::kepler::timing::chip::LaunchSlot;
use crate::gpu::kepler::timing::issue_table::{Drain, IssueInfo, Slot};
use crate::observe::Stall;

/// One of an SMX's places for a warp. The fields that every instruction needs come first.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct WarpSlot {
    /// Its next instruction.
    pub pc: Pc,
    /// The cycle after that of its last instruction.
    pub since: u64,
    /// What its next instruction waits for, its operands aside.
    pub hold: Wake,
    /// When its next instruction could issue, given a free unit.
    pub wake: Wake,
    /// The line of code that it is in.
    pub code_line: u64,
    /// Code and constants on their way to it.
    pub fetches: u8,
    pub scheduler: u8,
    pub launch: LaunchSlot,
    /// Its block's slot, and its number in the block.
    pub block: u8,
    pub index: u8,
    /// Tells it from earlier warps in this slot, whose stores may still be in flight.
    pub generation: u32,
    /// Its accesses that the L2 has yet to answer, and when the last answer came.
    pub accesses: u32,
    pub last_answer: u64,
    /// When each register and predicate has its value.
    scoreboard: [Wake; Slot::COUNT],
    pub started: u64,
    /// When the line of code after its own is there.
    pub prefetched: u64,
    /// Its texture instructions that may be unfinished, oldest first.
    pub textures: VecDeque<(Option<FlightId>, Wake)>,
}

impl WarpSlot {
    /// Empty slots, dealt out to the schedulers in turn.
    pub fn all(schedulers: u32) -> Box<[Self; MAX_WARPS]> {
        Box::new(std::array::from_fn(|slot| Self {
            pc: 0,
            since: 0,
            hold: Wake::default(),
            wake: Wake::default(),
            code_line: 0,
            fetches: 0,
            scheduler: (slot as u32 % schedulers) as u8,
            launch: LaunchSlot::default(),
            block: 0,
            index: 0,
            generation: 0,
            accesses: 0,
            last_answer: 0,
            scoreboard: [Wake::default(); _],
            started: 0,
            prefetched: 0,
            textures: VecDeque::new(),
        }))
    }

    /// Takes in a warp at `cycle`, whose program uses so many scoreboard `slots`.
    pub fn start(&mut self, cycle: u64, slots: usize) {
        (self.started, self.since, self.hold) = (cycle, cycle, Wake::at(cycle, Stall::InstFetch));
        (self.fetches, self.accesses, self.code_line) = (0, 0, u64::MAX);
        self.scoreboard[..slots].fill(Wake::default());
        self.textures.clear();
    }

    /// When `next` has all that it needs, and what it gets last.
    #[inline(always)]
    pub fn wake_for(&self, next: &IssueInfo) -> Wake {
        let mut wake = if self.fetches == 0 { self.hold } else { Wake::UNKNOWN };
        next.waits_for.for_each(|slot| wake = wake.max(self.scoreboard[slot]));
        if next.drain == Drain::Nothing { wake } else { wake.max(self.drained(next.drain)) }
    }

    #[cold]
    fn drained(&self, drain: Drain) -> Wake {
        match drain {
            // The block's other warps see an access as soon as it has issued.
            Drain::Nothing | Drain::Accesses(Scope::Block) => Wake::default(),
            Drain::Accesses(_) if self.accesses > 0 => Wake::UNKNOWN,
            Drain::Accesses(_) => Wake::at(self.last_answer, Stall::Other),
            Drain::Textures(left) => {
                self.textures.iter().rev().skip(left.into()).map(|&(_, wake)| wake).max().unwrap_or_default()
            }
        }
    }

    /// Notes when the results of `instruction` are there.
    #[inline(always)]
    pub fn produce(&mut self, instruction: &IssueInfo, wake: Wake) {
        instruction.writes.for_each(|slot| self.scoreboard[slot] = wake);
    }

    /// The same for an access that had to go to the L2.
    #[inline]
    pub fn answer(&mut self, instruction: &IssueInfo, wake: Wake) {
        self.produce(instruction, wake);
        self.accesses -= 1;
        self.last_answer = self.last_answer.max(wake.cycle());
    }

    /// Keeps its next instruction back until `wake` at least.
    #[inline]
    pub fn hold_until(&mut self, wake: Wake) {
        self.hold = self.hold.max(wake);
    }
}
