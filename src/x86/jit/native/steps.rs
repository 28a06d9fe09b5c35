//! What the emitter needs to know about each instruction: how it is compiled, what it accesses, and its use of flags.

use iced_x86::{
    Code, CpuidFeature, FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess,
    OpKind, Register, RflagsBits,
};

use super::pointers::{Access, Address};
use crate::x86::flags::Flags;
use crate::x86::ir::{Exit, Op, Size, Slot, Special};
use crate::x86::jit::liveness::Lookahead;
use crate::x86::jit::region::Node;

/// How an instruction is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// To itself, with its registers renamed.
    Copy,
    /// The same, with a memory operand that is not accessed.
    Lea,
    Prefetch,
    Nothing,
    Push,
    Pop,
    Leave,
    /// These three only prepare. The jump follows from the block's exit.
    Call,
    Return,
    Jump,
    /// `loop`, `jrcxz` and their kin.
    BranchOnCounter,
    /// These are copied after a test that they will not trap.
    Divide,
    LoadControl,
    /// `fprem`, which is copied after a test that all processors give the same.
    Remainder,
    /// `movs` and `stos`.
    String,
    ClearDirection,
    Estimate,
    Gather,
    DotProduct,
    /// Not at all.
    Interpreted,
}

/// What an instruction does with the arithmetic flags.
#[derive(Clone, Copy, Default)]
pub struct FlagUse {
    pub reads: Flags,
    pub overwrites: Flags,
    /// Of those, the ones that the interpreter clears, and that the host may leave in any state.
    pub undefined: Flags,
    /// The flags that a shift or rotation by `cl` overwrites unless its count is 0.
    pub shifts: Flags,
}

pub struct Step<'a> {
    pub instruction: &'a Instruction,
    pub ops: &'a [Op],
    pub form: Form,
    /// The memory operand, and the word that is pushed or popped.
    pub operand: Option<Access>,
    pub stack: Option<Access>,
    pub flags: FlagUse,
    /// The flags that may be read from this instruction on, and from the next on.
    pub live_before: Flags,
    pub live_after: Flags,
}

impl Step<'_> {
    /// In the order in which they are made.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.operand.iter().filter(|access| access.len > 0).chain(&self.stack)
    }

    pub fn uses_x87(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::X87(_)))
    }
}

/// How each operand of an instruction is used.
pub fn operand_uses(
    factory: &mut InstructionInfoFactory,
    instruction: &Instruction,
) -> impl Fn(u32) -> OpAccess + use<> {
    let options = InstructionInfoOptions::NO_MEMORY_USAGE | InstructionInfoOptions::NO_REGISTER_USAGE;
    let info = factory.info_options(instruction, options);
    let uses = [info.op0_access(), info.op1_access(), info.op2_access(), info.op3_access(), info.op4_access()];
    move |operand| uses[operand as usize]
}

/// Appends the steps of a node, whose instructions are `decoded`.
pub fn describe<'a>(
    steps: &mut Vec<Step<'a>>,
    node: &'a Node,
    decoded: &'a [Instruction],
    lookahead: &Lookahead,
    pointer: Size,
    factory: &mut InstructionInfoFactory,
) {
    let (first, mut decoded) = (steps.len(), decoded.iter());
    for block in node.blocks() {
        for (index, instruction) in (0..block.instructions.len()).zip(&mut decoded) {
            steps.push(step(instruction, block.ops_of(index), pointer, factory));
        }
        if let (Exit::Stop(_), Some(last)) = (&block.exit, steps.last_mut()) {
            last.form = Form::Interpreted;
        }
    }
    let last = node.inlined.as_ref().unwrap_or(&node.block);
    let mut live = lookahead.live_in(last, last.instructions.len());
    for step in steps[first..].iter_mut().rev() {
        step.live_after = live;
        live = (live - step.flags.overwrites) | step.flags.reads | lookahead.seen_at_fault(step.ops);
        step.live_before = live;
    }
}

