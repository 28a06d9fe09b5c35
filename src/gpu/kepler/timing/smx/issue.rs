//! The warp schedulers: picking a warp, issuing one or two of its instructions, and finding when its next can go.

use super::flights::Done;
use super::ports::{Port, Ports, Ticks};
use super::wake::Wake;
use super::{Context, MAX_WARPS, Smx};
use crate::config::Config;
use crate::gpu::kepler::exec::{Pc, Step, WarpState};
use crate::gpu::kepler::isa::Scope;
use crate::gpu::kepler::policy::{Policies, UnknownPolicy, WarpScheduler, WarpSet, Warps};
use crate::gpu::kepler::timing::chip::Running;
use crate::gpu::kepler::timing::issue_table::{Drain, IssueInfo};
use crate::gpu::kepler::timing::tally::Tally;
use crate::gpu::kepler::timing::units::{Class, sharers};
use crate::mem::AddressSpace;
use crate::observe::counters::Unit;
use crate::observe::{EventSink, Kind, Stall};

/// The cycles of work that wait in front of the cores. It evens out runs of single and paired instructions.
const CORE_BACKLOG: u32 = 2;

pub struct Scheduler {
    policy: Box<dyn WarpScheduler>,
    /// The slots that it serves.
    warps: u64,
    /// Closed while it replays an instruction or waits for a register bank.
    issue_port: Port,
    /// The issue time that it has lost in those ways and not yet sat out, in ticks.
    pub debt: u64,
    pub units: [Port; Unit::COUNT],
}

impl Scheduler {
    /// An SMX's schedulers, with their units added to `ports`.
    pub fn all(config: &Config, policies: &Policies, ports: &mut Ports) -> Result<Vec<Self>, UnknownPolicy> {
        let make_policy = policies.warp_schedulers.find("smx.warp_scheduler", &config.smx.warp_scheduler)?;
        let count = config.smx.schedulers;
        let mut units = [Port::default(); Unit::COUNT];
        let scheduler = |index: u32| {
            for unit in Unit::ALL.into_iter().filter(|&unit| index.is_multiple_of(sharers(unit, config))) {
                units[unit] = ports.add(if unit == Unit::Cores { CORE_BACKLOG } else { 0 });
            }
            let WarpSet(warps) = (index as usize..MAX_WARPS).step_by(count as usize).collect();
            let issue_port = ports.add(0);
            ports.want(issue_port, warps);
            Self { policy: make_policy(config), warps, issue_port, debt: 0, units }
        };
        Ok((0..count).map(scheduler).collect())
    }
}

/// An instruction at the moment of its issue.
pub struct Issue<'a> {
    pub now: u64,
    /// Its warp's slot.
    pub slot: usize,
    pub scheduler: usize,
    pub pc: Pc,
    pub info: &'a IssueInfo,
    pub launch: &'a Running,
    pub space: &'a AddressSpace,
    pub tally: &'a mut Tally,
}

/// How a warp spent the cycles since its last instruction.
#[derive(Clone, Copy)]
pub struct Waits {
    /// The index of the [`Stall`] that kept it from being ready, and for how long.
    unready: (usize, u64),
    throttled: u64,
    /// The same for its unit.
    unit: (usize, u64),
    not_selected: u64,
}

impl Waits {
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, u64)) {
        visit(self.unready.0, self.unready.1);
        visit(Stall::MemoryThrottle as usize, self.throttled);
        visit(self.unit.0, self.unit.1);
        visit(Stall::NotSelected as usize, self.not_selected);
    }
}

impl Smx {
    /// Gives each scheduler that has a ready warp its turn.
    #[inline(always)]
    pub(super) fn issue_cycle(&mut self, now: u64, context: &mut Context) {
        // Schedulers compete for the units that they share. A different one goes first in each cycle.
        let rotation = (now as u32).wrapping_mul(37) % 64;
        let mut candidates = self.ready & !self.ports.blocked();
        while candidates != 0 {
            let first = (candidates.rotate_right(rotation).trailing_zeros() + rotation) as usize % MAX_WARPS;
            let index = usize::from(self.warps[first].scheduler);
            let scheduler = &mut self.schedulers[index];
            let (ready, resident) = (candidates & scheduler.warps, self.resident & scheduler.warps);
            candidates ^= ready;
            let choice = scheduler.policy.pick(&Warps { cycle: now, ready, resident, elders: &self.elders });
            if let Some(slot) = choice.filter(|&slot| WarpSet(ready).contains(slot)) {
                self.issue_from(slot, index, now, context);
                candidates &= !self.ports.blocked();
            }
        }
    }

