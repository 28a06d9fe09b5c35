//! The CPU's counts as named metrics. A name is that of Linux's perf on a Haswell, where it has one.

use std::borrow::Cow;

use super::TimedCpu;
use super::counts::{Cause, Class, CoreCounts, Count};
use super::memory::{Lookups, MemoryCounts, Source};
use crate::config::Config;
use crate::observe::counters::Sum;
use crate::observe::statistics::{CoreStatistics, CpuTotals, Metrics};

type Metric = (Cow<'static, str>, f64);

impl TimedCpu {
    /// The cycles and metrics of the whole CPU and of each core that has run.
    pub fn totals(&self, config: &Config) -> CpuTotals {
        let mut cores = vec![(CoreCounts::default(), MemoryCounts::default()); config.cpu_cores() as usize];
        let mut all = cores[0];
        for (processor, counts) in (0..).zip(self.counts()) {
            cores[config.core_of(processor)].0 += counts;
            all.0 += counts;
        }
        for (core, counts) in cores.iter_mut().zip(self.memory_counts()) {
            core.1 = counts;
            all.1.add(&counts);
        }
        let metrics = |(pipeline, memory): &(CoreCounts, MemoryCounts)| {
            let forwarded = named([("forwarded_loads", pipeline[Count::ForwardedLoads])]);
            let own = pipeline_metrics(pipeline, config).chain(forwarded);
            own.chain(memory_metrics(memory, config)).collect()
        };
        let busy = (0..).zip(&cores).filter(|(_, (counts, _))| counts[Count::Instructions] > 0);
        CpuTotals {
            cycles: Some(cycles(&all.0, config)),
            estimated: self.is_estimated(),
            timed_part: self.timed_part(),
            metrics: metrics(&all),
            cores: busy.map(|(core, counts)| CoreStatistics { core, metrics: metrics(counts) }).collect(),
            ..CpuTotals::default()
        }
    }
}

/// The metrics of a function or a source line.
pub fn code_metrics(counts: &CoreCounts, config: &Config) -> Metrics {
    pipeline_metrics(counts, config).collect()
}

fn cycles(counts: &CoreCounts, config: &Config) -> u64 {
    counts.slots().div_ceil(config.cpu_core.width.into())
}

fn pipeline_metrics(counts: &CoreCounts, config: &Config) -> impl Iterator<Item = Metric> {
    let (instructions, branches) = (counts[Count::Instructions], counts[Count::Mix(Class::Branch)]);
    let cycles_of = |slots: u64| slots as f64 / f64::from(config.cpu_core.width);
    let cpi_of = move |slots: u64| cycles_of(slots) / instructions as f64;
    let loads_from = |source| counts[Count::LoadsFrom(source)];
    let timed = Some(counts[Count::TimedInstructions]).filter(|&timed| timed < instructions);

    let totals = named([("instructions", instructions), ("cycles", cycles(counts, config))]);
    let rates =
        [("ipc".into(), instructions as f64 / cycles_of(counts.slots())), ("cpi".into(), cpi_of(counts.slots()))];
    let stack = Cause::ALL.map(|cause| (format!("cpi_{}", cause.name()).into(), cpi_of(counts[Count::Slots(cause)])));
    let mix = Class::ALL.map(|class| (format!("inst_{}", class.name()).into(), counts[Count::Mix(class)] as f64));
    let events = named([
        ("uops_retired.all", counts[Count::MicroOps]),
        ("uops_retired.retire_slots", counts[Count::Slots(Cause::Base)]),
        ("decoded_instructions", counts[Count::Decoded]),
        ("branches", branches),
        ("branch-misses", counts.branch_misses()),
        ("br_inst_retired.conditional", counts[Count::ConditionalBranches]),
        ("br_misp_retired.conditional", counts[Count::DirectionMisses]),
        ("br_misp_retired.indirect", counts[Count::IndirectMisses]),
        ("br_misp_retired.ret", counts[Count::ReturnMisses]),
        ("baclears.any", counts[Count::TargetBufferMisses]),
        ("ld_blocks.store_forward", counts[Count::BlockedLoads]),
        ("loads_from_l2", loads_from(Source::L2)),
        ("loads_from_l3", loads_from(Source::L3)),
        ("loads_from_other_core", loads_from(Source::OtherCore)),
        ("loads_from_dram", loads_from(Source::Dram)),
    ]);
    let timed = timed.map(|timed| ("timed_instructions".into(), timed as f64));
    let miss_rate = share("branch_miss_rate", Lookups { total: branches, misses: counts.branch_misses() });
    totals.chain(timed).chain(rates).chain(stack).chain(mix).chain(events).chain([miss_rate])
}

/// A part that is turned off has no metrics.
fn memory_metrics(counts: &MemoryCounts, config: &Config) -> Vec<Metric> {
    let pair = |total, misses, of: Lookups| named([(total, of.total), (misses, of.misses)]);
    let mut metrics = Vec::new();
    metrics.extend(pair("L1-icache-loads", "L1-icache-load-misses", counts.l1_fetches));
    metrics.extend(pair("L1-dcache-loads", "L1-dcache-load-misses", counts.l1_loads));
    metrics.extend(pair("L1-dcache-stores", "L1-dcache-store-misses", counts.l1_stores));
    metrics.extend(named([
        ("L1-dcache-prefetches", counts.l1_prefetches),
        ("l1d_useful_prefetches", counts.l1_useful_prefetches),
        ("l1d_writebacks", counts.l1_writebacks),
    ]));
    metrics.push(share("l1d_miss_rate", sum([counts.l1_loads, counts.l1_stores])));
    if config.cpu_l2.size > 0 {
        metrics.extend(pair("l2_rqsts.all_code_rd", "l2_rqsts.code_rd_miss", counts.l2_fetches));
        metrics.extend(pair("l2_rqsts.all_demand_data_rd", "l2_rqsts.demand_data_rd_miss", counts.l2_loads));
        metrics.extend(pair("l2_rqsts.all_rfo", "l2_rqsts.rfo_miss", counts.l2_stores));
        metrics.extend(named([
            ("l2_prefetches", counts.l2_prefetches),
            ("l2_useful_prefetches", counts.l2_useful_prefetches),
            ("l2_writebacks", counts.l2_writebacks),
        ]));
        metrics.push(share("l2_miss_rate", sum([counts.l2_fetches, counts.l2_loads, counts.l2_stores])));
    }
    if config.cpu_l3.size > 0 {
        let demands = sum([counts.l3_fetches, counts.l3_loads, counts.l3_stores]);
        metrics.extend(pair("LLC-loads", "LLC-load-misses", counts.l3_loads));
        metrics.extend(pair("LLC-stores", "LLC-store-misses", counts.l3_stores));
        metrics.extend(pair("LLC-prefetches", "LLC-prefetch-misses", counts.l3_prefetches));
        metrics.extend(pair("cache-references", "cache-misses", sum([demands, counts.l3_prefetches])));
        metrics.push(share("l3_miss_rate", demands));
    }
    if config.cpu_tlb.enabled {
        for (hits, walks, of) in [
            ("dtlb_load_misses.stlb_hit", "dTLB-load-misses", counts.load_translations),
            ("dtlb_store_misses.stlb_hit", "dTLB-store-misses", counts.store_translations),
            ("itlb_misses.stlb_hit", "iTLB-load-misses", counts.fetch_translations),
        ] {
            metrics.extend(named([(hits, of.total.saturating_sub(of.misses)), (walks, of.misses)]));
        }
    }
    metrics.extend(named([
        ("coherence_snoops", counts.snoops),
        ("coherence_invalidations", counts.invalidations),
        ("coherence_transfers", counts.transfers),
        ("coherence_upgrades", counts.upgrades),
        ("dram_reads", counts.dram_reads),
        ("dram_writes", counts.dram_writes),
        ("dram_row_hits", counts.dram_row_hits),
    ]));
    metrics
}

fn named<const N: usize>(counts: [(&'static str, u64); N]) -> impl Iterator<Item = Metric> + use<N> {
    counts.into_iter().map(|(name, count)| (name.into(), count as f64))
}

/// With no look-ups it is not a number, and so is left out.
fn share(name: &'static str, Lookups { total, misses }: Lookups) -> Metric {
    (name.into(), misses as f64 / total as f64)
}

fn sum(parts: impl IntoIterator<Item = Lookups>) -> Lookups {
    let mut sum = Lookups::default();
    parts.into_iter().for_each(|part| sum.add(&part));
    sum
}
