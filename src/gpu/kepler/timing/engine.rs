//! The timing engine: the loop over quanta.
//!
//! A launch on an empty card starts a quantum, and every clock and arbiter starts afresh with it. Later quanta follow
//! at multiples of their length. So a result depends neither on when the launch came, nor on how the caller slices
//! time, nor on which idle quanta are skipped.

use std::ops::Range;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::between::BetweenQuanta;
use super::chip::{Chip, Launches};
use super::counting::peaks;
use super::dispatch::Dispatcher;
use super::front_end::FrontEnd;
use super::host::quanta::{QuantumTasks, TaskCell, next_busy_quantum};
use super::host::wheel::HORIZON;
use super::host::workers::Workers;
use super::issue_table::IssueTable;
use super::memory::MemorySystem;
use super::memory_interface::MemoryInterface;
use super::smx::{CodePlaces, Smx};
use super::tally::Tally;
use super::timed_launch::TimedLaunch;
use super::warnings::ineffective_settings;
use crate::clock::SimTime;
use crate::config::Config;
use crate::gpu::kepler::copy::BookedCopy;
use crate::gpu::kepler::engine::{Engine, Executed, Finished, Surroundings, Work};
use crate::gpu::kepler::exec::{Grid, Program};
use crate::gpu::kepler::launch::LaunchId;
use crate::gpu::kepler::occupancy::{BlockNeeds, Occupancy};
use crate::gpu::kepler::policy::{Policies, UnknownPolicy};
use crate::gpu::kepler::state::Block;
use crate::observe::statistics::WorkShares;

/// A call of `run` returns after so many quanta, even if few instructions issued, so that the user can stop it.
const QUANTA_PER_RUN: u32 = 1 << 16;

pub struct TimingEngine {
    pub(super) chip: Chip,
    pub(super) front_end: FrontEnd,
    workers: Workers,
    /// By the program's id.
    tables: FxHashMap<u64, (Weak<Program>, Arc<IssueTable>)>,
    code_places: CodePlaces,
    between: BetweenQuanta,
    /// What the user is told when the first launch is timed.
    warnings: Vec<String>,
}

impl TimingEngine {
    /// An idle GPU, which will use up to `threads` host threads.
    pub fn new(config: &Config, policies: &Policies, threads: usize) -> Result<Self, UnknownPolicy> {
        let config = Arc::new(config.clone());
        let (smx_count, slots) = (config.gpu.sm_count as usize, config.dispatch.max_grids as usize);
        let threads = threads.clamp(1, smx_count + 1);
        let memory = MemorySystem::new(&config, policies)?;
        let round_trip = memory.min_round_trip();
        // Nothing that is decided between quanta may take effect in the one that has just ended.
        let quantum = (round_trip / 2).min(config.dispatch.block_latency.into()).clamp(1, HORIZON);
        let smx = |index| Smx::new(index as u16, &config, policies, round_trip).map(TaskCell::new);
        let chip = Chip {
            smxs: (0..smx_count).map(smx).collect::<Result<_, _>>()?,
            interface: TaskCell::new(MemoryInterface::new(memory, &config)),
            launches: Launches((0..slots).map(|_| None).collect()),
            tallies: (0..threads).map(|_| TaskCell::new(vec![Tally::default(); slots])).collect(),
            quantum: 0..quantum,
            skips_idle: config.gpu.skip_idle,
        };
        Ok(Self {
            chip,
            front_end: FrontEnd::new(&config, Dispatcher::new(&config, policies)?, peaks(&config)),
            workers: Workers::new(threads),
            tables: FxHashMap::default(),
            code_places: CodePlaces::default(),
            between: BetweenQuanta::default(),
            warnings: ineffective_settings(&config),
        })
    }

    pub(super) fn table_of(&mut self, grid: &Grid) -> Arc<IssueTable> {
        let program = grid.program();
        if let Some((_, table)) = self.tables.get(&program.id()) {
            return Arc::clone(table);
        }
        self.tables.retain(|_, (program, _)| program.strong_count() > 0);
        let table = Arc::new(IssueTable::new(program, self.code_places.of(&grid.launch), &self.front_end.config));
        self.tables.insert(program.id(), (Arc::downgrade(program), Arc::clone(&table)));
        table
    }
}

