//! Turns an executable or a script into an address space that is ready to run.
//!
//! From the bottom up, the linear part of a space holds the program, its heap, the first thread's stack, and mappings in
//! the order made. Its top stays free for the GPU.

mod elf;
mod redirect;
mod stack;
pub mod vdso;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::resource::Resource;
use nix::sys::stat::Mode;
use nix::unistd::{AccessFlags, faccessat};

use self::elf::Executable;
use self::redirect::Redirects;
pub use self::stack::ARGUMENT_LIMIT;
use super::fs::{Namespace, OpenFile, Stream, Use, errno_of};
use super::limits::Limits;
use crate::confine::Rights;
use crate::mem::{
    AddressSpace, Allowance, FULL_SPAN, LOCAL_WINDOW, MapError, PAGE_SIZE, Permissions, Purpose, SHARED_WINDOW, Width,
    page_floor,
};
use crate::x86::{Cpu, Gpr};

/// Nothing is mapped below this, so that null pointers fault.
pub const LOWEST_ADDRESS: u64 = 0x1_0000;
/// How many scripts may name each other as interpreter, and the longest `#!` line, as in Linux.
const MAX_SCRIPTS: usize = 4;
const FIRST_LINE: usize = 256;
/// The bounds on the first thread's stack, whatever its resource limit says.
const MIN_STACK: u64 = 128 << 10;
const MAX_STACK: u64 = 1 << 30;
/// So much of a larger stack is mapped at the start. The rest follows as it is touched, in steps.
const FIRST_STACK: u64 = 8 << 20;
const STACK_STEP: u64 = 256 << 10;
/// What `ulimit -v` must leave for a program to start: its stack, its libraries and its first use of the card.
const LEAST_MEMORY: u64 = 40 << 20;
/// The free addresses below the stack, which catch its overflow.
pub const STACK_GUARD: u64 = 1 << 20;
/// The dynamic loader goes just above the stack, and needs less than this.
const INTERPRETER_ROOM: u64 = 4 << 20;
/// Where a space has other addresses, so many linear ones are left to the GPU.
const CARD_ROOM: u64 = 32 << 30;

/// What `execve` is given.
#[derive(Clone)]
pub struct Command {
    pub path: PathBuf,
    /// These start with the program's name.
    pub arguments: Vec<OsString>,
    pub environment: Vec<OsString>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{}", .0.desc().to_lowercase())]
    Open(Errno),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("{0}")]
    Format(String),
    #[error("its interpreter {}: {source}{hint}", path.display())]
    Interpreter { path: PathBuf, source: Box<LoadError>, hint: &'static str },
    #[error("it does not fit in {} MiB of guest addresses; raise cpu.address_bits", .0 >> 20)]
    TooLarge(u64),
    #[error("cannot reserve its memory: {0}")]
    Reserve(io::Error),
    #[error("{0}")]
    Unsupported(String),
}

impl LoadError {
    /// What `execve` returns.
    pub fn errno(&self) -> Errno {
        match self {
            Self::Open(errno) => *errno,
            Self::Forbidden(_) => Errno::EACCES,
            Self::Format(_) => Errno::ENOEXEC,
            Self::Interpreter { source, .. } => source.errno(),
            Self::TooLarge(_) | Self::Reserve(_) => Errno::ENOMEM,
            Self::Unsupported(_) => Errno::ELIBBAD,
        }
    }

    fn of_mapping(error: MapError, span: u64) -> Self {
        match error {
            MapError::Exhausted | MapError::OverLimit(_) => Self::Reserve(error.into()),
            _ => Self::TooLarge(span),
        }
    }

    fn of_interpreter(self, path: &Path, hint: &'static str) -> Self {
        let hint = if self.errno() == Errno::ENOENT { hint } else { "" };
        Self::Interpreter { path: path.into(), source: Box::new(self), hint }
    }
}

impl From<io::Error> for LoadError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::OutOfMemory { Self::Reserve(error) } else { Self::Open(errno_of(error)) }
    }
}

/// Where the parts of a running program are.
#[derive(Clone, Default)]
pub struct Layout {
    pub executable: PathBuf,
    /// The dynamic loader, if there is one.
    pub interpreter: Range<u64>,
    pub vdso: u64,
    /// The end is the program break, which need not be on a page boundary.
    pub heap: Range<u64>,
    pub stack: Range<u64>,
    /// The strings and the auxiliary vector on the stack.
    pub arguments: Range<u64>,
    pub environment: Range<u64>,
    pub auxiliary: Range<u64>,
    pub redirects: Redirects,
    /// Whether the program is built with a sanitizer, and so needs all of Linux's addresses.
    pub is_sanitized: bool,
}

