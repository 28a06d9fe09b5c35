//! The file of `run --replace-kernels`, or of a plan's `replace_kernels`. Each message starts with its name.

use std::path::Path;

use super::disasm::LONGEST_FILE_MIB;
use crate::files::read_at_most;
use crate::gpu::kepler::asm::Replacements;

pub fn read(file: &Path) -> Result<Replacements, String> {
    let bytes = read_at_most(file, LONGEST_FILE_MIB).map_err(|error| format!("{}: {error}", file.display()))?;
    Replacements::read(&bytes).map_err(|error| format!("{}: {error}", file.display()))
}

/// After a run, fails if the numbers of the program's own kernels would pass for those of the replacements. Returns a
/// warning if only some were used.
pub fn check_used(file: &Path, replacements: &Replacements) -> Result<Option<String>, String> {
    let unused = replacements.unused().map_err(|problem| format!("{}: {problem}", file.display()))?;
    Ok(unused.split_first().map(|(first, others)| {
        let others = if others.is_empty() { String::new() } else { format!(", nor {} others", others.len()) };
        format!("{}: the program loaded no kernel {first} to replace{others}", file.display())
    }))
}
