//! What x86 instructions, calls, copies and launches read and wrote.

use iced_x86::{InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::{Input, Location, Written, part_of, source_of};
use crate::clock::SimTime;
use crate::observe::*;
use crate::trace::browse::threads::ThreadState;
use crate::trace::operands::{decode_x86, x86_width};
use crate::trace::touch::{self, Span};
use crate::trace::{Launch, Record, text};
use crate::x86;

/// The inputs of a copy, a launch or a call. What leads to the value that is `sought` comes first.
pub fn host_inputs(record: &Record, sought: Option<&Input>) -> Vec<Input> {
    match (&record.event, record.launch.as_deref()) {
        (Event::Fill(fill), _) => Vec::from_iter(copied(fill, sought)),
        (Event::LaunchStart(_), Some(launch)) => arguments(launch, sought),
        (Event::CallAccess(call), _) => {
            let taken = sought.and_then(|sought| match sought.location {
                Location::Taken { bytes, .. } => Some(Input::in_memory(Some(call.space), bytes, sought.value)),
                _ => None,
            });
            let reads = call.accesses.iter().filter(|access| !access.write);
            taken.into_iter().chain(reads.filter_map(|access| read(access, call.space, None, None))).collect()
        }
        _ => Vec::new(),
    }
}

impl Input {
    pub fn in_memory(space: Option<u32>, bytes: Span, value: Option<u128>) -> Self {
        let name = format!("[{:#x}:{}]", bytes.0, (bytes.1 - bytes.0).saturating_add(1));
        Self::new(name, Location::Memory { space, bytes }, value)
    }

    /// The same for bytes that the driver took at `time`, if it did.
    fn taken(space: u32, bytes: Span, value: Option<u128>, time: Option<SimTime>) -> Self {
        let input = Self::in_memory(Some(space), bytes, value);
        Self { location: time.map_or(input.location, |time| Location::Taken { space, bytes, time }), ..input }
    }

    pub fn in_host_register(thread: u32, name: &'static str, bytes: Span, state: &ThreadState) -> Self {
        let value = part_of((0, 15), state.register(name), bytes);
        Self::new(name.into(), Location::HostRegister { thread, name, bytes }, value)
    }
}

fn copied(fill: &Fill, sought: Option<&Input>) -> Option<Input> {
    let to = touch::span(fill.address, fill.bytes)?;
    let (wanted, value) = match sought {
        Some(&Input { location: Location::Memory { bytes, .. }, value, .. }) => (bytes, value),
        _ => (to, None),
    };
    let value = part_of(wanted, value, source_of(wanted, to, to.0)?);
    Some(Input::taken(fill.space, source_of(wanted, to, fill.source?)?, value, fill.staged))
}

fn arguments(launch: &Launch, sought: Option<&Input>) -> Vec<Input> {
    let start = &launch.start;
    let input = |index: usize, argument: &KernelArgument, offset: usize, most: usize| {
        let bytes = &argument.bytes[offset..argument.bytes.len().min(offset.saturating_add(most))];
        let value = (bytes.len() <= 16).then(|| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte)));
        let bytes = touch::span(argument.source?.wrapping_add(offset as u64), bytes.len() as u64)?;
        let input = Input::taken(start.space, bytes, value, start.passed);
        Some(Input { name: format!("argument {} {}", index + 1, input.name), ..input })
    };
    let mut inputs =
        Vec::from_iter(start.arguments.iter().enumerate().filter_map(|(n, it)| input(n, it, 0, usize::MAX)));
    if let Some(&Input { location: Location::Constant { constant, bytes, .. }, .. }) = sought {
        let Some((index, argument)) = launch.argument_at(constant) else { return Vec::new() };
        let first = input(index, argument, usize::from(constant.offset) - argument.offset as usize, bytes as usize);
        inputs.retain(|input| Some(input) != first.as_ref());
        inputs.splice(..0, first);
    }
    inputs
}

/// All of a read, or a `part` of it.
fn read(access: &X86Access, space: u32, part: Option<Span>, object: Option<&ObjectFile>) -> Option<Input> {
    let whole = touch::span(access.address, access.bytes.into())?;
    let bytes = part.unwrap_or(whole);
    let shown = X86Access { address: bytes.0, bytes: (bytes.1 - bytes.0 + 1) as u32, ..*access };
    let input = Input::in_memory(Some(space), bytes, part_of(whole, Some(access.value), bytes));
    Some(Input { name: text::x86_location(&shown, object), ..input })
}

