//! The profile page: one HTML file with its data, style and scripts inside.
//!
//! Users' text reaches the page only as JSON, and the scripts put it in text nodes, so none of it can become markup.

mod data;
mod findings;
mod pairing;
mod profiler;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

pub use profiler::{Profiler, WindowChoice};

use crate::files::write_whole;
use crate::observe::statistics::Statistics;

const STYLE: &str = include_str!("page/page.css");
const SCRIPTS: &[&str] = &[
    include_str!("page/common.js"),
    include_str!("page/charts.js"),
    include_str!("page/spans.js"),
    include_str!("page/canvases.js"),
    include_str!("page/saving.js"),
    include_str!("page/address.js"),
    include_str!("page/code.js"),
    include_str!("page/tables.js"),
    include_str!("page/cpu.js"),
    include_str!("page/main.js"),
];

/// Writes the page for one run, or for several side by side. Each comes with the file that it was read from, if any.
pub fn write_page(runs: &[(Option<&Path>, &Statistics)], page: &Path) -> io::Result<()> {
    write_whole(page, |output| output.write_all(render(runs).as_bytes()))
}

/// The text of that page.
pub fn render(runs: &[(Option<&Path>, &Statistics)]) -> String {
    let rows = pairing::rows_of(&runs.iter().map(|&(_, statistics)| statistics).collect::<Vec<_>>());
    let runs: Vec<_> =
        runs.iter().zip(rows).map(|(&(path, statistics), rows)| data::Run::new(path, statistics, &rows)).collect();
    let json = serde_json::to_string(&runs).expect("the data has only strings for keys");
    // Inside a script element only `<` can start markup, and JSON has it only inside strings.
    let (json, script) = (json.replace('<', "\\u003c"), SCRIPTS.join("\n"));
    format!(include_str!("page/page.html"), style = STYLE, data = json, script = script)
}
