//! The engine of sampled mode, as the device sees it: launches arrive, are timed or reused, and end with an estimate.

use std::sync::Arc;

use super::account::{Account, stale_error};
use super::forecast::{Behaviour, Sample};
use super::history::{Basis, History, Plan};
use super::measurement::Measurement;
use super::probe::Prober;
use super::races::depends_on_timing;
use super::reuse::{Progress, Reuse};
use super::signature::{Prices, Signature};
use super::timed::TimedLaunches;
use super::trail::Trail;
use crate::clock::SimTime;
use crate::config::Config;
use crate::gpu::kepler::copy::BookedCopy;
use crate::gpu::kepler::engine::{Engine, Executed, Finished, Surroundings, Work};
use crate::gpu::kepler::exec::Grid;
use crate::gpu::kepler::launch::LaunchId;
use crate::gpu::kepler::state::Block;
use crate::gpu::kepler::timing::TimingEngine;
use crate::mem::AddressSpace;
use crate::observe::counters::Counters;

/// A launch that lasts this many times as long as filling the L2 takes is as good a sample with stale caches as with warm.
const LONG_LAUNCH: f64 = 30.0;

/// Who decides what is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// The engine does.
    Automatic,
    /// The user has chosen launches, which are timed in full. The engine takes another only if it can estimate it.
    Chosen,
}

/// The launch that is not timed. There is at most one, since it must have had the card to itself when it began.
enum Reused {
    Running(Box<Account>, Box<Reuse>),
    /// All its instructions have run, and its time has yet to pass.
    Waiting(Box<Account>, Box<Finished>),
}

pub struct SampledEngine {
    config: Config,
    policy: Policy,
    timed: TimedLaunches,
    reused: Option<Reused>,
    /// What `accept` settled for the launch that is submitted next.
    accepted: Option<(Plan, Option<Basis>)>,
    history: History,
    trail: Trail,
    /// The latest time that the device has been told of, before which nothing may end.
    now: SimTime,
}

impl SampledEngine {
    /// `max_instructions` is the run's limit on warp instructions.
    pub fn new(
        timing: TimingEngine,
        config: &Config,
        policy: Policy,
        max_instructions: Option<u64>,
        threads: usize,
    ) -> Self {
        let (reused, accepted, history, now) = Default::default();
        let timed = TimedLaunches::new(timing, config.core_clock(), max_instructions.unwrap_or(u64::MAX), threads);
        Self { config: config.clone(), policy, timed, reused, accepted, history, trail: Trail::new(), now }
    }

    fn cycle(&self) -> u64 {
        self.config.core_clock().ticks_at(self.now)
    }

    fn latency(&self) -> f64 {
        self.config.dispatch.kernel_latency.into()
    }

    /// The cycles in which DRAM can fill the L2.
    fn refill_cycles(&self) -> f64 {
        self.config.l2.size as f64 / self.config.peak_dram_bandwidth() * self.config.core_clock().hertz() as f64
    }

    /// Runs the launch that is not timed up to `until`. Returns the time that it reached, if it stopped before that.
    fn run_reused(&mut self, until: SimTime, budget: u64, around: &mut Surroundings) -> Option<SimTime> {
        let (clock, last) = (self.config.core_clock(), self.executed().warp_instructions.saturating_add(budget));
        while let Some(Reused::Running(account, reuse)) = &mut self.reused {
            let time = clock.time_of(account.start + reuse.cycles(account));
            if time > until {
                break;
            } else if self.timed.executed().warp_instructions >= last || around.services.needs_device() {
                return Some(time);
            }
            let length = reuse.step_length(account, clock.ticks_at(until).saturating_sub(account.start));
            let Account { grid, untimed, .. } = &mut **account;
            match reuse.step(self.timed.stretch(grid, length), untimed, around) {
                Ok(Progress::Running) => {}
                Ok(Progress::Done) => self.finish_reused(),
                Ok(Progress::Surprised) => self.time_the_rest(),
                Err(fault) => {
                    let cut = self.cut_reused(self.cycle().max(clock.ticks_at(time)));
                    let with_fault =
                        |(account, cut)| Reused::Waiting(account, Box::new(Finished { fault: Some(fault), ..cut }));
                    self.reused = cut.map(with_fault);
                }
            }
        }
        None
    }

