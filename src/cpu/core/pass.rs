//! Takes a record of what ran through one thread's pipeline.

use super::{Core, Pipeline, Rules};
use crate::cpu::code::{Code, Entry};
use crate::cpu::decode::{CountedUop, Decoder, Kind, Prefix, Rare, Uop};
use crate::cpu::memory::{Access, MemorySystem};
use crate::mem::SpaceId;
use crate::observe::X86Timing;
use crate::x86::{Engine, Header};

/// Part of a record, with what it takes to read it.
pub struct Replay<'a> {
    pub words: &'a [u64],
    /// Where the thread went after the last block.
    pub next_address: u64,
    pub engine: &'a Engine,
    pub code: &'a mut Code,
    pub decoder: &'a mut Decoder,
}

impl Replay<'_> {
    /// Calls `visit` with each block, how many of its instructions ran, their probes, and where the thread went next.
    #[inline(always)]
    pub fn for_each_block(self, mut visit: impl FnMut(&mut Entry, usize, &[u64], u64)) {
        let Self { mut words, next_address, engine, code, decoder } = self;
        code.follow(engine);
        if let Some(&first) = words.first() {
            code.announce(Header::from_word(first).block, engine, decoder);
        }
        while let Some((&header, rest)) = words.split_first() {
            let Header { block, instructions } = Header::from_word(header);
            let probes;
            (probes, words) = rest.split_at(code.entry(block).block.prefix(instructions as usize).probes as usize);
            let to = match words.first() {
                Some(&next) => code.announce(Header::from_word(next).block, engine, decoder),
                None => next_address,
            };
            visit(code.entry(block), instructions as usize, probes, to);
        }
    }
}

/// The width of the default core. Dividing by it is a shift.
const USUAL_WIDTH: u64 = 4;

/// The stages are its methods. They are compiled twice: `PLAIN` is a faster copy for the usual case, an out-of-order
/// core of the [usual width](USUAL_WIDTH) that has one thread running and is not traced.
pub struct Pass<'a, const PLAIN: bool = false> {
    pub thread: &'a mut Pipeline,
    pub core: &'a mut Core,
    pub memory: &'a mut MemorySystem,
    pub space: SpaceId,
    /// If there is one, it gets each instruction's cycles.
    pub log: Option<&'a mut Vec<X86Timing>>,
}

impl Pass<'_> {
    pub fn time(self, replay: Replay) {
        let Self { thread, core, memory, space, log } = self;
        let Rules { width, in_order, write_back, .. } = thread.rules;
        if width != USUAL_WIDTH || in_order || write_back > 0 || thread.is_sharing || log.is_some() {
            Pass::<false> { thread, core, memory, space, log }.time_blocks(replay);
        } else {
            with_bit_instructions(
                #[inline(always)]
                || Pass::<true> { thread, core, memory, space, log }.time_blocks(replay),
            );
        }
    }

    /// Leaves in the caches and predictors what the record's instructions would, and takes no time.
    pub fn warm(self, replay: Replay) {
        let Self { thread, core, memory, space, log } = self;
        memory.without_time(core.number, |memory| {
            with_bit_instructions(
                #[inline(always)]
                || Pass::<false> { thread, core, memory, space, log }.warm_blocks(replay),
            );
        });
    }

    #[inline(always)]
    fn warm_blocks(&mut self, replay: Replay) {
        replay.for_each_block(
            #[inline(always)]
            |Entry { block, cached_in, .. }, instructions, probes, to| {
                self.warm_code(block, instructions, cached_in);
                for uop in block.accesses.iter().take_while(|uop| usize::from(uop.instruction) < instructions) {
                    let access = self.locate(uop, probes, block.start);
                    match uop.kind {
                        Kind::Rare(Rare::Repeat(repeat)) => {
                            self.apart().warm_string(repeat, access, &probes[uop.probe.into()..])
                        }
                        Kind::Rare(Rare::StreamingStore | Rare::Flush) => {}
                        kind => self.memory.touch(access, matches!(kind, Kind::Store | Kind::Rare(Rare::LockedLoad))),
                    }
                }
                if let Some(branch) = block.ending.as_ref().filter(|_| instructions == block.instructions()) {
                    self.core.branches.judge(branch, to, &mut self.thread.returns);
                }
            },
        );
    }
}

