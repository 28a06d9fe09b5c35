//! Compiles hot code.
//!
//! The unit is a [`Region`] of blocks. One of two backends makes host code of it: `native` on x86-64 hosts, and
//! `portable`, with Cranelift, on all others. Whatever is unusual, such as a fault, is handed back to the interpreter.
//!
//! A backend first makes a *translation*: bytes that hold no address of the host's, which the [`cache`] can therefore
//! keep. It then installs that, as it does one from another process or run.

mod cache;
mod limits;
mod liveness;
#[cfg(target_arch = "x86_64")]
mod native;
#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable;
mod region;

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Cpu;
use super::blocks::Blocks;
use super::flags::Flags;
use super::record::Record;
use crate::mem::{AddressSpace, Allowance, Permissions};
pub use cache::CodeCache;
use cache::KeptCode;
pub use limits::Paging;
use limits::{Layout, Limits};
pub use liveness::Faults;
use region::Region;

/// The most compiled code that one address space keeps.
const ARENA_BYTES: usize = 256 << 20;
/// Under `ulimit -v` the arena starts with this many bytes, and grows each time that it is full.
const FIRST_ARENA_BYTES: usize = 4 << 20;

/// Makes host code, and runs it on its own copy of the registers.
trait Backend {
    fn cpu(&mut self) -> &mut Cpu;

    fn limits(&mut self) -> &mut Limits;

    /// The last instructions of a budget, which it leaves to the interpreter. That lets it check the budget only now
    /// and then, and leave flags stale that will be overwritten before the run ends.
    fn margin(&self) -> u64;

    /// Whether its code can serve the CPU's modes, beyond those that no backend serves.
    fn supports_modes(&mut self) -> bool;

    /// Whether it has code that starts at a guest address.
    fn serves(&self, address: u64) -> bool;

    /// The features of the host that its code depends on.
    fn host_features(&self) -> String;

    /// Compiles a region. `None` if the host lacks an instruction that the code needs.
    fn translate(&mut self, region: &Region, space: &mut AddressSpace) -> Option<Vec<u8>>;

    /// Has a translation serve those of its entries that have no code yet, and returns those. It must come from this
    /// backend with the same options, on a host with the same features, and the guest's code must be unchanged.
    fn install(
        &mut self,
        translation: &[u8],
        blocks: &mut Blocks,
        space: &mut AddressSpace,
    ) -> Result<(RegionId, &[u64]), InstallError>;

    /// Does nothing the second time.
    fn uninstall(&mut self, region: RegionId);

    /// Notes that pages may allow less than they did.
    fn restrict(&mut self, _: &mut AddressSpace, range: Range<u64>) {
        self.limits().restrict(range);
    }

    /// Notes that the access which ended the last run would be refused again.
    fn note_lasting_refusal(&mut self) {}

    /// Runs until the budget is spent or the code ends. `None` if there is no code at `rip`. There is a record if
    /// the code [writes](Options::records) one.
    fn run(&mut self, space: &mut AddressSpace, budget: u64, record: Option<&mut Record>) -> Option<Progress>;
}

#[derive(Clone, Copy)]
struct RegionId(usize);

enum InstallError {
    /// The code counts on something that does not hold here, such as the permissions of a page.
    Unsuitable,
    /// The arena has no room for it.
    Full,
}

fn serialise(translation: &impl Serialize) -> Option<Vec<u8>> {
    // Most fit, and growing a vector byte by byte is slow.
    match postcard::to_slice(translation, &mut [0; 4096]) {
        Ok(bytes) => Some(bytes.to_vec()),
        Err(_) => postcard::to_extend(translation, Vec::new()).ok(),
    }
}

fn deserialise<'a, T: Deserialize<'a>>(translation: &'a [u8]) -> Result<T, InstallError> {
    postcard::from_bytes(translation).map_err(|_| InstallError::Unsuitable)
}

/// Names a backend.
#[derive(Clone, Copy, Debug, Default)]
pub enum Compiler {
    #[cfg(target_arch = "x86_64")]
    #[default]
    Native,
    #[cfg(any(test, not(target_arch = "x86_64")))]
    #[cfg_attr(not(target_arch = "x86_64"), default)]
    Portable,
}

impl Compiler {
    /// The runs after which interpreting a block has cost about what compiling it will.
    pub fn threshold(self) -> u32 {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Native => 20,
            #[cfg(any(test, not(target_arch = "x86_64")))]
            Self::Portable => 500,
        }
    }

    /// Whether its code can write a [`Record`]. If not, recorded runs are interpreted.
    pub fn can_record(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Native => true,
            #[cfg(any(test, not(target_arch = "x86_64")))]
            Self::Portable => false,
        }
    }
}

