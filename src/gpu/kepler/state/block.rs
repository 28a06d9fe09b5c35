//! The state of one block: its warps, its shared memory and its barriers.

use super::barrier::Barriers;
use super::dim3::Dim3;
use super::fault::{FaultKind, Trap};
use super::shared::SharedMemory;
use super::warp::{Pc, Warp, WarpState};
use crate::mem::{AddressSpace, LOCAL_WINDOW, Permissions, SHARED_WINDOW};

/// Where a block runs, as `%smid` and `%warpid` tell it.
#[derive(Clone, Copy, Debug)]
pub struct Placement<'a> {
    pub smx: u32,
    /// Each warp's slot in that SMX.
    pub warp_slots: &'a [u8],
}

/// What the warps of a block have in common, with what instructions need most often first.
#[derive(Clone)]
#[repr(C)]
pub struct BlockState {
    pub clock: Clock,
    pub position: Dim3,
    /// Whether it is known that nothing stores to shared memory before the next barrier opens.
    pub shared_is_read_only: bool,
    /// Why the instruction that has just executed faulted.
    pub trap: Option<Box<Trap>>,
    pub number: u64,
    pub smx: u32,
    pub shared: SharedMemory,
    pub barriers: Barriers,
    /// Whether it has been started before.
    pub has_run: bool,
}

impl BlockState {
    #[cold]
    pub fn raise(&mut self, lane: usize, kind: FaultKind) {
        self.trap = Some(Box::new(Trap { lane, kind }));
    }
}

/// A block of threads. It can be started again, as another block of the same grid.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Block {
    pub warps: Box<[Warp]>,
    pub state: BlockState,
}

impl Block {
    /// Records the block's SMX and warp slots.
    #[inline]
    pub fn place(&mut self, placement: Placement) {
        self.state.smx = placement.smx;
        for warp in &mut self.warps {
            warp.slot = placement.warp_slots.get(warp.index).copied().unwrap_or(0);
        }
    }

    /// Its number in the grid, with x varying fastest.
    #[inline]
    pub fn number(&self) -> u64 {
        self.state.number
    }

    /// Its `blockIdx`.
    pub fn position(&self) -> Dim3 {
        self.state.position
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
        self.state.barriers.live() == 0
    }

    /// How many of its warps have not exited.
    pub fn live_warps(&self) -> u32 {
        self.warps.iter().filter(|warp| warp.state != WarpState::Exited).count() as u32
    }

    /// Whether it can do nothing until other grids have finished.
    pub fn is_parked(&self) -> bool {
        let any = |wanted| self.warps.iter().any(|warp| warp.state == wanted);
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

    /// The byte at a generic address, as one thread sees it.
    pub fn read_byte(&mut self, warp: usize, lane: usize, address: u64, space: &AddressSpace) -> Option<u8> {
        if SHARED_WINDOW.contains(&address) {
            self.state.shared.bytes.get((address - SHARED_WINDOW.start) as usize).copied()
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
            *self.state.shared.bytes.get_mut((address - SHARED_WINDOW.start) as usize)? = byte;
        } else if LOCAL_WINDOW.contains(&address) {
            let local = &mut self.warps[warp].local;
            local.write(lane, local.offset_of(address - LOCAL_WINDOW.start, 1)?, &[byte]);
        } else {
            space.bytes_mut(address, 1, Permissions::GPU_WRITE).ok()?[0] = byte;
        }
        Some(())
    }
}

/// Where a straight run of instructions began. From that and its own `cycle`, a warp can work out the time.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub pc: Pc,
    /// Cycles for each instruction.
    pub pace: u64,
}
