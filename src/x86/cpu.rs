//! One thread's registers.

use super::Fault;
use crate::mem::Width;

/// A general register, numbered as in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpr {
    Rax,
    Rcx,
    Rdx,
    Rbx,
    Rsp,
    Rbp,
    Rsi,
    Rdi,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
}

/// A segment register, numbered as in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    Es,
    Cs,
    Ss,
    Ds,
    Fs,
    Gs,
}

/// The registers of one thread.
#[derive(Clone)]
pub struct Cpu {
    pub rip: u64,
}

#[allow(unused_variables)]
impl Cpu {
    /// The state in which Linux starts a program.
    pub fn new(width: Width) -> Self {
        todo!()
    }
    pub fn width(&self) -> Width {
        todo!()
    }
    pub fn get(&self, register: Gpr) -> u64 {
        todo!()
    }
    /// An i386 register keeps the low 32 bits.
    pub fn set(&mut self, register: Gpr, value: u64) {
        todo!()
    }
    pub fn rflags(&self) -> u64 {
        todo!()
    }
    /// Sets the flags that user code may change.
    pub fn set_rflags(&mut self, value: u64) {
        todo!()
    }
    pub fn segment_base(&self, segment: Segment) -> u64 {
        todo!()
    }
    pub fn set_segment_base(&mut self, segment: Segment, base: u64) {
        todo!()
    }
    pub fn selector(&self, segment: Segment) -> u16 {
        todo!()
    }
    /// Loads a segment register, and its base from the descriptor table.
    pub fn set_selector(&mut self, segment: Segment, selector: u16) -> Result<(), Fault> {
        todo!()
    }
    /// The base in a descriptor-table entry that `set_thread_area` filled.
    pub fn tls_entry(&self, index: usize) -> Option<u32> {
        todo!()
    }
    /// Fills or empties an entry (below 16), and refreshes the segment registers that select it.
    pub fn set_tls_entry(&mut self, index: usize, base: Option<u32>) {
        todo!()
    }
    /// The x87 and SSE state, as `fxsave` writes it.
    pub fn fxsave(&self) -> [u8; 512] {
        todo!()
    }
    /// Undefined MXCSR bits are dropped.
    pub fn fxrstor(&mut self, image: &[u8; 512]) {
        todo!()
    }
    /// The x87 state as `fnsave` writes it, which opens an i386 signal frame's floating-point area.
    pub fn fsave(&self) -> [u8; 108] {
        todo!()
    }
    pub fn frstor(&mut self, image: &[u8; 108]) {
        todo!()
    }
    /// Gives x87 and SSE the state in which a signal handler starts.
    pub fn reset_floating_point(&mut self) {
        todo!()
    }
    /// Completes the `rdtsc` that stopped the run.
    pub fn finish_timestamp(&mut self, ticks: u64) {
        todo!()
    }
}
