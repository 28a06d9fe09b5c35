//! Lab 5: the whole `m2s-rs` command line, with one more warp scheduler.

use m2s_rs::policy::{Policies, WarpScheduler, Warps};

/// Each of an SMX's four schedulers has one of these. Add fields to remember things from cycle to cycle.
#[derive(Default)]
struct Mine {}

impl WarpScheduler for Mine {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        // The last warps of a block have the most to do, so they must not wait for the others.
        warps.youngest(warps.ready())
    }
}

fn main() -> std::process::ExitCode {
    let mut policies = Policies::default();
    policies.warp_schedulers.add("mine", |_| Box::new(Mine::default()));
    m2s_rs::CommandLine::default().policies(policies).run()
}
