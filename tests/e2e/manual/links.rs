//! Links, and the paths of pages that the source names.

use std::fs;
use std::path::{Path, PathBuf};

use super::markdown::{anchors, links};
use super::{manual, pages_under, short};
use crate::support::*;

/// The files that a page links to, each with the link as it is written.
fn targets(page: &Path) -> Vec<(PathBuf, String)> {
    let text = fs::read_to_string(page).unwrap();
    let target = |link: &str| {
        let file = link.split('#').next().unwrap();
        let file = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        (file.canonicalize().unwrap_or(file), link.to_owned())
    };
    links(&text).into_iter().filter(|link| !link.starts_with("https://")).map(target).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = ["docs", "guest-lib", "tests"].into_iter().flat_map(pages_under);
    let mut broken = Vec::new();
    for page in pages.chain([repo("README.md"), repo("CHANGELOG.md")]) {
        for (file, link) in targets(&page) {
            let has = |anchor: &str| anchors(&fs::read_to_string(&file).unwrap()).iter().any(|name| name == anchor);
            if !file.exists() || link.split_once('#').is_some_and(|(_, anchor)| !has(anchor)) {
                broken.push(format!("{}: {link}", short(&page)));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_is_in_the_index_of_its_folder() {
    for page in pages_under("docs").iter().filter(|page| !page.ends_with("README.md")) {
        let listed = targets(&page.with_file_name("README.md"));
        assert!(listed.iter().any(|(file, _)| *file == page.canonicalize().unwrap()), "{}", short(page));
    }
}

/// Students get the manual and the examples, and must not be led to the solutions in `labs/`.
#[test]
fn the_manual_links_only_to_what_students_have() {
    let folders = ["docs", "examples"].map(|folder| repo(folder).canonicalize().unwrap());
    for page in manual() {
        for (file, link) in targets(&page) {
            assert!(folders.iter().any(|folder| file.starts_with(folder)), "{}: {link}", short(&page));
        }
    }
}

#[test]
fn the_pages_that_the_source_names_exist() {
    let folders = ["benches", "configs", "examples", "guest-lib", "scripts", "src", "tests", "validation"];
    for file in folders.into_iter().flat_map(|folder| files_under(&repo(folder))) {
        let Ok(text) = fs::read_to_string(&file) else { continue };
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"./-".contains(letter));
        for page in words.map(|word| word.trim_end_matches('.')).filter(|word| word.starts_with("docs/")) {
            assert!(!page.ends_with(".md") || repo(page).exists(), "{}: {page}", short(&file));
        }
    }
}
