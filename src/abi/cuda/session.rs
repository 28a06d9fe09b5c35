//! What a handler works with while it serves one call.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::calls::context::Context;
use super::error::{Error, Result, require};
use super::handles::Handle;
use super::memory::map_on_host;
use super::process::{Process, Thread};
use super::protocol::{Address, Api, DefaultStream, Field, Text};
use super::queue::Ticket;
use super::{Caller, Door, Shared};
use crate::clock::SimTime;
use crate::gpu::{CardId, Cards};
use crate::mem::{AccessLog, AddressSpace, BytesMut, Fault, Permissions, Width};
use crate::observe::{Evidence, Observers};

/// The longest name or path that a guest may pass. Templates make long names.
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// The most handles in a list that a guest passes.
const MAX_LIST_LENGTH: u64 = 1 << 24;

/// When a call returns.
#[derive(Default)]
pub struct Return {
    /// Not before these commands are done.
    pub after: Vec<Ticket>,
    /// Not before the host has been busy for this long.
    pub busy: SimTime,
    /// Whether it is one of the calls that print what kernels have written.
    pub flushes: bool,
    /// Whether it queries or waits for the device, and so returns a kernel's fault at once.
    pub sees_faults: bool,
    /// Whether it has an event of its own, and so is not logged as a call.
    pub is_unlogged: bool,
}

pub struct Session<'a> {
    pub shared: &'a mut Shared,
    pub process: &'a mut Process,
    pub space: &'a mut AddressSpace,
    pub gpu: &'a mut Cards,
    pub observers: &'a mut Observers,
    pub now: SimTime,
    pub caller: Caller,
    pub door: Door,
    pub locate: &'a dyn Fn(&Path) -> Option<PathBuf>,
    pub api: Api,
    pub default_stream: DefaultStream,
    /// The name of the API function, without suffixes. It is empty if the guest gave none.
    pub function: String,
    /// The thread's context, in calls that need one.
    pub current: Handle<Context>,
    /// When the call was first made, if this attempt follows an `Error::Restart`.
    pub first_tried: Option<SimTime>,
    pub returns: Return,
    /// Why the call failed, for the log.
    pub reason: Option<String>,
    pub accesses: AccessLog,
}

