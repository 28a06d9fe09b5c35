//! Tests that use the product from the outside. They share one binary, so that it is linked once.

mod accuracy;
mod cuda;
mod disasm;
mod exec;
mod linux;
mod support;
mod timing;
mod trace;
mod x86;
