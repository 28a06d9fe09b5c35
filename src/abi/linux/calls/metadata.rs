//! Reading and changing what is known of a file: its status, permissions, owner, times and length.

use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{self, AtFlags, FallocateFlags};
use nix::sys::stat::{FchmodatFlags, UtimensatFlags, fchmodat, utimensat};
use nix::unistd::{self, AccessFlags, Gid, Uid, faccessat, fchownat};

use super::time::TimeFormat;
use super::{Failure, Reply, create, done, io, require};
use crate::abi::linux::fs::{HostPath, NewTime, Node, Status, Use};
use crate::abi::linux::task::Task;
use crate::confine::Rights;
use crate::files::Access;
use crate::mem::Width;

/// The file that a call is about, in the terms of the `*at` calls.
#[derive(Clone, Copy)]
pub struct Target {
    from: i32,
    path: u64,
    flags: i32,
    usage: Use,
}

impl Target {
    pub fn at(from: i32, path: u64, flags: i32) -> Self {
        Self { from, path, flags, usage: Use::Look }
    }

    /// The same target, for a call that uses the file in another way than [`Use::Look`].
    pub fn with_use(self, usage: Use) -> Self {
        Self { usage, ..self }
    }

    /// The same, except that a null path means the descriptor's own file.
    pub fn at_or_file(from: i32, path: u64, flags: i32) -> Self {
        if path == 0 { Self::file(from) } else { Self::at(from, path, flags) }
    }

    pub fn path(path: u64) -> Self {
        Self::at(libc::AT_FDCWD, path, 0)
    }

    pub fn file(fd: i32) -> Self {
        Self::at(fd.max(-1), 0, libc::AT_EMPTY_PATH)
    }

    pub fn node(self, task: &Task) -> Result<Node, Failure> {
        Ok(match self.name(task)? {
            Some(path) => task.resolve(self.from, &path, self.follows(), self.usage)?,
            None => task.linux.node_of(&task.directory(self.from)?)?,
        })
    }

    fn status(self, task: &Task) -> Result<Status, Failure> {
        Ok(match self.name(task)? {
            Some(path) => task.resolve(self.from, &path, self.follows(), Use::Look)?.status(&path, self.follows())?,
            None => task.directory(self.from)?.status()?,
        })
    }

    /// The host's path for a change to the file, and whether the host must follow a link at its end.
    fn on_host(self, task: &Task) -> Result<(HostPath, bool), Failure> {
        let path = self.node(task)?.on_host(Rights::Own)?;
        let follows = path.flags(self.follows()).is_empty();
        Ok((path, follows))
    }

    /// The path, unless the descriptor itself is meant.
    fn name(self, task: &Task) -> Result<Option<PathBuf>, Failure> {
        let is_empty = self.flags & libc::AT_EMPTY_PATH != 0 && (self.path == 0 || task.load::<u8>(self.path)? == 0);
        (!is_empty).then(|| task.path(self.path)).transpose()
    }

    fn follows(self) -> bool {
        self.flags & libc::AT_SYMLINK_NOFOLLOW == 0
    }
}

pub fn stat(task: &mut Task, target: Target, address: u64) -> Reply {
    let status = task.with_simulated_times(target.status(task)?);
    done(task.put(address, &status.encode(task.width)))
}

pub fn statx(task: &mut Task, target: Target, address: u64) -> Reply {
    let status = task.with_simulated_times(target.status(task)?);
    done(task.put(address, &status.encode_extended()))
}

/// The counts of blocks and files have `count_width`.
pub fn statfs(task: &mut Task, target: Target, address: u64, count_width: Width) -> Reply {
    /// Tells the C library that the flags are there.
    const ST_VALID: u64 = 0x20;
    let path = target.node(task)?.on_host(Rights::Look).map_or_else(|_| "/proc".into(), |path| path.standalone());
    let host = nix::sys::statfs::statfs(&path)?;
    let head = task.record().words(&[host.filesystem_type().0 as u64, host.block_size() as u64]);
    let counts = [host.blocks(), host.blocks_free(), host.blocks_available(), host.files(), host.files_free()];
    let counted = counts.into_iter().fold(head, |record, count| match count_width {
        Width::Bits32 => record.u32(count.try_into().unwrap_or(u32::MAX)),
        Width::Bits64 => record.u64(count),
    });
    let tail =
        [host.maximum_name_length() as u64, host.block_size() as u64, host.flags().bits() | ST_VALID, 0, 0, 0, 0];
    done(task.put(address, &counted.u64(0).words(&tail)))
}