    /// Issues the warp's next instruction, and the one after it too if the two are a pair and nothing is in the way.
    #[inline(always)]
    fn issue_from(&mut self, slot: usize, scheduler: usize, now: u64, context: &mut Context) {
        let launch = &context.launches[self.warps[slot].launch];
        let pc = self.warps[slot].pc;
        let tally = &mut context.tallies[launch.slot.index()];
        let space = &context.spaces[launch.grid.launch.space];
        let mut issue = Issue { now, slot, scheduler, pc, info: &launch.table.rows[pc], launch, space, tally };
        self.ready &= !(1 << slot);
        self.for_each_port(scheduler, issue.info, |ports, port| ports.leave(port, 1 << slot));
        let mut waits = Some(self.waits(&issue));
        while self.execute(&mut issue, waits) {
            issue.pc = self.warps[slot].pc;
            issue.info = &launch.table.rows[issue.pc];
            self.fetch(slot, now, launch, issue.tally);
            let wake = self.warps[slot].wake_for(issue.info);
            let mut pairs = waits.is_some() && wake.cycle() <= now;
            if pairs {
                self.for_each_port(scheduler, issue.info, |ports, port| pairs &= ports.opens_at(port) <= now);
            }
            if !pairs {
                self.sleep(slot, issue.info, wake);
                break;
            }
            waits = None;
        }
        let scheduler = &mut self.schedulers[scheduler];
        if scheduler.debt >= Ticks::PER_CYCLE {
            self.ports.close(scheduler.issue_port, now + 1 + scheduler.debt / Ticks::PER_CYCLE);
            scheduler.debt %= Ticks::PER_CYCLE;
        }
    }

    /// Visits the ports that must be open for `instruction` to issue.
    #[inline(always)]
    fn for_each_port(&mut self, scheduler: usize, instruction: &IssueInfo, mut visit: impl FnMut(&mut Ports, Port)) {
        if let Some(unit) = instruction.cost.unit {
            visit(&mut self.ports, self.schedulers[scheduler].units[unit]);
        }
        if instruction.needs_miss_queue {
            visit(&mut self.ports, self.miss_queue.port);
        }
    }

    /// Splits the cycles since the warp's last instruction by what it waited for. Where several things kept it, each
    /// stretch goes to the one that lasted longest.
    #[inline(always)]
    fn waits(&self, issue: &Issue) -> Waits {
        let warp = &self.warps[issue.slot];
        let ready = warp.wake.cycle().max(warp.since);
        let queue_open = if issue.info.needs_miss_queue { self.ports.opens_at(self.miss_queue.port) } else { 0 };
        let queue_open = queue_open.max(ready);
        let unit = issue.info.cost.unit;
        let unit_open = unit.map_or(0, |unit| self.ports.opens_at(self.schedulers[issue.scheduler].units[unit]));
        let unit_open = unit_open.max(queue_open);
        let busy = if issue.info.class == Class::Texture { Stall::Texture } else { Stall::PipeBusy };
        Waits {
            unready: (warp.wake.reason(), ready - warp.since),
            throttled: queue_open - ready,
            unit: (busy as usize, unit_open - queue_open),
            not_selected: issue.now - unit_open,
        }
    }

