//! The short table of kernels that ends a run.

use rustc_hash::FxHashMap;

use super::table::{self, finish};
use crate::cli::output::grouped;
use crate::observe::statistics::{CacheState, Coverage, KernelStatistics, Mode, Statistics};

/// With more launches than this, the table has a row for each kernel instead.
const MOST_ROWS: usize = 20;
const LONGEST_NAME: usize = 44;

type Launches<'a> = [&'a KernelStatistics];

/// What the launches of a row have in common. Only launches that were measured alike may be summed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    name: &'a str,
    card: Option<u8>,
    coverage: Coverage,
    is_timed: bool,
    /// Whether it is an estimate for a launch that the user did not choose. Sampled mode sums estimates with the rest.
    is_unchosen: bool,
    timed_blocks: Option<[u64; 2]>,
    caches: Option<CacheState>,
}

/// One line of the table, by column.
type Line = [Option<String>; HEADINGS.len()];

/// A column without any cells is left out. IPC is that of one SMX, as nvprof's is.
const HEADINGS: [&str; 11] = [
    "kernel",
    "card",
    "launches",
    "grid",
    "block",
    "warp instructions",
    "cycles",
    "time (us)",
    "IPC/SMX",
    "occupancy",
    "note",
];

/// The table, or nothing for a run that launched no kernel.
pub fn kernel_table(statistics: &Statistics) -> String {
    let rows = group(statistics);
    if rows.is_empty() {
        return String::new();
    }
    let shown = rows.iter().take(MOST_ROWS);
    let mut lines = lay_out(&shown.flat_map(|(key, launches)| lines_of(key, launches)).collect::<Vec<_>>());
    if let hidden @ 1.. = rows.len().saturating_sub(MOST_ROWS) {
        lines.push(format!("and {hidden} more kernels; --stats lists every launch"));
    }
    if rows.iter().any(|(key, _)| key.caches.is_some()) {
        lines.push("work that is not timed leaves nothing in the caches, so what follows it may seem slower".into());
    }
    lines.extend(total_estimate(statistics));
    finish(lines, statistics)
}

/// The last lines of a sampled run that has estimates.
fn total_estimate(Statistics { gpu, .. }: &Statistics) -> Option<String> {
    let (cycles, error) = (gpu.cycles?, gpu.cycles_error?);
    let timed = percent(gpu.timed_warp_instructions?, gpu.warp_instructions);
    Some(format!(
        "kernels ran for an estimated {} cycles +/- {}; {timed} of the warp instructions were timed\n\
         times from the program's own clocks are estimates too",
        grouped(cycles),
        percent(error, cycles)
    ))
}

/// Rounded up, so that an error is never understated.
fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", (1000.0 * part as f64 / whole.max(1) as f64).ceil() / 10.0)
}

/// One row for each launch if they are few; else one for those of each kernel that are alike.
fn group(Statistics { kernels, mode, .. }: &Statistics) -> Vec<(GroupKey<'_>, Vec<&KernelStatistics>)> {
    let (mut rows, mut places) = (Vec::new(), FxHashMap::default());
    for (number, kernel) in kernels.iter().enumerate() {
        let key = GroupKey {
            name: &kernel.name,
            card: kernel.card,
            coverage: kernel.coverage,
            is_timed: kernel.cycles.is_some(),
            is_unchosen: kernel.estimated && *mode != Mode::Sampled,
            timed_blocks: kernel.timed_blocks,
            caches: kernel.caches_after_skip(number),
        };
        let place = if kernels.len() > MOST_ROWS { *places.entry(key).or_insert(rows.len()) } else { number };
        if place == rows.len() {
            rows.push((key, Vec::new()));
        }
        rows[place].1.push(kernel);
    }
    rows
}

/// A sample has a line of its own, so that its cycles stand beside its own instructions.
fn lines_of(key: &GroupKey, launches: &Launches) -> Vec<Line> {
    let total = |count: fn(&KernelStatistics) -> u64| Some(grouped(launches.iter().copied().map(count).sum()));
    let name = Some(short_name(key.name));
    let card = key.card.map(|card| card.to_string());
    let count = (launches.len() > 1).then(|| grouped(launches.len() as u64));
    let [grid, block] = [common(launches, |k| k.grid), common(launches, |k| k.block)].map(|sizes| sizes.map(shape));
    let instructions = total(|kernel| kernel.warp_instructions).filter(|_| key.coverage != Coverage::NotStarted);
    let cycles = launches.iter().map(|kernel| kernel.cycles).sum::<Option<u64>>().map(grouped);
    let time = launches.iter().map(|kernel| kernel.time_us).sum::<Option<f64>>();
    let [time, ipc, occupancy] =
        [time, mean_over_cycles(launches, "ipc"), mean_over_cycles(launches, "achieved_occupancy")]
            .map(|value| value.map(|value| format!("{value:.2}")));
    let cut = (!key.coverage.is_finished()).then(|| key.coverage.to_string().replace('_', " "));
    let caches = key.caches.map(|caches| if caches == CacheState::Cold { "cold caches" } else { "stale caches" });
    let note = |words: [Option<&str>; 3]| {
        Some(words.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|note| !note.is_empty())
    };
    let Some([first, end]) = key.timed_blocks else {
        let error = launches.iter().filter_map(|kernel| kernel.cycles_error).reduce(|sum, error| sum + error);
        let all = launches.iter().filter_map(|kernel| kernel.cycles).sum();
        let estimate = error.map(|error| format!("estimated +/- {}", percent(error, all)));
        let note = note([estimate.as_deref(), cut.as_deref(), caches]);
        return vec![[name, card, count, grid, block, instructions, cycles, time, ipc, occupancy, note]];
    };
    let blocks = Some(format!("  blocks {first}-{}", end - 1));
    let (sampled, note) = (total(KernelStatistics::timed_instructions), note([Some("sample"), cut.as_deref(), caches]));
    vec![
        [name, card.clone(), count.clone(), grid, block.clone(), instructions, None, None, None, None, cut],
        [blocks, card, count, Some((end - first).to_string()), block, sampled, cycles, time, ipc, occupancy, note],
    ]
}

