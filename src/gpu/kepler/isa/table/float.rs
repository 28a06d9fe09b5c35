//! Single- and double-precision arithmetic.

use super::*;
use Opcode::*;

fn denormals(first: u32) -> ModifierField {
    choice::<Denormals>(bits(first, 2), "- FTZ FMZ INVALIDFMZ3")
}

fn compare() -> ModifierField {
    choice::<Compare>(bits(51, 4), "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T")
}

#[rustfmt::skip]
pub fn add(rows: &mut Rows) {
    let scale = choice::<Scale>(bits(44, 3), "- D2 D4 D8 M8 M4 M2 INVALIDSCALE37");
    let check = || spelled(bits(42, 6), "DIVIDE INVALIDCHKMODE#");
    let function = choice::<Function>(bits(23, 4), "COS SIN EX2 LG2 RCP RSQ RCP64H RSQ64H INVALIDMUFUOPCODE%");
    let long = || Slot::from(FLOAT(LONG_IMMEDIATE));

    // Single and double precision lay their operands out alike.
    let sum      = |b: Slot| [d(), a().neg(51).abs(49), b.neg(48).abs(52)];
    let product  = |b: Slot| [d(), a().neg(51), b];
    let fused    = |b: Slot, c: Slot| [d(), a().neg(51), b, c.neg(52)];
    let extremum = |b: Slot| [d(), a().neg(51).abs(49), b.neg(48).abs(52), s()];
    let set      = |b: Slot| [d(), a().neg(46).abs(57), b.neg(56).abs(47), s()];
    let setp     = |b: Slot| [p(), q(), a().neg(46).abs(9), b.neg(8).abs(47), s()];
    let checked  = |b: Slot| [p(), a().neg(51).abs(49), b.neg(48).abs(52)];

    alu (rows, Fadd,  ([0xe2c, 0xc2c], FLOAT), &[ftz(47), rounding(42), sat(53), cc(50)], sum);
    alu (rows, Fmul,  ([0xe34, 0xc34], FLOAT), &[denormals(47), scale, rounding(42), sat(53), cc(50)], product);
    alu3(rows, Ffma,  ([0xcc0, 0x940], FLOAT), &[denormals(56), rounding(54), sat(53), cc(50)], fused);
    alu (rows, Fmnmx, ([0xe30, 0xc30], FLOAT), &[ftz(47), cc(50)], extremum);
    alu (rows, Fset,  ([0xc00, 0x800], FLOAT), &[flag(55, "BF"), compare(), ftz(58), boolean(48), cc(50)], set);
    alu (rows, Fsetp, ([0xdd8, 0xb58], FLOAT), &[compare(), ftz(50), boolean(48)], setp);
    alu3(rows, Fcmp,  ([0xdd0, 0xb50], FLOAT), &[compare().silent_if(bits(51, 4).is(4)), ftz(50)],
        |b, c| [d(), a(), b, c]);
    alu (rows, Fchk,  ([0xe44, 0xc44], FLOAT), &[check()], checked);
    alu (rows, Rro,   ([0xe48, 0xc48], FLOAT), &[choice::<Range>(bit(42), "SINCOS EX2")], |b| [d(), b.neg(48).abs(52)]);

    alu (rows, Dadd,  ([0xe38, 0xc38], DOUBLE), &[rounding(42), cc(50)], sum);
    alu (rows, Dmul,  ([0xe40, 0xc40], DOUBLE), &[rounding(42), cc(50)], product);
    alu3(rows, Dfma,  ([0xdb8, 0xb38], DOUBLE), &[rounding(53), cc(50)], fused);
    alu (rows, Dmnmx, ([0xe28, 0xc28], DOUBLE), &[cc(50)], extremum);
    alu (rows, Dset,  ([0xc80, 0x900], DOUBLE), &[flag(55, "BF"), compare(), boolean(48), cc(50)], set);
    alu (rows, Dsetp, ([0xdc0, 0xb40], DOUBLE), &[compare(), boolean(48)], setp);
    alu (rows, Dchk,  ([0xe3c, 0xc3c], DOUBLE), &[check()], checked);

    let first = rows.len();
    let p0 = Value::Predicate(Predicate { index: 0, negated: false });
    alu3(rows, Fcco, ([0xdc8, 0xb48], FLOAT), &[spelled(bits(8, 2), "SP DP0Z DP1XY DP1Z")],
        |b, c| [p(), q().unless(p0), a(), b, c.unless(RZ)]);
    rows[first..].iter_mut().for_each(|row| *row = row.clone().spare(bit(54)));

    rows.extend([
        Encoding::new(Fadd32i, 0x400, 0).is(&[ftz(58), cc(55)], &[d(), a().neg(59).abs(57), long().neg(56).abs(60)]),
        Encoding::new(Fmul32i, 0x200, 2).is(&[denormals(56), sat(58), cc(55)], &[d(), a(), long()]),
        Encoding::new(Ffma32i, 0x600, 0)
            .is(&[denormals(56), sat(58), cc(55)], &[d(), a().neg(59), long(), register(2).neg(60)]),
        row(Mufu, 0x840).is(&[function, sat(53)], &[d(), a().neg(51).abs(49)]),
        row(Fswz, 0x7fc).is(
            &[choice::<Swizzle>(bits(44, 3), "0000 1111 2222 3333 1032 2301 INVALIDSWIZZLEMODE#"), ftz(47), rounding(42),
                flag(41, "NDV"), cc(50)],
            &[d(), a(), register(23), unsigned(31, 8)],
        ),
    ]);
}
