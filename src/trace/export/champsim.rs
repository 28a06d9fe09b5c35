//! ChampSim's instruction trace: a 64-byte record for each x86 instruction of one thread.
//!
//! ChampSim tells the kind of a branch from the registers that it reads and writes, so branches follow its patterns.

use std::io::Write;

use iced_x86::{FlowControl, InstructionInfoFactory, OpAccess, Register};

use crate::observe::{Event, X86Instruction};
use crate::trace::{Filter, Trace, TraceError, decode_x86};

const STACK_POINTER: u8 = 6;
const FLAGS: u8 = 25;
const INSTRUCTION_POINTER: u8 = 26;
/// Stands for the memory operand of an indirect branch that reads no ordinary register.
const BRANCH_TARGET: u8 = 27;

/// Exports the first thread that `filter` accepts.
pub fn write(trace: &Trace, filter: &Filter, output: &mut dyn Write) -> Result<(), TraceError> {
    let mut factory = InstructionInfoFactory::new();
    // Whether a branch was taken shows only in the address that follows it.
    let mut previous: Option<X86Instruction> = None;
    for record in trace.records(filter) {
        let Event::X86Instruction(instruction) = record?.event else { continue };
        match &previous {
            Some(previous) if previous.thread != instruction.thread => continue,
            Some(previous) => output.write_all(&encode(previous, Some(instruction.address), &mut factory))?,
            None => {}
        }
        previous = Some(instruction);
    }
    let last = previous.ok_or_else(|| trace.lacks("x86 instructions that match; record with --trace-kinds x86"))?;
    Ok(output.write_all(&encode(&last, None, &mut factory))?)
}

pub(super) fn encode(executed: &X86Instruction, next: Option<u64>, factory: &mut InstructionInfoFactory) -> [u8; 64] {
    let instruction = decode_x86(executed);
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    for used in factory.info(&instruction).used_registers() {
        use OpAccess::*;
        let (is_read, is_written) =
            (!matches!(used.access(), Write | CondWrite), !matches!(used.access(), Read | CondRead));
        for (list, applies) in [(&mut reads, is_read), (&mut writes, is_written)] {
            list.extend(number(used.register()).filter(|number| applies && !list.contains(number)));
        }
    }
    reads.extend((instruction.rflags_read() != 0).then_some(FLAGS));
    writes.extend((instruction.rflags_modified() != 0).then_some(FLAGS));

    // System calls count as calls there, but are no branch to a predictor.
    let flow = if instruction.op_count() == 0 && instruction.flow_control() == FlowControl::Call {
        FlowControl::Next
    } else {
        instruction.flow_control()
    };
    let branch = branch_registers(flow, &reads);
    let fell_through = flow == FlowControl::ConditionalBranch && next.is_none_or(|next| next == instruction.next_ip());

    let mut record = [0; 64];
    record[..8].copy_from_slice(&executed.address.to_le_bytes());
    (record[8], record[9]) = (u8::from(branch.is_some()), u8::from(branch.is_some() && !fell_through));
    let (writes, reads) = branch.unwrap_or((writes, reads));
    let addresses = |write: bool| {
        executed
            .accesses
            .iter()
            .filter(move |access| access.write == write)
            .flat_map(|access| access.address.to_le_bytes())
    };
    let mut fill = |range: std::ops::Range<usize>, bytes: Vec<u8>| {
        record[range].iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte)
    };
    fill(10..12, writes);
    fill(12..16, reads);
    fill(16..32, addresses(true).collect());
    fill(32..64, addresses(false).collect());
    record
}

/// The registers that a branch must write and read for ChampSim to know its kind.
fn branch_registers(flow: FlowControl, reads: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut ordinary: Vec<_> =
        reads.iter().copied().filter(|number| ![STACK_POINTER, FLAGS].contains(number)).collect();
    let condition = if reads.contains(&FLAGS) { vec![FLAGS] } else { ordinary.clone() };
    if ordinary.is_empty() {
        ordinary.push(BRANCH_TARGET);
    }
    let (jump, call) = (vec![INSTRUCTION_POINTER], vec![INSTRUCTION_POINTER, STACK_POINTER]);
    match flow {
        FlowControl::UnconditionalBranch => Some((jump.clone(), jump)),
        FlowControl::IndirectBranch => Some((jump, ordinary)),
        FlowControl::ConditionalBranch => Some((jump.clone(), [jump, condition].concat())),
        FlowControl::Call => Some((call.clone(), call)),
        FlowControl::IndirectCall => Some((call.clone(), [call, ordinary].concat())),
        FlowControl::Return => Some((call, vec![STACK_POINTER])),
        _ => None,
    }
}

/// ChampSim's number for a register. Any will do for an ordinary one, bar zero and the special three.
fn number(register: Register) -> Option<u8> {
    let whole = register.full_register();
    let first = match whole {
        Register::RSP => return Some(STACK_POINTER),
        _ if whole.is_gpr() => 32,
        _ if whole.is_vector_register() => 64,
        _ if whole.is_st() || whole.is_mm() => 96,
        _ => return None,
    };
    Some(first + whole.number() as u8)
}
