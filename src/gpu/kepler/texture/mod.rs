//! Textures and surfaces: their descriptors, and the instructions that read and write through them.

mod descriptor;
mod surface;

pub use descriptor::*;
pub use surface::SURFACE_DESCRIPTOR_BYTES;
