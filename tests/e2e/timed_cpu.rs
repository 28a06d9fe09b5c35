//! The timed CPU as programs that time themselves see it, and what a run tells of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const TIMED: [&str; 2] = ["--set", "cpu.model=out-of-order"];
/// The default CPU's cycles in a nanosecond.
const GHZ: f64 = 3.4;

fn example(name: &str) -> PathBuf {
    build_with("gcc", format!("examples/cpu/{name}.c"), &["-O2", "-g", "-pthread", "-fopenmp"])
}

/// The number after each name that an example prints.
fn figures(finished: &Finished) -> BTreeMap<&str, f64> {
    let lines = finished.stdout.lines().map(|line| line.split_once(": ").unwrap());
    lines.map(|(name, rest)| (name, rest.split(' ').next().unwrap().parse().unwrap())).collect()
}

fn metric(part: &Value, name: &str) -> f64 {
    part["metrics"][name].as_f64().unwrap_or_else(|| panic!("no {name} in {part}"))
}

fn function<'a>(finished: &'a Finished, name: &str) -> &'a Value {
    let functions = finished.stats["x86"]["functions"].as_array().unwrap();
    functions.iter().find(|function| function["name"].as_str().unwrap().starts_with(name)).unwrap()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, share: f64) {
    assert!((value - expected).abs() <= share * expected, "{value} is not within {share} of {expected}");
}

#[test]
fn columns_are_slower_than_rows_and_the_profile_names_the_line() {
    let finished = run(&TIMED, example("rows_and_columns"), &["512"]).success().stderr_has("by_columns");
    let time = figures(&finished);
    assert!(time["columns"] > 3.0 * time["rows"], "{time:?}");
    let (columns, elements) = (function(&finished, "by_columns"), 512.0 * 512.0);
    assert_near(metric(columns, "cycles"), time["columns"] * GHZ * elements, 0.02);
    let lines = finished.stats["x86"]["lines"].as_array().unwrap();
    let hottest = lines.iter().max_by_key(|line| metric(line, "cycles") as u64).unwrap();
    assert!(hottest["text"].as_str().unwrap().contains("sum += matrix["), "{hottest}");
    assert_eq!(&finished.stats["x86"]["functions"][hottest["function"].as_u64().unwrap() as usize], columns);
}

#[test]
fn sorted_bytes_are_predicted_and_random_ones_miss_half_the_time() {
    let finished = run(&TIMED, example("branches"), &["20000"]).success();
    let time = figures(&finished);
    assert!(time["unsorted"] > 3.0 * time["sorted"], "{time:?}");
    assert_near(metric(function(&finished, "sum_large"), "branch-misses"), 10000.0, 0.05);
}

/// Guessing that a branch does what it did last is nearly always right on sorted bytes, and half the time on others.
#[test]
fn a_users_crate_adds_a_predictor() {
    let options = [&TIMED[..], &["--set", "cpu_branch.predictor=last-time"]].concat();
    let own = Command::new(crate::support::example("custom-predictor"));
    let finished = run_with(own, &options, example("branches"), &["20000"]).success();
    assert_near(metric(function(&finished, "sum_large"), "branch-misses"), 10000.0, 0.05);
    run(&options, example("branches"), &["20000"]).expect_status(125).stderr_has("names no policy");
}

/// The latencies are those that InstLatx64 gives for the processor. A smaller L3 lets a short run reach DRAM.
#[test]
fn a_chase_finds_the_latency_of_each_level() {
    let finished = run(&TIMED, example("pointer_chase"), &["1024"]).success();
    for (size, cycles) in [("16 KiB", 4.0), ("64 KiB", 12.0), ("1024 KiB", 42.0)] {
        assert_near(figures(&finished)[size] * GHZ, cycles, 0.1);
    }
    let small = [&TIMED[..], &["--set", "cpu_l3.size=64KiB", "--set", "cpu_l3.replacement=lru"]].concat();
    assert_near(figures(&run(&small, example("pointer_chase"), &["1024"]).success())["1024 KiB"] * GHZ, 240.0, 0.15);
}

