//! Where the guest's general registers are while compiled code runs.
//!
//! `rax` to `rdi` are the host's own, since instructions use them without naming them. The exception is `rsp`: the
//! host's points at the [frame](super::frame), and the guest's is in [`STACK`]. Three more are taken, which leaves four
//! host registers for the guest's `r8` to `r15`. The other four stay in the frame.

use iced_x86::Register;
use serde::{Deserialize, Serialize};

use crate::x86::ir::Slot;

/// The guest's `rsp`.
pub const STACK: Register = Register::R8;
/// The instructions that may still run, shifted left by [`BUDGET_SHIFT`]. The bits below tell `bextr` where in an
/// address the page number is.
pub const BUDGET: Register = Register::R9;
pub const BUDGET_SHIFT: u32 = 16;
/// Scratch registers. `A` holds addresses, and the target of an indirect jump. Nothing stays in `B` for long.
pub const A: Register = Register::R10;
pub const B: Register = Register::R11;
/// The host registers that take turns.
pub const SHARED: [Register; 4] = [Register::R12, Register::R13, Register::R14, Register::R15];

/// Which guest register each of [`SHARED`] holds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Homes(pub [Slot; SHARED.len()]);

impl Homes {
    /// Between regions, and outside loops. Compilers keep their longest-lived values in these.
    pub const USUAL: Self = Self([Slot(12), Slot(13), Slot(14), Slot(15)]);
    /// The guest registers that compete for a place.
    pub const CANDIDATES: std::ops::Range<u8> = 8..16;

    /// The host register that holds a slot, unless the frame does.
    pub fn of(self, slot: Slot) -> Option<Register> {
        match slot {
            Slot::RSP => Some(STACK),
            Slot(number @ 0..8) => Some(Register::RAX + u32::from(number)),
            _ => self.0.iter().position(|&held| held == slot).map(|position| SHARED[position]),
        }
    }
}

/// The low `bytes` of a 64-bit register.
pub fn low(register: Register, bytes: usize) -> Register {
    let number = register.number() as u32;
    match bytes {
        1 if number < 4 => Register::AL + number,
        1 => Register::SPL + (number - 4),
        2 => Register::AX + number,
        4 => Register::EAX + number,
        _ => register,
    }
}

pub fn low32(register: Register) -> Register {
    low(register, 4)
}
