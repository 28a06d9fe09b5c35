//! The two ways to execute: one instruction that is fully described, or many as fast as possible.

use super::access::Access;
use super::barrier::WarpSet;
use super::block::Block;
use super::context::{Clock, Context, Flow, Global};
use super::fault::{FaultKind, KernelFault, Trap};
use super::grid::Grid;
use super::lanes::Mask;
use super::program::{Op, Pc, Program};
use super::warp::WarpState;
use crate::gpu::kepler::engine::Executed;
use crate::mem::AddressSpace;
use crate::observe::EventSink;

/// What one instruction did.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub pc: Pc,
    /// The lanes on this path of control flow.
    pub active: Mask,
    /// Those of them that passed its guard.
    pub lanes: Mask,
    /// Whether it filled in the `Access`.
    pub accessed: bool,
    /// Whether it sent the active lanes different ways.
    pub diverged: bool,
    /// The warps that it let through a barrier; its own may be one.
    pub released: WarpSet,
    /// A bit for each barrier that it opened.
    pub(super) opened: u16,
    pub(super) flow: Flow,
}

/// Counts of executed instructions, kept per straight run of them and summed late.
pub struct Tally {
    pub executed: Executed,
    /// For each `Pc`, the runs that began there less those that ended just before.
    changes: Vec<u64>,
}

impl Tally {
    pub fn new(program: &Program) -> Self {
        Self { executed: Executed::default(), changes: vec![0; program.len() + 1] }
    }

    /// Counts the instructions from `first` to `last`, executed with the lanes `active`.
    #[inline(always)]
    pub fn add(&mut self, first: Pc, last: Pc, active: Mask) {
        let instructions = (last + 1 - first) as u64;
        self.executed.warp_instructions += instructions;
        self.executed.thread_instructions += instructions * u64::from(active.count_ones());
        self.changes[first] = self.changes[first].wrapping_add(1);
        self.changes[last + 1] = self.changes[last + 1].wrapping_sub(1);
    }

