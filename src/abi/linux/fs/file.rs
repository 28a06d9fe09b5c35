//! An open file: what descriptors share after `dup` and `fork`.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::rc::Rc;

use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{Mode, fstat};

use super::notifier::Listeners;
use super::{Epoll, Status, errno_of};
use crate::abi::linux::signal::SignalSet;
use crate::abi::linux::timer::{Clock, Timer};
use crate::abi::linux::{DeviceFileId, ProcessId};
use crate::clock::SimTime;
use crate::files::FileId;

pub struct OpenFile {
    pub object: Object,
    /// The access mode and status flags, as the guest sees them. `O_NONBLOCK` never reaches the host.
    pub flags: Cell<OFlag>,
    /// Whether the run got it from outside, as it does its standard streams.
    pub is_inherited: Cell<bool>,
    pub listeners: Listeners,
    /// A directory's entries as they were when reading began, and how many have been read.
    pub listing: RefCell<Vec<Entry>>,
    pub position: Cell<usize>,
}

pub enum Object {
    Host(HostFile),
    /// A directory that the simulator makes up.
    Directory(PathBuf),
    Random,
    Kepler(DeviceFileId),
    Timer(Clock, Cell<Timer>),
    Signals(Cell<SignalSet>),
    Epoll(Epoll),
    /// A pidfd.
    Process {
        id: ProcessId,
        has_ended: Cell<bool>,
    },
}

pub struct HostFile {
    pub file: File,
    pub stream: Stream,
    /// Which file it is, if it is a regular one.
    pub regular: Option<FileId>,
    /// A socket's `SO_RCVTIMEO` and `SO_SNDTIMEO`, which run in simulated time.
    pub read_timeout: Cell<Option<SimTime>>,
    pub write_timeout: Cell<Option<SimTime>>,
}

/// Who decides when a file of the host is ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Nobody: a regular file, a directory or a device like `/dev/null` always is.
    Storage,
    /// Guests alone: it is a pipe, a socket pair or a counter that one of them made.
    Private,
    /// Anyone: a terminal, a named pipe or a socket that a guest opened.
    Outside,
    /// Anyone, and the simulator's parent shares the opening, so it must be left blocking.
    Inherited,
}

/// One name in a directory.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: OsString,
    pub inode: u64,
    /// A `DT_*` value.
    pub kind: u8,
}

/// What the readiness of timers and signal descriptors depends on.
#[derive(Clone, Copy)]
pub struct PollContext {
    pub now: SimTime,
    /// The signals that are pending for the thread that asks.
    pub signals: SignalSet,
}

impl HostFile {
    /// The name under which the host finds this opening.
    pub fn magic_link(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// A separate opening of the same file.
    pub fn reopen(&self, flags: OFlag) -> Result<File, Errno> {
        nix::fcntl::open(&self.magic_link(), flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK, Mode::empty())
            .map(File::from)
    }

    /// Waits until one of `events` has happened, and returns those that have.
    pub fn poll(&self, events: PollFlags, timeout: PollTimeout) -> Result<PollFlags, Errno> {
        let mut watched = [PollFd::new(self.file.as_fd(), events)];
        poll(&mut watched, timeout)?;
        // The only event that nix has no name for is `POLLRDHUP`.
        Ok(watched[0].revents().unwrap_or(events - PollFlags::POLLPRI))
    }
}

impl OpenFile {
    pub fn new(object: Object, flags: OFlag) -> Rc<Self> {
        let (is_inherited, listeners, listing, position) = Default::default();
        Rc::new(Self { object, flags: Cell::new(flags), is_inherited, listeners, listing, position })
    }

    /// Takes over a descriptor of the host, which is a `stream` of that kind unless it turns out to be storage.
    /// Without `flags`, the guest sees the host's.
    pub fn from_host(fd: OwnedFd, stream: Stream, flags: Option<OFlag>) -> Result<Rc<Self>, Errno> {
        let status = Status::from(fstat(&fd)?);
        let is_storage = match status.kind() {
            libc::S_IFIFO | libc::S_IFSOCK => false,
            libc::S_IFCHR => !fd.is_terminal(),
            _ => stream != Stream::Private,
        };
        let flags = flags.map_or_else(|| fcntl(&fd, FcntlArg::F_GETFL).map(OFlag::from_bits_truncate), Ok)?;
        let stream = if is_storage { Stream::Storage } else { stream };
        let regular = (status.kind() == libc::S_IFREG).then(|| status.identity());
        let (read_timeout, write_timeout) = Default::default();
        let host = HostFile { file: fd.into(), stream, regular, read_timeout, write_timeout };
        Ok(Self::new(Object::Host(host), flags))
    }

