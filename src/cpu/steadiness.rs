//! How well the latest samples agree, and so how much longer than usual the gaps between them may be.

use std::ops::Range;

use rustc_hash::FxHashSet;

/// If samples vary by this share, gaps have their usual length, and the estimate of a phase varies by about 1%. Its
/// variance goes with that of the samples and with the length of the gaps, so calmer samples allow longer gaps.
const USUAL_VARIATION: f64 = 0.12;
const LONGEST_STRETCH: u64 = 8;
/// About so many samples make up the variance, and fewer than half of them prove nothing.
const REMEMBERED_SAMPLES: u32 = 16;
/// Code is told apart in pieces of so many bytes, which is less than any loop has.
const REGION_BYTES: u64 = 4;

#[derive(Default)]
pub struct Steadiness {
    samples: u32,
    latest_slots: f64,
    /// Of the logarithm of a sample's time.
    variance: f64,
    /// The code of the samples since the last that stood out.
    regions: FxHashSet<u64>,
}

impl Steadiness {
    pub fn reset(&mut self) {
        self.samples = 0;
    }

    /// Notes a sample that took so many slots, and ran this code. All have the same length.
    pub fn note(&mut self, slots: u64, code: impl Iterator<Item = Range<u64>>) {
        let earlier = std::mem::replace(&mut self.latest_slots, slots as f64);
        let change = if self.samples == 0 { 0.0 } else { libm::log(self.latest_slots / earlier) };
        if self.samples == 0 || change.abs() > 2.0 * USUAL_VARIATION {
            self.regions.clear();
        }
        // A difference of two samples has twice the variance of each.
        self.variance += (change * change / 2.0 - self.variance) / f64::from(self.samples.clamp(1, REMEMBERED_SAMPLES));
        self.samples += 1;
        self.regions.extend(code.flat_map(|bytes| bytes.start / REGION_BYTES..bytes.end.div_ceil(REGION_BYTES)));
    }

    /// How many times its usual length the next gap may have.
    pub fn stretch(&self) -> u64 {
        if self.samples < REMEMBERED_SAMPLES / 2 {
            return 1;
        }
        ((USUAL_VARIATION * USUAL_VARIATION / self.variance) as u64).clamp(1, LONGEST_STRETCH)
    }

    /// Whether the samples that agree have run the code at this address.
    pub fn has_met(&self, address: u64) -> bool {
        self.regions.contains(&(address / REGION_BYTES))
    }
}
