//! From a guest's path to the file that it names.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, readlinkat};
use nix::sys::stat::fstatat;

use super::walk::Walk;
use super::{Entry, Object, OpenFile, Status, Use, errno_of};
use crate::abi::linux::{FIRST_ID, Linux, ProcessId, ThreadId};
use crate::confine::Rights;
use crate::mem::Spaces;

/// The file system as one thread sees it.
pub struct Namespace<'a> {
    pub linux: &'a Linux,
    pub spaces: &'a Spaces,
    /// None while a run's first programs are loaded.
    pub thread: Option<ThreadId>,
}

/// What a path leads to. On the host there need not be a file yet.
pub enum Node {
    Host(HostPath),
    Text(Vec<u8>),
    /// A made-up directory, at this path.
    Directory(PathBuf),
    Link(PathBuf),
    /// A link in `/proc/PID/fd`, which leads to the file even if that has no name.
    Descriptor(Rc<OpenFile>),
    Random,
    Kepler,
}

/// A path for the host's `*at` calls.
pub struct HostPath {
    /// The directory that a relative `path` starts from, or the file that `path` opens again.
    pub base: Option<Rc<OpenFile>>,
    pub path: PathBuf,
    /// Whether `path` is the host's link to the descriptor `base`.
    pub is_reopening: bool,
    /// What the guest may do there.
    pub rights: Rights,
}

impl HostPath {
    pub fn absolute(path: impl Into<PathBuf>) -> Self {
        Self { base: None, path: path.into(), is_reopening: false, rights: Rights::Own }
    }

    pub fn directory(&self) -> BorrowedFd<'_> {
        self.base.as_ref().and_then(|base| base.host()).map_or(AT_FDCWD, |host| host.file.as_fd())
    }

    /// The flags with which a call reaches the very file that was looked up.
    pub fn flags(&self, follow: bool) -> AtFlags {
        if follow || self.is_reopening { AtFlags::empty() } else { AtFlags::AT_SYMLINK_NOFOLLOW }
    }

    /// The path, for a call that takes no directory.
    pub fn standalone(&self) -> PathBuf {
        self.base
            .as_ref()
            .and_then(|base| base.host())
            .map(|host| host.magic_link())
            .unwrap_or_default()
            .join(&self.path)
    }
}

impl Node {
    /// What an open file is, with all rights to it.
    pub(super) fn of_file(file: &Rc<OpenFile>) -> Result<Self, Errno> {
        match &file.object {
            Object::Host(host) => {
                let base = Some(file.clone());
                Ok(Self::Host(HostPath { base, is_reopening: true, ..HostPath::absolute(host.magic_link()) }))
            }
            Object::Directory(path) => Ok(Self::Directory(path.clone())),
            Object::Random => Ok(Self::Random),
            Object::Kepler(_) => Ok(Self::Kepler),
            Object::Timer(..) | Object::Signals(_) | Object::Epoll(_) | Object::Process { .. } => Err(Errno::ENXIO),
        }
    }

    /// The host's path, for a call that needs a real file and these rights to it.
    pub fn on_host(self, needed: Rights) -> Result<HostPath, Errno> {
        match self {
            Self::Host(path) => path.require(needed).map(|()| path),
            _ => Err(Errno::EPERM),
        }
    }

    /// The status of what the guest called `path`.
    pub fn status(&self, path: &Path, follow: bool) -> Result<Status, Errno> {
        Ok(match self {
            Self::Host(host) => fstatat(host.directory(), &host.path, host.flags(follow))?.into(),
            Self::Text(_) => Status::made_up(path, Status::TEXT),
            Self::Directory(path) => Status::made_up(path, Status::DIRECTORY),
            Self::Link(_) | Self::Descriptor(_) => Status::made_up(path, Status::LINK),
            Self::Random => Status::random_device(),
            Self::Kepler => Status::kepler_device(),
        })
    }
}

