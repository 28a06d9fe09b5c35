//! Sending and receiving on sockets, descriptors included.

use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;

use nix::errno::Errno;
use nix::poll::PollFlags;

use super::buffers::{Buffers, STREAM_LIMIT};
use super::io::{wait_if_blocked, write_all};
use super::sockets::{as_socket, put_sized, read_address};
use super::{Failure, Reply, require};
use crate::abi::linux::ancillary::{self, Builder, Message, RIGHTS};
use crate::abi::linux::fs::{OpenFile, Stream, Use};
use crate::abi::linux::host::{HOST_WIDTH, MAX_PASSED_FILES, Received};
use crate::abi::linux::task::Task;

/// The words of a `struct msghdr`, and which of them a receiver gets back.
const HEADER_WORDS: u64 = 7;
const NAME_LEN: u64 = 1;
const CONTROL_LEN: u64 = 5;
const FLAGS: u64 = 6;
/// Linux's default for `net.core.optmem_max`.
const MAX_CONTROL_BYTES: u64 = 128 << 10;

pub fn sendto(
    task: &mut Task,
    fd: i32,
    (data, len): (u64, u64),
    flags: i32,
    (address, address_len): (u64, u32),
) -> Reply {
    send(task, fd, &Buffers::one(data, len), &read_address(task, address, address_len, Use::Look)?, &[], flags)
}

pub fn sendmsg(task: &mut Task, fd: i32, header: u64, flags: i32) -> Reply {
    let [address, address_len, list, count, control, control_len] = task.words(header)?;
    let files = read_passed_files(task, control, control_len)?;
    send(
        task,
        fd,
        &Buffers::list(task, list, count)?,
        &read_address(task, address, address_len as u32, Use::Look)?,
        &files,
        flags,
    )
}

/// Sends only the first message. The call may send fewer than it is given.
pub fn sendmmsg(task: &mut Task, fd: i32, headers: u64, count: u32, flags: i32) -> Reply {
    if count > 0 {
        let sent = sendmsg(task, fd, headers, flags)?;
        task.store(headers + HEADER_WORDS * task.width.bytes(), sent as u32)?;
    }
    Ok(count.min(1).into())
}

fn send(task: &mut Task, fd: i32, buffers: &Buffers, address: &[u8], files: &[Rc<OpenFile>], flags: i32) -> Reply {
    let file = task.file(fd)?;
    let passed = files.iter().map(|file| file.host_file().map(AsFd::as_fd)).collect::<Result<Vec<_>, _>>()?;
    let socket = as_socket(task, &file)?;
    write_all(task, &file, buffers, flags, |spans, written| {
        socket.send(spans, address, if written == 0 { &passed } else { &[] }, flags)
    })
}

fn read_passed_files(task: &mut Task, control: u64, len: u64) -> Result<Vec<Rc<OpenFile>>, Failure> {
    require(len <= MAX_CONTROL_BYTES, Errno::ENOBUFS)?;
    let (buffer, mut files) = (task.bytes(control, len)?.to_vec(), Vec::new());
    for message in ancillary::parse(&buffer, task.width)? {
        if message.kind != RIGHTS {
            return Err(task.unsupported("sending ancillary data other than descriptors", Errno::EINVAL));
        }
        for fd in message.descriptors() {
            require(files.len() < MAX_PASSED_FILES, Errno::EINVAL)?;
            let file = task.file(fd)?;
            // What arrives would no longer be known as the user's.
            task.linux.require_not_borrowed(&file)?;
            file.host().and_then(|host| host.regular).inspect(|&file| task.linux.note_sent(file));
            files.push(file);
        }
    }
    Ok(files)
}

pub fn recvfrom(
    task: &mut Task,
    fd: i32,
    (data, len): (u64, u64),
    flags: i32,
    (address, len_address): (u64, u64),
) -> Reply {
    let received = receive(task, fd, &Buffers::one(data, len), flags)?;
    put_sized(task, &received.sender, address, len_address)?;
    Ok(received.len as u64)
}

pub fn recvmsg(task: &mut Task, fd: i32, header: u64, flags: i32) -> Reply {
    let [address, _, list, count, control, control_room] = task.words(header)?;
    let mut received = receive(task, fd, &Buffers::list(task, list, count)?, flags)?;
    let word = task.width.bytes();
    put_sized(task, &received.sender, address, header + NAME_LEN * word)?;
    let mut messages = Builder::new(control_room as usize, task.width);
    for message in ancillary::parse(&received.control, HOST_WIDTH)? {
        match message.kind {
            RIGHTS => install_passed_files(task, std::mem::take(&mut received.files), flags, &mut messages)?,
            // Their data has one layout in both widths.
            [libc::SOL_SOCKET, libc::SCM_CREDENTIALS] | [libc::IPPROTO_IP | libc::IPPROTO_IPV6, _] => {
                messages.push(message)
            }
            // Time stamps, for one, would show the host's clock.
            _ => {
                task.warn_once("time stamps and similar ancillary data are not supported; sockets deliver none".into())
            }
        }
    }
    task.put(control, &messages.bytes)?;
    task.put_words(header + CONTROL_LEN * word, &[messages.bytes.len() as u64])?;
    task.store(header + FLAGS * word, received.flags | if messages.is_truncated { libc::MSG_CTRUNC } else { 0 })?;
    Ok(received.len as u64)
}

/// Gives the guest as many of `files` as `messages` has room for, and closes the rest.
fn install_passed_files(
    task: &mut Task,
    files: Vec<OwnedFd>,
    flags: i32,
    messages: &mut Builder,
) -> Result<(), Failure> {
    let (room, mut numbers) = (messages.room().unwrap_or(0) / size_of::<i32>(), Vec::new());
    messages.is_truncated |= files.len() > room;
    for host in files.into_iter().take(room) {
        let file = OpenFile::from_host(host, Stream::Outside, None)?;
        file.flags.set(file.flags.get() - nix::fcntl::OFlag::O_NONBLOCK);
        numbers.push(task.install(file, 0, flags & libc::MSG_CMSG_CLOEXEC != 0)?);
    }
    if !numbers.is_empty() {
        messages.push(Message { kind: RIGHTS, data: bytemuck::cast_slice::<i32, u8>(&numbers) });
    }
    Ok(())
}

fn receive(task: &mut Task, fd: i32, buffers: &Buffers, flags: i32) -> Result<Received, Failure> {
    let file = task.file(fd)?;
    let socket = as_socket(task, &file)?;
    let wants_all = flags & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL
        && socket.option(libc::SOL_SOCKET, libc::SO_TYPE, 4)? == libc::SOCK_STREAM.to_ne_bytes();
    loop {
        let (earlier, mut received) = (task.attempt.transferred, Received::default());
        let mut reply = buffers.after(earlier).fill(task.memory(), STREAM_LIMIT, |bytes| {
            received = socket.receive(bytes, flags)?;
            Ok(received.len)
        });
        reply.iter().for_each(|&count| buffers.after(earlier).note_filled(task, count));
        if flags & libc::MSG_DONTWAIT == 0 {
            reply = wait_if_blocked(task, &file, PollFlags::POLLIN, reply);
        }
        match reply {
            Ok(count @ 1..) if wants_all && earlier + count < buffers.len() => task.attempt.transferred += count,
            Err(failure) if earlier == 0 || matches!(failure, Failure::Wait(_)) && !task.is_interrupted() => {
                return Err(failure);
            }
            _ => return Ok(Received { len: earlier as usize + received.len, ..received }),
        }
    }
}
