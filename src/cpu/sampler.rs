//! Sampling: after each stretch that goes through the pipeline comes a gap, which is taken to run at that stretch's rate.
//!
//! The guest can read the clock at any moment, so a gap cannot wait for the next sample. Gaps are therefore a small part
//! of the *phase* so far, and a new phase begins whenever the clock is read or another thread runs. So no interval that a
//! program measures rests on a sample from outside it, and threads that run side by side are timed in full.
//!
//! While samples agree, gaps are several times as long. Such a gap is watched, and cut short as soon as the thread is
//! found in code that those samples have not met.

use std::ops::{AddAssign, Range};

use super::Treatment;
use super::counts::{CoreCounts, Count};
use super::memory::MemoryCounts;
use super::steadiness::Steadiness;
use crate::config::Config;
use crate::observe::counters::Sum;

/// A gap is about this part of its phase so far.
const GAPS_PER_PHASE: u64 = 64;
/// So many instructions at the end of a gap warm the predictors and the private caches.
const LEAST_WARMING: u64 = 300_000;
/// In a long gap, the place of the thread is looked at so often within each usual length.
const LOOKS_PER_GAP: u64 = 8;
/// With fewer lines from DRAM than one in so many instructions, it does not matter what the L3 holds.
const RARE_MISSES: u64 = 10_000;

/// What a processor and its core have counted.
#[derive(Clone, Copy, Default)]
pub struct Readings {
    pub core: CoreCounts,
    pub memory: MemoryCounts,
}

impl AddAssign for Readings {
    fn add_assign(&mut self, other: Self) {
        self.core += other.core;
        self.memory.add(&other.memory);
    }
}

/// A sample, and the instructions after it that it stands for.
pub struct Gap {
    sample: Readings,
    instructions: u64,
    /// The length that it would have if samples did not agree.
    usual_length: u64,
    /// The number of its last instructions that warm.
    warming: u64,
}

impl Gap {
    /// Its length, in samples.
    pub fn weight(&self) -> f64 {
        self.instructions as f64 / self.sample.core[Count::Instructions] as f64
    }

    /// What its instructions would have counted.
    pub fn estimate(&self) -> Readings {
        let mut core = self.sample.core.scaled(self.weight());
        (core[Count::Instructions], core[Count::TimedInstructions]) = (self.instructions, 0);
        Readings { core, memory: self.sample.memory.scaled(self.weight()) }
    }

    /// The instructions until the thread's place is next looked at.
    fn until_look(&self) -> u64 {
        let interval = self.usual_length.div_ceil(LOOKS_PER_GAP);
        interval - self.instructions % interval
    }

    fn slots(&self) -> u64 {
        (self.sample.core.slots() as f64 * self.weight()) as u64
    }
}

enum Step {
    /// The start of a phase, which is too short to have gaps.
    Start,
    /// With the counts before it.
    Sample(Box<Readings>),
    Gap(Box<Gap>),
}

pub struct Sampler {
    sample: u64,
    longest_gap: u64,
    most_warming: u64,
    l3_lines: u64,
    width: u64,
    step: Step,
    /// The instructions that are left of the step, and those of the phase so far.
    left: u64,
    age: u64,
    steadiness: Steadiness,
}

impl Sampler {
    pub fn new(config: &Config) -> Self {
        let settings = &config.cpu_timing;
        Self {
            sample: settings.sample,
            longest_gap: settings.longest_gap,
            most_warming: settings.most_warming,
            l3_lines: config.cpu_l3.size.max(config.cpu_l2.size) / u64::from(config.cpu.line),
            width: config.cpu_core.width.into(),
            step: Step::Start,
            left: settings.sample * GAPS_PER_PHASE,
            age: 0,
            steadiness: Steadiness::default(),
        }
    }

    /// Returns the gap that this ends, if any.
    pub fn begin_phase(&mut self) -> Option<Box<Gap>> {
        self.age = 0;
        self.steadiness.reset();
        self.begin(Step::Start, self.sample * GAPS_PER_PHASE)
    }

    /// What to do with the next instructions, and with how many. With none, [`next_step`](Self::next_step) is due.
    pub fn plan(&self) -> (Treatment, u64) {
        let Some(gap) = self.gap() else { return (Treatment::Time, self.left) };
        let (treatment, most) = match self.left.checked_sub(gap.warming) {
            Some(skipped @ 1..) => (Treatment::Skip, skipped),
            _ => (Treatment::Warm, self.left),
        };
        (treatment, if self.left > gap.usual_length { most.min(gap.until_look()) } else { most })
    }

    /// Notes that instructions have run as planned, up to `address`. Returns the cycles that they are taken to need, if
    /// they were not timed.
    pub fn advance(&mut self, instructions: u64, address: u64) -> u64 {
        (self.left, self.age) = (self.left - instructions, self.age + instructions);
        let Step::Gap(gap) = &mut self.step else { return 0 };
        if instructions == gap.until_look() && !self.steadiness.has_met(address) {
            // The next sample comes about where it would have come anyway, so that no code is favoured.
            self.left = self.left.min((self.left % gap.usual_length).max(gap.usual_length.min(LEAST_WARMING)));
        }
        let before = gap.slots() / self.width;
        gap.instructions += instructions;
        gap.slots() / self.width - before
    }

    /// Goes from a sample, which ran this `code`, to its gap, or else to a new sample. Returns the gap that this ends.
    pub fn next_step(&mut self, now: Readings, code: impl Iterator<Item = Range<u64>>) -> Option<Box<Gap>> {
        let Step::Sample(before) = &self.step else { return self.begin(Step::Sample(Box::new(now)), self.sample) };
        let sample = Readings { core: now.core - before.core, memory: now.memory.since(&before.memory) };
        self.steadiness.note(sample.core.slots(), code);
        // Lengths vary from a half to one and a half, so that samples do not fall in step with a loop of the program.
        let mean = (self.age / GAPS_PER_PHASE).min(self.longest_gap);
        let usual_length = mean / 2 + (self.age.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) % mean;
        let gap = Gap { sample, instructions: 0, usual_length, warming: self.warming_after(&sample) };
        self.begin(Step::Gap(Box::new(gap)), usual_length * self.steadiness.stretch())
    }

    pub fn gap(&self) -> Option<&Gap> {
        if let Step::Gap(gap) = &self.step { Some(gap) } else { None }
    }

    fn begin(&mut self, step: Step, instructions: u64) -> Option<Box<Gap>> {
        self.left = instructions;
        if let Step::Gap(gap) = std::mem::replace(&mut self.step, step) { Some(gap) } else { None }
    }

    /// Enough to replace every line of the L3 twice, at the sample's rate of misses.
    fn warming_after(&self, sample: &Readings) -> u64 {
        let between_misses = self.sample.checked_div(sample.memory.dram_reads).filter(|&gap| gap < RARE_MISSES);
        (2 * self.l3_lines * between_misses.map_or(0, |gap| gap + 1)).max(LEAST_WARMING).min(self.most_warming)
    }
}
