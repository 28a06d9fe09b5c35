//! The executables and libraries behind a space's code: their symbols, source lines and unwinding tables.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use gimli::{Dwarf, EndianSlice, LittleEndian};
use goblin::elf::program_header::{PT_LOAD, PT_TLS};
use goblin::elf::{Elf, ProgramHeader};

use crate::files::FileId;
use crate::gpu::demangle;
use crate::mem::{AddressSpace, FileView, Purpose};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The files that a report has needed so far, by path and identity. One that cannot be read is `None`.
#[derive(Default)]
pub struct Objects(BTreeMap<(Arc<str>, FileId), Option<Rc<Object>>>);

/// An ELF file. All addresses are those in the file.
pub struct Object {
    pub name: String,
    bytes: Vec<u8>,
    segments: Vec<ProgramHeader>,
    /// The address and the bytes of each section, by name.
    sections: BTreeMap<String, (u64, Range<usize>)>,
    functions: Vec<(Range<u64>, String)>,
    /// The variables that it exports.
    variables: BTreeMap<String, u64>,
}

impl Objects {
    /// The object that is mapped at `address`, and what that address is called in it.
    pub fn at(&mut self, space: &AddressSpace, address: u64) -> Option<(Rc<Object>, u64)> {
        let region = space.region_at(address)?;
        let Purpose::File(view) = &region.purpose else { return None };
        let object = self
            .0
            .entry((view.path.clone(), view.identity))
            .or_insert_with(|| Object::behind(view).map(Rc::new))
            .clone()?;
        let offset = view.offset + (address - region.range.start);
        let segment = object
            .segments
            .iter()
            .find(|segment| segment.p_type == PT_LOAD && offset.wrapping_sub(segment.p_offset) < segment.p_filesz)?;
        let address = segment.p_vaddr.wrapping_add(offset.wrapping_sub(segment.p_offset));
        Some((object, address))
    }
}

impl Object {
    /// The file of a mapping, unless another has taken its name since.
    pub fn behind(view: &FileView) -> Option<Self> {
        Some(Path::new(&*view.path)).filter(|path| FileId::at(path) == Some(view.identity)).and_then(Self::read)
    }

    pub fn read(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let elf = Elf::parse(&bytes).ok()?;
        let segments = elf.program_headers.clone();
        let sections = elf.section_headers.iter().filter_map(|section| {
            Some((elf.shdr_strtab.get_at(section.sh_name)?.to_owned(), (section.sh_addr, section.file_range()?)))
        });
        let symbols =
            [(&elf.syms, &elf.strtab), (&elf.dynsyms, &elf.dynstrtab)].into_iter().flat_map(|(symbols, names)| {
                symbols.iter().filter(|symbol| symbol.is_function() && symbol.st_value != 0).filter_map(|symbol| {
                    let end = symbol.st_value.saturating_add(symbol.st_size.max(1));
                    Some((symbol.st_value..end, names.get_at(symbol.st_name)?.to_owned()))
                })
            });
        let variables = elf.dynsyms.iter().filter(|symbol| !symbol.is_function() && symbol.st_value != 0);
        let variables = variables.filter_map(|it| Some((elf.dynstrtab.get_at(it.st_name)?.to_owned(), it.st_value)));
        let (sections, functions, variables) = (sections.collect(), symbols.collect(), variables.collect());
        Some(Self {
            name: path.file_name()?.to_string_lossy().into_owned(),
            bytes,
            segments,
            sections,
            functions,
            variables,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The segment that each thread gets a copy of.
    pub fn thread_locals(&self) -> Option<&ProgramHeader> {
        self.segments.iter().find(|segment| segment.p_type == PT_TLS && segment.p_memsz > 0)
    }

    pub fn variable(&self, name: &str) -> Option<u64> {
        self.variables.get(name).copied()
    }

    /// The address and the contents of a section.
    pub fn section(&self, name: &str) -> Option<(u64, Reader<'_>)> {
        let (address, range) = self.sections.get(name)?;
        Some((*address, Reader::new(self.bytes.get(range.clone())?, LittleEndian)))
    }

    /// The start and the symbol of each function.
    pub fn functions(&self) -> impl Iterator<Item = (u64, &str)> {
        self.functions.iter().map(|(range, name)| (range.start, name.as_str()))
    }

    /// The function that holds `address`, by the plainest of its names, and where it starts.
    pub fn function(&self, address: u64) -> Option<(String, u64)> {
        let candidates = self.functions.iter().filter(|(range, _)| range.contains(&address));
        let (range, name) = candidates.min_by_key(|(_, name)| obscurity(name))?;
        Some((demangle(name), range.start))
    }

    /// The source file and line of `address`, if the object was built with `-g`.
    pub fn line(&self, address: u64) -> Option<String> {
        let lines = self.lines()?;
        let (file, line) = lines.at(address)?;
        Some(format!("{}:{line}", file.rsplit('/').next()?))
    }

    /// Its source lines, for many look-ups.
    pub fn lines(&self) -> Option<Lines<'_>> {
        let section =
            |id: gimli::SectionId| self.section(id.name()).map_or(Reader::new(&[], LittleEndian), |(_, bytes)| bytes);
        let dwarf = Dwarf::load(|id| Ok::<_, gimli::Error>(section(id))).ok()?;
        addr2line::Context::from_dwarf(dwarf).ok().map(Lines)
    }

    /// Its functions, for many look-ups.
    pub fn symbols(&self) -> Symbols<'_> {
        let mut functions: Vec<_> = self.functions.iter().collect();
        functions.sort_by_key(|(_, name)| std::cmp::Reverse(obscurity(name)));
        Symbols(functions.into_iter().map(|(range, name)| (range.start, (range.end, name.as_str()))).collect())
    }
}

/// Orders the names of one function, the plainest first.
pub fn obscurity(name: &str) -> (bool, usize) {
    (name.starts_with('_'), name.len())
}

pub struct Lines<'a>(addr2line::Context<Reader<'a>>);

impl Lines<'_> {
    /// The path of the source file, and the line.
    pub fn at(&self, address: u64) -> Option<(&str, u32)> {
        let location = self.0.find_location(address).ok()??;
        location.file.zip(location.line)
    }

    /// Each range of code that has a line, with the path and the line.
    pub fn rows(&self) -> impl Iterator<Item = (Range<u64>, &str, u32)> {
        let rows = self.0.find_location_range(0, u64::MAX).into_iter().flatten();
        rows.filter_map(|(start, bytes, at)| Some((start..start.saturating_add(bytes), at.file?, at.line?)))
    }
}

/// The end and the name of each function, by its start.
pub struct Symbols<'a>(BTreeMap<u64, (u64, &'a str)>);

impl Symbols<'_> {
    pub fn start_of(&self, address: u64) -> Option<u64> {
        self.0.range(..=address).next_back().filter(|(_, (end, _))| address < *end).map(|(&start, _)| start)
    }

    pub fn name(&self, start: u64) -> Option<String> {
        self.0.get(&start).map(|(_, name)| demangle(name))
    }
}
