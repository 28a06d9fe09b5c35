//! NVIDIA's libraries: cuBLAS, cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC.
//!
//! The shared forms that NVIDIA ships hold a CUDA runtime that works only with a real driver. The static archives call
//! the public runtime instead, so the shared forms that guests get are linked from those, against guest-lib.

use std::fs;
use std::path::{Path, PathBuf};

use super::cache::link;
use super::guest_lib::{self, SharedLibrary};
use super::host::HostTool;
use super::{Result, Toolchain, at, digest, tool};
use crate::files;
use crate::mem::Width;

/// How to get what is missing.
pub const ADVICE: &str = "run `m2s-rs setup --libraries`";

#[derive(Debug)]
pub struct Library {
    /// What `-l` calls it.
    pub name: &'static str,
    soname: &'static str,
    /// A program that includes one of these needs it.
    headers: &'static [&'static str],
    source: Source,
}

/// Where a library's shared form comes from.
#[derive(Debug)]
enum Source {
    Archives {
        /// The first is linked whole, and the others as far as it needs them.
        names: &'static [&'static str],
        /// The symbols that are seen, as patterns for the linker.
        exports: &'static str,
        /// Libraries earlier in the table that it calls.
        needs: &'static [&'static str],
    },
    /// It shares its code and state with this library, and so is linked into the same file.
    PartOf { library: &'static str, archive: &'static str, exports: &'static str },
    /// NVIDIA's own, which makes no CUDA call.
    Shipped,
}

const fn archives(names: &'static [&'static str], exports: &'static str, needs: &'static [&'static str]) -> Source {
    Source::Archives { names, exports, needs }
}

#[rustfmt::skip]
const ALL: [Library; 9] = [
    Library { name: "cublas", soname: "libcublas.so.11", headers: &["cublas.h", "cublas_v2.h", "cublasXt.h", "cublasLt.h"],
        source: archives(&["cublas_static"], "cublas[A-KM-Z]*; cublasLo*", &[]) },
    Library { name: "cublasLt", soname: "libcublasLt.so.11", headers: &[],
        source: Source::PartOf { library: "cublas", archive: "cublasLt_static", exports: "cublasLt*" } },
    // Only the static cuFFT has callbacks, on a real card too.
    Library { name: "cufft", soname: "libcufft.so.10", headers: &["cufft.h", "cufftXt.h"],
        source: archives(&["cufft_static_nocallback"], "cufft*", &[]) },
    Library { name: "cufftw", soname: "libcufftw.so.10", headers: &["cufftw.h"],
        source: archives(&["cufftw_static"], "fftw*", &["cufft"]) },
    Library { name: "curand", soname: "libcurand.so.10", headers: &["curand.h"],
        source: archives(&["curand_static"], "curand*", &[]) },
    Library { name: "cusparse", soname: "libcusparse.so.11", headers: &["cusparse.h", "cusparse_v2.h"],
        source: archives(&["cusparse_static"], "cusparse*", &[]) },
    Library { name: "cusolver", soname: "libcusolver.so.11", headers: &["cusolverDn.h", "cusolverRf.h", "cusolverSp.h"],
        source: archives(&["cusolver_static", "cusolver_lapack_static", "metis_static"], "cusolver*", &["cublas", "cusparse"]) },
    Library { name: "nvrtc", soname: "libnvrtc.so.11.2", headers: &["nvrtc.h"], source: Source::Shipped },
    Library { name: "nvrtc-builtins", soname: "libnvrtc-builtins.so.11.8", headers: &[], source: Source::Shipped },
];

/// The library that NVIDIA's archives call for threads and `dlopen`.
const SYSTEM_LAYER: &str = "culibos";
const LINK_OPTIONS: [&str; 4] = ["-shared", "-s", "-pthread", "-Wl,-Bsymbolic,--no-undefined,-rpath,$ORIGIN"];

