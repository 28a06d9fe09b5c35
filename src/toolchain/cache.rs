//! The user's cache. What is in it gets executed, so no other user may be able to write there.

use std::env::var_os;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::tool::entries_named;
use super::{Result, ToolchainError, at};

/// The mode of the cache and of each entry, whatever the umask.
const PRIVATE: u32 = 0o700;
const GROUP_WRITE: u32 = 0o020;
const OTHER_WRITE: u32 = 0o002;
const STICKY: u32 = 0o1000;
/// The time of every installed file, since line tables record the times of headers. To make, 0 would mean "missing".
const FILE_TIME: Duration = Duration::from_secs(1_700_000_000);

pub const CACHE_VARIABLE: &str = "M2S_CACHE_DIR";
/// Set for a confined process, which can only read the cache. It names the folder for new entries.
pub const SCRATCH_VARIABLE: &str = "M2S_CACHE_SCRATCH";
/// How the names start of the entries that hold users' own code, which a confined process cannot read.
const OF_USERS: [&str; 4] = ["nvlink-", "ptxas-", "source-", "x86-code"];

pub struct Cache {
    root: PathBuf,
    scratch: Option<PathBuf>,
}

impl Cache {
    /// Opens `$M2S_CACHE_DIR`, or `m2s-rs` in the user's cache folder.
    pub fn open() -> Result<Self> {
        let setting = |name| var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let base = || setting("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let root = setting(CACHE_VARIABLE).or_else(|| Some(base()?.join("m2s-rs")));
        Ok(Self { scratch: setting(SCRATCH_VARIABLE), ..Self::open_at(&root.ok_or(ToolchainError::NoCache)?)? })
    }

    fn open_at(root: &Path) -> Result<Self> {
        create_private(root)?;
        let root = root.canonicalize().map_err(at(root))?;
        let refuse = |reason: String| Err(ToolchainError::UnsafeCache { path: root.clone(), reason });
        let own = fs::metadata(&root).map_err(at(&root))?;
        if own.uid() != nix::unistd::geteuid().as_raw() {
            return refuse("another user owns it".into());
        }
        // Where each user has a group of their own, folders are group-writable and still private.
        let shared_group = own.gid() != own.uid() && own.mode() & GROUP_WRITE != 0;
        if shared_group || own.mode() & OTHER_WRITE != 0 {
            return refuse("other users can write to it".into());
        }
        // In some containers the system's own folders appear to belong to another user than root.
        let trusted = [own.uid(), 0, fs::metadata("/").map_or(0, |top| top.uid())];
        for parent in root.ancestors().skip(1) {
            let folder = fs::metadata(parent).map_err(at(parent))?;
            // The sticky bit holds back everyone but the folder's owner.
            let is_guarded = folder.mode() & STICKY != 0 && trusted.contains(&folder.uid());
            if folder.mode() & OTHER_WRITE != 0 && !is_guarded {
                return refuse(format!("other users can replace what is in {}", parent.display()));
            }
        }
        Ok(Self { root, scratch: None })
    }

    /// Whether new entries go to a scratch folder.
    pub fn is_confined(&self) -> bool {
        self.scratch.is_some()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where the entry `name` is, or would be.
    pub fn path(&self, name: &str) -> PathBuf {
        let own = self.root.join(name);
        self.scratch.as_ref().filter(|_| is_of_user(name) || !own.is_dir()).map_or(own, |scratch| scratch.join(name))
    }

    /// The whole entries that hold no user's code.
    pub fn shared_entries(&self) -> impl Iterator<Item = PathBuf> {
        self.entries("").filter(|entry| !is_of_user(&entry.file_name().unwrap_or_default().to_string_lossy()))
    }

    /// The whole entries whose names start with `prefix`, sorted.
    pub fn entries(&self, prefix: &str) -> impl Iterator<Item = PathBuf> {
        let is_draft = |entry: &Path| entry.file_name().is_some_and(|name| name.to_string_lossy().contains(".draft-"));
        entries_named(&self.root, prefix).into_iter().filter(move |entry| entry.is_dir() && !is_draft(entry))
    }

    /// Waits for others who work on `name`, and holds them off while the file is open. A lock only saves double work,
    /// so a file system without locks does no harm.
    pub fn lock(&self, name: &str) -> Result<Option<File>> {
        let path = self.path(&format!("{name}.lock"));
        let file = File::create(&path).map_err(at(&path))?;
        Ok(file.lock().is_ok().then_some(file))
    }

    /// The folder `name`, which `fill` makes the first time. It appears whole or not at all.
    pub fn entry(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let entry = self.path(name);
        if entry.is_dir() {
            return Ok(entry);
        }
        let root = self.scratch.as_ref().unwrap_or(&self.root);
        create_private(root)?;
        let (lock, draft_prefix) = (self.lock(name)?, format!("{name}.draft-"));
        if lock.is_some() {
            // Whoever made these was stopped before the end.
            entries_named(root, &draft_prefix).iter().for_each(|draft| _ = fs::remove_dir_all(draft));
        }
        if !entry.is_dir() {
            let mut draft = tempfile::Builder::new();
            draft.prefix(&draft_prefix).permissions(fs::Permissions::from_mode(PRIVATE));
            let scratch = draft.tempdir_in(root).map_err(at(root))?;
            fill(scratch.path())?;
            match fs::rename(scratch.path(), &entry) {
                Err(error) if !entry.is_dir() => return Err(at(&entry)(error)),
                _ => {}
            }
        }
        Ok(entry)
    }
}

/// Makes a file, and the folders above it.
pub fn write(path: &Path, executable: bool, contents: &mut dyn Read) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if executable { 0o755 } else { 0o644 };
    let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
    io::copy(contents, &mut file)?;
    file.set_modified(UNIX_EPOCH + FILE_TIME)
}

/// Makes a symbolic link, and the folders above it.
pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    symlink(target, path)
}

