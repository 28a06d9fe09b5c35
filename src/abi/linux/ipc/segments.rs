//! Segments of shared memory. Each is a file in the host's memory that has no name.

use std::fs::File;
use std::ops::Range;

use nix::errno::Errno;

use super::{Command, Ipc, MAX_OBJECTS, READ, WRITE, read_mode};
use crate::abi::linux::calls::{Reply, choose_range, done, require, shared_memory};
use crate::abi::linux::limits::SYSTEM_MEMORY;
use crate::abi::linux::task::Task;
use crate::files::FileId;
use crate::mem::{PAGE_SIZE, Permissions, Sharing, page_floor};

const SHM_STAT: i32 = 13;
/// The bit of a mode that says that the segment goes when it is last detached.
const SHM_DEST: u32 = 0o1000;

pub struct Segment {
    file: File,
    identity: FileId,
    len: u64,
    /// When it was last attached and detached, and by which process.
    attached: u64,
    detached: u64,
    last_user: u32,
    creator: u32,
}

pub fn shmget(task: &mut Task, key: i32, len: u64, flags: i32) -> Reply {
    task.free_removed_segments();
    let (now, creator) = (task.date().as_secs(), task.pid.0);
    let mut made = None;
    let make = || {
        require(len > 0, Errno::EINVAL)?;
        require(len <= SYSTEM_MEMORY && flags & libc::SHM_HUGETLB == 0, Errno::ENOMEM)?;
        let (file, identity) = shared_memory(len.next_multiple_of(PAGE_SIZE))?;
        made = Some(identity);
        Ok(Segment { file, identity, len, attached: 0, detached: 0, last_user: 0, creator })
    };
    let id = task.linux.ipc.segments.open((key, flags), now, |segment| len <= segment.len, make);
    made.inspect(|&file| task.linux.add_memory_file(file, len.next_multiple_of(PAGE_SIZE)));
    id
}

pub fn shmat(task: &mut Task, id: i32, at: u64, flags: i32) -> Reply {
    task.free_removed_segments();
    let (writes, has) = (flags & libc::SHM_RDONLY == 0, |flag| flags & flag != 0);
    let object = task.linux.ipc.segments.get(id, if writes { READ | WRITE } else { READ })?;
    let Segment { identity, len, .. } = object.body;
    let (file, name) = (object.body.file.try_clone()?, format!("/SYSV{:08x} (deleted)", object.key));
    let placement = match at {
        0 => require(!has(libc::SHM_REMAP), Errno::EINVAL).map(|()| 0)?,
        _ if has(libc::SHM_REMAP) => libc::MAP_FIXED,
        _ => libc::MAP_FIXED_NOREPLACE,
    };
    let range = choose_range(task, if has(libc::SHM_RND) { page_floor(at) } else { at }, len, placement)
        .map_err(|errno| if errno == Errno::EEXIST { Errno::EINVAL } else { errno })?;
    let permissions = Permissions::for_cpu(true, writes, has(libc::SHM_EXEC));
    let sharing = if writes { Sharing::Shared } else { Sharing::ReadOnly };
    task.retry_mapping(|task| task.memory().map_file(range.clone(), permissions, (&file, &name), 0, sharing))?;
    task.linux.mapped_files.add(identity, sharing);
    let now = task.date().as_secs();
    let segment = &mut task.linux.ipc.segments.get(id, 0)?.body;
    (segment.attached, segment.last_user) = (now, task.pid.0);
    Ok(range.start)
}

pub fn shmdt(task: &mut Task, at: u64) -> Reply {
    let (now, space) = (task.date().as_secs(), &mut task.spaces[task.space]);
    let identity = space.region_at(at).and_then(|region| region.purpose.linked_file()).ok_or(Errno::EINVAL)?.identity;
    let mut segments = task.linux.ipc.segments.by_id.values_mut().map(|object| &mut object.body);
    let segment = segments.find(|segment| segment.identity == identity).ok_or(Errno::EINVAL)?;
    let parts = space.views_of(identity).filter(|(range, view)| range.start.checked_sub(view.offset) == Some(at));
    let parts: Vec<Range<u64>> = parts.map(|(range, _)| range.clone()).collect();
    require(!parts.is_empty(), Errno::EINVAL)?;
    parts.into_iter().try_for_each(|part| space.unmap(part))?;
    (segment.detached, segment.last_user) = (now, task.pid.0);
    task.free_removed_segments();
    Ok(0)
}

pub fn shmctl(task: &mut Task, id: i32, command: i32, address: u64) -> Reply {
    task.free_removed_segments();
    let (now, record) = (task.date().as_secs(), task.record());
    let segments = &mut task.linux.ipc.segments;
    let (record, result) = match Command::new(command, id, SHM_STAT) {
        Command::Remove => {
            let object = segments.get(id, 0)?;
            object.mode |= SHM_DEST;
            let key = std::mem::replace(&mut object.key, libc::IPC_PRIVATE);
            segments.by_key.remove(&key);
            task.free_removed_segments();
            return Ok(0);
        }
        Command::Set => {
            let mode = read_mode(task, address)?;
            return done(task.linux.ipc.segments.get(id, 0).map(|object| object.set_mode(mode, now)));
        }
        Command::Status { result } => {
            let object = segments.get(id, READ)?;
            let Segment { identity, len, attached, detached, last_user, creator, .. } = object.body;
            let times = object.encode(task.width).word(len).u64(attached).u64(detached).u64(object.changed);
            (times.u32(creator).u32(last_user).words(&[task.attachments(identity), 0, 0]), result)
        }
        Command::Limits => {
            let (most, count) = (SYSTEM_MEMORY.min(u64::MAX >> (65 - 8 * task.width.bytes())), MAX_OBJECTS as u64);
            (record.words(&[most, 1, count, count, SYSTEM_MEMORY / PAGE_SIZE, 0, 0, 0, 0]), segments.highest_id())
        }
        Command::Usage => {
            let pages = segments.by_id.values().map(|object| object.body.len.div_ceil(PAGE_SIZE)).sum();
            (record.u32(segments.by_id.len() as u32).words(&[pages, pages, 0, 0, 0]), segments.highest_id())
        }
        Command::Other(libc::SHM_LOCK | libc::SHM_UNLOCK) => return done(segments.get(id, 0)),
        Command::Other(_) => return Err(Errno::EINVAL.into()),
    };
    task.put(address, &record)?;
    Ok(result)
}

impl Ipc {
    /// The files that hold the segments.
    pub fn segment_files(&self) -> impl Iterator<Item = FileId> {
        self.segments.by_id.values().map(|object| object.body.identity)
    }
}

impl Task<'_> {
    /// Drops the segments that have been removed, and that no process has attached any more.
    pub fn free_removed_segments(&mut self) {
        let removed = self.linux.ipc.segments.by_id.iter().filter(|(_, object)| object.mode & SHM_DEST != 0);
        let unused = removed.filter(|(_, object)| self.attachments(object.body.identity) == 0);
        for id in unused.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.linux.ipc.segments.by_id.remove(&id);
        }
    }

    fn attachments(&self, segment: FileId) -> u64 {
        self.linux.images.keys().map(|&space| self.spaces[space].views_of(segment).count() as u64).sum()
    }
}
