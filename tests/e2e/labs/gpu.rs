//! Each lab on the GPU shows its effect in the numbers.

use super::*;

/// The starter is a copy of the baseline, so it must take as long.
fn speeds_up(lab: &str, baseline: &str) {
    let what = format!("the speed-up over {baseline}");
    let [_, unsolved] = teaches(lab, &what);
    assert!((value(&unsolved, &what) - 1.0).abs() < 0.02, "{unsolved:?}");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn coalescing_pays() {
    speeds_up("1-coalescing", "by_rows");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn padding_removes_bank_conflicts() {
    speeds_up("2-bank-conflicts", "tiled");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn compact_warps_reduce_faster() {
    teaches("3-divergence", "the share of interleaved's warp instructions");
    let speed_up = |file: &str| {
        let stats = run(&[], repo("labs/3-divergence").join(file), &[]).success().stats;
        stats["kernels"][1]["cycles"].as_f64().unwrap() / stats["kernels"][2]["cycles"].as_f64().unwrap()
    };
    assert!((speed_up("reduce.cu") - 1.0).abs() < 0.02 && speed_up("solution/reduce.cu") > 1.15);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn independent_loads_hide_latency() {
    speeds_up("4-occupancy", "one_by_one");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_better_scheduler_shortens_the_tail() {
    speeds_up("5-scheduler", "gto");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn streams_overlap() {
    speeds_up("6-streams", "in_turn");
}
