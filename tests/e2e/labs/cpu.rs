//! Each lab on the CPU shows its effect in the numbers: in its grades, and in the plots of its plan.

use super::*;

/// The totals of a lab's sweep.
struct Plot(Vec<BTreeMap<String, String>>);

impl Plot {
    /// Sweeps the lab's plan, in which each of `changes` takes the place of the line with its key.
    fn of(lab: &str, changes: &[&str]) -> Self {
        let folder = labs(&[]);
        let (lab, plan) = (folder.path().join(lab), "plan.toml");
        let text = fs::read_to_string(lab.join(plan)).unwrap();
        let mut lines = Vec::from_iter(text.lines());
        for change in changes {
            *lines.iter_mut().find(|line| line.split('=').next() == change.split('=').next()).unwrap() = change;
        }
        fs::write(lab.join(plan), lines.join("\n")).unwrap();
        finish(m2s().args(["sweep", plan]).current_dir(&lab)).success();
        Self(crate::sweep::rows(&lab.join("plan.results/totals.csv")))
    }

    /// A column of the one point that has these values on these axes.
    fn at(&self, coordinates: &[(&str, &str)], column: &str) -> f64 {
        let found = self.0.iter().filter(|row| coordinates.iter().all(|&(axis, value)| row[axis] == value));
        let [row] = Vec::from_iter(found)[..] else { panic!("{coordinates:?} in {:?}", self.0) };
        row[column].parse().unwrap()
    }
}

#[test]
#[ignore = "needs the pinned gcc; run scripts/test"]
fn independent_chains_fill_the_pipeline() {
    let what = "the speed-up over horner";
    let [solved, unsolved] = teaches("7-pipeline", what);
    assert!(value(&solved, what) > 3.5 && (value(&unsolved, what) - 1.0).abs() < 0.02);

    let plot = Plot::of("7-pipeline", &[]);
    for (config, latency) in [("five-stage", 7.0), ("haswell.toml", 3.0)] {
        for chains in [1.0, 2.0, 4.0] {
            let cycles = plot.at(&[("config", config), ("args", &chains.to_string())], "printed_cycles_per_product");
            assert!((cycles - f64::max(latency / chains, 1.0)).abs() < 0.05, "{config}, {chains} chains: {cycles}");
        }
    }
}

#[test]
#[ignore = "needs the pinned gcc; run scripts/test"]
fn history_predicts_branches() {
    let [solved, unsolved] = teaches("8-branch-predictor", "the rate of mispredictions in biased");
    for (function, floor) in [("biased", 0.1), ("short_loop", 0.0), ("correlated", 1.0), ("pattern_in_noise", 1.5)] {
        let what = format!("the rate of mispredictions in {function}");
        assert!((value(&solved, &what) - floor).abs() < 0.02, "{solved:?}");
        assert!(value(&unsolved, &what) > floor + 0.07, "{unsolved:?}");
    }

    let plot = Plot::of("8-branch-predictor", &["cpu_branch.predictor = ['bimodal', 'gshare', 'perceptron']"]);
    let at = |function, predictor, column| {
        plot.at(&[("cpu_timing.function", function), ("cpu_branch.predictor", predictor)], column)
    };
    let misses = |function, predictor| at(function, predictor, "x86_branch-misses");
    assert!(misses("correlated", "perceptron") > 1.4 * misses("correlated", "gshare"));
    assert!(misses("pattern_in_noise", "gshare") > 1.15 * misses("pattern_in_noise", "perceptron"));
    assert!(at("short_loop", "gshare", "x86_ipc") > 2.5 * at("short_loop", "bimodal", "x86_ipc"));
}

#[test]
#[ignore = "needs the pinned gcc; run scripts/test"]
fn tiles_and_prefetches_spare_misses() {
    let what = "the speed-up over by_rows";
    let [_, unsolved] = teaches("9-caches", what);
    assert!((value(&unsolved, what) - 1.0).abs() < 0.05, "{unsolved:?}");

    let plot = Plot::of("9-caches", &["args = [32, 64, 2048]"]);
    let at = |kib, prefetcher, column| plot.at(&[("args", kib), ("cpu_l2.prefetcher", prefetcher)], column).round();
    assert_eq!(["32", "64", "2048"].map(|kib| at(kib, "none", "printed_in_order_cycles")), [4.0, 12.0, 36.0]);
    assert!(at("2048", "stream", "printed_in_order_cycles") < 15.0);
    assert!(at("2048", "stream", "printed_shuffled_cycles") > 36.0);
}

#[test]
#[ignore = "needs the pinned gcc; run scripts/test"]
fn lines_with_one_writer_stay_put() {
    let what = "the number of lines from other cores";
    let [solved, unsolved] = teaches("10-coherence", "the speed-up over own_bins");
    assert!(value(&solved, what) < 100.0 && value(&unsolved, what) > 10_000.0);

    let plot = Plot::of("10-coherence", &["args = [16, 32, 64, 256]", "cpu.line = 64"]);
    let cycles = |bytes_apart| plot.at(&[("args", bytes_apart)], "printed_cycles_per_increment");
    assert!(cycles("16") > cycles("32") && cycles("32") > 2.0 * cycles("64"));
    assert!((cycles("64") / cycles("256") - 1.0).abs() < 0.02);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn the_card_pays_only_for_large_jobs_that_stay_on_it() {
    let (time, energy) = ("the speed-up on the large job", "the energy gain on the large job");
    let [solved, unsolved] = teaches("11-cpu-or-gpu", time);
    assert!(value(&unsolved, time) < 0.5 && value(&unsolved, "the speed-up on the small job") < 0.1);
    assert!(value(&solved, energy) < 0.9 * value(&solved, time), "a busy card draws more than an idle one");

    let solution = "programs = { path = 'solution/offload.cu', build = '-lnvidia-ml' }";
    let plot = Plot::of("11-cpu-or-gpu", &[solution, "args = [8192, 16384]"]);
    let at = |cells, column| plot.at(&[("args", cells)], column);
    assert!(at("8192", "printed_speedup") > 1.2 && at("8192", "printed_gain_over_no_card") < 0.8);
    assert!(at("16384", "printed_gain_over_no_card") > 1.0);
}
