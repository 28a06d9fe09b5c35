//! What a confined program needs of the toolchain, and building an untrusted source.

use std::ffi::OsString;
use std::path::Path;

use super::cache::{CACHE_VARIABLE, SCRATCH_VARIABLE};
use super::{Result, Toolchain, at, guest_lib, tool};
use crate::confine::{End, Environment, Quotas, Rules, Supervised, SupervisorError};
use crate::files::private_folders;
use crate::mem::Width;

/// The user's variables that choose the compilers.
const CHOICES: [&str; 5] = ["PATH", "M2S_CUDA_HOME", "M2S_EMULATOR", "CUDA_HOME", "CUDA_PATH"];
/// The parts of a CUDA toolkit besides the usual folders of programs.
const TOOLKIT_FOLDERS: [&str; 2] = ["nvvm", "targets"];

impl Toolchain {
    /// Allows reading the compilers and the libraries. The cache's copies of users' own code stay hidden.
    pub fn allow_reading(&self, rules: &mut Rules) {
        let compiler = self.find_compiler().ok().flatten();
        let homes = super::compiler::chosen_home().into_iter().chain(compiler.map(|it| it.home().to_owned()));
        let homes = Vec::from_iter(homes);
        let parts = homes.iter().flat_map(|home| TOOLKIT_FOLDERS.map(|name| home.join(name)));
        let roots = self.host.root().map(Path::to_owned).into_iter().chain(self.libraries.clone());
        self.cache.shared_entries().chain(roots).chain(parts).for_each(|path| _ = rules.allow_reading(&path));
        rules.allow_programs_in(homes);
    }

    /// Builds what most programs are linked with, so that confined builds need not each make it for themselves.
    pub fn prepare_for_confined_builds(&self) -> Result<()> {
        guest_lib::static_libraries(self, Width::Bits64).and_then(|_| guest_lib::self_starter(self)).map(drop)
    }
}

/// The variables that make this process, or one that it starts, keep its temporary files and its new entries of the
/// cache in `scratch`.
pub fn scratch_variables(scratch: &Path) -> [(&'static str, &Path); 2] {
    [("TMPDIR", scratch), (SCRATCH_VARIABLE, scratch)]
}

/// A native command that may use the toolchain, and that keeps its temporary files in its confined folder.
pub struct ConfinedCommand {
    pub words: Vec<OsString>,
    pub rules: Rules,
    /// Items for [`Environment::add`].
    pub variables: Vec<OsString>,
    pub quotas: Quotas,
    pub time: Option<std::time::Duration>,
}

impl ConfinedCommand {
    /// Runs it to its end. `interrupted` tells of a signal that asks to stop.
    pub fn run(
        mut self,
        interrupted: &dyn Fn() -> Option<nix::sys::signal::Signal>,
    ) -> std::result::Result<End, SupervisorError> {
        let folder = self.rules.folder().to_owned();
        let scratch = private_folders().prefix(".tmp-").tempdir_in(&folder)?;
        let mut environment = Environment::default();
        // NVIDIA's tools cannot take every name, so an odd one is reached through a link.
        let alias = (!tool::is_plain(scratch.path())).then(|| plain_link_to(scratch.path())).transpose();
        let alias = alias.map_err(std::io::Error::other)?;
        let temporary = alias.as_ref().map_or_else(|| scratch.path().to_owned(), |alias| alias.path().join(LINK));
        self.rules.allow_reading(&temporary)?;
        environment.set("HOME", folder);
        scratch_variables(&temporary).into_iter().for_each(|(name, value)| environment.set(name, value));
        CHOICES.iter().for_each(|name| environment.add(name));
        if let Ok(toolchain) = Toolchain::open() {
            toolchain.allow_reading(&mut self.rules);
            environment.set(CACHE_VARIABLE, toolchain.cache.root());
        }
        self.variables.iter().for_each(|item| environment.add(item));
        for program in tool::find(&self.words[0]).into_iter().chain(std::env::current_exe()) {
            _ = self.rules.allow_reading(&program);
        }
        let Self { words, rules, quotas, time, .. } = &self;
        Supervised { words, rules, environment: &environment, quotas: *quotas, time: *time }.run(interrupted)
    }
}

const LINK: &str = "tmp";

/// A temporary folder in which [`LINK`] leads to `target`.
fn plain_link_to(target: &Path) -> Result<tempfile::TempDir> {
    let folder = tool::scratch()?;
    std::os::unix::fs::symlink(target, folder.path().join(LINK)).map_err(at(folder.path())).map(|()| folder)
}
