//! Finds races: two accesses to one place whose order matters, and which nothing orders.
//!
//! Within a block a barrier is always available, so nearly every unordered pair in shared memory is an error. Blocks
//! have no barrier, and correct programs share global memory in more ways: they poll it, test it before they set it,
//! and write back what is there. So more unordered pairs are accepted in global memory.

use super::code::Intent;
use super::finding::{Check, Findings, Site, verb};
use super::order::{Order, Publications};
use super::shadow::{Cell, History, Role, Shadow, ShadowEntry};
use crate::gpu::kepler::state::each_lane;
use crate::observe::{Effects, MemoryAccess, MemoryOperation, MemorySpace};

/// What is needed to judge the accesses of one block to one memory.
pub(super) struct Races<'a> {
    pub shadow: &'a mut Shadow,
    pub order: &'a mut Order,
    pub publications: &'a mut Publications,
    pub findings: &'a mut Findings,
    /// Says where an address lies.
    pub locate: &'a dyn Fn(u64) -> String,
}

/// How two lanes of one store conflict.
enum Collision {
    Values(usize),
    LostUpdate(usize),
}

impl Races<'_> {
    /// Checks and notes some `lanes` of an access.
    pub fn access(&mut self, site: Site, access: &MemoryAccess, lanes: u32, intent: Intent, effects: &Effects) {
        let (id, is_global) = (site.instruction.warp, access.space == MemorySpace::Global);
        let (block, warp, role) = (id.block as u32, id.warp, self.role(id.warp, access, intent));
        if is_global && access.operation != MemoryOperation::Load {
            self.order.publish(block, self.publications);
        }
        let moved = if access.operation == MemoryOperation::Store { &effects.stored } else { &effects.registers };
        let words = |lane: usize| std::array::from_fn(|word| moved.get(word).map_or(0, |value| value.lanes[lane]));
        let (pc, epoch) = (site.instruction.pc, self.order.epoch(warp));
        let entry = ShadowEntry { block, warp, lane: 0, role, pc, epoch, value: 0 };
        // A surface's store does not show its data.
        let collided = if effects.stored.is_empty() { 0 } else { self.collisions(site, access, lanes, entry, &words) };
        let mut previous = None;
        for lane in each_lane(lanes) {
            let (address, mut racing_access) = (access.addresses[lane], None);
            // The lanes of a broadcast all meet the same earlier accesses.
            if role.operation() == MemoryOperation::Load && previous == Some(address) {
                continue;
            }
            self.order.access(warp, address, role == Role::Flag || role.operation() == MemoryOperation::Atomic);
            if is_global && role == Role::Test {
                self.poll(address, access.bytes, warp);
            } else {
                let rules = RaceRules { order: self.order, publications: self.publications, is_global };
                self.shadow.visit(address, access.bytes, words(lane), |cell, value| {
                    racing_access =
                        racing_access.or(rules.record(cell, ShadowEntry { lane: lane as u8, value, ..entry }));
                });
            }
            previous = racing_access.is_none().then_some(address);
            if let Some(racing_access) = racing_access.filter(|_| collided >> lane & 1 == 0) {
                self.report(site, access, lane, || describe_racing_access(site, racing_access));
            }
        }
    }

    fn role(&mut self, warp: u8, access: &MemoryAccess, intent: Intent) -> Role {
        let is_global = access.space == MemorySpace::Global;
        match (access.operation, intent) {
            (MemoryOperation::Load, Intent::Test) => Role::Test,
            (MemoryOperation::Load, Intent::Volatile) if is_global => Role::Test,
            (MemoryOperation::Load, _) => Role::Load,
            (MemoryOperation::Store, _) if self.order.follows_fence(warp, access.space, true) => Role::Flag,
            (MemoryOperation::Store, _) => Role::Store,
            _ if self.order.follows_fence(warp, access.space, is_global) => Role::Signal,
            (_, Intent::Accumulate) => Role::Accumulate,
            _ => Role::Atomic,
        }
    }

    /// A warp that polls an address written in this launch synchronises with the writer.
    fn poll(&mut self, address: u64, bytes: u8, warp: u8) {
        self.shadow.visit(address, bytes, [0; 4], |cell, _| {
            if cell.latest(History::Stores).or(cell.latest(History::Atomics)).is_some() {
                self.order.acquire(warp, self.publications);
            }
        });
    }

    /// Reports the lanes of a store that race with earlier lanes of it, and returns them.
    fn collisions(
        &mut self,
        site: Site,
        access: &MemoryAccess,
        lanes: u32,
        entry: ShadowEntry,
        words: &dyn Fn(usize) -> [u32; 4],
    ) -> u32 {
        if each_lane(lanes).map(|lane| access.addresses[lane]).is_sorted_by(|a, b| a < b) {
            return 0;
        }
        let mask = u128::MAX >> (128 - 8 * u32::from(access.bytes.clamp(1, 16)));
        let stored = |lane: usize| bytemuck::cast::<_, u128>(words(lane)) & mask;
        let mut collided = 0;
        for lane in each_lane(lanes) {
            let address = access.addresses[lane];
            let first = each_lane(lanes).find(|&other| access.addresses[other] == address).unwrap_or(lane);
            let mut collision = (stored(first) != stored(lane)).then_some(Collision::Values(first));
            // Lanes that each load, add one and store write the same value, but still lose updates.
            if collision.is_none() && first != lane {
                self.shadow.visit(address, access.bytes, words(lane), |cell, value| {
                    let is_own = |read: &&ShadowEntry| read.is_by_warp_of(&entry) && read.epoch == entry.epoch;
                    let read = cell.latest(History::Reads).filter(is_own);
                    let is_newer = cell.latest(History::Stores).is_none_or(|store| store.value != value);
                    if is_newer && read.is_some_and(|read| read.role == Role::Load && read.value != value) {
                        collision = Some(Collision::LostUpdate(first));
                    }
                });
            }
            let Some(collision) = collision else { continue };
            collided |= 1 << lane;
            let thread = |lane| site.thread(entry.warp, lane);
            self.report(site, access, lane, || match collision {
                Collision::Values(other) => {
                    format!("{} writes another value there in the same instruction", thread(other))
                }
                Collision::LostUpdate(other) => {
                    format!("{} updates it in the same instruction, so one update is lost", thread(other))
                }
            });
        }
        collided
    }

    fn report(&mut self, site: Site, access: &MemoryAccess, lane: usize, racing_access: impl FnOnce() -> String) {
        let memory = if access.space == MemorySpace::Global { "global-memory" } else { "shared-memory" };
        let detail = || format!("{}\n{}", (self.locate)(access.addresses[lane]), racing_access());
        self.findings.in_kernel(Check::Races, ["race on", memory, verb(access.operation)], (site, lane), detail);
    }
}

