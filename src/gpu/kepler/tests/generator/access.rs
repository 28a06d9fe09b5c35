//! The accesses of a random kernel: every space, size and pattern of addresses.

use super::{ARRAY, Generator};

/// Each leaves an index below 640 in R2.
const INDICES: &[&str] = &[
    "MOV R2, R0",
    "MOV R2, R0",
    "IADD R2, R0, R5",
    "MOV R2, R5",
    "LOP32I.AND R2, #, 0x3f",
    "LOP32I.AND R2, R0, 0xf",
    "LOP32I.XOR R2, R0, 0x5",
    "SHR.U32 R2, R0, 0x3",
    "IMAD R2, R0, 0x3, RZ",
    "IMAD R2, R0, R5, RZ",
    "IADD32I R2, -R0, 0x7f",
    "IADD32I R2, R0, -0x1; IMNMX R2, R2, RZ, !PT",
    "S2R R3, SR_TID.Y; S2R R2, SR_TID.X; IMAD R2, R3, c[0x0][0x140], R2",
    "S2R R3, SR_TID.Y; S2R R2, SR_TID.X; IMAD R2, R2, 0x4, R3",
];

/// The suffix of an access, and the logarithm of its size.
const SIZES: [(&str, u32); 9] =
    [("", 2), ("", 2), ("", 2), (".64", 3), (".128", 4), (".U8", 0), (".S8", 0), (".U16", 1), (".S16", 1)];

/// Other ways to read a word of global memory.
const GLOBAL_READS: &[&str] = &[
    "ATOM.E.ADD %, [R2], R0",
    "ATOM.E.MAX.S32 %, [R2], #",
    "ATOM.E.EXCH %, [R2], #",
    "ATOM.E.CAS %, [R2], R8, R9",
    "RED.E.ADD [R2], #",
    "RED.E.ADD.F32.FTZ.RN [R2], #",
    "LDG.E.T %, [R2]",
    "LD.E.CV %, [R2]",
];

impl Generator {
    pub(super) fn access(&mut self) {
        let (guard, index, (size, shift)) = (self.guard(), self.pick(INDICES), self.pick(&SIZES));
        self.add_filled("", index);
        let stores_in_six = self.pick(&[0, 0, 0, 1, 6, 6]);
        let in_shared = format!("SHL R2, R2, {shift:#x}; LOP32I.AND R2, R2, 0x1ff");
        let in_stack = format!("LOP32I.AND R2, R2, 0x7; ISCADD R2, R2, R1, {shift:#x}");
        let (space, address) = match self.below(24) {
            0..=8 => {
                // One array begins just below a multiple of 2^32.
                let low = self.pick(&[0xffff_c800_u32, 0xffff_d000, 0xffff_ff80]);
                let high = format!("IMAD.HI.X R3, R2, {:#x}, RZ", 1 << shift);
                self.add(&guard, &format!("MOV32I R4, {low:#x}; ISCADD R4.CC, R2, R4, {shift:#x}; {high}; MOV R2, R4"));
                (".E", "NOP".into())
            }
            9 | 10 => ("", format!("MOV32I R4, {:#x}; ISCADD R2, R2, R4, {shift:#x}", ARRAY.start + 0x100)),
            11..=15 => ("S", in_shared),
            16 => (".E", format!("{in_shared}; LOP.OR R2, R2, c[0x0][0x20]; MOV R3, RZ")),
            17..=19 => ("L", in_stack),
            20 => ("", format!("{in_stack}; LOP.OR R2, R2, c[0x0][0x24]")),
            21 => return self.add_under_lock(),
            _ => {
                self.add("", &format!("SHL R2, R2, {shift:#x}"));
                let size = if shift == 4 { ".64" } else { size };
                let (bank, data) = (self.pick(&[0, 3]), self.register(1 << shift.saturating_sub(2)));
                return self.add(&guard, &format!("LDC{size} {data}, c[{bank:#x}][R2+0x10]"));
            }
        };
        self.add("", &address);
        // Several in a row mostly lie side by side.
        for _ in 0..self.pick(&[1, 1, 2, 2, 4, 7]) {
            let data = self.register(1 << shift.saturating_sub(2));
            // Now and then an access goes wrong.
            let offset = if self.below(800) == 0 { self.pick(&[0x1, 0x8000]) } else { self.below(4) << shift };
            let text = match self.below(6) < stores_in_six {
                true => format!("ST{space}{} [R2+{offset:#x}], {data}", size.replace(".S", ".U")),
                false if address == "NOP" && shift == 2 && self.below(3) == 0 => self.pick(GLOBAL_READS).into(),
                false => format!("LD{space}{size} {data}, [R2+{offset:#x}]"),
            };
            self.add_filled(&guard, &text.replace("+0x0]", "]"));
        }
    }

    /// An atomic addition to the word of shared memory whose index is in R2.
    fn add_under_lock(&mut self) {
        let (retry, done) = (self.label(), self.label());
        self.add("", &format!("SHL R2, R2, 0x2; LOP32I.AND R2, R2, 0xff; SSY {done}; {retry}:"));
        self.add_filled("", "LDSLK P6, R3, [R2]");
        self.add_filled("@P6 ", "IADD R3, R3, #; STSCUL P6, [R2], R3");
        self.add("", &format!("@!P6 BRA {retry}; NOP.S; {done}:"));
    }
}
