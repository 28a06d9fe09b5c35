//! Runs the coming turns of a launch ahead, on several host threads. It is there only for speed.
//!
//! A *batch* is the turns that one thread would take next, cut into a [`Chunk`] for each thread. Each chunk runs in a
//! [transaction](crate::mem::SharedSpace), and those before the first that fails are kept. A chunk fails if it depends on
//! an earlier one, faults or calls the host; one thread then runs those turns in the usual way. So memory, output, counts
//! and faults are exactly those of one thread. The launch works out the time of the turns that were kept afterwards.

mod chunk;
mod helpers;
mod planner;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use chunk::{Assignment, Chunk};
pub use chunk::{Blocks, Turn};
use helpers::{Helper, Job};
use planner::{Arrays, Outcome, STRETCH};
pub use planner::{Candidates, Planner, Tuning, can_run_ahead};

use super::counts::ExecutionCounts;
use crate::gpu::kepler::exec::Grid;
use crate::mem::{AddressSpace, Claims, Conflict, Expectations, SharedSpace, Spaces};

/// A transaction's number is a byte.
const MOST_THREADS: usize = 256;
/// A tracked access takes as long as about so many instructions, so with more of them threads cannot gain.
const INSTRUCTIONS_PER_TRACKED_ACCESS: u64 = 16;

/// What a launch offers to have run ahead, and where the results go.
pub struct Offer<'a> {
    pub grid: &'a Arc<Grid>,
    pub planner: &'a mut Planner,
    pub candidates: Candidates,
    /// The blocks of some of those turns.
    pub blocks: &'a dyn Fn(Range<u64>) -> Blocks,
    /// The instructions after which a block gives way.
    pub turn_length: u64,
    /// How many new blocks can stay on the card. There is no limit for started ones.
    pub free_slots: Option<usize>,
    /// The most instructions that will all have had their time before anything else can look at memory.
    pub allowance: u64,
    /// What compiling the kernel has taken for one thread. Several need code of their own.
    pub compile_time: Duration,
    pub turns: &'a mut VecDeque<Turn>,
    pub counts: &'a mut ExecutionCounts,
}

/// The host threads of the functional engine. None is started before it is needed.
pub struct Threads {
    pub count: usize,
    pub tuning: Tuning,
    team: Option<Team>,
    /// The turns that other threads ran and that were kept.
    #[cfg(test)]
    turns_of_helpers: usize,
}

/// What is made once for all spaces with the same `linear` addresses.
struct Team {
    linear: Range<u64>,
    claims: Claims,
    own: Chunk,
    helpers: Vec<Helper<Chunk>>,
}

impl Team {
    fn new(space: &AddressSpace) -> Option<Self> {
        // Under a limit on addresses, the program needs them more.
        let (claims, view) = (!space.maps_on_demand()).then(|| Claims::new(space).ok().zip(space.view().ok()))??;
        Some(Self { linear: space.linear(), claims, own: Chunk::new(view), helpers: Vec::new() })
    }

    fn grow(&mut self, threads: usize, space: &AddressSpace) -> std::io::Result<()> {
        while self.helpers.len() + 1 < threads {
            self.helpers.push(Helper::spawn(Chunk::new(space.view()?))?);
        }
        Ok(())
    }
}

impl Threads {
    pub fn new(count: usize) -> Self {
        Self {
            count: count.min(MOST_THREADS),
            tuning: Tuning::default(),
            team: None,
            #[cfg(test)]
            turns_of_helpers: 0,
        }
    }

    /// Runs a batch, if that seems worthwhile.
    pub fn run_ahead(&mut self, mut offer: Offer, spaces: &mut Spaces) {
        let (id, started) = (offer.grid.launch.space, Instant::now());
        let bounds = offer.planner.plan(offer.candidates.clone(), self.count as u64, offer.allowance / 8 * 7);
        let expected = offer.planner.expected_instructions(bounds[bounds.len() - 1] - bounds[0]);
        if bounds.len() < 3
            || expected > offer.allowance / 16 * 15
            || !offer.planner.is_worth_trying(&offer.candidates, offer.compile_time)
        {
            return offer.planner.postpone(offer.allowance);
        }
        let team = self.team.take().filter(|team| team.linear == spaces[id].linear() && team.claims.suit(&spaces[id]));
        let Some(mut team) = team.or_else(|| Team::new(&spaces[id])) else { return offer.planner.postpone(u64::MAX) };
        if team.grow(bounds.len() - 1, &spaces[id]).is_err() {
            self.count = team.helpers.len() + 1;
            self.team = Some(team);
            return;
        }
        let arrays = Arrays::of(&offer.grid.launch, spaces[id].width());
        let banks = offer.grid.launch.kernel.info().banks.iter().filter(|bank| bank.bytes != 0);
        let constants =
            banks.map(|bank| bank.address..bank.address + u64::from(bank.bytes.next_multiple_of(16))).collect();
        let (rewritten, only_read) = offer.planner.rewritten_and_others(&arrays);
        let expectations = Expectations { rewritten, only_read, constants };

        let Team { linear, claims, mut own, helpers } = team;
        let compile_time = own.jit.compile_time();
        let (claims, mut outcome) = spaces.borrow_whole(id, |space| {
            let shared = SharedSpace::new(space, claims, expectations);
            let helpers = &helpers[..bounds.len() - 2];
            self.start(&shared, &offer, &bounds, &mut own, helpers);
            own.run();
            let mut others: Vec<_> = helpers.iter().map(|helper| self.wait_for(helper)).collect();
            let mut chunks: Vec<_> =
                [&mut own].into_iter().chain(others.iter_mut().map(|chunk| &mut **chunk)).collect();
            let (kept, conflict) = judge(&shared, &chunks, &offer);
            let saved_bytes = chunks[0].view.saved_bytes();
            let (space, claims) =
                shared.settle(&mut chunks.iter_mut().map(|it| &mut it.view).collect::<Vec<_>>(), kept);
            #[cfg(test)]
            chunks[..kept].iter().skip(1).for_each(|chunk| self.turns_of_helpers += chunk.turns.len());
            (space, (claims, Outcome { conflict, saved_bytes, ..collect(&mut chunks, kept, &mut offer) }))
        });
        outcome.has_compiled = own.jit.compile_time() != compile_time;
        self.team = Some(Team { linear, claims, own, helpers });
        outcome.time = started.elapsed();
        offer.planner.learn(outcome, &arrays);
    }

