//! How processes and threads begin and end.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::Mode;

use super::calls::Progress;
use super::fs::{Descriptors, Namespace, Object, OpenFile, SHARED_MEMORY, Stream};
use super::limits::Limits;
use super::loader::{self, Command, LoadError, Loaded};
use super::process::{Change, ChildReport, INIT, Image, Process, Thread};
use super::signal::{Detail, Signal, SignalInfo, SignalSet};
use super::task::Task;
use super::timer::TimerId;
use super::{Exit, Linux, Outcome, ProcessId, Program, Settings, SpawnError, ThreadId, host};
use crate::mem::{SpaceId, Spaces};
use crate::x86::{Cpu, Engine};

/// The host's descriptors under a quota of memory, which does not count the buffers of pipes and sockets.
const DESCRIPTORS_IN_QUOTA: u64 = 4096;

impl Linux {
    /// Loads a program as a new process. The first one's exit status is the run's.
    pub fn spawn(&mut self, spaces: &mut Spaces, program: &Program) -> Result<ProcessId, SpawnError> {
        let base = program.directory.as_deref().unwrap_or(Path::new("."));
        let directory = open_on_host(base, OFlag::O_PATH | OFlag::O_DIRECTORY)?;
        let absolute = |path: &Path| directory.path().unwrap_or_default().join(path).components().collect::<PathBuf>();
        if directory.path().is_ok_and(|path| path == Path::new(SHARED_MEMORY)) {
            self.diversions.get_mut().share_memory_objects = true;
        }
        self.sandbox = self.sandbox.take().or_else(|| program.sandbox.clone());
        let mut path = program.search();
        if let Some(alias) = &program.alias {
            self.aliases.insert(absolute(alias), absolute(&std::mem::replace(&mut path, alias.clone())));
        }
        let name = program.alias.as_ref().unwrap_or(&program.path).into();
        let arguments = std::iter::once(name).chain(program.arguments.iter().cloned()).collect();
        let command = Command { path, arguments, environment: program.environment.clone() };
        let namespace = Namespace { linux: self, spaces, thread: None };
        let mut loaded =
            loader::load(&namespace, &directory, command, &Limits::new()).map_err(|error| match error {
                LoadError::Open(Errno::ENOENT | Errno::ENOTDIR) => SpawnError::NotFound(program.path.clone()),
                LoadError::Reserve(source) => {
                    SpawnError::Host { what: "cannot reserve the guest's memory".into(), source }
                }
                error => SpawnError::CannotRun { path: program.path.clone(), reason: error.to_string() },
            })?;
        if let (Some(alias), None) = (&program.alias, &self.sandbox) {
            loaded.layout.executable = absolute(alias);
        }
        let descriptors = first_descriptors(program, base, &self.settings)?;
        let id = ProcessId(self.new_id());
        let (space, name, cpu) = self.adopt(spaces, loaded);
        self.processes.insert(id, Process::new(id, space, descriptors, directory));
        self.add_thread(id.leader(), Thread::new(id, name, cpu, SignalSet::default()));
        self.programs.push(id);
        Ok(id)
    }

    /// Adds a thread to its process, which must exist.
    pub(super) fn add_thread(&mut self, id: ThreadId, thread: Thread) {
        self.processes[thread.process].threads.insert(id);
        self.threads.insert(id, thread);
        self.queue.wake(id);
    }

    /// A number for a process or a thread.
    pub(super) fn new_id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    /// Takes in a loaded program, and returns its space and its first thread's name and registers.
    fn adopt(&mut self, spaces: &mut Spaces, mut loaded: Loaded) -> (SpaceId, Vec<u8>, Cpu) {
        self.random.fill(loaded.random_bytes());
        let engine = Engine::new(loaded.space.width(), self.settings.level, self.settings.jit)
            .with_cache(self.settings.code_cache.clone());
        let space = spaces.insert(loaded.space);
        self.images.insert(space, Image::new(engine, loaded.layout));
        (space, loaded.name, loaded.cpu)
    }

