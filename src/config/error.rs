//! What can be wrong with a configuration, and how it is said.

use std::{fmt, io};

/// A configuration that cannot be read or cannot exist. The message names the file, the line and the key.
#[derive(Debug, thiserror::Error)]
#[error("{}{problem}", place.as_ref().map_or(String::new(), |place| format!("{place}: ")))]
pub struct ConfigError {
    place: Option<String>,
    problem: Problem,
}

impl ConfigError {
    /// Says where the problem is, unless that is known more exactly already.
    pub(super) fn at(mut self, place: impl fmt::Display) -> Self {
        self.place.get_or_insert_with(|| place.to_string());
        self
    }
}

impl From<Problem> for ConfigError {
    fn from(problem: Problem) -> Self {
        Self { place: None, problem }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("`{name}` is neither a preset nor a file; {hint}the presets are {presets}")]
    UnknownPreset { name: String, hint: String, presets: String },
    #[error("cannot read the configuration: {0}")]
    Unreadable(io::Error),
    #[error("the file is over {0} bytes long, so it is no configuration")]
    TooLong(u64),
    #[error(transparent)]
    NotText(crate::files::NotText),
    #[error("not valid TOML: {0}")]
    Syntax(String),
    #[error("`format` is {found}, but this version of m2s-rs reads format {known}")]
    Format { found: String, known: u32 },
    #[error("`extends` must be the name of a preset or a file, in quotes")]
    ExtendsNotText,
    #[error("`extends` goes round in a circle, or through more than {0} files")]
    ExtendsTooDeep(usize),
    #[error("unknown key `{name}`; {hint}`m2s-rs config show k20c` lists every key")]
    UnknownKey { name: String, hint: String },
    #[error("`{0}` is given twice")]
    Repeated(String),
    #[error("`{0}` has no value; write {0}=VALUE, with no space around the =")]
    NotAssignment(String),
    #[error("`{key}` cannot be `{value}`: it must be {expected}")]
    BadValue { key: String, value: String, expected: String },
    #[error("the policy `{policy}` declares the setting `{key}`, which exists already with another definition")]
    NameTaken { key: String, policy: &'static str },
    #[error("{0}")]
    Impossible(String),
}
