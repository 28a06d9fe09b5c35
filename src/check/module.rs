//! What the checker learns from a module's files: where each kernel's variables lie.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::arrays::{Array, Arrays};
use super::ptx::Ptx;
use crate::gpu::kepler::cubin::{self, Cubin, EntryKind, FatBinary, ModuleImage, Placement, VariableKind};
use crate::gpu::kepler::exec::USER_BANK;
use crate::observe::MemorySpace;

/// Dynamic shared memory starts at a multiple of this, at most.
const DYNAMIC_ALIGNMENT: u64 = 16;

pub(super) struct Module {
    cubin: Cubin,
    image: ModuleImage,
    ptx: Option<Ptx>,
    variable_uses: Rc<FxHashMap<u32, u64>>,
    layouts: FxHashMap<String, Rc<Layout>>,
}

/// What one kernel can reach by name.
#[derive(Default)]
pub(super) struct Layout {
    pub pointer_bytes: usize,
    pub is_debug_build: bool,
    /// Where the parameters start in constant bank 0.
    pub parameter_offset: u32,
    /// The device address of the bank of `__constant__` variables.
    pub constants_address: u64,
    pub shared: Arrays,
    pub constants: Arrays,
    entry: u32,
    variable_uses: Rc<FxHashMap<u32, u64>>,
}

impl Layout {
    /// The address of the `__device__` variable that the instruction at `pc` names.
    pub fn variable_at(&self, pc: u32) -> Option<u64> {
        self.variable_uses.get(&self.entry.wrapping_add(pc)).copied()
    }
}

impl Module {
    /// `file` is the cubin, and `container` what the program handed to the driver.
    pub fn read(data_address: u64, managed_address: Option<u64>, container: &[u8], file: &[u8]) -> Option<Self> {
        let cubin = Cubin::parse(file).ok()?;
        let image = cubin.link(Placement { data_address, managed_address, first_handle: 0 }).ok()?;
        let ptx = cubin.embedded_ptx().or_else(|| ptx_in(container, cubin.ptx_sm)).map(|text| Ptx::parse(&text));
        let is_managed = |address: &u64| {
            image
                .variables
                .iter()
                .any(|it| it.kind == VariableKind::Managed && address.wrapping_sub(it.address) < it.bytes)
        };
        let shared = |offset| managed_address.map(|start| start.wrapping_add(offset)).filter(is_managed);
        let address = |offset| shared(offset).unwrap_or(data_address.wrapping_add(offset));
        let uses = cubin.variable_uses().map(|(code, offset)| (code, address(offset))).collect();
        Some(Self { cubin, image, ptx, variable_uses: Rc::new(uses), layouts: FxHashMap::default() })
    }

    /// The addresses of the variables that the host can write without a copy.
    pub fn managed_variables(&self) -> impl Iterator<Item = u64> {
        self.image.variables.iter().filter(|it| it.kind == VariableKind::Managed).map(|variable| variable.address)
    }

    /// The layout of the kernel with this mangled name.
    pub fn layout(&mut self, symbol: &str) -> Option<Rc<Layout>> {
        if !self.layouts.contains_key(symbol) {
            let kernel = self.image.kernel(symbol)?;
            let bank = kernel.banks.iter().find(|bank| bank.index == USER_BANK).map_or(0, |bank| bank.address);
            let layout = Layout {
                pointer_bytes: self.image.pointer_bytes as usize,
                is_debug_build: self.cubin.is_debug_build(),
                parameter_offset: kernel.parameter_offset,
                constants_address: bank,
                shared: self.shared_arrays(kernel).unwrap_or_default(),
                constants: self.constant_arrays(kernel, bank),
                entry: kernel.entry,
                variable_uses: Rc::clone(&self.variable_uses),
            };
            self.layouts.insert(symbol.to_owned(), Rc::new(layout));
        }
        self.layouts.get(symbol).cloned()
    }

    fn constant_arrays(&self, kernel: &cubin::Kernel, bank: u64) -> Arrays {
        let is_in_bank = |offset: &u64| kernel.banks.iter().any(|it| it.address == bank && *offset < it.bytes.into());
        let variables = self.image.variables.iter().filter(|variable| variable.kind == VariableKind::Constant);
        let arrays = variables.filter_map(|variable| {
            let offset = variable.address.checked_sub(bank).filter(is_in_bank)?;
            Some(self.array(&variable.name, offset..offset + variable.bytes))
        });
        Arrays::new(MemorySpace::Constant, arrays.collect(), true)
    }

