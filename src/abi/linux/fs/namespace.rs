//! From a guest's path to the file that it names.
//!
//! The simulator follows each name and symbolic link itself, so that no spelling of `/proc/self` reaches its own
//! memory or descriptors. A path that meets nothing special goes to the host as the guest wrote it.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, readlinkat};
use nix::sys::stat::fstatat;

use super::{Entry, Object, OpenFile, Status};
use crate::abi::linux::{Linux, ThreadId};
use crate::mem::Spaces;

/// The most symbolic links in one path, as in Linux.
const MAX_LINKS: u32 = 40;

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
}

impl HostPath {
    pub fn absolute(path: impl Into<PathBuf>) -> Self {
        Self { base: None, path: path.into(), is_reopening: false }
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
    /// What an open file is, as when its link in `/proc` is followed.
    pub fn of_file(file: &Rc<OpenFile>) -> Result<Self, Errno> {
        match &file.object {
            Object::Host(host) => {
                Ok(Self::Host(HostPath { base: Some(file.clone()), path: host.magic_link(), is_reopening: true }))
            }
            Object::Directory(path) => Ok(Self::Directory(path.clone())),
            Object::Random => Ok(Self::Random),
            Object::Kepler(_) => Ok(Self::Kepler),
            Object::Timer(..) | Object::Signals(_) | Object::Epoll(_) => Err(Errno::ENXIO),
        }
    }

    /// The host's path, for a call that changes the file system.
    pub fn on_host(self) -> Result<HostPath, Errno> {
        match self {
            Self::Host(path) => Ok(path),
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

    /// Where a symbolic link points.
    pub fn target(&self) -> Result<PathBuf, Errno> {
        match self {
            Self::Host(host) => readlinkat(host.directory(), &host.path).map(PathBuf::from),
            Self::Link(target) => Ok(target.clone()),
            Self::Descriptor(file) => file.path(),
            _ => Err(Errno::EINVAL),
        }
    }
}

impl Namespace<'_> {
    /// Looks up `path` from the directory `base`. `follow` says what to do if its last name is a symbolic link.
    pub fn resolve(&self, base: &Rc<OpenFile>, path: &Path, follow: bool) -> Result<Node, Errno> {
        if path.as_os_str().is_empty() {
            return Err(Errno::ENOENT);
        }
        if let Some(root) = self.linux.settings.sysroot.as_deref().filter(|_| is_in_sysroot(path)) {
            let found = Walk::new(self, Some(root), base, path)?.finish(follow);
            if let Some(node) = found.ok().filter(|node| node.status(path, follow).is_ok()) {
                return Ok(node);
            }
        }
        Walk::new(self, None, base, path)?.finish(follow)
    }

    /// The entries of an open directory.
    pub fn list(&self, directory: &OpenFile) -> Result<Vec<Entry>, Errno> {
        match &directory.object {
            Object::Host(host) => Entry::list(&host.file),
            Object::Directory(path) => Ok(self.made_up_entries(path)),
            _ => Err(Errno::ENOTDIR),
        }
    }
}

/// A sysroot's `/proc`, `/dev` and `/tmp` are empty mount points, and its root would hide the user's files.
fn is_in_sysroot(path: &Path) -> bool {
    path.is_absolute()
        && path.parent().is_some()
        && !["/proc", "/sys", "/dev", "/tmp"].iter().any(|top| path.starts_with(top))
}

/// A lookup in progress.
struct Walk<'a> {
    namespace: &'a Namespace<'a>,
    root: Option<&'a Path>,
    path: &'a Path,
    /// The directory that a relative path starts from, and its own path.
    base: Option<(&'a Rc<OpenFile>, PathBuf)>,
    /// Where the walk is: an absolute path with no links in it.
    at: PathBuf,
    /// The names that are still to come, last first.
    names: Vec<OsString>,
    /// Whether the host, given the guest's path, would go another way.
    is_diverted: bool,
}

impl<'a> Walk<'a> {
    fn new(
        namespace: &'a Namespace,
        root: Option<&'a Path>,
        base: &'a Rc<OpenFile>,
        path: &'a Path,
    ) -> Result<Self, Errno> {
        let base = if path.is_relative() { Some((base, base.path()?)) } else { None };
        let at = base.as_ref().map_or_else(|| "/".into(), |(_, start)| start.clone());
        let is_made_up = base.as_ref().is_some_and(|(file, _)| file.host().is_none());
        if !at.is_absolute() {
            return Err(Errno::ENOTDIR);
        }
        let mut walk =
            Self { namespace, root, path, base, at, names: Vec::new(), is_diverted: is_made_up || root.is_some() };
        walk.enter(path);
        Ok(walk)
    }

    /// Puts the names of `path` before those that are left.
    fn enter(&mut self, path: &Path) {
        if path.is_absolute() {
            self.at = "/".into();
        }
        let names = path.components().filter(|name| *name != Component::RootDir);
        self.names.extend(names.rev().map(|name| name.as_os_str().to_owned()));
    }

    fn finish(mut self, follow: bool) -> Result<Node, Errno> {
        let text = self.path.as_os_str().as_bytes();
        let names_directory = text.ends_with(b"/") || text.ends_with(b"/.");
        let mut links = 0;
        while let Some(name) = self.names.pop() {
            match name.as_bytes() {
                b"." => {}
                b".." => drop(self.at.pop()),
                _ => self.at.push(name),
            }
            let is_last = self.names.is_empty();
            let stops = is_last && !follow && !names_directory;
            let made_up = self.namespace.made_up(&self.at)?;
            self.is_diverted |= made_up.is_some();
            let target = match made_up {
                None if stops => break,
                None => match Node::Host(self.on_host()).target() {
                    Ok(target) => target,
                    Err(_) => continue,
                },
                Some(Node::Descriptor(file)) if is_last && !stops => return Node::of_file(&file),
                Some(link @ (Node::Link(_) | Node::Descriptor(_))) if !stops => link.target()?,
                Some(node) if is_last => return Ok(node),
                Some(Node::Directory(_) | Node::Host(_)) => continue,
                Some(_) => return Err(Errno::ENOTDIR),
            };
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::ELOOP);
            }
            self.at.pop();
            self.enter(&target);
        }
        let mut found = self.on_host();
        if !self.is_diverted {
            found = HostPath { base: self.base.map(|(file, _)| file.clone()), ..HostPath::absolute(self.path) };
        } else if names_directory {
            found.path.push("");
        }
        Ok(Node::Host(found))
    }

    /// The host's name for where the walk is. It starts from the base if it can: the directories above may be closed.
    fn on_host(&self) -> HostPath {
        let base = self.base.as_ref().filter(|(file, _)| file.host().is_some());
        match (self.root, base.and_then(|(file, start)| Some((*file, self.at.strip_prefix(start).ok()?)))) {
            (Some(root), _) => HostPath::absolute(root.join(self.at.strip_prefix("/").unwrap_or(&self.at))),
            (None, Some((file, rest))) => {
                HostPath { base: Some(file.clone()), ..HostPath::absolute(Path::new(".").join(rest)) }
            }
            (None, None) => HostPath::absolute(&self.at),
        }
    }
}
