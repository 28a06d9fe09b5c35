//! Turns a block of x86 code into micro-operations, once, so that the pipeline never looks at an instruction.
//!
//! | file | job |
//! | --- | --- |
//! | `table` | each instruction's ports and latency, from a data file |
//! | `operands` | the registers, flags and memory that it uses |
//! | `crack` | its micro-operations, from those two |
//! | `block` | what the pipeline knows of a block |
//!
//! This file does what spans several instructions: macro-fusion, the stack engine, the choice of ports and the decoders'
//! limits.

mod block;
mod crack;
mod operands;
mod table;
mod uop;

use iced_x86::{Code, ConditionCode, EncodingKind, Instruction, InstructionInfoFactory, OpKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use block::{BranchKind, CountedUop, DecodedBlock, Ending, Line, Prefix};
pub use table::{Table, TableError};
pub use uop::{Kind, Ports, Rare, Register, Repeat, Uop};

use self::crack::Cracker;
use self::operands::{Operands, STACK_POINTER};
use self::table::{Form, Traits};
use super::counts::{Cause, Class, Count};
use crate::config::{Config, CpuCore};
use crate::x86::{Block, Exit};

pub struct Decoder {
    table: Table,
    settings: CpuCore,
    /// The row of each form that has been met.
    rows: FxHashMap<(Code, Form), usize>,
    info: InstructionInfoFactory,
}

impl Decoder {
    pub fn new(config: &Config) -> Result<Self, TableError> {
        let settings = config.cpu_core.clone();
        let table = Table::new(&settings.instructions, &settings.overrides)?;
        Ok(Self { table, settings, rows: FxHashMap::default(), info: InstructionInfoFactory::new() })
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn decode(&mut self, block: &Block) -> DecodedBlock {
        let instructions: Vec<_> = block.decode().collect();
        let (mut uops, mut prefixes) = (Vec::<Uop>::new(), Vec::new());
        let (mut prefix, mut decoders) = (Prefix::default(), Decoders::default());
        let (mut is_fused, mut stack_has_moved) = (false, false);
        for (position, instruction) in instructions.iter().enumerate() {
            let operands = Operands::new(instruction, self.info.info(instruction));
            let form = operands.form;
            let find = || self.table.find(instruction.mnemonic(), form);
            let row = self.table.row(*self.rows.entry((instruction.code(), form)).or_insert_with(find));
            let first_probe = prefix.probes as usize;
            prefix.probes += operands.probes as u16;
            prefix.bytes += instruction.len() as u16;

            // The front end sums what pushes and pops do to `rsp`, and adds that to it when something else needs it.
            if stack_has_moved && names_stack_pointer(instruction) && self.settings.move_elimination {
                uops.push(Uop::new(Kind::Compute, self.table.integer, 1).with(&[STACK_POINTER], &[STACK_POINTER]));
                stack_has_moved = false;
            }
            stack_has_moved |= operands::uses_stack_engine(instruction);

            if !is_fused {
                let (table, settings) = (&self.table, &self.settings);
                uops.extend(Cracker { instruction, operands, row, table, settings, first_probe, uops: vec![] }.crack());
                is_fused = settings.macro_fusion
                    && row.traits.contains(Traits::FUSES)
                    && instructions.get(position + 1).is_some_and(|next| can_fuse(instruction, form, next));
                if let Some(last) = uops.last_mut().filter(|_| is_fused) {
                    is_fused = last.kind == Kind::Compute && last.results.contains(&Register::FLAGS);
                    last.ports = if is_fused { table.branch } else { last.ports };
                }
            }
            let own = &mut uops[prefix.uops as usize..];
            let first_byte = (block.address_of(position) - block.start) as u16;
            own.iter_mut().for_each(|uop| (uop.instruction, uop.first_byte) = (position as u8, first_byte));
            count(&mut prefix, instruction, class(instruction, form, own, !row.uops.is_empty()), own);
            prefix.decoding = decoders.add(instruction, own, &self.settings);
            prefix.uops = uops.len() as u16;
            prefixes.push(prefix);
        }
        spare_busiest_ports(&mut uops, self.settings.width);
        let decided_by = if is_fused { Register::FLAGS } else { Register::COMPUTED };
        DecodedBlock::new(&instructions, uops, prefixes, ending(block, decided_by, &self.settings))
    }
}

/// A real core gives a micro-operation the least busy of its ports. So if some ports limit a block's speed, what can go
/// elsewhere is kept off them.
fn spare_busiest_ports(uops: &mut [Uop], width: u32) {
    let mut demands = SmallVec::<[(Ports, u32); 8]>::new();
    for uop in uops.iter().filter(|uop| uop.kind == Kind::Compute) {
        match demands.iter_mut().find(|(ports, _)| *ports == uop.ports) {
            Some((_, count)) => *count += 1,
            None => demands.push((uop.ports, 1)),
        }
    }
    let cycles_on = |set: Ports| {
        let confined = demands.iter().filter(|(ports, _)| ports.without(set) == Ports::NONE);
        f64::from(confined.map(|(_, count)| count).sum::<u32>()) / f64::from(set.count())
    };
    let renaming = uops.iter().map(|uop| f64::from(uop.slots)).sum::<f64>() / f64::from(width);
    let limits = demands.iter().map(|&(set, _)| (set, cycles_on(set))).filter(|&(_, cycles)| cycles > renaming);
    let Some((busiest, _)) = limits.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    for uop in uops.iter_mut().filter(|uop| uop.kind == Kind::Compute && uop.ports.without(busiest) != Ports::NONE) {
        uop.ports = uop.ports.without(busiest);
    }
}

fn names_stack_pointer(instruction: &Instruction) -> bool {
    let named = (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    named.chain([instruction.memory_base()]).any(|register| operands::renamed(register) == Some(STACK_POINTER))
}

/// Whether an instruction that can fuse with some branches does so with the one that follows it.
fn can_fuse(first: &Instruction, form: Form, branch: &Instruction) -> bool {
    use ConditionCode::*;
    use iced_x86::Mnemonic::{And, Dec, Inc, Test};
    let suits = match (first.mnemonic(), branch.condition_code()) {
        (Test | And, _) => true,
        (_, o | no | s | ns | p | np) | (Inc | Dec, b | ae | be | a) => false,
        _ => true,
    };
    let is_too_long = form.contains(Form::MEMORY | Form::IMM) || first.is_ip_rel_memory_operand();
    branch.is_jcc_short_or_near() && suits && !is_too_long && !form.contains(Form::STORE)
}

fn count(prefix: &mut Prefix, instruction: &Instruction, class: Class, uops: &[Uop]) {
    let slots = uops.iter().map(|uop| usize::from(uop.slots)).sum();
    let unfused = |uop: &Uop| match uop.kind {
        Kind::Store | Kind::Rare(Rare::StreamingStore) => 2,
        _ => usize::from(uop.slots > 0 || uop.ports != Ports::NONE),
    };
    for (count, more) in [
        (Count::Instructions, 1),
        (Count::TimedInstructions, 1),
        (Count::MicroOps, uops.iter().map(unfused).sum()),
        (Count::ConditionalBranches, (instruction.flow_control() == iced_x86::FlowControl::ConditionalBranch).into()),
        (Count::Mix(class), 1),
        (Count::Slots(Cause::Base), slots),
    ] {
        prefix.counts.add(count, more);
    }
}

fn class(instruction: &Instruction, form: Form, uops: &[Uop], computes: bool) -> Class {
    use iced_x86::CpuidFeature::{FPU, FPU287, FPU387};
    use iced_x86::FlowControl::{Interrupt, Next};
    use iced_x86::MemorySize::{Float32, Float64};
    use iced_x86::Mnemonic::{Endbr32, Endbr64, Nop, Reservednop, Syscall};
    let is_special =
        |uop: &Uop| matches!(uop.kind, Kind::Rare(Rare::Serialize | Rare::Fence | Rare::Prefetch | Rare::Flush));
    let is_x87 = instruction.cpuid_features().iter().any(|feature| matches!(feature, FPU | FPU287 | FPU387));
    let is_scalar = matches!(instruction.code().op_code().memory_size(), Float32 | Float64);
    match (instruction.mnemonic(), instruction.flow_control()) {
        (Nop | Reservednop | Endbr32 | Endbr64 | Syscall, _) | (_, Interrupt) => Class::Other,
        (_, flow) if flow != Next => Class::Branch,
        _ if form.contains(Form::STRING) || uops.iter().any(is_special) => Class::Other,
        _ if !computes && uops.iter().all(|uop| uop.kind != Kind::Load) => Class::Store,
        _ if !computes => Class::Load,
        _ if is_x87 || is_scalar => Class::Float,
        _ if form.intersects(Form::MMX | Form::XMM | Form::YMM) => Class::Vector,
        _ => Class::Integer,
    }
}

/// What it costs to bring a block through the decoders, which the micro-operation cache otherwise spares.
#[derive(Default)]
struct Decoders {
    bytes: u32,
    slots: u32,
    /// Only the first decoder takes an instruction with several micro-operations.
    complex: u32,
    stalls: u32,
}

impl Decoders {
    /// Adds an instruction, and returns the slots of time that all so far take.
    fn add(&mut self, instruction: &Instruction, uops: &[Uop], settings: &CpuCore) -> u32 {
        let slots: u32 = uops.iter().map(|uop| u32::from(uop.slots)).sum();
        // A prefix that shortens the immediate misleads the logic that finds where instructions end.
        let changes_length = instruction.encoding() == EncodingKind::Legacy
            && instruction.op_kinds().any(|kind| kind == OpKind::Immediate16)
            && !matches!(instruction.mnemonic(), iced_x86::Mnemonic::Mov | iced_x86::Mnemonic::Ret);
        self.bytes += instruction.len() as u32;
        self.slots += slots;
        self.complex += u32::from(slots > 1);
        self.stalls += u32::from(changes_length) * settings.length_prefix_stall;
        let fetching = (self.bytes * settings.width).div_ceil(settings.fetch_bytes);
        fetching.max(self.slots).max(self.complex * settings.width) + self.stalls * settings.width
    }
}

fn ending(block: &Block, decided_by: Register, settings: &CpuCore) -> Option<Ending> {
    let (kind, target) = match block.exit {
        Exit::Branch(target) => (BranchKind::Conditional, target),
        Exit::Jump(target) => (BranchKind::Jump, target),
        Exit::Call(target) => (BranchKind::Call, target),
        Exit::IndirectJump | Exit::IndirectInNewMode => (BranchKind::IndirectJump, 0),
        Exit::IndirectCall => (BranchKind::IndirectCall, 0),
        Exit::Return => (BranchKind::Return, 0),
        Exit::Next | Exit::NextInNewMode | Exit::Stop(_) => return None,
    };
    let address = block.address_of(block.instructions.len() - 1);
    // A micro-operation is taken to have four bytes of code.
    let closes_small_loop = address.wrapping_sub(target) < 4 * u64::from(settings.uop_queue);
    Some(Ending { kind, address, target, next: block.end, decided_by, closes_small_loop })
}
