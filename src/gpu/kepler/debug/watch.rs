//! Watchpoints, and whether an instruction of a warp has touched one.

use std::mem::offset_of;
use std::ops::Range;

use super::addresses::{self, FrameRecord};
use super::filter::Filter;
use super::frames;
use super::thread::Lane;
use crate::gpu::kepler::exec::{Access, AccessKind, Site, Step};
use crate::gpu::kepler::state::{Mask, each_lane, has_lane};
use crate::mem::{LOCAL_WINDOW, SHARED_WINDOW};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WatchKind {
    Write,
    Read,
    ReadWrite,
}

#[derive(Clone, PartialEq)]
pub struct Watchpoint {
    pub bytes: Range<u64>,
    pub kind: WatchKind,
}

/// A lane has touched a watched byte.
#[derive(Clone, Copy)]
pub struct Hit {
    pub lane: usize,
    pub kind: WatchKind,
    pub address: u64,
    pub is_global: bool,
}

impl Watchpoint {
    /// The first watched byte of an access, if that is of the watched kind.
    pub fn first_touched(&self, address: u64, len: u64, how: WatchKind) -> Option<u64> {
        let first = address.max(self.bytes.start);
        let is_watched = self.kind == how || self.kind == WatchKind::ReadWrite || how == WatchKind::ReadWrite;
        (is_watched && first < self.bytes.end && first - address < len).then_some(first)
    }

    /// What a step did to it. Shared memory is that of the `owner`'s block, and local memory and registers are its own.
    pub(super) fn hit(
        &self,
        (owner, only): (Option<Lane>, &Filter),
        site: &Site,
        step: &Step,
        access: &Access,
    ) -> Option<Hit> {
        let id = site.block.warp_id(site.grid, site.warp);
        let is_its_block = owner.is_none_or(|Lane { warp, .. }| (warp.launch, warp.block) == (id.launch, id.block));
        let own_lane: Mask = owner.filter(|owner| owner.warp == id).map_or(0, |owner| 1 << owner.lane);
        let stack = LOCAL_WINDOW.start + u64::from(site.block.warps()[site.warp].local.bottom());
        let spaces = [
            (access.global, 0),
            (if is_its_block { access.shared } else { 0 }, SHARED_WINDOW.start),
            (access.local & own_lane, stack),
        ];
        let how = match access.kind {
            _ if !step.accessed => None,
            AccessKind::Constant | AccessKind::Texture => None,
            AccessKind::Load | AccessKind::ReadOnlyLoad => Some(WatchKind::Read),
            AccessKind::Store => Some(WatchKind::Write),
            AccessKind::Atomic(_) | AccessKind::Reduction(_) => Some(WatchKind::ReadWrite),
        };
        let lanes = spaces.into_iter().flat_map(|(lanes, start)| each_lane(lanes).map(move |lane| (lane, start)));
        let hits = lanes.filter_map(|(lane, start)| {
            let address = self.first_touched(start + access.addresses[lane], access.bytes.into(), how?)?;
            Some(Hit { lane, kind: self.kind, address, is_global: start == 0 })
        });
        let is_chosen = |hit: &Hit| has_lane(only.lanes(site.grid, site.block, site.warp), hit.lane);
        let in_registers = || self.hit_in_registers(each_lane(own_lane).next()?, site, step).filter(is_chosen);
        // Of the lanes that store to one place, the last leaves its value.
        hits.filter(is_chosen).last().or_else(in_registers)
    }

    fn hit_in_registers(&self, lane: usize, site: &Site, step: &Step) -> Option<Hit> {
        let program = site.grid.program();
        let depth = frames::places(program, &site.block.warps()[site.warp], lane).len().checked_sub(1)?;
        let uses = program.uses(step.pc);
        let written = uses.written_registers().map(|register| (4 * u64::from(register.0), WatchKind::Write));
        let read = uses.read_registers().map(|register| (4 * u64::from(register.0), WatchKind::Read));
        let predicate = |number| offset_of!(FrameRecord, predicates) as u64 + 4 * u64::from(number);
        let set = uses.written_predicates().map(|number| (predicate(number), WatchKind::Write));
        let address =
            written.chain(read).chain(set).filter(|_| has_lane(step.lanes, lane)).find_map(|(offset, how)| {
                let copies = [addresses::REGISTERS, addresses::record(depth)];
                copies.into_iter().find_map(|record| self.first_touched(record + offset, 4, how))
            })?;
        Some(Hit { lane, kind: self.kind, address, is_global: false })
    }
}
