//! Moves, conversions, exchanges between lanes and operations on predicates.

use super::*;
use crate::gpu::kepler::isa;
use Opcode::*;

pub fn add(rows: &mut Rows) {
    moves(rows);
    conversions(rows);
    predicates(rows);
}

#[rustfmt::skip]
fn moves(rows: &mut Rows) {
    let quad_lanes = |first| unsigned(first, 4).unless(Value::Integer(0xf));
    let permute = choice::<Permute>(bits(51, 4), "- F4E B4E RC8 ECL ECR RC16 INVALIDPMODE7 ???#");
    alu (rows, Mov,  ([0xe4c, 0xc4c], INTEGER), &[], |b| [d(), b, quad_lanes(42)]);
    alu (rows, Sel,  ([0xe50, 0xc50], INTEGER), &[], |b| [d(), a(), b, s()]);
    alu3(rows, Prmt, ([0xde0, 0xb60], INTEGER), &[permute], |b, c| [d(), a(), b, c]);
    rows.extend([
        row(Mov32i, 0x740).is(&[], &[d(), unsigned(23, 32), quad_lanes(14)]).inert(bits(10, 4)),
        row(S2r,    0x864).is(&[], &[d(), Source::Special(bits(23, 8)).into()]),
        row(Lepc,   0x868).is(&[], &[d()]),
    ]);
    for (b_form, b) in [(0, register(23)), (1, unsigned(23, 5))] {
        for (c_form, c) in [(0, register(42)), (1, unsigned(37, 13))] {
            rows.push(row(Shfl, 0x788).when(bit(31).is(b_form)).when(bit(32).is(c_form)).is(
                &[choice::<Shuffle>(bits(33, 2), "IDX UP DOWN BFLY")],
                &[predicate_result(51), d(), a(), b.clone(), c],
            ));
        }
    }
}

#[rustfmt::skip]
fn conversions(rows: &mut Rows) {
    let (to, from) = (bits(10, 2), bits(12, 2));
    let float = |field, reserved| choice::<DataType>(field, &format!("{reserved} F16 F32 F64"));
    let integer = |field: Field, sign| choice::<DataType>(field.and(bit(sign)), "U8 U16 U32 U64 S8 S16 S32 S64");
    let float_source = |b: Slot| [d(), b.neg(48).abs(52).part(parts(bit(44), "- H1"))];
    // Each group of four is one selector, for sources of 8, 16, 32 and 64 bits.
    let selector = || parts(from.and(bits(44, 2)), "- - - -  B1 H0 B1 B1  B2 H1 B2 B2  B3 H1 B3 B3");
    let integer_source = |b: Slot| [d(), b.neg(48).abs(52).part(selector())];

    for source in 0..4 {
        let immediate = [FLOAT, HALF, FLOAT, DOUBLE][source as usize];
        let f2f = |rounding: &[ModifierField]| {
            let types = [ftz(47), float(to, "INVALIDFPDEST0"), float(from, "INVALIDFPSRC0")];
            [&types, rounding, &[sat(53), cc(50)]].concat()
        };
        // Between equal types, the only rounding is to an integer.
        let integral = choice::<Rounding>(bits(42, 2).and(bit(45)),
            "- RN=PASS RN=PASS RN=PASS RN=ROUND RM=FLOOR RP=CEIL RZ=TRUNC");
        restricted(rows, from.is(source).and(to.is(source)), |rows| {
            alu(rows, F2f, ([0xe54, 0xc54], immediate), &f2f(&[flag(45, "[INTEGRAL]"), integral]), float_source);
        });
        let to_integer = choice::<Rounding>(bits(42, 2), "[RN] RM=FLOOR RP=CEIL RZ=TRUNC");
        restricted(rows, from.is(source), |rows| {
            alu(rows, F2f, ([0xe54, 0xc54], immediate), &f2f(&[rounding(42)]), float_source);
            alu(rows, F2i, ([0xe58, 0xc58], immediate),
                &[ftz(47), integer(to, 14), float(from, "INVALIDFPSRC0"), to_integer, cc(50)], float_source);
        });
    }
    alu(rows, I2f, ([0xe5c, 0xc5c], INTEGER),
        &[float(to, "INVALIDFPSRC0"), integer(from, 15), rounding(42), cc(50)], integer_source);
    alu(rows, I2i, ([0xe60, 0xc60], INTEGER), &[integer(to, 14), integer(from, 15), sat(53), cc(50)], integer_source);
}

#[rustfmt::skip]
fn predicates(rows: &mut Rows) {
    let (pr, flags) = (|| keyword(literal("PR")), || keyword(literal("CC")));
    let (half, half_name) = (|| parts(bit(42), "[H0] [H1]"), || spelled(bit(42), "- H1"));
    alu(rows, P2r, ([0xe64, 0xc64], INTEGER), &[half_name()], |b| [d().part(half()), pr(), a(), b]);
    alu(rows, R2p, ([0xe68, 0xc68], Source::Unsigned), &[half_name()],
        |b| [pr(), a().part(half()), b.unless(Value::Integer(0xffff))]);
    rows.extend([
        row(Pset,  0x844).is(&[flag(47, "BF"), boolean(27), boolean(48), cc(50)], &[d(), predicate(14), predicate(32), s()]),
        row(Psetp, 0x848).is(&[boolean(27), boolean(48)], &[p(), q(), predicate(14), predicate(32), s()]),
        row(Cset,  0x84c).is(&[flag(47, "BF"), condition(10), boolean(48), cc(50)], &[d(), flags(), s()]),
        row(Csetp, 0x850).is(&[condition(10), boolean(48)], &[p(), q(), flags(), s()]),
        row(Vote,  0x86c).is(
            &[choice::<isa::Vote>(bits(51, 2), "ALL ANY EQ INVALIDVMODE3")],
            &[d().unless(RZ), predicate_result(48), s()],
        ),
    ]);
}
