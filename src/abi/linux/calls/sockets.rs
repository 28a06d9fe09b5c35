//! Making and connecting sockets. They are the host's, so a guest reaches whatever its user can. A confined one
//! has only local sockets, with names in its folder.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::PollFlags;

use super::descriptors::{CREATION_FLAGS, publish, publish_pair, status_flags};
use super::io::wait_if_blocked;
use super::time::TimeFormat;
use super::{Failure, Reply, done, require, table};
use crate::abi::linux::fs::{HostFile, HostPath, OpenFile, Stream, Use};
use crate::abi::linux::host::Socket;
use crate::abi::linux::task::Task;
use crate::abi::linux::timer::{to_duration, to_sim_time};
use crate::abi::linux::wait::Wait;
use crate::clock::SimTime;
use crate::confine::Rights;

/// The longest address, and the longest value of an option.
const ADDRESS_LIMIT: u32 = 128;
const OPTION_LIMIT: u32 = 4096;
/// How a local socket's address starts.
const LOCAL_FAMILY: [u8; 2] = (libc::AF_UNIX as u16).to_le_bytes();

pub fn as_socket<'a>(task: &Task, file: &'a OpenFile) -> Result<Socket<'a>, Errno> {
    file.host().filter(|_| !task.linux.is_borrowed(file)).map(|host| Socket(&host.file)).ok_or(Errno::ENOTSOCK)
}

/// Reads a socket address. The path of a Unix socket is translated from the guest's name to the host's.
pub fn read_address(task: &Task, address: u64, len: u32, usage: Use) -> Result<Vec<u8>, Failure> {
    require(len <= ADDRESS_LIMIT, Errno::EINVAL)?;
    let bytes = task.bytes(address, if address == 0 { 0 } else { len.into() })?;
    match local_path(&bytes) {
        Some(path) => {
            let on_host = task.resolve(libc::AT_FDCWD, path, true, usage)?.on_host(Rights::Own)?.standalone();
            Ok([&LOCAL_FAMILY, on_host.as_os_str().as_bytes()].concat())
        }
        None if task.linux.is_confined() && !bytes.is_empty() => Err(Errno::EACCES.into()),
        None => Ok(bytes.to_vec()),
    }
}

/// The file that an address names, if it is a local one and not abstract.
fn local_path(address: &[u8]) -> Option<&Path> {
    let name = address.strip_prefix(&LOCAL_FAMILY)?.split(|&byte| byte == 0).next()?;
    (!name.is_empty()).then(|| Path::new(OsStr::from_bytes(name)))
}

/// Stores as much of `value` as the length at `len_address` has room for, and its true length there.
pub fn put_sized(task: &mut Task, value: &[u8], address: u64, len_address: u64) -> Reply {
    if address != 0 {
        let room = task.load::<u32>(len_address)? as usize;
        task.put(address, &value[..value.len().min(room)])?;
        task.store(len_address, value.len() as u32)?;
    }
    Ok(0)
}

pub fn socket(task: &mut Task, domain: i32, kind: i32, protocol: i32) -> Reply {
    require(matches!(domain, libc::AF_UNIX | libc::AF_INET | libc::AF_INET6 | libc::AF_NETLINK), Errno::EAFNOSUPPORT)?;
    require(domain == libc::AF_UNIX || !task.linux.is_confined(), Errno::EACCES)?;
    // This protocol lists the network's interfaces. Others would show the host's processes.
    require(domain != libc::AF_NETLINK || protocol == libc::NETLINK_ROUTE, Errno::EPROTONOSUPPORT)?;
    let host = Socket::create(domain, kind, protocol)?;
    publish(task, OpenFile::from_host(host, Stream::Outside, Some(status_flags(OFlag::O_RDWR, kind)))?, kind)
}

pub fn socketpair(task: &mut Task, domain: i32, kind: i32, protocol: i32, address: u64) -> Reply {
    require(domain == libc::AF_UNIX, Errno::EOPNOTSUPP)?;
    let (first, second) = Socket::pair(domain, kind, protocol)?;
    publish_pair(task, [(first, OFlag::O_RDWR), (second, OFlag::O_RDWR)], address, kind)
}

pub fn bind(task: &mut Task, fd: i32, address: u64, len: u32) -> Reply {
    let (file, address) = (task.file(fd)?, read_address(task, address, len, Use::Create)?);
    let socket = as_socket(task, &file)?;
    match local_path(&address) {
        Some(path) => task.create(&HostPath::absolute(path), 0o777, |_| socket.bind(&address)),
        None => done(socket.bind(&address)),
    }
}

pub fn connect(task: &mut Task, fd: i32, address: u64, len: u32) -> Reply {
    let file = task.file(fd)?;
    match as_socket(task, &file)?.connect(&read_address(task, address, len, Use::Look)?) {
        Err(Errno::EISCONN) if task.attempt.has_waited => Ok(0),
        Err(Errno::EAGAIN) if file.is_blocking() => {
            Err(Wait::polled("room in a listener's queue", task.linux.now).into())
        }
        Err(Errno::EINPROGRESS | Errno::EALREADY) if file.is_blocking() => {
            wait_if_blocked(task, &file, PollFlags::POLLOUT, Err(Errno::EAGAIN.into()))
        }
        result => done(result),
    }
}

