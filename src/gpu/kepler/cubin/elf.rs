//! Reads a cubin's ELF structure: sections, symbols and relocations. Their meaning is left to the linker.

use goblin::container::Ctx;
use goblin::elf::section_header::{SHT_NOBITS, SHT_REL, SHT_RELA};
use goblin::elf::sym::STT_FUNC;
use goblin::elf::{Elf, SectionHeader, header};

use super::bytes::{slice, words};
use super::layout::Layout;
use super::relocation::Relocation;
use super::{CubinError, MAX_IMAGE_BYTES, ReferenceKind, runs_machine_code};

pub(super) const MACHINE_CUDA: u16 = 190;
/// From this version of the format on (CUDA 12.8), the architecture lies one byte higher in the flags.
const ABI_WITH_SHIFTED_FLAGS: u8 = 8;

/// The section in which `-lineinfo` keeps the PTX. It is never loaded, but the checker reads it.
pub(super) const PTX_SECTION: &str = ".nv_debug_ptx_txt";

pub(super) fn malformed(why: impl ToString) -> CubinError {
    CubinError::malformed("cubin", why)
}

/// What a section holds, which its name tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    Global,
    Constant { bank: u8 },
    Shared,
    Local,
    Attributes,
    Lines,
    Ignored,
}

impl Role {
    fn of(name: &str) -> Role {
        if let Some(rest) = name.strip_prefix(".nv.constant") {
            let bank = rest.split('.').next().and_then(|number| number.parse().ok());
            return bank.map_or(Role::Ignored, |bank| Role::Constant { bank });
        }
        let prefixes = [
            (".text.", Role::Code),
            (".nv.global", Role::Global),
            (".nv.shared", Role::Shared),
            (".nv.local", Role::Local),
            (".nv.info", Role::Attributes),
            (".debug_line", Role::Lines),
        ];
        prefixes.into_iter().find(|(prefix, _)| name.starts_with(prefix)).map_or(Role::Ignored, |(_, role)| role)
    }
}

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub role: Role,
    pub header: SectionHeader,
    /// Empty if the section starts as zeros, or is ignored and is not the PTX.
    pub data: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

impl Section {
    /// The index of the code section whose kernel this section belongs to; 0 if it belongs to the module.
    pub fn owner(&self) -> usize {
        self.header.sh_info as usize
    }

    /// Of a section of code: the mangled name of its function.
    pub fn function_name(&self) -> &str {
        self.name.strip_prefix(".text.").unwrap_or(&self.name)
    }

    /// Of a section of code: the registers that a thread needs for it.
    pub fn registers(&self) -> u32 {
        self.header.sh_info >> 24
    }

    pub fn words(&self) -> impl Iterator<Item = u64> {
        words(&self.data)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    pub name: String,
    /// ELF's `STT_` type, or one of NVIDIA's.
    pub kind: u8,
    /// ELF's `st_other`, where NVIDIA keeps flags.
    pub flags: u8,
    /// 0 if undefined.
    pub section: usize,
    pub value: u64,
    pub size: u64,
}

impl Symbol {
    /// NVIDIA's kinds.
    pub const TEXTURE: u8 = 10;
    pub const SURFACE: u8 = 12;
    /// Flags.
    pub const MANAGED: u8 = 0x04;
    pub const KERNEL: u8 = 0x10;

    pub fn reference_kind(&self) -> Option<ReferenceKind> {
        match self.kind {
            Self::TEXTURE => Some(ReferenceKind::Texture),
            Self::SURFACE => Some(ReferenceKind::Surface),
            _ => None,
        }
    }
}

/// A parsed cubin, not yet given addresses.
#[derive(Clone, Debug)]
pub struct Cubin {
    /// The architecture of the code, and the virtual one of the PTX it came from.
    pub sm: u32,
    pub ptx_sm: u32,
    /// The size of a device pointer: 4 or 8.
    pub pointer_bytes: u32,
    /// Built with `-rdc=true`, and not yet through the device linker.
    pub(super) relocatable: bool,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    pub(super) layout: Layout,
}

/// The machine code of one kernel or device function, before relocation.
pub struct Code<'a> {
    /// Mangled.
    pub name: &'a str,
    /// Its address in [`Cubin::lines`] and in a linked image.
    pub start: u32,
    pub words: Vec<u64>,
}

impl Cubin {
    /// Whether `bytes` begin as a cubin does, of any architecture.
    pub fn starts(bytes: &[u8]) -> bool {
        Elf::parse_header(bytes).is_ok_and(|header| header.e_machine == MACHINE_CUDA)
    }

    /// Whether `bytes` begin as a relocatable ELF file does. This saves parsing the rest.
    pub fn starts_relocatable(bytes: &[u8]) -> bool {
        Elf::parse_header(bytes).is_ok_and(|header| header.e_type == header::ET_REL)
    }

