//! Imports point down the list of layers in docs/maintainers/architecture.md.

use std::fs;

use crate::support::*;

/// From the top down. Modules on one line do not know each other.
const LAYERS: [&[&str]; 15] = [
    &["cli", "fuzz"],
    &["grade"],
    &["sweep"],
    &["simulation"],
    &["toolchain", "report", "check"],
    &["trace"],
    &["machine"],
    &["abi::linux", "abi::cuda"],
    &["cpu"],
    &["x86", "gpu"],
    &["mem", "uarch"],
    &["config", "observe"],
    &["confine"],
    &["clock", "files", "host_cache", "testing"],
    &["spelling"],
];

/// The same for the modules of `gpu::kepler`.
const GPU_LAYERS: [&[&str]; 13] = [
    &["device", "debug"],
    &["sampling"],
    &["functional", "timing"],
    &["engine", "policy", "asm"],
    &["services"],
    &["jit"],
    &["exec"],
    &["capability", "ir"],
    &["occupancy", "copy"],
    &["launch"],
    &["module", "state", "texture"],
    &["cubin"],
    &["isa"],
];

fn layer_of(path: &str) -> Option<(usize, &'static str)> {
    let holds = |module: &&str| path.strip_prefix(module).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    LAYERS.iter().enumerate().find_map(|(depth, modules)| Some((depth, modules.iter().copied().find(holds)?)))
}

fn sources() -> impl Iterator<Item = (String, String)> {
    let files = files_under(&repo("src")).into_iter().filter(|file| file.extension().is_some_and(|e| e == "rs"));
    files.map(|file| {
        let module = file.strip_prefix(repo("src")).unwrap().to_str().unwrap().replace('/', "::");
        let text = fs::read_to_string(&file).unwrap();
        (module, text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))
    })
}

#[test]
fn imports_point_down() {
    for (file, code) in sources().filter(|(file, _)| !["lib.rs", "main.rs", "abi::mod.rs"].contains(&file.as_str())) {
        let (depth, own) = layer_of(&file).unwrap_or_else(|| panic!("{file} is in no layer"));
        for path in code.split("crate::").skip(1) {
            let (used_depth, used) = layer_of(path).unwrap_or_else(|| panic!("{file} uses {:.30}", path));
            assert!(used == own || used_depth > depth, "{file} uses {used}");
        }
    }
}

#[test]
fn imports_point_down_inside_the_gpu() {
    let depth_of = |module: &str| GPU_LAYERS.iter().position(|layer| layer.contains(&module));
    let first_name =
        |path: &str| path.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap().to_owned();
    let mut imports = 0;
    for (file, code) in sources() {
        let Some(path) = file.strip_prefix("gpu::kepler::").filter(|path| *path != "mod.rs" && !path.contains("tests"))
        else {
            continue;
        };
        let (own, code) = (first_name(path), code.split("#[cfg(test)]\nmod tests {").next().unwrap());
        // Code that only tests use may reach anywhere.
        let Some(depth) = depth_of(&own).or_else(|| (own != "racing").then(|| panic!("{file} is in no layer"))) else {
            continue;
        };
        let to_kepler = "super::".repeat(path.trim_end_matches("::mod.rs").split("::").count());
        let code = code.replace(&to_kepler, "crate::gpu::kepler::");
        for import in code.split("crate::gpu::").skip(1) {
            let used =
                first_name(import.strip_prefix("kepler::").unwrap_or_else(|| panic!("{file} uses gpu's exports")));
            assert!(used == own || depth_of(&used) > Some(depth), "{file} uses {import:.30}");
            imports += 1;
        }
    }
    assert!(imports > 100);
}

#[test]
fn only_the_command_line_prints_or_exits_and_nothing_is_global() {
    for (file, code) in sources().filter(|(file, _)| !file.contains("tests")) {
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let outward: &[&str] = if file.starts_with("cli") { &[] } else { &["println!", "print!", "process::exit"] };
        for forbidden in outward.iter().chain(&["static mut", "thread_local!", "todo!", "dbg!"]) {
            assert!(!code.contains(forbidden), "{file} has {forbidden}");
        }
    }
}
