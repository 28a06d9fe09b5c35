//! The whole `m2s-rs` command line, with a branch predictor of one's own.
//!
//! In the repository:
//!
//! ```sh
//! cargo run --release --example custom-predictor -- run --set cpu.model=out-of-order \
//!     --set cpu_branch.predictor=last-time /usr/bin/sort /etc/services
//! ```
//!
//! In the labs' folder it is a crate of its own, which rebuilds in seconds.

use m2s_rs::policy::{Branch, BranchPredictor, Policies};

const ENTRIES: usize = 1024;

/// A branch does what it did the last time. Its address chooses one bit.
struct LastTime([bool; ENTRIES]);

impl BranchPredictor for LastTime {
    fn predict(&mut self, branch: Branch) -> bool {
        self.0[branch.address as usize % ENTRIES]
    }

    fn update(&mut self, branch: Branch, taken: bool) {
        self.0[branch.address as usize % ENTRIES] = taken;
    }
}

fn main() -> std::process::ExitCode {
    let mut policies = Policies::default();
    policies.branch_predictors.add("last-time", |_| Box::new(LastTime([false; ENTRIES])));
    m2s_rs::CommandLine::default().policies(policies).run()
}
