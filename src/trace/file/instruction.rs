//! The compact form of warp instructions, which are nearly all of a trace.
//!
//! Fields are differences from the instruction before, or left out when they have their usual value. The lanes of a
//! register mostly step evenly, and are then stored as a start and a step; others as differences, or else as they are.

use super::wire::{Wire, put_signed_run, take};
use crate::observe::*;
use crate::trace::{each_lane, even_step, widened};

const PARTLY_ACTIVE: u8 = 1;
const PARTLY_EXECUTED: u8 = 2;
const TIMED: u8 = 4;
const COMPLETED: u8 = 8;
const HAS_EFFECTS: u8 = 16;
const HAS_TEXELS: u8 = 32;

/// How the lanes after the first are stored. Format 1 has no `WORDS`.
const DIFFERENCES: u8 = 0;
const EVEN_STEP: u8 = 1;
const WORDS: u8 = 2;
/// A difference of this size takes as many bytes as a word.
const LONG_DIFFERENCE: u64 = 1 << 20;

/// What differences are taken from: the previous instruction of the chunk.
#[derive(Default)]
pub struct Previous {
    block: u64,
    issued: u64,
}

impl Previous {
    /// Writes all of an instruction but its launch.
    pub fn put(&mut self, instruction: &GpuInstruction, output: &mut Vec<u8>) {
        let GpuInstruction { warp, pc, active, executed, timing, effects } = instruction;
        let flag = |flag: u8, set: bool| if set { flag } else { 0 };
        let flags = flag(PARTLY_ACTIVE, *active != u32::MAX)
            | flag(PARTLY_EXECUTED, executed != active)
            | flag(TIMED, timing.is_some())
            | flag(COMPLETED, timing.is_some_and(|timing| timing.completed.is_some()))
            | flag(HAS_EFFECTS, effects.is_some())
            | flag(HAS_TEXELS, effects.as_ref().is_some_and(|effects| !effects.texels.is_empty()));
        output.push(flags);
        put_difference(warp.block, &mut self.block, output);
        output.push(warp.warp);
        // PCs are multiples of eight.
        pc.rotate_right(3).put(output);
        for (flag, mask) in [(PARTLY_ACTIVE, active), (PARTLY_EXECUTED, executed)] {
            if flags & flag != 0 {
                mask.put(output);
            }
        }
        if let Some(timing) = timing {
            self.put_timing(timing, output);
        }
        if let Some(effects) = effects {
            put_effects(effects, *executed, output);
        }
    }

    pub fn take(&mut self, launch: u64, input: &mut &[u8]) -> Option<GpuInstruction> {
        let flags: u8 = take(input)?;
        let has = |flag| flags & flag != 0;
        let warp = WarpId { launch, block: take_difference(&mut self.block, input)?, warp: take(input)? };
        let pc = u32::take(input)?.rotate_left(3);
        let active = if has(PARTLY_ACTIVE) { take(input)? } else { u32::MAX };
        let executed = if has(PARTLY_EXECUTED) { take(input)? } else { active };
        let timing = if has(TIMED) { Some(self.take_timing(has(COMPLETED), input)?) } else { None };
        let effects =
            if has(HAS_EFFECTS) { Some(Box::new(take_effects(executed, has(HAS_TEXELS), input)?)) } else { None };
        Some(GpuInstruction { warp, pc, active, executed, timing, effects })
    }

    fn put_timing(&mut self, timing: &Timing, output: &mut Vec<u8>) {
        timing.smx.put(output);
        put_difference(timing.issued, &mut self.issued, output);
        if let Some(completed) = timing.completed {
            completed.wrapping_sub(timing.issued).put(output);
        }
        let waits = timing.waited.iter().enumerate().filter(|(_, cycles)| **cycles != 0);
        waits.clone().fold(0u32, |reasons, (reason, _)| reasons | 1 << reason).put(output);
        waits.for_each(|(_, cycles)| cycles.put(output));
    }

    fn take_timing(&mut self, completed: bool, input: &mut &[u8]) -> Option<Timing> {
        let (smx, issued) = (take(input)?, take_difference(&mut self.issued, input)?);
        let completed = if completed { Some(issued.wrapping_add(take(input)?)) } else { None };
        let mut waited = [0; Stall::COUNT];
        for reason in each_lane(take(input)?) {
            *waited.get_mut(reason)? = take(input)?;
        }
        Some(Timing { smx, issued, completed, waited })
    }
}

pub fn put_difference(value: u64, previous: &mut u64, output: &mut Vec<u8>) {
    (value.wrapping_sub(*previous) as i64).put(output);
    *previous = value;
}

pub fn take_difference(previous: &mut u64, input: &mut &[u8]) -> Option<u64> {
    *previous = previous.wrapping_add_signed(take(input)?);
    Some(*previous)
}

