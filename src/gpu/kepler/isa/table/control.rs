//! Branches, the divergence stack, barriers and traps.

use super::*;
use Opcode::*;

/// A row of the branch unit, whose words end in 00 and have no `.S`.
fn branch(opcode: Opcode, high: u64, modifiers: &[ModifierField], operands: &[Slot]) -> Encoding {
    Encoding::new(opcode, high, 0).spare(bit(54)).without_sync(modifiers, operands)
}

/// `CC.EQ`, on which a branch depends besides its guard.
fn test(first: u32) -> Slot {
    keyword(condition(first)).unless(Value::Keyword(Modifier::Condition(Condition::True)))
}

pub fn add(rows: &mut Rows) {
    jumps(rows);
    barriers(rows);
    system(rows);
}

#[rustfmt::skip]
fn jumps(rows: &mut Rows) {
    let (uniform, limit) = (|| flag(9, "U"), || flag(8, "LMT"));
    let call = || choice::<Flag>(bit(8), "NOINC -");
    // With bit 7 the target comes from constant memory.
    let direct = [Source::Relative(bits(23, 24)).into(), unsigned(23, 32)];
    for (form, [relative, absolute]) in [(0, direct), (1, [byte_constant(None), byte_constant(None)])] {
        let target = [relative.clone()];
        let jumps = [
            branch(Bra,      0x120, &[uniform(), limit()], &[test(2), relative]),
            branch(Jmp,      0x108, &[uniform(), limit()], &[test(2), absolute.clone()]),
            branch(Jcal,     0x110, &[call()], &[absolute]).unguarded(),
            branch(Cal,      0x130, &[call()], &target).unguarded(),
            branch(Pret,     0x138, &[call()], &target).unguarded(),
            branch(Plongjmp, 0x140, &[], &target).unguarded(),
            branch(Ssy,      0x148, &[], &target).unguarded(),
            branch(Pbk,      0x150, &[], &target).unguarded(),
            branch(Pcnt,     0x158, &[], &target).unguarded(),
        ];
        rows.extend(jumps.map(|jump| jump.when(bit(7).is(form))));
    }
    for (opcode, high, width) in [(Brx, 0x128, 24), (Jmx, 0x100, 32)] {
        rows.extend([
            branch(opcode, high, &[limit()], &[test(2), a(), signed(23, width).unless(ZERO)]).when(bit(7).is(0)),
            branch(opcode, high, &[limit()], &[test(2), byte_constant(Some(bits(10, 8)))]).when(bit(7).is(1)),
        ]);
    }
    rows.extend([
        branch(Exit,    0x180, &[spelled(bit(7), "- KEEPREFCOUNT")], &[test(2)]),
        branch(Longjmp, 0x188, &[], &[test(2)]),
        branch(Ret,     0x190, &[], &[test(2)]),
        branch(Kil,     0x198, &[], &[test(2)]),
        branch(Brk,     0x1a0, &[], &[test(2)]),
        branch(Cont,    0x1a8, &[], &[test(2)]),
        row(Nop, 0x858).is(&[spelled(bit(15), "- TRIG")], &[test(10), unsigned(23, 16).unless(ZERO)]),
    ]);
}

#[rustfmt::skip]
fn barriers(rows: &mut Rows) {
    let (mode, no_predicate) = (bits(35, 3), bits(42, 4).is(7));
    let bar = |value, spelling, more: &[ModifierField], operands: &[Slot]| {
        let modifiers = [&[always::<Barrier>(spelling)], more].concat();
        row(Bar, 0x854).when(mode.is(value)).without_sync(&modifiers, operands)
    };
    let reduction = [choice::<Reduction>(bits(38, 2), "POPC AND OR INVALIDBARMODE3")];
    let always_true = || Slot::from(Source::Fixed(PT)).unless(PT);
    for (a_form, barrier) in [(0, a()), (1, unsigned(10, 8))] {
        for (b_form, count) in [(0, register(23)), (1, unsigned(23, 12))] {
            let optional_count = count.clone().unless(ZERO);
            let forms = [
                bar(0, "SYNC", &[], &[barrier.clone(), optional_count.clone(), always_true()]).when(no_predicate),
                bar(1, "ARV",  &[], &[barrier.clone(), count.clone(), always_true()]).inert(bits(42, 4)),
                bar(2, "RED",  &reduction, &[barrier.clone(), optional_count, s()]),
                bar(3, "SCAN", &[], &[barrier.clone(), count, s()]),
            ];
            rows.extend(forms.map(|row| row.when(bit(47).is(a_form)).when(bit(46).is(b_form))));
        }
    }
    rows.push(bar(4, "SYNCALL", &[], &[]).inert(bits(42, 6)).unguarded());

    let (state, no_barrier) = (bits(35, 2), bits(10, 8).is(0xff));
    let states = || [choice::<BarrierState>(state, "[BAR] RESULT WARP INVALID")];
    rows.extend([
        row(B2r, 0x85c).when(state.is(1)).when(no_barrier).is(&states(), &[d(), predicate_result(48).unless(PT)]),
        row(B2r, 0x85c).when(state.is(2)).when(no_barrier).is(&states(), &[d()]).inert(bits(48, 3)),
        row(B2r, 0x85c).when(state.is(0)).is(&states(), &[d(), unsigned(10, 8)]).inert(bits(48, 3)),
        row(B2r, 0x85c).when(state.is(3)).is(&states(), &[d(), unsigned(10, 8)]),
        row(R2b, 0x860).is(&states(), &[unsigned(31, 4), register(23)]),
    ]);
}

#[rustfmt::skip]
fn system(rows: &mut Rows) {
    let breakpoint = choice::<Breakpoint>(bits(8, 3), "DRAIN=DRAIN_ILLEGAL CAL PAUSE TRAP INT DRAIN ???#");
    let system = [
        branch(Bpt,         0x000, &[breakpoint], &[unsigned(23, 20).unless(ZERO)]),
        branch(Getcrsptr,   0x160, &[], &[d()]),
        branch(Getlmembase, 0x168, &[], &[d()]),
        branch(Setcrsptr,   0x170, &[], &[a()]),
        branch(Setlmembase, 0x178, &[], &[a()]),
        branch(Rtt,         0x1b0, &[spelled(bits(2, 2), "- TERMINATE FALLTHROUGH PREEMPTED")], &[]),
        branch(Sam,         0x1b8, &[], &[]),
        branch(Ram,         0x1c0, &[], &[]),
        branch(Ide,         0x1c8, &[spelled(bit(7), "EN [DI]")], &[unsigned(23, 16).unless(ZERO)]),
    ];
    rows.extend(system.map(Encoding::unguarded));
}
