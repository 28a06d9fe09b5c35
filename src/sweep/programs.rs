//! Makes a plan's programs ready to run, and names each after all that went into it.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::digests::{Digests, Stamp};
use super::plan::Program;
use crate::abi::linux::Sandbox;
use crate::files::write_whole;
use crate::toolchain::{Toolchain, digest};

/// The variables that add to the folders which a build searches.
const SEARCH_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];
/// The options that a path may follow with no space.
const PATH_FLAGS: [&str; 6] = ["-I", "-L", "-T", "@", "-isystem", "-iquote"];
/// Where `make install` puts libraries.
const LOCAL_LIBRARIES: &str = "/usr/local/lib";
/// The most components of an `#include` path that are matched when looking for headers that could shadow it.
const INCLUDE_DEPTH: usize = 4;
const MOST_BUILDS: usize = 3;
const MOST_LINKS: usize = 40;

/// A program that can run.
pub struct Executable {
    /// What is started: a copy among the results, which stays the same while points wait in a queue. A script runs
    /// where it lies, since it finds its other files from there.
    pub path: PathBuf,
    /// The program's own file, by a path that is the same wherever the plan's folder is. A source has none.
    pub place: Option<PathBuf>,
    /// The folder that holds the program or its source.
    pub origin: PathBuf,
    /// A digest of the program and of the input files that the plan names.
    pub identity: String,
}

/// The folder of programs among the results.
pub struct Store<'a> {
    pub folder: PathBuf,
    /// The plan's folder, which is the working directory.
    pub home: &'a Path,
    pub digests: &'a Digests,
    /// The digest of the simulator.
    pub version: &'a str,
}

impl Store<'_> {
    /// Builds or copies `program`, unless that has been done.
    pub fn prepare(&self, program: &Program) -> Result<Executable, String> {
        let source = Path::new(&program.path);
        let read = |name: &String| self.digests.of(name.as_ref()).map_err(about(name.as_ref()));
        let contents = read(&program.path)?;
        let inputs = program.inputs.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let stdin = program.stdin.as_ref().map(read).transpose()?;
        let kernels = program.replace_kernels.as_ref().map(read).transpose()?;
        let real = source.canonicalize().map_err(about(source))?;
        let (path, place) = if Toolchain::is_source(source) {
            (self.build(program, &inputs)?, None)
        } else if is_script(source) {
            (seen_by_guest(source), Some(seen_by_guest(source)))
        } else {
            (self.copy(source, &contents).map_err(about(source))?, Some(seen_by_guest(&follow_links(source))))
        };
        let parts = serde_json::json!([self.version, contents, path.file_name(), place, inputs, stdin, kernels]);
        let identity = digest([parts.to_string().as_bytes()]);
        Ok(Executable { path, place, origin: real.parent().unwrap_or(&real).into(), identity })
    }

    fn copy(&self, program: &Path, contents: &str) -> io::Result<PathBuf> {
        let path = self.folder.join(format!("{contents}-{:o}", program.metadata()?.mode() & 0o700));
        if !path.exists() {
            let drafts = tempfile::tempdir_in(&self.folder)?;
            let draft = drafts.path().join("program");
            fs::copy(program, &draft)?;
            if self.digests.of(&draft)? != contents {
                return Err(io::Error::other("it changed while it was being copied"));
            }
            fs::rename(draft, &path)?;
        }
        Ok(path)
    }

    /// A build is cached under a digest of its recipe and of the files that it read, so it can be found without
    /// compiling.
    fn build(&self, program: &Program, inputs: &[String]) -> Result<PathBuf, String> {
        let toolchain = Toolchain::open().map_err(|error| error.to_string())?;
        let compilers = toolchain.identity().map_err(|error| error.to_string())?;
        let variables = SEARCH_PATHS.map(std::env::var_os);
        let recipe = format!("{:?}", (self.version, compilers, &program.path, &program.build, inputs, variables));
        let name_after = |files: &[PathBuf]| self.folder.join(self.name_of_build(&recipe, program, files));

        // The list of the files that the last build with this recipe read.
        let list = self.folder.join(digest([recipe.as_bytes()])).with_extension("json");
        let known = fs::read(&list).ok().and_then(|json| serde_json::from_slice::<Vec<PathBuf>>(&json).ok());
        if let Some(path) = known.map(|files| name_after(&files)).filter(|path| path.exists()) {
            return Ok(path);
        }
        let (source, mut builds) = (Path::new(&program.path), 0);
        loop {
            let drafts = tempfile::tempdir_in(&self.folder).map_err(about(&self.folder))?;
            let (draft, started) = (drafts.path().join("program"), Stamp::at(drafts.path()).map(|it| it.changed));
            let built = toolchain.build(source, &program.build, &draft);
            let files = built.map_err(|error| format!("{} cannot be built: {error}", program.path))?;
            let files: Vec<_> = files.iter().map(|file| file.strip_prefix(self.home).unwrap_or(file).into()).collect();
            let path = name_after(&files);
            // A file that was saved during the build may be newer than what the compiler read.
            let is_newer = |file: &PathBuf| file.metadata().is_ok_and(|it| Some(Stamp::of(&it).changed) > started);
            builds += 1;
            if builds == MOST_BUILDS || !files.iter().any(is_newer) {
                restrict_like(&draft, source).and_then(|()| fs::rename(&draft, &path)).map_err(about(&path))?;
                // Without the list, the next sweep only builds again.
                let _ = write_whole(&list, |output| Ok(serde_json::to_writer_pretty(output, &files)?));
                return Ok(path);
            }
        }
    }

    /// It holds the files' contents and not their paths, so that it is the same in any folder.
    fn name_of_build(&self, recipe: &str, program: &Program, files: &[PathBuf]) -> String {
        let unlisted = unlisted(program, files);
        let contents = files.iter().chain(&unlisted).map(|file| self.digests.of(file).unwrap_or_default());
        let parts: Vec<String> = std::iter::once(recipe.to_owned()).chain(contents).collect();
        digest(parts.iter().map(String::as_bytes))
    }
}

