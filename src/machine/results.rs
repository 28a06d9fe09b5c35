//! Gathers the statistics from the parts of a machine that has stopped.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::{Ending, Interruption, Machine};
use crate::files::ProcessStatus;
use crate::observe::statistics::{
    Coverage, CpuTotals, FORMAT, GpuTotals, Host, KernelStatistics, LaunchLog, Mode, Statistics,
};
use crate::observe::{Counter, Event, Observers};

/// All that a run leaves behind.
pub struct Results {
    pub statistics: Statistics,
    pub ending: Ending,
    /// The observers, which have seen their last event.
    pub observers: Observers,
    /// What went wrong when they finished.
    pub errors: Vec<io::Error>,
}

/// Gives the statistics so far without borrowing the machine, for when memory runs out in the middle of a step.
pub struct PartialResults {
    outline: Statistics,
    launches: LaunchLog,
    x86_instructions: Arc<AtomicU64>,
    started: Instant,
}

impl PartialResults {
    /// The statistics up to the last launch that had ended.
    pub fn statistics(self) -> Option<Statistics> {
        let mut kernels = self.launches.take()?;
        // A launch is recorded as not started until it ends.
        let is_open = |kernel: &KernelStatistics| kernel.coverage == Coverage::NotStarted;
        while kernels.pop_if(|kernel| is_open(kernel)).is_some() {}
        kernels.iter_mut().filter(|kernel| is_open(kernel)).for_each(|kernel| kernel.coverage = Coverage::Unknown);
        Some(Statistics {
            x86: CpuTotals { instructions: self.x86_instructions.load(Ordering::Relaxed), ..CpuTotals::default() },
            gpu: instruction_totals(&kernels),
            estimated: kernels.iter().any(|kernel| kernel.estimated),
            kernels,
            host: host_costs(self.started),
            ..self.outline
        })
    }
}

impl Machine {
    /// Ends the run. Launches that are still running are counted as far as they came.
    pub fn finish(mut self, ending: Ending, command: Vec<String>) -> Results {
        let message = ending.message().map(|message| message + &self.whereabouts(&ending));
        let kernels = self.gpu.finish(&mut self.observers);
        self.cuda.end_ranges(self.now, &mut self.observers);
        if let Some(message) = message {
            self.observers.emit(Event::Fault(message));
        }
        self.linux.finish_files().into_iter().for_each(|warning| self.observers.warn(warning));
        self.linux.timing_complaint().into_iter().for_each(|warning| self.observers.warn(warning));
        let errors = self.observers.finish();
        let (is_timing, is_sampled) = (self.gpu.mode() != Mode::Functional, self.gpu.mode() == Mode::Sampled);
        let mut started = kernels.iter().filter(|kernel| kernel.coverage != Coverage::NotStarted);
        let all_timed = started.all(KernelStatistics::is_wholly_timed);
        let estimated = kernels.iter().any(|kernel| kernel.estimated);
        let x86 = self.linux.cpu_totals(&self.spaces, self.x86_instructions);
        let cycles: Vec<u64> = self.gpu.iter().map(|card| card.cycles()).collect();
        let mut statistics = Statistics {
            estimated: estimated || x86.estimated,
            partial: !ending.is_complete() || kernels.iter().any(|kernel| !kernel.coverage.is_finished()),
            // The clock runs on rough estimates during a launch that is not timed.
            time_us: (all_timed || is_sampled).then(|| self.now.micros()),
            x86,
            gpu: GpuTotals {
                cycles: is_timing.then(|| cycles.iter().sum()),
                cycles_by_card: if is_timing && cycles.len() > 1 { cycles } else { Vec::new() },
                // Estimates from the same samples err the same way, so their errors add up.
                cycles_error: (is_sampled && estimated)
                    .then(|| kernels.iter().filter_map(|kernel| kernel.cycles_error).sum()),
                timed_warp_instructions: (is_timing && !all_timed)
                    .then(|| kernels.iter().map(KernelStatistics::timed_instructions).sum()),
                ..instruction_totals(&kernels)
            },
            kernels,
            host: Host {
                gpu_seconds: self.gpu.iter().map(|card| card.host_seconds()).sum(),
                shares: self.gpu.work_shares(),
                ..host_costs(self.started)
            },
            ..self.outline(&ending, command)
        };
        self.observers.counters().into_iter().for_each(|counter| add_counter(&mut statistics, counter));
        Results { statistics, ending, observers: self.observers, errors }
    }

    /// Where each thread and kernel was when a limit or a signal stopped the run, each on a new line.
    fn whereabouts(&mut self, ending: &Ending) -> String {
        // Reading the program's symbols takes memory.
        if !matches!(ending, Ending::Limit(_) | Ending::Interrupted(_)) || ending.is_out_of_memory() {
            return String::new();
        }
        let parts = [self.linux.describe_threads(&self.spaces)]
            .into_iter()
            .chain(self.gpu.iter_mut().flat_map(|card| card.describe_launches()));
        parts.filter(|part| !part.is_empty()).map(|part| format!("\n{part}")).collect()
    }

    pub fn partial_results(&self, command: Vec<String>) -> PartialResults {
        PartialResults {
            outline: self.outline(&Ending::Interrupted(Interruption::OutOfMemory), command),
            launches: self.gpu.log(),
            x86_instructions: Arc::clone(&self.x86_instructions_at_call),
            started: self.started,
        }
    }

    /// The statistics without their counts.
    fn outline(&self, ending: &Ending, command: Vec<String>) -> Statistics {
        Statistics {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            command,
            mode: self.gpu.mode(),
            config: serde_json::to_value(&self.config).unwrap_or_default(),
            exit: ending.exit(),
            partial: !ending.is_complete(),
            ..Statistics::default()
        }
    }
}

fn instruction_totals(kernels: &[KernelStatistics]) -> GpuTotals {
    GpuTotals {
        warp_instructions: kernels.iter().map(|kernel| kernel.warp_instructions).sum(),
        thread_instructions: kernels.iter().map(|kernel| kernel.thread_instructions).sum(),
        ..GpuTotals::default()
    }
}

fn host_costs(started: Instant) -> Host {
    Host {
        seconds: started.elapsed().as_secs_f64(),
        // `getrusage` will not do: its peak includes the memory of whatever program started this one.
        peak_rss_bytes: ProcessStatus::own().bytes("VmHWM").unwrap_or_default(),
        ..Host::default()
    }
}

fn add_counter(statistics: &mut Statistics, Counter { launch, name, value }: Counter) {
    match launch.and_then(|launch| statistics.kernels.get_mut(launch as usize)) {
        Some(kernel) => kernel.metrics.insert(name, value),
        None if value.is_finite() => drop(statistics.counters.insert(name, value)),
        None => {}
    }
}
