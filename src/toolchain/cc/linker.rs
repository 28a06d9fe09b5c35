//! The last step of a build, on gcc's command line: choosing whose linker and libraries make the program.
//!
//! A program is static and made of the pinned toolchain alone wherever it can be. One that needs a library of the
//! system's, or has objects from another compiler, must have the C library that those were built for: the system's.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use goblin::elf::Elf;
use memchr::memmem;

use super::{Console, Message};
use crate::mem::Width;
use crate::toolchain::host::{HostCompiler, HostTool, PINNED_VERSION};
use crate::toolchain::libraries::Library;
use crate::toolchain::{Result, Toolchain, ToolchainError, guest_lib, tool};

const SYSTEM_LIBRARIES: [&str; 10] = [
    "/usr/lib/x86_64-linux-gnu",
    "/lib/x86_64-linux-gnu",
    "/usr/lib/i386-linux-gnu",
    "/usr/lib64",
    "/lib64",
    "/usr/lib32",
    "/lib32",
    "/usr/lib",
    "/lib",
    "/usr/local/lib",
];

/// How the names start of NVIDIA's libraries that `setup` does not offer.
const CLOSED_LIBRARIES: [&str; 9] =
    ["cudnn", "cupti", "cusolverMg", "cutensor", "nccl", "npp", "nvblas", "nvjpeg", "nvidia-ml"];

/// The programs that CMake, its FindCUDA and Meson build and start, to learn about the machine's GPU.
const GPU_PROBES: [&str; 3] = ["CMakeCUDACompilerABI", "detect_cuda_compute_capabilities", "sanitycheckcuda"];
/// CMake notes the folders of these programs' links, and may hand them to the system's g++, which must not get the pinned
/// C library.
const FOLDER_PROBES: [&str; 3] = ["CMakeCUDACompilerABI", "CMakeCXXCompilerABI", "CMakeCCompilerABI"];

bitflags::bitflags! {
    /// What in an object or library bears on the link.
    #[derive(Clone, Copy, Debug)]
    pub struct Contents: u8 {
        const SHARED = 1;
        /// Code from a gcc other than the pinned one.
        const FOREIGN = 2;
        const CALLS_DLOPEN = 4;
        const DEVICE_CODE = 8;
        const RELOCATABLE_DEVICE_CODE = 16;
        /// An entry point of its own, as assembly programs have.
        const DEFINES_START = 32;
    }
}

pub struct LinkFile {
    pub path: PathBuf,
    pub contents: Contents,
}

pub struct Link<'a> {
    toolchain: &'a Toolchain,
    words: Vec<OsString>,
    width: Width,
    /// The objects and libraries that are named, or found in folders that are named.
    pub files: Vec<LinkFile>,
    /// The `-l` names that neither those folders nor the pinned toolchain have.
    from_system: Vec<OsString>,
}

impl<'a> Link<'a> {
    pub fn new(toolchain: &'a Toolchain, words: Vec<OsString>) -> Self {
        Self::knowing(toolchain, words, &[])
    }

    /// The link with another command line. Files that both name are not read again.
    pub fn with_words(self, words: Vec<OsString>) -> Self {
        Self::knowing(self.toolchain, words, &self.files)
    }

    fn knowing(toolchain: &'a Toolchain, words: Vec<OsString>, known: &[LinkFile]) -> Self {
        let width = if words.iter().any(|word| word == "-m32") { Width::Bits32 } else { Width::Bits64 };
        let (mut folders, mut names, mut paths) = (Vec::new(), Vec::new(), Vec::new());
        let mut items = words.iter().flat_map(|word| items_of(word));
        while let Some(item) = items.next() {
            let mut value =
                |attached| if attached == b"" as &[u8] { items.next().unwrap_or_default() } else { attached };
            match item {
                b"-o" => _ = items.next(),
                [b'-', b'L', folder @ ..] => folders.push(PathBuf::from(OsStr::from_bytes(value(folder)))),
                [b'-', b'l', name @ ..] => names.push(OsStr::from_bytes(value(name))),
                [b'-', ..] => {}
                path => paths.push(PathBuf::from(OsStr::from_bytes(path))),
            }
        }
        folders.retain(|folder| !is_system_folder(folder));
        let (pinned, mut from_system) = (toolchain.host.library_folders(width), Vec::new());
        for name in names {
            match find_library(name, &folders) {
                Some(path) => paths.push(path),
                None if find_library(name, &pinned).is_some_and(|path| path.extension() == Some("a".as_ref())) => {}
                None => from_system.push(name.to_owned()),
            }
        }
        let known: BTreeMap<_, _> = known.iter().map(|file| (file.path.as_path(), file.contents)).collect();
        let contents_of = |path: &Path| known.get(path).copied().or_else(|| inspect(path));
        let files =
            paths.into_iter().filter_map(|path| Some(LinkFile { contents: contents_of(&path)?, path })).collect();
        Self { toolchain, files, from_system, width, words }
    }

