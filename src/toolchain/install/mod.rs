//! Installing the pinned toolchain into the cache, without root: CUDA 11.8, the last release that targets Kepler, and
//! a host compiler that it supports.

#[cfg(feature = "setup")]
mod fetch;
mod pins;
#[cfg(feature = "setup")]
mod unpack;

use std::fs;
use std::path::Path;

use pins::{Part, Pin};

use super::cache::{Cache, link, write};
use super::compiler::Frontend;
use super::{Result, ToolchainError, at, emulation, host, tool};

/// What a user must be told about the download.
pub const LICENCE_NOTICE: &str = "The CUDA toolkit is NVIDIA's software, under NVIDIA's licence, not that of m2s-rs: \
                                  https://docs.nvidia.com/cuda/archive/11.8.0/eula/";

/// Tells nvcc where its parts are, relative to itself.
const NVCC_PROFILE: &str = r#"TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
"#;

/// What `setup` is busy with.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// `done` and `total` count the bytes of all files.
    Fetching {
        file: &'static str,
        done: u64,
        total: u64,
    },
    Unpacking(Component),
    LinkingLibraries,
    /// guest-lib may be about to be compiled by an emulated toolchain, which is slow.
    Emulating,
}

/// One entry of the cache.
#[derive(Clone, Copy, Debug)]
pub enum Component {
    HostCompiler,
    Toolkit(Frontend),
    Libraries,
}

impl Component {
    fn parts(self) -> &'static [Part] {
        match self {
            Self::HostCompiler if emulation::is_needed() => &[Part::Host, Part::Runtime],
            Self::HostCompiler => &[Part::Host],
            Self::Toolkit(Frontend::Nvcc) => &[Part::Cuda, Part::Nvcc],
            Self::Toolkit(Frontend::Clang) => &[Part::Cuda],
            Self::Libraries => &[Part::Libraries],
        }
    }

    pub fn cache_entry(self) -> String {
        let kind = match self {
            Self::HostCompiler => "gcc-11",
            Self::Toolkit(Frontend::Nvcc) => "cuda-11.8",
            Self::Toolkit(Frontend::Clang) => "cuda-11.8-for-clang",
            Self::Libraries => "libraries-11.8",
        };
        format!("{kind}-{}", pins::digest_of(self.parts()))
    }

    /// Adds to the unpacked files what they need in order to work in `root`.
    fn complete(self, root: &Path) -> std::io::Result<()> {
        match self {
            Self::HostCompiler => host::make_relocatable(root),
            Self::Toolkit(_) => {
                write(&root.join("bin/nvcc.profile"), false, &mut NVCC_PROFILE.as_bytes())?;
                link(Path::new("libnvvm.so"), &root.join("nvvm/lib64/libnvvm.so.4"))
            }
            Self::Libraries => Ok(()),
        }
    }
}

fn pins_of(components: &[Component]) -> Vec<Pin> {
    Pin::of(&components.iter().flat_map(|component| component.parts()).copied().collect::<Vec<_>>())
}

/// Saves the pinned files in `folder`, to be installed from there.
#[cfg(feature = "setup")]
pub fn download(folder: &Path, with_libraries: bool, report: &(dyn Fn(Progress) + Sync)) -> Result<()> {
    let mut parts = vec![Part::Host, Part::Runtime, Part::Cuda, Part::Nvcc];
    parts.extend(with_libraries.then_some(Part::Libraries));
    fetch::fetch(&Pin::of(&parts), folder, report)
}

/// Installs those of `components` that the cache lacks, from the files in `from`, or else from the network.
#[cfg(feature = "setup")]
pub fn install(
    cache: &Cache,
    components: &[Component],
    from: Option<&Path>,
    report: &(dyn Fn(Progress) + Sync),
) -> Result<()> {
    let _lock = cache.lock("downloads")?;
    let is_missing = |component: &Component| !cache.path(&component.cache_entry()).is_dir();
    let missing: Vec<Component> = components.iter().copied().filter(is_missing).collect();
    let downloads = cache.path("downloads");
    match from {
        Some(folder) => check(&pins_of(&missing), folder)?,
        None => fetch::fetch(&pins_of(&missing), &downloads, report)?,
    }
    let files = from.unwrap_or(&downloads);
    for component in missing {
        report(Progress::Unpacking(component));
        cache.entry(&component.cache_entry(), |root| {
            let pins = Pin::of(component.parts());
            tool::on_all_cores(&pins, |pin| unpack::unpack(pin, files, root).map_err(at(root)))?;
            component.complete(root).map_err(at(root))
        })?;
    }
    if from.is_none() { fs::remove_dir_all(&downloads).map_err(at(&downloads)) } else { Ok(()) }
}

/// Fails unless `folder` holds every file of `pins`, unchanged.
fn check(pins: &[Pin], folder: &Path) -> Result<()> {
    fs::read_dir(folder).map_err(at(folder))?;
    let Some(pin) = pins.iter().find(|pin| !pin.matches(&folder.join(pin.name()))) else { return Ok(()) };
    let path = folder.join(pin.name());
    let fault = if path.exists() { "has the wrong checksum" } else { "is missing" };
    let option = if pin.part == Part::Libraries { " --libraries" } else { "" };
    let remedy = format!("`m2s-rs setup{option} --download DIR` fills such a folder, on a machine with a network");
    Err(ToolchainError::Usage(format!("{} {fault}; {remedy}", path.display())))
}
