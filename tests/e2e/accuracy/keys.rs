//! Every key changes something, and no value changes what a program computes.

use std::path::{Path, PathBuf};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::support::{Finished, build, finish, m2s, run};

/// A card so small that the probe overflows all its caches and queues, with the policies that have keys of their own.
const SMALL_CARD: &str = "gpu.sm_count=2 dram.channels=2 l2.size=32KiB texture.size=1KiB texture.ways=8 \
    instruction_l1.size=1KiB l15.size=4KiB tlb.page_size=4KiB tlb.l2_entries=32 \
    smx.warp_scheduler=two-level l2.bypass=range l2.bypass_start=4KiB l2.bypass_end=8KiB \
    l1.cache_global=true l1.prefetcher=stride l1.bypass=range l1.bypass_start=4KiB l1.bypass_end=8KiB \
    l2.prefetcher=stride l3.model=write-back l3.size=64KiB";

/// These change the simulator's speed, and must change nothing else.
const SPEED_KEYS: [&str; 5] = ["cpu.jit", "cpu.jit_cache", "gpu.jit", "gpu.jit_threshold", "gpu.skip_idle"];

pub struct Key {
    pub name: String,
    /// The ends of its range, or its choices.
    pub extremes: Vec<String>,
}

impl Key {
    pub fn is_of_timed_cpu(&self) -> bool {
        self.name.starts_with("cpu_")
            || ["cpu.model", "cpu.clock_mhz", "cpu.line", "cpu.threads_per_core"].contains(&&*self.name)
    }
}

/// Those that `cpu_keys` does not test.
fn keys() -> Vec<Key> {
    all_keys().into_iter().filter(|key| !key.is_of_timed_cpu()).collect()
}

/// Every key, as `config show` describes it.
pub fn all_keys() -> Vec<Key> {
    let shown = finish(m2s().args(["config", "show"])).success().stdout;
    let (mut keys, mut section, mut rule) = (Vec::new(), "", "");
    for line in shown.lines().skip(1) {
        if let Some(text) = line.strip_prefix("# Must be ") {
            rule = text;
        } else if line.starts_with('[') {
            section = line.trim_matches(['[', ']']);
        } else if let Some((short_name, _)) = line.split_once(" = ").filter(|_| !line.starts_with('#')) {
            let name = format!("{section}.{short_name}");
            keys.push(Key { extremes: extremes(&name, rule), name });
        }
    }
    // Its choices depend on the host, and `exec` tests each of them.
    keys.retain(|key| key.name != "gpu.vector_unit");
    keys
}

fn extremes(key: &str, rule: &str) -> Vec<String> {
    if let Some((_, range)) = rule.split_once(" from ") {
        range.split(' ').step_by(2).take(2).map(str::to_owned).collect()
    } else if let Some(choices) = rule.strip_prefix("one of ") {
        choices.trim_end_matches('.').split(", ").map(str::to_owned).collect()
    } else if key == "cpu_core.instructions" {
        vec!["five-stage".to_owned()]
    } else if key == "cpu_timing.function" {
        vec!["work".to_owned()]
    } else if key == "cpu_core.overrides" {
        vec!["imul | | p1 | 9 |".to_owned()]
    } else if rule.contains("policy") {
        let refusal = finish(m2s().args(["config", "show", "--set", &format!("{key}=?")])).stderr;
        refusal.trim().split_once("choices are ").unwrap().1.split(", ").map(str::to_owned).collect()
    } else {
        vec!["true".to_owned(), "false".to_owned()]
    }
}

fn probe() -> PathBuf {
    build("tests/e2e/accuracy/probe.cu", &[])
}

/// Runs the probe on the small card with these changes.
fn run_probe(probe: &Path, mode: &str, settings: &[String]) -> Option<Finished> {
    run_unless_refused(probe, mode, SMALL_CARD.split(' ').chain(settings.iter().map(String::as_str)))
}

