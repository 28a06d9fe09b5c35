//! What a key is: its name, meaning and valid values, and how text becomes one of those values.

use std::borrow::Cow;
use std::fmt;

use super::error::{ConfigError, Problem};
use super::keys::{Config, SECTIONS};
use super::text::{format_size, parse_size, parse_whole};
use crate::spelling;

const LONGEST_TEXT: usize = 200;

/// A group of keys: one table of a TOML file.
pub(super) struct Section {
    pub name: &'static str,
    pub meaning: &'static str,
    pub keys: &'static [Key],
}

#[derive(Clone, Debug)]
pub(super) struct Key {
    /// With its section, as in `l2.size`.
    pub name: Cow<'static, str>,
    pub meaning: &'static str,
    pub kind: Kind,
    pub storage: Storage,
}

/// Where a configuration keeps a key's value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Storage {
    Field {
        get: fn(&Config) -> Value,
        set: fn(&mut Config, Value),
    },
    /// At this index among the settings of policies.
    Policy(usize),
}

/// The values that a key accepts. Ranges include both ends, and the text in front of them is the unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Whole(&'static str, u64, u64),
    Real(&'static str, f64, f64),
    Size(u64, u64),
    PowerOfTwoSize(u64, u64),
    Flag,
    Text,
    /// The same, or nothing.
    OptionalText,
    /// One of these names.
    Choice(&'static [&'static str]),
    /// The name of a policy. Users can add policies, so only the registry can tell whether it exists.
    Policy,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Whole(u64),
    Real(f64),
    Flag(bool),
    Text(String),
}

impl Config {
    /// Every key: those of `keys/`, then those of policies.
    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        SECTIONS.iter().flat_map(|section| section.keys).chain(self.policy_keys.iter().map(|known| &known.key))
    }

    pub(super) fn keys_in(&self, section: &Section) -> impl Iterator<Item = &Key> {
        let of_policies = self.policy_keys.iter().filter(|known| known.section == section.name);
        section.keys.iter().chain(of_policies.map(|known| &known.key))
    }

    pub(super) fn value(&self, key: &Key) -> Value {
        match key.storage {
            Storage::Field { get, .. } => get(self),
            Storage::Policy(index) => self.policy_keys[index].value.clone(),
        }
    }

    pub(super) fn store(&mut self, key: &Key, value: Value) {
        match key.storage {
            Storage::Field { set, .. } => set(self, value),
            Storage::Policy(index) => self.policy_keys[index].value = value,
        }
    }

    /// The key of this name, in any letter case and with `-` for `_`.
    pub(super) fn key(&self, name: &str) -> Result<&Key, ConfigError> {
        let wanted = name.trim().to_ascii_lowercase().replace('-', "_");
        let unknown = || Problem::UnknownKey { name: name.trim().to_owned(), hint: self.hint(&wanted) }.into();
        self.keys().find(|key| key.name == wanted).ok_or_else(unknown)
    }

    /// What to say of a key that does not exist. Many caches have a `size`, so the section that was typed counts
    /// first: the key of another cache would be accepted, and change the wrong thing.
    fn hint(&self, typed: &str) -> String {
        let (section, short_name) = typed.rsplit_once('.').unwrap_or(("", typed));
        let section = &section.replace('.', "_");
        let neighbours = Vec::from_iter(self.keys().filter(|key| key.section() == section));
        let namesakes = Vec::from_iter(self.keys().filter(|key| key.short_name() == short_name));
        let list = |keys: &[&Key]| Vec::from_iter(keys.iter().map(|key| format!("`{}`", key.name))).join(" or ");
        if neighbours.is_empty() {
            // `l1d` is nearer to `l1` and `cpu_l1d` than to `l15`, whatever the count of letters says.
            let is_related = |key: &&Key| section.contains(key.section()) || key.section().contains(section);
            let related = Vec::from_iter(namesakes.into_iter().filter(is_related));
            return match related.len() {
                0 => spelling::hint(typed, self.keys().map(|key| &*key.name)),
                _ => format!("did you mean {}? ", list(&related)),
            };
        }
        let names = || neighbours.iter().map(|key| key.short_name());
        match (spelling::suggest(short_name, names()), &namesakes[..]) {
            (_, [only]) => format!("did you mean `{}`? ", only.name),
            (Some(name), _) => format!("did you mean `{section}.{name}`? "),
            (None, _) => format!("`{section}` has {}; ", Vec::from_iter(names()).join(", ")),
        }
    }
}

impl Key {
    fn section(&self) -> &str {
        self.name.split_once('.').map_or("", |(section, _)| section)
    }

    /// The name without its section.
    pub fn short_name(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(_, short)| short)
    }

    pub fn parse(&self, text: &str) -> Result<Value, Problem> {
        self.kind.parse(unquote(text.trim())).ok_or_else(|| Problem::BadValue {
            key: self.name.to_string(),
            value: text.trim().chars().take(LONGEST_TEXT).collect(),
            expected: self.kind.to_string(),
        })
    }
}

