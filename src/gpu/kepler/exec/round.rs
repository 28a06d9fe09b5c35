//! How functional mode runs a block: in rounds, which give each warp a turn.
//!
//! Those that are at the lowest pc run as a [gang](super::gang) up to the next jump, so warps that have parted meet
//! again where they can. A gang of the whole block runs straight through `__syncthreads()`.

use std::ops::Range;

use super::access::Access;
use super::barrier::WarpSet;
use super::block::Block;
use super::context::{Clock, Flow, Global};
use super::fault::KernelFault;
use super::grid::Grid;
use super::lanes::{each_lane, first_lane};
use super::operand::RowSet;
use super::program::{Pc, Program};
use super::reach::Reach;
use super::warp::{Warp, WarpState};
use crate::gpu::kepler::engine::Executed;
use crate::mem::AddressSpace;
use crate::observe::EventSink;

/// Counts of executed instructions, kept per straight run of them and summed late.
pub struct Tally {
    pub executed: Executed,
    /// For each `Pc`, the warps and threads of the runs that began there, less those that ended just before.
    changes: Vec<[u64; 2]>,
}

impl Tally {
    pub fn new(program: &Program) -> Self {
        Self { executed: Executed::default(), changes: vec![[0; 2]; program.len() + 1] }
    }

    /// Counts `instructions`, executed by so many warps with so many active threads among them.
    #[inline(always)]
    fn add(&mut self, instructions: Range<Pc>, warps: u32, threads: u32) {
        self.executed.warp_instructions += instructions.len() as u64 * u64::from(warps);
        self.executed.thread_instructions += instructions.len() as u64 * u64::from(threads);
        for (which, count) in [warps, threads].into_iter().enumerate() {
            self.changes[instructions.start][which] =
                self.changes[instructions.start][which].wrapping_add(count.into());
            self.changes[instructions.end][which] = self.changes[instructions.end][which].wrapping_sub(count.into());
        }
    }

    /// How often each `Pc` was executed, by warps and by threads.
    pub fn counts(&self) -> impl Iterator<Item = [u64; 2]> {
        self.changes.iter().scan([0_u64; 2], |counts, changes| {
            *counts = [0, 1].map(|which| counts[which].wrapping_add(changes[which]));
            Some(*counts)
        })
    }
}

/// What a round of a block's warps needs, and what it found.
pub struct Round<'a> {
    pub grid: &'a Grid,
    pub space: &'a mut AddressSpace,
    pub tally: &'a mut Tally,
    /// Room for the accesses that are not simple.
    pub access: &'a mut Access,
    /// A warp's turn ends at its first jump after so many instructions.
    pub turn: u64,
    /// The cycles by which a warp's clock advances for each of its instructions. At least one.
    pub pace: u64,
    /// Set when a warp seems to be waiting for another block or for the host.
    pub polled: bool,
    /// Set when a warp is left `InService`.
    pub called_host: bool,
}

/// A gang that has been mustered.
#[derive(Clone, Copy)]
struct Party {
    gang: WarpSet,
    pc: Pc,
    /// The active threads of all its warps.
    threads: u32,
    /// The lowest pc of the candidates that were left out.
    next_pc: Pc,
}

/// From the first to the last warp of a `gang`.
#[inline(always)]
fn span_of(gang: WarpSet) -> Range<usize> {
    first_lane(gang)..(WarpSet::BITS - gang.leading_zeros()) as usize
}

/// Where a gang's straight run ended.
struct End {
    /// Its last instruction.
    pc: Pc,
    /// A warp that ended the launch there, and how.
    fault: Option<(usize, Box<KernelFault>)>,
}

impl Block {
    /// Gives each `Ready` warp a turn, performing its accesses at once.
    pub fn run_round(&mut self, round: &mut Round) -> Result<(), Box<KernelFault>> {
        round.grid.card.simd.run(
            #[inline(always)]
            || self.play(round, None),
        )
    }

    /// The same round, one `step` at a time, each of which is emitted once it is complete.
    pub fn step_round(&mut self, round: &mut Round, sink: &mut dyn EventSink) -> Result<(), Box<KernelFault>> {
        self.play(round, Some(sink))
    }

    #[inline(always)]
    fn play(&mut self, round: &mut Round, mut sink: Option<&mut dyn EventSink>) -> Result<(), Box<KernelFault>> {
        let mut waiting: WarpSet = 0;
        for (index, warp) in self.warps.iter_mut().enumerate() {
            waiting |= WarpSet::from(warp.state == WarpState::Ready) << index;
            warp.turn_ends = warp.cycle + round.turn * round.pace;
        }
        while waiting != 0 {
            // Warps in step would all want a lock at the same moment, and spend their time on trying again.
            let candidates = if round.grid.program().has_locks { 1 << first_lane(waiting) } else { waiting };
            let mut party = self.muster(candidates);
            loop {
                let Party { gang, pc, threads, .. } = party;
                self.common.clock = Clock { pc, pace: round.pace };
                let end = match &mut sink {
                    None => self.run_straight(gang, pc, round),
                    Some(sink) => self.step_straight(gang, pc, round, *sink),
                };
                if let Some((warp, fault)) = end.fault {
                    self.count_up_to_fault(gang, pc..end.pc, warp, round.tally);
                    return Err(fault);
                }
                let instructions = pc..end.pc + 1;
                round.tally.add(instructions.clone(), gang.count_ones(), threads);
                let cycles = instructions.len() as u64 * round.pace;
                match self.stay_together(party, cycles) {
                    Some(same) => party = same,
                    None => break waiting &= !self.dismiss(gang, instructions.end, cycles, round)?,
                }
            }
        }
        Ok(())
    }