#[test]
fn a_chain_runs_at_the_latency_and_four_chains_at_the_throughput() {
    let finished = run(&TIMED, example("chains"), &["200000"]).success();
    assert_near(figures(&finished)["dependent"] * GHZ, 3.0, 0.03);
    assert_near(figures(&finished)["independent"] * GHZ, 1.0, 0.03);
}

/// On a Haswell, four threads that share a line have been measured to take 1.1 times as long, and 14.5 times with atomics.
#[test]
fn counters_in_one_line_are_slow_and_the_run_repeats() {
    let [first, second] = [(); 2].map(|()| run(&TIMED, example("false_sharing"), &["50000"]).success());
    let time = figures(&first);
    assert!((1.05..1.6).contains(&(time["one line"] / time["padded"])), "{time:?}");
    assert_near(time["one line, atomic"] / time["padded, atomic"], 14.5, 0.25);
    assert!(metric(&first.stats["x86"], "coherence_transfers") > 10000.0);
    assert_eq!((&first.stdout, &first.stats["x86"]), (&second.stdout, &second.stats["x86"]));
}

#[test]
fn a_contended_atomic_costs_a_transfer_for_each_thread_whatever_other_threads_do() {
    let program = build_with("gcc", "tests/e2e/contention.c", &["-O2", "-pthread"]);
    let cycles = |lines: &[&str]| run(&TIMED, &program, lines).success().stdout.trim().parse::<f64>().unwrap();
    let pair = cycles(&["0", "0"]);
    assert!(pair > 4.0 * cycles(&["0", "1"]), "{pair}");
    assert_near(cycles(&["0", "0", "1"]), pair, 0.15);
    assert_near(cycles(&["0", "0", "1", "1"]), pair, 0.15);
    assert_near(cycles(&["0", "0", "0"]), 1.5 * pair, 0.15);
}

#[test]
fn threads_overlap_in_every_model() {
    for model in ["fixed", "in-order", "out-of-order"] {
        let finished = run(&["--set", &format!("cpu.model={model}")], example("openmp"), &["40000"]).success();
        let time = figures(&finished);
        let speed_up = time["arithmetic on 1"] / time["arithmetic on 4"];
        assert!((3.0..4.2).contains(&speed_up), "{model}: {time:?}");
    }
}

#[test]
fn two_threads_of_a_core_share_its_divider() {
    let options = [&TIMED[..], &["--set", "cpu.threads_per_core=2"]].concat();
    let finished = run(&options, example("openmp"), &["40000"]).success();
    let time = figures(&finished);
    assert_near(time["arithmetic on 2"], time["arithmetic on 1"] / 2.0, 0.1);
    assert_near(time["arithmetic on 4"], time["arithmetic on 2"], 0.1);
    assert_eq!(finished.stats["x86"]["cores"].as_array().unwrap().len(), 2);
}

#[test]
fn the_stack_the_mix_the_cores_and_the_functions_add_up() {
    for config in [&TIMED, &["--config", "five-stage"]] {
        let finished = run(config, example("openmp"), &["4000"]).success();
        let x86 = &finished.stats["x86"];
        assert_eq!(
            [&x86["cycles"], &x86["instructions"]],
            [&x86["metrics"]["cycles"], &x86["metrics"]["instructions"]]
        );
        for parts in ["cores", "functions"].map(|name| x86[name].as_array().unwrap()) {
            for (name, share) in [("instructions", 0.0), ("branch-misses", 0.0), ("cycles", 0.001)] {
                assert_near(parts.iter().map(|part| metric(part, name)).sum(), metric(x86, name), share);
            }
            for part in parts {
                let all = part["metrics"].as_object().unwrap();
                let sum =
                    |start| all.keys().filter(|name| name.starts_with(start)).map(|name| metric(part, name)).sum();
                assert_near(sum("cpi_"), metric(part, "cpi"), 1e-9);
                assert_near(sum("inst_"), metric(part, "instructions"), 0.0);
            }
        }
    }
}

