//! Compiles hot kernels to host code, for AVX2 and AVX-512. It knows the [IR](super::ir) and no opcode.
//!
//! It changes only speed, and a reader of the model can skip it. Compiled code gives every result, count and fault that
//! the interpreter would, and runs warps in the same order.
//!
//! The unit of compilation is a *version*: a place in the kernel, with facts such as "R4 is one number plus four times
//! the lane's". Its code follows the likeliest path from there, keeps values in the host's registers, and jumps straight
//! to the next version, the next warp or the next round. Whatever it only guesses, a *guard* tests. When one fails, the
//! interpreter takes over from the last point at which the state was in memory; if that is frequent, the version is
//! compiled again without the guess.
//!
//! Timing mode has to be told of every instruction, so for it only *straight runs* of arithmetic are compiled.
//!
//! | module | job |
//! | --- | --- |
//! | `runner` | moves warps between the interpreter and compiled code |
//! | `straight` | lets timing mode run straight runs |
//! | `kernel` | the versions of a kernel, and when they are compiled |
//! | `version`, `profile` | what is known at a place, and what is guessed |
//! | `translate` | from the IR to values |
//! | `values` | from values in 32 lanes to host instructions |
//! | `host` | from those to machine code |
//! | `runtime` | the frame that the code runs in |

mod host;
mod kernel;
mod profile;
mod runner;
mod runtime;
mod straight;
mod translate;
mod values;
mod version;

pub use runner::{Next, Progress, Runner, Schedule, Turns};
pub use runtime::{Ended, Scene, Successor, Successors};
pub use straight::{LONGEST_RUN, Ran, StraightRunner, StraightRuns};
