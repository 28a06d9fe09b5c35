//! Policies of one kind, by name.

use crate::config::Config;

/// A name in the configuration that no policy has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} is `{name}`, which names no policy; the choices are {}", choices.join(", "))]
pub struct UnknownPolicy {
    key: &'static str,
    name: String,
    choices: Vec<&'static str>,
}

/// Makes policies of one kind. `Make` is the type of a function that makes one.
#[derive(Clone, Debug)]
pub struct Registry<Make>(Vec<(&'static str, Make)>);

/// A function that makes a policy from the configuration.
pub type Maker<Policy> = fn(&Config) -> Box<Policy>;

impl<Make: Copy> Registry<Make> {
    pub(crate) fn empty() -> Self {
        Self(Vec::new())
    }

    /// Adds a policy, or replaces the one of the same name. Letter case does not matter.
    pub fn add(&mut self, name: &'static str, make: Make) -> &mut Self {
        self.0.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.0.push((name, make));
        self
    }

    /// The policy called `name`, which is the value of the configuration's `key`.
    pub(crate) fn find(&self, key: &'static str, name: &str) -> Result<Make, UnknownPolicy> {
        let found = self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|&(_, make)| make).ok_or_else(|| UnknownPolicy {
            key,
            name: name.to_owned(),
            choices: self.0.iter().map(|&(known, _)| known).collect(),
        })
    }
}
