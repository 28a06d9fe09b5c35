//! The life of a launch on a card: it is submitted, starts, runs part by part, and completes or is cut off.

use super::active_launch::ActiveLaunch;
use super::{Gpu, Selection};
use crate::clock::SimTime;
use crate::gpu::kepler::engine::{Finished, Work};
use crate::gpu::kepler::exec::Grid;
use crate::gpu::kepler::launch::{Completed, Launch, LaunchId};
use crate::mem::{SpaceId, Spaces};
use crate::observe::statistics::{CacheState, Coverage, KernelStatistics, Mode};
use crate::observe::{Kind, Observers};

impl Gpu {
    /// Takes a launch that may start at `time`, beside those that are running.
    pub fn submit(&mut self, launch: Launch, time: SimTime) -> LaunchId {
        let id = self.next_id();
        self.statistics.push(unstarted(&launch, self.label));
        self.submitted.push_back((id, launch, time));
        id
    }

    /// Notes a launch that the program made and that will never be submitted.
    pub fn note_dropped(&mut self, launch: &Launch) {
        self.dropped.push(unstarted(launch, self.label));
    }

    fn next_id(&self) -> LaunchId {
        LaunchId(self.statistics.count())
    }

    /// Sends observers the events that are waiting, and starts the submitted launches.
    pub(super) fn start_submitted(&mut self, spaces: &Spaces, observers: &mut Observers) {
        self.flush_events(observers);
        while let Some((launch, time)) = self.services.nest.start_next(self.next_id(), self.now) {
            self.submit(launch, time);
        }
        while let Some((id, launch, time)) = self.submitted.pop_front() {
            let Some(space) = spaces.get(launch.space) else { continue };
            let (chosen, mut grid) =
                (self.settings.timed.timed_blocks(id, &launch), Grid::new(id, launch, self.card, space));
            grid.inspector = self.inspector.clone();
            let timing = self.engines.iter_mut().find(|slot| !slot.is_functional);
            let active = match timing.is_some_and(|slot| slot.engine.accept(&grid, space, !chosen.is_empty())) {
                true if chosen.is_empty() => ActiveLaunch::estimated(grid, time),
                true => ActiveLaunch::new(grid, chosen, time),
                false => ActiveLaunch::new(grid, 0..0, time),
            };
            self.inspector.iter().for_each(|inspector| inspector.launched(&active.grid));
            if observers.wants(Kind::Launch) {
                observers.emit(active.start_event(time, self.label, observers.wants_operands()));
            }
            observers.emit_evidence(|| active.grid.evidence(space));
            self.proceed(active, observers);
        }
    }

    fn flush_events(&mut self, observers: &mut Observers) {
        self.services.take_events().for_each(|event| observers.emit(event));
        self.services.nest.take_warnings().into_iter().for_each(|warning| observers.warn(warning));
        for mut active in self.aborted.drain(..) {
            observers.emit_with(Kind::Launch, || active.end_event());
        }
    }

    pub(super) fn part_finished(&mut self, finished: Finished, observers: &mut Observers) {
        if let Some(mut active) = self.active.remove(&finished.id) {
            if finished.counters.is_none() {
                self.rough_until = self.rough_until.max(finished.end);
            } else if finished.estimate.is_some() {
                self.estimated_until = self.estimated_until.max(finished.end);
            }
            active.add(finished, self.card.clock);
            self.proceed(active, observers);
        }
    }

    /// Gives the next part of a launch to its engine, or completes the launch.
    fn proceed(&mut self, mut active: Box<ActiveLaunch>, observers: &mut Observers) {
        let id = active.grid.id;
        let Some((mode, blocks)) = active.parts.pop_front().filter(|_| active.fault.is_none()) else {
            return self.complete(active, observers);
        };
        if mode == Mode::Timing {
            let caches = std::mem::replace(&mut self.caches, CacheState::Warm);
            if self.settings.timed != Selection::default() {
                self.statistics.update(id.0, |statistics, _| statistics.caches = Some(caches));
            }
        } else if self.caches == CacheState::Warm {
            self.caches = CacheState::Stale;
        }
        for slot in self.engines.iter_mut().filter(|slot| slot.is_functional == (mode == Mode::Functional)) {
            slot.busy_since.get_or_insert(self.card.clock.first_tick_from(active.end));
            slot.engine.submit(Work { grid: active.grid.clone(), blocks: blocks.clone(), start: active.end });
        }
        self.active.insert(id, active);
    }

    fn complete(&mut self, mut active: Box<ActiveLaunch>, observers: &mut Observers) {
        let id = active.grid.id;
        self.record(&active, None);
        self.flush_events(observers);
        observers.emit_with(Kind::Launch, || active.end_event());
        // The host hears only of its own launches: when all their descendants have ended, or at the first fault.
        let nest = &mut self.services.nest;
        let root = match active.fault {
            Some(_) => Some(nest.root_of(id)),
            None => nest.grid_ended(id, active.end).map(|(root, _)| root),
        };
        let Some(id) = root else { return };
        let console = self.services.take_console(id);
        if console.overflowed {
            let kernel = active.grid.launch.kernel.name();
            observers.warn(format!("{kernel} printed more than cudaLimitPrintfFifoSize, so its first lines are lost"));
        }
        let output = console.output();
        self.completed.push_back(Completed { id, fault: active.fault, output, errors: console.errors });
    }

    fn record(&mut self, active: &ActiveLaunch, cut: Option<Coverage>) {
        if self.mode() == Mode::Timing {
            self.unchosen_cycles += active.estimate.map_or(0, |estimate| estimate.reused_cycles);
        }
        self.statistics.update(active.grid.id.0, |statistics, earlier| {
            active.record(statistics, cut, earlier);
            self.history.add(active.start..active.end, statistics);
        });
    }

    /// Drops the launches and the heap of an address space, which may be gone already. `why` goes into the statistics
    /// of those that were running.
    pub fn abort(&mut self, space: SpaceId, why: Coverage) {
        self.abort_where(why, |launch| launch.space == space);
        self.services.release(space);
    }

    fn abort_where(&mut self, why: Coverage, doomed: impl Fn(&Launch) -> bool) {
        self.submitted.retain(|(_, launch, _)| !doomed(launch));
        let dropped: Vec<_> = self.active.extract_if(.., |_, active| doomed(&active.grid.launch)).collect();
        for (id, mut active) in dropped {
            for slot in &mut self.engines {
                if let Some(finished) = slot.engine.abort(id) {
                    slot.ended(self.card.clock.ticks_at(finished.end));
                    active.add(finished, self.card.clock);
                }
            }
            self.record(&active, Some(why));
            self.services.take_console(id);
            self.aborted.push(*active);
        }
    }

    /// Stops everything, and completes the statistics.
    pub(super) fn stop(&mut self, observers: &mut Observers) {
        self.abort_where(Coverage::Stopped, |_| true);
        self.flush_events(observers);
        self.dropped.drain(..).for_each(|launch| self.statistics.push(launch));
    }
}

fn unstarted(launch: &Launch, card: Option<u8>) -> KernelStatistics {
    KernelStatistics {
        name: launch.kernel.name().to_owned(),
        grid: launch.grid.into(),
        block: launch.block.into(),
        card,
        parent: launch.parent.map(|parent| parent.0),
        coverage: Coverage::NotStarted,
        ..KernelStatistics::default()
    }
}
