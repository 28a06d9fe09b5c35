//! Stream memory operations: a stream writes a word, or waits until one has some value. Kepler's words have 32 bits.

use std::cell::Cell;
use std::rc::Rc;

use super::prelude::*;
use super::stream::{self, Stream};
use super::task::{self, Task};
use super::{copy, pointer};
use crate::abi::cuda::command::{Command, Comparison, Watch};
use crate::abi::cuda::memory::Kind;
use crate::abi::cuda::protocol::{Field, Fill, MemoryOperation, MemoryOperations, OperationKind, Place};
use crate::abi::cuda::transfer::Transfer;

const MAX_OPERATIONS: u32 = 256;
/// `CU_STREAM_WAIT_VALUE_NOR` and `CU_STREAM_WAIT_VALUE_FLUSH`.
const NOR: u32 = 3;
const FLUSH: u32 = 1 << 30;
/// `CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER`. Here a write never passes earlier ones.
const NO_BARRIER: u32 = 1;

#[derive(Clone)]
enum Step {
    Write(Transfer),
    Wait(Watch),
}

/// Operations that have been checked.
#[derive(Clone)]
pub struct Batch {
    call: MemoryOperations,
    operations: Vec<MemoryOperation>,
    steps: Vec<Step>,
    /// The guest memory that holds a copy of the operations for the program to read.
    shown: Rc<Cell<Option<Address>>>,
}

impl Batch {
    pub fn read(session: &mut Session, call: MemoryOperations) -> Result<Self> {
        session.require_unified_addressing()?;
        require(call.count <= MAX_OPERATIONS && call.flags == 0)?;
        let operations = session.read_list(call.operations, call.count.into())?;
        let steps: Result<Vec<_>> = operations.iter().filter_map(|&it| step_of(session, it).transpose()).collect();
        Ok(Self { call, operations, steps: steps?, shown: Rc::default() })
    }

    pub fn into_commands(self) -> impl Iterator<Item = Command> {
        self.steps.into_iter().map(|step| match step {
            Step::Write(transfer) => Command::WriteValue(Box::new(transfer)),
            Step::Wait(watch) => Command::WaitForValue(watch),
        })
    }

    /// The call, with a pointer to a copy of the operations that the guest can read.
    pub fn show_to_guest(&self, session: &mut Session) -> Result<MemoryOperations> {
        let bytes = u64::from(MAX_OPERATIONS) * MemoryOperation::size(session.width());
        let operations = self.shown.get().map_or_else(|| session.map_buffer(bytes), Ok)?;
        self.shown.set(Some(operations));
        session.write_list(operations, &self.operations).map(|()| MemoryOperations { operations, ..self.call })
    }
}

/// A barrier has no step, since a stream's commands keep their order anyway.
fn step_of(
    session: &mut Session,
    MemoryOperation { kind, address, value, flags, .. }: MemoryOperation,
) -> Result<Option<Step>> {
    let mut lacks =
        |what: &str| session.fail_with_warning(Error::NotSupported, format!("Kepler's streams cannot {what}"));
    let comparison = match (kind, flags) {
        (OperationKind::Barrier, _) => return Ok(None),
        (OperationKind::Wait64 | OperationKind::Write64, _) => return Err(lacks("write or wait for 64-bit values")),
        (OperationKind::Flush, _) | (OperationKind::Wait32, FLUSH..) => return Err(lacks("flush remote writes")),
        (OperationKind::Wait32, NOR) => return Err(lacks("wait for a NOR")),
        (OperationKind::Wait32, 0) => Some(Comparison::AtLeast),
        (OperationKind::Wait32, 1) => Some(Comparison::Equal),
        (OperationKind::Wait32, 2) => Some(Comparison::AnyBit),
        (OperationKind::Write32, 0 | NO_BARRIER) => None,
        _ => return Err(Error::InvalidValue),
    };
    let block = pointer::block_at(session, address.0).filter(|block| block.kind != Kind::Managed);
    require(block.is_some() && address.0.is_multiple_of(4))?;
    if let Some(comparison) = comparison {
        return Ok(Some(Step::Wait(Watch { address: address.0, comparison, value })));
    }
    let fill =
        Fill { to: Place { address, ..Place::default() }, value, element_bytes: 4, width: 1, height: 1, depth: 1 };
    Ok(copy::resolve_fill(session, &fill)?.map(Step::Write))
}

pub fn enqueue(session: &mut Session, stream: Handle<Stream>, call: MemoryOperations) -> Result<()> {
    let stream = stream::resolve(session, stream)?;
    let context = session.process.streams[stream].context;
    let batch = Batch::read(session, MemoryOperations { context, ..call })?;
    task::submit(session, stream, Task::MemoryOperations(Box::new(batch))).map(drop)
}
