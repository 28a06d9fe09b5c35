//! What is simulated, and so differs from a native run.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{guest, simulate};
use crate::support::{Finished, finish, m2s};

pub fn play(options: &[&str], part: &str) -> Finished {
    simulate(options, guest("simulated", &["-static"]), &[part])
}

#[test]
fn races_clocks_and_randomness_repeat_with_the_jit_on_or_off() {
    let first = play(&[], "varies").success().stdout;
    assert!(first.starts_with("slept 3600,"), "{first}");
    assert_eq!(play(&["--set", "cpu.jit=false"], "varies").stdout, first);
    assert_ne!(play(&["--set", "cpu.random_seed=1"], "varies").stdout, first);
}

#[test]
fn the_guest_sees_the_configured_processors() {
    assert_eq!(play(&["--set", "cpu.count=70"], "processors").stdout, "70 70 70\n");
}

#[test]
fn the_guest_finds_neither_the_simulators_descriptors_nor_its_memory() {
    let list = "for fd in $(seq 3 63); do [ ! -e /dev/fd/$fd ] || echo inherited $fd; done";
    let inherited = finish(Command::new("sh").args(["-c", list])).stdout;
    assert_eq!(play(&["--trace", "trace", "--stats", "stats.json"], "isolation").success().stdout, inherited);
}

#[test]
fn an_unknown_call_fails_with_one_warning() {
    let stderr = play(&[], "unknown").success().stderr;
    assert_eq!(stderr.matches("system call kcmp is not supported").count(), 1, "{stderr}");
}

#[test]
fn a_wait_for_standard_input_is_no_deadlock_and_takes_no_simulated_time() {
    let time_after = |delay| {
        let mut command = m2s();
        command
            .args(["run", "--quiet", "sh", "-c", "read line; date +$line%N"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        std::thread::sleep(Duration::from_millis(delay));
        child.stdin.take().unwrap().write_all(b"got\n").unwrap();
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    };
    assert!(time_after(0).starts_with("got"));
    assert_eq!(time_after(0), time_after(500));
}

#[test]
fn a_pipeline_runs_under_a_limit_on_address_space() {
    let script = r#"ulimit -v 2000000; exec "$0" run --quiet sh -c 'echo piped | cat | cat'"#;
    assert_eq!(finish(Command::new("sh").args(["-c", script]).arg(m2s().get_program())).success().stdout, "piped\n");
}
