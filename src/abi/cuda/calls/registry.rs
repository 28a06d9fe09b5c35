//! The fat binaries that a program carries, and the names that its start-up code gives to what is in them.
//!
//! A binary is not even read until something in it is used, and then once for each context.

use std::collections::BTreeMap;

use super::module::{self, Module};
use super::prelude::*;
use crate::abi::cuda::handles::Table;
use crate::abi::cuda::process::ExitWait;
use crate::abi::cuda::protocol::SymbolKind;
use crate::clock::SimTime;
use crate::gpu::kepler::cubin::VariableKind;

#[derive(Clone)]
pub struct Binary {
    wrapper: Address,
    /// The program's pointers to its managed variables.
    managed: Vec<Address>,
}

#[derive(Clone)]
pub struct Symbol {
    binary: Handle<Binary>,
    pub kind: SymbolKind,
    /// Mangled.
    pub name: String,
    /// Whether a texture yields its integers as fractions.
    pub normalized_read: bool,
}

#[derive(Clone, Default)]
pub struct Registry {
    binaries: Table<Binary>,
    /// By the address that stands for each in the program.
    pub symbols: BTreeMap<Address, Symbol>,
}

pub fn register_binary(session: &mut Session, wrapper: Address, binary: Out<Handle<Binary>>) -> Result<()> {
    let process = &mut *session.process;
    let handle = process.registry.binaries.add(&mut process.numbers, Binary { wrapper, managed: Vec::new() });
    binary.set(session, handle)
}

/// Called as the program exits. Waits for the launches still in flight, as long as they keep finishing, so that the
/// statistics include them. As on hardware, an endless kernel does not keep the program from ending.
pub fn unregister_binary(session: &mut Session, binary: Handle<Binary>) -> Result<()> {
    const GRACE: SimTime = SimTime::from_nanos(10_000_000);
    const POLL: SimTime = SimTime::from_nanos(10_000);
    let is_loaded = session.process.contexts.iter().any(|(_, context)| context.binaries.contains_key(&binary));
    if session.first_tried.is_none() {
        session.process.exit_wait = ExitWait { launches: session.process.kernels_in_flight, since: session.now };
    }
    let has_time = session.now < session.process.exit_wait.since + GRACE;
    if is_loaded && has_time && session.process.kernels_in_flight > 0 {
        session.returns.busy = POLL;
        return Err(Error::Restart);
    }
    let registry = &mut session.process.registry;
    registry.binaries.remove(binary)?;
    registry.symbols.retain(|_, symbol| symbol.binary != binary);
    Ok(())
}

pub fn register_symbol(
    session: &mut Session,
    binary: Handle<Binary>,
    kind: SymbolKind,
    host: Address,
    name: Text,
    normalized_read: bool,
) -> Result<()> {
    let name = session.text(name)?;
    let registry = &mut session.process.registry;
    registry.binaries.get_mut(binary)?.managed.extend((kind == SymbolKind::Managed).then_some(host));
    // A template that several files instantiate has one stub, and the same code in each.
    registry.symbols.entry(host).or_insert(Symbol { binary, kind, name, normalized_read });
    Ok(())
}

pub fn load_binary(session: &mut Session, binary: Handle<Binary>) -> Result<()> {
    module_of(session, binary).map(drop)
}

/// The host accesses managed variables without a CUDA call, so a new context must load them at once.
pub fn load_managed_binaries(session: &mut Session) {
    let binaries = session.process.registry.binaries.iter().filter(|(_, binary)| !binary.managed.is_empty());
    for binary in binaries.map(|(handle, _)| handle).collect::<Vec<_>>() {
        // A failure is remembered, and comes back when the program uses the binary.
        module_of(session, binary).ok();
    }
}

fn module_of(session: &mut Session, binary: Handle<Binary>) -> Result<Handle<Module>> {
    if let Some(&loaded) = session.context().binaries.get(&binary) {
        return loaded.and_then(|module| session.process.modules.get(module).map(|_| module));
    }
    let Binary { wrapper, managed } = session.process.registry.binaries.get(binary)?.clone();
    let process = &*session.process;
    let copies = process.contexts.iter().filter_map(|(_, context)| context.binaries.get(&binary)?.ok());
    let managed_address =
        copies.filter_map(|copy| process.modules.get(copy).ok()).find_map(|copy| copy.managed_address);
    let loaded = module::from_memory(session, wrapper, managed_address);
    if loaded != Err(Error::MemoryAllocation) {
        session.context().binaries.insert(binary, loaded);
    }
    let module = loaded?;
    for pointer in managed {
        let name = session.process.registry.symbols.get(&pointer).map_or("", |symbol| &symbol.name);
        let variable = session.process.modules[module].image().variable(name).ok_or(Error::InvalidSymbol)?;
        session.write(pointer.0, Address(variable.address))?;
    }
    Ok(module)
}

/// The loaded module and the name of a symbol, if one of this kind is registered at `host`.
pub fn find(session: &mut Session, kind: SymbolKind, host: Address) -> Result<Option<(Handle<Module>, String)>> {
    let symbol = session.process.registry.symbols.get(&host).filter(|symbol| symbol.kind == kind).cloned();
    symbol.map(|symbol| Ok((module_of(session, symbol.binary)?, symbol.name))).transpose()
}

/// The address and size of a variable. A managed variable has the same address on the host and the device.
pub fn variable(session: &mut Session, symbol: Address) -> Result<(u64, u64)> {
    let variable = match find(session, SymbolKind::Variable, symbol)? {
        Some((module, name)) => session.process.modules[module].image().variable(&name),
        None => {
            let mut variables = session.process.modules.iter().flat_map(|(_, module)| &module.image().variables);
            variables.find(|variable| variable.kind == VariableKind::Managed && variable.address == symbol.0)
        }
    };
    variable.map(|variable| (variable.address, variable.bytes)).ok_or(Error::InvalidSymbol)
}

pub fn describe_variable(
    session: &mut Session,
    symbol: Address,
    address: Maybe<Address>,
    bytes: Maybe<u64>,
) -> Result<()> {
    let (its_address, its_bytes) = variable(session, symbol)?;
    address.set(session, Address(its_address))?;
    bytes.set(session, its_bytes)
}