    /// Tells the parent of `child` what has happened to it.
    pub(super) fn report_change(&mut self, child: ProcessId, change: Change) {
        let Process { parent: parent_id, group, exit_signal, cpu_time, children_time, .. } = self.processes[child];
        let Some(parent) = self.processes.get_mut(&parent_id) else { return };
        let (code, status) = change.code_and_status();
        let action = parent.actions[Signal::CHLD];
        let has_ended = matches!(change, Change::Ended(_));
        parent.reports.remove(&child);
        if !(has_ended && action.reaps_children()) {
            parent.reports.insert(child, ChildReport { child, group, change, cpu_time: cpu_time + children_time });
        }
        let signal = if has_ended { exit_signal } else { (!action.has(libc::SA_NOCLDSTOP)).then_some(Signal::CHLD) };
        if let Some(signal) = signal {
            self.send_signal(parent_id, None, SignalInfo::new(signal, code, Detail::Child { child, status }));
        }
        self.wake_child_waiters(parent_id);
    }

    /// Gives the children of a process that has ended to init, and frees the threads that it held.
    fn leave_dependants(&mut self, ended: ProcessId) {
        let mut signals = Vec::new();
        for (&id, orphan) in self.processes.iter_mut().filter(|(_, process)| process.parent == ended) {
            orphan.parent = INIT;
            signals.extend(orphan.orphan_signal.map(|signal| (id, signal)));
        }
        signals.into_iter().for_each(|(id, signal)| self.send_signal(id, None, SignalInfo::from_kernel(signal)));
        let held = self.threads.iter().filter(|(_, thread)| thread.tracer == Some(ended));
        held.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.release_thread(id));
    }

    /// The threads of a process.
    pub(super) fn threads_of(&self, process: ProcessId) -> impl Iterator<Item = ThreadId> {
        self.processes.get(&process).into_iter().flat_map(|process| process.threads.iter().copied())
    }
}

impl Task<'_> {
    /// Ends the calling thread, and the process if that was its last.
    pub fn end_thread(&mut self, status: u8) {
        if self.linux.threads_of(self.pid).nth(1).is_none() {
            return self.end_process(Exit::Status(status));
        }
        self.trace(|| format!("+++ exited with {status} +++"));
        self.remove_thread(self.tid);
    }

    pub fn end_process(&mut self, exit: Exit) {
        self.trace(|| match &exit {
            Exit::Status(status) => format!("+++ exited with {status} +++"),
            Exit::Signal { name, .. } => format!("+++ killed by {name} +++"),
        });
        let pid = self.pid;
        self.remove_threads();
        self.linux.report_change(pid, Change::Ended(exit.clone()));
        self.leave_space();
        self.undo_semaphores();
        let handles = self.linux.processes.remove(&pid).into_iter().flat_map(|process| process.handles);
        for file in handles.filter_map(|handle| handle.upgrade()) {
            if let Object::Process { has_ended, .. } = &file.object {
                has_ended.set(true);
                self.linux.notifier.changed(&file);
            }
        }
        self.linux.timers.remove_from(pid, TimerId::Interval(0));
        self.linux.leave_dependants(pid);
        if self.linux.programs.first() == Some(&pid) {
            self.linux.exit = Some(exit);
        } else if let Exit::Signal { report: Some(report), .. } = exit {
            self.observers.warn(report);
        }
    }

    /// The second half of `execve`, which cannot fail: the process drops all that does not outlive its program.
    pub fn replace_program(&mut self, loaded: Loaded) {
        let (pid, old) = (self.pid, self.thread());
        let (mask, pending, cpu_time) = (old.mask, std::mem::take(&mut old.pending), old.cpu_time);
        let (affinity, policy) = (old.affinity.take(), old.policy);
        self.remove_threads();
        self.leave_space();
        let (space, name, cpu) = self.linux.adopt(self.spaces, loaded);
        (self.tid, self.space) = (pid.leader(), space);
        self.linux
            .add_thread(self.tid, Thread { pending, cpu_time, affinity, policy, ..Thread::new(pid, name, cpu, mask) });
        self.linux.timers.remove_from(pid, TimerId::Posix(0));
        let process = self.process();
        process.space = space;
        process.descriptors.close_for_exec();
        process.actions.reset_handlers();
    }

    fn remove_threads(&mut self) {
        for thread in self.linux.threads_of(self.pid).collect::<Vec<_>>() {
            self.remove_thread(thread);
        }
    }

    fn remove_thread(&mut self, id: ThreadId) {
        self.linux.leave_futex(id);
        // That takes it off the lists of sleepers, and the scheduler finds that it has ended.
        self.linux.queue.wake(id);
        if let Some(thread) = self.linux.threads.remove(&id) {
            self.process().threads.remove(&id);
            self.release_futexes(id, &thread);
        }
    }

    /// Gives the space back to a parent in `vfork`, or to the host.
    fn leave_space(&mut self) {
        let (process, space) = (self.pid, self.space);
        if let Some(parent) = self.process().vfork_parent.take() {
            self.linux.end_wait(parent, Progress::Done(process.0.into()));
        }
        if !self.linux.processes.iter().any(|(&id, other)| id != process && other.space == space) {
            self.linux.images.remove(&space);
            self.linux.timed.iter_mut().for_each(|timed| timed.retire_space(space, &self.spaces[space]));
            self.free_removed_segments();
            self.linux.outcomes.push_back(Outcome::Released { space });
        }
    }
}

