//! Moves the warps of a block between the interpreter and compiled code.
//!
//! A warp that runs compiled code is *seated*: its place, its divergence stack and some of its registers are in its
//! [`Seat`], in the form that its version describes. Before anything else looks at the warp, it is put back.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::kernel::{CompiledKernel, Occasion, Purpose, Warmth};
use super::runtime::{Ended, Processor, SEAT_TOKENS, Scene, Seat, SeatToken, Successors, token_code};
use super::version::{Fact, GuardId, Parting, VersionId};
use crate::gpu::kepler::exec::{GlobalMemory, Grid};
use crate::gpu::kepler::state::{
    Arrival, KernelFault, Pc, Row, TokenKind, Warp, WarpMask, WarpState, each_lane, first_lane,
};

/// A thread tells the kernel what it has executed after so many instructions. More often, threads would slow each other.
const REPORT_INTERVAL: u64 = 1 << 16;
const RUNS_WATCHED_AFTER_A_FAILURE: u8 = 8;

/// How far a round has come.
#[derive(Clone, Copy)]
pub struct Turns {
    /// The warps that have yet to finish their turn. It is that of the first.
    pub waiting: WarpMask,
    /// The instructions that are left of that turn.
    pub left: i64,
}

/// The rules of the rounds, as in `functional::Round`.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub turn: u64,
    pub pace: u64,
    /// No further round begins once so many instructions have been executed.
    pub room: u64,
}

/// What compiled code has done.
#[derive(Default)]
pub struct Progress {
    pub warp_instructions: u64,
    /// The sum over those of the lanes that were inactive.
    pub idle_lanes: u64,
    pub polled: bool,
}

/// What the caller is to do with the warp whose turn it is, if the round is not over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Interpret,
    /// The same, and show each instruction to [`Runner::watch`] first.
    Watch,
}

/// One host thread's means of running compiled code. It serves any number of launches.
#[derive(Default)]
pub struct Runner {
    /// That of the latest launch.
    kernel: Option<Arc<CompiledKernel>>,
    processor: Option<Processor>,
    seated: WarpMask,
    unreported: u64,
    /// The runs that are still to be watched because a guard has failed. What it tested may be some jumps further on.
    runs_to_watch: u8,
}

impl Runner {
    /// Takes the round on for as long as there is code. Until [`release`](Self::release), only the warp whose turn it
    /// then is may be looked at, apart from the `state` of the others. Only a block that is at its start may have
    /// `successors`; `progress` is then that of the last.
    #[inline]
    pub fn run(
        &mut self,
        scene: &mut Scene,
        turns: &mut Turns,
        schedule: Schedule,
        progress: &mut Progress,
        mut successors: Option<&mut Successors>,
    ) -> Result<Next, Box<KernelFault>> {
        self.bind(scene.grid, Purpose::Rounds { in_partial_space: scene.space.is_partial() });
        while let Some(kernel) = self.kernel.as_ref().filter(|_| turns.waiting != 0) {
            let index = first_lane(turns.waiting);
            let version = match self.processor.as_ref().filter(|_| self.seated >> index & 1 != 0) {
                Some(processor) => VersionId(processor.frame.seats[index].version),
                None if scene.block.warps[index].stack.tokens().len() > SEAT_TOKENS => break,
                None => VersionId::of(&scene.block.warps[index]),
            };
            // A seated warp keeps the `pc` that it had when it was seated.
            let warp = &scene.block.warps[index];
            let is_linked = version != VersionId::of(warp) || warp.pc == scene.grid.program().entry();
            let warmth = kernel.arrive(version, is_linked, scene.occasion());
            if warmth != Warmth::Compiled {
                self.unseat(scene, index);
                self.runs_to_watch = self.runs_to_watch.saturating_sub(1);
                return Ok(if warmth == Warmth::Watched || self.runs_to_watch > 0 {
                    Next::Watch
                } else {
                    Next::Interpret
                });
            }
            self.runs_to_watch = 0;
            if let Some(guard) = self.enter(scene, turns, schedule, progress, successors.take())? {
                return self.recover(scene, first_lane(turns.waiting), guard);
            }
        }
        Ok(Next::Interpret)
    }