/// Memory comes first, then registers that hold data, then those that make addresses. Where an instruction only moves
/// bytes, its source is narrowed to those that are `sought`.
pub fn x86_inputs(instruction: &X86Instruction, sought: Option<Location>, before: &ThreadState) -> Vec<Input> {
    let (decoded, width) = (decode_x86(instruction), x86_width(instruction));
    let moved =
        sought.filter(|_| is_plain_move(decoded.mnemonic())).and_then(|sought| offsets_in_result(instruction, sought));
    let narrowed = |start: u64, bytes: u64| source_of(moved?, touch::span(0, bytes)?, start);
    let reads = instruction.accesses.iter().filter(|access| !access.write);
    let reads = reads.filter_map(|access| {
        read(access, instruction.space, narrowed(access.address, access.bytes.into()), instruction.object.as_deref())
    });
    let mut inputs = Vec::from_iter(reads);

    let operands = (0..decoded.op_count()).filter(|&operand| decoded.op_kind(operand) == OpKind::Register);
    let operands = Vec::from_iter(operands.map(|operand| decoded.op_register(operand)));
    let mut factory = InstructionInfoFactory::new();
    let is_read = |access| !matches!(access, OpAccess::Write | OpAccess::None | OpAccess::NoMemAccess);
    let info = factory.info(&decoded);
    let addresses = Vec::from_iter(info.used_memory().iter().flat_map(|memory| [memory.base(), memory.index()]));
    let is_incidental = |register: &Register| addresses.contains(register) && !operands.contains(register);
    let used = info.used_registers().iter().filter(|used| is_read(used.access()));
    let mut registers = Vec::from_iter(used.map(|used| used.register()).filter(|register| !register.is_st()));
    registers.sort_by_key(|register| (is_incidental(register), !operands.contains(register)));
    for register in registers {
        let lowest = u64::from(matches!(register, Register::AH | Register::BH | Register::CH | Register::DH));
        let size = register.size() as u64;
        let part = narrowed(lowest, size).filter(|_| operands.contains(&register));
        let (first, last) = part.unwrap_or((lowest, lowest + size.saturating_sub(1)));
        let (lower, upper) = x86::register_names(register, width);
        let halves = [(lower, source_of((first, last), (0, 15), 0)), (upper, source_of((first, last), (16, 31), 0))];
        for (name, bytes) in halves.into_iter().filter_map(|(name, bytes)| name.zip(bytes)) {
            let input = Input::in_host_register(instruction.thread, name, bytes, before);
            let input = Input { is_incidental: is_incidental(&register), ..input };
            inputs.push(if register.is_gpr() { Input { name: text::word(register), ..input } } else { input });
        }
    }
    if decoded.rflags_read() != 0 {
        inputs.push(Input { value: None, ..Input::in_host_register(instruction.thread, "flags", (0, 3), before) });
    }
    inputs.dedup();
    inputs
}

/// Whether byte n of the result is byte n of the source.
fn is_plain_move(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic, Mov | Movzx | Movsx | Movsxd | Push | Pop | Movsb | Movsw | Movsd | Movsq | Movss | Movd | Movq)
        || matches!(mnemonic, Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu | Movntdq | Movntps | Lddqu)
        || matches!(mnemonic, Vmovaps | Vmovups | Vmovapd | Vmovupd | Vmovdqa | Vmovdqu | Vmovntdq | Vmovd | Vmovq)
}

/// Which bytes of an instruction's result are sought.
fn offsets_in_result(instruction: &X86Instruction, sought: Location) -> Option<Span> {
    match sought {
        Location::Memory { bytes, .. } => instruction
            .accesses
            .iter()
            .filter(|it| it.write)
            .find_map(|access| source_of(bytes, touch::span(access.address, access.bytes.into())?, 0)),
        Location::HostRegister { name: "rsp" | "esp", .. } => None,
        Location::HostRegister { name, bytes, .. } if name.starts_with("ymm") => Some((bytes.0 + 16, bytes.1 + 16)),
        Location::HostRegister { bytes, .. } => Some(bytes),
        _ => None,
    }
}

/// What an event other than a warp instruction wrote to a location.
pub fn written(event: &Event, location: Location) -> Option<Written> {
    let accessed = |write: bool, sought: Span| {
        let mut accesses = touch::host_accesses(event).iter().rev().filter(|access| access.write == write);
        accesses.find_map(|it| Written::of(touch::span(it.address, it.bytes.into())?, Some(it.value), sought))
    };
    match (event, location) {
        (_, Location::Memory { space: Some(space), .. }) if touch::space_of(event) != Some(space) => None,
        (Event::Fill(fill), Location::Memory { bytes, .. }) => {
            Written::of(touch::span(fill.address, fill.bytes)?, None, bytes)
        }
        (_, Location::Memory { bytes, .. }) => accessed(true, bytes),
        (Event::CallAccess(call), Location::Taken { space, bytes, time })
            if (call.space, call.time) == (space, time) =>
        {
            accessed(false, bytes)
        }
        (Event::X86Instruction(instruction), Location::HostRegister { name, bytes, .. }) => {
            if touch::result_of_call(instruction) == Some(name) {
                return Some(Written::default());
            }
            let (_, value) = instruction.registers.iter().find(|(written, _)| written == name)?;
            Written::of((0, 15), Some(*value), bytes)
        }
        _ => None,
    }
}