    /// The system's libraries that the link would take, as far as they lie in the usual folders.
    pub fn system_libraries(&self) -> impl Iterator<Item = PathBuf> {
        self.from_system.iter().filter_map(|name| find_on_system(name))
    }

    fn has(&self, contents: Contents) -> bool {
        self.files.iter().any(|file| file.contents.intersects(contents))
    }

    fn can_be_static(&self) -> bool {
        let needs_loader =
            |item: &[u8]| [&b"-shared"[..], b"-pie", b"-Bdynamic"].contains(&item) || item.starts_with(b"-fsanitize=");
        // In a static program `dlopen` works only beside the very C library that it was built with.
        !self.has(Contents::SHARED | Contents::CALLS_DLOPEN)
            && !self.words.iter().flat_map(|word| items_of(word)).any(needs_loader)
    }

    fn has_object_named(&self, names: &[&str]) -> bool {
        self.files.iter().filter_map(|file| file.path.file_prefix()?.to_str()).any(|name| names.contains(&name))
    }

    /// Whether a build system will start the program natively. Nothing but names tells that. Autoconf's is one that a
    /// user might choose too, so its header must be in the working directory.
    fn is_gpu_probe(&self) -> bool {
        self.has_object_named(&GPU_PROBES) || self.has_object_named(&["conftest"]) && Path::new("confdefs.h").exists()
    }

    pub fn run(mut self, driver: HostTool, console: Console) -> Result<()> {
        if self.width == Width::Bits64 && self.is_gpu_probe() {
            self.words.insert(0, guest_lib::self_starter(self.toolchain)?.into());
        }
        let host = &self.toolchain.host;
        if self.can_be_static() && !self.has_object_named(&FOLDER_PROBES) {
            if host.root().is_some() && self.from_system.is_empty() && !self.has(Contents::FOREIGN) {
                return tool::run(self.command(host, driver).arg("-static").env_remove("LIBRARY_PATH"));
            }
            // Only the linker knows whether the system has static forms of all that is needed.
            if let Ok(printed) = tool::capture_all(self.with_system_libraries(driver).arg("-static")) {
                console(Message::Output(&printed.stdout));
                console(Message::Diagnostics(&printed.stderr));
                return Ok(());
            }
        }
        tool::run(&mut self.with_system_libraries(driver)).map_err(|error| self.explain(error))
    }

    fn with_system_libraries(&self, driver: HostTool) -> Command {
        let host = self.toolchain.host.for_dynamic_link(driver);
        let mut command = self.command(host, driver);
        if host.root().is_some() {
            // The system has no compiler. Its libraries may need more of the C library than the pinned one has, and
            // will find it when they run.
            let folders = host.library_folders(self.width).into_iter().chain(SYSTEM_LIBRARIES.map(PathBuf::from));
            command.args(folders.map(|folder| tool::attached("-L", folder))).arg("-Wl,--allow-shlib-undefined");
        }
        command
    }

