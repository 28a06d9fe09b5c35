//! What following the order of atomics needs to know of an instruction, from its text.

use crate::trace::operands::{guard, operands};
use crate::trace::text::mnemonic;

/// An instruction's text.
#[derive(Clone, Copy)]
pub struct Opcode<'a> {
    text: &'a str,
    name: &'a str,
    modifiers: &'a str,
}

impl<'a> Opcode<'a> {
    pub fn of(text: &'a str) -> Self {
        let (name, modifiers) = mnemonic(text).split_once('.').unwrap_or((mnemonic(text), ""));
        Self { text, name, modifiers }
    }

    pub fn is(self, names: &[&str]) -> bool {
        names.contains(&self.name)
    }

    fn has(self, modifiers: &[&str]) -> bool {
        self.modifiers.split('.').any(|modifier| modifiers.contains(&modifier))
    }

    pub fn guard(self) -> Option<u8> {
        guard(self.text)
    }

    /// Whether its operands decide where lanes go next.
    pub fn is_branch(self) -> bool {
        self.is(&["BRA", "BRX", "JMP", "JMX", "CAL", "JCAL", "RET", "BRK", "CONT", "LONGJMP", "EXIT", "KIL"])
    }

    /// Whether its lanes wait for the others of the last `SSY`.
    pub fn synchronises(self) -> bool {
        self.has(&["S"])
    }

    /// The entries that it adds to the divergence stack, as one lane sees that.
    pub fn nesting(self) -> i32 {
        let pushes = self.is(&["SSY", "PBK", "PRET", "PLONGJMP"]) || self.is(&["CAL", "JCAL"]) && !self.has(&["NOINC"]);
        i32::from(pushes) - i32::from(self.synchronises() || self.is(&["BRK", "RET", "LONGJMP"]))
    }

    /// Whether a lane's result comes from other lanes.
    pub fn crosses_lanes(self) -> bool {
        self.is(&["SHFL", "VOTE", "FSWZ"])
    }

    pub fn reads_flags(self) -> bool {
        self.has(&["X", "XLO", "XMED"])
            || self.is(&["CSET", "CSETP"])
            || operands(self.text).any(|it| it.starts_with("CC"))
    }

    pub fn writes_flags(self) -> bool {
        operands(self.text).any(|operand| operand.ends_with(".CC"))
    }

    /// Whether updates of one word by this operation give the same result in any order. Rounding spoils that for floats.
    pub fn commutes(self) -> bool {
        self.is(&["IADD", "IADD32I", "IMNMX", "LOP", "LOP32I", "MOV"])
            || self.is(&["ATOM", "RED"]) && !self.has(&["CAS", "EXCH", "F32", "F64"])
    }
}