fn step<'a>(
    instruction: &'a Instruction,
    ops: &'a [Op],
    pointer: Size,
    factory: &mut InstructionInfoFactory,
) -> Step<'a> {
    let mut form = form(instruction, ops);
    let mut operand = None;
    if !matches!(form, Form::Nothing | Form::Gather) && instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
        let accesses = !matches!(form, Form::Lea | Form::Prefetch);
        let len = if accesses { instruction.memory_size().size() as u16 } else { 0 };
        let writes = instruction.op0_kind() == OpKind::Memory
            && !matches!(operand_uses(factory, instruction)(0), OpAccess::Read | OpAccess::CondRead);
        let is_aligned = ops
            .iter()
            .any(|op| matches!(op, Op::LoadVector { aligned: true, .. } | Op::StoreVector { aligned: true, .. }));
        let address = address(instruction, form, pointer).filter(|_| len > 0 || !accesses);
        operand = address.map(|address| Access { address, len, writes, is_aligned });
        form = if operand.is_some() { form } else { Form::Interpreted };
    }
    let word = |base: Slot, offset: i64, writes| {
        Some(Access { address: Address::at(base, offset), len: pointer.bytes().into(), writes, is_aligned: false })
    };
    let stack = match form {
        Form::Push | Form::Call => word(Slot::RSP, -i64::from(pointer.bytes()), true),
        Form::Pop | Form::Return => word(Slot::RSP, 0, false),
        Form::Leave => word(Slot::RBP, 0, false),
        _ => None,
    };
    let (live_before, live_after) = Default::default();
    let operand = operand.filter(|_| form != Form::Interpreted);
    Step { instruction, ops, form, operand, stack, flags: flag_use(instruction, ops), live_before, live_after }
}

/// The memory operand's address, unless it is computed in fewer bits than a pointer has.
fn address(instruction: &Instruction, form: Form, pointer: Size) -> Option<Address> {
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    let is_usual = |register: Register| register.is_gpr() && register.size() == usize::from(pointer.bytes());
    if ![base, index]
        .into_iter()
        .all(|register| matches!(register, Register::None | Register::RIP) || is_usual(register))
    {
        return None;
    }
    let segment = match instruction.memory_segment() {
        Register::FS if form != Form::Lea => Slot::FS_BASE,
        Register::GS if form != Form::Lea => Slot::GS_BASE,
        _ => Slot::ZERO,
    };
    let (base, index, scale) = (Slot::holding(base), Slot::holding(index), instruction.memory_index_scale() as u8);
    let mut address = Address { base, index, scale, segment, offset: instruction.memory_displacement64() as i64 };
    if !address.is_fixed() {
        address.offset = pointer.signed(address.offset as u64);
        i32::try_from(address.offset).ok()?;
    }
    if base == Slot::ZERO {
        (address.base, address.segment) = (segment, Slot::ZERO);
    }
    Some(address)
}

