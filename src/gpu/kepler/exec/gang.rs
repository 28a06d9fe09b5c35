//! Warps that execute an instruction together.
//!
//! Finding an instruction's handler and its operands costs the host as much as the arithmetic does. So a handler is
//! given all the warps of a block that have reached its instruction, and loops over them.

use super::access::Access;
use super::barrier::WarpSet;
use super::block::Common;
use super::context::{Context, Flow, Global, Test};
use super::grid::Grid;
use super::lanes::{Mask, Row};
use super::warp::Warp;

/// The most warps in a block.
const MAX_GANG: usize = WarpSet::BITS as usize;

/// Warps of one block, and all that they can reach. Those with `running` lanes take part.
pub struct Gang<'a> {
    pub(super) warps: &'a mut [Warp],
    pub(super) block: &'a mut Common,
    pub(super) grid: &'a Grid,
    pub(super) uniforms: &'a [Row],
    pub(super) global: Global<'a>,
    pub(super) access: &'a mut Access,
}

/// Whether every warp of a gang goes on to the next instruction. If not, each warp's `flow` tells.
pub type Straight = bool;

impl Gang<'_> {
    /// Runs `body` for each warp that has lanes which pass `guard`, in order and up to the first fault.
    #[inline(always)]
    pub(super) fn each(&mut self, guard: Test, body: &impl Fn(&mut Context, Mask) -> Flow) -> Straight {
        let (block, access, mut global) = (&mut *self.block, &mut *self.access, self.global.reborrow());
        let (grid, uniforms, mut straight) = (self.grid, self.uniforms, true);
        for warp in &mut *self.warps {
            let lanes = warp.running & guard.lanes(warp);
            if lanes == 0 {
                continue;
            }
            let flow = body(&mut Context { warp, block, grid, uniforms, global: global.reborrow(), access }, lanes);
            if flow != Flow::Next {
                (warp.flow, straight) = (flow, false);
                if flow == Flow::Fault {
                    break;
                }
            }
        }
        straight
    }

    /// Runs `body` with only those lanes running that pass `guard` and that `keep` gives for their warp.
    #[inline(always)]
    fn narrowed(
        &mut self,
        guard: Test,
        keep: &impl Fn(&Warp) -> Mask,
        body: impl Fn(&mut Self) -> Straight,
    ) -> Straight {
        let mut running = [0; MAX_GANG];
        for (index, warp) in self.warps.iter_mut().enumerate() {
            running[index % MAX_GANG] = warp.running;
            warp.running &= guard.lanes(warp) & keep(warp);
        }
        let straight = body(self);
        for (index, warp) in self.warps.iter_mut().enumerate() {
            warp.running = running[index % MAX_GANG];
        }
        straight
    }
}

/// An instruction, ready to run on the lanes of a gang that pass a guard.
pub struct Handler(pub(super) Box<Run>);

type Run = dyn Fn(&mut Gang, Test) -> Straight + Send + Sync;

impl Handler {
    /// The handler that runs `body` for each warp. It is given the warp's lanes, of which there is at least one.
    /// For vector code, see [`Simd::handler`](super::Simd::handler).
    pub fn new(body: impl Fn(&mut Context, Mask) -> Flow + Send + Sync + 'static) -> Self {
        Self(Box::new(move |gang, guard| gang.each(guard, &body)))
    }

    #[inline(always)]
    pub(super) fn run(&self, gang: &mut Gang, guard: Test) -> Straight {
        (*self.0)(gang, guard)
    }

    /// This instruction, but only for the lanes that `keep` gives.
    pub(super) fn only_for(self, keep: impl Fn(&Warp) -> Mask + Send + Sync + 'static) -> Self {
        Self(Box::new(move |gang, guard| gang.narrowed(guard, &keep, |gang| self.run(gang, Test::TRUE))))
    }

    /// This instruction, and then `next` for the same lanes of the warps that go straight on.
    pub(super) fn then(self, next: Self) -> Self {
        let both = move |gang: &mut Gang| {
            let straight = self.run(gang, Test::TRUE);
            let goes_on = |warp: &Warp| if warp.flow == Flow::Next { Mask::MAX } else { 0 };
            if straight {
                return next.run(gang, Test::TRUE);
            }
            if gang.block.trap.is_none() {
                gang.narrowed(Test::TRUE, &goes_on, |gang| next.run(gang, Test::TRUE));
            }
            false
        };
        // The first may change the guard's predicate, so the lanes are fixed before it runs.
        Self(Box::new(move |gang, guard| match guard {
            Test::TRUE => both(gang),
            _ => gang.narrowed(guard, &|_| Mask::MAX, &both),
        }))
    }
}
