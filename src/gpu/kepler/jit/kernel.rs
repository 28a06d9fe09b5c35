//! The compiled code of one kernel for one shape of block, and when more of it is compiled. Host threads share it.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::host::{Unit, emit};
use super::profile::{Cause, Profile};
use super::runtime::CodeTable;
use super::translate::{translate, translate_run};
use super::version::{GuardId, Version, VersionId};
use crate::gpu::kepler::exec::{Grid, Note};
use crate::gpu::kepler::launch::BankWidth;
use crate::gpu::kepler::state::{Pc, Row, Warp};

/// The runs of a version that are watched before it is compiled.
const WATCHED_RUNS: u32 = 10;
/// The count of runs of a version that cannot be compiled.
const REFUSED: u32 = u32::MAX;
/// The failures of a guard after which their rate is judged.
const FAILURES_JUDGED: u32 = 24;
/// The same for a test of addresses in a partial space. It fails for a while at each page that two threads share.
const FAILURES_JUDGED_WHEN_SHARING: u32 = 400;
/// The versions of one place that keep their facts. Further ones lead to the plain version.
const MOST_VERSIONS_AT_A_PLACE: u32 = 8;
const MOST_COMPILATIONS_OF_A_VERSION: u32 = 64;

/// What code is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Functional mode. A space that is partial has narrower windows, so its guards would spoil the code of others.
    Rounds { in_partial_space: bool },
    /// Timing mode. The runs take in loads from shared memory if they are given the width of its banks.
    StraightRuns { bank_width: Option<BankWidth> },
}

/// The note of a whole warp's load of so many bytes from shared memory, if that depends only on the pattern given.
pub type NoteOfLoad<'a> = dyn Fn(&Row, u8) -> Option<Note> + 'a;

/// What is going on when a version may be compiled.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub grid: &'a Grid,
    /// The number of the block that runs.
    pub block: u64,
    pub note_of_load: Option<&'a NoteOfLoad<'a>>,
}

impl Occasion<'_> {
    fn threshold(self) -> u32 {
        self.grid.card.jit_threshold.unwrap_or(REFUSED)
    }
}

/// All that has been compiled of a kernel.
#[derive(Default)]
struct Variants(Mutex<Vec<Arc<CompiledKernel>>>);

pub struct CompiledKernel {
    pub unit: Unit,
    pub purpose: Purpose,
    pub table: CodeTable,
    /// How often the interpreter has run each version.
    runs: Box<[AtomicU32]>,
    /// How often each instruction has been watched.
    watches: Box<[AtomicU32]>,
    /// The versions that are not plain, whose numbers follow those that are.
    versions: Box<[OnceLock<Box<Version>>]>,
    /// The instructions that its code has executed, give or take what threads have not yet told.
    executed: AtomicU64,
    records: Mutex<Records>,
}

/// What only compiling needs.
#[derive(Default)]
pub struct Records {
    pub profile: Profile,
    /// The targets of backward branches.
    pub loops: FxHashSet<Pc>,
    /// How many windows its code has been given.
    pub windows: usize,
    versions_at: FxHashMap<Pc, Vec<VersionId>>,
    versions: usize,
    compiled_at: FxHashMap<Pc, u32>,
    compilations: FxHashMap<VersionId, u32>,
    guards: Vec<Guard>,
    compile_time: Duration,
}

struct Guard {
    owner: VersionId,
    /// Which compilation of its owner it is in.
    compilation: u32,
    blamed: Pc,
    cause: Cause,
    /// That of the blamed site, when the guard was made.
    revision: u32,
    failures: u32,
    /// The instructions executed at the first of those.
    since: u64,
}

/// What becomes of a warp at a version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Warmth {
    Cold,
    /// The interpreter runs it, and tells the profile.
    Watched,
    Compiled,
}

