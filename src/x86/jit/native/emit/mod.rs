//! Turns a region into machine code, in one pass.

mod checks;
mod control;
mod copy;
mod estimates;
mod flags;
mod guarded;
mod operands;
mod record;
mod vectors;

use iced_x86::{InstructionInfoFactory, MemoryOperand, Register};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::assembler::{Assembler, Label, MachineCode, Position, Section, Transfer, put};
use super::frame::Frame;
use super::loops::{self, Convention};
use super::pointers::Pointers;
use super::registers::{B, Homes, low32};
use super::steps::{self, Form, Step};
use crate::mem::AddressSpace;
use crate::x86::flags::Flags;
use crate::x86::ir::Slot;
use crate::x86::jit::Faults;
use crate::x86::jit::limits::{Layout, Paging};
use crate::x86::jit::region::Region;
use crate::x86::record::Unfinished;
pub use checks::FixedPage;
use checks::{Checked, Upcoming};
pub use control::{MAX_UNCHECKED, door};
use flags::HostFlags;

/// A way from compiled code back to Rust.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WayOut {
    pub rip: u64,
    /// The instructions that have been paid for, and have not run.
    pub refund: u8,
    pub unfinished: Unfinished,
    pub homes: Homes,
    pub reason: Reason,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Reason {
    /// There was no code for `rip`.
    Unlinked,
    BudgetSpent,
    /// The interpreter must take the instruction.
    HandedBack,
    /// The same, because a check of memory failed. It began `offset` bytes from the address in a guest register, or
    /// else in scratch register `A`.
    Refused {
        base: Option<Slot>,
        offset: i16,
    },
}

/// A jump or a call to a guest address outside the region. It leads back to Rust until that address has code.
#[derive(Serialize, Deserialize)]
pub struct Outgoing {
    pub target: u64,
    pub is_call: bool,
    pub end: Position,
    pub unlinked: Position,
}

/// What there is to know about the code of a region.
#[derive(Default, Serialize, Deserialize)]
pub struct Emitted {
    /// Where to jump for each guest address, and where to call if there is such a place.
    pub entries: Vec<(u64, Position, Option<Position>)>,
    pub outgoing: Vec<Outgoing>,
    /// Each with the end of the constant that is to hold its number.
    pub ways_out: Vec<(WayOut, Position)>,
    pub fixed_pages: Vec<FixedPage>,
    /// The end of each constant that holds an offset in a fixed page, and that page's position. Its host address is
    /// yet to be added.
    pub host_addresses: Vec<(Position, u16)>,
    pub uses_x87: bool,
    pub guesses: bool,
    pub may_trap: bool,
}

/// The two instructions of a way out. They are a third of all code, so they are encoded only once.
struct Leaving {
    set_number: Vec<u8>,
    jump: Vec<u8>,
}

impl Leaving {
    fn new() -> Self {
        let mut code = Assembler::new();
        put!(code, Mov_r32_imm32, low32(B), 0_u32);
        code.section = Section::Warm;
        put!(code, Jmp_rm64, field!(exit));
        let [set_number, jump, _] = code.sections();
        Self { set_number: set_number.clone(), jump: jump.clone() }
    }
}

/// What lasts from one region to the next.
pub struct Compiler {
    code: Assembler,
    /// Whether the code writes a record.
    pub records: bool,
    leaving: Leaving,
    factory: InstructionInfoFactory,
    layout: Layout,
}

impl Compiler {
    pub fn new(layout: Layout, records: bool) -> Self {
        let (leaving, factory) = (Leaving::new(), InstructionInfoFactory::new());
        Self { code: Assembler::new(), records, leaving, factory, layout }
    }

