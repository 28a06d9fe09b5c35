//! The decoded blocks of one address space, and what has been counted at each of their instructions.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::counts::{Cause, CoreCounts, Count};
use super::decode::{CountedUop, DecodedBlock, Decoder, Kind};
use crate::host_cache::{HOST_LINE, prefetch};
use crate::x86::Engine;

/// Something that happened to an instruction of a block, so many times.
#[derive(Clone, Copy)]
pub struct Occurrence {
    pub instruction: u8,
    pub count: Count,
    pub times: u64,
}

/// The counts of a block, in the form that is quickest to add to.
#[derive(Default)]
pub struct BlockProfile {
    pub whole_runs: u64,
    /// These two belong to its first instruction.
    pub decoded: u64,
    pub front_end_slots: u64,
    rare: Box<RareCounts>,
}

#[derive(Default)]
struct RareCounts {
    /// For each instruction, the runs that ended early, after it. It is empty until there is one.
    cut_runs: Vec<u64>,
    /// For each instruction, as far as any has had one.
    occurrences: Vec<Option<Box<CoreCounts>>>,
}

impl BlockProfile {
    fn has_runs(&self) -> bool {
        self.whole_runs > 0 || !self.rare.cut_runs.is_empty()
    }

    #[inline(always)]
    pub fn add(&mut self, Occurrence { instruction, count, times }: Occurrence) {
        match self.rare.occurrences.get_mut(usize::from(instruction)) {
            Some(Some(counts)) => counts[count] += times,
            _ => self.start_counting(instruction.into())[count] += times,
        }
    }

    #[cold]
    fn start_counting(&mut self, instruction: usize) -> &mut CoreCounts {
        let occurrences = &mut self.rare.occurrences;
        occurrences.resize(occurrences.len().max(instruction + 1), None);
        occurrences[instruction].get_or_insert_default()
    }

    #[cold]
    pub fn add_cut_run(&mut self, instructions: usize) {
        self.rare.cut_runs.resize(instructions.max(self.rare.cut_runs.len()), 0);
        self.rare.cut_runs[instructions - 1] += 1;
    }
}

/// What each run of the block needs comes first, and starts a line of the host's caches.
#[repr(C, align(64))]
pub struct Entry {
    /// The [`Code`]'s epoch in which it was last seen to be listed, and to be the block of its number.
    epoch: u64,
    /// The state of a micro-operation cache in which all its lines were there.
    pub cached_in: u64,
    pub profile: BlockProfile,
    pub block: DecodedBlock,
    /// The bytes that it was decoded from.
    code: Box<[u8]>,
    /// Whether it is among those with counts to collect.
    is_listed: bool,
    /// Whether the function that is selected starts here, once that has been looked up.
    pub starts_function: Option<bool>,
}

impl Entry {
    /// Moves its counts to a profile by address, with each standing for `weight`.
    fn collect(&mut self, weight: f64, by_address: &mut FxHashMap<u64, CoreCounts>) {
        let (block, profile) = (&mut self.block, &mut self.profile);
        self.is_listed = false;
        if !profile.has_runs() {
            return;
        }
        let mut counts = vec![CoreCounts::default(); block.instructions()];
        let (mut runs, cut_runs) =
            (std::mem::take(&mut profile.whole_runs), std::mem::take(&mut profile.rare.cut_runs));
        for (instruction, counts) in counts.iter_mut().enumerate().rev() {
            runs += cut_runs.get(instruction).unwrap_or(&0);
            counts.add_static(block.counts_of(instruction), runs);
        }
        for CountedUop { uop, stalls } in &mut block.uops {
            let cause = if uop.kind == Kind::Load { Cause::L1 } else { Cause::Execution };
            counts[usize::from(uop.instruction)][Count::Slots(cause)] += std::mem::take(stalls);
        }
        counts[0][Count::Decoded] += std::mem::take(&mut profile.decoded);
        counts[0][Count::Slots(Cause::FrontEnd)] += std::mem::take(&mut profile.front_end_slots);
        for (counts, occurrences) in counts.iter_mut().zip(&mut profile.rare.occurrences) {
            occurrences.iter_mut().for_each(|occurrences| *counts += std::mem::take(&mut **occurrences));
        }
        for (&address, counts) in
            block.addresses.iter().zip(counts).filter(|(_, counts)| counts[Count::Instructions] > 0)
        {
            *by_address.entry(address).or_default() += if weight == 1.0 { counts } else { counts.scaled(weight) };
        }
    }
}

