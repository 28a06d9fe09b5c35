//! `m2s-rs disasm`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::failure::{Failure, Outcome};
use super::output::print;
use crate::files::read_at_most;
use crate::gpu::kepler::asm;
use crate::gpu::kepler::cubin::{Cubin, Entry, EntryKind, FatBinary, Listing, runs_machine_code};
use crate::gpu::kepler::isa::INSTRUCTION_BYTES;

/// Several times the size of NVIDIA's largest libraries.
pub const LONGEST_FILE_MIB: u64 = 2048;

const EXAMPLES: &str = "\
Examples:
  m2s-rs disasm saxpy                               every kernel of a program
  m2s-rs disasm --source --function saxpy a.cubin   one kernel, with its source lines
  m2s-rs disasm --editable saxpy > saxpy.sass       to change and assemble
  m2s-rs disasm --raw code.bin";

/// Print the GPU machine code of a cubin, fat binary, object file, library or program
///
/// The syntax is that of `cuobjdump -sass`. Code for other architectures than sm_32, sm_35 and sm_37 is passed over.
#[derive(clap::Args, Default)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// FILE holds nothing but code, control words included
    #[arg(long, conflicts_with_all = ["source", "function", "arch"])]
    raw: bool,
    /// Print text that `asm` assembles again, with labels and control words
    #[arg(long, conflicts_with = "raw")]
    editable: bool,
    /// Show source lines between the instructions; the code must be built with -lineinfo or -G
    #[arg(long, visible_alias = "lines")]
    source: bool,
    /// Only the functions whose mangled name contains TEXT
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,
    /// In a fat binary, only the code for this architecture
    #[arg(long, value_parser = ["sm_32", "sm_35", "sm_37"])]
    arch: Option<String>,
    /// The file that holds the code
    file: PathBuf,
}

impl Args {
    fn failure(&self, why: impl std::fmt::Display) -> Failure {
        Failure::at(&self.file)(why)
    }

    fn wants_function(&self, name: &str) -> bool {
        self.function.as_ref().is_none_or(|text| name.contains(text))
    }

    fn wants_architecture(&self, sm: u32) -> bool {
        self.arch.as_ref().map_or(runs_machine_code(sm), |arch| *arch == format!("sm_{sm}"))
    }

    fn no_function(&self) -> Failure {
        match &self.function {
            Some(text) => self.failure(format_args!("no function's name contains `{text}`")),
            None => self.no_code(),
        }
    }

    fn no_code(&self) -> Failure {
        match &self.arch {
            Some(arch) => self.failure(format_args!("it has no machine code for {arch}")),
            None => self.failure("it has no machine code for Kepler; build it with -arch=sm_35"),
        }
    }
}

/// Prints all the code of `file`, without source lines.
pub fn print_file(file: &Path) -> Outcome {
    run(&Args { file: file.to_owned(), ..Args::default() })
}

pub fn run(args: &Args) -> Outcome {
    let bytes = read_at_most(&args.file, LONGEST_FILE_MIB).map_err(Failure::at(&args.file))?;
    if args.editable {
        return print_editable(args, &bytes);
    }
    let mut listing = Listing::new(BufWriter::new(io::stdout().lock()), args.source);
    let listed = if args.raw { list_raw(args, &bytes, &mut listing) } else { list_file(args, &bytes, &mut listing) };
    listing.flush().map_err(Failure::of_output)?;
    listed?;
    match listing.unknown_words {
        0 => Ok(0),
        1 => Err(args.failure("1 word is not an sm_35 instruction")),
        count => Err(args.failure(format_args!("{count} words are not sm_35 instructions"))),
    }
}

/// Of a fat binary it prints the cubin that a run would load, unless an architecture is named.
fn print_editable(args: &Args, bytes: &[u8]) -> Outcome {
    let mut introduction = Some(asm::INTRODUCTION);
    let mut print_cubin = |bytes: &[u8]| {
        let text = Cubin::parse(bytes).and_then(|cubin| asm::editable(&cubin, |name| args.wants_function(name)));
        match text.map_err(|error| args.failure(error))? {
            text if text.is_empty() => Ok(0),
            text => print(format_args!("{}{text}", introduction.take().unwrap_or_default())),
        }
    };
    if Cubin::starts(bytes) {
        print_cubin(bytes)?;
    } else {
        for binary in FatBinary::find_all(bytes).map_err(|error| args.failure(error))? {
            let is_cubin = |entry: &&Entry| entry.kind == EntryKind::Cubin && args.wants_architecture(entry.sm);
            if let Some(entry) = binary.best().into_iter().chain(&binary.entries).find(is_cubin) {
                print_cubin(&entry.contents().map_err(|error| args.failure(error))?)?;
            }
        }
    }
    if introduction.is_some() { Err(args.no_function()) } else { Ok(0) }
}

fn list_raw(args: &Args, bytes: &[u8], listing: &mut Listing<impl Write>) -> Result<(), Failure> {
    if bytes.is_empty() || !bytes.len().is_multiple_of(INSTRUCTION_BYTES as usize) {
        return Err(args.failure(format_args!("{} bytes are not a series of 8-byte instructions", bytes.len())));
    }
    listing.raw(bytes).map_err(Failure::of_output)
}

fn list_file<W: Write>(args: &Args, bytes: &[u8], listing: &mut Listing<W>) -> Result<(), Failure> {
    let (mut functions, mut has_lines) = (0, false);
    let mut list_cubin = |bytes: &[u8], listing: &mut Listing<W>| {
        let cubin = Cubin::parse(bytes).map_err(|error| args.failure(error))?;
        has_lines |= args.source && !cubin.lines().is_empty();
        functions += listing.cubin(&cubin, |name| args.wants_function(name)).map_err(Failure::of_output)?;
        Ok::<(), Failure>(())
    };
    if Cubin::starts(bytes) {
        list_cubin(bytes, listing)?;
    } else {
        let fat_binaries = FatBinary::find_all(bytes).map_err(|error| args.failure(error))?;
        let entries =
            || fat_binaries.iter().flat_map(|it| &it.entries).filter(|entry| args.wants_architecture(entry.sm));
        if !entries().any(|entry| entry.kind == EntryKind::Cubin) {
            return Err(args.no_code());
        }
        for entry in entries() {
            listing.entry(entry).map_err(Failure::of_output)?;
            if entry.kind == EntryKind::Cubin {
                list_cubin(&entry.contents().map_err(|error| args.failure(error))?, listing)?;
            }
        }
    }
    match &args.function {
        Some(_) if functions == 0 => Err(args.no_function()),
        _ if args.source && !has_lines => Err(args.failure("it has no source lines; build it with -lineinfo")),
        _ => Ok(()),
    }
}
