//! One core: the pipeline that gives each micro-operation its cycles.
//!
//! There is no loop over cycles. Micro-operations come in program order, and each gets the earliest cycle of renaming,
//! issue and retirement that those before it have left. Wrong paths cost time, and are not executed.
//!
//! | file | job |
//! | --- | --- |
//! | `pass` | takes a record through the stages, block by block |
//! | `front_end`, `uop_cache`, `branches` | fetch, decode and prediction |
//! | `back_end`, `port_order`, `scheduler`, `queue` | renaming, the choice of ports, issue in or out of order, and retirement |
//! | `load_store`, `store_queue` | accesses to memory |
//! | `calendar` | the ports, slots and divider that two threads share |
//!
//! Renaming and retirement keep their times in *slots*, of which a cycle has `cpu_core.width`.

mod back_end;
mod branches;
mod calendar;
mod front_end;
mod load_store;
mod pass;
mod port_order;
mod queue;
mod scheduler;
mod store_queue;
mod uop_cache;

pub use pass::{Pass, Replay};

use self::back_end::Times;
use self::branches::{BranchUnit, ReturnStack};
use self::calendar::Calendar;
use self::port_order::PortOrder;
use self::queue::Queue;
use self::scheduler::Scheduler;
use self::store_queue::StoreQueue;
use self::uop_cache::UopCache;
use super::code::Occurrence;
use super::counts::{Cause, CoreCounts, Count, StaticCounts};
use super::decode::{Ports, Table};
use crate::config::{Config, CpuCore, CpuModel};
use crate::uarch::branch::BranchPredictor;

/// The settings, in the form in which the pipeline uses them. Times are in cycles.
#[derive(Clone, Copy)]
struct Rules {
    width: u64,
    /// Multiplying by this is a fast way to divide by the width.
    width_reciprocal: u64,
    in_order: bool,
    blocking_loads: bool,
    /// What a result takes beyond its latency when it must go through the register file.
    write_back: u64,
    /// The least time from issue to retirement.
    depth: u64,
    l1_latency: u64,
    line_bytes: u64,
    uop_queue: u64,
    turns_before_replay: u32,
    taken_interval: u64,
    decoder_latency: u64,
    mispredict_penalty: u64,
    target_miss_penalty: u64,
    store_forward_latency: u64,
    blocked_load_latency: u64,
    integer_ports: Ports,
    store_address_ports: Ports,
    store_data_ports: Ports,
}

impl Rules {
    fn new(config: &Config, table: &Table) -> Self {
        let (core, in_order) = (&config.cpu_core, config.cpu.model == CpuModel::InOrder);
        let l1_latency = config.cpu_l1d.latency.into();
        Self {
            width: core.width.into(),
            width_reciprocal: u64::MAX / u64::from(core.width),
            in_order,
            blocking_loads: in_order && core.blocking_loads,
            write_back: if core.forwarding { 0 } else { 2 },
            // In order, everything passes through the stages of a load.
            depth: if in_order { l1_latency } else { 1 },
            l1_latency,
            line_bytes: config.cpu.line.into(),
            uop_queue: core.uop_queue.into(),
            turns_before_replay: core.turns_before_replay,
            taken_interval: config.cpu_branch.taken_interval.into(),
            decoder_latency: core.decoder_latency.into(),
            mispredict_penalty: config.cpu_branch.mispredict_penalty.into(),
            target_miss_penalty: config.cpu_branch.target_miss_penalty.into(),
            store_forward_latency: core.store_forward_latency.into(),
            blocked_load_latency: core.blocked_load_latency.into(),
            integer_ports: table.integer,
            store_address_ports: table.simple_store_address,
            store_data_ports: table.store_data,
        }
    }

    #[inline(always)]
    fn cycle_of(&self, slot: u64) -> u64 {
        ((u128::from(slot + 1) * u128::from(self.width_reciprocal)) >> 64) as u64
    }

    #[inline(always)]
    fn first_slot_of(&self, cycle: u64) -> u64 {
        cycle * self.width
    }
}

/// What the threads of a core share.
pub struct Core {
    number: usize,
    branches: BranchUnit,
    uop_cache: UopCache,
    divider: Calendar,
    /// These two are kept only while both threads run.
    ports: Calendar,
    rename_slots: Calendar,
}

impl Core {
    pub fn new(number: usize, config: &Config, directions: Box<dyn BranchPredictor>) -> Self {
        Self {
            number,
            branches: BranchUnit::new(config, directions),
            uop_cache: UopCache::new(config.cpu_core.uop_cache, number),
            divider: Calendar::new(),
            ports: Calendar::new(),
            rename_slots: Calendar::new(),
        }
    }
}

