//! Typed, validated settings: what card and what host are simulated.
//!
//! `keys` declares every key once, except those that policies declare with `setting`. Values come from the presets in
//! `configs/`, from a user's file and from `set`, and all pass through the same checks.

mod error;
mod file;
mod key;
mod keys;
mod presets;
mod rules;
mod setting;
mod show;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use serde::ser::{Serialize, Serializer};

pub use error::ConfigError;
use error::Problem;
use key::Key;
pub use keys::Config;
pub(crate) use keys::cpu::CpuCore;
pub use keys::cpu::CpuModel;
pub use presets::DEFAULT as DEFAULT_PRESET;
pub use setting::{AnySetting, PolicySetting, Setting, Settings};
pub use text::parse_size;

use crate::clock::Frequency;

/// Where each value came from, by key name.
type Sources = BTreeMap<Cow<'static, str>, String>;

impl Config {
    /// The built-in card of this name, with keys for these settings of policies.
    pub(crate) fn read_preset(name: &str, settings: &[PolicySetting]) -> Result<Self, ConfigError> {
        file::read_preset(name, settings)
    }

    /// The same for a preset or a file.
    pub(crate) fn read(name_or_path: &Path, settings: &[PolicySetting]) -> Result<Self, ConfigError> {
        let config = file::read(name_or_path, settings)?;
        config.validate().map_err(|error| error.at(name_or_path.display()))?;
        Ok(config)
    }

    /// The names of the built-in cards.
    pub fn presets() -> impl Iterator<Item = &'static str> {
        presets::ALL.iter().map(|preset| preset.name)
    }

    /// Changes one key, such as `l2.size` to `512KiB`. Rules that span several keys wait for [`Config::validate`], so
    /// that the order of changes does not matter.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ConfigError> {
        self.assign(&self.key(key)?.clone(), value, "set for this run")
    }

    /// Applies a `KEY=VALUE` from the command line.
    pub(crate) fn apply(&mut self, assignment: &str) -> Result<(), ConfigError> {
        let (key, value) = assignment.split_once('=').ok_or_else(|| Problem::NotAssignment(assignment.to_owned()))?;
        self.set(key, value)
    }

    /// One key's value as text, with sizes in bytes.
    pub fn get(&self, key: &str) -> Result<String, ConfigError> {
        Ok(self.value(self.key(key)?).to_string())
    }

    /// Checks the rules that span several keys. A run does this first.
    pub fn validate(&self) -> Result<(), ConfigError> {
        rules::check(self)
    }

    /// The clock of the SMXs, the crossbar and the L2.
    pub(crate) fn core_clock(&self) -> Frequency {
        Frequency::from_mhz(self.gpu.clock_mhz)
    }

    /// The rate at which the CPU executes instructions.
    pub(crate) fn cpu_rate(&self) -> Frequency {
        Frequency::from_mhz(self.cpu.mips)
    }

    /// The clock of the CPU's cores. In the fixed model an instruction takes one cycle.
    pub(crate) fn cpu_clock(&self) -> Frequency {
        if self.cpu.model == CpuModel::Fixed { self.cpu_rate() } else { Frequency::from_mhz(self.cpu.clock_mhz) }
    }

    /// Whether a function or a range of instructions is chosen, outside which a timed CPU has the fixed rate.
    pub(crate) fn times_only_a_part(&self) -> bool {
        let chosen = &self.cpu_timing;
        !chosen.function.trim().is_empty() || chosen.skip > 0 || chosen.instructions > 0
    }

    /// The core of a processor. As Linux numbers them, each core has one processor before any has its second.
    pub(crate) fn core_of(&self, processor: u32) -> usize {
        (processor % self.cpu_cores()) as usize
    }

    /// The CPU's cores.
    pub(crate) fn cpu_cores(&self) -> u32 {
        self.cpu.count.div_ceil(self.cpu.threads_per_core)
    }

    /// The bytes per second that DRAM can move. A channel is 4 bytes wide and uses both edges of the clock.
    pub(crate) fn peak_dram_bandwidth(&self) -> f64 {
        f64::from(self.dram.channels) * 4.0 * 2.0 * self.dram.clock_mhz * 1e6
    }

    /// The bytes per second that the slices of the L2 can move together.
    pub(crate) fn peak_l2_bandwidth(&self) -> f64 {
        f64::from(self.dram.channels * self.l2.slices_per_channel) * self.l2.slice_bandwidth * self.gpu.clock_mhz * 1e6
    }

    fn assign(&mut self, key: &Key, text: &str, source: &str) -> Result<(), ConfigError> {
        let value = key.parse(text)?;
        if self.sources.insert(key.name.clone(), source.to_owned()).is_some() && value != self.value(key) {
            self.changed.insert(key.name.clone());
        }
        self.store(key, value);
        Ok(())
    }
}

/// Writes one map per section, with sizes in bytes.
impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(keys::SECTIONS.iter().map(|section| {
            let values = self.keys_in(section).map(|key| (key.short_name().to_owned(), self.value(key).into_json()));
            (section.name, values.collect::<serde_json::Map<_, _>>())
        }))
    }
}
