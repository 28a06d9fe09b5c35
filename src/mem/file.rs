//! Files in an address space.
//!
//! A mapped file is *linked*: the host maps it. Only pages inside the file ever are, or the host would take SIGBUS.
//! Programs and their libraries are copied instead, so that rebuilding one cannot reach a run that has loaded it.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::snapshot::{SnapshotView, punch_hole};
use super::{AddressSpace, FileCopies, PAGE_SIZE, Permissions, Purpose, Region};
use crate::files::FileId;

/// The most bytes that are copied for one mapping.
const COPY_LIMIT: u64 = 16 << 20;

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
    pub identity: FileId,
    /// The file's length when it was last looked at. Pages past it grant nothing.
    file_len: u64,
    /// What pages grant when the file grows into them.
    pub(super) permissions: Permissions,
    /// The file, unless it was copied.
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
    fn new((metadata, path): (&Metadata, &str), offset: u64, sharing: Sharing, permissions: Permissions) -> Self {
        let (identity, file_len) = (FileId::from(metadata), metadata.len());
        Self { path: path.into(), offset, sharing, identity, file_len, permissions, linked: None }
    }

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
        source: (&File, &str),
        offset: u64,
        sharing: Sharing,
    ) -> io::Result<()> {
        let mut view = FileView::new((&source.0.metadata()?, source.1), offset, sharing, permissions);
        view.linked = Some(Arc::new(source.0.try_clone()?));
        self.install(Region { range, purpose: Purpose::File(view) }, permissions)
    }

    /// The same for a private mapping that need not follow the file. Unless it is large, it is a copy.
    pub fn load_file(
        &mut self,
        range: Range<u64>,
        permissions: Permissions,
        (file, path): (&File, &str),
        offset: u64,
        copies: &mut FileCopies,
    ) -> io::Result<()> {
        let metadata = file.metadata()?;
        let view = FileView::new((&metadata, path), offset, Sharing::Private, permissions);
        let (start, inside) = (range.start, range.start..view.end_in(&range));
        if inside.end - start > COPY_LIMIT {
            return self.map_file(range, permissions, (file, path), offset, Sharing::Private);
        }
        self.unmap(range.clone())?;
        self.regions.insert(Region { range, purpose: Purpose::File(view) });
        for part in self.split_at_linear(inside) {
            let piece = self.place(part, None, permissions)?;
            let (memory, offsets) = (&mut self.area_mut(piece.home).memory, piece.offsets());
            let in_file = offset + (piece.addresses.start - start);
            let (wanted, page) = (in_file..in_file + offsets.len() as u64, memory.host_page);
            let start = offsets.start.wrapping_sub(in_file as usize);
            let mut share = || {
                let snapshot = copies.snapshot((file, &metadata), wanted.clone(), page)?;
                memory.attach_snapshot(offsets.clone(), SnapshotView { snapshot, start })
            };
            if !(start | offsets.start | offsets.end).is_multiple_of(page) || share().is_err() {
                let bytes = offsets.start..offsets.start + (wanted.end.min(metadata.len()) - in_file) as usize;
                memory.populate(bytes.clone());
                file.read_exact_at(&mut memory[bytes], in_file)?;
            }
        }
        Ok(())
    }

    /// Waits until what was stored to shared mappings in `range` has reached their disks.
    pub fn flush_files(&self, range: Range<u64>) -> io::Result<()> {
        self.pieces(&range).iter().try_for_each(|piece| self.area(piece.home).memory.flush(piece.offsets()))
    }

    /// Drops what was written to `range`, which lies in one private mapping of a linked file.
    pub fn revert_to_file(&mut self, range: Range<u64>) -> io::Result<()> {
        let region = self.region_at(range.start).ok_or(io::ErrorKind::InvalidInput)?.part(range.clone());
        let view = region.purpose.linked_file().ok_or(io::ErrorKind::InvalidInput)?;
        self.release(range.clone())?;
        self.map_view(view, range.start, range.start..view.end_in(&range), view.permissions)
    }

    /// Zeroes the bytes of the file that `range` shows, which lies in one shared mapping, and returns that file.
    pub fn punch_hole(&self, range: Range<u64>) -> io::Result<FileId> {
        let (view, offset) = self.linked_at(range.start).ok_or(io::ErrorKind::InvalidInput)?;
        view.linked
            .iter()
            .try_for_each(|file| punch_hole(file, offset, range.end - range.start))
            .map(|()| view.identity)
    }

    /// Follows a linked file that may have grown or shrunk.
    pub fn follow_file_length(&mut self, identity: FileId) -> io::Result<()> {
        let views: Vec<_> = self.views_of(identity).map(|(range, view)| (range.clone(), view.clone())).collect();
        let Some(file) = views.first().and_then(|(_, view)| view.linked.as_ref()) else { return Ok(()) };
        let file_len = file.metadata()?.len();
        for (range, old) in views.into_iter().filter(|(_, view)| view.file_len != file_len) {
            let new = FileView { file_len, ..old.clone() };
            let (old_end, new_end) = (old.end_in(&range), new.end_in(&range));
            if new_end < old_end {
                self.release(new_end..old_end)?;
            } else {
                self.map_view(&new, range.start, old_end..new_end, new.permissions)?;
            }
            self.regions.remove(range.clone());
            self.regions.insert(Region { range, purpose: Purpose::File(new) });
        }
        Ok(())
    }

    /// Sets what the CPU may do in `range`, which lies in one mapping of a file, now and when the file has grown.
    pub fn protect_file(&mut self, range: Range<u64>, permissions: Permissions) -> io::Result<()> {
        let mut region = self.region_at(range.start).ok_or(io::ErrorKind::InvalidInput)?.part(range.clone());
        let Purpose::File(view) = &mut region.purpose else { return Err(io::ErrorKind::InvalidInput.into()) };
        let inside = range.start..view.end_in(&range);
        if !inside.is_empty() {
            self.protect(inside, Permissions::CPU_ALL, permissions)?;
        }
        view.permissions = permissions;
        self.regions.remove(range);
        self.regions.insert(region);
        Ok(())
    }

    /// Maps a region of any purpose: zeroed pages, or those of a linked file. For a copied file they are zero too.
    pub(super) fn install(&mut self, region: Region, permissions: Permissions) -> io::Result<()> {
        let Region { range, purpose } = &region;
        let Purpose::File(view) = purpose else { return Ok(self.map(region.range, permissions, region.purpose)?) };
        self.unmap(range.clone())?;
        if view.is_linked() {
            self.map_view(view, range.start, range.start..view.end_in(range), permissions)?;
            let extent = self.linked.entry(view.identity).or_insert(range.clone());
            *extent = extent.start.min(range.start)..extent.end.max(range.end);
        } else if !permissions.is_empty() {
            self.provide(range.start..view.end_in(range), permissions)?;
        }
        self.regions.insert(region);
        Ok(())
    }

    /// Updates the index of linked files after `region` was removed by unmapping `freed`.
    pub(super) fn forget_view(&mut self, region: &Region, freed: &Range<u64>) {
        if let Purpose::File(view) = &region.purpose
            && self.linked.get(&view.identity).is_some_and(|it| freed.start <= it.start && it.end <= freed.end)
        {
            self.linked.remove(&view.identity);
        }
    }

    /// The linked file that is mapped at `address`, and the offset of that byte in it.
    pub(super) fn linked_at(&self, address: u64) -> Option<(&FileView, u64)> {
        let region = self.region_at(address)?;
        region.purpose.linked_file().map(|view| (view, view.offset + (address - region.range.start)))
    }

    /// The mappings that are linked to a file.
    pub fn views_of(&self, identity: FileId) -> impl Iterator<Item = (&Range<u64>, &FileView)> {
        let candidates = self.regions_in(self.linked.get(&identity).cloned().unwrap_or_default());
        candidates.filter_map(move |region| match &region.purpose {
            Purpose::File(view) if view.identity == identity && view.is_linked() => Some((&region.range, view)),
            _ => None,
        })
    }

    /// Maps a linked file at `part` of a region that begins at `start`. That part has no memory yet.
    fn map_view(&mut self, view: &FileView, start: u64, part: Range<u64>, permissions: Permissions) -> io::Result<()> {
        let Some(file) = &view.linked else { return Ok(()) };
        for part in self.split_at_linear(part) {
            let (offset, is_shared) = (view.offset + (part.start - start), view.sharing == Sharing::Shared);
            if is_shared {
                // When that code is translated again, these pages get the `TRANSLATED` bit too.
                self.invalidate_code_of_file(view.identity, offset..offset + (part.end - part.start));
            }
            let piece = self.place(part.clone(), Some(offset), permissions)?;
            let area = self.area_mut(piece.home);
            area.protect(&piece.offsets(), Permissions::EXCLUSIVE, Permissions::empty());
            area.memory.attach(piece.offsets(), file, offset, is_shared).or_else(|error| {
                self.release(part)?;
                Err(error)
            })?;
        }
        Ok(())
    }
}
