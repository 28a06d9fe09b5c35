//! Decides when a kernel is run on several threads, and in what chunks, from how that has gone so far.
//!
//! No decision here changes a result, so it is free to watch the host's clock.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::gpu::kepler::exec::Grid;
use crate::gpu::kepler::ir::{Operation, Special};
use crate::gpu::kepler::launch::Launch;
use crate::mem::{Conflict, Width};

/// Several threads must be this much faster than one to be worth their cores.
const LEAST_GAIN: f64 = 1.1;
/// The first batches start threads, compile the kernel again and find out what to track. They may lose this share of the
/// time that the kernel has taken and is about to take, and are not tried before it covers the compiling and `LEAST_STAKE`.
const FIRST_STAKE: f64 = 0.1;
const LEAST_STAKE: f64 = 1e-3;
/// The seconds that other batches may lose before threads are given up: on a fresh try, and after any length of success.
const LEAST_LEAD: f64 = 0.5e-3;
const MOST_LEAD: f64 = 10e-3;
/// When they have lost more, one thread runs for so many times the loss. That is how a busy machine shows, and a kernel
/// that is bound by the host's memory.
const PENALTY: f64 = 32.0;
/// After so many batches, the pace of one thread is measured again.
const BATCHES_PER_MEASUREMENT: u32 = 64;
/// The mean length of a turn is taken over about so many.
const TURNS_REMEMBERED: f64 = 64.0;
/// Chunks stop growing when each keeps so much for undoing, so that this stays in the host's caches.
const MOST_SAVED_BYTES: usize = 384 << 10;
/// A chunk may grow to so many times its size, to hold a whole row of the grid or when its turns prove long.
pub const STRETCH: u64 = 8;

/// Lengths, in warp instructions.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// A shorter chunk is not worth a thread.
    pub least_chunk: u64,
    /// Chunks start at this length, and double while they succeed.
    pub first_chunk: u64,
    pub longest_chunk: u64,
    /// What one thread runs to have its pace measured.
    pub measurement: u64,
    /// The accesses that a chunk may track, however short it is.
    pub tracked_accesses: u64,
    /// For tests: waits for every helper, and never gives up for being slow.
    pub insists: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            least_chunk: 1 << 15,
            first_chunk: 1 << 17,
            longest_chunk: 1 << 21,
            measurement: 1 << 18,
            tracked_accesses: 2048,
            insists: false,
        }
    }
}

/// When a chunk tracks its accesses to the pages that it writes, rather than own them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// In the first page of each array, as every transaction does.
    Least,
    /// In its first turn too. The pages of that block are those that the chunk before is likely to reach.
    FirstTurn,
    Always,
}

/// The turns that could come next.
#[derive(Clone)]
pub struct Candidates {
    /// The numbers of unstarted blocks, or places in the queue of started ones.
    pub turns: Range<u64>,
    /// The blocks in a row of the grid, if they are unstarted and there are several rows.
    pub row: Option<u64>,
}

/// How a batch went.
pub struct Outcome {
    pub time: Duration,
    /// What was kept.
    pub turns: u64,
    pub instructions: u64,
    /// Whether any new block outlasted its first turn.
    pub blocks_stay: bool,
    pub is_whole: bool,
    pub conflict: Option<Conflict>,
    /// What one chunk kept in order to be undone.
    pub saved_bytes: usize,
    pub has_compiled: bool,
}

/// What is known of one kernel.
pub struct Planner {
    tuning: Tuning,
    /// What one thread is to run before the next batch.
    wait: u64,
    /// What that will be when threads are next given up.
    backoff: u64,
    turn_instructions: f64,
    turns_seen: f64,
    pub blocks_stay: bool,
    /// The instructions a second of one thread: its best in the latest measurement, and the step that is being timed.
    serial_pace: f64,
    step: (u64, Duration),
    timed_since: Option<Instant>,
    batches_to_measurement: u32,
    /// All that one thread has run.
    serial_instructions: u64,
    /// The seconds that the first batches may still lose, once they have been tried, and that the others may.
    stake: Option<f64>,
    lead: f64,
    pub chunk: u64,
    pub care: Care,
    /// The places among the parameters of the pointers to arrays that it both reads and writes.
    rewritten: Vec<Option<usize>>,
}

