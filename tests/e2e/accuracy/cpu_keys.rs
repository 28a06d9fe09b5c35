//! Every key of the timed CPU changes something, and no value changes what a program computes.

use std::collections::HashMap;

use super::keys::{Key, all_keys, effects, extreme_settings, run_unless_refused};
use crate::support::{Finished, build_with};

/// A CPU so small that the probe overflows all its caches, with the policies that have keys of their own.
const SMALL_CPU: &str = "cpu.model=out-of-order cpu_l1i.size=2KiB cpu_l1d.size=2KiB cpu_l2.size=8KiB cpu_l3.size=32KiB \
    cpu_tlb.data_entries=8 cpu_tlb.l2_entries=16";

/// What else a key needs in order to matter.
const COMPANIONS: [(&str, &str); 5] = [
    ("cpu_timing.warm", "cpu_timing.function=work"),
    ("cpu_core.blocking_loads", "cpu.model=in-order"),
    ("cpu_branch.history_bits", "cpu_branch.predictor=gshare"),
    ("cpu_branch.local_", "cpu_branch.predictor=tournament"),
    ("cpu_branch.perceptron", "cpu_branch.predictor=perceptron"),
];

/// These matter only in sampled mode, where `timed_cpu` tests them.
const SAMPLING_KEYS: [&str; 3] = ["cpu_timing.sample", "cpu_timing.longest_gap", "cpu_timing.most_warming"];

fn keys() -> Vec<Key> {
    all_keys().into_iter().filter(Key::is_of_timed_cpu).collect()
}

/// Runs the probe on the small CPU with these changes.
fn run_probe(settings: &[&str]) -> Option<Finished> {
    let probe = build_with("gcc", "tests/e2e/accuracy/cpu_probe.c", &["-O1", "-static", "-pthread"]);
    run_unless_refused(&probe, "timing", SMALL_CPU.split(' ').chain(settings.iter().copied()))
}

#[test]
fn every_key_changes_something() {
    let mut baselines = HashMap::new();
    let mut changes_something = |key: &Key| {
        let (section, name) = key.name.split_once('.').unwrap();
        let prefetcher = ["stream", "stride", "next-line"].into_iter().filter(|_| name.starts_with("prefetch_"));
        let own = COMPANIONS.iter().filter(|(start, _)| key.name.starts_with(start)).map(|(_, it)| it.to_string());
        let others = own.chain(prefetcher.map(|policy| format!("{section}.prefetcher={policy}"))).map(Some);
        others.chain([None]).any(|companion| {
            let with = |setting: Option<&str>| {
                run_probe(&[companion.as_deref(), setting].into_iter().flatten().collect::<Vec<_>>()).map(effects)
            };
            let usual = baselines.entry(companion.clone()).or_insert_with(|| with(None));
            let settings: Vec<_> = key.extremes.iter().map(|value| format!("{}={value}", key.name)).collect();
            settings.iter().any(|setting| with(Some(setting.as_str())).is_some_and(|seen| Some(seen) != *usual))
        })
    };
    let idle: Vec<String> = keys().into_iter().filter(|key| !changes_something(key)).map(|key| key.name).collect();
    assert_eq!(idle, SAMPLING_KEYS);
}

#[test]
fn extreme_values_leave_the_result_alone() {
    let (keys, expected) = (keys(), run_probe(&["cpu.model=fixed"]).unwrap().stdout);
    let mut any_extreme = extreme_settings(&keys);
    let is_accepted = |settings: &[String; 10]| {
        let finished = run_probe(&settings.each_ref().map(String::as_str));
        finished.inspect(|finished| assert_eq!(finished.stdout, expected, "{settings:?}")).is_some()
    };
    let accepted = (0..30).map(|_| [(); 10].map(|()| any_extreme())).filter(is_accepted).count();
    assert!(accepted >= 15, "only {accepted} mixtures were valid");
}
