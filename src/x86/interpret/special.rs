//! The special operations.

use super::{Memory, check_alignment, cpuid, masked, string_compare, strings};
use crate::x86::flags::{FlagRecord, Flags, Kind};
use crate::x86::ir::{Decimal, Image, Size, Slot, Special};
use crate::x86::{Cpu, Fault};

pub fn execute(op: Special, cpu: &mut Cpu, memory: &mut Memory) -> Result<(), Fault> {
    match op {
        Special::Cpuid => cpuid::execute(cpu),
        Special::Repeat(repeat) => strings::repeat(repeat, cpu, memory)?,
        Special::Decimal(decimal) => adjust_decimal(decimal, cpu),
        Special::RotateThroughCarry { left, size, value, count } => {
            let mut flags = argument_flags(cpu);
            cpu[value] = rotate_through_carry(left, size, cpu[value], cpu.value(count), &mut flags);
            cpu[Slot::ARGUMENT] = flags.bits().into();
        }
        Special::Crc32 { size, to, data } => cpu[to] = crc32(cpu[to] as u32, size, cpu.value(data)).into(),
        Special::CompareText { control, lengths, yields_mask, a, b } => {
            string_compare::compare(cpu, control, lengths, yields_mask, cpu[a], cpu[b]);
        }
        Special::DepositBits { size, to, a, mask } => {
            let places = set_bits(cpu[mask] & size.mask()).zip(0_u32..);
            cpu[to] = places.map(|(place, bit)| (cpu[a] >> bit & 1_u64) << place).sum();
        }
        Special::ExtractBits { size, to, a, mask } => {
            let places = set_bits(cpu[mask] & size.mask()).zip(0_u32..);
            cpu[to] = places.map(|(place, bit)| (cpu[a] >> place & 1) << bit).sum();
        }
        Special::MaskedLoad { lane, to, address, mask } => {
            cpu[to] = masked::load(memory, lane, cpu.value(address), cpu[mask])?
        }
        Special::MaskedStore { lane, address, from, mask } => {
            masked::store(memory, lane, cpu.value(address), cpu[mask], cpu[from])?;
        }
        Special::Gather(gather) => masked::gather(gather, cpu, memory)?,
        Special::SaveExtended { address } => {
            cpu.save_extended(memory, check_alignment(cpu.value(address), Some(64))?)?
        }
        Special::RestoreExtended { address } => {
            cpu.restore_extended(memory, check_alignment(cpu.value(address), Some(64))?)?;
        }
        Special::Save { image, address } => {
            let address = check_alignment(cpu.value(address), (image == Image::Fxsave).then_some(16))?;
            memory.write_with(address, image.len(cpu.width()) as u64, |bytes| cpu.save(image, bytes))?;
        }
        Special::Restore { image, address } => {
            let address = check_alignment(cpu.value(address), (image == Image::Fxsave).then_some(16))?;
            cpu.restore(image, &memory.read(address, image.len(cpu.width()) as u64)?)?;
        }
        Special::ReadSelector { to, segment } => cpu[to] = cpu.selector(segment).into(),
        Special::WriteSelector { segment, from } => cpu.set_selector(segment, cpu.value(from) as u16)?,
        Special::AccessRights { to, selector } => cpu[to] = cpu.access_rights(cpu.value(selector) as u16).into(),
    }
    Ok(())
}

/// The positions of the set bits, from the lowest.
fn set_bits(bits: u64) -> impl Iterator<Item = u32> {
    let remaining = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    remaining.take_while(|&rest| rest != 0).map(u64::trailing_zeros)
}

fn argument_flags(cpu: &Cpu) -> Flags {
    Flags::from_bits_truncate(cpu[Slot::ARGUMENT] as u32)
}

fn adjust_decimal(Decimal { packed, subtract }: Decimal, cpu: &mut Cpu) {
    let (before, ax) = (argument_flags(cpu), cpu[Slot::RAX] as u16);
    let adjusted = |by: u16| if subtract { ax.wrapping_sub(by) } else { ax.wrapping_add(by) };
    let low_digit_carries = ax & 0xf > 9 || before.contains(Flags::ADJUST);
    let (ax, carry) = if packed {
        let high_digit_carries = ax & 0xff > 0x99 || before.contains(Flags::CARRY);
        let al = adjusted(0x06 * u16::from(low_digit_carries) + 0x60 * u16::from(high_digit_carries)) & 0xff;
        (ax & 0xff00 | al, high_digit_carries || subtract && low_digit_carries && ax & 0xff < 6)
    } else {
        (adjusted(0x106 * u16::from(low_digit_carries)) & 0xff0f, low_digit_carries)
    };
    let mut flags =
        FlagRecord { a: ax.into(), b: 0, c: 0, kind: Kind::Logic, size: Size::Byte }.flags(Flags::ARITHMETIC);
    flags.set(Flags::ADJUST, low_digit_carries);
    flags.set(Flags::CARRY, carry);
    cpu.write_register(Size::Word, Slot::RAX, ax.into());
    cpu[Slot::ARGUMENT] = flags.bits().into();
}

fn rotate_through_carry(left: bool, size: Size, value: u64, count: u64, flags: &mut Flags) -> u64 {
    let (count, ring_bits) = ((count & size.count_mask()) as u32, size.bits() + 1);
    if count == 0 {
        return value;
    }
    let ring = u128::from(flags.contains(Flags::CARRY)) << size.bits() | u128::from(value & size.mask());
    let by = if left { count % ring_bits } else { ring_bits - count % ring_bits };
    let ring = ring << by | ring >> (ring_bits - by);
    flags.set(Flags::CARRY, ring >> size.bits() & 1 != 0);
    flags.set(Flags::OVERFLOW, size.signed(ring as u64 ^ value) < 0);
    ring as u64 & size.mask()
}

/// CRC-32C (the Castagnoli polynomial), a byte at a time.
fn crc32(crc: u32, size: Size, data: u64) -> u32 {
    const TABLE: [u32; 256] = {
        let (mut table, mut step) = ([0; 256], 0);
        while step < 256 * 8 {
            let crc = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
            table[step / 8] = crc >> 1 ^ ((crc & 1) * 0x82f6_3b78);
            step += 1;
        }
        table
    };
    data.to_le_bytes()[..size.bytes().into()]
        .iter()
        .fold(crc, |crc, &byte| crc >> 8 ^ TABLE[usize::from(crc as u8 ^ byte)])
}
