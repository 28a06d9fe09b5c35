//! The layout of the tables that end a run.

use crate::observe::statistics::Statistics;

/// Names go to the left of the first column, and numbers to the right of the others.
pub fn lay_out(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let cell = |(column, text): (usize, &String)| match width(column) {
        width if column == 0 => format!("{text:<width$}"),
        width => format!("  {text:>width$}"),
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect()
}

/// The text of a table and its notes, which ends by saying so if the run was cut short.
pub fn finish(mut lines: Vec<String>, statistics: &Statistics) -> String {
    lines.extend(statistics.shortfall().map(|why| format!("these numbers are partial: {why}")));
    format!("\n{}\n", lines.join("\n"))
}
