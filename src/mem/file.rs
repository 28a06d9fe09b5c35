//! Files in an address space.
//!
//! A small private mapping is read in, so nothing that happens to the file later can reach the run. Shared and large
//! mappings are mapped by the host. Only pages inside the file ever are, or the host would take SIGBUS.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use super::space::pages;
use super::{AddressSpace, PAGE_SIZE, Permissions, Purpose, Region};

/// Private mappings up to this size are read in.
const READ_IN_LIMIT: u64 = 16 << 20;

/// Who sees what happens to a mapped file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Stores stay in this space.
    Private,
    /// The mapping shows what others write, but may never be written.
    ReadOnly,
    /// Stores reach the file and all who map it.
    Shared,
}

/// The part of a file that a region shows.
#[derive(Clone, Debug)]
pub struct FileView {
    pub path: Arc<str>,
    /// Where in the file the region starts.
    pub offset: u64,
    pub sharing: Sharing,
    /// The file's device and inode numbers.
    pub identity: (u64, u64),
    /// The file's length when it was last looked at. Pages past it grant nothing.
    file_len: u64,
    /// What pages grant when the file grows into them.
    permissions: Permissions,
    /// The file, unless it was read in.
    linked: Option<Arc<File>>,
}

impl PartialEq for FileView {
    fn eq(&self, other: &Self) -> bool {
        let key =
            |view: &Self| (view.identity, view.offset, view.sharing, view.file_len, view.permissions, view.is_linked());
        key(self) == key(other)
    }
}

impl Eq for FileView {}

impl FileView {
    /// Whether the host maps the file.
    pub fn is_linked(&self) -> bool {
        self.linked.is_some()
    }

    /// Where the file ends in a region at `range`, to a whole page.
    pub fn end_in(&self, range: &Range<u64>) -> u64 {
        let inside = self.file_len.saturating_sub(self.offset).next_multiple_of(PAGE_SIZE);
        range.start + inside.min(range.end - range.start)
    }
}

impl AddressSpace {
    /// Maps `file`, from `offset` on, over whatever was in `range`.
    pub fn map_file(
        &mut self,
        range: Range<u64>,
        permissions: Permissions,
        (file, path): (&File, &str),
        offset: u64,
        sharing: Sharing,
    ) -> io::Result<()> {
        let metadata = file.metadata()?;
        let (identity, file_len) = ((metadata.dev(), metadata.ino()), metadata.len());
        let mut view = FileView { path: path.into(), offset, sharing, identity, file_len, permissions, linked: None };
        let end = view.end_in(&range);
        if sharing != Sharing::Private || end - range.start > READ_IN_LIMIT {
            view.linked = Some(Arc::new(file.try_clone()?));
        }
        let is_linked = view.is_linked();
        self.install(Region { range: range.clone(), purpose: Purpose::File(view) }, permissions)?;
        if !is_linked && end > range.start {
            let len = (file_len - offset).min(end - range.start);
            self.memory.populate(range.start as usize..end as usize);
            file.read_exact_at(&mut self.memory[range.start as usize..][..len as usize], offset)?;
        }
        Ok(())
    }

    /// Follows the mapped files that have grown or shrunk.
    pub fn refit_files(&mut self) -> io::Result<()> {
        let mut changes = Vec::new();
        for Region { range, purpose } in self.regions.iter_mut() {
            let Purpose::File(view) = purpose else { continue };
            let Some(file) = &view.linked else { continue };
            let old_end = view.end_in(range);
            view.file_len = file.metadata()?.len();
            changes.push((range.start, view.clone(), old_end, view.end_in(range)));
        }
        for (start, view, old_end, new_end) in changes {
            if new_end > old_end {
                self.link(&view, start, old_end..new_end)?;
                self.table[pages(&(old_end..new_end))].fill((view.permissions | Permissions::MAPPED).bits());
            } else if new_end < old_end {
                self.restrict(new_end..old_end);
                self.memory.detach(new_end as usize..old_end as usize)?;
                self.table[pages(&(new_end..old_end))].fill(Permissions::MAPPED.bits());
            }
        }
        Ok(())
    }

    /// Maps a region of any purpose: zeroed pages, or those of a linked file.
    pub(super) fn install(&mut self, region: Region, permissions: Permissions) -> io::Result<()> {
        let Region { range, purpose } = region;
        self.map(range.clone(), permissions, purpose.clone()).map_err(io::Error::other)?;
        if let Purpose::File(view) = &purpose {
            let end = view.end_in(&range);
            self.table[pages(&(end..range.end))].fill(Permissions::MAPPED.bits());
            self.link(view, range.start, range.start..end)?;
        }
        Ok(())
    }

    /// Has the host map `part` of a region that begins at `start`.
    fn link(&mut self, view: &FileView, start: u64, part: Range<u64>) -> io::Result<()> {
        let Some(file) = view.linked.as_ref().filter(|_| !part.is_empty()) else { return Ok(()) };
        let offset = view.offset + (part.start - start);
        self.memory.attach(part.start as usize..part.end as usize, file, offset, view.sharing == Sharing::Shared)
    }
}
