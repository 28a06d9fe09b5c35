//! nvcc's command line, parsed as far as `cc` needs to understand it.

use std::path::Path;

use super::{Result, ToolchainError};
use crate::mem::Width;

/// Short and long names of the options that take a value. One-letter names may have it attached.
const WITH_VALUE: &[(&str, &str)] = &[
    ("o", "output-file"),
    ("I", "include-path"),
    ("D", "define-macro"),
    ("U", "undefine-macro"),
    ("L", "library-path"),
    ("l", "library"),
    ("O", "optimize"),
    ("m", "machine"),
    ("x", "x"),
    ("t", "threads"),
    ("std", "std"),
    ("include", "pre-include"),
    ("isystem", "system-include"),
    ("arch", "gpu-architecture"),
    ("code", "gpu-code"),
    ("gencode", "generate-code"),
    ("rdc", "relocatable-device-code"),
    ("cudart", "cudart"),
    ("cudadevrt", "cudadevrt"),
    ("ccbin", "compiler-bindir"),
    ("odir", "output-directory"),
    ("keep-dir", "keep-dir"),
    ("MF", "dependency-output"),
    ("MT", "dependency-target-name"),
    ("optf", "options-file"),
    ("maxrregcount", "maxrregcount"),
    ("fmad", "fmad"),
    ("ftz", "ftz"),
    ("prec-div", "prec-div"),
    ("prec-sqrt", "prec-sqrt"),
    ("default-stream", "default-stream"),
    ("Werror", "Werror"),
    ("Xcompiler", "compiler-options"),
    ("Xlinker", "linker-options"),
    ("Xarchive", "archive-options"),
    ("Xptxas", "ptxas-options"),
    ("Xnvlink", "nvlink-options"),
    ("Xfatbin", "fatbin-options"),
    ("Xcudafe", "Xcudafe"),
    ("Xcicc", "Xcicc"),
];

/// Short and long names of the options without a value that are told apart below or by the clang driver.
const WITHOUT_VALUE: &[(&str, &str)] = &[
    ("c", "compile"),
    ("dc", "device-c"),
    ("dw", "device-w"),
    ("dlink", "device-link"),
    ("E", "preprocess"),
    ("M", "generate-dependencies"),
    ("MM", "generate-nonsystem-dependencies"),
    ("g", "debug"),
    ("G", "device-debug"),
    ("w", "disable-warnings"),
    ("V", "version"),
    ("h", "help"),
    ("lineinfo", "generate-line-info"),
    ("res-usage", "resource-usage"),
    ("link", "link"),
    ("lib", "lib"),
    ("m32", "m32"),
    ("m64", "m64"),
];

/// One argument. Options go by their short names, without the dash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Input(String),
    Option { name: String, value: Option<String> },
}

/// What an invocation makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Executable,
    Object,
    Cubin,
    Ptx,
    FatBinary,
    /// The object that a separate device link makes.
    DeviceLink,
    /// Something that needs no libraries: preprocessed source, an archive, a version number.
    Other,
}

/// An nvcc command line.
#[derive(Debug)]
pub struct Invocation {
    /// Each argument, with the words that spelled it.
    arguments: Vec<(Argument, Vec<String>)>,
}

