//! Lab 8: the whole `m2s-rs` command line, with one more branch predictor.

use m2s_rs::policy::{Branch, BranchPredictor, Policies};

const BRANCHES: usize = 64;
const HISTORIES: usize = 16;

/// Two-bit counters, chosen by a branch's address, its own history and that of all branches.
struct Mine {
    counters: [[[u8; HISTORIES]; HISTORIES]; BRANCHES],
    local: [usize; BRANCHES],
    global: usize,
}

impl Default for Mine {
    fn default() -> Self {
        Self { counters: [[[2; HISTORIES]; HISTORIES]; BRANCHES], local: [0; BRANCHES], global: 0 }
    }
}

impl Mine {
    fn counter(&mut self, branch: Branch) -> &mut u8 {
        let row = branch.address as usize % BRANCHES;
        &mut self.counters[row][self.local[row]][self.global]
    }
}

fn shift_in(history: &mut usize, taken: bool) {
    *history = (*history * 2 + usize::from(taken)) % HISTORIES;
}

impl BranchPredictor for Mine {
    fn predict(&mut self, branch: Branch) -> bool {
        *self.counter(branch) >= 2
    }

    fn update(&mut self, branch: Branch, taken: bool) {
        let counter = self.counter(branch);
        *counter = if taken { (*counter + 1).min(3) } else { counter.saturating_sub(1) };
        shift_in(&mut self.local[branch.address as usize % BRANCHES], taken);
        shift_in(&mut self.global, taken);
    }
}

fn main() -> std::process::ExitCode {
    let mut policies = Policies::default();
    policies.branch_predictors.add("mine", |_| Box::new(Mine::default()));
    m2s_rs::CommandLine::default().policies(policies).run()
}
