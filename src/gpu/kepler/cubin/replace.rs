//! Puts the kernels of one cubin in the place of those of the same name in another.
//!
//! The result has the sections of both. The new kernels use the program's variables and references where those have
//! the same names, since the host reads and writes them, and bring along the others.

use std::collections::{BTreeMap, BTreeSet};

use goblin::elf::sym::STT_OBJECT;

use super::attributes::{self, FRAME_SIZE, STACK_SIZE};
use super::elf::{PTX_SECTION, Role, Section, Symbol};
use super::{Cubin, CubinError, Kernel, Placement};

fn misfit(why: String) -> CubinError {
    CubinError::Misfit(why)
}

impl Cubin {
    /// The mangled names of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter(|symbol| self.is_kernel(symbol)).map(|symbol| &*symbol.name)
    }

    /// This cubin, with its other kernels turned into code that nothing launches.
    pub fn with_only(&self, kernel: &str) -> Cubin {
        let mut cubin = self.clone();
        let others = cubin.symbols.iter_mut().filter(|symbol| self.is_kernel(symbol) && *symbol.name != *kernel);
        others.for_each(|symbol| symbol.flags &= !Symbol::KERNEL);
        cubin
    }

    /// This cubin with the kernels of `new` in place of its own.
    pub fn with_kernels_of(&self, new: &Cubin) -> Result<Cubin, CubinError> {
        self.check_interfaces(new)?;
        let shared = self.counterparts(new)?;
        let (first_section, first_symbol) = (self.sections.len(), self.symbols.len());
        let section_of = |index: usize| if index == 0 { 0 } else { first_section + index };
        let symbol_of = |index: usize| shared.get(&index).copied().unwrap_or(first_symbol + index);

        let mut merged = self.clone();
        merged.retire_kernels(new, first_symbol);
        // The program's PTX describes the old kernels.
        merged.sections.iter_mut().filter(|section| section.name == PTX_SECTION).for_each(|it| *it = Section::null());
        for (index, symbol) in new.symbols.iter().enumerate() {
            let moved = Symbol { section: section_of(symbol.section), ..symbol.clone() };
            merged.symbols.push(if shared.contains_key(&index) { Symbol::default() } else { moved });
        }
        for mut section in new.sections.iter().cloned() {
            section.relocations.iter_mut().for_each(|relocation| relocation.symbol = symbol_of(relocation.symbol));
            match section.role {
                Role::Code => section.header.sh_info += first_symbol as u32,
                Role::Attributes if section.owner() == 0 => renumber_stacks(&mut section, symbol_of)?,
                _ => section.header.sh_info = section_of(section.owner()) as u32,
            }
            merged.sections.push(section);
        }
        let kernels: Vec<usize> =
            new.symbols.iter().filter(|it| new.is_kernel(it)).map(|it| section_of(it.section)).collect();
        for (index, section) in new.sections.iter().enumerate() {
            if matches!(section.role, Role::Constant { .. }) && section.owner() == 0 {
                let owners = if new.bank_is_shared(index, &shared)? { &[][..] } else { &kernels };
                merged.give_bank(section_of(index), owners);
            }
        }
        Ok(merged)
    }

    /// The host passes a new kernel what it would have passed the old one.
    fn check_interfaces(&self, new: &Cubin) -> Result<(), CubinError> {
        if self.pointer_bytes != new.pointer_bytes {
            let [own, other] = [self, new].map(|cubin| 8 * cubin.pointer_bytes);
            return Err(misfit(format!("it is {other}-bit code, and the program is {own}-bit")));
        }
        let program = self.link(Placement::default())?;
        let sizes = |kernel: &Kernel| Vec::from_iter(kernel.parameters.iter().map(|it| (it.offset, it.bytes)));
        for kernel in new.link(Placement::default())?.kernels {
            if let Some(old) = program.kernel(&kernel.name).filter(|old| old.parameters != kernel.parameters) {
                let (name, own, other) = (&kernel.name, sizes(&kernel), sizes(old));
                return Err(misfit(format!(
                    "the offsets and sizes of the parameters of {name} are {own:?}, and the program passes {other:?}"
                )));
            }
        }
        Ok(())
    }

    /// For each variable and reference of `new` that this cubin has too, the symbol here.
    fn counterparts(&self, new: &Cubin) -> Result<BTreeMap<usize, usize>, CubinError> {
        let own = self.shareable_symbols();
        let mut shared = BTreeMap::new();
        for (key, index) in new.shareable_symbols() {
            let Some(&counterpart) = own.get(&key) else { continue };
            let (old, symbol) = (&self.symbols[counterpart], &new.symbols[index]);
            let difference = if old.size != symbol.size || old.kind != symbol.kind {
                "type"
            } else if self.place_of(old) != new.place_of(symbol) {
                "place in constant memory"
            } else if self.initial_bytes(old) != new.initial_bytes(symbol) {
                "initial value"
            } else {
                shared.insert(index, counterpart);
                continue;
            };
            return Err(misfit(format!("`{}` has another {difference} in the program", symbol.name)));
        }
        Ok(shared)
    }

    /// By name, and by order among those of one name. Literals, which the compiler names, belong to their code.
    fn shareable_symbols(&self) -> BTreeMap<(&str, usize), usize> {
        let mut found = BTreeMap::new();
        for (index, symbol) in self.symbols.iter().enumerate() {
            let role = self.sections.get(symbol.section).map(|section| section.role);
            let is_variable = symbol.kind == STT_OBJECT && matches!(role, Some(Role::Global | Role::Constant { .. }));
            let is_literal = symbol.name.starts_with(['$', '.']) || symbol.name.starts_with("__unnamed");
            if is_variable && !is_literal || symbol.reference_kind().is_some() {
                let earlier = found.range((&*symbol.name, 0)..(&*symbol.name, usize::MAX)).count();
                found.insert((&*symbol.name, earlier), index);
            }
        }
        found
    }

    /// The bank and offset of a constant, which instructions hold with no relocation.
    fn place_of(&self, symbol: &Symbol) -> Option<(u8, u64)> {
        let Role::Constant { bank } = self.sections.get(symbol.section)?.role else { return None };
        Some((bank, symbol.value))
    }

    /// Without the zeros at their end.
    fn initial_bytes(&self, symbol: &Symbol) -> &[u8] {
        let data = self.sections.get(symbol.section).map_or(&[][..], |section| &section.data);
        let bytes = super::bytes::slice(data, symbol.value, symbol.size).unwrap_or_default();
        &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
    }

    /// Whether the variables of a bank are the program's. A kernel sees one bank of a number, so all are or none.
    fn bank_is_shared(&self, bank: usize, shared: &BTreeMap<usize, usize>) -> Result<bool, CubinError> {
        let variables = self.symbols.iter().enumerate().filter(|(_, it)| it.section == bank && it.kind == STT_OBJECT);
        let (common, own): (Vec<_>, Vec<_>) = variables.partition(|(index, _)| shared.contains_key(index));
        match own.first() {
            Some((_, symbol)) if !common.is_empty() => {
                Err(misfit(format!("the program has no __constant__ variable `{}`", symbol.name)))
            }
            _ => Ok(!common.is_empty()),
        }
    }

    /// Turns the kernels that `new` also has into code that nothing reaches, and points their users to the new ones.
    fn retire_kernels(&mut self, new: &Cubin, first_symbol: usize) {
        let kernels = new.symbols.iter().enumerate().filter(|(_, symbol)| new.is_kernel(symbol));
        let successors: BTreeMap<&str, usize> = kernels.map(|(index, it)| (&*it.name, first_symbol + index)).collect();
        let is_retired = |symbol: &Symbol| self.is_kernel(symbol) && successors.contains_key(&*symbol.name);
        let retired: BTreeSet<usize> = (0..self.symbols.len()).filter(|&it| is_retired(&self.symbols[it])).collect();
        retired.iter().for_each(|&index| self.symbols[index].flags &= !Symbol::KERNEL);
        let users = self.sections.iter_mut().filter(|section| section.role != Role::Lines);
        for relocation in users.flat_map(|section| &mut section.relocations) {
            if retired.contains(&relocation.symbol) {
                relocation.symbol = successors[&*self.symbols[relocation.symbol].name];
            }
        }
    }

    /// Makes a bank of the whole module one that only the kernels in the code sections `owners` see.
    fn give_bank(&mut self, bank: usize, owners: &[usize]) {
        let Some((&first, others)) = owners.split_first() else {
            self.sections[bank] = Section::null();
            return;
        };
        self.sections[bank].header.sh_info = first as u32;
        for &owner in others {
            let mut copy = self.sections[bank].clone();
            copy.header.sh_info = owner as u32;
            self.sections.push(copy);
        }
    }
}

/// Keeps the attributes of a module that the linker reads, which name their functions by number.
fn renumber_stacks(section: &mut Section, symbol_of: impl Fn(usize) -> usize) -> Result<(), CubinError> {
    let mut data = Vec::new();
    for record in attributes::parse(&section.data)?.iter().filter(|it| matches!(it.code, FRAME_SIZE | STACK_SIZE)) {
        data.extend(attributes::record(record.code, &[symbol_of(record.word(0)? as usize) as u32, record.word(1)?]));
    }
    section.fill(data);
    Ok(())
}
