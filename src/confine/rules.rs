//! What a confined program may do at each path of the host.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

/// The system's programs with their libraries and data. `/usr/src` is left out, since containers keep users' work there.
const PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];
const PROGRAM_FOLDERS: [&str; 9] = ["bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec", "include", "share"];
/// What the dynamic loader and the C library read besides.
const SYSTEM_FILES: [&str; 12] = [
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/dev/random",
    "/dev/urandom",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/sys/vm/overcommit_memory",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm/transparent_hugepage",
];
/// Devices that keep nothing of what is written to them.
const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// What lies on the way to a process's own descriptors and shared memory.
const OWN_PLACES: [&str; 5] = ["/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/shm"];
/// The most symbolic links in one path, as in Linux.
const MAX_LINKS: u32 = 40;

/// What may be done with a file or a folder. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rights {
    /// Not even to learn whether it exists.
    None,
    /// To pass through it, and to ask for its status.
    Look,
    /// To read, list or execute it.
    Read,
    /// To open it for writing.
    Write,
    /// To make, remove, rename or link it, to change its status, or to connect to it.
    Own,
}

/// All paths here are absolute, and no name in them but the last is a link.
#[derive(Clone, Debug)]
pub struct Rules {
    folder: PathBuf,
    /// The rights outside the folder, each for all that lies under its path.
    grants: BTreeMap<PathBuf, Rights>,
    /// The folders and links that lead to those, and to the folder.
    ways: BTreeSet<PathBuf>,
    /// The paths that were allowed, as they were given.
    named: Vec<PathBuf>,
    /// The simulator's own files, wherever they are, with the most that may be done to them.
    reserved: BTreeMap<PathBuf, Rights>,
}

/// Where a path leads, and what it passes.
#[derive(Default)]
struct Trail {
    end: PathBuf,
    passed: Vec<PathBuf>,
    links: Vec<PathBuf>,
}

impl Rules {
    /// Everything in `folder`, and reading the system's programs.
    pub fn new(folder: &Path) -> io::Result<Self> {
        if !folder.metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let Trail { end, passed, .. } = Trail::of(folder)?;
        let here = std::env::current_dir().unwrap_or_default();
        let own_places = OWN_PLACES.iter().map(Path::new).chain([&*here]).flat_map(Path::ancestors);
        let ways = own_places.map(Path::to_owned).chain(passed).collect();
        let mut rules =
            Self { folder: end, grants: BTreeMap::new(), ways, named: Vec::new(), reserved: BTreeMap::new() };
        rules.allow_programs_in(PREFIXES);
        SYSTEM_FILES.iter().for_each(|path| _ = rules.allow_reading(path.as_ref()));
        SINKS.iter().for_each(|path| _ = rules.grant(path.as_ref(), Rights::Write));
        Ok(rules)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Allows reading `path` and all that is under it.
    pub fn allow_reading(&mut self, path: &Path) -> io::Result<()> {
        self.grant(path, Rights::Read)
    }

    /// Allows reading `bin`, `lib`, `include` and the like under each prefix.
    pub fn allow_programs_in(&mut self, prefixes: impl IntoIterator<Item = impl AsRef<Path>>) {
        for prefix in prefixes {
            PROGRAM_FOLDERS.iter().for_each(|name| _ = self.allow_reading(&prefix.as_ref().join(name)));
        }
    }

    /// Allows no more than `most` at `path`, which need not exist yet, and keeps the folders above it in their places.
    pub fn reserve(&mut self, path: &Path, most: Rights) -> io::Result<()> {
        let trail = Trail::of(path)?;
        if let Some(link) = self.untrusted_link(&trail) {
            return Err(io::Error::other(format!("{} is a link in the confined folder", link.display())));
        }
        if !SINKS.iter().any(|sink| trail.end == Path::new(sink)) {
            self.reserved.insert(trail.end, most);
        }
        Ok(())
    }

    /// What may be done at `path`, which is absolute and in which only the last name can be a link.
    pub fn rights(&self, path: &Path) -> Rights {
        let granted = if !path.starts_with(&self.folder) {
            let inherited = path.ancestors().filter_map(|above| self.grants.get(above)).max();
            inherited.copied().unwrap_or(if self.ways.contains(path) { Rights::Look } else { Rights::None })
        } else if path == self.folder || self.reserved.keys().any(|reserved| reserved.starts_with(path)) {
            Rights::Write
        } else {
            Rights::Own
        };
        let ceilings = self.reserved.iter().filter(|(reserved, _)| path.starts_with(reserved));
        ceilings.map(|(_, &most)| most).fold(granted, Rights::min)
    }

    /// What is allowed outside the folder.
    pub(super) fn grants(&self) -> impl Iterator<Item = (&Path, Rights)> {
        self.grants.iter().map(|(path, &rights)| (path.as_path(), rights))
    }

    /// The same, under the names that it was given.
    pub(super) fn named(&self) -> &[PathBuf] {
        &self.named
    }

    fn grant(&mut self, path: &Path, rights: Rights) -> io::Result<()> {
        path.metadata()?;
        let trail = Trail::of(path)?;
        if self.untrusted_link(&trail).is_none() {
            self.ways.extend(trail.passed);
            self.named.push(path.into());
            self.grants.entry(trail.end).and_modify(|old| *old = rights.max(*old)).or_insert(rights);
        }
        Ok(())
    }

    /// A link that an earlier program in the folder may have made, and that so must decide nothing.
    fn untrusted_link<'a>(&self, trail: &'a Trail) -> Option<&'a PathBuf> {
        trail.links.iter().find(|link| link.starts_with(&self.folder))
    }
}

impl Trail {
    fn of(path: &Path) -> io::Result<Self> {
        let mut trail = Self::default();
        trail.follow(&std::path::absolute(path)?)?;
        Ok(trail)
    }

    fn follow(&mut self, path: &Path) -> io::Result<()> {
        for name in path.components() {
            match name {
                Component::CurDir => continue,
                Component::ParentDir => _ = self.end.pop(),
                name => self.end.push(name),
            }
            self.passed.push(self.end.clone());
            if let Ok(target) = self.end.read_link() {
                self.links.push(self.end.clone());
                if self.links.len() > MAX_LINKS as usize {
                    return Err(nix::errno::Errno::ELOOP.into());
                }
                self.end.pop();
                self.follow(&target)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn rights_follow_the_users_links_but_none_in_the_folder() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        ["work/out", "data", "secret"].iter().for_each(|name| fs::create_dir_all(top.join(name)).unwrap());
        symlink("data", top.join("alias")).unwrap();
        symlink("../secret", top.join("work/planted")).unwrap();
        let mut rules = Rules::new(&top.join("work")).unwrap();
        rules.allow_reading(&top.join("alias")).unwrap();
        rules.allow_reading(&top.join("work/planted")).unwrap();
        rules.reserve(&top.join("work/out/s.json"), Rights::Look).unwrap();
        assert!(rules.reserve(&top.join("work/planted/s.json"), Rights::Look).is_err());
        assert!(rules.allow_reading(&top.join("missing")).is_err());
        let expected = [
            ("", Rights::Look),
            ("alias", Rights::Look),
            ("data/file", Rights::Read),
            ("secret", Rights::None),
            ("work", Rights::Write),
            ("work-too", Rights::None),
            ("work/new", Rights::Own),
            ("work/out", Rights::Write),
            ("work/out/s.json", Rights::Look),
            ("work/out/other", Rights::Own),
        ];
        for (name, rights) in expected {
            assert_eq!(rules.rights(&top.join(name)), rights, "{name}");
        }
    }
}
