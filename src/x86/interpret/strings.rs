//! String instructions with a `rep` prefix.

use super::Memory;
use crate::mem::{Fault, PAGE_SIZE};
use crate::x86::Cpu;
use crate::x86::flags::{FlagRecord, Flags, Kind};
use crate::x86::ir::{Repeat, Size, Slot, StringOp};

/// `rsi`, `rdi` and `rcx` are updated after each step, so the instruction can resume after a fault.
#[inline]
pub fn repeat(repeat: Repeat, cpu: &mut Cpu, memory: &mut Memory) -> Result<(), Fault> {
    let Repeat { op, size, address_size, source_base, while_equal } = repeat;
    let backward = cpu.has(Flags::DIRECTION);
    let element = u64::from(size.bytes());
    loop {
        let mask = address_size.mask();
        let (count, source, target) = (cpu[Slot::RCX] & mask, cpu[Slot::RSI] & mask, cpu[Slot::RDI] & mask);
        if count == 0 {
            return Ok(());
        }
        let from = cpu[source_base].wrapping_add(source);
        // Going forward, moves and stores take all the elements up to the end of a page at once.
        let room = |address: u64| PAGE_SIZE - address % PAGE_SIZE;
        let bytes_at_once = match op {
            StringOp::Move if !backward => room(from).min(room(target)).min(target.wrapping_sub(from)),
            StringOp::Store if !backward => room(target),
            _ => 0,
        };
        let elements = (bytes_at_once >> element.trailing_zeros()).clamp(1, count);
        let len = elements * element;
        let mut compared = None;
        match op {
            StringOp::Move => memory.copy(target, from, len)?,
            StringOp::Store => memory.write_with(target, len, |bytes| fill(bytes, cpu[Slot::RAX], size))?,
            StringOp::Load => cpu.write_register(size, Slot::RAX, memory.load(from, size)?),
            StringOp::Compare => compared = Some((memory.load(from, size)?, memory.load(target, size)?)),
            StringOp::Scan => compared = Some((cpu[Slot::RAX] & size.mask(), memory.load(target, size)?)),
        }
        let step = if backward { len.wrapping_neg() } else { len };
        if op.has_source() {
            cpu.write_register(address_size, Slot::RSI, source.wrapping_add(step));
        }
        if op.has_target() {
            cpu.write_register(address_size, Slot::RDI, target.wrapping_add(step));
        }
        cpu.write_register(address_size, Slot::RCX, count - elements);
        if let Some((a, b)) = compared.filter(|(a, b)| (a == b) != while_equal || count == 1) {
            cpu[Slot::ARGUMENT] =
                FlagRecord { a, b, c: 0, kind: Kind::Sub, size }.flags(Flags::ARITHMETIC).bits().into();
            return Ok(());
        }
    }
}

fn fill(bytes: &mut [u8], value: u64, size: Size) {
    let pattern = ((value & size.mask()) * (u64::MAX / size.mask())).to_le_bytes();
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
}