impl Library {
    /// The library that a guest's loader means by `file`, which may lack the version.
    pub fn in_file(file: &str) -> Option<&'static Self> {
        ALL.iter().find(|library| library.soname == file || tool::without_version(library.soname) == file)
    }

    /// Whether `setup --libraries` brings what `-lNAME` asks for, shared or static.
    pub fn is_offered(name: &str) -> bool {
        name == SYSTEM_LAYER || ALL.iter().any(|library| name.split('_').next() == Some(library.name))
    }

    /// The libraries whose headers the text of a source file includes itself. Those that it gets through others do not
    /// count: `curand_kernel.h`, which needs no library, includes `curand.h`.
    fn named_in(source: &[String]) -> impl Iterator<Item = &'static Self> + use<> {
        let included = |line: &String| {
            let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
            rest.split(['<', '>', '"']).nth(1).map(str::to_owned)
        };
        let headers: Vec<String> = source.iter().filter_map(included).collect();
        ALL.iter().filter(move |library| headers.iter().any(|header| library.headers.contains(&header.as_str())))
    }

    pub fn has_headers_in(&self, toolkit: &Path) -> bool {
        self.headers.iter().all(|header| toolkit.join("include").join(header).exists())
    }

    /// Whether NVIDIA's own shared form needs a real driver.
    pub fn needs_relinking(&self) -> bool {
        !matches!(self.source, Source::Shipped)
    }

    /// The file that a guest's loader is given. `installed` is the folder of NVIDIA's files.
    pub fn shared_form(&self, toolchain: &Toolchain, installed: &Path) -> Result<PathBuf> {
        Ok(folder(toolchain, installed)?.join(self.soname))
    }

    /// Puts its shared form in `folder`, where the libraries before it are already.
    fn make(&self, toolchain: &Toolchain, installed: &Path, folder: &Path) -> Result<()> {
        let output = folder.join(self.soname);
        match self.source {
            Source::Archives { names, exports, needs } => self.link(toolchain, names, exports, needs, &output)?,
            Source::PartOf { library, .. } => link(format!("lib{library}.so").as_ref(), &output).map_err(at(folder))?,
            Source::Shipped => link(&installed.join("lib64").join(self.soname), &output).map_err(at(folder))?,
        }
        link(self.soname.as_ref(), &folder.join(tool::without_version(self.soname))).map_err(at(folder))
    }

    fn link(&self, toolchain: &Toolchain, names: &[&str], exports: &str, needs: &[&str], output: &Path) -> Result<()> {
        // NVIDIA gives each symbol its library's name for a version.
        let mut script = format!("{} {{ global: {exports}; local: *; }};", self.soname);
        let mut whole = vec![names[0]];
        for part in &ALL {
            if let Source::PartOf { library, archive, exports } = part.source
                && library == self.name
            {
                script += &format!("{} {{ global: {exports}; }};", part.soname);
                whole.push(archive);
            }
        }
        let (folder, script_file) = (output.parent().unwrap_or(output), output.with_extension("exports"));
        fs::write(&script_file, script).map_err(at(&script_file))?;
        let with_l = |names: &[&str]| names.iter().map(|name| format!("-l{name}")).collect::<Vec<_>>();
        let mut gxx = toolchain.host.for_dynamic_link(HostTool::Gxx).command(HostTool::Gxx);
        gxx.current_dir(folder).args(LINK_OPTIONS).args(["-L.", "-o", self.soname]);
        gxx.arg(format!("-Wl,--soname={}", self.soname));
        gxx.arg(tool::attached("-Wl,--version-script=", script_file.file_name().unwrap_or_default()));
        gxx.arg("-Wl,--whole-archive").args(with_l(&whole)).arg("-Wl,--no-whole-archive");
        gxx.args(with_l(&names[1..])).args(with_l(needs)).args(with_l(&[SYSTEM_LAYER, "dl", "rt"]));
        gxx.args(guest_lib::runtime_functions(toolchain)?.iter().map(|name| format!("-Wl,--wrap={name}")));
        tool::capture(gxx.arg(SharedLibrary::OF_LIBRARIES.soname))?;
        fs::remove_file(&script_file).map_err(at(&script_file))
    }
}

/// The libraries whose headers a source file includes.
pub fn included_by(source: &Path) -> Vec<&'static Library> {
    Library::named_in(&files::source_lines(source)).collect()
}

/// A folder for `-L`, with each library in both forms, which is made the first time. It does not change with guest-lib,
/// since the loader is given the runtime of the day.
pub fn folder(toolchain: &Toolchain, installed: &Path) -> Result<PathBuf> {
    let gxx = toolchain.host.for_dynamic_link(HostTool::Gxx).path(HostTool::Gxx);
    let key = digest([format!("{ALL:?} {LINK_OPTIONS:?} {installed:?} {gxx:?}").as_bytes()]);
    toolchain.cache.entry(&format!("linked-libraries-{key}"), |folder| {
        let runtime = SharedLibrary::OF_LIBRARIES;
        fs::copy(runtime.build(toolchain, Width::Bits64)?, folder.join(runtime.soname)).map_err(at(folder))?;
        for archive in tool::entries_named(&installed.join("lib64"), "") {
            if archive.extension() == Some("a".as_ref()) {
                link(&archive, &folder.join(archive.file_name().unwrap_or_default())).map_err(at(folder))?;
            }
        }
        ALL.iter().try_for_each(|library| library.make(toolchain, installed, folder))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_needs_the_libraries_whose_headers_it_names() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let source = "\u{feff}  # include \"cufft.h\"\r\n#include <curand_kernel.h>\n// #include <nvrtc.h>\n#include<cublas_v2.h>";
        fs::write(&file, source).unwrap();
        assert_eq!(Vec::from_iter(included_by(file.path()).iter().map(|it| it.name)), ["cublas", "cufft"]);
    }

    #[test]
    fn static_and_shared_names_are_known() {
        assert!(
            ["cublas", "cublasLt_static", "cufft_static_nocallback", "culibos"].into_iter().all(Library::is_offered)
        );
        assert!(!["cudnn", "nppc", "cusolverMg"].into_iter().any(Library::is_offered));
        assert_eq!(Library::in_file("libcublasLt.so").map(|it| it.name), Some("cublasLt"));
        assert!(Library::in_file("libcublas.so.12").is_none());
    }
}