    fn shared_arrays(&self, kernel: &cubin::Kernel) -> Option<Arrays> {
        let (is_debug_build, size) = (self.cubin.is_debug_build(), u64::from(kernel.shared_bytes));
        let mut arrays = match is_debug_build {
            true => self.shared_by_symbols(kernel),
            // nvlink, which leaves symbols too, has an order of its own.
            false if self.cubin.shared_symbols().next().is_some() => return None,
            false => self.shared_by_ptx(kernel)?,
        };
        let mut dynamic = Array::new("", size..u64::MAX);
        if let Some(ptx) = &self.ptx {
            let mut aliases = ptx.shared_variables(&kernel.name);
            aliases.retain(|&index| ptx.variable(index).bytes == 0);
            match aliases[..] {
                [] if !is_debug_build => return Some(Arrays::new(MemorySpace::Shared, arrays, true)),
                [only] => dynamic = dynamic.described_by(ptx, only),
                _ => {
                    // Several variables share one address, so any array that is grouped with one of them joins the
                    // group of all.
                    let is_mixed = |array: &&mut Array| aliases.iter().any(|&alias| ptx.group(alias) == array.group);
                    arrays.iter_mut().filter(is_mixed).for_each(|array| array.group = dynamic.group);
                }
            }
        }
        arrays.push(dynamic);
        Some(Arrays::new(MemorySpace::Shared, arrays, !is_debug_build))
    }

    /// A variable that several kernels use has the same offset in all of them. Other kernels may use that offset for
    /// something else.
    fn shared_by_symbols(&self, kernel: &cubin::Kernel) -> Vec<Array> {
        let symbols = || self.cubin.shared_symbols().filter(|symbol| !symbol.offsets.is_empty());
        let own = symbols().filter(|symbol| symbol.kernel == Some(kernel.entry));
        let mut arrays: Vec<_> = own.map(|symbol| self.array(symbol.name, symbol.offsets)).collect();
        let end = arrays.iter().map(|array| array.offsets.start).min().unwrap_or(kernel.shared_bytes.into());
        let common: Vec<_> = symbols().filter(|symbol| symbol.kernel.is_none() && symbol.offsets.end <= end).collect();
        for symbol in &common {
            let overlaps = |other: &&cubin::SharedSymbol| {
                other.offsets.start < symbol.offsets.end && symbol.offsets.start < other.offsets.end
            };
            if common.iter().filter(overlaps).count() == 1 {
                arrays.push(self.array(symbol.name, symbol.offsets.clone()));
            }
        }
        arrays
    }

    /// Places the variables as ptxas does. If that does not give the kernel's size, ptxas did something else.
    fn shared_by_ptx(&self, kernel: &cubin::Kernel) -> Option<Vec<Array>> {
        let (ptx, mut arrays, mut end) = (self.ptx.as_ref()?, Vec::new(), 0u64);
        for index in ptx.shared_variables(&kernel.name).into_iter().filter(|&index| ptx.variable(index).bytes > 0) {
            let variable = ptx.variable(index);
            let start = end.checked_next_multiple_of(variable.alignment)?;
            end = start.checked_add(variable.bytes)?;
            arrays.push(Array::new(&variable.name, start..end).described_by(ptx, index));
        }
        let size = u64::from(kernel.shared_bytes);
        (size == end || Some(size) == end.checked_next_multiple_of(DYNAMIC_ALIGNMENT)).then_some(arrays)
    }

    fn array(&self, name: &str, offsets: std::ops::Range<u64>) -> Array {
        let array = Array::new(name, offsets);
        match self.ptx.as_ref().and_then(|ptx| Some((ptx, ptx.find(name)?))) {
            Some((ptx, index)) => array.described_by(ptx, index),
            None => array,
        }
    }
}

/// The PTX for `sm` in a fat binary, or the container itself if that is PTX.
fn ptx_in(container: &[u8], sm: u32) -> Option<String> {
    if !FatBinary::starts(container) {
        return (!Cubin::starts(container)).then(|| String::from_utf8_lossy(container).into_owned());
    }
    let binary = FatBinary::parse(container).ok()?;
    let entry = binary.entries.iter().find(|entry| entry.kind == EntryKind::Ptx && entry.sm == sm)?;
    String::from_utf8(entry.contents().ok()?).ok()
}
