//! Which engines a card has, and when they are busy.

use super::Selection;
use crate::config::Config;
use crate::gpu::kepler::engine::Engine;
use crate::gpu::kepler::functional::FunctionalEngine;
use crate::gpu::kepler::policy::{Policies, UnknownPolicy};
use crate::gpu::kepler::sampling::{Policy, SampledEngine};
use crate::gpu::kepler::state::NoSuchVectorUnit;
use crate::gpu::kepler::timing::TimingEngine;
use crate::observe::statistics::Mode;

/// How the GPU is simulated.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub mode: Mode,
    /// The most host threads to use.
    pub threads: usize,
    /// In functional mode these cycles are estimates.
    pub max_cycles: Option<u64>,
    /// In warp instructions.
    pub max_instructions: Option<u64>,
    pub timed: Selection,
}

/// Why a GPU cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Policy(#[from] UnknownPolicy),
    #[error(transparent)]
    VectorUnit(#[from] NoSuchVectorUnit),
}

/// An engine, and the cycles in which it has had work.
pub struct EngineSlot {
    pub is_functional: bool,
    pub engine: Box<dyn Engine>,
    /// The cycle in which its present work began.
    pub busy_since: Option<u64>,
    busy_cycles: u64,
}

impl EngineSlot {
    /// The functional engine, then in the other modes the one that times.
    pub fn all(config: &Config, settings: &Settings, policies: &Policies) -> Result<Vec<Self>, SetupError> {
        let mut functional = FunctionalEngine::new(config, settings.max_instructions, settings.threads);
        let mut timed = None;
        if settings.mode != Mode::Functional {
            let timing = TimingEngine::new(config, policies, settings.threads)?;
            let policy = match settings.mode {
                Mode::Sampled => Some(Policy::Automatic),
                _ => settings.timed.skips_whole_launches().then_some(Policy::Chosen),
            };
            let engine: Box<dyn Engine> = match policy {
                Some(policy) => {
                    Box::new(SampledEngine::new(timing, config, policy, settings.max_instructions, settings.threads))
                }
                None => Box::new(timing),
            };
            if policy == Some(Policy::Chosen) {
                functional.wait_for_dram();
            }
            timed = Some(Self::new(false, engine));
        }
        Ok([Self::new(true, Box::new(functional))].into_iter().chain(timed).collect())
    }

    fn new(is_functional: bool, engine: Box<dyn Engine>) -> Self {
        Self { is_functional, engine, busy_since: None, busy_cycles: 0 }
    }

    pub fn cycles(&self, now: u64) -> u64 {
        self.busy_cycles + self.busy_since.map_or(0, |since| now.saturating_sub(since))
    }

    /// Notes that some of its work ended in `cycle`.
    pub fn ended(&mut self, cycle: u64) {
        if self.engine.is_idle() {
            (self.busy_cycles, self.busy_since) = (self.cycles(cycle), None);
        }
    }
}
