//! Reading, writing and seeking.

use std::os::unix::fs::FileTypeExt;
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFlags, PollTimeout};
use nix::sys::resource::{RLIM_INFINITY, Resource};
use nix::sys::uio;
use nix::unistd::{self, Whence};

use super::buffers::{Buffers, STREAM_LIMIT};
use super::{Failure, Reply, done, require};
use crate::abi::linux::fs::{HostFile, Object, OpenFile, Stream};
use crate::abi::linux::host;
use crate::abi::linux::record::{Record, signed};
use crate::abi::linux::signal::{INFO_SIZE, Signal};
use crate::abi::linux::task::Task;
use crate::abi::linux::wait::{Awaited, Wait};
use crate::confine::Quotas;
use crate::mem::{Span, Width};

/// The most bytes that one call copies between files.
const COPY_LIMIT: u64 = 256 << 10;
/// How long, on the host, a read waits for more from a pipe that feeds the simulator.
const FEED_PATIENCE_MS: u8 = 20;
/// The `RWF_*` flags that reach the host, and those that do not: the run must not depend on what the host has cached.
const HOST_FLAGS: i32 = libc::RWF_DSYNC | libc::RWF_SYNC | libc::RWF_APPEND | libc::RWF_NOAPPEND;
const OWN_FLAGS: i32 = libc::RWF_HIPRI | libc::RWF_NOWAIT;

/// Where in its file a read or a write goes, and how.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// An offset in place of the file's position.
    at: Option<i64>,
    /// `RWF_*` bits.
    flags: i32,
}

impl Place {
    pub fn at(offset: i64) -> Self {
        Self { at: Some(offset), flags: 0 }
    }

    /// As `preadv2` and `pwritev2` give it.
    pub fn with_flags(offset: i64, flags: i32) -> Result<Self, Errno> {
        require(flags & !(HOST_FLAGS | OWN_FLAGS) == 0, Errno::EOPNOTSUPP)?;
        require(offset >= -1, Errno::EINVAL)?;
        Ok(Self { at: (offset != -1).then_some(offset), flags })
    }

    fn after(self, bytes: u64) -> Self {
        Self { at: self.at.map(|at| at.saturating_add(bytes as i64)), ..self }
    }

    fn has(self, flag: i32) -> bool {
        self.flags & flag != 0
    }
}

pub fn read(task: &mut Task, fd: i32, data: u64, len: u64, place: Place) -> Reply {
    read_into(task, fd, &Buffers::one(data, len), place)
}

pub fn readv(task: &mut Task, fd: i32, list: u64, count: i32, place: Place) -> Reply {
    read_into(task, fd, &Buffers::list(task, list, count as u64)?, place)
}

pub fn write(task: &mut Task, fd: i32, data: u64, len: u64, place: Place) -> Reply {
    write_from(task, fd, &Buffers::one(data, len), place)
}

pub fn writev(task: &mut Task, fd: i32, list: u64, count: i32, place: Place) -> Reply {
    write_from(task, fd, &Buffers::list(task, list, count as u64)?, place)
}

fn read_into(task: &mut Task, fd: i32, buffers: &Buffers, place: Place) -> Reply {
    let file = task.file(fd)?;
    require(file.access_mode() != OFlag::O_WRONLY, Errno::EBADF)?;
    let limit = if file.host().is_some_and(|host| host.stream != Stream::Storage) { STREAM_LIMIT } else { u64::MAX };
    let reply = match &file.object {
        Object::Host(host) => buffers.fill(task.memory(), limit, |bytes| match place.at {
            Some(at) => uio::pread(&host.file, bytes, at),
            None => read_host(host, bytes),
        }),
        Object::Random => buffers.fill(&mut task.spaces[task.space], limit, |bytes| {
            task.linux.random.fill(bytes);
            Ok(bytes.len())
        }),
        Object::Timer(_, cell) => read_record(task, buffers, size_of::<u64>(), |task| {
            let mut timer = cell.get();
            let count = timer.expire(task.linux.now);
            cell.set(timer);
            task.linux.notifier.follow_timer(&file);
            (count > 0).then(|| task.record().u64(count))
        }),
        Object::Signals(set) => {
            // For edge-triggered epoll, the same signal arriving again is a new event.
            task.linux.notifier.changed(&file);
            read_record(task, buffers, INFO_SIZE, |task| Some(task.take_signal(set.get())?.encode_for_signalfd()))
        }
        Object::Directory(_) => Err(Errno::EISDIR.into()),
        Object::Kepler(_) | Object::Epoll(_) | Object::Process { .. } => Err(Errno::EINVAL.into()),
    };
    reply.iter().for_each(|&count| buffers.note_filled(task, count));
    if place.has(libc::RWF_NOWAIT) { reply } else { wait_if_blocked(task, &file, PollFlags::POLLIN, reply) }
}

