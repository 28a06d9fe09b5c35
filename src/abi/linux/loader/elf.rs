//! Checks an ELF file and maps its segments. Only the parts that are needed are read.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::dynamic::DT_PREINIT_ARRAYSZ;
use goblin::elf::header::{self, Header};
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_STACK, PT_INTERP, PT_LOAD};
use goblin::elf::{Elf, ProgramHeader, SectionHeader, Sym, Symtab};
use nix::errno::Errno;

use super::LoadError;
use crate::abi::linux::fs::MappedFiles;
use crate::files::FileId;
use crate::mem::{
    AddressSpace, FileCopies, PAGE_SIZE, Permissions, Purpose, Width, little_endian, page_ceiling, page_floor,
};

/// The most bytes of headers or names that are read at once.
const TABLE_LIMIT: u64 = 16 << 20;
/// The same for a section. The largest libraries have 100 MiB of symbols' names.
const SECTION_LIMIT: u64 = 1 << 30;

pub struct Executable {
    pub path: PathBuf,
    pub width: Width,
    file: File,
    identity: FileId,
    len: u64,
    header: Header,
    segments: Vec<ProgramHeader>,
}

/// An executable in memory.
pub struct Mapped {
    pub range: Range<u64>,
    /// What was added to the addresses in the file.
    pub bias: u64,
    pub entry: u64,
    /// The address, size and number of the program headers.
    pub headers: [u64; 3],
}

pub struct DynamicEntry {
    /// Where it is, as the file counts addresses.
    pub address: u64,
    pub tag: u64,
    pub value: u64,
}

#[derive(Clone, Copy)]
pub enum SymbolTable {
    /// What `strip` removes.
    Full,
    /// What the dynamic loader sees.
    Dynamic,
}