struct RaceRules<'a> {
    order: &'a Order,
    publications: &'a Publications,
    is_global: bool,
}

impl RaceRules<'_> {
    /// Notes an access in a cell, and gives an earlier one that it races with.
    #[inline]
    fn record(&self, cell: &mut Cell, mut entry: ShadowEntry) -> Option<ShadowEntry> {
        let is_load = entry.role.operation() == MemoryOperation::Load;
        let store = cell.latest(History::Stores).copied();
        let has_atomics = cell.latest(History::Atomics).is_some();
        if entry.role.operation() == MemoryOperation::Store {
            let same = store.filter(|store| store.value == entry.value && !has_atomics);
            cell.set_agreeing(same.map_or(0, |store| cell.agreeing() | warp_bit(&store) | warp_bit(&entry)));
            let present = store.or(cell.latest(History::Reads).copied()).map(|known| known.value);
            if self.is_global && entry.role == Role::Store && !has_atomics && present == Some(entry.value) {
                entry.role = Role::Rewrite;
            }
        }
        let races = |earlier: &&ShadowEntry| self.conflicts(earlier, &entry) && !self.precedes(earlier, &entry);
        let mut racing_access = None;
        // A warp that has itself stored the value reads it whatever the others do.
        if store.is_some() && !(is_load && cell.agreeing() & warp_bit(&entry) != 0) {
            racing_access = cell.touches(History::Stores).find(races);
        }
        if has_atomics {
            racing_access = racing_access.or_else(|| cell.touches(History::Atomics).find(races));
        }
        if !is_load {
            racing_access = racing_access.or_else(|| cell.touches(History::Reads).find(races));
        }
        let racing_access = racing_access.copied();
        cell.note(entry);
        racing_access
    }

    /// Whether the outcome depends on the order of two accesses, in a way that the program has not provided for.
    fn conflicts(&self, earlier: &ShadowEntry, later: &ShadowEntry) -> bool {
        use Role::*;
        match (earlier.role, later.role) {
            (Load | Test | Rewrite, Load | Test | Rewrite) => false,
            (Store | Flag | Rewrite, Store | Flag | Rewrite) if earlier.value == later.value => false,
            (Flag, Flag | Load | Test) | (Load | Test, Flag) => self.is_global,
            (Flag | Accumulate | Signal | Atomic, Flag | Accumulate | Signal | Atomic) => false,
            (Load | Test, Signal | Atomic) | (Signal | Atomic, Load | Test) => false,
            (Signal, _) => self.is_global,
            _ => true,
        }
    }

    fn precedes(&self, earlier: &ShadowEntry, later: &ShadowEntry) -> bool {
        if earlier.block == later.block && self.order.precedes(earlier.warp, earlier.epoch, later.warp) {
            return true;
        }
        let Some(acquired) = self.order.acquired(later.warp) else { return false };
        // The last block to increment a counter may reset it, and a lock's holder may clear it.
        let is_news = earlier.role == Role::Flag || earlier.role.operation() == MemoryOperation::Atomic;
        (self.is_global && is_news) || self.publications.hold(earlier.block, earlier.warp, earlier.epoch, acquired)
    }
}

/// It differs between the warps of a block.
fn warp_bit(entry: &ShadowEntry) -> u32 {
    1 << (entry.block.wrapping_mul(7).wrapping_add(entry.warp.into()) % 32)
}

fn describe_racing_access(site: Site, racing_access: ShadowEntry) -> String {
    let (access, thread) =
        (verb(racing_access.role.operation()), site.thread(racing_access.warp, racing_access.lane.into()));
    let relation = if racing_access.block == site.instruction.warp.block as u32 {
        format!("no barrier separates it from the {access} by {thread}")
    } else {
        format!("nothing orders it with the {access} by {thread} of {}", site.block(racing_access.block.into()))
    };
    format!("{relation}\nat {}", site.code(racing_access.pc))
}
