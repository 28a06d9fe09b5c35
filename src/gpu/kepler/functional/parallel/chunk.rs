//! The consecutive turns that one thread runs in one transaction.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::helpers::Job;
use super::planner::Care;
use crate::gpu::kepler::engine::Executed;
use crate::gpu::kepler::exec::{Access, Grid};
use crate::gpu::kepler::functional::counts::ExecutionCounts;
use crate::gpu::kepler::functional::round::Round;
use crate::gpu::kepler::functional::warp_turn;
use crate::gpu::kepler::jit::{self, Ended, Successor, Successors};
use crate::gpu::kepler::launch::LaunchId;
use crate::gpu::kepler::state::{Block, Placement};
use crate::mem::{AddressSpace, Conflict};

/// No kernel that is run ahead asks where it is placed.
const ANYWHERE: Placement = Placement { smx: 0, warp_slots: &[] };

/// A block's turn that has been run ahead. Its clocks started at zero and counted instructions.
pub struct Turn {
    pub executed: Executed,
    pub latest_clock: u64,
    /// The block afterwards, unless this was its first turn and its last.
    pub block: Option<Box<Block>>,
}

/// Whose turns they are.
pub enum Blocks {
    Unstarted(Range<u64>),
    /// Copies, so that the blocks stay as they were if the chunk is not kept.
    #[expect(clippy::vec_box, reason = "blocks move between queues in their boxes")]
    Started(Vec<Box<Block>>),
}

pub struct Assignment {
    pub grid: Arc<Grid>,
    pub blocks: Blocks,
    pub number: usize,
    pub turn_length: u64,
    pub care: Care,
    /// It takes no further turn after so many instructions, or once so many unstarted blocks have stayed on the card.
    pub most_instructions: u64,
    pub free_slots: usize,
    /// The lowest number of a chunk that has stopped short. Those after it cannot be kept.
    pub first_short: Arc<AtomicUsize>,
}

pub struct Chunk {
    pub view: AddressSpace,
    /// Until a thread takes it up.
    pub assignment: Option<Assignment>,
    pub turns: Vec<Turn>,
    /// Whether those are all that it was given.
    pub is_whole: bool,
    /// What it keeps from one assignment of a launch to the next.
    tools: Option<Tools>,
    pub jit: jit::Runner,
}

struct Tools {
    launch: LaunchId,
    counts: ExecutionCounts,
    access: Box<Access>,
    spare: Option<Box<Block>>,
}

impl Chunk {
    pub fn new(view: AddressSpace) -> Self {
        Self { view, assignment: None, turns: Vec::new(), is_whole: false, tools: None, jit: jit::Runner::default() }
    }

    /// Adds the counts of each instruction in its turns to `total`, or drops them.
    pub fn hand_over_counts(&mut self, total: Option<&mut ExecutionCounts>) {
        if let Some(tools) = &mut self.tools {
            tools.counts.hand_over(total);
        }
    }
}

impl Job for Chunk {
    fn run(&mut self) {
        let Some(Assignment { grid, blocks, number, turn_length, care, most_instructions, free_slots, first_short }) =
            self.assignment.take()
        else {
            return;
        };
        self.tools.take_if(|tools| tools.launch != grid.id);
        let tools = self.tools.get_or_insert_with(|| Tools::new(&grid));
        let (mut unstarted, mut started) = match blocks {
            Blocks::Unstarted(numbers) => (numbers, Vec::new().into_iter()),
            Blocks::Started(blocks) => (0..0, blocks.into_iter()),
        };
        let (count, mut instructions, mut staying) = ((unstarted.end - unstarted.start) as usize + started.len(), 0, 0);
        while self.turns.len() < count && number <= first_short.load(Relaxed) {
            let starts_carefully = care == Care::FirstTurn && number > 0 && self.turns.is_empty();
            self.view.be_careful(care == Care::Always || starts_carefully);
            let (block, is_new) = match unstarted.next() {
                Some(number) => (Block::fresh(tools.spare.take(), &grid, number, ANYWHERE), true),
                None => (started.next().expect("the turns were counted"), false),
            };
            let mut successors = |Ended { block, warp_instructions, idle_lanes, space }: Ended| {
                let goes_on =
                    instructions + warp_instructions < most_instructions && number <= first_short.load(Relaxed);
                let number = (goes_on && !space.is_full()).then(|| unstarted.next())??;
                let executed = Executed::of_warps(warp_instructions, idle_lanes);
                self.turns.push(Turn { executed, latest_clock: block.latest_clock(), block: None });
                instructions += warp_instructions;
                Some(Successor { number, placement: ANYWHERE, cycle: 0 })
            };
            let successors = (is_new && !starts_carefully).then_some(&mut successors as _);
            let Some(mut turn) =
                tools.take_turn(&grid, block, turn_length, (&mut self.view, &mut self.jit), successors)
            else {
                self.view.fail(Conflict::Refused);
                break;
            };
            if is_new {
                tools.spare = turn.block.take_if(|block| block.is_done());
                staying += usize::from(turn.block.is_some());
            }
            instructions += turn.executed.warp_instructions;
            self.turns.push(turn);
            if instructions >= most_instructions || is_new && staying >= free_slots || self.view.is_full() {
                break;
            }
        }
        self.is_whole = self.turns.len() == count;
        if !self.is_whole {
            first_short.fetch_min(number, Relaxed);
        }
    }
}

impl Tools {
    fn new(grid: &Grid) -> Self {
        Self { launch: grid.id, counts: ExecutionCounts::new(grid.program()), access: Box::default(), spare: None }
    }

    /// Gives nothing if the block faults, meets a conflict or calls the host.
    fn take_turn(
        &mut self,
        grid: &Grid,
        mut block: Box<Block>,
        length: u64,
        (space, jit): (&mut AddressSpace, &mut jit::Runner),
        successors: Option<&mut Successors>,
    ) -> Option<Turn> {
        let (before, counts, access) = (self.counts.executed, &mut self.counts, &mut *self.access);
        let (turn, last) = (warp_turn(length, &block), before.warp_instructions + length);
        let mut round =
            Round { grid, space, counts, access, jit, turn, last, pace: 1, polled: false, called_host: false };
        block.set_clocks(0);
        block.run_first_round(&mut round, successors).ok().filter(|()| !round.called_host)?;
        Some(Turn { executed: self.counts.executed - before, latest_clock: block.latest_clock(), block: Some(block) })
    }
}
