"""Checks a built simulator that has a scheduler called `mine`: python3 check.py [target/release/lab5]"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import grading

simulator = grading.submission(HERE.parent / "target/release/lab5").resolve()
if not simulator.is_file():
    grading.fail(f"there is no {simulator}; build it with `cargo build --release`")


def cycles(scheduler: str) -> float:
    settings = (f"smx.warp_scheduler={scheduler}",)
    return grading.run(HERE.parent / "uneven.cu", simulator=str(simulator), settings=settings).value("uneven", "cycles")


grading.conclude(grading.at_least("the speed-up over gto", cycles("gto") / cycles("mine"), 1.1))