    /// Gives each chunk its turns, and starts the helpers.
    fn start(&self, shared: &SharedSpace, offer: &Offer, bounds: &[u64], own: &mut Chunk, helpers: &[Helper<Chunk>]) {
        let first_short = Arc::new(AtomicUsize::new(usize::MAX));
        let assign = |chunk: &mut Chunk, number: usize| {
            let turns = bounds[number]..bounds[number + 1];
            let expected = offer.planner.expected_instructions(turns.end - turns.start).max(offer.planner.chunk);
            let budget = self.tuning.tracked_accesses + expected / INSTRUCTIONS_PER_TRACKED_ACCESS;
            chunk.is_whole = false;
            chunk.assignment = shared.begin(&mut chunk.view, number as u8, budget).ok().map(|()| Assignment {
                grid: Arc::clone(offer.grid),
                blocks: (offer.blocks)(turns),
                number,
                turn_length: offer.turn_length,
                care: offer.planner.care,
                most_instructions: STRETCH * expected,
                free_slots: offer.free_slots.unwrap_or(usize::MAX),
                first_short: Arc::clone(&first_short),
            });
        };
        for (number, helper) in (1..).zip(helpers) {
            assign(&mut helper.job(), number);
            helper.start();
        }
        assign(own, 0);
    }

    /// A helper that has not begun by now is too late, and loses its turns.
    fn wait_for<'a>(&self, helper: &'a Helper<Chunk>) -> std::sync::MutexGuard<'a, Chunk> {
        while self.tuning.insists && helper.job().assignment.is_some() {
            std::thread::yield_now();
        }
        let mut chunk = helper.job();
        chunk.assignment = None;
        chunk
    }
}

/// How many chunks can be kept, and the conflict of the next if it has one.
fn judge(shared: &SharedSpace, chunks: &[&mut Chunk], offer: &Offer) -> (usize, Option<Conflict>) {
    let views: Vec<_> = chunks.iter().map(|chunk| &chunk.view).collect();
    let (mut instructions, mut staying) = (0, 0);
    for (number, chunk) in chunks.iter().enumerate() {
        if let Err(conflict) = shared.judge(&chunk.view, &views[..number]) {
            return (number, Some(conflict));
        }
        for turn in &chunk.turns {
            instructions += turn.executed.warp_instructions;
            if instructions > offer.allowance || offer.free_slots == Some(staying) {
                return (number, None);
            }
            staying += usize::from(turn.block.is_some());
        }
        if !chunk.is_whole {
            return (number + 1, None);
        }
    }
    (chunks.len(), None)
}

/// Hands the launch what the first few chunks did, and empties them all.
fn collect(chunks: &mut [&mut Chunk], kept: usize, offer: &mut Offer) -> Outcome {
    let is_whole = kept == chunks.len() && chunks.iter().all(|chunk| chunk.is_whole);
    let turns = || chunks.iter().flat_map(|chunk| &chunk.turns);
    let blocks_stay = turns().any(|turn| turn.block.as_ref().is_some_and(|block| !block.is_done()));
    for (number, chunk) in chunks.iter_mut().enumerate() {
        chunk.hand_over_counts((number < kept).then_some(offer.counts));
        offer.turns.extend(chunk.turns.drain(..).filter(|_| number < kept));
    }
    let instructions = offer.turns.iter().map(|turn| turn.executed.warp_instructions).sum();
    let blocks_stay = blocks_stay || offer.free_slots.is_none();
    Outcome {
        time: Default::default(),
        turns: offer.turns.len() as u64,
        instructions,
        blocks_stay,
        is_whole,
        conflict: None,
        saved_bytes: 0,
        has_compiled: false,
    }
}
