//! No executable and no system call may break the simulator.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use tempfile::TempDir;

use super::calls::{Argument, PendingCall};
use super::process::Trap;
use super::record::Record;
use super::*;
use crate::clock::Frequency;
use crate::mem::{Permissions, Purpose, SHARED_WINDOW, Spaces, Width};
use crate::observe::{Event, Kind, Kinds, Observer, Observers};
use crate::testing::{Damage, for_any, seeded};

const BASE: u64 = 0x40_0000;
const DATA: u64 = BASE + 0x1000;
const DATA_SIZE: u64 = 0x3000;

/// Calls that reach nothing on the host but the descriptors of the test and what it makes in memory: none takes a
/// path or a network address, or makes a file grow to a size that the guest chooses.
const HARMLESS: &str = "\
    read readv pread64 preadv write writev lseek _llseek close close_range dup dup2 dup3 pipe pipe2 eventfd2 fcntl \
    fcntl64 flock ioctl getdents getdents64 getcwd fstat fstat64 fstatfs poll ppoll select _newselect pselect6 \
    epoll_create1 epoll_ctl epoll_wait epoll_pwait2 socketpair recvfrom recvmsg shutdown getsockname getsockopt brk \
    mmap mmap2 munmap mprotect mremap madvise mincore msync mlock fork vfork clone clone3 exit wait4 waitid getpgid \
    setpgid setsid set_tid_address set_robust_list get_robust_list arch_prctl set_thread_area get_thread_area prctl \
    futex futex_time64 sched_yield sched_getaffinity sched_setaffinity getcpu rt_sigaction rt_sigprocmask \
    rt_sigpending rt_sigsuspend pause rt_sigtimedwait rt_sigreturn sigreturn sigaltstack signalfd4 kill tkill tgkill \
    rt_sigqueueinfo time gettimeofday clock_gettime clock_gettime64 clock_getres nanosleep clock_nanosleep \
    clock_nanosleep_time64 alarm setitimer timer_create timer_settime timer_delete timerfd_create timerfd_settime \
    times getrusage uname sysinfo getrandom prlimit64 setrlimit getgroups capget splice tee vmsplice membarrier mbind \
    set_mempolicy get_mempolicy move_pages pidfd_open pidfd_send_signal pidfd_getfd process_vm_readv ptrace \
    process_vm_writev shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl ipc";

/// Calls on files, which get their names from [`NAMES`] alone.
const ON_FILES: &str = "\
    open openat creat close read write pread64 pwrite64 pwritev lseek sendfile sendfile64 copy_file_range fsync dup2 \
    memfd_create fcntl fcntl64 flock ioctl getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat \
    rename renameat renameat2 link linkat symlink symlinkat readlink readlinkat stat lstat stat64 lstat64 newfstatat \
    fstatat64 statx statfs statfs64 fstatfs64 access faccessat faccessat2 chmod fchmodat utime utimes futimesat \
    utimensat utimensat_time64 truncate truncate64 ftruncate ftruncate64 mknod mknodat chown chown32 lchown fchown \
    fchownat fallocate umask execve execveat";

/// Calls on local stream sockets, which send to no address. Those that bind and connect get theirs from [`SOCKETS`].
const ON_SOCKETS: &str = "\
    socket socket bind bind listen connect connect accept accept4 sendto sendmsg sendmmsg recvfrom recvmsg read write \
    shutdown close getsockname getpeername getsockopt setsockopt poll fcntl";
const SOCKETS: [&str; 4] = ["\x01\0s", "\x01\0t", "\x01\0d/s", "\x01\0program"];

/// Each of these stays in the scratch folder, or leads to a file that the simulator makes up.
const NAMES: [&str; 13] = [
    "",
    "a",
    "a/",
    "d",
    "d/a",
    "./d/.",
    "program",
    "/dev/kepler",
    "/proc/self",
    "/proc/self/maps",
    "/proc/self/cwd/a",
    "/proc/self/fd/3",
    "/proc/1000/task/1000/status",
];
/// The page that holds them and then [`SOCKETS`], 64 bytes apart. No call of those two lists can write to it.
const NAMES_PAGE: u64 = BASE - 0x1000;

