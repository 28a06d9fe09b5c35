//! Coalescing: from the addresses of a warp's lanes to transactions, each inside one 128-byte line.

use crate::gpu::kepler::exec::{Access, Mask, Shape, each_lane, first_lane};
use crate::gpu::kepler::timing::memory::{LINE_BYTES, SECTOR_BYTES};

/// Part of an access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transaction {
    /// The address of the line.
    pub line: u64,
    /// Bit n is the line's n-th sector.
    pub sectors: u8,
    pub lanes: u32,
}

impl Transaction {
    pub fn bytes(&self) -> u64 {
        u64::from(self.sectors.count_ones()) * SECTOR_BYTES
    }
}

/// Appends the transactions of an access's global lanes, and returns the number of parts that they come from.
///
/// The hardware first splits the warp so that each part asks for at most one line's worth: into halves for 8-byte
/// words and quarters for 16-byte words. Lanes of different parts never share a transaction.
#[inline(always)]
pub fn coalesce(access: &Access, transactions: &mut Vec<Transaction>) -> u32 {
    let mut parts = 0;
    let part_lanes = LINE_BYTES as u32 >> access.bytes.max(4).ilog2();
    for first in (0..32).step_by(part_lanes as usize) {
        let lanes = access.global & (Mask::MAX >> (32 - part_lanes) << first);
        if lanes == 0 {
            continue;
        }
        parts += 1;
        let is_gapless = lanes.leading_zeros() + lanes.count_ones() + lanes.trailing_zeros() == Mask::BITS;
        if access.shape == Shape::Uniform || (access.shape == Shape::Consecutive && is_gapless) {
            split_run(access, lanes, transactions);
        } else {
            group_by_line(&access.addresses, lanes, transactions);
        }
    }
    parts
}

/// The short way for lanes whose addresses cover one range, which is no longer than a line and so touches at most two.
#[inline(always)]
fn split_run(access: &Access, lanes: Mask, transactions: &mut Vec<Transaction>) {
    let (first, last) = (access.addresses[first_lane(lanes)], access.addresses[lanes.ilog2() as usize]);
    let line = first & !(LINE_BYTES - 1);
    let sectors = (2_u32 << ((last - line) / SECTOR_BYTES)) - (1 << ((first - line) / SECTOR_BYTES));
    if last - line < LINE_BYTES {
        return transactions.push(Transaction { line, sectors: sectors as u8, lanes });
    }
    let lanes_in_line = (line + LINE_BYTES - first) >> access.bytes.ilog2();
    let later = lanes & Mask::MAX << (first_lane(lanes) + lanes_in_line as usize);
    transactions.push(Transaction { line, sectors: sectors as u8 & 0xf, lanes: lanes ^ later });
    transactions.push(Transaction { line: line + LINE_BYTES, sectors: (sectors >> 4) as u8, lanes: later });
}

/// Appends one transaction for each line that `lanes` touch, in the order of their first lanes.
#[inline]
pub fn group_by_line(addresses: &[u64; 32], lanes: u32, transactions: &mut Vec<Transaction>) {
    let start = transactions.len();
    // A bit for each line's hash, which saves most searches when the addresses are scattered.
    let mut seen = 0u128;
    let mut rest = each_lane(lanes).peekable();
    while let Some(&first) = rest.peek() {
        let line = addresses[first] & !(LINE_BYTES - 1);
        let mut run = Transaction { line, sectors: 0, lanes: 0 };
        while let Some(lane) = rest.next_if(|&lane| addresses[lane] ^ line < LINE_BYTES) {
            run.sectors |= 1 << (addresses[lane] % LINE_BYTES / SECTOR_BYTES);
            run.lanes |= 1 << lane;
        }
        let hash = 1 << line_hash::<7>(line);
        let earlier = if seen & hash == 0 { None } else { transactions[start..].iter_mut().find(|t| t.line == line) };
        seen |= hash;
        match earlier {
            Some(earlier) => {
                earlier.sectors |= run.sectors;
                earlier.lanes |= run.lanes;
            }
            None => transactions.push(run),
        }
    }
}

/// Spreads lines over `BITS` bits, whatever their stride.
#[inline]
pub fn line_hash<const BITS: u32>(line: u64) -> usize {
    (line.wrapping_mul(0x9e37_79b9_7f4a_7c15 >> 7) >> (57 - BITS)) as usize % (1 << BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transactions(addresses: [u64; 32], lanes: Mask, bytes: u8, shape: Shape) -> Vec<Transaction> {
        let (mut access, mut transactions) = (Access::default(), Vec::new());
        (access.addresses, access.global, access.bytes, access.shape) = (addresses, lanes, bytes, shape);
        coalesce(&access, &mut transactions);
        transactions
    }

    /// The sectors of each transaction.
    fn strided(first: u64, stride: u64, lanes: Mask, bytes: u8) -> Vec<u8> {
        let addresses = std::array::from_fn(|lane| first + lane as u64 * stride);
        transactions(addresses, lanes, bytes, Shape::Scattered).iter().map(|transaction| transaction.sectors).collect()
    }

    #[test]
    fn the_short_way_agrees_with_the_long() {
        for (bytes, lanes) in
            [1, 2, 4, 8, 16].into_iter().flat_map(|bytes| [!0, 1 << 31, 0x00ff_ffe0, 0xf0f].map(|lanes| (bytes, lanes)))
        {
            for first in (0x1000..0x1080).step_by(bytes.into()) {
                for (shape, stride) in [(Shape::Uniform, 0), (Shape::Consecutive, u64::from(bytes))] {
                    let addresses = std::array::from_fn(|lane| first + lane as u64 * stride);
                    assert_eq!(
                        transactions(addresses, lanes, bytes, shape),
                        transactions(addresses, lanes, bytes, Shape::Scattered)
                    );
                }
            }
        }
    }

    #[test]
    fn only_the_sectors_touched_move() {
        assert_eq!(strided(0x1000, 4, !0, 4), [0b1111]);
        assert_eq!(strided(0x1004, 4, !0, 4), [0b1111, 0b0001]);
        assert_eq!(strided(0x1040, 0, !0, 4), [0b0100]);
        assert_eq!(strided(0x1000, 4, 0x0000_ff00, 4), [0b0010]);
        assert_eq!(strided(0x1000, 4096, !0, 4), [0b0001; 32]);
    }

    #[test]
    fn wide_words_split_the_warp_first() {
        assert_eq!(strided(0x1000, 8, !0, 8), [0b1111; 2]);
        assert_eq!(strided(0x1000, 0, !0, 16), [0b0001; 4]);
    }

    #[test]
    fn lanes_in_any_order_share_a_line() {
        let addresses = std::array::from_fn(|lane| lane as u64 % 2 * 512 + lane as u64 * 4);
        let expected =
            [(0, 0x5555_5555), (512, 0xaaaa_aaaa)].map(|(line, lanes)| Transaction { line, sectors: 15, lanes });
        assert_eq!(transactions(addresses, !0, 4, Shape::Scattered), expected);
    }
}
