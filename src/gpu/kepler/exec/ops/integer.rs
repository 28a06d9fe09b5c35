//! Integer arithmetic. Everything that can carry is two addends handed to [`adder`].

use crate::gpu::kepler::exec::context::{Context, Flow, Handler, Source, Target};
use crate::gpu::kepler::exec::flags::Flags;
use crate::gpu::kepler::exec::lanes::{Mask, Row, WARP_SIZE, each_lane, has_lane, ones};
use crate::gpu::kepler::exec::lowering::{Inputs, Lowering};
use crate::gpu::kepler::isa::{DataType, Flag, Opcode, Word};

/// Makes `handler` also set the condition code from the integer that it writes, if the instruction has `.CC`.
pub fn with_flags(op: &Lowering, handler: Handler) -> Handler {
    if !op.has(Flag::SetCc) {
        return handler;
    }
    // LOP.X goes on with the zero test of a long number. The `.X` of a comparison means something else.
    let chained = ones(op.has(Flag::Carry) && op.instruction.opcode != Opcode::Iset);
    let result = op.target(0).source();
    op.simd.handler(
        #[inline(always)]
        move |context, lanes| {
            let flow = (*handler)(context, lanes);
            let (result, lower) = (*context.read(result), *context.read(Source::FLAGS[0]));
            context.set_flags(lanes, |lane| Flags::of_integer(result[lane]).above(lower[lane] & chained));
            flow
        },
    )
}

/// What is done to two addends. To negate one is to invert it and carry one in.
#[derive(Clone, Copy)]
struct Adder {
    invert: [u32; 2],
    /// One or zero.
    fixed_carry: u32,
    /// All ones for `.X`, where the condition code's carry takes the place of the fixed one.
    chained: u32,
    sets_flags: bool,
    saturates: bool,
    target: Target,
}

impl Adder {
    #[inline(always)]
    fn run<const N: usize>(
        &self,
        context: &mut Context,
        lanes: Mask,
        sources: &[Source; N],
        addends: &impl Fn([u32; N]) -> [u32; 2],
    ) -> Flow {
        let (inputs, old) = (Inputs::read(context, sources), Inputs::read(context, &Source::FLAGS));
        let (mut sum, mut nonzero, mut bits) = (Row::ZERO, Row::ZERO, Row::ZERO);
        for lane in 0..WARP_SIZE {
            let ([a, b], old) = (addends(inputs.lane(lane)), Flags::from_words(old.lane(lane)));
            let (a, b) = (a ^ self.invert[0], b ^ self.invert[1]);
            sum[lane] = a.wrapping_add(b).wrapping_add(u32::from(old.carry()) & self.chained | self.fixed_carry);
            let flags = Flags::of_sum(a, b, sum[lane]).above(old.nonzero & self.chained);
            if self.saturates & flags.overflow() {
                sum[lane] = if flags.sign() { i32::MAX } else { i32::MIN } as u32;
            }
            (nonzero[lane], bits[lane]) = (flags.nonzero, flags.bits);
        }
        context.write(self.target, lanes, &sum);
        if self.sets_flags {
            context.write(Target::FLAGS[0], lanes, &nonzero);
            context.write(Target::FLAGS[1], lanes, &bits);
        }
        Flow::Next
    }
}

/// Adds the two `addends`, each perhaps `negated`, under `.X`, `.PO`, `.SAT` and `.CC`.
fn adder<const N: usize>(
    op: &Lowering,
    sources: [Source; N],
    negated: [bool; 2],
    addends: impl Fn([u32; N]) -> [u32; 2] + Send + Sync + 'static,
) -> Handler {
    let [chained, sets_flags, saturates] = [Flag::Carry, Flag::SetCc, Flag::Saturate].map(|flag| op.has(flag));
    let fixed_carry = u32::from(!chained && (negated[0] || negated[1] || op.has(Flag::PlusOne)));
    let adder = Adder {
        invert: negated.map(ones),
        fixed_carry,
        chained: ones(chained),
        sets_flags,
        saturates,
        target: op.target(0),
    };
    // Address arithmetic is full of `.CC` and `.X` alone, so each is compiled without the work of the other.
    match (saturates, chained, sets_flags) {
        (false, false, false) => op.vector(sources, move |inputs| {
            let [a, b] = addends(inputs);
            (a ^ adder.invert[0]).wrapping_add(b ^ adder.invert[1]).wrapping_add(fixed_carry)
        }),
        (false, false, true) => op.simd.handler(
            #[inline(always)]
            move |context, lanes| {
                Adder { chained: 0, sets_flags: true, saturates: false, ..adder }
                    .run(context, lanes, &sources, &addends)
            },
        ),
        (false, true, false) => op.simd.handler(
            #[inline(always)]
            move |context, lanes| {
                let adder = Adder { chained: u32::MAX, fixed_carry: 0, sets_flags: false, saturates: false, ..adder };
                adder.run(context, lanes, &sources, &addends)
            },
        ),
        _ => Box::new(move |context, lanes| adder.run(context, lanes, &sources, &addends)),
    }
}