impl Planner {
    pub fn new(tuning: Tuning) -> Self {
        Self {
            tuning,
            wait: tuning.measurement,
            backoff: tuning.measurement,
            turn_instructions: 0.0,
            turns_seen: 0.0,
            blocks_stay: false,
            serial_pace: 0.0,
            step: Default::default(),
            timed_since: None,
            // The first measurement is of cold code and fresh pages.
            batches_to_measurement: 4,
            serial_instructions: 0,
            stake: None,
            lead: LEAST_LEAD,
            chunk: tuning.first_chunk,
            care: Care::Least,
            rewritten: Vec::new(),
        }
    }

    /// Notes that one thread is about to run a turn.
    #[inline]
    pub fn start_turn(&mut self) {
        if self.wait != 0 {
            self.timed_since.get_or_insert_with(Instant::now);
        }
    }

    /// Notes that it has.
    #[inline]
    pub fn note_turn(&mut self, instructions: u64) {
        self.wait = self.wait.saturating_sub(instructions);
        self.serial_instructions += instructions;
        self.step.0 += if self.timed_since.is_some() { instructions } else { 0 };
        self.note_turns(1, instructions);
    }

    #[inline]
    fn note_turns(&mut self, turns: u64, instructions: u64) {
        let (turns, instructions) = (turns as i64 as f64, instructions as i64 as f64);
        let remembered = self.turns_seen.min(TURNS_REMEMBERED);
        self.turns_seen = remembered + turns;
        self.turn_instructions = (self.turn_instructions * remembered + instructions) / self.turns_seen.max(1.0);
    }

    /// Notes that one thread stops running turns for now.
    #[inline]
    pub fn pause(&mut self) {
        let Some(start) = self.timed_since.take() else { return };
        self.step.1 += start.elapsed();
        if self.step.0 >= self.tuning.measurement / 4 {
            let (instructions, time) = std::mem::take(&mut self.step);
            self.serial_pace = self.serial_pace.max(instructions as f64 / time.as_secs_f64());
        }
    }

    /// Whether it is time for a batch, and so many turns might make one.
    #[inline]
    pub fn is_ready(&self, turns: u64) -> bool {
        self.wait == 0
            && turns > 1
            && turns as i64 as f64 * self.turn_instructions >= 2.0 * self.tuning.least_chunk as f64
    }

    /// Whether the kernel is long enough to repay the first batches.
    pub fn is_worth_trying(&mut self, Candidates { turns, .. }: &Candidates, compile_time: Duration) -> bool {
        let instructions = self.serial_instructions.saturating_add(self.expected_instructions(turns.end - turns.start));
        let stake = FIRST_STAKE * instructions as f64 / self.serial_pace.max(1.0);
        let is_enough = stake >= LEAST_STAKE + compile_time.as_secs_f64() || self.tuning.insists;
        self.stake = self.stake.or(is_enough.then_some(stake));
        self.stake.is_some()
    }

    /// Leaves a while to one thread, but at `most` so many instructions, since threads cannot be used now.
    pub fn postpone(&mut self, most: u64) {
        self.wait = self.tuning.first_chunk.min(most.max(self.tuning.least_chunk));
    }

    /// Where each chunk begins, and where the last one ends. Blocks that are neighbours mostly write neighbouring
    /// addresses, so chunks of whole rows, or that end at round numbers, share the fewest pages. Together they have
    /// about `most` instructions at most.
    pub fn plan(&self, Candidates { turns, row }: Candidates, threads: u64, most: u64) -> Vec<u64> {
        let (offered, each) = (turns.end - turns.start, (self.turn_instructions as u64).max(1));
        let available = offered.min(most / each);
        let turns = turns.start..turns.start + available;
        let threads = threads.min(available).min(available.saturating_mul(each) / self.tuning.least_chunk).max(1);
        let row = row.filter(|&row| row * each <= STRETCH / 2 * self.tuning.longest_chunk && offered >= threads * row);
        let usual = (self.chunk / each).max(1);
        let usual = row.map_or(1 << usual.ilog2(), |row| usual.next_multiple_of(row));
        let is_last = available < threads * usual * 3 / 2;
        let length = if is_last { available.div_ceil(threads) } else { usual };
        let grain = row.unwrap_or(1 << (length / 4).max(1).ilog2());
        let mut bounds = vec![turns.start];
        bounds.extend(
            (1..=threads).map(|chunk| {
                ((turns.start + chunk * length + grain / 2) / grain * grain).clamp(turns.start, turns.end)
            }),
        );
        if is_last {
            bounds[threads as usize] = turns.end;
        }
        bounds.dedup();
        bounds
    }

