//! Runs blocks for a caller that decides which go when and keeps the time itself, as sampled mode does.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::counts::ExecutionCounts;
use super::leftovers::{Leftovers, Reused};
use super::parallel::{Blocks, Candidates, Offer, Threads, Turn};
use super::round::{Round, Tools};
use super::{BLOCK_TURN, WARP_SLOTS, block_event, is_watched, warp_turn};
use crate::gpu::kepler::engine::{Executed, Surroundings};
use crate::gpu::kepler::exec::Grid;
use crate::gpu::kepler::state::{Block, KernelFault, Placement, WarpState};
use crate::mem::Spaces;
use crate::observe::{Event, InstructionCounts, Kind};

type Fault = Box<KernelFault>;

/// What is kept from one [`Stretch`] to the next.
pub struct BlockRunner {
    tools: Box<Tools>,
    threads: Threads,
    leftovers: Leftovers,
    executed: Executed,
}

impl BlockRunner {
    pub fn new(threads: usize) -> Self {
        let (tools, leftovers, executed) = Default::default();
        Self { tools, threads: Threads::new(threads), leftovers, executed }
    }

    /// By all the stretches that have finished.
    pub fn executed(&self) -> Executed {
        self.executed
    }

    /// Begins some work on `grid`, which is to stop soon after `limit` warp instructions.
    pub fn begin<'a>(&'a mut self, grid: &'a Arc<Grid>, limit: u64) -> Stretch<'a> {
        let (reused, counts) = (self.leftovers.take(grid, &self.threads), ExecutionCounts::new(grid.program()));
        Stretch { runner: self, grid, reused, counts, limit, blocks: 0, longest_block: 0 }
    }
}

/// Some work on the blocks of one grid, and its counts.
pub struct Stretch<'a> {
    runner: &'a mut BlockRunner,
    grid: &'a Arc<Grid>,
    reused: Reused,
    counts: ExecutionCounts,
    limit: u64,
    blocks: u64,
    longest_block: u64,
}

/// What a stretch has done.
pub struct Ran {
    pub executed: Executed,
    /// The counts of each instruction that ran.
    pub profile: Vec<InstructionCounts>,
    /// The blocks that it started, and the most warp instructions of any that `run_whole` ran.
    pub blocks: u64,
    pub longest_block: u64,
}

/// A block that has not ended, and the warp instructions that it has executed.
pub struct Begun {
    pub block: Box<Block>,
    pub warp_instructions: u64,
}