impl CompiledKernel {
    /// Nothing, if the card or the host compiles nothing.
    pub fn of(grid: &Grid, purpose: Purpose) -> Option<Arc<Self>> {
        let unit = grid.card.jit_threshold.and(Unit::of(grid.card.simd))?;
        let mut variants = lock(&grid.launch.kernel.host_code::<Variants>().0);
        let known = variants.iter().find(|known| known.purpose == purpose && known.table.suits(grid)).cloned();
        known.or_else(|| {
            variants.push(Arc::new(Self::new(grid, unit, purpose)));
            variants.last().cloned()
        })
    }

    fn new(grid: &Grid, unit: Unit, purpose: Purpose) -> Self {
        let (len, is_straight) = (grid.program().len(), matches!(purpose, Purpose::StraightRuns { .. }));
        let plain = VersionId::plain(len, false).index();
        let others = if is_straight { 0 } else { (256 + 4 * len).min(1 << 15) };
        Self {
            unit,
            purpose,
            table: CodeTable::new(grid, unit, plain + others, is_straight),
            runs: std::iter::repeat_with(AtomicU32::default).take(plain + others).collect(),
            watches: std::iter::repeat_with(AtomicU32::default).take(len).collect(),
            versions: std::iter::repeat_with(OnceLock::new).take(others).collect(),
            executed: AtomicU64::new(0),
            records: Mutex::default(),
        }
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        lock(&self.records)
    }

    fn first_special(&self) -> usize {
        self.runs.len() - self.versions.len()
    }

    /// Shows `visit` what a version says.
    #[inline]
    pub fn with_version<T>(&self, id: VersionId, visit: impl FnOnce(&Version) -> T) -> T {
        match id.index().checked_sub(self.first_special()) {
            Some(index) => visit(self.versions[index].get().expect("code names only versions that exist")),
            None => visit(&Version::plain(id)),
        }
    }

    /// The number of a version that serves for this one, unless there is no room for more.
    pub fn intern(&self, records: &mut Records, version: Version) -> Option<VersionId> {
        if version.is_plain() {
            return Some(VersionId::plain(version.pc, version.is_partial));
        }
        let known = records.versions_at.entry(version.pc).or_default();
        if let Some(&id) = known.iter().find(|&&id| self.with_version(id, |known| known.serves(&version))) {
            return Some(id);
        }
        self.versions.get(records.versions)?.set(Box::new(version)).ok()?;
        known.push(VersionId((self.first_special() + records.versions) as u32));
        records.versions += 1;
        known.last().copied()
    }

    /// Counts a warp's arrival at a version, and compiles that once it is likely to have the threshold's number of them.
    ///
    /// Where the kernel starts and where compiled code leads, a warp `is_linked`. Other versions matter only to warps that
    /// the interpreter has run, of which there will soon be none. They are watched as early all the same, so that no
    /// warp has to leave compiled code later for that.
    #[inline]
    pub fn arrive(&self, id: VersionId, is_linked: bool, occasion: Occasion) -> Warmth {
        if self.table.has(id) { Warmth::Compiled } else { self.warm(id, is_linked, occasion) }
    }

    #[inline(never)]
    fn warm(&self, id: VersionId, is_linked: bool, occasion: Occasion) -> Warmth {
        let (runs, threshold) = (&self.runs[id.index()], occasion.threshold());
        // What the blocks so far have run will be run by the rest too.
        let repeats = occasion.grid.launch.grid.volume() / (occasion.block + 1) / 2;
        let repeats = repeats.min(u64::from(threshold) + 1).max(1) as u32;
        let weight = if is_linked { repeats } else { 1 };
        // Threads may lose each other's counts, which does no harm.
        let count = runs.load(Relaxed).saturating_add(weight);
        runs.store(count, Relaxed);
        let (watches, wanted) =
            (&self.watches[self.with_version(id, |version| version.pc)], WATCHED_RUNS.min(threshold));
        if count == REFUSED {
            Warmth::Cold
        } else if watches.load(Relaxed) < wanted && count.saturating_add(wanted * repeats) > threshold {
            Warmth::Watched
        } else if count <= threshold {
            Warmth::Cold
        } else if self.compile_once(id, occasion) {
            Warmth::Compiled
        } else {
            runs.store(REFUSED, Relaxed);
            Warmth::Cold
        }
    }

