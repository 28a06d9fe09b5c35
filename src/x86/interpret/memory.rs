//! Guest memory as instructions see it.

use super::Effect;
use crate::mem::{AddressSpace, Fault, Permissions};
use crate::observe::X86Access;
use crate::x86::ir::Size;

/// Wraps addresses at the guest's width, and notes accesses for a trace.
pub struct Memory<'a> {
    space: &'a mut AddressSpace,
    address_mask: u64,
    log: Option<&'a mut Vec<X86Access>>,
}

impl<'a> Memory<'a> {
    #[inline]
    pub fn new(space: &'a mut AddressSpace, log: Option<&'a mut Vec<X86Access>>) -> Self {
        Self { address_mask: Size::of_pointer(space.width()).mask(), space, log }
    }

    #[inline]
    pub fn read(&mut self, address: u64, len: u64) -> Result<&[u8], Fault> {
        let address = address & self.address_mask;
        let bytes = self.space.bytes(address, len, Permissions::CPU_READ)?;
        if let Some(log) = &mut self.log {
            note(log, address, bytes, false);
        }
        Ok(bytes)
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.write_with(address, bytes.len() as u64, |target| target.copy_from_slice(bytes))
    }

    /// Lets `fill` write `len` bytes, once they are known to be writable.
    #[inline]
    pub fn write_with(&mut self, address: u64, len: u64, fill: impl FnOnce(&mut [u8])) -> Result<(), Fault> {
        let address = address & self.address_mask;
        let bytes = self.space.bytes_mut(address, len, Permissions::CPU_WRITE)?;
        fill(bytes);
        if let Some(log) = &mut self.log {
            note(log, address, bytes, true);
        }
        Ok(())
    }

    /// Copies between ranges that may overlap, as `memmove` does.
    #[inline]
    pub fn copy(&mut self, to: u64, from: u64, len: u64) -> Result<(), Fault> {
        if self.log.is_some() {
            let bytes = self.read(from, len)?.to_vec();
            return self.write(to, &bytes);
        }
        let mask = self.address_mask;
        self.space.copy((to & mask, Permissions::CPU_WRITE), (from & mask, Permissions::CPU_READ), len)
    }

    #[inline(always)]
    pub fn load(&mut self, address: u64, size: Size) -> Result<u64, Fault> {
        use bytemuck::pod_read_unaligned as read;
        Ok(match size {
            Size::Byte => read::<u8>(self.read(address, 1)?).into(),
            Size::Word => read::<u16>(self.read(address, 2)?).into(),
            Size::Dword => read::<u32>(self.read(address, 4)?).into(),
            Size::Qword => read(self.read(address, 8)?),
        })
    }

    #[inline(always)]
    pub fn store(&mut self, address: u64, size: Size, value: u64) -> Result<(), Fault> {
        match size {
            Size::Byte => self.write(address, &[value as u8]),
            Size::Word => self.write(address, &(value as u16).to_le_bytes()),
            Size::Dword => self.write(address, &(value as u32).to_le_bytes()),
            Size::Qword => self.write(address, &value.to_le_bytes()),
        }
    }

    #[inline]
    pub(super) fn effect(&self) -> Effect {
        if self.space.has_stale_code() { Effect::OverwroteCode } else { Effect::Plain }
    }
}

#[cold]
fn note(log: &mut Vec<X86Access>, address: u64, bytes: &[u8], write: bool) {
    log.push(X86Access { address, bytes: bytes.len() as u32, write, value: little_endian(bytes) });
}

/// The first sixteen bytes as a number.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u128 {
    match bytes.first_chunk() {
        Some(&chunk) => u128::from_le_bytes(chunk),
        None => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)),
    }
}
