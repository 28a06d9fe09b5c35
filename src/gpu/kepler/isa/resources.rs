//! The registers that an instruction reads and writes, for scoreboards and traces.

use super::{
    Condition, DataType, Flag, Geometry, Instruction, Lod, Modifier, Opcode, Operand, Predicate, Register, Value, Word,
};

/// Something that one instruction can write and a later one read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Register(Register),
    Predicate(u8),
    ConditionCode,
}

/// A texture instruction takes this many arguments from the registers at `a`, and the rest from those at `b`.
pub const TEXTURE_ARGUMENTS_IN_A: u32 = 4;

impl Geometry {
    /// The number of coordinates, without the layer.
    pub fn coordinates(self) -> u32 {
        match self {
            Geometry::D1 | Geometry::Array1D => 1,
            Geometry::D2 | Geometry::Array2D => 2,
            Geometry::D3 | Geometry::Array3D | Geometry::Cube | Geometry::ArrayCube => 3,
        }
    }

    pub fn is_layered(self) -> bool {
        matches!(self, Geometry::Array1D | Geometry::Array2D | Geometry::Array3D | Geometry::ArrayCube)
    }
}

impl Instruction {
    /// All that it reads, guard included, with wide operands spelled out and without `RZ` and `PT`.
    pub fn reads(&self) -> impl Iterator<Item = Resource> + '_ {
        let guard = predicate(self.guard);
        let every_predicate = (0..7).filter(|_| self.opcode == Opcode::P2r).map(Resource::Predicate);
        let flags = self.reads_condition_code().then_some(Resource::ConditionCode);
        self.resources(false).chain(guard).chain(every_predicate).chain(flags)
    }

    /// All that it may write, in the manner of [`Instruction::reads`].
    pub fn writes(&self) -> impl Iterator<Item = Resource> + '_ {
        let mask = if self.opcode == Opcode::R2p { self.operands[2].integer().unwrap_or(-1) } else { 0 };
        let predicates = (0..7).filter(move |index| mask >> index & 1 != 0).map(Resource::Predicate);
        let flags = (self.has(Flag::SetCc) || mask >> 8 != 0).then_some(Resource::ConditionCode);
        self.resources(true).chain(predicates).chain(flags)
    }

    fn reads_condition_code(&self) -> bool {
        let is_test = |operand: &Operand| matches!(operand.value, Value::Keyword(Modifier::Condition(test)) if test != Condition::True);
        self.has(Flag::Carry)
            || matches!(self.modifier(), Word::Carry | Word::Low | Word::Middle)
            || matches!(self.opcode, Opcode::Cset | Opcode::Csetp)
            || self.operands.iter().any(is_test)
    }

    fn resources(&self, written: bool) -> impl Iterator<Item = Resource> + '_ {
        let slots = self.row().encoding.operands.iter().zip(&self.operands).enumerate();
        slots.filter(move |(_, (slot, _))| slot.written == written).flat_map(|(position, (_, operand))| {
            let (first, count) = match operand.value {
                Value::Register(register) => (register, self.registers_in(position)),
                Value::Constant { index, .. } => (index, 1),
                Value::Address { base, .. } => (base, self.registers_in_address()),
                _ => (Register::ZERO, 0),
            };
            let registers = (first.0..Register::ZERO.0).take(count as usize);
            registers.map(|number| Resource::Register(Register(number))).chain(operand.predicate().and_then(predicate))
        })
    }

    fn registers_in_address(&self) -> u32 {
        if self.has(Flag::Extended) || matches!(self.opcode, Opcode::Suldga | Opcode::Sustga) { 2 } else { 1 }
    }

    /// How many consecutive registers the register operand at `position` stands for.
    pub fn registers_in(&self, position: usize) -> u32 {
        use Opcode::*;
        let of_type = |n| self.nth_modifier::<DataType>(n).bytes().div_ceil(4);
        match (self.opcode, position) {
            (Dset, 0) => 1,
            (Dadd | Dmul | Dfma | Dmnmx | Dset | Dsetp | Dchk, _) => 2,
            (F2f | F2i | I2f | I2i, _) => of_type(position),
            (Ld | St | Ldg | Ldl | Stl | Lds | Sts | Ldslk | Stscul | Ldc | Atom | Red, _) => of_type(0),
            (Suldga, 0) | (Sustga, 2) => of_type(0),
            (Tex | Tld | Tld4 | Txd | Txq | Tmml | Txa, 0) => self.channel_mask().count_ones(),
            (Tex | Tld | Tld4 | Txd | Txq | Tmml | Txa, 1) => self.texture_arguments().min(TEXTURE_ARGUMENTS_IN_A),
            (Tex | Tld | Tld4 | Txd | Tmml, 2) => self.texture_arguments().saturating_sub(TEXTURE_ARGUMENTS_IN_A),
            _ => 1,
        }
    }

    /// The channels that a texture instruction yields. They go to consecutive registers.
    pub fn channel_mask(&self) -> u32 {
        self.operands.last().and_then(Operand::integer).unwrap_or(0) as u32
    }

    /// How many words a texture instruction takes. They come in this order, where they apply: handle, layer,
    /// coordinates, level, offsets, sample, depth reference, gradients.
    fn texture_arguments(&self) -> u32 {
        let has = |flag| u32::from(self.has(flag));
        let geometry: Geometry = self.modifier();
        let (layer, coordinates) = (u32::from(geometry.is_layered()), geometry.coordinates());
        let level = u32::from(!matches!(self.modifier(), Lod::Automatic | Lod::Zero));
        has(Flag::Bindless)
            + match self.opcode {
                Opcode::Txq => 1,
                // Its offsets share the layer's word.
                Opcode::Txd => layer.max(has(Flag::Offset)) + 3 * coordinates,
                _ => {
                    let offsets = has(Flag::Offset) + 2 * has(Flag::PerTexelOffset);
                    layer + coordinates + level + offsets + has(Flag::Multisample) + has(Flag::DepthCompare)
                }
            }
    }
}

fn predicate(predicate: Predicate) -> Option<Resource> {
    (predicate.index != Predicate::TRUE.index).then_some(Resource::Predicate(predicate.index))
}