    /// If the code `may_guess`, it checks more bytes than it is sure to access.
    pub fn region(&mut self, region: &Region, space: &mut AddressSpace, may_guess: bool) -> (MachineCode<'_>, Emitted) {
        let Self { code, records, leaving, factory, layout } = self;
        let mut decoded = Vec::with_capacity(region.nodes.iter().map(|node| node.instructions()).sum());
        region.nodes.iter().flat_map(|node| node.blocks()).for_each(|block| decoded.extend(block.decode()));
        let mut all_steps = Vec::with_capacity(decoded.len());
        for node in &region.nodes {
            let decoded = &decoded[all_steps.len()..];
            steps::describe(&mut all_steps, node, decoded, &region.lookahead, layout.pointer, factory);
        }
        let mut rest = &all_steps[..];
        let steps: Vec<_> = region.nodes.iter().filter_map(|node| rest.split_off(..node.instructions())).collect();
        let conventions = loops::conventions(region, &steps, may_guess && layout.paging != Paging::Translated);
        code.clear();
        let mut emitter = Emitter {
            labels: region.nodes.iter().map(|_| code.label()).collect(),
            inherited: vec![None; steps.len()],
            state: State::new(Homes::USUAL),
            place: Place::between_blocks(0, 0, Flags::empty()),
            upcoming: Vec::new(),
            stack_lag: 0,
            dispatch: None,
            position: 0,
            emitted: Emitted {
                ways_out: Vec::with_capacity(decoded.len()),
                guesses: may_guess,
                may_trap: region.lookahead.faults == Faults::Trapping,
                ..Emitted::default()
            },
            conventions: &conventions,
            layout: *layout,
            records: *records,
            code,
            leaving,
            factory,
            region,
            space,
        };
        steps.iter().enumerate().for_each(|(position, steps)| emitter.node(position, steps));
        let Emitter { emitted, .. } = emitter;
        (self.code.finish(), emitted)
    }
}

/// What is known at a place in the code.
#[derive(Clone)]
struct State {
    homes: Homes,
    /// `None` if the flags are only in the frame, or nobody needs them.
    flags: Option<HostFlags>,
    pointers: Pointers,
    checked: SmallVec<[Checked; 6]>,
    /// The instructions that have been paid for since the budget was last checked.
    unchecked: usize,
    /// Whether the host is sure to have the guest's x87 state.
    has_x87: bool,
}

impl State {
    fn new(homes: Homes) -> Self {
        Self { homes, flags: None, pointers: Pointers::new(), checked: SmallVec::new(), unchecked: 0, has_x87: false }
    }
}

/// Where the guest goes on if the code leaves here.
#[derive(Clone, Copy)]
struct Place {
    rip: u64,
    refund: u8,
    /// The flags that it may read.
    live: Flags,
    unfinished: Unfinished,
}

impl Place {
    fn between_blocks(rip: u64, refund: u8, live: Flags) -> Self {
        Self { rip, refund, live, unfinished: Unfinished::default() }
    }
}

struct Emitter<'a> {
    code: &'a mut Assembler,
    leaving: &'a Leaving,
    factory: &'a mut InstructionInfoFactory,
    space: &'a mut AddressSpace,
    region: &'a Region<'a>,
    layout: Layout,
    records: bool,
    conventions: &'a [Convention],
    /// The start of each node, and unless it is an entry, the state that its one predecessor leaves.
    labels: Vec<Label>,
    inherited: Vec<Option<State>>,
    /// The node that is being emitted.
    position: usize,
    state: State,
    place: Place,
    /// The accesses of the node that have not been emitted yet, the last one first.
    upcoming: Vec<Upcoming>,
    /// How far the guest's `rsp` has moved without the register that holds it.
    stack_lag: i64,
    /// Code that jumps to the guest address in `A`, once something has needed it.
    dispatch: Option<Position>,
    emitted: Emitted,
}

