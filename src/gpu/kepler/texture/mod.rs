//! Textures and surfaces: their descriptors, and the arithmetic of fetching through them.
//!
//! Nothing here knows about warps or registers; `exec::ops` has the instructions.

mod descriptor;
mod sampling;
pub mod surface;
#[cfg(test)]
mod tests;
mod texel;

pub use descriptor::*;
pub use sampling::{Fetch, Unreadable};
pub use surface::SURFACE_DESCRIPTOR_BYTES;
pub use texel::Texel;
