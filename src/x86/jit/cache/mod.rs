//! Keeps compiled code for the other processes of a run, and for later runs.
//!
//! Only the code of programs and libraries is kept: pages that show a file and cannot be written. An *object* is such a
//! file at one address, compiled in one way. Its code is used only if every page that the compiler looked at has the
//! same bytes again, so the file's name merely says where to look.

mod files;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::mem::{AddressSpace, PAGE_SIZE, Permissions, Purpose, page_floor};
use files::{CodeFile, Folder};

/// Writing even an empty file takes as long as writing so many bytes.
const COST_OF_A_FILE: u64 = 200_000;

/// A hash of the bytes of a page.
type Digest = u64;

/// The compiled code of one run. Its clones share it.
#[derive(Clone, Default)]
pub struct CodeCache(Rc<RefCell<Objects>>);

#[derive(Default)]
struct Objects {
    folder: Option<Folder>,
    all: Vec<Object>,
    /// The position of each, by its key.
    positions: FxHashMap<u128, usize>,
}

struct Object {
    key: u128,
    pages: FxHashMap<u64, PageCode>,
    /// What an earlier run saved. Each page is read when it is first needed.
    file: Option<CodeFile>,
    /// What it took to compile the code that the file lacks, as the bytes that could be written in that time.
    unsaved_work: u64,
}

/// The regions that start in one page.
#[derive(Default, Serialize, Deserialize)]
struct PageCode {
    digest: Digest,
    /// The offset of each entry in the page, and the position of its region.
    entries: Vec<(u16, u16)>,
    regions: Vec<KeptRegion>,
}

#[derive(Serialize, Deserialize)]
struct KeptRegion {
    /// The offset of its first entry in the page.
    start: u16,
    /// The other pages that it depends on.
    sources: Vec<(u64, Digest)>,
    #[serde(with = "serde_bytes")]
    translation: Vec<u8>,
}

impl CodeCache {
    /// A cache that reads and writes files in `folder`. They are executed, so nobody else may be able to write there.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self(Rc::new(RefCell::new(Objects { folder: Folder::new(folder), ..Objects::default() })))
    }

    /// Writes the objects that have gained enough code. A failure costs later runs only time, and so is ignored.
    pub fn save(&self) {
        let Objects { folder: Some(folder), all, .. } = &mut *self.0.borrow_mut() else { return };
        let mut has_written = false;
        for object in all {
            if object.unsaved_work >= COST_OF_A_FILE + object.file.as_ref().map_or(0, CodeFile::bytes) {
                has_written |= folder.write(object.key, &object.pages, object.file.as_ref()).is_ok();
                object.unsaved_work = 0;
            }
        }
        if has_written {
            folder.prune();
        }
    }
}

impl Objects {
    fn position_of(&mut self, key: u128) -> usize {
        *self.positions.entry(key).or_insert_with(|| {
            let file = self.folder.as_mut().and_then(|folder| folder.open(key));
            self.all.push(Object { key, pages: FxHashMap::default(), file, unsaved_work: 0 });
            self.all.len() - 1
        })
    }

    /// The code for a page, without any that was made for other bytes.
    fn code_of(&mut self, page: u64, Source { object, digest }: Source) -> &mut PageCode {
        let Object { pages, file, .. } = &mut self.all[object];
        let code = pages.entry(page).or_insert_with(|| file.as_ref().and_then(|it| it.read(page)).unwrap_or_default());
        if code.digest != digest {
            *code = PageCode { digest, ..PageCode::default() };
        }
        code
    }
}

/// A page whose code can be kept.
#[derive(Clone, Copy)]
struct Source {
    /// The position of its object.
    object: usize,
    digest: Digest,
}

/// The cache as one address space sees it, for one way of compiling.
pub struct KeptCode {
    cache: CodeCache,
    /// A hash of all that compiled code depends on, other than the guest's bytes and this program's own.
    way: u64,
    /// The pages that have been looked at. Those with a source are marked, so that the space reports any change.
    sources: FxHashMap<u64, Option<Source>>,
}

impl KeptCode {
    pub fn new(cache: CodeCache, way: &str) -> Self {
        Self { cache, way: xxh3_64(way.as_bytes()), sources: FxHashMap::default() }
    }

    pub fn forget_page(&mut self, page: u64) {
        self.sources.remove(&page);
    }

    /// The translation of a region with an entry at `address`, and the pages that it depends on.
    pub fn find(&mut self, space: &mut AddressSpace, address: u64) -> Option<(Vec<u8>, Vec<u64>)> {
        let (page, offset) = (page_floor(address), (address % PAGE_SIZE) as u16);
        let source = self.source(space, page)?;
        let (translation, sources) = {
            let mut objects = self.cache.0.borrow_mut();
            let code = objects.code_of(page, source);
            let &(_, position) = code.entries.iter().rfind(|&&(entry, _)| entry == offset)?;
            let region = code.regions.get(usize::from(position))?;
            (region.translation.clone(), region.sources.clone())
        };
        let is_unchanged =
            |&(page, digest): &(u64, Digest)| self.source(space, page).is_some_and(|it| it.digest == digest);
        let is_valid = sources.iter().all(is_unchanged);
        is_valid.then(|| (translation, sources.into_iter().map(|(page, _)| page).chain([page]).collect()))
    }

    /// Keeps a region that has just been compiled, in place of any other with the same first entry. Compiling a byte of
    /// it took as long as writing `cost` bytes.
    pub fn keep(&mut self, space: &mut AddressSpace, entries: &[u64], pages: &[u64], translation: Vec<u8>, cost: u32) {
        let Some(&start) = entries.first() else { return };
        let page = page_floor(start);
        let others = pages.iter().filter(|&&other| other != page);
        let sources = others.map(|&other| Some((other, self.source(space, other)?.digest))).collect::<Option<_>>();
        let (Some(sources), Some(source)) = (sources, self.source(space, page)) else { return };

        let mut objects = self.cache.0.borrow_mut();
        objects.all[source.object].unsaved_work += translation.len() as u64 * u64::from(cost);
        let code = objects.code_of(page, source);
        let region = KeptRegion { start: (start - page) as u16, sources, translation };
        let position = code.regions.iter().position(|old| old.start == region.start).unwrap_or(code.regions.len());
        match code.regions.get_mut(position) {
            Some(old) => {
                *old = region;
                code.entries.retain(|&(_, owner)| usize::from(owner) != position);
            }
            None => code.regions.push(region),
        }
        let in_page = entries.iter().filter(|&&entry| page_floor(entry) == page);
        code.entries.extend(in_page.map(|&entry| ((entry - page) as u16, position as u16)));
    }

    fn source(&mut self, space: &mut AddressSpace, page: u64) -> Option<Source> {
        *self.sources.entry(page).or_insert_with(|| {
            let region = space.region_at(page).filter(|_| !space.permissions(page).contains(Permissions::CPU_WRITE))?;
            let Purpose::File(view) = &region.purpose else { return None };
            let digest = xxh3_64(&space.bytes(page, PAGE_SIZE, Permissions::CPU_EXECUTE).ok()?);
            let place = [self.way, region.range.start.wrapping_sub(view.offset)];
            let key = xxh3_128(&[bytemuck::bytes_of(&place), view.path.as_bytes()].concat());
            space.mark_translated(page);
            Some(Source { object: self.cache.0.borrow_mut().position_of(key), digest })
        })
    }
}
