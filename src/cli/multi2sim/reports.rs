//! The summary and the reports, under Multi2Sim's names. A key that this model does not measure is left out.

use super::ini::{Ini, Section};
use super::tally::{Accesses, CLASSES, Module, Tally, UNITS};
use crate::config::Config;
use crate::machine::{Ending, Interruption, Limit};
use crate::observe::statistics::{Coverage, Statistics};

const LINE_BYTES: u64 = 128;

pub fn banner() -> String {
    format!("\n; m2s-rs {}, with Multi2Sim's command line\n\n", env!("CARGO_PKG_VERSION"))
}

pub fn summary(statistics: &Statistics, ending: &Ending, config: &Config, tally: &Tally) -> String {
    let mut ini = Ini::default();
    let Statistics { host, x86, gpu, .. } = statistics;
    let general = ini.section("General");
    general.add("RealTime", format_args!("{:.2} [s]", host.seconds)).add("SimEnd", ending_name(ending));
    if let (Some(cycles), Some(time_us)) = (gpu.cycles, statistics.time_us) {
        general.add("SimTime", format_args!("{:.2} [ns]", time_us * 1e3));
        general.add("Frequency", format_args!("{} [MHz]", config.gpu.clock_mhz)).add("Cycles", cycles);
    }
    let cpu_seconds = host.seconds - host.gpu_seconds;
    let cpu = ini
        .section("x86")
        .add("RealTime", format_args!("{cpu_seconds:.2} [s]"))
        .add("Instructions", x86.instructions)
        .add("InstructionsPerSecond", (x86.instructions as f64 / cpu_seconds) as u64);
    if x86.cycles.is_some() {
        super::x86_reports::summarize(cpu, statistics, config);
    }
    if !statistics.kernels.is_empty() {
        let kepler = ini.section("Kepler").add("TotalInstructions", gpu.thread_instructions);
        for ((key, _), count) in CLASSES.iter().zip(tally.by_class) {
            kepler.add(*key, count);
        }
    }
    format!("\n;\n; Simulation Statistics Summary\n;\n\n{}{ini}", caveat(statistics, ending))
}

/// The comment that opens the summary and the reports of a run that left work undone.
pub fn caveat(statistics: &Statistics, ending: &Ending) -> String {
    let stopped = (!ending.is_complete()).then(|| format!("the run ended by {}", ending_name(ending)));
    // This command line's exit status and `SimEnd` do not tell of a crash.
    let crashed = statistics.exit.cause.as_ref().map(|signal| format!("the program was killed by {signal}"));
    let why = stopped.or(crashed).or_else(|| statistics.shortfall());
    why.map(|why| format!("; These statistics are partial: {why}.\n\n")).unwrap_or_default()
}

fn ending_name(ending: &Ending) -> &'static str {
    match ending {
        Ending::Program(_) => "ContextsFinished",
        Ending::Limit(Limit::X86Instructions(_)) => "x86MaxInst",
        Ending::Limit(Limit::Gpu(_)) => "KplMaxCycles",
        Ending::Interrupted(Interruption::Timeout) => "MaxTime",
        Ending::Interrupted(Interruption::Signal(_)) => "Signal",
        Ending::Limit(Limit::Quota(_)) => "Quota",
        Ending::Interrupted(Interruption::OutOfMemory | Interruption::MemoryOverhead) => "OutOfMemory",
        Ending::Deadlock(_) => "Stall",
    }
}

