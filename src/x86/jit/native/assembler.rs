//! Collects the machine code of one region.

use iced_x86::{ConditionCode, Encoder, IcedError, Instruction};
use serde::{Deserialize, Serialize};

/// Appends an instruction, given the name of its form and its operands.
macro_rules! put {
    (@build $code:expr) => { Ok(iced_x86::Instruction::with($code)) };
    (@build $code:expr, $a:expr) => { iced_x86::Instruction::with1($code, $a) };
    (@build $code:expr, $a:expr, $b:expr) => { iced_x86::Instruction::with2($code, $a, $b) };
    (@build $code:expr, $a:expr, $b:expr, $c:expr) => { iced_x86::Instruction::with3($code, $a, $b, $c) };
    ($assembler:expr, $code:ident $(, $operand:expr)*) => {{
        let instruction = put!(@build iced_x86::Code::$code $(, $operand)*);
        $assembler.put(instruction)
    }};
}
pub(super) use put;

/// The bytes of the displacement that ends a jump or a call.
pub const DISPLACEMENT: usize = 4;

/// Code is kept apart by how often it runs, so that the host's caches hold only what does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    /// The guest's instructions.
    Hot,
    /// What some branches must do on their way.
    Warm,
    /// The ways back to Rust.
    Cold,
}

/// A place in the code: its offset, and its section in the lowest two bits.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Position(u32);

impl Position {
    /// Where it is, if the sections are put at these offsets.
    pub fn offset(self, starts: [u32; 3]) -> u32 {
        starts[self.0 as usize % 4] + self.0 / 4
    }
}

/// A place to jump to.
#[derive(Clone, Copy)]
pub enum Label {
    Known(Position),
    /// By its number among those whose place is given later.
    Forward(u32),
}

impl From<Position> for Label {
    fn from(position: Position) -> Self {
        Self::Known(position)
    }
}

/// The finished code of a region.
#[derive(Serialize, Deserialize)]
pub struct MachineCode<'a> {
    #[serde(borrow)]
    pub sections: [&'a serde_bytes::Bytes; 3],
    /// The end and the target of each jump.
    pub jumps: Vec<(Position, Position)>,
}

/// How control gets to a label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Jump,
    If(ConditionCode),
    Call,
}

pub struct Assembler {
    encoder: Encoder,
    /// Where code is being appended.
    pub section: Section,
    sections: [Vec<u8>; 3],
    /// Where each forward label is, once that is known.
    labels: Vec<Option<Position>>,
    /// The end of each jump, and its target.
    jumps: Vec<(Position, Label)>,
}

impl Assembler {
    pub fn new() -> Self {
        let (sections, labels, jumps) = Default::default();
        Self { encoder: Encoder::new(64), section: Section::Hot, sections, labels, jumps }
    }

    pub fn clear(&mut self) {
        self.sections.iter_mut().for_each(Vec::clear);
        self.labels.clear();
        self.jumps.clear();
    }

    /// Appends an instruction that is known to have an encoding.
    pub fn put(&mut self, instruction: Result<Instruction, IcedError>) {
        let instruction = instruction.expect("the operands fit the form");
        assert!(self.try_put(&instruction), "{instruction:?} has no encoding");
    }

    /// Appends an instruction if it has an encoding in 64-bit mode, and tells whether it has.
    pub fn try_put(&mut self, instruction: &Instruction) -> bool {
        let code = &mut self.sections[self.section as usize];
        let before = code.len();
        self.encoder.set_buffer(std::mem::take(code));
        let is_encoded = self.encoder.encode(instruction, 0).is_ok();
        *code = self.encoder.take_buffer();
        if !is_encoded {
            code.truncate(before);
        }
        is_encoded
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.sections[self.section as usize].extend_from_slice(bytes);
    }

    /// Pads the code with no-ops up to a multiple of 16 bytes.
    pub fn align(&mut self) {
        const NOPS: [&[u8]; 4] = [&[0x90], &[0x66, 0x90], &[0x0f, 0x1f, 0x40, 0], &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0]];
        let missing = self.sections[self.section as usize].len().wrapping_neg();
        NOPS.iter().filter(|nop| missing & nop.len() != 0).for_each(|nop| self.bytes(nop));
    }

    /// A label whose place is given later.
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label::Forward(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        let Label::Forward(number) = label else { unreachable!("a label is bound once") };
        self.labels[number as usize] = Some(self.here());
    }

    pub fn here(&self) -> Position {
        Position(4 * self.sections[self.section as usize].len() as u32 + self.section as u32)
    }

    /// Returns the end of the instruction. Its displacement always has 32 bits, so that it can be redirected.
    pub fn go(&mut self, transfer: Transfer, target: impl Into<Label>) -> Position {
        match transfer {
            Transfer::Jump => self.bytes(&[0xe9]),
            Transfer::Call => self.bytes(&[0xe8]),
            Transfer::If(condition) => self.bytes(&[0x0f, 0x80 + (condition as u8 - ConditionCode::o as u8)]),
        }
        self.bytes(&[0; DISPLACEMENT]);
        let end = self.here();
        self.jumps.push((end, target.into()));
        end
    }

    pub fn sections(&self) -> &[Vec<u8>; 3] {
        &self.sections
    }

    pub fn finish(&self) -> MachineCode<'_> {
        let place = |label| match label {
            Label::Known(position) => position,
            Label::Forward(number) => self.labels[number as usize].expect("every label is bound"),
        };
        let jumps = self.jumps.iter().map(|&(end, target)| (end, place(target))).collect();
        MachineCode { sections: self.sections.each_ref().map(|section| serde_bytes::Bytes::new(section)), jumps }
    }
}
