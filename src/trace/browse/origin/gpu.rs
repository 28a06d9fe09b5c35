//! What one lane of a warp instruction read and wrote.

use super::{Input, Location, Written, low_bytes};
use crate::observe::*;
use crate::trace::browse::warps::WarpState;
use crate::trace::operands::{guard, operands, predicates_read};
use crate::trace::text::{self, mnemonic};
use crate::trace::touch::{self, Span};
use crate::trace::{Launch, each_lane};

/// Those that make its result come first. `sought` is what the user has followed here, and `before` the warp's state.
pub fn warp_inputs(
    (instruction, launch): (&GpuInstruction, &Launch),
    lane: usize,
    sought: Option<Location>,
    before: &WarpState,
) -> Vec<Input> {
    let (Some(effects), Some(listed)) = (&instruction.effects, launch.start.kernel.at(instruction.pc)) else {
        return Vec::new();
    };
    let (warp, mut inputs) = (instruction.warp, Vec::new());
    if instruction.executed >> lane & 1 != 0 {
        let (mut registers, code) = (listed.reads.clone(), mnemonic(&listed.text));
        let mut data_words = if effects.accesses.is_empty() { registers.len() } else { 0 };
        for access in effects.accesses.iter().filter(|access| access.mask >> lane & 1 != 0) {
            if access.operation != MemoryOperation::Store && !code.starts_with("STSCUL") {
                inputs.extend(loaded(access, &effects.registers, (warp, lane), launch, sought));
            }
            if access.operation != MemoryOperation::Load {
                data_words = lead_with_data(&mut registers, access, effects, access.addresses[lane], sought);
            }
        }
        let texels = effects.texels.iter().filter(|access| access.mask >> lane & 1 != 0);
        inputs.extend(texels.filter_map(|access| loaded(access, &[], (warp, lane), launch, None)));
        for (index, register) in registers.into_iter().enumerate() {
            let shuffled = (index == 0 && code.starts_with("SHFL")).then(|| source_lane(&listed.text, lane, before));
            let input = Input::of_register(warp, shuffled.flatten().unwrap_or(lane), register, before);
            inputs.push(Input { is_incidental: index >= data_words, ..input });
        }
        inputs.extend(
            launch.constants(instruction.pc).map(|(constant, value)| Input {
                value: Some(value.into()),
                ..Input::of_constant(constant, 4, launch)
            }),
        );
        let predicates = predicates_read(&listed.text, effects).into_iter();
        inputs.extend(predicates.map(|predicate| Input::of_predicate(warp, lane, predicate)));
    }
    // For a branch, or a lane that is held back, the guard is what matters.
    let guard = guard(&listed.text).map(|guard| Input::of_predicate(warp, lane, guard));
    let is_incidental =
        instruction.executed >> lane & 1 != 0 && !(effects.registers.is_empty() && effects.accesses.is_empty());
    inputs.extend(guard.map(|guard| Input { is_incidental, ..guard }));
    inputs.dedup();
    inputs
}

impl Input {
    pub fn of_register(warp: WarpId, lane: usize, register: u8, state: &WarpState) -> Self {
        let value = state.registers.get(&register).and_then(|lanes| lanes[lane]).map(u128::from);
        Self::new(text::register_name(register), Location::Register { warp, lane, register }, value)
    }

    pub fn of_predicate(warp: WarpId, lane: usize, predicate: u8) -> Self {
        Self::new(format!("P{predicate}"), Location::Predicate { warp, lane, predicate }, None)
    }

    fn of_constant(constant: Constant, bytes: u64, launch: &Launch) -> Self {
        let location = match launch.address_of(constant).and_then(|address| touch::span(address, bytes)) {
            Some(bytes) => Location::Memory { space: Some(launch.start.space), bytes },
            None => Location::Constant { launch: launch.start.launch, constant, bytes },
        };
        let meaning = text::constant_meaning(constant, launch).map(|meaning| format!(" ({meaning})"));
        Self::new(text::constant_name(constant) + &meaning.unwrap_or_default(), location, None)
    }

    /// Bytes of one of a kernel's memory spaces.
    pub fn in_space(space: MemorySpace, bytes: Span, (warp, lane): (WarpId, usize), launch: &Launch) -> Option<Self> {
        let count = bytes.1 - bytes.0 + 1;
        let location = match space {
            MemorySpace::Global => Location::Memory { space: Some(launch.start.space), bytes },
            MemorySpace::Shared => Location::Shared { warp, bytes },
            MemorySpace::Local => Location::Local { warp, lane, bytes },
            MemorySpace::Constant => return Some(Self::of_constant(touch::constant_at(bytes.0)?, count, launch)),
        };
        Some(Self::new(format!("{} [{:#x}:{count}]", text::word(space), bytes.0), location, None))
    }
}

