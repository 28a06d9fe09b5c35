//! When to stop in a kernel, and in which thread.
//!
//! The debugger never holds a warp back, as that would change the run. While it steps one thread, the others run as they
//! always would, and pass breakpoints.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::filter::Filter;
use super::history::{History, Snapshot};
use super::modules::Modules;
use super::thread::{Lane, Moment, Thread};
use super::watch::{Hit, WatchKind, Watchpoint};
use crate::gpu::kepler::exec::{Access, AccessKind, Grid, Site, Step};
use crate::gpu::kepler::isa::{INSTRUCTION_BYTES, is_control_address};
use crate::gpu::kepler::state::{Block, FaultKind, KernelFault, Mask, Pc, first_lane, has_lane};
use crate::observe::{Alert, WarpId};

pub enum Cause {
    Breakpoint,
    Step,
    Watch(WatchKind, u64),
    Interrupt,
    /// The thread that was asked for has run, or the one that was being stepped has exited.
    Notice(String),
    Fault(FaultKind, String),
    Finding(String),
}

pub struct Stop {
    pub cause: Cause,
    /// The lanes of the warp that have this cause. The lowest is shown first.
    pub lanes: Mask,
    moment: Moment,
}

/// How the debugger wants the thread that it was shown to go on.
#[derive(Clone, Default)]
pub struct Order {
    /// To step one instruction, and further ones for as long as it stays at these addresses.
    pub step: Option<Range<u64>>,
    /// Whether it expects nothing else to run, as when it has lifted a breakpoint to get past it.
    pub is_alone: bool,
    /// Whether the user was told of the stop. The debugger has many of its own, within a `next` or to test a condition.
    pub was_shown: bool,
}

/// The one thread that can stop during a command such as `next` or `finish`.
struct Followed {
    thread: Lane,
    order: Order,
    /// Whether it has executed the instruction that it was shown at.
    has_moved: bool,
}

/// A global access that the timing engine has yet to perform.
struct Waiting {
    warp: WarpId,
    pc: Pc,
    smx: u32,
    access: Access,
    /// Watchpoints' stops wait with it, so that they come in the order in which memory changes.
    watched: Option<(Vec<Stop>, Snapshot)>,
}

#[derive(Default)]
pub struct Stops {
    pub modules: Modules,
    pub breakpoints: BTreeSet<u64>,
    pub watchpoints: Vec<Watchpoint>,
    /// Breakpoints and watchpoints stop only these threads.
    pub(super) only: Filter,
    /// The next of these threads to run stops.
    pub(super) awaited: Option<Filter>,
    /// Why the next instruction of any thread is to stop.
    pub at_once: Option<Cause>,
    followed: Option<Followed>,
    /// Whether the user's present command has stepped a thread.
    is_stepping: bool,
    /// Whether another thread has passed a breakpoint meanwhile, and whether the user has been told that they do.
    has_passed: bool,
    has_warned: bool,
    /// A warp that has been reported at its next instruction, where it must not stop again.
    reported: Option<WarpId>,
    /// The breakpoints at the latest stop, and the user's own at the latest stop that was shown.
    at_last_stop: BTreeSet<u64>,
    established: BTreeSet<u64>,
    /// The debugger's own breakpoints at the return addresses of the followed thread.
    awaited_returns: Vec<u64>,
    /// The thread that was shown when each watchpoint was set.
    owners: Vec<(Watchpoint, Option<Lane>)>,
    waiting: VecDeque<Waiting>,
    /// The running launches, and those of them that may stop at a breakpoint. The others keep their speed.
    grids: BTreeMap<u64, Arc<Grid>>,
    with_breakpoints: BTreeSet<u64>,
    /// Kept only while the checker runs.
    history: Option<History>,
}

impl Stop {
    fn new(cause: Cause, lanes: Mask, moment: Moment) -> Option<Self> {
        (lanes != 0).then_some(Self { cause, lanes, moment })
    }
}

impl Stops {
    /// Whether it must see each instruction.
    pub fn is_armed(&self) -> bool {
        let has_points = !self.with_breakpoints.is_empty() || !self.watchpoints.is_empty();
        has_points || self.awaited.is_some() || self.expects_a_stop() || self.history.is_some()
    }

    /// Whether the user waits for a stop that will not come if the kernels end.
    pub fn expects_a_stop(&self) -> bool {
        self.at_once.is_some() || self.followed.is_some()
    }

