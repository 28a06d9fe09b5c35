//! The state of one block: its warps, its shared memory and its barriers.

use std::ops::Range;

use super::access::Access;
use super::barrier::{Barriers, Released};
use super::context::{Clock, Global};
use super::fault::{FaultKind, KernelFault, Trap};
use super::gang::Gang;
use super::grid::Grid;
use super::lanes::{ALL_LANES, WARP_SIZE, each_lane};
use super::late::LateLoads;
use super::program::Pc;
use super::shared::SharedMemory;
use super::warp::{Warp, WarpState};
use crate::gpu::kepler::launch::Dim3;
use crate::mem::{AddressSpace, LOCAL_WINDOW, Permissions, SHARED_WINDOW};

/// Where a block runs, as `%smid` and `%warpid` tell it.
#[derive(Clone, Copy, Debug)]
pub struct Placement<'a> {
    pub smx: u32,
    /// Each warp's slot in that SMX.
    pub warp_slots: &'a [u8],
}

/// What the warps of a block have in common, with what instructions need most often first.
#[repr(C)]
pub(super) struct Common {
    pub clock: Clock,
    pub position: Dim3,
    /// Whether it is known that nothing stores to shared memory before the next barrier opens.
    pub shared_is_still: bool,
    /// Why the instruction that has just executed faulted.
    pub trap: Option<Box<Trap>>,
    pub number: u64,
    pub smx: u32,
    pub shared: SharedMemory,
    pub barriers: Barriers,
    pub late: LateLoads,
}

impl Common {
    #[cold]
    pub fn raise(&mut self, lane: usize, kind: FaultKind) {
        self.trap = Some(Box::new(Trap { lane, kind }));
    }
}

/// A block of threads. It can be started again, as another block of the same grid.
#[repr(C, align(64))]
pub struct Block {
    pub(super) warps: Box<[Warp]>,
    /// The size of each warp's register file.
    rows: usize,
    pub(super) common: Common,
}

impl Block {
    pub fn new(grid: &Grid) -> Self {
        let rows = grid.program().storage.rows();
        let warp = |index| Warp::new(index as usize, rows, grid.stack_bytes());
        let common = Common {
            number: 0,
            position: Dim3::default(),
            smx: 0,
            shared: SharedMemory::new(grid.launch.shared_bytes()),
            barriers: Barriers::default(),
            late: LateLoads::default(),
            clock: Clock::default(),
            shared_is_still: false,
            trap: None,
        };
        Self { warps: (0..grid.launch.block_warps()).map(warp).collect(), rows, common }
    }

    /// Makes this the block of `grid` with that number, at its first instruction.
    pub fn start(&mut self, grid: &Grid, number: u64, placement: Placement) {
        let (entry, threads) = (grid.program().entry(), grid.launch.block_threads() as usize);
        for warp in &mut self.warps {
            let absent = ((warp.index + 1) * WARP_SIZE).saturating_sub(threads);
            warp.start(entry, ALL_LANES >> absent);
        }
        self.common.number = number;
        self.common.position = grid.launch.grid.position(number);
        self.common.shared.unlock_all();
        self.common.shared_is_still = false;
        self.common.barriers.reset(self.warps.len() as u32);
        self.place(placement);
    }

    /// Moves the block.
    pub fn place(&mut self, placement: Placement) {
        self.common.smx = placement.smx;
        for warp in &mut self.warps {
            warp.slot = placement.warp_slots.get(warp.index).copied().unwrap_or(0);
        }
    }

    /// Its number in the grid, with x varying fastest.
    #[inline]
    pub fn number(&self) -> u64 {
        self.common.number
    }

    /// Its `blockIdx`.
    pub fn position(&self) -> Dim3 {
        self.common.position
    }

    #[inline]
    pub fn warps(&self) -> &[Warp] {
        &self.warps
    }

    pub fn warp_mut(&mut self, warp: usize) -> &mut Warp {
        &mut self.warps[warp]
    }

