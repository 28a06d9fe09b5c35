//! The files that the simulator makes up: the guests in `/proc`, and a few devices.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{Whence, getgid, getuid, lseek};

use super::descriptors::Descriptor;
use super::{CONFINED_HOME, Entry, HostPath, Namespace, Node, Object, Status, sysfs};
use crate::abi::linux::NVIDIA_SMI;
use crate::abi::linux::limits::SYSTEM_MEMORY;
use crate::abi::linux::loader::Layout;
use crate::abi::linux::loader::vdso::VSYSCALL_PAGE;
use crate::abi::linux::timer::{START_DATE, START_UPTIME, to_duration, to_sim_time, to_ticks};
use crate::abi::linux::{ProcessId, ThreadId};
use crate::mem::{AddressSpace, PAGE_SIZE, Permissions, Purpose, Region, Sharing, Width};

const PROCESS_FILES: &[&str] = &[
    "auxv", "cmdline", "comm", "cwd", "environ", "exe", "fd", "fdinfo", "maps", "mounts", "root", "stat", "statm",
    "status", "task",
];
const SYSTEM_FILES: &[&str] = &["cpuinfo", "loadavg", "meminfo", "mounts", "self", "stat", "uptime", "version"];

pub fn text(text: impl Into<Vec<u8>>) -> Node {
    Node::Text(text.into())
}

