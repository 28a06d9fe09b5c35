//! The lab on scheduling machine code.

use super::*;

const SPEED_UP: &str = "the speed-up over compiled";

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_pipelined_loop_beats_the_compilers() {
    let [_, unsolved] = teaches("12-sass", SPEED_UP);
    assert!(value(&unsolved, SPEED_UP) < 0.8, "{unsolved:?}");

    let folder = labs(&[]);
    let lab = folder.path().join("12-sass");
    finish(m2s().args(["sweep", "plan.toml"]).current_dir(&lab)).success();
    let launches = crate::sweep::table(&lab.join("plan.results"));
    let cycles = |warps: &str| {
        let launch = launches.iter().find(|row| row["name"] == "yours" && row["args"] == warps).unwrap();
        launch["cycles"].parse::<f64>().unwrap()
    };
    assert!(cycles("1") > 140_000.0, "the plan runs the student's kernel");
    assert!(cycles("8") < 1.01 * cycles("1"), "other warps fill the pauses");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_pause_that_is_one_cycle_short_fails() {
    let folder = labs(&[]);
    let lab = folder.path().join("12-sass");
    let solution = fs::read_to_string(lab.join("solution/loop.sass")).unwrap();
    let hasty = source("hasty.sass", &solution.replace("[pause 8]   LDS", "[pause 7]   LDS"));
    let grade = &grade(&lab, &[hasty])[0];
    assert!(grade["passed"] == "false" && grade["reason"].contains("pauses"), "{grade:?}");
    assert!(value(grade, SPEED_UP) > 1.5);
}
