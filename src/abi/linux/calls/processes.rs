//! Starting, replacing, ending and awaiting processes, and their groups.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;

use super::{Failure, Reply, pidfd, require, system, threads};
use crate::abi::linux::loader::{self, ARGUMENT_LIMIT, Command, LoadError};
use crate::abi::linux::process::{Change, ChildReport, Process, Thread};
use crate::abi::linux::signal::{Detail, INFO_SIZE, Signal, SignalInfo};
use crate::abi::linux::task::Task;
use crate::abi::linux::wait::{Awaited, Wait};
use crate::abi::linux::{Exit, Outcome, ProcessId, ThreadId};
use crate::mem::{Permissions, SpaceId};
use crate::x86::Gpr;

/// How many can exist at once. Past that, `clone` fails with `EAGAIN`.
const MAX_THREADS: usize = 1 << 14;
const MAX_PROCESSES: usize = 1 << 10;
/// The flag of `clone3` that resets the child's signal handlers.
const CLONE_CLEAR_SIGHAND: u64 = 1 << 32;

/// The common arguments of `fork`, `vfork`, `clone` and `clone3`.
struct Cloning {
    /// With the signal for the child's end in the lowest byte.
    flags: u64,
    /// The child's stack pointer, or 0 for the parent's.
    stack: u64,
    /// Where the child's id goes in the parent's memory, and in the child's.
    id_addresses: [u64; 2],
    /// Where a descriptor for the child goes.
    pidfd_address: u64,
    tls: u64,
}

impl Cloning {
    fn has(&self, flags: i32) -> bool {
        self.flags as i32 & flags == flags
    }
}

pub fn fork(task: &mut Task, flags: i32) -> Reply {
    clone(task, (flags | libc::SIGCHLD) as u64, 0, [0, 0], 0)
}

pub fn clone(task: &mut Task, flags: u64, stack: u64, id_addresses: [u64; 2], tls: u64) -> Reply {
    start_child(task, &Cloning { flags: flags & 0xffff_ffff, stack, id_addresses, pidfd_address: id_addresses[0], tls })
}

pub fn clone3(task: &mut Task, address: u64, len: u64) -> Reply {
    require(len >= size_of::<[u64; 8]>() as u64, Errno::EINVAL)?;
    let [flags, pidfd_address, child, parent, signal, stack, stack_len, tls] = task.load::<[u64; 8]>(address)?;
    require(signal <= 64 && flags & 0xff == 0, Errno::EINVAL)?;
    start_child(
        task,
        &Cloning {
            flags: flags | signal,
            stack: stack.wrapping_add(stack_len),
            id_addresses: [parent, child],
            pidfd_address,
            tls,
        },
    )
}

fn start_child(task: &mut Task, cloning: &Cloning) -> Reply {
    check_cloning(task, cloning)?;
    let parent = task.thread();
    let (name, mut cpu, mask, alternate_stack) =
        (parent.name.clone(), parent.cpu.clone(), parent.mask, parent.alternate_stack);
    cpu.set(Gpr::Rax, 0);
    if cloning.stack != 0 {
        cpu.set(Gpr::Rsp, cloning.stack);
    }
    if cloning.has(libc::CLONE_SETTLS) {
        threads::set_tls(task, &mut cpu, cloning.tls)?;
    }
    let space = if cloning.has(libc::CLONE_VM) { task.space } else { copy_space(task)? };
    let id = task.linux.new_id();
    let (affinity, policy) = (task.thread().affinity.clone(), task.thread().policy);
    let mut thread = Thread { affinity, policy, ..Thread::new(task.pid, name, cpu, mask) };
    if !cloning.has(libc::CLONE_THREAD) {
        (thread.process, thread.alternate_stack) = (ProcessId(id), alternate_stack);
        start_process(task, cloning, ProcessId(id), space);
    }
    let [in_parent, in_child] = cloning.id_addresses;
    for (flag, space, address) in
        [(libc::CLONE_PARENT_SETTID, task.space, in_parent), (libc::CLONE_CHILD_SETTID, space, in_child)]
    {
        if cloning.has(flag) {
            // As in Linux, a bad address does not stop the child.
            let _ = task.spaces[space].store(address, id, Permissions::CPU_WRITE);
        }
    }
    if cloning.has(libc::CLONE_CHILD_CLEARTID) {
        thread.clear_on_exit = in_child;
    }
    task.linux.add_thread(ThreadId(id), thread);
    if cloning.has(libc::CLONE_PIDFD) {
        let fd = pidfd::open(task, id as i32, 0)?;
        task.store(cloning.pidfd_address, fd as i32)?;
    }
    if cloning.has(libc::CLONE_VFORK) {
        Err(Wait::on(Awaited::VforkChild(ProcessId(id))).into())
    } else {
        Ok(id.into())
    }
}