/// An executable with one writable segment, which holds its headers.
fn executable(width: Width) -> Vec<u8> {
    let (class, machine, header_size, entry_size) =
        if width == Width::Bits32 { (1, 3, 52, 32) } else { (2, 62, 64, 56) };
    let (file_size, flags) = (u64::from(header_size + entry_size), 7);
    let header = Record::new(width).bytes(b"\x7fELF").bytes(&[class, 1, 1]).sized(16).u16(2).u16(machine).u32(1);
    let header = header.words(&[BASE, header_size.into(), 0]).u32(0).u16(header_size).u16(entry_size).u16(1);
    let (header, extent) =
        (header.sized(header_size.into()).u32(1), [0, BASE, BASE, file_size, DATA + DATA_SIZE - BASE]);
    let whole =
        if width == Width::Bits32 { header.words(&extent).u32(flags) } else { header.u32(flags).words(&extent) };
    whole.word(0x1000).to_vec()
}

/// A system in a scratch folder. Its guests never run an instruction: the tests make their calls for them.
struct Bench {
    linux: Linux,
    spaces: Spaces,
    observers: Observers,
    _folder: TempDir,
}

/// Has every call formatted for the trace.
struct Tracer;

impl Observer for Tracer {
    fn kinds(&self) -> Kinds {
        Kind::Syscall.into()
    }

    fn observe(&mut self, _: &Event) {}
}

impl Bench {
    fn load(bytes: &[u8]) -> Result<Self, SpawnError> {
        Self::load_in(1 << 27, bytes)
    }

    fn load_in(span: u64, bytes: &[u8]) -> Result<Self, SpawnError> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("program");
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
        let settings = Settings {
            cpus: 2,
            cores: 2,
            clock: Frequency::from_mhz(1000.0),
            span,
            seed: 0,
            level: Default::default(),
            jit: false,
            code_cache: Default::default(),
            sysroot: None,
            libraries: None,
            confinement: None,
            quotas: Default::default(),
        };
        let (mut linux, mut spaces, mut observers) = (Linux::new(settings), Spaces::default(), Observers::default());
        let [stdin, stdout, stderr] = ["program", "out", "out"].map(|name| Some(name.into()));
        let program =
            Program { path, directory: Some(folder.path().into()), stdin, stdout, stderr, ..Program::default() };
        let process = linux.spawn(&mut spaces, &program)?;
        let descriptors = &mut linux.processes[process].descriptors;
        descriptors.numbers().into_iter().skip(3).for_each(|inherited| descriptors.close(inherited).unwrap());
        observers.add(Box::new(Tracer));
        Ok(Self { linux, spaces, observers, _folder: folder })
    }

    fn with_names(width: Width) -> Self {
        let mut bench = Self::load(&executable(width)).unwrap();
        let space = &mut bench.spaces[bench.linux.processes[ProcessId(FIRST_ID)].space];
        space.map(NAMES_PAGE..BASE, Permissions::CPU_READ, Purpose::Anonymous).unwrap();
        for (address, name) in (NAMES_PAGE..).step_by(64).zip(NAMES.iter().chain(&SOCKETS)) {
            space.bytes_mut(address, name.len() as u64, Permissions::MAPPED).unwrap().copy_from_slice(name.as_bytes());
        }
        bench
    }

    /// Has a thread make a call, after `words` have been put where its pointers point. If all wait, one gives up.
    fn call(&mut self, width: Width, name: &str, registers: [u64; 6], words: &[u64]) {
        let Some((&id, thread)) = self.linux.threads.iter_mut().max_by_key(|(_, thread)| thread.trap.is_none()) else {
            return;
        };
        let Some(number) = number_of(name, width) else { return };
        let registers = registers.map(|value| if width == Width::Bits32 { value & 0xffff_ffff } else { value });
        thread.trap = Some(Trap::Call(PendingCall { number, registers, ..PendingCall::new(&thread.cpu, width) }));
        let (space, data) = (self.linux.processes[thread.process].space, Record::new(width).words(words));
        if let Ok(mut bytes) = self.spaces[space].bytes_mut(DATA, data.len() as u64, Permissions::CPU_WRITE) {
            bytes.copy_from_slice(&data);
        }
        self.linux.prefer(id);
        for _ in 0..3 {
            let now = self.linux.now + SimTime::from_nanos(500);
            self.linux.step(&mut self.spaces, now, 0.into(), &mut self.observers);
        }
    }
}

fn number_of(name: &str, width: Width) -> Option<u32> {
    let number = match width {
        Width::Bits32 => name.parse::<syscalls::x86::Sysno>().map(|call| call.id()),
        Width::Bits64 => name.parse::<syscalls::x86_64::Sysno>().map(|call| call.id()),
    };
    number.ok().map(|number| number as u32)
}

