//! Gives values registers while their code is emitted. When none is free, the value that is needed last gives way.
//!
//! A value that also lies at a home, such as a register's row, leaves its host register for nothing.

use iced_x86::{Code, Register};

use super::assembler::{Arg, Assembler, emit};
use super::form::{Class, Home, Instruction, Size, Unit, Value};
use super::graph::Graph;
use crate::gpu::kepler::jit::runtime::{SPILL_SLOTS, homes};
use crate::gpu::kepler::state::{each_lane, has_lane, ones};

/// RCX, RDX, RSI, RDI and R8 to R11: those that a call may change, but for RAX, which is left to single instructions.
const GENERAL_REGISTERS: u32 = 0x0fc6;
/// K0 cannot be a mask.
const MASK_REGISTERS: u32 = 0xfe;
const NEVER: u32 = u32::MAX;

/// The registers of one kind, as sets of their numbers.
#[derive(Clone, Copy, Default)]
struct Bank {
    all: u32,
    free: u32,
    /// Those that the current instruction uses.
    locked: u32,
    holders: [u32; 32],
    /// The position of each holder's next use.
    needed_at: [u32; 32],
}

#[derive(Clone, Copy)]
struct Location {
    class: Class,
    register: Option<u8>,
    home: Option<Home>,
    spill_slot: Option<u16>,
    /// An index into `Allocator::uses`.
    next_use: u32,
}

pub struct Allocator {
    pub assembler: Assembler,
    unit: Unit,
    banks: [Bank; 3],
    locations: Vec<Location>,
    /// For each use of a value, its instruction and the value's next use.
    uses: Vec<(u32, u32)>,
    free_slots: Vec<u16>,
    slots: u16,
}

impl Class {
    fn bank(self) -> usize {
        match self {
            Self::Word | Self::Long => 0,
            Self::Vector => 1,
            Self::Mask => 2,
        }
    }
}

impl Allocator {
    pub fn new(graph: &Graph, order: &[&Instruction], assembler: Assembler) -> Self {
        let location = |class, home| Location { class, register: None, home, spill_slot: None, next_use: NEVER };
        let mut locations: Vec<_> = graph.values.iter().map(|info| location(info.class, info.home)).collect();
        let mut uses = Vec::with_capacity(3 * order.len());
        for (position, instruction) in order.iter().enumerate().rev() {
            instruction.op.for_each_input(|input| {
                let later = std::mem::replace(&mut locations[input.index()].next_use, uses.len() as u32);
                uses.push((position as u32, later));
            });
        }
        let registers = [GENERAL_REGISTERS, graph.unit.choose(0xffff, u32::MAX), MASK_REGISTERS];
        let banks = registers.map(|all| Bank { all, free: all, ..Bank::default() });
        Self { assembler, unit: graph.unit, banks, locations, uses, free_slots: Vec::new(), slots: 0 }
    }

    /// Whether the frame has room for all that was spilled.
    pub fn fits(&self) -> bool {
        usize::from(self.slots) <= SPILL_SLOTS
    }

    pub fn class(&self, value: Value) -> Class {
        self.locations[value.index()].class
    }

    pub fn name(&self, class: Class, number: u8, size: Size) -> Register {
        let first = match (size, class) {
            (Size::Word, _) | (Size::Whole, Class::Word) => Register::EAX,
            (Size::Long, _) | (Size::Whole, Class::Long) => Register::RAX,
            (Size::Xmm, _) => Register::XMM0,
            (Size::Ymm, _) => Register::YMM0,
            (Size::Whole, Class::Vector) => self.unit.choose(Register::YMM0, Register::ZMM0),
            (Size::Whole, Class::Mask) => Register::K0,
        };
        first + u32::from(number)
    }

    /// The instructions that load and that store a value.
    fn moves(&self, class: Class) -> (Code, Code) {
        match class {
            Class::Word => (Code::Mov_r32_rm32, Code::Mov_rm32_r32),
            Class::Long => (Code::Mov_r64_rm64, Code::Mov_rm64_r64),
            Class::Vector => self.unit.choose(
                (Code::VEX_Vmovdqu_ymm_ymmm256, Code::VEX_Vmovdqu_ymmm256_ymm),
                (Code::EVEX_Vmovdqu32_zmm_k1z_zmmm512, Code::EVEX_Vmovdqu32_zmmm512_k1z_zmm),
            ),
            Class::Mask => (Code::VEX_Kmovd_kr_km32, Code::VEX_Kmovd_m32_kr),
        }
    }

    pub fn copy(&mut self, class: Class, number: u8, from: Arg) {
        emit!(self.assembler, self.moves(class).0, self.name(class, number, Size::Whole), from);
    }

    /// Keeps `value` in its register, if it has one, during the current instruction.
    pub fn lock(&mut self, value: Value) {
        let Location { class, register, .. } = self.locations[value.index()];
        register.inspect(|number| self.banks[class.bank()].locked |= 1 << number);
    }

