//! The trace file. docs/maintainers/trace-format.md gives its layout.
//!
//! A header is followed by frames. A *kernel* frame holds a listing, and an *object* frame the symbols of host code. A
//! *chunk* frame holds some thousands of events and can be decoded alone; the *sieve* frame after it tells a search
//! whether to bother. The last frame is an *index* of the chunks. Without that, as after a crash, the reader finds the
//! chunks by walking the frames.

mod chunk;
mod events;
mod frame;
mod instruction;
mod keys;
mod lookup;
mod reader;
mod recorder;
mod sieve;
mod summary;
#[cfg(test)]
mod tests;
mod wire;
mod x86;

use std::rc::Rc;

pub(super) use instruction::put_effects;
pub(super) use keys::Key;
pub use reader::Trace;
pub use recorder::Recorder;

use super::Launch;
use crate::observe::{Event, GpuInstruction};

/// The version of the format that this release writes. It reads the earlier ones too.
pub const VERSION: u32 = 2;
const MAGIC: &[u8; 8] = b"M2STRACE";
/// The magic, the version, and the core clock in hertz.
const HEADER_BYTES: u64 = 8 + 4 + 8;
/// The file ends with the offset of the index and this.
const END_MAGIC: &[u8; 8] = b"M2SINDEX";

/// An event as it is read back.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its position among all the events of the trace.
    pub number: u64,
    pub event: Event,
    /// The launch that it belongs to. Every warp instruction has one.
    pub launch: Option<Rc<Launch>>,
}

impl Record {
    /// The warp instruction and its launch, if the event is one.
    pub fn instruction(&self) -> Option<(&GpuInstruction, &Launch)> {
        match &self.event {
            Event::GpuInstruction(instruction) => Some((instruction, self.launch.as_deref()?)),
            _ => None,
        }
    }
}
