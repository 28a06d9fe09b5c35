//! Simulated time: the one clock that the CPU, the GPU and the guest's timers share.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

const PICOS_PER_SECOND: u128 = 1_000_000_000_000;

/// An instant since the start of the run, or a span, in picoseconds. Arithmetic saturates, at about 213 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SimTime(u64);

impl SimTime {
    /// The start of the run.
    pub const ZERO: Self = Self(0);
    /// Later than every other instant.
    pub const MAX: Self = Self(u64::MAX);

    /// A time in picoseconds.
    pub const fn from_picos(picos: u64) -> Self {
        Self(picos)
    }

    /// A time in nanoseconds.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos.saturating_mul(1_000))
    }

    /// A time in microseconds, to the nearest picosecond.
    pub fn from_micros(micros: f64) -> Self {
        Self((micros * 1e6).round() as u64)
    }

    /// The time in picoseconds.
    pub const fn picos(self) -> u64 {
        self.0
    }

    /// The time in whole nanoseconds.
    pub const fn nanos(self) -> u64 {
        self.0 / 1_000
    }

    /// The time in microseconds.
    pub fn micros(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl Add for SimTime {
    type Output = Self;

    fn add(self, span: Self) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl AddAssign for SimTime {
    fn add_assign(&mut self, span: Self) {
        *self = *self + span;
    }
}

impl Sub for SimTime {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for SimTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.3} us", self.micros()))
    }
}

/// A rate of ticks: cycles, instructions or bytes. Conversions use integers, so no error builds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    hertz: u64,
}

impl Frequency {
    /// A rate in millions of ticks a second, and at least one tick a second.
    pub fn from_mhz(mhz: f64) -> Self {
        Self { hertz: ((mhz * 1e6).round() as u64).max(1) }
    }

    /// Ticks a second.
    pub const fn hertz(self) -> u64 {
        self.hertz
    }

    /// The first instant at which `ticks` ticks have passed.
    pub fn time_of(self, ticks: u64) -> SimTime {
        SimTime(saturate((u128::from(ticks) * PICOS_PER_SECOND).div_ceil(u128::from(self.hertz))))
    }

    /// The whole ticks that have passed at `time`.
    pub fn ticks_at(self, time: SimTime) -> u64 {
        saturate(u128::from(time.0) * u128::from(self.hertz) / PICOS_PER_SECOND)
    }

    /// The first tick that is not before `time`.
    pub fn first_tick_from(self, time: SimTime) -> u64 {
        time.0.checked_sub(1).map_or(0, |just_before| self.ticks_at(SimTime(just_before)).saturating_add(1))
    }
}

fn saturate(value: u128) -> u64 {
    u64::try_from(value).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_survive_the_round_trip_through_time() {
        let clock = Frequency::from_mhz(705.5);
        for ticks in [0, 1, 2, 705, 1 << 40] {
            let time = clock.time_of(ticks);
            assert_eq!((clock.ticks_at(time), clock.first_tick_from(time)), (ticks, ticks));
            assert_eq!(clock.first_tick_from(time + SimTime::from_picos(1)), ticks + 1);
        }
        assert_eq!(clock.time_of(1411), SimTime::from_micros(2.0));
    }

    #[test]
    fn time_saturates() {
        assert_eq!(SimTime::MAX + SimTime::from_nanos(1), SimTime::MAX);
        assert_eq!(SimTime::ZERO - SimTime::from_nanos(1), SimTime::ZERO);
    }
}