impl<const PLAIN: bool> Pass<'_, PLAIN> {
    #[inline(always)]
    fn time_blocks(&mut self, replay: Replay) {
        replay.for_each_block(
            #[inline(always)]
            |entry, instructions, probes, to| self.time_block(entry, instructions, probes, to),
        );
        self.thread.counts.add_static(std::mem::take(&mut self.thread.static_counts), 1);
    }

    #[inline(always)]
    fn time_block(&mut self, entry: &mut Entry, instructions: usize, probes: &[u64], to: u64) {
        let (delivered, first_logged) = (self.deliver(entry, instructions), self.log().map_or(0, |log| log.len()));
        let Entry { block, profile, .. } = entry;
        let Prefix { counts, uops, .. } = *block.prefix(instructions);
        self.thread.static_counts.add_block(counts);
        self.thread.scheduler.sweep_one_word(self.cycle_of(self.thread.rename_slot));
        for CountedUop { uop, stalls } in &mut block.uops[..uops.into()] {
            *stalls += self.execute(uop, probes, block.start);
            if !PLAIN && self.log.is_some() {
                self.log_uop(first_logged + usize::from(uop.instruction), delivered);
            }
        }
        // A branch that is fused has the times of the instruction before it.
        if let Some(log) = self.log() {
            log.resize(first_logged + instructions, log[log.len() - 1]);
        }
        if instructions == block.instructions() {
            profile.whole_runs += 1;
            if let Some(branch) = &block.ending {
                self.follow(branch, to, (instructions - 1) as u8);
            }
        } else {
            profile.add_cut_run(instructions);
        }
        while let Some(occurrence) = self.thread.occurrences.pop() {
            profile.add(occurrence);
        }
    }

    /// A copy, for a call that is not inlined. That lets the caller keep its own fields in the host's registers.
    #[inline(always)]
    pub(super) fn apart(&mut self) -> Pass<'_, PLAIN> {
        let Self { thread, core, memory, space, log } = self;
        Pass { thread, core, memory, space: *space, log: log.as_deref_mut() }
    }

    /// An access by the instruction at `pc`. Its cycle has yet to be filled in.
    #[inline(always)]
    pub(super) fn access(&self, address: u64, bytes: u8, pc: u64) -> Access {
        Access { core: self.core.number, space: self.space, address, bytes: bytes.into(), pc, cycle: 0 }
    }

    /// That of a micro-operation, in the block at `start`.
    #[inline(always)]
    pub(super) fn locate(&self, uop: &Uop, probes: &[u64], start: u64) -> Access {
        let address = probes[usize::from(uop.probe)].wrapping_add_signed(uop.offset.into());
        self.access(address, uop.bytes, start + u64::from(uop.first_byte))
    }

    #[inline(always)]
    pub(super) fn width(&self) -> u64 {
        if PLAIN { USUAL_WIDTH } else { self.thread.rules.width }
    }

    #[inline(always)]
    pub(super) fn cycle_of(&self, slot: u64) -> u64 {
        if PLAIN { slot / USUAL_WIDTH } else { self.thread.rules.cycle_of(slot) }
    }

    #[inline(always)]
    pub(super) fn first_slot_of(&self, cycle: u64) -> u64 {
        cycle * self.width()
    }

    #[inline(always)]
    pub(super) fn log(&mut self) -> Option<&mut Vec<X86Timing>> {
        self.log.as_deref_mut().filter(|_| !PLAIN)
    }

    /// An instruction lasts from the start of its first micro-operation to the end of its last.
    #[cold]
    fn log_uop(&mut self, position: usize, delivered: u64) {
        let Pipeline { rules, retire_slot, latest: times, .. } = *self.thread;
        let Some(log) = self.log() else { return };
        if log.len() <= position {
            // The queue before the renamer is only so long.
            let queued = rules.cycle_of(rules.first_slot_of(times.renamed).saturating_sub(rules.uop_queue));
            let fetched = delivered.max(queued).min(times.renamed).saturating_sub(1);
            log.push(X86Timing { fetched, renamed: times.renamed, issued: times.issued, ..X86Timing::default() });
        }
        let timing = &mut log[position];
        timing.completed = timing.completed.max(times.completed);
        timing.retired = timing.completed.max(rules.cycle_of(retire_slot.saturating_sub(1)));
    }
}

/// Runs a copy of `pass` that uses x86-64-v3, if the host has that. The scheduler is mostly searches and counts of bits.
#[inline(always)]
fn with_bit_instructions(pass: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if let Some(level) = fearless_simd::Level::new().as_avx2() {
        return fearless_simd::Simd::vectorize(level, pass);
    }
    pass();
}
