//! What a guest program can ask of the system under it.

pub mod cuda;
pub mod linux;