fn form(instruction: &Instruction, ops: &[Op]) -> Form {
    use Code::*;
    match instruction.code() {
        Push_r32 | Push_r64 | Push_rm32 | Push_rm64 | Pushd_imm8 | Pushd_imm32 | Pushq_imm8 | Pushq_imm32 => Form::Push,
        Pop_r32 | Pop_r64 => Form::Pop,
        Leaved | Leaveq => Form::Leave,
        Call_rel32_32 | Call_rel32_64 | Call_rm32 | Call_rm64 => Form::Call,
        Retnd | Retnq | Retnd_imm16 | Retnq_imm16 => Form::Return,
        Jmp_rel8_32 | Jmp_rel8_64 | Jmp_rel32_32 | Jmp_rel32_64 | Jmp_rm32 | Jmp_rm64 => Form::Jump,
        _ if instruction.is_jcc_short_or_near() => Form::Jump,
        Jecxz_rel8_32 | Jrcxz_rel8_64 | Loop_rel8_32_ECX | Loop_rel8_64_RCX => Form::BranchOnCounter,
        Lea_r32_m | Lea_r64_m => Form::Lea,
        Prefetchnta_m8 | Prefetcht0_m8 | Prefetcht1_m8 | Prefetcht2_m8 => Form::Prefetch,
        Div_rm8 | Div_rm16 | Div_rm32 | Div_rm64 | Idiv_rm32 | Idiv_rm64 => Form::Divide,
        Cld => Form::ClearDirection,
        _ if !instruction.cpuid_features().iter().all(|&feature| is_copied(feature)) => {
            let is_hint = ops.is_empty() && instruction.flow_control() == FlowControl::Next;
            if is_hint { Form::Nothing } else { Form::Interpreted }
        }
        Ldmxcsr_m32 | VEX_Vldmxcsr_m32 | Fldcw_m2byte => Form::LoadControl,
        Fprem | Fprem1 => Form::Remainder,
        Rcpps_xmm_xmmm128 | Rsqrtps_xmm_xmmm128 | Rsqrtss_xmm_xmmm32 => Form::Estimate,
        VEX_Vrcpps_xmm_xmmm128 | VEX_Vrsqrtps_xmm_xmmm128 | VEX_Vrsqrtss_xmm_xmm_xmmm32 => Form::Estimate,
        VEX_Vrcpps_ymm_ymmm256 | VEX_Vrsqrtps_ymm_ymmm256 => Form::Estimate,
        Rcpss_xmm_xmmm32 | VEX_Vrcpss_xmm_xmm_xmmm32 => Form::Estimate,
        _ if instruction.is_vsib() => Form::Gather,
        Dpps_xmm_xmmm128_imm8 | VEX_Vdpps_xmm_xmm_xmmm128_imm8 | VEX_Vdpps_ymm_ymm_ymmm256_imm8 => Form::DotProduct,
        Dppd_xmm_xmmm128_imm8 | VEX_Vdppd_xmm_xmm_xmmm128_imm8 => Form::DotProduct,
        Movsb_m8_m8 | Movsw_m16_m16 | Movsd_m32_m32 | Movsq_m64_m64 => Form::String,
        Stosb_m8_AL | Stosw_m16_AX | Stosd_m32_EAX | Stosq_m64_RAX => Form::String,
        _ if instruction.flow_control() != FlowControl::Next || instruction.is_stack_instruction() => Form::Interpreted,
        _ if ops.is_empty() && !instruction.op_kinds().any(|kind| kind == OpKind::Register) => Form::Nothing,
        _ if is_plain(instruction, ops) && !varies_between_hosts(instruction) => Form::Copy,
        _ => Form::Interpreted,
    }
}

/// Whether the host has an extension, and its instructions are worth copying.
pub fn is_copied(feature: CpuidFeature) -> bool {
    use CpuidFeature::*;
    match feature {
        INTEL8086 | INTEL186 | INTEL386 | INTEL486 | X64 | CMOV | CX8 | FPU | FPU287 | FPU387 | MMX | SSE | SSE2 => {
            true
        }
        SSE3 => is_x86_feature_detected!("sse3"),
        SSSE3 => is_x86_feature_detected!("ssse3"),
        SSE4_1 => is_x86_feature_detected!("sse4.1"),
        SSE4_2 => is_x86_feature_detected!("sse4.2"),
        POPCNT => is_x86_feature_detected!("popcnt"),
        CMPXCHG16B => is_x86_feature_detected!("cmpxchg16b"),
        AVX => is_x86_feature_detected!("avx"),
        AVX2 => is_x86_feature_detected!("avx2"),
        FMA => is_x86_feature_detected!("fma"),
        F16C => is_x86_feature_detected!("f16c"),
        BMI1 => is_x86_feature_detected!("bmi1"),
        BMI2 => is_x86_feature_detected!("bmi2"),
        LZCNT => is_x86_feature_detected!("lzcnt"),
        MOVBE => is_x86_feature_detected!("movbe"),
        AES => is_x86_feature_detected!("aes"),
        PCLMULQDQ => is_x86_feature_detected!("pclmulqdq"),
        _ => false,
    }
}