/// What a lane loaded into `results`, or the word of it that went to the register that is sought.
fn loaded(
    access: &MemoryAccess,
    results: &[RegisterValue],
    (warp, lane): (WarpId, usize),
    launch: &Launch,
    sought: Option<Location>,
) -> Option<Input> {
    let (mut address, mut bytes, mut results) = (access.addresses[lane], u64::from(access.bytes), results);
    if let Some(Location::Register { register, .. }) = sought
        && let Some(word) =
            results.iter().position(|result| result.register == register).filter(|_| is_whole(access, results))
    {
        (address, bytes, results) = (address.wrapping_add(4 * word as u64), bytes.min(4), &results[word..=word]);
    }
    let value =
        (results.len() as u64 == bytes.div_ceil(4)).then(|| joined(results, lane) & low_bytes(bytes.saturating_sub(1)));
    Some(Input { value, ..Input::in_space(access.space, touch::span(address, bytes)?, (warp, lane), launch)? })
}

/// Whether there is a register for each word of an access. `RZ` is in no list.
fn is_whole(access: &MemoryAccess, registers: &[RegisterValue]) -> bool {
    registers.len() == usize::from(access.bytes).div_ceil(4)
}

/// A lane's words as one number, the first lowest.
fn joined(words: &[RegisterValue], lane: usize) -> u128 {
    words.iter().rev().fold(0, |value, word| value << 32 | u128::from(word.lanes[lane]))
}

/// Moves the data of a store or an atomic before its address, with the word that is sought first. Returns how many
/// registers the data has.
fn lead_with_data(
    reads: &mut Vec<u8>,
    access: &MemoryAccess,
    effects: &Effects,
    address: u64,
    sought: Option<Location>,
) -> usize {
    let words = match access.operation {
        MemoryOperation::Store => effects.stored.iter().filter(|word| word.register != u8::MAX).count(),
        _ => usize::from(access.bytes).div_ceil(4),
    };
    let mut data = reads.split_off(reads.len().saturating_sub(words));
    if let Some(Location::Memory { bytes, .. } | Location::Shared { bytes, .. } | Location::Local { bytes, .. }) =
        sought
    {
        let word = (bytes.0.saturating_sub(address) / 4).min(data.len() as u64);
        data.rotate_left(word as usize);
    }
    reads.splice(..0, data.iter().copied());
    data.len()
}

/// The lane from which a shuffle gives `lane` its value.
fn source_lane(text: &str, lane: usize, before: &WarpState) -> Option<usize> {
    let value = |operand: &str| match operand.strip_prefix('R') {
        Some("Z") => Some(0),
        Some(number) => before.registers.get(&number.parse().ok()?)?[lane],
        None => u32::from_str_radix(operand.strip_prefix("0x")?, 16).ok(),
    };
    let mut controls = operands(text).skip(3).map(value);
    let (index, limits, own) = ((controls.next()?? & 31) as i32, controls.next()?? as i32, lane as i32);
    let segment = limits >> 8 & 31;
    let (start, limit) = (own & segment, own & segment | limits & 31 & !segment);
    let (source, is_upward) = match mnemonic(text).split('.').nth(1)? {
        "UP" => (own - index, true),
        "DOWN" => (own + index, false),
        "BFLY" => (own ^ index, false),
        _ => (start | index & !segment, false),
    };
    Some(if is_upward && source >= limit || !is_upward && source <= limit { source as usize } else { lane })
}

/// What an instruction of the right warp or block wrote to a location.
pub fn written(instruction: &GpuInstruction, launch: &Launch, location: Location) -> Option<Written> {
    let effects = instruction.effects.as_deref()?;
    let by_lane = |lane: usize, known, value| {
        (instruction.executed >> lane & 1 != 0).then_some(Written { lane: Some(lane), known, value })
    };
    let (space, lanes, sought) = match location {
        Location::Register { lane, register, .. } => {
            let result = effects.registers.iter().find(|result| result.register == register)?;
            return by_lane(lane, u32::MAX.into(), result.lanes[lane].into());
        }
        Location::Predicate { lane, predicate, .. } => {
            return effects.predicates.iter().find(|it| it.predicate == predicate).and_then(|_| by_lane(lane, 0, 0));
        }
        Location::Memory { space, bytes } if space.is_none_or(|space| space == launch.start.space) => {
            (MemorySpace::Global, u32::MAX, bytes)
        }
        Location::Shared { bytes, .. } => (MemorySpace::Shared, u32::MAX, bytes),
        Location::Local { lane, bytes, .. } => (MemorySpace::Local, 1 << lane, bytes),
        _ => return None,
    };
    let access = effects.accesses.iter().find(|it| it.space == space && it.operation != MemoryOperation::Load)?;
    let of_lane = |lane: usize| {
        let value = is_whole(access, &effects.stored).then(|| joined(&effects.stored, lane));
        let written = Written::of(touch::span(access.addresses[lane], access.bytes.into())?, value, sought)?;
        Some(Written { lane: Some(lane), ..written })
    };
    // Lanes write in the order of their numbers. Taking a lock counts as an atomic, though it writes nothing.
    let written = each_lane(access.mask & lanes).filter_map(of_lane).last();
    written.filter(|_| !launch.disassembly(instruction.pc).contains("LDSLK"))
}