impl Emitter<'_> {
    /// Emits instructions that have been paid for, and tells whether control goes on behind the last.
    fn steps(&mut self, steps: &[Step]) -> bool {
        self.look_ahead(steps);
        for (index, step) in steps.iter().enumerate() {
            let rest = &steps[index + 1..];
            let (rip, refund) = (step.instruction.ip(), 1 + rest.len() as u8);
            self.place = Place { rip, refund, live: step.live_before, ..self.place };
            let is_recorded = !self.records || self.record(steps, index);
            self.check_before_flags_are_set(step, rest);
            if step.form != Form::Interpreted && step.uses_x87() {
                self.load_x87();
            }
            if is_recorded && self.step(step) {
                self.state.pointers.follow(step.ops, self.layout.pointer);
                self.upcoming.truncate(self.upcoming.len() - step.accesses().count());
                self.settle_stack(rest.first());
                continue;
            }
            self.spill_flags();
            self.leave(Reason::HandedBack);
            if rest.is_empty() || self.records {
                return false;
            }
            self.resume(rest);
            self.look_ahead(rest);
        }
        true
    }

    /// Emits one instruction, or tells that the interpreter must take it.
    fn step(&mut self, step: &Step) -> bool {
        if step.form == Form::Copy && self.region.lookahead.may_trap(step.ops) {
            // A conversion with an MMX register may or may not have changed the x87 state when it traps.
            if step.uses_x87() {
                return false;
            }
            self.expect_trap();
        }
        match step.form {
            Form::Copy | Form::Prefetch => return self.copy(step, *step.instruction),
            Form::Lea => return self.lea(step),
            Form::Nothing => {}
            Form::Push => self.push(step),
            Form::Pop | Form::Leave => self.pop(step),
            Form::Call => self.prepare_call(step),
            Form::Return => self.prepare_return(step),
            Form::Jump | Form::BranchOnCounter => self.prepare_jump(step),
            Form::Divide => self.divide(step),
            Form::LoadControl => return self.load_control(step),
            Form::Remainder => return self.remainder(step),
            Form::String => return self.string(step),
            Form::ClearDirection => self.clear_direction(),
            Form::Estimate => return self.estimate(step),
            Form::Gather => return self.gather(step),
            Form::DotProduct => return self.dot_product(step),
            Form::Interpreted => return false,
        }
        true
    }

    /// Emits code in another section, with a copy of the state, and returns its start.
    fn aside(&mut self, section: Section, emit: impl FnOnce(&mut Self)) -> Position {
        let (state, place) = (self.state.clone(), self.place);
        let start = self.in_section(section, emit);
        (self.state, self.place) = (state, place);
        start
    }

    /// The same for code that leaves the state alone.
    fn in_section(&mut self, section: Section, emit: impl FnOnce(&mut Self)) -> Position {
        let before = std::mem::replace(&mut self.code.section, section);
        let start = self.code.here();
        emit(self);
        self.code.section = before;
        start
    }

    /// Returns to Rust. The flags must be in the frame.
    fn leave(&mut self, reason: Reason) {
        self.code.bytes(&self.leaving.set_number);
        self.add_way_out(reason);
        self.code.bytes(&self.leaving.jump);
    }

    /// Its number will go into the constant that ends here.
    fn add_way_out(&mut self, reason: Reason) {
        let Place { rip, refund, unfinished, .. } = self.place;
        let way_out = WayOut { rip, refund, unfinished, homes: self.state.homes, reason };
        self.emitted.ways_out.push((way_out, self.code.here()));
    }

    fn way_out(&mut self, reason: Reason) -> Position {
        self.in_section(Section::Cold, |this| this.leave(reason))
    }

    fn hand_back_if(&mut self, condition: iced_x86::ConditionCode) {
        let way_out = self.way_out(Reason::HandedBack);
        self.code.go(Transfer::If(condition), way_out);
    }
}

/// A field of the frame, as an operand.
macro_rules! field {
    ($($name:ident).+) => {
        crate::x86::jit::native::emit::in_frame(std::mem::offset_of!(crate::x86::jit::native::frame::Frame, $($name).+))
    };
}
use field;

fn in_frame(offset: usize) -> MemoryOperand {
    sum(Register::RSP, offset as i64)
}

/// The entry of a table behind the frame that `B` chooses.
fn in_table(offset: usize, scale: u32) -> MemoryOperand {
    MemoryOperand { index: B, scale, ..in_frame(offset) }
}

fn slot_in_frame(slot: Slot) -> MemoryOperand {
    in_frame(std::mem::offset_of!(Frame, cpu.slots) + slot.index() * size_of::<u64>())
}

fn sum(base: Register, offset: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(base, offset, u32::from(offset != 0))
}
