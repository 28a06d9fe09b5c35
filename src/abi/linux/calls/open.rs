//! Opening files by name.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::Mode;

use super::{Failure, Reply, create, require};
use crate::abi::linux::fs::{HostPath, Node, Object, OpenFile, Stream, Use, errno_of};
use crate::abi::linux::task::Task;
use crate::abi::linux::wait::Wait;
use crate::abi::linux::{DeviceFileId, Substitute};
use crate::confine::Rights;
use crate::files::Access;

/// The flags whose bits differ between x86 and other hosts, and those that an open file keeps.
const X86_FLAGS: [(i32, OFlag); 2] = [(0o200_000, OFlag::O_DIRECTORY), (0o400_000, OFlag::O_NOFOLLOW)];
const X86_SPECIFIC_BITS: i32 = 0o740_000;
const KEPT_FLAGS: OFlag =
    OFlag::O_ACCMODE.union(OFlag::O_APPEND).union(OFlag::O_NONBLOCK).union(OFlag::O_SYNC).union(OFlag::O_PATH);

impl Task<'_> {
    /// Looks up `path` from the directory that the descriptor `from` names.
    pub fn resolve(&self, from: i32, path: &Path, follow: bool, usage: Use) -> Result<Node, Errno> {
        let base = if path.is_absolute() { self.directory(libc::AT_FDCWD) } else { self.directory(from) };
        self.namespace().resolve(&base?, path, follow, usage)
    }

    /// The file of a descriptor that may be `AT_FDCWD`.
    pub fn directory(&self, fd: i32) -> Result<Rc<OpenFile>, Errno> {
        if fd == libc::AT_FDCWD { Ok(self.linux.processes[self.pid].directory.clone()) } else { self.file(fd) }
    }

    /// Moves any output of the simulator's out of the way of a file that the guest is about to use.
    pub fn move_outputs_aside(&self, path: &HostPath, follow: bool, access: Access) -> Result<(), Errno> {
        let find = || create::status_of(path, follow).ok().map(|status| status.identity());
        self.linux.outputs.give_way(access, find).map_err(errno_of)
    }
}

pub fn open(task: &mut Task, from: i32, path: u64, bits: i32, mode: u32) -> Reply {
    let path = task.path(path)?;
    let moved = X86_FLAGS.iter().filter(|(bit, _)| bits & bit != 0).map(|&(_, flag)| flag);
    let flags = OFlag::from_bits_truncate(bits & !X86_SPECIFIC_BITS & !libc::O_ASYNC) | moved.collect();
    let follow = !flags.contains(OFlag::O_NOFOLLOW) && !flags.contains(OFlag::O_CREAT | OFlag::O_EXCL);
    let node = match substitute_library(task, &path)? {
        Some(library) => task.linux.stand_in(library),
        None => task.resolve(from, &path, follow, Use::of_opening(flags))?,
    };
    let file = open_node(task, node, flags, Mode::from_bits_truncate(mode))?;
    if let Some(emptied) = file
        .host()
        .and_then(|host| host.regular)
        .filter(|_| flags.contains(OFlag::O_TRUNC) && !task.linux.is_borrowed(&file))
    {
        task.note_write(emptied);
    }
    Ok(task.install(file, 0, flags.contains(OFlag::O_CLOEXEC))? as u64)
}

/// Our own library in place of the one at `path`, when it is the dynamic loader that asks.
fn substitute_library(task: &mut Task, path: &Path) -> Result<Option<PathBuf>, Errno> {
    let (rip, width) = (task.thread().cpu.rip, task.width);
    if !task.image().layout.interpreter.contains(&rip) {
        return Ok(None);
    }
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    match task.linux.settings.libraries.as_mut().map_or(Substitute::None, |it| it.substitute(name, width)) {
        Substitute::None => Ok(None),
        Substitute::Advice(advice) => {
            task.warn_once(advice);
            Ok(None)
        }
        Substitute::File(library) => {
            task.image().layout.redirects.offer(&library);
            Ok(Some(library))
        }
        Substitute::Failed(reason) => {
            task.warn_once(format!("cannot supply {name}: {reason}"));
            Err(Errno::ENOENT)
        }
    }
}

pub fn open_node(task: &mut Task, node: Node, flags: OFlag, mode: Mode) -> Result<Rc<OpenFile>, Failure> {
    let writes = flags & OFlag::O_ACCMODE != OFlag::O_RDONLY;
    let object = match node {
        Node::Host(path) => return open_on_host(task, &path, flags, mode),
        Node::Link(_) | Node::Descriptor(_) => return Err(Errno::ELOOP.into()),
        Node::Directory(_) if writes => return Err(Errno::EISDIR.into()),
        Node::Directory(path) => Object::Directory(path),
        _ if flags.contains(OFlag::O_DIRECTORY) => return Err(Errno::ENOTDIR.into()),
        Node::Text(text) => {
            require(!writes, Errno::EACCES)?;
            let copy = File::from(memfd_create("made-up", MFdFlags::MFD_CLOEXEC)?);
            copy.write_all_at(&text, 0)?;
            let file = OpenFile::from_host(copy.into(), Stream::Storage, Some(flags & KEPT_FLAGS))?;
            task.linux.add_memory_file(file.status()?.identity(), text.len() as u64);
            return Ok(file);
        }
        Node::Random => Object::Random,
        Node::Kepler => Object::Kepler(DeviceFileId(task.linux.next_serial() as u32)),
    };
    Ok(OpenFile::new(object, flags & KEPT_FLAGS))
}

fn open_on_host(task: &mut Task, path: &HostPath, flags: OFlag, mode: Mode) -> Result<Rc<OpenFile>, Failure> {
    // A new opening could empty the user's file, or go the other way.
    if let Some(stream) = path.base.as_ref().filter(|base| path.is_reopening && task.linux.is_borrowed(base)) {
        require(
            stream.access_mode() == flags & OFlag::O_ACCMODE && !flags.contains(OFlag::O_DIRECTORY),
            Errno::EACCES,
        )?;
        return Ok(stream.clone());
    }
    if !flags.contains(OFlag::O_PATH) {
        let writes = flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC);
        path.require(if writes || flags.contains(OFlag::O_CREAT) { Rights::Write } else { Rights::Read })?;
        task.move_outputs_aside(path, true, if writes { Access::Change } else { Access::Read })?;
    }
    let host_flags = flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let is_nameless = flags.contains(OFlag::O_TMPFILE);
    let is_new = is_nameless || flags.contains(OFlag::O_CREAT) && create::status_of(path, true).is_err();
    let opened = openat(path.directory(), &path.path, host_flags, task.masked(mode.bits()));
    let is_fifo = || create::status_of(path, true).is_ok_and(|status| status.kind() == libc::S_IFIFO);
    if opened.as_ref().err() == Some(&Errno::ENXIO) && !flags.contains(OFlag::O_NONBLOCK) && is_fifo() {
        return Err(Wait::polled("a reader of a named pipe", task.linux.now).into());
    }
    let original = path.base.as_ref().filter(|_| path.is_reopening).and_then(|file| file.host());
    let stream =
        original.map(|host| host.stream).filter(|&stream| stream == Stream::Private).unwrap_or(Stream::Outside);
    let file = OpenFile::from_host(opened?, stream, Some(flags & KEPT_FLAGS))?;
    file.is_inherited.set(path.is_reopening && path.base.as_ref().is_some_and(|base| base.is_inherited.get()));
    if is_new {
        task.finish_file(&task.linux.node_of(&file)?.on_host(Rights::Look)?, mode.bits())?;
        if !is_nameless {
            task.note_entry(path);
        }
    }
    Ok(file)
}
