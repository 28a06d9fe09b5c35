//! What the front end does when a block ends, faults or calls a service, and when it waits for other grids.

use super::chip::{Chip, LaunchSlot};
use super::dispatch::BlockSlot;
use super::front_end::FrontEnd;
use super::smx::{Report, ReportKind};
use crate::gpu::kepler::services::Services;
use crate::gpu::kepler::state::{Block, KernelFault, WarpState};
use crate::mem::Spaces;

impl FrontEnd {
    pub fn handle(
        &mut self,
        block_slot: BlockSlot,
        report: Report,
        chip: &mut Chip,
        spaces: &mut Spaces,
        services: &mut Services,
    ) {
        let Report { cycle, launch: slot, kind, .. } = report;
        if self.launch_mut(slot).aborted {
            return;
        }
        let (grid, smx) = (&chip.launches[slot].grid, chip.smxs[block_slot.smx].get());
        match kind {
            ReportKind::Ended => {
                services.block_ended(grid, smx.blocks.block_mut(block_slot.block));
                let (timed, executed) =
                    (self.launch_mut(slot), &mut smx.blocks.executed[usize::from(block_slot.block)]);
                timed.longest_block = timed.longest_block.max(std::mem::take(executed).iter().sum());
                self.free_block_slot(block_slot, slot, cycle);
                self.place_blocks(chip, cycle);
            }
            ReportKind::Service(warp) => {
                let (block, now) = (smx.blocks.block_mut(block_slot.block), self.config.core_clock().time_of(cycle));
                if let Err(fault) = services.call(grid, block, warp, &mut spaces[grid.launch.space], now) {
                    return self.fail(slot, fault, chip);
                }
                if block.warps()[warp].state() == WarpState::Suspended {
                    self.suspended.insert(block_slot, slot);
                } else {
                    let returns = cycle + u64::from(self.config.smx.service_latency);
                    smx.resume_warp(block_slot.block, warp, returns.max(chip.quantum.end));
                }
            }
            ReportKind::Fault(fault) => self.fail(slot, fault, chip),
        }
    }

    fn fail(&mut self, slot: LaunchSlot, fault: Box<KernelFault>, chip: &mut Chip) {
        let finished = self.abort(chip.launches[slot].grid.id, Some(fault), chip.quantum.end, chip);
        self.finished.extend(finished);
    }

    /// Takes the blocks that can only wait for other grids off their SMXs, which those grids may need.
    pub fn park_blocks(&mut self, chip: &mut Chip) {
        if self.suspended.is_empty() {
            return;
        }
        let now = chip.quantum.end;
        let is_parked =
            |(block_slot, _): &(BlockSlot, _)| chip.smxs[block_slot.smx].get().blocks.is_parked(block_slot.block);
        let parked: Vec<_> =
            self.suspended.iter().map(|(&block_slot, &slot)| (block_slot, slot)).filter(is_parked).collect();
        for (block_slot, slot) in parked {
            let block = chip.smxs[block_slot.smx].get().evict(
                block_slot.block,
                slot,
                now,
                &mut chip.tallies[0].get()[slot.index()],
            );
            self.launch_mut(slot).parked.extend(block.map(|block| (block.number(), block)));
            self.free_block_slot(block_slot, slot, now);
            self.place_blocks(chip, now);
        }
    }

    /// Lets the warps go on whose grids have finished, as of `now`.
    pub fn resume_blocks(&mut self, chip: &mut Chip, services: &mut Services, now: u64) {
        if services.woken_blocks().is_empty() {
            return;
        }
        for (block_slot, &slot) in &self.suspended {
            let resume = |block: &mut Block| services.resume(&chip.launches[slot].grid, block);
            chip.smxs[block_slot.smx].get().resume_block(block_slot.block, now, resume);
        }
        for (id, number) in services.woken_blocks() {
            if let Some(mut timed) = self.parked_launches.remove(&id) {
                timed.ready = now;
                self.submit(timed);
            }
            let resident = self.resident.iter_mut().map(|(_, timed)| timed);
            let mut launches = resident.chain(self.incoming.values_mut()).chain(self.queued.values_mut());
            if let Some(timed) = launches.find(|timed| timed.grid.id == id) {
                timed.resume(number, services);
            }
        }
        self.place_blocks(chip, now);
    }
}
