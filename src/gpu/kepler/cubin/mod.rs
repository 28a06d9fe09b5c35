//! NVIDIA's containers of GPU code, and the linker that makes one ready to run.
//!
//! A [`FatBinary`] holds cubins and PTX for several architectures. A [`Cubin`] is an ELF file with the code and data
//! of one. [`Cubin::link`] gives it addresses and yields a [`ModuleImage`], which is all that the GPU sees.

mod image;

pub use image::*;

/// Why a cubin or fat binary cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CubinError {
    #[error("malformed {what}: {why}")]
    Malformed { what: &'static str, why: String },
    #[error("{what} takes {bytes} bytes, over the limit of {limit}")]
    TooLarge { what: String, bytes: u64, limit: u64 },
    #[error("the code is for sm_{0}; build it with -arch=sm_35")]
    WrongArchitecture(u32),
    #[error("undefined device symbol `{0}`")]
    Undefined(String),
    #[error("{0} is not supported")]
    Unsupported(String),
}

/// Whether GK110 runs machine code built for this architecture.
pub fn runs_machine_code(sm: u32) -> bool {
    matches!(sm, 32 | 35 | 37)
}

/// What a fat binary's entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    Ptx,
    Cubin,
    Other(u16),
}

/// One image in a fat binary.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub kind: EntryKind,
    /// 35 for sm_35 or compute_35.
    pub sm: u32,
    payload: &'a [u8],
}

impl Entry<'_> {
    /// The cubin or the PTX text, decompressed.
    pub fn contents(&self) -> Result<Vec<u8>, CubinError> {
        Ok(self.payload.to_vec())
    }
}

/// A container of cubins and PTX.
#[derive(Clone, Debug)]
pub struct FatBinary<'a> {
    pub entries: Vec<Entry<'a>>,
}

impl<'a> FatBinary<'a> {
    /// Parses the fat binary at the start of `bytes`.
    pub fn parse(_bytes: &'a [u8]) -> Result<Self, CubinError> {
        todo!()
    }

    /// The cubin that suits GK110 best, else the PTX that does.
    pub fn best(&self) -> Option<&Entry<'a>> {
        todo!()
    }
}

/// The length of the fat binary or cubin that starts at offset 0 of some memory, for calls that pass no length.
/// `read(offset, length)` fetches from that memory. `Ok(None)` means that it is neither (so perhaps PTX).
pub fn image_length(_read: impl Fn(u64, usize) -> Option<Vec<u8>>) -> Result<Option<u64>, CubinError> {
    todo!()
}

/// A parsed cubin, not yet given addresses.
#[derive(Clone, Debug)]
pub struct Cubin {}

impl Cubin {
    pub fn parse(_bytes: &[u8]) -> Result<Cubin, CubinError> {
        todo!()
    }

    /// The bytes of device memory that the module's variables and constant banks need.
    pub fn data_bytes(&self) -> u64 {
        todo!()
    }

    /// How many texture and surface references the module declares.
    pub fn reference_count(&self) -> u32 {
        todo!()
    }

    /// Lays the module out and applies its relocations.
    pub fn link(&self, _placement: Placement) -> Result<ModuleImage, CubinError> {
        todo!()
    }
}
