//! What the last launch and the copies since have left in the caches, as far as it decides a launch's class.

use super::account::Account;
use super::forecast::Outline;
use super::history::{ClassKey, Plan, Shape};
use super::probe::Pattern;
use crate::config::Config;
use crate::gpu::kepler::exec::Grid;
use crate::gpu::kepler::occupancy::{BlockNeeds, Occupancy};
use crate::mem::Width;
use crate::observe::counters::{Counters, SECTOR_BYTES};

/// A smaller copy, such as that of a flag, leaves the caches as they were.
const LARGE_COPY: u64 = 32 << 10;

pub struct Trail {
    /// The program and the pointer arguments of the last launch.
    program: Option<u64>,
    pointers: Vec<u64>,
    follows_copy: bool,
    /// Of the last launch that ended: its cycles, and whether it was timed to its end.
    cycles: f64,
    pub is_warm: bool,
    /// Once any work has gone untimed, the bytes that it would have brought into the L2 and that may still be there.
    unknown_bytes: Option<u64>,
}

impl Trail {
    pub fn new() -> Self {
        Self {
            program: None,
            pointers: Vec::new(),
            follows_copy: false,
            cycles: 0.0,
            is_warm: true,
            unknown_bytes: None,
        }
    }

    pub fn copied(&mut self, bytes: u64) {
        self.follows_copy |= bytes >= LARGE_COPY;
    }

    /// Notes a launch that has ended with these `counters`.
    pub fn ended(&mut self, account: &Account, counters: &Counters, l2_bytes: u64) {
        (self.cycles, self.is_warm) = (counters.cycles as f64, account.ends_warm);
        let moved = |counters: &Counters| (counters.memory.dram_reads + counters.memory.dram_writes) * SECTOR_BYTES;
        let untimed = moved(&account.untimed.measurement.counters);
        let timed = if account.ends_warm { moved(counters).saturating_sub(untimed) } else { 0 };
        if self.unknown_bytes.is_some() || account.untimed.executed.warp_instructions > 0 {
            self.unknown_bytes = Some((self.unknown_bytes.unwrap_or(0) + untimed).min(l2_bytes).saturating_sub(timed));
        }
    }

    /// Notes a launch, and gives its plan, which still lacks its pattern.
    pub fn plan(&mut self, grid: &Grid, width: Width, config: &Config) -> Plan {
        let (launch, program) = (&grid.launch, grid.program().id());
        let pointers: Vec<u64> = launch.pointers(width).map(|(_, pointer)| pointer).take(64).collect();
        let bit = |(index, pointer)| u64::from(self.pointers.contains(pointer)) << index;
        let shape = Shape {
            program,
            block: launch.block.into(),
            shared_bytes: launch.shared_bytes(),
            settings: [launch.cache_preference as u8, launch.bank_width as u8],
        };
        let class = ClassKey {
            shape,
            shared_pointers: pointers.iter().enumerate().map(bit).sum(),
            after: self.program.replace(program),
            follows_copy: std::mem::take(&mut self.follows_copy),
        };
        self.pointers = pointers;
        let (blocks, smxs) = (launch.grid.volume(), u64::from(config.gpu.sm_count));
        let wave = smxs * u64::from(Occupancy::new(config, BlockNeeds::of(launch)).blocks().max(1));
        let outline = Outline {
            blocks,
            padded_blocks: blocks.next_multiple_of(smxs),
            waves: blocks.div_ceil(wave),
            pattern: Pattern::default(),
        };
        let unknown_lines = self.unknown_bytes.map(|bytes| bytes as f64 / config.l2.size.max(1) as f64);
        Plan { class, outline, is_warm: self.is_warm, unknown_lines, previous_cycles: self.cycles, ..Plan::default() }
    }
}