    /// Whether all its warps have exited.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.common.barriers.live() == 0
    }

    /// Whether it can do nothing until other grids have finished.
    pub fn is_parked(&self) -> bool {
        let any = |state| self.warps.iter().any(|warp| warp.state == state);
        any(WarpState::Suspended) && !any(WarpState::Ready) && !any(WarpState::InService)
    }

    /// Lets a warp return from its call of the host.
    pub fn resume(&mut self, warp: usize) {
        self.warps[warp].state = WarpState::Ready;
    }

    /// Keeps a warp in its call of the host until `resume`.
    pub fn suspend(&mut self, warp: usize) {
        self.warps[warp].state = WarpState::Suspended;
    }

    /// Writes the registers of a deferred load or atomic, once all its global lanes have been performed.
    #[inline]
    pub fn complete(&mut self, warp: usize, access: &Access) {
        access.write_back(access.global, &mut self.warps[warp]);
    }

    /// The byte at a generic address, as one thread sees it.
    pub fn read_byte(&mut self, warp: usize, lane: usize, address: u64, space: &AddressSpace) -> Option<u8> {
        if SHARED_WINDOW.contains(&address) {
            self.common.shared.bytes.get((address - SHARED_WINDOW.start) as usize).copied()
        } else if LOCAL_WINDOW.contains(&address) {
            let (local, mut byte) = (&mut self.warps[warp].local, [0]);
            local.read(lane, local.offset_of(address - LOCAL_WINDOW.start, 1)?, &mut byte);
            Some(byte[0])
        } else {
            space.load(address, Permissions::GPU_READ).ok()
        }
    }

    /// Writes the byte at a generic address, as one thread sees it.
    pub fn write_byte(
        &mut self,
        warp: usize,
        lane: usize,
        address: u64,
        byte: u8,
        space: &mut AddressSpace,
    ) -> Option<()> {
        if SHARED_WINDOW.contains(&address) {
            *self.common.shared.bytes.get_mut((address - SHARED_WINDOW.start) as usize)? = byte;
        } else if LOCAL_WINDOW.contains(&address) {
            let local = &mut self.warps[warp].local;
            local.write(lane, local.offset_of(address - LOCAL_WINDOW.start, 1)?, &[byte]);
        } else {
            space.bytes_mut(address, 1, Permissions::GPU_WRITE).ok()?[0] = byte;
        }
        Some(())
    }

    /// Some neighbouring warps, ready to execute.
    #[inline(always)]
    pub(super) fn gang<'a>(
        &'a mut self,
        warps: Range<usize>,
        grid: &'a Grid,
        global: Global<'a>,
        access: &'a mut Access,
    ) -> Gang<'a> {
        let uniforms = &grid.uniforms[..];
        assert!(grid.program().storage.fits(self.rows, uniforms), "a block runs only the grid that it was made for");
        Gang { warps: &mut self.warps[warps], block: &mut self.common, grid, uniforms, global, access }
    }

    /// After `warp` has stopped, wakes those that barriers have let through, and finds out when none ever will be.
    #[inline(always)]
    pub(super) fn settle(&mut self, warp: usize, grid: &Grid) -> Result<Released, Box<KernelFault>> {
        let released = self.common.barriers.take_released();
        for waiting in each_lane(released.warps) {
            self.warps[waiting].state = WarpState::Ready;
        }
        if self.common.barriers.hold_every_warp() { Err(self.deadlock(warp, grid)) } else { Ok(released) }
    }

    /// The fault that `warp` has raised at `pc`.
    #[cold]
    pub(super) fn trapped(&mut self, grid: &Grid, warp: usize, pc: Pc) -> Box<KernelFault> {
        let Trap { lane, kind } = self.common.trap.take().map_or(Trap { lane: 0, kind: FaultKind::Trap }, |trap| *trap);
        self.fault(grid, warp, Some(lane), pc, kind)
    }

    #[cold]
    fn deadlock(&self, last: usize, grid: &Grid) -> Box<KernelFault> {
        let barriers = &self.common.barriers;
        let describe = |warp: &Warp| match barriers.in_use().find(|(_, barrier)| barrier.waiting >> warp.index & 1 != 0)
        {
            Some((number, barrier)) => format!(
                "warp {} waits at barrier {number}, which has {} of the {} warps that it needs; {}",
                warp.index,
                barrier.arrived,
                barriers.expected(barrier),
                grid.describe(warp.barrier_pc),
            ),
            None => format!("warp {} has exited", warp.index),
        };
        let kind = FaultKind::Deadlock(self.warps.iter().map(describe).collect());
        self.fault(grid, last, None, self.warps[last].barrier_pc, kind)
    }
}
