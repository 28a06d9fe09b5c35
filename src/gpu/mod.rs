//! The GPU.

pub mod kepler;