/// Keeps a call inside the scratch folder. Every path is one of [`NAMES`], and half of the directories the working one.
fn keep_in_folder(width: Width, name: &str, mut registers: [u64; 6]) -> [u64; 6] {
    let call =
        |number| PendingCall { number, ..PendingCall::new(&crate::x86::Cpu::new(width, Default::default()), width) };
    let kinds = number_of(name, width).and_then(|number| call(number).definition()).map_or(&[][..], |it| it.arguments);
    // Offsets, which may take two registers, come after the paths in every call.
    for (kind, register) in kinds.iter().zip(&mut registers) {
        match kind {
            Argument::Text => *register = NAMES_PAGE + 64 * (*register % NAMES.len() as u64),
            Argument::Directory if register.is_multiple_of(2) => *register = libc::AT_FDCWD as u64,
            Argument::OpenFlags if *register < 70 => *register |= libc::O_CREAT as u64,
            Argument::Mode if name == "umask" => *register &= 0o077,
            Argument::Mode => *register |= 0o700,
            _ => {}
        }
    }
    match name {
        "socket" => {
            let flags = registers[1] & (libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) as u64;
            registers[..3].copy_from_slice(&[libc::AF_UNIX as u64, libc::SOCK_STREAM as u64 | flags, 0]);
        }
        "bind" | "connect" => {
            registers[1] = NAMES_PAGE + 64 * (NAMES.len() + registers[1] as usize % SOCKETS.len()) as u64
        }
        // Pipes and plain files, but no devices.
        "mknod" => registers[1] &= !u64::from(libc::S_IFBLK),
        "mknodat" => registers[2] &= !u64::from(libc::S_IFBLK),
        // This room is really taken from the disk, so there is little of it.
        "fallocate" => {
            let [at, len] = [2, 3].map(|n| registers[n] % 0x10000);
            registers[2..].copy_from_slice(&if width == Width::Bits32 { [at, 0, len, 0] } else { [at, len, 0, 0] });
        }
        _ => {}
    }
    registers
}

fn width() -> impl Strategy<Value = Width> {
    prop_oneof![Just(Width::Bits32), Just(Width::Bits64)]
}

/// Values that get past a call's first checks, and values at the edges of their types.
fn value() -> BoxedStrategy<u64> {
    prop_oneof![
        6 => 0..8_u64,
        2 => 0..70_u64,
        5 => (0..16_u64).prop_map(|index| DATA + 8 * index),
        2 => (0..5_u64, 0..2_u64).prop_map(|(page, short)| DATA + page * 0x1000 - 4 * short),
        1 => 999..1004_u64,
        2 => (0..64_u32, -1..2_i64).prop_map(|(bit, off)| (1_u64 << bit).wrapping_add_signed(off)),
        2 => (0..9_u64).prop_map(|below| u64::MAX - below),
        1 => prop::sample::select(vec![0x22, 0x32, 0x21, 0x10f00, 0x5401, 0x541b, 0x1002, u64::MAX << 12]),
        1 => any::<u64>(),
    ]
    .boxed()
}

