//! Resources for a model that books them out of the order of time.
//!
//! The CPU's model walks instructions in program order and cores in turn, so a request may be earlier than the one before
//! it. A [`Port`](super::Port) would make it wait for the later one.

use super::Span;

/// The cycles that are counted together. Within them, transfers are served in the order of their booking.
const PERIOD: u64 = 32;

/// Serves one transfer at a time, and remembers how busy it is in each period of the recent past and the near future.
pub struct SharedPort {
    /// A ring. Each entry holds a period's number, and the time booked in it.
    periods: Vec<(u32, u32)>,
}

impl SharedPort {
    /// `horizon` is the most cycles by which a booking may lie before an earlier one and still meet its traffic.
    pub fn new(horizon: u64) -> Self {
        Self { periods: vec![(0, 0); horizon.div_ceil(PERIOD).next_power_of_two() as usize] }
    }

    /// Books `span` from `cycle` or as soon after as there is room, and returns the cycle of the start.
    #[inline]
    pub fn book(&mut self, cycle: u64, span: Span) -> u64 {
        const CAPACITY: u64 = PERIOD * Span::CYCLE;
        let (mut period, mut left, mut start) = (cycle / PERIOD, span.fractions(), None);
        loop {
            let index = period as usize & (self.periods.len() - 1);
            let (number, booked) = &mut self.periods[index];
            let before = if *number == period as u32 { u64::from(*booked) } else { 0 };
            if before < CAPACITY {
                let start = *start.get_or_insert(cycle.max(period * PERIOD + before / Span::CYCLE));
                let taken = left.min(CAPACITY - before);
                (*number, *booked, left) = (period as u32, (before + taken) as u32, left - taken);
                if left == 0 {
                    return start;
                }
            }
            period += 1;
        }
    }
}

/// A number of buffers, each of which holds one request until its reply has come.
pub struct Buffers {
    free_at: Vec<u64>,
}

/// One of the [`Buffers`], and the cycle from which a request has it.
#[derive(Clone, Copy)]
pub struct Claim {
    index: usize,
    pub cycle: u64,
}

impl Buffers {
    pub fn new(count: u32) -> Self {
        assert!((1..=256).contains(&count));
        Self { free_at: vec![0; count as usize] }
    }

    /// Of the buffers that are free at `cycle`, the one freed last, which leaves the others to requests that are earlier
    /// in time. If none is free, the first that will be.
    #[inline]
    pub fn claim(&self, cycle: u64) -> Claim {
        let misfit =
            |free_at: u64| std::hint::select_unpredictable(free_at <= cycle, cycle.wrapping_sub(free_at), free_at);
        // With the index in the low bits, the search is a plain minimum, and has no branch for the host to mispredict.
        let mut best = u64::MAX;
        for (index, &free_at) in self.free_at.iter().enumerate() {
            best = best.min(misfit(free_at) << u8::BITS | index as u64);
        }
        let index = usize::from(best as u8);
        Claim { index, cycle: cycle.max(self.free_at[index]) }
    }

    #[inline]
    pub fn has_room(&self, cycle: u64) -> bool {
        self.free_at.iter().any(|&free_at| free_at <= cycle)
    }

    #[inline]
    pub fn hold(&mut self, claim: Claim, until: u64) {
        self.free_at[claim.index] = until;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_request_does_not_wait_for_a_late_one_and_the_bandwidth_holds() {
        let (mut port, span) = (SharedPort::new(4096), Span::of_cycles(2.5));
        assert_eq!([port.book(2000, span), port.book(70, span)], [2000, 70]);
        let starts: Vec<u64> = (0..101).map(|_| port.book(320, span)).collect();
        assert_eq!([starts[0], starts[1], starts[100]], [320, 322, 570]);
    }

    #[test]
    fn a_chain_of_requests_needs_one_buffer() {
        let mut buffers = Buffers::new(2);
        let starts = [0, 100, 200, 5, 6].map(|cycle| {
            let claim = buffers.claim(cycle);
            buffers.hold(claim, claim.cycle + 100);
            claim.cycle
        });
        assert_eq!(starts, [0, 100, 200, 5, 105]);
    }
}
