//! Measures what a group of the host's processes holds, and what lies in a folder.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Pid, getpgid};

use super::BYTES_PER_NAME;
use crate::files::FileId;

#[derive(Default)]
pub struct GroupUsage {
    pub threads: u64,
    /// Bytes, with those of files in memory.
    pub memory: u64,
    /// The bytes of open files that have been deleted, and so are in no folder.
    pub nameless: u64,
}

impl GroupUsage {
    pub fn of(group: Pid) -> Self {
        let (mut usage, mut counted) = (Self::default(), BTreeSet::new());
        for process in entries("/proc".as_ref()) {
            let id = process.file_name().to_str().and_then(|name| name.parse().ok()).map(Pid::from_raw);
            if id.is_some_and(|id| getpgid(Some(id)) == Ok(group)) {
                // A first thread that has ended shows neither memory nor descriptors.
                let threads: Vec<_> = entries(&process.path().join("task")).collect();
                usage.threads += threads.len() as u64;
                threads.iter().find_map(|thread| usage.add_process(&thread.path(), &mut counted));
            }
        }
        usage
    }

    /// Adds what one of its threads shows, if that is anything.
    fn add_process(&mut self, thread: &Path, counted: &mut BTreeSet<FileId>) -> Option<()> {
        self.memory += private_memory(thread)?;
        for descriptor in entries(&thread.join("fd")).map(|entry| entry.path()) {
            let Some(file) = descriptor.metadata().ok().filter(|file| file.nlink() == 0) else { continue };
            if FileId::of(&file).is_some_and(|id| counted.insert(id)) {
                match descriptor.read_link() {
                    Ok(name) if name.as_os_str().as_bytes().starts_with(b"/memfd:") => self.memory += stored(&file),
                    _ => self.nameless = self.nameless.saturating_add(file.len().max(stored(&file))),
                }
            }
        }
        Some(())
    }
}

/// The bytes that a process keeps in memory or in swap, apart from files on a disk. It is named by its folder in `/proc`.
pub fn private_memory(process: &Path) -> Option<u64> {
    let status = fs::read(process.join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB")?.trim().parse().ok());
    let others: u64 = ["RssShmem:", "VmSwap:", "VmPTE:"].into_iter().filter_map(field).sum();
    field("RssAnon:").map(|anonymous: u64| (anonymous + others) << 10)
}

/// What lies under `folder`, as a quota of output counts it. A part that cannot be looked into counts as endless.
pub fn bytes_under(folder: &Path) -> u64 {
    let (mut pending, mut bytes) = (vec![folder.to_owned()], 0_u64);
    while let Some(folder) = pending.pop() {
        let listed = fs::read_dir(&folder).map_or_else(|error| vec![Err(error)], Vec::from_iter);
        for found in listed.into_iter().map(|entry| entry.and_then(|entry| Ok((entry.metadata()?, entry)))) {
            let size = match found {
                Ok((file, entry)) if file.is_dir() => {
                    pending.push(entry.path());
                    BYTES_PER_NAME
                }
                Ok((file, _)) => file.len().max(stored(&file)).max(BYTES_PER_NAME),
                Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
                Err(_) => u64::MAX,
            };
            bytes = bytes.saturating_add(size);
        }
    }
    bytes
}

fn stored(file: &Metadata) -> u64 {
    file.blocks() * 512
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
