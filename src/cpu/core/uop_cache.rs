//! The cache of decoded micro-operations, which spares hot code the instruction cache and the decoders.

use crate::cpu::decode::Line;

const WAYS: usize = 8;
const UOPS_PER_SET: u32 = 48;

pub struct UopCache {
    /// In each set the newest line comes first, and the oldest is replaced.
    sets: Vec<[u64; WAYS]>,
    /// It changes whenever a line is replaced, and no two cores ever have the same. So a block that was all here in
    /// this state still is, and need not be looked up.
    state: u64,
}

impl UopCache {
    pub fn new(uops: u32, core: usize) -> Self {
        Self { sets: vec![[0; WAYS]; uops.div_ceil(UOPS_PER_SET) as usize], state: (core as u64 + 1) << 48 }
    }

    #[inline(always)]
    pub fn state(&self) -> u64 {
        self.state
    }

    /// Whether it has a line of an address space. If not, it has from now on.
    #[inline(always)]
    pub fn look_up(&mut self, line: Line, space: u64) -> bool {
        let (Some(part), sets @ 1..) = (line.part, self.sets.len() as u64) else { return false };
        let set = if sets.is_power_of_two() { line.window & (sets - 1) } else { line.window % sets };
        let (set, tag) = (&mut self.sets[set as usize], (line.window << 2 | u64::from(part)) ^ space << 45);
        let mut hit = false;
        for &other in &*set {
            hit |= other == tag;
        }
        if !hit {
            self.state += u64::from(set[WAYS - 1] != 0);
            set.copy_within(..WAYS - 1, 1);
            set[0] = tag;
        }
        hit
    }
}
