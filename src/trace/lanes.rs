//! The 32 values of a warp, under a mask.

pub use crate::gpu::kepler::state::each_lane;

/// A register's lanes as wide as addresses. `map` would not be vectorised.
#[inline]
pub fn widened(words: &[u32; 32]) -> [u64; 32] {
    let mut values = [0; 32];
    for lane in 0..words.len() {
        values[lane] = words[lane].into();
    }
    values
}

/// The difference between neighbouring lanes' values, if it is the same throughout `mask`.
pub fn even_step(mask: u32, values: &[u64; 32]) -> Option<i64> {
    let mut lanes = each_lane(mask);
    let (Some(first), Some(second)) = (lanes.next(), lanes.next()) else { return Some(0) };
    let offset = |lane: usize| values[lane].wrapping_sub(values[first]) as i64;
    if mask == u32::MAX {
        return values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) as i64 == offset(1)).then(|| offset(1));
    }
    let step = offset(second) / (second - first) as i64;
    each_lane(mask).all(|lane| offset(lane) == step.wrapping_mul((lane - first) as i64)).then_some(step)
}