/// The headings and the lines, with each note after the last number.
fn lay_out(lines: &[Line]) -> Vec<String> {
    let [columns @ .., note] = std::array::from_fn::<_, { HEADINGS.len() }, _>(|column| column);
    let is_used = |column: &usize| lines.iter().any(|line| line[*column].is_some());
    let headings = HEADINGS.map(|heading| Some(heading.to_owned()));
    let all = || std::iter::once(&headings).chain(lines);
    let cell = |line: &Line, column: usize| {
        line[column].clone().unwrap_or_else(|| if HEADINGS[column] == "launches" { "1" } else { "-" }.into())
    };
    let rows = all().map(|line| columns.into_iter().filter(is_used).map(|column| cell(line, column)).collect());
    let with_note = |(text, line): (String, &Line)| match line[note].as_ref().filter(|_| is_used(&note)) {
        Some(note) => format!("{text}  {note}"),
        None => text,
    };
    table::lay_out(&Vec::from_iter(rows)).into_iter().zip(all()).map(with_note).collect()
}

/// The name without its parameters, which end it, and without control characters.
pub(super) fn short_name(name: &str) -> String {
    let mut depth = 0;
    let parameters = name.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    let name = &name[..parameters.filter(|_| name.ends_with(')')).unwrap_or(name.len())];
    let name = name.trim_start_matches("void ").replace(char::is_control, "?");
    // Libraries' namespaces alone can fill the column, so a name that would be lost goes without them.
    let path = name.split('<').next().unwrap_or_default();
    let name = &name[path.rfind("::").filter(|_| path.len() > LONGEST_NAME).map_or(0, |at| at + 2)..];
    match name.char_indices().nth(LONGEST_NAME) {
        Some((cut, _)) => format!("{}...", &name[..cut]),
        None => name.to_owned(),
    }
}

fn common(launches: &Launches, sizes: fn(&KernelStatistics) -> [u32; 3]) -> Option<[u32; 3]> {
    Some(sizes(launches[0])).filter(|first| launches.iter().all(|kernel| sizes(kernel) == *first))
}

fn shape(sizes: [u32; 3]) -> String {
    match sizes {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("{x}x{y}"),
        [x, y, z] => format!("{x}x{y}x{z}"),
    }
}

fn mean_over_cycles(launches: &Launches, metric: &str) -> Option<f64> {
    let (mut weighted, mut cycles) = (0.0, 0.0);
    for kernel in launches {
        weighted += kernel.metrics.get(metric)? * kernel.cycles? as f64;
        cycles += kernel.cycles? as f64;
    }
    (cycles > 0.0).then(|| weighted / cycles)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_launches_are_summed_and_what_was_not_measured_has_no_column() {
        let launch = KernelStatistics {
            name: "void scan<(char)1>(void (*)(int))".into(),
            grid: [4, 2, 1],
            block: [32, 1, 1],
            warp_instructions: 100,
            ..Default::default()
        };
        let table = kernel_table(&Statistics { kernels: vec![launch; 30], ..Default::default() });
        let expected = "\nkernel         launches  grid  block  warp instructions\n\
                          scan<(char)1>        30   4x2     32              3,000\n";
        assert_eq!(table, expected);
    }

    #[test]
    fn a_sum_with_an_estimate_in_it_is_an_estimate() {
        let timed = KernelStatistics { cycles: Some(100), ..Default::default() };
        let estimated = KernelStatistics { estimated: true, cycles_error: Some(4), ..timed.clone() };
        let kernels = [vec![timed; 10], vec![estimated; 30]].concat();
        let rows = |mode| kernel_table(&Statistics { mode, kernels: kernels.clone(), ..Default::default() });
        assert!(rows(Mode::Sampled).ends_with("4,000  estimated +/- 3.0%\n"), "{}", rows(Mode::Sampled));
        assert!(rows(Mode::Timing).contains("1,000\n") && rows(Mode::Timing).ends_with("3,000  estimated +/- 4.0%\n"));
    }
}
