//! The front end: it brings blocks to the renamer, from the micro-operation cache or through the decoders, and follows
//! the predicted path. A queue lets it run ahead, which hides short delays.

use super::Pass;
use super::branches::Verdict;
use crate::cpu::code::Entry;
use crate::cpu::counts::{Cause, Count};
use crate::cpu::decode::{DecodedBlock, Ending};
use crate::cpu::memory::Access;

impl<const PLAIN: bool> Pass<'_, PLAIN> {
    /// Brings a block's first instructions, and returns the cycle in which the first of them arrives.
    #[inline(always)]
    pub(super) fn deliver(&mut self, entry: &mut Entry, instructions: usize) -> u64 {
        let Entry { block, profile, cached_in, .. } = entry;
        let (prefix, is_cached) = (block.prefix(instructions), self.is_cached(block, instructions, cached_in));
        let (mut first, slots) = (self.thread.fetch_slot, prefix.counts.get(Count::Slots(Cause::Base)));
        if !is_cached {
            first = self.fetch(block.start, prefix.bytes) + u64::from(prefix.decoding) - slots;
            self.thread.counts[Count::Decoded] += instructions as u64;
            profile.decoded += instructions as u64;
        }
        (self.thread.fetch_slot, self.thread.is_decoding) = (first + slots, !is_cached);
        let lost = self.hold_renaming(first);
        self.thread.counts[Count::Slots(Cause::FrontEnd)] += lost;
        profile.front_end_slots += lost;
        self.cycle_of(first)
    }

    #[inline(always)]
    pub(super) fn warm_code(&mut self, block: &DecodedBlock, instructions: usize, cached_in: &mut u64) {
        if !self.is_cached(block, instructions, cached_in) {
            for address in self.lines_of(block.start, block.prefix(instructions).bytes) {
                self.memory.fetch(self.access(address, 1, address));
            }
        }
    }

    /// Whether the micro-operation cache has a block's first instructions. If not, it has from now on.
    #[inline(always)]
    fn is_cached(&mut self, block: &DecodedBlock, instructions: usize, cached_in: &mut u64) -> bool {
        let (cache, mut is_cached) = (&mut self.core.uop_cache, true);
        if *cached_in == cache.state() {
            return true;
        }
        for &line in &block.lines {
            if usize::from(line.first_instruction) < instructions {
                is_cached &= cache.look_up(line, self.space.number().into());
            }
        }
        if is_cached && instructions == block.instructions() {
            *cached_in = cache.state();
        }
        is_cached
    }

    /// Returns the slot from which the decoders can work on these bytes, which come from the instruction cache.
    #[inline(always)]
    fn fetch(&mut self, start: u64, bytes: u16) -> u64 {
        let switch = if self.thread.is_decoding { 0 } else { self.thread.rules.decoder_latency };
        let mut slot = self.thread.fetch_slot + self.first_slot_of(switch);
        for line in self.lines_of(start, bytes) {
            if std::mem::replace(&mut self.thread.fetched_line, line) != line {
                let (address, cycle) = (line.max(start), self.cycle_of(slot));
                let ready = self.memory.fetch(Access { cycle, ..self.access(address, 1, address) });
                slot = slot.max(self.first_slot_of(ready));
            }
        }
        slot
    }

    /// The addresses of the caches' lines that some code lies in.
    #[inline(always)]
    fn lines_of(&self, start: u64, bytes: u16) -> impl Iterator<Item = u64> + use<PLAIN> {
        let (line_bytes, end) = (self.thread.rules.line_bytes, start + u64::from(bytes));
        let mut next = start & !(line_bytes - 1);
        std::iter::from_fn(move || {
            let line = next;
            next += line_bytes;
            (line < end).then_some(line)
        })
    }

    /// Goes on after the branch that ends a block, which went to `to`.
    #[inline(always)]
    pub(super) fn follow(&mut self, branch: &Ending, to: u64, instruction: u8) {
        let verdict = self.core.branches.judge(branch, to, &mut self.thread.returns);
        let mut slot = self.thread.fetch_slot.max(self.thread.rename_slot.saturating_sub(self.thread.rules.uop_queue));
        if to != branch.next {
            let thread = &mut *self.thread;
            let is_again = std::mem::replace(&mut thread.last_taken, branch.address) == branch.address;
            thread.turns = u32::from(is_again) * thread.turns.saturating_add(1);
            // A taken branch is the last of its cycle. The queue replays a small loop with no such gap, but still with
            // no more than one turn in a cycle.
            let is_replayed = branch.closes_small_loop & (thread.turns >= thread.rules.turns_before_replay);
            let usual = (self.cycle_of(slot + self.width() - 1), self.thread.rules.taken_interval);
            let (earliest, interval) = if is_replayed { (0, 1) } else { usual };
            slot = slot.max(self.first_slot_of(earliest)).max(self.thread.last_taken_slot + interval * self.width());
            self.thread.last_taken_slot = slot;
        }
        self.thread.fetch_slot = slot;
        if verdict != Verdict::Right {
            self.apart().redirect(branch, verdict, instruction);
        }
    }

    #[inline(never)]
    fn redirect(&mut self, branch: &Ending, verdict: Verdict, instruction: u8) {
        let thread = &mut *self.thread;
        let rules = &thread.rules;
        let Verdict::Wrong(count) = verdict else {
            thread.fetch_slot += rules.first_slot_of(rules.target_miss_penalty);
            return thread.count(instruction, Count::TargetBufferMisses, 1);
        };
        // The outcome goes straight to the front end, and not through the register file.
        let executed = thread.ready[usize::from(branch.decided_by.0)].saturating_sub(rules.write_back);
        let executed = executed.max(rules.cycle_of(thread.rename_slot.saturating_sub(1)) + 2);
        // The right path is renamed in the cycle before it can issue.
        let slot = rules.first_slot_of(executed + rules.mispredict_penalty - 1);
        (thread.fetch_slot, thread.is_decoding) = (slot, false);
        thread.count(instruction, count, 1);
        let lost = self.hold_renaming(slot);
        self.blame(instruction, Cause::Branch, lost);
        self.log().and_then(|log| log.last_mut()).into_iter().for_each(|timing| timing.mispredicted = true);
    }
}
