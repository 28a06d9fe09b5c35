//! A warp's registers and divergence stack at any instruction, rebuilt by replaying what the trace says was written.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::navigator::{Navigator, Position};
use crate::observe::{Event, GpuInstruction, StackEntry, WarpId};
use crate::trace::{Filter, TraceError, each_lane};

/// A jump replays at most this many chunks, so that it stays quick. What was written before them is shown as unknown.
const REPLAYED_CHUNKS: usize = 40;

/// What is known of a warp.
#[derive(Clone, Default)]
pub struct WarpState {
    /// Each register's lanes.
    pub registers: BTreeMap<u8, [Option<u32>; 32]>,
    /// For each predicate, the lanes in which it is true.
    pub predicates: BTreeMap<u8, u32>,
    pub stack: Vec<StackEntry>,
    /// Whether the replay began after the warp had.
    pub incomplete: bool,
}

impl WarpState {
    pub fn apply(&mut self, instruction: &GpuInstruction) {
        let (Some(effects), executed) = (&instruction.effects, instruction.executed) else { return };
        for value in &effects.registers {
            let lanes = self.registers.entry(value.register).or_default();
            each_lane(executed).for_each(|lane| lanes[lane] = Some(value.lanes[lane]));
        }
        for value in &effects.predicates {
            let lanes = self.predicates.entry(value.predicate).or_default();
            *lanes = *lanes & !executed | value.lanes & executed;
        }
        if let Some(stack) = &effects.stack {
            self.stack.clone_from(stack);
        }
    }
}

/// The resident warps at the start of one chunk.
#[derive(Default)]
pub struct Warps {
    /// The chunks that have been replayed.
    replayed: std::ops::Range<usize>,
    /// By launch and block, then by warp.
    blocks: FxHashMap<(u64, u64), FxHashMap<u8, WarpState>>,
    unlimited: bool,
}

impl Warps {
    /// Lifts the limit on how far back the next replay starts.
    pub fn replay_everything(&mut self) {
        *self = Self { unlimited: true, ..Self::default() };
    }

    /// The state of `warp` just before the event at `position`.
    pub fn before(
        &mut self,
        navigator: &mut Navigator,
        position: Position,
        warp: WarpId,
    ) -> Result<WarpState, TraceError> {
        let own_block = Filter::of_warp(warp);
        let born = (0..position.chunk).position(navigator.trace.chunk_test(&own_block)).unwrap_or(position.chunk);
        let reach = if std::mem::take(&mut self.unlimited) { usize::MAX } else { REPLAYED_CHUNKS };
        let start = born.max(position.chunk.saturating_sub(reach));
        if !(self.replayed.start <= start && (start..=position.chunk).contains(&self.replayed.end)) {
            (self.replayed, self.blocks) = (start..start, FxHashMap::default());
        }
        while self.replayed.end < position.chunk {
            navigator.trace.chunk(self.replayed.end)?.iter().for_each(|record| self.apply(&record.event));
            self.replayed.end += 1;
        }

        let known = self.blocks.get(&(warp.launch, warp.block)).and_then(|block| block.get(&warp.warp));
        let mut state = WarpState { incomplete: self.replayed.start > born, ..known.cloned().unwrap_or_default() };
        for record in navigator.chunk(position.chunk)?.iter().take(position.index) {
            if let Some((instruction, _)) = record.instruction().filter(|(instruction, _)| instruction.warp == warp) {
                state.apply(instruction);
            }
        }
        Ok(state)
    }

    fn apply(&mut self, event: &Event) {
        match event {
            Event::GpuInstruction(instruction @ GpuInstruction { warp, effects: Some(_), .. }) => {
                self.blocks
                    .entry((warp.launch, warp.block))
                    .or_default()
                    .entry(warp.warp)
                    .or_default()
                    .apply(instruction);
            }
            Event::BlockEnd(end) => drop(self.blocks.remove(&(end.launch, end.block))),
            _ => {}
        }
    }
}