    /// A register that is the current instruction's own.
    pub fn temporary(&mut self, class: Class) -> u8 {
        let Bank { all, free, locked, ref holders, ref needed_at } = self.banks[class.bank()];
        let number = each_lane(free & !locked).next().unwrap_or_else(|| {
            // Each register's number goes below its position, so that one maximum finds both.
            let ranks =
                (0..32).map(|number| (needed_at[number] << 5 | number as u32) & ones(has_lane(all & !locked, number)));
            ranks.fold(0, u32::max) as usize % 32
        });
        assert!(has_lane(all & !locked, number), "no instruction has so many operands");
        if free >> number & 1 == 0 {
            self.evict(Value(holders[number]));
        }
        self.banks[class.bank()].locked |= 1 << number;
        number as u8
    }

    /// Makes a register that the current instruction owns that of `value`.
    pub fn assign(&mut self, value: Value, number: u8) {
        self.locations[value.index()].register = Some(number);
        let bank = &mut self.banks[self.locations[value.index()].class.bank()];
        (bank.free, bank.holders[usize::from(number)]) = (bank.free & !(1 << number), value.0);
        self.note_next_use(value);
    }

    fn note_next_use(&mut self, value: Value) {
        let Location { class, register, next_use, .. } = self.locations[value.index()];
        if let Some((number, &(position, _))) = register.zip(self.uses.get(next_use as usize)) {
            self.banks[class.bank()].needed_at[usize::from(number)] = position;
        }
    }

    fn evict(&mut self, value: Value) {
        let Location { class, register: Some(number), home, .. } = self.locations[value.index()] else { return };
        if home.is_none() {
            let slot = self.free_slots.pop().unwrap_or(self.slots);
            self.slots = self.slots.max(slot + 1);
            emit!(
                self.assembler,
                self.moves(class).1,
                homes::spill(slot.into()),
                self.name(class, number, Size::Whole)
            );
            let location = &mut self.locations[value.index()];
            (location.home, location.spill_slot) = (Some(homes::spill(slot.into())), Some(slot));
        }
        self.locations[value.index()].register = None;
        self.banks[class.bank()].free |= 1 << number;
    }

    /// Empties all the registers, for a call.
    pub fn evict_all(&mut self) {
        for Bank { all, free, holders, .. } in self.banks {
            each_lane(all & !free).for_each(|number| self.evict(Value(holders[number])));
        }
    }

    pub fn in_register(&mut self, value: Value, size: Size) -> Register {
        let class = self.class(value);
        let number = self.locations[value.index()].register.unwrap_or_else(|| {
            let number = self.temporary(class);
            self.copy(class, number, self.where_is(value, Size::Whole));
            self.assign(value, number);
            number
        });
        self.name(class, number, size)
    }

    /// A value that is used again is loaded if there is room, and otherwise read where it lies.
    pub fn anywhere(&mut self, value: Value, size: Size) -> Arg {
        let Location { class, next_use, .. } = self.locations[value.index()];
        let (bank, is_used_again) = (&self.banks[class.bank()], self.uses[next_use as usize].1 != NEVER);
        let is_too_short = class == Class::Word && size == Size::Long;
        if is_too_short || is_used_again && (bank.free & !bank.locked).count_ones() > 2 {
            self.in_register(value, size);
        }
        self.where_is(value, size)
    }

    pub fn where_is(&self, value: Value, size: Size) -> Arg {
        match self.locations[value.index()] {
            Location { class, register: Some(number), .. } => self.name(class, number, size).into(),
            Location { home, .. } => home.expect("a value is set before it is used").into(),
        }
    }

    /// Notes one use of `value`.
    pub fn consume(&mut self, value: Value) {
        let next_use = &mut self.locations[value.index()].next_use;
        *next_use = self.uses[*next_use as usize].1;
        self.note_next_use(value);
    }

    fn is_dead(&self, value: Value) -> bool {
        self.locations[value.index()].next_use == NEVER
    }

    pub fn shares_bank(&self, value: Value, class: Class) -> bool {
        self.class(value).bank() == class.bank()
    }

    pub fn register_if_dead(&self, value: Value) -> Option<u8> {
        self.locations[value.index()].register.filter(|_| self.is_dead(value))
    }

    /// Frees the room of a value that has no further use.
    pub fn release_if_dead(&mut self, value: Value) {
        if self.is_dead(value) {
            let location = &mut self.locations[value.index()];
            self.free_slots.extend(location.spill_slot.take());
            location.register.take().inspect(|number| self.banks[location.class.bank()].free |= 1 << number);
        }
    }

    pub fn unlock_all(&mut self) {
        self.banks.iter_mut().for_each(|bank| bank.locked = 0);
    }

    /// To be called before `home` is written, where `old` was.
    pub fn vacate(&mut self, home: Home, old: Value) {
        if !self.is_dead(old) && self.locations[old.index()].home == Some(home) {
            self.in_register(old, Size::Whole);
            self.locations[old.index()].home = None;
        }
    }

    pub fn save(&mut self, home: Home, value: Value) {
        let register = self.in_register(value, Size::Whole);
        emit!(self.assembler, self.moves(self.class(value)).1, home, register);
        self.define(value, home);
    }

    /// Notes that `value` lies at `home`.
    pub fn define(&mut self, value: Value, home: Home) {
        self.locations[value.index()].home.get_or_insert(home);
    }
}