/// What each thread of a core has to itself: one logical processor.
#[derive(Clone)]
pub struct Pipeline {
    rules: Rules,
    /// Whether the core's other thread is running too.
    is_sharing: bool,

    /// The slot in which the front end can deliver its next micro-operation.
    fetch_slot: u64,
    /// What that was after the last taken branch.
    last_taken_slot: u64,
    /// The address of that branch, and how often in a row it had been taken before.
    last_taken: u64,
    turns: u32,
    /// Whether the last block came through the decoders, and the last line that they were given.
    is_decoding: bool,
    fetched_line: u64,
    returns: ReturnStack,

    /// The next free slot of the renamer.
    rename_slot: u64,
    /// The cycle in which each register has its latest value. A new value never waits for readers of the old one,
    /// which is all that renaming does to time.
    ready: [u64; 256],
    port_order: PortOrder,
    scheduler: Scheduler,
    /// In order, the first cycle in which the next micro-operation may issue.
    next_issue: u64,

    /// The reorder buffer and the load queue keep slots.
    reorder_buffer: Queue<1024>,
    load_queue: Queue<512>,
    store_queue: StoreQueue,
    /// No load issues before this cycle.
    fence: u64,
    /// The next free slot of retirement.
    retire_slot: u64,

    /// The cycles of the latest micro-operation, for a trace.
    latest: Times,
    /// The slots in which it had nothing to run.
    idle_slots: u64,
    /// All but the slots of [`Cause::Execution`], which are those that are left.
    counts: CoreCounts,
    /// What has yet to be added to those, of the running record.
    static_counts: StaticCounts<u32>,
    /// What has yet to be added to the profile of the running block.
    occurrences: Vec<Occurrence>,
}

impl Pipeline {
    pub fn new(config: &Config, table: &Table) -> Self {
        let settings = &config.cpu_core;
        Self {
            rules: Rules::new(config, table),
            is_sharing: false,
            fetch_slot: 0,
            last_taken_slot: 0,
            last_taken: 0,
            turns: 0,
            is_decoding: false,
            fetched_line: u64::MAX,
            returns: ReturnStack::new(config),
            rename_slot: 0,
            ready: [0; 256],
            port_order: PortOrder::new(table.port_sets()),
            scheduler: Scheduler::new(settings.scheduler),
            next_issue: 0,
            reorder_buffer: Queue::new(settings.reorder_buffer),
            load_queue: Queue::new(settings.load_queue),
            store_queue: StoreQueue::new(settings.store_queue),
            fence: 0,
            retire_slot: 0,
            latest: Times::default(),
            idle_slots: 0,
            counts: CoreCounts::default(),
            static_counts: StaticCounts::default(),
            occurrences: Vec::new(),
        }
    }

    /// The cycle by which all that it has run has retired.
    pub fn now(&self) -> u64 {
        self.retire_slot.div_ceil(self.rules.width)
    }

    /// If `cycle` is later than now, it has been idle or in the kernel, and starts empty.
    pub fn resume_at(&mut self, cycle: u64) {
        if cycle > self.now() {
            let slot = self.rules.first_slot_of(cycle);
            self.idle_slots += slot - self.rules.first_slot_of(self.now());
            (self.fetch_slot, self.rename_slot, self.retire_slot) = (slot, slot, slot);
        }
    }

    /// While both threads of a core run, each has half of the queues.
    pub fn share(&mut self, is_sharing: bool, settings: &CpuCore) {
        if std::mem::replace(&mut self.is_sharing, is_sharing) != is_sharing {
            let part = |entries: u32| if is_sharing { entries.div_ceil(2) } else { entries };
            self.reorder_buffer.capacity = part(settings.reorder_buffer) as usize;
            self.load_queue.capacity = part(settings.load_queue) as usize;
            self.store_queue.capacity = part(settings.store_queue);
            // A store needs two entries.
            self.scheduler.resize(part(settings.scheduler).max(2));
        }
    }

    pub fn counts(&self) -> CoreCounts {
        let mut counts = self.counts;
        counts[Count::Slots(Cause::Execution)] += self.retire_slot - self.idle_slots - counts.slots();
        counts
    }

    /// Counts something for the processor, and for an instruction of the running block.
    #[inline]
    fn count(&mut self, instruction: u8, count: Count, times: u64) {
        self.counts[count] += times;
        self.occurrences.push(Occurrence { instruction, count, times });
    }
}
