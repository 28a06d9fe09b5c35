//! The card as the driver sees it: launches go in, and completions and statistics come out.

mod active_launch;
mod cards;
mod engines;
mod launches;
mod selection;
pub mod sensors;
mod whereabouts;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use active_launch::ActiveLaunch;
pub use cards::Cards;
use engines::EngineSlot;
pub use engines::{Settings, SetupError};
pub use selection::Selection;

use super::copy::BookedCopy;
use super::engine::{Executed, Surroundings};
use super::exec::{Card, Inspector};
use super::launch::{Completed, Launch, LaunchId};
use super::policy::Policies;
use super::services::Services;
use super::state::VectorUnit;
use crate::clock::SimTime;
use crate::config::Config;
use crate::mem::Spaces;
use crate::observe::statistics::{CacheState, KernelStatistics, LaunchLog, Mode, WorkShares};
use crate::observe::{Kind, Observers};

/// `Gpu::run` returns after about so many warp instructions, which keeps the progress line and Ctrl-C alive.
const INSTRUCTIONS_PER_RUN: u64 = 1 << 20;
/// It also returns after so many turns of the engines, for launches that start or wait cost more than instructions.
const TURNS_PER_RUN: u32 = 16;
/// While both engines have work, they take turns of this length.
const LOCKSTEP: SimTime = SimTime::from_nanos(2_000);

/// A limit that has stopped the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("{0} GPU cycles")]
    Cycles(u64),
    #[error("{0} warp instructions")]
    Instructions(u64),
}

/// How far the oldest running launch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchProgress {
    pub id: LaunchId,
    pub ended_blocks: u64,
    pub blocks: u64,
}

/// What a time on the clock rests on, from the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeSource {
    Timed,
    /// Some launches were estimated from timed ones.
    Estimated,
    /// Some launches ran with no timing to go by.
    Rough,
}

/// One card.
pub struct Gpu {
    settings: Settings,
    /// Its number, if the machine has several cards.
    label: Option<u8>,
    /// The warp instructions of the other cards, which count against the same limit.
    executed_elsewhere: u64,
    card: Card,
    engines: Vec<EngineSlot>,
    services: Services,
    /// Launches that have not started, with the time at which they may.
    submitted: VecDeque<(LaunchId, Launch, SimTime)>,
    active: BTreeMap<LaunchId, Box<ActiveLaunch>>,
    /// Launches that were cut off, of which observers have yet to hear.
    aborted: Vec<ActiveLaunch>,
    completed: VecDeque<Completed>,
    /// One for each launch, by its id.
    statistics: LaunchLog,
    history: sensors::History,
    /// Launches that the driver dropped from its queue, and so have no id.
    dropped: Vec<KernelStatistics>,
    /// When the latest launch with an estimate ended, and the latest work with neither that nor a time.
    estimated_until: SimTime,
    rough_until: SimTime,
    /// The cycles of the launches that the user did not choose, and that have an estimate.
    unchosen_cycles: u64,
    /// What the next timed blocks find in the caches.
    caches: CacheState,
    now: SimTime,
    host_time: Duration,
    inspector: Option<Arc<dyn Inspector>>,
}

impl Gpu {
    pub fn new(config: &Config, settings: Settings, policies: &Policies) -> Result<Self, SetupError> {
        let engines = EngineSlot::all(config, &settings, policies)?;
        Ok(Self {
            settings,
            label: None,
            executed_elsewhere: 0,
            card: Card {
                smx_count: config.gpu.sm_count,
                clock: config.core_clock(),
                simd: VectorUnit::chosen(config)?,
                jit_threshold: config.gpu.jit.then_some(config.gpu.jit_threshold),
            },
            engines,
            services: Services::new(config),
            submitted: VecDeque::new(),
            active: BTreeMap::new(),
            aborted: Vec::new(),
            completed: VecDeque::new(),
            statistics: LaunchLog::default(),
            history: sensors::History::default(),
            dropped: Vec::new(),
            estimated_until: SimTime::ZERO,
            rough_until: SimTime::ZERO,
            unchosen_cycles: 0,
            caches: CacheState::Cold,
            now: SimTime::ZERO,
            host_time: Duration::ZERO,
            inspector: None,
        })
    }

    pub fn mode(&self) -> Mode {
        self.settings.mode
    }

    /// Shows later launches to a debugger. They are not compiled, since compiled code leaves registers out of date.
    pub fn inspect_with(&mut self, inspector: Arc<dyn Inspector>) {
        (self.inspector, self.card.jit_threshold) = (Some(inspector), None);
    }

    /// What the clock has run on since `time`.
    pub fn time_source_since(&self, time: SimTime) -> TimeSource {
        match (self.rough_until > time, self.estimated_until > time) {
            (true, _) => TimeSource::Rough,
            (false, true) => TimeSource::Estimated,
            (false, false) => TimeSource::Timed,
        }
    }

    /// Notes a copy or a memset, with which kernels will have to share DRAM and PCIe.
    pub fn copying(&mut self, copy: &BookedCopy) {
        self.engines.iter_mut().for_each(|slot| slot.engine.copying(copy));
    }

    /// Notes that a copy or a memset wrote these offsets of the card's memory.
    pub fn copied(&mut self, offsets: Range<u64>) {
        self.engines.iter_mut().for_each(|slot| slot.engine.copied(offsets.clone()));
    }

