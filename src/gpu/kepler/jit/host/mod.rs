//! From a straight list of x86 instructions on an endless supply of values, to machine code.
//!
//! | module | job |
//! | --- | --- |
//! | `form` | the instructions and their operands |
//! | `graph` | the list, as it is built: each pure instruction once, constants, and what the state in memory holds |
//! | `schedule` | drops what is not used, and moves saves up and loads down |
//! | `allocate` | gives the values registers |
//! | `emit`, `exit`, `assembler` | the code of each instruction and of each way out, and its bytes |

mod allocate;
mod assembler;
mod emit;
mod exit;
mod form;
mod graph;
mod schedule;

pub use emit::{MachineCode, emit};
pub use exit::{Destination, Ending, Exit};
pub use form::{Action, Address, Class, Condition, Escape, Home, LaneCopy, Op, Operand, Size, Test, Unit, Value};
pub use graph::Graph;
