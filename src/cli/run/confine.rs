//! The flags of `run` for untrusted programs, and the steps that confine the simulator.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueHint;

use crate::abi::linux::CONFINED_HOME;
use crate::cli::confined::{self, QuotaArgs};
use crate::cli::failure::Failure;
use crate::cli::output::warn;
use crate::cli::process;
use crate::cli::watch::Watch;
use crate::confine::{Environment, Quotas, Restriction, Rights, Rules, Subject, has_landlock};
use crate::files::private_folders;
use crate::simulation::Simulation;
use crate::toolchain::{ConfinedCommand, Toolchain, scratch_variables};

const GUEST_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What the compilers may take to build a source. The run's own quotas are sized for the program.
const BUILD_QUOTAS: Quotas = Quotas { processes: Some(256), memory: Some(4 << 30), output: Some(1 << 30) };

#[derive(clap::Args)]
#[command(next_help_heading = "Untrusted programs")]
pub struct ConfineArgs {
    /// Let the program write only in DIR, read only there and in the system's program folders, and use no network
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with = "gdb")]
    confine: Option<PathBuf>,
    /// Let it read this file or folder too; may be repeated
    #[arg(long, value_name = "PATH", requires = "confine")]
    confine_read: Vec<PathBuf>,
    /// Give it this variable of yours, or one with this value; may be repeated [default: none of yours]
    #[arg(long, value_name = "NAME[=VALUE]", requires = "confine")]
    confine_env: Vec<OsString>,
    #[command(flatten)]
    pub quotas: QuotaArgs,
}

/// The confinement of one run.
pub struct Confinement {
    rules: Rules,
    /// A hidden folder in the confined one, for what is compiled for the run. It is made when it is first needed.
    scratch: PathBuf,
}

impl ConfineArgs {
    /// Confines the guests of `simulation`, if that is asked for, and builds its program if that is a source. The
    /// guests are kept from the files in `outputs`.
    pub fn apply<'a>(
        &self,
        simulation: &mut Simulation,
        outputs: impl Iterator<Item = &'a Path>,
        watch: &Watch,
    ) -> Result<Option<Confinement>, Failure> {
        let Some(folder) = &self.confine else { return Ok(None) };
        let mut rules = confined::rules(folder, &self.confine_read)?;
        // Only the name is kept, so that a run that compiles nothing finds the folder as the user left it.
        let scratch = private_folders()
            .prefix(".m2s-rs-")
            .tempdir_in(rules.folder())
            .map_err(Failure::at(folder))?
            .path()
            .to_owned();
        rules.reserve(&scratch, Rights::Read)?;
        for output in outputs {
            rules.reserve(output, Rights::Look).map_err(Failure::at(output))?;
        }
        let mut environment = Environment::default();
        [("PATH", GUEST_PATH), ("HOME", CONFINED_HOME), ("TMPDIR", CONFINED_HOME)]
            .into_iter()
            .for_each(|(name, value)| environment.set(name, value));
        self.confine_env.iter().for_each(|item| environment.add(item));
        simulation.programs[0].environment = environment.items().collect();

        let mut confinement = Confinement { rules, scratch };
        let program = simulation.programs[0].found();
        if program.is_file() {
            confinement.rules.allow_reading(&program).map_err(Failure::at(&program))?;
        }
        if Toolchain::is_source(&program) && simulation.programs[0].path.exists() {
            confinement.build(simulation, folder, &self.confine_read, watch)?;
        }
        let sysroot = simulation.sysroot.clone().or_else(Toolchain::default_sysroot);
        simulation.sysroot = sysroot.map(|root| root.canonicalize().map_err(Failure::at(&root))).transpose()?;
        simulation.sysroot.iter().try_for_each(|root| confinement.rules.allow_reading(root))?;
        Toolchain::open().iter().for_each(|toolchain| toolchain.allow_reading(&mut confinement.rules));
        process::set_variables(scratch_variables(&confinement.scratch));
        simulation.confinement = Some(confinement.rules.clone());
        Ok(Some(confinement))
    }
}

impl Confinement {
    /// Has `m2s-rs cc` build the program's source. It can read what the program can, and writes only its product.
    fn build(
        &self,
        simulation: &mut Simulation,
        folder: &Path,
        readable: &[PathBuf],
        watch: &Watch,
    ) -> Result<(), Failure> {
        let (options, toolchain) = (simulation.build_options(), Toolchain::open()?);
        let source = &simulation.programs[0].path;
        let product = self.scratch.join("program").join(source.file_stem().unwrap_or_default());
        let place = product.parent().unwrap_or(&self.scratch);
        std::fs::create_dir(&self.scratch).and_then(|()| std::fs::create_dir(place)).map_err(Failure::at(place))?;
        let mut rules = confined::rules(place, &[folder.to_owned()])?;
        // A link in the folder must give the compilers no more than it gives the program.
        let granted = |path: &&PathBuf| path.canonicalize().is_ok_and(|path| self.rules.rights(&path) >= Rights::Read);
        readable.iter().chain([source]).filter(granted).try_for_each(|path| rules.allow_reading(path))?;
        _ = toolchain.prepare_for_confined_builds();
        let words = [std::env::current_exe()?.into(), "cc".into()];
        let words = words.into_iter().chain(toolchain.build_arguments(source, &options, &product)).collect();
        let time = watch.time_left().map(|left| left.max(Duration::from_millis(1)));
        let command = ConfinedCommand { words, rules, variables: Vec::new(), quotas: BUILD_QUOTAS, time };
        if confined::supervise(command, watch)? != 0 {
            return Err(Failure::new(format_args!("{}: cannot be built", source.display())).with_status(126));
        }
        simulation.built = Some(product);
        Ok(())
    }

    /// Has the kernel hold this whole process to the rules, from now on.
    pub fn enforce(&self) -> Result<(), Failure> {
        if !has_landlock() {
            warn("this kernel has no Landlock, so only the simulator's own checks confine the program");
            return Ok(());
        }
        let enforced = Restriction::new(&self.rules, Subject::Simulator).and_then(Restriction::enforce);
        enforced.map_err(|error| Failure::new(format_args!("cannot confine the simulator: {error}")))
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.scratch);
    }
}
