//! Launches: checking their shape, copying their arguments, and handing them to the GPU.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use super::context::Context;
use super::function::{self, Function};
use super::prelude::*;
use super::stream::{self, Stream};
use super::task::{self, Task};
use super::{allocation, capture, module, reference};
use crate::abi::cuda::memory::Kind;
use crate::abi::cuda::protocol::{FunctionId, KernelCall, Shape};
use crate::abi::cuda::queue::Ticket;
use crate::clock::SimTime;
use crate::gpu::kepler::capability::{self, Objection};
use crate::gpu::{Dim3, Kernel, Launch};
use crate::observe::{self, Argument, Evidence};

const MAX_PARAMETER_BYTES: usize = 4096;
/// The keys in `cuLaunchKernel`'s `extra`.
const EXTRA_END: u64 = 0;
const EXTRA_BUFFER: u64 = 1;
const EXTRA_SIZE: u64 = 2;

/// A launch that has been checked, with its own copy of the arguments.
#[derive(Clone)]
pub struct KernelTask {
    call: KernelCall,
    function: Handle<Function>,
    parameters: Vec<u8>,
    /// Where the program kept each argument, unless it passed them one by one.
    sources: Vec<u64>,
    /// When that copy was made.
    passed: SimTime,
    /// The guest memory that holds a copy of the arguments for the program to read.
    shown: Rc<Cell<Option<Address>>>,
}

/// The shape and arguments that the legacy `cuFuncSet*` and `cuParamSet*` calls have set for the next launch.
#[derive(Clone, Default)]
pub struct Staged {
    block: Shape,
    shared_bytes: u32,
    parameters: Vec<u8>,
}

impl From<Shape> for Dim3 {
    fn from(Shape { x, y, z }: Shape) -> Self {
        Self { x, y, z }
    }
}

/// A name is looked for in every module, the last one loaded first.
pub fn function_of(session: &mut Session, call: &KernelCall) -> Result<Handle<Function>> {
    if call.function.0 != 0 || call.name.0 == 0 {
        return function::resolve(session, call.function);
    }
    let name = session.text(call.name)?;
    let found = session.process.modules.iter().rev().find(|(_, module)| module.image().kernel(&name).is_some());
    match found.map(|(handle, _)| handle) {
        Some(module) => module::kernel_named(session, module, &name),
        None => Err(session.because(Error::InvalidDeviceFunction, format!("no module has a kernel {name}"))),
    }
}

fn check(session: &mut Session, function: Handle<Function>, call: &KernelCall) -> Result<()> {
    let (kernel, bytes) = (&session.process.functions[function].kernel, call.shared_bytes);
    let room = function::shared_room(session, function);
    let objection =
        match capability::check_launch(&session.shared.config, kernel, call.grid.into(), call.block.into(), bytes) {
            Ok(()) if bytes <= room.into() => return Ok(()),
            Ok(()) => Objection::Shared { bytes, room },
            Err(objection) => objection,
        };
    let error = match objection {
        Objection::Grid(_) | Objection::Block(_) => session.api.error(Error::InvalidConfiguration, Error::InvalidValue),
        Objection::Bound { .. } | Objection::RequiredBlock(_) | Objection::Shared { .. } => Error::InvalidValue,
        Objection::Registers { .. } => Error::LaunchOutOfResources,
    };
    Err(session.fail_with_warning(error, format!("the launch of {} was refused: {objection}", kernel.name())))
}

/// The bytes at `location`, which go to `offset` in the parameter block.
fn argument<'a>(session: &'a mut Session, offset: u32, location: u64, bytes: u64) -> Result<Cow<'a, [u8]>> {
    if session.observers.wants(observe::Kind::Evidence) {
        let argument = Argument { offset, location, bytes: session.bytes(location, bytes)?.to_vec() };
        let (space, passed) = (session.caller.space.number(), session.now);
        session.observers.emit_evidence(|| Evidence::Argument { space, passed, argument });
    }
    session.bytes(location, bytes)
}

