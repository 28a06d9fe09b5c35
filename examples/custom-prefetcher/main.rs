//! The whole `m2s-rs` command line, with a prefetcher of one's own that has a setting of its own.
//!
//! In the repository:
//!
//! ```sh
//! cargo run --release --example custom-prefetcher -- run --set l2.prefetcher=ahead --set l2.distance=64 \
//!     --stats s.json examples/vector_add.c
//! ```
//!
//! In the labs' folder it is a crate of its own, which rebuilds in seconds.

use m2s_rs::policy::{DemandAccess, Policies, Prefetcher, Setting, Settings};

const DISTANCE: Setting<u32> = Setting::whole("distance", 4, 1..=4096, "lines", "How far ahead to fetch.");

/// Each load fetches the line at a fixed distance from its own.
struct Ahead {
    distance: u64,
}

impl Ahead {
    fn new(settings: &Settings) -> Self {
        Self { distance: settings.get(&DISTANCE).into() }
    }
}

impl Prefetcher for Ahead {
    fn observe(&mut self, access: &DemandAccess, prefetches: &mut Vec<u64>) {
        if !access.write {
            prefetches.push(access.line + self.distance);
        }
    }
}

fn main() -> std::process::ExitCode {
    let mut policies = Policies::default();
    policies.prefetchers.add_with_settings("ahead", &[&DISTANCE], |_, settings| Box::new(Ahead::new(settings)));
    m2s_rs::CommandLine::default().policies(policies).run()
}
