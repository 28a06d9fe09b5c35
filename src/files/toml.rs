//! TOML as people write it: values that are taken as text, dotted keys, and errors that say what was probably meant.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::spelling;

/// A string, number or truth value, as text.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Word(pub String);

impl TryFrom<Value> for Word {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) if text.contains('\0') => Err("text cannot hold a NUL character".into()),
            Value::String(text) => Ok(Self(text)),
            Value::Array(_) | Value::Table(_) => Err(format!("expected text or a number, found {value}")),
            other => Ok(Self(other.to_string())),
        }
    }
}

/// A list of words, or one word that stands for a list of one.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Words(pub Vec<String>);

impl TryFrom<Value> for Words {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        items(value).into_iter().map(|item| Ok(Word::try_from(item)?.0)).collect::<Result<_, _>>().map(Self)
    }
}

/// A lone value stands for a list of one.
pub fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        single => vec![single],
    }
}

/// `l2.size = ...` is a nested table in TOML, and `"l2.size" = ...` is not; both mean the same here.
pub fn dotted(table: Table) -> Vec<(String, Value)> {
    let entries = |(name, value): (String, Value)| match value {
        Value::Table(inner) => dotted(inner).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect(),
        value => vec![(name, value)],
    };
    table.into_iter().flat_map(entries).collect()
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| explain(&error) + hint_at_spaces(text, &error))
}

/// The parser's complaint, with the key that may have been meant. It quotes an unknown key, and then the known ones.
pub fn explain(error: &toml::de::Error) -> String {
    let mut quoted = error.message().strip_prefix("unknown field ").unwrap_or_default().split('`').skip(1).step_by(2);
    let meant = quoted.next().and_then(|typed| spelling::suggest(typed, quoted));
    let hint = meant.map_or(String::new(), |key| format!("\ndid you mean `{key}`?"));
    format!("{}{hint}", error.to_string().trim_end())
}

/// A no-break space, as comes with text that is pasted from a web page, cannot be seen in the parser's quotation.
fn hint_at_spaces(text: &str, error: &toml::de::Error) -> &'static str {
    let line = error.span().and_then(|span| text.split('\n').nth(text.get(..span.start)?.matches('\n').count()));
    let has_odd_space = line.is_some_and(|line| line.contains(|it: char| it.is_whitespace() && !it.is_ascii()));
    if has_odd_space { "\nthis line has a no-break or other special space; type a plain one" } else { "" }
}
