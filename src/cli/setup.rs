//! `m2s-rs setup`.

use std::path::PathBuf;
use std::sync::Mutex;

use clap::ValueHint;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

use super::failure::Outcome;
use super::output::{print, say};
use crate::toolchain::{Component, Frontend, LICENCE_NOTICE, Progress, Toolchain};

const EXAMPLES: &str = "\
Examples:
  m2s-rs setup
  m2s-rs setup --libraries           with cuBLAS, cuFFT and others
  export CUDA_HOME=$(m2s-rs setup); export CUDA_PATH=$CUDA_HOME PATH=$CUDA_HOME/bin:$PATH    then make or cmake
  m2s-rs setup --download files      on a machine with a network, and then
  m2s-rs setup --from files          on one without
  export M2S_CUDA_HOME=$(m2s-rs setup --clang)";

/// Install the compilers, without root, and print a folder that stands in for CUDA
///
/// CUDA 11.8 and gcc 11 are unpacked into your cache, each file pinned by its checksum, so that a source gives the same
/// program on every machine. In the folder, bin/nvcc is `m2s-rs cc` and lib64 holds the simulator's runtime. A setup
/// that was interrupted goes on where it stopped.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Compile CUDA with the system's clang instead of nvcc
    #[arg(long)]
    clang: bool,
    /// Add NVIDIA's cuBLAS, cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC (760 MiB to fetch, 4 GiB on disk)
    #[arg(long)]
    libraries: bool,
    /// Use no network, but the files that --download has saved in DIR
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    from: Option<PathBuf>,
    /// Only save the toolchain's files in DIR
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with_all = ["from", "clang"])]
    download: Option<PathBuf>,
}

#[cfg(feature = "setup")]
pub fn run(args: &Args) -> Outcome {
    let display = Display::new();
    let report = |progress| display.show(progress);
    if let Some(folder) = &args.download {
        Toolchain::download(folder, args.libraries, &report)?;
        drop(display);
        say(format_args!("{} has all that `m2s-rs setup --from` needs", folder.display()));
        say(LICENCE_NOTICE);
        return Ok(0);
    }
    let (folder, frontend) =
        Toolchain::set_up(args.clang.then_some(Frontend::Clang), args.libraries, args.from.as_deref(), &report)?;
    drop(display);
    say(match frontend {
        Frontend::Nvcc => "CUDA programs will be built with nvcc; the folder below serves as CUDA_HOME",
        Frontend::Clang => "with the folder below as M2S_CUDA_HOME, CUDA programs are built with the system's clang",
    });
    say(LICENCE_NOTICE);
    print(format_args!("{}\n", folder.display()))
}

/// A bar on a terminal, and elsewhere a line for each file.
struct Display {
    bar: ProgressBar,
    last_file: Mutex<&'static str>,
}

impl Display {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes}, {eta} left  {wide_msg}");
        let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), last_file: Mutex::default() }
    }

    fn show(&self, progress: Progress) {
        match progress {
            Progress::Fetching { file, done, total } if self.bar.is_hidden() => {
                if self.last_file.lock().is_ok_and(|mut last| std::mem::replace(&mut *last, file) != file) {
                    say(format_args!("fetching {file} ({} of {} done)", HumanBytes(done), HumanBytes(total)));
                }
            }
            Progress::Fetching { file, done, total } => {
                self.bar.set_length(total);
                self.bar.set_position(done);
                self.bar.set_message(file);
            }
            Progress::Unpacking(component) => {
                self.bar.finish_and_clear();
                say(match component {
                    Component::HostCompiler => "unpacking gcc 11 and its libraries",
                    Component::Toolkit(_) => "unpacking CUDA 11.8",
                    Component::Libraries => "unpacking NVIDIA's libraries, which takes a minute or two",
                });
            }
            Progress::LinkingLibraries => say("linking NVIDIA's libraries against the simulator's runtime"),
            Progress::Emulating => say("the compilers are emulated here, so the first setup takes a few minutes"),
        }
    }
}