impl Program {
    /// The executable's path from the simulator's working directory.
    pub fn found(&self) -> PathBuf {
        self.directory.clone().unwrap_or_default().join(self.search())
    }

    /// Looks for a program that has no directory in its name: in its working directory, then along its `PATH`.
    fn search(&self) -> PathBuf {
        let (name, base) = (&self.path, self.directory.as_deref().unwrap_or(Path::new(".")));
        if name.as_os_str().as_bytes().contains(&b'/') || base.join(name).is_file() {
            return name.clone();
        }
        let value = |item: &OsString| item.as_bytes().strip_prefix(b"PATH=").map(<[u8]>::to_vec);
        let list = self.environment.iter().rev().find_map(value).unwrap_or_default();
        let mut candidates =
            std::env::split_paths(std::ffi::OsStr::from_bytes(&list)).map(|directory| directory.join(name));
        candidates.find(|path| base.join(path).is_file() || path == super::NVIDIA_SMI).unwrap_or_else(|| name.clone())
    }
}

/// The descriptors that the simulator inherited, with the program's redirections. A confined program gets only the
/// standard streams, each in its one direction.
fn first_descriptors(program: &Program, base: &Path, settings: &Settings) -> Result<Descriptors, SpawnError> {
    // All guests share the simulator's limit on descriptors. If it cannot be raised, they only run out sooner.
    let most = if settings.quotas.memory.is_some() { DESCRIPTORS_IN_QUOTA } else { u64::MAX };
    let set = |(_, hard): (u64, u64)| setrlimit(Resource::RLIMIT_NOFILE, hard.min(most), hard);
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(set);
    let (mut descriptors, is_confined) = (Descriptors::default(), settings.confinement.is_some());
    for (fd, file) in host::inherited_descriptors().into_iter().filter(|&(fd, _)| fd <= 2 || !is_confined) {
        let Ok(file) = OpenFile::from_host(file, Stream::Inherited, None) else { continue };
        file.is_inherited.set(true);
        if is_confined {
            let access = if fd == 0 { OFlag::O_RDONLY } else { OFlag::O_WRONLY };
            file.flags.set((file.flags.get() - OFlag::O_ACCMODE) | access);
        }
        descriptors.set(fd, file, false);
    }
    let create = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC;
    for (fd, path, flags) in
        [(0, &program.stdin, OFlag::O_RDONLY), (1, &program.stdout, create), (2, &program.stderr, create)]
    {
        let Some(path) = path else { continue };
        let file = match descriptors.get(1) {
            Ok(stdout) if fd == 2 && program.stderr == program.stdout => stdout.file,
            _ => open_on_host(&base.join(path), flags)?,
        };
        descriptors.set(fd, file, false);
    }
    Ok(descriptors)
}

fn open_on_host(path: &Path, flags: OFlag) -> Result<Rc<OpenFile>, SpawnError> {
    nix::fcntl::open(path, flags | OFlag::O_CLOEXEC, Mode::from_bits_truncate(0o666))
        .and_then(|fd| OpenFile::from_host(fd, Stream::Inherited, None))
        .map_err(|errno| SpawnError::Host { what: format!("cannot open {}", path.display()), source: errno.into() })
}
