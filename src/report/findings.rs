//! Plain statements about a launch, drawn from its counters. Each rule is one function.

use std::collections::BTreeMap;

use serde::Serialize;

use super::data::Peaks;
use crate::observe::profile::{Counts, KernelProfile};
use crate::observe::statistics::{Coverage, KernelStatistics};
use crate::observe::{SourceLine, Stall};
use crate::trace::text::mnemonic;

/// Of each rule about source lines, only the worst few are worth a reader's time.
const LINES_PER_RULE: usize = 3;
/// Accesses are wasteful from this many times the transactions that they need.
const WASTEFUL: f64 = 1.5;
const LINE_BYTES: f64 = 128.0;

/// One statement.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Finding {
    /// Whether it is something to mend, rather than to know.
    pub problem: bool,
    pub text: String,
    /// What it means, or what to try.
    pub advice: &'static str,
    /// An instruction of the line that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pc: Option<u32>,
}

/// What the rules look at.
pub struct Subject<'a> {
    pub launch: &'a KernelStatistics,
    /// The kernel, and this launch's counts for its instructions.
    pub code: Option<(&'a KernelProfile, &'a [Counts])>,
    pub peaks: Peaks,
}

impl Subject<'_> {
    fn blocks(&self) -> f64 {
        self.launch.grid.map(f64::from).iter().product()
    }
}

/// The findings of a launch, problems first.
pub fn findings(subject: &Subject) -> Vec<Finding> {
    if subject.launch.coverage == Coverage::NotStarted {
        return Vec::new();
    }
    let lines = subject.code.map(|(kernel, counts)| lines(subject.launch, kernel, counts)).unwrap_or_default();
    let mut findings = if subject.code.is_some() { wasteful_accesses(&lines) } else { wasteful_totals(subject.launch) };
    let rules = [divergence, spills, small_grid, low_occupancy, near_a_peak];
    findings.extend(rules.iter().filter_map(|rule| rule(subject)));
    findings.extend(longest_wait(&lines));
    findings
}

/// A source line, or one instruction of a kernel that has no line table.
#[derive(Default)]
struct Line {
    name: String,
    /// Its first instruction that ran.
    pc: u32,
    stalls: [f64; Stall::COUNT],
    /// Its part of the launch's stall cycles, in percent.
    share: f64,
    /// Its instructions that make more transactions than they need, by what they are.
    wasteful: BTreeMap<Access, Traffic>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    shared: bool,
    verb: &'static str,
}

