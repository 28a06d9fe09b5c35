//! Users' files: reads with a size limit, atomic writes, and outputs that never overwrite an input.

mod kind;
mod outputs;
mod place;
mod process;
mod text;
pub mod toml;

use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

pub use kind::{OutputKind, is_source};
use nix::unistd::{AccessFlags, access};
pub use outputs::{Access, Outputs};
pub use place::{FileId, Place};
pub use process::ProcessStatus;
pub use text::{MAX_TEXT_MIB, NotText, decode_text, read_text, source_lines};

/// The bytes of a file, unless it has more than `most_mib` MiB of them. A device or a pipe may have no end at all.
pub fn read_at_most(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let (file, limit, mut bytes) = (File::open(path)?, most_mib << 20, Vec::new());
    let stated = file.metadata()?.len();
    if stated <= limit {
        bytes.try_reserve_exact(stated as usize)?;
        if file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is longer than the limit of {most_mib} MiB")))
}

/// Fails now if [`write_whole`] could not start at `path` later. Leaves nothing behind.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let probe = Place::of(path).and_then(|place| match place {
        Place::File(file) => existing(&file).and_then(|_| tempfile::tempfile_in(folder_of(&file))).map(drop),
        _ if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => Ok(()),
    });
    probe.map_err(|error| io::Error::new(error.kind(), format!("it cannot be written: {}", error.kind())))
}

/// Replaces the file that `path` leads to by what `write` gives, or leaves it as it was. The file keeps its permissions.
/// A standard stream, a device or a pipe is written in place.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    match Place::of(path)? {
        Place::File(file) => replace(&file, existing(&file)?.as_ref(), write),
        _ => fill(create_in_place(path)?, write),
    }
}

/// Opens what `path` leads to for writing as it is: a standard stream goes on, and a file is emptied.
pub fn create_in_place(path: &Path) -> io::Result<File> {
    Place::of(path)?.stream()?.map_or_else(|| File::create(path), Ok)
}

/// Puts an empty file where [`write_whole`] would write, and opens that for [`fill`].
pub fn open_empty(path: &Path) -> io::Result<File> {
    if matches!(Place::of(path)?, Place::File(_)) {
        write_whole(path, |_| Ok(()))?;
    }
    create_in_place(path)
}

/// The file that is to be replaced, if there is one. A rename would pay no heed to its write protection.
fn existing(file: &Path) -> io::Result<Option<Metadata>> {
    file.metadata().ok().map(|metadata| Ok(access(file, AccessFlags::W_OK).map(|()| metadata)?)).transpose()
}

/// Writes a draft with the owner and the permissions of `old`, and renames it to `file`.
fn replace(
    file: &Path,
    old: Option<&Metadata>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let first_mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let draft = tempfile::Builder::new().permissions(first_mode).tempfile_in(folder_of(file));
    // The library's message names the draft, which means nothing to the user.
    let (draft, draft_path) = draft.map_err(|error| io::Error::from(error.kind()))?.into_parts();
    if let Some(old) = old {
        // Only root can keep another user's ownership. A group that cannot be kept passes its rights to no other.
        _ = fchown(&draft, Some(old.uid()), None);
        let keeps_group = draft.metadata()?.gid() == old.gid() || fchown(&draft, None, Some(old.gid())).is_ok();
        // A file system without permissions may refuse, and the draft then stays private.
        _ = draft.set_permissions(Permissions::from_mode(old.mode() & if keeps_group { 0o777 } else { 0o707 }));
    }
    fill(draft, write)?;
    Ok(draft_path.persist(file)?)
}

/// Writes what `write` gives to `file`, and closes it.
pub fn fill(file: File, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut output = BufWriter::new(file);
    write(&mut output)?;
    // A network file system may tell of a full disk only when the file is closed.
    Ok(nix::unistd::close(output.into_inner()?)?)
}

/// Makes temporary folders that other users cannot look into.
pub fn private_folders() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(0o700));
    builder
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new("/"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.json");
        fs::write(&path, "old").unwrap();
        let full_disk = |output: &mut dyn Write| output.write_all(b"new").and(Err(io::ErrorKind::StorageFull.into()));
        assert!(write_whole(&path, full_disk).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_long_file_and_an_endless_one_are_refused_by_the_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(1 << 20).unwrap();
        assert_eq!(read_at_most(file.path(), 1).unwrap().len(), 1 << 20);
        file.as_file().set_len(1 << 40).unwrap();
        for path in [file.path(), Path::new("/dev/zero")] {
            assert!(read_at_most(path, 1).unwrap_err().to_string().contains("limit of 1 MiB"));
        }
    }
}