impl Stretch<'_> {
    pub fn warp_instructions(&self) -> u64 {
        self.counts.executed.warp_instructions
    }

    /// The warp instructions until its limit.
    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.warp_instructions())
    }

    /// Runs blocks from the front of `unstarted`, each to its end, until the limit. It stops at a block that waits for
    /// other grids or has more than `block_limit` warp instructions, and returns that. Any number of threads gives the
    /// result of one.
    pub fn run_whole(
        &mut self,
        unstarted: &mut Range<u64>,
        block_limit: u64,
        around: &mut Surroundings,
    ) -> Result<Option<Begun>, Fault> {
        let (length, mut ahead) = (block_limit.clamp(1, BLOCK_TURN), VecDeque::new());
        while !unstarted.is_empty() && (!ahead.is_empty() || self.left() > 0) {
            if ahead.is_empty() && !is_watched(around) {
                self.run_ahead(unstarted.clone(), length, &mut ahead, around);
            }
            let (number, before) = (unstarted.start, self.warp_instructions());
            (unstarted.start, self.blocks) = (number + 1, self.blocks + 1);
            let block = match ahead.pop_front() {
                Some(Turn { executed, block, .. }) => {
                    self.counts.executed += executed;
                    block
                }
                None => self.first_turn(number, length, around)?,
            };
            if let Some(mut block) = block {
                let left = block_limit.saturating_sub(self.warp_instructions() - before);
                self.run(&mut block, left, around)?;
                if !block.is_done() {
                    return Ok(Some(Begun { block, warp_instructions: self.warp_instructions() - before }));
                }
                self.reused.spare = Some(block);
            }
            self.longest_block = self.longest_block.max(self.warp_instructions() - before);
        }
        Ok(None)
    }

    /// Offers the first turns of blocks to several threads. Only the last one that they take can outlast its turn.
    fn run_ahead(&mut self, numbers: Range<u64>, length: u64, turns: &mut VecDeque<Turn>, around: &mut Surroundings) {
        let (allowance, size) = (self.left(), self.grid.launch.grid);
        let planner = self.reused.planner.as_deref_mut();
        let Some(planner) = planner.filter(|planner| planner.is_ready(numbers.end - numbers.start)) else { return };
        planner.pause();
        let offer = Offer {
            grid: self.grid,
            planner,
            candidates: Candidates { turns: numbers, row: Some(size.x.into()).filter(|&row| row < size.volume()) },
            blocks: &Blocks::Unstarted,
            turn_length: length,
            free_slots: Some(1),
            allowance,
            compile_time: self.runner.tools.jit.compile_time(),
            turns,
            counts: &mut self.counts,
        };
        self.runner.threads.run_ahead(offer, around.spaces);
    }

    /// Takes the same turn as another thread would. Returns the block unless it has ended.
    fn first_turn(&mut self, number: u64, length: u64, around: &mut Surroundings) -> Result<Option<Box<Block>>, Fault> {
        self.reused.planner.iter_mut().for_each(|planner| planner.start_turn());
        let (spare, smx) = (self.reused.spare.take(), (number % u64::from(self.grid.card.smx_count)) as u32);
        let (mut block, before) = (self.fresh(spare, number, smx, around), self.warp_instructions());
        self.run_rounds(&mut block, length, around)?;
        let executed = self.warp_instructions() - before;
        self.reused.planner.iter_mut().for_each(|planner| planner.note_turn(executed));
        if block.is_done() {
            self.reused.spare = Some(block);
            return Ok(None);
        }
        Ok(Some(block))
    }

    /// Replaces a block that has ended by the one with this number.
    pub fn restart(&mut self, block: &mut Box<Block>, number: u64, smx: u32, around: &mut Surroundings) {
        let spare = self.reused.spare.take();
        self.reused.spare = Some(std::mem::replace(block, self.fresh(spare, number, smx, around)));
        self.blocks += 1;
    }

    fn fresh(&self, spare: Option<Box<Block>>, number: u64, smx: u32, around: &mut Surroundings) -> Box<Block> {
        let block = Block::fresh(spare, self.grid, number, Placement { smx, warp_slots: &WARP_SLOTS });
        around.observers.emit_with(Kind::Block, || Event::BlockStart(block_event(self.grid, &block)));
        block
    }

    /// Runs a block until it ends, waits for other grids, or has executed about `budget` warp instructions, of which its
    /// warps get equal shares. Returns how many it executed.
    pub fn run(&mut self, block: &mut Block, budget: u64, around: &mut Surroundings) -> Result<u64, Fault> {
        let mut executed = 0;
        while !block.is_done() && executed < budget {
            let before = self.warp_instructions();
            self.run_rounds(block, budget - executed, around)?;
            if self.warp_instructions() == before {
                break;
            }
            executed += self.warp_instructions() - before;
        }
        Ok(executed)
    }

    /// Runs one warp of a block until it stops or has executed about `budget` instructions. Returns how many it executed.
    pub fn run_warp(
        &mut self,
        block: &mut Block,
        warp: usize,
        budget: u64,
        around: &mut Surroundings,
    ) -> Result<u64, Fault> {
        let (before, is_watched) = (self.warp_instructions(), is_watched(around));
        let mut executed = 0;
        while executed < budget && block.warps()[warp].state() == WarpState::Ready {
            let mut round = self.round((budget - executed).min(BLOCK_TURN), 0, around.spaces);
            block.run_turn(warp, &mut round, is_watched.then_some(&mut *around.observers))?;
            self.serve(block, around)?;
            executed = self.warp_instructions() - before;
        }
        Ok(executed)
    }

    /// As [`run_warp`](Self::run_warp), which stops only at a jump. This is slow, and stops after exactly `count`.
    pub fn step_warp(
        &mut self,
        block: &mut Block,
        warp: usize,
        count: u64,
        around: &mut Surroundings,
    ) -> Result<u64, Fault> {
        let mut executed = 0;
        while executed < count && block.warps()[warp].state() == WarpState::Ready {
            block.run_one(warp, &mut self.round(1, 0, around.spaces), around.observers)?;
            executed += 1;
        }
        if executed > 0 {
            self.serve(block, around)?;
        }
        Ok(executed)
    }

    /// Runs rounds until a warp polls or calls the host, none is ready, or `length` warp instructions have run.
    fn run_rounds(&mut self, block: &mut Block, length: u64, around: &mut Surroundings) -> Result<(), Fault> {
        let (last, is_watched) = (self.warp_instructions().saturating_add(length), is_watched(around));
        let mut round = self.round(warp_turn(length, block), last, around.spaces);
        if is_watched { block.step_round(&mut round, around.observers) } else { block.run_round(&mut round) }?;
        self.serve(block, around)
    }

    fn round<'r>(&'r mut self, turn: u64, last: u64, spaces: &'r mut Spaces) -> Round<'r> {
        let (grid, counts, Tools { access, jit }) = (&**self.grid, &mut self.counts, &mut *self.runner.tools);
        let space = &mut spaces[grid.launch.space];
        Round { grid, space, counts, access, jit, turn, last, pace: 1, polled: false, called_host: false }
    }

    /// Follows up a block that has just run: answers its calls of the host, or tells of its end.
    fn serve(&mut self, block: &mut Block, around: &mut Surroundings) -> Result<(), Fault> {
        // The timing engine's knowledge of this is out of date.
        block.state.shared_is_read_only = false;
        if block.is_done() {
            around.services.block_ended(self.grid, block);
            around.observers.emit_with(Kind::Block, || Event::BlockEnd(block_event(self.grid, block)));
            return Ok(());
        }
        for warp in 0..block.warps().len() {
            if block.warps()[warp].state() == WarpState::InService {
                around.services.call(self.grid, block, warp, &mut around.spaces[self.grid.launch.space], around.now)?;
                around.services.take_events().for_each(|event| around.observers.emit(event));
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Ran {
        let (program, executed) = (self.grid.program(), self.counts.executed);
        self.reused.planner.iter_mut().for_each(|planner| planner.pause());
        self.runner.leftovers.keep(program.id(), self.reused);
        self.runner.executed += executed;
        Ran { executed, profile: self.counts.profile(program), blocks: self.blocks, longest_block: self.longest_block }
    }
}
