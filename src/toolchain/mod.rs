//! Building guests: finding or installing the compilers, and compiling guest-lib and users' programs.
//!
//! Everything that is built once lives in the user's cache. Compilers write their own diagnostics to standard error.

mod cache;
mod cc;
mod compiler;
mod confined;
mod digest;
mod emulation;
mod guest_lib;
mod host;
mod install;
mod libraries;
mod on_demand;
mod stand_in;
mod tool;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use cache::Cache;
use cc::{Build, Invocation, Language};
pub use cc::{Console, Message};
pub use compiler::{CudaCompiler, Frontend};
pub use confined::{ConfinedCommand, scratch_variables};
pub use digest::{digest, digest_of_file};
pub use guest_lib::SOURCES as GUEST_LIB;
use host::HostCompiler;
pub use host::HostTool;
pub use install::{Component, LICENCE_NOTICE, Progress};
pub use on_demand::OnDemand;

/// Why something could not be built or installed.
#[derive(Debug, thiserror::Error)]
pub enum ToolchainError {
    #[error("no CUDA compiler for Kepler was found; run `m2s-rs setup`, or set M2S_CUDA_HOME to a CUDA 11 toolkit")]
    NoCompiler,
    #[error("M2S_CUDA_HOME is {}, but {reason}", home.display())]
    BadCudaHome { home: PathBuf, reason: String },
    #[error("`{tool}` was not found; {remedy}")]
    MissingTool { tool: String, remedy: &'static str },
    #[error("`{tool}` failed ({status}){output}")]
    Failed { tool: String, status: ExitStatus, output: String },
    #[error(
        "{} needs a later GPU: it compiles for {gpu}, but not for the simulated Kepler, sm_35 (compute capability 3.5)",
        file.display()
    )]
    NeedsLaterGpu { file: PathBuf, gpu: &'static str, status: ExitStatus },
    #[error("-l{name} is one of NVIDIA's closed libraries that `setup --libraries` does not offer")]
    ClosedLibrary { name: String, status: ExitStatus },
    #[error("{needed_by} needs NVIDIA's library {name}, which is not installed; {}", libraries::ADVICE)]
    MissingLibrary { needed_by: String, name: String, status: ExitStatus },
    #[error(
        "cannot download {file}:{attempts}\nRun the command again to resume it; `m2s-rs setup --help` tells how to \
         install with no network"
    )]
    Download { file: &'static str, attempts: String },
    #[error("{0}")]
    Usage(String),
    #[error("the cache {} is not safe to use: {reason}; set M2S_CACHE_DIR to a folder of your own", path.display())]
    UnsafeCache { path: PathBuf, reason: String },
    #[error("there is no place for the cache; set HOME or M2S_CACHE_DIR")]
    NoCache,
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl ToolchainError {
    /// The status of the compiler, if one has run and failed.
    pub fn compiler_status(&self) -> Option<ExitStatus> {
        match self {
            Self::Failed { status, .. }
            | Self::NeedsLaterGpu { status, .. }
            | Self::ClosedLibrary { status, .. }
            | Self::MissingLibrary { status, .. } => Some(*status),
            _ => None,
        }
    }
}

type Result<T> = std::result::Result<T, ToolchainError>;

/// Attaches the path to an I/O error.
fn at(path: &Path) -> impl FnOnce(io::Error) -> ToolchainError {
    move |source| ToolchainError::Io { path: path.to_owned(), source }
}

/// The user's compilers and cache.
pub struct Toolchain {
    cache: Cache,
    host: HostCompiler,
    /// The folder of NVIDIA's libraries, if they are installed.
    libraries: Option<PathBuf>,
}

impl Toolchain {
    /// Opens the user's cache, creating it if need be.
    pub fn open() -> Result<Self> {
        let cache = Cache::open()?;
        let find = |component: Component| {
            let chosen = compiler::chosen_home().and_then(|home| stand_in::behind(&home, component));
            chosen.into_iter().chain([cache.path(&component.cache_entry())]).find(|root| root.is_dir())
        };
        let host = find(Component::HostCompiler).map_or(HostCompiler::System, HostCompiler::Pinned);
        Ok(Self { host, libraries: find(Component::Libraries), cache })
    }

    /// Where guests find their C library and `/bin/sh` on a host that is not x86: among the pinned toolchain's files.
    pub fn default_sysroot() -> Option<PathBuf> {
        emulation::is_needed().then(Self::open)?.ok()?.host.root().map(Path::to_owned)
    }

    /// Where the x86 engine may keep compiled code, if the user has a cache that is safe.
    pub fn folder_for_x86_code() -> Option<PathBuf> {
        Some(Cache::open().ok()?.path("x86-code"))
    }

    /// The CUDA compiler that builds will use, if there is one.
    pub fn find_compiler(&self) -> Result<Option<CudaCompiler>> {
        compiler::find(&self.cache)
    }

    /// Text that changes whenever another compiler or another guest-lib would be used.
    pub fn identity(&self) -> Result<String> {
        Ok(format!("{:?} {:?} {}", self.find_compiler()?, self.host.path(HostTool::Gcc), guest_lib::version()))
    }

    /// Saves in `folder` all that [`Self::set_up`] needs, for either front end and any host.
    #[cfg(feature = "setup")]
    pub fn download(folder: &Path, with_libraries: bool, report: &(dyn Fn(Progress) + Sync)) -> Result<()> {
        install::download(folder, with_libraries, report)
    }

    /// Installs what is missing of the pinned toolchain, and returns the folder that stands in for CUDA. A toolkit that
    /// `$M2S_CUDA_HOME` names takes the place of the pinned one, unless it is for another front end than is `wanted`.
    #[cfg(feature = "setup")]
    pub fn set_up(
        wanted: Option<Frontend>,
        with_libraries: bool,
        from: Option<&Path>,
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<(PathBuf, Frontend)> {
        let before = Self::open()?;
        let chosen = if compiler::chosen_home().is_some() { before.find_compiler()? } else { None };
        let chosen = chosen.filter(|compiler| wanted.is_none_or(|frontend| frontend == compiler.frontend()));
        let frontend = chosen.as_ref().map(CudaCompiler::frontend).or(wanted).unwrap_or(Frontend::Nvcc);
        if frontend == Frontend::Clang {
            cc::find_clang()?;
        }
        let toolkit = Component::Toolkit(frontend);
        let host = before.host.root().is_none().then_some(Component::HostCompiler);
        let libraries = (with_libraries && before.libraries.is_none()).then_some(Component::Libraries);
        let missing = [host, chosen.is_none().then_some(toolkit), libraries];
        install::install(&before.cache, &Vec::from_iter(missing.into_iter().flatten()), from, report)?;

        let toolchain = Self::open()?;
        if emulation::is_needed() {
            report(Progress::Emulating);
        }
        libraries.inspect(|_| report(Progress::LinkingLibraries));
        let home = toolchain.cache.path(&toolkit.cache_entry());
        let compiler =
            chosen.map_or_else(|| CudaCompiler::at(&home), Ok).map_err(|why| at(&home)(io::Error::other(why)))?;
        Ok((stand_in::folder(&toolchain, &compiler)?, frontend))
    }

    /// Does what nvcc would do with `arguments`, for an sm_35 guest that is linked against guest-lib. With `-run`,
    /// returns the command line to simulate.
    pub fn compile(&self, arguments: &[OsString], console: Console) -> Result<Option<Vec<OsString>>> {
        let (first, last) =
            (tool::words_in_variable("NVCC_PREPEND_FLAGS")?, tool::words_in_variable("NVCC_APPEND_FLAGS")?);
        let invocation = Invocation::parse([&first, arguments, &last].concat())?;
        Build::new(self, self.find_compiler()?.as_ref(), invocation, console)?.obey()
    }

    /// Does what gcc or g++ would do with `arguments`, with the compiler and the libraries that `compile` uses.
    pub fn compile_host_code(&self, driver: HostTool, arguments: &[OsString], console: Console) -> Result<()> {
        cc::gcc::run(self, driver, arguments, console)
    }

    /// Whether `program` names a source file, which must be built before it can run.
    pub fn is_source(program: &Path) -> bool {
        Language::of(program).is_some_and(|language| language != Language::DeviceCode)
    }

    /// Builds a source file into `program`, with `-O2` and `options`, and returns every file that went into it. Only
    /// CUDA needs a CUDA compiler. It is linked with those of NVIDIA's libraries whose headers it includes.
    pub fn build(&self, source: &Path, options: &[String], program: &Path) -> Result<Vec<PathBuf>> {
        let invocation = Invocation::parse(self.build_arguments(source, options, program))?;
        Build::new(self, self.find_compiler()?.as_ref(), invocation, &|_| {})?.listing_headers().run()
    }

    /// The arguments with which `cc` does the same.
    pub fn build_arguments(&self, source: &Path, options: &[String], program: &Path) -> Vec<OsString> {
        // A leading dash would make the file's name an option.
        let own = ["-O2".into(), "-o".into(), program.into(), Path::new(".").join(source).into()];
        let libraries = libraries::included_by(source).into_iter().filter(|_| self.libraries.is_some());
        let libraries = libraries.map(|library| format!("-l{}", library.name));
        own.into_iter().chain(options.iter().cloned().chain(libraries).map(OsString::from)).collect()
    }
}