fn unquote(text: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

impl Kind {
    fn parse(self, text: &str) -> Option<Value> {
        let is_line = !text.is_empty() && text.len() <= LONGEST_TEXT && !text.contains(char::is_control);
        match self {
            Self::Whole(_, min, max) => parse_whole(text).filter(|n| (min..=max).contains(n)).map(Value::Whole),
            Self::Real(_, min, max) => {
                text.replace('_', "").parse().ok().filter(|x| (min..=max).contains(x)).map(Value::Real)
            }
            Self::Size(min, max) => parse_size(text).filter(|n| (min..=max).contains(n)).map(Value::Whole),
            Self::PowerOfTwoSize(min, max) => {
                parse_size(text).filter(|n| n.is_power_of_two() && (min..=max).contains(n)).map(Value::Whole)
            }
            Self::Flag => match text.to_ascii_lowercase().as_str() {
                "true" | "on" | "yes" | "1" => Some(Value::Flag(true)),
                "false" | "off" | "no" | "0" => Some(Value::Flag(false)),
                _ => None,
            },
            Self::Text => is_line.then(|| Value::Text(text.to_owned())),
            Self::OptionalText => (is_line || text.is_empty()).then(|| Value::Text(text.to_owned())),
            Self::Choice(names) => {
                let wanted = text.to_ascii_lowercase().replace(['_', ' '], "-");
                names.contains(&wanted.as_str()).then_some(Value::Text(wanted))
            }
            Self::Policy => is_line.then(|| Value::Text(text.to_ascii_lowercase())),
        }
    }
}

/// Completes the sentence "it must be ...".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Whole(unit, min, max) => write!(f, "a whole number from {min} to {max} ({unit})"),
            Self::Real(unit, min, max) => write!(f, "a number from {min} to {max} ({unit})"),
            Self::Size(min, max) => write!(f, "a size from {} to {} (bytes)", format_size(min), format_size(max)),
            Self::PowerOfTwoSize(min, max) => {
                write!(f, "a power of two from {} to {} (bytes)", format_size(min), format_size(max))
            }
            Self::Flag => f.write_str("true or false"),
            Self::Text | Self::OptionalText => write!(f, "one line of up to {LONGEST_TEXT} bytes"),
            Self::Choice(names) => write!(f, "one of {}", names.join(", ")),
            Self::Policy => f.write_str("the name of a policy"),
        }
    }
}

impl Value {
    pub fn into_json(self) -> serde_json::Value {
        match self {
            Self::Whole(number) => number.into(),
            Self::Real(number) => number.into(),
            Self::Flag(flag) => flag.into(),
            Self::Text(text) => text.into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// The Rust type of a key's field.
pub(super) trait Field: Sized {
    fn to_value(&self) -> Value;
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! fields {
    ($($type:ty: $variant:ident),*) => {$(
        impl Field for $type {
            fn to_value(&self) -> Value {
                Value::$variant(self.to_owned().into())
            }

            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(inner) = value { inner.try_into().ok() } else { None }
            }
        }
    )*};
}
fields!(u32: Whole, u64: Whole, f64: Real, bool: Flag, String: Text);

/// Declares a struct for each section, with the [`Section`] that describes it.
macro_rules! declare_sections {
    ($(
        $(#[doc = $section_doc:literal])+
        $section:ident: $Section:ident {
            $( $(#[doc = $doc:literal])+ $key:ident: $type:ty = $kind:expr, )+
        }
    )+) => {$(
        $(#[doc = $section_doc])+
        #[derive(Clone, Debug, Default)]
        pub(crate) struct $Section {
            $( $(#[doc = $doc])+ pub $key: $type, )+
        }

        impl $Section {
            pub(super) const SECTION: $crate::config::key::Section = {
                use $crate::config::key::{Field, Key, Section, Storage};
                Section {
                    name: stringify!($section),
                    meaning: concat!($($section_doc, "\n"),+),
                    keys: &[$(
                        Key {
                            name: std::borrow::Cow::Borrowed(concat!(stringify!($section), ".", stringify!($key))),
                            meaning: concat!($($doc, "\n"),+),
                            kind: $kind,
                            storage: Storage::Field {
                                get: |config| config.$section.$key.to_value(),
                                set: |config, value| {
                                    config.$section.$key = Field::from_value(value).expect("a key's range fits its type");
                                },
                            },
                        },
                    )+],
                }
            };
        }
    )+};
}
pub(super) use declare_sections;

/// Declares `Config` and the table `SECTIONS`, from one list of the sections in their order.
macro_rules! declare_config {
    ($($section:ident: $Section:ty,)+) => {
        /// Every setting of a simulated machine. `m2s-rs config show k20c` lists and explains the keys.
        #[derive(Clone, Debug)]
        pub struct Config {
            $( pub(crate) $section: $Section, )+
            pub(super) policy_keys: Vec<super::setting::PolicyKey>,
            pub(super) sources: super::Sources,
            /// The keys that were given another value than the default preset's.
            pub(super) changed: std::collections::BTreeSet<std::borrow::Cow<'static, str>>,
        }

        impl Config {
            /// All zeros, for the base preset to fill in.
            pub(super) fn blank() -> Self {
                let (policy_keys, sources, changed) = Default::default();
                Self { $( $section: Default::default(), )+ policy_keys, sources, changed }
            }
        }

        pub(super) static SECTIONS: &[super::key::Section] = &[$(<$Section>::SECTION),+];
    };
}
pub(super) use declare_config;
