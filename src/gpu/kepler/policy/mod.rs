//! Replaceable scheduling and caching rules.

pub mod memory;
