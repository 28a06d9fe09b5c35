//! Loads and stores: their queues, forwarding, and the calls to the memory system.

use super::Pass;
use super::back_end::Stalled;
use super::store_queue::{Overlap, Store};
use crate::cpu::counts::{Cause, Count};
use crate::cpu::decode::{Kind, Ports, Rare, Register, Repeat, Uop};
use crate::cpu::memory::{Access, Reply, Source};

/// `rep movs` and `rep stos` move so many bytes at a time.
const STRING_BYTES: u64 = 32;
/// The other string instructions take so many cycles for each element.
const ELEMENT_LATENCY: u16 = 2;

/// What a string instruction with `rep` has gone through.
struct Strings {
    source: Option<u64>,
    target: u64,
    elements: u64,
    /// Whether it writes the target, or reads it.
    writes: bool,
}

impl Strings {
    fn new(repeat: Repeat, probes: &[u64]) -> Self {
        let (source, target, elements) = match repeat {
            Repeat::Move => (Some(probes[0]), probes[1], probes[2]),
            Repeat::Store | Repeat::Load => (None, probes[0], probes[1]),
            Repeat::Scan => (None, probes[0], probes[1].saturating_sub(probes[2])),
            Repeat::Compare => (Some(probes[0]), probes[1], probes[2].saturating_sub(probes[3])),
        };
        Self { source, target, elements, writes: matches!(repeat, Repeat::Move | Repeat::Store) }
    }
}

