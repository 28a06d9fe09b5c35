//! The address space that CPU and GPU share.
