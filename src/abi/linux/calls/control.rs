//! `fcntl`, `flock` and `ioctl`: the flags of files, locks, and terminals.

use std::fs::TryLockError;
use std::io::IsTerminal;

use nix::errno::Errno;
use nix::fcntl::{self, FcntlArg, OFlag, SealFlag};

use super::{Reply, descriptors, device, done, require, sockets};
use crate::abi::linux::ProcessId;
use crate::abi::linux::fs::{Object, OpenFile};
use crate::abi::linux::host::{self, ControlArgument};
use crate::abi::linux::record::{Record, signed};
use crate::abi::linux::task::Task;
use crate::abi::linux::wait::Wait;
use crate::mem::Width;

/// The commands on record locks, to test, set, and wait to set: plain, i386's with 64-bit offsets, and per opening.
const PLAIN_LOCKS: [i32; 3] = [libc::F_GETLK, libc::F_SETLK, libc::F_SETLKW];
const WIDE_LOCKS: [i32; 3] = [12, 13, 14];
const OPENING_LOCKS: [i32; 3] = [libc::F_OFD_GETLK, libc::F_OFD_SETLK, libc::F_OFD_SETLKW];
/// The requests to the host that a confined guest may make. They change nothing, and tell nothing of the network.
const QUESTIONS: [libc::Ioctl; 5] = [libc::TCGETS, libc::TCGETS2, libc::TIOCGWINSZ, libc::FIONREAD, libc::TIOCOUTQ];

pub fn fcntl(task: &mut Task, fd: i32, command: i32, argument: u64) -> Reply {
    let (file, number) = (task.file(fd)?, argument as i32);
    let on_host = |command| Ok(fcntl::fcntl(file.host_file()?, command)? as u64);
    match command {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => descriptors::dup(task, fd, number, command != libc::F_DUPFD),
        libc::F_GETFD => Ok(task.process().descriptors.get(fd)?.close_on_exec.into()),
        libc::F_SETFD => set_close_on_exec(task, fd, number & libc::FD_CLOEXEC != 0),
        libc::F_GETFL => Ok(file.flags.get().bits() as u64),
        libc::F_SETFL => {
            let mut flags = OFlag::from_bits_truncate(number);
            if task.linux.is_borrowed(&file) {
                flags.set(OFlag::O_APPEND, file.flags.get().contains(OFlag::O_APPEND));
            }
            set_status_flags(&file, flags)
        }
        libc::F_GETPIPE_SZ => on_host(FcntlArg::F_GETPIPE_SZ),
        libc::F_SETPIPE_SZ => on_host(FcntlArg::F_SETPIPE_SZ(number)),
        libc::F_GET_SEALS => on_host(FcntlArg::F_GET_SEALS),
        libc::F_ADD_SEALS => on_host(FcntlArg::F_ADD_SEALS(SealFlag::from_bits_truncate(number))),
        _ if [PLAIN_LOCKS, WIDE_LOCKS, OPENING_LOCKS].as_flattened().contains(&command) => {
            record_lock(task, &file, command, argument)
        }
        _ => Err(task.unsupported(&format!("fcntl command {command}"), Errno::EINVAL)),
    }
}

fn set_close_on_exec(task: &mut Task, fd: i32, closes: bool) -> Reply {
    done(task.process().descriptors.set_close_on_exec(fd, closes))
}

fn set_status_flags(file: &OpenFile, flags: OFlag) -> Reply {
    let old = file.flags.get();
    if let Some(host) = file.host().filter(|_| (old ^ flags).contains(OFlag::O_APPEND)) {
        let mut hosts = OFlag::from_bits_retain(fcntl::fcntl(&host.file, FcntlArg::F_GETFL)?);
        hosts.set(OFlag::O_APPEND, flags.contains(OFlag::O_APPEND));
        fcntl::fcntl(&host.file, FcntlArg::F_SETFL(hosts))?;
    }
    let changeable = OFlag::O_APPEND | OFlag::O_NONBLOCK;
    file.flags.set((old - changeable) | (flags & changeable));
    Ok(0)
}

