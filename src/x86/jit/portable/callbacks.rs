//! The Rust functions that compiled code calls.

use std::ptr;

use super::Frame;
use crate::x86::flags::Flags;
use crate::x86::interpret::{self, Effect, Memory};
use crate::x86::ir::{Op, Special};

/// Each takes the frame first. The function of the same name says what else it takes and returns.
#[derive(Clone, Copy)]
pub enum Callback {
    LookUp,
    TryOp,
    TryRepeat,
    TryX87Op,
    Meets,
    ReadFlags,
    UpdateFlags,
}

impl Callback {
    pub const COUNT: usize = Self::UpdateFlags as usize + 1;

    /// In the order of the variants.
    pub fn addresses() -> [*const (); Self::COUNT] {
        [look_up as _, try_op as _, try_repeat as _, try_x87_op as _, meets as _, read_flags as _, update_flags as _]
    }
}

/// The code that serves an address whose slot in the jump table is empty or taken by another, or null.
extern "C" fn look_up(frame: &Frame, address: u64) -> *const u8 {
    // SAFETY: `run` has just set the pointer, and the map does not change while it runs.
    let entries = unsafe { &*frame.entries };
    entries.get(&address).map_or(ptr::null(), |&offset| frame.code_base.wrapping_add(offset as usize))
}

/// Executes one operation. If that fails, the interpreter must run its instruction again.
extern "C" fn try_op(frame: &mut Frame, op: &Op) -> bool {
    let (cpu, space) = frame.cpu_and_space();
    interpret::execute_uncommon(op, cpu, &mut Memory::new(space, None)) == Ok(Effect::Plain)
}

extern "C" fn try_repeat(frame: &mut Frame, op: &Op) -> bool {
    let Op::Special(Special::Repeat(op)) = op else { unreachable!("{op:?} does not repeat") };
    let (cpu, space) = frame.cpu_and_space();
    interpret::repeat(*op, cpu, &mut Memory::new(space, None)).is_ok() && !space.has_stale_code()
}

extern "C" fn try_x87_op(frame: &mut Frame, op: &Op) -> bool {
    let Op::X87(op) = op else { unreachable!("{op:?} is not x87's") };
    op.execute(&mut frame.cpu).is_ok()
}

extern "C" fn meets(frame: &Frame, op: &Op) -> bool {
    let Op::Condition { condition, .. } = op else { unreachable!("{op:?} is no condition") };
    frame.cpu.flags.meets(*condition)
}

extern "C" fn read_flags(frame: &Frame) -> u32 {
    frame.cpu.flags.flags(Flags::ARITHMETIC).bits()
}

extern "C" fn update_flags(frame: &mut Frame) {
    frame.cpu.flags.update(frame.later_flags);
}