/// The parameter block, from a pointer to each argument, and those pointers.
fn gather(session: &mut Session, kernel: &Kernel, pointers: Address) -> Result<(Vec<u8>, Vec<u64>)> {
    let table = &kernel.info().parameters;
    let mut block = vec![0; kernel.info().parameter_bytes as usize];
    let pointers = session.read_list::<u64>(pointers, table.len() as u64)?;
    for (parameter, &pointer) in table.iter().zip(&pointers) {
        let place =
            block.get_mut(parameter.offset as usize..).and_then(|rest| rest.get_mut(..parameter.bytes as usize));
        place.ok_or(Error::InvalidKernelImage)?.copy_from_slice(&argument(
            session,
            parameter.offset,
            pointer,
            parameter.bytes.into(),
        )?);
    }
    Ok((block, pointers))
}

/// The parameter block, which the program has laid out itself, and where each argument is in that.
fn packed(session: &mut Session, kernel: &Kernel, Address(extra): Address) -> Result<(Vec<u8>, Vec<u64>)> {
    let (mut buffer, mut bytes, word) = (None, None, session.width().bytes());
    for at in (extra..).step_by(2 * word as usize) {
        match session.read(at)? {
            EXTRA_END => break,
            EXTRA_BUFFER if buffer.is_none() => buffer = Some(session.read(at + word)?),
            EXTRA_SIZE if bytes.is_none() => bytes = Some(session.read(at + word).and_then(|size| session.read(size))?),
            _ => return Err(Error::InvalidValue),
        }
    }
    let bytes: u64 = bytes.unwrap_or(0);
    require(bytes <= MAX_PARAMETER_BYTES as u64)?;
    let (buffer, table) = (buffer.unwrap_or(0), kernel.info().parameters.iter());
    let offsets = table.map(|parameter| u64::from(parameter.offset)).take_while(|&offset| offset < bytes);
    Ok((argument(session, 0, buffer, bytes)?.to_vec(), offsets.map(|offset| buffer + offset).collect()))
}

pub fn prepare(session: &mut Session, call: &KernelCall) -> Result<KernelTask> {
    let function = function_of(session, call)?;
    check(session, function, call)?;
    let kernel = session.process.functions[function].kernel.clone();
    let (parameters, sources) = match (call.parameters, call.extra) {
        (pointers, Address(0)) => gather(session, &kernel, pointers)?,
        (Address(0), extra) => packed(session, &kernel, extra)?,
        _ => return Err(session.because(Error::InvalidValue, "arguments were passed both ways")),
    };
    Ok(KernelTask { call: *call, function, parameters, sources, passed: session.now, shown: Rc::default() })
}

pub fn launch(session: &mut Session, call: KernelCall) -> Result<()> {
    let stream = stream::resolve(session, call.stream)?;
    let task = prepare(session, &call).map_err(|error| capture::invalidate_for_stream(session, stream, error))?;
    submit(session, stream, task)
}

fn submit(session: &mut Session, stream: Handle<Stream>, task: KernelTask) -> Result<()> {
    let (loaded, wanted) =
        (session.process.contexts[task.context(session)?].card, session.process.streams[stream].card);
    if loaded != wanted {
        let name = session.process.functions[task.function].kernel.name();
        let reason = format!("the launch of {name} for card {} names a stream of card {}", loaded.0, wanted.0);
        return Err(session.fail_with_warning(Error::InvalidResourceHandle, reason));
    }
    let ticket = task::submit(session, stream, Task::Kernel(Box::new(task)))?;
    wait_if_blocking(session, ticket);
    Ok(())
}

/// Under `CUDA_LAUNCH_BLOCKING=1`, a launch returns when it has ended. One that was captured has no ticket.
pub fn wait_if_blocking(session: &mut Session, launch: Option<Ticket>) {
    if launch.is_some() && session.process.choices.launches_block {
        session.return_after(launch);
    }
}

