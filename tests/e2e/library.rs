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
    let launch = |scheduler: &str| {
        let options = ["--set", &format!("smx.warp_scheduler={scheduler}")];
        let stats = run_with(Command::new(example("custom-policy")), &options, vector_add(), &[]).success().stats;
        serde_json::from_value::<m2s_rs::statistics::Statistics>(stats).unwrap().kernels.remove(0)
    };
    let (own, built_in) = (launch("lowest-slot"), launch("gto"));
    assert_ne!(own.cycles, built_in.cycles);
    // Every lane executes every instruction, but for the exit of threads past the end in each of the 2048 warps.
    assert_eq!(own.metrics.get("full_warp_instructions"), Some((own.warp_instructions - 2048) as f64));
}

#[test]
fn the_setting_of_a_users_policy_is_a_key_everywhere() {
    let own = || Command::new(example("custom-prefetcher"));
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).to_str().unwrap().to_owned()
    };
    let card = write("card.toml", "[l2]\nsize = '64KiB'\nprefetcher = 'ahead'\ndistance = 9");
    let shown = finish(own().args(["config", "show", &card])).success().stdout;
    assert!(shown.contains("# How far ahead to fetch.\n") && shown.contains("\ndistance = 9 "), "{shown}");
    finish(own().args(["config", "show", "--set", "l2.distance=0"])).expect_status(125).stderr_has("from 1 to 4096");
    finish(own().args(["config", "show", "--set", "l2.distanse=1"])).expect_status(125).stderr_has("`l2.distance`");

    let stats = run_with(own(), &["--config", &card, "--set", "l2.distance=64"], vector_add(), &[]).success().stats;
    assert_eq!(stats["config"]["l2"]["distance"], 64);
    let late = stats["kernels"][0]["metrics"]["l2_prefetch_late"].as_f64().unwrap();
    run_with(own(), &["--set", "l2.distance=64"], vector_add(), &[])
        .success()
        .stderr_has("`l2.distance` has no effect");

    let plan = format!("programs = {:?}\nconfigs = 'card.toml'\n[set]\nl2.distance = [1, 64]", vector_add());
    finish(own().args(["sweep", &write("plan.toml", &plan)])).success();
    let rows = crate::sweep::table(&folder.path().join("plan.results"));
    let swept: Vec<f64> = rows.iter().map(|row| row["l2_prefetch_late"].parse().unwrap()).collect();
    assert!(swept[0] != late && swept[1] == late, "{swept:?} beside {late}");
}

#[test]
fn a_setting_whose_name_is_taken_is_refused() {
    use m2s_rs::policy::{Policies, Setting, WarpScheduler, Warps};

    struct Oldest;
    impl WarpScheduler for Oldest {
        fn pick(&mut self, warps: &Warps) -> Option<usize> {
            warps.oldest(warps.ready())
        }
    }
    for name in ["max_warps", "active_warps"] {
        let (mut policies, setting) = (Policies::default(), Setting::flag(name, true, "Mine."));
        policies.warp_schedulers.add_with_settings("oldest", &[&setting], |_, _| Box::new(Oldest));
        let message = policies.load_config("k20c").unwrap_err().to_string();
        assert!(message.contains("`oldest`") && message.contains(&format!("`smx.{name}`")), "{message}");
    }
}
