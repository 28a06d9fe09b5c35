//! What a cubin tells about its variables beyond what running it needs. The checker uses it to tell them apart.

use std::ops::Range;

use goblin::elf::sym::STT_OBJECT;

use super::Cubin;
use super::elf::{PTX_SECTION, Role};

/// `R_CUDA_ABS32_23` and `R_CUDA_ABS32_LO_23`, which put the low word of an address in an instruction.
const LOW_WORD_RELOCATIONS: [u32; 2] = [12, 13];

/// A `__shared__` variable, as the symbol table has it.
pub struct SharedSymbol<'a> {
    pub name: &'a str,
    /// The code address of its kernel, unless several kernels use it.
    pub kernel: Option<u32>,
    pub offsets: Range<u64>,
}

impl Cubin {
    /// Whether it was built with `-G`, so that each address is computed step by step from the start of a variable.
    pub fn is_debug_build(&self) -> bool {
        self.sections.iter().any(|section| section.name.starts_with(".nv_debug_info_reg_sass"))
    }

    /// The PTX that it was made from, which `-lineinfo` keeps.
    pub fn embedded_ptx(&self) -> Option<String> {
        let section = self.sections.iter().find(|section| section.name == PTX_SECTION)?;
        Some(String::from_utf8_lossy(&section.data).replace('\0', "\n"))
    }

    /// Only `-G` and `-rdc` leave these symbols.
    pub fn shared_symbols(&self) -> impl Iterator<Item = SharedSymbol<'_>> {
        self.symbols.iter().filter(|symbol| symbol.kind == STT_OBJECT).filter_map(|symbol| {
            let section = self.sections.get(symbol.section)?;
            (section.role == Role::Shared || section.name == ".nv_debug.shared").then_some(())?;
            let kernel = self.layout.offsets.get(section.owner()).filter(|_| section.owner() != 0);
            let offsets = symbol.value..symbol.value.saturating_add(symbol.size);
            Some(SharedSymbol { name: &symbol.name, kernel: kernel.map(|&address| address as u32), offsets })
        })
    }

    /// The code address of each instruction that holds a `__device__` variable's address, with that variable's offset
    /// in the module's data.
    pub fn variable_uses(&self) -> impl Iterator<Item = (u32, u64)> {
        self.sections_of(Role::Code).flat_map(move |(index, code)| {
            let relocations = code.relocations.iter().filter(|it| LOW_WORD_RELOCATIONS.contains(&it.kind));
            relocations.filter_map(move |relocation| {
                let symbol = self.symbols.get(relocation.symbol).filter(|symbol| symbol.kind == STT_OBJECT)?;
                (self.sections.get(symbol.section)?.role == Role::Global).then_some(())?;
                let address = self.layout.offsets[index].wrapping_add(relocation.offset) as u32;
                Some((address, self.layout.offsets[symbol.section].wrapping_add(symbol.value)))
            })
        })
    }
}
