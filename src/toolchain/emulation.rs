//! Running the x86 toolchain on a host that is not x86: each of its programs becomes a guest of `m2s-rs run`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use goblin::elf::header::{ELFMAG, EM_386, EM_X86_64};

use super::{Result, host, tool};

/// Names the m2s-rs that runs the toolchain, as a shell's words. Setting it turns emulation on even on an x86 host.
const EMULATOR: &str = "M2S_EMULATOR";
const SIMULATOR: &str = "m2s-rs";

/// Whether the host cannot run x86 programs itself, or is told not to.
pub fn is_needed() -> bool {
    !cfg!(target_arch = "x86_64") || std::env::var(EMULATOR).is_ok_and(|words| !words.trim().is_empty())
}

/// The words that go before an x86 program and its arguments.
pub fn prefix() -> Result<Vec<OsString>> {
    let mut simulator = tool::words_in_variable(EMULATOR)?;
    if simulator.is_empty() {
        // A user's program that links this library need not have our command line.
        let own = std::env::current_exe().ok().filter(|path| path.ends_with(SIMULATOR));
        simulator.push(own.or_else(|| tool::find(SIMULATOR)).ok_or_else(|| tool::missing(SIMULATOR))?.into());
    }
    let options = ["run", "--quiet", "--mode=functional", "--threads=1", "--"];
    Ok(simulator.into_iter().chain(options.map(OsString::from)).collect())
}

/// Whether `program` needs the emulator here.
pub fn applies_to(program: &Path) -> bool {
    is_needed() && (host::is_launcher(program) || is_x86_executable(program))
}

fn is_x86_executable(path: &Path) -> bool {
    let mut start = [0; 20];
    let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && start.starts_with(ELFMAG) && [EM_386, EM_X86_64].contains(&u16::from_le_bytes([start[18], start[19]]))
}

/// The command that runs `command` under the emulator, unless the host can run it.
pub fn wrap(command: &Command) -> Result<Option<Command>> {
    let Some(program) = locate(command).filter(|program| applies_to(program)) else { return Ok(None) };
    let words = prefix()?;
    let mut wrapped = Command::new(&words[0]);
    wrapped.args(&words[1..]).arg(program).args(command.get_args());
    // A guest's clock is simulated, so `__DATE__` and `__TIME__` need the host's.
    if let (None, Ok(now)) = (std::env::var_os("SOURCE_DATE_EPOCH"), SystemTime::UNIX_EPOCH.elapsed()) {
        wrapped.env("SOURCE_DATE_EPOCH", now.as_secs().to_string());
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        wrapped.current_dir(folder);
    }
    Ok(Some(wrapped))
}

/// The file of a toolchain's program. Those are named by a path, or found on a `PATH` that nvcc has set; any other
/// bare name is one of the host's own programs.
fn locate(command: &Command) -> Option<PathBuf> {
    let program = Path::new(command.get_program());
    if program.components().count() > 1 {
        return Some(program.into());
    }
    let (_, path) = command.get_envs().find(|(name, _)| *name == "PATH")?;
    std::env::split_paths(path?).map(|folder| folder.join(program)).find(|path| path.is_file())
}
