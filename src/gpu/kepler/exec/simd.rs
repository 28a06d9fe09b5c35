//! Compiles one definition of an instruction for each vector unit, and picks among them at run time.

#![allow(unsafe_code)]

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
use fearless_simd::Fallback as Baseline;
use fearless_simd::Level;
#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon as Baseline;
#[cfg(target_arch = "x86_64")]
use fearless_simd::Sse2 as Baseline;

use super::context::{Context, Flow, Test};
use super::gang::{Gang, Handler, Straight};
use super::lanes::Mask;

/// The bytes in a line of the host's caches.
pub const HOST_LINE: usize = 64;

/// A vector unit that this host has. Each variant holds fearless_simd's proof of that.
#[derive(Clone, Copy, Debug)]
pub enum Simd {
    /// What every host of this architecture has.
    Portable(Baseline),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

/// A handler that is written with vector types, where the compiler cannot be trusted to find them.
pub trait Explicit: Send + Sync + 'static {
    /// Must be `#[inline(always)]`.
    fn run<S: fearless_simd::Simd>(&self, unit: S, context: &mut Context, lanes: Mask) -> Flow;
}

/// Defines a function that boxes a handler for one unit. The box's closure inherits the function's features and `body`
/// is inlined into it, so there is no dispatch left at run time. The features are those that the unit's proof covers.
/// Each is a module, so that the compiler works on them side by side.
macro_rules! compiler {
    ($name:ident, $features:literal) => {
        #[cfg(target_arch = "x86_64")]
        mod $name {
            use super::*;

            #[target_feature(enable = $features)]
            pub fn handler(body: impl Fn(&mut Context, Mask) -> Flow + Send + Sync + 'static) -> Handler {
                Handler(Box::new(move |gang: &mut Gang, guard: Test| -> Straight { gang.each(guard, &body) }))
            }
        }
    };
}

compiler!(avx2, "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave");
compiler!(
    avx512,
    "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,avx512vbmi2,avx512vl,avx512vnni,\
     avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand,rdseed,sha,vaes,\
     vpclmulqdq,xsave,xsavec,xsaveopt,xsaves"
);

/// Boxes the closure that `$body` gives for each unit, with `$unit` as that unit's proof.
macro_rules! compile {
    ($simd:expr, $unit:pat => $body:expr) => {
        match $simd {
            Simd::Portable($unit) => Handler::new($body),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the variant's proof shows that the host has these features.
            Simd::Avx2($unit) => unsafe { avx2::handler($body) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Simd::Avx512($unit) => unsafe { avx512::handler($body) },
        }
    };
}

/// Evaluates `$body` on a vector unit, with `$unit` as its proof. Only what is inlined into it gains.
macro_rules! on_unit {
    ($simd:expr, $unit:ident => $body:expr) => {{
        use fearless_simd::Simd as _;
        match $simd {
            $crate::gpu::kepler::exec::Simd::Portable($unit) => $unit.vectorize(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::gpu::kepler::exec::Simd::Avx2($unit) => $unit.vectorize(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::gpu::kepler::exec::Simd::Avx512($unit) => $unit.vectorize(
                #[inline(always)]
                || $body,
            ),
        }
    }};
}
pub(super) use on_unit;

impl Simd {
    /// The units of this host, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let units = [
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            Some(Self::Portable(Baseline::new())),
            #[cfg(target_arch = "aarch64")]
            Level::new().as_neon().map(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_sse2().map(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx512().map(Self::Avx512),
        ];
        units.into_iter().flatten()
    }

    /// The widest unit of this host.
    pub fn widest() -> Self {
        Self::available().last().expect("every host has its architecture's baseline")
    }

    /// Compiles a handler for this unit. Only what is inlined gains, so mark `body` with `#[inline(always)]`.
    pub fn handler(self, body: impl Fn(&mut Context, Mask) -> Flow + Send + Sync + 'static) -> Handler {
        compile!(self, _ => body)
    }

    /// The same for a handler that uses vector types.
    pub fn explicit(self, body: impl Explicit) -> Handler {
        compile!(self, unit => std::convert::identity(
            #[inline(always)]
            move |context: &mut Context, lanes| body.run(unit, context, lanes)
        ))
    }

    /// Runs `body`, which is marked in the same way, on this unit.
    #[inline(always)]
    pub fn run<T>(self, body: impl FnOnce() -> T) -> T {
        on_unit!(self, unit => body())
    }
}

/// The top bit of each byte.
#[inline(always)]
pub fn top_bits(bytes: [u8; 32]) -> Mask {
    #[cfg(target_arch = "x86_64")]
    {
        let [lower, upper]: [std::arch::x86_64::__m128i; 2] = bytemuck::cast(bytes);
        // SAFETY: every x86-64 has the instruction.
        unsafe {
            (std::arch::x86_64::_mm_movemask_epi8(lower) | std::arch::x86_64::_mm_movemask_epi8(upper) << 16) as Mask
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..32).fold(0, |mask, lane| mask | Mask::from(bytes[lane] >> 7) << lane)
}

/// `place`, though the compiler cannot tell. It would turn a blend of old and new lanes into a masked store, which on
/// some hosts is ten times slower, and treat each entry of a constant table in its own way.
#[inline(always)]
pub fn disguise<T>(place: &T) -> &T {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the assembly is empty, so the address is still that of `place`, whose provenance is exposed.
    unsafe {
        let mut address = std::ptr::from_ref(place).expose_provenance();
        std::arch::asm!("/* {0} */", inout(reg) address, options(pure, nomem, nostack, preserves_flags));
        &*std::ptr::with_exposed_provenance(address)
    }
    #[cfg(not(target_arch = "x86_64"))]
    place
}

/// Asks the host to start loading the line of its cache at `address`, whether or not there is any memory there.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it is only a hint, which never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The same for all of `place`.
#[inline(always)]
pub fn prefetch_all<T: ?Sized>(place: &T) {
    let start = std::ptr::from_ref(place).addr();
    for line in 0..size_of_val(place).div_ceil(HOST_LINE) {
        prefetch(start + line * HOST_LINE);
    }
}
