//! Maps some guest paths to other host paths, so that concurrent runs do not overwrite each other's files.
//!
//! A name is diverted when the guest first changes what is there, and so is all that lies under it. There are three
//! causes:
//!
//! - A name directly in `/dev/shm` is a shared memory object or a semaphore, and the run has those to itself.
//! - In a [`Sandbox`], a change in `/tmp` goes to a private copy. What really lives there can still be read.
//! - Another run is using the name. Every run has the same process ids, so names made from them are not unique, as
//!   they are on Linux. The later run's file gets a suffix on the host, which its guest never sees.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use tempfile::TempDir;

use super::claims::Claims;
use super::{Entry, HostPath, OpenFile, Sandbox, Stream, Use, errno_of};

/// Where the C library keeps named shared memory and semaphores.
pub const SHARED_MEMORY: &str = "/dev/shm";

pub struct Diversions {
    to_host: BTreeMap<PathBuf, PathBuf>,
    to_guest: BTreeMap<PathBuf, PathBuf>,
    /// The directory of private files. Paths start from its descriptor, since a socket's must be short.
    private: Option<(Rc<OpenFile>, PathBuf)>,
    /// That directory, in a run with no sandbox.
    memory_objects: Option<TempDir>,
    /// Where it is made.
    memory_parent: PathBuf,
    /// Whether the user has chosen [`SHARED_MEMORY`] as the working directory, and so expects files there to stay.
    pub share_memory_objects: bool,
    claims: Claims,
}

impl Diversions {
    /// A confined run keeps its shared memory objects in its `folder`.
    pub fn new(folder: Option<&Path>) -> Self {
        let (to_host, to_guest, private, memory_objects, share_memory_objects, claims) = Default::default();
        let memory_parent = folder.unwrap_or(SHARED_MEMORY.as_ref()).into();
        Self { to_host, to_guest, private, memory_objects, memory_parent, share_memory_objects, claims }
    }

    /// Where the guest's `path` leads, if it is diverted.
    pub fn on_host(&self, path: &Path) -> Option<HostPath> {
        let path = translate(&self.to_host, path)?;
        Some(match self.private.as_ref().and_then(|(file, root)| Some((file, path.strip_prefix(root).ok()?))) {
            Some((file, rest)) => HostPath { base: Some(file.clone()), ..HostPath::absolute(rest) },
            None => HostPath::absolute(path),
        })
    }

    /// The guest's name for the host's `path`.
    pub fn in_guest(&self, path: PathBuf) -> PathBuf {
        translate(&self.to_guest, &path).unwrap_or(path)
    }

    /// Turns the host's listing of `directory` into the guest's.
    pub fn translate_listing(&self, directory: &Path, entries: &mut Vec<Entry>) {
        entries.retain(|entry| {
            let path = directory.join(&entry.name).components().collect::<PathBuf>();
            !self.to_host.contains_key(&path) && !self.to_guest.contains_key(&path)
        });
        let below = self.to_host.range(directory.to_owned()..).take_while(|(guest, _)| guest.starts_with(directory));
        entries.extend(below.filter(|(guest, _)| guest.parent() == Some(directory)).filter_map(|(guest, host)| {
            let status = host.symlink_metadata().ok()?;
            // A `DT_*` value is the type's bits of the mode.
            Some(Entry { name: guest.file_name()?.into(), inode: status.ino(), kind: (status.mode() >> 12) as u8 })
        }));
    }

    pub fn is_empty(&self) -> bool {
        self.to_host.is_empty()
    }

    /// Gives the run its own version of `path`, which it is about to change.
    pub fn make_private(&mut self, sandbox: &Sandbox, path: &Path, usage: Use) -> Result<(), Errno> {
        let shared = path.symlink_metadata().ok().map(|status| status.file_type());
        let is_special = shared.is_some_and(|kind| !kind.is_file() && !kind.is_dir() && !kind.is_symlink());
        // In these cases the host's call gives the right result and changes no file, so no copy is needed.
        if !path.parent().is_some_and(Path::is_dir)
            || shared.is_some() && usage == Use::Create
            || is_special && usage != Use::Remove
        {
            return Ok(());
        }
        if shared.is_some_and(|kind| kind.is_dir()) {
            self.check_replaceable(path, usage)?;
        }
        let own = self.create_private_parents(sandbox, path).map_err(errno_of)?;
        match shared {
            None => Ok(()),
            Some(kind) if kind.is_dir() => fs::create_dir_all(&own),
            Some(kind) if kind.is_symlink() => fs::read_link(path).and_then(|target| symlink(target, &own)),
            Some(_) if matches!(usage, Use::Overwrite | Use::Remove) => File::create(&own).map(drop),
            Some(_) => fs::copy(path, &own).map(drop),
        }
        .map_err(errno_of)?;
        self.insert(path, own);
        Ok(())
    }

    /// Whether `path` names a shared memory object. The host's directories there hold users' files, and stay shared.
    pub fn is_memory_object(&self, path: &Path) -> bool {
        !self.share_memory_objects && path.parent() == Some(Path::new(SHARED_MEMORY)) && !path.is_dir()
    }

