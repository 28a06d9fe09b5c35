//! Writes a cubin as an ELF file. It keeps what the linker reads, and drops other debugging information.

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::section_header::*;
use goblin::elf::sym::{STB_GLOBAL, STT_SECTION};
use goblin::elf::{Header, Reloc, Sym, header};
use scroll::ctx::{IntoCtx, SizeWith};

use super::elf::{MACHINE_CUDA, Role, Section};
use super::{Cubin, CubinError};

/// The identification, version and flags of CUDA 11.8's cubins.
const OS_ABI: u8 = 0x33;
const ABI_VERSION: u8 = 7;
const TOOLKIT_VERSION: u32 = 118;
const UNIFIED_TEXTURES: u32 = 0x100;
const POINTERS_64: u32 = 0x400;

/// The tables that come first, after the null section.
const SECTION_NAMES: u32 = 1;
const SYMBOL_NAMES: u32 = 2;
const SYMBOLS: u32 = 3;

/// An ELF file of sections and symbols, in the making.
pub struct ElfWriter {
    context: Ctx,
    file: Vec<u8>,
    headers: Vec<SectionHeader>,
    section_names: Vec<u8>,
}

impl Cubin {
    pub fn to_bytes(&self) -> Result<Vec<u8>, CubinError> {
        let mut writer = ElfWriter::new(self.pointer_bytes);
        let kept = self.kept_sections();
        let mut numbers = vec![0; self.sections.len()];
        (SYMBOLS + 1..).zip(&kept).for_each(|(number, &index)| numbers[index] = number);
        let number = |index: usize| numbers.get(index).copied().unwrap_or(0);
        for section in kept.iter().map(|&index| &self.sections[index]) {
            let is_code = section.role == Role::Code;
            let header = SectionHeader {
                sh_type: if section.data.is_empty() { SHT_NOBITS } else { section.header.sh_type },
                sh_size: if section.role == Role::Ignored { section.data.len() as u64 } else { section.header.sh_size },
                sh_link: if is_code || section.role == Role::Attributes { SYMBOLS } else { 0 },
                sh_info: if is_code { section.header.sh_info } else { number(section.owner()) },
                ..section.header.clone()
            };
            writer.add_section(&section.name, header, &section.data);
        }
        kept.iter().for_each(|&index| writer.relocations(&self.sections[index], number(index)));
        if writer.headers.len() >= SHN_LORESERVE as usize {
            return Err(CubinError::Unsupported(format!("a cubin of {} sections", writer.headers.len())));
        }

        writer.set_symbols(self.symbols.iter().enumerate().map(|(index, symbol)| {
            let entry = Sym {
                st_name: 0,
                st_info: if index == 0 { 0 } else { STB_GLOBAL << 4 | symbol.kind },
                st_other: symbol.flags,
                st_shndx: number(symbol.section) as usize,
                st_value: symbol.value,
                st_size: symbol.size,
            };
            (&*symbol.name, entry)
        }));
        let width = if self.pointer_bytes == 8 { POINTERS_64 } else { 0 };
        let mut header = Header {
            e_type: if self.relocatable { header::ET_REL } else { header::ET_EXEC },
            e_machine: MACHINE_CUDA,
            e_version: TOOLKIT_VERSION,
            e_flags: self.ptx_sm << 16 | width | UNIFIED_TEXTURES | self.sm,
            ..writer.header()
        };
        (header.e_ident[header::EI_OSABI], header.e_ident[header::EI_ABIVERSION]) = (OS_ABI, ABI_VERSION);
        Ok(writer.finish(header))
    }

    fn kept_sections(&self) -> Vec<usize> {
        let mut is_kept: Vec<bool> =
            self.sections.iter().map(|it| it.role != Role::Ignored || !it.data.is_empty()).collect();
        let defining = self.symbols.iter().filter(|symbol| symbol.kind != STT_SECTION).map(|symbol| symbol.section);
        defining.filter(|index| (1..self.sections.len()).contains(index)).for_each(|index| is_kept[index] = true);
        (0..is_kept.len()).filter(|&index| is_kept[index]).collect()
    }
}

impl ElfWriter {
    pub fn new(pointer_bytes: u32) -> Self {
        let context = Ctx::new(if pointer_bytes == 8 { Container::Big } else { Container::Little }, Endian::Little);
        let (file, headers) = (vec![0; Header::size(context)], vec![SectionHeader::default(); SYMBOLS as usize + 1]);
        Self { context, file, headers, section_names: vec![0] }
    }

