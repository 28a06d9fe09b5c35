//! The tables of a timed CPU that end a run: its counts, its CPI stack and its busiest functions.

use super::summary::short_name;
use super::table::{finish, lay_out};
use crate::cli::output::grouped;
use crate::cpu::Cause;
use crate::observe::statistics::{CpuTotals, Metrics, Statistics};

const MOST_CORES: usize = 8;
const MOST_FUNCTIONS: usize = 8;
/// Functions with a smaller share of the cycles are left out.
const LEAST_SHARE: f64 = 0.005;

/// Each row's name, and the metrics that it sums.
const COUNTS: [(&str, &[&str]); 11] = [
    ("branches", &["branches"]),
    ("  mispredicted", &["branch-misses"]),
    ("loads and stores", &["L1-dcache-loads", "L1-dcache-stores"]),
    ("  L1 misses", &["L1-dcache-load-misses", "L1-dcache-store-misses"]),
    ("  L2 misses", &["l2_rqsts.demand_data_rd_miss", "l2_rqsts.rfo_miss"]),
    ("  L3 misses", &["LLC-load-misses", "LLC-store-misses"]),
    ("  page walks", &["dTLB-load-misses", "dTLB-store-misses"]),
    ("instruction cache misses", &["L1-icache-load-misses"]),
    ("lines from DRAM", &["dram_reads"]),
    ("lines from other cores", &["coherence_transfers"]),
    ("invalidations", &["coherence_invalidations"]),
];

/// The tables for a program with no kernel, one line for another, and nothing if the CPU is not timed.
pub fn cpu_tables(statistics: &Statistics) -> String {
    let x86 = &statistics.x86;
    let Some(cycles) = x86.cycles else { return String::new() };
    let part = x86.timed_part.as_ref().map(|part| format!("these are only {part}; all else ran at cpu.mips"));
    if !statistics.kernels.is_empty() {
        let part = part.map(|part| format!(" ({part})")).unwrap_or_default();
        let (instructions, about) =
            (count(&x86.metrics, &["instructions"]), if x86.estimated { "an estimated " } else { "" });
        return format!("the CPU ran {instructions} instructions in {about}{} cycles{part}\n", grouped(cycles));
    }
    let mut lines = lay_out(&core_rows(x86));
    lines.push(String::new());
    lines.extend(lay_out(&function_rows(x86, cycles)));
    if let Some(timed) = x86.metrics.get("timed_instructions") {
        let share = 100.0 * timed / x86.instructions as f64;
        lines.push(format!("all but the instructions are estimates: {share:.1}% of those were timed"));
    }
    lines.extend(part);
    finish(lines, statistics)
}

fn core_rows(x86: &CpuTotals) -> Vec<Vec<String>> {
    let cores = x86.cores.iter().filter(|_| (2..=MOST_CORES).contains(&x86.cores.len()));
    let columns: Vec<&Metrics> = [&x86.metrics].into_iter().chain(cores.clone().map(|core| &core.metrics)).collect();
    let row = |name: &str, cell: &dyn Fn(&Metrics) -> String| -> Vec<String> {
        [name.to_owned()].into_iter().chain(columns.iter().map(|metrics| cell(metrics))).collect()
    };
    let headings = ["CPU".into(), "total".into()].into_iter().chain(cores.map(|core| format!("core {}", core.core)));
    let mut rows = vec![headings.collect()];
    rows.extend(["instructions", "cycles"].map(|name| row(name, &|metrics| count(metrics, &[name]))));
    rows.extend([("IPC", "ipc"), ("CPI", "cpi")].map(|(name, metric)| row(name, &|metrics| ratio(metrics, metric))));
    for cause in Cause::ALL.map(Cause::name) {
        let metric = format!("cpi_{cause}");
        if columns.iter().any(|metrics| metrics.get(&metric) >= Some(0.0005)) {
            rows.push(row(&format!("  {}", cause.replace('_', " ")), &|metrics| ratio(metrics, &metric)));
        }
    }
    let measured = COUNTS.into_iter().filter(|(_, parts)| x86.metrics.get(parts[0]).is_some());
    rows.extend(measured.map(|(name, parts)| row(name, &|metrics| count(metrics, parts))));
    rows
}

fn function_rows(x86: &CpuTotals, cycles: u64) -> Vec<Vec<String>> {
    let headings = ["function", "cycles", "share", "IPC", "mispredicted", "loads that waited", "for DRAM"];
    let rows = x86.functions.iter().take(MOST_FUNCTIONS).filter_map(|function| {
        let metrics = &function.metrics;
        let share = Some(metrics.get("cycles")? / cycles as f64).filter(|&share| share >= LEAST_SHARE)?;
        let is_nameless = function.name.starts_with('[');
        Some(vec![
            short_name(
                if is_nameless { format!("{} {}", function.name, function.object) } else { function.name.clone() }
                    .trim(),
            ),
            count(metrics, &["cycles"]),
            format!("{:.1}%", 100.0 * share),
            ratio(metrics, "ipc"),
            count(metrics, &["branch-misses"]),
            count(metrics, &["loads_from_l2", "loads_from_l3", "loads_from_other_core", "loads_from_dram"]),
            count(metrics, &["loads_from_dram"]),
        ])
    });
    [headings.map(String::from).into()].into_iter().chain(rows).collect()
}

fn count(metrics: &Metrics, names: &[&str]) -> String {
    grouped(names.iter().filter_map(|name| metrics.get(name)).sum::<f64>() as u64)
}

fn ratio(metrics: &Metrics, name: &str) -> String {
    metrics.get(name).map_or("-".into(), |value| format!("{value:.3}"))
}
