//! The main job: real compiler output, from source to PASS, in both widths and both modes.

use serde_json::Value;

use crate::support::*;

/// Each workload, with a size that is quick and still fills several blocks.
pub const WORKLOADS: [(&str, &str); 6] =
    [("saxpy", "30001"), ("sgemm", "48"), ("reduce", "9001"), ("stencil", "96"), ("spmv", "1500"), ("collatz", "1000")];

/// Special functions, doubles, atomics, textures, local arrays, divergence and short launches.
const OTHER_KINDS: [(&str, &str); 7] = [
    ("options", "1000"),
    ("nbody", "256"),
    ("histogram", "9001"),
    ("rotate", "96"),
    ("median", "1000"),
    ("transport", "300"),
    ("heat", "20"),
];

fn all_pass(flags: &[&str]) {
    for (name, size) in WORKLOADS {
        let program = workload(name, flags);
        let [functional, timing] = MODES.map(|mode| run(&["--mode", mode], &program, &[size]).success());
        assert_eq!(functional.stdout, format!("PASS {name} (0 wrong)\n"));
        assert_eq!(timing.stdout, functional.stdout);
        for count in ["warp_instructions", "thread_instructions"] {
            assert_eq!(functional.stats["gpu"][count], timing.stats["gpu"][count], "{name} {count}");
        }
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn every_workload_passes_as_x86_64() {
    all_pass(&[]);
}

#[test]
#[ignore = "needs nvcc and g++-multilib; run scripts/test"]
fn every_workload_passes_as_i386() {
    all_pass(&["-m32"]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn the_workloads_of_other_kinds_pass_in_both_modes() {
    for (name, size) in OTHER_KINDS {
        let program = workload(name, &[]);
        for mode in MODES {
            assert_eq!(run(&["--mode", mode], &program, &[size]).success().stdout, format!("PASS {name} (0 wrong)\n"));
        }
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_faster_dram_clock_speeds_saxpy_up_and_barely_moves_collatz() {
    let speedup = |name, size| {
        let cycles =
            |setting| run(&["--set", setting], workload(name, &[]), &[size]).success().stats["gpu"]["cycles"].as_f64();
        cycles("dram.clock_mhz=2600").unwrap() / cycles("dram.clock_mhz=5200").unwrap()
    };
    let (saxpy, collatz) = (speedup("saxpy", "1048576"), speedup("collatz", "4096"));
    assert!(saxpy > 1.15 && (collatz - 1.0).abs() < 0.02, "{saxpy} {collatz}");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn statistics_have_an_entry_for_each_launch_and_repeat_exactly() {
    let outside_host = |threads| {
        let mut stats = run(&["--threads", threads], workload("stencil", &[]), &["128"]).success().stats;
        stats.as_object_mut().unwrap().remove("host").unwrap();
        stats
    };
    let stats = outside_host("1");
    assert_eq!(stats, outside_host("3"));
    let [first, second] = stats["kernels"].as_array().unwrap().as_slice() else { panic!("{stats}") };
    assert_eq!(first["name"], "stencil(int, int const*, int*)");
    assert_eq!([&first["grid"], &first["block"]], [&Value::from([4, 16, 1]), &Value::from([32, 8, 1])]);
    assert_eq!(first["warp_instructions"], second["warp_instructions"]);
    assert_eq!(stats["gpu"]["warp_instructions"], 2 * first["warp_instructions"].as_u64().unwrap());
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn saxpy_needs_under_100_megabytes() {
    let peak = run(&[], workload("saxpy", &[]), &[]).success().stats["host"]["peak_rss_bytes"].as_u64().unwrap();
    assert!(peak < 100_000_000, "{peak}");
}