    /// Whether it has no launch left to run or to report.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.submitted.is_empty() && self.active.is_empty() && self.completed.is_empty()
    }

    /// Runs up to `until`, and returns the time reached. It returns earlier with a launch that has completed, at a
    /// [`limit`](Self::limit), and after a few milliseconds of work.
    pub fn run(
        &mut self,
        until: SimTime,
        spaces: &mut Spaces,
        observers: &mut Observers,
    ) -> (SimTime, Option<Completed>) {
        if self.is_idle() {
            return (until, None);
        }
        let started = Instant::now();
        observers.enter_card(self.label);
        self.services.observe_allocations(observers.wants(Kind::Memory));
        let last = self.executed().warp_instructions + INSTRUCTIONS_PER_RUN;
        let last = last.min(self.settings.max_instructions.unwrap_or(u64::MAX).saturating_sub(self.executed_elsewhere));
        self.start_submitted(spaces, observers);
        for _ in 0..TURNS_PER_RUN {
            if !self.completed.is_empty() || self.limit().is_some() || self.executed().warp_instructions >= last {
                break;
            }
            let reached = self.run_engines(until, last - self.executed().warp_instructions, spaces, observers);
            self.start_submitted(spaces, observers);
            if reached >= until || self.active.is_empty() {
                break;
            }
        }
        self.host_time += started.elapsed();
        (self.now.min(until), self.completed.pop_front())
    }

    /// Gives each engine that has work one turn, and returns the time that they all reached.
    fn run_engines(&mut self, until: SimTime, budget: u64, spaces: &mut Spaces, observers: &mut Observers) -> SimTime {
        let (clock, mut reached) = (self.card.clock, until);
        let busy_since = || self.engines.iter().filter_map(|slot| slot.busy_since);
        let from = self.now.max(clock.time_of(busy_since().min().unwrap_or(0)));
        if busy_since().count() > 1 {
            reached = reached.min(from + LOCKSTEP);
        }
        if let Some(limit) = self.settings.max_cycles {
            let left = limit.saturating_sub(self.all_cycles());
            reached = reached.min(clock.time_of(clock.ticks_at(from).saturating_add(left)));
        }
        for index in 0..self.engines.len() {
            let slot = &mut self.engines[index];
            if slot.busy_since.is_some() {
                let mut surroundings = Surroundings { spaces, observers, services: &mut self.services, now: self.now };
                let (time, finished) = slot.engine.run(reached, budget, &mut surroundings);
                reached = reached.min(time);
                if let Some(finished) = finished {
                    slot.ended(clock.ticks_at(finished.end));
                    if let Some((inspector, fault)) = self.inspector.as_ref().zip(finished.fault.as_ref())
                        && let Some(ActiveLaunch { grid, .. }) = self.active.get(&finished.id).map(|active| &**active)
                    {
                        inspector.faulted(grid, fault, &mut spaces[grid.launch.space]);
                    }
                    self.part_finished(finished, observers);
                }
            }
        }
        self.now = self.now.max(reached);
        reached
    }

    /// The limit that has stopped it, if one has. Work that ends just at a limit is not stopped.
    #[inline]
    pub fn limit(&self) -> Option<Limit> {
        if self.active.is_empty() {
            return None;
        }
        let Settings { max_cycles, max_instructions, .. } = self.settings;
        let cycles = max_cycles.filter(|&limit| self.all_cycles() >= limit).map(Limit::Cycles);
        let executed = || self.executed().warp_instructions + self.executed_elsewhere;
        cycles.or(max_instructions.filter(|&limit| executed() >= limit).map(Limit::Instructions))
    }

    /// All that it has executed so far.
    pub fn executed(&self) -> Executed {
        let mut executed = Executed::default();
        self.engines.iter().for_each(|slot| executed += slot.engine.executed());
        executed
    }

    /// The oldest launch that is running, unless it runs functionally.
    pub fn launch_progress(&self) -> Option<LaunchProgress> {
        let (&id, active) = self.active.first_key_value()?;
        let ended_blocks = self.engines.last()?.engine.ended_blocks(id)?.saturating_sub(active.timed_blocks.start);
        Some(LaunchProgress { id, ended_blocks, blocks: active.timed_blocks.end - active.timed_blocks.start })
    }

    /// The cycles in which a timed launch was running, or in sampled mode any launch.
    pub fn cycles(&self) -> u64 {
        let now = self.card.clock.ticks_at(self.now);
        let busy: u64 = self.engines.iter().filter(|slot| !slot.is_functional).map(|slot| slot.cycles(now)).sum();
        busy.saturating_sub(self.unchosen_cycles)
    }

    /// The same, with the estimates for launches that were not timed.
    fn all_cycles(&self) -> u64 {
        self.engines.iter().map(|slot| slot.cycles(self.card.clock.ticks_at(self.now))).sum()
    }

    pub fn work_shares(&self) -> Option<WorkShares> {
        self.engines.iter().find_map(|slot| slot.engine.work_shares())
    }

    /// The wall time spent in the GPU model.
    pub fn host_seconds(&self) -> f64 {
        self.host_time.as_secs_f64()
    }
}
