#!/usr/bin/env python3
"""Compares each instruction's latency and throughput with a file of the InstLatx64 repository.

The model's figures come from GenuineIntel00306C3_HaswellXeon_InstLatX64.txt. The program that measured them is not
public, so each line's loop is made anew from its name; docs/cpu-accuracy.md gives the rules. The exit status is 1 if
the mean error on the check half is too large.
"""

import re
import struct
import subprocess
import sys
import tempfile
import zlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from harness import options, output_of, simulation

MEAN_LIMIT = 0.05
COPIES = 240
# A fused multiply-add has a latency of 5 and a published throughput of 5/8, so eight registers took turns.
VECTOR_CHAINS = 8
# A loop runs so many times: to warm up, and twice more for a difference.
TURNS = (2, 2, 6)
LOOPS_PER_PROGRAM = 400

LINE = re.compile(r"\s*(?:Inst\s+)?\d+ \S+\s*:\s*(.+?)\s*L:(.*)T:(.*)")
FIGURE = re.compile(r"([\d.]+)ns=\s*([\d.]+)c")
# rbx points at zeros, rcx holds a count or a divisor, and r15 counts the turns. These take turns in a loop.
GENERAL = [
    *({8: f"{name}l", 16: f"{name}x", 32: f"e{name}x", 64: f"r{name}x"} for name in "ad"),
    *({8: f"{name}l", 16: name, 32: f"e{name}", 64: f"r{name}"} for name in ("si", "di", "bp")),
    *({8: f"r{number}b", 16: f"r{number}w", 32: f"r{number}d", 64: f"r{number}"} for number in range(8, 15)),
]
COUNT = {8: "cl", 16: "cx", 32: "ecx", 64: "rcx"}
SIZES = {8: "byte", 16: "word", 32: "dword", 64: "qword", 128: "xmmword", 256: "ymmword"}
IMMEDIATES = {"imm8": "5", "im8": "5", "imm16": "0x1234", "imm32": "0x12345678", "imm64": "0x123456789abcdef"}
# The emulated processor lacks the first. The names of the others do not tell what was run.
LEFT_OUT = re.compile(r"RDRAND|upd|ax/[er]?dx|2\^|\+ ?FADD|FMUL st\(2|\.\.|xm1,|LSpair|, FXCH|0x66")


@dataclass(frozen=True)
class Loop:
    name: str
    measure: str
    published: float
    # The instructions of each copy.
    copies: Sequence[Sequence[str]]
    has_special_operands: bool

    @property
    def group(self) -> str:
        """A mnemonic is in the same half as its AVX form."""
        if self.has_special_operands:
            return "special operands"
        mnemonic = re.split(r"[ +]", self.name.removeprefix("LOCK "))[0].removeprefix("V")
        return "check" if zlib.crc32(mnemonic.encode()) % 2 else "fit"


def operand(text: str, copy: int, is_chain: bool, is_load: bool) -> str:
    """In a chain every copy has the same registers and address. Otherwise they take turns."""
    turn = 0 if is_chain else copy
    if found := re.fullmatch(r"r(?:([12])_)?(8|16|32|64)", text):
        return (COUNT if found[1] == "2" else GENERAL[turn % len(GENERAL)])[int(found[2])]
    if found := re.fullmatch(r"(xmm?|ymm?|xm|ym|mm)([12]?)", text):
        if found[1] == "mm":
            return "mm7" if found[2] == "2" else f"mm{turn % 7}"
        return f"{found[1][0]}mm{15 if found[2] == '2' else 1 + turn % VECTOR_CHAINS}"
    if found := re.fullmatch(r"\[?m(em|\d+)(?: ?\+ ?(\d+))?\]?", text):
        bits = 0 if found[1] == "em" else int(found[1])
        place = "rbx + rax" if is_chain and is_load else f"rbx + {turn % 12 * max(bits // 8, 8) + int(found[2] or 0)}"
        return f"{SIZES[bits]} ptr [{place}]" if bits else f"[{place}]"
    if text.startswith("[r"):
        register = GENERAL[turn % len(GENERAL)][64]
        return re.sub(r"r\d*", register, text).replace("disp8", "8")
    return {"st(i)": f"st({1 + turn % 7})", "<xmm0>": "xmm0", **IMMEDIATES}.get(text, text)


