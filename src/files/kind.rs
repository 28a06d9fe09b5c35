//! The kinds of output, and which existing files each may replace.
//!
//! If the user forgets an output's name, the next argument, often a source or data file, takes its place. So an output
//! replaces a file only if that is empty, is an earlier output of its kind, or has a name that is usual for the kind.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// How much of a file is looked at.
const HEAD_BYTES: u64 = 256;

const SOURCE_EXTENSIONS: &str = "c cc cpp cxx c++ cu cuh h hh hpp hxx inc inl s asm sass ptx cubin fatbin o a so \
                                 f f90 rs py sh mk cmake toml md tex";
const SOURCE_NAMES: [&str; 3] = ["makefile", "gnumakefile", "cmakelists.txt"];

const TRACE_START: &[u8] = b"M2STRACE";
/// ELF files of both widths with NVIDIA's ABI, and fat binaries.
const CUBIN_STARTS: &[&[u8]] = &[b"\x7fELF\x01\x01\x01\x33", b"\x7fELF\x02\x01\x01\x33", b"\x50\xed\x55\xba"];
const JSON_STATISTICS_START: &[u8] = b"{\n  \"format\":";

/// What an output holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    Statistics,
    Page,
    /// One of Multi2Sim's reports.
    Report,
    Trace,
    Log,
    /// A trace in another tool's format.
    Export,
    Cubin,
    Grades,
}

/// What is in the place of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ExistingFile {
    /// Nothing, a blank file, or an earlier output of the kind.
    Replaceable,
    /// A file that the output may replace, unless the command needs it.
    Unknown,
    /// A file to keep; this says what it is.
    Protected(&'static str),
}

impl OutputKind {
    /// Whether it is written while the program runs.
    pub fn is_streamed(self) -> bool {
        matches!(self, Self::Trace | Self::Log)
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Statistics => "the statistics",
            Self::Page => "the page",
            Self::Report => "the report",
            Self::Trace => "the trace",
            Self::Log => "the log",
            Self::Export => "the export",
            Self::Cubin => "the cubin",
            Self::Grades => "the grades",
        }
    }

    /// How its files begin, as far as they have a fixed beginning.
    fn signatures(self) -> &'static [&'static [u8]] {
        match self {
            Self::Statistics => &[JSON_STATISTICS_START, b"launch,name,", b"format,mode,"],
            Self::Page => &[b"<!doctype html>"],
            Self::Report => &[b"; These statistics", b"[ Config.Device ]", b"[ kpl-"],
            Self::Trace => &[TRACE_START],
            Self::Log => &[b"[pid ", b"     cycle smx launch"],
            Self::Export => &[b"{\"kind\":", b"kind,cycle,", b"{\"displayTimeUnit\"", b"Kanata\t"],
            Self::Cubin => CUBIN_STARTS,
            Self::Grades => &[b"submission,passed,", b"{\n  \"score\":"],
        }
    }

    /// Whether a file without its signature may still be meant for it, by its `name` or its first bytes.
    fn accepts(self, name: &Path, head: &[u8]) -> bool {
        match self {
            Self::Statistics | Self::Grades => has_extension(name, "json csv"),
            Self::Page => has_extension(name, "html htm"),
            // Multi2Sim's own reports open with a comment or a section.
            Self::Report => has_extension(name, "ini txt report") || matches!(head, [b';' | b'[', ..]),
            Self::Trace => has_extension(name, "trace gz"),
            Self::Cubin => false,
            // Not all of these have a signature, and each must be able to replace its own earlier file.
            Self::Log | Self::Export => true,
        }
    }

    /// Judges the file at `place`, which the user called `name`.
    pub(super) fn existing_file(self, name: &Path, place: &Path) -> io::Result<ExistingFile> {
        let mut head = Vec::new();
        match File::open(place) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(ExistingFile::Replaceable),
            file => file?.take(HEAD_BYTES).read_to_end(&mut head)?,
        };
        let starts = |marks: &[&[u8]]| marks.iter().any(|mark| head.starts_with(mark));
        let is_blank = head.trim_ascii().is_empty() && (head.len() as u64) < HEAD_BYTES;
        Ok(if is_blank || starts(self.signatures()) {
            ExistingFile::Replaceable
        } else if starts(&[b"\x7fELF", b"#!", b"!<arch>"]) {
            ExistingFile::Protected("a program")
        } else if is_source(place) {
            ExistingFile::Protected("a source file")
        } else if starts(&[TRACE_START]) {
            ExistingFile::Protected("a trace")
        } else if starts(&[JSON_STATISTICS_START]) {
            ExistingFile::Protected("a run's statistics")
        } else if self.accepts(name, &head) {
            ExistingFile::Unknown
        } else {
            ExistingFile::Protected("another kind of file")
        })
    }
}

fn has_extension(path: &Path, extensions: &str) -> bool {
    path.extension().is_some_and(|own| extensions.split_whitespace().any(|listed| own.eq_ignore_ascii_case(listed)))
}

/// Whether a file's name is that of something that a person has written.
pub fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    has_extension(path, SOURCE_EXTENSIONS) || SOURCE_NAMES.iter().any(|listed| name.eq_ignore_ascii_case(listed))
}
