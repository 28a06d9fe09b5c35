//! The statistics of a run's launches, while it goes on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{KernelStatistics, Metrics};

/// One entry for each launch, by its number. Copies share the entries, so that they can be saved even when the
/// simulation cannot return.
#[derive(Clone, Default)]
pub struct LaunchLog(Arc<Mutex<Vec<KernelStatistics>>>);

impl LaunchLog {
    /// The number of launches so far.
    pub fn count(&self) -> u64 {
        self.entries().len() as u64
    }

    pub fn push(&self, launch: KernelStatistics) {
        let mut entries = self.entries();
        // Doubling would ask for so much at once that a run that is short of memory could not stop in good order.
        if entries.len() == entries.capacity() {
            let more = entries.len() / 16 + 16;
            entries.reserve_exact(more);
        }
        entries.push(launch);
    }

    /// Changes the entry of launch `number`. `change` is also shown the metrics of the launch before.
    pub fn update(&self, number: u64, change: impl FnOnce(&mut KernelStatistics, &Metrics)) {
        let mut entries = self.entries();
        let (earlier, rest) = entries.split_at_mut(number as usize);
        match earlier.last() {
            Some(before) => change(&mut rest[0], &before.metrics),
            None => change(&mut rest[0], &Metrics::default()),
        }
        rest[0].metrics.share_names_with(earlier);
    }

    /// Takes all the entries, unless one is being changed.
    pub fn take(&self) -> Option<Vec<KernelStatistics>> {
        self.0.try_lock().ok().map(|mut entries| std::mem::take(&mut *entries))
    }

    fn entries(&self) -> MutexGuard<'_, Vec<KernelStatistics>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
