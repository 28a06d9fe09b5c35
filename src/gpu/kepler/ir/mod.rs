//! What instructions mean: a small typed form over the 32 lanes of a warp.
//!
//! [`lower`] turns an instruction into a [`Statement`], once. Nothing after that looks at its opcode: the rest is derived
//! from the statement, by matches that name every [`Operation`], so the compiler lists what a new one needs.
//!
//! | module | job |
//! | --- | --- |
//! | `operation`, `operand` | the form itself |
//! | `lower` | from each opcode to an operation |
//! | `function` | operations that are a plain Rust function of one lane |
//! | `formula` | such functions, written so that the compiler can read them |
//! | `float`, `rounding`, `logic` | arithmetic that those functions share with the executor |
//! | `code` | the statements of a kernel and of the functions that it calls |
//! | `resources` | derived: the registers that a statement reads and writes |
//! | `category` | derived: its unit, and how the profiler counts it |
//! | `side_effects`, `shared_stores` | derived: what else it touches, and so whether it may run ahead |
//! | `flag_readers` | derived: which flags of the condition code are ever read |
//! | `places`, `paths`, `liveness` | derived: the registers that a thread may still read, at each instruction |

mod category;
mod code;
mod flag_readers;
mod float;
mod formula;
mod function;
mod liveness;
mod logic;
mod lower;
mod operand;
mod operation;
mod paths;
mod places;
mod resources;
mod rounding;
mod shared_stores;
mod side_effects;
#[cfg(test)]
mod tests;

pub use category::Class;
pub use code::{Code, Line};
pub use flag_readers::FlagReaders;
pub use float::{EXPONENT, SIGN, SINGLE_NAN, Sign, double_result, flushed, saturated, single_result};
pub use formula::{Arithmetic, Binary, Formula, Step};
pub use function::{CompiledFunction, LaneFunction};
pub use liveness::{Live, Liveness};
pub use logic::{Gate, Relation, ShiftKind, count_mask, extend, is_less, ordering_bias, passing};
pub use lower::lower;
pub use operand::{Address, Destination, FloatInput, Input, Number};
pub use operation::{
    AccessKind, Addends, Addition, BarrierOperands, Comparison, ConstantLoad, DoubleFma, FetchKind, FmaKind,
    MemoryAccess, MinMax, Operation, SingleFma, Space, Special, Statement, SurfaceAccess, TextureFetch, Verdict,
    VerdictTarget,
};
pub use places::{ConditionFlag, Effects, Place, Places};
pub use resources::{Resource, Uses};
pub use rounding::{ROUNDER, are_moderate, double_fma, moderate_double_fma, single_sum, to_half};
pub use shared_stores::SharedStores;
pub use side_effects::SideEffects;