    pub fn expect_findings(&mut self) {
        self.history = Some(History::default());
    }

    pub fn launched(&mut self, grid: &Arc<Grid>) {
        self.with_breakpoints.extend(self.may_reach_a_breakpoint(grid).then_some(grid.id.0));
        self.grids.insert(grid.id.0, Arc::clone(grid));
    }

    pub fn ended(&mut self, launch: u64) {
        self.with_breakpoints.remove(&launch);
        self.grids.remove(&launch);
    }

    fn may_reach_a_breakpoint(&self, grid: &Grid) -> bool {
        // News of a module can wait behind the events of a timed load.
        let Some(module) = self.modules.of(grid) else { return !self.breakpoints.is_empty() };
        let mut addresses = self.breakpoints.range(module.base..module.end).map(|address| address - module.base);
        self.only.admits(grid) && addresses.any(|address| grid.program().code.find(address as u32).is_some())
    }

    /// The address of the breakpoint that the instruction at `pc` has, which may be that of the control word before it.
    fn breakpoint_at(&self, grid: &Grid, pc: Pc) -> Option<u64> {
        let (base, address) = (self.modules.of(grid)?.base, grid.program().code_address(pc));
        let control_word = address.checked_sub(INSTRUCTION_BYTES).filter(|&word| is_control_address(word));
        let addresses = [Some(address), control_word].into_iter().flatten().map(|address| base + u64::from(address));
        addresses.into_iter().find(|address| self.breakpoints.contains(address))
    }

    pub fn before(&mut self, site: &Site) -> Option<Stop> {
        let (id, warp) = (site.block.warp_id(site.grid, site.warp), &site.block.warps()[site.warp]);
        if let Some((history, grid)) = self.history.as_mut().zip(self.grids.get(&id.launch)) {
            history.record(grid, site);
        }
        let stop = |cause, lanes: Mask| Stop::new(cause, lanes & warp.active, Moment::Executing);
        let chosen = |filter: Filter| filter.lanes(site.grid, site.block, site.warp);
        if let Some(cause) = self.at_once.take() {
            return stop(cause, warp.active);
        }
        if let Some(awaited) = self.awaited.filter(|&awaited| chosen(awaited) & warp.active != 0)
            && self.followed.as_ref().is_none_or(|followed| !followed.order.is_alone)
        {
            self.awaited = None;
            return stop(Cause::Notice(format!("Caught {awaited}.")), chosen(awaited));
        }
        let is_new = self.reported.take_if(|reported| *reported == id).is_none();
        let is_at_breakpoint = is_new && self.breakpoint_at(site.grid, warp.pc).is_some();
        match &self.followed {
            Some(Followed { thread, order, has_moved }) if thread.warp == id => {
                let address = self.modules.of(site.grid)?.base + u64::from(site.grid.program().code_address(warp.pc));
                match &order.step {
                    Some(_) if !has_moved => None,
                    Some(range) if is_at_breakpoint || !range.contains(&address) => stop(Cause::Step, 1 << thread.lane),
                    None if is_at_breakpoint => stop(Cause::Breakpoint, 1 << thread.lane),
                    _ => None,
                }
            }
            _ if !is_at_breakpoint || chosen(self.only) & warp.active == 0 => None,
            // The threads of a launch run the same code, so one could hardly be stepped if the others stopped.
            Some(Followed { thread, order, .. }) if thread.warp.launch == id.launch || order.is_alone => {
                self.has_passed = true;
                None
            }
            _ => stop(Cause::Breakpoint, chosen(self.only)),
        }
    }

    pub fn after(&mut self, site: &Site, step: &Step, access: &Access) -> Vec<Stop> {
        let (id, mut hits) = (site.block.warp_id(site.grid, site.warp), self.hits(site, step, access));
        let waits = site.issued.is_some() && step.accessed && access.is_deferred();
        if waits {
            let stops = self.stops_for(Vec::from_iter(hits.extract_if(.., |hit| hit.is_global)), site, step);
            let watched = self.grids.get(&id.launch).filter(|_| !stops.is_empty()).map(|grid| {
                let (grid, block) = (Arc::clone(grid), site.block.clone());
                (stops, Snapshot { grid, block, warp: site.warp, issued: site.issued, is_whole: true })
            });
            let smx = site.block.state.smx;
            self.waiting.push_back(Waiting { warp: id, pc: step.pc, smx, access: access.clone(), watched });
        }
        let ended = self.end_of_step(site, step, waits && access.has_results());
        if hits.is_empty() { Vec::from_iter(ended) } else { self.stops_for(hits, site, step) }
    }

