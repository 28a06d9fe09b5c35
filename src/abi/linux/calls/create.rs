//! What all calls that make a file have in common: the creation mask, and the times of the file and its directory.
//!
//! The host has one mask for all of the simulator's threads, so that is never changed. The guest's umask is applied to
//! the requested mode, and any further bits that the host's umask clears are restored with `chmod`.

use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::sys::stat::{self, FchmodatFlags, Mode, fchmodat, fstatat};

use super::Reply;
use crate::abi::linux::fs::{HostPath, NewTime, Status};
use crate::abi::linux::task::Task;
use crate::confine::BYTES_PER_NAME;
use crate::files::ProcessStatus;

const PERMISSIONS: u32 = 0o777;

pub fn umask(task: &mut Task, mask: u32) -> Reply {
    let hosts = *task.linux.host_umask.get_or_insert_with(host_umask);
    let own = Some(mask & PERMISSIONS).filter(|&mask| mask != hosts);
    let old = task.process().umask.unwrap_or(hosts);
    task.sharers_of_file_system().for_each(|process| process.umask = own);
    Ok(old.into())
}

fn host_umask() -> u32 {
    let listed = ProcessStatus::own().field("Umask").and_then(|mask| u32::from_str_radix(mask, 8).ok());
    listed.unwrap_or_else(|| {
        // Before Linux 4.7 the only way to read the mask is to set it.
        let hosts = stat::umask(Mode::S_IRWXG | Mode::S_IRWXO);
        stat::umask(hosts);
        hosts.bits()
    })
}

/// The host's status of `name`, whose last link is followed or not.
pub fn status_of(name: &HostPath, follow: bool) -> Result<Status, Errno> {
    fstatat(name.directory(), &name.path, name.flags(follow)).map(Status::from)
}

impl Task<'_> {
    /// Calls `make` with the masked mode to create `name`, which does not exist yet.
    pub fn create(&mut self, name: &HostPath, mode: u32, make: impl FnOnce(Mode) -> Result<(), Errno>) -> Reply {
        make(self.masked(mode))?;
        self.finish_file(name, mode)?;
        self.note_entry(name);
        Ok(0)
    }

    /// The mode to ask the host for.
    pub fn masked(&mut self, mode: u32) -> Mode {
        let mask = self.process().umask.unwrap_or(0);
        self.harmless(mode & !mask)
    }

    /// `mode` without the bits by which a confined guest could leave a program that runs as its user.
    pub fn harmless(&self, mode: u32) -> Mode {
        let refused = if self.linux.is_confined() { Mode::S_ISUID | Mode::S_ISGID } else { Mode::empty() };
        Mode::from_bits_truncate(mode) - refused
    }

    /// Gives a file that has just been made with `mode` its permissions and its times.
    pub fn finish_file(&mut self, name: &HostPath, mode: u32) -> Result<(), Errno> {
        self.linux.spend_output(BYTES_PER_NAME)?;
        let Ok(status) = status_of(name, false) else { return Ok(()) };
        self.stamp_new(status.identity());
        let wanted = Mode::from_bits_truncate(status.mode & !PERMISSIONS | self.masked(mode).bits() & PERMISSIONS);
        let is_right = wanted == Mode::from_bits_truncate(status.mode) || status.kind() == libc::S_IFLNK;
        if self.process().umask.is_some() && !is_right {
            // A file system that has no modes refuses, and ignores a mask too.
            let _ = fchmodat(name.directory(), &name.path, wanted, FchmodatFlags::FollowSymlink);
        }
        Ok(())
    }

    /// Notes that `name` has been added to its directory, or taken from it.
    pub fn note_entry(&mut self, name: &HostPath) {
        let parent = name.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        if let Ok(status) = fstatat(name.directory(), parent, AtFlags::empty()) {
            self.stamp(Status::from(status).identity(), [NewTime::Kept, NewTime::Simulated(self.date())]);
        }
    }
}