/// A child is a thread, which shares everything, or a process, which may share its memory and its files.
fn check_cloning(task: &mut Task, cloning: &Cloning) -> Result<(), Failure> {
    const OF_A_THREAD: i32 = libc::CLONE_THREAD | libc::CLONE_SIGHAND | libc::CLONE_FILES | libc::CLONE_FS;
    const NAMESPACES: i32 = 0x7e02_0000;
    let flags = cloning.flags as i32;
    let is_thread = cloning.has(OF_A_THREAD | libc::CLONE_VM) && !cloning.has(libc::CLONE_VFORK);
    let refused = NAMESPACES | if is_thread { libc::CLONE_PIDFD } else { libc::CLONE_THREAD | libc::CLONE_SIGHAND };
    if flags & refused != 0 {
        return Err(task.unsupported(&format!("clone with the flags {flags:#x}"), Errno::EINVAL));
    }
    Signal::optional(flags & 0xff)?;
    if cloning.has(libc::CLONE_PIDFD) {
        // Neither may fail once the child exists.
        task.memory().check(cloning.pidfd_address, size_of::<i32>() as u64, Permissions::CPU_WRITE)?;
        task.free_descriptor(0)?;
    }
    task.linux.require_room_for_thread()?;
    let has_room = task.linux.threads.len() < MAX_THREADS && (is_thread || task.linux.processes.len() < MAX_PROCESSES);
    Ok(require(has_room, Errno::EAGAIN)?)
}

fn copy_space(task: &mut Task) -> Result<SpaceId, Errno> {
    let copy = task
        .retry_after_freeing_code(|task| task.memory().fork(), |_, copy| copy.is_err())
        .inspect_err(|error| task.warn_once(format!("cannot fork a process: {error}")))
        .map_err(|_| Errno::ENOMEM)?;
    let space = task.spaces.insert(copy);
    let image = task.image().fork();
    task.linux.images.insert(space, image);
    task.hide_breakpoints(space);
    Ok(space)
}

fn start_process(task: &mut Task, cloning: &Cloning, child: ProcessId, space: SpaceId) {
    let mut process = task.linux.processes[task.pid].child(child, space, task.linux.now);
    process.parent = if cloning.has(libc::CLONE_PARENT) { task.process().parent } else { task.pid };
    process.exit_signal = Signal::new(cloning.flags as i32 & 0xff).ok();
    process.vfork_parent = cloning.has(libc::CLONE_VFORK).then_some(task.tid);
    if cloning.has(libc::CLONE_FILES) {
        process.descriptors = task.process().descriptors.share();
    }
    if cloning.has(libc::CLONE_FS) {
        process.file_system = task.process().file_system;
    }
    if cloning.flags & CLONE_CLEAR_SIGHAND != 0 {
        process.actions.reset_handlers();
    }
    task.linux.processes.insert(child, process);
    if space != task.space {
        let forked = Outcome::Forked { parent_space: task.space, child_space: space };
        task.linux.outcomes.push_back(forked);
    }
}

pub fn execve(task: &mut Task, from: i32, path: u64, arguments: u64, environment: u64) -> Reply {
    let mut path = task.path(path)?;
    if from != libc::AT_FDCWD && path.is_relative() {
        task.file(from)?;
        path = PathBuf::from(format!("/dev/fd/{from}")).join(path).components().collect();
    }
    let command =
        Command { path: path.clone(), arguments: strings(task, arguments)?, environment: strings(task, environment)? };
    let load = |task: &mut Task| {
        let process = &task.linux.processes[task.pid];
        loader::load(&task.namespace(), &process.directory, command.clone(), &process.limits)
    };
    let loaded = task
        .retry_after_freeing_code(load, |_, loaded| matches!(loaded, Err(LoadError::Reserve(_))))
        .map_err(|error| {
            // Any other failure needs no warning, since its errno explains it.
            if matches!(error, LoadError::Unsupported(_) | LoadError::Reserve(_) | LoadError::TooLarge(_)) {
                task.warn_once(format!("cannot run {}: {error}", path.display()));
            }
            error.errno()
        })?;
    task.trace_no_return("0");
    task.replace_program(loaded);
    Err(Failure::NoReturn)
}

/// A null-terminated array of strings.
fn strings(task: &Task, mut address: u64) -> Result<Vec<OsString>, Failure> {
    let (mut strings, mut room) = (Vec::new(), ARGUMENT_LIMIT);
    while address != 0
        && let [string] = task.words(address)?
        && string != 0
    {
        let bytes = task.string(string, room)?.ok_or(Errno::E2BIG)?;
        room = room.checked_sub(bytes.len() as u64 + 1 + task.width.bytes()).ok_or(Errno::E2BIG)?;
        strings.push(OsStr::from_bytes(&bytes).to_owned());
        address += task.width.bytes();
    }
    Ok(strings)
}

pub fn exit(task: &mut Task, status: i32, whole_process: bool) -> Reply {
    task.trace_no_return("?");
    if whole_process {
        task.end_process(Exit::Status(status as u8));
    } else {
        task.end_thread(status as u8);
    }
    Err(Failure::NoReturn)
}

