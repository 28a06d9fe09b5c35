//! The files in which compiled code outlasts a run, one for each object.
//!
//! A file holds the code of each page, then an index of those, then the [`Extent`] of that index. Every part has a
//! checksum, and one that fails it counts as absent. No file is ever changed: a new one takes its name, so runs at the
//! same time need no lock, and the last one's code stays.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::PathBuf;

use bytemuck::{Pod, Zeroable};
use nix::sys::resource::{Resource, getrlimit};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::PageCode;

/// Beyond either of these, the oldest files are removed.
const MOST_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 1024;
/// Each file that is read stays open. Guests need the host's descriptors too, so the cache takes one in this many.
const SHARE_OF_DESCRIPTORS: u64 = 32;

/// Where a part of a file is.
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
struct Extent {
    offset: u64,
    len: u64,
    checksum: u64,
}

pub struct Folder {
    path: PathBuf,
    /// What tells this build of the simulator from any other.
    build: [i64; 6],
    /// How many more files may be opened.
    may_open: u64,
}

impl Folder {
    pub fn new(path: PathBuf) -> Option<Self> {
        let it = fs::metadata(own_file()?).ok()?;
        let build = [it.ino() as i64, it.len() as i64, it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
        let descriptors = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(_, hard)| hard);
        Some(Self { path, build, may_open: (descriptors / SHARE_OF_DESCRIPTORS).min(MOST_FILES as u64) })
    }

    /// The path of an object's file, and the seed of its checksums, which no file of another name passes.
    fn name_of(&self, key: u128) -> (PathBuf, u64) {
        let name = xxh3_128(&[bytemuck::bytes_of(&self.build), &key.to_le_bytes()].concat());
        (self.path.join(format!("{name:032x}")), name as u64)
    }

    pub fn open(&mut self, key: u128) -> Option<CodeFile> {
        let (path, seed) = (self.may_open > 0).then(|| self.name_of(key))?;
        let file = File::open(path).ok()?;
        let (bytes, mut last) = (file.metadata().ok()?.len(), Extent::zeroed());
        file.read_exact_at(bytemuck::bytes_of_mut(&mut last), bytes.checked_sub(size_of::<Extent>() as u64)?).ok()?;
        let file = CodeFile { file, bytes, seed, index: BTreeMap::new() };
        let index = postcard::from_bytes(&file.part(last)?).ok()?;
        self.may_open -= 1;
        Some(CodeFile { index, ..file })
    }

    /// Writes these pages, and the others that the `old` file has.
    pub(super) fn write(&self, key: u128, pages: &FxHashMap<u64, PageCode>, old: Option<&CodeFile>) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        let ((path, seed), mut offset) = (self.name_of(key), 0);
        let mut draft = BufWriter::with_capacity(1 << 18, NamedTempFile::new_in(&self.path)?);
        let mut append = |part: &[u8]| {
            let extent = Extent { offset, len: part.len() as u64, checksum: xxh3_64_with_seed(part, seed) };
            offset += extent.len;
            draft.write_all(part).map(|()| extent)
        };
        let mut index = BTreeMap::new();
        for (&page, code) in pages.iter().filter(|(_, code)| !code.regions.is_empty()) {
            index.insert(page, append(&postcard::to_extend(code, Vec::new()).map_err(io::Error::other)?)?);
        }
        if let Some(old) = old {
            let unread = old.index.iter().filter(|(page, _)| !pages.contains_key(page));
            for (page, part) in unread.filter_map(|(&page, &extent)| Some((page, old.part(extent)?))) {
                index.insert(page, append(&part)?);
            }
        }
        let last = append(&postcard::to_extend(&index, Vec::new()).map_err(io::Error::other)?)?;
        append(bytemuck::bytes_of(&last))?;
        let draft = draft.into_inner()?;
        // Renaming over a file would make ext4 write the new one to disk at once.
        _ = fs::remove_file(&path);
        Ok(draft.persist(path).map(drop)?)
    }

    /// Removes the oldest files, if there are too many.
    pub fn prune(&self) {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry))).collect();
        files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
        let mut bytes = 0;
        for (newer, (metadata, entry)) in files.into_iter().enumerate() {
            bytes += metadata.len();
            if bytes > MOST_BYTES || newer >= MOST_FILES {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// The file that this code runs from. `/proc/self/exe` may be a loader or an emulator instead.
fn own_file() -> Option<String> {
    let (maps, here) = (fs::read_to_string("/proc/self/maps").ok()?, own_file as *const () as usize);
    let end_of = |line: &str| usize::from_str_radix(line.split(['-', ' ']).nth(1)?, 16).ok();
    let line = maps.lines().find(|line| end_of(line).is_some_and(|end| end > here))?;
    Some(line[line.find('/')?..].into())
}

pub struct CodeFile {
    file: File,
    bytes: u64,
    seed: u64,
    /// By the address of each page.
    index: BTreeMap<u64, Extent>,
}

impl CodeFile {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn read(&self, page: u64) -> Option<PageCode> {
        postcard::from_bytes(&self.part(*self.index.get(&page)?)?).ok()
    }

    fn part(&self, Extent { offset, len, checksum }: Extent) -> Option<Vec<u8>> {
        let mut part = (len <= self.bytes.min(MOST_BYTES)).then(|| vec![0; len as usize])?;
        self.file.read_exact_at(&mut part, offset).ok()?;
        (xxh3_64_with_seed(&part, self.seed) == checksum).then_some(part)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_build_is_told_by_the_running_executable() {
        assert_eq!(own_file().map(PathBuf::from), std::env::current_exe().ok());
    }

    #[test]
    fn the_oldest_files_go_when_the_folder_is_full() {
        let folder = tempfile::tempdir().unwrap();
        for (name, time) in [("old", 1), ("newest", 3), ("new", 2)] {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(MOST_BYTES / 2).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(time)).unwrap();
        }
        Folder::new(folder.path().into()).unwrap().prune();
        assert_eq!(["old", "new", "newest"].map(|name| folder.path().join(name).exists()), [false, true, true]);
    }
}