    /// Shows the profile what `warp` is about to do at `pc`.
    pub fn watch(&self, grid: &Grid, warp: &Warp, pc: Pc) {
        if let Some(kernel) = &self.kernel {
            kernel.watch(grid, warp, pc);
        }
    }

    /// The time that all threads have spent on compiling the kernel that it ran last.
    pub fn compile_time(&self) -> Duration {
        self.kernel.as_ref().map_or(Duration::ZERO, |kernel| kernel.compile_time())
    }

    /// Makes the block hold its whole state again.
    #[inline]
    pub fn release(&mut self, scene: &mut Scene) {
        each_lane(self.seated).for_each(|index| self.unseat(scene, index));
    }

    #[inline]
    fn bind(&mut self, grid: &Grid, purpose: Purpose) {
        if !self.kernel.as_ref().is_some_and(|kernel| kernel.table.suits(grid) && kernel.purpose == purpose) {
            self.report();
            (self.kernel, self.seated) = (CompiledKernel::of(grid, purpose), 0);
        }
    }

    fn report(&mut self) {
        if let Some(kernel) = &self.kernel {
            kernel.add_executed(std::mem::take(&mut self.unreported));
        }
    }

    /// Runs compiled code once, and gives the guard that stopped it, if one did.
    #[inline]
    fn enter(
        &mut self,
        scene: &mut Scene,
        turns: &mut Turns,
        schedule: Schedule,
        progress: &mut Progress,
        successors: Option<&mut Successors>,
    ) -> Result<Option<GuardId>, Box<KernelFault>> {
        let (Some(kernel), processor) = (&self.kernel, self.processor.get_or_insert_with(Processor::new)) else {
            return Ok(None);
        };
        let (frame, block) = (&mut *processor.frame, &*scene.block);
        for index in each_lane(turns.waiting & !self.seated) {
            self.seated |= WarpMask::from(frame.seats[index].take(&block.warps[index])) << index;
        }
        frame.begin(block, turns.waiting, turns.left);
        (frame.turn, frame.pace) = (schedule.turn as i64, schedule.pace);
        frame.last = schedule.room.saturating_sub(progress.warp_instructions);
        let unreported = &mut self.unreported;
        let mut successors = successors.map(|next| {
            move |ended: Ended| {
                let instructions = ended.warp_instructions;
                next(ended).inspect(|_| *unreported += instructions)
            }
        });
        processor.run(&kernel.table, scene, successors.as_mut().map(|next| next as _));

        let (frame, block) = (&*processor.frame, &mut *scene.block);
        *turns = Turns { waiting: frame.waiting, left: frame.left };
        progress.warp_instructions += frame.executed;
        progress.idle_lanes += frame.idle_lanes;
        progress.polled |= frame.polled != 0;
        // No barrier decides who runs before the round is over, so they can be told late.
        for index in each_lane(frame.arrived | frame.exited) {
            let warp = &mut block.warps[index];
            if frame.exited >> index & 1 != 0 {
                (warp.state, warp.active) = (WarpState::Exited, 0);
                block.state.barriers.warp_exited();
            } else {
                warp.state = WarpState::AtBarrier;
                warp.barrier_pc = kernel.with_version(VersionId(frame.seats[index].version), |version| version.pc - 1);
                block.state.barriers.arrive(index, Arrival { waits: true, ..Arrival::default() }, None);
            }
        }
        let (last_to_stop, guard) = ((frame.arrived | frame.exited).checked_ilog2(), NonZeroU32::new(frame.guard));
        self.seated &= !frame.exited;
        self.unreported += frame.executed;
        if self.unreported >= REPORT_INTERVAL {
            self.report();
        }
        if let Some(index) = last_to_stop {
            scene.block.release_barriers(index as usize, scene.grid)?;
        }
        Ok(guard.map(GuardId))
    }

