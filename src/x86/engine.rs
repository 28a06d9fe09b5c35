//! Runs guest code.

use super::{Cpu, Executed, Ran};
use crate::mem::{AddressSpace, Width};

/// The translated code of one address space. Its threads share it.
pub struct Engine;

impl Engine {
    /// Cheap: the compiler starts only when some code is hot.
    pub fn new(_width: Width, _jit: bool) -> Self {
        Self
    }

    /// An engine for a copy of this one's space.
    pub fn fork(&self) -> Self {
        Self
    }

    /// Runs at most `budget` instructions. A budget of 1 is a single step.
    pub fn run(&mut self, _cpu: &mut Cpu, _space: &mut AddressSpace, _budget: u64) -> Ran {
        todo!()
    }

    /// Like [`run`](Self::run), and reports each instruction that completes.
    pub fn run_traced(&mut self, _: &mut Cpu, _: &mut AddressSpace, _: u64, _report: &mut dyn FnMut(&Executed)) -> Ran {
        todo!()
    }
}
