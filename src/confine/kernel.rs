//! The host kernel's part: Landlock for files, ports and signals, and a filter of system calls for the rest.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, RestrictSelfAttr,
    Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use seccompiler::BpfProgram;

use super::filter::{self, Gaps};
use super::{Rights, Rules};

/// The newest Landlock that is known here. An older kernel enforces as much of it as it can.
const NEWEST: ABI = ABI::V10;
/// What the simulator reads about itself. `environ` must not be among these, since a line table can name any file.
const OWN_STATUS: [&str; 3] = ["/proc/self/pagemap", "/proc/self/statm", "/proc/self/status"];

/// Whom a restriction is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// This process, which holds its guests to the same rules.
    Simulator,
    /// A native program, which nothing else holds back.
    Command,
}

/// Rules in the kernel's terms, ready to take effect.
pub struct Restriction {
    ruleset: RulesetCreated,
    filters: Vec<BpfProgram>,
    own_status: Vec<PathFd>,
}

/// Whether the kernel has Landlock, and has it turned on.
pub fn has_landlock() -> bool {
    supports(|ruleset| ruleset.handle_access(AccessFs::from_all(ABI::V1)))
}

fn supports(feature: impl FnOnce(Ruleset) -> Result<Ruleset, RulesetError>) -> bool {
    feature(Ruleset::default().set_compatibility(CompatLevel::HardRequirement)).is_ok()
}

impl Restriction {
    /// The kernel must [have Landlock](has_landlock).
    pub fn new(rules: &Rules, subject: Subject) -> io::Result<Self> {
        let own_status: Vec<_> =
            OWN_STATUS.iter().filter(|_| subject == Subject::Simulator).flat_map(PathFd::new).collect();
        let gaps = Gaps {
            signals: !supports(|ruleset| ruleset.scope(Scope::Signal)),
            local_sockets: !supports(|ruleset| ruleset.handle_access(AccessFs::ResolveUnix)),
        };
        let ruleset = ruleset(rules, &own_status).map_err(io::Error::other)?;
        Ok(Self { ruleset, filters: filter::programs(subject, gaps).map_err(io::Error::other)?, own_status })
    }

    /// Restricts this process for good, with all that it starts. Before Linux 7.0 it must have only one thread.
    pub fn enforce(self) -> io::Result<()> {
        self.ruleset.all_threads(true).and_then(RulesetCreated::restrict_self).map_err(io::Error::other)?;
        // A file in /proc is made anew once nobody holds it, and then no longer matches its rule.
        std::mem::forget(self.own_status);
        self.filters.iter().try_for_each(|it| seccompiler::apply_filter_all_threads(it)).map_err(io::Error::other)
    }
}

fn ruleset(rules: &Rules, own_status: &[PathFd]) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .handle_access(AccessNet::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?;
    for (path, rights) in rules.grants().chain([(rules.folder(), Rights::Own)]) {
        // What has vanished needs no rule.
        if let Ok(file) = PathFd::new(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(file, access(path, rights)))?;
        }
    }
    own_status.iter().try_fold(ruleset, |ruleset, file| ruleset.add_rule(PathBeneath::new(file, AccessFs::ReadFile)))
}

fn access(path: &Path, rights: Rights) -> BitFlags<AccessFs> {
    let wanted = match rights {
        Rights::None | Rights::Look | Rights::Read => AccessFs::from_read(NEWEST),
        Rights::Write => AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate,
        Rights::Own => AccessFs::from_all(NEWEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev),
    };
    if path.is_dir() { wanted } else { wanted & AccessFs::from_file(NEWEST) }
}
