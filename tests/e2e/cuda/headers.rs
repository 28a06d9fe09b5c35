//! guest-lib against NVIDIA's own headers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{cuda_home, files_under, finish, repo, source};

fn ours() -> PathBuf {
    repo("guest-lib/include")
}

fn nvidias() -> PathBuf {
    cuda_home().join("include")
}

/// The assembly of each file of guest-lib, built with one set of headers. Labels are numbered by what the headers
/// declare, so the digits of local names are dropped.
fn assembly(headers: &Path) -> BTreeMap<String, Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let sources = files_under(&repo("guest-lib/src")).into_iter().filter(|file| file.extension().unwrap() == "c");
    let mut gcc = Command::new("gcc");
    gcc.args(["-S", "-Wall", "-Wextra", "-Werror", "-Wno-deprecated-declarations", "-I"]).arg(headers).args(sources);
    finish(gcc.current_dir(folder.path())).success();
    let plain = |line: &str| if line.contains(".L") { line.replace(char::is_numeric, "") } else { line.to_owned() };
    let lines = |file: &Path| fs::read_to_string(file).unwrap().lines().map(plain).collect();
    files_under(folder.path())
        .iter()
        .map(|file| (file.file_name().unwrap().display().to_string(), lines(file)))
        .collect()
}

fn preprocessed(headers: &Path, header: &str, definitions: &[&str]) -> String {
    let mut gcc = Command::new("gcc");
    finish(gcc.args(["-E", "-P", "-I"]).arg(headers).args(definitions).arg(headers.join(header))).success().stdout
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A definition that disagreed with NVIDIA's prototype would not compile, and a structure of ours with another
/// layout would give other code.
#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn guest_lib_is_the_same_with_nvidias_headers_and_defines_all_that_they_declare() {
    let (with_ours, with_nvidias) = (assembly(&ours()), assembly(&nvidias()));
    for (file, lines) in &with_ours {
        let difference = lines.iter().zip(&with_nvidias[file]).position(|(ours, theirs)| ours != theirs);
        assert_eq!(difference.map(|at| (&lines[at.saturating_sub(9)..=at], &with_nvidias[file][at])), None, "{file}");
    }

    let defined: BTreeSet<&str> =
        with_ours.values().flatten().filter(|line| line.contains(".globl")).flat_map(|line| words(line)).collect();
    let mut declared = BTreeSet::new();
    for header in ["cuda_runtime_api.h", "cuda.h", "cuda_profiler_api.h", "cudaProfiler.h"] {
        for definition in ["-DPLAIN", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-D__CUDA_API_VERSION_INTERNAL"] {
            let text = preprocessed(&nvidias(), header, &[definition]);
            let called = text.split('(').filter_map(|before| before.rsplit([' ', '*', '\n']).next());
            declared.extend(called.filter(|name| name.starts_with("cu") && !name.ends_with(')')).map(str::to_owned));
        }
    }
    assert!(declared.len() > 850, "only {} functions were found", declared.len());
    let missing: Vec<_> = declared.iter().filter(|name| !defined.contains(name.as_str())).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn every_constant_of_ours_has_nvidias_value() {
    let text = ["cuda.h", "cuda_runtime.h"].map(|header| preprocessed(&ours(), header, &[])).concat();
    let bodies =
        text.split("enum").skip(1).filter_map(|rest| rest.split_once('{').filter(|(name, _)| words(name).count() < 2));
    let constants = bodies.flat_map(|(_, body)| words(body.split('}').next().unwrap())).filter(|word| word.len() > 6);
    let prints: String = constants.map(|name| format!("printf(\"{name} %d\\n\", (int){name});\n")).collect();
    let includes = "#include <stdio.h>\n#include <cuda.h>\n#include <cuda_runtime_api.h>\n";
    let program = source("constants.c", &format!("{includes}int main(void) {{\n{prints}}}\n"));
    let [with_ours, with_nvidias] = [ours(), nvidias()].map(|headers| {
        let built = crate::support::build_with("gcc", &program, &["-I", headers.to_str().unwrap()]);
        finish(&mut Command::new(built)).success().stdout
    });
    assert!(with_ours.lines().count() > 500);
    assert_eq!(with_ours, with_nvidias);
}