/// Writes an instruction's effects. Lanes that did not execute it are left out, so equal effects give equal bytes.
pub fn put_effects(effects: &Effects, executed: u32, output: &mut Vec<u8>) {
    for values in [&effects.registers, &effects.stored] {
        output.push(values.len() as u8);
        for value in values {
            output.push(value.register);
            put_lanes(&widened(&value.lanes), executed, output);
        }
    }
    output.push(effects.predicates.len() as u8);
    for value in &effects.predicates {
        PredicateValue { lanes: value.lanes & executed, ..*value }.put(output);
    }
    let put_access = |access: &MemoryAccess, output: &mut Vec<u8>| {
        ((access.space, access.operation), (access.bytes, access.mask ^ executed)).put(output);
        put_lanes(&access.addresses, access.mask, output);
    };
    output.push(effects.accesses.len() as u8);
    effects.accesses.iter().for_each(|access| put_access(access, output));
    effects.stack.put(output);
    effects.barrier.put(output);
    if !effects.texels.is_empty() {
        (effects.texels.len() as u64).put(output);
        effects.texels.iter().for_each(|access| put_access(access, output));
    }
}

fn take_effects(executed: u32, has_texels: bool, input: &mut &[u8]) -> Option<Effects> {
    let register = |input: &mut &[u8]| {
        Some(RegisterValue { register: take(input)?, lanes: take_lanes(executed, input)?.map(|lane| lane as u32) })
    };
    let access = |input: &mut &[u8]| {
        let (space, operation, bytes, mask) = (take(input)?, take(input)?, take(input)?, u32::take(input)? ^ executed);
        Some(MemoryAccess { space, operation, bytes, mask, addresses: take_lanes(mask, input)? })
    };
    Some(Effects {
        registers: take_few(input, register)?,
        stored: take_few(input, register)?,
        predicates: take_few(input, take)?,
        accesses: take_few(input, access)?,
        stack: take(input)?,
        barrier: take(input)?,
        texels: if has_texels {
            (0..u64::take(input)?).map(|_| access(input)).collect::<Option<_>>()?
        } else {
            Vec::new()
        },
    })
}

/// Reads a list whose length is one byte, with no spare capacity: its items are large.
pub fn take_few<T>(input: &mut &[u8], item: impl Fn(&mut &[u8]) -> Option<T>) -> Option<Vec<T>> {
    let count = u8::take(input)?;
    let mut items = Vec::with_capacity(count.into());
    for _ in 0..count {
        items.push(item(input)?);
    }
    Some(items)
}

fn put_lanes(values: &[u64; 32], mask: u32, output: &mut Vec<u8>) {
    let Some(first) = each_lane(mask).next() else { return };
    values[first].put(output);
    if let Some(step) = even_step(mask, values) {
        return (EVEN_STEP, step).put(output);
    }
    let mut packed = *values;
    if mask != u32::MAX {
        each_lane(mask).zip(&mut packed).for_each(|(lane, place)| *place = values[lane]);
    }
    let packed = &packed[..mask.count_ones() as usize];
    let differences = packed[1..].iter().zip(packed).map(|(value, before)| value.wrapping_sub(*before) as i64);
    let long = differences.clone().filter(|difference| difference.unsigned_abs() >= LONG_DIFFERENCE).count();
    // Floats and hashes are far apart, and quicker to copy than to encode.
    if 4 * long >= 3 * differences.len() && packed.iter().fold(0, |bits, value| bits | value) <= u32::MAX.into() {
        output.push(WORDS);
        output.extend(packed[1..].iter().flat_map(|&value| (value as u32).to_le_bytes()));
    } else {
        output.push(DIFFERENCES);
        put_signed_run(differences, output);
    }
}

fn take_lanes(mask: u32, input: &mut &[u8]) -> Option<[u64; 32]> {
    let (mut values, mut lanes) = ([0; 32], each_lane(mask));
    let Some(first) = lanes.next() else { return Some(values) };
    let mut value: u64 = take(input)?;
    values[first] = value;
    match take(input)? {
        EVEN_STEP => {
            let step: i64 = take(input)?;
            lanes.for_each(|lane| values[lane] = value.wrapping_add_signed(step.wrapping_mul((lane - first) as i64)));
        }
        DIFFERENCES => lanes.try_for_each(|lane| take_difference(&mut value, input).map(|it| values[lane] = it))?,
        WORDS => {
            let (words, _) = input.split_off(..4 * (mask.count_ones() as usize - 1))?.as_chunks();
            lanes.zip(words).for_each(|(lane, word)| values[lane] = u32::from_le_bytes(*word).into());
        }
        _ => return None,
    }
    Some(values)
}
