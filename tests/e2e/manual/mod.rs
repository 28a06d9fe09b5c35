//! Holds the manual to the product: its commands print what it says, and its links lead somewhere.
//!
//! docs/maintainers/testing.md says how to write an example, and how to renew one.

mod commands;
mod links;
mod markdown;
mod output;

use std::path::{Path, PathBuf};

use crate::support::*;

/// The Markdown files in a folder of the repository, and in those below it.
fn pages_under(folder: &str) -> Vec<PathBuf> {
    let is_markdown = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "md");
    files_under(&repo(folder)).into_iter().filter(is_markdown).collect()
}

/// The pages for users, which students get with the labs.
fn manual() -> Vec<PathBuf> {
    pages_under("docs").into_iter().filter(|page| page.parent() == Some(&repo("docs"))).collect()
}

/// A path as it reads from the top of the repository.
fn short(path: &Path) -> String {
    path.strip_prefix(repo("")).unwrap_or(path).display().to_string()
}