impl Namespace<'_> {
    /// The node at an absolute path with no links in it, or `None` where the host's file system shows through.
    pub(super) fn made_up(&self, path: &Path) -> Result<Option<Node>, Errno> {
        if let Some(executable) = self.linux.aliases.get(path) {
            return Ok(Some(self.linux.stand_in(executable)));
        }
        if path.as_os_str() == NVIDIA_SMI {
            let program = self.linux.settings.libraries.as_ref().and_then(|it| it.nvidia_smi());
            return Ok(program.map(|program| self.linux.stand_in(program)));
        }
        if let Some(rules) = self.linux.settings.confinement.as_ref().filter(|_| path.as_os_str() == CONFINED_HOME) {
            return Ok(Some(Node::Link(rules.folder().into())));
        }
        // Python's packages look for headers and for NVVM there.
        if path.as_os_str() == "/usr/local/cuda" && path.symlink_metadata().is_err() {
            return Ok(self.linux.settings.libraries.as_ref().and_then(|it| it.toolkit()).map(Node::Link));
        }
        let Some(path_text) =
            path.to_str().filter(|path| ["/proc", "/sys/", "/dev/", "/etc/"].iter().any(|top| path.starts_with(top)))
        else {
            return Ok(None);
        };
        let names: Vec<_> = path_text.split('/').skip(1).collect();
        let me = self.thread.map(|thread| (self.linux.threads[thread].process, thread));
        Ok(Some(match names[..] {
            ["dev", "kepler"] => Node::Kepler,
            ["dev", "random" | "urandom"] => Node::Random,
            ["etc", "ld.so.preload"] => match me.and_then(|(process, _)| self.layout(process).preload()) {
                Some(library) => text(library),
                None => return Ok(None),
            },
            ["sys", "devices", "system", ref rest @ ..] => return self.system_node(rest, path),
            ["proc"] => Node::Directory(path.into()),
            // Without this, `ipcs` asks the kernel, and so sees the run's objects.
            ["proc", "sysvipc"] => return Err(Errno::ENOENT),
            ["proc", "cpuinfo"] => text(self.cpuinfo()),
            ["proc", "meminfo"] => text(meminfo()),
            ["proc", "stat"] => text(self.system_stat()),
            ["proc", "uptime"] => {
                text(format!("{:.2} 0.00\n", (START_UPTIME + to_duration(self.linux.now)).as_secs_f64()))
            }
            ["proc", "loadavg"] => {
                text(format!("0.00 0.00 0.00 1/{} {}\n", self.linux.threads.len(), self.linux.next_id - 1))
            }
            ["proc", "self"] => Node::Link(me.ok_or(Errno::ENOENT)?.0.to_string().into()),
            ["proc", "thread-self"] => {
                let (process, thread) = me.ok_or(Errno::ENOENT)?;
                Node::Link(format!("{process}/task/{thread}").into())
            }
            ["proc", id, "task", thread, ref rest @ ..] if is_number(id) => self.process_node(thread, rest, path)?,
            ["proc", id, ref rest @ ..] if is_number(id) => self.process_node(id, rest, path)?,
            _ => return Ok(None),
        }))
    }

    pub(super) fn made_up_entries(&self, directory: &Path) -> Vec<Entry> {
        let fixed = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
        let names: Vec<_> = directory.to_str().unwrap_or_default().split('/').skip(1).collect();
        let process_of = |id| self.find_thread(id).map(|thread| self.linux.threads[thread].process);
        let names = match names[..] {
            ["proc"] => [fixed(SYSTEM_FILES), self.linux.processes.keys().map(ToString::to_string).collect()].concat(),
            ["proc", id, "task"] => {
                process_of(id).into_iter().flat_map(|id| self.linux.threads_of(id)).map(|id| id.to_string()).collect()
            }
            ["proc", id, .., "fd" | "fdinfo"] => {
                let numbers = process_of(id).into_iter().flat_map(|id| self.linux.processes[id].descriptors.numbers());
                numbers.map(|fd| fd.to_string()).collect()
            }
            ["proc", ..] => fixed(PROCESS_FILES),
            _ => self.system_entries(names.get(3..).unwrap_or_default()),
        };
        let entry = |name: String| {
            let path = directory.join(&name);
            let is_directory = name.starts_with('.')
                || directory.starts_with("/sys") && matches!(self.made_up(&path), Ok(Some(Node::Directory(_))));
            let kind = if is_directory { libc::DT_DIR } else { libc::DT_UNKNOWN };
            Entry { inode: Status::made_up(&path, 0).inode, kind, name: name.into() }
        };
        fixed(&[".", ".."]).into_iter().chain(names).map(entry).collect()
    }

    /// The thread with this number, or another of its process if a leader has ended. The host's processes are hidden.
    fn find_thread(&self, number: &str) -> Option<ThreadId> {
        let id = number.parse().ok()?;
        let named = self.linux.threads.contains_key(&ThreadId(id)).then_some(ThreadId(id));
        named.or_else(|| self.linux.threads_of(ProcessId(id)).next())
    }

    fn process_node(&self, number: &str, names: &[&str], path: &Path) -> Result<Node, Errno> {
        let id = self.thread.and(self.find_thread(number)).ok_or(Errno::ENOENT)?;
        let thread = &self.linux.threads[id];
        let (process, layout) = (&self.linux.processes[thread.process], self.layout(thread.process));
        let space = &self.spaces[process.space];
        let copy = |range: &Range<u64>| {
            text(space.bytes(range.start, range.end - range.start, Permissions::MAPPED).unwrap_or_default())
        };
        let descriptor =
            |fd: &str| fd.parse().ok().and_then(|fd| process.descriptors.get(fd).ok()).ok_or(Errno::ENOENT);
        Ok(match *names {
            [] | ["fd" | "fdinfo" | "task"] => Node::Directory(path.into()),
            ["fd", fd] => Node::Descriptor(descriptor(fd)?.file),
            ["fdinfo", fd] => text(descriptor_info(&descriptor(fd)?)),
            ["exe"] => Node::Link(layout.executable.clone()),
            ["cwd"] => Node::Descriptor(process.directory.clone()),
            ["root"] => Node::Link("/".into()),
            ["cmdline"] => copy(&layout.arguments),
            ["environ"] => copy(&layout.environment),
            ["auxv"] => copy(&layout.auxiliary),
            ["comm"] => text([&thread.name[..], b"\n"].concat()),
            ["maps"] => text(maps(space)),
            ["statm"] => text(format!("{0} {0} 0 0 0 {0} 0\n", mapped_bytes(space) / PAGE_SIZE)),
            ["stat"] => text(self.stat(id)),
            ["status"] => text(self.status(id)),
            ["mounts" | "mountinfo" | "net", ..] if self.linux.is_confined() => return Err(Errno::EACCES),
            ["mounts" | "mountinfo" | "net", ..] => {
                Node::Host(HostPath::absolute(format!("/proc/self/{}", names.join("/"))))
            }
            _ => return Err(Errno::ENOENT),
        })
    }

    fn layout(&self, process: ProcessId) -> &Layout {
        &self.linux.images[self.linux.processes[process].space].layout
    }

    fn state(&self, id: ThreadId) -> &'static str {
        let thread = &self.linux.threads[id];
        match thread.wait() {
            _ if self.linux.processes[thread.process].stopped => "T (stopped)",
            Some(_) => "S (sleeping)",
            None => "R (running)",
        }
    }

    fn stat(&self, id: ThreadId) -> String {
        let thread = &self.linux.threads[id];
        let process = &self.linux.processes[thread.process];
        let (name, state) = (String::from_utf8_lossy(&thread.name), &self.state(id)[..1]);
        let family = format!("{} {} {}", process.parent, process.group, process.session);
        let times = format!("{} 0 {} 0", to_ticks(process.cpu_time), to_ticks(process.children_time));
        let (threads, bytes) =
            (self.linux.threads_of(thread.process).count(), mapped_bytes(&self.spaces[process.space]));
        let (started, rest) = (to_ticks(to_sim_time(START_UPTIME) + process.started), " 0".repeat(28));
        format!(
            "{id} ({name}) {state} {family} 0 -1 0 0 0 0 0 {times} 20 0 {threads} 0 {started} {bytes} {}{rest}\n",
            bytes / PAGE_SIZE
        )
    }

    fn status(&self, id: ThreadId) -> String {
        let thread = &self.linux.threads[id];
        let process = &self.linux.processes[thread.process];
        let size = format!("{:8} kB", mapped_bytes(&self.spaces[process.space]) / 1024);
        let lines = [
            ("Name", String::from_utf8_lossy(&thread.name).into_owned()),
            ("State", self.state(id).to_owned()),
            ("Tgid", thread.process.to_string()),
            ("Pid", id.to_string()),
            ("PPid", process.parent.to_string()),
            ("TracerPid", thread.tracer.map_or(0, |tracer| tracer.0).to_string()),
            ("Uid", format!("{0}\t{0}\t{0}\t{0}", getuid())),
            ("Gid", format!("{0}\t{0}\t{0}\t{0}", getgid())),
            ("VmPeak", size.clone()),
            ("VmSize", size.clone()),
            ("VmHWM", size.clone()),
            ("VmRSS", size),
            ("Threads", self.linux.threads_of(thread.process).count().to_string()),
            ("SigPnd", format!("{:016x}", thread.pending.set().0)),
            ("SigBlk", format!("{:016x}", thread.mask.0)),
            ("Cpus_allowed", sysfs::mask(self.linux.settings.cpus, |_| true)),
            ("Cpus_allowed_list", self.cpu_list()),
            ("Mems_allowed", 1.to_string()),
            ("Mems_allowed_list", 0.to_string()),
        ];
        lines.map(|(key, value)| format!("{key}:\t{value}\n")).concat()
    }

    fn cpuinfo(&self) -> String {
        let (cpus, mhz) = (self.linux.settings.cpus, self.linux.settings.clock.hertz() as f64 / 1e6);
        let (level, flags) = (self.linux.settings.level, self.linux.settings.level.linux_flags());
        let cores = self.linux.settings.cores;
        let describe = |cpu| {
            let core = cpu % cores;
            format!(
                "processor\t: {cpu}\nmodel name\t: m2s-rs {level}\ncpu MHz\t\t: {mhz:.3}\nphysical id\t: 0\n\
                 siblings\t: {cpus}\ncore id\t\t: {core}\ncpu cores\t: {cores}\nflags\t\t: {flags}\n\n"
            )
        };
        (0..cpus).map(describe).collect()
    }

    fn system_stat(&self) -> String {
        let busy = to_ticks(self.linux.now);
        let line = |name: String, ticks| format!("{name} {ticks} 0 0 0 0 0 0 0 0 0\n");
        let cpus: String = (0..self.linux.settings.cpus)
            .map(|cpu| line(format!("cpu{cpu}"), if cpu == 0 { busy } else { 0 }))
            .collect();
        format!("{}{cpus}btime {}\n", line("cpu ".into(), busy), (START_DATE - START_UPTIME).as_secs())
    }
}

