//! The memory system's future: the steps that requests and channels will take, in order.

use super::request::Answer;
use super::wheel::Wheel;

/// Something that will happen.
#[derive(Clone, Copy)]
pub enum Step {
    /// An SMX's next request needs its translation and its port.
    Enter { smx: u16 },
    /// The oldest of its requests that were held up by those reaches the far side of the crossbar.
    Arrive { smx: u16 },
    /// A reply needs its SMX's port.
    Reply(Answer),
    /// A partition's DRAM channel can take its next request.
    Channel { partition: u16 },
}

/// Steps are stored as one word, which stays in a register. Copying the enum stalls the host on its separate fields.
impl Step {
    #[inline(always)]
    fn pack(self) -> u64 {
        let (kind, unit, sectors, token) = match self {
            Self::Enter { smx } => (0, smx, 0, 0),
            Self::Arrive { smx } => (1, smx, 0, 0),
            Self::Reply(Answer { smx, sectors, token }) => (2, smx, sectors, token),
            Self::Channel { partition } => (3, partition, 0, 0),
        };
        kind | u64::from(sectors) << 8 | u64::from(unit) << 16 | u64::from(token) << 32
    }

    #[inline(always)]
    fn unpack(word: u64) -> Self {
        let unit = (word >> 16) as u16;
        match word as u8 {
            0 => Self::Enter { smx: unit },
            1 => Self::Arrive { smx: unit },
            2 => Self::Reply(Answer { smx: unit, sectors: (word >> 8) as u8, token: (word >> 32) as u32 }),
            _ => Self::Channel { partition: unit },
        }
    }
}

/// The steps to come. Within a cycle new requests enter last, so it does not matter when they were sent.
pub struct Agenda {
    pub now: u64,
    /// Keyed by half cycles.
    steps: Wheel,
}

impl Agenda {
    pub fn new() -> Self {
        Self { now: 0, steps: Wheel::new() }
    }

    #[inline(always)]
    pub fn plan(&mut self, cycle: u64, step: Step) {
        self.steps.push(2 * cycle + u64::from(matches!(step, Step::Enter { .. })), step.pack());
    }

    #[inline(always)]
    pub fn next_before(&mut self, cycle: u64) -> Option<Step> {
        let (half_cycle, step) = self.steps.pop_before(cycle.saturating_mul(2))?;
        self.now = half_cycle / 2;
        Some(Step::unpack(step))
    }

    /// The cycle of the next step.
    pub fn next_cycle(&self) -> Option<u64> {
        self.steps.next_time().map(|half_cycle| half_cycle / 2)
    }
}
