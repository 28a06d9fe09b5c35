//! The public Rust interface.

use std::process::Command;

use m2s_rs::{Config, Simulation};

use crate::run::vector_add;
use crate::support::*;

#[test]
fn two_machines_run_in_one_process_without_touching_each_other() {
    let cycles = |smxs: &str| {
        let mut config = Config::preset("k20c").unwrap();
        config.set("gpu.sm_count", smxs).unwrap();
        let statistics = Simulation::new(vector_add()).config(config).stdout("/dev/null").run().unwrap();
        assert_eq!(statistics.exit.status, 0);
        statistics.kernels[0].cycles.unwrap()
    };
    let alone = ["1", "13"].map(cycles);
    let together = std::thread::scope(|scope| {
        ["1", "13"].map(|smxs| scope.spawn(move || cycles(smxs))).map(|run| run.join().unwrap())
    });
    assert_eq!(together, alone);
    assert!(alone[0] > 2 * alone[1]);
}

#[test]
fn a_users_crate_gets_the_command_line_with_its_own_policy_and_counter() {
    let folder = tempfile::tempdir().unwrap();
    let launch = |scheduler: &str| {
        let stats = folder.path().join("stats.json");
        let mut command = Command::new(example("custom-policy"));
        command.args(["run", "--set", &format!("smx.warp_scheduler={scheduler}"), "--stats"]).arg(&stats);
        finish(command.arg(vector_add())).success();
        m2s_rs::statistics::Statistics::load(stats).unwrap().kernels.remove(0)
    };
    let (own, built_in) = (launch("youngest"), launch("gto"));
    assert_ne!((own.cycles, &own.metrics), (built_in.cycles, &built_in.metrics));
    // Every lane executes every instruction, but for the exit of threads past the end in each of the 2048 warps.
    assert_eq!(own.metrics.get("full_warp_instructions"), Some((own.warp_instructions - 2048) as f64));
}
