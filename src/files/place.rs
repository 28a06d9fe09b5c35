//! Where a name leads, whatever its spelling and through any links.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The most symbolic links in a row, as in Linux.
const MAX_LINKS: usize = 40;

/// What writing to a name would reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A regular file, which need not exist yet. The path is absolute and has no links.
    File(PathBuf),
    /// The simulator's standard output, as by `/dev/stdout`.
    Stdout,
    Stderr,
    /// A device, a pipe or a folder.
    Special,
}

impl Place {
    pub fn of(path: &Path) -> io::Result<Self> {
        let (exists, is_file) = path.metadata().map_or((false, false), |found| (true, found.is_file()));
        if !exists && [&b"/"[..], b"/."].iter().any(|end| path.as_os_str().as_encoded_bytes().ends_with(end)) {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            match path.to_str() {
                Some("/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1") => return Ok(Self::Stdout),
                Some("/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2") => return Ok(Self::Stderr),
                _ if exists && !is_file => return Ok(Self::Special),
                _ => {}
            }
            let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
            let folder = folder.canonicalize()?;
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                // A link in /proc can lead to an open file that has no name.
                Err(_) if exists && !path.exists() => return Ok(Self::Special),
                Err(_) => return Ok(Self::File(folder.join(name))),
            }
        }
        Err(nix::errno::Errno::ELOOP.into())
    }

    /// The standard stream that it is, if it is one. The copy shares its position with what the program prints, where
    /// a new opening would write over that.
    pub(super) fn stream(&self) -> io::Result<Option<File>> {
        match self {
            Self::Stdout => Ok(Some(io::stdout().as_fd().try_clone_to_owned()?.into())),
            Self::Stderr => Ok(Some(io::stderr().as_fd().try_clone_to_owned()?.into())),
            Self::File(_) | Self::Special => Ok(None),
        }
    }
}

/// Tells a regular file from all others, under any of its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(&path.metadata().ok()?)
    }

    pub fn of(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| metadata.into())
    }
}

impl From<&Metadata> for FileId {
    fn from(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}