    /// Shows the profile what `warp` is about to do at `pc`.
    pub fn watch(&self, grid: &Grid, warp: &Warp, pc: Pc) {
        self.records().profile.watch(grid, warp, pc);
        self.watches[pc].store(self.watches[pc].load(Relaxed).saturating_add(1), Relaxed);
    }

    /// Another thread may have compiled it while this one waited.
    fn compile_once(&self, id: VersionId, occasion: Occasion) -> bool {
        let mut records = self.records();
        self.table.has(id) || self.compile(&mut records, id, occasion)
    }

    /// Tells whether it could.
    #[cold]
    fn compile(&self, records: &mut Records, id: VersionId, occasion: Occasion) -> bool {
        let started = Instant::now();
        if records.compilations.is_empty() {
            let code = &occasion.grid.program().code;
            records.loops = (0..code.lines.len()).filter_map(|pc| code.target(pc).filter(|&head| head <= pc)).collect();
        }
        let version = self.with_version(id, Version::clone);
        let (compilations, others) =
            (records.compilations.entry(id).or_default(), records.compiled_at.entry(version.pc).or_default());
        let forgets = *compilations == 0 && *others >= MOST_VERSIONS_AT_A_PLACE && !version.is_plain();
        *others += u32::from(*compilations == 0);
        *compilations += 1;
        let translation = match self.purpose {
            Purpose::Rounds { .. } => {
                translate(self, records, occasion.grid, (id, &version), forgets).map(|it| (it, 0))
            }
            Purpose::StraightRuns { .. } => translate_run(self, records, occasion, (id, &version)),
        };
        let code = translation.and_then(|(graph, length)| Some((emit(&graph, id)?, length)));
        let is_installed = code.is_some_and(|(code, length)| self.table.install(id, &code, length).is_ok());
        if !is_installed {
            self.table.refuse_run(id);
        }
        records.compile_time += started.elapsed();
        is_installed
    }

    pub fn compile_time(&self) -> Duration {
        self.records().compile_time
    }

    pub fn add_executed(&self, instructions: u64) {
        self.executed.fetch_add(instructions, Relaxed);
    }

    /// Counts a failure of a guard. If those are frequent, its code is compiled again without the guess.
    #[cold]
    pub fn note_failure(&self, id: GuardId, occasion: Occasion) {
        let (records, now) = (&mut *self.records(), self.executed.load(Relaxed));
        let guard = &mut records.guards[id.0.get() as usize - 1];
        if guard.failures == 0 {
            guard.since = now;
        }
        guard.failures += 1;
        let may_pass = guard.cause == Cause::Range && self.purpose == Purpose::Rounds { in_partial_space: true };
        if guard.failures
            < if may_pass { FAILURES_JUDGED_WHEN_SHARING } else { FAILURES_JUDGED }.min(occasion.threshold())
        {
            return;
        }
        // A failure costs as much as some hundreds of instructions. Another branch costs little, and a gather much.
        let tolerable_interval = if guard.cause == Cause::Unexpected { 16_384 } else { 2048 };
        let is_frequent = now - guard.since < u64::from(std::mem::take(&mut guard.failures)) * tolerable_interval;
        let &mut Guard { owner, compilation, blamed, cause, revision, .. } = guard;
        if is_frequent && records.compilations[&owner] == compilation && compilation < MOST_COMPILATIONS_OF_A_VERSION {
            if records.revision(blamed) == revision {
                records.profile.blame(blamed, cause);
            }
            self.compile(records, owner, occasion);
        }
    }
}

impl Records {
    fn revision(&self, pc: Pc) -> u32 {
        self.profile.site(pc).map_or(0, |site| site.revision)
    }

    pub fn add_guard(&mut self, owner: VersionId, blamed: Pc, cause: Cause) -> GuardId {
        let (compilation, revision) = (self.compilations[&owner], self.revision(blamed));
        self.guards.push(Guard { owner, compilation, blamed, cause, revision, failures: 0, since: 0 });
        NonZeroU32::new(self.guards.len() as u32).map_or(GuardId::BLAMELESS, GuardId)
    }
}

/// What the locks guard decides only speed, so it is still of use after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
