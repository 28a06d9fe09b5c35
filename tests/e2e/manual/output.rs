//! Compares what a page shows with what a command printed.

/// As a line, it stands for any lines. As a line's last word, it stands for the rest of the line.
const ELLIPSIS: &str = "…";

/// How far the numbers in a word may be from those on the page.
#[derive(Clone, Copy)]
pub enum Numbers {
    Exact,
    WithinPercent(f64),
    Any,
}

impl Numbers {
    fn agree(self, shown: &str, printed: &str) -> bool {
        let number = |word: &str| word.replace(',', "").parse::<f64>().ok();
        let has_digit = |word: &str| word.contains(|letter: char| letter.is_ascii_digit());
        shown == printed
            || match self {
                Self::Exact => false,
                Self::WithinPercent(percent) => {
                    number(shown).zip(number(printed)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * percent / 100.0)
                }
                Self::Any => has_digit(shown) && has_digit(printed),
            }
    }
}

/// If `printed` fits `shown`, the printed lines, shortened in the same places.
pub fn fit(shown: &[&str], printed: &[&str], numbers: Numbers) -> Option<Vec<String>> {
    let Some((&line, later)) = shown.split_first() else { return printed.is_empty().then(Vec::new) };
    let (first, rest) = if line.trim() == ELLIPSIS {
        (line.to_owned(), (0..=printed.len()).find_map(|skipped| fit(later, &printed[skipped..], numbers))?)
    } else {
        (fit_line(line, printed.first()?, numbers)?, fit(later, &printed[1..], numbers)?)
    };
    Some([vec![first], rest].concat())
}

/// The same for one line. The widths of its spaces do not count.
fn fit_line(shown: &str, printed: &str, numbers: Numbers) -> Option<String> {
    let start = shown.trim_end().strip_suffix(ELLIPSIS);
    let (mut rest, printed) = (printed.trim_end(), printed.trim_end());
    for word in start.unwrap_or(shown).split_whitespace() {
        let next = rest.split_whitespace().next().filter(|next| numbers.agree(word, next))?;
        rest = &rest.trim_start()[next.len()..];
    }
    match start {
        Some(_) => Some(format!("{} {ELLIPSIS}", &printed[..printed.len() - rest.len()])),
        None => rest.is_empty().then(|| printed.to_owned()),
    }
}

#[test]
fn only_what_an_ellipsis_or_a_tolerance_allows_may_differ() {
    let printed = ["kernel  cycles", "a  1,000  first", "b  2,000  second"];
    let fits = |shown: &[&str], numbers| fit(shown, &printed, numbers).is_some();
    assert!(fits(&["kernel cycles", "a 1,000 …", "…"], Numbers::Exact));
    assert!(fits(&["…", "b 2,010 second"], Numbers::WithinPercent(1.0)));
    for wrong in [&["kernel cycles"][..], &["…", "b 2,000"], &["…", "b 2,100 second"], &["…", "a …"], &["…", "c …"]]
    {
        assert!(!fits(wrong, Numbers::WithinPercent(1.0)), "{wrong:?}");
    }
    assert_eq!(fit(&["…", "b 7 …"], &printed, Numbers::Any).unwrap(), ["…", "b  2,000 …"]);
}