/// A call's name, its arguments, and the words that they may point to.
fn call(names: &'static str) -> impl Strategy<Value = (&'static str, [u64; 6], [u64; 24])> {
    let names: Vec<_> = names.split_whitespace().collect();
    (prop::sample::select(names), prop::array::uniform6(value()), prop::array::uniform24(value()))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_executable_loads_or_is_refused_with_a_reason(
        width in width(),
        edits in prop::collection::vec((4..120_usize, value(), prop::sample::select(vec![1, 2, 4, 8])), 0..4),
        len in prop_oneof![3 => Just(usize::MAX), 1 => 0..120_usize],
    ) {
        let mut bytes = executable(width);
        for &(offset, value, size) in &edits {
            let field = bytes.iter_mut().skip(offset / size * size).take(size);
            field.zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
        bytes.truncate(len);
        match Bench::load(&bytes) {
            Ok(bench) => prop_assert!(bench.linux.describe_threads(&bench.spaces).contains("thread 1000 (program)")),
            Err(error) => {
                prop_assert!(matches!(error, SpawnError::CannotRun { .. }), "{error}");
                prop_assert!(bytes != executable(width), "{error}");
            }
        }
    }

    #[test]
    fn any_arguments_leave_the_tables_consistent(
        width in width(),
        calls in prop::collection::vec(call(HARMLESS), 1..24),
    ) {
        let mut bench = Bench::load(&executable(width)).unwrap();
        for (name, first) in [("pipe", DATA), ("epoll_create1", 0), ("timerfd_create", 1)] {
            bench.call(width, name, [first, 0, 0, 0, 0, 0], &[]);
        }
        for (name, second) in [("shmget", 5000), ("semget", 4), ("msgget", 0o600)] {
            bench.call(width, name, [0, second, 0o600, 0, 0, 0], &[]);
        }
        prop_assert_eq!(bench.linux.processes[ProcessId(FIRST_ID)].descriptors.numbers().len(), 7);
        for (name, registers, words) in &calls {
            bench.call(width, name, *registers, words);
        }
        let Bench { linux, spaces, .. } = &bench;
        prop_assert!(linux.threads.values().all(|thread| linux.processes.contains_key(&thread.process)));
        for process in linux.processes.values() {
            prop_assert!(spaces.get(process.space).is_some() && linux.images.contains_key(&process.space));
        }
    }

    #[test]
    fn any_calls_on_files_return(width in width(), calls in prop::collection::vec(call(ON_FILES), 1..24)) {
        let mut bench = Bench::with_names(width);
        for (name, registers, words) in &calls {
            bench.call(width, name, keep_in_folder(width, name, *registers), words);
        }
        prop_assert_eq!(bench.linux.threads.len(), 1);
    }

    #[test]
    fn any_calls_on_sockets_return(width in width(), calls in prop::collection::vec(call(ON_SOCKETS), 1..32)) {
        let mut bench = Bench::with_names(width);
        // A listener, and a connection with both its ends.
        let opening = [("socket", 0), ("bind", 3), ("listen", 3), ("socket", 0), ("connect", 4), ("accept4", 3)];
        for (name, fd) in opening {
            bench.call(width, name, keep_in_folder(width, name, [fd, 0, if name == "accept4" { 0 } else { 8 }, 0, 0, 0]), &[]);
        }
        prop_assert_eq!(bench.linux.processes[ProcessId(FIRST_ID)].descriptors.numbers().len(), 6);
        // A write to a closed connection would end the program.
        bench.call(width, "rt_sigprocmask", [libc::SIG_BLOCK as u64, DATA, 0, 8, 0, 0], &[1 << (libc::SIGPIPE - 1)]);
        for (name, registers, words) in &calls {
            bench.call(width, name, keep_in_folder(width, name, *registers), words);
        }
        prop_assert_eq!(bench.linux.threads.len(), 1);
    }
}

/// A program can have any size, so the stack can fall anywhere, the GPU's windows included.
#[test]
fn a_program_loads_in_any_span_that_has_room() {
    let near_the_windows = (0..12).map(|step| 16 * (SHARED_WINDOW.start - (16 << 20) + step * (5 << 20)));
    for span in near_the_windows.chain((26..39).map(|bits| (1 << bits) + 0x123_4567)) {
        for width in [Width::Bits32, Width::Bits64] {
            assert!(Bench::load_in(span, &executable(width)).is_ok(), "{span:#x}");
        }
    }
}

/// The program stops short of any system call that the damage may have put in it.
#[test]
fn a_damaged_program_with_symbols_and_lines_is_refused_or_has_a_backtrace() {
    let programs = ["-m32", "-m64"].map(|width| {
        let (folder, mut gcc) = (tempfile::tempdir().unwrap(), std::process::Command::new("gcc"));
        gcc.args([
            width,
            "-O1",
            "-g",
            "-nostdlib",
            "-static",
            "-Wl,-z,noseparate-code,-Ttext-segment=0x400000",
            "tests/fuzz/calls.c",
            "-o",
        ]);
        assert!(
            gcc.arg(folder.path().join("calls")).current_dir(env!("CARGO_MANIFEST_DIR")).status().unwrap().success()
        );
        fs::read(folder.path().join("calls")).unwrap()
    });
    let describe = |bytes: &[u8]| {
        let Bench { linux, spaces, observers, .. } = &mut Bench::load(bytes)?;
        linux.step(spaces, SimTime::ZERO, 200.into(), observers);
        Ok(linux.describe_threads(spaces))
    };
    assert!(programs.iter().all(|program| describe(program).unwrap().contains("at calls.c:12")));
    for_any(256, (0..programs.len(), Damage::binary()), |(program, damage)| {
        match describe(&damage.done_to(&programs[program])) {
            Ok(report) => assert!(report.contains("#0"), "{report}"),
            Err(error) => assert!(matches!(error, SpawnError::CannotRun { .. }), "{error}"),
        }
    });
}
