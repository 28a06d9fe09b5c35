//! The video instructions: scalar ones on parts of registers, and two- and four-way SIMD.

use super::*;
use Opcode::*;

/// One form of a video instruction's two sources.
#[derive(Clone)]
struct Sources {
    when: Pattern,
    /// Of `a` and of `b`.
    types: [ModifierField; 2],
    a: Slot,
    b: Slot,
}

/// Adds a row for each form of the sources. `before` and `after` are the modifiers around their types.
fn video<const N: usize>(
    rows: &mut Rows,
    start: Encoding,
    forms: Vec<Sources>,
    [before, after]: [&[ModifierField]; 2],
    operands: impl Fn(Slot, Slot) -> [Slot; N],
) {
    for Sources { when, types, a, b } in forms {
        rows.push(start.clone().when(when).is(&[before, &types, after].concat(), &operands(a, b)));
    }
}

/// Bit 53 makes `b` a register; without it, `b` is a 16-bit immediate that its type extends.
const B_IS_REGISTER: Field = bit(53);

fn scalar(b_sign: Field) -> Vec<Sources> {
    let (a_type, b_type) = (bits(39, 3).and(bit(51)), bits(31, 3).and(b_sign));
    let types =
        |field| choice::<DataType>(field, "U8 U8 U8 U8 U16 U16 U32 INVALIDSEL7 S8 S8 S8 S8 S16 S16 S32 INVALIDSEL7");
    let part = |first| parts(bits(first, 3), "[B0] B1 B2 B3 [H0] H1 - -");
    let both_words = a_type.is(14).and(b_type.is(14));
    vec![
        Sources {
            when: B_IS_REGISTER.is(1),
            types: [a_type, b_type].map(|field| types(field).silent_if(both_words)),
            a: a().part(part(39)),
            b: register(23).part(part(31)),
        },
        Sources {
            when: B_IS_REGISTER.is(0),
            types: [types(a_type), choice::<DataType>(b_sign, "U16 S16")],
            a: a().part(part(39)),
            b: unsigned(23, 16),
        },
    ]
}

/// The types of both sources of a SIMD instruction, which the syntax leaves out only if both are signed.
fn lane_types(signs: [u32; 2], spellings: &str) -> [ModifierField; 2] {
    let both = bit(signs[0]).and(bit(signs[1])).is(3);
    signs.map(|sign| choice::<DataType>(bit(sign), spellings).silent_if(both))
}

fn two_way(signs: [u32; 2]) -> Vec<Sources> {
    let halves = |first, default| {
        let all = "00 01 02 03 10 11 12 13 20 21 22 23 30 31 32 33";
        parts(bits(first, 4), &all.replace(default, &format!("[{default}]")))
    };
    let forms = [
        (1, a().part(halves(37, "10")), register(23).part(halves(33, "32"))),
        (0, a().part(parts(bits(39, 2), "00 01 [10] 11")), unsigned(23, 16)),
    ];
    forms.map(|(form, a, b)| Sources { when: B_IS_REGISTER.is(form), types: lane_types(signs, "U16 S16"), a, b }).into()
}

#[rustfmt::skip]
fn four_way(signs: [u32; 2]) -> Vec<Sources> {
    let a = a().part(parts(bits(35, 4),
        "0000 1111 2222 3333 [3210] 4321 5432 6543 3201 3012 0213 3120 1230 2310 INVALIDASEL4%"));
    let b = register(23).part(parts(bits(31, 4),
        "4444 5555 6666 7777 [7654] 6543 5432 4321 4567 6745 5476 INVALIDBSEL4%"));
    let forms = [(bits(31, 4).is(15), unsigned(23, 8)), (Pattern::default(), b)];
    forms.map(|(when, b)| Sources { when, types: lane_types(signs, "U8 S8"), a: a.clone(), b }).into()
}

fn result(position: u32) -> ModifierField {
    choice::<VideoResult>(bit(position), "UD [SD]")
}

/// An absolute difference is unsigned unless it says otherwise.
fn difference(position: u32) -> ModifierField {
    choice::<VideoResult>(bit(position), "[UD] SD")
}

fn plain(a: Slot, b: Slot) -> [Slot; 4] {
    [d(), a, b, register(42)]
}

/// The operands of a sum whose signs start at bit `first`.
fn sum(first: u32) -> impl Fn(Slot, Slot) -> [Slot; 4] {
    let minus = Negations::at(first);
    move |a, b| plain(minus.first(a), minus.second(b))
}

