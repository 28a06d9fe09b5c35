//! Following a path, one name at a time.
//!
//! The simulator follows each name and symbolic link itself, so that no spelling of `/proc/self` reaches its own
//! memory or descriptors. A path that meets nothing special goes to the host as the guest wrote it. A confined guest needs
//! the right to pass each name, and the host gets only the path at which the walk has ended.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;

use super::{HostPath, Namespace, Node, OpenFile, Sandbox, Use};
use crate::confine::Rights;

/// The most symbolic links in one path, as in Linux.
const MAX_LINKS: u32 = 40;

/// A lookup in progress.
pub struct Walk<'a> {
    namespace: &'a Namespace<'a>,
    root: Option<&'a Path>,
    path: &'a Path,
    /// The directory that a relative path starts from, and its own path.
    base: Option<(&'a Rc<OpenFile>, PathBuf)>,
    /// Where the walk is: an absolute path with no links in it.
    at: PathBuf,
    /// The names that are still to come, last first.
    names: Vec<OsString>,
    /// Whether the host would resolve the guest's path to a different file.
    is_diverted: bool,
    /// Whether the walk has come from a directory of the guest's, and not from `/`.
    is_relative: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        namespace: &'a Namespace,
        root: Option<&'a Path>,
        base: &'a Rc<OpenFile>,
        path: &'a Path,
    ) -> Result<Self, Errno> {
        let base = if path.is_relative() { Some((base, namespace.path_of(base)?)) } else { None };
        let at = base.as_ref().map_or_else(|| "/".into(), |(_, start)| start.clone());
        let is_made_up = base.as_ref().is_some_and(|(file, _)| file.host().is_none());
        if !at.is_absolute() {
            return Err(Errno::ENOTDIR);
        }
        let is_diverted = is_made_up
            || root.is_some()
            || namespace.linux.is_confined()
            || namespace.linux.diversions.borrow().on_host(&at).is_some();
        let mut walk = Self { namespace, root, path, base, at, names: Vec::new(), is_diverted, is_relative: true };
        walk.enter(path);
        Ok(walk)
    }

    /// Puts the names of `path` before those that are left.
    fn enter(&mut self, path: &Path) {
        if path.is_absolute() {
            (self.at, self.is_relative) = ("/".into(), false);
        }
        let names = path.components().filter(|name| *name != Component::RootDir);
        self.names.extend(names.rev().map(|name| name.as_os_str().to_owned()));
    }

    pub fn finish(mut self, follow: bool, usage: Use) -> Result<Node, Errno> {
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
            if made_up.is_none() {
                self.rights()?;
            }
            if made_up.is_none()
                && let Some(sandbox) = &self.namespace.linux.sandbox
            {
                if self.at == Path::new(Sandbox::HOME_LINK) && stops {
                    return Ok(Node::Link(sandbox.home.clone()));
                }
                self.take_shortcut(sandbox);
            }
            self.is_diverted |= made_up.is_some() || self.diversion().is_some();

            let target = match made_up {
                None if stops => break,
                None => {
                    let target = self.namespace.target(&Node::Host(self.on_host()));
                    if target.is_ok() || !is_last {
                        self.prepare(Use::Look)?;
                    }
                    match target {
                        Ok(target) => target,
                        Err(Errno::ENOENT) if is_last => continue,
                        // The host might find a link where the walk could not look.
                        Err(errno) if errno != Errno::EINVAL && self.namespace.linux.is_confined() => {
                            return Err(errno);
                        }
                        Err(_) => continue,
                    }
                }
                Some(Node::Descriptor(file)) if is_last && !stops => {
                    self.namespace.note_open_file(&file, usage);
                    return self.namespace.linux.node_of(&file);
                }
                Some(link @ (Node::Link(_) | Node::Descriptor(_))) if !stops => self.namespace.target(&link)?,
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
        let rights = self.rights()?;
        if rights < usage.rights() {
            return Err(Errno::EACCES);
        }
        self.prepare(if rights == Rights::Own { usage } else { Use::Look })?;
        let mut found = HostPath { rights, ..self.on_host() };
        if !self.is_diverted && self.diversion().is_none() {
            found = HostPath { base: self.base.map(|(file, _)| file.clone()), ..HostPath::absolute(self.path) };
        } else if names_directory {
            found.path.push("");
        }
        Ok(Node::Host(found))
    }

    /// If the walk is at a name in `/` that exists only in the sandbox, moves it to the real path.
    fn take_shortcut(&mut self, sandbox: &Sandbox) {
        let is_home = self.at == Path::new(Sandbox::HOME_LINK);
        if let Some(place) = if is_home { Some(sandbox.home.clone()) } else { sandbox.beside_program(&self.at) } {
            (self.is_diverted, self.is_relative) = (true, place.starts_with(&sandbox.home));
            self.at = place;
        }
    }

    /// The rights where the walk is. It fails where there are none.
    fn rights(&self) -> Result<Rights, Errno> {
        match self.root {
            _ if !self.namespace.linux.is_confined() => Ok(Rights::Own),
            Some(_) => self.namespace.rights(&self.on_host().path),
            None => self.namespace.rights(&self.at),
        }
    }

    fn prepare(&self, usage: Use) -> Result<(), Errno> {
        if self.root.is_some() { Ok(()) } else { self.namespace.prepare(&self.at, usage, self.is_relative) }
    }

    fn diversion(&self) -> Option<HostPath> {
        self.namespace.linux.diversions.borrow().on_host(&self.at).filter(|_| self.root.is_none())
    }

    /// The host's name for where the walk is. It starts from the base if it can: the user may not be allowed to search
    /// the directories above.
    fn on_host(&self) -> HostPath {
        if let Some(diverted) = self.diversion() {
            return diverted;
        }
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
