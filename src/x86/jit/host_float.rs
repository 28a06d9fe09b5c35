//! The host's own MXCSR. On an x86 host, compiled SSE arithmetic runs under the guest's rounding and flush modes and
//! collects the guest's exception flags at no cost. On other hosts it calls the interpreter's.

#![allow(unsafe_code)]

use crate::x86::mxcsr::Mxcsr;

pub const IS_X86: bool = cfg!(target_arch = "x86_64");

/// Loads the host's MXCSR and returns what it held. Until that is put back, no Rust code may use floating point.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn exchange(new: Mxcsr) -> Mxcsr {
    let mut old = 0_u32;
    // SAFETY: stores four bytes into a local.
    unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut old, options(nostack)) };
    if old != new.0 {
        let masked = new.with_exceptions_masked().0;
        // SAFETY: no reserved bit is set and no exception can trap. The only Rust code that runs under the guest's
        // modes is the interpreter, which computes in integers.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const masked, options(nostack, readonly)) };
    }
    Mxcsr(old)
}

#[cfg(not(target_arch = "x86_64"))]
pub fn exchange(_: Mxcsr) -> Mxcsr {
    Mxcsr::default()
}
