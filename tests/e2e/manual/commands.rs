//! Runs the `console` and `sh` blocks of each page, in one shell, in a folder that has only `examples/`.

use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use super::markdown::{Block, blocks};
use super::output::{Numbers, fit};
use super::{manual, short};
use crate::support::*;

/// The shell prints each command's exit status between two of these.
const SEPARATOR: char = '\x1e';

/// A command, or the writing of a file.
struct Step {
    /// Its index in the page.
    line: usize,
    script: String,
    /// The lines of the page that show what it prints. A `sh` block shows nothing, and only has to succeed.
    shown: Option<Range<usize>>,
    numbers: Numbers,
}

fn steps(page: &[&str], block: &Block) -> Vec<Step> {
    let text = page[block.lines.clone()].join("\n");
    let whole = |script| vec![Step { line: block.lines.start, script, shown: None, numbers: Numbers::Exact }];
    let numbers = match block.note.map(|note| note.split_once(": ").unwrap_or((note, ""))) {
        None => Numbers::Exact,
        Some(("not run", _reason)) => return Vec::new(),
        Some(("file", name)) => return whole(format!("cat > {name} <<'END'\n{text}\nEND")),
        Some(("within", share)) => Numbers::WithinPercent(share.trim_end_matches('%').parse().unwrap()),
        Some(other) => panic!("{other:?} is none of the notes that docs/maintainers/testing.md lists"),
    };
    let is_command = |index: &usize| page[*index].starts_with("$ ");
    let step = |line: usize| {
        let end = (line + 1..block.lines.end).find(is_command).unwrap_or(block.lines.end);
        Step { line, script: page[line][2..].to_owned(), shown: Some(line + 1..end), numbers }
    };
    match block.language {
        "sh" => whole(format!("(set -e\n{text}\n)")),
        "console" if is_command(&block.lines.start) => block.lines.clone().filter(is_command).map(step).collect(),
        "" | "bash" | "shell" | "console" => panic!("write `sh`, `text`, or `console` and a command, for:\n{text}"),
        _ => Vec::new(),
    }
}

/// What each step prints, on both streams, and its exit status.
fn execute(steps: &[Step]) -> Vec<(String, String)> {
    let folder = tempfile::tempdir().unwrap();
    finish(Command::new("cp").arg("-r").arg(repo("examples")).arg(folder.path())).success();
    let report = format!("s=$?; printf '{SEPARATOR}%d{SEPARATOR}' $s; (exit $s)");
    let script = String::from_iter(steps.iter().map(|step| format!("{}\n{report}\n", step.script)));
    let simulator = Path::new(env!("CARGO_BIN_EXE_m2s-rs")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.arg("-c").arg(format!("exec 2>&1\n{script}")).current_dir(folder.path()).stdin(Stdio::null());
    // A guest reads its whole environment, so a small one keeps its counts of instructions alike on all machines.
    let kept = ["HOME", "M2S_CACHE_DIR", "M2S_CUDA_HOME", "XDG_CACHE_HOME"];
    shell.env_clear().envs(kept.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    let printed = finish(shell.env("PATH", format!("{}:/usr/bin:/bin", simulator.display()))).stdout;
    let parts = Vec::from_iter(printed.split(SEPARATOR));
    assert_eq!(parts.len(), 2 * steps.len() + 1, "the shell ended early:\n{printed}");
    parts.chunks_exact(2).map(|pair| (pair[0].to_owned(), pair[1].to_owned())).collect()
}

/// What is wrong with a page's examples. With `renews`, it rewrites the outputs that have changed.
fn faults_of(path: &Path, renews: bool) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let page = Vec::from_iter(text.lines());
    let steps = Vec::from_iter(blocks(&page).iter().flat_map(|block| steps(&page, block)));
    let mut renewed = Vec::from_iter(page.iter().map(|line| (*line).to_owned()));
    let mut faults = Vec::new();
    // From the end, so that renewing one output does not move the next.
    for (index, (output, status)) in execute(&steps).iter().enumerate().rev() {
        let step = &steps[index];
        let fault = |what: &str| format!("{}:{}: {}\n{what}:\n{output}", short(path), step.line + 1, step.script);
        if status != "0" && steps.get(index + 1).is_none_or(|next| next.script != "echo $?") {
            faults.push(fault(&format!("exits with {status}, and no `echo $?` follows")));
            continue;
        }
        let Some(lines) = step.shown.clone() else { continue };
        let (shown, printed) = (&page[lines.clone()], Vec::from_iter(output.lines()));
        if fit(shown, &printed, step.numbers).is_some() {
            continue;
        }
        if renews {
            let whole = || printed.iter().map(|line| line.trim_end().to_owned()).collect();
            renewed.splice(lines, fit(shown, &printed, Numbers::Any).unwrap_or_else(whole));
        } else {
            faults.push(fault("prints other text; if that is right, run `M2S_BLESS=1 scripts/test manual`"));
        }
    }
    if faults.is_empty() && renewed != page {
        fs::write(path, renewed.join("\n") + "\n").unwrap();
    }
    faults
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn the_commands_print_what_the_pages_show() {
    let (renews, only) = (env::var_os("M2S_BLESS").is_some(), env::var("M2S_PAGES").ok());
    let is_chosen = |page: &Path| only.as_ref().is_none_or(|only| only.split(',').any(|name| page.ends_with(name)));
    let pages = Vec::from_iter(manual().into_iter().chain([repo("README.md")]).filter(|page| is_chosen(page)));
    assert!(!pages.is_empty(), "M2S_PAGES takes names such as tutorial.md,cpu.md");
    let faults = Vec::from_iter(pages.iter().flat_map(|page| faults_of(page, renews)));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