    /// The instructions that so many turns are likely to have.
    pub fn expected_instructions(&self, turns: u64) -> u64 {
        (turns as f64 * self.turn_instructions) as u64
    }

    pub fn learn(&mut self, outcome: Outcome, arrays: &Arrays) {
        let (Tuning { first_chunk, longest_chunk, measurement, insists, .. }, time) =
            (self.tuning, outcome.time.as_secs_f64());
        self.note_turns(outcome.turns, outcome.instructions);
        self.blocks_stay = outcome.blocks_stay;
        let saved = outcome.instructions as f64 / self.serial_pace.max(1.0) - LEAST_GAIN * time;
        let lasting_conflict = outcome.conflict.filter(|&conflict| !self.take_more_care(conflict, arrays));
        let is_learning = outcome.has_compiled || outcome.conflict != lasting_conflict;
        let (stake, loss) = (self.stake.get_or_insert(0.0), if is_learning { -saved } else { 0.0 });
        let covered = loss.clamp(0.0, *stake);
        *stake -= covered;
        let mut lead = MOST_LEAD.min(self.lead + saved + covered);
        self.chunk = match outcome.is_whole {
            true if outcome.saved_bytes > MOST_SAVED_BYTES => self.chunk,
            true => longest_chunk.min(2 * self.chunk),
            false => first_chunk.max(self.chunk / 2),
        };
        if let Some(conflict) = lasting_conflict {
            // One thread must get past the turn that is to blame. A kernel that keeps having such turns is given up.
            (self.wait, self.chunk) = (2 * self.chunk, first_chunk);
            lead -= if conflict == Conflict::Refused { time } else { lead.max(0.0) / 2.0 + 2.0 * time };
        }
        self.batches_to_measurement -= 1;
        if lead == MOST_LEAD {
            self.backoff = measurement;
        }
        if lead < 0.0 && !insists {
            self.backoff =
                self.backoff.saturating_mul(4).max(((LEAST_LEAD - lead) * PENALTY * self.serial_pace) as u64);
            (self.wait, lead, self.batches_to_measurement) = (self.backoff, LEAST_LEAD, 0);
            // A helper that starts late causes conflicts that call for more care than the kernel needs.
            if self.care == Care::Always && outcome.conflict.is_none() {
                self.care = Care::FirstTurn;
            }
        }
        self.lead = lead;
        if self.batches_to_measurement == 0 {
            (self.wait, self.serial_pace) = (self.wait.max(measurement), 0.0);
            self.batches_to_measurement = BATCHES_PER_MEASUREMENT;
        }
    }

    /// Changes what is tracked so that the conflict may not come again, and tells whether there was a way to.
    fn take_more_care(&mut self, conflict: Conflict, arrays: &Arrays) -> bool {
        let known = self.rewritten.len();
        match conflict {
            Conflict::Bytes | Conflict::Refused | Conflict::Costly => return false,
            Conflict::ReadPage(address) => {
                let new: Vec<_> = arrays.pointers_to(address).filter(|place| !self.rewritten.contains(place)).collect();
                self.rewritten.extend(new);
            }
            Conflict::WrittenPage => {}
        }
        match self.care {
            _ if self.rewritten.len() > known => {}
            Care::Least => self.care = Care::FirstTurn,
            Care::FirstTurn => self.care = Care::Always,
            Care::Always => return false,
        }
        true
    }

    /// The arrays that the kernel is known to read and write, and the others.
    pub fn rewritten_and_others(&self, arrays: &Arrays) -> (Vec<Range<u64>>, Vec<Range<u64>>) {
        let of_kind = |is_rewritten| {
            let arrays = arrays.0.iter().filter(|(place, _)| self.rewritten.contains(place) == is_rewritten);
            arrays.map(|(_, range)| range.clone()).collect()
        };
        (of_kind(true), of_kind(false))
    }
}

/// A guess at a launch's arrays: each runs from a parameter that points into the card to the next higher one. They are
/// named by the parameter's place, so that what is learnt holds for launches on other arrays.
pub struct Arrays(Vec<(Option<usize>, Range<u64>)>);

