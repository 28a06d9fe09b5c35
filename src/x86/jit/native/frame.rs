//! The memory that compiled code reaches through the host's `rsp`, and the gate between Rust and that code.
//!
//! Below the frame is a stack for the host's signal handlers. Above it are a table of return addresses, a table of the
//! targets of indirect jumps, and the [limits](crate::x86::jit::limits).

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use super::registers::{Homes, SHARED};
use crate::x86::Cpu;
use crate::x86::flags::{FlagRecord, Flags};
use crate::x86::ir::Vector;
use crate::x86::mxcsr::Mxcsr;
use crate::x86::x87::X87;

pub const SIGNAL_STACK_BYTES: usize = 128 << 10;

/// A guest call is a host call, so that the host predicts the return. The host's return address does not stay on the
/// host's stack: it moves to the slot of this table that these bits of the guest's `rsp` choose. The slot may be
/// overwritten, or the guest may return elsewhere, so the code that is returned to checks the guest's address.
pub const RETURNS: usize = size_of::<Frame>().next_multiple_of(64);
pub const RETURN_MASK: u32 = 0x1ffc;
pub const RETURN_SCALE: u32 = 2;

/// The targets of indirect jumps and calls are in sets of two, which these bits of the guest address choose.
pub const TARGETS: usize = RETURNS + (RETURN_MASK as usize + 4) * RETURN_SCALE as usize;
pub const TARGET_MASK: u32 = 0x1_fff8;
pub const TARGET_SCALE: u32 = 8;

pub const LIMITS: usize = TARGETS + (TARGET_MASK as usize + 8) * TARGET_SCALE as usize;

/// The number of the way out that an indirect jump takes when its target is not in the table.
pub const UNKNOWN_TARGET: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Target {
    pub guest: u64,
    /// The host addresses to jump to and to call.
    pub jump: u64,
    pub call: u64,
    pub padding: u64,
}

/// The arithmetic flags as `seto al` and `lahf` leave them, and above those a mask that clears the undefined ones.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SavedFlags(pub u32);

impl SavedFlags {
    /// No flag is set, and all but `undefined` are kept.
    pub fn keeping_all_but(undefined: Flags) -> Self {
        Self(Self::image(Flags::ARITHMETIC - undefined) << 16)
    }

    fn image(flags: Flags) -> u32 {
        (flags.bits() & 0xff) << 8 | u32::from(flags.contains(Flags::OVERFLOW))
    }

    fn flags(self) -> Flags {
        let image = self.0 & self.0 >> 16;
        Flags::from_bits_truncate(image >> 8 | ((image & 1) * Flags::OVERFLOW.bits()))
    }
}

/// Its first 128 bytes have the shortest encodings.
#[repr(C)]
pub struct Frame {
    pub flags: SavedFlags,
    /// One of `shift_masks`, while its shift runs.
    pub shift_mask: SavedFlags,
    /// What turns a guest address into a host address: see [`Addend`](super::emit::Addend).
    pub addends: [u64; 2],
    /// Holds a value while the scratch registers are needed for something else.
    pub stash: u64,
    /// The host address of the end of the record, if the code writes one.
    pub record_end: usize,
    /// What tells a frame from the host's own stack, once the code may [trap](super::traps).
    pub signature: usize,
    pub cpu: Cpu,
    /// What the shared registers hold on the way in and out, and scratch register `A` on the way out.
    shared: [u64; SHARED.len()],
    pub scratch: u64,
    /// The way back to Rust, which takes the number of an exit in `B`.
    pub exit: u64,
    /// The number of the exit for the instruction that is running, if that can [trap](super::traps).
    pub way_out_of_trap: u32,
    /// Jumps to the guest address in `A`.
    pub dispatch: u64,
    /// The flags that a shift defines, by its count.
    pub shift_masks: [SavedFlags; 64],
    /// For estimating reciprocals.
    pub ones: [f32; 8],
    pub divisor: [u128; 2],
    pub estimating_mxcsr: Mxcsr,
    /// Copies of the registers of a gather or a dot product.
    pub destination: [u128; 2],
    pub mask: [u128; 2],
    pub indices: [u128; 2],
    pub sums: [u128; 2],
    /// The image of `fxsave`, which is the one way to look at the x87 stack and change nothing.
    pub fxsave: [u128; 32],
    host_mxcsr: Mxcsr,
    host_stack: u64,
    has_avx: bool,
    /// Whether the upper half of some YMM register is not 0. Loading those slows SSE down on some hosts.
    uses_upper_halves: bool,
    /// Whether any compiled code has an x87 or MMX instruction.
    pub uses_x87: bool,
    /// The image of `fnsave`, and the state that it shows. Compiled code loads it when it first needs it.
    pub x87: [u8; 108],
    x87_in_image: Option<X87>,
    pub x87_is_loaded: bool,
    can_write_gs: bool,
    guest_base: u64,
}

