//! NVTX, NVML and nvidia-smi.

use std::fs;

use crate::support::{Finished, build, build_with, finish, m2s, repo, run, source};

fn monitored(options: &[&str]) -> Finished {
    run(&[&["--set", "gpu.count=2"], options].concat(), build("tests/cuda/monitored.cu", &[]), &[]).success()
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn nvml_reads_the_models_power_and_energy() {
    let finished = monitored(&[]).stderr_has("Tesla K20c, 0 %");
    assert_eq!(finished.stdout, fs::read_to_string(repo("tests/cuda/monitored.expected")).unwrap());
    let line = finished.stderr.lines().find_map(|line| line.strip_prefix("measured ")).unwrap();
    let measured: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
    let launch = &finished.stats["kernels"][0];
    let [all, idle] = ["energy_uj", "energy_idle_uj"].map(|name| launch["metrics"][name].as_f64().unwrap());
    let idle_milliwatts = 1e3 * idle / launch["time_us"].as_f64().unwrap();
    assert!((measured[0] - idle_milliwatts).abs() < 1.0, "{measured:?} against {idle_milliwatts}");
    assert!((measured[1] - idle_milliwatts - (all - idle) / 20.0).abs() < 1.0, "{measured:?} with {all} uJ");
    // Nearly all the time before it went into making the context.
    assert!((measured[2] / (idle_milliwatts * 0.130) - 1.0).abs() < 0.02, "{measured:?}");

    let untimed =
        monitored(&["--mode", "functional"]).stderr_has("no reading of the card's power: kernels ran untimed");
    let untimed = untimed.stderr_has("Tesla K20c, [N/A]");
    assert!(untimed.stdout.contains("nvmlDeviceGetPowerUsage(card, &after) -> 3"));
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn ranges_reach_the_timeline_and_the_trace() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("ranges.trace").display().to_string();
    let profile = &monitored(&["--trace", &trace, "--trace-kinds", "cuda"]).stats["profile"];
    let ranges = profile["ranges"].as_array().unwrap();
    let names: Vec<_> = ranges.iter().map(|range| range[1].as_str().unwrap()).collect();
    assert_eq!(names, ["allocating é", "inner", "solver: step", "done", "all"]);
    let (inner, launch) = (&ranges[1], &profile["launches"][0]);
    assert!(inner[2].as_u64() < launch["start"].as_u64() && launch["end"].as_u64() < inner[3].as_u64());
    let shown = finish(m2s().args(["trace", "show", &trace])).success().stdout;
    assert!(shown.contains("ends range \"solver: step\" after") && shown.contains("marks \"done\""), "{shown}");
    assert!(!shown.contains("Annotate"), "{shown}");
}

#[test]
fn the_shared_libraries_are_supplied_and_lead_nvtx_3_to_ours() {
    let text = r#"#include <dlfcn.h>
        #include <stdio.h>
        #include <stdlib.h>
        #define CALL(library, name, ...) ((int (*)())dlsym(dlopen(library, RTLD_NOW), name))(__VA_ARGS__)
        int main(void) {
          unsigned count = 0;
          int error = CALL("libcuda.so.1", "cuInit", 0) | CALL("libnvidia-ml.so.1", "nvmlInit_v2");
          error |= CALL("libnvidia-ml.so.1", "nvmlDeviceGetCount_v2", &count);
          const char *tool = getenv("NVTX_INJECTION64_PATH");
          CALL(tool, "nvtxMarkA", "here");
          printf("%d %u %d\n", error, count, !dlsym(dlopen(tool, RTLD_NOW), "InitializeInjectionNvtx2"));
        }"#;
    let program = build_with("gcc", source("watcher.c", text), &[]);
    let finished = run(&["--set", "gpu.count=3", "--log", "cuda"], program, &[]).success();
    assert_eq!(finished.stderr_has("marks \"here\"").stdout, "0 3 0\n");
}
