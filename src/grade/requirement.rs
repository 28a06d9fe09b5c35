//! A bound on a number that a submission's runs measure.

use serde::Deserialize;

use super::measure::{Measure, Measurements};
use crate::files::toml::Words;

/// The sum of `value`, divided by the sum of `per`, must lie between the bounds.
#[derive(Debug)]
pub struct Requirement {
    /// What students call the number.
    pub what: String,
    pub points: f64,
    value: Vec<Measure>,
    per: Vec<Measure>,
    at_least: Option<f64>,
    at_most: Option<f64>,
}

/// How a submission did on one requirement.
#[derive(Debug)]
pub struct Mark {
    pub value: Option<f64>,
    pub holds: bool,
    /// The value and its bounds, or why there is no value.
    pub sentence: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequirementEntry {
    what: String,
    value: Words,
    per: Option<Words>,
    at_least: Option<f64>,
    at_most: Option<f64>,
    points: Option<f64>,
}

impl RequirementEntry {
    /// `runs` are the names of the lab's runs.
    pub fn resolve(self, runs: &[&str]) -> Result<Requirement, String> {
        let Self { what, value, per, at_least, at_most, points } = self;
        let about = |problem: String| format!("the requirement `{what}`: {problem}");
        let sum = |Words(names)| match &names[..] {
            [] => Err(about("an empty list has no value".into())),
            _ => names.iter().map(|name| Measure::parse(name, runs).map_err(about)).collect(),
        };
        let (value, per, points) = (sum(value)?, sum(per.unwrap_or(Words(vec!["1".into()])))?, points.unwrap_or(1.0));
        if at_least.or(at_most).is_none() {
            return Err(about("it needs at_least or at_most".into()));
        } else if (at_least.unwrap_or(f64::MIN)..=at_most.unwrap_or(f64::MAX)).is_empty() {
            return Err(about("no value can lie between its bounds".into()));
        } else if !(0.0..f64::INFINITY).contains(&points) {
            return Err(about("its points must be 0 or more".into()));
        }
        Ok(Requirement { what, points, value, per, at_least, at_most })
    }
}

impl Requirement {
    /// `runs` holds what each of the lab's runs measured.
    pub fn mark(&self, runs: &[Measurements]) -> Mark {
        let sum = |terms: &[Measure]| terms.iter().map(|term| term.read(runs)).sum::<Result<f64, String>>();
        let ratio = sum(&self.value).and_then(|value| match sum(&self.per)? {
            0.0 => Err("it would be divided by 0".into()),
            per => Ok(value / per),
        });
        match ratio {
            Ok(value) => {
                let is_estimate = self.value.iter().chain(&self.per).any(|term| term.is_estimate(runs));
                let (shown, note) = (self.show(value), if is_estimate { " (an estimate)" } else { "" });
                let sentence = format!("{} is {shown}{note}, and must be {}", self.what, self.bounds());
                Mark { value: Some(value), holds: self.allows(value), sentence }
            }
            Err(why) => Mark { value: None, holds: false, sentence: format!("{} is unknown: {why}", self.what) },
        }
    }

    /// Whether it earns nothing itself, but nothing is earned without it.
    pub fn is_condition(&self) -> bool {
        self.points == 0.0
    }

    fn allows(&self, value: f64) -> bool {
        self.at_least.is_none_or(|bound| value >= bound) && self.at_most.is_none_or(|bound| value <= bound)
    }

    fn bounds(&self) -> String {
        let bounds = [("at least", self.at_least), ("at most", self.at_most)];
        Vec::from_iter(bounds.iter().filter_map(|(words, bound)| Some(format!("{words} {}", (*bound)?)))).join(" and ")
    }

    /// Two decimals, or more where rounding would hide the value or carry it across a bound.
    fn show(&self, value: f64) -> String {
        let is_faithful =
            |rounded: f64| (rounded - value).abs() <= value.abs() / 20.0 && self.allows(rounded) == self.allows(value);
        let mut roundings = (2..16).filter_map(|decimals| format!("{value:.decimals$}").parse().ok());
        roundings.find(|&rounded| is_faithful(rounded)).unwrap_or(value).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_is_not_shown_as_the_bound() {
        let sentence = |value: &str| {
            let entry = format!("what = 'it'\nvalue = {value}\nat_least = 2");
            let mark = toml::from_str::<RequirementEntry>(&entry).unwrap().resolve(&[""]).unwrap().mark(&[]);
            (mark.holds, mark.sentence.replace(", and must be at least 2", ""))
        };
        assert_eq!(sentence("1.9996"), (false, "it is 1.9996".into()));
        assert_eq!(sentence("[1, 1.004]"), (true, "it is 2".into()));
        assert_eq!(sentence("0.00123"), (false, "it is 0.0012".into()));
        assert_eq!(sentence("1\nper = 0"), (false, "it is unknown: it would be divided by 0".into()));
    }
}