/// Adds the state that is current at the launch: settings, limits and texture bindings.
pub fn instantiate(session: &mut Session, stream: Handle<Stream>, task: KernelTask) -> Result<Launch> {
    let KernelTask { call, function, mut parameters, sources, passed, .. } = task;
    let Function { kernel, module, .. } = session.process.functions.get(function)?;
    let (kernel, module) = (kernel.clone(), *module);
    parameters.resize(kernel.info().parameter_bytes as usize, 0);

    let code = session.process.modules[module].code.clone();
    session.context().has_printed |= code.image().services.iter().any(|service| service == "vprintf");
    if code.uses_heap() && session.context().limits.heap.is_empty() {
        let bytes = session.context().heap_bytes.max(1);
        let start = allocation::allocate(session, Kind::Heap, bytes, 0)?;
        session.context().limits.heap = start..start + bytes;
    }
    let textures = reference::snapshot(session, module);
    let (cache_preference, bank_width) = function::preferences(session, function);
    let Stream { priority, number, .. } = session.process.streams[stream];
    let card = session.card();
    let (memory, mut around) = allocation::memory(session);
    let (device_memory, mapped_memory) = (memory.device_range(&mut around, card), memory.mapped_on(card));
    Ok(Launch {
        kernel,
        grid: call.grid.into(),
        block: call.block.into(),
        parameters,
        arguments_passed: Some(passed),
        argument_sources: sources,
        dynamic_shared_bytes: call.shared_bytes as u32,
        space: session.caller.space,
        card,
        visible_cards: session.process.choices.devices.clone(),
        device_memory,
        mapped_memory,
        allocated_bytes: session.shared.config.gpu.memory.saturating_sub(session.shared.free_bytes[card.index()].get()),
        priority,
        cache_preference,
        bank_width,
        limits: session.context().limits.clone(),
        stream: number,
        profiled: session.process.profiling,
        parent: None,
        textures,
    })
}

impl KernelTask {
    /// The context that has its code.
    pub fn context(&self, session: &Session) -> Result<Handle<Context>> {
        Ok(session.process.modules[session.process.functions.get(self.function)?.module].context)
    }

    /// The call, with pointers to a copy of the arguments that the guest can read.
    pub fn show_to_guest(&self, session: &mut Session) -> Result<KernelCall> {
        let pointers = match self.shown.get() {
            Some(pointers) => pointers,
            None => self.copy_to_guest(session)?,
        };
        self.shown.set(Some(pointers));
        Ok(KernelCall { parameters: pointers, extra: Address(0), ..self.call })
    }

    fn copy_to_guest(&self, session: &mut Session) -> Result<Address> {
        let kernel = session.process.functions.get(self.function)?.kernel.clone();
        let (table, bytes) = (&kernel.info().parameters, MAX_PARAMETER_BYTES.max(self.parameters.len()) as u64);
        let room = bytes + table.len() as u64 * session.width().bytes();
        let Address(block) = session.map_buffer(room)?;
        session.bytes_mut(block, self.parameters.len() as u64)?.copy_from_slice(&self.parameters);
        let pointers: Vec<u64> = table.iter().map(|parameter| block + u64::from(parameter.offset)).collect();
        session.write_list(Address(block + bytes), &pointers).map(|()| Address(block + bytes))
    }
}

fn staged<'a>(session: &'a mut Session, function: FunctionId) -> Result<&'a mut Staged> {
    let handle = function::resolve(session, function)?;
    Ok(&mut session.process.functions[handle].staged)
}

pub fn stage_block(session: &mut Session, function: FunctionId, block: Shape) -> Result<()> {
    staged(session, function).map(|staged| staged.block = block)
}

pub fn stage_shared(session: &mut Session, function: FunctionId, bytes: u32) -> Result<()> {
    staged(session, function).map(|staged| staged.shared_bytes = bytes)
}

pub fn stage_argument(
    session: &mut Session,
    function: FunctionId,
    offset: u32,
    data: Address,
    bytes: u32,
) -> Result<()> {
    let place = offset as usize..offset as usize + bytes as usize;
    require(place.end <= MAX_PARAMETER_BYTES)?;
    let argument = session.bytes(data.0, bytes.into())?.to_vec();
    let parameters = &mut staged(session, function)?.parameters;
    parameters.resize(parameters.len().max(place.end), 0);
    parameters[place].copy_from_slice(&argument);
    Ok(())
}

pub fn launch_staged(session: &mut Session, function: FunctionId, grid: Shape, stream: Handle<Stream>) -> Result<()> {
    let stream = stream::resolve(session, stream)?;
    let Staged { block, shared_bytes, parameters } = staged(session, function)?.clone();
    let call = KernelCall { function, grid, block, shared_bytes: shared_bytes.into(), ..KernelCall::default() };
    let function = function::resolve(session, function)?;
    check(session, function, &call)?;
    let task =
        KernelTask { call, function, parameters, sources: Vec::new(), passed: session.now, shown: Rc::default() };
    submit(session, stream, task)
}
