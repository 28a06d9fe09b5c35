//! Which accesses of a block's warps are ordered, by vector clocks.
//!
//! A Kepler warp runs in lock-step, so its own accesses are always ordered. Between warps, barriers give order, and so
//! does a *signal*: an atomic that follows a fence, as when a lock is released, or the first store after a fence, as
//! when a flag is raised. Whoever then touches that address comes after all that preceded the fence.

use rustc_hash::FxHashMap;

use crate::observe::BarrierArrival;

const MAX_WARPS: usize = 32;

/// For each warp, how many of its epochs are known to be over.
#[derive(Clone, Copy, Default)]
struct Clock([u32; MAX_WARPS]);

impl Clock {
    fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = other.max(*own));
    }
}

/// The warps that have arrived at a barrier.
#[derive(Default)]
struct Gathering {
    clock: Clock,
    waiting: Vec<u8>,
    whole_block: bool,
}

#[derive(Default)]
pub(super) struct Order {
    warps: Box<[Clock; MAX_WARPS]>,
    barriers: FxHashMap<u8, Gathering>,
    /// What each warp's last fence made visible.
    fences: FxHashMap<u8, Clock>,
    /// The warps whose next store is a signal, a bit each.
    just_fenced: u32,
    /// What the signals at each address have published.
    signals: FxHashMap<u64, Clock>,
    /// The warps that have run at all, a bit each.
    seen: u32,
}

impl Order {
    /// The epoch that a warp's accesses now belong to.
    pub fn epoch(&mut self, warp: u8) -> u32 {
        self.seen |= 1 << slot(warp);
        self.warps[slot(warp)].0[slot(warp)]
    }

    /// Whether what `earlier` did in `epoch` comes before what `warp` does now, however they are scheduled.
    pub fn precedes(&self, earlier: u8, epoch: u32, warp: u8) -> bool {
        earlier == warp || epoch < self.warps[slot(warp)].0[slot(earlier)]
    }

    pub fn arrive(&mut self, warp: u8, arrival: BarrierArrival) {
        let clock = self.end_epoch(warp);
        self.just_fenced &= !(1 << slot(warp));
        let gathering = self.barriers.entry(arrival.barrier).or_default();
        gathering.clock.join(&clock);
        gathering.whole_block = arrival.threads.is_none();
        if arrival.waits {
            gathering.waiting.push(warp);
        }
    }

    pub fn release(&mut self, barrier: u8) {
        let Some(mut gathering) = self.barriers.remove(&barrier) else { return };
        // A barrier for the whole block also waited for the absent warps to exit.
        for warp in (0..MAX_WARPS as u8).filter(|_| gathering.whole_block) {
            if self.seen >> warp & 1 != 0 && !gathering.waiting.contains(&warp) {
                gathering.clock.join(&self.end_epoch(warp));
            }
        }
        for warp in gathering.waiting {
            self.warps[slot(warp)].join(&gathering.clock);
        }
    }

    pub fn fence(&mut self, warp: u8) {
        let clock = self.end_epoch(warp);
        self.fences.insert(warp, clock);
        self.just_fenced |= 1 << slot(warp);
    }

    /// Notes that a warp stores, and says whether that raises a flag.
    pub fn store(&mut self, warp: u8) -> bool {
        let raises_flag = self.just_fenced >> slot(warp) & 1 != 0;
        self.just_fenced &= !(1 << slot(warp));
        raises_flag
    }

    /// Notes an access, which receives what was published at its address, and publishes too if it `signals`.
    pub fn access(&mut self, warp: u8, address: u64, signals: bool) {
        if let Some(published) = self.signals.get(&address) {
            self.warps[slot(warp)].join(published);
        }
        if let Some(fenced) = self.fences.get(&warp).filter(|_| signals) {
            self.signals.entry(address).or_default().join(fenced);
        }
    }

    fn end_epoch(&mut self, warp: u8) -> Clock {
        let clock = &mut self.warps[slot(warp)];
        clock.0[slot(warp)] = clock.0[slot(warp)].saturating_add(1);
        *clock
    }
}

fn slot(warp: u8) -> usize {
    usize::from(warp) % MAX_WARPS
}
