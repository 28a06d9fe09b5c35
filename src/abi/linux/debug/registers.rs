//! A thread's registers in the order and sizes of gdb's default description of a Linux x86 target.

use std::ops::Range;

use crate::abi::linux::record::little_endian;
use crate::mem::Width;
use crate::x86::Gpr::{self, *};
use crate::x86::{Cpu, Segment};

const GENERAL_32: &[Gpr] = &[Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi];
const GENERAL_64: &[Gpr] = &[Rax, Rbx, Rcx, Rdx, Rsi, Rdi, Rbp, Rsp, R8, R9, R10, R11, R12, R13, R14, R15];
const SEGMENTS: [Segment; 6] = [Segment::Cs, Segment::Ss, Segment::Ds, Segment::Es, Segment::Fs, Segment::Gs];
/// Where things are in the `fxsave` image.
const SAVED_CONTROL: Range<usize> = 0..2;
const SAVED_STATUS: Range<usize> = 2..4;
const SAVED_MXCSR: Range<usize> = 24..28;
const SAVED_X87: usize = 32;
const SAVED_XMM: usize = 160;

enum Place {
    General(Gpr),
    Rip,
    Flags,
    Selector(Segment),
    Base(Segment),
    /// These bytes of the `fxsave` image.
    Saved(Range<usize>),
    /// x87's full tag word, which only the `fnsave` image has.
    Tags,
    /// Nothing that the simulator keeps.
    Constant(u64),
}

/// Each register, with its size in bytes.
fn layout(width: Width) -> Vec<(Place, usize)> {
    let (word, general) = (width.bytes() as usize, if width == Width::Bits32 { GENERAL_32 } else { GENERAL_64 });
    let saved = |first: usize, count, size| {
        (0..count).map(move |index| (Place::Saved(first + 16 * index..first + 16 * index + size), size))
    };
    let mut places: Vec<_> = general.iter().map(|&register| (Place::General(register), word)).collect();
    places.extend([(Place::Rip, word), (Place::Flags, 4)]);
    places.extend(SEGMENTS.map(|segment| (Place::Selector(segment), 4)));
    places.extend(saved(SAVED_X87, 8, 10));
    places.extend([(Place::Saved(SAVED_CONTROL), 4), (Place::Saved(SAVED_STATUS), 4), (Place::Tags, 4)]);
    // The addresses and the opcode of the last x87 instruction.
    places.extend([0; 5].map(|zero| (Place::Constant(zero), 4)));
    places.extend(saved(SAVED_XMM, general.len(), 16));
    // After MXCSR comes the number of a system call that the kernel would restart, which gdb sets to -1.
    places.extend([(Place::Saved(SAVED_MXCSR), 4), (Place::Constant(u64::MAX), word)]);
    if width == Width::Bits64 {
        places.extend([Segment::Fs, Segment::Gs].map(|segment| (Place::Base(segment), word)));
    }
    places
}

pub fn read(cpu: &Cpu) -> Vec<u8> {
    let (image, mut bytes) = (cpu.fxsave(), Vec::new());
    for (place, size) in layout(cpu.width()) {
        let number = |value: u64| value.to_le_bytes().to_vec();
        let mut value = match place {
            Place::General(register) => number(cpu.get(register)),
            Place::Rip => number(cpu.rip),
            Place::Flags => number(cpu.rflags()),
            Place::Selector(segment) => number(cpu.selector(segment).into()),
            Place::Base(segment) => number(cpu.segment_base(segment)),
            Place::Saved(range) => image[range].to_vec(),
            Place::Tags => cpu.fsave()[8..10].to_vec(),
            Place::Constant(value) => number(value),
        };
        value.resize(size, 0);
        bytes.extend(value);
    }
    bytes
}

/// Sets as many registers as `bytes` holds.
pub fn write(cpu: &mut Cpu, mut bytes: &[u8]) {
    let mut image = cpu.fxsave();
    for (place, size) in layout(cpu.width()) {
        let Some(value) = bytes.split_off(..size) else { break };
        match place {
            Place::General(register) => cpu.set(register, little_endian(value)),
            Place::Rip => cpu.rip = little_endian(value),
            Place::Flags => cpu.set_rflags(little_endian(value)),
            Place::Base(segment) => cpu.set_segment_base(segment, little_endian(value)),
            Place::Saved(range) => image[range.clone()].copy_from_slice(&value[..range.len()]),
            Place::Selector(_) | Place::Tags | Place::Constant(_) => {}
        }
    }
    cpu.fxrstor(&image);
}
