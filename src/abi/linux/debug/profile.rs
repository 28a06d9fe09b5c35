//! A timed CPU's counts by function and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use super::objects::{Object, Objects};
use crate::config::Config;
use crate::cpu::{CoreCounts, code_metrics};
use crate::files::source_lines;
use crate::mem::AddressSpace;
use crate::observe::statistics::{FunctionStatistics, LineStatistics};

/// Statistics keep so many of each, by their cycles. The other functions are summed.
const MOST_FUNCTIONS: usize = 100;
const MOST_LINES: usize = 500;
const LONGEST_TEXT: usize = 200;
const NO_SYMBOL: &str = "[no symbol]";
const OTHERS: &str = "[other functions]";

#[derive(Default)]
pub struct Profile {
    objects: Objects,
    /// For each file that code has run from, the counts by the file's own addresses.
    files: Vec<(Rc<Object>, BTreeMap<u64, CoreCounts>)>,
    /// Code that was made at run time, or has been unmapped.
    elsewhere: CoreCounts,
}

pub struct CodeCounts {
    pub functions: Vec<FunctionStatistics>,
    pub lines: Vec<LineStatistics>,
}

#[derive(Default)]
struct Function {
    counts: CoreCounts,
    lines: BTreeMap<(String, u32), CoreCounts>,
}

impl Profile {
    /// Adds the counts of instructions, by their addresses in `space`.
    pub fn add(&mut self, space: &AddressSpace, instructions: Vec<(u64, CoreCounts)>) {
        for (address, counts) in instructions {
            let Some((object, address)) = self.objects.at(space, address) else {
                self.elsewhere += counts;
                continue;
            };
            let known = self.files.iter().position(|(known, _)| Rc::ptr_eq(known, &object));
            let (_, by_address) = match known {
                Some(position) => &mut self.files[position],
                None => self.files.push_mut((object, BTreeMap::new())),
            };
            *by_address.entry(address).or_default() += counts;
        }
    }

    pub fn by_source(&self, config: &Config, may_show: &dyn Fn(&Path) -> bool) -> CodeCounts {
        let mut functions = Vec::from_iter(self.functions());
        functions.sort_by_key(|(_, function)| Reverse(function.counts.slots()));
        if functions.len() > MOST_FUNCTIONS {
            let mut others = Function::default();
            functions.drain(MOST_FUNCTIONS - 1..).for_each(|(_, function)| others.counts += function.counts);
            functions.push((("", OTHERS.to_owned()), others));
        }
        let numbered = functions.iter().enumerate();
        let mut lines: Vec<_> = numbered
            .flat_map(|(number, (_, function))| function.lines.iter().map(move |line| (number, line)))
            .collect();
        lines.sort_by_key(|(_, (_, counts))| Reverse(counts.slots()));
        lines.truncate(MOST_LINES);
        lines.sort_by_key(|&(function, (place, _))| (function, place));

        let mut sources = BTreeMap::new();
        let lines = lines.into_iter().map(|(function, ((file, line), counts))| {
            let read = || if may_show(file.as_ref()) { source_lines(file.as_ref()) } else { Vec::new() };
            let source = sources.entry(file).or_insert_with(read);
            let text = source.get((*line as usize).wrapping_sub(1)).map_or("", String::as_str);
            let (text, metrics) = (text.chars().take(LONGEST_TEXT).collect(), code_metrics(counts, config));
            LineStatistics { function, file: file.clone(), line: *line, text, metrics }
        });
        let lines = lines.collect();
        let functions = functions.into_iter().map(|((object, name), function)| FunctionStatistics {
            name,
            object: object.to_owned(),
            metrics: code_metrics(&function.counts, config),
        });
        CodeCounts { functions: functions.collect(), lines }
    }

    /// By the name of the file, and their own.
    fn functions(&self) -> BTreeMap<(&str, String), Function> {
        let mut functions = BTreeMap::<_, Function>::new();
        for (object, by_address) in &self.files {
            let (symbols, lines) = (object.symbols(), object.lines());
            let mut by_start = BTreeMap::<Option<u64>, Function>::new();
            for (&address, &counts) in by_address {
                let function = by_start.entry(symbols.start_of(address)).or_default();
                function.counts += counts;
                if let Some((file, line)) = lines.as_ref().and_then(|lines| lines.at(address)) {
                    *function.lines.entry((file.to_owned(), line)).or_default() += counts;
                }
            }
            for (start, Function { counts, lines }) in by_start {
                let name = start.and_then(|start| symbols.name(start)).unwrap_or_else(|| NO_SYMBOL.to_owned());
                let function = functions.entry((object.name.as_str(), name)).or_default();
                function.counts += counts;
                lines.into_iter().for_each(|(place, counts)| *function.lines.entry(place).or_default() += counts);
            }
        }
        if self.elsewhere != CoreCounts::default() {
            functions.entry(("", NO_SYMBOL.to_owned())).or_default().counts += self.elsewhere;
        }
        functions
    }
}