impl Layout {
    /// The lowest free place for `len` bytes with `room` free bytes after them: above the stack if possible.
    pub fn place(&self, space: &AddressSpace, len: u64, room: u64) -> Option<u64> {
        let (linear, below) = (space.linear(), LOWEST_ADDRESS..self.stack.start - STACK_GUARD);
        let (end, elsewhere) = match linear {
            _ if linear == (0..space.span()) => (linear.end, below),
            Range { start: 0, end } => (end - CARD_ROOM, end..space.span()),
            Range { start, end } => (end - CARD_ROOM, LOWEST_ADDRESS..start),
        };
        let above = space.find_lowest_free(self.stack.end..end, len.saturating_add(room));
        above.or_else(|| space.find_free(elsewhere, len, PAGE_SIZE))
    }

    /// Extends the stack down to `address`, if its `limit` reaches that far and there is room.
    pub fn grow_stack(&mut self, space: &mut AddressSpace, address: u64, limit: u64) -> bool {
        let lowest = self.stack.end.saturating_sub(page_floor(limit.min(MAX_STACK)));
        let more = (address - address % STACK_STEP).max(lowest)..self.stack.start;
        let has_grown = more.contains(&address)
            && space.regions_in(more.start.saturating_sub(STACK_GUARD)..more.end).next().is_none()
            && space.map(more.clone(), space.permissions(more.end) & Permissions::CPU_ALL, Purpose::Stack).is_ok();
        if has_grown {
            self.stack.start = more.start;
        }
        has_grown
    }

    /// The library that the dynamic loader must load before all others.
    pub fn preload(&self) -> Option<&'static str> {
        self.redirects.preload()
    }
}

pub struct Loaded {
    pub space: AddressSpace,
    pub layout: Layout,
    pub cpu: Cpu,
    /// The name of the first thread.
    pub name: Vec<u8>,
    random_address: u64,
}

impl Loaded {
    /// The bytes that `AT_RANDOM` points to, for the caller to fill.
    pub fn random_bytes(&mut self) -> &mut [u8] {
        self.space.lend_mut(self.random_address, stack::RANDOM_BYTES, Permissions::MAPPED).unwrap_or_default()
    }
}

pub fn load(
    namespace: &Namespace,
    directory: &Rc<OpenFile>,
    mut command: Command,
    limits: &Limits,
) -> Result<Loaded, LoadError> {
    let program = find_executable(namespace, directory, &command.path, &mut command.arguments, MAX_SCRIPTS)?;
    let interpreter = program.interpreter()?.map(|path| {
        let found = open(namespace, directory, &path).and_then(|(file, name)| Executable::parse(file, name));
        found.map_err(|error| error.of_interpreter(&path, "; install it, or name its root with --sysroot"))
    });
    let interpreter = interpreter.transpose()?;
    if interpreter.as_ref().is_some_and(|interpreter| interpreter.width != program.width) {
        return Err(LoadError::Format("it and its interpreter differ in width".into()));
    }

    Allowance::require(LEAST_MEMORY).map_err(|shortage| LoadError::Reserve(MapError::from(shortage).into()))?;
    let (span, files) = (namespace.linux.settings.span, &namespace.linux.mapped_files);
    let is_sanitized = program.width == Width::Bits64 && has_sanitizer(&program, &command);
    let space = if is_sanitized && span == FULL_SPAN {
        AddressSpace::linear_at_top()
    } else {
        AddressSpace::new(program.width, span)
    };
    let mut space = space.map_err(LoadError::Reserve)?;
    let (origin, span) = (space.linear().start, space.linear().end - space.linear().start);
    // Where there is room, pointers of an x86-64 program do not fit in 32 bits, as on Linux.
    let base = origin + if program.width == Width::Bits64 && span >= 1 << 35 { 1 << 32 } else { 0x40_0000 };
    let image = program.map(&mut space, base, files)?;
    let heap_room = if span >= 1 << 32 { page_floor(span / 16) } else { 16 << 20 };
    let stack_size = page_floor(limits.soft(Resource::RLIMIT_STACK).min(span / 8).clamp(MIN_STACK, MAX_STACK));
    // A program with fixed addresses may lie outside the linear part.
    let mut bottom =
        if space.linear().contains(&image.range.start) { image.range.end } else { base } + heap_room + STACK_GUARD;
    if bottom < LOCAL_WINDOW.end && bottom + stack_size + INTERPRETER_ROOM > SHARED_WINDOW.start {
        bottom = LOCAL_WINDOW.end + STACK_GUARD;
    }
    let mut layout = Layout {
        executable: namespace.executable_name(&program.path),
        heap: image.range.end..image.range.end,
        stack: bottom + stack_size.saturating_sub(FIRST_STACK)..bottom + stack_size,
        redirects: Redirects::find(&program, image.bias, interpreter.is_some())?,
        is_sanitized,
        ..Layout::default()
    };
    space
        .map(layout.stack.clone(), program.stack_permissions(), Purpose::Stack)
        .map_err(|error| LoadError::of_mapping(error, span))?;

    let mut cpu = Cpu::new(program.width, namespace.linux.settings.level);
    cpu.rip = image.entry;
    if let Some(interpreter) = &interpreter {
        let mapped = interpreter.map(&mut space, layout.stack.end, files)?;
        (cpu.rip, layout.interpreter) = (mapped.entry, mapped.range);
    }
    layout.vdso = map_vdso(&mut space, &layout).map_err(|error| LoadError::of_mapping(error, span))?;
    let (stack_pointer, random_address) = stack::fill(&mut space, &mut layout, &command, &image, cpu.level())?;
    cpu.set(Gpr::Rsp, stack_pointer);
    let name = command.path.file_name().unwrap_or_default().as_bytes().iter().copied().take(15).collect();
    Ok(Loaded { space, layout, cpu, name, random_address })
}

