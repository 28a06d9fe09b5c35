use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::support::{MODES, build, files_under, repo, run, source, workload};

const MISTAKES: &str = "tests/e2e/trace/mistakes.cu";
const TEXTBOOK: &str = "tests/e2e/trace/textbook.cu";

/// Optimised and not, in both widths.
fn textbook_builds() -> [PathBuf; 4] {
    [&[][..], &["-G"], &["-m32"], &["-G", "-m32"]].map(|flags| build(TEXTBOOK, flags))
}

/// The cases of the textbook whose names start so.
fn cases_named(prefix: &str) -> BTreeSet<String> {
    let text = fs::read_to_string(repo(TEXTBOOK)).unwrap();
    text.split('"').filter(|name| name.starts_with(prefix)).map(str::to_owned).collect()
}

/// Each case fails in every build and mode, and its report has all the texts.
fn finds(cases: &[(&str, &[&str])]) {
    for (program, mode) in textbook_builds().iter().flat_map(|program| MODES.map(|mode| (program, mode))) {
        for (case, texts) in cases {
            let finished = run(&["--check", "--mode", mode], program, &[case]);
            let is_found = finished.status == 123 && texts.iter().all(|text| finished.stderr.contains(text));
            assert!(is_found, "{case} of {} in {mode} mode: {}", program.display(), finished.stderr);
        }
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn an_overrun_is_found_though_it_lands_in_the_next_allocation() {
    const WRITE: &str = "out-of-bounds global write";
    finds(&[
        ("bug_one_past", &[WRITE, "0 bytes after the end of allocation 2", "allocation 3", "block (4,0,0)"]),
        ("bug_one_past_the_half", &[WRITE, "0 bytes after the end of allocation 1"]),
        ("bug_minus_one", &[WRITE, "4 bytes before allocation 2"]),
        ("bug_shifted", &[WRITE, "4 bytes before allocation 2", "thread (0,0,0)"]),
        ("late_bug_one_past", &[WRITE, "0 bytes after the end of allocation 2"]),
        ("late_bug_shifted", &[WRITE, "4 bytes before allocation 2"]),
        ("bug_in_a_structure", &[WRITE, "0 bytes after the end of allocation 2"]),
        ("bug_in_a_table", &[WRITE, "0 bytes after the end of allocation 1"]),
        ("bug_by_a_constant", &[WRITE, "0 bytes after the end of allocation 1"]),
        ("bug_heap_neighbour", &[WRITE, "0 bytes after the end of allocation 5 (64 bytes of device heap"]),
    ]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_stale_pointer_is_found_though_its_address_was_reused() {
    finds(&[
        ("bug_stale", &["use-after-free global write", "12 bytes into allocation 2", "belongs to allocation 5"]),
        ("bug_stale_in_a_table", &["use-after-free global write", "12 bytes into allocation 2"]),
        ("bug_stale_in_a_constant", &["use-after-free global write", "12 bytes into allocation 2"]),
        ("bug_stale_on_the_heap", &["use-after-free global write", "allocation 5", "belongs to allocation 6"]),
    ]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn an_overrun_is_found_though_it_lands_in_the_next_variable() {
    finds(&[
        ("bug_variable_after", &["out-of-bounds global write", "0 bytes after the end of variable first"]),
        ("bug_variable_before", &["out-of-bounds global write", "4 bytes before variable second"]),
        ("bug_constant", &["out-of-bounds constant read", "after the end of variable weights", "thread (15,0,0)"]),
        ("bug_last_constant", &["out-of-bounds constant read", "after the end of variable biases"]),
        ("bug_shared_after", &["out-of-bounds shared write", "0 bytes after the end of variable", "::left"]),
        ("bug_shared_before", &["out-of-bounds shared write", "4 bytes before variable", "::right"]),
        ("bug_halo_above", &["out-of-bounds shared read", "thread (31,0,0)", "0 bytes after the end of variable"]),
        ("bug_halo_below", &["out-of-bounds shared read", "thread (0,0,0)", "4 bytes before variable"]),
        ("bug_one_too_many", &["out-of-bounds shared read", "0 bytes after the end of variable"]),
        ("bug_into_dynamic", &["out-of-bounds shared write", "thread (32,0,0)", "the dynamic shared memory"]),
    ]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn garbage_and_skipped_barriers_are_found_beside_what_is_excused() {
    finds(&[
        ("bug_exchanged_garbage", &["uninitialised global atomic"]),
        ("bug_shared_garbage", &["uninitialised shared atomic"]),
        ("bug_last_unwritten", &["uninitialised global read", "36 bytes into allocation 4"]),
        ("bug_barrier_in_a_loop", &["barrier under divergence", "thread (16,0,0)"]),
    ]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn races_are_found_with_atomics_and_between_blocks() {
    const GLOBAL: &str = "race on global-memory";
    finds(&[
        ("bug_clear_then_count", &["race on shared-memory"]),
        ("bug_clear_then_add", &[GLOBAL]),
        ("bug_add_then_read", &[GLOBAL, "atomic"]),
        ("bug_increment_by_blocks", &[GLOBAL, "nothing orders it"]),
        ("bug_increment_by_lanes", &[GLOBAL, "one update is lost"]),
        ("bug_overlap", &[GLOBAL, "252 bytes into allocation 1", "block (0,0,0)", "block (1,0,0)"]),
        ("bug_overlapping_bytes", &[GLOBAL]),
        ("bug_in_place", &[GLOBAL]),
        ("bug_barrier_for_the_grid", &[GLOBAL]),
        ("bug_last_block", &[GLOBAL]),
        ("bug_lock", &[GLOBAL, "allocation 2"]),
    ]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn correct_idioms_pass_in_silence() {
    let cases = cases_named("good_");
    assert!(cases.len() > 10);
    for (program, mode) in textbook_builds().iter().flat_map(|program| MODES.map(|mode| (program, mode))) {
        for case in cases.iter().map(String::as_str).chain(["late_good_pointers", "late_good_reuse"]) {
            let finished = run(&["--check", "--quiet", "--mode", mode], program, &[case]);
            assert_eq!((finished.status, &*finished.stderr), (0, ""), "{case} of {} in {mode} mode", program.display());
        }
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn checking_changes_no_number() {
    for case in ["good_reuse", "good_pointers", "good_lock", "bug_stale"] {
        let [plain, checked] = [&[][..], &["--check"]].map(|options| run(options, build(TEXTBOOK, &[]), &[case]).stats);
        for key in ["time_us", "x86", "gpu", "kernels"] {
            assert_eq!(plain[key], checked[key], "{key} of {case}");
        }
    }
}

#[test]
fn a_program_without_kernels_is_told_that_nothing_was_checked() {
    let program = source("no_kernel.c", "int main(void) { return 0; }");
    run(&["--check"], program, &[]).success().stderr_has("launched no kernel, so --check had nothing to check");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn each_mistake_is_reported_with_its_line_thread_and_allocation() {
    let cases = [
        (
            "overrun",
            "out-of-bounds global write",
            "by thread (100,0,0)",
            "0 bytes after the end of allocation 1 (400 bytes",
        ),
        ("variable", "out-of-bounds global write", "by thread (0,0,0)", "the end of variable table (40 bytes"),
        ("heap", "out-of-bounds global write", "by thread (0,0,0)", "(40 bytes of device heap"),
        ("freed", "use-after-free global write", "by thread (0,0,0)", "0 bytes into allocation 1 (400 bytes"),
        ("unwritten", "uninitialised global read", "by thread (0,0,0)", "0 bytes into allocation 1 (400 bytes"),
        ("shared_unwritten", "uninitialised shared read", "by thread (31,0,0)", "offset 252"),
        ("shared_overrun", "out-of-bounds shared read", "by thread (31,0,0)", "offset 280"),
        ("race", "race on shared-memory", "by thread (", "no barrier separates it"),
        ("lanes_race", "race on shared-memory write", "by thread (1,0,0)", "in the same instruction"),
        ("lanes_skip", "barrier under divergence", "by thread (32,0,0)", "thread (48,0,0)"),
        ("warp_skips", "barrier under divergence", "by thread (0,0,0)", "thread (32,0,0)"),
    ];
    let (program, source) = (build(MISTAKES, &["-lineinfo"]), fs::read_to_string(repo(MISTAKES)).unwrap());
    for (mistake, title, thread, detail) in cases {
        let marked = |line: &str| {
            line.split_once("; // ").is_some_and(|(_, marks)| marks.split(", ").any(|mark| mark == mistake))
        };
        let line = format!("mistakes.cu:{} ", 1 + source.lines().position(marked).unwrap());
        for mode in MODES {
            let finished = run(&["--check", "--mode", mode], &program, &[mistake]).expect_status(123);
            [title, &line, thread, detail].into_iter().fold(finished, |finished, text| finished.stderr_has(text));
        }
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn checks_can_be_chosen_and_a_clean_run_is_silent() {
    let program = build(MISTAKES, &["-lineinfo"]);
    let leaky =
        run(&["--check"], &program, &["leak"]).expect_status(123).stderr_has("1 allocation was never freed, 4 bytes");
    assert_eq!(
        [&leaky.stats["counters"]["check_findings"], &leaky.stats["exit"]["status"]].map(|n| n.as_f64()),
        [Some(1.0), Some(123.0)]
    );
    run(&["--check"], &program, &["wild"]).expect_status(123).stderr_has("invalid access").stderr_has("check: 1 error");
    run(&["--check"], &program, &["unmapped"])
        .expect_status(123)
        .stderr_has("use-after-free")
        .stderr_has("allocation 1");
    for (option, mistake) in [("--check=races,bounds", "leak"), ("--check", "none")] {
        assert_eq!(run(&[option, "--quiet"], &program, &[mistake]).success().stderr, "");
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn correct_programs_pass_in_silence() {
    // These make faulty accesses on purpose.
    let faulty = ["api_errors", "api_misaligned"];
    let sources =
        files_under(&repo("tests/conformance")).into_iter().filter(|path| path.extension().is_some_and(|e| e == "cu"));
    let conformance = sources.filter(|path| !faulty.iter().any(|name| path.file_stem().unwrap() == *name));
    let sizes = [
        ("saxpy", "4096"),
        ("sgemm", "64"),
        ("reduce", "8192"),
        ("stencil", "64"),
        ("spmv", "1024"),
        ("collatz", "1024"),
    ];
    let workloads = sizes.map(|(name, size)| (workload(name, &[]), vec![size]));
    for (program, arguments) in conformance.map(|source| (build(source, &[]), vec![])).chain(workloads) {
        // This one really does leave two allocations to the end of the process.
        let checks =
            if program.ends_with("tex_fetch") { "--check=bounds,uninitialised,races,barriers" } else { "--check" };
        let finished = run(&[checks, "--mode", "functional"], &program, &arguments);
        assert!(
            !finished.stderr.contains("check:") && finished.status == 0,
            "{}: {}",
            program.display(),
            finished.stderr
        );
    }
}