    fn finish_reused(&mut self) {
        let Some(Reused::Running(mut account, reuse)) = self.reused.take() else { return };
        let (counters, distance) = reuse.finish(&mut account);
        self.history.reused(&account.plan, distance);
        let end = account.start + account.untimed.cycles.round() as u64;
        account.doubt += self.cycle().saturating_sub(end) as f64;
        let finished = self.untimed_report(&mut account, counters, end.max(self.cycle()));
        self.reused = Some(Reused::Waiting(account, Box::new(finished)));
    }

    /// Gives what is left of the launch that is not timed to the timing engine.
    fn time_the_rest(&mut self) {
        let running = self.reused.take_if(|reused| matches!(reused, Reused::Running(..)));
        let Some(Reused::Running(mut account, reuse)) = running else { return };
        self.history.surprised(&account.plan);
        let (blocks, begun, _) = reuse.give_up(&mut account);
        let start = self.cycle().max(account.start + account.untimed.cycles as u64);
        (account.reused_cycles, account.plan.is_warm, account.is_whole) = (start - account.start, false, false);
        let work = Work { grid: Arc::clone(&account.grid), blocks, start: self.config.core_clock().time_of(start) };
        self.timed.submit(*account, work, begun);
    }

    /// Ends the launch that is not timed in cycle `end`, as far as it came.
    fn cut_reused(&mut self, end: u64) -> Option<(Box<Account>, Finished)> {
        let (mut account, counters) = match self.reused.take()? {
            Reused::Running(mut account, reuse) => {
                let (.., counters) = reuse.give_up(&mut account);
                (account, counters)
            }
            Reused::Waiting(account, finished) => return Some((account, *finished)),
        };
        let end = end.max(account.start);
        let finished = self.untimed_report(&mut account, counters, end);
        Some((account, finished))
    }

    fn untimed_report(&self, account: &mut Account, fixed: Counters, end: u64) -> Finished {
        (account.reused_cycles, account.ends_warm, account.is_whole) = (end - account.start, false, false);
        let mut finished = Finished { counters: Some(Box::new(fixed)), ..Finished::empty(account.grid.id) };
        account.complete(&mut finished, end, self.refill_cycles());
        finished
    }

    /// Learns from a launch that has ended.
    fn conclude(&mut self, account: &Account, finished: &Finished) {
        let cycles = finished.counters.as_ref().map_or(0, |counters| counters.cycles) as f64;
        finished.counters.iter().for_each(|counters| self.trail.ended(account, counters, self.config.l2.size));
        let program = account.grid.program();
        if !account.is_alone {
            return self.history.surprised(&account.plan);
        }
        let Some(counters) = finished.counters.as_deref().filter(|_| account.is_whole && finished.fault.is_none())
        else {
            return;
        };
        let signature = Signature::of(program, &finished.instructions);
        if depends_on_timing(program, &finished.instructions) || signature.instructions() == 0.0 {
            return self.history.surprised(&account.plan);
        }
        let (latency, cycles) = (self.latency(), (cycles - self.latency()).max(1.0));
        let sample = Sample {
            behaviour: Behaviour::new(account.plan.outline, signature, finished.executed, finished.longest_block),
            cycles,
            latency,
            error: finished.estimate.map_or(0.0, |estimate| estimate.error as f64 / cycles),
            prices: Prices::of(program, &finished.instructions, cycles),
            measurement: Measurement::new(counters.clone(), finished.instructions.clone()),
        };
        let long = if self.policy == Policy::Automatic { LONG_LAUNCH * self.refill_cycles() } else { 0.0 };
        self.history.timed(&account.plan, sample, long);
    }
}

impl Engine for SampledEngine {
    fn accept(&mut self, grid: &Grid, space: &AddressSpace, is_chosen: bool) -> bool {
        let (mut plan, is_empty) = (self.trail.plan(grid, space.width(), &self.config), self.is_idle());
        if is_chosen || is_empty && self.history.has_seen(plan.class.shape) {
            plan.outline.pattern = Prober::new(grid).whole_grid(grid, space);
        }
        let basis = match self.policy {
            _ if !is_empty => None,
            Policy::Automatic => self.history.consult(&plan),
            Policy::Chosen if is_chosen => None,
            Policy::Chosen => self.history.best_basis(&plan).map(|mut basis| {
                // Nothing has warmed the caches for its samples on purpose.
                let cycles = basis.samples[0].cycles;
                basis.spread += stale_error(cycles, self.refill_cycles()) / cycles;
                basis
            }),
        };
        plan.is_resident = self.history.is_resident(&plan.class);
        plan.may_skip = self.policy == Policy::Automatic || !is_chosen;
        let is_accepted = is_chosen || basis.is_some();
        self.trail.is_warm &= is_accepted;
        self.accepted = is_accepted.then_some((plan, basis));
        is_accepted
    }

