//! Texture and surface instructions.

use super::*;
use Opcode::*;

pub fn add(rows: &mut Rows) {
    textures(rows);
    surface_addresses(rows);
    surface_accesses(rows);
}

#[rustfmt::skip]
fn textures(rows: &mut Rows) {
    let geometry = || keyword(choice::<Geometry>(bits(38, 3), "1D ARRAY_1D 2D ARRAY_2D 3D ARRAY_3D CUBE ARRAY_CUBE"));
    let (channels, nodep) = (|| unsigned(34, 4), || flag(31, "NODEP"));
    let lod = || choice::<Lod>(bits(44, 3), "- LZ LB LL INVALIDBLOD4 INVALIDBLOD5 LBA LLA");
    let query = |spelling| keyword(always::<Query>(spelling));

    // The handle is either in constant memory, at the word that a 13-bit slot names, or in a register (`.B`).
    for bindless in [false, true] {
        let b = || always::<Flag>(if bindless { "B" } else { "-" });
        let slot = |first| if bindless { Source::Fixed(ZERO).into() } else { unsigned(first, 13) };
        let operands = |b, first| [d(), a(), b, slot(first), geometry(), channels()];
        let fetch = |first| operands(register(23).unless(RZ), first);
        let start = |opcode, (high, low), bindless_high| {
            if bindless { row(opcode, bindless_high) } else { Encoding::new(opcode, high, low) }
        };
        let second = if bindless { vec![register(23).unless(RZ)] } else { vec![] };
        rows.extend([
            start(Tex, (0x600, 1), 0x7d8)
                .is(&[b(), lod(), flag(43, "AOFFI"), flag(42, "DC"), flag(41, "NDV"), nodep(), phase()], &fetch(47)),
            start(Tld, (0x700, 2), 0x780).is(
                &[b(), choice::<Lod>(bit(44), "LZ LL"), flag(41, "AOFFI"), flag(43, "MS"), flag(42, "CL"), nodep(), phase()],
                &fetch(45),
            ),
            start(Tld4, (0x700, 1), 0x7dc).is(
                &[choice::<Channel>(bits(45, 2), "R G B A"), b(), choice::<Flag>(bits(43, 2), "- AOFFI PTP INVALIDBTOFF03"),
                    flag(42, "DC"), flag(41, "NDV"), nodep(), phase()],
                &fetch(47),
            ),
            start(Txd, (0x760, 2), 0x7e0).is(&[b(), flag(54, "AOFFI"), nodep(), phase()], &operands(register(23), 41)),
            start(Tmml, (0x768, 2), 0x7e8).is(
                &[b(), literal("LOD"), flag(if bindless { 41 } else { 30 }, "NDV"), nodep(), phase()],
                &[vec![d(), a()], second, vec![slot(41), geometry(), channels()]].concat(),
            ),
        ]);
        let txq = |code, query| start(Txq, (0x754, 2), 0x7d4).when(bits(25, 6).is(code))
            .is(&[b(), nodep(), phase()], &[d(), a(), query, slot(41), channels()]);
        rows.extend([1, 2, 5, 16, 18, 20, 22].into_iter().zip(Query::ALL).map(|(code, it)| txq(code, query(it.text()))));
        // The other even codes are printed as numbers.
        rows.extend((3..32).filter(|half| !(8..12).contains(half))
            .map(|half| txq(2 * half, keyword(literal(&half.to_string())))));
    }
    rows.extend([
        row(Txa,       0x76c).is(&[flag(30, "NDV"), nodep(), phase()], &[d(), a(), unsigned(41, 13), channels()]),
        row(Texdepbar, 0x770).is(&[], &[unsigned(23, 6)]).inert(bits(2, 5)),
        row(Stp,       0x750).is(&[spelled(bit(34), "- WAIT"), phase()], &[unsigned(23, 8)]).unguarded(),
    ]);
}

#[rustfmt::skip]
fn surface_addresses(rows: &mut Rows) {
    let layout = choice::<SurfaceLayout>(bits(52, 4), "SD SD SD SD SD PL PL PL PL PL BL BL BL BL BL INVALIDSMODE15");
    let element = choice::<DataType>(bits(52, 4), &format!("{} -", "U8=R1 U16=R2 32=R4 64=R8 128=R16 ".repeat(3)));
    let default = bits(52, 4).is(0);
    alu (rows, Suclamp, ([0xd80, 0xb00], INTEGER),
        &[choice::<Geometry>(bit(56), "1D [2D]"), signedness(51), layout.silent_if(default), element.silent_if(default)],
        |b| [predicate_result(48), d(), a(), b, signed(42, 6)]);
    alu3(rows, Subfm,   ([0xde8, 0xb68], INTEGER), &[choice::<Geometry>(bit(50), "[2D] 3D")],
        |b, c| [predicate_result(51), d(), a(), b, c]);
    alu3(rows, Sueau,   ([0xdec, 0xb6c], INTEGER), &[], |b, c| [d(), a(), b, c]);
}

#[rustfmt::skip]
fn surface_accesses(rows: &mut Rows) {
    let target = || address(Field(0));
    let size = |first| choice::<DataType>(bits(first, 3), "U8 S8 U16 S16 32 64 128 INVALIDSIZE7");
    let offset_type = |first| choice::<DataType>(bits(first, 2), "U32 S32 U8 S8");
    let outside = |first, spellings| choice::<OutOfRange>(bits(first, 2), spellings);

    for (high, format, cache, sized) in [(0x300, constant(), 54, 56), (0x798, register(23), 31, 33)] {
        let cache = choice::<Cache>(bits(cache, 2), "CA [CG] CS CV");
        rows.push(row(Suldga, high).when(bits(48, 4).is(0))
            .is(&[literal("B"), cache, size(sized), outside(46, "IGN=Z TRAP INVALIDSURFACECLAMP3 SDCL"),
                offset_type(52)], &[d(), target(), format, s()]));
    }
    // The second form packs the same fields 21 bits higher. A mask of channels makes the store a formatted one.
    for (high, format, first, cache, sized) in [(0x380, constant(), 2, 54, 56), (0x79c, register(2), 23, 31, 33)] {
        let (channels, cache) = (bits(first + 2, 4), choice::<Cache>(bits(cache, 2), "WB [CG] CS WT"));
        let operands = [target(), format, register(42), predicate(50)];
        rows.extend([
            row(Sustga, high).when(channels.is(0))
                .is(&[literal("B"), cache.clone(), size(sized), outside(first, "IGN TRAP INVALIDSURFACECLAMP3 SDCL"), offset_type(first + 6)], &operands),
            row(Sustga, high).spare(bit(sized + 2)).is(
                &[always::<Flag>("P"), cache, spelled(channels, "- R G RG B RB GB RGB A RA GA RGA BA RBA GBA -"),
                    spelled(bits(sized, 2), "- INVALIDRF#"), outside(first, "IGN TRAP INVALIDSURFACECLAMP3 [SDCL]"),
                    choice::<DataType>(bits(first + 6, 2), "[U32] S32 U8 S8")],
                &operands,
            ),
        ]);
    }
}