/// The file of `--kpl-report`.
pub fn kepler(statistics: &Statistics, config: &Config, tally: &Tally) -> Ini {
    let mut ini = Ini::default();
    let Config { gpu, smx, units, .. } = config;
    ini.section("Config.Device").add("Frequency", gpu.clock_mhz).add("NumSM", gpu.sm_count);
    ini.section("Config.SM")
        .add("NumWarpPools", smx.schedulers)
        .add("MaxBlocksPerWarpPool", ratio(smx.max_blocks.into(), smx.schedulers.into()))
        .add("MaxWarpsPerWarpPool", ratio(smx.max_warps.into(), smx.schedulers.into()))
        .add("NumRegisters", smx.registers);
    ini.section("Config.FrontEnd").add("DispatchWidth", smx.schedulers * if smx.dual_issue { 2 } else { 1 });
    for (unit, lanes, latency) in [
        ("SPU", units.fp32_rate, units.fp32_latency),
        ("DPU", units.fp64_rate, units.fp64_latency),
        ("SFU", units.special_rate, units.special_latency),
        ("IMU", units.multiply_rate, units.multiply_latency),
    ] {
        ini.section(format!("Config.{unit}")).add("NumSPULanes", lanes).add("ExecutionLatency", latency);
    }
    ini.section("Config.BRU").add("ExecutionLatency", smx.branch_latency);
    ini.section("Config.LSU").add("ReadLatency", config.lsu.latency);

    let (instructions, cycles) = (statistics.gpu.thread_instructions, statistics.gpu.cycles.unwrap_or_default());
    ini.section("Device")
        .add("GridCount", statistics.kernels.iter().filter(|grid| grid.coverage != Coverage::NotStarted).count())
        .add("Instructions", instructions)
        .add("Cycles", cycles)
        .add("instructionsPerCycle", ratio(instructions, cycles));
    for (number, sm) in tally.sms.iter().enumerate() {
        let section = ini.section(format!("SM {number}")).add("BlockCount", sm.blocks);
        for ((key, _), count) in UNITS.iter().zip(sm.instructions) {
            section.add(*key, count);
        }
        section.add("Cycles", sm.cycles).add("InstructionsPerCycle", ratio(sm.instructions.iter().sum(), sm.cycles));
        section.add("RegistersReads", sm.register_reads).add("RegistersWrites", sm.register_writes);
    }
    ini
}

/// The file of `--mem-report`.
pub fn memory(config: &Config, tally: &Tally) -> Ini {
    let mut ini = Ini::default();
    let Config { l1, texture, l2, dram, .. } = config;
    let slice_lines = l2.size / u64::from(dram.channels * l2.slices_per_channel) / LINE_BYTES;
    for (module, &accesses) in &tally.modules {
        let section = match module {
            // The L1's size is chosen at each launch, so it has no one number of sets.
            Module::L1(sm) => {
                cache(ini.section(format!("kpl-l1-{sm}")), l1.ways, &l1.replacement, LINE_BYTES, l1.latency)
            }
            Module::Texture(sm) => {
                let section =
                    ini.section(format!("kpl-tex-{sm}")).add("Sets", texture.size / texture.line / texture.ways);
                cache(section, texture.ways, &texture.replacement, texture.line.into(), texture.latency)
            }
            Module::L2(slice) => {
                let section = ini.section(format!("kpl-l2-{slice}")).add("Sets", slice_lines / u64::from(l2.ways));
                cache(section, l2.ways, &l2.replacement, LINE_BYTES, l2.latency).add("WritePolicy", "WriteBack")
            }
            Module::Dram(channel) => ini.section(format!("kpl-gm-{channel}")),
        };
        add_accesses(section, accesses);
    }
    ini
}

pub fn cache<'a>(section: &'a mut Section, ways: u32, replacement: &str, line: u64, latency: u32) -> &'a mut Section {
    section.add("Ways", ways).add("ReplacementPolicy", replacement.to_uppercase());
    section.add("BlockSize", line).add("DataLatency", latency)
}

pub fn add_accesses(section: &mut Section, [reads, writes]: [Accesses; 2]) {
    let (hits, misses) = (reads.hits + writes.hits, reads.misses + writes.misses);
    section.add("Accesses", hits + misses).add("Hits", hits).add("Misses", misses);
    section.add("HitRatio", ratio(hits, hits + misses));
    for (kind, Accesses { hits, misses }) in [("Read", reads), ("Write", writes)] {
        section.add(format!("{kind}s"), hits + misses);
        section.add(format!("{kind}Hits"), hits).add(format!("{kind}Misses"), misses);
    }
}

/// To four decimals, and 0 where there is nothing to divide by, as scripts expect a number.
pub fn ratio(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 1e4).round() / 1e4 }
}