fn string_at(table: &[u8], offset: usize) -> &[u8] {
    let rest = table.get(offset..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

fn malformed(reason: impl Into<String>) -> LoadError {
    LoadError::Format(reason.into())
}

impl Executable {
    pub fn parse(file: File, path: PathBuf) -> Result<Self, LoadError> {
        let mut start = [0; 64];
        let len = file.read_at(&mut start, 0)?;
        if !start.starts_with(header::ELFMAG) {
            return Err(malformed(if len == 0 {
                "the file is empty"
            } else {
                "it is neither an ELF file nor a #! script"
            }));
        }
        let header =
            Elf::parse_header(&start[..len]).map_err(|_| malformed("its ELF header is cut short or damaged"))?;
        let width = width_of(&header)?;
        let metadata = file.metadata()?;
        let (identity, len) = (FileId::from(&metadata), metadata.len());
        let mut executable = Self { path, width, identity, len, file, header, segments: Vec::new() };
        let (count, size) = (usize::from(header.e_phnum), ProgramHeader::size(executable.context()));
        if usize::from(header.e_phentsize) != size {
            return Err(malformed("its ELF header gives a wrong size for program headers"));
        }
        let table = executable.read(header.e_phoff, (count * size) as u64, "the program headers")?;
        executable.segments = ProgramHeader::parse(&table, 0, count, executable.context())
            .map_err(|error| malformed(format!("its program headers are damaged: {error}")))?;
        executable.loads().try_for_each(|segment| executable.check(segment))?;
        Ok(executable)
    }

    /// The dynamic loader that it asks for.
    pub fn interpreter(&self) -> Result<Option<PathBuf>, LoadError> {
        let Some(segment) = self.segments.iter().find(|segment| segment.p_type == PT_INTERP) else { return Ok(None) };
        let bytes = self.read(segment.p_offset, segment.p_filesz, "the interpreter's name")?;
        Ok(bytes.split(|&byte| byte == 0).next().map(|name| OsStr::from_bytes(name).into()))
    }

    /// Programs from before `PT_GNU_STACK` may run code on their stack.
    pub fn stack_permissions(&self) -> Permissions {
        let note = self.segments.iter().find(|segment| segment.p_type == PT_GNU_STACK);
        if note.is_none_or(ProgramHeader::is_executable) { Permissions::CPU_ALL } else { Permissions::CPU_READ_WRITE }
    }

    /// Whether it has functions that run before all libraries' constructors, as the runtime of each sanitizer does.
    pub fn has_early_initializers(&self) -> bool {
        self.dynamic_entries().any(|entry| entry.tag == DT_PREINIT_ARRAYSZ && entry.value > 0)
    }

    pub fn dynamic_entries(&self) -> impl Iterator<Item = DynamicEntry> {
        let segment = self.segments.iter().find(|segment| segment.p_type == PT_DYNAMIC);
        let bytes = segment.and_then(|it| self.read(it.p_offset, it.p_filesz, "").ok()).unwrap_or_default();
        let (word, start) = (self.width.bytes() as usize, segment.map_or(0, |it| it.p_vaddr));
        (0..bytes.len() / (2 * word)).map(move |index| {
            let [tag, value] = [0, 1].map(|part| little_endian(&bytes[(2 * index + part) * word..][..word]));
            DynamicEntry { address: start.wrapping_add((2 * index * word) as u64), tag, value }
        })
    }

    /// Damaged section headers do not keep a program from running, so here they count as missing.
    fn section_header(&self, name: &str) -> Option<SectionHeader> {
        let count = usize::from(self.header.e_shnum);
        let table = self.read(self.header.e_shoff, (count * SectionHeader::size(self.context())) as u64, "").ok()?;
        let sections = SectionHeader::parse_from(&table, 0, count, self.context()).ok()?;
        let names = sections.get(usize::from(self.header.e_shstrndx))?;
        let names = self.read(names.sh_offset, names.sh_size, "").ok()?;
        sections.into_iter().find(|section| string_at(&names, section.sh_name) == name.as_bytes())
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.section_header(name).is_some()
    }

    pub fn section(&self, name: &str) -> Option<Vec<u8>> {
        let header = self.section_header(name).filter(|header| header.sh_size <= SECTION_LIMIT)?;
        self.read_any_length(header.sh_offset, header.sh_size, "").ok()
    }

    /// The functions and imports whose names are `wanted`, with the address of each function.
    pub fn symbols(&self, table: SymbolTable, wanted: impl Fn(&[u8]) -> bool) -> Vec<(String, Option<u64>)> {
        let [symbols, names] = match table {
            SymbolTable::Full => [".symtab", ".strtab"],
            SymbolTable::Dynamic => [".dynsym", ".dynstr"],
        }
        .map(|name| self.section(name).unwrap_or_default());
        let count = symbols.len() / Sym::size(self.context().container);
        let symbols = Symtab::parse(&symbols, 0, count, self.context()).unwrap_or_default();
        let is_wanted = |it: &Sym| (it.is_function() || it.st_shndx == 0) && wanted(string_at(&names, it.st_name));
        let name = |it: &Sym| String::from_utf8_lossy(string_at(&names, it.st_name)).into_owned();
        symbols.iter().filter(is_wanted).map(|it| (name(&it), (it.st_shndx != 0).then_some(it.st_value))).collect()
    }

    /// What has been added to the file's addresses, if it is its last segment that is mapped from `offset` at `start`.
    pub fn bias_if_last_segment(&self, offset: u64, start: u64) -> Option<u64> {
        let last = self.loads().filter(|segment| segment.p_filesz > 0).last()?;
        (page_floor(last.p_offset) == offset).then(|| start.wrapping_sub(page_floor(last.p_vaddr)))
    }

    /// Maps the segments: where the file says, or from `base` on if it is position-independent.
    pub fn map(&self, space: &mut AddressSpace, base: u64, files: &MappedFiles) -> Result<Mapped, LoadError> {
        let first = self.loads().min_by_key(|segment| segment.p_vaddr);
        let first = first.ok_or_else(|| malformed("it has no segment to load"))?;
        let lowest = page_floor(first.p_vaddr);
        let size = self.loads().map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(lowest) - lowest;
        let alignment = if first.p_align.is_power_of_two() { first.p_align.min(1 << 21) } else { 1 };
        let start = if self.header.e_type == header::ET_DYN { base.next_multiple_of(alignment) } else { lowest };
        let range = start.checked_add(size).and_then(page_ceiling).map(|end| start..end);
        let range = range.filter(|range| space.validate(range).is_ok()).ok_or(LoadError::TooLarge(space.span()))?;
        let bias = start.wrapping_sub(lowest);
        for segment in self.loads() {
            self.map_segment(space, segment, segment.p_vaddr.wrapping_add(bias), &mut files.copies_for(self.identity))?;
        }
        let table = first.p_vaddr.wrapping_sub(first.p_offset).wrapping_add(self.header.e_phoff).wrapping_add(bias);
        let headers = [table, self.header.e_phentsize.into(), self.header.e_phnum.into()];
        Ok(Mapped { range, bias, entry: self.header.e_entry.wrapping_add(bias), headers })
    }

    fn map_segment(
        &self,
        space: &mut AddressSpace,
        segment: &ProgramHeader,
        address: u64,
        copies: &mut FileCopies,
    ) -> Result<(), LoadError> {
        let permissions = Permissions::for_cpu(segment.is_read(), segment.is_write(), segment.is_executable());
        let (data_end, end) = (address + segment.p_filesz, (address + segment.p_memsz).next_multiple_of(PAGE_SIZE));
        let mut zeros = page_floor(address)..end;
        if segment.p_filesz > 0 {
            let data = zeros.start..data_end.next_multiple_of(PAGE_SIZE);
            zeros.start = data.end;
            let source = (&self.file, &*self.path.to_string_lossy());
            space.load_file(data, permissions, source, page_floor(segment.p_offset), copies)?;
            if segment.p_memsz > segment.p_filesz {
                let rest = vec![0; (zeros.start - data_end) as usize];
                space.write(data_end, &rest, Permissions::MAPPED).map_err(|_| LoadError::Open(Errno::EIO))?;
            }
        }
        if !zeros.is_empty() {
            space
                .map(zeros, permissions, Purpose::Anonymous)
                .map_err(|error| LoadError::of_mapping(error, space.span()))?;
        }
        Ok(())
    }

    fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == PT_LOAD && segment.p_memsz > 0)
    }

    fn check(&self, segment: &ProgramHeader) -> Result<(), LoadError> {
        let what = format!("the segment at {:#x}", segment.p_vaddr);
        if segment.p_filesz > segment.p_memsz || segment.p_vaddr.checked_add(segment.p_memsz).is_none() {
            return Err(malformed(format!("{what} has an impossible size")));
        }
        if segment.p_filesz > 0 && segment.p_offset % PAGE_SIZE != segment.p_vaddr % PAGE_SIZE {
            return Err(malformed(format!("{what} is not aligned like its place in the file")));
        }
        self.check_inside(segment.p_offset, segment.p_filesz, &what)
    }

    fn check_inside(&self, offset: u64, len: u64, what: &str) -> Result<(), LoadError> {
        match offset.saturating_add(len) {
            end if len > 0 && end > self.len => Err(malformed(format!(
                "the ELF file is cut short: it has {} bytes, and needs {end} for {what}",
                self.len
            ))),
            _ => Ok(()),
        }
    }

    fn read(&self, offset: u64, len: u64, what: &str) -> Result<Vec<u8>, LoadError> {
        self.check_inside(offset, len, what)?;
        if len > TABLE_LIMIT {
            return Err(malformed(format!("the ELF file gives an impossible size for {what}")));
        }
        self.read_any_length(offset, len, what)
    }

    fn read_any_length(&self, offset: u64, len: u64, what: &str) -> Result<Vec<u8>, LoadError> {
        self.check_inside(offset, len, what)?;
        let mut bytes = vec![0; len as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn context(&self) -> Ctx {
        Ctx::new(if self.width == Width::Bits32 { Container::Little } else { Container::Big }, Endian::Little)
    }
}

fn width_of(header: &Header) -> Result<Width, LoadError> {
    /// The machine number of NVIDIA's GPUs.
    const EM_CUDA: u16 = 190;
    let width = match (header.e_machine, header.e_ident[header::EI_CLASS], header.e_ident[header::EI_DATA]) {
        (header::EM_386, header::ELFCLASS32, header::ELFDATA2LSB) => Width::Bits32,
        (header::EM_X86_64, header::ELFCLASS64, header::ELFDATA2LSB) => Width::Bits64,
        (header::EM_X86_64, header::ELFCLASS32, _) => {
            return Err(malformed("programs for the x32 ABI are not supported"));
        }
        (EM_CUDA, ..) => return Err(malformed("it is a cubin, which only a host program can launch")),
        (machine, ..) => {
            let name = header::machine_to_str(machine);
            return Err(malformed(format!("it is an ELF file for {name} (machine {machine}), not for i386 or x86-64")));
        }
    };
    match header.e_type {
        header::ET_EXEC | header::ET_DYN => Ok(width),
        header::ET_REL => Err(malformed("it is an object file, which must be linked first")),
        other => Err(malformed(format!("it is an ELF file of type {}, not an executable", header::et_to_str(other)))),
    }
}
