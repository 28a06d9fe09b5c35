//! The blocks of one launch, as the functional engine runs them.
//!
//! New blocks take their first turns for as long as the card has room. Then comes a *pass*, in which each block that is on
//! the card takes another turn, and so on. So the order of the coming turns is known before they are taken.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::counts::ExecutionCounts;
use super::leftovers::Reused;
use super::parallel::{Blocks, Candidates, Offer, Planner, Threads, Turn};
use super::progress::Progress;
use super::round::{Round, Tools};
use super::{
    BLOCK_TURN, LONG_STEP_CYCLES, LONG_STEP_INSTRUCTIONS, STEP_CYCLES, STEP_INSTRUCTIONS, WARP_SLOTS, WARP_TURN,
    block_event, is_watched,
};
use crate::clock::{Frequency, SimTime};
use crate::gpu::kepler::engine::{Executed, Finished, Surroundings, Work};
use crate::gpu::kepler::exec::Grid;
use crate::gpu::kepler::jit::{Ended, Successor};
use crate::gpu::kepler::services::Services;
use crate::gpu::kepler::state::{Block, KernelFault, Placement, WarpState};
use crate::observe::{Event, Kind, Series};

/// With fewer warps on the card, or one block, a launch is *small*. A whole turn would take it far ahead of the host, so its
/// turns are shorter, and a step can end in the middle of one.
const SMALL_WARPS: u64 = 16;
const SMALL_TURN: u64 = 1 << 16;

/// A block that has started, and the slot that it has on the card.
struct ResidentBlock {
    block: Box<Block>,
    slot: u32,
}

/// The terms of one step.
#[derive(Clone, Copy)]
pub struct Step {
    /// The instructions that are left before the run's limit.
    pub most: u64,
    /// The cycles from one instruction of a warp to its next.
    pub pace: u64,
    /// So many instructions are sure to be run, in this step and the next ones, before anything else happens.
    pub allowance: u64,
}

/// The terms of one turn on this thread.
#[derive(Clone, Copy)]
struct Terms {
    /// The instructions after which it is cut short.
    most: u64,
    pace: u64,
    /// The cycles that an instruction adds to the launch.
    cycles_each: f64,
    is_watched: bool,
    /// If it is a block's first and last, those of further blocks follow until the launch has so many instructions.
    followed_until: u64,
}

pub struct FunctionalLaunch {
    grid: Arc<Grid>,
    /// The numbers of the blocks that have not started.
    unstarted: Range<u64>,
    first_block: u64,
    /// The front one runs.
    running: VecDeque<ResidentBlock>,
    /// Blocks that wait for other grids, by number. They have no slot.
    parked: BTreeMap<u64, Box<Block>>,
    /// Blocks that have stopped waiting, and need a slot again.
    returning: VecDeque<Box<Block>>,
    /// A block that has ended, for the next to use.
    spare: Option<Box<Block>>,
    planner: Option<Box<Planner>>,
    /// The next turns, if they have been run already and only their time is left to count.
    ahead: VecDeque<Turn>,
    free_slots: VecDeque<u32>,
    /// The blocks that the card would run at once.
    slots: u32,
    /// What the front block has executed in its turn, once that has begun.
    turn: Option<u64>,
    /// The blocks at the front that have yet to begin their turn in this pass.
    pass_left: usize,
    /// As it was when the launch or the latest pass began.
    is_small: bool,
    counts: ExecutionCounts,
    start: SimTime,
    progress: Progress,
    fault: Option<Box<KernelFault>>,
}

impl FunctionalLaunch {
    pub fn new(Work { grid, blocks, start }: Work, cycle: u64, blocks_per_smx: u32, reused: Reused) -> Self {
        let slots = u64::from(grid.card.smx_count * blocks_per_smx).min(blocks.end - blocks.start) as u32;
        Self {
            is_small: is_small(slots.into(), &grid),
            pass_left: 0,
            counts: ExecutionCounts::new(grid.program()),
            grid,
            first_block: blocks.start,
            unstarted: blocks,
            running: VecDeque::new(),
            parked: BTreeMap::new(),
            returning: VecDeque::new(),
            spare: reused.spare,
            planner: reused.planner,
            ahead: VecDeque::new(),
            free_slots: (0..slots).collect(),
            slots,
            turn: None,
            start,
            progress: Progress::starting_at(cycle),
            fault: None,
        }
    }

    /// The warps that the card would be running.
    pub fn resident_warps(&self) -> u64 {
        self.runnable_blocks().min(self.slots.into()) * u64::from(self.grid.launch.block_warps())
    }

    fn runnable_blocks(&self) -> u64 {
        (self.running.len() + self.returning.len()) as u64 + (self.unstarted.end - self.unstarted.start)
    }