/// The processes that a number means to `kill` and `wait4`.
#[derive(Clone, Copy)]
pub enum Selection {
    All,
    One(ProcessId),
    Group(ProcessId),
}

impl Selection {
    pub fn new(task: &mut Task, number: i32) -> Self {
        match number {
            -1 => Self::All,
            0 => Self::Group(task.process().group),
            1.. => Self::One(ProcessId(number as u32)),
            _ => Self::Group(ProcessId(number.unsigned_abs())),
        }
    }

    /// The entries of `all` that can be in this selection.
    pub fn among<T>(self, all: &BTreeMap<ProcessId, T>) -> impl Iterator<Item = (&ProcessId, &T)> {
        if let Self::One(id) = self { all.range(id..=id) } else { all.range(..) }
    }

    pub fn includes(self, process: ProcessId, its_group: ProcessId) -> bool {
        match self {
            Self::All => true,
            Self::One(id) => id == process,
            Self::Group(id) => id == its_group,
        }
    }
}

pub fn wait4(task: &mut Task, pid: i32, status: u64, options: i32, usage: u64) -> Reply {
    let selection = Selection::new(task, pid);
    let Some(report) = collect_report(task, selection, options | libc::WEXITED, usage)? else { return Ok(0) };
    task.put_optional(status, &report.change.wait_status().to_le_bytes())?;
    Ok(report.child.0.into())
}

pub fn waitid(task: &mut Task, kind: u32, id: i32, info: u64, options: i32, usage: u64) -> Reply {
    let selection = match kind {
        libc::P_ALL => Selection::All,
        libc::P_PID if id > 0 => Selection::new(task, id),
        libc::P_PGID if id >= 0 => Selection::new(task, -id),
        libc::P_PIDFD => Selection::One(pidfd::process_of(&*task.file(id)?)?),
        _ => return Err(Errno::EINVAL.into()),
    };
    let report = match collect_report(task, selection, options, usage) {
        Err(Failure::Wait(_)) if kind == libc::P_PIDFD && !task.file(id)?.is_blocking() => Err(Errno::EAGAIN.into()),
        other => other,
    };
    let encoded = report?.map_or(task.record().sized(INFO_SIZE), |report| {
        let (code, status) = report.change.code_and_status();
        SignalInfo::new(Signal::CHLD, code, Detail::Child { child: report.child, status }).encode(task.width)
    });
    super::done(task.put_optional(info, &encoded))
}

/// The oldest state change of a child that `options` asks for. Returns `None` if there is none and `WNOHANG` is set.
fn collect_report(
    task: &mut Task,
    selection: Selection,
    options: i32,
    usage: u64,
) -> Result<Option<ChildReport>, Failure> {
    let is_wanted = |report: &ChildReport| {
        let option = match report.change {
            Change::Ended(_) | Change::Held => libc::WEXITED,
            Change::Stopped(_) => libc::WSTOPPED,
            Change::Continued => libc::WCONTINUED,
        };
        options & option != 0 && selection.includes(report.child, report.group)
    };
    let process = task.process();
    let Some(report) = selection.among(&process.reports).map(|(_, report)| report.clone()).find(is_wanted) else {
        let is_awaited =
            |(&id, other): (&ProcessId, &Process)| other.parent == task.pid && selection.includes(id, other.group);
        require(selection.among(&task.linux.processes).any(is_awaited), Errno::ECHILD)?;
        return if options & libc::WNOHANG == 0 { Err(Wait::on(Awaited::Child).into()) } else { Ok(None) };
    };
    if options & libc::WNOWAIT == 0 {
        process.reports.remove(&report.child);
        if matches!(report.change, Change::Ended(_)) {
            process.children_time += report.cpu_time;
        }
    }
    task.put_optional(usage, &system::encode_usage(task, report.cpu_time))?;
    Ok(Some(report))
}

/// The process with this number, or the caller's for 0.
pub fn find<'a>(task: &'a mut Task, pid: i32) -> Result<&'a mut Process, Errno> {
    task.linux.processes.get_mut(&if pid == 0 { task.pid } else { ProcessId(pid as u32) }).ok_or(Errno::ESRCH)
}

pub fn setpgid(task: &mut Task, pid: i32, group: i32) -> Reply {
    require(group >= 0, Errno::EINVAL)?;
    let own = if pid == 0 { task.pid } else { ProcessId(pid as u32) };
    if !task.process().reports.get(&own).is_some_and(|report| matches!(report.change, Change::Ended(_))) {
        find(task, pid)?.group = if group == 0 { own } else { ProcessId(group as u32) };
    }
    Ok(0)
}

pub fn setsid(task: &mut Task) -> Reply {
    let (id, is_first) = (task.pid, task.linux.programs.contains(&task.pid));
    let process = task.process();
    require(process.group != id || is_first, Errno::EPERM)?;
    (process.group, process.session) = (id, id);
    Ok(id.0.into())
}