    /// Parses a cubin whose code GK110 can run.
    pub fn parse(bytes: &[u8]) -> Result<Cubin, CubinError> {
        CubinError::check_size("a cubin", bytes.len() as u64, MAX_IMAGE_BYTES)?;
        let header = Elf::parse_header(bytes).map_err(malformed)?;
        if header.e_machine != MACHINE_CUDA {
            return Err(malformed("it is an ELF file, but not for a GPU"));
        }
        let [low, high, ptx_sm, _] = header.e_flags.to_le_bytes().map(u32::from);
        let sm = if header.e_ident[header::EI_ABIVERSION] >= ABI_WITH_SHIFTED_FLAGS { high } else { low };
        if !runs_machine_code(sm) {
            return Err(CubinError::WrongArchitecture(sm));
        }
        let elf = Elf::parse(bytes).map_err(malformed)?;
        let sections = read_sections(&elf, bytes)?;
        Ok(Cubin {
            sm,
            ptx_sm,
            pointer_bytes: if elf.is_64 { 8 } else { 4 },
            relocatable: header.e_type == header::ET_REL,
            symbols: read_symbols(&elf)?,
            layout: Layout::of(&sections)?,
            sections,
        })
    }

    /// Each section of code, in the order of the file.
    pub fn code(&self) -> impl Iterator<Item = Code<'_>> {
        self.sections_of(Role::Code).map(|(index, section)| Code {
            name: section.function_name(),
            start: self.code_address(index),
            words: words(&section.data).collect(),
        })
    }

    pub fn code_address(&self, section: usize) -> u32 {
        self.layout.offsets[section] as u32
    }

    pub fn is_kernel(&self, symbol: &Symbol) -> bool {
        let is_code = self.sections.get(symbol.section).is_some_and(|section| section.role == Role::Code);
        is_code && symbol.kind == STT_FUNC && symbol.flags & Symbol::KERNEL != 0
    }

    pub fn sections_of(&self, role: Role) -> impl Iterator<Item = (usize, &Section)> {
        self.sections.iter().enumerate().filter(move |(_, section)| section.role == role)
    }
}

fn read_sections(elf: &Elf, bytes: &[u8]) -> Result<Vec<Section>, CubinError> {
    let (mut sections, mut total_bytes) = (Vec::new(), 0);
    for header in &elf.section_headers {
        let name = elf.shdr_strtab.get_at(header.sh_name).unwrap_or_default();
        let role = Role::of(name);
        let is_stored = header.sh_type != SHT_NOBITS
            && name != ".nv.global"
            && (name == PTX_SECTION || !matches!(role, Role::Shared | Role::Local | Role::Ignored));
        let data = if is_stored { slice(bytes, header.sh_offset, header.sh_size) } else { Some(&[][..]) };
        let data = data.ok_or_else(|| malformed(format!("section {name} is cut off")))?;
        // Sections could overlap, so the size of the file does not bound their sum.
        total_bytes =
            CubinError::check_size("a cubin", total_bytes + (name.len() + data.len()) as u64, MAX_IMAGE_BYTES)?;
        let (name, header) = (name.to_owned(), header.clone());
        sections.push(Section { name, role, header, data: data.to_vec(), relocations: Vec::new() });
    }
    for (index, relocations) in &elf.shdr_relocs {
        let header = &elf.section_headers[*index];
        let target = sections.get_mut(header.sh_info as usize);
        let target = target.ok_or_else(|| malformed("relocations apply to a section that does not exist"))?;
        if target.role != Role::Ignored && matches!(header.sh_type, SHT_REL | SHT_RELA) {
            total_bytes = CubinError::check_size("a cubin", total_bytes + header.sh_size, MAX_IMAGE_BYTES)?;
            target.relocations.extend(relocations.iter().map(Relocation::from));
        }
    }
    Ok(sections)
}

fn read_symbols(elf: &Elf) -> Result<Vec<Symbol>, CubinError> {
    let name = |symbol: &goblin::elf::Sym| elf.strtab.get_at(symbol.st_name).unwrap_or_default();
    // Symbols can share a name, so the size of the file does not bound theirs.
    let name_bytes = elf.syms.iter().map(|symbol| name(&symbol).len() as u64).sum();
    CubinError::check_size("the text of a cubin's symbols", name_bytes, MAX_IMAGE_BYTES)?;
    let read = |symbol: goblin::elf::Sym| Symbol {
        name: name(&symbol).to_owned(),
        kind: symbol.st_type(),
        flags: symbol.st_other,
        section: symbol.st_shndx,
        value: symbol.st_value,
        size: symbol.st_size,
    };
    Ok(elf.syms.iter().map(read).collect())
}

/// The length of an ELF file that `fetch(offset, length)` reads from: the end of its last table or section.
pub(super) fn length(fetch: impl Fn(u64, usize) -> Result<Vec<u8>, CubinError>) -> Result<u64, CubinError> {
    let header = Elf::parse_header(&fetch(0, header::header64::SIZEOF_EHDR)?).map_err(malformed)?;
    let context = Ctx::new(header.container().map_err(malformed)?, header.endianness().map_err(malformed)?);
    let count = usize::from(header.e_shnum);
    let table = fetch(header.e_shoff, count * SectionHeader::size(context))?;
    let sections = SectionHeader::parse_from(&table, 0, count, context).map_err(malformed)?;
    let stored = sections.iter().filter(|section| section.sh_type != SHT_NOBITS);
    let segments = (header.e_phoff, u64::from(header.e_phnum) * u64::from(header.e_phentsize));
    let extents = stored.map(|section| (section.sh_offset, section.sh_size));
    let ends =
        extents.chain([segments, (header.e_shoff, table.len() as u64)]).map(|(at, size)| at.saturating_add(size));
    CubinError::check_size("a cubin", ends.max().unwrap_or(0), MAX_IMAGE_BYTES)
}