    /// How often each `Pc` was executed.
    pub fn counts(&self) -> impl Iterator<Item = u64> {
        self.changes.iter().scan(0_u64, |count, change| {
            *count = count.wrapping_add(*change);
            Some(*count)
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
    /// The cycles by which a warp's clock advances for each of its instructions.
    pub pace: u64,
    /// Set when a warp seems to be waiting for another block or for the host.
    pub polled: bool,
    /// Set when a warp is left `InService`.
    pub called_host: bool,
}

impl Block {
    /// Executes the next instruction of a warp that is `Ready`, at `cycle`.
    ///
    /// A memory instruction is described in `access`. If that [`is_deferred`](Access::is_deferred), it has been
    /// checked but its global lanes are yet to be performed.
    #[inline]
    pub fn step(
        &mut self,
        warp: usize,
        grid: &Grid,
        space: &AddressSpace,
        cycle: u64,
        access: &mut Access,
    ) -> Result<Step, Box<KernelFault>> {
        let (pc, active) = (self.warps[warp].pc, self.warps[warp].active);
        let op = &grid.program().ops[pc];
        let lanes = active & op.guard.lanes(&self.warps[warp]);
        let mut context = self.context(warp, grid, Global::Deferred(space), access, Clock { cycle, pc, pace: 0 });
        let flow = if lanes == 0 { Flow::Next } else { (*op.handler)(&mut context, lanes) };
        let Context { accessed, diverged, trap, .. } = context;
        let mut step = Step { pc, active, lanes, accessed, diverged, released: 0, opened: 0, flow };
        match flow {
            Flow::Next => self.warps[warp].pc = pc + 1,
            Flow::Jump | Flow::Poll => {}
            Flow::Stop => {
                let released = self.settle(warp, grid)?;
                (step.released, step.opened) = (released.warps, released.barriers);
            }
            Flow::Fault => return Err(self.trapped(grid, warp, pc, trap)),
        }
        Ok(step)
    }

    /// Gives each `Ready` warp a turn, in order, performing its accesses at once.
    pub fn run_round(&mut self, round: &mut Round) -> Result<(), Box<KernelFault>> {
        round.grid.card.simd.run(
            #[inline(always)]
            || {
                for warp in 0..self.warps.len() {
                    if self.warps[warp].state == WarpState::Ready {
                        self.run_turn(warp, round)?;
                    }
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn run_turn(&mut self, warp: usize, round: &mut Round) -> Result<(), Box<KernelFault>> {
        let (grid, tally) = (round.grid, &mut *round.tally);
        let clock = Clock { cycle: self.warps[warp].cycle, pc: 0, pace: round.pace };
        let mut context = self.context(warp, grid, Global::Direct(round.space), round.access, clock);
        let end = tally.executed.warp_instructions + round.turn;
        let (flow, last) = loop {
            let (first, active) = (context.warp.pc, context.warp.active);
            context.clock.pc = first;
            let (flow, last) = run_straight(&grid.program().ops, first, active, &mut context);
            tally.add(first, last, active);
            context.clock.cycle += (last + 1 - first) as u64 * round.pace;
            if flow != Flow::Jump || tally.executed.warp_instructions >= end {
                break (flow, last);
            }
        };
        context.warp.cycle = context.clock.cycle;
        round.called_host |= context.warp.state == WarpState::InService;
        match flow {
            Flow::Next | Flow::Jump => {}
            Flow::Poll => round.polled = true,
            Flow::Stop => _ = self.settle(warp, grid)?,
            Flow::Fault => {
                let trap = context.trap;
                return Err(self.trapped(grid, warp, last, trap));
            }
        }
        Ok(())
    }

    /// The same round, one `step` at a time, each of which is emitted once it is complete.
    pub fn step_round(&mut self, round: &mut Round, sink: &mut dyn EventSink) -> Result<(), Box<KernelFault>> {
        for warp in 0..self.warps.len() {
            let end = round.tally.executed.warp_instructions + round.turn;
            while self.warps[warp].state == WarpState::Ready {
                let (pc, cycle) = (self.warps[warp].pc, self.warps[warp].cycle);
                round.tally.add(pc, pc, self.warps[warp].active);
                self.warps[warp].cycle += round.pace;
                let step = self.step(warp, round.grid, round.space, cycle, round.access)?;
                if step.accessed && round.access.is_deferred() {
                    round.access.perform(round.access.global, round.space);
                    self.complete(warp, round.access);
                }
                self.emit_step(round.grid, warp, &step, round.access, None, sink);
                let flow = step.flow;
                round.polled |= flow == Flow::Poll;
                round.called_host |= self.warps[warp].state == WarpState::InService;
                if flow != Flow::Next && (flow != Flow::Jump || round.tally.executed.warp_instructions >= end) {
                    break;
                }
            }
        }
        Ok(())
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

    #[inline(always)]
    fn context<'a>(
        &'a mut self,
        warp: usize,
        grid: &'a Grid,
        global: Global<'a>,
        access: &'a mut Access,
        clock: Clock,
    ) -> Context<'a> {
        let (warp, block, uniforms) = (&mut self.warps[warp], &mut self.common, &grid.uniforms[..]);
        assert!(grid.program().storage.fits(&warp.rows, uniforms), "a block runs only the grid that it was made for");
        Context { warp, block, grid, uniforms, global, access, clock, accessed: false, diverged: false, trap: None }
    }

    #[cold]
    fn trapped(&self, grid: &Grid, warp: usize, pc: Pc, trap: Option<Box<Trap>>) -> Box<KernelFault> {
        let Trap { lane, kind } = trap.map_or(Trap { lane: 0, kind: FaultKind::Trap }, |trap| *trap);
        self.fault(grid, warp, Some(lane), pc, kind)
    }
}

/// The inner loop of functional mode. Runs from `pc` up to an instruction that is not followed by the next.
#[inline(always)]
fn run_straight(ops: &[Op], mut pc: Pc, active: Mask, context: &mut Context) -> (Flow, Pc) {
    loop {
        let op = &ops[pc];
        let lanes = active & context.test(op.guard);
        if lanes != 0 {
            let flow = (*op.handler)(context, lanes);
            if flow != Flow::Next {
                return (flow, pc);
            }
        }
        pc += 1;
    }
}
