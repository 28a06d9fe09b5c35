//! The GPU's front end: it admits launches, hands their blocks to SMXs, and notices when they end.
//!
//! All of it runs between quanta, on one thread, in the order of simulated time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::chip::{Chip, LaunchSlot, ResidentLaunch};
use super::dispatch::{BlockSlot, Dispatcher};
use super::smx::{Arrival, ArrivingBlock, arguments};
use super::tally::Tally;
use super::timed_launch::{Rank, TimedLaunch};
use crate::config::Config;
use crate::gpu::kepler::engine::{Executed, Finished};
use crate::gpu::kepler::jit::StraightRuns;
use crate::gpu::kepler::launch::LaunchId;
use crate::gpu::kepler::occupancy::{BlockNeeds, Occupancy, shared_splits};
use crate::gpu::kepler::state::KernelFault;
use crate::observe::counters::Peaks;
use crate::observe::counters::Sum;

pub struct FrontEnd {
    pub config: Arc<Config>,
    pub peaks: Peaks,
    pub dispatcher: Dispatcher,
    last_split: u32,

    /// Launches on their way, by the cycle in which they are ready.
    pub incoming: BTreeMap<(u64, LaunchId), Box<TimedLaunch>>,
    /// Launches that wait for a slot.
    pub queued: BTreeMap<Rank, Box<TimedLaunch>>,
    /// Launches that have one, in the order of rank.
    pub resident: Vec<(LaunchSlot, Box<TimedLaunch>)>,
    /// Launches that gave theirs up, because all their remaining blocks are parked.
    pub parked_launches: BTreeMap<LaunchId, Box<TimedLaunch>>,
    /// Resident blocks with a warp that waits for other grids.
    pub suspended: BTreeMap<BlockSlot, LaunchSlot>,
    pub finished: VecDeque<Finished>,
    /// By all launches, as of the last quantum.
    pub executed: Executed,
}

impl FrontEnd {
    pub fn new(config: &Arc<Config>, dispatcher: Dispatcher, peaks: Peaks) -> Self {
        Self {
            config: Arc::clone(config),
            peaks,
            dispatcher,
            last_split: shared_splits(config)[2],
            incoming: BTreeMap::new(),
            queued: BTreeMap::new(),
            resident: Vec::new(),
            parked_launches: BTreeMap::new(),
            suspended: BTreeMap::new(),
            finished: VecDeque::new(),
            executed: Executed::default(),
        }
    }

    pub fn submit(&mut self, timed: Box<TimedLaunch>) {
        self.incoming.insert((timed.ready, timed.grid.id), timed);
    }

    pub fn is_idle(&self) -> bool {
        let nothing_waits = self.incoming.is_empty() && self.queued.is_empty() && self.parked_launches.is_empty();
        nothing_waits && self.finished.is_empty() && self.resident.iter().all(|(_, timed)| timed.aborted)
    }

    /// The cycle in which the next launch is ready, or `u64::MAX`. An aborted one needs attention at once.
    pub fn next_work(&self) -> u64 {
        if self.resident.first().is_some_and(|(_, timed)| timed.aborted) {
            return 0;
        }
        self.incoming.first_key_value().map_or(u64::MAX, |(&(cycle, _), _)| cycle)
    }

    /// Makes the block scheduler of an empty card forget earlier launches.
    pub fn restart(&mut self) {
        self.dispatcher.restart(&self.config);
    }

    pub fn launch_mut(&mut self, slot: LaunchSlot) -> &mut TimedLaunch {
        let found = self.resident.iter_mut().find(|(taken, _)| *taken == slot);
        &mut found.expect("a launch keeps its slot while it has blocks").1
    }

    /// Gives free slots to the launches that have become ready, and starts their blocks.
    pub fn admit(&mut self, chip: &mut Chip) {
        while let Some(entry) = self.incoming.first_entry().filter(|entry| entry.key().0 < chip.quantum.end) {
            let timed = entry.remove();
            self.queued.insert(timed.rank(), timed);
        }
        let residents = self.resident.len();
        while !self.queued.is_empty()
            && let Some(free) = chip.launches.0.iter().position(Option::is_none)
            && let Some((rank, mut timed)) = self.queued.pop_first()
        {
            let slot = LaunchSlot(free as u8);
            timed.occupancy = Occupancy::after(&self.config, BlockNeeds::of(&timed.grid.launch), self.last_split);
            self.last_split = timed.occupancy.shared_split;
            let (grid, table) = (Arc::clone(&timed.grid), Arc::clone(&timed.table));
            chip.tallies[0].get()[free].prepare(&table);
            chip.interface.get().memory.copied(arguments(&grid.launch));
            chip.launches.0[free] =
                Some(ResidentLaunch { runs: StraightRuns::of(&grid), slot, grid, table, occupancy: timed.occupancy });
            let place = self.resident.partition_point(|(_, other)| other.rank() < rank);
            self.resident.insert(place, (slot, timed));
        }
        if self.resident.len() > residents {
            self.place_blocks(chip, chip.quantum.start);
        }
    }

