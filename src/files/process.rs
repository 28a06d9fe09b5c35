//! What `/proc` says of one of the host's processes.

use std::path::Path;

/// Its `status` file. One that cannot be read has no fields.
pub struct ProcessStatus(String);

impl ProcessStatus {
    pub fn own() -> Self {
        Self::of("/proc/self".as_ref())
    }

    /// `folder` is that of the process, or of one of its threads.
    pub fn of(folder: &Path) -> Self {
        Self(String::from_utf8_lossy(&std::fs::read(folder.join("status")).unwrap_or_default()).into_owned())
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
    }

    /// A field that is a size.
    pub fn bytes(&self, name: &str) -> Option<u64> {
        Some(self.field(name)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    }

    /// The bytes that it keeps in memory or in swap, apart from files on a disk.
    pub fn private_bytes(&self) -> Option<u64> {
        let others: u64 = ["RssShmem", "VmSwap", "VmPTE"].into_iter().filter_map(|name| self.bytes(name)).sum();
        Some(self.bytes("RssAnon")? + others)
    }
}
