//! The machine code of each action.

use iced_x86::Code::*;
use iced_x86::Register::{self, AL, AX, EAX, ECX, EDX, ESI, RAX, RBX, RDI};
use smallvec::SmallVec;

use super::allocate::Allocator;
use super::assembler::{Arg, Assembler, Label, emit, instruction};
use super::form::{Action, Address, Class, Escape, Instruction, LaneCopy, Op, Operand, Size, Unit, Value};
use super::graph::Graph;
use super::schedule::schedule;
use crate::gpu::kepler::jit::runtime::{Routine, WindowSlot, homes, token_code};
use crate::gpu::kepler::jit::version::VersionId;
use crate::gpu::kepler::state::WARP_SIZE;
use crate::host_cache::HOST_LINE;

/// The lanes of a whole warp that one turn of a loop copies.
const LANES_UNROLLED: usize = 4;

pub struct MachineCode {
    bytes: Vec<u8>,
    entry: usize,
}

impl MachineCode {
    /// Its constants and then its instructions.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The offset of its first instruction.
    pub fn entry(&self) -> usize {
        self.entry
    }
}

/// Code that seldom runs, and so comes last.
enum ColdCode {
    Escape(Escape),
    /// Asks for a window that holds `bytes` from `first` on, and tries again.
    Refill {
        slot: WindowSlot,
        first: Arg,
        bytes: i32,
        retry: Label,
        escape: Escape,
    },
}

struct Emitter {
    unit: Unit,
    registers: Allocator,
    /// Of each exit that something jumps to.
    exits: Vec<Option<Label>>,
    cold: Vec<(Label, ColdCode)>,
}

/// The code of the version `id`, unless it needs more room than a frame has.
pub fn emit(graph: &Graph, id: VersionId) -> Option<MachineCode> {
    let mut constants = bytemuck::cast_slice(&graph.pool).to_vec();
    // Each piece of code has pages of its own. This keeps their starts out of one set of the host's cache.
    constants.resize(constants.len().next_multiple_of(HOST_LINE) + id.index() * 5 % 16 * HOST_LINE, 0);
    let (entry, order, mut assembler) = (constants.len(), schedule(graph), Assembler::after(constants));
    let (own, exits) = ((id, assembler.here()), vec![None; graph.exits.len()]);
    let mut emitter =
        Emitter { unit: graph.unit, registers: Allocator::new(graph, &order, assembler), exits, cold: Vec::new() };
    for instruction in order {
        match instruction.action {
            Action::Escape(Escape { exit, guard: None }) => graph.exits[exit as usize].emit(emitter.code(), own),
            _ => emitter.instruction(instruction),
        }
    }
    for (label, cold) in std::mem::take(&mut emitter.cold) {
        emitter.code().bind(label);
        emitter.cold_code(cold);
    }
    for (exit, label) in graph.exits.iter().zip(std::mem::take(&mut emitter.exits)) {
        if let Some(label) = label {
            emitter.code().bind(label);
            exit.emit(emitter.code(), own);
        }
    }
    emitter.registers.fits().then(|| MachineCode { bytes: emitter.registers.assembler.finish(), entry })
}

impl Emitter {
    fn code(&mut self) -> &mut Assembler {
        &mut self.registers.assembler
    }

