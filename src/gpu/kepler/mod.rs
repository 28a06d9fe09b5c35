//! The Kepler GK110.

pub mod cubin;
pub mod exec;
pub mod isa;
pub mod nested;
pub mod policy;
pub mod texture;
pub mod timing;
