//! An epoll instance. It is the simulator's own, since it must watch simulated timers and signals beside host files.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use nix::errno::Errno;
use nix::poll::PollFlags;

use super::{Moment, Object, OpenFile};
use crate::abi::linux::wait::Interest;

/// How deeply instances may watch each other, as in Linux.
const MAX_NESTING: usize = 5;

#[derive(Default)]
pub struct Epoll(RefCell<Vec<Watch>>);

pub struct Watch {
    fd: i32,
    /// A watch ends when its file's last descriptor is closed.
    file: Weak<OpenFile>,
    /// `EPOLL*` bits.
    events: u32,
    data: u64,
    /// The events that are not to be reported again yet, and the file's count of transfers when they were.
    reported: Cell<(PollFlags, u64)>,
}

impl Watch {
    pub fn new(fd: i32, file: &Rc<OpenFile>, events: u32, data: u64) -> Self {
        Self { fd, file: Rc::downgrade(file), events, data, reported: Cell::new((PollFlags::empty(), 0)) }
    }

    fn has(&self, flag: i32) -> bool {
        self.events & flag as u32 != 0
    }

    fn wanted(&self) -> PollFlags {
        PollFlags::from_bits_retain(self.events as i16)
    }

    /// The events that are held back: all after a one-shot report, and an edge's until the next transfer.
    fn muted(&self, file: &OpenFile) -> PollFlags {
        match self.reported.get() {
            (events, _) if self.has(libc::EPOLLONESHOT) && !events.is_empty() => PollFlags::from_bits_retain(!0),
            (events, transfers) if self.has(libc::EPOLLET) && transfers == file.transfers.get() => events,
            _ => PollFlags::empty(),
        }
    }

    /// The events to report now.
    fn poll(&self, moment: Moment) -> PollFlags {
        let Some(file) = self.file.upgrade() else { return PollFlags::empty() };
        let (ready, muted) = (file.poll(self.wanted(), moment), self.muted(&file));
        if !self.has(libc::EPOLLONESHOT) {
            self.reported.set((muted & ready, file.transfers.get()));
        }
        if muted.contains(ready) { PollFlags::empty() } else { ready }
    }
}

impl Epoll {
    /// Adds, changes or deletes a watch, as `operation` says.
    pub fn control(&self, operation: i32, watch: Watch) -> Result<(), Errno> {
        if operation == libc::EPOLL_CTL_ADD && watch.file.upgrade().is_some_and(|file| self.is_under(&file, 1)) {
            return Err(Errno::ELOOP);
        }
        let mut watches = self.0.borrow_mut();
        watches.retain(|other| other.file.strong_count() > 0);
        let existing = watches.iter().position(|other| other.fd == watch.fd && other.file.ptr_eq(&watch.file));
        match (operation, existing) {
            (libc::EPOLL_CTL_ADD, None) => watches.push(watch),
            (libc::EPOLL_CTL_ADD, Some(_)) => return Err(Errno::EEXIST),
            (libc::EPOLL_CTL_MOD, Some(index)) => watches[index] = watch,
            (libc::EPOLL_CTL_DEL, Some(index)) => drop(watches.remove(index)),
            (libc::EPOLL_CTL_MOD | libc::EPOLL_CTL_DEL, None) => return Err(Errno::ENOENT),
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    pub fn is_ready(&self, moment: Moment) -> bool {
        self.0.borrow().iter().any(|watch| !watch.poll(moment).is_empty())
    }

    /// Reports the events and data of at most `limit` watches. The next call starts after them, so none starves.
    pub fn take_events(&self, limit: usize, moment: Moment) -> Vec<(u32, u64)> {
        let (mut events, mut seen) = (Vec::new(), 0);
        for watch in self.0.borrow().iter() {
            if events.len() == limit {
                break;
            }
            seen += 1;
            let ready = watch.poll(moment);
            if let Some(file) = watch.file.upgrade().filter(|_| !ready.is_empty()) {
                watch.reported.set((ready, file.transfers.get()));
                events.push(((ready.bits() as u16).into(), watch.data));
            }
        }
        self.0.borrow_mut().rotate_left(seen);
        events
    }

    /// The files and events that would make it ready.
    pub fn armed(&self) -> Vec<Interest> {
        let interest = |watch: &Watch| {
            let file = watch.file.upgrade()?;
            let muted = watch.muted(&file);
            (!muted.intersects(PollFlags::POLLHUP | PollFlags::POLLERR)).then(|| (file, watch.wanted() - muted))
        };
        self.0.borrow().iter().filter_map(interest).collect()
    }

    /// Whether `file` is this instance, watches it, or nests too deeply.
    fn is_under(&self, file: &OpenFile, depth: usize) -> bool {
        let Object::Epoll(other) = &file.object else { return false };
        std::ptr::eq(self, other)
            || depth == MAX_NESTING
            || other
                .0
                .borrow()
                .iter()
                .filter_map(|watch| watch.file.upgrade())
                .any(|file| self.is_under(&file, depth + 1))
    }
}
