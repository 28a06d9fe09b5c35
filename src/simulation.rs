//! The library's entry point: describe a run, then run it.

use std::any::Any;
use std::ffi::OsString;
use std::io;
use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::abi::linux::{self, Program, SpawnError};
use crate::check::Checker;
use crate::config::{Config, ConfigError, CpuModel};
use crate::confine::{Quotas, Rules};
use crate::cpu::{CpuError, TimedCpu};
use crate::files::{Outputs, private_folders};
use crate::gpu::kepler::asm::Replacements;
use crate::gpu::{self, Cards, Policies};
use crate::machine::{Machine, Monitor, PartialResults, Parts, Results, SIMULATOR_ERROR};
use crate::observe::statistics::{Mode, Statistics};
use crate::observe::{Kind, Observer, Observers};
use crate::toolchain::{OnDemand, Toolchain, ToolchainError};
use crate::x86::{CodeCache, Level};

/// Why a run could not start, or could not record what it saw. A guest that fails is no error: see
/// [`Statistics::exit`].
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Gpu(#[from] gpu::SetupError),
    #[error(transparent)]
    Cpu(#[from] CpuError),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error("{}: cannot be built: {source}", path.display())]
    Build { path: PathBuf, source: ToolchainError },
    #[error("cannot make a temporary folder to build in: {0}")]
    Scratch(io::Error),
    #[error(transparent)]
    Observer(io::Error),
}

impl Error {
    /// The status that `m2s-rs run` gives for it: 127 for a program that is not there, 126 for one that cannot be
    /// run, and 125 for anything else.
    pub fn exit_status(&self) -> u8 {
        match &self.0 {
            Cause::Spawn(SpawnError::NotFound(_)) => 127,
            Cause::Build { source, .. } if source.compiler_status().is_some() => 126,
            Cause::Spawn(SpawnError::CannotRun { .. }) => 126,
            _ => SIMULATOR_ERROR,
        }
    }
}

/// One run of a program, set up in the manner of [`std::process::Command`].
///
/// ```no_run
/// use m2s_rs::{Config, Simulation};
///
/// let statistics = Simulation::new("saxpy.cu").args(["4096"]).config(Config::preset("k40c")?).run()?;
/// println!("{:?} cycles", statistics.kernels[0].cycles);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Simulation {
    /// The first is the user's program; only Multi2Sim's context files add more.
    pub(crate) programs: Vec<Program>,
    /// `None` stands for the default, which is read only if it is needed.
    config: Option<Config>,
    pub(crate) gpu: gpu::Settings,
    policies: Policies,
    observers: Observers,
    pub(crate) max_x86_instructions: Option<u64>,
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) debugger: Option<TcpListener>,
    /// Whether observers that are added after loading will want the source lines of host code.
    pub(crate) wants_host_lines: bool,
    pub(crate) replacements: Replacements,
    /// The program that the first one's source has been built into, as it must be for a confined run.
    pub(crate) built: Option<PathBuf>,
    /// What guests may reach.
    pub(crate) confinement: Option<Rules>,
    pub(crate) quotas: Quotas,
}