pub fn listen(task: &mut Task, fd: i32, backlog: i32) -> Reply {
    done(as_socket(task, &*task.file(fd)?)?.listen(backlog))
}

pub fn accept(task: &mut Task, fd: i32, address: u64, len_address: u64, flags: i32) -> Reply {
    require(flags & !CREATION_FLAGS == 0, Errno::EINVAL)?;
    let listener = task.file(fd)?;
    let host = match as_socket(task, &listener)?.accept() {
        Ok(host) => host,
        Err(errno) => return wait_if_blocked(task, &listener, PollFlags::POLLIN, Err(errno.into())),
    };
    let file = OpenFile::from_host(host, Stream::Outside, Some(status_flags(OFlag::O_RDWR, flags)))?;
    put_sized(task, &as_socket(task, &file)?.address(true).unwrap_or_default(), address, len_address)?;
    publish(task, file, flags)
}

/// Serves `SIOCGIFCONF`, whose argument has the length and the address of an array of `struct ifreq`.
pub fn list_interfaces(task: &mut Task, file: &OpenFile, argument: u64) -> Reply {
    let (room, [_, array]) = (task.load::<i32>(argument)?.max(0) as usize, task.words(argument)?);
    let (interfaces, size) = (as_socket(task, file)?.interfaces()?, 24 + 2 * task.width.bytes() as usize);
    let fitting = interfaces.iter().take(if array == 0 { usize::MAX } else { room / size });
    let bytes: Vec<u8> = fitting.flat_map(|interface| &interface[..size]).copied().collect();
    task.put_optional(array, &bytes)?;
    done(task.store(argument, bytes.len() as u32))
}

pub fn shutdown(task: &mut Task, fd: i32, how: i32) -> Reply {
    done(as_socket(task, &*task.file(fd)?)?.shutdown(how))
}

pub fn name(task: &mut Task, fd: i32, address: u64, len_address: u64, of_peer: bool) -> Reply {
    let name = as_socket(task, &*task.file(fd)?)?.address(of_peer)?;
    put_sized(task, &name, address, len_address)
}

/// The timeout that an option stands for, with its format. The host never sees these.
fn timeout_option<'a>(
    task: &Task,
    host: &'a HostFile,
    level: i32,
    name: i32,
) -> Option<(&'a std::cell::Cell<Option<SimTime>>, TimeFormat)> {
    /// The numbers of the two options with 64-bit times.
    const WIDE: [i32; 2] = [66, 67];
    let format = TimeFormat::Micros(if WIDE.contains(&name) { crate::mem::Width::Bits64 } else { task.width });
    match name {
        _ if level != libc::SOL_SOCKET => None,
        _ if name == libc::SO_RCVTIMEO || name == WIDE[0] => Some((&host.read_timeout, format)),
        _ if name == libc::SO_SNDTIMEO || name == WIDE[1] => Some((&host.write_timeout, format)),
        _ => None,
    }
}

pub fn getsockopt(task: &mut Task, fd: i32, level: i32, name: i32, address: u64, len_address: u64) -> Reply {
    let file = task.file(fd)?;
    let value = match timeout_option(task, file.host().ok_or(Errno::ENOTSOCK)?, level, name) {
        Some((timeout, format)) => format.encode(to_duration(timeout.get().unwrap_or_default())).to_vec(),
        None => as_socket(task, &file)?.option(level, name, task.load::<u32>(len_address)?.min(OPTION_LIMIT))?,
    };
    put_sized(task, &value, address, len_address)
}

pub fn setsockopt(task: &mut Task, fd: i32, level: i32, name: i32, address: u64, len: u32) -> Reply {
    let file = task.file(fd)?;
    require(len <= OPTION_LIMIT, Errno::EINVAL)?;
    match timeout_option(task, file.host().ok_or(Errno::ENOTSOCK)?, level, name) {
        Some((timeout, format)) => {
            timeout.set(Some(to_sim_time(format.read(task, address)?)).filter(|&span| span > SimTime::ZERO))
        }
        None => as_socket(task, &file)?.set_option(level, name, &task.bytes(address, len.into())?)?,
    }
    Ok(0)
}

/// i386's multiplexer for all socket calls, which takes their arguments in memory.
pub fn socketcall(task: &mut Task, number: u32, address: u64) -> Reply {
    /// By number, from 1, with how many arguments each has there.
    #[rustfmt::skip]
    const CALLS: [(&str, u64); 20] = [
        ("socket", 3), ("bind", 3), ("connect", 3), ("listen", 2), ("accept", 3), ("getsockname", 3),
        ("getpeername", 3), ("socketpair", 4), ("sendto", 4), ("recvfrom", 4), ("sendto", 6), ("recvfrom", 6),
        ("shutdown", 2), ("setsockopt", 5), ("getsockopt", 5), ("sendmsg", 3), ("recvmsg", 3), ("accept4", 4),
        ("recvmmsg", 5), ("sendmmsg", 4),
    ];
    let &(name, count) = CALLS.get((number as usize).wrapping_sub(1)).ok_or(Errno::EINVAL)?;
    let definition = table::find(name, task.width)
        .ok_or_else(|| task.unsupported(&format!("the system call {name}"), Errno::ENOSYS))?;
    let mut arguments = [0; 6];
    for (index, argument) in (0..count).zip(&mut arguments) {
        *argument = task.load::<u32>(address + 4 * index)?.into();
    }
    (definition.handler)(task, arguments)
}