impl Engine for TimingEngine {
    fn submit(&mut self, work: Work) {
        let (table, config) = (self.table_of(&work.grid), &self.front_end.config);
        let occupancy = Occupancy::new(config, BlockNeeds::of(&work.grid.launch));
        let start = config.core_clock().first_tick_from(work.start);
        let ready = (start + u64::from(config.dispatch.kernel_latency)).max(self.chip.quantum.end);
        self.front_end.submit(Box::new(TimedLaunch::new(work, table, occupancy, start, ready)));
    }

    fn run(&mut self, until: SimTime, budget: u64, surroundings: &mut Surroundings) -> (SimTime, Option<Finished>) {
        let Surroundings { spaces, observers, services, now } = surroundings;
        self.warnings.drain(..).for_each(|warning| observers.warn(warning));
        let Self { chip, front_end, between, workers, .. } = self;
        let clock = front_end.config.core_clock();
        let last_cycle = clock.ticks_at(until);
        let last_instruction = front_end.executed.warp_instructions.saturating_add(budget);
        front_end.resume_blocks(chip, services, clock.ticks_at(*now).max(chip.quantum.end));
        chip.event_buffers().for_each(|buffer| buffer.follow(observers));
        let (mut quanta, mut caught_up) = (0, false);
        workers.run(&mut QuantumTasks { chip, spaces }, |tasks| {
            let work = if quanta == 0 {
                0
            } else {
                between.finish_quantum(tasks.chip, tasks.spaces, front_end, observers, services)
            };
            let spent = quanta > 0 && front_end.executed.warp_instructions >= last_instruction;
            if spent || quanta == QUANTA_PER_RUN || !front_end.finished.is_empty() || services.needs_device() {
                return None;
            }
            quanta += 1;
            caught_up = !next_quantum(tasks.chip, front_end, last_cycle);
            (!caught_up).then_some(work)
        });
        // The last quantum may reach beyond `until`. What ended there is kept until its time.
        let finished = self.front_end.finished.pop_front_if(|finished| finished.end <= until);
        let simulated = finished.as_ref().map_or(clock.time_of(self.chip.quantum.end), |finished| finished.end);
        (if caught_up { until } else { simulated.max(*now).min(until) }, finished)
    }

    fn abort(&mut self, id: LaunchId) -> Option<Finished> {
        self.front_end.abort(id, None, self.chip.quantum.end, &mut self.chip)
    }

    fn copying(&mut self, copy: &BookedCopy) {
        let memory = &mut self.chip.interface.get().memory;
        if self.front_end.is_idle() {
            memory.forget_copies_before(copy.booked);
        }
        memory.copying(copy);
    }

    fn copied(&mut self, offsets: Range<u64>) {
        self.chip.interface.get().memory.copied(offsets);
    }

    fn is_idle(&self) -> bool {
        self.front_end.is_idle()
    }

    fn executed(&self) -> Executed {
        self.front_end.executed
    }

    fn work_shares(&self) -> Option<WorkShares> {
        self.workers.stopwatch.shares()
    }

    fn visit_blocks(&mut self, id: LaunchId, visit: &mut dyn FnMut(&Block)) {
        for smx in &mut self.chip.smxs {
            smx.get().blocks.of_launch(id).for_each(&mut *visit);
        }
        let FrontEnd { incoming, queued, resident, parked_launches, .. } = &self.front_end;
        let waiting = incoming.values().chain(queued.values()).chain(parked_launches.values());
        for timed in resident.iter().map(|(_, timed)| timed).chain(waiting).filter(|timed| timed.grid.id == id) {
            timed.parked.values().chain(&timed.returning).for_each(&mut *visit);
        }
    }

    fn ended_blocks(&self, id: LaunchId) -> Option<u64> {
        let (_, timed) = self.front_end.resident.iter().find(|(_, timed)| timed.grid.id == id)?;
        Some(timed.unstarted.start.saturating_sub(timed.resident_blocks.into()))
    }
}

/// Moves on to the next quantum in which anything happens, unless that would start after `last_cycle`.
fn next_quantum(chip: &mut Chip, front_end: &mut FrontEnd, last_cycle: u64) -> bool {
    let (length, next_launch) = (chip.quantum.end - chip.quantum.start, front_end.next_work());
    let Some(start) = next_busy_quantum(chip, next_launch) else { return false };
    let restarts = front_end.resident.is_empty() && next_launch < start + length;
    let start = if restarts { next_launch.max(start) } else { start };
    if start > last_cycle {
        return false;
    }
    if restarts {
        front_end.restart();
        chip.restart(start);
    }
    chip.quantum = start..start + length;
    true
}