    /// Executes one instruction, which has no `waits` if it is the second of a pair. Returns whether the warp goes on.
    #[inline(always)]
    fn execute(&mut self, issue: &mut Issue, waits: Option<Waits>) -> bool {
        let Issue { now, slot, scheduler, pc, info, launch, .. } = *issue;
        let warp = &mut self.warps[slot];
        let index = usize::from(warp.index);
        let Some(resident) = &mut self.blocks[usize::from(warp.block)] else { return false };
        let step = match resident.block.step(index, &launch.grid, issue.space, now, self.deferred.next_access()) {
            Ok(step) => step,
            Err(fault) => {
                self.report_fault(slot, now, fault);
                return false;
            }
        };
        let after = &resident.block.warps()[index];
        let state = after.state();
        (warp.pc, warp.since) = (after.pc(), now + 1);
        warp.hold = if warp.pc == pc + 1 {
            Wake::at(now + u64::from(info.pause), Stall::ExecDependency)
        } else {
            let refill = u64::from(self.config.smx.branch_latency);
            Wake::at(now + u64::from(info.pause.max(1)) + refill, Stall::InstFetch)
        };
        count(issue, &step, waits);
        self.schedulers[scheduler].debt += u64::from(info.bank_conflict.0);

        let access = self.deferred.next_index();
        let done = if step.accessed { self.access_memory(issue) } else { Done::At(self.compute(issue)) };
        if self.events.wants(Kind::Gpu) || (step.released != 0 && self.events.wants(Kind::Block)) {
            self.trace_instruction(issue, &step, access, waits, done);
        }
        if state != WarpState::Ready || step.released != 0 {
            self.stop_or_release(issue, &step, state);
        }
        state == WarpState::Ready
    }

    /// Times an instruction that reaches no memory. Returns the cycle of its result.
    #[inline(always)]
    fn compute(&mut self, issue: &mut Issue) -> u64 {
        let Issue { now, scheduler, info, .. } = *issue;
        let warp = &mut self.warps[issue.slot];
        if let Some(unit) = info.cost.unit {
            self.ports.occupy(self.schedulers[scheduler].units[unit], now, info.cost.interval, 1);
            issue.tally.by_pc[issue.pc].unit_ticks += u64::from(info.cost.interval.0);
        } else if let Drain::Accesses(Scope::Device | Scope::System) = info.drain {
            // The fence itself travels to the L2 and back.
            warp.hold_until(Wake::at(now + self.round_trip, Stall::Other));
        }
        let done = now + u64::from(info.cost.latency);
        warp.produce(info, Wake::at(done, Stall::ExecDependency));
        done
    }

    /// Fetches the next instruction of a warp that was stopped, and lets it sleep until that can issue.
    pub(super) fn advance_warp(&mut self, slot: usize, context: &mut Context) {
        let launch = &context.launches[self.warps[slot].launch];
        self.fetch(slot, self.cycle, launch, &mut context.tallies[launch.slot.index()]);
        self.reconsider(slot, launch);
    }

    /// Works out again when a warp that is in none of the sets can issue.
    #[inline]
    pub(super) fn reconsider(&mut self, slot: usize, launch: &Running) {
        let warp = &self.warps[slot];
        let next = &launch.table.rows[warp.pc];
        self.sleep(slot, next, warp.wake_for(next));
    }

    #[inline(always)]
    fn sleep(&mut self, slot: usize, next: &IssueInfo, wake: Wake) {
        if wake == Wake::UNKNOWN {
            self.waiting |= 1 << slot;
            return;
        }
        let warp = &mut self.warps[slot];
        warp.wake = wake;
        self.wheel.insert(slot, wake.cycle().max(self.cycle));
        let scheduler = warp.scheduler.into();
        self.for_each_port(scheduler, next, |ports, port| ports.want(port, 1 << slot));
    }
}

#[inline(always)]
fn count(issue: &mut Issue, step: &Step, waits: Option<Waits>) {
    let active = step.active.count_ones();
    issue.tally.executed.warp_instructions += 1;
    issue.tally.executed.thread_instructions += u64::from(active);
    issue.tally.lane_histogram[active.wrapping_sub(1) as usize / 4 % 8] += 1;
    let counts = &mut issue.tally.by_pc[issue.pc];
    counts.executed += 1;
    counts.threads += u64::from(step.lanes.count_ones());
    counts.diverged += u64::from(step.diverged);
    match waits {
        Some(waits) => waits.for_each(|reason, cycles| counts.stalls[reason] += cycles),
        None => counts.paired += 1,
    }
}
