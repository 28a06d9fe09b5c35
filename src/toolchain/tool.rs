//! Finding and running other programs, with errors that say what to install.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::{Result, ToolchainError, at, emulation, host};
use crate::files;
use crate::mem::Width;

/// A file that marks a folder of our own wrappers for gcc.
pub const WRAPPERS_MARK: &str = ".m2s-rs-wrappers";

/// Runs a command whose output is for the user.
pub fn run(command: &mut Command) -> Result<()> {
    let status = start(command, Command::status)?;
    if status.success() {
        Ok(())
    } else {
        Err(ToolchainError::Failed { tool: name(command), status, output: String::new() })
    }
}

/// Runs a command and returns its standard output. What it printed is shown only if it fails.
pub fn capture(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&capture_all(command)?.stdout).into_owned())
}

/// The same, for both streams as they are.
pub fn capture_all(command: &mut Command) -> Result<Output> {
    let output = start(command, |command| command.stdin(Stdio::null()).output())?;
    if output.status.success() {
        return Ok(output);
    }
    let printed = format!(":\n{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    Err(ToolchainError::Failed { tool: name(command), status: output.status, output: printed.trim_end().to_owned() })
}

/// Starts a command with `how`, under the emulator if it needs that.
fn start<T>(command: &mut Command, how: impl FnOnce(&mut Command) -> io::Result<T>) -> Result<T> {
    let mut emulated = emulation::wrap(command)?;
    let command = emulated.as_mut().unwrap_or(command);
    how(command).map_err(|error| not_started(command, error))
}

/// Does `work` for each of `items`, on all cores.
pub fn on_all_cores<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let worker = || std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).try_for_each(&work);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..cores.min(items.len())).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// Words as a shell must be given them, so that each stays one word of text.
pub fn shell_line<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> Vec<u8> {
    let quote = |word: W| shlex::bytes::try_quote(word.as_ref().as_bytes()).unwrap_or_default().into_owned();
    words.into_iter().map(quote).collect::<Vec<_>>().join(&b' ')
}

/// The words of a file of options, which are quoted as for a shell.
pub fn words_in_file(path: &Path) -> Result<Vec<OsString>> {
    let text = files::read_at_most(path, files::MAX_TEXT_MIB).map_err(at(path))?;
    // File names need not be UTF-8, so the bytes are not decoded.
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let text: Vec<u8> = text.iter().copied().filter(|&byte| byte != b'\r').collect();
    let words =
        shlex::bytes::split(&text).ok_or_else(|| at(path)(io::Error::other("a quotation mark is not closed")))?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

/// The same for a variable of the environment. One that is not set has none.
pub fn words_in_variable(name: &str) -> Result<Vec<OsString>> {
    let words = shlex::bytes::split(std::env::var_os(name).unwrap_or_default().as_bytes());
    let words =
        words.ok_or_else(|| ToolchainError::Usage(format!("{name} has a quotation mark that is not closed")))?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

/// `libx.so` for `libx.so.1.2`.
pub fn without_version(library: &str) -> &str {
    library.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

/// An option with its value attached, as in `-Ifolder`.
pub fn attached(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

/// A private temporary folder whose path is safe to give to NVIDIA's tools, which split names at commas and hand them to a shell.
pub fn scratch() -> Result<TempDir> {
    let parent = std::env::temp_dir();
    let parent = if parent.is_absolute() && is_plain(&parent) { parent } else { "/tmp".into() };
    files::private_folders().prefix("m2s-rs-").tempdir_in(&parent).map_err(at(&parent))
}

/// Whether a word means the same to every shell and tool.
pub fn is_plain(word: impl AsRef<OsStr>) -> bool {
    word.as_ref().as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=./:".contains(byte))
}

/// The folders of `PATH`, in order, but for those whose gcc is a script that leads back here.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| !folder.join(WRAPPERS_MARK).exists()).collect()
}

/// The program that a shell would run for `name`.
pub fn find(name: impl AsRef<Path>) -> Option<PathBuf> {
    let is_path = name.as_ref().as_os_str().as_bytes().contains(&b'/');
    let folders = if is_path { vec![PathBuf::new()] } else { search_path() };
    folders.into_iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
}

/// The entries of `folder` whose names start with `prefix`, sorted.
pub fn entries_named(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|e| e.path()).collect();
    paths.sort();
    paths
}

/// The error for a tool that is not installed.
pub fn missing(tool: &str) -> ToolchainError {
    let remedy = match tool {
        "gcc" | "g++" | "ar" => "run `m2s-rs setup`, or install the system's compilers",
        _ if tool.starts_with(host::CROSS_PREFIX) => "this host is not x86, so run `m2s-rs setup` first",
        "clang++" => "install clang 16 or later (Debian and Ubuntu: apt install clang)",
        _ => "install it, or add its folder to PATH",
    };
    ToolchainError::MissingTool { tool: tool.to_owned(), remedy }
}

fn name(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn not_started(command: &Command, source: io::Error) -> ToolchainError {
    match source.kind() {
        ErrorKind::NotFound => missing(&name(command)),
        _ => ToolchainError::Io { path: command.get_program().into(), source },
    }
}

/// The flag that selects a pointer size, in gcc, clang, nvcc and ptxas alike.
pub fn width_flag(width: Width) -> &'static str {
    match width {
        Width::Bits32 => "-m32",
        Width::Bits64 => "-m64",
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_of_options_may_have_been_saved_on_windows() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}-O2\r\n'a b.cu'\r\n").unwrap();
        assert_eq!(super::words_in_file(file.path()).unwrap(), ["-O2", "a b.cu"]);
    }
}
