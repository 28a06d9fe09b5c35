//! The numbers of a whole program, and the table that has a row of them for each point.

use std::io::{self, Write};

use super::speedup::Speedups;
use super::spread::{self, Figure};
use super::table::Record;
use super::{FORMAT, Plan};
use crate::observe::statistics::{Coverage, KernelStatistics, Mode, Row, Statistics, write_table};

/// The columns that add up over launches, as energies do.
pub const SUMS: [&str; 4] = ["cycles", "time_us", "warp_instructions", "thread_instructions"];
/// Those that the table always has, beside the sums.
const OTHERS: [&str; 6] = ["energy_uj", "power_w", "run_time_us", "x86_instructions", "x86_cycles", "x86_ipc"];

fn adds_up(column: &str) -> bool {
    SUMS.contains(&column) || column.starts_with("energy_") && column.ends_with("_uj")
}

/// The value of `column` over launches that all have one. If it does not add up, that is their mean.
pub fn of_launches(launches: &[&KernelStatistics], column: &str) -> Option<Figure> {
    let total = |column: &str| {
        let whole = |launch: &&KernelStatistics| {
            spread::of_launch(launch, column).filter(|_| launch.coverage == Coverage::Whole)
        };
        launches.iter().map(whole).sum::<Option<f64>>().filter(|_| !launches.is_empty())
    };
    let value = match column {
        "power_w" => total("energy_uj")? / total("time_us")?,
        _ if adds_up(column) => total(column)?,
        _ => total(column)? / launches.len() as f64,
    };
    Some(Figure { value, error: spread::error_of(launches.iter().copied(), column) })
}

/// Whether `column` has a value over different kernels, where a mean would say nothing.
pub fn has_total(column: &str) -> bool {
    adds_up(column) || column == "power_w"
}

/// That value, over all a run's launches.
pub fn of_all_kernels(statistics: &Statistics, column: &str) -> Option<Figure> {
    has_total(column).then(|| of_launches(&Vec::from_iter(&statistics.kernels), column))?
}

/// The value of a column that belongs to no launch.
pub fn of_run(record: &Record, statistics: &Statistics, column: &str) -> Option<Figure> {
    if let Some(&(_, value)) = record.printed.iter().find(|(name, _)| *name == column) {
        // It may come from the program's timers.
        let is_timed = statistics.mode == Mode::Timing && !statistics.estimated && !statistics.x86.estimated;
        return Some(Figure { value, error: (!is_timed).then_some(0.0) });
    }
    Some(Figure { value: spread::of_run(statistics, column)?, error: spread::error_of_run(statistics, column) })
}

pub fn of_program(record: &Record, statistics: &Statistics, column: &str) -> Option<Figure> {
    of_run(record, statistics, column).or_else(|| of_all_kernels(statistics, column))
}

/// A row for each point, and then one for each geometric mean.
pub fn write(plan: &Plan, records: &[Record], speedups: &Speedups, output: &mut dyn Write) -> io::Result<()> {
    let mut columns: Vec<&str> = SUMS.into_iter().chain(OTHERS).collect();
    for column in plan.plots.iter().chain(plan.printed.iter().map(|(name, _)| name)) {
        columns.extend((!columns.contains(&column.as_str())).then_some(column.as_str()));
    }
    let of_point = |(record, speedup): (&Record, &Option<Figure>)| {
        let mut row = record.heading(plan);
        if let Some(statistics) = record.valid_statistics() {
            row.push(("launches".into(), statistics.kernels.len().to_string()));
            row.extend(statistics.x86.timed_part.clone().map(|part| ("x86_timed_part".into(), part)));
            let figures = columns.iter().map(|&column| (column, of_program(record, &statistics, column)));
            add_figures(&mut row, figures.chain([("speedup", *speedup)]));
        }
        row
    };
    let means = speedups.means.iter().map(|(coordinates, mean)| {
        let mut row: Row = plan.axes().map(String::from).zip(coordinates.iter().cloned()).collect();
        let problem = if mean.is_some() { "" } else { "some program has no speed-up" };
        let cells = [("status", "mean".into()), ("problem", problem.into()), ("sweep_format", FORMAT.to_string())];
        row.extend(cells.map(|(column, cell)| (column.to_owned(), cell)));
        add_figures(&mut row, [("speedup", *mean)].into_iter());
        row
    });
    write_table(records.iter().zip(&speedups.of_points).map(of_point).chain(means), output)
}

fn add_figures<'a>(row: &mut Row, figures: impl Iterator<Item = (&'a str, Option<Figure>)>) {
    let mut estimates = Vec::new();
    for (column, Figure { value, error }) in figures.filter_map(|(column, figure)| Some((column, figure?))) {
        row.push((column.to_owned(), value.to_string()));
        estimates.extend(error.map(|_| column));
    }
    row.extend((!estimates.is_empty()).then(|| ("estimates".to_owned(), estimates.join(" "))));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn energy_adds_up_over_launches_and_power_follows_from_it() {
        let launch = |time: f64, power: f64| KernelStatistics {
            time_us: Some(time),
            metrics: [("energy_uj", time * power), ("power_w", power), ("ipc", time)].into_iter().collect(),
            ..Default::default()
        };
        let value = |column| of_launches(&[&launch(1.0, 60.0), &launch(3.0, 100.0)], column).unwrap().value;
        assert_eq!(["energy_uj", "power_w", "ipc"].map(value), [360.0, 90.0, 2.0]);
    }
}
