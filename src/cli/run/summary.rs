//! The short table of kernels that ends a run.

use crate::cli::output::grouped;
use crate::observe::statistics::{KernelStatistics, Statistics};

/// With more launches than this, the table has a row for each kernel instead.
const MOST_ROWS: usize = 20;
const LONGEST_NAME: usize = 44;

/// The launches of one row.
type Launches<'a> = [&'a KernelStatistics];

/// A heading, and the cell for a row. A column without any cells is left out.
type Column = (&'static str, fn(&Launches) -> Option<String>);

const COLUMNS: [Column; 9] = [
    ("kernel", |launches| Some(short_name(&launches[0].name))),
    ("launches", |launches| (launches.len() > 1).then(|| grouped(launches.len() as u64))),
    ("grid", |launches| common(launches, |kernel| kernel.grid).map(shape)),
    ("block", |launches| common(launches, |kernel| kernel.block).map(shape)),
    ("warp instructions", |launches| Some(grouped(launches.iter().map(|kernel| kernel.warp_instructions).sum()))),
    ("cycles", |launches| launches.iter().map(|kernel| kernel.cycles).sum::<Option<u64>>().map(grouped)),
    ("time (us)", |launches| Some(format!("{:.2}", launches.iter().map(|k| k.time_us).sum::<Option<f64>>()?))),
    ("IPC", |launches| Some(format!("{:.2}", mean_over_cycles(launches, "ipc")?))),
    ("occupancy", |launches| Some(format!("{:.2}", mean_over_cycles(launches, "achieved_occupancy")?))),
];

/// The table, or nothing for a run that launched no kernel.
pub fn kernel_table(statistics: &Statistics) -> String {
    let mut rows = group(&statistics.kernels);
    let hidden = rows.len().saturating_sub(MOST_ROWS);
    rows.truncate(MOST_ROWS);

    let mut lines = vec![String::new(); rows.len() + 1];
    for (number, (heading, cell)) in COLUMNS.into_iter().enumerate() {
        let cells: Vec<_> = rows.iter().map(|launches| cell(launches)).collect();
        let Some(widest) = cells.iter().flatten().map(|cell| cell.chars().count()).max() else { continue };
        let width = widest.max(heading.len());
        let absent = if heading == "launches" { "1" } else { "-" };
        let texts = std::iter::once(heading).chain(cells.iter().map(|cell| cell.as_deref().unwrap_or(absent)));
        for (line, text) in lines.iter_mut().zip(texts) {
            *line += &if number == 0 { format!("{text:<width$}") } else { format!("  {text:>width$}") };
        }
    }
    if hidden > 0 {
        lines.push(format!("and {hidden} more kernels; --stats lists every launch"));
    }
    if statistics.kernels.iter().any(|kernel| kernel.cycles.is_some() && !kernel.is_wholly_timed()) {
        lines.push("cycles, time and metrics are those of the timed blocks alone".into());
    }
    if statistics.partial {
        lines.push("the run was cut short, so these numbers are partial".into());
    }
    if rows.is_empty() { String::new() } else { format!("\n{}\n", lines.join("\n")) }
}

/// One row for each launch if they are few; else one for each kernel, with timed and untimed launches apart.
fn group(kernels: &[KernelStatistics]) -> Vec<Vec<&KernelStatistics>> {
    let mut rows: Vec<Vec<&KernelStatistics>> = Vec::new();
    for kernel in kernels {
        let alike =
            |other: &KernelStatistics| other.name == kernel.name && other.cycles.is_some() == kernel.cycles.is_some();
        match rows.iter_mut().find(|row| kernels.len() > MOST_ROWS && alike(row[0])) {
            Some(row) => row.push(kernel),
            None => rows.push(vec![kernel]),
        }
    }
    rows
}

/// The name without its parameters, which end it, and without anything that a terminal would obey.
fn short_name(name: &str) -> String {
    let mut depth = 0;
    let parameters = name.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    let name = &name[..parameters.filter(|_| name.ends_with(')')).unwrap_or(name.len())];
    let name = name.trim_start_matches("void ").replace(char::is_control, "?");
    match name.char_indices().nth(LONGEST_NAME) {
        Some((cut, _)) => format!("{}...", &name[..cut]),
        None => name,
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
}
