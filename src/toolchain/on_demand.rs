//! What a running guest may need from the toolchain. On an x86 host, a run that needs nothing never opens the cache.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use super::cache::Cache;
use super::libraries::{self, Library};
use super::{Result, Toolchain, ToolchainError, at, compiler, digest, guest_lib, stand_in, tool};
use crate::abi::cuda::{Linkage, Object, PtxCompiler};
use crate::abi::linux::{Libraries, Substitute};
use crate::confine::{has_landlock, limit_tool};
use crate::mem::Width;

/// Assembles PTX, links GPU code, and builds the shared forms of guest-lib, when a guest first asks for them.
#[derive(Default)]
pub struct OnDemand {
    stand_in: OnceCell<Option<PathBuf>>,
    copies_every_source: bool,
}

impl OnDemand {
    /// For a run that `is_confined` or not. Where there is Landlock, that keeps the simulator from a guest's choice of files.
    pub fn new(is_confined: bool) -> Self {
        Self { copies_every_source: is_confined && !has_landlock(), ..Self::default() }
    }
}

impl PtxCompiler for OnDemand {
    fn compile(&self, ptx: &[u8], linkage: Linkage, width: Width) -> std::result::Result<Vec<u8>, String> {
        let options: &[&str] = if linkage == Linkage::Relocatable { &["-c"] } else { &[] };
        make_cubin("ptxas", options, &[("module.ptx".into(), ptx)], width).map_err(|error| error.to_string())
    }

    fn link(&self, objects: &[Object], width: Width) -> std::result::Result<Vec<u8>, String> {
        let files = objects.iter().zip(1..).map(|(object, number)| match object {
            Object::Cubin(bytes) => (format!("input{number}.cubin"), &bytes[..]),
            Object::Host(bytes) => (format!("input{number}.o"), &bytes[..]),
            Object::Archive(bytes) => (format!("input{number}.a"), &bytes[..]),
        });
        make_cubin("nvlink", &[], &files.collect::<Vec<_>>(), width).map_err(|error| error.to_string())
    }

    fn copies_every_source(&self) -> bool {
        self.copies_every_source
    }

    fn keep_source(&self, cubin: &[u8], name: &Path, text: Option<&[u8]>) -> Option<PathBuf> {
        let (cache, file) = (Cache::open().ok()?, name.file_name()?);
        let entry = format!("source-{}", digest([cubin, name.as_os_str().as_encoded_bytes()]));
        if let Some(text) = text {
            cache.entry(&entry, |folder| fs::write(folder.join(file), text).map_err(at(folder))).ok()?;
        }
        Some(cache.path(&entry).join(file)).filter(|copy| copy.is_file())
    }
}

impl Libraries for OnDemand {
    fn substitute(&mut self, name: &str, width: Width) -> Substitute {
        substitute(name, width).unwrap_or_else(|error| Substitute::Failed(error.to_string()))
    }

    fn nvidia_smi(&self) -> Option<PathBuf> {
        guest_lib::nvidia_smi(&Toolchain::open().ok()?).ok()
    }

    fn toolkit(&self) -> Option<PathBuf> {
        let make = || {
            let toolchain = Toolchain::open().ok()?;
            stand_in::folder(&toolchain, &toolchain.find_compiler().ok()??).ok()
        };
        self.stand_in.get_or_init(make).clone()
    }
}

fn substitute(name: &str, width: Width) -> Result<Substitute> {
    let name = &without_hash(name);
    if let Some(library) = guest_lib::SharedLibrary::named(name) {
        return library.build(&Toolchain::open()?, width).map(Substitute::File);
    }
    let Some(library) = Library::in_file(name).filter(|_| width == Width::Bits64) else { return Ok(Substitute::None) };
    let toolchain = Toolchain::open()?;
    Ok(match &toolchain.libraries {
        Some(installed) => Substitute::File(library.shared_form(&toolchain, installed)?),
        None if library.needs_relinking() => Substitute::Advice(format!(
            "the program loads one of NVIDIA's libraries, whose shared forms need a real driver; {} to get ones \
             that work",
            libraries::ADVICE
        )),
        None => Substitute::None,
    })
}

/// A wheel that bundles a library renames it, as in `libcudart-d0da41ae.so.11.0`.
fn without_hash(name: &str) -> String {
    let renamed = name.split_once(".so").and_then(|(stem, version)| Some((stem.rsplit_once('-')?, version)));
    match renamed {
        Some(((stem, hash), version)) if hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            format!("{stem}.so{version}")
        }
        _ => name.into(),
    }
}

/// Runs one of the compiler's tools on files with these names and contents, unless the cache has the result.
fn make_cubin(name: &str, options: &[&str], files: &[(String, &[u8])], width: Width) -> Result<Vec<u8>> {
    let cache = Cache::open()?;
    let compiler = compiler::find(&cache)?.ok_or(ToolchainError::NoCompiler)?;
    let mut arguments = [options, &[tool::width_flag(width), "-arch=sm_35", "-o", "module.cubin"]].concat();
    arguments.extend(files.iter().map(|(file, _)| file.as_str()));
    let inputs = arguments.iter().map(|argument| argument.as_bytes()).chain(files.iter().map(|(_, bytes)| *bytes));
    let key = digest(inputs.chain([compiler.home().as_os_str().as_encoded_bytes()]));
    let entry = cache.entry(&format!("{name}-{key}"), |folder| {
        for (file, bytes) in files {
            let path = folder.join(file);
            fs::write(&path, bytes).map_err(at(&path))?;
        }
        let mut command = compiler.tool(name);
        if cache.is_confined() {
            limit_tool(&mut command);
        }
        tool::capture(command.args(&arguments).current_dir(folder)).map(drop)
    })?;
    let cubin = entry.join("module.cubin");
    let bytes = fs::read(&cubin).map_err(at(&cubin));
    // A confined guest must not fill the disk with modules.
    if cache.is_confined() {
        _ = fs::remove_dir_all(&entry);
        _ = fs::remove_file(entry.with_extension("lock"));
    }
    bytes
}