    /// The blocks that have started and not ended.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let running = self.running.iter().map(|resident| &resident.block);
        running.chain(self.parked.values()).chain(&self.returning).map(|block| &**block)
    }

    pub fn has_ended(&self) -> bool {
        self.fault.is_some() || self.runnable_blocks() == 0 && self.parked.is_empty()
    }

    /// The cycle in which it next has something to do, unless it only waits for other grids.
    pub fn due(&self) -> Option<u64> {
        match self.has_ended() {
            true => Some(self.progress.end()),
            false => (self.runnable_blocks() != 0).then_some(self.progress.cycle),
        }
    }

    /// Lets the warps go on, in the block with this number, whose grids have finished by `cycle`.
    pub fn wake(&mut self, number: u64, services: &mut Services, cycle: u64) {
        if self.due().is_none() {
            self.progress.cycle = self.progress.cycle.max(cycle);
        }
        self.returning.extend(self.parked.remove(&number));
        let running = self.running.iter_mut().map(|resident| &mut resident.block);
        if let Some(block) = running.chain(self.returning.iter_mut().rev()).find(|block| block.number() == number) {
            services.resume(&self.grid, block);
        }
    }

    /// Runs one step, and tells what it ran.
    pub fn run(&mut self, step: Step, tools: &mut Tools, threads: &mut Threads, around: &mut Surroundings) -> Executed {
        let cycles_each = step.pace as f64 / self.resident_warps() as f64;
        let [usual, long] = [(STEP_INSTRUCTIONS, STEP_CYCLES), (self.long_step(), LONG_STEP_CYCLES)]
            .map(|(instructions, cycles)| instructions.min((cycles as f64 / cycles_each) as u64));
        let budget = usual.max(long).min(step.most).max(1);
        let allowance = step.allowance.max(budget.min(step.most.saturating_sub(WARP_TURN)));
        let (is_watched, first) = (is_watched(around), self.progress.executed);
        // The limit on the run must be too far off to cut any turn of this step short.
        let may_follow =
            !is_watched && step.most - step.most.min(budget) >= BLOCK_TURN && !around.services.needs_device();
        let followed_until = if may_follow { first.warp_instructions + budget } else { 0 };
        let mut executed = 0;
        while executed < budget && self.runnable_blocks() != 0 && self.fault.is_none() {
            if self.turn.is_none() && self.ahead.is_empty() {
                self.begin_pass_if_full();
                if self.planner.is_some() && !self.is_small && !is_watched {
                    self.run_ahead(allowance.saturating_sub(executed), tools, threads, around);
                }
            }
            let turn = match self.ahead.pop_front() {
                Some(turn) => self.count_turn_ahead(turn, step.pace),
                None => {
                    let most = if self.is_small { budget } else { step.most.max(1) } - executed;
                    self.run_turn(
                        Terms { most, pace: step.pace, cycles_each, is_watched, followed_until },
                        tools,
                        around,
                    )
                }
            };
            self.progress.add(turn, cycles_each);
            executed = (self.progress.executed - first).warp_instructions;
            if around.services.needs_device() {
                break;
            }
        }
        self.planner.iter_mut().for_each(|planner| planner.pause());
        self.progress.executed - first
    }

    /// If every block so far has ended in its first turn, as many instructions again, but too few to empty the card.
    fn long_step(&self) -> u64 {
        let (done, started) = (self.progress.executed.warp_instructions, self.unstarted.start - self.first_block);
        let queued = (self.unstarted.end - self.unstarted.start).saturating_sub(self.slots.into());
        let waits = !self.running.is_empty() || !self.parked.is_empty() || !self.returning.is_empty();
        if waits || self.is_small {
            0
        } else {
            LONG_STEP_INSTRUCTIONS.min(done).min((done / started.max(1)).saturating_mul(queued))
        }
    }

    #[inline]
    fn begin_pass_if_full(&mut self) {
        if self.pass_left == 0 && (self.free_slots.is_empty() || self.unstarted.is_empty() && self.returning.is_empty())
        {
            self.pass_left = self.running.len();
            self.is_small = is_small(self.runnable_blocks().min(self.slots.into()), &self.grid);
        }
    }

    /// Offers the rest of this pass, or else the unstarted blocks, to several threads.
    #[inline]
    fn run_ahead(&mut self, allowance: u64, tools: &Tools, threads: &mut Threads, around: &mut Surroundings) {
        let Some(planner) = &mut self.planner else { return };
        let (are_new, free_slots, size) = (self.pass_left == 0, self.free_slots.len(), self.grid.launch.grid);
        let turns = match self.unstarted.clone() {
            _ if !are_new => 0..self.pass_left as u64,
            Range { start, end } if planner.blocks_stay => start..end.min(start + free_slots as u64),
            all => all,
        };
        if !planner.is_ready(turns.end - turns.start) {
            return;
        }
        planner.pause();
        let copy = |place: u64| self.running[place as usize].block.clone();
        let offer = Offer {
            grid: &self.grid,
            planner,
            candidates: Candidates { turns, row: Some(size.x.into()).filter(|&row| are_new && row < size.volume()) },
            blocks: &|turns| {
                if are_new { Blocks::Unstarted(turns) } else { Blocks::Started(turns.map(copy).collect()) }
            },
            turn_length: BLOCK_TURN,
            free_slots: are_new.then_some(free_slots),
            allowance,
            compile_time: tools.jit.compile_time(),
            turns: &mut self.ahead,
            counts: &mut self.counts,
        };
        threads.run_ahead(offer, around.spaces);
    }

    /// Does for a turn that has been run ahead all that `run_turn` would have done besides running it.
    #[inline]
    fn count_turn_ahead(&mut self, Turn { executed, latest_clock, block }: Turn, pace: u64) -> Executed {
        let (slot, before) = if self.pass_left == 0 {
            self.unstarted.start += 1;
            (self.free_slots.pop_front().expect("no turn is kept without a slot"), None)
        } else {
            self.pass_left -= 1;
            let ResidentBlock { block, slot } = self.running.pop_front().expect("the pass has a block left");
            (slot, Some(block))
        };
        let Some(mut block) = block else {
            self.progress.note_exit(self.progress.cycle + latest_clock * pace);
            self.free_slots.push_back(slot);
            return executed;
        };
        for warp in &mut block.warps {
            warp.cycle = before.as_ref().map_or(self.progress.cycle, |before| before.warps[warp.index].cycle)
                + warp.cycle * pace;
        }
        if block.is_done() {
            self.progress.note_exit(block.latest_clock());
            self.free_slots.push_back(slot);
        } else {
            self.running.push_back(ResidentBlock { block, slot });
        }
        executed
    }

    /// Runs the next turn on this thread, or goes on with the present one, and tells what that turn executed.
    fn run_turn(&mut self, mut terms: Terms, tools: &mut Tools, around: &mut Surroundings) -> Executed {
        let (before, running) = (self.counts.executed, self.running.len());
        let admits = self.turn.is_none() && self.pass_left == 0;
        self.planner.iter_mut().for_each(|planner| planner.start_turn());
        if !admits || self.is_small || !self.returning.is_empty() {
            terms.followed_until = 0;
        }
        if admits {
            self.admit(around);
        } else if self.turn.is_none() {
            self.pass_left -= 1;
        }
        self.fault = self.run_block(terms, tools, around).err();
        // Told at once, so that being observed does not end the step.
        around.services.take_events().for_each(|event| around.observers.emit(event));
        let executed = self.counts.executed - before;
        if let Some(planner) = &mut self.planner {
            planner.note_turn(executed.warp_instructions);
            planner.blocks_stay = if admits { self.running.len() > running } else { planner.blocks_stay };
        }
        executed
    }

    fn run_block(
        &mut self,
        terms: Terms,
        tools: &mut Tools,
        around: &mut Surroundings,
    ) -> Result<(), Box<KernelFault>> {
        let Terms { most, pace, cycles_each, is_watched, followed_until } = terms;
        let (grid, first) = (&*self.grid, self.counts.executed.warp_instructions);
        let length = match () {
            // Such blocks leave their barrier together on a card, and cuSPARSE's count on it. So they get one round each.
            () if grid.program().has_grid_barrier => 1,
            () if self.is_small => SMALL_TURN,
            () => BLOCK_TURN,
        };
        let Some(ResidentBlock { block, slot }) = self.running.front_mut() else { return Ok(()) };
        let (space, counts, used) = (&mut around.spaces[grid.launch.space], &mut self.counts, self.turn.unwrap_or(0));
        let (turn, last) = (WARP_TURN.min(most), first + most.min(length - used));
        let Tools { access, jit } = tools;
        let mut round = Round { grid, space, counts, access, jit, turn, last, pace, polled: false, called_host: false };
        let mut is_parked = false;
        while !(block.is_done() || round.polled || is_parked) && round.counts.executed.warp_instructions < last {
            let before = round.counts.executed.warp_instructions;
            if is_watched {
                block.step_round(&mut round, around.observers)?;
            } else if before == first && followed_until != 0 {
                let mut successors = |Ended { block, warp_instructions, idle_lanes, .. }: Ended| {
                    let step_goes_on = self.progress.executed.warp_instructions + warp_instructions < followed_until;
                    let queued = self.unstarted.end - self.unstarted.start;
                    let has_batch = self.planner.as_ref().is_some_and(|planner| planner.is_ready(queued));
                    let number = (step_goes_on && !has_batch).then(|| self.unstarted.next())??;
                    self.progress.note_exit(block.latest_clock());
                    self.progress.add(Executed::of_warps(warp_instructions, idle_lanes), cycles_each);
                    self.planner.iter_mut().for_each(|planner| planner.note_turn(warp_instructions));
                    around.services.block_ended(grid, block);
                    if let Some(free) = self.free_slots.pop_front() {
                        self.free_slots.push_back(std::mem::replace(slot, free));
                    }
                    Some(Successor { number, placement: placement(*slot, grid), cycle: self.progress.cycle })
                };
                block.run_first_round(&mut round, Some(&mut successors))?;
            } else {
                block.run_round(&mut round)?;
            }
            if round.called_host {
                let now = grid.clock().time_of(self.progress.cycle);
                for warp in 0..block.warps().len() {
                    if block.warps()[warp].state() == WarpState::InService {
                        around.services.call(grid, block, warp, round.space, now)?;
                    }
                }
                break;
            }
            is_parked = round.counts.executed.warp_instructions == before;
        }
        let (used, polled) = (used + round.counts.executed.warp_instructions - first, round.polled);
        self.turn = None;
        if block.is_done() {
            self.progress.note_exit(block.latest_clock());
            around.services.block_ended(grid, block);
            around.observers.emit_with(Kind::Block, || Event::BlockEnd(block_event(grid, block)));
            self.spare = self.vacate();
        } else if is_parked {
            let block = self.vacate();
            self.parked.extend(block.map(|block| (block.number(), block)));
        } else if polled || used >= length {
            self.running.rotate_left(1);
        } else {
            self.turn = Some(used);
        }
        Ok(())
    }

    /// Gives a free slot to a block that wants one, which then runs first.
    fn admit(&mut self, around: &mut Surroundings) {
        let Some(&slot) = self.free_slots.front() else { return };
        let placement = placement(slot, &self.grid);
        let mut block = if let Some(mut block) = self.returning.pop_front() {
            block.place(placement);
            block
        } else if let Some(number) = self.unstarted.next() {
            let block = Block::fresh(self.spare.take(), &self.grid, number, placement);
            around.observers.emit_with(Kind::Block, || Event::BlockStart(block_event(&self.grid, &block)));
            block
        } else {
            return;
        };
        block.set_clocks(self.progress.cycle);
        self.free_slots.pop_front();
        self.running.push_front(ResidentBlock { block, slot });
    }

    /// Takes the front block out of its slot.
    fn vacate(&mut self) -> Option<Box<Block>> {
        let ResidentBlock { block, slot } = self.running.pop_front()?;
        self.free_slots.push_back(slot);
        Some(block)
    }

    /// Puts off its end until DRAM can have moved its data, unless that fits in the L2.
    pub fn wait_for_dram(&mut self, byte_cycles: f64, l2_bytes: u64) {
        // What it asks for beyond all that is allocated, it asks for again, and may find in a cache.
        let bytes = self.counts.generic_bytes(self.grid.program()).min(self.grid.launch.allocated_bytes);
        if bytes > l2_bytes {
            let end = self.grid.clock().ticks_at(self.start) + (bytes as f64 * byte_cycles) as u64;
            self.progress.note_exit(end);
        }
    }

    /// Counts the turns that have been run ahead and will never have their time, since the run is being stopped.
    pub fn drop_turns_ahead(&mut self) -> Executed {
        let before = self.progress.executed;
        self.ahead.drain(..).for_each(|turn| self.progress.executed += turn.executed);
        self.progress.executed - before
    }

    /// The id of its program, and what the next launch of that can use.
    pub fn leave(&mut self) -> (u64, Reused) {
        (self.grid.program().id(), Reused { spare: self.spare.take(), planner: self.planner.take() })
    }

    pub fn finish(self, clock: Frequency, profiling: bool) -> Finished {
        Finished {
            id: self.grid.id,
            start: self.start,
            end: clock.time_of(self.progress.end()),
            executed: self.progress.executed,
            counters: None,
            instructions: if profiling { self.counts.profile(self.grid.program()) } else { Vec::new() },
            progress: Series::default(),
            fault: self.fault,
            longest_block: 0,
            estimate: None,
        }
    }
}

/// Where the block in one of the card's slots runs.
#[inline]
fn placement(slot: u32, grid: &Grid) -> Placement<'static> {
    let first_warp = (slot / grid.card.smx_count * grid.launch.block_warps()) as usize % WARP_SLOTS.len();
    Placement { smx: slot % grid.card.smx_count, warp_slots: &WARP_SLOTS[first_warp..] }
}

fn is_small(resident_blocks: u64, grid: &Grid) -> bool {
    resident_blocks < 2 || resident_blocks * u64::from(grid.launch.block_warps()) < SMALL_WARPS
}
