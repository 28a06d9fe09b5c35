use std::fs;

use crate::support::{MODES, build, files_under, repo, run, workload};

const MISTAKES: &str = "tests/e2e/trace/mistakes.cu";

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
