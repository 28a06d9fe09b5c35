//! Every instruction form, in the interpreter and in the JIT, against the host's processor.
//!
//! `M2S_X86_ROUNDS=n` runs n times as many cases.

use std::fs::File;
use std::io::{Seek, Write};
use std::process::Command;

use iced_x86::{
    Code, Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register, RflagsBits,
};

use super::forms::{self, Encoding};
use super::random::Random;
use super::state::*;
use crate::mem::Width;
use crate::x86::flags::Flags;
use crate::x86::interpret::little_endian;
use crate::x86::ir::Size;
use crate::x86::softfloat::{Exceptions, Format, Number};
use crate::x86::trace::{decode, text};

const ENCODINGS_OF_A_FORM: usize = 6;
const STATES_OF_AN_ENCODING: usize = 8;
const RSP: usize = 4;

#[test]
fn every_x86_64_form_does_what_the_host_does() {
    compare(Width::Bits64);
}

#[test]
fn every_i386_form_does_what_the_host_does() {
    compare(Width::Bits32);
}

struct Case {
    instruction: Instruction,
    state: State,
    /// Of the memory operand.
    address: u64,
}

fn compare(width: Width) {
    let rounds = std::env::var("M2S_X86_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let forms: Vec<_> = forms::all(width).into_iter().filter(|&code| is_comparable(code)).collect();
    assert!(forms.len() > 900, "only {} forms", forms.len());
    let oracle = Oracle::build(width);
    let mut guests = [("interpreter", Guest::new(width, None)), ("JIT", Guest::new(width, Some(0)))];
    let mut failures = std::collections::BTreeMap::new();
    for round in 0..rounds {
        let mut random = Random(round);
        let cases: Vec<_> = forms.iter().flat_map(|&code| cases(code, width, &mut random)).collect();
        for (case, expected) in cases.iter().zip(oracle.run(&cases)) {
            for (name, guest) in &mut guests {
                guest.load(&case.state);
                let stop =
                    std::iter::repeat_with(|| guest.run(1000).stop).find(|stop| *stop != crate::x86::Stop::Pause);
                let actual = excuse(case, &expected, guest.state(&stop.unwrap()));
                let differences = expected.differences(&actual, &case.state, width);
                if !differences.is_empty() {
                    failures
                        .entry(case.instruction.mnemonic())
                        .or_insert(format!("{name}: {}\n{differences}", case.describe()));
                }
            }
        }
    }
    assert!(
        failures.is_empty(),
        "{} instructions differ:\n{}",
        failures.len(),
        failures.into_values().collect::<String>()
    );
}

/// The others ask the host about itself, call its kernel, could leave the oracle in another mode, or differ by vendor.
fn is_comparable(code: Code) -> bool {
    use Mnemonic::*;
    let asks_host = matches!(
        code.mnemonic(),
        Cpuid | Rdtsc | Syscall | Int | Sgdt | Sidt | Sldt | Str | Smsw | Lar | Lsl | Verr | Verw
    );
    let far = code.is_jmp_far() || code.is_call_far() || code.is_jmp_far_indirect() || code.is_call_far_indirect();
    let vendors_differ =
        matches!(code, Code::Fstpnce_sti | Code::Lfs_r64_m1664 | Code::Lgs_r64_m1664 | Code::Lss_r64_m1664);
    !asks_host && !far && !vendors_differ && !matches!(code.mnemonic(), Retf | Iret | Iretd | Iretq | Reservednop)
}

fn cases(code: Code, width: Width, random: &mut Random) -> Vec<Case> {
    let mut cases = Vec::new();
    while cases.len() < ENCODINGS_OF_A_FORM * STATES_OF_AN_ENCODING {
        let Some(mut encoding) = forms::encode(code, width, random) else { continue };
        if tame(&mut encoding, width, random) {
            cases.extend((0..STATES_OF_AN_ENCODING).map(|_| Case::new(&encoding, width, random)));
        }
    }
    cases
}

fn address_in_window(random: &mut Random) -> u64 {
    WINDOW + 320 + if random.one_in(5) { random.below(128) } else { 16 * random.below(8) }
}

/// Points a fixed address at the window. Refuses an encoding that cannot be pointed there, or that jumps into itself.
fn tame(encoding: &mut Encoding, width: Width, random: &mut Random) -> bool {
    let mut decoder = Decoder::with_ip(Size::of_pointer(width).bits(), &encoding.bytes, START, 0);
    let instruction = decoder.decode();
    let offsets = decoder.get_constant_offsets(&instruction);
    let base = instruction.memory_base();
    if offsets.has_displacement() && !base.is_gpr() {
        let target = address_in_window(random) - if base == Register::None { 0 } else { instruction.next_ip() };
        let len = offsets.displacement_size();
        encoding.bytes[offsets.displacement_offset()..][..len].copy_from_slice(&target.to_le_bytes()[..len]);
    }
    if instruction.mnemonic() == Mnemonic::Enter {
        encoding.bytes[offsets.immediate_offset() + 1] = 0;
    }
    encoding.instruction = decode(&encoding.bytes, START, width);
    let (index, target) = (instruction.memory_index(), instruction.near_branch_target());
    let is_near = (CODE..CODE + 0x1000).contains(&target) && !(START..instruction.next_ip()).contains(&target);
    (base == Register::None || base.full_register() != index.full_register())
        && (target == 0 || is_near || target < 1 << 16)
}

impl Case {
    fn new(encoding: &Encoding, width: Width, random: &mut Random) -> Self {
        let flavour = forms::flavour(&encoding.instruction, random);
        let state = State { code: encoding.bytes, ..State::random(random, width, flavour) };
        let mut case = Self { instruction: encoding.instruction, state, address: 0 };
        case.state.registers[RSP] = address_in_window(random);
        case.choose_registers(random);
        case.point_at_window(width, random);
        case.choose_memory(width, random);
        case
    }

    fn register(&mut self, register: Register) -> &mut u64 {
        &mut self.state.registers[register.full_register().number()]
    }

    fn choose_registers(&mut self, random: &mut Random) {
        use Mnemonic::*;
        let instruction = self.instruction;
        let bit_number = instruction.op1_register();
        match instruction.mnemonic() {
            _ if instruction.is_string_instruction() => *self.register(Register::RCX) = random.below(20),
            Bt | Bts | Btr | Btc if instruction.op0_kind() == OpKind::Memory && bit_number.is_gpr() => {
                *self.register(bit_number) = random.below(2000);
            }
            Div | Idiv if random.one_in(2) => *self.register(Register::RDX) = 0,
            Enter => *self.register(Register::RBP) = address_in_window(random),
            Jmp | Call if instruction.op0_register().is_gpr() => {
                *self.register(instruction.op0_register()) = CODE + 0x400
            }
            _ if random.one_in(8) => self.state.set(MXCSR, 4, self.state.get(MXCSR, 4) & !(0x80 << random.below(6))),
            _ => {}
        }
    }

    /// Chooses base and index registers so that accesses fall into the window, or now and then over its end.
    fn point_at_window(&mut self, width: Width, random: &mut Random) {
        for used in InstructionInfoFactory::new().info(&self.instruction).used_memory() {
            let mut offset = used.displacement();
            if used.index().is_gpr() {
                let index = random.below(8);
                *self.register(used.index()) = index;
                offset = offset.wrapping_add(index * u64::from(used.scale()));
            }
            let mut address = offset;
            if used.base().is_gpr() {
                let at_end = random.one_in(30) && !self.instruction.is_stack_instruction();
                address =
                    if at_end { WINDOW + WINDOW_BYTES as u64 - random.below(17) } else { address_in_window(random) };
                let mask = Size::of_bytes(used.base().size()).mask();
                let base = self.register(used.base());
                *base = (*base & !mask | address.wrapping_sub(offset) & mask) & Size::of_pointer(width).mask();
            }
            self.address = if self.address == 0 { address } else { self.address };
        }
    }

    fn choose_memory(&mut self, width: Width, random: &mut Random) {
        use Mnemonic::*;
        let (instruction, [rax, rdx]) = (self.instruction, [0, 2].map(|number| self.state.registers[number]));
        let half = instruction.memory_size().size() / 2;
        let image = State::random(random, width, super::random::Flavour::Doubles).fxsave;
        let bytes = match instruction.mnemonic() {
            Jmp | Call | Ret if instruction.flow_control() != FlowControl::Call => {
                (CODE + 0x400).to_le_bytes().to_vec()
            }
            Popf | Popfd | Popfq => {
                (random.next() & !u64::from((Flags::TRAP | Flags::ALIGNMENT_CHECK).bits())).to_le_bytes().to_vec()
            }
            Cmpxchg | Cmpxchg8b | Cmpxchg16b if random.one_in(2) => match instruction.mnemonic() {
                Cmpxchg => rax.to_le_bytes().to_vec(),
                _ => [&rax.to_le_bytes()[..half], &rdx.to_le_bytes()[..half]].concat(),
            },
            Ldmxcsr => (random.next() as u32 & random.pick(&[0xffff, 0xffff, 0x10_ffff])).to_le_bytes().to_vec(),
            Fxrstor | Fxrstor64 => image.to_vec(),
            _ => Vec::new(),
        };
        self.state.memory(self.address).iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
    }

    fn loaded_selector(&self) -> Option<u16> {
        use Mnemonic::*;
        let (instruction, mut state) = (&self.instruction, self.state);
        let into_segment = instruction.op0_register().is_segment_register();
        Some(match instruction.mnemonic() {
            Lds | Les | Lfs | Lgs | Lss => self.operand(1) >> (8 * instruction.op0_register().size()),
            Mov if into_segment => self.operand(1),
            Pop if into_segment => little_endian(state.memory(self.address)),
            _ => return None,
        } as u16)
    }

    fn describe(&self) -> String {
        let (state, instruction) = (&self.state, &self.instruction);
        let operands: Vec<_> = (0..instruction.op_count()).map(|operand| self.operand(operand)).collect();
        let (bytes, controls) = (&state.code[..instruction.len()], [state.get(CONTROL_WORD, 5), state.get(MXCSR, 4)]);
        let stack = [0, 16].map(|offset| state.get(STACK + offset, 10));
        format!("{} {bytes:02x?} on {operands:x?}, stack {stack:x?}, controls {controls:x?}", text(instruction))
    }

    fn operand(&self, operand: u32) -> u128 {
        let (mut state, register) = (self.state, self.instruction.op_register(operand));
        match self.instruction.op_kind(operand) {
            OpKind::Memory => little_endian(state.memory(self.address)),
            OpKind::Register if register.is_gpr() => state.registers[register.full_register().number()].into(),
            OpKind::Register if register.is_xmm() => state.get(XMM + 16 * register.number(), 16),
            OpKind::Register => state.get(STACK + 16 * register.number(), 10),
            _ => self.instruction.try_immediate(operand).unwrap_or(0).into(),
        }
    }
}

/// Copies from the host's state what the architecture leaves undefined, or allows to differ as much as it does.
fn excuse(case: &Case, host: &State, mut ours: State) -> State {
    use Mnemonic::*;
    let instruction = &case.instruction;
    if host.signal == libc::SIGBUS as u64 && ours.signal == libc::SIGSEGV as u64 {
        ours.signal = host.signal;
    }
    if host.signal == libc::SIGSEGV as u64 {
        // An instruction that faults may have done some of its stores, and some of its work on the floating-point side.
        (ours.window, ours.fxsave) = (host.window, host.fxsave);
        if instruction.is_string_instruction() {
            ours.flags = host.flags;
        }
    }
    let (mut flags, mut codes) = undefined(instruction.rflags_undefined());
    let bits = instruction.op0_register().size().max(instruction.memory_size().size()) as u128 * 8;
    let count = || case.operand(instruction.op_count() - 1) % 32;
    match instruction.mnemonic() {
        Shl | Sal | Shr if count() >= bits => flags |= Flags::CARRY,
        // Whether bytes that are not selected can fault is left to the processor.
        Maskmovq | Maskmovdqu if host.signal == libc::SIGSEGV as u64 => return *host,
        // Linux has one more descriptor than we do, for `getcpu`.
        _ if case.loaded_selector().is_some_and(|selector| selector | 3 == 0x7b) => return *host,
        // With a REX prefix, AMD's exchange two registers.
        Pause if instruction.len() > 2 => return *host,
        Rcl | Rcr if count() > 1 => flags |= Flags::OVERFLOW,
        // Intel's clear this bit, and AMD's keep it.
        Fcomi | Fcomip | Fucomi | Fucomip => codes |= ROUNDED_UP,
        // Here the trap is reported like a fault, at the instruction.
        Into if host.signal == ours.signal => ours.rip = host.rip,
        Shld | Shrd if count() >= bits => return *host,
        Rcpps | Rcpss | Rsqrtps | Rsqrtss => tolerate_estimates(host, &mut ours, instruction.op0_register().number()),
        // Which of several NaNs a dot product yields depends on the order of its sums.
        Dpps | Dppd if has_nan(host, instruction) || host.signal == libc::SIGFPE as u64 => ours.fxsave = host.fxsave,
        F2xm1 | Fyl2xp1
            if Number::from_extended(case.state.get(STACK, 10)).exponent
                >= if instruction.mnemonic() == F2xm1 { 0 } else { -2 } =>
        {
            return *host;
        }
        F2xm1 | Fyl2x | Fyl2xp1 | Fpatan | Fsin | Fcos | Fsincos | Fptan => {
            tolerate_last_bit(host, &mut ours);
            codes |= ROUNDED_UP | u128::from((Exceptions::INEXACT | Exceptions::UNDERFLOW).bits());
        }
        Fnstenv | Fnsave | Fxsave | Fxsave64 => {
            // The addresses of the last x87 instruction and operand, and the mask of MXCSR.
            let (mut host, short) = (*host, matches!(instruction.memory_size().size(), 14 | 94));
            let unspecified = |offset: &usize| match instruction.mnemonic() {
                Fxsave | Fxsave64 => (6..24).contains(offset) || (28..32).contains(offset),
                _ => if short { 6..14 } else { 12..26 }.contains(offset),
            };
            let pairs = ours.memory(case.address).iter_mut().zip(host.memory(case.address)).enumerate();
            pairs.filter(|(offset, _)| unspecified(offset)).for_each(|(_, (ours, host))| *ours = *host);
        }
        _ => {}
    }
    ours.flags ^= (ours.flags ^ host.flags) & u64::from(flags.bits());
    ours.set(STATUS_WORD, 2, ours.get(STATUS_WORD, 2) & !codes | host.get(STATUS_WORD, 2) & codes);
    ours
}

const ROUNDED_UP: u128 = 1 << 9;

/// The decoder's names for flags and x87 condition codes, as bits of `rflags` and of the status word.
fn undefined(bits: u32) -> (Flags, u128) {
    use RflagsBits as R;
    let flags = [
        (R::CF, Flags::CARRY),
        (R::PF, Flags::PARITY),
        (R::AF, Flags::ADJUST),
        (R::ZF, Flags::ZERO),
        (R::SF, Flags::SIGN),
        (R::OF, Flags::OVERFLOW),
    ];
    let codes = [(R::C0, 1 << 8), (R::C1, ROUNDED_UP), (R::C2, 1 << 10), (R::C3, 1 << 14)];
    (
        flags.into_iter().filter(|(bit, _)| bits & bit != 0).map(|(_, flag)| flag).collect(),
        codes.into_iter().filter(|(bit, _)| bits & bit != 0).map(|(_, code)| code).sum(),
    )
}

fn has_nan(state: &State, instruction: &Instruction) -> bool {
    let (format, len) =
        if instruction.mnemonic() == Mnemonic::Dpps { (Format::SINGLE, 4) } else { (Format::DOUBLE, 8) };
    let lanes = state.fxsave[XMM + 16 * instruction.op0_register().number()..][..16].chunks(len);
    lanes.into_iter().any(|lane| Number::from_bits(format, little_endian(lane) as u64).is_unordered())
}

/// The architecture bounds the relative error by 1.5 * 2^-12, so results that near the least normal number may vanish.
fn tolerate_estimates(host: &State, ours: &mut State, register: usize) {
    for offset in (0..4).map(|lane| XMM + 16 * register + 4 * lane) {
        let [a, b] = [host, ours].map(|state| f32::from_bits(state.get(offset, 4) as u32));
        if (a - b).abs() <= b.abs() * (1.5 / 4096.0) && a != 0.0 || a == 0.0 && b.abs() == f32::MIN_POSITIVE {
            ours.set(offset, 4, host.get(offset, 4));
        }
    }
}

/// The architecture bounds the error by one unit in the last place, or by one and a half in directed rounding.
fn tolerate_last_bit(host: &State, ours: &mut State) {
    for offset in [STACK, STACK + 16] {
        let [a, b] = [host, ours]
            .map(|state| state.get(offset, 10))
            .map(|bits| bits >> 64 << 63 | bits & u128::from(u64::MAX >> 1));
        if a.abs_diff(b) <= 2 {
            ours.set(offset, 10, host.get(offset, 10));
        }
    }
}

struct Oracle(tempfile::TempDir);

impl Oracle {
    fn build(width: Width) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("oracle.c"), include_str!("oracle.c")).unwrap();
        let flags = "-O1 -Wall -Wextra -Werror -static -nostdlib -fno-pie -fno-stack-protector -mgeneral-regs-only";
        let mut compiler = Command::new("gcc");
        compiler.current_dir(&directory).arg(format!("-m{}", Size::of_pointer(width).bits())).args(flags.split(' '));
        assert!(
            compiler.args(["-Wl,-Ttext-segment=0x71230000", "-o", "oracle", "oracle.c"]).status().unwrap().success()
        );
        Self(directory)
    }

    fn run(&self, cases: &[Case]) -> Vec<State> {
        let mut input: File = tempfile::tempfile().unwrap();
        cases.iter().for_each(|case| input.write_all(bytemuck::bytes_of(&case.state)).unwrap());
        input.rewind().unwrap();
        let output = Command::new(self.0.path().join("oracle")).stdin(input).output().unwrap();
        let states: Vec<State> = bytemuck::pod_collect_to_vec(&output.stdout);
        assert!(
            states.len() == cases.len(),
            "the oracle ended ({}) at {}",
            output.status,
            cases[states.len()].describe()
        );
        states
    }
}