    /// The stop, if any, of a followed thread that has executed an instruction.
    fn end_of_step(&mut self, site: &Site, step: &Step, awaits_result: bool) -> Option<Stop> {
        let Followed { thread, order, has_moved } = self.followed.as_mut()?;
        if thread.warp != site.block.warp_id(site.grid, site.warp) || !has_lane(step.active, thread.lane) {
            return None;
        }
        *has_moved = true;
        let has_exited = !has_lane(site.block.warps()[site.warp].live, thread.lane);
        let moment = if has_exited || awaits_result {
            Moment::Inside { pc: step.pc, has_executed: true }
        } else {
            Moment::Ready
        };
        // A breakpoint that was lifted for this step must be back before another warp runs.
        let is_done = order.is_alone && order.step.is_some();
        let cause = is_done
            .then_some(Cause::Step)
            .or_else(|| has_exited.then(|| Cause::Notice("The thread has exited.".into())));
        Stop::new(cause?, 1 << thread.lane, moment)
    }

    fn hits(&self, site: &Site, step: &Step, access: &Access) -> Vec<Hit> {
        let set = self.owners.iter().filter(|(watchpoint, _)| self.watchpoints.contains(watchpoint));
        set.filter_map(|(watchpoint, owner)| watchpoint.hit((*owner, &self.only), site, step, access)).collect()
    }

    /// The user wants the line of the access, and the variables that are last used there.
    fn stops_for(&self, hits: Vec<Hit>, site: &Site, step: &Step) -> Vec<Stop> {
        let stop = |Hit { lane, kind, address, .. }| {
            let uses = site.grid.program().uses(step.pc);
            let is_as_before =
                uses.written_registers().next().is_none() && has_lane(site.block.warps()[site.warp].active, lane);
            let moment = self.executed(site.grid, step.pc, is_as_before);
            Stop { cause: Cause::Watch(kind, address), lanes: 1 << lane, moment }
        };
        hits.into_iter().map(stop).collect()
    }

    /// How to show a thread that has executed the instruction at `pc`, and may be as it was before that.
    fn executed(&self, grid: &Grid, pc: Pc, is_as_before: bool) -> Moment {
        match is_as_before && self.breakpoint_at(grid, pc).is_none() {
            true => Moment::Executed(pc),
            false => Moment::Inside { pc, has_executed: true },
        }
    }

    /// The stops that have waited for this access, if any.
    pub fn performed(&mut self, warp: WarpId, pc: Pc) -> Option<(Vec<Stop>, Snapshot)> {
        let index = self.waiting.iter().position(|waiting| (waiting.warp, waiting.pc) == (warp, pc))?;
        self.waiting.remove(index)?.watched
    }

    pub fn fault(&self, grid: &Grid, fault: &KernelFault) -> Option<(Stop, Snapshot)> {
        let (state, grid) = (fault.state.as_ref()?, Arc::clone(self.grids.get(&grid.id.0)?));
        let warp = &state.block.warps()[state.warp];
        let lanes = state.lane.map_or(warp.active.max(1), |lane| 1 << lane);
        let moment = self.executed(&grid, state.pc, warp.active & lanes != 0);
        let stop = Stop::new(Cause::Fault(fault.kind.clone(), fault.to_string()), lanes, moment)?;
        Some((stop, Snapshot { grid, block: state.block.clone(), warp: state.warp, issued: None, is_whole: true }))
    }

    /// The stop for a finding, unless its instruction is too long ago. `running` is the warp that the engine is at.
    pub fn finding(&self, alert: &Alert, running: Option<&Site>) -> Option<(Stop, Snapshot)> {
        let snapshot = self.history.as_ref()?.recall(alert, running)?;
        let moment = Moment::Executed(snapshot.block.warps()[snapshot.warp].pc);
        Some((Stop::new(Cause::Finding(alert.text.clone()), 1 << alert.lane, moment)?, snapshot))
    }

