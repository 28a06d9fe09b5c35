//! Instructions of the graphics stages. They are disassembled, but no compute kernel may run them.

use super::*;
use Opcode::*;

#[rustfmt::skip]
pub fn add(rows: &mut Rows) {
    let size = || spelled(bits(50, 2), "- 64 96 128");
    let (output, patch) = (|| spelled(bit(35), "- O"), || spelled(bit(34), "- P"));
    let (no_base, offset) = (bits(10, 8).is(0xff), bits(23, 11));
    let vertex = || register(42).unless(RZ);

    // An attribute is named by an offset, by a physical address in a register, or (in a patch) by both.
    let forms = [(no_base, bits(23, 10), "-"), (bit(34).is(1), offset, "-"), (offset.is(0), offset, "PHYS")];
    for (when, offset, physical) in forms {
        rows.extend([
            row(Ald, 0x7ec).when(when).is(&[output(), patch(), literal(physical), size()], &[d(), address(offset), vertex()]),
            row(Ast, 0x7f0).when(when).is(&[patch(), literal(physical), size()], &[address(offset), register(2), vertex()]),
        ]);
    }
    let interpolation =
        [spelled(bits(53, 2), "PASS - CONSTANT SC"), spelled(bits(51, 2), "- CENTROID OFFSET INVALID"), sat(50)];
    for (when, attribute) in [(no_base, address(bits(31, 10))), (Pattern::default(), address(bits(31, 11)))] {
        rows.push(row(Ipa, 0x748).when(when).is(&interpolation, &[d(), attribute, register(23), register(42).unless(RZ)]));
    }
    alu(rows, Out, ([0xdf0, 0xb70], INTEGER), &[spelled(bits(42, 2), "INVALIDOUTSTYPE0 EMIT CUT EMIT_THEN_CUT")],
        |b| [d(), a(), b]);
    rows.extend([
        row(Al2p, 0x7d0).when(no_base).is(&[output(), size()], &[d(), unsigned(23, 10).unless(ZERO)]),
        row(Al2p, 0x7d0).is(&[output(), size()], &[d(), a(), signed(23, 11).unless(ZERO)]),
        row(Pixld, 0x7f4).is(
            &[spelled(bits(34, 3), "- COVMASK COVERED OFFSET CENTROID_OFFSET MY_INDEX INVALID0 INVALID1")],
            &[d(), predicate_result(48).unless(PT), address(bits(23, 8))],
        ),
        row(Vild, 0x7f8).is(&[], &[d(), address(bits(23, 8))]),
        row(VoteVtg, 0x870).is(&[spelled(bits(51, 2), "R A RA INVALIDVTGMODE3")], &[unsigned(23, 28)]),
    ]);
}
