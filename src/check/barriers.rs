//! Finds barriers for the whole block that only some of its threads reach.
//!
//! Threads that have exited do not count: Kepler lets them, and programs rely on it.

use rustc_hash::FxHashMap;

use super::finding::{Check, Findings, Site};
use crate::observe::{BarrierArrival, Effects, GpuInstruction, MemoryOperation};

const TITLE: [&str; 3] = ["barrier", "under", "divergence"];

/// The barriers of one block.
#[derive(Default)]
pub(super) struct Barriers {
    /// The first arrival at `__syncthreads()`'s barrier since its release, and a bit for each warp that has arrived.
    gathering: Option<(GpuInstruction, u32)>,
    /// The PC of each warp's last store since it last arrived.
    last_stores: FxHashMap<u8, u32>,
    /// Warps that exited in place of arriving, after a store beyond the barrier. If the waiting warps come to the same
    /// store, the warp had not left early: it had gone round the barrier.
    suspects: Vec<Suspect>,
}

struct Suspect {
    warp: u8,
    store: u32,
    barrier: GpuInstruction,
}

impl Barriers {
    pub fn instruction(&mut self, site: Site, effects: &Effects, findings: &mut Findings) {
        let GpuInstruction { warp, pc, executed, .. } = *site.instruction;
        if executed == 0 {
            return;
        }
        if let Some(arrival) = effects.barrier.filter(|arrival| arrival.threads.is_none()) {
            self.arrive(site, arrival, findings);
        }
        if effects.accesses.iter().all(|access| access.operation == MemoryOperation::Load) {
            return;
        }
        self.last_stores.insert(warp.warp, pc);
        for Suspect { warp, barrier, .. } in self.suspects.extract_if(.., |suspect| suspect.store == pc) {
            let site = Site { instruction: &barrier, ..site };
            report(site, findings, || format!("{} went past this barrier without waiting", site.thread(warp, 0)));
        }
    }

    fn arrive(&mut self, site: Site, arrival: BarrierArrival, findings: &mut Findings) {
        let GpuInstruction { warp, pc, executed, .. } = *site.instruction;
        self.last_stores.remove(&warp.warp);
        let absent = arrival.live & !executed;
        if absent != 0 {
            let thread = site.thread(warp.warp, absent.trailing_zeros() as usize);
            report(site, findings, || {
                format!("{} live threads of its warp are elsewhere, {thread} first", absent.count_ones())
            });
        }
        // Other barriers come from inline PTX, where warps may meet from different places.
        if arrival.barrier != 0 {
            return;
        }
        let (first, arrived) = self.gathering.get_or_insert_with(|| (site.instruction.without_effects(), 0));
        *arrived |= 1 << (warp.warp % 32);
        // The compiler may copy a barrier, so two are different only if their lines are.
        let place = |pc| site.launch.line(pc).ok_or(pc);
        if place(first.pc) != place(pc) {
            let thread = site.thread(first.warp.warp, first.executed.trailing_zeros() as usize);
            report(site, findings, || format!("{thread} waits at another barrier\nat {}", site.code(first.pc)));
        }
    }

    pub fn release(&mut self, barrier: u8) {
        let Some((first, arrived)) = self.gathering.take_if(|_| barrier == 0) else { return };
        let mut absent: Vec<_> = self.last_stores.drain().filter(|(warp, _)| arrived >> (warp % 32) & 1 == 0).collect();
        absent.sort_unstable();
        let beyond = absent.into_iter().filter(|&(_, store)| store > first.pc);
        self.suspects.extend(beyond.map(|(warp, store)| Suspect { warp, store, barrier: first.clone() }));
    }
}

fn report(site: Site, findings: &mut Findings, detail: impl FnOnce() -> String) {
    findings.in_kernel(Check::Barriers, TITLE, (site, site.instruction.executed.trailing_zeros() as usize), detail);
}
