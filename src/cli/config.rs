//! `m2s-rs config`.

use std::path::{Path, PathBuf};

use super::failure::Outcome;
use super::output::print;
use crate::config::{Config, ConfigError, CpuModel};
use crate::gpu::kepler::policy::Policies;

const EXAMPLES: &str = "\
Examples:
  m2s-rs config list
  m2s-rs config show k40c > my-card.toml
  m2s-rs config show my-card.toml --set l2.size=3MiB";

/// List the built-in cards, or show every setting of one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the presets
    List,
    /// Print a preset or a file as complete TOML, with each key explained
    #[command(after_help = "Example:\n  m2s-rs config show k40c --set l2.size=3MiB > my-card.toml")]
    Show {
        /// A preset's name, or a configuration file
        #[arg(value_name = "NAME|FILE", default_value = "k20c")]
        config: PathBuf,
        /// Change one key first; may be repeated
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
}

pub fn run(args: &Args, policies: &Policies) -> Outcome {
    match &args.action {
        Action::List => print(Config::presets().map(summary).collect::<Result<String, _>>()?),
        Action::Show { config, set } => {
            let config = resolve(config, set, policies)?;
            policies.check(&config)?;
            print(config.to_toml())
        }
    }
}

/// The configuration that `--config` and `--set` describe.
pub fn resolve(name_or_path: &Path, assignments: &[String], policies: &Policies) -> Result<Config, ConfigError> {
    let mut config = policies.load_config(name_or_path)?;
    assignments.iter().try_for_each(|assignment| config.apply(assignment))?;
    config.validate()?;
    Ok(config)
}

/// The file that `--config` names, unless it names a preset.
pub fn file(name_or_path: &Path) -> Option<&Path> {
    Config::presets().all(|preset| name_or_path != Path::new(preset)).then_some(name_or_path)
}

fn summary(preset: &str) -> Result<String, ConfigError> {
    let config = Config::preset(preset)?;
    let cpu = if config.cpu.model == CpuModel::Fixed { "" } else { "; with a timed CPU" };
    Ok(format!(
        "{preset:<10} {}: {} SMXs at {} MHz, {} KiB of L2, {:.0} GB/s, ECC {}{cpu}\n",
        config.gpu.name,
        config.gpu.sm_count,
        config.gpu.clock_mhz,
        config.l2.size >> 10,
        config.peak_dram_bandwidth() / 1e9,
        if config.dram.ecc { "on" } else { "off" },
    ))
}
