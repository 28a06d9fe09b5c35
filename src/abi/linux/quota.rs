//! Counts what all guests take of the host, and ends the run at a quota. The counts are the same on every host.

use std::collections::{BTreeMap, BTreeSet};

use nix::errno::Errno;

use super::{Linux, Outcome};
use crate::confine::Quota;
use crate::files::FileId;
use crate::mem::{Region, Sharing, Spaces};

#[derive(Default)]
pub struct Usage {
    output: u64,
    /// The lengths of the files that lie in the host's memory, if that has a quota. Some may be gone.
    memory_files: BTreeMap<FileId, u64>,
    /// The sum of those.
    memory_file_bytes: u64,
    /// Those that have been sent through a socket, where they may be waiting unseen.
    sent: BTreeSet<FileId>,
}

impl Linux {
    /// Ends the run after this step, and returns the error for the call that is refused.
    fn exceed(&mut self, quota: Quota) -> Errno {
        self.outcomes.push_front(Outcome::OverQuota(quota));
        Errno::EDQUOT
    }

    pub(super) fn require_room_for_thread(&mut self) -> Result<(), Errno> {
        let most = self.settings.quotas.processes.filter(|&most| self.threads.len() as u64 >= most);
        most.map_or(Ok(()), |most| Err(self.exceed(Quota::Processes(most))))
    }

    /// The bytes that may still be written.
    pub(super) fn output_left(&self) -> u64 {
        self.settings.quotas.output.map_or(u64::MAX, |most| most.saturating_sub(self.usage.output))
    }

    /// Ends the run after this step unless `bytes` more may be written.
    pub(super) fn require_room_for_output(&mut self, bytes: u64) -> Result<(), Errno> {
        let most = self.settings.quotas.output.filter(|_| bytes > self.output_left());
        most.map_or(Ok(()), |most| Err(self.exceed(Quota::Output(most))))
    }

    /// Counts `bytes` as written, and ends the run after this step if they were too many.
    pub(super) fn spend_output(&mut self, bytes: u64) -> Result<(), Errno> {
        let fitted = self.require_room_for_output(bytes);
        self.usage.output = self.usage.output.saturating_add(bytes);
        fitted
    }

    /// Notes a new file of `len` bytes in the host's memory. It counts as memory, or as output if only that has a quota.
    pub(super) fn add_memory_file(&mut self, file: FileId, len: u64) {
        if self.settings.quotas.memory.is_some() {
            self.usage.memory_files.insert(file, len);
            self.usage.memory_file_bytes = self.usage.memory_file_bytes.saturating_add(len);
        }
    }

    pub(super) fn is_memory_file(&self, file: FileId) -> bool {
        self.usage.memory_files.contains_key(&file)
    }

    pub(super) fn note_sent(&mut self, file: FileId) {
        if self.is_memory_file(file) {
            self.usage.sent.insert(file);
        }
    }

    /// Counts `bytes` by which `file` is about to grow.
    pub(super) fn spend_on_growth(&mut self, spaces: &Spaces, file: FileId, bytes: u64) -> Result<(), Errno> {
        let Some(len) = self.usage.memory_files.get_mut(&file) else { return self.spend_output(bytes) };
        *len = len.saturating_add(bytes);
        self.usage.memory_file_bytes = self.usage.memory_file_bytes.saturating_add(bytes);
        self.memory_over_quota(spaces, || 0).map_or(Ok(()), |quota| Err(self.exceed(quota)))
    }

    /// The quota of memory, if the guests hold more than that, or if the cards have given out more in `device_bytes`.
    #[inline]
    pub fn memory_over_quota(&mut self, spaces: &Spaces, device_bytes: impl FnOnce() -> u64) -> Option<Quota> {
        let most = self.settings.quotas.memory?;
        let mapped: u64 = self.images.keys().map(|&space| spaces[space].provided_bytes()).sum();
        // The first sum is quick, and never too low.
        let is_over = mapped.saturating_add(self.usage.memory_file_bytes) > most
            && (mapped - self.shared_file_bytes(spaces)).saturating_add(self.recount_memory_files(spaces)) > most;
        (is_over || device_bytes() > most).then_some(Quota::Memory(most))
    }

    /// The bytes in shared mappings of files, which take no memory besides the file's own.
    fn shared_file_bytes(&self, spaces: &Spaces) -> u64 {
        let bytes = |Region { range, purpose }: &Region| {
            let view = purpose.linked_file().filter(|view| view.sharing != Sharing::Private);
            view.map_or(0, |view| view.end_in(range) - range.start)
        };
        self.images.keys().flat_map(|&space| spaces[space].regions()).map(bytes).sum()
    }

    /// Forgets the files in memory that are gone, and returns the bytes of the rest.
    fn recount_memory_files(&mut self, spaces: &Spaces) -> u64 {
        let tables = self.processes.values().map(|process| &process.descriptors);
        let open = tables.flat_map(|table| table.numbers().into_iter().flat_map(|fd| table.get(fd)));
        let open = open.filter_map(|descriptor| descriptor.file.host()?.regular);
        let regions = self.images.keys().flat_map(|&space| spaces[space].regions());
        let mapped = regions.filter_map(|region| region.purpose.linked_file()).map(|view| view.identity);
        let held: BTreeSet<_> = open.chain(mapped).chain(self.ipc.segment_files()).collect();
        let Usage { memory_files, memory_file_bytes, sent, .. } = &mut self.usage;
        memory_files.retain(|file, _| held.contains(file) || sent.contains(file));
        *memory_file_bytes = memory_files.values().fold(0, |sum, &len| sum.saturating_add(len));
        *memory_file_bytes
    }
}
