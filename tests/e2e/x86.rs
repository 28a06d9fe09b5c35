//! Whole programs on the x86 engine. Single instructions are tested beside the engine.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::support::{build_with, finish, m2s, run, run_with, source};

#[test]
#[ignore = "needs gcc-multilib and a host with AVX2; run scripts/test"]
fn cpumix_prints_what_it_does_natively_in_as_many_instructions_with_the_jit_as_without() {
    for flags in [["-m64", "-O2"], ["-m32", "-O2"], ["-march=x86-64-v3", "-O3"]] {
        let program = build_with("gcc", "workloads/cpumix.c", &[flags[0], flags[1], "-static", "-lm"]);
        let native = finish(Command::new(&program).arg("1")).success();
        let [compiled, interpreted] =
            ["cpu.jit=true", "cpu.jit=false"].map(|jit| run(&["--set", jit], &program, &["1"]).success());
        assert_eq!([&compiled.stdout, &interpreted.stdout], [&native.stdout; 2]);
        assert!(compiled.stats["x86"]["instructions"].as_u64().unwrap() > 10_000_000);
        assert_eq!(compiled.stats["x86"], interpreted.stats["x86"]);
    }
}

#[test]
fn compiled_code_is_kept_for_later_runs_and_changes_no_number() {
    let [cache, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let run_script = |options: &[&str]| {
        let mut command = m2s();
        command.env("M2S_CACHE_DIR", cache.path()).current_dir(&folder);
        let script = "for i in 1 2 3; do seq 2000 | sort -r | cksum; done";
        let finished = run_with(command, options, "/bin/sh", &["-c", script]).success();
        (finished.stdout, finished.stats["x86"].clone())
    };
    let files = || fs::read_dir(cache.path().join("x86-code")).into_iter().flatten().flatten();
    let expected = run_script(&["--set", "cpu.jit_cache=false"]);
    run_script(&["--confine", "."]);
    assert_eq!(files().count(), 0);
    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| assert_eq!(run_script(&[]), expected)));
    });
    let written: Vec<_> = files().map(|file| (file.path(), file.metadata().unwrap().ctime_nsec())).collect();
    assert_eq!(run_script(&[]), expected);
    assert!(
        written.iter().any(|(path, time)| fs::metadata(path).unwrap().ctime_nsec() == *time),
        "all was compiled again"
    );
}

#[test]
fn at_level_2_an_avx_instruction_is_named_with_its_function_and_the_setting() {
    let text = r#"
        __attribute__((noinline)) void too_new(void) { __asm__ volatile("vzeroupper"); }
        int main(void) { too_new(); return __builtin_cpu_supports("avx2") ? 3 : 2; }
    "#;
    let program = build_with("gcc", source("avx.c", text), &["-O1", "-static"]);
    run(&[], &program, &[]).expect_status(3);
    run(&["--set", "cpu.level=2"], program, &[])
        .expect_status(128 + 4)
        .stderr_has("`vzeroupper` (bytes c5 f8 77)")
        .stderr_has("too_new")
        .stderr_has("`cpu.level`");
}