impl Simulation {
    /// A timed run on a K20c, with this process's environment and standard streams. A source file is built first.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self::of(vec![Self::program(program)])
    }

    /// A program with this process's environment.
    pub(crate) fn program(path: impl Into<PathBuf>) -> Program {
        let environment = std::env::vars_os().map(|(name, value)| variable(name, value)).collect();
        Program { path: path.into(), environment, ..Program::default() }
    }

    /// A run of several programs side by side. There must be at least one.
    pub(crate) fn of(programs: Vec<Program>) -> Self {
        Self {
            programs,
            config: None,
            gpu: gpu::Settings {
                threads: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
                ..gpu::Settings::default()
            },
            policies: Policies::default(),
            observers: Observers::default(),
            max_x86_instructions: None,
            sysroot: None,
            debugger: None,
            wants_host_lines: false,
            replacements: Replacements::default(),
            built: None,
            confinement: None,
            quotas: Quotas::default(),
        }
    }

    /// Adds arguments for the program.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.programs[0].arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Replaces the program's whole environment.
    pub fn environment(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.programs[0].environment = variables.into_iter().map(|(name, value)| variable(name, value)).collect();
        self
    }

    /// Sends the program's standard output to a file.
    pub fn stdout(mut self, path: impl Into<PathBuf>) -> Self {
        self.programs[0].stdout = Some(path.into());
        self
    }

    /// Chooses the card and the host.
    pub fn config(mut self, config: Config) -> Self {
        self.config = Some(config);
        self
    }

    /// Chooses how closely the GPU is modelled.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.gpu.mode = mode;
        self
    }

    /// Sets the most host threads to use. No simulated number depends on it.
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.gpu.threads = threads.get();
        self
    }

    /// Stops the run when kernels have run for `cycles` GPU cycles, or when the CPU has executed `instructions`
    /// instructions or the GPU that many warp instructions.
    pub fn limits(mut self, cycles: Option<u64>, instructions: Option<u64>) -> Self {
        self.gpu.max_cycles = cycles;
        self.gpu.max_instructions = instructions;
        self.max_x86_instructions = instructions;
        self
    }

    /// Lowers the limit that `limits` has put on warp instructions, and leaves that on the CPU's.
    pub(crate) fn limit_warp_instructions(mut self, instructions: Option<u64>) -> Self {
        self.gpu.max_instructions = self.gpu.max_instructions.into_iter().chain(instructions).min();
        self
    }

    /// Sets the policies that the configuration can name.
    pub fn policies(mut self, policies: Policies) -> Self {
        self.policies = policies;
        self
    }

    /// Adds an observer. The library prints nothing, so warnings and fault reports reach observers alone.
    pub fn observer(mut self, observer: Box<dyn Observer>) -> Self {
        self.observers.add(observer);
        self
    }

    /// Runs the program to its end, or to a limit.
    pub fn run(self) -> Result<Statistics, Error> {
        let Results { statistics, errors, .. } = self.load()?.run(&mut |_| None);
        errors.into_iter().next().map_or(Ok(statistics), |error| Err(Error(Cause::Observer(error))))
    }

    /// Does all that can fail before the first instruction.
    pub(crate) fn load(self) -> Result<Loaded, Error> {
        self.assemble().map_err(Error)
    }

    /// How a source is built: with line tables for its kernels, and for the host's code if those will be used.
    pub(crate) fn build_options(&self) -> Vec<String> {
        let is_timed = self.config.as_ref().is_some_and(|config| config.cpu.model != CpuModel::Fixed);
        let wants_lines = self.wants_host_lines || is_timed || self.observers.wants(Kind::Symbols);
        let host_option = if self.debugger.is_some() { Some("-g") } else { wants_lines.then_some("-Xcompiler=-g1") };
        ["-lineinfo"].into_iter().chain(host_option).map(String::from).collect()
    }

    fn assemble(mut self) -> Result<Loaded, Cause> {
        // SMXs that ran side by side would reach gdb's breakpoints in any order.
        if self.debugger.is_some() && self.gpu.mode != Mode::Functional {
            self.gpu.threads = 1;
        }
        let options = self.build_options();
        let mut config = self.config.unwrap_or_default();
        config.declare(&self.policies.settings())?;
        config.validate()?;
        let Program { path, arguments, .. } = &self.programs[0];
        let words = std::iter::once(path.as_os_str()).chain(arguments.iter().map(OsString::as_os_str));
        let command = words.map(|word| word.to_string_lossy().into_owned()).collect();
        let cpu = TimedCpu::new(&config, &self.policies, self.gpu.mode == Mode::Sampled)?;

        let ptx_compiler = Box::new(OnDemand::new(self.confinement.is_some()));
        // Later runs execute what is in the cache, so a program that is not trusted has no part in it.
        let keeps_code = config.cpu.jit && config.cpu.jit_cache && self.confinement.is_none();
        let code_folder = keeps_code.then(Toolchain::folder_for_x86_code).flatten();
        let code_cache = code_folder.map(CodeCache::in_folder).unwrap_or_default();
        let mut machine = Machine::new(Parts {
            cpu,
            linux: linux::Settings {
                cpus: config.cpu.count,
                cores: config.cpu_cores(),
                clock: config.cpu_clock(),
                span: 1 << config.cpu.address_bits,
                seed: config.cpu.random_seed,
                level: Level::numbered(config.cpu.level),
                jit: config.cpu.jit,
                code_cache: code_cache.clone(),
                sysroot: self.sysroot.or_else(Toolchain::default_sysroot),
                libraries: Some(Box::new(OnDemand::default())),
                confinement: self.confinement,
                quotas: self.quotas,
            },
            gpu: Cards::new(&config, self.gpu, &self.policies)?,
            config,
            ptx_compiler,
            replacements: self.replacements,
            observers: self.observers,
            max_x86_instructions: self.max_x86_instructions,
        });
        let (mut built, outputs) = (Vec::new(), Outputs::default());
        machine.keep_apart_from(outputs.clone());
        for mut program in self.programs {
            if Toolchain::is_source(&program.path) {
                let source = program.directory.clone().unwrap_or_default().join(&program.path);
                program.alias = Some(Path::new("/").join(source.file_stem().unwrap_or_default()));
                program.path = match self.built.take() {
                    Some(product) => product,
                    None => {
                        let folder = built.push_mut(private_folders().tempdir().map_err(Cause::Scratch)?).path();
                        build(&source, folder, &outputs, &options)?
                    }
                };
            }
            machine.spawn(&program)?;
            let folder = program.directory.unwrap_or_default();
            let streams = [&program.stdin, &program.stdout, &program.stderr].map(Option::as_deref);
            outputs.spare([folder.join(&program.path)]);
            outputs.spare_program(&folder, &program.arguments, streams);
        }
        if let Some(listener) = self.debugger {
            machine.await_debugger(listener);
        }
        Ok(Loaded { machine, command, outputs, code_cache, _built: built })
    }
}