#[test]
fn samples_estimate_what_a_program_measures_and_say_so() {
    let program = example("rows_and_columns");
    let sampled = |setting| {
        let options = ["--mode", "sampled", "--set", "cpu_timing.sample=2000", "--set", setting];
        run(&[&TIMED[..], &options].concat(), &program, &["512"]).success()
    };
    let (whole, estimate) = (run(&TIMED, &program, &["512"]).success(), sampled("cpu.count=4").stderr_has("estimates"));
    for (name, time) in figures(&whole) {
        assert_near(figures(&estimate)[name], time, 0.1);
    }
    assert_eq!([&estimate.stats["estimated"], &estimate.stats["x86"]["estimated"]], [true, true]);
    assert!(metric(&estimate.stats["x86"], "timed_instructions") < 0.5 * metric(&whole.stats["x86"], "instructions"));
    for setting in ["cpu_timing.sample=3000", "cpu_timing.longest_gap=1000", "cpu_timing.most_warming=0"] {
        assert_ne!(sampled(setting).stats["x86"], estimate.stats["x86"], "{setting}");
    }
}

#[test]
fn one_function_can_be_timed_alone() {
    let only = |name| run(&[&TIMED[..], &["--set", name]].concat(), example("chains"), &["4000"]).success();
    let finished = only("cpu_timing.function=dependent").stderr_has("only the calls of dependent");
    // A multiplication takes three cycles.
    assert_near(metric(&finished.stats["x86"], "cycles"), 3.0 * 4000.0, 0.05);
    only("cpu_timing.function=absent").stderr_has("no function called `absent` ran");
}

#[test]
fn a_key_that_the_model_does_not_read_draws_a_warning() {
    let fixed = run(&["--set", "cpu_l2.size=1MiB"], example("chains"), &["4"]).success();
    assert_eq!(fixed.stats["x86"].as_object().unwrap().len(), 1);
    fixed.stderr_has("`cpu_l2.size` has no effect unless `cpu.model` is in-order or out-of-order");
    let options = ["--config", "five-stage", "--set", "cpu.mips=10"];
    run(&options, example("chains"), &["4"]).success().stderr_has("`cpu.mips` has no effect");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_copy_into_pinned_memory_takes_its_lines_from_the_caches_and_a_staged_one_leaves_them_there() {
    let text = r#"
        extern "C" __attribute__((noinline)) int sum_pinned(volatile char *p) { int s = 1; for (int i = 0; i < 65536; i += 64) s += p[i]; return s; }
        extern "C" __attribute__((noinline)) int sum_pageable(volatile char *p) { int s = 2; for (int i = 0; i < 65536; i += 64) s += p[i]; return s; }
        static char pageable[65536];
        int main() {
            char *device, *pinned;
            cudaMalloc(&device, 65536), cudaMallocHost(&pinned, 65536), cudaMemset(device, 0, 65536);
            for (int i = 0; i < 65536; i += 64) ((volatile char *)pinned)[i] = 1;
            cudaMemcpy(pinned, device, 65536, cudaMemcpyDeviceToHost);
            cudaMemcpy(pageable, device, 65536, cudaMemcpyDeviceToHost);
            return sum_pinned(pinned) + sum_pageable(pageable) - 3;
        }"#;
    let options = [&TIMED[..], &["--set", "cpu_l1d.prefetcher=none", "--set", "cpu_l2.prefetcher=none"]].concat();
    let finished = run(&options, build(source("copies.cu", text), &[]), &[]).success();
    let from_dram = ["sum_pinned", "sum_pageable"].map(|name| metric(function(&finished, name), "loads_from_dram"));
    assert_eq!(from_dram, [1024.0, 0.0]);
}