    /// Hands a warp to the interpreter after a guard has failed, or reports its fault.
    #[cold]
    fn recover(&mut self, scene: &mut Scene, index: usize, guard: GuardId) -> Result<Next, Box<KernelFault>> {
        self.unseat(scene, index);
        if scene.block.state.trap.is_some() {
            return Err(scene.block.take_fault(scene.grid, index, scene.block.warps[index].pc));
        }
        if guard == GuardId::BLAMELESS {
            return Ok(Next::Interpret);
        }
        self.report();
        self.runs_to_watch = RUNS_WATCHED_AFTER_A_FAILURE;
        if let (Some(kernel), Some(processor)) = (&self.kernel, &mut self.processor) {
            kernel.note_failure(guard, scene.occasion());
            if scene.space.is_partial() {
                // The interpreter is about to be given more pages, and a gather looks only for its first lane's.
                processor.frame.forget_windows();
            }
        }
        Ok(Next::Watch)
    }

    /// Puts back into a warp what its seat holds, if it has one.
    fn unseat(&mut self, scene: &mut Scene, index: usize) {
        let (Some(kernel), Some(processor), true) = (&self.kernel, &self.processor, self.seated >> index & 1 != 0)
        else {
            return;
        };
        self.seated &= !(1 << index);
        let (seat, program) = (&processor.frame.seats[index], scene.grid.program());
        let mut context = scene.block.context(index, scene.grid, GlobalMemory::Unused(scene.space), scene.access);
        kernel.with_version(VersionId(seat.version), |version| {
            let warp = &mut *context.warp;
            for Fact { register, offsets, .. } in version.facts.iter().filter(|fact| !fact.is_in_row) {
                let (first, offsets) =
                    (seat.scalars[usize::from(register.0)], offsets.as_deref().unwrap_or(&Row::ZERO));
                if let Some(row) = program.layout().row_of(*register) {
                    warp.rows[row].merge(warp.active, &Row::from_fn(|lane| first.wrapping_add(offsets[lane])));
                }
            }
            warp.stack.clear();
            for token in &seat.tokens[..seat.depth as usize / size_of::<SeatToken>()] {
                warp.stack.push(TokenKind::ALL[token.kind as usize], token.lanes, token.pc as Pc);
            }
            version.tokens.iter().for_each(|&(kind, pc)| warp.stack.push(kind, warp.active, pc));
            warp.pc = version.pc;
            match version.parting.map(|source| (Parting::at(&program.code, source), source + 1)) {
                Some((Parting::Branch, next)) => context.branch(seat.parting, version.pc, next),
                Some((Parting::Wait(Some(kind)), next)) => _ = context.wait_for(kind, seat.parting, next),
                Some((Parting::Wait(None), next)) => _ = context.exit(seat.parting, next),
                None => {}
            }
        });
    }
}

impl<'a> Scene<'a> {
    #[inline]
    fn occasion(&self) -> Occasion<'a> {
        Occasion { grid: self.grid, block: self.block.number(), note_of_load: None }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.report();
    }
}

impl Seat {
    /// Seats a warp, and tells whether there was room for its tokens.
    #[inline]
    fn take(&mut self, warp: &Warp) -> bool {
        let tokens = warp.stack.tokens();
        let Some(room) = self.tokens.get_mut(..tokens.len()) else {
            self.version = VersionId::UNSEATED.0;
            return false;
        };
        for (seated, token) in room.iter_mut().zip(tokens) {
            *seated = SeatToken { kind: token_code(Some(token.kind)), lanes: token.lanes, pc: token.pc as u32 };
        }
        (self.version, self.depth) = (VersionId::of(warp).0, size_of_val(room) as u32);
        true
    }
}
