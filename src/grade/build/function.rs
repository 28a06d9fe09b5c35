//! A submission that gives a host function, which the lab's own `main` calls.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use goblin::elf::Elf;
use goblin::elf::section_header::SHN_UNDEF;
use goblin::elf::sym::{STB_GLOBAL, STB_LOCAL};

use super::{Builder, Built, compile};
use crate::gpu::kepler::module::demangle;
use crate::grade::Setback;
use crate::grade::measure::is_called;
use crate::grade::workspace::Workspace;

pub struct Function {
    main: PathBuf,
    /// Those of `main`.
    symbols: BTreeMap<String, Binding>,
    /// The mangled name of the student's function.
    entry: String,
}

/// What an object does with a symbol. The linker takes the greatest, and the first of equals.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Used,
    Weak,
    Defined,
}

impl Function {
    pub fn called_by(main: PathBuf, name: &str) -> Result<Self, Setback> {
        let symbols = symbols(&main)?;
        let used = symbols.iter().filter(|(_, binding)| **binding == Binding::Used).map(|(symbol, _)| symbol.clone());
        match &Vec::from_iter(used.filter(|symbol| is_called(&demangle(symbol), name)))[..] {
            [entry] => Ok(Self { main, symbols, entry: entry.clone() }),
            _ => Err(Setback::plain(format!("it must call exactly one function `{name}`, and not define it"))),
        }
    }
}

impl Builder for Function {
    fn build(&self, workspace: &Workspace, source: &str) -> Result<Built, Setback> {
        let object = compile(workspace, source, &["-c", "-Dmain=submitted_main"], "submission.o")?;
        let mut own = symbols(&object)?;
        if own.remove(&self.entry).is_none_or(|binding| binding == Binding::Used) {
            return Err(Setback::plain(format!("it has no function `{}`", demangle(&self.entry))));
        }
        // With a `memcmp` or a `clock_gettime` of its own, a submission would judge itself.
        let overrides = |(symbol, own): &(&String, &Binding)| self.symbols.get(*symbol).is_some_and(|labs| *own > labs);
        if let Some((symbol, _)) = own.iter().find(overrides) {
            return Err(Setback::plain(format!("it defines `{}`, which the lab's program uses", demangle(symbol))));
        }
        let mut link = workspace.tool("cc", &[&self.main]);
        workspace.build(link.args(["-o", "program"]).arg(&self.main).arg("submission.o").args(&workspace.lab.build))?;
        Ok(Built { program: workspace.build_folder().join("program"), kernel: None, simulator: None })
    }
}

/// The symbols that an object shares with others.
fn symbols(object: &Path) -> Result<BTreeMap<String, Binding>, Setback> {
    let bytes = fs::read(object)?;
    let elf = Elf::parse(&bytes).map_err(|error| Setback::plain(format!("its object cannot be read: {error}")))?;
    let named = |symbol: goblin::elf::Sym| {
        let binding = match symbol.st_bind() {
            STB_LOCAL => return None,
            _ if symbol.st_shndx == SHN_UNDEF as usize => Binding::Used,
            STB_GLOBAL => Binding::Defined,
            _ => Binding::Weak,
        };
        Some((elf.strtab.get_at(symbol.st_name)?.to_owned(), binding))
    };
    Ok(elf.syms.iter().filter_map(named).collect())
}
