//! What the CPU says about itself: x86-64-v2 and nothing more, the same on every host.

use crate::x86::{Cpu, Gpr};

const fn bits(numbers: &[u32]) -> u32 {
    match numbers {
        [] => 0,
        [first, rest @ ..] => 1 << *first | bits(rest),
    }
}

/// FPU, TSC, CX8, CMOV, CLFLUSH, MMX, FXSR, SSE and SSE2.
const FEATURES_EDX: u32 = bits(&[0, 4, 8, 15, 19, 23, 24, 25, 26]);
/// SSE3, SSSE3, CX16, SSE4.1, SSE4.2 and POPCNT.
const FEATURES_ECX: u32 = bits(&[0, 9, 13, 19, 20, 23]);
/// SYSCALL, NX and long mode.
const EXTENDED_EDX: u32 = bits(&[11, 20, 29]);
/// LAHF in long mode.
const EXTENDED_ECX: u32 = bits(&[0]);

/// glibc reads the features and caches only of vendors that it knows.
const VENDOR: &[u8; 12] = b"GenuineIntel";
const BRAND: &[u8; 48] = b"m2s-rs simulated x86-64-v2 processor\0\0\0\0\0\0\0\0\0\0\0\0";
/// The family, model and stepping of a Nehalem, the first processor of this level.
const SIGNATURE: u32 = 0x0001_06a5;
const LINE_BYTES: u32 = 64;

/// The type (data, code or unified), level, ways and size in KiB of each cache.
const CACHES: [(u32, u32, u32, u32); 4] = [(1, 1, 8, 32), (2, 1, 4, 32), (3, 2, 8, 256), (3, 3, 16, 8192)];

pub fn execute(cpu: &mut Cpu) {
    let answer = leaf(cpu.get(Gpr::Rax) as u32, cpu.get(Gpr::Rcx) as u32);
    for (register, value) in [Gpr::Rax, Gpr::Rbx, Gpr::Rcx, Gpr::Rdx].into_iter().zip(answer) {
        cpu.set(register, value.into());
    }
}

/// `eax`, `ebx`, `ecx` and `edx`.
fn leaf(leaf: u32, subleaf: u32) -> [u32; 4] {
    let word = |text: &[u8], index: u32| super::little_endian(&text[4 * index as usize..][..4]) as u32;
    match leaf {
        0 => [4, word(VENDOR, 0), word(VENDOR, 2), word(VENDOR, 1)],
        1 => [SIGNATURE, (LINE_BYTES / 8) << 8, FEATURES_ECX, FEATURES_EDX],
        // One descriptor, which says to ask leaf 4.
        2 => [0xff01, 0, 0, 0],
        4 => CACHES.get(subleaf as usize).map_or([0; 4], |&(kind, level, ways, kib)| {
            [kind | level << 5 | 1 << 8, (ways - 1) << 22 | (LINE_BYTES - 1), kib * 1024 / ways / LINE_BYTES - 1, 0]
        }),
        0x8000_0000 => [0x8000_0004, 0, 0, 0],
        0x8000_0001 => [0, 0, EXTENDED_ECX, EXTENDED_EDX],
        0x8000_0002..=0x8000_0004 => [0, 1, 2, 3].map(|index| word(BRAND, 4 * (leaf - 0x8000_0002) + index)),
        _ => [0; 4],
    }
}