    fn instruction(&mut self, &Instruction { action, ref op, result, .. }: &Instruction) {
        op.for_each_input(|input| self.registers.lock(input));
        let args = self.operands(op);
        let mask = op.mask.map(|mask| self.registers.in_register(mask, Size::Whole));
        if let Action::Save { home, old: Some(old) } = action {
            self.registers.vacate(home, old);
        }
        // All the inputs keep their room until here, so what is taken now overlaps none of them.
        let own = match action {
            Action::Gather => [Class::Vector, self.unit.choose(Class::Vector, Class::Mask)].as_slice().into(),
            Action::CopyLanes(_) => [Class::Word, Class::Word, Class::Vector].as_slice().into(),
            Action::PrefetchIndexed(_) => [Class::Word].as_slice().into(),
            _ => SmallVec::<[Class; 3]>::new(),
        };
        let own: SmallVec<[u8; 3]> = own.into_iter().map(|class| self.registers.temporary(class)).collect();
        let number = match (action, result) {
            (Action::Define(_), _) | (_, None) => 0,
            (Action::Gather, _) => own[0],
            (_, Some(result)) => self.result_register(op, result, &args),
        };
        let to = result.map(|result| self.registers.name(self.registers.class(result), number, op.size));

        match (action, to) {
            (Action::Compute | Action::Load | Action::Store | Action::Prefetch, _) => {
                let inputs = args[usize::from(op.is_tied)..].iter().copied();
                let mut host = instruction(op.code, &to.map(Arg::from).into_iter().chain(inputs).collect::<Args>());
                host.set_op_mask(mask.unwrap_or(Register::None));
                host.set_zeroing_masking(action == Action::Load && mask.is_some());
                host.set_rounding_control(op.rounding);
                self.code().encode(&host);
            }
            (Action::Choose(condition), Some(to)) => {
                emit!(self.code(), op.code, args[1], args[2]);
                emit!(self.code(), condition.move_if, to, args[3]);
            }
            (Action::Broadcast, Some(to)) => self.broadcast(to, args[0]),
            (Action::Gather, Some(to)) => self.gather(to, args[0], args[1], own[1]),
            (Action::CopyLanes(copy), _) => self.copy_lanes(copy, &args, &own),
            (Action::PrefetchIndexed(scale), _) => self.prefetch_indexed(scale, &args, EAX + u32::from(own[0])),
            (Action::Translate { slot, lowest, end, escape }, Some(to)) => {
                self.translate(to, args[0], slot, lowest..end, escape);
            }
            (Action::Save { home, .. }, _) => op.for_each_input(|value| self.registers.save(home, value)),
            (Action::Define(home), _) => result.into_iter().for_each(|value| self.registers.define(value, home)),
            (Action::Call(pc, escape), _) => {
                self.registers.evict_all();
                emit!(self.code(), VEX_Vzeroupper);
                emit!(self.code(), Mov_r64_rm64, RDI, RBX);
                emit!(self.code(), Mov_r32_imm32, ESI, Arg::Immediate(pc as u32));
                emit!(self.code(), Call_rm64, homes::EXECUTE);
                emit!(self.code(), Test_rm8_r8, AL, AL);
                self.escape(Jne_rel32_64, escape);
            }
            (Action::Park(kind), _) => {
                self.registers.evict_all();
                emit!(self.code(), Mov_r32_imm32, ECX, Arg::Immediate(token_code(kind)));
                emit!(self.code(), Call_rm64, homes::routine(Routine::Park));
            }
            (Action::EscapeIf(condition, escape), _) => {
                emit!(self.code(), op.code, args[0], args[1]);
                self.escape(condition.jump, escape);
            }
            (Action::Escape(escape), _) => self.cold_code(ColdCode::Escape(escape)),
            (Action::Choose(_) | Action::Broadcast | Action::Gather | Action::Translate { .. }, None) => {
                unreachable!("{action:?} has a result")
            }
        }

        if result.is_none() || action == Action::Gather {
            self.consume(op);
        }
        if let Some(result) = result.filter(|_| !matches!(action, Action::Define(_))) {
            self.registers.assign(result, number);
            self.registers.release_if_dead(result);
        }
        self.registers.unlock_all();
    }

    fn operands(&mut self, op: &Op) -> Args {
        let mut args = Args::new();
        for (n, &operand) in op.operands.iter().enumerate() {
            args.push(match operand {
                Operand::Absent => break,
                Operand::Any(value, size) if n == 0 && op.is_tied => self.registers.where_is(value, size),
                Operand::Register(value, size) => self.registers.in_register(value, size).into(),
                Operand::Any(value, size) => self.registers.anywhere(value, size),
                Operand::Memory(Address { base, index, offset }) => {
                    let base = base.map_or_else(|fixed| fixed, |base| self.address_register(base));
                    let (index, scale) = index.map_or((Register::None, 1), |it| (self.address_register(it.0), it.1));
                    Arg::Memory { base, index, scale, offset }
                }
                Operand::Byte(byte) => Arg::Byte(byte),
                Operand::Immediate(word) => Arg::Immediate(word),
            });
        }
        args
    }

    fn address_register(&mut self, value: Value) -> Register {
        let size = if self.registers.class(value) == Class::Vector { Size::Whole } else { Size::Long };
        self.registers.in_register(value, size)
    }

    /// Notes the uses of the inputs, and frees the room of those that have no more.
    fn consume(&mut self, op: &Op) {
        op.for_each_input(|input| self.registers.consume(input));
        op.for_each_input(|input| self.registers.release_if_dead(input));
    }

    /// Chooses the register of a result, and consumes the inputs.
    fn result_register(&mut self, op: &Op, result: Value, args: &[Arg]) -> u8 {
        let class = self.registers.class(result);
        op.for_each_input(|input| self.registers.consume(input));
        let tied = match op.operands[0] {
            Operand::Register(value, _) | Operand::Any(value, _) if op.is_tied => Some(value),
            _ => None,
        };
        // A value that is evicted now must not take the spill slot of an input, so those are released afterwards.
        let mut inherited = None;
        op.for_each_input(|input| {
            let fits = tied.map_or(self.registers.shares_bank(input, class), |tied| tied == input);
            if fits && inherited.is_none() {
                inherited = self.registers.register_if_dead(input);
            }
        });
        let number = inherited.unwrap_or_else(|| self.registers.temporary(class));
        if tied.is_some() && inherited.is_none() {
            self.registers.copy(class, number, args[0]);
        }
        op.for_each_input(|input| self.registers.release_if_dead(input));
        number
    }

