//! Runs guest code.

use iced_x86::InstructionInfoFactory;

use super::blocks::Blocks;
use super::flags::Flags;
use super::interpret::{self, Memory};
use super::{Cpu, Ran, Stop, trace};
use crate::mem::{AddressSpace, Permissions, Width};
use crate::observe::{X86Access, X86Instruction};

/// The translated code of one address space. Its threads share it.
pub struct Engine {
    width: Width,
    blocks: Blocks,
}

impl Engine {
    /// Cheap: the compiler starts only when some code is hot.
    pub fn new(width: Width, _jit: bool) -> Self {
        Self { width, blocks: Blocks::default() }
    }

    /// An engine for a copy of this one's space.
    pub fn fork(&self) -> Self {
        Self::new(self.width, true)
    }

    /// Runs at most `budget` instructions. A budget of 1 is a single step.
    pub fn run(&mut self, cpu: &mut Cpu, space: &mut AddressSpace, budget: u64) -> Ran {
        let mut instructions = 0;
        while instructions < budget {
            let (completed, stop) = self.interpret(cpu, space, budget - instructions, None);
            instructions += completed;
            if let Some(stop) = stop {
                return Ran { instructions, stop };
            }
        }
        Ran { instructions, stop: Stop::Budget }
    }

    /// Like [`run`](Self::run), and reports each instruction that completes. The caller fills in its thread.
    pub fn run_traced(
        &mut self,
        cpu: &mut Cpu,
        space: &mut AddressSpace,
        budget: u64,
        report: &mut dyn FnMut(X86Instruction),
    ) -> Ran {
        let mut factory = InstructionInfoFactory::new();
        for instructions in 0..budget {
            let (address, mut accesses) = (cpu.rip, Vec::new());
            self.catch_up(space);
            let len = self.blocks.at(space, address).map_or(0, |cached| cached.block.address_of(1) - address);
            let bytes = space.bytes(address, len, Permissions::CPU_EXECUTE).unwrap_or_default().to_vec();
            let (completed, stop) = self.interpret(cpu, space, 1, Some(&mut accesses));
            if completed == 1 {
                let registers =
                    trace::written_registers(&mut factory, &trace::decode(&bytes, address, self.width), cpu);
                let long_mode = self.width == Width::Bits64;
                report(X86Instruction { address, bytes, long_mode, registers, accesses, ..X86Instruction::default() });
            }
            if let Some(stop) = stop {
                return Ran { instructions: instructions + completed, stop };
            }
        }
        Ran { instructions: budget, stop: Stop::Budget }
    }

    /// Interprets at most one block.
    #[inline]
    fn interpret(
        &mut self,
        cpu: &mut Cpu,
        space: &mut AddressSpace,
        budget: u64,
        log: Option<&mut Vec<X86Access>>,
    ) -> (u64, Option<Stop>) {
        self.catch_up(space);
        let cached = match self.blocks.at(space, cpu.rip) {
            Ok(cached) => cached,
            Err(fault) => return (0, Some(Stop::Fault(fault))),
        };
        cached.runs = cached.runs.saturating_add(1);
        let stepping = cpu.has(Flags::TRAP);
        let count = if stepping { 1 } else { budget as usize };
        let (completed, stop) = interpret::run_block(&cached.block, count, cpu, &mut Memory::new(space, log));
        (completed as u64, stop.or(stepping.then_some(Stop::Breakpoint)))
    }

    /// Forgets what changes to the space have made untrue.
    #[inline]
    fn catch_up(&mut self, space: &mut AddressSpace) {
        if space.has_stale_code() || space.has_restricted() {
            space.take_restricted();
            for page in space.take_stale_code() {
                self.blocks.forget_page(page);
            }
        }
    }
}