fn read_host(host: &HostFile, bytes: &mut [u8]) -> Result<usize, Errno> {
    if bytes.is_empty() || matches!(host.stream, Stream::Storage | Stream::Private) {
        return unistd::read(&host.file, bytes);
    }
    // A plain read of an inherited stream would block the simulator, and would take a named pipe that has no writer
    // yet to be at its end. From a pipe that feeds the run, the guest gets as much as it asks for while bytes keep
    // coming, so that the pace of the writer does not show in the run.
    let is_fed = host.stream == Stream::Inherited && host.file.metadata().is_ok_and(|file| file.file_type().is_fifo());
    let patience = PollTimeout::from(if is_fed { FEED_PATIENCE_MS } else { 0 });
    let mut len = 0;
    while host.poll(PollFlags::POLLIN, patience).is_ok_and(|events| !events.is_empty()) {
        let count = unistd::read(&host.file, &mut bytes[len..])?;
        len += count;
        if !is_fed || count == 0 || len == bytes.len() {
            return Ok(len);
        }
    }
    if len == 0 { Err(Errno::EAGAIN) } else { Ok(len) }
}

/// Reads from a file that yields one record of `size` bytes at a time, if `next` has one.
fn read_record(
    task: &mut Task,
    buffers: &Buffers,
    size: usize,
    next: impl FnOnce(&mut Task) -> Option<Record>,
) -> Reply {
    require(buffers.len() >= size as u64, Errno::EINVAL)?;
    let record = next(task).ok_or(Errno::EAGAIN)?;
    buffers.scatter(task.memory(), &record)?;
    Ok(size as u64)
}

fn write_from(task: &mut Task, fd: i32, buffers: &Buffers, place: Place) -> Reply {
    let file = task.file(fd)?;
    require(file.access_mode() != OFlag::O_RDONLY, Errno::EBADF)?;
    match &file.object {
        Object::Host(host) => {
            let buffers = buffers.up_to(allowed_len(task, &file, place, buffers.len())?);
            let flags = if place.has(libc::RWF_NOWAIT) { libc::MSG_DONTWAIT } else { 0 };
            let sink = |spans: &[Span], written| write_host(host, spans, place.after(written));
            write_all(task, &file, &buffers, flags, sink).inspect(|&written| note_written(task, &file, written))
        }
        Object::Random => Ok(buffers.len()),
        _ => Err(Errno::EINVAL.into()),
    }
}

/// Writes some of the simulator's own `bytes` on the guest's behalf, or waits for room.
pub fn write_own(task: &mut Task, fd: i32, bytes: &[u8]) -> Reply {
    let file = task.file(fd)?;
    let host = file.host().ok_or(Errno::EINVAL)?;
    let bytes = &bytes[..allowed_len(task, &file, Place::default(), bytes.len() as u64)? as usize];
    match write_host(host, &[bytes.into()], Place::default()) {
        Err(Errno::EAGAIN) => Err(Wait::on(Awaited::Files(vec![(file, PollFlags::POLLOUT)])).into()),
        written => Ok(written? as u64).inspect(|&count| note_written(task, &file, count)),
    }
}

/// How many of `len` bytes may be written, under the process's limit on the size of files and the run's quotas.
pub fn allowed_len(task: &mut Task, file: &OpenFile, place: Place, mut len: u64) -> Result<u64, Errno> {
    require(!task.linux.is_borrowed(file) || place.at.is_none() && !place.has(libc::RWF_NOAPPEND), Errno::ESPIPE)?;
    let Quotas { memory, output, .. } = task.linux.settings.quotas;
    let is_limited = memory.or(output).is_some() || task.process().limits.soft(Resource::RLIMIT_FSIZE) != RLIM_INFINITY;
    let Some(host) = file.host().filter(|_| is_limited && len > 0) else { return Ok(len) };
    if let Some(identity) = host.regular {
        let appends =
            place.has(libc::RWF_APPEND) || file.flags.get().contains(OFlag::O_APPEND) && !place.has(libc::RWF_NOAPPEND);
        let size = file.status()?.size;
        let start = match place.at {
            _ if appends => size,
            Some(at) => at.try_into().map_err(|_| Errno::EINVAL)?,
            None => unistd::lseek(&host.file, 0, Whence::SeekCur)? as u64,
        };
        len = len.min(room_from(task, start)?);
        // Of a file on a disk, this counts the hole that the write leaves before it.
        let end = if task.linux.is_memory_file(identity) { start + len } else { start };
        task.linux.spend_on_growth(task.spaces, identity, end.saturating_sub(size))?;
    }
    match is_output(task, file).then(|| task.linux.require_room_for_output(len)) {
        Some(Err(errno)) => Some(task.linux.output_left()).filter(|&left| left > 0).ok_or(errno),
        _ => Ok(len),
    }
}

