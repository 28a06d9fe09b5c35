//! How functional mode runs a block: in rounds, which give each warp a turn.
//!
//! Warps take their turns alone, in the order of their numbers. A turn ends at a barrier, at the warp's exit, at a call
//! of the host, when the warp polls memory, or at its first backward jump after [`Round::turn`] instructions.
//! [Compiled code](crate::gpu::kepler::jit) follows the same rules.

use super::counts::ExecutionCounts;
use crate::gpu::kepler::engine::Executed;
use crate::gpu::kepler::exec::{Access, GlobalMemory, Grid, Site};
use crate::gpu::kepler::jit::{Next, Progress, Runner, Scene, Schedule, Successors, Turns};
use crate::gpu::kepler::state::{Block, Clock, Flow, KernelFault, Pc, WarpMask, WarpState, first_lane};
use crate::mem::AddressSpace;
use crate::observe::{EventSink, Kind};

/// What a host thread keeps for all its rounds.
#[derive(Default)]
pub struct Tools {
    pub access: Access,
    pub jit: Runner,
}

/// What the rounds of a block's warps need, and what they found.
pub struct Round<'a> {
    pub grid: &'a Grid,
    pub space: &'a mut AddressSpace,
    pub counts: &'a mut ExecutionCounts,
    /// Room for the accesses that are not simple.
    pub access: &'a mut Access,
    pub jit: &'a mut Runner,
    /// The instructions after which a warp gives way.
    pub turn: u64,
    /// No further round begins once `counts` has so many warp instructions.
    pub last: u64,
    /// The cycles by which a warp's clock advances for each of its instructions. At least one.
    pub pace: u64,
    /// Set when a warp seems to be waiting for another block or for the host.
    pub polled: bool,
    /// Set when a warp is left `InService`.
    pub called_host: bool,
}

impl Round<'_> {
    #[inline(always)]
    fn scene<'a>(&'a mut self, block: &'a mut Block) -> (&'a mut Runner, Scene<'a>) {
        let Self { grid, space, counts, access, jit, .. } = self;
        (jit, Scene { block, grid, space, access, changes: &mut counts.changes })
    }

    fn is_last(&self) -> bool {
        self.polled || self.called_host || self.counts.executed.warp_instructions >= self.last
    }
}

/// A warp's instructions up to one that it does not follow by the next.
struct Run {
    last: Pc,
    outcome: Result<Flow, Box<KernelFault>>,
}

impl Block {
    /// Runs one round, and more until a warp polls or calls the host, none is ready, or `round.last` is reached.
    /// Accesses are performed at once.
    pub fn run_round(&mut self, round: &mut Round) -> Result<(), Box<KernelFault>> {
        self.run_first_round(round, None)
    }

    /// The same for a block that is at its start. If it ends within compiled code, it may become each of its `successors`
    /// in turn, and `round` then counts only the last.
    pub fn run_first_round(
        &mut self,
        round: &mut Round,
        mut successors: Option<&mut Successors>,
    ) -> Result<(), Box<KernelFault>> {
        let outcome = self.rounds(round, |block, turns, round| block.advance(turns, round, successors.take()));
        let (jit, mut scene) = round.scene(self);
        jit.release(&mut scene);
        outcome
    }

    /// Gives one ready warp a turn, and none to the others. `round.last` must have been reached.
    pub fn run_turn(
        &mut self,
        warp: usize,
        round: &mut Round,
        mut sink: Option<&mut dyn EventSink>,
    ) -> Result<(), Box<KernelFault>> {
        let (mut turns, mut outcome) = (Turns { waiting: 1 << warp, left: round.turn as i64 }, Ok(()));
        while turns.waiting != 0 && outcome.is_ok() {
            outcome = match &mut sink {
                Some(sink) => {
                    self.take_run(&mut turns, round, |block, warp, round| block.step_straight(warp, round, *sink))
                }
                None => self.advance(&mut turns, round, None),
            };
        }
        let (jit, mut scene) = round.scene(self);
        jit.release(&mut scene);
        outcome
    }

    /// Runs compiled code for as long as there is any, and then the interpreter up to a jump.
    #[inline(always)]
    fn advance(
        &mut self,
        turns: &mut Turns,
        round: &mut Round,
        successors: Option<&mut Successors>,
    ) -> Result<(), Box<KernelFault>> {
        let room = if round.is_last() { 0 } else { round.last - round.counts.executed.warp_instructions };
        let (schedule, mut progress) = (Schedule { turn: round.turn, pace: round.pace, room }, Progress::default());
        let (jit, mut scene) = round.scene(self);
        let next = jit.run(&mut scene, turns, schedule, &mut progress, successors);
        // Compiled code has counted each run itself.
        round.counts.executed += Executed::of_warps(progress.warp_instructions, progress.idle_lanes);
        round.polled |= progress.polled;
        let is_watched = next? == Next::Watch;
        if turns.waiting == 0 {
            return Ok(());
        }
        self.take_run(turns, round, |block, warp, round| block.run_straight(warp, round, is_watched))
    }

