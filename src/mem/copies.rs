//! Copies of programs and libraries, which all processes of a run share. Each part of a file is read once, however often
//! it is loaded, and a later change to the file reaches no process that has loaded it.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use super::backing::copy_file;
use super::runs::Runs;
use super::snapshot::{Snapshot, SnapshotFile};
use crate::files::FileId;

/// When the copies hold more bytes than this, those that no process maps are dropped.
const KEPT_BYTES: u64 = 128 << 20;

#[derive(Default)]
pub struct FileCopies {
    store: SnapshotFile,
    copies: BTreeMap<FileId, FileCopy>,
    /// What has been read since unused copies were last dropped.
    bytes_read: u64,
}

struct FileCopy {
    version: Version,
    /// It has the file's bytes at the same offsets.
    snapshot: Arc<Snapshot>,
    filled: Runs<u64, ()>,
}

/// A file's length, and the times of its last changes.
#[derive(PartialEq)]
struct Version(u64, [i64; 4]);

impl FileCopies {
    /// Notes that `file` has changed, which its times may be too coarse to show.
    pub fn forget(&mut self, file: FileId) {
        self.copies.remove(&file);
    }

    /// A snapshot of `file` in which the host pages `wanted` are filled.
    pub(super) fn snapshot(
        &mut self,
        (file, metadata): (&File, &Metadata),
        wanted: Range<u64>,
        host_page: usize,
    ) -> io::Result<Arc<Snapshot>> {
        if self.bytes_read > KEPT_BYTES {
            self.copies.retain(|_, copy| Arc::strong_count(&copy.snapshot) > 1);
            self.bytes_read = 0;
        }
        let (id, len) = (FileId::from(metadata), metadata.len());
        let version = Version(len, [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()]);
        let mut copy = match self.copies.remove(&id).filter(|copy| copy.version == version) {
            Some(copy) => copy,
            None => {
                let snapshot = Arc::new(self.store.add((len as usize).next_multiple_of(host_page))?);
                FileCopy { version, snapshot, filled: Runs::default() }
            }
        };
        for gap in copy.filled.gaps(wanted.start..wanted.end.min(len)) {
            (&*copy.snapshot.file).seek(SeekFrom::Start(copy.snapshot.offset + gap.start))?;
            copy_file(file, gap.start, (gap.end - gap.start) as usize, &copy.snapshot.file)?;
            self.bytes_read += gap.end - gap.start;
            copy.filled.insert(gap, ());
        }
        Ok(Arc::clone(&self.copies.entry(id).or_insert(copy).snapshot))
    }
}