    /// Makes a gang of those `candidates` that have the lowest pc.
    #[inline(always)]
    fn muster(&mut self, candidates: WarpSet) -> Party {
        let mut party = Party { gang: 0, pc: Pc::MAX, threads: 0, next_pc: Pc::MAX };
        for index in each_lane(candidates) {
            let pc = self.warps[index].pc;
            if pc < party.pc {
                each_lane(party.gang).for_each(|later| self.warps[later].running = 0);
                party = Party { gang: 0, pc, threads: 0, next_pc: party.pc };
            }
            if pc == party.pc {
                let warp = &mut self.warps[index];
                warp.running = warp.active;
                party.gang |= 1 << index;
                party.threads += warp.active.count_ones();
            } else {
                party.next_pc = party.next_pc.min(pc);
            }
        }
        party
    }

    /// The short way round a loop. If all of `party` have jumped to one place after a run of `cycles`, and would be
    /// mustered again, this does both that and their dismissal.
    #[inline(always)]
    fn stay_together(&mut self, party: Party, cycles: u64) -> Option<Party> {
        let warps = &mut self.warps[span_of(party.gang)];
        let pc = warps.first()?.pc;
        let stays = |warp: &Warp| warp.flow == Flow::Jump && warp.pc == pc && warp.cycle + cycles < warp.turn_ends;
        if pc >= party.next_pc || !warps.iter().all(|warp| warp.running == 0 || stays(warp)) {
            return None;
        }
        let mut threads = 0;
        for warp in warps.iter_mut().filter(|warp| warp.running != 0) {
            (warp.running, warp.cycle, warp.flow) = (warp.active, warp.cycle + cycles, Flow::Next);
            threads += warp.active.count_ones();
        }
        Some(Party { pc, threads, ..party })
    }

    /// Ends a gang's run of `cycles`, which stopped before `next`. Gives the warps whose turn is over.
    #[inline(always)]
    fn dismiss(
        &mut self,
        gang: WarpSet,
        next: Pc,
        cycles: u64,
        round: &mut Round,
    ) -> Result<WarpSet, Box<KernelFault>> {
        let (mut done, mut stopped) = (0, None);
        for index in each_lane(gang) {
            let warp = &mut self.warps[index];
            (warp.running, warp.cycle) = (0, warp.cycle + cycles);
            let flow = std::mem::take(&mut warp.flow);
            if flow == Flow::Next {
                warp.pc = next;
            }
            if matches!(flow, Flow::Poll | Flow::Stop) || warp.cycle >= warp.turn_ends {
                done |= 1 << index;
                round.polled |= flow == Flow::Poll;
                round.called_host |= warp.state == WarpState::InService;
                stopped = if flow == Flow::Stop { Some(index) } else { stopped };
            }
        }
        if let Some(warp) = stopped {
            self.settle(warp, round.grid)?;
        }
        Ok(done)
    }

    /// The inner loop of functional mode. It runs up to an instruction that not all the warps follow by the next.
    #[inline(always)]
    fn run_straight(&mut self, gang: WarpSet, first: Pc, round: &mut Round) -> End {
        let (ops, is_whole) = (&round.grid.program().ops[first..], self.common.barriers.would_open_for(gang));
        let (mut warps, mut pc) =
            (self.gang(span_of(gang), round.grid, Global::Direct(round.space), round.access), first);
        for op in ops {
            warps.land_loads(op.awaits);
            if !(is_whole && matches!(op.reach, Reach::SyncThreads) || op.handler.run(&mut warps, op.guard)) {
                break;
            }
            pc += 1;
        }
        warps.land_loads(RowSet::ALL);
        if self.common.trap.is_none() {
            return End { pc, fault: None };
        }
        let warp = each_lane(gang).find(|&warp| self.warps[warp].flow == Flow::Fault).unwrap_or(0);
        End { pc, fault: Some((warp, self.trapped(round.grid, warp, pc))) }
    }

    fn step_straight(&mut self, gang: WarpSet, mut pc: Pc, round: &mut Round, sink: &mut dyn EventSink) -> End {
        let is_whole = self.common.barriers.would_open_for(gang);
        loop {
            let (mut straight, passes) =
                (true, is_whole && matches!(round.grid.program().ops[pc].reach, Reach::SyncThreads));
            for warp in each_lane(gang) {
                let step = match self.step_by_own_clock(warp, round.grid, round.space, round.access) {
                    Ok(step) => step,
                    Err(fault) => return End { pc, fault: Some((warp, fault)) },
                };
                if step.accessed && round.access.is_deferred() {
                    round.access.perform(round.access.global, round.space);
                    self.complete(warp, round.access);
                }
                self.emit_step(round.grid, warp, &step, round.access, None, sink);
                if step.flow != Flow::Next && !passes {
                    (self.warps[warp].flow, straight) = (step.flow, false);
                }
            }
            if !straight {
                return End { pc, fault: None };
            }
            pc += 1;
        }
    }

    /// Counts a run that the instruction after `instructions` cut short in the warp `faulted`.
    #[cold]
    fn count_up_to_fault(&self, gang: WarpSet, instructions: Range<Pc>, faulted: usize, tally: &mut Tally) {
        for warp in each_lane(gang) {
            let end = instructions.end + usize::from(warp <= faulted);
            tally.add(instructions.start..end, 1, self.warps[warp].running.count_ones());
        }
    }

    /// Sets the clocks that `run_round` advances.
    #[inline]
    pub fn set_clocks(&mut self, cycle: u64) {
        self.warps.iter_mut().for_each(|warp| warp.cycle = cycle);
    }

    /// The latest of those clocks.
    #[inline]
    pub fn latest_clock(&self) -> u64 {
        self.warps.iter().map(|warp| warp.cycle).max().unwrap_or(0)
    }
}
