//! The names of the constants that system calls take, for the trace.

use crate::abi::linux::calls::Argument;
use crate::abi::linux::signal::Signal;

/// The names of one argument's values: first for the field under `mask`, then for each flag outside it.
pub struct Names {
    mask: u64,
    values: &'static [(u64, &'static str)],
    flags: &'static [(u64, &'static str)],
}

/// A list of constants with their names. Those without a value here have libc's.
macro_rules! named {
    (@value $name:ident) => { libc::$name as u64 };
    (@value $name:ident $value:expr) => { $value };
    ($($name:ident $(= $value:expr)?),*) => { &[$((named!(@value $name $($value)?), stringify!($name))),*] };
}

impl Names {
    pub fn of(kind: Argument) -> Option<Self> {
        let (mask, values, flags): (u64, &[_], &[_]) = match kind {
            Argument::OpenFlags => (
                3,
                named!(O_RDONLY, O_WRONLY, O_RDWR),
                named!(
                    O_CREAT,
                    O_EXCL,
                    O_NOCTTY,
                    O_TRUNC,
                    O_APPEND,
                    O_NONBLOCK,
                    O_SYNC,
                    O_LARGEFILE = 0o100_000,
                    O_NOFOLLOW = 0o400_000,
                    O_CLOEXEC,
                    O_PATH,
                    O_DIRECTORY = 0o200_000
                ),
            ),
            Argument::AtFlags => {
                (0, &[], named!(AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_NO_AUTOMOUNT, AT_EMPTY_PATH))
            }
            Argument::Access => (!0, named!(F_OK), named!(R_OK, W_OK, X_OK)),
            Argument::Whence => (!0, named!(SEEK_SET, SEEK_CUR, SEEK_END, SEEK_DATA, SEEK_HOLE), &[]),
            Argument::FileCommand => (
                !0,
                named!(F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW, F_DUPFD_CLOEXEC),
                &[],
            ),
            Argument::Request => (
                !0,
                named!(TCGETS, TCSETS, TCSETSW, TCSETSF, TIOCGWINSZ, TIOCGPGRP, TIOCSPGRP, FIONREAD, FIONBIO, FIOCLEX),
                &[],
            ),
            Argument::Protection => (!0, named!(PROT_NONE), named!(PROT_READ, PROT_WRITE, PROT_EXEC)),
            Argument::MapFlags => (
                3,
                named!(MAP_SHARED, MAP_PRIVATE),
                named!(
                    MAP_FIXED,
                    MAP_ANONYMOUS,
                    MAP_DENYWRITE,
                    MAP_NORESERVE,
                    MAP_POPULATE,
                    MAP_STACK,
                    MAP_FIXED_NOREPLACE
                ),
            ),
            Argument::CloneFlags => (
                0xff,
                named!(SIGCHLD),
                named!(
                    CLONE_VM,
                    CLONE_FS,
                    CLONE_FILES,
                    CLONE_SIGHAND,
                    CLONE_VFORK,
                    CLONE_THREAD,
                    CLONE_SYSVSEM,
                    CLONE_SETTLS,
                    CLONE_PARENT_SETTID,
                    CLONE_CHILD_CLEARTID,
                    CLONE_CHILD_SETTID
                ),
            ),
            Argument::FutexCommand => (
                0xff,
                named!(
                    FUTEX_WAIT,
                    FUTEX_WAKE,
                    FUTEX_WAIT_BITSET,
                    FUTEX_LOCK_PI,
                    FUTEX_UNLOCK_PI,
                    FUTEX_WAIT_PRIVATE = 128,
                    FUTEX_WAKE_PRIVATE = 129,
                    FUTEX_REQUEUE_PRIVATE = 131,
                    FUTEX_WAIT_BITSET_PRIVATE = 137
                ),
                named!(FUTEX_CLOCK_REALTIME),
            ),
            Argument::MaskChange => (!0, named!(SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK), &[]),
            Argument::ClockId => (
                !0,
                named!(
                    CLOCK_REALTIME,
                    CLOCK_MONOTONIC,
                    CLOCK_PROCESS_CPUTIME_ID,
                    CLOCK_THREAD_CPUTIME_ID,
                    CLOCK_MONOTONIC_RAW,
                    CLOCK_REALTIME_COARSE,
                    CLOCK_MONOTONIC_COARSE,
                    CLOCK_BOOTTIME
                ),
                &[],
            ),
            Argument::Resource => (
                !0,
                named!(RLIMIT_CPU, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_AS),
                &[],
            ),
            Argument::ArchCommand => (
                !0,
                named!(ARCH_SET_GS = 0x1001, ARCH_SET_FS = 0x1002, ARCH_GET_FS = 0x1003, ARCH_GET_GS = 0x1004),
                &[],
            ),
            _ => return None,
        };
        Some(Self { mask, values, flags })
    }

    /// The values of `si_code` that come with `signal`.
    pub fn of_signal_code(signal: Signal) -> Self {
        let values: &[_] = match signal {
            Signal::CHLD => named!(SI_USER, CLD_EXITED, CLD_KILLED, CLD_STOPPED, CLD_CONTINUED),
            Signal::SEGV => named!(SI_USER, SI_TKILL, SI_KERNEL, SEGV_MAPERR = 1, SEGV_ACCERR = 2),
            _ => named!(SI_USER, SI_TKILL, SI_KERNEL, SI_QUEUE, SI_TIMER),
        };
        Self { mask: !0, values, flags: &[] }
    }

    /// The kinds of file in `st_mode`.
    pub const FILE_KINDS: Self =
        Self { mask: !0, values: named!(S_IFREG, S_IFDIR, S_IFLNK, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK), flags: &[] };

    /// Names joined by `|`, with any bits that have none in hexadecimal.
    pub fn spell(&self, mut bits: u64) -> String {
        let mut parts = Vec::new();
        if let Some(&(_, name)) = self.values.iter().find(|&&(value, _)| value == bits & self.mask) {
            parts.push(name.to_owned());
            bits &= !self.mask;
        }
        for &(flag, name) in self.flags {
            if bits & flag == flag {
                parts.push(name.to_owned());
                bits &= !flag;
            }
        }
        if bits != 0 || parts.is_empty() {
            parts.push(hexadecimal(bits));
        }
        parts.join("|")
    }
}

pub fn hexadecimal(bits: u64) -> String {
    if bits == 0 { "0".into() } else { format!("{bits:#x}") }
}