/// What the gate returns.
#[repr(C)]
pub struct Left {
    pub budget: i64,
    pub exit: u32,
}

impl Frame {
    pub fn new(cpu: Cpu, guest_base: u64) -> Self {
        const HWCAP2_FSGSBASE: u64 = 2;
        let undefined_after = |count| match count {
            0 => Flags::empty(),
            1 => Flags::ADJUST,
            _ => Flags::ADJUST | Flags::OVERFLOW,
        };
        Self {
            flags: SavedFlags(0),
            shift_mask: SavedFlags(0),
            addends: [guest_base; 2],
            stash: 0,
            record_end: 0,
            signature: 0,
            cpu,
            shared: [0; _],
            scratch: 0,
            exit: exit as *const () as u64,
            way_out_of_trap: 0,
            dispatch: dispatch as *const () as u64,
            shift_masks: std::array::from_fn(|count| SavedFlags::keeping_all_but(undefined_after(count))),
            ones: [1.0; _],
            divisor: [0; _],
            destination: [0; _],
            mask: [0; _],
            indices: [0; _],
            sums: [0; _],
            fxsave: [0; _],
            estimating_mxcsr: Mxcsr::FLUSHING,
            host_mxcsr: Mxcsr::default(),
            host_stack: 0,
            has_avx: is_x86_feature_detected!("avx"),
            uses_upper_halves: false,
            uses_x87: false,
            x87: [0; _],
            x87_in_image: None,
            x87_is_loaded: false,
            // SAFETY: the call has no preconditions.
            can_write_gs: unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE != 0,
            guest_base,
        }
    }

    /// Puts the registers into the form that the gate loads.
    pub fn prepare(&mut self) {
        let all = SavedFlags::keeping_all_but(Flags::empty());
        self.flags = SavedFlags(all.0 | SavedFlags::image(self.cpu.flags.flags(Flags::ARITHMETIC)));
        self.shared = Homes::USUAL.0.map(|slot| self.cpu[slot]);
        self.uses_upper_halves = (0..16).fold(0, |any, number| any | self.cpu[Vector::xmm(number).upper()]) != 0;
        if self.uses_x87 && self.x87_in_image.as_ref() != Some(&self.cpu.x87) {
            (self.x87, self.x87_in_image) = (self.cpu.fsave(), Some(self.cpu.x87.clone()));
        }
        self.point_gs_at_guest();
    }

    /// The reverse, after code that kept its registers in `homes`.
    pub fn collect(&mut self, homes: Homes) {
        self.cpu.flags = FlagRecord::explicit(self.flags.flags());
        homes.0.into_iter().zip(self.shared).for_each(|(slot, value)| self.cpu[slot] = value);
        if std::mem::take(&mut self.x87_is_loaded) {
            self.cpu.frstor(&self.x87);
            self.x87_in_image = Some(self.cpu.x87.clone());
        }
    }

    /// Compiled code reaches guest memory through `gs`, which saves a register.
    fn point_gs_at_guest(&self) {
        const ARCH_SET_GS: i32 = 0x1001;
        if self.can_write_gs {
            let base: u64;
            // SAFETY: the kernel allows both instructions, and nothing else in a Linux process uses `gs`.
            unsafe {
                asm!("rdgsbase {}", out(reg) base, options(nomem, nostack, preserves_flags));
                // Writing is much slower than reading.
                if base != self.guest_base {
                    asm!("wrgsbase {}", in(reg) self.guest_base, options(nomem, nostack, preserves_flags));
                }
            }
        } else {
            // SAFETY: nothing else in a Linux process uses `gs`.
            let result = unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, self.guest_base) };
            assert_eq!(result, 0, "a thread may set its gs");
        }
    }
}

