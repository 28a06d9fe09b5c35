//! Numbers that a program prints, as columns.

/// The text around a number, as a plan gives it: `Time: {} ms`. Spaces count for nothing.
#[derive(Debug)]
pub struct Pattern {
    before: String,
    after: String,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let parts = text.split_once("{}").filter(|(_, after)| !after.contains("{}"));
        let (before, after) = parts.ok_or("write {} once, where the number stands, as in \"Time: {} ms\"")?;
        Ok(Self { before: without_spaces(before), after: without_spaces(after) })
    }

    /// The last number in `line` that has this text around it. One that cannot be read is a NaN.
    pub fn find(&self, line: &str) -> Option<f64> {
        // A comma or a colon between digits is a part of the numeral, unless the pattern has one there.
        let ends_with_number_and_colon = self.before.strip_suffix(':').is_some_and(|it| it.ends_with(char::is_numeric));
        let joiners = [
            (!self.before.ends_with(',') && !self.after.starts_with(',')).then_some(b','),
            (!ends_with_number_and_colon && !self.after.starts_with(':')).then_some(b':'),
        ];
        let fits = |&(start, end): &(usize, usize)| {
            let (mut before, mut after) = (visible(&line[..start]).rev(), visible(&line[end..]));
            self.before.chars().rev().all(|it| before.next() == Some(it))
                && self.after.chars().all(|it| after.next() == Some(it))
        };
        let (start, end) = numerals(line, joiners).filter(fits).last()?;
        Some(value_of(&line[start..end]).unwrap_or(f64::NAN))
    }
}

fn visible(text: &str) -> impl DoubleEndedIterator<Item = char> {
    text.chars().filter(|character| !character.is_whitespace())
}

fn without_spaces(text: &str) -> String {
    visible(text).collect()
}

/// Where each run of characters lies that may be one number. It is taken whole, so that no part passes for the number.
fn numerals(line: &str, joiners: [Option<u8>; 2]) -> impl Iterator<Item = (usize, usize)> {
    let bytes = line.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let has_digit_after_sign =
        move |at: usize| is_digit(at) || matches!(bytes.get(at), Some(b'+' | b'-')) && is_digit(at + 1);
    let is_fraction = move |at: usize| bytes.get(at) == Some(&b'.') && is_digit(at + 1);
    // The hyphen of `10-20` is no sign.
    let is_sign = move |at: usize| matches!(bytes[at], b'+' | b'-') && !at.checked_sub(1).is_some_and(is_digit);
    let begins =
        move |at: usize| [at, at + usize::from(is_sign(at))].into_iter().any(|at| is_digit(at) || is_fraction(at));
    let goes_on = move |at: usize| match bytes[at] {
        b'0'..=b'9' => true,
        b'.' => is_digit(at + 1),
        joiner @ (b',' | b':') => joiners.contains(&Some(joiner)) && is_digit(at + 1),
        b'e' | b'E' | b'x' => has_digit_after_sign(at + 1),
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        _ => false,
    };
    let word_at = |at: usize| {
        let is_here =
            |word: &&str| bytes[at..].get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
        ["nan", "-nan", "inf", "-inf"].into_iter().find(is_here)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..bytes.len()).find(|&at| begins(at) || word_at(at).is_some())?;
        let end_of_digits = || (start + 1..bytes.len()).find(|&at| !goes_on(at)).unwrap_or(bytes.len());
        end = word_at(start).map_or_else(end_of_digits, |word| start + word.len());
        Some((start, end))
    })
}

/// Commas may only group thousands. Any other might be a decimal point, or part two numbers.
fn value_of(numeral: &str) -> Option<f64> {
    let (whole, fraction) = numeral.split_at(numeral.find(['.', 'e', 'E']).unwrap_or(numeral.len()));
    let are_thousands =
        |(first, rest): (&str, &str)| first.len() <= 3 && first != "0" && rest.split(',').all(|group| group.len() == 3);
    let is_grouped =
        !fraction.contains(',') && whole.trim_start_matches(['+', '-']).split_once(',').is_none_or(are_thousands);
    is_grouped.then(|| numeral.replace(',', "").parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_taken_whole_or_not_at_all() {
        for (pattern, line, expected) in [
            ("Time: {} ms", "run 2 Time:\t12.5ms (best)\r", Some(12.5)),
            ("{} GB/s", "copy 1,234.5 GB/s of 208", Some(1234.5)),
            ("error = {}", "error = -1.5e-07.", Some(-1.5e-7)),
            ("Triad,{},", "Triad,100,250,3", Some(100.0)),
            ("x {}", "x 1 x 2", Some(2.0)),
            ("µs: {}", "µs: .5", Some(0.5)),
            ("Time: {} ms", "Time: 12,5 ms", None),
            ("Time: {} ms", "Time: 12.5 s", None),
            ("version {}", "version 1.2.3", None),
            ("sum {}", "sum 0x10", None),
            ("Time: {}", "Time: 00:01:23", None),
            ("GPU 0:{}", "GPU 0:25", Some(25.0)),
            ("{}:", "7:30", Some(7.0)),
            ("Time: {} ms", "Time: 1.234,567 ms", None),
            ("Time: {} ms", "Time: 1234,567 ms", None),
            ("error {}", "error -0,125", None),
            ("row {}", "row 1,234.5,6", None),
            ("error {}", "error -.5", Some(-0.5)),
            ("{} ms", "runs 10-20 ms", Some(20.0)),
            ("Time: {}", "Time: 1, Time: -nan", None),
        ] {
            assert_eq!(
                Pattern::parse(pattern).unwrap().find(line).filter(|it| it.is_finite()),
                expected,
                "{pattern} in {line}"
            );
        }
        assert!(Pattern::parse("Time:").is_err() && Pattern::parse("{} {}").is_err());
    }
}