/// The user's files that may count for a build, though they are not among the `files` that it lists as read.
///
/// Some are named in its options, such as a linker script. Others could be taken in place of a header or a library.
/// Compilers do not list the paths that they tried, so this takes every file of the same name in a searched folder.
fn unlisted(program: &Program, files: &[PathBuf]) -> Vec<PathBuf> {
    let variables = SEARCH_PATHS.iter().flat_map(std::env::var);
    let options: Vec<String> = program.build.iter().cloned().chain(variables).collect();
    let words = options.iter().flat_map(|option| option.split([',', '=', ':', ' ']).chain([option.as_str()]));
    let named =
        words.clone().map(|word| Path::new(PATH_FLAGS.iter().find_map(|flag| word.strip_prefix(flag)).unwrap_or(word)));
    let own = files.iter().map(PathBuf::as_path).filter(|file| file.is_relative()).chain([program.path.as_ref()]);
    let searched = named.clone().chain([LOCAL_LIBRARIES.as_ref()]).filter(|folder| folder.is_dir());
    let folders: BTreeSet<&Path> = searched.chain(own.filter_map(Path::parent)).collect();

    let mut names = BTreeSet::new();
    for library in words.filter_map(|word| word.strip_prefix("-l")) {
        names.extend(["a", "so"].map(|kind| PathBuf::from(format!("lib{library}.{kind}"))));
    }
    for file in files {
        let tails = file.ancestors().skip(1).take(INCLUDE_DEPTH).flat_map(|start| file.strip_prefix(start));
        names.extend(tails.filter(|name| name.is_relative()).map(PathBuf::from));
    }
    let rivals = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    named.map(PathBuf::from).chain(rivals).filter(|path| path.is_file()).collect()
}

/// Removes access to a built file from those who cannot read its source.
fn restrict_like(built: &Path, source: &Path) -> io::Result<()> {
    let mode = built.metadata()?.mode() & !super::folder::closed_to(&source.metadata()?);
    fs::set_permissions(built, Permissions::from_mode(mode))
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// The file that `path` leads to. Unlike `canonicalize`, this leaves a relative path relative.
fn follow_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().unwrap_or_default()
}

fn seen_by_guest(path: &Path) -> PathBuf {
    Path::new(Sandbox::HOME_LINK).join(path).components().collect()
}

fn about(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}
