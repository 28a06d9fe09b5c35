//! Creating descriptors that have no path, such as pipes, and duplicating and closing descriptors.

use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::memfd::{self, MFdFlags};
use nix::sys::resource::Resource;
use nix::unistd::pipe2;

use super::{Reply, done, require};
use crate::abi::linux::fs::{Object, OpenFile, Stream};
use crate::abi::linux::task::Task;

/// The two flags that every call that makes a descriptor takes, under one name or another.
pub const CREATION_FLAGS: i32 = libc::O_CLOEXEC | libc::O_NONBLOCK;

/// The status flags of a new file that is open for `access`.
pub fn status_flags(access: OFlag, creation_flags: i32) -> OFlag {
    access | OFlag::from_bits_truncate(creation_flags) & OFlag::O_NONBLOCK
}

/// Gives a new file a descriptor.
pub fn publish(task: &mut Task, file: Rc<OpenFile>, creation_flags: i32) -> Reply {
    Ok(task.install(file, 0, creation_flags & libc::O_CLOEXEC != 0)? as u64)
}

/// The same for one of the simulator's own kinds of file.
pub fn publish_object(task: &mut Task, object: Object, flags: i32) -> Reply {
    require(flags & !CREATION_FLAGS == 0, Errno::EINVAL)?;
    publish(task, OpenFile::new(object, status_flags(OFlag::O_RDWR, flags)), flags)
}

/// Gives descriptors to the two ends of a pipe or a socket pair, and stores them at `address`.
pub fn publish_pair(task: &mut Task, ends: [(OwnedFd, OFlag); 2], address: u64, flags: i32) -> Reply {
    task.store(address, task.load::<[i32; 2]>(address)?)?;
    let [first, second] =
        ends.map(|(fd, access)| OpenFile::from_host(fd, Stream::Private, Some(status_flags(access, flags))));
    let first = publish(task, first?, flags)? as i32;
    let second = publish(task, second?, flags).inspect_err(|_| drop(close(task, first)))? as i32;
    done(task.store(address, [first, second]))
}

pub fn close(task: &mut Task, fd: i32) -> Reply {
    done(task.process().descriptors.close(fd))
}

pub fn close_range(task: &mut Task, range: RangeInclusive<u32>, flags: i32) -> Reply {
    require(!range.is_empty(), Errno::EINVAL)?;
    let descriptors = &mut task.process().descriptors;
    for fd in descriptors.numbers().into_iter().filter(|&fd| range.contains(&(fd as u32))) {
        if flags as u32 & libc::CLOSE_RANGE_CLOEXEC == 0 {
            descriptors.close(fd)?;
        } else {
            descriptors.set_close_on_exec(fd, true)?;
        }
    }
    Ok(0)
}

pub fn dup(task: &mut Task, fd: i32, lowest: i32, close_on_exec: bool) -> Reply {
    let file = task.file(fd)?;
    require(is_within_limit(task, lowest), Errno::EINVAL)?;
    Ok(task.install(file, lowest, close_on_exec)? as u64)
}

pub fn dup2(task: &mut Task, fd: i32, to: i32) -> Reply {
    if fd == to { Ok(task.file(fd).map(|_| to as u64)?) } else { dup3(task, fd, to, 0) }
}

pub fn dup3(task: &mut Task, fd: i32, to: i32, flags: i32) -> Reply {
    require(fd != to && flags & !libc::O_CLOEXEC == 0, Errno::EINVAL)?;
    require(is_within_limit(task, to), Errno::EBADF)?;
    let file = task.file(fd)?;
    task.process().descriptors.set(to, file, flags != 0);
    Ok(to as u64)
}

fn is_within_limit(task: &mut Task, fd: i32) -> bool {
    (fd as u64) < task.process().limits.soft(Resource::RLIMIT_NOFILE)
}

pub fn pipe(task: &mut Task, address: u64, flags: i32) -> Reply {
    require(flags & !CREATION_FLAGS == 0, Errno::EINVAL)?;
    let (reader, writer) = pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
    publish_pair(task, [(reader, OFlag::O_RDONLY), (writer, OFlag::O_WRONLY)], address, flags)
}

pub fn eventfd(task: &mut Task, count: u32, flags: i32) -> Reply {
    let counter =
        EventFd::from_value_and_flags(count, EfdFlags::from_bits(flags | CREATION_FLAGS).ok_or(Errno::EINVAL)?)?;
    publish(
        task,
        OpenFile::from_host(counter.into(), Stream::Private, Some(status_flags(OFlag::O_RDWR, flags)))?,
        flags,
    )
}

pub fn memfd_create(task: &mut Task, name: u64, flags: i32) -> Reply {
    let flags = MFdFlags::from_bits_truncate(flags as u32);
    let host = memfd::memfd_create(&task.path(name)?, flags & MFdFlags::MFD_ALLOW_SEALING | MFdFlags::MFD_CLOEXEC)?;
    let file = OpenFile::from_host(host, Stream::Storage, Some(OFlag::O_RDWR))?;
    let identity = file.status()?.identity();
    task.stamp_new(identity);
    task.linux.add_memory_file(identity, 0);
    Ok(task.install(file, 0, flags.contains(MFdFlags::MFD_CLOEXEC))? as u64)
}
