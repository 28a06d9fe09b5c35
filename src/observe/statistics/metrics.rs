//! Named numbers in a fixed order.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;

use super::KernelStatistics;

/// The metrics of one launch, or of a part of the CPU's work. One that has no value, such as a hit rate with no accesses, is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics {
    /// Shared between launches, which leaves 8 bytes a metric.
    names: Arc<Vec<Cow<'static, str>>>,
    values: Vec<f64>,
}

impl Metrics {
    /// The value of the metric `name`.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.position(name).map(|position| self.values[position])
    }

    /// Every name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.names.iter().map(AsRef::as_ref).zip(self.values.iter().copied())
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Sets a metric, unless `value` is not a finite number.
    pub(crate) fn insert(&mut self, name: impl Into<Cow<'static, str>>, value: f64) {
        let name = name.into();
        match self.position(&name) {
            _ if !value.is_finite() => {}
            Some(position) => self.values[position] = value,
            None => {
                Arc::make_mut(&mut self.names).push(name);
                self.values.push(value);
            }
        }
    }

    /// Collects `metrics`, which is quicker if their names are the very strings that `earlier` has.
    pub(crate) fn like<Name: Into<Cow<'static, str>>>(
        earlier: &Self,
        metrics: impl Iterator<Item = (Name, f64)>,
    ) -> Self {
        let (mut own_names, mut values) = (None, Vec::with_capacity(earlier.values.len()));
        metrics.filter(|(_, value)| value.is_finite()).for_each(|(name, value)| {
            let name = name.into();
            if own_names.is_some()
                || !earlier.names.get(values.len()).is_some_and(|known| std::ptr::eq(&**known, &*name))
            {
                own_names.get_or_insert_with(|| earlier.names[..values.len()].to_vec()).push(name);
            }
            values.push(value);
        });
        values.shrink_to_fit();
        let names = match own_names {
            None if values.len() == earlier.names.len() => Arc::clone(&earlier.names),
            names => Arc::new(names.unwrap_or_else(|| earlier.names[..values.len()].to_vec())),
        };
        Self { names, values }
    }

    /// Saves memory if one of the latest launches has the same metrics, as those that lie close together mostly do.
    pub(super) fn share_names_with(&mut self, earlier: &[KernelStatistics]) {
        let is_same = |(own, other): (&Cow<str>, &Cow<str>)| std::ptr::eq(&**own, &**other) || own == other;
        let mut latest = earlier.iter().rev().take(8).map(|launch| &launch.metrics.names);
        let same = latest.find(|names| {
            Arc::ptr_eq(&self.names, names)
                || self.names.len() == names.len() && self.names.iter().zip(names.iter()).all(is_same)
        });
        if let Some(names) = same {
            self.names = Arc::clone(names);
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name)
    }
}

impl<Name: Into<Cow<'static, str>>> FromIterator<(Name, f64)> for Metrics {
    fn from_iter<I: IntoIterator<Item = (Name, f64)>>(metrics: I) -> Self {
        Self::like(&Self::default(), metrics.into_iter())
    }
}

impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| (name, as_number(value))))
    }
}

impl<'de> Deserialize<'de> for Metrics {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let map = serde_json::Map::deserialize(deserializer)?;
        let number = |(name, value): (String, serde_json::Value)| match value.as_f64() {
            Some(value) => Ok((name, value)),
            None => Err(serde::de::Error::custom(format!("the metric {name} is not a number"))),
        };
        map.into_iter().map(number).collect()
    }
}

/// Counts are written as integers.
fn as_number(value: f64) -> Option<Number> {
    let whole = value as i64;
    if whole as f64 == value { Some(whole.into()) } else { Number::from_f64(value) }
}