impl Arrays {
    pub fn of(launch: &Launch, width: Width) -> Self {
        let pointers = launch.pointers(width).map(|(place, word)| (Some(place), word));
        let starts: Vec<_> = pointers.chain([(None, 0)]).collect();
        let end = |start| starts.iter().map(|it| it.1).filter(|&other| other > start).min().unwrap_or(u64::MAX);
        Self(starts.iter().map(|&(place, start)| (place, start..end(start))).collect())
    }

    fn pointers_to(&self, address: u64) -> impl Iterator<Item = Option<usize>> {
        self.0.iter().filter(move |(_, range)| range.contains(&address)).map(|&(place, _)| place)
    }
}

/// Whether a turn of this kernel depends on nothing but its block and on memory. The clock and a block's place on the card
/// depend on all the turns before, a block that launches grids is woken from outside, and one at a barrier across the
/// grid waits for all the others.
pub fn can_run_ahead(grid: &Grid) -> bool {
    let asks_when_or_where = |operation: &Operation| {
        use Special::{Cycles, Nanoseconds, Placement};
        matches!(operation, Operation::ReadSpecial { register: Placement | Cycles { .. } | Nanoseconds { .. }, .. })
    };
    !grid.program().code.statements().any(|statement| asks_when_or_where(&statement.operation))
        && !grid.launch.kernel.module().launches_grids()
        && !grid.program().has_grid_barrier
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(turns: Range<u64>, row: Option<u64>, each: u64, threads: u64) -> Vec<u64> {
        let mut planner = Planner::new(Tuning::default());
        planner.note_turn(each);
        planner.plan(Candidates { turns, row }, threads, u64::MAX)
    }

    #[test]
    fn chunks_end_at_rows_or_round_numbers_and_share_the_last_blocks_evenly() {
        assert_eq!(plan(1000..100_000, None, 100, 2), [1000, 2048, 3072]);
        assert_eq!(plan(70..6000, Some(60), 1000, 2), [70, 240, 420]);
        assert_eq!(plan(1..16, None, 1 << 15, 4), [1, 5, 9, 13, 16]);
        assert_eq!(plan(0..3, None, 1 << 20, 8), [0, 1, 2, 3]);
        assert_eq!(plan(0..100, None, 1000, 16), [0, 32, 72, 100]);
    }

    #[test]
    fn a_short_kernel_starts_no_thread() {
        let mut planner = Planner::new(Tuning::default());
        planner.serial_pace = 1e9;
        planner.note_turn(1000);
        let mut is_worth_trying = |turns, compile_time| {
            planner.is_worth_trying(&Candidates { turns: 0..turns, row: None }, Duration::from_millis(compile_time))
        };
        assert!(!is_worth_trying(1000, 0));
        assert!(!is_worth_trying(20_000, 2));
        assert!(is_worth_trying(20_000, 0));
    }

    #[test]
    fn threads_that_lose_time_are_tried_ever_more_rarely() {
        let (mut planner, mut waits) = (Planner::new(Tuning::default()), Vec::new());
        for _ in 0..3 {
            (planner.serial_pace, planner.lead) = (1e7, 0.0);
            planner.learn(loss_of(Duration::from_micros(100), false), &Arrays(Vec::new()));
            waits.push(planner.wait);
        }
        assert_eq!(waits, [1 << 20, 1 << 22, 1 << 24]);
    }

    #[test]
    fn the_stake_pays_for_compiling_but_not_for_batches_that_are_simply_slow() {
        let gives_up = |has_compiled| {
            let mut planner = Planner::new(Tuning::default());
            (planner.serial_pace, planner.stake, planner.wait) = (1e9, Some(5e-3), 0);
            planner.learn(loss_of(Duration::from_millis(2), has_compiled), &Arrays(Vec::new()));
            planner.wait != 0
        };
        assert_eq!([true, false].map(gives_up), [false, true]);
    }

    fn loss_of(time: Duration, has_compiled: bool) -> Outcome {
        let (turns, instructions, conflict) = (100, 100, None);
        Outcome {
            time,
            turns,
            instructions,
            blocks_stay: false,
            is_whole: true,
            conflict,
            saved_bytes: 0,
            has_compiled,
        }
    }
}
