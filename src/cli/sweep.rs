//! `m2s-rs sweep`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::batch::{User, jobs};
use super::failure::{Failure, Outcome};
use super::output::{say, warn};
use crate::gpu::Policies;
use crate::machine::{Ending, Interruption};
use crate::sweep::{Plan, Site, Sweep};

/// More failures or warnings than this are left to the table.
const MOST_SHOWN: usize = 10;

const EXAMPLES: &str = "\
Examples:
  m2s-rs sweep plan.toml
  m2s-rs sweep --slurm -o /scratch/me/l2 plan.toml

A plan:
  programs = [\"saxpy.cu\", \"stencil.cu\"]
  args = [[1024], [2048]]
  seeds = 5
  [set]
  l2.size = [\"640KiB\", \"1280KiB\"]

Exit status: 0 when every point succeeded, 1 when some failed, 125 when the sweep could not run.";

/// Run every combination of programs, arguments and settings, and collect one table and a page of plots
///
/// A point that has a result runs again only if a file that it used has changed, so an interrupted sweep resumes.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to run; its paths are relative to its own folder
    #[arg(value_name = "PLAN.toml")]
    plan: PathBuf,
    /// The folder for the results [default: PLAN.results]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Points to run at once [default: the cores available]
    #[arg(long, short, value_name = "N", conflicts_with = "slurm")]
    jobs: Option<NonZeroUsize>,
    /// Run the points as a Slurm job array, with the options in the plan's [slurm] table
    #[arg(long)]
    slurm: bool,
    /// Run again the points that failed before
    #[arg(long)]
    retry: bool,
}

pub fn run(args: &Args, policies: &Policies) -> Outcome {
    let folder = args.output.clone().unwrap_or_else(|| args.plan.with_extension("results"));
    let (plan, folder) = (Plan::load(&args.plan, &policies.default_config()?)?, std::path::absolute(folder)?);
    std::env::set_current_dir(plan.folder()).map_err(Failure::at(plan.folder()))?;
    let sweep = Sweep::prepare(plan, &folder, args.retry, policies)?;
    let pending = sweep.pending().len();
    let again = (sweep.outdated() > 0).then(|| format!(" ({} because files have changed)", sweep.outdated()));
    say(format_args!("{} points, {pending} to run{}", sweep.size(), again.unwrap_or_default()));
    let (jobs, user) = (jobs(args.jobs).get(), User::new(pending, "points")?);
    let summary = sweep.run(if args.slurm { Site::Slurm } else { Site::Local { jobs } }, &user);
    let signal = user.finish();

    let summary = summary?;
    let written = format!("wrote {}, totals.csv beside it, and {}", summary.table.display(), summary.page.display());
    if let Some(signal) = signal {
        say(format_args!("interrupted; {written} as far as they go; the same command resumes"));
        return Ok(Ending::Interrupted(Interruption::Signal(signal)).exit().status);
    }
    summary.empty_plots.iter().for_each(|name| warn(format_args!("no launch measured `{name}`, so it is not plotted")));
    summary.warnings.iter().take(MOST_SHOWN).for_each(warn);
    summary.failures.iter().take(MOST_SHOWN).for_each(|failure| say(format_args!("failed: {failure}")));
    say(format_args!("{} of {} points failed; {written}", summary.failures.len(), sweep.size()));
    Ok(u8::from(!summary.failures.is_empty()))
}
