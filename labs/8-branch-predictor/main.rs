//! Lab 8: the whole `m2s-rs` command line, with one more branch predictor.

use m2s_rs::policy::{Branch, BranchPredictor, Policies};

const ENTRIES: usize = 4096;

/// Each core has one of these.
struct Mine {
    was_taken: [bool; ENTRIES],
}

impl Default for Mine {
    fn default() -> Self {
        Self { was_taken: [false; ENTRIES] }
    }
}

// TODO: predict better. This expects a branch to do what it did the last time.
impl BranchPredictor for Mine {
    fn predict(&mut self, branch: Branch) -> bool {
        self.was_taken[branch.address as usize % ENTRIES]
    }

    fn update(&mut self, branch: Branch, taken: bool) {
        self.was_taken[branch.address as usize % ENTRIES] = taken;
    }
}

fn main() -> std::process::ExitCode {
    let mut policies = Policies::default();
    policies.branch_predictors.add("mine", |_| Box::new(Mine::default()));
    m2s_rs::CommandLine::default().policies(policies).run()
}