#[derive(Default)]
pub struct Code {
    /// By the engine's numbers for its blocks.
    entries: Vec<Option<Box<Entry>>>,
    /// Those that have run since their counts were last collected.
    listed: Vec<u32>,
    by_address: FxHashMap<u64, CoreCounts>,
    /// It grows whenever counts are collected, and with the engine's generation.
    epoch: u64,
    generation: u64,
}

impl Code {
    /// Readies it for the engine's latest record.
    pub fn follow(&mut self, engine: &Engine) {
        self.epoch += engine.generation() - std::mem::replace(&mut self.generation, engine.generation());
    }

    /// Decodes a block that the record names if need be, and asks the host to load it. Returns its start.
    #[inline(always)]
    pub fn announce(&mut self, number: u32, engine: &Engine, decoder: &mut Decoder) -> u64 {
        let Some(Some(entry)) = self.entries.get(number as usize) else { return self.prepare(number, engine, decoder) };
        if entry.epoch != self.epoch {
            return self.prepare(number, engine, decoder);
        }
        let (own, uops) = (std::ptr::from_ref::<Entry>(entry).addr(), entry.block.uops.as_ptr().addr());
        for line in [own + HOST_LINE, own + 2 * HOST_LINE, uops, uops + HOST_LINE] {
            prefetch(line);
        }
        entry.block.start
    }

    /// A block that has been announced.
    #[inline(always)]
    pub fn entry(&mut self, number: u32) -> &mut Entry {
        self.entries[number as usize].as_mut().expect("it has been announced")
    }

    #[cold]
    fn prepare(&mut self, number: u32, engine: &Engine, decoder: &mut Decoder) -> u64 {
        let source = engine.block(number);
        self.entries.resize_with(self.entries.len().max(number as usize + 1), || None);
        let place = &mut self.entries[number as usize];
        if !place.as_ref().is_some_and(|entry| entry.is_listed) {
            self.listed.push(number);
        }
        if let Some(mut replaced) =
            place.take_if(|entry| entry.block.start != source.start || *entry.code != *source.code)
        {
            replaced.collect(1.0, &mut self.by_address);
        }
        let entry = place.get_or_insert_with(|| {
            let block = decoder.decode(&source);
            Box::new(Entry {
                code: source.code.into(),
                epoch: 0,
                is_listed: false,
                cached_in: 0,
                starts_function: None,
                block,
                profile: BlockProfile::default(),
            })
        });
        (entry.epoch, entry.is_listed) = (self.epoch, true);
        source.start
    }

    /// The addresses of the blocks that have been timed since counts were last collected.
    pub fn timed_code(&self) -> impl Iterator<Item = Range<u64>> {
        let listed = self.listed.iter().filter_map(|&number| self.entries[number as usize].as_deref());
        let timed = listed.filter(|entry| entry.profile.has_runs()).map(|entry| &entry.block);
        timed.map(|block| block.start..block.start + u64::from(block.whole.bytes))
    }

    /// Lets each count since the last call stand for `weight`, which is more than 1 when the CPU is sampled.
    pub fn collect(&mut self, weight: f64) {
        self.epoch += 1;
        for number in self.listed.drain(..) {
            self.entries[number as usize].iter_mut().for_each(|entry| entry.collect(weight, &mut self.by_address));
        }
    }

    /// What has been collected, in the order of addresses.
    pub fn into_profile(mut self) -> Vec<(u64, CoreCounts)> {
        self.collect(1.0);
        let mut profile: Vec<_> = self.by_address.into_iter().collect();
        profile.sort_unstable_by_key(|&(address, _)| address);
        profile
    }
}
