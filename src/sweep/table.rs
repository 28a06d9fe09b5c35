//! The one table of a sweep: a row for each launch of each point.

use std::io::{self, Write};

use super::grid::Cell;
use super::{FORMAT, Losses, Plan};
use crate::observe::statistics::{Row, Statistics, write_table};

/// What is known of one cell once the sweep has run.
pub struct Record<'a> {
    pub cell: &'a Cell,
    /// Why the point failed, if it did.
    pub problem: Option<String>,
}

pub fn collect<'a>(cells: &'a [Cell], losses: &Losses) -> Vec<Record<'a>> {
    let problem = |cell: &Cell| match &cell.point {
        Err(problem) => Some(problem.clone()),
        Ok(point) if point.is_done() => {
            let stored =
                point.problem().and_then(|problem| problem.map_or(point.statistics().map(|_| None), |p| Ok(Some(p))));
            stored.unwrap_or_else(|damage| Some(damage.to_string()))
        }
        Ok(point) => Some(losses.get(point.folder()).cloned().unwrap_or("not run yet".into())),
    };
    cells.iter().map(|cell| Record { cell, problem: problem(cell) }).collect()
}

impl Record<'_> {
    /// Read from disk at each call, so that a large sweep needs no more memory than its largest point.
    pub fn statistics(&self) -> Option<Statistics> {
        self.cell.point.as_ref().ok().filter(|point| point.is_done())?.statistics().ok()
    }

    pub fn describe_failure(&self, plan: &Plan) -> Option<String> {
        let place = plan.axes().zip(&self.cell.coordinates).filter(|(_, value)| !value.is_empty());
        let place: Vec<String> = place.map(|(axis, value)| format!("{axis}={value}")).collect();
        self.problem.as_ref().map(|problem| format!("{}: {problem}", place.join(" ")))
    }

    fn rows(&self, plan: &Plan) -> Vec<Row> {
        let folder = self.cell.point.as_ref().ok().and_then(|point| point.folder().file_name());
        let mut common: Row = plan.axes().map(String::from).zip(self.cell.coordinates.iter().cloned()).collect();
        common.extend(
            [
                ("status", if self.problem.is_some() { "failed" } else { "ok" }.to_owned()),
                ("problem", self.problem.clone().unwrap_or_default()),
                ("point", folder.unwrap_or_default().to_string_lossy().into_owned()),
                ("sweep_format", FORMAT.to_string()),
            ]
            .map(|(column, cell)| (column.to_owned(), cell)),
        );
        match self.statistics() {
            Some(statistics) => statistics.rows().map(|row| [common.clone(), row].concat()).collect(),
            None => vec![common],
        }
    }
}

pub fn write(plan: &Plan, records: &[Record], output: &mut dyn Write) -> io::Result<()> {
    write_table(records.iter().flat_map(|record| record.rows(plan)), output)
}
