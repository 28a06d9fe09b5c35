//! A thread's call stack. Return addresses are on its warp's divergence stack; `.debug_frame` says where each function
//! has saved its caller's registers.
//!
//! That section is read here because NVIDIA's register numbers have 32 bits, and gimli's only 16.

use std::collections::BTreeMap;

use gimli::{EndianSlice, LittleEndian, Reader as _, constants as dw};

use super::addresses::FrameRecord;
use crate::gpu::kepler::exec::Program;
use crate::gpu::kepler::ir::Operation;
use crate::gpu::kepler::isa::Register;
use crate::gpu::kepler::state::{Pc, TokenKind, Warp, has_lane};
use crate::mem::LOCAL_WINDOW;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The units of code and of stack offsets in all of NVIDIA's entries.
const ALIGNMENT: u32 = 4;
/// The top byte of the number of a general register.
const GENERAL_REGISTER: u64 = 5;
const STACK_POINTER: u8 = Register::STACK_POINTER.0;

/// The instruction that a lane executes next, then the return address of each call that it is in, innermost first.
/// It is empty if the lane has exited.
pub fn places(program: &Program, warp: &Warp, lane: usize) -> Vec<Pc> {
    let mut tokens = warp.stack.tokens().iter().rev().filter(|token| has_lane(token.lanes, lane));
    let next = if has_lane(warp.active, lane) { Some(warp.pc) } else { tokens.next().map(|token| token.pc) };
    let mut places = Vec::from_iter(next);
    for token in tokens.filter(|token| token.kind == TokenKind::Return) {
        if places.last().is_some_and(|&inner| !is_about_to_call(program, inner, token.pc)) {
            places.push(token.pc);
        }
    }
    places
}

/// Whether `pc` lies between the PRET that has pushed `return_pc` and the jump that makes its call.
fn is_about_to_call(program: &Program, pc: Pc, return_pc: Pc) -> bool {
    let operation = |pc: &Pc| &program.statement(*pc).operation;
    let is_jump = |pc: &Pc| matches!(operation(pc), Operation::Branch { .. } | Operation::Call(_));
    let mut straight = (0..pc).rev().take_while(|pc| !is_jump(pc));
    straight.any(|pc| {
        matches!(operation(&pc), Operation::Push(TokenKind::Return, _)) && program.code.target(pc) == Some(return_pc)
    })
}

/// How to get back to the caller from one place in a function.
#[derive(Clone)]
struct Rules {
    /// The stack pointer was this register plus this offset as the function was entered.
    base: (u8, u32),
    /// Each saved register, and how far below that it is.
    saved: BTreeMap<u8, u32>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { base: (STACK_POINTER, 0), saved: BTreeMap::new() }
    }
}

/// The rules of a module, by the code address from which they hold.
#[derive(Default)]
pub struct FrameTable(BTreeMap<u32, Rules>);

impl FrameTable {
    /// Reads a relocated `.debug_frame`. Damage ends the table and is no error.
    pub fn parse(section: &[u8], pointer_bytes: u32) -> Self {
        let (mut table, mut section) = (Self::default(), Reader::new(section, LittleEndian));
        while table.add_entry(&mut section, pointer_bytes as u8).is_ok() {}
        table
    }

    fn add_entry(&mut self, section: &mut Reader, pointer_bytes: u8) -> gimli::Result<()> {
        let (length, format) = section.read_initial_length()?;
        let mut entry = section.split(length)?;
        let is_common = entry.split(format.word_size().into())?.iter().all(|&byte| byte == 0xff);
        if is_common {
            return Ok(());
        }
        let (mut address, mut rules) = (entry.read_address(pointer_bytes)? as u32, Rules::default());
        let end = address.saturating_add(entry.read_address(pointer_bytes)? as u32);
        // The linker leaves the entries of functions that it has dropped, at address 0.
        if address == 0 {
            return Ok(());
        }
        self.0.entry(end).or_default();
        let register = |entry: &mut Reader| {
            entry.read_uleb128().map(|number| (number >> 24 == GENERAL_REGISTER).then_some(number as u8))
        };
        while !entry.is_empty() {
            match dw::DwCfa(entry.read_u8()?) {
                dw::DW_CFA_nop => {}
                dw::DW_CFA_advance_loc4 => {
                    self.0.insert(address, rules.clone());
                    address = address.saturating_add(entry.read_u32()?.saturating_mul(ALIGNMENT));
                }
                dw::DW_CFA_def_cfa => {
                    rules.base = (register(&mut entry)?.unwrap_or(STACK_POINTER), entry.read_uleb128()? as u32);
                }
                dw::DW_CFA_def_cfa_register => rules.base.0 = register(&mut entry)?.unwrap_or(STACK_POINTER),
                dw::DW_CFA_def_cfa_offset => rules.base.1 = entry.read_uleb128()? as u32,
                dw::DW_CFA_offset_extended => {
                    let (saved, offset) = (register(&mut entry)?, entry.read_uleb128()? as u32);
                    rules.saved.extend(saved.map(|saved| (saved, offset.wrapping_mul(ALIGNMENT))));
                }
                dw::DW_CFA_restore_extended | dw::DW_CFA_same_value | dw::DW_CFA_undefined => {
                    register(&mut entry)?.and_then(|restored| rules.saved.remove(&restored));
                }
                _ => break,
            }
        }
        self.0.insert(address, rules);
        Ok(())
    }

    /// The record of each frame of a lane, given its code address, innermost first. Return addresses are left at 0.
    pub fn unwind(&self, warp: &mut Warp, lane: usize, addresses: impl Iterator<Item = u32>) -> Vec<FrameRecord> {
        let mut registers: [u32; 256] = std::array::from_fn(|number| warp.register(Register(number as u8))[lane]);
        let predicates = std::array::from_fn(|number| has_lane(warp.predicates[number], lane).into());
        let (generic, leaf) = (|local: u32| LOCAL_WINDOW.start + u64::from(local), Rules::default());
        let record = |address| {
            let Rules { base, saved } = self.0.range(..=address).next_back().map_or(&leaf, |(_, rules)| rules);
            let frame_base = registers[usize::from(base.0)].wrapping_add(base.1);
            let stack_pointer = generic(registers[usize::from(STACK_POINTER)]);
            let record = FrameRecord {
                registers,
                predicates,
                stack_pointer,
                frame_base: generic(frame_base),
                return_address: 0,
            };
            for (&register, &below) in saved {
                let address = frame_base.wrapping_sub(below) & !3;
                if let Some(offset) = warp.local.offset_of(address.into(), 4) {
                    registers[usize::from(register)] = warp.local.row(offset)[lane];
                }
            }
            registers[usize::from(STACK_POINTER)] = frame_base;
            record
        };
        addresses.map(record).collect()
    }
}