impl<const PLAIN: bool> Pass<'_, PLAIN> {
    #[inline(always)]
    pub(super) fn load(&mut self, uop: &Uop, access: Access) -> Stalled {
        let hit = if self.is_split(access) { None } else { self.memory.load_hit(access) };
        let Some(hit) = hit else {
            return self.apart().load_in_full(uop, access.address, access.bytes as u8, access.pc);
        };
        let (renamed, issued) = self.issue_load(uop, false, 0);
        self.take_data(uop, access, hit.reply(issued, self.thread.rules.l1_latency), renamed, issued)
    }

    /// It takes an access in pieces, so that a hit need not build one in the host's memory.
    #[inline(never)]
    fn load_in_full(&mut self, uop: &Uop, address: u64, bytes: u8, pc: u64) -> Stalled {
        let access = self.access(address, bytes, pc);
        let (renamed, issued) = self.issue_load(uop, self.is_split(access), 0);
        let reply = self.memory.load(Access { cycle: issued, ..access });
        self.take_data(uop, access, reply, renamed, issued)
    }

    /// Gives a load its data, from the memory system or from the store queue, and retires it.
    #[inline(always)]
    fn take_data(&mut self, uop: &Uop, access: Access, reply: Reply, renamed: u64, issued: u64) -> Stalled {
        let completed = match self.thread.store_queue.find(access.address, access.bytes, issued) {
            None => self.receive(uop, reply, issued),
            Some(overlap) => self.forward(uop, overlap, reply, issued),
        };
        let stalled = self.finish_load(uop, renamed, issued, completed);
        self.thread.counts[Count::Slots(Cause::L1)] += stalled;
        stalled
    }

    /// Returns the cycles of renaming and issue.
    #[inline(always)]
    fn issue_load(&mut self, uop: &Uop, is_split: bool, not_before: u64) -> (u64, u64) {
        self.thread.rename_slot = self.thread.rename_slot.max(self.thread.load_queue.has_room_at());
        let ready = self.ready(&uop.sources[..2]).max(self.thread.fence).max(not_before);
        let renamed = self.rename(uop, 1 + u32::from(is_split));
        let issued = self.issue(ready.max(renamed + 1), uop.ports);
        (renamed, if is_split { self.issue(issued + self.thread.rules.l1_latency, uop.ports) } else { issued })
    }

    /// An access that lies in two lines goes to the cache twice.
    #[inline(always)]
    fn is_split(&self, access: Access) -> bool {
        let line_bytes = self.thread.rules.line_bytes;
        (access.address & (line_bytes - 1)) + u64::from(access.bytes) > line_bytes
    }

    /// When a load has the data that the memory system sends.
    #[inline(always)]
    fn receive(&mut self, uop: &Uop, reply: Reply, issued: u64) -> u64 {
        let completed = reply.ready + u64::from(uop.latency);
        if reply.source == Source::L1 && !reply.walked {
            return completed;
        }
        if reply.source != Source::L1 {
            self.thread.count(uop.instruction, Count::LoadsFrom(reply.source), 1);
        }
        let cause = if reply.source == Source::L1 { Cause::Tlb } else { reply.source.into() };
        self.stall(completed, cause, uop.instruction);
        if !PLAIN && self.thread.rules.blocking_loads {
            self.thread.next_issue = issued.max(reply.ready.saturating_sub(self.thread.rules.l1_latency)) + 1;
        }
        completed
    }

    /// When a load has data that are still in the store queue.
    #[inline(always)]
    fn forward(&mut self, uop: &Uop, overlap: Overlap, reply: Reply, issued: u64) -> u64 {
        let thread = &mut *self.thread;
        match overlap {
            Overlap::Whole(executed) => {
                thread.counts[Count::ForwardedLoads] += 1;
                let unhindered = issued + thread.rules.l1_latency + u64::from(uop.latency);
                unhindered.max(executed + thread.rules.store_forward_latency + u64::from(uop.hold))
            }
            Overlap::Part(executed) => {
                let retried = issued.max(executed) + thread.rules.blocked_load_latency + u64::from(uop.hold);
                thread.count(uop.instruction, Count::BlockedLoads, 1);
                self.stall(retried, Cause::Stores, uop.instruction);
                retried.max(self.receive(uop, reply, issued))
            }
        }
    }

    #[inline(always)]
    fn finish_load(&mut self, uop: &Uop, renamed: u64, issued: u64, completed: u64) -> Stalled {
        let stalled = self.complete(uop, renamed, issued, completed);
        self.thread.load_queue.push(1, self.thread.retire_slot);
        stalled
    }

    /// A locked load, a prefetch or a flush.
    pub(super) fn special_load(&mut self, uop: &Uop, rare: Rare, access: Access) -> Stalled {
        if rare != Rare::Prefetch {
            self.stall(self.thread.store_queue.last_commit(), Cause::Stores, uop.instruction);
        }
        let not_before = if rare == Rare::Prefetch { 0 } else { self.thread.now() };
        let (renamed, issued) = self.issue_load(uop, self.is_split(access), not_before);
        let (access, mut completed) = (Access { cycle: issued, ..access }, issued + 1);
        match rare {
            Rare::Prefetch => self.memory.prefetch(access),
            Rare::Flush => self.thread.store_queue.hold_until(self.memory.flush(access).ready),
            _ => {
                let owned = self.memory.lock(access);
                let ready = owned.ready.max(issued + self.thread.rules.l1_latency);
                completed = self.receive(uop, Reply { ready, ..owned }, issued);
            }
        }
        self.finish_load(uop, renamed, issued, completed)
    }

    #[inline(always)]
    pub(super) fn store(&mut self, uop: &Uop, access: Access) -> Stalled {
        self.store_with(uop, access, false)
    }

    pub(super) fn streaming_store(&mut self, uop: &Uop, access: Access) -> Stalled {
        self.store_with(uop, access, true)
    }

    /// A store asks for its line when it retires. Stores then leave the queue in order, one in a cycle.
    #[inline(always)]
    fn store_with(&mut self, uop: &Uop, access: Access, is_streaming: bool) -> Stalled {
        let (Access { address, bytes, pc, .. }, is_split) = (access, self.is_split(access));
        let hit = if is_streaming || is_split { None } else { self.memory.store_hit(access) };
        let has_room = self.first_slot_of(self.thread.store_queue.has_room_at());
        let lost = self.hold_renaming(has_room);
        self.blame(uop.instruction, Cause::Stores, lost);
        let renamed = self.rename(uop, 2);
        let has_address = self.issue(self.ready(&uop.sources[..2]).max(renamed + 1), uop.ports);
        let has_data = self.issue(self.ready(&uop.sources[2..]).max(renamed + 1), self.thread.rules.store_data_ports);
        let executed = has_address.max(has_data);
        let stalled = self.retire(uop, renamed, executed, executed + 1);

        let retired = self.cycle_of(self.thread.retire_slot - 1);
        let owned = match hit {
            Some(owned) => owned.max(retired),
            None => self.apart().store_in_full(address, bytes as u8, pc, retired, is_streaming),
        };
        let committed = owned.max(self.thread.store_queue.last_commit()) + 1 + u64::from(is_split);
        self.thread.store_queue.push(Store { address, bytes, executed, committed });
        stalled
    }

    /// Returns when the core owns the line.
    #[inline(never)]
    fn store_in_full(&mut self, address: u64, bytes: u8, pc: u64, cycle: u64, is_streaming: bool) -> u64 {
        let access = Access { cycle, ..self.access(address, bytes, pc) };
        if is_streaming { self.memory.stream_store(access) } else { self.memory.store(access) }.ready
    }

    pub(super) fn warm_string(&mut self, repeat: Repeat, access: Access, probes: &[u64]) {
        let Strings { source, target, elements, writes } = Strings::new(repeat, probes);
        for offset in (0..elements.saturating_mul(access.bytes.into())).step_by(self.thread.rules.line_bytes as usize) {
            for (start, writes) in source.map(|source| (source, false)).into_iter().chain([(target, writes)]) {
                self.memory.touch(Access { address: start.wrapping_add(offset), bytes: 1, ..access }, writes);
            }
        }
    }

    /// A string instruction with `rep`, as the loop that its microcode runs. It is taken to go upwards.
    pub(super) fn repeat(&mut self, uop: &Uop, repeat: Repeat, access: Access, probes: &[u64]) -> Stalled {
        let Strings { source, target, elements, writes } = Strings::new(repeat, probes);
        let (rules, started) = (self.thread.rules, uop.sources[0]);
        let step = |kind, ports, sources: &[_], result| Uop {
            instruction: uop.instruction,
            ..Uop::new(kind, ports, 0).with(sources, &[result])
        };
        let load = step(Kind::Load, uop.ports, &[started], Register::LOADED);
        let store = step(Kind::Store, rules.store_address_ports, &[started, started, Register::LOADED], started);
        let test =
            step(Kind::Compute, rules.integer_ports, &[Register::LOADED, Register::COMPUTED], Register::COMPUTED);
        let test = Uop { latency: ELEMENT_LATENCY, ..test };

        let (len, mut done) = (elements.saturating_mul(uop.bytes.into()), 0);
        let (mut stalled, mut stalled_by_loads, mut slots) = (0, 0, 0);
        while done < len {
            let to_boundary = STRING_BYTES - target.wrapping_add(done) % STRING_BYTES;
            let bytes = if writes { to_boundary.min(len - done) } else { uop.bytes.into() };
            let at = |start: u64| Access { address: start.wrapping_add(done), bytes: bytes as u32, ..access };
            for start in source.into_iter().chain((!writes).then_some(target)) {
                stalled_by_loads += self.load(&load, at(start));
                slots += 1;
            }
            stalled += if writes { self.store(&store, at(target)) } else { self.compute(&test) };
            (done, slots) = (done + bytes, slots + 1);
        }
        self.thread.counts[Count::Slots(Cause::L1)] -= stalled_by_loads;
        self.thread.count(uop.instruction, Count::Slots(Cause::L1), stalled_by_loads);
        self.thread.count(uop.instruction, Count::Slots(Cause::Base), slots);
        self.thread.count(uop.instruction, Count::MicroOps, slots);
        let end = Uop { kind: Kind::Rename, ports: Ports::NONE, ..*uop }.with(&[started, test.results[0]], &[]);
        stalled + self.only_rename(&end)
    }
}