impl Access {
    /// What is wrong with such an access that makes `each` transactions, and what to try.
    fn complaint(self, each: f64) -> (String, &'static str) {
        let (each, verb) = (rounded(each), self.verb);
        match self.shared {
            true => (
                format!("bank conflicts, {each} transactions per shared {verb}"),
                "Lanes take turns at different words of one bank. Pad the array or change the indexing.",
            ),
            false => (
                format!("{each} transactions per {verb}"),
                "The access is not coalesced. Let neighbouring threads touch neighbouring addresses.",
            ),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Traffic {
    executed: f64,
    transactions: f64,
}

fn lines(launch: &KernelStatistics, kernel: &KernelProfile, counts: &[Counts]) -> Vec<Line> {
    let strides = Strides { loads: has_strides(launch, "gld"), stores: has_strides(launch, "gst") };
    let mut lines: BTreeMap<Result<SourceLine, u32>, Line> = BTreeMap::new();
    for row @ Counts(pc, executed, _, transactions, stalls) in counts {
        let Ok(index) = kernel.code.binary_search_by_key(pc, |instruction| instruction.0) else { continue };
        let (_, text, source) = &kernel.code[index];
        let line = lines.entry(source.ok_or(*pc)).or_insert_with(|| Line {
            name: name(kernel, *source, *pc),
            pc: *pc,
            ..Line::default()
        });
        line.stalls.iter_mut().zip(stalls).for_each(|(total, cycles)| *total += *cycles as f64);
        if let Some(access) = waste(text, row, strides) {
            let traffic = line.wasteful.entry(access).or_default();
            traffic.executed += *executed as f64;
            traffic.transactions += *transactions as f64;
        }
    }
    let total: f64 = lines.values().flat_map(|line| line.stalls).sum();
    let with_share = |line: Line| Line { share: 100.0 * line.stalls.iter().sum::<f64>() / total.max(1.0), ..line };
    lines.into_values().map(with_share).collect()
}

fn name(kernel: &KernelProfile, source: Option<SourceLine>, pc: u32) -> String {
    let Some(SourceLine { file, line }) = source else { return format!("pc {pc:04x}") };
    let own_file = kernel.code.iter().find_map(|instruction| instruction.2).is_some_and(|first| first.file == file);
    match kernel.files.get(file as usize).and_then(|path| path.rsplit('/').next()) {
        Some(file) if !own_file => format!("line {line} of {file}"),
        _ => format!("line {line}"),
    }
}

/// Whether a launch's global accesses skip words.
#[derive(Clone, Copy)]
struct Strides {
    loads: bool,
    stores: bool,
}

/// An access with a stride of two touches two lines, as does one that is merely not aligned. For the extra line the first
/// wastes four sectors, and the second at most one. `prefix` is that of the metrics of loads or of stores.
fn has_strides(launch: &KernelStatistics, prefix: &str) -> bool {
    let metric = |name: &str| launch.metrics.get(&format!("{prefix}_{name}"));
    let decide = || {
        let bytes = |rate| Some(metric(rate)? * launch.time_us? / 1e6);
        let (asked, moved) = (bytes("requested_throughput")?, bytes("throughput")?);
        let transactions = metric("transactions")?;
        let requests = transactions / metric("transactions_per_request")?;
        let extra_lines = transactions - requests.max(asked / LINE_BYTES);
        Some(extra_lines >= 1.0 && moved - asked >= extra_lines * LINE_BYTES / 2.0)
    };
    decide() == Some(true)
}

/// What sort of access an instruction is, if it makes at least half as many transactions again as it needs.
fn waste(text: &str, &Counts(_, executed, conflicts, transactions, _): &Counts, strides: Strides) -> Option<Access> {
    let mnemonic = mnemonic(text);
    let verb = match mnemonic.get(..2)? {
        "LD" => "load",
        "ST" => "store",
        _ => "atomic",
    };
    // A warp's 64-bit access spans two lines of 128 bytes. The read-only cache counts sectors, four to a line.
    let lines =
        [(".128", 4.0), (".64", 2.0)].into_iter().find(|(width, _)| mnemonic.contains(width)).map_or(1.0, |w| w.1);
    let needed = match conflicts {
        0 if mnemonic.starts_with("LDG") => executed as f64 * lines * 4.0,
        0 if verb == "load" && strides.loads || verb == "store" && strides.stores => executed as f64 * lines,
        // An access that is merely not aligned touches one more.
        0 => executed as f64 * (lines + 0.5),
        _ => transactions.saturating_sub(conflicts) as f64,
    };
    (executed > 0 && transactions as f64 >= WASTEFUL * needed).then_some(Access { shared: conflicts > 0, verb })
}

fn wasteful_accesses(lines: &[Line]) -> Vec<Finding> {
    let mut accesses: Vec<_> =
        lines.iter().flat_map(|line| line.wasteful.iter().map(move |access| (line, access))).collect();
    accesses.sort_by(|(_, (_, a)), (_, (_, b))| b.transactions.total_cmp(&a.transactions));
    let finding = |(line, (access, traffic)): (&Line, (&Access, &Traffic))| {
        let stalls = if line.share >= 1.0 { format!(", {:.0}% of stall cycles", line.share) } else { String::new() };
        let (what, advice) = access.complaint(traffic.transactions / traffic.executed);
        Finding { problem: true, text: format!("{}: {what}{stalls}", line.name), advice, pc: Some(line.pc) }
    };
    accesses.into_iter().take(LINES_PER_RULE).map(finding).collect()
}

/// The same from a launch's metrics, for one whose lines were not kept.
fn wasteful_totals(launch: &KernelStatistics) -> Vec<Finding> {
    let metric = |name: String| launch.metrics.get(&name);
    let global = |prefix: &str, verb| {
        let each = metric(format!("{prefix}_transactions_per_request"))?;
        let bytes = metric(format!("{prefix}_requested_throughput"))? * launch.time_us? / 1e6;
        // As in `waste`: the lines of 128 bytes that a request fills, and one more for half of the requests.
        let unaligned = if has_strides(launch, prefix) { 0.0 } else { 0.5 };
        let needed = (bytes / metric(format!("{prefix}_requests"))? / LINE_BYTES).max(1.0) + unaligned;
        (each >= WASTEFUL * needed).then(|| Access { shared: false, verb }.complaint(each))
    };
    let shared = |verb| {
        let passes = metric("shared_load_transactions".into())? + metric("shared_store_transactions".into())?;
        let conflicts = metric("shared_bank_conflicts".into())?;
        let own_passes = metric(format!("shared_{verb}_transactions"))?;
        let each = metric(format!("shared_{verb}_transactions_per_request"))?;
        // Conflicts are not counted separately for loads and stores. Any in excess of the other kind's passes must be
        // this kind's.
        let is_to_blame = conflicts > passes - own_passes || own_passes >= passes / 2.0;
        let is_wasteful = each >= WASTEFUL && passes >= WASTEFUL * (passes - conflicts);
        (is_wasteful && is_to_blame).then(|| Access { shared: true, verb }.complaint(each))
    };
    // `nc_gld_efficiency` counts a sector once for each quad, so even a perfect load of words has only 50%.
    let read_only = metric("nc_gld_requested_throughput".into()).map_or(metric("nc_gld_efficiency".into()), |rate| {
        Some(100.0 * rate * launch.time_us? / 1e6 / (32.0 * metric("nc_gld_transactions".into())?))
    });
    let read_only = read_only.filter(|percent| percent * WASTEFUL <= 100.0).map(|percent| {
        let (_, advice) = Access { shared: false, verb: "load" }.complaint(0.0);
        (format!("read-only loads use {percent:.0}% of the bytes that they move"), advice)
    });
    let complaints = [global("gld", "load"), global("gst", "store"), read_only, shared("load"), shared("store")];
    let finding = |(what, advice)| Finding { problem: true, text: format!("on average: {what}"), advice, pc: None };
    complaints.into_iter().flatten().map(finding).collect()
}

fn longest_wait(lines: &[Line]) -> Option<Finding> {
    let line = lines.iter().max_by(|a, b| a.share.total_cmp(&b.share)).filter(|line| line.share > 0.0)?;
    let chief = Stall::ALL.into_iter().max_by(|&a, &b| line.stalls[a as usize].total_cmp(&line.stalls[b as usize]))?;
    let reason = match chief {
        Stall::InstFetch => "for instructions to be fetched",
        Stall::ExecDependency => "for the result of arithmetic",
        Stall::MemoryDependency => "for loads to return",
        Stall::Sync => "at a barrier",
        Stall::PipeBusy => "for a busy unit",
        Stall::MemoryThrottle => "for the memory pipeline to take more",
        Stall::Texture => "for the texture unit",
        Stall::NotSelected => "for their turn to issue",
        Stall::Other => "for fences, services and last stores",
        Stall::ConstantMemoryDependency => "for constants to be fetched",
    };
    let text = format!("{}: warps wait most here, {:.0}% of stall cycles, chiefly {reason}", line.name, line.share);
    let advice = "A wait counts against the instruction that could not issue.";
    Some(Finding { problem: false, text, advice, pc: Some(line.pc) })
}

fn divergence(subject: &Subject) -> Option<Finding> {
    let efficiency = subject.launch.metrics.get("warp_execution_efficiency").filter(|&percent| percent < 80.0)?;
    Some(Finding {
        problem: true,
        text: format!("only {} of 32 lanes are active in the mean instruction", rounded(efficiency * 0.32)),
        advice: "Warps diverge, or blocks do not fill them. Keep threads that take the same path next to each other.",
        pc: None,
    })
}

fn spills(subject: &Subject) -> Option<Finding> {
    let share = subject.launch.metrics.get("local_memory_overhead").filter(|&percent| percent >= 10.0)?;
    Some(Finding {
        problem: true,
        text: format!("local memory makes {share:.0}% of the traffic to the L2"),
        advice: "Registers spill, or an array of each thread is indexed by a variable.",
        pc: None,
    })
}

fn small_grid(subject: &Subject) -> Option<Finding> {
    let blocks = subject.blocks();
    let smxs = subject.peaks.smxs.filter(|&smxs| blocks < smxs)?;
    Some(Finding {
        problem: true,
        text: format!("the grid keeps only {blocks} of {smxs} SMXs busy"),
        advice: "A block runs on one SMX. Launch more blocks.",
        pc: None,
    })
}

fn low_occupancy(subject: &Subject) -> Option<Finding> {
    let metrics = &subject.launch.metrics;
    let occupancy = metrics.get("theoretical_occupancy").filter(|&share| share <= 0.5)?;
    let limits = [
        ("occupancy_limit_blocks", "small blocks limit"),
        ("occupancy_limit_registers", "registers limit"),
        ("occupancy_limit_shared", "shared memory limits"),
    ];
    let limits = limits.into_iter().filter_map(|(metric, cause)| Some((metrics.get(metric)?, cause)));
    let (limit, cause) = limits.min_by(|a, b| a.0.total_cmp(&b.0))?;
    // An occupancy limit does not matter if the whole grid is resident anyway.
    subject.peaks.smxs.filter(|smxs| subject.blocks() > smxs * limit)?;
    Some(Finding {
        problem: occupancy < 0.5,
        text: format!("{cause} occupancy to {:.0}%", 100.0 * occupancy),
        advice: "With fewer warps on an SMX there is less to do while one waits.",
        pc: None,
    })
}

fn near_a_peak(subject: &Subject) -> Option<Finding> {
    let (metrics, seconds) = (&subject.launch.metrics, subject.launch.time_us? / 1e6);
    let dram = metrics.get("dram_read_throughput")? + metrics.get("dram_write_throughput")?;
    let flops = |metric| metrics.get(metric).map_or(0.0, |count| count / seconds);
    let rates = [
        (dram, subject.peaks.dram?, "DRAM moves", "GB/s", "To go much faster, the kernel must move fewer bytes."),
        (
            flops("flop_count_sp"),
            subject.peaks.single?,
            "FP32 reaches",
            "GFLOP/s",
            "The kernel is bound by arithmetic.",
        ),
        (
            flops("flop_count_dp"),
            subject.peaks.double?,
            "FP64 reaches",
            "GFLOP/s",
            "The kernel is bound by arithmetic.",
        ),
    ];
    let (rate, peak, what, unit, advice) = rates.into_iter().find(|(rate, peak, ..)| *rate >= 0.5 * peak)?;
    let text = format!("{what} {:.0} {unit}, {:.0}% of its peak", rate / 1e9, 100.0 * rate / peak);
    Some(Finding { problem: false, text, advice, pc: None })
}

/// To one decimal, which is left out if it is zero.
fn rounded(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}