/// How code is compiled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub compiler: Compiler,
    pub faults: Faults,
    /// The space may need a more general way than this.
    pub paging: Paging,
    /// Whether the code writes a [`Record`].
    pub records: bool,
}

/// What a run of compiled code did.
pub struct Progress {
    pub instructions: u64,
    pub next: Next,
}

/// Who takes the next instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// Compiled code, if there is any.
    Anywhere,
    /// The interpreter, perhaps because compiled code was refused the memory at this address.
    InterpretOne { refused: Option<u64> },
    /// The interpreter, and all the rest of the budget too.
    #[cfg(target_arch = "x86_64")]
    InterpretRest,
}

/// The compiled code of one address space, with the registers of the thread that is running in it.
pub struct Jit {
    backend: Box<dyn Backend>,
    options: Options,
    arena_bytes: usize,
    cache: Option<CodeCache>,
    /// Made from the cache when it is first needed.
    kept: Option<KeptCode>,
    /// For each guest page, the regions that depend on its bytes.
    dependents: FxHashMap<u64, Vec<RegionId>>,
    /// The code that records, if this does not, and the other way round. A sampled run goes back and forth.
    twin: Option<Box<Self>>,
}

impl Jit {
    /// `None` if the host is not supported, or there is too little memory.
    pub fn new(cpu: &Cpu, space: &mut AddressSpace, options: Options, cache: Option<CodeCache>) -> Option<Self> {
        match space.maps_on_demand() {
            // Under `ulimit -v` the memory that the cache would take is better left to the guest.
            true => Self::with_arena(cpu, space, options, FIRST_ARENA_BYTES),
            false => Some(Self { cache, ..Self::with_arena(cpu, space, options, ARENA_BYTES)? }),
        }
    }

    fn with_arena(cpu: &Cpu, space: &mut AddressSpace, options: Options, arena_bytes: usize) -> Option<Self> {
        let (cpu, layout) = (cpu.clone(), Layout::new(space, options.paging));
        // The JIT is optional, so under `ulimit -v` it takes at most half of the memory that is left.
        if (layout.bytes() + arena_bytes) as u64 > Allowance::left() / 2 {
            return None;
        }
        let records = options.records && options.compiler.can_record();
        let backend: Box<dyn Backend> = match options.compiler {
            #[cfg(target_arch = "x86_64")]
            Compiler::Native => Box::new(native::Native::new(cpu, space, layout, arena_bytes, records)?),
            #[cfg(any(test, not(target_arch = "x86_64")))]
            Compiler::Portable => Box::new(portable::Portable::new(cpu, space, layout, arena_bytes)?),
        };
        let options = Options { paging: layout.paging, records, ..options };
        Some(Self {
            backend,
            options,
            arena_bytes,
            cache: None,
            kept: None,
            dependents: FxHashMap::default(),
            twin: None,
        })
    }

    /// Changes to the code that writes a record, or to the code that does not, if it can. The registers are lost.
    #[inline]
    pub fn set_recording(&mut self, space: &mut AddressSpace, records: bool) {
        if records != self.options.records && self.options.compiler.can_record() {
            let (options, cache) = (Options { records, ..self.options }, self.cache.clone());
            let twin = self.twin.take().or_else(|| Self::new(self.cpu(), space, options, cache).map(Box::new));
            if let Some(mut twin) = twin {
                std::mem::swap(self, &mut twin);
                self.twin = Some(twin);
            }
        }
    }

    #[inline]
    pub fn cpu(&mut self) -> &mut Cpu {
        self.backend.cpu()
    }

    /// Compiles the region that starts at a block, unless the cache has it. Tells whether the block has code now.
    pub fn compile(&mut self, blocks: &mut Blocks, space: &mut AddressSpace, start: u64) -> bool {
        if self.backend.serves(start) || self.reuse(blocks, space, start) {
            blocks.note_code_at(start);
            return true;
        }
        let is_compiled = |address| self.backend.serves(address);
        let Some(region) = Region::grow(blocks, space, start, self.options.faults, is_compiled) else { return false };
        let Some(translation) = self.backend.translate(&region, space) else { return false };
        let (pages, cost) = (region.lookahead.pages.clone(), self.options.compiler.threshold());
        drop(region);
        let entries = self.install(&translation, &pages, blocks, space);
        if let Some(kept) = self.kept(space) {
            kept.keep(space, &entries, &pages, translation, cost);
        }
        entries.contains(&start)
    }

    /// Installs a region that has been kept, if one has an entry at `address`. Tells whether that has code now.
    pub fn reuse(&mut self, blocks: &mut Blocks, space: &mut AddressSpace, address: u64) -> bool {
        let found = self.kept(space).and_then(|kept| kept.find(space, address));
        found.is_some_and(|(translation, pages)| self.install(&translation, &pages, blocks, space).contains(&address))
    }