/// A run whose programs are in memory. Files that record it are opened only now, so that a mistyped command line
/// empties none of them.
pub struct Loaded {
    machine: Machine,
    command: Vec<String>,
    outputs: Outputs,
    code_cache: CodeCache,
    /// The folders of the programs that had to be built.
    _built: Vec<TempDir>,
}

impl Loaded {
    /// Where to claim the run's outputs. It protects the programs' own files, and those that they use as they run.
    pub fn outputs(&self) -> Outputs {
        self.outputs.clone()
    }

    pub fn partial_results(&self) -> PartialResults {
        self.machine.partial_results(self.command.clone())
    }

    pub fn observed_by(mut self, observers: impl IntoIterator<Item = Box<dyn Observer>>) -> Self {
        for mut observer in observers {
            if let Some(checker) = (observer.as_mut() as &mut dyn Any).downcast_mut::<Checker>() {
                checker.send_findings_to(self.machine.debugger_alerts());
            }
            self.machine.add_observer(observer);
        }
        self
    }

    pub fn run(mut self, monitor: Monitor) -> Results {
        let ending = self.machine.run(monitor);
        let results = self.machine.finish(ending, self.command);
        self.code_cache.save();
        results
    }
}

/// Builds a source file into `folder`. No output may then replace a file that the compilers read.
fn build(source: &Path, folder: &Path, outputs: &Outputs, options: &[String]) -> Result<PathBuf, Cause> {
    if !source.exists() {
        return Err(SpawnError::NotFound(source.to_owned()).into());
    }
    let program = folder.join(source.file_stem().unwrap_or_default());

    let built = Toolchain::open().and_then(|toolchain| toolchain.build(source, options, &program));
    outputs.spare(built.map_err(|error| Cause::Build { path: source.to_owned(), source: error })?);
    Ok(program)
}

fn variable(name: impl Into<OsString>, value: impl Into<OsString>) -> OsString {
    [name.into(), "=".into(), value.into()].into_iter().collect()
}
