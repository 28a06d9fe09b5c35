//! Moving bytes into and out of pipes.

use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFlags, PollTimeout};

use super::buffers::STREAM_LIMIT;
use super::io::{self, CopyEnd, Place};
use super::{Failure, Reply, require};
use crate::abi::linux::fs::{HostFile, OpenFile, Stream};
use crate::abi::linux::host;
use crate::abi::linux::signal::Signal;
use crate::abi::linux::task::Task;

const KNOWN_FLAGS: u32 = libc::SPLICE_F_MOVE | libc::SPLICE_F_NONBLOCK | libc::SPLICE_F_MORE | libc::SPLICE_F_GIFT;

pub fn splice(task: &mut Task, (from, from_at): CopyEnd, (to, to_at): CopyEnd, len: u64, flags: u32) -> Reply {
    let files = [task.file(from)?, task.file(to)?];
    let offset_at = |address| (address != 0).then(|| task.load::<i64>(address)).transpose();
    let mut offsets = [offset_at(from_at)?, offset_at(to_at)?];
    let len = allowed_len(task, &files[1], offsets[1].map_or(Place::default(), Place::at), len)?;
    let moved = transfer(task, &files, flags, |source, target| {
        host::splice([&source.file, &target.file], &mut offsets, len as usize)
    })?;
    for (address, offset) in [from_at, to_at].into_iter().zip(offsets) {
        task.put_optional(address, &offset.unwrap_or(0).to_le_bytes())?;
    }
    Ok(moved)
}

pub fn tee(task: &mut Task, from: i32, to: i32, len: u64, flags: u32) -> Reply {
    let files = [task.file(from)?, task.file(to)?];
    let len = allowed_len(task, &files[1], Place::default(), len)?;
    transfer(task, &files, flags, |source, target| host::tee(&source.file, &target.file, len as usize))
}

/// The bytes are copied, where Linux would lend the pipe their pages.
pub fn vmsplice(task: &mut Task, fd: i32, list: u64, count: i32, flags: u32) -> Reply {
    let (file, at_once) = (task.file(fd)?, Place::with_flags(-1, libc::RWF_NOWAIT)?);
    require(flags & !KNOWN_FLAGS == 0, Errno::EINVAL)?;
    require(file.status()?.kind() == libc::S_IFIFO, Errno::EBADF)?;
    let (reply, events) = match file.access_mode() {
        OFlag::O_RDONLY => (io::readv(task, fd, list, count, at_once), PollFlags::POLLIN),
        _ => (io::writev(task, fd, list, count, at_once), PollFlags::POLLOUT),
    };
    if flags & libc::SPLICE_F_NONBLOCK == 0 { io::wait_if_blocked(task, &file, events, reply) } else { reply }
}

/// Programs ask for far more than a pipe holds, and that alone must not exceed a quota.
fn allowed_len(task: &mut Task, target: &OpenFile, place: Place, len: u64) -> Result<u64, Errno> {
    let left = if io::is_output(task, target) { task.linux.output_left().max(1) } else { u64::MAX };
    io::allowed_len(task, target, place, len.min(left).min(STREAM_LIMIT))
}

/// Has the host `perform` a call that does not wait, and waits for whichever file keeps it from going on.
fn transfer(
    task: &mut Task,
    [from, to]: &[Rc<OpenFile>; 2],
    flags: u32,
    perform: impl FnOnce(&HostFile, &HostFile) -> Result<usize, Errno>,
) -> Reply {
    require(flags & !KNOWN_FLAGS == 0, Errno::EINVAL)?;
    require(from.access_mode() != OFlag::O_WRONLY && to.access_mode() != OFlag::O_RDONLY, Errno::EBADF)?;
    let (source, target) = from.host().zip(to.host()).ok_or(Errno::EINVAL)?;
    require([from.status()?.kind(), to.status()?.kind()].contains(&libc::S_IFIFO), Errno::EINVAL)?;
    let has_input = source.stream == Stream::Storage || !source.poll(PollFlags::POLLIN, PollTimeout::ZERO)?.is_empty();
    let result =
        if has_input { io::await_reader(target).and_then(|()| perform(source, target)) } else { Err(Errno::EAGAIN) };
    if result == Err(Errno::EPIPE) {
        task.raise(Signal::PIPE);
    }
    let reply = result.map(|len| len as u64).inspect(|&len| io::note_written(task, to, len)).map_err(Failure::from);
    match has_input {
        _ if flags & libc::SPLICE_F_NONBLOCK != 0 => reply,
        true => io::wait_if_blocked(task, to, PollFlags::POLLOUT, reply),
        false => io::wait_if_blocked(task, from, PollFlags::POLLIN, reply),
    }
}
