//! The environment of a confined program. It starts empty, since the user's may hold keys and tokens.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Values by name.
#[derive(Clone, Debug, Default)]
pub struct Environment(pub BTreeMap<OsString, OsString>);

impl Environment {
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    /// Adds `NAME=VALUE`, or for a plain `NAME` this process's own value, if it has one.
    pub fn add(&mut self, item: impl AsRef<OsStr>) {
        let mut parts = item.as_ref().as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let name = parts.next().unwrap_or_default();
        if let Some(value) = parts.next().map(OsStr::to_owned).or_else(|| std::env::var_os(name)) {
            self.set(name, value);
        }
    }

    /// Each variable as `NAME=VALUE`.
    pub fn items(&self) -> impl Iterator<Item = OsString> {
        self.0.iter().map(|(name, value)| [name.as_os_str(), "=".as_ref(), value].into_iter().collect())
    }
}