pub fn access(task: &mut Task, target: Target, access: i32) -> Reply {
    let wanted = AccessFlags::from_bits(access).ok_or(Errno::EINVAL)?;
    match target.node(task)? {
        Node::Host(path) => {
            path.require(match () {
                () if wanted.contains(AccessFlags::W_OK) => Rights::Write,
                () if wanted.contains(AccessFlags::R_OK) => Rights::Read,
                () => Rights::Look,
            })?;
            let effective = AtFlags::from_bits_truncate(target.flags) & AtFlags::AT_EACCESS;
            done(faccessat(path.directory(), &path.path, wanted, path.flags(target.follows()) | effective))
        }
        _ => done(require(target.status(task)?.mode & access as u32 == access as u32, Errno::EACCES)),
    }
}

pub fn chmod(task: &mut Task, target: Target, mode: u32) -> Reply {
    let (path, follows) = target.on_host(task)?;
    let flag = if follows { FchmodatFlags::FollowSymlink } else { FchmodatFlags::NoFollowSymlink };
    fchmodat(path.directory(), &path.path, task.harmless(mode), flag)?;
    stamp(task, &path, follows, [NewTime::Kept; 2])
}

pub fn chown(task: &mut Task, target: Target, user: i32, group: i32) -> Reply {
    let (path, follows) = target.on_host(task)?;
    let (user, group) = (Uid::from_raw(user as u32), Gid::from_raw(group as u32));
    fchownat(path.directory(), &path.path, Some(user), Some(group), path.flags(follows))?;
    stamp(task, &path, follows, [NewTime::Kept; 2])
}

pub fn set_times(task: &mut Task, target: Target, address: u64, format: TimeFormat) -> Reply {
    let time = |address| format.read_signed(task, address).map(|time| NewTime::new(time, task.date()));
    let times @ [accessed, modified] = match address {
        0 => [NewTime::Simulated(task.date()); 2],
        _ => [time(address)?, time(address + format.size())?],
    };
    let (path, follows) = target.on_host(task)?;
    let flag = if follows { UtimensatFlags::FollowSymlink } else { UtimensatFlags::NoFollowSymlink };
    utimensat(path.directory(), &path.path, &accessed.on_host(), &modified.on_host(), flag)?;
    stamp(task, &path, follows, times)
}

/// Ends a call that has changed the status of a file.
fn stamp(task: &mut Task, path: &HostPath, follows: bool, times: [NewTime; 2]) -> Reply {
    if let Ok(status) = create::status_of(path, follows) {
        task.stamp(status.identity(), times);
    }
    Ok(0)
}

pub fn truncate(task: &mut Task, path: u64, len: i64) -> Reply {
    let file = Target::path(path).with_use(Use::Update).on_host(task)?.0;
    task.move_outputs_aside(&file, true, Access::Change)?;
    resize(task, create::status_of(&file, true)?, len, 0, || unistd::truncate(&file.standalone(), len))
}

pub fn ftruncate(task: &mut Task, fd: i32, len: i64) -> Reply {
    let file = task.file(fd)?;
    task.linux.require_not_borrowed(&file)?;
    resize(task, file.status()?, len, 0, || unistd::ftruncate(file.host_file()?, len))
}

pub fn fallocate(task: &mut Task, fd: i32, mode: i32, at: i64, len: i64) -> Reply {
    let (file, mode) = (task.file(fd)?, FallocateFlags::from_bits(mode).ok_or(Errno::EOPNOTSUPP)?);
    let end = if mode.contains(FallocateFlags::FALLOC_FL_KEEP_SIZE) { 0 } else { at.saturating_add(len) };
    let reserved = if mode.is_empty() || mode.contains(FallocateFlags::FALLOC_FL_PUNCH_HOLE) { 0 } else { len.max(0) };
    task.linux.require_not_borrowed(&file)?;
    resize(task, file.status()?, end, reserved as u64, || fcntl::fallocate(file.host_file()?, mode, at, len))
}

/// Runs `change`, after which the file is at least `end` bytes long. It may take `reserved` bytes even so.
fn resize(
    task: &mut Task,
    before: Status,
    end: i64,
    reserved: u64,
    change: impl FnOnce() -> Result<(), Errno>,
) -> Reply {
    if end > before.size as i64 {
        io::room_from(task, end as u64 - 1)?;
    }
    let growth = (end.max(0) as u64).saturating_sub(before.size).max(reserved);
    task.linux.spend_on_growth(task.spaces, before.identity(), growth)?;
    change()?;
    task.note_write(before.identity());
    Ok(0)
}
