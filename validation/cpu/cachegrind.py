#!/usr/bin/env python3
"""Compares the misses of the CPU's caches with cachegrind's, on a machine set up as cachegrind's is."""

import json
import shlex
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from harness import FOLDER, options, simulation

ROOT = FOLDER.parents[1]
EXAMPLES = {"rows_and_columns": "1024", "pointer_chase": "16384", "branches": "300000"}
INPUT = "validation/counters.csv"
PROGRAMS = [
    f"gzip -9 -c {INPUT}",
    f"xz -6 -T1 -c {INPUT}",
    "sort --parallel=1 Cargo.lock",
    "perl -e '$h{$_ * 7919} = $_ for 1 .. 50000'",
]

CACHEGRIND = ["--tool=cachegrind", "--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
# Cachegrind has two levels with LRU, indexed by virtual addresses, and fetches every instruction.
SETTINGS = [
    "cpu_core.uop_cache=0",
    "cpu_l1d.prefetcher=none",
    "cpu_l2.size=0",
    "cpu_l3.replacement=lru",
    "cpu_tlb.enabled=false",
]
# Each count, as a sum of our metrics and of cachegrind's events.
COUNTS = {
    "instructions": (["instructions"], ["Ir"]),
    "L1 code misses": (["L1-icache-load-misses"], ["I1mr"]),
    "L1 data misses": (["L1-dcache-load-misses", "L1-dcache-store-misses"], ["D1mr", "D1mw"]),
    "last-level misses": (["cache-misses"], ["ILmr", "DLmr", "DLmw"]),
}


def run(command: Sequence[str | Path]) -> None:
    environment = {"PATH": "/usr/bin:/bin", "PERL_HASH_SEED": "1"}
    subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, check=True)


def compare(arguments: Namespace, command: list[str], folder: Path) -> list[str]:
    statistics, events = folder / "statistics.json", folder / "cachegrind.out"
    run([*simulation(arguments, *SETTINGS), f"--stats={statistics}", *command])
    run(["valgrind", *CACHEGRIND, f"--cachegrind-out-file={events}", *command])
    metrics = json.loads(statistics.read_text())["x86"]["metrics"]
    lines = {line.split()[0]: line.split()[1:] for line in events.read_text().splitlines() if line.strip()}
    totals = dict(zip(lines["events:"], map(int, lines["summary:"]), strict=True))
    pairs = [(sum(map(metrics.get, ours)), sum(totals[name] for name in theirs)) for ours, theirs in COUNTS.values()]
    return [f"{theirs:,} ({ours / theirs - 1:+.1%})" for ours, theirs in pairs]


def main() -> None:
    arguments = options(__doc__).parse_args()
    print("| Program |", " | ".join(COUNTS), "|\n|" + " --- |" * (len(COUNTS) + 1))
    with tempfile.TemporaryDirectory() as folder:
        for name in EXAMPLES:
            run(["gcc", "-O2", "-o", f"{folder}/{name}", f"examples/cpu/{name}.c"])
        examples = [[f"{folder}/{name}", argument] for name, argument in EXAMPLES.items()]
        for command in examples + [shlex.split(program) for program in PROGRAMS]:
            cells = compare(arguments, command, Path(folder))
            print(f"| `{Path(command[0]).name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