/// Whether what is written to `file` counts towards the quota of output.
pub fn is_output(task: &Task, file: &OpenFile) -> bool {
    let on_disk = file.host().and_then(|host| host.regular).is_some_and(|file| !task.linux.is_memory_file(file));
    on_disk || file.is_inherited.get()
}

/// The bytes from `offset` to that limit. If there are none, the process gets SIGXFSZ.
pub fn room_from(task: &mut Task, offset: u64) -> Result<u64, Errno> {
    let room = task.process().limits.soft(Resource::RLIMIT_FSIZE).saturating_sub(offset);
    if room == 0 {
        task.raise(Signal::new(libc::SIGXFSZ)?);
        return Err(Errno::EFBIG);
    }
    Ok(room)
}

pub fn note_written(task: &mut Task, file: &OpenFile, count: u64) {
    if let Some(identity) = file.host().and_then(|host| host.regular).filter(|_| count > 0) {
        task.note_write(identity);
    }
    if is_output(task, file) {
        // The call has done its work, and the run ends after it if that was too much.
        _ = task.linux.spend_output(count);
    }
}

/// A slow reader of the simulator's output holds up the whole run, so that it cannot change the run's course. Ctrl-C ends
/// this wait, which it would not do to a write.
pub fn await_reader(host: &HostFile) -> Result<(), Errno> {
    if host.stream == Stream::Inherited {
        host.poll(PollFlags::POLLOUT, PollTimeout::NONE).map_err(|_| Errno::EAGAIN)?;
    }
    Ok(())
}

fn write_host(host: &HostFile, spans: &[Span], place: Place) -> Result<usize, Errno> {
    await_reader(host)?;
    host::write(&host.file, spans, place.at, place.flags & HOST_FLAGS)
}

/// Feeds all of `buffers` to `sink`, sleeping whenever the file is full. `sink` is told how much went before, and
/// `flags` are those of `send`.
pub fn write_all(
    task: &mut Task,
    file: &Rc<OpenFile>,
    buffers: &Buffers,
    flags: i32,
    mut sink: impl FnMut(&[Span], u64) -> Result<usize, Errno>,
) -> Reply {
    loop {
        let written = task.attempt.transferred;
        let rest = buffers.after(written);
        let result = sink(&rest.spans(&task.spaces[task.space])?, written);
        result.iter().for_each(|&count| rest.note_read(task, count as u64));
        if result == Err(Errno::EPIPE) && flags & libc::MSG_NOSIGNAL == 0 {
            task.raise(Signal::PIPE);
        }
        let failure = match result {
            Ok(count) if count == 0 || written + count as u64 >= buffers.len() => return Ok(written + count as u64),
            Ok(count) => {
                task.attempt.transferred += count as u64;
                continue;
            }
            Err(errno) if flags & libc::MSG_DONTWAIT != 0 => errno.into(),
            Err(errno) => blocked(task, file, PollFlags::POLLOUT, errno),
        };
        let sleeps = matches!(failure, Failure::Wait(_)) && !task.is_interrupted();
        return if written == 0 || sleeps { Err(failure) } else { Ok(written) };
    }
}

/// Turns `EAGAIN` into a wait for `events`, unless the guest has asked never to wait.
pub fn wait_if_blocked(task: &Task, file: &Rc<OpenFile>, events: PollFlags, reply: Reply) -> Reply {
    match reply {
        Err(Failure::Error(errno)) => Err(blocked(task, file, events, errno)),
        other => other,
    }
}