fn record_lock(task: &mut Task, file: &OpenFile, command: i32, address: u64) -> Reply {
    let offset_width = if PLAIN_LOCKS.contains(&command) { task.width } else { Width::Bits64 };
    let [kind, whence] = task.load::<[i16; 2]>(address)?;
    let offsets = address + task.width.bytes();
    let [start, len] = task.words_of(offsets, offset_width)?.map(|word| signed(word, offset_width));
    let mut lock = libc::flock { l_type: kind, l_whence: whence, l_start: start, l_len: len, l_pid: 0 };
    if i32::from(whence) == libc::SEEK_CUR {
        let position = nix::unistd::lseek(file.host_file()?, 0, nix::unistd::Whence::SeekCur)?;
        (lock.l_whence, lock.l_start) = (libc::SEEK_SET as i16, start.saturating_add(position));
    }
    let holder = if OPENING_LOCKS.contains(&command) {
        file.host_file()?
    } else {
        &*task.process().descriptors.lock_holder(file)?
    };
    let is = |index: usize| [PLAIN_LOCKS, WIDE_LOCKS, OPENING_LOCKS].iter().any(|commands| commands[index] == command);
    if is(0) {
        fcntl::fcntl(holder, FcntlArg::F_OFD_GETLK(&mut lock))?;
        task.store(address, [lock.l_type, lock.l_whence])?;
        let rest = Record::new(offset_width).words(&[lock.l_start as u64, lock.l_len as u64]).u32(lock.l_pid as u32);
        return done(task.put(offsets, &rest));
    }
    match fcntl::fcntl(holder, FcntlArg::F_OFD_SETLK(&lock)) {
        Err(Errno::EAGAIN) if is(2) => Err(Wait::polled("a record lock", task.linux.now).into()),
        result => done(result),
    }
}

pub fn flock(task: &mut Task, fd: i32, operation: i32) -> Reply {
    let file = task.file(fd)?;
    let result = match operation & !libc::LOCK_NB {
        libc::LOCK_SH => file.host_file()?.try_lock_shared(),
        libc::LOCK_EX => file.host_file()?.try_lock(),
        libc::LOCK_UN => return done(file.host_file()?.unlock()),
        _ => return Err(Errno::EINVAL.into()),
    };
    result.map(|()| 0).map_err(|error| match error {
        TryLockError::WouldBlock if operation & libc::LOCK_NB == 0 => {
            Wait::polled("a file lock", task.linux.now).into()
        }
        TryLockError::WouldBlock => Errno::EAGAIN.into(),
        TryLockError::Error(error) => error.into(),
    })
}

pub fn ioctl(task: &mut Task, fd: i32, request: u32, argument: u64) -> Reply {
    let file = task.file(fd)?;
    match (request as libc::Ioctl, &file.object) {
        (libc::FIOCLEX, _) => set_close_on_exec(task, fd, true),
        (libc::FIONCLEX, _) => set_close_on_exec(task, fd, false),
        (libc::FIONBIO, _) => {
            let mut flags = file.flags.get();
            flags.set(OFlag::O_NONBLOCK, task.load::<i32>(argument)? != 0);
            set_status_flags(&file, flags)
        }
        // Libraries ask this of any file that they open.
        (libc::TCGETS, Object::Kepler(_)) => Err(Errno::ENOTTY.into()),
        (_, Object::Kepler(id)) => device::call(task, Some(*id), request, argument),
        (request, _) if task.linux.is_confined() && !QUESTIONS.contains(&request) => Err(Errno::ENOTTY.into()),
        (libc::SIOCGIFCONF, _) => sockets::list_interfaces(task, &file, argument),
        (_, Object::Host(host)) => match host::control_transfer(request) {
            Some(transfer) => {
                let mut copy: ControlArgument = [0; _];
                copy[..transfer.reads].copy_from_slice(&task.bytes(argument, transfer.reads as u64)?);
                host::control(&host.file, request, &mut copy)?;
                done(task.put(argument, &copy[..transfer.writes]))
            }
            None => {
                require(host.file.is_terminal(), Errno::ENOTTY)?;
                control_terminal(task, request, argument)
            }
        },
        _ => Err(Errno::ENOTTY.into()),
    }
}

/// Job control, which is simulated, and requests to drain output, which do nothing because the simulator buffers none.
fn control_terminal(task: &mut Task, request: u32, argument: u64) -> Reply {
    match request as libc::Ioctl {
        libc::TIOCGPGRP => done(task.store(argument, task.linux.foreground.0)),
        libc::TIOCSPGRP => {
            task.linux.foreground = ProcessId(task.load(argument)?);
            Ok(0)
        }
        libc::TIOCGSID => {
            let session = task.process().session;
            done(task.store(argument, session.0))
        }
        libc::TIOCSCTTY | libc::TIOCNOTTY | libc::TCSBRK | libc::TCFLSH | libc::TCXONC => Ok(0),
        // The C library then opens the other end by its name.
        libc::TIOCGPTPEER => Err(Errno::ENOTTY.into()),
        _ => Err(task.unsupported(&format!("ioctl request {request:#x}"), Errno::ENOTTY)),
    }
}
