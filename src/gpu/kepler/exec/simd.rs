//! Compiles one definition of an instruction for each vector unit, and picks among them at run time.

#![allow(unsafe_code)]

use super::context::{Context, Flow, Handler};
use super::lanes::Mask;

/// A vector unit that this host has. The field is private, so holding a value proves that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Unit);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// Defines, for one vector unit, the test for it and the two ways to compile a closure for it.
macro_rules! vector_unit {
    ($unit:ident: $($feature:tt),+) => {
        #[cfg(target_arch = "x86_64")]
        mod $unit {
            use super::*;

            pub fn is_present() -> bool {
                $(std::arch::is_x86_feature_detected!($feature))&&+
            }

            /// The new closure inherits this function's features, and `body` is inlined into it.
            $(#[target_feature(enable = $feature)])+
            pub fn handler(body: impl Fn(&mut Context, Mask) -> Flow + Send + Sync + 'static) -> Handler {
                Box::new(move |context, lanes| body(context, lanes))
            }

            $(#[target_feature(enable = $feature)])+
            pub fn run<T>(body: impl FnOnce() -> T) -> T {
                body()
            }
        }
    };
}

vector_unit!(avx2: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
vector_unit!(avx512: "avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd", "bmi1", "bmi2", "lzcnt", "popcnt");

impl Simd {
    /// The units of this host, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let units = [
            (Unit::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Unit::Avx2, avx2::is_present()),
            #[cfg(target_arch = "x86_64")]
            (Unit::Avx512, avx512::is_present()),
        ];
        units.into_iter().filter_map(|(unit, present)| present.then_some(Self(unit)))
    }

    /// The widest unit of this host.
    pub fn widest() -> Self {
        Self::available().last().unwrap_or(Self(Unit::Portable))
    }

    /// Compiles a handler for this unit. Only what is inlined gains, so mark `body` with `#[inline(always)]`.
    pub fn handler(self, body: impl Fn(&mut Context, Mask) -> Flow + Send + Sync + 'static) -> Handler {
        match self.0 {
            Unit::Portable => Box::new(body),
            // SAFETY: `available` found the unit's features on this host.
            #[cfg(target_arch = "x86_64")]
            Unit::Avx2 => unsafe { avx2::handler(body) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Unit::Avx512 => unsafe { avx512::handler(body) },
        }
    }

    /// Runs `body`, which is marked in the same way, on this unit.
    #[inline]
    pub fn run<T>(self, body: impl FnOnce() -> T) -> T {
        match self.0 {
            Unit::Portable => body(),
            // SAFETY: `available` found the unit's features on this host.
            #[cfg(target_arch = "x86_64")]
            Unit::Avx2 => unsafe { avx2::run(body) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Unit::Avx512 => unsafe { avx512::run(body) },
        }
    }
}
