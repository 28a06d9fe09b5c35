//! `m2s-rs run`: its statuses, messages and statistics. These tests need only gcc.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// Prints its arguments and the variable WORD, one a line; the first may ask it to spin, read, crash or fail instead.
pub fn echo() -> PathBuf {
    let text = r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        int main(int argc, char **argv) {
          for (int i = 1; i < argc; i++) puts(argv[i]);
          if (getenv("WORD")) puts(getenv("WORD"));
          fflush(stdout);
          if (argc > 1 && !strcmp(argv[1], "spin")) for (;;) {}
          if (argc > 1 && !strcmp(argv[1], "read")) getchar();
          if (argc > 1 && !strcmp(argv[1], "crash")) *(volatile int *)8 = 1;
          return argc > 1 && !strcmp(argv[1], "fail") ? 7 : 0;
        }"#;
    build_with("gcc", source("echo.c", text), &["-O1", "-static"])
}

/// The driver-API example, which needs no CUDA compiler.
pub fn vector_add() -> PathBuf {
    build("examples/vector_add.c", &[])
}

fn executable(folder: &Path, contents: &[u8]) -> PathBuf {
    let path = folder.join("program");
    fs::write(&path, contents).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

#[test]
fn the_first_example_runs_from_source_with_an_empty_cache_and_no_cuda_compiler() {
    let cache = tempfile::tempdir().unwrap();
    let mut command = m2s();
    command.args(["run", "examples/vector_add.c"]).current_dir(repo(""));
    let finished = finish(command.env("M2S_CACHE_DIR", cache.path().join("new")).env_remove("M2S_CUDA_HOME")).success();
    assert_eq!(finished.stdout, "PASS vector_add (0 wrong)\n");
    finished.stderr_has("cycles").stderr_has("vector_add");
}

#[test]
fn run_natively_a_guest_says_how_to_run_it() {
    finish(&mut Command::new(vector_add())).expect_status(1).stderr_has("m2s-rs run");
}

#[test]
fn options_end_at_the_program_and_the_status_is_the_guests() {
    let finished = run(&[], echo(), &["fail", "--mode", "--", "-h"]).expect_status(7);
    assert_eq!(finished.stdout, "fail\n--mode\n--\n-h\n");
    assert!(finished.stderr.lines().count() == 1 && finished.stderr.contains("--mode goes to "), "{}", finished.stderr);
    assert_eq!(finished.stats["exit"], serde_json::json!({"reason": "exited", "status": 7}));
}

#[test]
fn what_functional_mode_does_not_measure_is_left_out() {
    let stats = run(&["--mode", "functional"], vector_add(), &[]).success().stats;
    assert!(stats["gpu"]["warp_instructions"].as_u64().unwrap() > 0);
    for (object, key) in [(&stats, "time_us"), (&stats["gpu"], "cycles"), (&stats["kernels"][0], "cycles")] {
        assert!(object.get(key).is_none(), "{key}");
    }
}

#[test]
fn a_crash_gives_the_signal_and_whole_statistics() {
    let finished = run(&[], echo(), &["crash"]).expect_status(139).stderr_has("SIGSEGV").stderr_has("main");
    assert_eq!(finished.stats["exit"]["reason"], "signal");
}

#[test]
fn limits_stop_the_run_with_partial_statistics() {
    let spin = run(&["--max-instructions", "300000"], echo(), &["spin"]).expect_status(124).stderr_has("300000");
    assert_eq!((&spin.stats["x86"]["instructions"], &spin.stats["partial"]), (&300_000.into(), &true.into()));
    let kernel = run(&["--max-cycles", "2000"], vector_add(), &[]).expect_status(124).stderr_has("2000");
    assert_eq!(kernel.stats["kernels"][0]["name"], "vector_add");
    let warps = run(&["--max-warp-instructions", "50"], vector_add(), &[]).expect_status(124);
    assert_eq!(warps.stderr_has("50 warp instructions").stats["kernels"][0]["name"], "vector_add");
    assert_eq!(run(&["--max-seconds", "1"], echo(), &["spin"]).expect_status(124).stats["partial"], true);
}

#[test]
fn slips_on_the_command_line_get_help() {
    let late = run(&[], echo(), &["--mode=functional"]).success().stderr_has("--mode goes to");
    assert!(late.stdout.contains("--mode=functional"));
    assert!(!run(&["--"], echo(), &["--mode=functional"]).success().stderr.contains("warning"));
    for typed in ["races", "race"] {
        finish(m2s().args(["run", "--check", typed]).arg(echo())).expect_status(125).stderr_has("--check=races");
    }
}

#[test]
fn a_program_that_cannot_be_found_or_run_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for missing in ["absent", "absent.cu"] {
        run(&[], folder.path().join(missing), &[]).expect_status(127).stderr_has(missing);
    }
    let whole = fs::read(echo()).unwrap();
    let mut for_arm = whole.clone();
    for_arm[18] = 183;
    for contents in [&b"plain text"[..], &whole[..40], &whole[..5000], &for_arm] {
        run(&[], executable(folder.path(), contents), &[]).expect_status(126).stderr_has("program: ");
    }
    run(&[], folder.path(), &[]).expect_status(126);
    run(&[], source("broken.c", "int main( {"), &[]).expect_status(126).stderr_has("cannot be built");
}

#[test]
fn a_bad_option_is_refused_before_the_program_starts() {
    for (options, cause) in [
        (["--set", "gpu.sm_cuont=2"], "gpu.sm_count"),
        (["--set", "gpu.sm_count=0"], "gpu.sm_count"),
        (["--set", "smx.warp_scheduler=best"], "two-level"),
        (["--config", "k21c"], "k20c"),
        (["--stats", "stats.txt"], ".json or .csv"),
        (["--stats", "/no/such/folder/stats.json"], "/no/such/folder"),
        (["--mode", "fast"], "functional"),
    ] {
        assert_eq!(run(&options, echo(), &["started"]).expect_status(125).stderr_has(cause).stdout, "");
    }
}

#[test]
fn a_mistyped_command_line_empties_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (whole, path) = (fs::read(echo()).unwrap(), folder.path().join("program"));
    let name = path.to_str().unwrap();
    executable(folder.path(), &whole);
    // The name of the trace was forgotten, so the program's first argument is taken for the program.
    run(&["--trace", name], "4096", &[]).expect_status(127);
    finish(m2s().args(["--x86-debug-isa", name, "4096"])).expect_status(1);
    for option in ["--trace", "--report"] {
        run(&[option, name], &path, &[]).expect_status(125).stderr_has("would be overwritten");
    }
    assert_eq!(fs::read(path).unwrap(), whole);
}

#[test]
fn every_command_has_help_with_an_example() {
    let commands = "run,cc,setup,disasm,config,config show,trace,trace show,trace diff,trace browse,trace export,report,\
                    sweep,labs,completions";
    for command in commands.split(',') {
        assert!(finish(m2s().args(command.split(' ')).arg("--help")).success().stdout.contains("Example"), "{command}");
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let script = r#"
        source <("$0" completions bash)
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "$(complete -p m2s-rs | sed 's/.*-F //; s/ .*//')" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("sw", "sweep"), ("run --mo", "--mode"), ("trace export --format p", "perfetto")] {
        let mut bash = Command::new("bash");
        bash.args(["-c", script, env!("CARGO_BIN_EXE_m2s-rs"), "m2s-rs"]).args(typed.split(' '));
        assert_eq!(finish(&mut bash).success().stdout.trim(), offered);
    }
}
