//! Loads, stores, atomics and cache control.

use super::*;
use Opcode::*;

/// The size of an access. `last` is the spelling of the value 7, which only some loads have.
pub fn size(first: u32, last: &str) -> ModifierField {
    choice::<DataType>(bits(first, 3), &format!("U8 S8 U16 S16 [32] 64 128 {last}"))
}

const NO_SIZE: &str = "INVALIDSIZE7";
/// A 128-bit load in which neighbouring lanes are expected to ask for the same address.
const UNIFORM_128: &str = "128=U.128";

pub fn add(rows: &mut Rows) {
    loads_and_stores(rows);
    read_only_loads(rows);
    atomics(rows);
    cache_control(rows);
}

#[rustfmt::skip]
fn loads_and_stores(rows: &mut Rows) {
    let (far, near) = (|| address(bits(23, 32)), || address(bits(23, 24)));
    let cache = |first, spellings| choice::<Cache>(bits(first, 2), spellings);
    let data = || register(2);
    rows.extend([
        Encoding::new(Ld, 0xc00, 0).is(&[flag(55, "E"), cache(59, "[CA] CG CS CV"), size(56, UNIFORM_128)], &[d(), far()]),
        Encoding::new(St, 0xe00, 0).is(&[flag(55, "E"), cache(59, "[WB] CG CS WT"), size(56, NO_SIZE)], &[far(), data()]),
        row(Ldl,    0x7a0).is(&[cache(47, "[CA] CG LU CV"), size(51, NO_SIZE)], &[d(), near()]),
        row(Stl,    0x7a8).is(&[cache(47, "[WB] CG CS WT"), size(51, NO_SIZE)], &[near(), data()]),
        row(Lds,    0x7a4).is(&[size(51, UNIFORM_128)], &[d(), near()]),
        row(Sts,    0x7ac).is(&[size(51, NO_SIZE)], &[near(), data()]),
        row(Ldslk,  0x774).is(&[size(51, NO_SIZE)], &[predicate_result(48), d(), near()]),
        row(Stscul, 0x784).is(&[size(51, NO_SIZE)], &[predicate_result(48), near(), data()]),
        row(Ldc,    0x7c8).is(
            &[size(51, NO_SIZE), choice::<Indexing>(bits(47, 2), "- IL IS ISL")],
            &[d(), byte_constant(Some(bits(10, 8)))],
        ),
        row(Membar, 0x7cc).is(&[choice::<Scope>(bits(10, 2), "CTA GL SYS INVALIDMEMBAR3")], &[]),
    ]);
}

/// `LDG` is `TEX.LZ` or, with a cache hint, `TLD.LZ`. It takes one of the first eight slots, which stand for the sizes,
/// and the channel mask to match.
fn read_only_loads(rows: &mut Rows) {
    let as_tex = Encoding::new(Ldg, 0x600, 1).when(bits(40, 7).is(0x10));
    let as_tld = row(Ldg, 0x700).when(bits(40, 2).and(bits(43, 2)).is(0));
    for (start, cache, slot_at) in [(as_tex, literal("-"), 47), (as_tld, choice::<Cache>(bit(42), "CG CS"), 45)] {
        for (slot, channels) in (0..).zip([1, 1, 1, 1, 1, 3, 15, 1]) {
            let fetch = bits(23, 9).is(0xff).and(bits(34, 5).is(channels)).and(bits(slot_at, 13).is(slot));
            let modifiers = [flag(39, "E"), cache.clone(), size(slot_at, NO_SIZE), phase()];
            rows.push(start.clone().when(fetch).is(&modifiers, &[d(), address(Field(0))]));
        }
    }
}

#[rustfmt::skip]
fn atomics(rows: &mut Rows) {
    let target = || address(bits(31, 20));
    let modifiers = |operations| [
        flag(51, "E"),
        choice::<Atomic>(bits(55, 4), operations),
        choice::<DataType>(bits(52, 3), "[U32] S32 U64 F32=F32.FTZ.RN 128=U128 S64 INVALIDATOMICSIZE#"),
    ];
    rows.extend([
        row(Red, 0x680).when(bits(2, 8).is(0xff))
            .is(&modifiers("ADD MIN MAX INC DEC AND OR XOR INVALIDREDOP#"), &[target(), register(23)]),
        row(Atom, 0x680).is(
            &modifiers("ADD MIN MAX INC DEC AND OR XOR EXCH INVALIDATOMOP9 SAFEADD INVALIDATOMOP#"),
            &[d(), target(), register(23)],
        ),
    ]);
    // The expected and the new value share one register field: they are neighbours, or one of them is zero.
    for (wide, size) in [(0, "[U32]"), (1, "U64=64")] {
        let next = Slot::from(Source::Register(bits(23, 8), 1 + wide as u8));
        let zero = || Slot::from(Source::Fixed(RZ));
        let modifiers = [flag(51, "E"), always::<Atomic>("CAS"), always::<DataType>(size)];
        let cas = |form| row(Atom, 0x778).when(bit(52).is(wide)).when(bits(53, 2).is(form));
        let no_pair = || keyword(literal("???255"));
        rows.push(cas(0).when(bits(23, 8).is(0xff)).is(&modifiers, &[d(), target(), no_pair(), no_pair()]));
        for last in 0xfe - wide..0xff {
            rows.push(cas(0).when(bits(23, 8).is(last)).is(&modifiers, &[d(), target(), register(23), no_pair()]));
        }
        rows.push(cas(2).when(bits(23, 8).is(0xff)).is(&modifiers, &[d(), target(), zero(), no_pair()]));
        for (form, (b, c)) in (0..).zip([(register(23), next), (register(23), zero()), (zero(), register(23))]) {
            rows.push(cas(form).is(&modifiers, &[d(), target(), b, c]));
        }
    }
}

#[rustfmt::skip]
fn cache_control(rows: &mut Rows) {
    let operation = || spelled(bits(2, 4), "QRY1 PF1 PF1.5 PF2 WB IV IVALL RS WBALL RSLB INVALIDCCTLOP#");
    let line = |count| Slot::from(Source::Address { base: bits(10, 8), offset: bits(25, count), scale: 4 });
    rows.extend([
        row(Cctl,  0x7b0).is(&[flag(55, "E"), spelled(bits(6, 3), "- U C I CRS INVALIDCACHETYPE#"), operation()], &[line(30)]),
        row(Cctll, 0x7c0).is(&[spelled(bits(6, 2), "- CRS INVALIDLCACHETYPE#"), operation()], &[line(22)]),
        row(Cctls, 0x7c4).is(&[literal("RSLB")], &[]),
    ]);
}