def instruction(form: str, copy: int, is_chain: bool, is_alone: bool) -> str:
    form = re.sub(r"^(FDIV|FSQRT)\d+", r"\1", form).replace("FSQRT st", "FSQRT")
    if found := re.fullmatch(r"I?DIV r(\d+).*", form):
        return f"{form.split()[0]} {COUNT[int(found[1])]}"
    if found := re.fullmatch(r"(I?MUL) r(\d+) \((\w+)\)", form):
        return f"{found[1]} {found[3] if is_chain else COUNT[int(found[2])]}"
    if is_chain and is_alone and (found := re.fullmatch(r"MOV r(32|64), ?\[m\d+\]", form)):
        return f"mov {GENERAL[2][int(found[1])]}, [rsi]"
    if is_chain and (found := re.fullmatch(r"XCHG r(\d+), r\1", form)):
        # With rax it would be a nop.
        return f"xchg {GENERAL[1][int(found[1])]}, {GENERAL[1][int(found[1])]}"
    found = re.fullmatch(r"((?:LOCK )?\S+) *(.*?)(?: +\(.*\))?", re.sub(r"^(\S+) \(.*", r"\1", form))
    assert found
    mnemonic, texts = found[1], [text.strip() for text in found[2].split(",") if text.strip()]
    is_load = is_alone and mnemonic != "XCHG" and bool(texts) and texts[0].startswith("r")
    if mnemonic in ("CMPXCHG8B", "CMPXCHG16B"):
        texts = ["[m64]" if mnemonic == "CMPXCHG8B" else "[m128]"]
    return f"{mnemonic} {', '.join(operand(text, copy, is_chain, is_load) for text in texts)}"


def forms_of(name: str, earlier: Sequence[str]) -> list[str]:
    """The instructions that a line names. Those without operands take the operands of an earlier line."""

    def latest(mnemonic: str, wanted: str = "") -> str:
        return next((form for form in reversed(earlier) if re.match(f"{mnemonic} .*{wanted}", form)), mnemonic)

    if name.endswith("LS pair"):
        mnemonic, offset = name.split()[0], r"\+" if "unaligned" in name else r"\d\]"
        return [latest(mnemonic, rf", ?\[m.*{offset}"), latest(mnemonic, rf"\[m.*{offset}.*,")]
    parts = [part.strip() for part in re.split(r"\+(?![^\[]*\])", name)]
    if len(parts) == 1:
        return [latest(name.split()[0], "m, ?[xy]mm") if re.fullmatch(r"V?(DIV|SQRT)\w+ \(.*", name) else name]
    if "," in parts[-1]:
        return [part if " " in part else f"{part} {parts[-1].split(maxsplit=1)[1]}" for part in parts]
    if re.match("PUSH", name):
        return parts
    return [latest(part.split()[0], "".join(parts[-1].split()[1:])) for part in parts]


def loops_of(text: str) -> Iterator[Loop]:
    earlier: list[str] = []
    for line in filter(None, map(LINE.fullmatch, text.splitlines())):
        name, forms = line[1], [line[1]] if LEFT_OUT.search(line[1]) else forms_of(line[1], earlier)
        is_special = bool(re.search(r"DIV|SQRT|FSIN|FCOS|CPUID", name) and re.search(r" \(|\d/|^F\w+(32|64)", name))
        if forms == [name] and not is_special and not LEFT_OUT.search(name):
            earlier.append(name)
        for measure, figure in ("latency", FIGURE.search(line[2])), ("throughput", FIGURE.search(line[3])):
            if figure and float(figure[2]) > 0 and (measure == "latency" or len(forms) == 1):
                copies = [
                    [instruction(form, copy, measure == "latency", len(forms) == 1) for form in forms]
                    for copy in range(0 if LEFT_OUT.search(name) else COPIES)
                ]
                # A latency has one decimal, so it is 0.3 where the time in nanoseconds shows a quarter.
                is_rounded = measure == "latency" and figure[2] == "0.3" and float(figure[1]) < 0.085
                yield Loop(name, measure, 0.25 if is_rounded else float(figure[2]), copies, is_special)


def assembling(loops: Sequence[Loop], folder: Path) -> list[Loop]:
    """Those that the assembler takes."""
    source = ".intel_syntax noprefix; .arch .noavx512f\n" + "".join("; ".join(loop.copies[0]) + "\n" for loop in loops)
    command = ["as", "-o", str(folder / "probe.o")]
    errors = subprocess.run(command, input=source, capture_output=True, text=True, check=False).stderr
    refused = {int(line) - 2 for line in re.findall(r":(\d+): Error", errors)}
    return [loop for position, loop in enumerate(loops) if position not in refused]


