//! Command lines that are valid, but seldom what was meant.

use std::ffi::OsString;
use std::path::Path;

use clap::ValueEnum;

use super::Args;
use crate::check::Check;
use crate::cli::failure::Failure;
use crate::cli::output::warn;
use crate::spelling::is_typo_of;
use crate::toolchain::Toolchain;

/// `words` is the whole command line.
pub fn review(args: &Args, words: &[OsString]) -> Result<(), Failure> {
    let (program, arguments) = (Path::new(&args.command[0]), &args.command[1..]);
    let word_before = words.iter().nth_back(args.command.len());
    let follows_check = word_before.is_some_and(|word| word == "--check") && !program.exists();
    if let Some(checks) = checks_named(program).filter(|_| follows_check) {
        let program = program.display();
        return Err(Failure::new(format_args!("{program}: no such program; to choose checks, write --check={checks}")));
    }
    if let Some(option) = arguments.iter().find_map(own_option).filter(|_| word_before.is_none_or(|word| word != "--"))
    {
        warn(format_args!(
            "{option} goes to {}, because it comes after it; move it before the program if it is meant for m2s-rs, or write -- before the program to silence this",
            program.display()
        ));
    }
    let is_source = |path: &Path| Toolchain::is_source(path) && path.is_file();
    if let Some(other) = arguments.iter().find(|word| is_source(program) && is_source(word.as_ref())) {
        warn(format_args!(
            "only {} is built, and {} is its argument; build several sources with `m2s-rs cc -o PROGRAM FILE...`",
            program.display(),
            other.display()
        ));
    }
    Ok(())
}

/// The list of checks that this word is, but for typos.
fn checks_named(word: &Path) -> Option<String> {
    let check = |typed: &str| {
        let mut checks = Check::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        let check = checks.find(|check| check.matches(typed, true) || is_typo_of(typed, check.get_name()))?;
        Some(check.get_name().to_owned())
    };
    Some(word.to_str()?.split(',').map(check).collect::<Option<Vec<_>>>()?.join(","))
}

/// The name of the option of `run` that this word is.
fn own_option(word: &OsString) -> Option<&str> {
    let option = word.to_str()?.split('=').next()?;
    let name = option.strip_prefix("--")?;
    let run = <Args as clap::Args>::augment_args(clap::Command::new("run"));
    run.get_arguments().any(|argument| argument.get_long() == Some(name)).then_some(option)
}
