//! Writing to the standard streams, where a closed one must not cause a panic.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use super::failure::Outcome;

/// Erases from the cursor to the end of the line, which is where the progress line is.
pub const ERASE: &str = "\x1b[K";

/// Writes a command's result to standard output.
pub fn print(text: impl Display) -> Outcome {
    let mut stdout = io::stdout().lock();
    write!(stdout, "{text}").and_then(|()| stdout.flush())?;
    Ok(0)
}

/// Writes a line to standard error, under the program's name.
pub fn say(message: impl Display) {
    let erase = if io::stderr().is_terminal() { ERASE } else { "" };
    to_stderr(format_args!("{erase}m2s-rs: {message}\n"));
}

/// Writes to standard error in one piece. There is nowhere to report a failure.
pub fn to_stderr(text: impl Display) {
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}

/// A count with its digits in groups of three.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