    fn broadcast(&mut self, to: Register, from: Arg) {
        match (self.unit, from) {
            (Unit::Avx512, Arg::Register(_)) => emit!(self.code(), EVEX_Vpbroadcastd_zmm_k1z_r32, to, from),
            (Unit::Avx512, _) => emit!(self.code(), EVEX_Vpbroadcastd_zmm_k1z_xmmm32, to, from),
            (Unit::Avx2, Arg::Register(_)) => {
                let low = Register::XMM0 + to.number() as u32;
                emit!(self.code(), VEX_Vmovd_xmm_rm32, low, from);
                emit!(self.code(), VEX_Vpbroadcastd_ymm_xmmm32, to, low);
            }
            (Unit::Avx2, _) => emit!(self.code(), VEX_Vpbroadcastd_ymm_xmmm32, to, from),
        }
    }

    /// A gather clears its mask, and waits for the old value of its result unless that is zeroed first.
    fn gather(&mut self, to: Register, from: Arg, mask: Arg, mask_copy: u8) {
        let class = self.unit.choose(Class::Vector, Class::Mask);
        self.registers.copy(class, mask_copy, mask);
        let mask = self.registers.name(class, mask_copy, Size::Whole);
        if self.unit == Unit::Avx2 {
            emit!(self.code(), VEX_Vpxor_ymm_ymm_ymmm256, to, to, to);
            emit!(self.code(), VEX_Vpgatherdd_ymm_vm32y_ymm, to, from, mask);
        } else {
            emit!(self.code(), EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32, to, to, to);
            let mut host = instruction(EVEX_Vpgatherdd_zmm_k1_vm32z, &[to.into(), from]);
            host.set_op_mask(mask);
            self.code().encode(&host);
        }
    }

    /// Lanes go from the lowest up, so the highest of those that store to one address wins. There is at least one.
    fn copy_lanes(&mut self, LaneCopy { bytes, stores, is_whole, prefetch }: LaneCopy, args: &[Arg], own: &[u8]) {
        let Arg::Memory { base, offset, .. } = args[0] else { unreachable!("its first operand is an address") };
        let [lanes, lane_offset] = [own[0], own[1]].map(|number| EAX + u32::from(number));
        let (load, loaded, store, stored) = match bytes {
            1 => (Movzx_r32_rm8, EAX, Mov_rm8_r8, AL),
            2 => (Movzx_r32_rm16, EAX, Mov_rm16_r16, AX),
            4 => (Mov_r32_rm32, EAX, Mov_rm32_r32, EAX),
            8 => (Mov_r64_rm64, RAX, Mov_rm64_r64, RAX),
            _ => {
                let vector = Register::XMM0 + u32::from(own[2]);
                let avx512 = (EVEX_Vmovdqu32_xmm_k1z_xmmm128, vector, EVEX_Vmovdqu32_xmmm128_k1z_xmm, vector);
                self.unit.choose((VEX_Vmovdqu_xmm_xmmm128, vector, VEX_Vmovdqu_xmmm128_xmm, vector), avx512)
            }
        };
        let in_buffer = |lane: Register, after: usize| {
            Arg::indexed(homes::DATA.plus(after * usize::from(bytes)), lane.full_register(), bytes.min(8))
        };
        let copy = |code: &mut Assembler, in_buffer: Arg, index: Register| {
            let in_memory =
                |beyond: i32| Arg::Memory { base, index: index.full_register(), scale: 1, offset: offset + beyond };
            prefetch.into_iter().for_each(|distance| emit!(code, Prefetcht0_m8, in_memory(distance.into())));
            emit!(code, load, loaded, if stores { in_buffer } else { in_memory(0) });
            emit!(code, store, if stores { in_memory(0) } else { in_buffer }, stored);
        };
        let code = self.code();
        if is_whole {
            // No scale is above 8, so lanes of 16 bytes count double.
            let step = bytes.div_ceil(8);
            emit!(code, Mov_r32_imm32, lanes, Arg::Immediate(0));
            let again = code.here();
            for after in 0..LANES_UNROLLED {
                emit!(
                    code,
                    Mov_r32_rm32,
                    lane_offset,
                    Arg::indexed(homes::OFFSETS.plus(4 * after), lanes.full_register(), 4 / step)
                );
                copy(code, in_buffer(lanes, after), lane_offset);
            }
            emit!(code, Add_rm32_imm32, lanes, Arg::Immediate(LANES_UNROLLED as u32 * u32::from(step)));
            emit!(code, Cmp_rm32_imm32, lanes, Arg::Immediate(WARP_SIZE as u32 * u32::from(step)));
            return code.jump(Jne_rel32_64, again);
        }
        // RAX carries the data, so it is the index on the side that is read.
        let (lane, index) = if stores { (EAX, lane_offset) } else { (lane_offset, EAX) };
        emit!(code, Mov_r32_rm32, lanes, args[1]);
        let again = code.here();
        emit!(code, Tzcnt_r32_rm32, lane, lanes);
        emit!(code, Mov_r32_rm32, index, Arg::indexed(homes::OFFSETS, lane.full_register(), 4));
        if bytes > 8 {
            emit!(code, Add_r32_rm32, lane, lane);
        }
        copy(code, in_buffer(lane, 0), index);
        emit!(code, VEX_Blsr_r32_rm32, lanes, lanes);
        code.jump(Jne_rel32_64, again);
    }

