//! A launch from its start to its end: the parts that each engine runs, and the sum of what they report.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::clock::{Frequency, SimTime};
use crate::gpu::kepler::engine::{Estimate, Executed, Finished};
use crate::gpu::kepler::exec::Grid;
use crate::gpu::kepler::state::KernelFault;
use crate::observe::counters::Counters;
use crate::observe::statistics::Metrics;
use crate::observe::statistics::{Coverage, KernelStatistics, Mode};
use crate::observe::{Event, InstructionCounts, LaunchEnd, LaunchStart, Series};

pub struct ActiveLaunch {
    pub grid: Arc<Grid>,
    /// The ranges of blocks that have not been given to an engine, in order.
    pub parts: VecDeque<(Mode, Range<u64>)>,
    pub timed_blocks: Range<u64>,
    pub fault: Option<Arc<KernelFault>>,
    pub start: SimTime,
    /// When its latest part ended.
    pub end: SimTime,
    pub estimate: Option<Estimate>,
    executed: Executed,
    /// The cycles and the counters of the part that was timed.
    timed: Option<(u64, Box<Counters>)>,
    instructions: Vec<InstructionCounts>,
    progress: Series,
}

impl ActiveLaunch {
    pub fn new(grid: Grid, timed_blocks: Range<u64>, start: SimTime) -> Box<Self> {
        let (before, after) = (0..timed_blocks.start, timed_blocks.end..grid.launch.grid.volume());
        let parts = match timed_blocks.is_empty() {
            true => vec![(Mode::Functional, 0..after.end)],
            false => vec![(Mode::Functional, before), (Mode::Timing, timed_blocks.clone()), (Mode::Functional, after)],
        };
        Box::new(Self {
            grid: Arc::new(grid),
            parts: parts.into_iter().filter(|(_, blocks)| !blocks.is_empty()).collect(),
            timed_blocks,
            fault: None,
            start,
            end: start,
            estimate: None,
            executed: Executed::default(),
            timed: None,
            instructions: Vec::new(),
            progress: Series::default(),
        })
    }

    /// A launch that the user did not choose, and that the sampled engine has offered to estimate.
    pub fn estimated(grid: Grid, start: SimTime) -> Box<Self> {
        let blocks = 0..grid.launch.grid.volume();
        Box::new(Self { parts: [(Mode::Sampled, blocks.clone())].into(), ..*Self::new(grid, blocks, start) })
    }

    /// Takes in what an engine has done.
    pub fn add(&mut self, part: Finished, clock: Frequency) {
        self.end = self.end.max(part.end);
        self.executed += part.executed;
        self.estimate = self.estimate.or(part.estimate);
        self.fault = self.fault.take().or(part.fault.map(Arc::from));
        // Untimed blocks have no transactions or stalls, so their executions would dilute a sample's ratios.
        if part.counters.is_some() || self.timed.is_none() {
            self.instructions = part.instructions;
        }
        if let Some(counters) = part.counters {
            let cycles = clock.ticks_at(part.end).saturating_sub(clock.first_tick_from(part.start));
            (self.timed, self.progress) = (Some((cycles, counters)), part.progress);
        }
    }

    fn cycle(&self, time: SimTime) -> Option<u64> {
        (!self.timed_blocks.is_empty()).then(|| self.grid.clock().first_tick_from(time))
    }

    pub fn start_event(&self, time: SimTime, card: Option<u8>, with_operands: bool) -> Event {
        let launch = &self.grid.launch;
        Event::LaunchStart(Box::new(LaunchStart {
            launch: self.grid.id.0,
            time,
            cycle: self.cycle(time),
            card,
            stream: launch.stream,
            space: launch.space.number(),
            grid: launch.grid.into(),
            block: launch.block.into(),
            registers: launch.kernel.registers(),
            shared_bytes: launch.shared_bytes(),
            ..self.grid.code_and_operands(with_operands)
        }))
    }

    pub fn end_event(&mut self) -> Event {
        let mut instructions = std::mem::take(&mut self.instructions);
        instructions.sort_unstable_by_key(|counts| counts.pc);
        Event::LaunchEnd(Box::new(LaunchEnd {
            launch: self.grid.id.0,
            time: self.end,
            cycle: self.cycle(self.end),
            estimated: self.estimate.is_some(),
            instructions,
            progress: std::mem::take(&mut self.progress),
        }))
    }

    /// Fills in what was measured. `cut` says why the launch was dropped, if it was. `earlier` are likely to have the same names.
    pub fn record(&self, statistics: &mut KernelStatistics, cut: Option<Coverage>, earlier: &Metrics) {
        let cut = self.fault.as_ref().map(|_| Coverage::Faulted).or(cut);
        statistics.coverage = cut.unwrap_or(Coverage::Whole);
        let (Executed { warp_instructions, thread_instructions }, launch) = (self.executed, &self.grid.launch);
        (statistics.warp_instructions, statistics.thread_instructions) = (warp_instructions, thread_instructions);
        let Some((cycles, counters)) = &self.timed else {
            let warps = launch.grid.volume().saturating_mul(launch.block_warps().into());
            let counters = Counters::untimed(warps, warp_instructions, thread_instructions);
            // How many warps had started when an untimed launch was cut is not known.
            let is_known = |name| cut.is_none() || !matches!(name, "warps_launched" | "inst_per_warp");
            statistics.metrics = Metrics::like(earlier, counters.metrics().filter(|&(name, _)| is_known(name)));
            return;
        };
        statistics.cycles = Some(*cycles);
        statistics.time_us = Some(self.grid.clock().time_of(*cycles).micros());
        statistics.metrics = Metrics::like(earlier, counters.metrics());
        if let Some(Estimate { error, timed_warp_instructions, .. }) = self.estimate {
            (statistics.estimated, statistics.cycles_error) = (true, Some(error));
            statistics.timed_warp_instructions = Some(timed_warp_instructions);
        }
        let Range { start, end } = self.timed_blocks;
        if end - start != launch.grid.volume() {
            statistics.coverage = cut.unwrap_or(Coverage::Sample);
            statistics.timed_blocks = Some([start, end]);
            statistics.timed_warp_instructions = Some(counters.instructions);
        }
    }
}