pub fn add(rows: &mut Rows) {
    scalars(rows);
    simd(rows);
}

#[rustfmt::skip]
fn scalars(rows: &mut Rows) {
    let merge = || choice::<Merge>(bits(54, 3), "MRG_16H MRG_16L MRG_8B0 MRG_8B2 ACC MIN MAX -");
    let (typed, shift) = (|| scalar(bit(52)), || scalar(Field(0)));
    video(rows, Encoding::new(Vadd, 0x000, 1), typed(),
        [&[result(57)], &[Negations::at(59).both("PO"), sat(58), merge(), cc(50)]], sum(59));
    video(rows, row(Vabsdiff, 0xa00), typed(), [&[difference(57)], &[sat(58), merge(), cc(50)]], plain);
    video(rows, Encoding::new(Vmnmx, 0xe00, 1), typed(),
        [&[result(57)], &[flag(59, "MX"), sat(58), merge(), cc(50)]], plain);
    video(rows, row(Vshl, 0xb80), shift(), [&[result(57)], &[flag(52, "W"), sat(58), merge(), cc(50)]], plain);
    video(rows, row(Vshr, 0xb00), shift(), [&[result(57)], &[flag(52, "W"), sat(58), merge(), cc(50)]], plain);
    video(rows, row(Vset, 0x000), typed(), [&[integer_compare(bits(57, 3))], &[merge(), cc(50)]], plain);
    video(rows, row(Vsetp, 0x878), typed(), [&[integer_compare(bits(46, 2).and(bit(50)))], &[boolean(48)]],
        |a, b| [p(), q(), a, b, s()]);

    let minus = Negations::at(56);
    let scale = choice::<VideoScale>(bits(54, 2), "- SHR_7 SHR_15 INVALIDVMADSCALE3");
    video(rows, row(Vmad, 0xf80), typed(), [&[], &[minus.both("PO"), scale, sat(58), cc(50)]],
        |a, b| [d(), minus.first(a), b, minus.second(register(42))]);
}

#[rustfmt::skip]
fn simd(rows: &mut Rows) {
    let merge = |first| choice::<Merge>(bits(first, 2), "- ACC INVALIDRED#");
    let halves = |first| choice::<Lanes>(bits(first, 2), "???0 X Y [XY]");
    let bytes = |first| choice::<Lanes>(bits(39, 2).and(bits(first, 2)),
        "???0 Z W ZW X XZ XW XZW Y YZ YW YZW XY XYZ XYW [XYZW]");
    let (two, four) = (|| two_way([51, 52]), || four_way([51, 52]));
    let select = |a, b| [d(), a, b, s()];

    video(rows, Encoding::new(Vadd2, 0x200, 1), two(),
        [&[result(41)], &[Negations::at(59).both("AVRG"), sat(58), merge(56), halves(54), cc(50)]], sum(59));
    video(rows, row(Vabsdiff2, 0xa80), two(), [&[difference(41)], &[sat(58), merge(56), halves(54), cc(50)]], plain);
    video(rows, Encoding::new(Vmnmx2, 0xf00, 1), two(),
        [&[result(41)], &[flag(59, "MX"), sat(58), merge(56), halves(54), cc(50)]], plain);
    video(rows, row(Vset2, 0x100), two_way([41, 56]),
        [&[integer_compare(bits(57, 3))], &[merge(51), halves(54), cc(50)]], plain);
    video(rows, row(Vsel2, 0x790), two(), [&[result(41)], &[sat(54), merge(48), halves(46), cc(50)]], select);

    video(rows, Encoding::new(Vadd4, 0xd00, 1), four(),
        [&[result(41)], &[Negations::at(58).both("AVRG"), sat(53), merge(56), bytes(54), cc(50)]], sum(58));
    video(rows, row(Vabsdiff4, 0x800), four(), [&[difference(41)], &[sat(53), merge(56), bytes(54), cc(50)]], plain);
    video(rows, row(Vmnmx4, 0xf00), four(),
        [&[result(41)], &[flag(58, "MX"), sat(53), merge(56), bytes(54), cc(50)]], plain);
    video(rows, row(Vset4, 0xe80), four_way([41, 58]),
        [&[integer_compare(bits(51, 3))], &[merge(56), bytes(54), cc(50)]], plain);
    video(rows, row(Vsel4, 0x874), four(), [&[result(41)], &[sat(53), merge(48), bytes(46), cc(50)]], select);
}
