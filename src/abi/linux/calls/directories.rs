//! Listing directories, moving between them, and adding and removing names.

use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, RenameFlags, renameat2};
use nix::sys::stat::{Mode, SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use super::metadata::{self, Target};
use super::{Failure, Reply, create, open, require};
use crate::abi::linux::fs::{Entry, HostPath, Source, Use};
use crate::abi::linux::record::Record;
use crate::abi::linux::task::Task;
use crate::confine::{BYTES_PER_NAME, Rights};
use crate::files::Access;

/// `is_wide` chooses `linux_dirent64`. Offsets are indices into a listing, so they fit an i386 program's `off_t`.
pub fn getdents(task: &mut Task, fd: i32, address: u64, room: u32, is_wide: bool) -> Reply {
    let file = task.file(fd)?;
    let first = file.position.get();
    if first == 0 || file.listing.borrow().is_empty() {
        file.listing.replace(task.namespace().list(&file)?);
    }
    let (mut bytes, mut next) = (Vec::new(), first);
    for entry in file.listing.borrow().iter().skip(first) {
        let record = encode_entry(task, entry, next as u64 + 1, is_wide);
        if bytes.len() + record.len() > room as usize {
            require(next > first, Errno::EINVAL)?;
            break;
        }
        bytes.extend_from_slice(&record);
        next += 1;
    }
    task.put(address, &bytes)?;
    file.position.set(next);
    Ok(bytes.len() as u64)
}

fn encode_entry(task: &Task, entry: &Entry, next: u64, is_wide: bool) -> Record {
    let name = entry.name.as_bytes();
    let head =
        if is_wide { task.record().u64(entry.inode).u64(next) } else { task.record().words(&[entry.inode, next]) };
    // The length, the kind and the name's NUL take four bytes.
    let len = (head.len() + 4 + name.len()).next_multiple_of(if is_wide { 8 } else { task.width.bytes() as usize });
    let head = head.u16(len as u16);
    if is_wide {
        head.bytes(&[entry.kind]).bytes(name).sized(len)
    } else {
        head.bytes(name).sized(len - 1).bytes(&[entry.kind])
    }
}

pub fn getcwd(task: &mut Task, address: u64, room: u64) -> Reply {
    let directory = task.directory(libc::AT_FDCWD)?;
    require(!directory.status()?.is_deleted(), Errno::ENOENT)?;
    let path = [task.namespace().path_of(&directory)?.as_os_str().as_bytes(), b"\0"].concat();
    require(path.len() as u64 <= room, Errno::ERANGE)?;
    task.put(address, &path)?;
    Ok(path.len() as u64)
}

pub fn chdir(task: &mut Task, target: Target) -> Reply {
    let directory = open::open_node(task, target.node(task)?, OFlag::O_PATH | OFlag::O_DIRECTORY, Mode::empty())?;
    metadata::access(task, target, libc::X_OK)?;
    task.sharers_of_file_system().for_each(|process| process.directory = directory.clone());
    Ok(0)
}

/// The host's path of a name that is to be added or removed.
fn name_on_host(task: &Task, from: i32, path: u64, usage: Use) -> Result<HostPath, Failure> {
    let name = task.resolve(from, &task.path(path)?, false, usage)?.on_host(Rights::Own)?;
    task.move_outputs_aside(&name, false, Access::Change)?;
    Ok(name)
}

/// The same for a name that must not exist yet.
fn new_name(task: &Task, from: i32, path: u64) -> Result<HostPath, Failure> {
    let name =
        task.resolve(from, &task.path(path)?, false, Use::Create)?.on_host(Rights::Look).map_err(|_| Errno::EEXIST)?;
    name.require(Rights::Own).map_err(|errno| create::status_of(&name, false).map_or(errno, |_| Errno::EEXIST))?;
    Ok(name)
}

pub fn mkdir(task: &mut Task, from: i32, path: u64, mode: u32) -> Reply {
    let name = new_name(task, from, path)?;
    task.create(&name, mode, |mode| mkdirat(name.directory(), &name.path, mode))
}

pub fn mknod(task: &mut Task, from: i32, path: u64, mode: u32, device: u32) -> Reply {
    let name = new_name(task, from, path)?;
    let kind = SFlag::from_bits_truncate(mode);
    require(!task.linux.is_confined() || ![SFlag::S_IFCHR, SFlag::S_IFBLK].contains(&kind), Errno::EACCES)?;
    task.create(&name, mode, |mode| mknodat(name.directory(), &name.path, kind, mode, device.into()))
}

pub fn unlink(task: &mut Task, from: i32, path: u64, flags: i32) -> Reply {
    require(flags & !libc::AT_REMOVEDIR == 0, Errno::EINVAL)?;
    let name = name_on_host(task, from, path, Use::Remove)?;
    let kind = if flags == 0 { UnlinkatFlags::NoRemoveDir } else { UnlinkatFlags::RemoveDir };
    let source = Source::open(&task.namespace(), &name);
    unlinkat(name.directory(), &name.path, kind)?;
    source.into_iter().for_each(|source| task.linux.deleted_sources.add(source));
    task.note_entry(&name);
    Ok(0)
}

pub fn rename(task: &mut Task, old: (i32, u64), new: (i32, u64), flags: u32) -> Reply {
    let old = name_on_host(task, old.0, old.1, Use::Update)?;
    let new = name_on_host(task, new.0, new.1, if flags == 0 { Use::Overwrite } else { Use::Update })?;
    let flags = RenameFlags::from_bits(flags).ok_or(Errno::EINVAL)?;
    renameat2(old.directory(), &old.path, new.directory(), &new.path, flags)?;
    task.note_entry(&old);
    task.note_entry(&new);
    Ok(0)
}

pub fn link(task: &mut Task, old: (i32, u64), new: (i32, u64), flags: i32) -> Reply {
    let follow = flags & libc::AT_SYMLINK_FOLLOW != 0;
    let old = Target::at(old.0, old.1, if follow { flags } else { flags | libc::AT_SYMLINK_NOFOLLOW })
        .with_use(Use::Read)
        .node(task)?
        .on_host(Rights::Own)?;
    let new = new_name(task, new.0, new.1)?;
    let flags = if follow || old.is_reopening { AtFlags::AT_SYMLINK_FOLLOW } else { AtFlags::empty() };
    task.linux.spend_output(BYTES_PER_NAME)?;
    linkat(old.directory(), &old.path, new.directory(), &new.path, flags)?;
    task.note_entry(&new);
    Ok(0)
}

pub fn symlink(task: &mut Task, target: u64, from: i32, path: u64) -> Reply {
    let name = new_name(task, from, path)?;
    let target = task.path(target)?;
    task.create(&name, 0o777, |_| symlinkat(&target, name.directory(), &name.path))
}

pub fn readlink(task: &mut Task, from: i32, path: u64, address: u64, room: i32) -> Reply {
    require(room > 0, Errno::EINVAL)?;
    let target = task.namespace().target(&task.resolve(from, &task.path(path)?, false, Use::Look)?)?;
    let bytes = target.as_os_str().as_bytes();
    let len = bytes.len().min(room as usize);
    task.put(address, &bytes[..len])?;
    Ok(len as u64)
}
