//! Measures what a group of the host's processes holds.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Pid, getpgid};

use super::folder::{size, stored};
use crate::files::{FileId, ProcessStatus};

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
        self.memory += ProcessStatus::of(thread).private_bytes()?;
        for descriptor in entries(&thread.join("fd")).map(|entry| entry.path()) {
            let Some(file) = descriptor.metadata().ok().filter(|file| file.nlink() == 0) else { continue };
            if FileId::of(&file).is_some_and(|id| counted.insert(id)) {
                match descriptor.read_link() {
                    Ok(name) if name.as_os_str().as_bytes().starts_with(b"/memfd:") => self.memory += stored(&file),
                    _ => self.nameless = self.nameless.saturating_add(size(&file)),
                }
            }
        }
        Some(())
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
