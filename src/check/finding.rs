//! What the checker reports. A mistake is described once, where it first happens, and counted after that.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::observe::{GpuInstruction, SourceLine};
use crate::trace::Launch;

/// A family of mistakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Check {
    /// Out-of-bounds and use-after-free accesses
    Bounds,
    /// Reads of device or shared memory that nothing has written
    #[value(alias = "uninitialized")]
    Uninitialised,
    /// Shared-memory races
    Races,
    /// Barriers that only some threads reach
    Barriers,
    /// Allocations that are never freed
    Leaks,
}

/// One mistake.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub check: Check,
    /// What happened, such as "out-of-bounds global load".
    pub title: String,
    /// Where and to whom it first happened, a line each.
    pub details: Vec<String>,
    /// How often it happened.
    pub count: u64,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)?;
        if self.count > 1 {
            write!(f, " ({} times; the first is shown)", self.count)?;
        }
        self.details.iter().try_for_each(|line| write!(f, "\n    {}", crate::trace::text::printable(line)))
    }
}

/// The instruction being checked.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub launch: &'a Launch,
    pub instruction: &'a GpuInstruction,
}

impl Site<'_> {
    /// The source line and the instruction at `pc` of this launch's kernel.
    pub fn code(&self, pc: u32) -> String {
        let instruction = format!("pc {pc:04x}: {}", self.launch.disassembly(pc));
        self.launch.quote(pc).map_or_else(|| instruction.clone(), |line| format!("{line}  [{instruction}]"))
    }

    /// A thread of this block.
    pub fn thread(&self, warp: u8, lane: usize) -> String {
        let [x, y, z] = self.launch.thread_coordinates(warp, lane);
        format!("thread ({x},{y},{z})")
    }

    /// The lines that open a finding: where, and by whom.
    fn introduce(&self, lane: usize) -> Vec<String> {
        let (warp, start) = (self.instruction.warp, &self.launch.start);
        let [x, y, z] = self.launch.block_coordinates(warp.block);
        let thread = self.thread(warp.warp, lane);
        vec![
            format!("at {}", self.code(self.instruction.pc)),
            format!("by {thread} of block ({x},{y},{z}) in launch {}, {}", start.launch, start.kernel.name),
        ]
    }
}

/// What makes two mistakes the same: the kernel, the kind, and the source line or failing that the instruction.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    kernel: *const crate::observe::Listing,
    title: [&'static str; 3],
    place: Result<SourceLine, u32>,
}

/// All the findings of a run.
pub(super) struct Findings {
    checks: Vec<Check>,
    all: Vec<Finding>,
    known: FxHashMap<Identity, usize>,
}

impl Findings {
    pub fn new(checks: &[Check]) -> Self {
        Self { checks: checks.to_vec(), all: Vec::new(), known: FxHashMap::default() }
    }

    pub fn all(&self) -> &[Finding] {
        &self.all
    }

    /// Reports a mistake of one lane. The words of `title` and the text of `detail` say what it was.
    pub fn in_kernel(
        &mut self,
        check: Check,
        title: [&'static str; 3],
        (site, lane): (Site, usize),
        detail: impl FnOnce() -> String,
    ) {
        if !self.checks.contains(&check) {
            return;
        }
        let pc = site.instruction.pc;
        let identity =
            Identity { kernel: &raw const *site.launch.start.kernel, title, place: site.launch.line(pc).ok_or(pc) };
        let index = *self.known.entry(identity).or_insert_with(|| {
            let mut details = site.introduce(lane);
            details.extend(detail().lines().map(str::to_owned));
            self.all.push(Finding { check, title: title.join(" "), details, count: 0 });
            self.all.len() - 1
        });
        self.all[index].count += 1;
    }

    /// Reports a mistake that belongs to no instruction.
    pub fn of_program(&mut self, check: Check, title: String, details: Vec<String>) {
        if self.checks.contains(&check) {
            self.all.push(Finding { check, title, details, count: 1 });
        }
    }
}

/// The word for what an access does.
pub(super) fn verb(operation: crate::observe::MemoryOperation) -> &'static str {
    use crate::observe::MemoryOperation::*;
    match operation {
        Load => "read",
        Store => "write",
        Atomic => "atomic",
    }
}