fn is_number(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}

fn descriptor_info(Descriptor { file, close_on_exec }: &Descriptor) -> String {
    let position = file.host().and_then(|host| lseek(&host.file, 0, Whence::SeekCur).ok()).unwrap_or(0);
    let flags = file.flags.get().bits() | if *close_on_exec { libc::O_CLOEXEC } else { 0 };
    let process = if let Object::Process { id, .. } = file.object { format!("Pid:\t{id}\n") } else { String::new() };
    format!("pos:\t{position}\nflags:\t0{flags:o}\n{process}")
}

pub fn meminfo() -> String {
    let all = SYSTEM_MEMORY / 1024;
    let lines = [
        ("MemTotal:", all),
        ("MemFree:", all),
        ("MemAvailable:", all),
        ("Buffers:", 0),
        ("Cached:", 0),
        ("SwapTotal:", 0),
        ("SwapFree:", 0),
    ];
    lines.map(|(key, kilobytes)| format!("{key:16}{kilobytes:8} kB\n")).concat()
}

/// The regions of the CPU side.
fn host_regions(space: &AddressSpace) -> impl Iterator<Item = &Region> {
    space.regions().filter(|region| !matches!(region.purpose, Purpose::Window | Purpose::Device))
}

/// Stands for the resident size too, since the true one depends on the host.
fn mapped_bytes(space: &AddressSpace) -> u64 {
    host_regions(space).map(|region| region.range.end - region.range.start).sum()
}