pub fn iadd(op: &Lowering) -> Handler {
    adder(op, [op.source(1), op.source(2)], [op.operand(1).negate, op.operand(2).negate], |addends| addends)
}

pub fn iscadd(op: &Lowering) -> Handler {
    let shift = op.operand(3).integer().unwrap_or(0) as u32;
    let negated = [op.operand(1).negate, op.operand(2).negate];
    adder(op, [op.source(1), op.source(2)], negated, move |[a, b]| [a.wrapping_shl(shift), b])
}

/// IMAD, and IMUL, which is the same with nothing to add.
pub fn imad(op: &Lowering) -> Handler {
    let adds = matches!(op.instruction.opcode, Opcode::Imad | Opcode::Imad32i);
    let sources = [op.source(1), op.source(2), if adds { op.source(3) } else { op.immediate(0) }];
    let negated = [op.operand(1).negate != op.operand(2).negate, adds && op.operand(3).negate];
    if !op.has(Flag::High) {
        return adder(op, sources, negated, |[a, b, c]| [a.wrapping_mul(b), c]);
    }
    let [a_signed, b_signed] = [0, 1].map(|n| ones(op.instruction.nth_modifier::<DataType>(n).is_signed()));
    adder(op, sources, negated, move |[a, b, c]| {
        // Read as unsigned, a negative factor is 2^32 too large, which adds the other factor to the upper word.
        let excess = (ones((a as i32) < 0) & a_signed & b).wrapping_add(ones((b as i32) < 0) & b_signed & a);
        [(((u64::from(a) * u64::from(b)) >> 32) as u32).wrapping_sub(excess), c]
    })
}

/// What to XOR into two values of the instruction's type so that a signed comparison orders them.
pub fn ordering_bias(op: &Lowering) -> u32 {
    if op.modifier::<DataType>().is_signed() { 0 } else { 1 << 31 }
}

pub fn isad(op: &Lowering) -> Handler {
    let bias = ordering_bias(op);
    let sum = op.vector([op.source(1), op.source(2), op.source(3)], move |[a, b, c]| {
        ((a ^ bias) as i32).abs_diff((b ^ bias) as i32).wrapping_add(c)
    });
    with_flags(op, sum)
}

pub fn imnmx(op: &Lowering) -> Handler {
    let (bias, sources, wants_less) = (ordering_bias(op), [op.source(1), op.source(2)], op.test(3));
    let less = move |a: u32, b: u32| ((a ^ bias) as i32) < (b ^ bias) as i32;
    let word: Word = op.modifier();
    if word == Word::Only {
        let pick = op.vector_with(sources, wants_less, move |[a, b], wanted| if less(a, b) == wanted { a } else { b });
        return with_flags(op, pick);
    }
    // A long number is compared from its top word down. The condition code holds the verdict so far.
    let (target, sets_flags) = (op.target(0), op.has(Flag::SetCc));
    Box::new(move |context, lanes| {
        let (inputs, old) = (Inputs::read(context, &sources), Inputs::read(context, &Source::FLAGS));
        let (mut result, mut flags) = (Row::ZERO, [Flags::of_integer(0); WARP_SIZE]);
        for lane in each_lane(lanes) {
            let ([a, b], above) = (inputs.lane(lane), Flags::from_words(old.lane(lane)));
            let decided = word != Word::High && !above.zero();
            flags[lane] = if decided { above } else { Flags::new(a == b, less(a, b), false, false) };
            result[lane] = if flags[lane].sign() == has_lane(context.test(wants_less), lane) { a } else { b };
        }
        context.write(target, lanes, &result);
        if sets_flags {
            context.set_flags(lanes, |lane| flags[lane]);
        }
        Flow::Next
    })
}
