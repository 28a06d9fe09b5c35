//! How often each instruction ran.

use std::ops::Range;

use crate::gpu::kepler::engine::Executed;
use crate::gpu::kepler::exec::Program;
use crate::gpu::kepler::ir::{Operation, Space, Statement};

use crate::gpu::kepler::state::{Pc, WARP_SIZE};
use crate::observe::InstructionCounts;

/// Counts of executed instructions, kept for each straight run of them and summed when the launch ends.
pub struct ExecutionCounts {
    pub executed: Executed,
    /// For each `Pc`, the warps and the idle lanes of the runs that began there, less those that ended just before.
    pub(super) changes: Vec<[u64; 2]>,
}

impl ExecutionCounts {
    pub fn new(program: &Program) -> Self {
        Self { executed: Executed::default(), changes: vec![[0; 2]; program.len() + 1] }
    }

    /// Counts `instructions`, which one warp executed with so many active threads.
    #[inline(always)]
    pub fn add(&mut self, instructions: Range<Pc>, threads: u32) {
        self.executed.warp_instructions += instructions.len() as u64;
        self.executed.thread_instructions += instructions.len() as u64 * u64::from(threads);
        for (which, count) in [1, WARP_SIZE as u32 - threads].into_iter().enumerate() {
            self.changes[instructions.start][which] =
                self.changes[instructions.start][which].wrapping_add(count.into());
            self.changes[instructions.end][which] = self.changes[instructions.end][which].wrapping_sub(count.into());
        }
    }

    /// Moves the counts of each instruction to `total`, or drops them. `executed` stays as it is in both.
    pub fn hand_over(&mut self, total: Option<&mut Self>) {
        for (own, total) in self.changes.iter().zip(total.map_or(&mut [][..], |total| &mut total.changes)) {
            *total = [0, 1].map(|which| total[which].wrapping_add(own[which]));
        }
        self.changes.fill([0; 2]);
    }

    /// The counts of each instruction that ran.
    pub fn profile(&self, program: &Program) -> Vec<InstructionCounts> {
        let ran = self.by_pc().enumerate().filter(|&(_, [executed, _])| executed != 0);
        let counts = |(pc, [executed, threads]): (Pc, [u64; 2])| InstructionCounts {
            pc: program.offset(pc),
            executed,
            threads,
            ..Default::default()
        };
        let mut profile = Vec::with_capacity(program.len());
        profile.extend(ran.map(counts));
        profile
    }

    /// The bytes that active lanes have loaded and stored at generic addresses, which mostly lie in global memory.
    pub fn generic_bytes(&self, program: &Program) -> u64 {
        let bytes = |(statement, [_, threads]): (&Statement, [u64; 2])| match &statement.operation {
            Operation::Memory(access) if access.space == Space::Generic => {
                threads * u64::from(access.data_type.bytes())
            }
            _ => 0,
        };
        program.code.statements().zip(self.by_pc()).map(bytes).sum()
    }

    /// How often each `Pc` was executed, by warps and by threads.
    pub fn by_pc(&self) -> impl Iterator<Item = [u64; 2]> {
        self.changes.iter().scan([0_u64; 2], |counts, changes| {
            *counts = [0, 1].map(|which| counts[which].wrapping_add(changes[which]));
            Some([counts[0], counts[0] * WARP_SIZE as u64 - counts[1]])
        })
    }
}