    pub fn host(&self) -> Option<&HostFile> {
        match &self.object {
            Object::Host(host) => Some(host),
            _ => None,
        }
    }

    pub fn epoll(&self) -> Option<&Epoll> {
        match &self.object {
            Object::Epoll(epoll) => Some(epoll),
            _ => None,
        }
    }

    /// The host's file, for a call that means nothing to any other.
    pub fn host_file(&self) -> Result<&File, Errno> {
        self.host().map(|host| &host.file).ok_or(Errno::EINVAL)
    }

    pub fn access_mode(&self) -> OFlag {
        self.flags.get() & OFlag::O_ACCMODE
    }

    pub fn is_blocking(&self) -> bool {
        !self.flags.get().contains(OFlag::O_NONBLOCK)
    }

    /// What its link in `/proc/self/fd` says.
    pub fn path(&self) -> Result<PathBuf, Errno> {
        Ok(match &self.object {
            Object::Host(host) => std::fs::read_link(host.magic_link()).map_err(errno_of)?,
            Object::Directory(path) => path.clone(),
            Object::Random => "/dev/urandom".into(),
            Object::Kepler(_) => "/dev/kepler".into(),
            Object::Timer(..) => "anon_inode:[timerfd]".into(),
            Object::Signals(_) => "anon_inode:[signalfd]".into(),
            Object::Epoll(_) => "anon_inode:[eventpoll]".into(),
            Object::Process { .. } => "anon_inode:[pidfd]".into(),
        })
    }

    pub fn status(&self) -> Result<Status, Errno> {
        Ok(match &self.object {
            Object::Host(host) => fstat(&host.file)?.into(),
            Object::Directory(path) => Status::made_up(path, Status::DIRECTORY),
            Object::Random => Status::random_device(),
            Object::Kepler(_) => Status::kepler_device(),
            Object::Timer(..) | Object::Signals(_) | Object::Epoll(_) | Object::Process { .. } => {
                Status::made_up(&self.path()?, 0o600)
            }
        })
    }

    /// Which of `events` have happened. Errors and hang-ups count even when they are not asked for.
    pub fn poll(&self, events: PollFlags, poll_context: PollContext) -> PollFlags {
        let readable = PollFlags::POLLIN | PollFlags::POLLRDNORM;
        let always = events & (readable | PollFlags::POLLOUT | PollFlags::POLLWRNORM);
        let is_readable = match &self.object {
            Object::Host(host) if host.stream != Stream::Storage => {
                return host.poll(events, PollTimeout::ZERO).unwrap_or(PollFlags::empty());
            }
            Object::Host(_) | Object::Directory(_) | Object::Random | Object::Kepler(_) => return always,
            Object::Timer(_, timer) => timer.get().is_due(poll_context.now),
            Object::Signals(set) => !(set.get() & poll_context.signals).is_empty(),
            Object::Epoll(epoll) => epoll.is_ready(poll_context),
            Object::Process { has_ended, .. } => has_ended.get(),
        };
        if is_readable { events & readable } else { PollFlags::empty() }
    }

    /// Whether something other than a guest can make it ready.
    pub fn is_outside(&self) -> bool {
        match &self.object {
            Object::Host(host) => matches!(host.stream, Stream::Outside | Stream::Inherited),
            Object::Epoll(epoll) => epoll.watches_outside(),
            _ => false,
        }
    }

    /// When time alone will make it ready.
    pub fn due(&self) -> Option<SimTime> {
        match &self.object {
            Object::Timer(_, timer) => timer.get().due,
            _ => None,
        }
    }
}

impl Entry {
    /// The entries of a directory of the host, in the host's order.
    pub fn list(directory: impl AsFd) -> Result<Vec<Self>, Errno> {
        let mut reader = Dir::openat(directory, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?;
        let convert = |entry: nix::dir::Entry| Self {
            name: OsString::from_vec(entry.file_name().to_bytes().to_vec()),
            inode: entry.ino(),
            kind: entry.file_type().map_or(libc::DT_UNKNOWN, |kind| match kind {
                Type::Fifo => libc::DT_FIFO,
                Type::CharacterDevice => libc::DT_CHR,
                Type::Directory => libc::DT_DIR,
                Type::BlockDevice => libc::DT_BLK,
                Type::File => libc::DT_REG,
                Type::Symlink => libc::DT_LNK,
                Type::Socket => libc::DT_SOCK,
            }),
        };
        reader.iter().map(|entry| entry.map(convert)).collect()
    }
}
