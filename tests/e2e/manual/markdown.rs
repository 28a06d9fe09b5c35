//! The little of Markdown that these tests read.

use std::ops::Range;

/// A fenced block.
pub struct Block<'a> {
    /// The word after the opening fence.
    pub language: &'a str,
    /// The text of a comment on the line above.
    pub note: Option<&'a str>,
    /// The indices of the lines between the fences.
    pub lines: Range<usize>,
}

pub fn blocks<'a>(page: &[&'a str]) -> Vec<Block<'a>> {
    let fences = Vec::from_iter((0..page.len()).filter(|&index| page[index].trim_start().starts_with("```")));
    assert!(fences.len() % 2 == 0, "a fence is not closed, in the page that starts with {:?}", page[0]);
    let block = |pair: &[usize]| Block {
        language: page[pair[0]].trim().trim_start_matches('`'),
        note: page[..pair[0]].last().and_then(|line| line.trim().strip_prefix("<!-- ")?.strip_suffix(" -->")),
        lines: pair[0] + 1..pair[1],
    };
    fences.chunks(2).map(block).collect()
}

/// The lines outside fenced blocks.
fn prose(text: &str) -> Vec<&str> {
    let page = Vec::from_iter(text.lines());
    let blocks = blocks(&page);
    let is_prose = |index: &usize| !blocks.iter().any(|block| block.lines.contains(index));
    (0..page.len()).filter(is_prose).map(|index| page[index]).collect()
}

/// The targets of links and images.
pub fn links(text: &str) -> Vec<&str> {
    let after_brackets = prose(text).into_iter().flat_map(|line| line.split("](").skip(1));
    after_brackets.filter_map(|rest| Some(rest.split_once(')')?.0)).collect()
}

/// The names by which links reach the headings, as GitHub makes them.
pub fn anchors(text: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let name = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        name.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    prose(text).into_iter().filter(|line| line.starts_with('#')).map(anchor).collect()
}