def source_of(loop: Loop, position: int) -> str:
    first = loop.copies[0][0].upper()
    x87 = ["fld1"] * 8 if first.startswith("F") else []
    # These move their pointers, which each turn puts back.
    resets = ["lea rsp, [rbx + 8192]"] if first.startswith(("PUSH", "POP ")) else []
    if re.fullmatch(r"(CMPS|LODS|STOS|MOVS|SCAS)[BWDQ] |V?MASKMOV(Q|DQU).*", first):
        resets = ["mov rsi, rbx", "lea rdi, [rbx + 2048]"]
    lines = [
        "mov qword ptr [turn], 0",
        "1: fninit; vzeroall; cld; mov edi, offset zeros; mov ecx, 2048; xor eax, eax; rep stosq",
        *(f"mov dword ptr [rbx + {8 * place}], 0x1f80" for place in range(12) if "MXCSR" in first),
        *x87,
        "mov rcx, [turn]; mov r15, [turns + 8 * rcx]; rdtsc; mov [started], eax",
        "xor eax, eax; xor edx, edx; mov ecx, 1; mov esi, offset itself",
        ".p2align 6\n2:",
        *resets,
        *(line for copy in loop.copies for line in copy),
        "dec r15; jnz 2b",
        f"rdtsc; sub eax, [started]; mov rcx, [turn]; mov [results + {4 * len(TURNS) * position} + 4 * rcx], eax",
        f"mov ebx, offset zeros; inc qword ptr [turn]; cmp qword ptr [turn], {len(TURNS)}; jne 1b",
    ]
    return "\n".join(lines) + "\n"


def measure(loops: Sequence[Loop], folder: Path, arguments: Namespace) -> list[float]:
    size = 4 * len(TURNS) * len(loops)
    (folder / "loops.s").write_text(
        ".intel_syntax noprefix\n.data\n.p2align 12\nzeros: .zero 16384\nitself: .quad itself\nturn: .quad 0\n"
        f"started: .quad 0\nturns: .quad {', '.join(map(str, TURNS))}\nresults: .zero {size}\n"
        ".text\n.globl _start\n_start: mov ebx, offset zeros; lea rsp, [rbx + 8192]\n"
        + "".join(source_of(loop, position) for position, loop in enumerate(loops))
        + f"mov eax, 1; mov edi, 1; mov esi, offset results; mov edx, {size}; syscall\n"
        "mov eax, 60; xor edi, edi; syscall\n",
        encoding="utf-8",
    )
    output_of(["gcc", "-nostdlib", "-static", "-o", folder / "loops", folder / "loops.s"])
    # The published figures show the limits of the decoders, so those loops were too long for the cache of decoded code.
    printed = output_of([*simulation(arguments, "cpu_core.uop_cache=0", "cpu_branch.perfect=true"), folder / "loops"])
    return [(long - short) / (TURNS[2] - TURNS[1]) / COPIES for _, short, long in struct.iter_unpack("<3I", printed)]


def main() -> int:
    parser = options(__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--list", metavar="GROUP", help="print the figures of this group that are over 10%% off")
    arguments = parser.parse_args()
    published = list(loops_of(arguments.file.read_text(encoding="latin-1")))
    if not published:
        raise SystemExit(f"{arguments.file} has no latencies in InstLatx64's format")
    with tempfile.TemporaryDirectory() as name:
        loops = assembling([loop for loop in published if loop.copies], Path(name))
        batches = (loops[start : start + LOOPS_PER_PROGRAM] for start in range(0, len(loops), LOOPS_PER_PROGRAM))
        cycles = [figure for batch in batches for figure in measure(batch, Path(name), arguments)]

    errors: dict[tuple[str, str], list[float]] = {}
    for loop, simulated in zip(loops, cycles, strict=True):
        error = simulated / loop.published - 1
        errors.setdefault((loop.group, loop.measure), []).append(abs(error))
        if loop.group == arguments.list and abs(error) > 0.1:
            print(f"{loop.name:32} {loop.measure:10} {loop.published:7.2f} {simulated:7.2f} {error:+6.0%}")
    print(f"{len(loops)} of {len(published)} figures\n{'':28} figures   mean  median  within 5%")
    for (group, kind), of in sorted(errors.items()):
        close = sum(error <= 0.05 for error in of) / len(of)
        print(f"{group:17} {kind:10} {len(of):7} {fmean(of):6.1%} {median(of):7.1%} {close:10.0%}")
    mean = fmean(errors["check", "latency"] + errors["check", "throughput"])
    print(f"check, both: {mean:.1%}")
    return int(mean > MEAN_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
