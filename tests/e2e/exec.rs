//! Compiled kernels against their output on hardware, and the reports of kernels that fail.

use std::fs;
use std::path::Path;

use crate::support::{MODES, build, repo, run, workload};

/// The values of `gpu.vector_unit` that this host accepts, as its refusal of another lists them.
fn vector_units(program: &Path) -> Vec<String> {
    let refusal = run(&["--set", "gpu.vector_unit=abacus"], program, &[]).expect_status(125).stderr;
    let (_, choices) = refusal.split_once("the choices are ").unwrap_or_else(|| panic!("{refusal}"));
    choices.lines().next().unwrap().split(", ").filter(|&unit| unit != "auto").map(String::from).collect()
}

/// Builds a program of tests/conformance with `flags`, and holds it to its expected output: in `modes` on the host's
/// widest vector unit, and in functional mode on each unit, with all that runs twice compiled.
fn conforms(name: &str, flags: &[&str], modes: &[&str]) {
    let program = build(format!("tests/conformance/{name}.cu"), flags);
    let expected = fs::read_to_string(repo(format!("tests/conformance/{name}.expected"))).unwrap();
    let units = vector_units(&program);
    let widest = units.last().unwrap();
    let as_by_default = modes.iter().map(|&mode| (mode, widest, "gpu.jit=true"));
    for (mode, unit, jit) in as_by_default.chain(units.iter().map(|unit| ("functional", unit, "gpu.jit_threshold=1"))) {
        let settings = ["--mode", mode, "--set", &format!("gpu.vector_unit={unit}"), "--set", jit];
        let output = run(&settings, &program, &[]).success().stdout;
        let wrong: Vec<_> = output.lines().zip(expected.lines()).filter(|(got, wanted)| got != wanted).collect();
        assert!(output == expected, "{name} {flags:?} in {mode} mode on {unit}, {jit}: {wrong:#?}");
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn every_vector_unit_gives_the_workloads_the_same_statistics() {
    for (name, size) in crate::workloads::WORKLOADS {
        let program = workload(name, &[]);
        let outcome = |unit: &String| {
            let finished =
                run(&["--mode", "timing", "--set", &format!("gpu.vector_unit={unit}")], &program, &[size]).success();
            assert_eq!(finished.stdout, format!("PASS {name} (0 wrong)\n"), "on {unit}");
            finished.stats["kernels"].clone()
        };
        let outcomes: Vec<_> = vector_units(&program).iter().map(outcome).collect();
        assert!(outcomes[0][0]["cycles"].as_u64() > Some(0) && outcomes.iter().all(|it| *it == outcomes[0]), "{name}");
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn functional_mode_gives_the_same_run_on_any_number_of_threads() {
    let program = build("tests/kernels/sharing.cu", &[]);
    let [one, two, five] = ["1", "2", "5"].map(|threads| {
        let mut finished = run(&["--mode", "functional", "--threads", threads], &program, &[]);
        finished.stats.as_object_mut().unwrap().remove("host").unwrap();
        (finished.status, finished.stdout, finished.stderr, finished.stats)
    });
    let (_, stdout, stderr, _) = &one;
    assert_eq!(stdout.matches("cudaSuccess").count(), 11, "{stdout}");
    assert!(stdout.contains("thread ") && stderr.contains("block (1200, 0, 0)"), "{stdout}{stderr}");
    assert_eq!(one, two);
    assert_eq!(one, five);
}

macro_rules! conformance {
    ($($name:ident)+) => {$(
        #[test]
        #[ignore = "needs nvcc; run scripts/test"]
        fn $name() {
            conforms(stringify!($name), &[], &MODES);
        }
    )+};
}

conformance! {
    isa_atomics isa_barrier isa_bfs_debug isa_bits isa_calls isa_control isa_convert isa_f32 isa_f64
    isa_fft_unoptimised isa_flow isa_idioms isa_int32 isa_int64 isa_launch isa_math isa_memory isa_printf
    isa_progress isa_spaces isa_spill isa_video isa_video_modes isa_warp
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn calls_work_between_separately_compiled_functions() {
    conforms("isa_calls", &["-rdc=true"], &MODES);
    conforms("isa_flow", &["-G"], &["functional"]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_fault_is_a_sticky_error_and_is_described() {
    let program = build("tests/kernels/faults.cu", &[]);
    let source = fs::read_to_string(repo("tests/kernels/faults.cu")).unwrap();
    let line = format!("faults.cu:{})", source.lines().position(|line| line.ends_with("// overrun")).unwrap() + 1);
    let place = "in kernel overrun(int*, int), block (0, 1, 0), thread (37, 0, 0)";
    let cases: [(&str, &str, &[&str]); 10] = [
        (
            "overrun",
            "IllegalAddress",
            &["cannot write 4 bytes at 0x", place, "at PC 0x", "ST.E [R", &line, "past the end of"],
        ),
        ("misaligned", "MisalignedAddress", &["misaligned address: cannot read 4 bytes", "LD.E"]),
        ("outside_shared", "IllegalAddress", &["at 0x13880 in 256 bytes of shared memory", "LDS"]),
        ("misaligned_shared", "MisalignedAddress", &["cannot read 4 bytes at 0x6"]),
        ("overflow", "IllegalAddress", &["stack overflow", "cudaLimitStackSize", "STL"]),
        ("trap", "LaunchFailure", &["executed a trap", "BPT.TRAP"]),
        ("assertion", "Assert", &["block: [0,0,0], thread: [33,0,0] Assertion `threadIdx.x != limit` failed."]),
        ("local_atomic", "InvalidAddressSpace", &["needs global memory", "ATOM"]),
        (
            "deadlock",
            "LaunchTimeout",
            &["warp 0 waits at barrier 1, which has 1 of the 2", "warp 1 waits at barrier 2"],
        ),
        ("double_free", "LaunchFailure", &["was freed before"]),
    ];
    for (mode, (case, error, phrases)) in MODES.into_iter().flat_map(|mode| cases.map(|case| (mode, case))) {
        let finished = run(&["--mode", mode], &program, &[case]).success();
        assert_eq!(finished.stdout, format!("cudaError{error} cudaError{error}\n"), "{case} in {mode} mode");
        phrases.iter().fold(finished, |finished, phrase| finished.stderr_has(phrase));
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_long_wait_at_a_barrier_is_no_deadlock() {
    let program = build("tests/kernels/faults.cu", &[]);
    for mode in MODES {
        assert_eq!(run(&["--mode", mode], &program, &["slow"]).success().stdout, "cudaSuccess cudaSuccess\n");
    }
}

/// An H100 gives the same.
#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_read_just_before_the_first_allocation_is_no_fault() {
    let text = "__global__ void k(int *p) { p[0] = p[-128]; }\n\
                int main() { int *p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); return cudaDeviceSynchronize(); }";
    let program = build(crate::support::source("before.cu", text), &[]);
    MODES.iter().for_each(|mode| _ = run(&["--mode", mode], &program, &[]).success());
    run(&["--check"], &program, &[]).expect_status(123);
}

/// As in cuSPARSE, each block reads a counter after the barrier, and soon changes it.
#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn blocks_leave_a_barrier_across_the_grid_together() {
    let text = r#"__device__ int arrived[8], counter, wrong;
        __global__ void k() {
          for (int step = 0; step < 8; step++) {
            if (threadIdx.x == 32) atomicAdd(&counter, 1);
            __threadfence(), __syncthreads();
            if (threadIdx.x == 0) for (atomicAdd(&arrived[step], 1); *(volatile int *)&arrived[step] != gridDim.x;) {}
            __syncthreads();
            if (*(volatile int *)&counter != (step + 1) * gridDim.x) wrong = 1;
            __threadfence(), __syncthreads();
          }
        }
        int main() { int w = 2; k<<<13, 64>>>(); cudaMemcpyFromSymbol(&w, wrong, 4); return w; }"#;
    let program = build(crate::support::source("grid_barrier.cu", text), &[]);
    run(&["--mode", "functional"], &program, &[]).success();
}