/// Runs a program with these settings, unless they contradict each other.
pub fn run_unless_refused<'a>(
    program: &Path,
    mode: &'a str,
    settings: impl Iterator<Item = &'a str>,
) -> Option<Finished> {
    let options: Vec<&str> = settings.flat_map(|setting| ["--set", setting]).chain(["--mode", mode]).collect();
    let finished = run(&options, program, &[]);
    let is_refused = finished.status == 125 && finished.stderr.contains("it must be at least");
    assert!(is_refused || finished.status == 0, "{options:?}: status {}\n{}", finished.status, finished.stderr);
    (!is_refused).then_some(finished)
}

/// Draws settings of these keys to their extremes, in the same order in every run.
pub fn extreme_settings(keys: &[Key]) -> impl FnMut() -> String {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    move || {
        let key = &keys[random.random_range(..keys.len())];
        format!("{}={}", key.name, key.extremes[random.random_range(..key.extremes.len())])
    }
}

/// All that the probe and the statistics show of a run, apart from the settings themselves.
pub fn effects(mut finished: Finished) -> (String, Value) {
    finished.stats.as_object_mut().unwrap().retain(|key, _| key != "config" && key != "host");
    (finished.stdout, finished.stats)
}

fn result(finished: &Finished) -> &str {
    finished.stdout.lines().find(|line| line.starts_with("result")).unwrap()
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn every_key_changes_something() {
    let probe = probe();
    let variant = |mode: &'static str, settings: &str| {
        let settings: Vec<String> = settings.split_whitespace().map(str::to_owned).collect();
        (mode, run_probe(&probe, mode, &settings).map(effects), settings)
    };
    let (functional, timing) = (variant("functional", ""), variant("timing", ""));
    let ccws = variant("timing", "smx.warp_scheduler=ccws smx.schedulers=1 l1.size=4KiB");
    let streams = variant("timing", "l1.prefetcher=stream l2.prefetcher=stream");
    let changes_something = |key: &Key| {
        let (mode, usual, settings) = match key.name.as_str() {
            "gpu.functional_ipc" => &functional,
            name if name.starts_with("smx.ccws_") => &ccws,
            name if name.ends_with(".prefetch_streams") || name.ends_with(".prefetch_distance") => &streams,
            _ => &timing,
        };
        let with = |value| [&settings[..], &[format!("{}={value}", key.name)]].concat();
        let mut runs = key.extremes.iter().map(|value| run_probe(&probe, mode, &with(value)));
        runs.any(|finished| finished.is_some() && finished.map(effects) != *usual)
    };
    let mut idle: Vec<String> = keys().into_iter().filter(|key| !changes_something(key)).map(|key| key.name).collect();
    idle.sort();
    assert_eq!(idle, SPEED_KEYS);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn extreme_values_leave_the_result_alone() {
    let probe = probe();
    let expected = run_probe(&probe, "functional", &[]).unwrap();
    let check = |settings: &[String]| {
        let finished = run_probe(&probe, "timing", settings);
        finished.inspect(|finished| assert_eq!(result(finished), result(&expected), "{settings:?}")).is_some()
    };
    let no_caches = "l1.enabled=false l2.size=0 texture.size=0 constant_l1.size=0 instruction_l1.size=0 l15.size=0";
    for settings in ["gpu.sm_count=1", "gpu.sm_count=64", "dram.latency=200000", no_caches] {
        assert!(check(&settings.split(' ').map(str::to_owned).collect::<Vec<_>>()));
    }

    // Stepping through a million idle cycles at a time would be right, but slow.
    let keys: Vec<Key> = keys().into_iter().filter(|key| key.name != "gpu.skip_idle").collect();
    let mut any_extreme = extreme_settings(&keys);
    let accepted = (0..40).filter(|_| check(&[(); 12].map(|()| any_extreme()))).count();
    assert!(accepted >= 20, "only {accepted} mixtures were valid");
}
