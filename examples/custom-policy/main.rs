//! The whole `m2s-rs` command line, with a warp scheduler and a counter of one's own.
//!
//! In the repository:
//!
//! ```sh
//! cargo run --release --example custom-policy -- run --set smx.warp_scheduler=lowest-slot examples/vector_add.c
//! ```
//!
//! In the labs' folder it is a crate of its own, which rebuilds in seconds.

use std::collections::BTreeMap;

use m2s_rs::events::{Counter, Event, Kind, Kinds, Observer};
use m2s_rs::policy::{Policies, WarpScheduler, Warps};

/// Issues the ready warp in the lowest slot.
struct LowestSlot;

impl WarpScheduler for LowestSlot {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        warps.ready().first()
    }
}

/// Counts, for each launch, the instructions that all 32 lanes executed.
#[derive(Default)]
struct FullWarps(BTreeMap<u64, u64>);

impl Observer for FullWarps {
    fn kinds(&self) -> Kinds {
        Kind::Gpu.into()
    }

    fn observe(&mut self, event: &Event) {
        if let Event::GpuInstruction(instruction) = event {
            *self.0.entry(instruction.warp.launch).or_default() += u64::from(instruction.executed == u32::MAX);
        }
    }

    fn counters(&self) -> Vec<Counter> {
        self.0
            .iter()
            .map(|(&launch, &count)| Counter::of_launch(launch, "full_warp_instructions", count as f64))
            .collect()
    }
}

fn main() -> std::process::ExitCode {
    let mut policies = Policies::default();
    policies.warp_schedulers.add("lowest-slot", |_| Box::new(LowestSlot));
    m2s_rs::CommandLine::default().policies(policies).observer(FullWarps::default()).run()
}