    fn submit(&mut self, work: Work) {
        let (plan, basis) = self.accepted.take().unwrap_or_default();
        let start = self.config.core_clock().first_tick_from(work.start);
        let mut account = Account::new(Arc::clone(&work.grid), self.timed.timing.code_counter(&work.grid), plan, start);
        account.is_beside_copy = self.timed.timeline.copies_end > work.start;
        let basis =
            basis.filter(|_| self.timed.timeline.card_copies_end <= work.start || self.policy == Policy::Chosen);
        if let Some(reuse) = basis.and_then(|basis| Reuse::new(&account, basis)) {
            self.reused = Some(Reused::Running(Box::new(account), Box::new(reuse)));
            return;
        }
        self.time_the_rest();
        if let Some(Reused::Waiting(other, finished)) = &mut self.reused {
            // The two would have slowed each other down, by at most the time for which both were there.
            let overlap = self.config.core_clock().ticks_at(finished.end).saturating_sub(start);
            finished.estimate.iter_mut().for_each(|estimate| estimate.error += overlap);
            (account.doubt, account.is_alone, other.is_alone) = (overlap as f64, false, false);
            account.plan.is_warm = false;
        }
        self.timed.submit(account, work, None);
    }

    fn run(&mut self, until: SimTime, budget: u64, around: &mut Surroundings) -> (SimTime, Option<Finished>) {
        self.now = self.now.max(around.now);
        let (reached, ended) = match self.run_reused(until, budget, around) {
            Some(reached) => (reached, None),
            None => {
                let due = match &self.reused {
                    Some(Reused::Waiting(_, finished)) => Some(finished.end).filter(|&end| end <= until),
                    _ => None,
                };
                match self.timed.run(due.unwrap_or(until), budget, self.refill_cycles(), around) {
                    (reached, None) if Some(reached) == due => {
                        (reached, self.cut_reused(0).map(|(account, finished)| (*account, finished)))
                    }
                    outcome => outcome,
                }
            }
        };
        ended.iter().for_each(|(account, finished)| self.conclude(account, finished));
        self.now = self.now.max(reached);
        (reached.max(around.now).min(until), ended.map(|(_, finished)| finished))
    }

    fn abort(&mut self, id: LaunchId) -> Option<Finished> {
        self.trail.is_warm = false;
        match &self.reused {
            Some(Reused::Running(account, _) | Reused::Waiting(account, _)) if account.grid.id == id => {
                let (clock, now) = (self.config.core_clock(), self.cycle());
                let (account, finished) = self.cut_reused(now)?;
                Some(Finished { end: finished.end.min(clock.time_of(now.max(account.start))), ..finished })
            }
            _ => self.timed.abort(id, self.now, self.refill_cycles()),
        }
    }

    fn copying(&mut self, copy: &BookedCopy) {
        self.now = self.now.max(copy.booked);
        self.timed.copying(copy);
        if self.timed.timeline.card_copies_end > self.now {
            self.time_the_rest();
        }
        if let Some(Reused::Running(account, _)) = &mut self.reused {
            account.is_beside_copy = true;
        }
    }

    fn copied(&mut self, offsets: std::ops::Range<u64>) {
        self.trail.copied(offsets.end - offsets.start);
        self.timed.timing.copied(offsets);
    }

    fn is_idle(&self) -> bool {
        self.reused.is_none() && self.timed.timing.is_idle()
    }

    fn executed(&self) -> Executed {
        self.timed.executed()
    }

    fn visit_blocks(&mut self, id: LaunchId, visit: &mut dyn FnMut(&Block)) {
        match &self.reused {
            Some(Reused::Running(account, reuse)) if account.grid.id == id => reuse.block().into_iter().for_each(visit),
            _ => self.timed.visit_blocks(id, visit),
        }
    }

    fn ended_blocks(&self, id: LaunchId) -> Option<u64> {
        match &self.reused {
            Some(Reused::Running(account, _)) if account.grid.id == id => Some(account.untimed.blocks),
            _ => self.timed.timing.ended_blocks(id),
        }
    }
}