    /// Gives the run its own object of that name, which does not exist yet, whatever the host has.
    pub fn make_memory_object_private(&mut self, path: &Path) -> io::Result<()> {
        if self.memory_objects.is_none() {
            let directory = tempfile::Builder::new().prefix("m2s-rs-").tempdir_in(&self.memory_parent)?;
            self.open_private(directory.path())?;
            self.to_guest.insert(directory.path().into(), SHARED_MEMORY.into());
            self.memory_objects = Some(directory);
        }
        let own =
            self.memory_objects.as_ref().zip(path.file_name()).map(|(directory, name)| directory.path().join(name));
        self.insert(path, own.ok_or(io::ErrorKind::InvalidInput)?);
        Ok(())
    }

    /// A shared directory can be removed once it looks empty. To move it a program must copy it, as between disks.
    fn check_replaceable(&self, directory: &Path, usage: Use) -> Result<(), Errno> {
        let mut entries = Entry::list(File::open(directory).map_err(errno_of)?)?;
        self.translate_listing(directory, &mut entries);
        match usage {
            Use::Write => Err(Errno::EISDIR),
            Use::Update => Err(Errno::EXDEV),
            _ if entries.iter().any(|entry| entry.name != "." && entry.name != "..") => Err(Errno::ENOTEMPTY),
            _ => Ok(()),
        }
    }

    /// Makes the directories above the private version of `path`, and returns that.
    fn create_private_parents(&mut self, sandbox: &Sandbox, path: &Path) -> io::Result<PathBuf> {
        let own = sandbox.private_path(path);
        DirBuilder::new().recursive(true).mode(0o700).create(own.parent().unwrap_or(&own))?;
        if self.private.is_none() {
            self.open_private(&sandbox.private)?;
        }
        Ok(own)
    }

    fn open_private(&mut self, root: &Path) -> io::Result<()> {
        let directory = OpenFile::from_host(File::open(root)?.into(), Stream::Storage, Some(OFlag::O_RDONLY))?;
        self.private = Some((directory, root.into()));
        Ok(())
    }

    /// Diverts `path`, which the run is about to change, if another run has made it. Only the run that creates a file
    /// claims it; a file that existed before is shared by all.
    pub fn divert_if_claimed(&mut self, path: &Path, usage: Use) {
        let makes = usage == Use::Overwrite || usage != Use::Remove && path.symlink_metadata().is_err();
        let is_free = if makes { self.claims.claim(path) } else { !self.claims.is_taken(path) };
        if !is_free {
            let mut others = (2..).map(|number| path.with_added_extension(format!("m2s-{number}")));
            if let Some(other) = others.find(|other| other.symlink_metadata().is_err() && self.claims.claim(other)) {
                self.insert(path, other);
            }
        }
    }

    /// Ends the run. Returns a warning for each file that it leaves under another name than the guest gave it. In a
    /// sandbox, such files move to its private directory.
    pub fn finish(&mut self, sandbox: Option<&Sandbox>) -> Vec<String> {
        let is_left = |(guest, host): &(PathBuf, PathBuf)| guest.parent() == host.parent() && host.exists();
        let mut warnings = Vec::from_iter(self.remove_memory_objects());
        for (guest, host) in std::mem::take(&mut self.to_host).into_iter().filter(is_left) {
            let take_in =
                |sandbox| self.create_private_parents(sandbox, &guest).and_then(|own| fs::rename(&host, own)).ok();
            if sandbox.and_then(take_in).is_none() {
                warnings.push(format!(
                    "another run was using {}, so this run's is {}",
                    guest.display(),
                    host.display()
                ));
            }
        }
        warnings
    }

    /// Returns a warning if any were left, since they may be results that the user wanted.
    fn remove_memory_objects(&mut self) -> Option<String> {
        let directory = self.memory_objects.take()?;
        let left =
            self.to_host.iter().filter(|(_, host)| host.starts_with(&directory) && host.symlink_metadata().is_ok());
        let mut left = left.map(|(guest, _)| guest.display());
        let (first, more) = (left.next()?, left.count());
        let others = if more == 0 { String::new() } else { format!(" and {more} more") };
        Some(format!(
            "removed {first}{others}: what a program makes directly in {SHARED_MEMORY} is private to its run; \
             to keep a file, write it in a folder that is already there"
        ))
    }

    fn insert(&mut self, guest: &Path, host: PathBuf) {
        self.to_guest.insert(host.clone(), guest.into());
        self.to_host.insert(guest.into(), host);
    }
}

/// Replaces the longest prefix of `path` that is a key of `names`.
fn translate(names: &BTreeMap<PathBuf, PathBuf>, path: &Path) -> Option<PathBuf> {
    if names.is_empty() {
        return None;
    }
    let (start, other) = path.ancestors().find_map(|start| Some((start, names.get(start)?)))?;
    Some(other.components().chain(path.strip_prefix(start).ok()?.components()).collect())
}
