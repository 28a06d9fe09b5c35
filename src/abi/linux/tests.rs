//! No executable and no system call may break the simulator. `PROPTEST_CASES` raises the number of cases.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::calls::PendingCall;
use super::process::Trap;
use super::record::Record;
use super::*;
use crate::clock::Frequency;
use crate::mem::{Permissions, Spaces, Width};
use crate::observe::{Event, Kind, Kinds, Observer, Observers};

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
    times getrusage uname sysinfo getrandom prlimit64 setrlimit getgroups";

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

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
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("program");
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
        let (timestamp_rate, span) = (Frequency::from_mhz(1000.0), 1 << 27);
        let settings = Settings { cpus: 2, timestamp_rate, span, seed: 0, jit: false, sysroot: None, libraries: None };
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

    /// Has a thread make a call, after `words` have been put where its pointers point. If all wait, one gives up.
    fn call(&mut self, width: Width, name: &str, registers: [u64; 6], words: &[u64]) {
        let Some((&id, thread)) = self.linux.threads.iter_mut().max_by_key(|(_, thread)| thread.trap.is_none()) else {
            return;
        };
        let number = match width {
            Width::Bits32 => name.parse::<syscalls::x86::Sysno>().map(|call| call.id()),
            Width::Bits64 => name.parse::<syscalls::x86_64::Sysno>().map(|call| call.id()),
        };
        let Ok(number) = number else { return };
        let registers = registers.map(|value| if width == Width::Bits32 { value & 0xffff_ffff } else { value });
        thread.trap =
            Some(Trap::Call(PendingCall { number: number as u32, registers, ..PendingCall::new(&thread.cpu, width) }));
        let (space, data) = (self.linux.processes[thread.process].space, Record::new(width).words(words));
        if let Ok(bytes) = self.spaces[space].bytes_mut(DATA, data.len() as u64, Permissions::CPU_WRITE) {
            bytes.copy_from_slice(&data);
        }
        (self.linux.turn.thread, self.linux.turn.left) = (id, 1);
        for _ in 0..3 {
            let now = self.linux.now + SimTime::from_nanos(500);
            self.linux.step(&mut self.spaces, now, 0, &mut self.observers);
        }
    }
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
fn call() -> impl Strategy<Value = (&'static str, [u64; 6], [u64; 24])> {
    let names: Vec<_> = HARMLESS.split_whitespace().collect();
    (prop::sample::select(names), prop::array::uniform6(value()), prop::array::uniform24(value()))
}

proptest! {
    #![proptest_config(seeded())]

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
        calls in prop::collection::vec(call(), 1..24),
    ) {
        let mut bench = Bench::load(&executable(width)).unwrap();
        for (name, first) in [("pipe", DATA), ("epoll_create1", 0), ("timerfd_create", 1)] {
            bench.call(width, name, [first, 0, 0, 0, 0, 0], &[]);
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
}