impl Namespace<'_> {
    /// Looks up `path` from the directory `base`. `follow` says what to do if its last name is a symbolic link.
    pub fn resolve(&self, base: &Rc<OpenFile>, path: &Path, follow: bool, usage: Use) -> Result<Node, Errno> {
        if path.as_os_str().is_empty() {
            return Err(Errno::ENOENT);
        }
        if let Some(root) = self.linux.settings.sysroot.as_deref().filter(|_| is_in_sysroot(path)) {
            let found = Walk::new(self, Some(root), base, path)?.finish(follow, usage);
            if let Some(node) = found.ok().filter(|node| node.status(path, follow).is_ok()) {
                return Ok(node);
            }
        }
        Walk::new(self, None, base, path)?.finish(follow, usage)
    }

    /// The entries of an open directory.
    pub fn list(&self, directory: &OpenFile) -> Result<Vec<Entry>, Errno> {
        let host = match &directory.object {
            Object::Host(host) => host,
            Object::Directory(path) => return Ok(self.made_up_entries(path)),
            _ => return Err(Errno::ENOTDIR),
        };
        if self.linux.rights_to(directory)? < Rights::Read {
            return Err(Errno::EACCES);
        }
        self.note_open_file(directory, Use::List);
        let (mut entries, diversions) = (Entry::list(&host.file)?, self.linux.diversions.borrow());
        if !diversions.is_empty() {
            diversions.translate_listing(&directory.path()?, &mut entries);
        }
        Ok(entries)
    }

    /// The guest's path of an open file.
    pub fn path_of(&self, file: &OpenFile) -> Result<PathBuf, Errno> {
        Ok(self.linux.diversions.borrow().in_guest(file.path()?))
    }

    /// Where a symbolic link points, in the guest's terms.
    pub fn target(&self, link: &Node) -> Result<PathBuf, Errno> {
        match link {
            Node::Host(host) => readlinkat(host.directory(), &host.path).map(PathBuf::from),
            Node::Link(target) => Ok(target.clone()),
            Node::Descriptor(file) => self.path_of(file),
            _ => Err(Errno::EINVAL),
        }
    }

    /// What `/proc/self/exe` calls the host's file at `path`.
    pub fn executable_name(&self, path: &Path) -> PathBuf {
        let path = self.linux.diversions.borrow().in_guest(path.into());
        match &self.linux.sandbox {
            Some(sandbox) => sandbox.executable_name(path),
            None => path,
        }
    }

    /// Prepares for a use of `path`, which is absolute and in which only the last name can be a link.
    pub(super) fn prepare(&self, path: &Path, usage: Use, is_relative: bool) -> Result<(), Errno> {
        let (sandbox, mut diversions) = (self.linux.sandbox.as_ref(), self.linux.diversions.borrow_mut());
        if diversions.on_host(path).is_some() {
            return Ok(());
        }
        sandbox.inspect(|sandbox| sandbox.observer.note(path, usage, is_relative));
        match sandbox {
            _ if !usage.changes() => {}
            Some(sandbox) if sandbox.is_private(path) => diversions.make_private(sandbox, path, usage)?,
            None if diversions.is_memory_object(path) => {
                diversions.make_memory_object_private(path).map_err(errno_of)?
            }
            _ if self.may_clash(path, usage) => diversions.divert_if_claimed(path, usage),
            _ => {}
        }
        Ok(())
    }

    /// Tells the observer of a use that reaches a file through its descriptor.
    pub(super) fn note_open_file(&self, file: &OpenFile, usage: Use) {
        if let Some(sandbox) = &self.linux.sandbox
            && let Some(path) = file.path().ok().filter(|path| path.is_absolute())
            && self.linux.diversions.borrow().in_guest(path.clone()) == path
        {
            sandbox.observer.note(&path, usage, path.starts_with(&sandbox.home));
        }
    }

    /// Whether two runs that both write `path` should each get a file of their own. They should if the name holds a
    /// process id, or if a point of a sweep overwrites the file.
    fn may_clash(&self, path: &Path, usage: Use) -> bool {
        let is_plain = || path.symlink_metadata().map_or(true, |status| status.is_file());
        match usage {
            Use::Create | Use::Remove if self.is_named_after_process(path) => true,
            Use::Overwrite | Use::Remove if self.linux.sandbox.is_some() => is_plain(),
            _ => self.is_named_after_process(path) && is_plain(),
        }
    }

    fn is_named_after_process(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_bytes();
        let mut numbers =
            name.split(|byte| !byte.is_ascii_digit()).flat_map(str::from_utf8).flat_map(str::parse::<u32>);
        self.linux.guest_knows_id && numbers.any(|number| (FIRST_ID..self.linux.next_id).contains(&number))
    }
}

impl Linux {
    /// The host's path of a file that the CUDA driver reads for `process`, which may be a source that is deleted.
    pub fn locate(&self, process: ProcessId, path: &Path) -> Option<PathBuf> {
        let namespace = Namespace { linux: self, spaces: &Spaces::default(), thread: None };
        let process = self.processes.get(&process)?;
        // The rest of `/proc/self` needs the spaces, which the driver has borrowed.
        let node = match path.strip_prefix("/proc/self/fd").ok().and_then(|name| name.to_str()?.parse().ok()) {
            Some(fd) => self.node_of(&process.descriptors.get(fd).ok()?.file),
            None => namespace.resolve(&process.directory, path, true, Use::Read),
        };
        let found = node.and_then(|node| node.on_host(Rights::Read)).ok()?.standalone();
        Some(self.deleted_sources.find(path).filter(|_| !found.exists()).unwrap_or(found))
    }

    /// Ends the run's use of files, and returns a warning for each that is not where the guest put it.
    pub fn finish_files(&mut self) -> Vec<String> {
        self.diversions.get_mut().finish(self.sandbox.as_ref())
    }
}

/// A sysroot's `/proc`, `/dev` and `/tmp` are empty mount points, and its root would hide the user's files.
fn is_in_sysroot(path: &Path) -> bool {
    path.is_absolute()
        && path.parent().is_some()
        && !["/proc", "/sys", "/dev", "/tmp"].iter().any(|top| path.starts_with(top))
}