    /// Returns the section's number.
    pub fn add_section(&mut self, name: &str, header: SectionHeader, data: &[u8]) -> usize {
        let header = self.store(name, header, data);
        self.headers.push(header);
        self.headers.len() - 1
    }

    /// Only the first symbol may be local.
    pub fn set_symbols<'a>(&mut self, symbols: impl Iterator<Item = (&'a str, Sym)>) {
        let (mut names, mut entries, entry_bytes) = (vec![0], Vec::new(), Sym::size_with(&self.context));
        for (name, symbol) in symbols {
            append(&mut entries, Sym { st_name: add_name(&mut names, name), ..symbol }, entry_bytes, self.context);
        }
        let table = SectionHeader { sh_info: 1, ..table(SHT_SYMTAB, SYMBOL_NAMES, entry_bytes, &entries) };
        self.headers[SYMBOLS as usize] = self.store(".symtab", table, &entries);
        self.headers[SYMBOL_NAMES as usize] = self.store(".strtab", strings(&names), &names);
    }

    /// A header of the right width, to be completed for `finish`.
    pub fn header(&self) -> Header {
        Header::new(self.context)
    }

    /// Appends a section's contents to the file, and completes its header.
    fn store(&mut self, name: &str, header: SectionHeader, data: &[u8]) -> SectionHeader {
        self.file.resize(self.file.len().next_multiple_of(header.sh_addralign.clamp(1, 256) as usize), 0);
        let (sh_name, sh_offset) = (add_name(&mut self.section_names, name), self.file.len() as u64);
        self.file.extend(data);
        SectionHeader { sh_name, sh_offset, ..header }
    }

    fn relocations(&mut self, section: &Section, number: u32) {
        for (prefix, kind) in [(".rel", SHT_REL), (".rela", SHT_RELA)] {
            let (context, mut data) = ((kind == SHT_RELA, self.context), Vec::new());
            for relocation in section.relocations.iter().filter(|it| it.addend.is_some() == (kind == SHT_RELA)) {
                append(&mut data, Reloc::from(relocation), Reloc::size_with(&context), context);
            }
            if !data.is_empty() {
                let header =
                    SectionHeader { sh_info: number, ..table(kind, SYMBOLS, Reloc::size_with(&context), &data) };
                self.add_section(&[prefix, &section.name].concat(), header, &data);
            }
        }
    }

    pub fn finish(mut self, header: Header) -> Vec<u8> {
        let own_name = add_name(&mut self.section_names, ".shstrtab");
        let names = self.section_names.clone();
        self.headers[SECTION_NAMES as usize] =
            SectionHeader { sh_name: own_name, ..self.store("", strings(&names), &names) };
        self.file.resize(self.file.len().next_multiple_of(8), 0);
        let (e_shoff, e_shnum) = (self.file.len() as u64, self.headers.len() as u16);
        let header = Header { e_shoff, e_shnum, e_shstrndx: SECTION_NAMES as u16, ..header };
        header.into_ctx(&mut self.file, self.context);
        for section in self.headers {
            append(&mut self.file, section, SectionHeader::size(self.context), self.context);
        }
        self.file
    }
}

fn table(sh_type: u32, sh_link: u32, entry_bytes: usize, data: &[u8]) -> SectionHeader {
    let (sh_size, sh_entsize) = (data.len() as u64, entry_bytes as u64);
    SectionHeader { sh_type, sh_link, sh_size, sh_entsize, sh_addralign: 8, ..SectionHeader::default() }
}

fn strings(data: &[u8]) -> SectionHeader {
    SectionHeader { sh_addralign: 1, ..table(SHT_STRTAB, 0, 0, data) }
}

/// Adds a name to a table of strings, and returns its place there.
fn add_name(names: &mut Vec<u8>, name: &str) -> usize {
    if name.is_empty() {
        return 0;
    }
    let start = names.len();
    names.extend(name.bytes().chain([0]));
    start
}

fn append<C: Copy>(bytes: &mut Vec<u8>, entry: impl IntoCtx<C>, entry_bytes: usize, context: C) {
    let start = bytes.len();
    bytes.resize(start + entry_bytes, 0);
    entry.into_ctx(&mut bytes[start..], context);
}