impl Invocation {
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut arguments = Vec::new();
        let mut rest = words;
        while let Some(word) = rest.first() {
            let (argument, used) = parse_argument(word, rest.get(1))?;
            arguments.push((argument, rest[..used].to_vec()));
            rest = &rest[used..];
        }
        Ok(Self { arguments })
    }

    pub fn arguments(&self) -> impl DoubleEndedIterator<Item = &Argument> {
        self.arguments.iter().map(|(argument, _)| argument)
    }

    /// The words as they were typed, less the options called `omitted`.
    pub fn words_without(&self, omitted: &str) -> impl Iterator<Item = &String> {
        let kept = move |argument: &Argument| !matches!(argument, Argument::Option { name, .. } if name == omitted);
        self.arguments.iter().filter(move |(argument, _)| kept(argument)).flat_map(|(_, words)| words)
    }

    pub fn has(&self, option: &str) -> bool {
        self.arguments().any(|argument| matches!(argument, Argument::Option { name, .. } if name == option))
    }

    /// The last value given for `option`.
    pub fn value(&self, option: &str) -> Option<&str> {
        self.arguments().rev().find_map(|argument| match argument {
            Argument::Option { name, value } if name == option => value.as_deref(),
            _ => None,
        })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.arguments().filter_map(|argument| match argument {
            Argument::Input(path) => Some(Path::new(path)),
            Argument::Option { .. } => None,
        })
    }

    pub fn width(&self) -> Width {
        if self.has("m32") || self.value("m") == Some("32") { Width::Bits32 } else { Width::Bits64 }
    }

    pub fn product(&self) -> Product {
        let phases: [(&[&str], Product); 6] = [
            (&["E", "M", "MM", "cuda", "lib", "V", "h"], Product::Other),
            (&["c", "dc", "dw"], Product::Object),
            (&["cubin"], Product::Cubin),
            (&["ptx"], Product::Ptx),
            (&["fatbin"], Product::FatBinary),
            (&["dlink"], Product::DeviceLink),
        ];
        let chosen = phases.into_iter().find(|(options, _)| options.iter().any(|option| self.has(option)));
        chosen.map_or(Product::Executable, |(_, product)| product)
    }
}

/// The argument that starts at `word`, and how many words it takes.
fn parse_argument(word: &str, next: Option<&String>) -> Result<(Argument, usize)> {
    let Some(body) = word.strip_prefix("--").or_else(|| word.strip_prefix('-')) else {
        return Ok((Argument::Input(word.to_owned()), 1));
    };
    let option = |name: &str, value: Option<&str>| Argument::Option { name: name.into(), value: value.map(Into::into) };
    let short_name = |table: &[(&'static str, &str)], name: &str| {
        table.iter().find(|(short, long)| name == *short || name == *long).map(|(short, _)| *short)
    };
    if let Some(name) = short_name(WITHOUT_VALUE, body) {
        return Ok((option(name, None), 1));
    }
    if let Some(name) = short_name(WITH_VALUE, body) {
        let value = next.ok_or_else(|| ToolchainError::Usage(format!("the option {word} needs a value")))?;
        return Ok((option(name, Some(value)), 2));
    }
    if let Some((name, value)) = body.split_once('=')
        && let Some(name) = short_name(WITH_VALUE, name)
    {
        return Ok((option(name, Some(value)), 1));
    }
    match body.split_at_checked(1) {
        Some((letter @ ("I" | "D" | "U" | "L" | "l" | "O"), value)) if !word.starts_with("--") => {
            Ok((option(letter, Some(value)), 1))
        }
        _ => Ok((option(body, None), 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split(' ').map(String::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn values_are_not_mistaken_for_inputs_or_phases() {
        let line = parse("-ccbin g++ -Xcompiler -c --threads 0 -gencode arch=compute_35,code=sm_35 -o x a.cu b.o");
        assert_eq!(line.inputs().collect::<Vec<_>>(), ["a.cu", "b.o"]);
        assert_eq!(line.product(), Product::Executable);
    }

    #[test]
    fn every_spelling_gives_the_same_option() {
        for spelling in ["-m32", "-m 32", "--machine=32", "--machine 32"] {
            assert_eq!(parse(spelling).width(), Width::Bits32, "{spelling}");
        }
        assert_eq!(parse("-DN=4").value("D"), Some("N=4"));
        assert_eq!(parse("-lcuda -lineinfo").value("l"), Some("cuda"));
        assert_eq!(parse("--device-c a.cu").product(), Product::Object);
    }

    #[test]
    fn an_omitted_option_takes_its_value_along() {
        assert_eq!(parse("-cudart none a.cu --cudart=shared").words_without("cudart").collect::<Vec<_>>(), ["a.cu"]);
    }
}