    /// The thread to show for a stop of a running warp. There is none if the debugger does not know its module.
    pub fn thread<'a>(
        &mut self,
        stop: &Stop,
        (grid, block, warp): (&'a Grid, &'a mut Block, usize),
        issued: Option<u64>,
    ) -> Option<Thread<'a>> {
        let is_seen = |it: &&Waiting| {
            (it.warp.launch, it.smx) == (grid.id.0, block.state.smx) && it.access.kind == AccessKind::Store
        };
        let stores = self.waiting.iter().filter(is_seen).map(|waiting| waiting.access.clone()).collect();
        let (module, pc) = (self.modules.select(grid)?, block.warps()[warp].pc);
        let address = module.base + u64::from(grid.program().code_address(pc));
        Some(Thread {
            is_at_control_word: self.breakpoint_at(grid, pc).is_some_and(|breakpoint| breakpoint != address),
            grid,
            block,
            module,
            warp,
            lane: first_lane(stop.lanes),
            stopped: (warp, stop.moment),
            issued,
            stores,
            is_copy: false,
            is_whole: true,
        })
    }

    /// The same for a warp that has moved on.
    pub fn thread_of_snapshot<'a>(&mut self, stop: &Stop, snapshot: &'a mut Snapshot) -> Option<Thread<'a>> {
        let Snapshot { grid, block, warp, issued, is_whole } = snapshot;
        let thread = self.thread(stop, (grid, block, *warp), *issued)?;
        Some(Thread { stores: Vec::new(), is_copy: true, is_whole: *is_whole, ..thread })
    }

    /// Notes that the debugger is being told of a stop, on the GPU or the host. Returns what to warn the user of.
    pub fn stopped(&mut self) -> Option<&'static str> {
        self.at_once = None;
        self.at_last_stop.clone_from(&self.breakpoints);
        let warns = self.has_passed && !std::mem::replace(&mut self.has_warned, true);
        warns.then_some("While one thread is stepped, the others of its launch run on, and pass breakpoints.")
    }

    /// Takes the debugger's order, after a stop on the host or in `thread`. Returns false if the order is a step that
    /// is complete already.
    pub fn resume(&mut self, order: Order, thread: Option<&mut Thread>) -> bool {
        if order.was_shown {
            (self.followed, self.is_stepping) = (None, false);
            self.established.clone_from(&self.at_last_stop);
            self.established.retain(|address| !self.awaited_returns.contains(address));
        }
        let grids = self.grids.values().filter(|grid| self.may_reach_a_breakpoint(grid));
        self.with_breakpoints = grids.map(|grid| grid.id.0).collect();
        self.note_owners(thread.as_ref().map(|thread| thread.id()), &order);
        let Some(thread) = thread else { return true };
        let (id, moment, places) = (thread.id(), thread.moment(), thread.places());
        let has_moved = matches!(moment, Moment::Executed(_) | Moment::Inside { has_executed: true, .. });
        // A step past a lifted breakpoint cannot wait for the warp's turn, or others would pass there unseen.
        let is_lifted = self.established.contains(&thread.instruction_pointer());
        if order.is_alone && order.step.is_some() && moment != Moment::Executing && is_lifted {
            thread.stopped = (thread.warp, Moment::Inside { pc: places[0], has_executed: has_moved });
            self.reported = (!has_moved).then_some(id.warp);
            return false;
        }
        // The debugger runs a call to its end by setting a breakpoint where it returns.
        let returns = places[1..].iter().map(|&pc| thread.address_of(pc));
        let is_new = |address: &u64| self.breakpoints.contains(address) && !self.established.contains(address);
        self.awaited_returns = returns.filter(is_new).collect();
        self.is_stepping |= order.step.is_some() && !order.is_alone;
        let follows = order.step.is_some() || self.is_stepping || !self.awaited_returns.is_empty();
        let has_exited = !has_lane(thread.state().live, thread.lane);
        self.at_once = (follows && has_exited).then(|| Cause::Notice("This thread runs next.".into()));
        self.followed = (follows && !has_exited).then_some(Followed { thread: id, order, has_moved });
        true
    }

    fn note_owners(&mut self, thread: Option<Lane>, order: &Order) {
        // The debugger takes its watchpoints out at each stop, and puts them back before it goes on.
        self.owners.retain(|(watchpoint, _)| order.is_alone || self.watchpoints.contains(watchpoint));
        for watchpoint in &self.watchpoints {
            if !self.owners.iter().any(|(known, _)| known == watchpoint) {
                self.owners.push((watchpoint.clone(), thread));
            }
        }
    }
}
