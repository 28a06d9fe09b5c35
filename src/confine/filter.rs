//! The seccomp filters, which close what Landlock leaves open: sockets of other kinds, other processes, and the modes,
//! owners and times of files. A call that is not named here fails with `ENOSYS`.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use syscalls::Sysno;

use super::Subject;

/// What compilers, shells and the simulator need. `setsid` and `setpgid` are missing so that no process leaves its
/// group, and `ptrace`, `io_uring`, namespaces, keys and System V's objects because they reach past the folder.
const ALLOWED: &str = "
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile copy_file_range splice tee
    open openat creat close close_range dup dup2 dup3 pipe pipe2 eventfd eventfd2 memfd_create fcntl flock ioctl
    fsync fdatasync fadvise64 readahead truncate ftruncate fallocate
    getdents getdents64 getcwd chdir fchdir mkdir mkdirat mknod mknodat rmdir unlink unlinkat rename renameat renameat2
    link linkat symlink symlinkat readlink readlinkat umask
    stat lstat fstat newfstatat fstatat statx statfs fstatfs access faccessat faccessat2
    chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes futimesat utimensat
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    socket socketpair bind connect listen accept accept4 shutdown getsockname getpeername getsockopt setsockopt
    sendto recvfrom sendmsg recvmsg
    brk mmap munmap mprotect mremap madvise mincore msync membarrier
    fork vfork clone clone3 execve execveat exit exit_group wait4 waitid getpid getppid getpgrp getpgid getsid
    gettid set_tid_address set_robust_list rseq arch_prctl prctl personality futex restart_syscall
    sched_yield sched_getaffinity sched_getparam sched_getscheduler getcpu getpriority
    rt_sigaction rt_sigprocmask rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigreturn sigaltstack pause
    signalfd signalfd4 kill tkill tgkill
    time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm getitimer setitimer times getrusage
    timer_create timer_settime timer_gettime timer_delete timerfd_create timerfd_settime timerfd_gettime
    uname sysinfo getrandom getrlimit setrlimit prlimit64 getuid geteuid getgid getegid getresuid getresgid getgroups
    setresuid setresgid seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self";

/// What succeeds and does nothing for a command. Landlock does not see these calls, and a filter cannot tell which file
/// they are about.
const IGNORED: &str = "chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes futimesat utimensat";

const F_SETOWN_EX: i32 = 15;
const SOCKET_TYPE_BITS: u64 = 0xf;
/// The requests that only ask, or that change only the caller's own descriptor.
const HARMLESS_REQUESTS: [libc::Ioctl; 7] =
    [libc::TCGETS, libc::TCGETS2, libc::TIOCGWINSZ, libc::FIONREAD, libc::FIONBIO, libc::FIOCLEX, libc::FIONCLEX];

/// What this kernel's Landlock is too old to confine.
#[derive(Clone, Copy)]
pub struct Gaps {
    pub signals: bool,
    pub local_sockets: bool,
}

/// Tests of arguments, by their positions, which must all hold. With none, any call matches.
type Tests = Vec<(u8, SeccompCmpOp, u64)>;
/// The names of some calls, and when they match. A call with several rows must have tests in each.
type Row = (&'static str, Tests);

pub fn programs(subject: Subject, gaps: Gaps) -> Result<Vec<BpfProgram>, BackendError> {
    let fails_with = |errno: i32| SeccompAction::Errno(errno as u32);
    let mut programs = vec![
        program(vec![(ALLOWED, vec![])], SeccompAction::Allow, fails_with(libc::ENOSYS))?,
        program(refused(subject, gaps), fails_with(libc::EACCES), SeccompAction::Allow)?,
    ];
    if subject == Subject::Command {
        programs.push(program(vec![(IGNORED, vec![])], fails_with(0), SeccompAction::Allow)?);
    }
    Ok(programs)
}

fn refused(subject: Subject, gaps: Gaps) -> Vec<Row> {
    let mut rows = vec![("socket socketpair", vec![(0, Ne, libc::AF_UNIX as u64)]), ("prlimit64", vec![(0, Ne, 0)])];
    if subject == Subject::Simulator {
        return rows;
    }
    let empties_unwritten =
        |flags| vec![(flags, MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64), libc::O_TRUNC as u64)];
    rows.extend([
        ("ioctl", HARMLESS_REQUESTS.iter().map(|&request| (1, Ne, request as _)).collect()),
        // The supervisor must be able to see what each process holds.
        ("prctl", vec![(0, Eq, libc::PR_SET_DUMPABLE as u64)]),
        // Before Linux 6.2, Landlock lets these empty any file.
        ("truncate", vec![]),
        ("open", empties_unwritten(1)),
        ("openat", empties_unwritten(2)),
    ]);
    if gaps.signals {
        rows.push(("kill tkill tgkill", vec![]));
        rows.extend([libc::F_SETOWN, F_SETOWN_EX].map(|command| ("fcntl", vec![(1, Eq, command as u64)])));
    }
    if gaps.local_sockets {
        // A datagram socket can send to any name without connecting, even one of a pair. A raw one is the same.
        let of_kind = |kind| ("socket socketpair", vec![(1, MaskedEq(SOCKET_TYPE_BITS), kind as u64)]);
        rows.extend([of_kind(libc::SOCK_DGRAM), of_kind(libc::SOCK_RAW), ("bind connect", vec![])]);
    }
    rows
}

fn program(rows: Vec<Row>, matched: SeccompAction, otherwise: SeccompAction) -> Result<BpfProgram, BackendError> {
    let mut rules = BTreeMap::<i64, Vec<SeccompRule>>::new();
    for (names, tests) in rows {
        let condition = |(position, how, value)| SeccompCondition::new(position, SeccompCmpArgLen::Dword, how, value);
        let conditions = tests.into_iter().map(condition).collect::<Result<Vec<_>, _>>()?;
        let rule = (!conditions.is_empty()).then(|| SeccompRule::new(conditions)).transpose()?;
        // Each architecture lacks some of the names.
        for call in names.split_whitespace().flat_map(str::parse::<Sysno>) {
            rules.entry(call.id().into()).or_default().extend(rule.clone());
        }
    }
    SeccompFilter::new(rules, otherwise, matched, std::env::consts::ARCH.try_into()?)?.try_into()
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

    use super::*;

    #[test]
    fn the_filter_alone_closes_the_gaps_of_an_old_landlock() {
        let folder = tempfile::tempdir().unwrap();
        let name = folder.path().join("socket");
        let _listener = UnixListener::bind(&name).unwrap();
        let filtered = || {
            let programs = programs(Subject::Command, Gaps { signals: true, local_sockets: true }).unwrap();
            programs.iter().for_each(|program| seccompiler::apply_filter(program).unwrap());
            let refused =
                [UnixStream::connect(&name).is_err(), UnixDatagram::unbound().is_err(), UnixDatagram::pair().is_err()];
            (refused, nix::sys::signal::kill(nix::unistd::getpid(), None).is_err(), UnixStream::pair().is_ok())
        };
        assert_eq!(std::thread::scope(|scope| scope.spawn(filtered).join().unwrap()), ([true; 3], true, true));
    }

    #[test]
    fn every_allowed_name_is_a_system_call() {
        // The second is aarch64's name for `newfstatat`.
        let is_known = |name: &&str| name.parse::<syscalls::x86_64::Sysno>().is_ok() || *name == "fstatat";
        assert_eq!(ALLOWED.split_whitespace().find(|name| !is_known(name)), None);
    }
}
