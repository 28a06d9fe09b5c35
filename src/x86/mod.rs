//! The x86 processor, in user mode.