/// Loads the guest's registers and jumps to `code`, which comes back through [`exit`].
///
/// # Safety
///
/// The frame must lie between its stack and its tables, and have been prepared. `code` must be an entry of a region
/// that was compiled for it, and the limits must be up to date.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(frame: *mut Frame, code: u64, budget: i64) -> Left {
    naked_asm!(
        ".irp register, rbx, rbp, r12, r13, r14, r15",
        "push \\register",
        ".endr",
        "mov [rdi + {host_stack}], rsp",
        "mov rsp, rdi",
        "mov r11, rsi",
        "mov r9, rdx",
        "stmxcsr [rsp + {host_mxcsr}]",
        "ldmxcsr [rsp + {mxcsr}]",
        "cmp byte ptr [rsp + {has_avx}], 0",
        "je 3f",
        "vzeroupper",
        "cmp byte ptr [rsp + {uses_upper_halves}], 0",
        "je 3f",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vmovups ymm\\n, [rsp + {vectors} + 32 * \\n]",
        ".endr",
        "jmp 4f",
        "3:",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups xmm\\n, [rsp + {vectors} + 32 * \\n]",
        ".endr",
        "4:",
        "mov rax, [rsp + {slots}]",
        "mov rcx, [rsp + {slots} + 8]",
        "mov rdx, [rsp + {slots} + 16]",
        "mov rbx, [rsp + {slots} + 24]",
        "mov r8, [rsp + {slots} + 32]",
        "mov rbp, [rsp + {slots} + 40]",
        "mov rsi, [rsp + {slots} + 48]",
        "mov rdi, [rsp + {slots} + 56]",
        ".irp n, 12, 13, 14, 15",
        "mov r\\n, [rsp + {shared} + 8 * (\\n - 12)]",
        ".endr",
        "jmp r11",
        host_stack = const offset_of!(Frame, host_stack),
        host_mxcsr = const offset_of!(Frame, host_mxcsr),
        mxcsr = const offset_of!(Frame, cpu.mxcsr),
        has_avx = const offset_of!(Frame, has_avx),
        uses_upper_halves = const offset_of!(Frame, uses_upper_halves),
        vectors = const offset_of!(Frame, cpu.vectors),
        slots = const offset_of!(Frame, cpu.slots),
        shared = const offset_of!(Frame, shared),
    )
}

/// Stores the guest's registers, gives Rust its modes and its empty x87 stack back, and returns from [`enter`].
#[unsafe(naked)]
unsafe extern "C" fn exit() {
    naked_asm!(
        "mov [rsp + {slots}], rax",
        "mov [rsp + {slots} + 8], rcx",
        "mov [rsp + {slots} + 16], rdx",
        "mov [rsp + {slots} + 24], rbx",
        "mov [rsp + {slots} + 32], r8",
        "mov [rsp + {slots} + 40], rbp",
        "mov [rsp + {slots} + 48], rsi",
        "mov [rsp + {slots} + 56], rdi",
        ".irp n, 12, 13, 14, 15",
        "mov [rsp + {shared} + 8 * (\\n - 12)], r\\n",
        ".endr",
        "mov [rsp + {scratch}], r10",
        "cmp byte ptr [rsp + {has_avx}], 0",
        "je 2f",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vmovups [rsp + {vectors} + 32 * \\n], ymm\\n",
        ".endr",
        "vzeroupper",
        "jmp 3f",
        "2:",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups [rsp + {vectors} + 32 * \\n], xmm\\n",
        ".endr",
        "3:",
        "cmp byte ptr [rsp + {x87_is_loaded}], 0",
        "je 4f",
        "fnsave [rsp + {x87}]",
        "4:",
        "stmxcsr [rsp + {mxcsr}]",
        "ldmxcsr [rsp + {host_mxcsr}]",
        // Orders the guest's non-temporal stores before those that hand memory to another thread.
        "sfence",
        "mov rax, r9",
        "mov edx, r11d",
        "mov rsp, [rsp + {host_stack}]",
        ".irp register, r15, r14, r13, r12, rbp, rbx",
        "pop \\register",
        ".endr",
        "ret",
        host_stack = const offset_of!(Frame, host_stack),
        host_mxcsr = const offset_of!(Frame, host_mxcsr),
        mxcsr = const offset_of!(Frame, cpu.mxcsr),
        x87_is_loaded = const offset_of!(Frame, x87_is_loaded),
        x87 = const offset_of!(Frame, x87),
        has_avx = const offset_of!(Frame, has_avx),
        vectors = const offset_of!(Frame, cpu.vectors),
        slots = const offset_of!(Frame, cpu.slots),
        shared = const offset_of!(Frame, shared),
        scratch = const offset_of!(Frame, scratch),
    )
}

/// Looks for the guest address in `A` in both ways of its set, and jumps to its code or leaves.
#[unsafe(naked)]
unsafe extern "C" fn dispatch() {
    naked_asm!(
        "mov r11d, r10d",
        "and r11d, {mask}",
        ".irp way, 0, 1",
        "cmp r10, [rsp + r11 * {scale} + {targets} + \\way * {size}]",
        "jne 2f",
        "jmp qword ptr [rsp + r11 * {scale} + {targets} + \\way * {size} + {jump}]",
        "2:",
        ".endr",
        "mov r11d, {unknown}",
        "jmp {exit}",
        mask = const TARGET_MASK,
        scale = const TARGET_SCALE,
        targets = const TARGETS,
        size = const size_of::<Target>(),
        jump = const offset_of!(Target, jump),
        unknown = const UNKNOWN_TARGET,
        exit = sym exit,
    )
}
