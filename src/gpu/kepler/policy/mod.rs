//! The decisions that users can replace: each is a small trait, and each policy a short file with a name.

pub mod block;
pub mod memory;
mod registry;
pub mod warp;

pub use block::{BlockOffer, BlockScheduler, SmxLoad};
pub use registry::{Maker, Registry, UnknownPolicy};
pub use warp::{WarpScheduler, WarpSet, Warps};

/// The policies that a configuration can name. The default holds the built-in ones; add your own to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policies {
    /// The choices for `smx.warp_scheduler`.
    pub warp_schedulers: Registry<Maker<dyn WarpScheduler>>,
    /// The choices for `dispatch.block_scheduler`.
    pub block_schedulers: Registry<Maker<dyn BlockScheduler>>,
}

impl Default for Policies {
    fn default() -> Self {
        let mut policies = Self { warp_schedulers: Registry::empty(), block_schedulers: Registry::empty() };

        let warps = &mut policies.warp_schedulers;
        warps.add("gto", |_| Box::new(warp::greedy_then_oldest::GreedyThenOldest::default()));
        warps.add("lrr", |_| Box::new(warp::loose_round_robin::LooseRoundRobin::default()));
        warps.add("two-level", |config| Box::new(warp::two_level::TwoLevel::new(config.smx.active_warps as usize)));

        let blocks = &mut policies.block_schedulers;
        blocks.add("round-robin", |_| Box::new(block::round_robin::RoundRobin::default()));
        blocks.add("least-loaded", |_| Box::new(block::least_loaded::LeastLoaded));
        blocks.add("fill-first", |_| Box::new(block::fill_first::FillFirst));

        policies
    }
}