    /// Sends out all the blocks that fit at `cycle`. A launch gets only what those ranked above it leave over.
    pub fn place_blocks(&mut self, chip: &mut Chip, cycle: u64) {
        for &mut (launch, ref mut timed) in &mut self.resident {
            while let Some(number) = timed.next_block() {
                let Some(assignment) = self.dispatcher.assign(&chip.launches[launch], number, cycle.max(timed.ready))
                else {
                    return;
                };
                let contents = timed
                    .returning
                    .pop_front()
                    .map(Box::new)
                    .map_or(ArrivingBlock::New(number), ArrivingBlock::Returning);
                match &contents {
                    ArrivingBlock::New(_) => timed.unstarted.start += 1,
                    ArrivingBlock::Returning(_) => _ = self.suspended.insert(assignment.block_slot, launch),
                }
                timed.resident_blocks += 1;
                let (BlockSlot { smx, block }, warps) = (assignment.block_slot, assignment.warps);
                chip.smxs[smx].get().send_block(Arrival { cycle: assignment.cycle, launch, contents, block, warps });
            }
        }
    }

    /// Frees the resources of a block that ended or left at `cycle`.
    pub fn free_block_slot(&mut self, block_slot: BlockSlot, slot: LaunchSlot, cycle: u64) {
        let timed = self.launch_mut(slot);
        timed.resident_blocks -= 1;
        timed.end = timed.end.max(cycle);
        let held = timed.occupancy;
        self.dispatcher.release(block_slot, &held);
        self.suspended.remove(&block_slot);
    }

    /// Records the quantum's instructions, and frees the slots of launches that have nothing left on the chip.
    pub fn retire_launches(&mut self, chip: &mut Chip) {
        let mut index = 0;
        while let Some((slot, timed)) = self.resident.get_mut(index) {
            self.executed += record_progress(timed, *slot, chip);
            if timed.resident_blocks > 0 || timed.next_block().is_some() || chip.has_requests(*slot) {
                index += 1;
                continue;
            }
            let (slot, mut timed) = self.resident.remove(index);
            if self.resident.is_empty() {
                chip.interface.get().drain(slot.0);
            }
            collect(&mut timed, slot, chip);
            chip.tallies_of(slot).for_each(|tally| *tally = Tally::default());
            chip.launches.0[slot.index()] = None;
            if !timed.parked.is_empty() {
                self.parked_launches.insert(timed.grid.id, timed);
            } else if !timed.aborted {
                let finished = timed.outcome(self.config.core_clock(), self.peaks, None);
                let place = self.finished.partition_point(|other| other.end <= finished.end);
                self.finished.insert(place, finished);
            }
        }
    }

    /// Drops a launch wherever it is, as of `cycle`.
    pub fn abort(
        &mut self,
        id: LaunchId,
        fault: Option<Box<KernelFault>>,
        cycle: u64,
        chip: &mut Chip,
    ) -> Option<Finished> {
        let (clock, peaks) = (self.config.core_clock(), self.peaks);
        let outcome = |timed: &mut TimedLaunch| {
            timed.end = cycle.max(timed.start);
            timed.outcome(clock, peaks, fault)
        };
        if let Some(&(slot, _)) = self.resident.iter().find(|(_, timed)| timed.grid.id == id && !timed.aborted) {
            for block_slot in self.dispatcher.blocks_of(slot) {
                chip.smxs[block_slot.smx].get().evict(
                    block_slot.block,
                    slot,
                    cycle,
                    &mut chip.tallies[0].get()[slot.index()],
                );
                self.free_block_slot(block_slot, slot, cycle);
            }
            let timed = self.launch_mut(slot);
            (timed.aborted, timed.unstarted, timed.parked, timed.returning) =
                (true, 0..0, BTreeMap::new(), VecDeque::new());
            let executed = record_progress(timed, slot, chip);
            collect(timed, slot, chip);
            let finished = outcome(timed);
            self.executed += executed;
            self.place_blocks(chip, chip.quantum.end);
            return Some(finished);
        }
        let incoming = self.incoming.extract_if(.., |_, timed| timed.grid.id == id).map(|(_, timed)| timed);
        let queued = self.queued.extract_if(.., |_, timed| timed.grid.id == id).map(|(_, timed)| timed);
        let mut waiting = self.parked_launches.remove(&id).or_else(|| queued.chain(incoming).next());
        waiting.as_deref_mut().map(outcome).or_else(|| {
            let place = self.finished.iter().position(|finished| finished.id == id)?;
            self.finished.remove(place)
        })
    }
}

/// Adds to `timed` what the host threads and the memory system have counted for its slot.
fn collect(timed: &mut TimedLaunch, slot: LaunchSlot, chip: &mut Chip) {
    chip.tallies_of(slot).for_each(|tally| timed.tally.absorb(tally));
    timed.memory.add(&chip.interface.get().memory.take_counters(slot.0));
    timed.end = timed.end.max(timed.tally.last_reply);
}

/// Moves what the launch has executed since the last call from the host threads' tallies to its own.
fn record_progress(timed: &mut TimedLaunch, slot: LaunchSlot, chip: &mut Chip) -> Executed {
    let mut executed = Executed::default();
    chip.tallies_of(slot).for_each(|tally| executed += tally.take_quantum());
    if executed.warp_instructions > 0 {
        timed.progress.add(chip.quantum.start.saturating_sub(timed.start), executed.warp_instructions);
        timed.tally.executed += executed;
    }
    executed
}