    /// The same, one `step` at a time, each of which is emitted once it is complete.
    pub fn step_round(&mut self, round: &mut Round, sink: &mut dyn EventSink) -> Result<(), Box<KernelFault>> {
        self.rounds(round, |block, turns, round| {
            block.take_run(turns, round, |block, warp, round| block.step_straight(warp, round, sink))
        })
    }

    #[inline(always)]
    fn rounds(
        &mut self,
        round: &mut Round,
        mut advance: impl FnMut(&mut Self, &mut Turns, &mut Round) -> Result<(), Box<KernelFault>>,
    ) -> Result<(), Box<KernelFault>> {
        while !self.is_done() {
            let ready = self.warps.iter().map(|warp| WarpMask::from(warp.state == WarpState::Ready) << warp.index);
            let mut turns = Turns { waiting: ready.sum(), left: round.turn as i64 };
            let is_parked = turns.waiting == 0;
            while turns.waiting != 0 {
                advance(self, &mut turns, round)?;
            }
            if is_parked || round.is_last() {
                break;
            }
        }
        Ok(())
    }

    /// Lets `run` take the warp whose turn it is up to its next jump, and counts that.
    #[inline(always)]
    fn take_run(
        &mut self,
        turns: &mut Turns,
        round: &mut Round,
        run: impl FnOnce(&mut Self, usize, &mut Round) -> Run,
    ) -> Result<(), Box<KernelFault>> {
        let index = first_lane(turns.waiting);
        let (first, threads) = (self.warps[index].pc, self.warps[index].active.count_ones());
        self.state.clock = Clock { pc: first, pace: round.pace };
        let Run { last, outcome } = run(self, index, round);
        round.counts.add(first..last + 1, threads);
        let (flow, warp, instructions) = (outcome?, &mut self.warps[index], last + 1 - first);
        warp.cycle += instructions as u64 * round.pace;
        turns.left -= instructions as i64;
        if flow != Flow::Jump || warp.pc <= last && turns.left <= 0 {
            *turns = Turns { waiting: turns.waiting & (turns.waiting - 1), left: round.turn as i64 };
            round.polled |= flow == Flow::Poll;
            round.called_host |= warp.state == WarpState::InService;
        }
        Ok(())
    }

    /// The inner loop of the interpreter.
    #[inline(always)]
    fn run_straight(&mut self, warp: usize, round: &mut Round, is_watched: bool) -> Run {
        let grid = round.grid;
        let mut context = self.context(warp, grid, GlobalMemory::Direct(round.space), round.access);
        let (mut last, mut flow) = (context.warp.pc, Flow::Next);
        for op in &grid.program().ops[last..] {
            if is_watched {
                round.jit.watch(grid, context.warp, last);
            }
            flow = op.run(&mut context);
            if flow != Flow::Next {
                break;
            }
            last += 1;
        }
        let outcome = match flow {
            Flow::Stop => self.release_barriers(warp, grid).map(|_| flow),
            Flow::Fault => Err(self.take_fault(grid, warp, last)),
            _ => Ok(flow),
        };
        Run { last, outcome }
    }

    fn step_straight(&mut self, warp: usize, round: &mut Round, sink: &mut dyn EventSink) -> Run {
        loop {
            let run = self.step_once(warp, round, sink);
            if !matches!(run.outcome, Ok(Flow::Next)) {
                return run;
            }
        }
    }

    fn step_once(&mut self, warp: usize, round: &mut Round, sink: &mut dyn EventSink) -> Run {
        let (last, grid) = (self.warps[warp].pc, round.grid);
        if let Some(inspector) = &grid.inspector {
            inspector.before(Site { grid, block: self, warp, memory: GlobalMemory::Direct(round.space), issued: None });
        }
        round.access.lists_texels = sink.wants(Kind::Lanes);
        let outcome = self.step_by_own_clock(warp, round.grid, round.space, round.access).map(|step| {
            if step.accessed && round.access.is_deferred() {
                round.access.perform(round.access.global, round.space);
                self.complete(warp, round.access);
            }
            self.emit_step(round.grid, warp, &step, round.access, None, sink);
            if let Some(inspector) = &grid.inspector {
                let site = Site { grid, block: self, warp, memory: GlobalMemory::Direct(round.space), issued: None };
                inspector.after(site, &step, round.access);
            }
            step.flow
        });
        Run { last, outcome }
    }

    /// Executes just one instruction of a ready warp.
    pub fn run_one(
        &mut self,
        warp: usize,
        round: &mut Round,
        sink: &mut dyn EventSink,
    ) -> Result<(), Box<KernelFault>> {
        let mut turns = Turns { waiting: 1 << warp, left: 1 };
        self.take_run(&mut turns, round, |block, warp, round| block.step_once(warp, round, sink))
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
