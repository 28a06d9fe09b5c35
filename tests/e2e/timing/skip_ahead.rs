//! Timing only some launches, or some blocks, and running the rest at functional speed.

use serde_json::json;

use super::{launches, metric, run};

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn only_the_chosen_launches_are_timed() {
    let whole = run(&[], "caches");
    for (options, chosen) in [(["--time-launch", "1-2"], [1, 2]), (["--time-kernel", "twice"], [0, 1])] {
        let part = run(&options, "caches");
        assert_eq!(part.stdout, whole.stdout);
        for (number, (launch, timed)) in launches(&part).iter().zip(launches(&whole)).enumerate() {
            assert_eq!(launch["cycles"].is_u64(), chosen.contains(&number));
            assert_eq!(launch["metrics"]["ipc"].is_number(), chosen.contains(&number));
            assert_eq!(launch["warp_instructions"], timed["warp_instructions"]);
        }
        assert_eq!(chosen.map(|number| launches(&part)[number]["caches"].clone()), ["cold", "warm"]);
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_range_of_blocks_is_timed_and_all_are_run() {
    let (whole, part) = (run(&[], "order"), run(&["--time-blocks", "10-14"], "order"));
    assert_eq!(part.stdout, whole.stdout);
    let launch = &launches(&part)[0];
    assert_eq!(launch["warp_instructions"], launches(&whole)[0]["warp_instructions"]);
    assert_eq!((&launch["timed_blocks"], metric(launch, "warps_launched")), (&json!([10, 15]), 10.0));
}