fn is_of_user(name: &str) -> bool {
    OF_USERS.iter().any(|prefix| name.starts_with(prefix))
}

fn create_private(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(folder).map_err(at(folder))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn two_first_uses_fill_an_entry_once() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(&root.path().join("cache")).unwrap();
        let fills = AtomicU32::new(0);
        let fill = |folder: &Path| {
            fills.fetch_add(1, Ordering::Relaxed);
            fs::write(folder.join("file"), "whole").map_err(at(folder))
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(fs::read(cache.entry("e", fill).unwrap().join("file")).unwrap(), b"whole"));
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn a_failed_fill_leaves_no_entry() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(&root.path().join("cache")).unwrap();
        assert!(cache.entry("e", |_| Err(ToolchainError::NoCompiler)).is_err());
        assert!(!cache.path("e").exists());
    }

    #[test]
    fn an_entry_is_private_and_replaces_the_draft_of_a_run_that_was_killed() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(&root.path().join("cache")).unwrap();
        fs::create_dir(cache.path("e.draft-old")).unwrap();
        assert_eq!(cache.entry("e", |_| Ok(())).unwrap().metadata().unwrap().mode() & 0o777, PRIVATE);
        assert_eq!(entries_named(&cache.root, ""), ["e", "e.lock"].map(|name| cache.path(name)));
    }

    #[test]
    fn a_cache_that_others_can_write_or_replace_is_refused() {
        let root = tempfile::tempdir().unwrap();
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o777)).unwrap();
        for folder in [root.path(), &root.path().join("inside")] {
            assert!(matches!(Cache::open_at(folder), Err(ToolchainError::UnsafeCache { .. })));
        }
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o1777)).unwrap();
        assert!(Cache::open_at(&root.path().join("inside")).is_ok());
        // Only root can give a folder away.
        if std::os::unix::fs::chown(root.path(), Some(54_321), None).is_ok() {
            assert!(Cache::open_at(&root.path().join("inside")).is_err());
        }
    }
}