    /// `None` if this code is not kept. Code that records names blocks by their numbers, which differ between runs.
    fn kept(&mut self, space: &AddressSpace) -> Option<&mut KeptCode> {
        let cache = self.cache.as_ref().filter(|_| !self.options.records)?;
        Some(self.kept.get_or_insert_with(|| {
            let way = (self.options, Layout::new(space, self.options.paging), self.backend.cpu().level());
            KeptCode::new(cache.clone(), &format!("{way:?} {}", self.backend.host_features()))
        }))
    }

    /// Installs a translation that depends on these pages, and returns the addresses that have gained code.
    fn install(
        &mut self,
        translation: &[u8],
        pages: &[u64],
        blocks: &mut Blocks,
        space: &mut AddressSpace,
    ) -> Vec<u64> {
        match self.backend.install(translation, blocks, space) {
            Ok((id, entries)) => {
                pages.iter().for_each(|&page| self.dependents.entry(page).or_default().push(id));
                entries.iter().for_each(|&entry| blocks.note_code_at(entry));
                return entries.to_vec();
            }
            Err(InstallError::Full) => {
                let larger = (4 * self.arena_bytes).min(ARENA_BYTES);
                _ = self.start_again(space, self.options, larger)
                    || self.start_again(space, self.options, self.arena_bytes);
            }
            Err(InstallError::Unsuitable) => {}
        }
        Vec::new()
    }

    /// Whether compiled code can serve the modes that the CPU is in, so small a budget, and this record or none.
    #[inline]
    pub fn can_run(&mut self, budget: u64, record: Option<&Record>) -> bool {
        // The interpreter finishes a block that has been recorded in part.
        if record.is_some() != self.options.records || record.is_some_and(|record| record.rest_of_block().is_some()) {
            return false;
        }
        let cpu = self.cpu();
        let (is_stepping, may_trap) = (cpu.has(Flags::TRAP), !cpu.mxcsr.unmasked().is_empty());
        if is_stepping || budget < self.backend.margin() || !self.backend.supports_modes() {
            return false;
        }
        if may_trap && self.options.faults != Faults::Trapping {
            self.allow_traps();
        }
        true
    }

    /// Drops all code. What is compiled from now on may run with an SSE exception unmasked.
    #[cold]
    fn allow_traps(&mut self) {
        (self.options.faults, self.kept) = (Faults::Trapping, None);
        std::mem::take(&mut self.dependents).into_values().flatten().for_each(|region| self.backend.uninstall(region));
    }

    /// Runs compiled code while there is some. `None` if there is none at `rip`, or it [cannot run](Self::can_run).
    #[inline]
    pub fn run(&mut self, space: &mut AddressSpace, budget: u64, record: Option<&mut Record>) -> Option<Progress> {
        self.backend.limits().assert_serves(space);
        // The code's safety rests on this, so it is not left to the caller.
        if space.has_restricted() {
            self.follow_restrictions(space);
        }
        let budget = self.can_run(budget, record.as_deref()).then(|| budget - self.backend.margin())?;
        let progress = self.backend.run(space, budget, record)?;
        if let Next::InterpretOne { refused: Some(address) } = progress.next {
            self.admit(space, address);
        }
        Some(progress)
    }

    /// Closes to compiled code what the space no longer allows.
    pub fn follow_restrictions(&mut self, space: &mut AddressSpace) {
        for range in space.take_restricted() {
            self.twin.iter_mut().for_each(|twin| twin.backend.restrict(space, range.clone()));
            self.backend.restrict(space, range);
        }
    }

    /// Drops the code that depends on a page.
    pub fn forget_page(&mut self, page: u64) {
        self.twin.iter_mut().for_each(|twin| twin.forget_page(page));
        self.kept.iter_mut().for_each(|kept| kept.forget_page(page));
        self.dependents.remove(&page).into_iter().flatten().for_each(|region| self.backend.uninstall(region));
    }

    /// Lets compiled code reach an address that it was refused, if the space allows.
    fn admit(&mut self, space: &mut AddressSpace, address: u64) {
        let is_displaced = !space.is_linear(address) && space.permissions(address).contains(Permissions::CPU_READ);
        if is_displaced && self.options.paging != Paging::Translated {
            self.start_again(space, Options { paging: Paging::Translated, ..self.options }, self.arena_bytes);
        } else if !self.backend.limits().admit(space, address) {
            self.backend.note_lasting_refusal();
        }
    }

    /// Drops all code, if there is room for a new start. What is still hot will be compiled again.
    fn start_again(&mut self, space: &mut AddressSpace, options: Options, arena_bytes: usize) -> bool {
        let Some(fresh) = Self::with_arena(self.cpu(), space, options, arena_bytes) else { return false };
        *self = Self { twin: self.twin.take(), cache: self.cache.take(), ..fresh };
        true
    }
}
