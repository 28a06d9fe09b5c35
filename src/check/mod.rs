//! The checker: finds the mistakes in kernels that hardware lets pass. It is an ordinary observer of the event stream.

mod allocations;
mod barriers;
mod finding;
mod global;
mod order;
mod shared;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;

use barriers::Barriers;
pub use finding::{Check, Finding};
use finding::{Findings, Site};
use global::GlobalMemory;
use shared::SharedMemory;

use crate::observe::{Counter, Effects, Event, Kind, Kinds, MemorySpace, Observer};
use crate::trace::Launches;

/// How the reports of kernels' faults begin when an access is their cause.
const BAD_ACCESSES: [&str; 4] = ["illegal address", "misaligned address", "invalid address space", "stack overflow"];

/// Checks every instruction of a run.
pub struct Checker {
    launches: Launches,
    global: GlobalMemory,
    /// The resident blocks, by launch and index.
    blocks: BTreeMap<(u64, u64), Block>,
    findings: Findings,
    /// After a fault `cudaFree` fails, so what is left is no leak.
    faulted: bool,
}

struct Block {
    shared: SharedMemory,
    barriers: Barriers,
}

impl Checker {
    pub fn new(checks: &[Check]) -> Self {
        let (launches, global, blocks) = Default::default();
        Self { launches, global, blocks, findings: Findings::new(checks), faulted: false }
    }

    /// What it found, in order of first occurrence. Leaks are added when the run finishes.
    pub fn findings(&self) -> &[Finding] {
        self.findings.all()
    }

    /// An access that hardware refuses has been described already. It must still fail a program that ignores errors.
    fn fault(&mut self, report: &str) {
        self.faulted = true;
        let cause = report.lines().next().unwrap_or_default();
        if !BAD_ACCESSES.iter().any(|opening| cause.starts_with(opening)) {
            return;
        }
        // Freeing the last allocation of a chunk unmaps it, so a use after that faults.
        let address = cause.rsplit_once(" at 0x").and_then(|(_, digits)| u64::from_str_radix(digits, 16).ok());
        let freed = address.and_then(|address| self.global.describe_freed(address));
        let what = if freed.is_some() { "a use-after-free" } else { "an invalid access" };
        self.findings.of_program(Check::Bounds, format!("{what} stopped a kernel ({cause})"), Vec::from_iter(freed));
    }

    fn instruction(&mut self, site: Site, effects: &Effects) {
        let warp = site.instruction.warp;
        let block = self.blocks.entry((warp.launch, warp.block)).or_insert_with(|| Block {
            shared: SharedMemory::new(site.launch.start.shared_bytes),
            barriers: Barriers::default(),
        });
        for access in &effects.accesses {
            match access.space {
                MemorySpace::Global => self.global.access(site, access, &mut self.findings),
                MemorySpace::Shared => block.shared.access(site, access, &effects.stored, &mut self.findings),
                MemorySpace::Local | MemorySpace::Constant => {}
            }
        }
        if let Some(arrival) = effects.barrier.filter(|_| site.instruction.executed != 0) {
            block.shared.order.arrive(warp.warp, arrival);
        }
        if site.instruction.executed != 0 && site.launch.disassembly(site.instruction.pc).contains("MEMBAR") {
            block.shared.order.fence(warp.warp);
        }
        block.barriers.instruction(site, effects, &mut self.findings);
    }
}

impl Observer for Checker {
    fn kinds(&self) -> Kinds {
        Kind::Diagnostic | Kind::Memory | Kind::Launch | Kind::Block | Kind::Gpu | Kind::Lanes
    }

    fn observe(&mut self, event: &Event) {
        let launch = self.launches.follow(event);
        match event {
            Event::Fault(report) => self.fault(report),
            Event::Allocate(allocation) => self.global.allocate(allocation),
            Event::Free(free) => self.global.free(free),
            Event::Fill(fill) => self.global.fill(fill),
            Event::GpuInstruction(instruction) => {
                if let (Some(launch), Some(effects)) = (&launch, &instruction.effects) {
                    self.instruction(Site { launch, instruction }, effects);
                }
            }
            Event::BarrierRelease(release) => {
                if let Some(block) = self.blocks.get_mut(&(release.launch, release.block)) {
                    block.shared.order.release(release.barrier);
                    block.barriers.release(release.barrier);
                }
            }
            Event::BlockEnd(block) => drop(self.blocks.remove(&(block.launch, block.block))),
            Event::LaunchEnd(end) => self.blocks.retain(|&(launch, _), _| launch != end.launch),
            _ => {}
        }
    }

    fn counters(&self) -> Vec<Counter> {
        vec![Counter::of_run("check_findings", self.findings().len() as f64)]
    }

    fn finish(&mut self) -> io::Result<()> {
        if !self.faulted {
            self.global.report_leaks(&mut self.findings);
        }
        Ok(())
    }
}