fn map_vdso(space: &mut AddressSpace, layout: &Layout) -> Result<u64, MapError> {
    let start = layout.place(space, PAGE_SIZE, 0).ok_or(MapError::OutOfRange)?;
    space.map(start..start + PAGE_SIZE, Permissions::for_cpu(true, false, true), Purpose::Kernel("[vdso]"))?;
    space.write(start, &vdso::image(space.width()), Permissions::MAPPED).map_err(|_| MapError::Exhausted)?;
    Ok(start)
}

/// AddressSanitizer takes nearly all addresses below 2^44 for itself, and gives up if anything is mapped there. Other
/// programs are kept low, where compiled code checks their accesses fastest.
fn has_sanitizer(program: &Executable, command: &Command) -> bool {
    let mut preloads = command.environment.iter().filter_map(|item| item.to_str()?.strip_prefix("LD_PRELOAD="));
    program.has_early_initializers() || preloads.any(|libraries| libraries.contains("asan"))
}

/// Follows `#!` lines to an ELF file, putting each interpreter before the arguments.
fn find_executable(
    namespace: &Namespace,
    directory: &Rc<OpenFile>,
    path: &Path,
    arguments: &mut Vec<OsString>,
    scripts_left: usize,
) -> Result<Executable, LoadError> {
    let (file, real_path) = open(namespace, directory, path)?;
    let mut start = [0; FIRST_LINE];
    let len = file.read_at(&mut start, 0)?;
    let Some(line) = start[..len].strip_prefix(b"#!") else { return Executable::parse(file, real_path) };
    let line = line.split(|&byte| byte == b'\n' || byte == 0).next().unwrap_or_default();
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let line = &line[line.iter().take_while(|byte| is_blank(byte)).count()..];
    let mut words = line.splitn(2, is_blank);
    let interpreter = words.next().filter(|word| !word.is_empty());
    let interpreter = interpreter.ok_or_else(|| LoadError::Format("its #! line names no interpreter".into()))?;
    let option = words.next().map(<[u8]>::trim_ascii).filter(|word| !word.is_empty());
    let front = std::iter::once(interpreter).chain(option).map(|word| OsStr::from_bytes(word).to_owned());
    arguments.splice(..arguments.len().min(1), front.chain([path.into()]));
    let hint = if interpreter.ends_with(b"\r") { "; the script has CRLF line ends" } else { "" };
    let (interpreter, scripts_left) = (Path::new(OsStr::from_bytes(interpreter)), scripts_left.checked_sub(1));
    find_executable(namespace, directory, interpreter, arguments, scripts_left.ok_or(LoadError::Open(Errno::ELOOP))?)
        .map_err(|error| error.of_interpreter(interpreter, hint))
}

/// Opens a file that the user may run, and returns it with its absolute path.
fn open(namespace: &Namespace, directory: &Rc<OpenFile>, path: &Path) -> Result<(File, PathBuf), LoadError> {
    let node = namespace.resolve(directory, path, true, Use::Read).map_err(LoadError::Open)?;
    match node.status(path, true).map_err(LoadError::Open)?.kind() {
        libc::S_IFREG => {}
        libc::S_IFDIR => return Err(LoadError::Forbidden("it is a directory")),
        _ => return Err(LoadError::Forbidden("it is not a regular file")),
    }
    let forbidden = |_| LoadError::Forbidden("permission denied: it is not marked executable");
    let host = node.on_host(Rights::Read).map_err(forbidden)?;
    faccessat(host.directory(), &host.path, AccessFlags::X_OK, AtFlags::empty()).map_err(forbidden)?;
    let opened = openat(host.directory(), &host.path, OFlag::O_CLOEXEC, Mode::empty())
        .and_then(|fd| OpenFile::from_host(fd, Stream::Storage, Some(OFlag::O_RDONLY)))
        .map_err(LoadError::Open)?;
    let file = opened.host_file().map_err(LoadError::Open)?.try_clone()?;
    Ok((file, opened.path().unwrap_or_else(|_| path.into())))
}
