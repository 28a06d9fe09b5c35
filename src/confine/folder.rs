//! What a command has left in its folder.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use goblin::elf::Elf;
use goblin::elf::header::{ET_DYN, ET_EXEC};

use super::BYTES_PER_NAME;

/// What lies under `folder`, as a quota of output counts it. `None` means that a part cannot be looked into.
pub fn bytes_under(folder: &Path) -> Option<u64> {
    let mut bytes = 0_u64;
    let add = |_: &Path, file: &Metadata| {
        bytes = bytes.saturating_add(if file.is_dir() { 0 } else { size(file) }.max(BYTES_PER_NAME));
    };
    visit(folder, add).ok().map(|()| bytes)
}

/// A file's length, or the room that it has reserved if that is more.
pub fn size(file: &Metadata) -> u64 {
    file.len().max(stored(file))
}

/// The bytes that a file really takes.
pub fn stored(file: &Metadata) -> u64 {
    file.blocks() * 512
}

/// Makes the programs executable that have been written since `start` was. GNU ld does that with `chmod`, which a
/// confined command cannot use.
pub fn mark_programs(folder: &Path, start: &Metadata) {
    let is_program = |path: &Path| {
        let mut head = [0; 64];
        File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
            && Elf::parse_header(&head).is_ok_and(|header| [ET_EXEC, ET_DYN].contains(&header.e_type))
    };
    // A program that is missed says "permission denied" when it is run.
    _ = visit(folder, |path, file| {
        let is_new = file.nlink() == 1 && file.modified().ok() >= start.modified().ok();
        if file.is_file() && is_new && is_program(path) {
            _ = fs::set_permissions(path, Permissions::from_mode(file.mode() & 0o777 | (file.mode() & 0o444) >> 2));
        }
    });
}

/// Shows `see` all that lies under `folder`, and follows no link. What vanishes meanwhile is left out.
fn visit(folder: &Path, mut see: impl FnMut(&Path, &Metadata)) -> io::Result<()> {
    fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
        result.map(Some).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) })
    }
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in unless_gone(fs::read_dir(&folder))?.into_iter().flatten() {
            if let Some((file, path)) = unless_gone(entry.and_then(|entry| Ok((entry.metadata()?, entry.path()))))? {
                see(&path, &file);
                pending.extend(file.is_dir().then_some(path));
            }
        }
    }
    Ok(())
}