/// Whether an instruction touches only the registers that the host holds for the guest and the bytes of its memory
/// operand, and cannot trap once those are accessible.
fn is_plain(instruction: &Instruction, ops: &[Op]) -> bool {
    let is_plain_operand = |operand| match instruction.op_kind(operand) {
        OpKind::Register => {
            let register = instruction.op_register(operand);
            register.is_gpr() || register.is_xmm() || register.is_ymm() || register.is_st() || register.is_mm()
        }
        OpKind::Memory => true,
        OpKind::Immediate8 | OpKind::Immediate8to16 | OpKind::Immediate8to32 | OpKind::Immediate8to64 => true,
        OpKind::Immediate16 | OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => true,
        _ => false,
    };
    let is_plain_op = |op: &Op| match op {
        Op::Special(special) => {
            use Special::*;
            matches!(special, Crc32 { .. } | CompareText { .. } | DepositBits { .. } | ExtractBits { .. })
                || matches!(special, MaskedLoad { .. } | MaskedStore { .. })
                || matches!(instruction.mnemonic(), Mnemonic::Stmxcsr | Mnemonic::Vstmxcsr)
        }
        Op::Divide { .. } | Op::Forbid { .. } => false,
        _ => op.destination() != Some(Slot::CONTROL_FLAGS),
    };
    // A bit number in a register reaches beyond the operand.
    let reaches_beyond = matches!(instruction.mnemonic(), Mnemonic::Bt | Mnemonic::Btc | Mnemonic::Btr | Mnemonic::Bts)
        && (instruction.op0_kind(), instruction.op1_kind()) == (OpKind::Memory, OpKind::Register);
    (0..instruction.op_count()).all(is_plain_operand) && ops.iter().all(is_plain_op) && !reaches_beyond
}

/// Whether the manuals leave a part of the result to the processor, other than flags.
fn varies_between_hosts(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    match instruction.mnemonic() {
        Cvtpi2ps | Cvtpi2pd => true,
        F2xm1 | Fyl2x | Fyl2xp1 | Fptan | Fpatan | Fsin | Fcos | Fsincos | Fbld => true,
        Shld | Shrd => instruction.op1_register().size() == 2,
        Bswap => instruction.op0_register().size() == 2,
        _ => instruction.code() == Code::Fstpnce_sti,
    }
}

fn flag_use(instruction: &Instruction, ops: &[Op]) -> FlagUse {
    let mut flags = FlagUse::default();
    for op in ops {
        match op {
            Op::Condition { condition, .. } => flags.reads |= condition.predicate.reads(),
            Op::ReadFlags { .. } => flags.reads = Flags::ARITHMETIC,
            Op::SetFlags(record) if !record.kind.has_count() => {
                (flags.overwrites, flags.undefined) = (record.kind.writes(), undefined_flags(instruction));
            }
            Op::SetFlags(record) => match record.b.as_constant() {
                None => flags.shifts = record.kind.writes(),
                Some(count) => {
                    flags.overwrites = record.always_writes();
                    let undefined = if count == 1 { Flags::ADJUST } else { Flags::ADJUST | Flags::OVERFLOW };
                    flags.undefined = undefined & flags.overwrites;
                }
            },
            _ => {}
        }
    }
    flags
}

fn undefined_flags(instruction: &Instruction) -> Flags {
    let undefined = instruction.rflags_undefined();
    let pairs = [
        (RflagsBits::CF, Flags::CARRY),
        (RflagsBits::PF, Flags::PARITY),
        (RflagsBits::AF, Flags::ADJUST),
        (RflagsBits::ZF, Flags::ZERO),
        (RflagsBits::SF, Flags::SIGN),
        (RflagsBits::OF, Flags::OVERFLOW),
    ];
    pairs.into_iter().filter(|&(bit, _)| undefined & bit != 0).map(|(_, flag)| flag).collect()
}
