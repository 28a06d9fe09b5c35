//! What a confined guest may do with the host's files. A guest that is not confined has all rights everywhere.
//!
//! Each lookup gives its [`HostPath`] the rights at the place where it ends, and each call requires what it needs.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;

use super::{HostPath, Namespace, Node, OpenFile, Use, errno_of};
use crate::abi::linux::Linux;
use crate::confine::Rights;

/// A link to the confined folder. Paths that start with it are the same wherever that is, so they do not change a run.
pub const CONFINED_HOME: &str = "/.home";

impl Linux {
    pub fn is_confined(&self) -> bool {
        self.settings.confinement.is_some()
    }

    /// The rights at a path of the host in which only the last name can be a link.
    pub fn rights(&self, path: &Path) -> Rights {
        self.settings.confinement.as_ref().map_or(Rights::Own, |rules| rules.rights(path))
    }

    /// Whether the simulator may show the source file that a guest's line table names.
    pub fn may_show(&self, path: &Path) -> bool {
        !self.is_confined() || path.canonicalize().is_ok_and(|path| self.rights(&path) >= Rights::Read)
    }

    /// Whether `file` is a standard stream of a confined run. It is the user's, so the guest may only read on in it or
    /// add to it.
    pub fn is_borrowed(&self, file: &OpenFile) -> bool {
        self.is_confined() && file.is_inherited.get()
    }

    /// Refuses any other use of such a stream.
    pub fn require_not_borrowed(&self, file: &OpenFile) -> Result<(), Errno> {
        if self.is_borrowed(file) { Err(Errno::EACCES) } else { Ok(()) }
    }

    /// A file of the simulator's that stands in for another, such as a library.
    pub fn stand_in(&self, path: impl Into<PathBuf>) -> Node {
        let rights = if self.is_confined() { Rights::Read } else { Rights::Own };
        Node::Host(HostPath { rights, ..HostPath::absolute(path) })
    }

    /// What an open file is, as when its link in `/proc` is followed.
    pub fn node_of(&self, file: &Rc<OpenFile>) -> Result<Node, Errno> {
        let mut node = Node::of_file(file)?;
        if let Node::Host(host) = &mut node {
            host.rights = self.rights_to(file)?;
        }
        Ok(node)
    }

    pub(super) fn rights_to(&self, file: &OpenFile) -> Result<Rights, Errno> {
        if !self.is_confined() {
            return Ok(Rights::Own);
        }
        let path = file.path()?;
        // Pipes, sockets and files in memory are in no folder, and a guest gets them only by making them.
        let is_in_memory = path.as_os_str().as_bytes().starts_with(b"/memfd:") && file.status()?.is_deleted();
        Ok(match () {
            () if self.is_borrowed(file) => Rights::Look,
            () if path.is_relative() || is_in_memory => Rights::Own,
            () => self.rights(&path),
        })
    }
}

impl Namespace<'_> {
    /// The rights at the guest's `path`. What is diverted leads to a file that the run has made.
    pub(super) fn rights(&self, path: &Path) -> Result<Rights, Errno> {
        let mut diversions = self.linux.diversions.borrow_mut();
        let rights = self.linux.rights(path);
        if rights == Rights::None && diversions.on_host(path).is_none() {
            if !diversions.is_memory_object(path) {
                return Err(Errno::EACCES);
            }
            // The host's object of that name must not show through, even before the run has made its own.
            diversions.make_memory_object_private(path).map_err(errno_of)?;
        }
        Ok(if rights == Rights::None { Rights::Own } else { rights })
    }
}

impl HostPath {
    pub fn require(&self, needed: Rights) -> Result<(), Errno> {
        if self.rights >= needed { Ok(()) } else { Err(Errno::EACCES) }
    }
}

impl Use {
    /// The least that any call with this use needs.
    pub(super) fn rights(self) -> Rights {
        match self {
            // To make what is there already fails with `EEXIST`, as `mkdir -p` expects of the folders above.
            Self::Look | Self::Create => Rights::Look,
            Self::Read | Self::List => Rights::Read,
            Self::Write | Self::Update | Self::Overwrite => Rights::Write,
            Self::Remove => Rights::Own,
        }
    }
}