impl Session<'_> {
    pub fn width(&self) -> Width {
        self.space.width()
    }

    pub fn context(&mut self) -> &mut Context {
        &mut self.process.contexts[self.current]
    }

    /// The card of the current context.
    pub fn card(&self) -> CardId {
        self.process.contexts[self.current].card
    }

    pub fn thread(&mut self) -> &mut Thread {
        self.process.threads.entry(self.caller.thread).or_default()
    }

    /// Notes the reason for an error in the log.
    pub fn because(&mut self, error: Error, reason: impl ToString) -> Error {
        self.reason = Some(reason.to_string());
        error
    }

    /// Also warns the user of the reason, for an error whose code does not explain it.
    pub fn fail_with_warning(&mut self, error: Error, reason: String) -> Error {
        self.shared.warn_once(self.observers, reason.clone());
        self.because(error, reason)
    }

    /// For what a 32-bit program cannot have.
    pub fn require_unified_addressing(&mut self) -> Result<()> {
        match self.width() {
            Width::Bits64 => Ok(()),
            Width::Bits32 => {
                Err(self.fail_with_warning(Error::NotSupported, format!("{} needs a 64-bit program", self.function)))
            }
        }
    }

    /// Makes the call return only when these commands are done.
    pub fn return_after(&mut self, commands: impl IntoIterator<Item = Ticket>) {
        self.returns.after.extend(commands.into_iter().filter(|&ticket| self.shared.queue.is_pending(ticket)));
        (self.returns.flushes, self.returns.sees_faults) = (true, true);
    }

    /// Restarts the handler once these commands are done, if any is pending. It must have changed nothing so far.
    pub fn first_wait_for(&mut self, commands: impl IntoIterator<Item = Ticket>) -> Result<()> {
        if self.first_tried.is_none() {
            self.return_after(commands);
        }
        Error::Restart.unless(self.returns.after.is_empty())
    }

    /// Brings managed memory to the host until the CPU could make this access.
    pub fn make_accessible(&mut self, address: u64, bytes: u64, needed: Permissions) -> Result<()> {
        let (mut next, end) = (address, address.saturating_add(bytes));
        while let Err(fault) = self.space.check(next, end - next, needed) {
            self.recover(fault)?;
            next = fault.address;
        }
        Ok(())
    }

    fn recover(&mut self, fault: Fault) -> Result<()> {
        match self.process.memory.move_to_host(self.space, fault.address) {
            Some(_) => Ok(()),
            None => Err(self.because(Error::InvalidValue, fault)),
        }
    }

    pub fn bytes(&mut self, address: u64, bytes: u64) -> Result<Cow<'_, [u8]>> {
        self.make_accessible(address, bytes, Permissions::CPU_READ)?;
        self.accesses.read(self.space, address, bytes);
        Ok(self.space.bytes(address, bytes, Permissions::CPU_READ)?)
    }

    pub fn bytes_mut(&mut self, address: u64, bytes: u64) -> Result<BytesMut<'_>> {
        self.make_accessible(address, bytes, Permissions::CPU_WRITE)?;
        let (space, range) = (self.caller.space.number(), address..address.saturating_add(bytes));
        self.observers.emit_evidence(|| Evidence::DriverWrite { space, range });
        self.accesses.write(address, bytes);
        Ok(self.space.bytes_mut(address, bytes, Permissions::CPU_WRITE)?)
    }

    /// Maps fresh memory for something that the driver shows to the program.
    pub fn map_buffer(&mut self, bytes: u64) -> Result<Address> {
        map_on_host(self.space, bytes, Permissions::CPU_READ_WRITE).map(Address).ok_or(Error::MemoryAllocation)
    }

    pub fn read<T: Field>(&mut self, address: u64) -> Result<T> {
        let width = self.width();
        T::decode(&self.bytes(address, T::size(width))?, width)
    }

    pub fn write<T: Field>(&mut self, address: u64, value: T) -> Result<()> {
        let width = self.width();
        value.encode(&mut self.bytes_mut(address, T::size(width))?, width);
        Ok(())
    }

    pub fn read_list<T: Field>(&mut self, list: Address, count: u64) -> Result<Vec<T>> {
        require(count <= MAX_LIST_LENGTH)?;
        let (width, size) = (self.width(), T::size(self.width()));
        self.bytes(list.0, count * size)?.chunks(size as usize).map(|item| T::decode(item, width)).collect()
    }

    pub fn write_list<T: Field>(&mut self, list: Address, items: &[T]) -> Result<()> {
        let (width, size) = (self.width(), T::size(self.width()));
        let mut room = self.bytes_mut(list.0, items.len() as u64 * size)?;
        room.chunks_mut(size as usize).zip(items).for_each(|(bytes, item)| item.encode(bytes, width));
        Ok(())
    }

    /// The bytes of a string, which may be at most `limit` long.
    pub fn string(&mut self, text: Text, limit: u64) -> Result<Vec<u8>> {
        loop {
            match self.space.c_string(text.0, limit, Permissions::CPU_READ) {
                Ok(Some(bytes)) => {
                    self.accesses.read(self.space, text.0, bytes.len() as u64 + 1);
                    return Ok(bytes);
                }
                Ok(None) => return Err(self.because(Error::InvalidValue, format!("a string is over {limit} bytes"))),
                Err(fault) => self.recover(fault)?,
            }
        }
    }

    pub fn text(&mut self, text: Text) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string(text, MAX_TEXT_BYTES)?).into_owned())
    }

    /// Like `text`, but it changes nothing.
    pub fn peek_text(&self, text: Text) -> Option<String> {
        let bytes = self.space.c_string(text.0, MAX_TEXT_BYTES, Permissions::CPU_READ).ok()??;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Stores as much of `text` as fits in `capacity` bytes with its NUL.
    pub fn write_text(&mut self, to: Address, capacity: u64, text: &str) -> Result<()> {
        require(capacity > 0)?;
        let kept = &text.as_bytes()[..text.len().min(capacity as usize - 1)];
        self.bytes_mut(to.0, kept.len() as u64 + 1)?.copy_from_slice(&[kept, &[0]].concat());
        Ok(())
    }
}