    /// There is at least one lane.
    fn prefetch_indexed(&mut self, scale: u8, args: &[Arg], lanes: Register) {
        let (Arg::Memory { base, offset, .. }, Arg::Register(table)) = (args[0], args[2]) else {
            unreachable!("its operands are an address and a register")
        };
        let code = self.code();
        emit!(code, Mov_r32_rm32, lanes, args[1]);
        let again = code.here();
        emit!(code, Tzcnt_r32_rm32, EAX, lanes);
        emit!(code, Mov_r32_rm32, EAX, Arg::indexed(homes::OFFSETS, RAX, 4));
        emit!(code, Mov_r32_rm32, EAX, Arg::Memory { base, index: RAX, scale: 1, offset });
        emit!(code, Prefetcht0_m8, Arg::Memory { base: table.full_register(), index: RAX, scale, offset: 0 });
        emit!(code, VEX_Blsr_r32_rm32, lanes, lanes);
        code.jump(Jne_rel32_64, again);
    }

    fn translate(&mut self, to: Register, guest: Arg, slot: WindowSlot, bytes: std::ops::Range<i32>, escape: Escape) {
        let Arg::Register(guest) = guest else { unreachable!("its operand is in a register") };
        let (first, bytes, [start, len, host_offset]) = (Arg::at(guest, bytes.start), bytes.len() as i32, slot.homes());
        let (retry, miss) = (self.code().here(), self.code().label());
        let refill = ColdCode::Refill { slot, first, bytes, retry, escape };
        self.cold.push((miss, if slot.is_fixed() { ColdCode::Escape(escape) } else { refill }));
        let code = self.code();
        emit!(code, Lea_r64_m, RAX, first);
        emit!(code, Sub_r64_rm64, RAX, start);
        emit!(code, Cmp_r64_rm64, RAX, len);
        code.jump(Jae_rel32_64, miss);
        emit!(code, Add_rm64_imm32, RAX, Arg::LongImmediate(bytes));
        emit!(code, Cmp_r64_rm64, RAX, len);
        code.jump(Ja_rel32_64, miss);
        if to != guest {
            emit!(code, Mov_r64_rm64, to, guest);
        }
        emit!(code, Add_r64_rm64, to, host_offset);
    }

    fn escape(&mut self, jump: iced_x86::Code, escape: Escape) {
        let label = if escape.guard.is_some() {
            let label = self.code().label();
            self.cold.push((label, ColdCode::Escape(escape)));
            label
        } else {
            self.exit_label(escape.exit)
        };
        self.code().jump(jump, label);
    }

    fn exit_label(&mut self, exit: u32) -> Label {
        *self.exits[exit as usize].get_or_insert_with(|| self.registers.assembler.label())
    }

    fn cold_code(&mut self, cold: ColdCode) {
        match cold {
            ColdCode::Escape(Escape { exit, guard }) => {
                emit!(self.code(), Mov_r32_imm32, EDX, Arg::Immediate(guard.map_or(0, |guard| guard.0.get())));
                let label = self.exit_label(exit);
                self.code().jump(Jmp_rel32_64, label);
            }
            ColdCode::Refill { slot, first, bytes, retry, escape } => {
                emit!(self.code(), Lea_r64_m, RAX, first);
                emit!(self.code(), Pushq_imm32, Arg::LongImmediate(bytes));
                emit!(self.code(), Pushq_imm32, Arg::LongImmediate(slot.code().into()));
                emit!(self.code(), Call_rm64, homes::routine(Routine::Refill));
                self.code().jump(Jne_rel32_64, retry);
                self.cold_code(ColdCode::Escape(escape));
            }
        }
    }
}

type Args = SmallVec<[Arg; 5]>;