fn blocked(task: &Task, file: &Rc<OpenFile>, events: PollFlags, errno: Errno) -> Failure {
    if !matches!(errno, Errno::EAGAIN | Errno::EINTR) || !file.is_blocking() {
        return errno.into();
    }
    let awaited = Awaited::Files(vec![(file.clone(), events)]);
    let timeout =
        |host: &HostFile| if events == PollFlags::POLLIN { host.read_timeout.get() } else { host.write_timeout.get() };
    match file.host().and_then(timeout).map(|timeout| task.attempt.started + timeout) {
        Some(deadline) if deadline <= task.linux.now => errno.into(),
        Some(deadline) => Wait::until(awaited, Some(deadline)).into(),
        None => Wait::on(awaited).into(),
    }
}

pub fn lseek(task: &mut Task, fd: i32, offset: i64, whence: i32) -> Reply {
    let position = seek(task, fd, offset, whence)?;
    require(signed(position, task.width) as u64 == position, Errno::EOVERFLOW)?;
    Ok(position)
}

pub fn llseek(task: &mut Task, fd: i32, offset: u64, result: u64, whence: i32) -> Reply {
    let position = seek(task, fd, offset as i64, whence)?;
    done(task.store(result, position))
}

fn seek(task: &Task, fd: i32, offset: i64, whence: i32) -> Result<u64, Errno> {
    let file = task.file(fd)?;
    let only_adds = task.linux.is_borrowed(&file) && file.access_mode() == OFlag::O_WRONLY;
    require(!only_adds || offset == 0 && whence != libc::SEEK_SET && whence <= libc::SEEK_END, Errno::ESPIPE)?;
    let whence = match whence {
        libc::SEEK_SET => Whence::SeekSet,
        libc::SEEK_CUR => Whence::SeekCur,
        libc::SEEK_END => Whence::SeekEnd,
        libc::SEEK_DATA => Whence::SeekData,
        libc::SEEK_HOLE => Whence::SeekHole,
        _ => return Err(Errno::EINVAL),
    };
    match file.host() {
        Some(host) if file.listing.borrow().is_empty() => Ok(unistd::lseek(&host.file, offset, whence)? as u64),
        _ => {
            let origin = if matches!(whence, Whence::SeekCur) { file.position.get() } else { 0 };
            file.position.set(origin.checked_add_signed(offset as isize).ok_or(Errno::EINVAL)?);
            Ok(file.position.get() as u64)
        }
    }
}

/// One end of a copy: a descriptor, and the address of an offset to use in place of its position, or null.
pub type CopyEnd = (i32, u64);

/// Serves `sendfile` and `copy_file_range`. The offsets have the given width.
pub fn copy(task: &mut Task, (from, from_at): CopyEnd, (to, to_at): CopyEnd, len: u64, width: Width) -> Reply {
    let (source, target) = (task.file(from)?, task.file(to)?);
    require(source.access_mode() != OFlag::O_WRONLY && target.access_mode() != OFlag::O_RDONLY, Errno::EBADF)?;
    let source = source.host().filter(|host| host.stream == Stream::Storage).ok_or(Errno::EINVAL)?;
    let sink = target.host().ok_or(Errno::EINVAL)?;
    let offset_at =
        |address| (address != 0).then(|| task.words_of(address, width).map(|[at]| signed(at, width))).transpose();
    let (from_offset, to_offset) = (offset_at(from_at)?, offset_at(to_at)?);
    let start = from_offset.map_or_else(|| unistd::lseek(&source.file, 0, Whence::SeekCur), Ok)?;
    let mut bytes = vec![0; len.min(COPY_LIMIT) as usize];
    let count = uio::pread(&source.file, &mut bytes, start)?;
    let place = to_offset.map_or(Place::default(), Place::at);
    let count = allowed_len(task, &target, place, count as u64)? as usize;
    let result = write_host(sink, &[bytes[..count].into()], place);
    if result == Err(Errno::EPIPE) {
        task.raise(Signal::PIPE);
    }
    let copied = result.map_err(|errno| blocked(task, &target, PollFlags::POLLOUT, errno))? as i64;
    note_written(task, &target, copied as u64);
    if from_offset.is_none() {
        unistd::lseek(&source.file, start + copied, Whence::SeekSet)?;
    }
    for (address, offset) in [(from_at, start), (to_at, to_offset.unwrap_or(0))] {
        task.put_optional(address, &Record::new(width).word((offset + copied) as u64))?;
    }
    Ok(copied as u64)
}

pub fn fsync(task: &mut Task, fd: i32) -> Reply {
    done(unistd::fsync(task.file(fd)?.host_file()?))
}
