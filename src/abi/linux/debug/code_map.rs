//! Gives traced x86 instructions their symbols and source lines.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::{Elf, Sym, sym};

use super::objects::{Object, obscurity};
use crate::files::FileId;
use crate::gpu::demangle;
use crate::mem::{AddressSpace, Permissions, Purpose};
use crate::observe::{Excerpts, ObjectFile, SourceLine, Symbol};

/// The files that code has been mapped from, by path and identity, and by the address of their start.
#[derive(Default)]
pub struct ObjectFiles(BTreeMap<(Arc<str>, FileId, u64), Option<Arc<ObjectFile>>>);

/// The file behind each range of a space's code.
pub struct CodeMap(Vec<(Range<u64>, Arc<ObjectFile>)>);

impl CodeMap {
    pub fn new(space: &AddressSpace, files: &mut ObjectFiles, may_show: &dyn Fn(&Path) -> bool) -> Self {
        let mut map = Vec::new();
        for region in space.regions() {
            let Purpose::File(view) = &region.purpose else { continue };
            let origin = region.range.start.wrapping_sub(view.offset);
            for (pages, granted) in space.protections(region.range.clone()) {
                if granted.contains(Permissions::CPU_EXECUTE) {
                    let read = || describe(&Object::behind(view)?, origin, may_show).map(Arc::new);
                    let object = files.0.entry((view.path.clone(), view.identity, origin)).or_insert_with(read);
                    map.extend(object.clone().map(|object| (pages, object)));
                }
            }
        }
        Self(map)
    }

    pub fn object_at(&self, address: u64) -> Option<&Arc<ObjectFile>> {
        self.0.iter().find(|(pages, _)| pages.contains(&address)).map(|(_, object)| object)
    }

    /// The code of the functions that have one of these names.
    pub fn functions_called(&self, names: &[&str]) -> Vec<Range<u64>> {
        let functions = self.0.iter().flat_map(|(_, object)| &object.functions);
        functions.filter(|function| names.iter().any(|name| function.is_called(name))).map(Symbol::range).collect()
    }
}

/// `origin` is the address that the file's first byte would have, going by the mapping of its code.
fn describe(object: &Object, origin: u64, may_show: &dyn Fn(&Path) -> bool) -> Option<ObjectFile> {
    let elf = Elf::parse(object.bytes()).ok()?;
    let code = elf.program_headers.iter().find(|segment| segment.p_type == PT_LOAD && segment.is_executable())?;
    let bias = origin.wrapping_add(code.p_offset).wrapping_sub(code.p_vaddr);
    let (functions, variables) = (symbols(&elf, bias, true), symbols(&elf, bias, false));
    let (files, lines) = line_table(object, bias);
    let is_shown = Vec::from_iter(files.iter().map(|file| may_show(file.as_ref())));
    let shown = lines.iter().filter_map(|&(_, line)| line).filter(|line| is_shown[line.file as usize]);
    let source = Excerpts::default().around(&files, shown);
    Some(ObjectFile { name: object.name.clone(), bias, functions, variables, files, lines, source })
}

/// The symbols of code, or those of data, each by its plainest name. An assembler's label reaches to the next one.
fn symbols(elf: &Elf, bias: u64, of_code: bool) -> Vec<Symbol> {
    let section_end = |symbol: &Sym| {
        let section = elf.section_headers.get(symbol.st_shndx).filter(|it| it.is_alloc())?;
        let is_named =
            matches!(symbol.st_type(), sym::STT_NOTYPE | sym::STT_OBJECT | sym::STT_FUNC | sym::STT_GNU_IFUNC);
        (is_named && section.is_executable() == of_code).then(|| section.sh_addr.saturating_add(section.sh_size))
    };
    let mut all = Vec::new();
    for (table, names) in [(&elf.syms, &elf.strtab), (&elf.dynsyms, &elf.dynstrtab)] {
        all.extend(
            table.iter().filter_map(|symbol| Some((symbol, names.get_at(symbol.st_name)?, section_end(&symbol)?))),
        );
    }
    all.retain(|(symbol, name, end)| !name.is_empty() && symbol.st_value < *end);
    all.sort_by_key(|(symbol, name, _)| (symbol.st_value, symbol.st_size == 0, obscurity(name), *name));
    all.dedup_by_key(|(symbol, name, _)| (symbol.st_value, *name));
    let (mut symbols, mut groups) =
        (Vec::<Symbol>::new(), all.chunk_by(|a, b| a.0.st_value == b.0.st_value).peekable());
    while let Some([(symbol, name, section_end), others @ ..]) = groups.next() {
        let address = symbol.st_value.wrapping_add(bias);
        if symbols.last().is_none_or(|outer| !outer.range().contains(&address)) {
            let next = groups.peek().map_or(u64::MAX, |next| next[0].0.st_value).min(*section_end);
            let bytes = if symbol.st_size > 0 { symbol.st_size } else { next - symbol.st_value };
            let aliases = others.iter().map(|(_, alias, _)| demangle(alias)).collect();
            symbols.push(Symbol { address, bytes, name: demangle(name), aliases });
        }
    }
    symbols
}

fn line_table(object: &Object, bias: u64) -> (Vec<String>, Vec<(u64, Option<SourceLine>)>) {
    let Some(lines) = object.lines() else { return Default::default() };
    let (mut files, mut numbers, mut table) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for (code, path, line) in lines.rows() {
        let file = *numbers.entry(path).or_insert_with(|| {
            files.push(path.to_owned());
            files.len() as u32 - 1
        });
        table.insert(code.start.wrapping_add(bias), Some(SourceLine { file, line }));
        table.entry(code.end.wrapping_add(bias)).or_insert(None);
    }
    let mut table = Vec::from_iter(table);
    table.dedup_by_key(|(_, line)| *line);
    (files, table)
}
