//! The kernels that take the place of a program's own, and what became of them in a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{AssemblyError, assemble};
use crate::files::decode_text;
use crate::gpu::kepler::cubin::{Cubin, CubinError, EntryKind, FatBinary};
use crate::spelling;

/// Why a file cannot give kernels.
#[derive(Debug, thiserror::Error)]
pub enum ReplacementError {
    #[error(transparent)]
    Assembly(#[from] AssemblyError),
    #[error(transparent)]
    Cubin(#[from] CubinError),
    #[error("it is neither a cubin nor assembly in UTF-8")]
    UnknownFormat,
    #[error("it has no kernel for Kepler")]
    NoKernel,
    #[error("it has two different kernels named {0}; delete one")]
    Ambiguous(String),
}

/// Clones share what they have seen.
#[derive(Clone, Default)]
pub struct Replacements {
    cubins: Arc<[Cubin]>,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    /// The kernels of the modules that the program has loaded.
    kernels: BTreeSet<String>,
    misfit: Option<CubinError>,
}

impl Replacements {
    /// From assembly, a cubin, or any file with fat binaries.
    pub fn read(file: &[u8]) -> Result<Self, ReplacementError> {
        let files = match FatBinary::find_all(file) {
            _ if Cubin::starts(file) => vec![file.to_vec()],
            Err(CubinError::UnknownFormat) => assemble(&decode_text(file).or(Err(ReplacementError::UnknownFormat))?)?,
            binaries => {
                let binaries = binaries?;
                let entries = binaries.iter().filter_map(FatBinary::best).filter(|it| it.kind == EntryKind::Cubin);
                entries.map(|entry| entry.contents()).collect::<Result<_, _>>()?
            }
        };
        let cubins: Arc<[Cubin]> = files.iter().map(|file| Cubin::parse(file)).collect::<Result<_, _>>()?;
        let mut kernels = BTreeMap::new();
        for cubin in cubins.iter() {
            let names: BTreeSet<&str> = cubin.kernel_names().collect();
            for code in cubin.code().filter(|code| names.contains(code.name)) {
                if *kernels.entry(code.name).or_insert_with(|| code.words.clone()) != code.words {
                    return Err(ReplacementError::Ambiguous(code.name.into()));
                }
            }
        }
        if kernels.is_empty() {
            return Err(ReplacementError::NoKernel);
        }
        Ok(Self { cubins, seen: Arc::default() })
    }

    /// The mangled names of its kernels.
    pub fn kernel_names(&self) -> BTreeSet<&str> {
        self.cubins.iter().flat_map(Cubin::kernel_names).collect()
    }

    /// A cubin whose only kernel is the one of this mangled name.
    pub fn only(&self, name: &str) -> Option<Cubin> {
        self.cubins.iter().find(|cubin| cubin.kernel_names().any(|own| own == name)).map(|it| it.with_only(name))
    }

    /// The cubin to load in place of `file`, if it has any of these kernels.
    pub fn apply(&self, file: &[u8]) -> Result<Option<Vec<u8>>, CubinError> {
        if self.cubins.is_empty() {
            return Ok(None);
        }
        let program = Cubin::parse(file)?;
        let mut unreplaced: BTreeSet<&str> = program.kernel_names().collect();
        self.seen().kernels.extend(unreplaced.iter().map(|&name| name.to_owned()));
        // A template's kernel may be in several modules. The one that was made from this has the most in common.
        let mut sources: Vec<&Cubin> = self.cubins.iter().collect();
        sources.sort_by_key(|it| std::cmp::Reverse(it.kernel_names().filter(|name| unreplaced.contains(name)).count()));
        let mut merged: Option<(Cubin, Vec<u8>)> = None;
        for source in sources {
            if source.kernel_names().filter(|name| unreplaced.remove(name)).count() > 0 {
                let next = merged.as_ref().map_or(&program, |(cubin, _)| cubin).with_kernels_of(source);
                let next = next.and_then(|cubin| cubin.to_bytes()).and_then(|file| Ok((Cubin::parse(&file)?, file)));
                merged = Some(next.inspect_err(|error| self.seen().misfit = Some(error.clone()))?);
            }
        }
        Ok(merged.map(|(_, file)| file))
    }

    /// After a run: the kernels that replaced none. It is an error if one did not fit, or none was used.
    pub fn unused(&self) -> Result<Vec<&str>, String> {
        let seen = self.seen();
        if let Some(error) = &seen.misfit {
            return Err(error.to_string());
        }
        let names = self.kernel_names();
        let unused: Vec<&str> = names.iter().copied().filter(|&name| !seen.kernels.contains(name)).collect();
        match unused.first() {
            Some(name) if unused.len() == names.len() => {
                let hint = spelling::hint(name, seen.kernels.iter().map(String::as_str));
                Err(format!("nothing was replaced, since the program loaded no kernel {name}; {hint}names are mangled"))
            }
            _ => Ok(unused),
        }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
