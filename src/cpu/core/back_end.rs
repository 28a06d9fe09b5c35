//! The back end: each micro-operation is renamed in order, issues when it can, and retires in order.

use super::Pass;
use crate::cpu::counts::{Cause, Count};
use crate::cpu::decode::{Kind, Ports, Rare, Register, Uop};

/// The slots in which retirement waited for a micro-operation, and that have not been blamed on any special cause.
pub type Stalled = u64;

/// The cycles of one micro-operation.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub renamed: u64,
    pub issued: u64,
    pub completed: u64,
}

impl<const PLAIN: bool> Pass<'_, PLAIN> {
    #[inline(always)]
    pub(super) fn execute(&mut self, uop: &Uop, probes: &[u64], start: u64) -> Stalled {
        // Asking in two steps makes branches of it, which the host predicts better than a jump through a table.
        if uop.bytes == 0 {
            match uop.kind {
                Kind::Compute => self.compute(uop),
                Kind::Rename => self.only_rename(uop),
                _ => self.apart().execute_rare(uop, probes, start),
            }
        } else {
            match uop.kind {
                Kind::Load => self.load(uop, self.locate(uop, probes, start)),
                Kind::Store => self.store(uop, self.locate(uop, probes, start)),
                _ => self.apart().execute_rare(uop, probes, start),
            }
        }
    }

    #[inline(always)]
    pub(super) fn compute(&mut self, uop: &Uop) -> Stalled {
        let renamed = self.rename(uop, 1);
        let issued = self.issue(self.ready(&uop.sources).max(renamed + 1), uop.ports);
        self.complete(uop, renamed, issued, issued + u64::from(uop.latency))
    }

    /// The results are new names for the sources, or for zero.
    #[inline(always)]
    pub(super) fn only_rename(&mut self, uop: &Uop) -> Stalled {
        let (renamed, ready) = (self.rename(uop, 0), self.ready(&uop.sources));
        self.write(uop, ready);
        self.retire(uop, renamed, renamed + 1, ready.max(renamed + 1))
    }

    #[cold]
    #[inline(never)]
    fn execute_rare(&mut self, uop: &Uop, probes: &[u64], start: u64) -> Stalled {
        let Kind::Rare(rare) = uop.kind else { unreachable!("only loads and stores have bytes") };
        let access = (uop.bytes > 0).then(|| self.locate(uop, probes, start));
        let thread = &mut *self.thread;
        let x87 = &mut thread.ready[usize::from(Register::x87(0).0)..][..8];
        match (rare, access) {
            (Rare::Divide, _) => return self.divide(uop),
            (Rare::Repeat(repeat), Some(access)) => {
                return self.repeat(uop, repeat, access, &probes[usize::from(uop.probe)..]);
            }
            (Rare::StreamingStore, Some(access)) => return self.streaming_store(uop, access),
            (_, Some(access)) => return self.special_load(uop, rare, access),
            (Rare::Push, _) => x87.rotate_right(1),
            (Rare::Pop, _) => x87.rotate_left(1),
            (Rare::Exchange, _) => x87.swap(0, usize::from(uop.sources[0].0 - Register::x87(0).0)),
            (Rare::Fence, _) => {
                let drained = thread.now().max(thread.store_queue.last_commit());
                thread.fence = drained + u64::from(uop.latency);
                thread.store_queue.hold_until(thread.fence);
            }
            (Rare::Serialize, _) => {
                self.stall(self.thread.fence.saturating_sub(uop.latency.into()), Cause::Stores, uop.instruction);
                let lost = self.hold_renaming(self.first_slot_of(self.thread.now() + u64::from(uop.latency)));
                self.blame(uop.instruction, Cause::Execution, lost);
            }
            (Rare::LockedLoad | Rare::StreamingStore | Rare::Prefetch | Rare::Flush | Rare::Repeat(_), None) => {
                unreachable!("{rare:?} has an access")
            }
        }
        let renamed = self.thread.rules.cycle_of(self.thread.rename_slot);
        self.thread.latest = Times { renamed, issued: renamed + 1, completed: 0 };
        0
    }

    /// The divider is not pipelined: one division keeps the next out for most of its latency.
    fn divide(&mut self, uop: &Uop) -> Stalled {
        let renamed = self.rename(uop, 1);
        let ready = self.ready(&uop.sources).max(renamed + 1).max(self.thread.next_issue);
        let free = self.core.divider.book_span(ready, uop.hold.into());
        let issued = self.issue(free, uop.ports);
        self.complete(uop, renamed, issued, issued + u64::from(uop.latency))
    }

    /// Gives a micro-operation its slot, its place in the reorder buffer and so many entries of the scheduler.
    /// Returns the cycle.
    #[inline(always)]
    pub(super) fn rename(&mut self, uop: &Uop, entries: u32) -> u64 {
        let mut slot = self.thread.rename_slot.max(self.thread.reorder_buffer.has_room_at());
        if let Some(cycle) = self.thread.scheduler.take_entries(entries, self.cycle_of(slot)) {
            slot = slot.max(self.first_slot_of(cycle));
        }
        if !PLAIN && self.thread.is_sharing && uop.slots > 0 {
            let all_slots = Ports::new(u8::MAX >> (8 - self.width()));
            let cycle = self.core.rename_slots.book_port(self.cycle_of(slot), all_slots);
            slot = slot.max(self.first_slot_of(cycle));
        }
        self.thread.rename_slot = slot + u64::from(uop.slots);
        self.cycle_of(slot)
    }

    /// The cycle in which all of these have their values.
    #[inline(always)]
    pub(super) fn ready(&self, registers: &[Register]) -> u64 {
        registers.iter().fold(0, |cycle, register| cycle.max(self.thread.ready[usize::from(register.0)]))
    }

    /// Takes one of the ports as soon as may be, and returns the cycle. Only an in-order core can choose which at issue.
    #[inline(always)]
    pub(super) fn issue(&mut self, ready: u64, ports: Ports) -> u64 {
        let thread = &mut *self.thread;
        let ports = if PLAIN || !thread.rules.in_order { thread.port_order.choose(ports) } else { ports };
        if PLAIN {
            return thread.scheduler.book(ready, ports);
        }
        let mut cycle = ready.max(thread.next_issue);
        if thread.is_sharing {
            cycle = self.core.ports.book_port(cycle, ports);
        }
        cycle = thread.scheduler.book(cycle, ports);
        // This is all that makes a core in-order: what waits keeps everything behind it waiting, back to the decoder.
        if thread.rules.in_order {
            thread.next_issue = cycle;
            thread.rename_slot = thread.rename_slot.max(thread.rules.first_slot_of(cycle - 1) + 1);
        }
        cycle
    }

    /// Makes the results ready, and retires.
    #[inline(always)]
    pub(super) fn complete(&mut self, uop: &Uop, renamed: u64, issued: u64, completed: u64) -> Stalled {
        // A load's latency already has the stage between execution and write-back in it.
        let write_back = if PLAIN { 0 } else { self.thread.rules.write_back.saturating_sub((uop.bytes > 0).into()) };
        self.write(uop, completed + write_back);
        self.retire(uop, renamed, issued, completed)
    }

    #[inline(always)]
    fn write(&mut self, uop: &Uop, ready: u64) {
        uop.results.iter().for_each(|register| self.thread.ready[usize::from(register.0)] = ready);
    }

    #[inline(always)]
    pub(super) fn retire(&mut self, uop: &Uop, renamed: u64, issued: u64, completed: u64) -> Stalled {
        let earliest = if PLAIN { completed } else { completed.max(issued + self.thread.rules.depth) };
        let slot = self.thread.retire_slot.max(self.first_slot_of(earliest));
        let thread = &mut *self.thread;
        let stalled = slot - thread.retire_slot;
        thread.retire_slot = slot + u64::from(uop.slots);
        thread.reorder_buffer.push(uop.slots, slot);
        if !PLAIN {
            thread.latest = Times { renamed, issued, completed };
        }
        stalled
    }

    /// Holds retirement up until a cycle, and blames the slots that go empty on an instruction.
    #[inline(always)]
    pub(super) fn stall(&mut self, until: u64, cause: Cause, instruction: u8) {
        let lost = self.hold_retirement(until);
        self.blame(instruction, cause, lost);
    }

    /// Holds renaming up until a slot. Returns the slots of retirement that are lost, which are only those in which the
    /// reorder buffer runs empty meanwhile.
    #[inline(always)]
    pub(super) fn hold_renaming(&mut self, slot: u64) -> u64 {
        if slot <= self.thread.rename_slot {
            return 0;
        }
        self.thread.rename_slot = slot;
        self.hold_retirement(self.cycle_of(slot) + 1 + self.thread.rules.depth)
    }

    #[inline(always)]
    fn hold_retirement(&mut self, until: u64) -> u64 {
        let lost = self.first_slot_of(until).saturating_sub(self.thread.retire_slot);
        self.thread.retire_slot += lost;
        lost
    }

    #[inline(always)]
    pub(super) fn blame(&mut self, instruction: u8, cause: Cause, lost: u64) {
        if lost > 0 {
            self.thread.count(instruction, Count::Slots(cause), lost);
        }
    }
}
