//! What an instruction sees while it executes, and the operands by which it reaches that.

use super::access::Access;
use super::block::Common;
use super::divergence::TokenKind;
use super::fault::FaultKind;
pub use super::gang::Handler;
use super::grid::Grid;
use super::lanes::{Mask, Row};
pub use super::operand::{Source, Target};
use super::program::Pc;
use super::warp::{PT, ServiceCall, Warp, WarpState};
use crate::mem::AddressSpace;

/// What follows an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    /// The next instruction, with the same lanes.
    #[default]
    Next,
    /// The warp's `pc`, with its active lanes: either may have changed.
    Jump,
    /// The same, but the warp seems to be polling memory, so others should have a turn.
    Poll,
    /// The warp has exited, arrived at a barrier or called the host. Its `pc` is set.
    Stop,
    /// The launch ends, for the reason given to [`Context::raise`].
    Fault,
}

/// A predicate as an input, perhaps negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    pub(super) predicate: u8,
    pub(super) flip: Mask,
}

impl Test {
    pub const TRUE: Self = Self { predicate: PT as u8, flip: 0 };

    /// The lanes of `warp` in which it holds.
    #[inline(always)]
    pub(super) fn lanes(self, warp: &Warp) -> Mask {
        warp.predicates[usize::from(self.predicate % 16)] ^ self.flip
    }
}

/// A predicate as an output.
#[derive(Clone, Copy, Debug)]
pub struct PredicateTarget(pub(super) u8);

/// How global memory is reached.
pub(super) enum Global<'a> {
    /// Accesses happen at once, and need not be described.
    Direct(&'a mut AddressSpace),
    /// Every access is described in the context's `access`, and global writes are left for the caller to perform.
    Deferred(&'a AddressSpace),
    /// The instruction [runs ahead](super::ahead), so it has no global access and nothing is described.
    Unused(&'a AddressSpace),
}

impl Global<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> Global<'_> {
        match self {
            Self::Direct(space) => Global::Direct(space),
            Self::Deferred(space) => Global::Deferred(space),
            Self::Unused(space) => Global::Unused(space),
        }
    }

    #[inline(always)]
    pub fn space(&self) -> &AddressSpace {
        match self {
            Self::Direct(space) => space,
            Self::Deferred(space) | Self::Unused(space) => space,
        }
    }
}

/// Where a straight run of instructions began. From that and its own `cycle`, a warp can work out the time.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub pc: Pc,
    /// Cycles for each instruction.
    pub pace: u64,
}

/// One warp and all that it can reach.
pub struct Context<'a> {
    pub(super) warp: &'a mut Warp,
    pub(super) block: &'a mut Common,
    pub(super) grid: &'a Grid,
    pub(super) uniforms: &'a [Row],
    pub(super) global: Global<'a>,
    pub(super) access: &'a mut Access,
}

impl Context<'_> {
    /// The context to hand to a function that is not inlined. This one then need not be built in memory.
    #[inline(always)]
    pub(super) fn lend(&mut self) -> Context<'_> {
        let Self { warp, block, grid, uniforms, global, access } = self;
        Context { warp, block, grid, uniforms, global: global.reborrow(), access }
    }

    #[inline(always)]
    pub fn test(&self, test: Test) -> Mask {
        test.lanes(self.warp)
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, target: PredicateTarget, lanes: Mask, value: Mask) {
        let predicate = &mut self.warp.predicates[usize::from(target.0 % 16)];
        *predicate = *predicate & !lanes | value & lanes;
    }

    /// The cycle in which the instruction at `pc` executes.
    #[inline(always)]
    pub(super) fn cycle_at(&self, pc: Pc) -> u64 {
        self.warp.cycle + (pc - self.block.clock.pc) as u64 * self.block.clock.pace
    }

    /// Ends the launch because of what `lane` did.
    #[inline(always)]
    pub fn raise(&mut self, lane: usize, kind: FaultKind) -> Flow {
        self.block.raise(lane, kind);
        Flow::Fault
    }

    /// Sends `lanes` to `target`. Any other active lanes go on from `next` afterwards.
    #[inline(always)]
    pub(super) fn branch(&mut self, lanes: Mask, target: Pc, next: Pc) {
        let left_behind = self.warp.active & !lanes;
        if left_behind != 0 {
            self.warp.stack.push(TokenKind::Diverged, left_behind, next);
            self.warp.diverged = true;
        }
        (self.warp.pc, self.warp.active) = (target, lanes);
    }

    /// Makes `lanes` wait for the newest token of `kind`; without one they exit. The others go on from `next`.
    #[inline(always)]
    pub(super) fn wait_for(&mut self, kind: TokenKind, lanes: Mask, next: Pc) -> Flow {
        if !self.warp.stack.wait_for(kind, lanes) {
            self.warp.live &= !lanes;
        }
        self.go_on_without(lanes, next)
    }

    /// Ends the threads of `lanes`. The others go on from `next`.
    #[inline(always)]
    pub(super) fn exit(&mut self, lanes: Mask, next: Pc) -> Flow {
        self.warp.stack.remove(lanes);
        self.warp.live &= !lanes;
        self.go_on_without(lanes, next)
    }

    #[inline(always)]
    fn go_on_without(&mut self, lanes: Mask, next: Pc) -> Flow {
        let warp = &mut *self.warp;
        (warp.pc, warp.active) = (next, warp.active & !lanes);
        if warp.active != 0 {
            warp.diverged = true;
        } else if let Some(token) = warp.stack.pop() {
            (warp.pc, warp.active) = (token.pc, token.lanes);
        } else {
            warp.state = WarpState::Exited;
            self.block.barriers.warp_exited();
            return Flow::Stop;
        }
        Flow::Jump
    }

    /// Stops the warp, whose `pc` is already the place to return to, until the host has served `call`.
    pub(super) fn call_host(&mut self, call: ServiceCall) -> Flow {
        if self.warp.state != WarpState::Exited {
            (self.warp.call, self.warp.state) = (call, WarpState::InService);
        }
        Flow::Stop
    }
}