/// The text of `/proc/PID/maps`.
pub fn maps(space: &AddressSpace) -> String {
    let mut lines = String::new();
    for Region { range, purpose } in host_regions(space) {
        for (Range { start, end }, granted) in space.protections(range.clone()) {
            let letters =
                [(Permissions::CPU_READ, 'r'), (Permissions::CPU_WRITE, 'w'), (Permissions::CPU_EXECUTE, 'x')];
            let access: String =
                letters.iter().map(|&(bit, letter)| if granted.contains(bit) { letter } else { '-' }).collect();
            let (sharing, offset, inode, name) = match purpose {
                Purpose::File(view) => {
                    let sharing = if view.sharing == Sharing::Private { 'p' } else { 's' };
                    (sharing, view.offset + (start - range.start), view.identity.inode, &*view.path)
                }
                Purpose::Heap => ('p', 0, 0, "[heap]"),
                Purpose::Stack => ('p', 0, 0, "[stack]"),
                Purpose::Kernel(name) => ('p', 0, 0, *name),
                _ => ('p', 0, 0, ""),
            };
            let head = format!("{start:08x}-{end:08x} {access}{sharing} {offset:08x} 00:00 {inode} ");
            let _ = if name.is_empty() { writeln!(lines, "{head}") } else { writeln!(lines, "{head:73}{name}") };
        }
    }
    if space.width() == Width::Bits64 {
        let head = format!("{VSYSCALL_PAGE:x}-{:x} --xp 00000000 00:00 0 ", VSYSCALL_PAGE + PAGE_SIZE);
        let _ = writeln!(lines, "{head:73}[vsyscall]");
    }
    lines
}