    fn command(&self, host: &HostCompiler, driver: HostTool) -> Command {
        let mut command = host.command(driver);
        // gcc's command line may have sources too.
        command.args(host.header_flags());
        let mut words = self.words.iter().peekable();
        while let Some(word) = words.next() {
            // The system's folders would put its C library before the pinned one.
            let hides_libc =
                |folder: &[u8]| host.root().is_some() && is_system_folder(OsStr::from_bytes(folder).as_ref());
            match word.as_bytes().strip_prefix(b"-L") {
                Some(b"") if words.next_if(|folder| hides_libc(folder.as_bytes())).is_some() => {}
                Some(folder) if hides_libc(folder) => {}
                _ => _ = command.arg(word),
            }
        }
        command.args(self.has(Contents::DEFINES_START).then_some("-nostartfiles"));
        command.args((driver == HostTool::Gcc).then_some("-lm"));
        command
    }

    fn explain(&self, error: ToolchainError) -> ToolchainError {
        let ToolchainError::Failed { status, .. } = error else { return error };
        let missing = self.from_system.iter().filter(|name| find_on_system(name).is_none());
        let explained = missing.filter_map(|name| name.to_str()).find_map(|name| {
            if CLOSED_LIBRARIES.iter().any(|start| name.starts_with(start)) {
                return Some(ToolchainError::ClosedLibrary { name: name.into(), status });
            }
            let is_missing = self.toolchain.libraries.is_none() && Library::is_offered(name);
            is_missing.then(|| ToolchainError::MissingLibrary {
                needed_by: "the link".into(),
                name: name.into(),
                status,
            })
        });
        explained.unwrap_or(error)
    }
}

/// The arguments in one word of gcc's: several if it is `-Wl,a,b`.
fn items_of(word: &OsStr) -> Vec<&[u8]> {
    match word.as_bytes().strip_prefix(b"-Wl,") {
        Some(list) => list.split(|&byte| byte == b',').collect(),
        None => vec![word.as_bytes()],
    }
}

fn is_system_folder(folder: &Path) -> bool {
    SYSTEM_LIBRARIES.iter().any(|system| folder == Path::new(system))
}

fn find_on_system(name: &OsStr) -> Option<PathBuf> {
    find_library(name, &SYSTEM_LIBRARIES.map(PathBuf::from))
}

/// The file for `-lNAME`, the static one if a folder has both.
fn find_library(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    let files: Vec<OsString> = match name.as_bytes().strip_prefix(b":") {
        Some(file) => vec![OsStr::from_bytes(file).into()],
        None => [".a", ".so"].map(|kind| ["lib".as_ref(), name, kind.as_ref()].into_iter().collect()).into(),
    };
    folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file))).find(|path| path.is_file())
}

/// Whether a file is the result of a link already.
pub fn is_linked(path: &Path) -> bool {
    inspect(path).is_some_and(|contents| contents.contains(Contents::SHARED))
}

/// Looks into a file, if it is an object or a library. An archive is searched as a whole.
fn inspect(path: &Path) -> Option<Contents> {
    path.is_file().then_some(())?;
    if path.extension() == Some("so".as_ref()) {
        return Some(Contents::SHARED);
    }
    let bytes = fs::read(path).ok()?;
    let object = Elf::parse(&bytes).ok();
    if object.as_ref().is_some_and(|elf| !elf.is_object_file()) {
        return Some(Contents::SHARED);
    }
    if object.is_none() && !bytes.starts_with(b"!<") {
        return None;
    }
    let holds = |text: &str| memmem::find(&bytes, text.as_bytes()).is_some();
    let is_foreign = |start: usize| !bytes[start..].starts_with(PINNED_VERSION.as_bytes());
    let defines_start = |elf: &Elf| {
        elf.syms
            .iter()
            .any(|it| it.st_shndx != 0 && it.st_bind() != 0 && elf.strtab.get_at(it.st_name) == Some("_start"))
    };
    let mut contents = Contents::empty();
    contents.set(Contents::FOREIGN, memmem::find_iter(&bytes, "GCC: (").any(is_foreign));
    contents.set(Contents::CALLS_DLOPEN, holds("\0dlopen\0"));
    contents.set(Contents::RELOCATABLE_DEVICE_CODE, holds("__nv_relfatbin\0"));
    contents.set(Contents::DEVICE_CODE, holds(".nvFatBinSegment\0"));
    contents.set(Contents::DEFINES_START, object.as_ref().is_some_and(defines_start));
    Some(contents)
}
