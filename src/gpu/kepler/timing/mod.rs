//! The cycle-level model.

pub mod memory;
