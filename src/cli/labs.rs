//! `m2s-rs labs`.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, File, include_dir};

use super::failure::{Failure, Outcome};
use super::output::say;
use crate::files::write_whole;

const LABS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/labs");
const EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples");
const MANUAL: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/docs");

/// The folder for the simulator's own source, which students' crates depend on. It travels inside the executable, so
/// that those crates always match the installed release.
const SIMULATOR: &str = "simulator";
const SIMULATOR_FOLDERS: [(&str, Dir<'_>); 6] = [
    ("src", include_dir!("$CARGO_MANIFEST_DIR/src")),
    ("configs", include_dir!("$CARGO_MANIFEST_DIR/configs")),
    ("guest-lib", crate::toolchain::GUEST_LIB),
    ("labs", LABS),
    ("examples", EXAMPLES),
    ("docs", MANUAL),
];
const SIMULATOR_FILES: [(&str, &str); 5] = [
    ("Cargo.toml", include_str!("../../Cargo.toml")),
    ("Cargo.lock", LOCK_FILE),
    ("build.rs", include_str!("../../build.rs")),
    ("LICENSE-APACHE", include_str!("../../LICENSE-APACHE")),
    ("LICENSE-MIT", include_str!("../../LICENSE-MIT")),
];
const LOCK_FILE: &str = include_str!("../../Cargo.lock");

/// A crate's manifest goes by this name here, since Cargo leaves folders with a real one out of a package.
const MANIFEST_TEMPLATE: &str = "Cargo.toml.in";
/// Under its real name, Cargo would apply this one to the simulator's own build too.
const CARGO_CONFIG_TEMPLATE: &str = ".cargo/config.toml.in";

/// Write out the labs, the examples and the manual, and the simulator's source for policies to build against
///
/// Files that are there already are kept, so nobody's work is lost.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  m2s-rs labs --no-solutions kepler-labs && cd kepler-labs/1-coalescing")]
pub struct Args {
    /// The folder to write, which need not exist
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// Leave out the solutions, for handing to students
    #[arg(long)]
    no_solutions: bool,
}

pub fn run(args: &Args) -> Outcome {
    let mut kept = 0;
    for (name, contents) in contents() {
        if args.no_solutions && name.iter().any(|part| part == "solution") {
            continue;
        }
        let path = args.folder.join(name);
        if path.exists() {
            kept += usize::from(fs::read(&path).is_ok_and(|existing| existing != contents));
        } else {
            let folder = path.parent().unwrap_or(&args.folder);
            fs::create_dir_all(folder).map_err(Failure::at(folder))?;
            write_whole(&path, |file| file.write_all(&contents)).map_err(Failure::at(&path))?;
        }
    }
    if kept > 0 {
        say(format_args!("kept {kept} files that differ from this release's; delete one to get it afresh"));
    }
    say(format_args!("start with {}", args.folder.join("README.md").display()));
    Ok(0)
}

/// Every file to write, by its path inside the user's folder.
fn contents() -> Vec<(PathBuf, Vec<u8>)> {
    let mut contents = Vec::new();
    for (folder, embedded) in [("", &LABS), ("examples", &EXAMPLES), ("docs", &MANUAL)] {
        for file in files(embedded.entries()) {
            let path = Path::new(folder).join(file.path());
            if path.ends_with(MANIFEST_TEMPLATE) {
                let simulator = "../".repeat(path.iter().count() - 1) + SIMULATOR;
                let manifest = String::from_utf8_lossy(file.contents()).replace("SIMULATOR", &simulator);
                contents.push((path.with_file_name("Cargo.toml"), manifest.into()));
                contents.push((path.with_file_name("Cargo.lock"), LOCK_FILE.into()));
            } else if path.ends_with(CARGO_CONFIG_TEMPLATE) {
                contents.push((path.with_extension(""), file.contents().into()));
            } else if folder.is_empty() && path.ends_with("README.md") {
                // In the repository the manual lies beside the labs' folder, and here inside it.
                contents.push((path, String::from_utf8_lossy(file.contents()).replace("../docs/", "docs/").into()));
            } else {
                contents.push((path, file.contents().into()));
            }
        }
    }
    let simulator = Path::new(SIMULATOR);
    for (folder, embedded) in &SIMULATOR_FOLDERS {
        let files = files(embedded.entries()).into_iter();
        contents.extend(files.map(|file| (simulator.join(folder).join(file.path()), file.contents().into())));
    }
    contents.extend(SIMULATOR_FILES.map(|(name, text)| (simulator.join(name), text.into())));
    contents
}

fn files<'a>(entries: &'a [DirEntry<'a>]) -> Vec<&'a File<'a>> {
    entries
        .iter()
        .flat_map(|entry| entry.as_file().map_or_else(|| files(entry.children()), |file| vec![file]))
        .collect()
}
