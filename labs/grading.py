"""What the labs' checks share: running a submission and judging its statistics."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

SIMULATOR = os.environ.get("M2S_RS", "m2s-rs")
LABS = Path(__file__).resolve().parent
# Far more than any lab needs, so that a submission that never ends is stopped.
MAX_INSTRUCTIONS = 2_000_000_000
MAX_CYCLES = 20_000_000


@dataclass
class Run:
    """A run that printed PASS. Each kernel's cycles, instructions and metrics are listed under its bare name."""

    output: str
    kernels: dict[str, dict[str, float]]

    def value(self, kernel: str, name: str) -> float:
        if name not in self.kernels.get(kernel, {}):
            fail(f"the kernel `{kernel}` did not run, or has no {name}")
        return self.kernels[kernel][name]

    def speedup(self, kernel: str, over: str) -> float:
        return self.value(over, "cycles") / self.value(kernel, "cycles")


def fail(reason: str) -> NoReturn:
    print(f"FAIL  {reason}")
    sys.exit(1)


def submission(solution: Path) -> Path:
    """The file on the command line, or else the solution."""
    return Path(sys.argv[1]) if len(sys.argv) > 1 else solution


def run(source: Path, *arguments: str, simulator: str = SIMULATOR, settings: tuple[str, ...] = ()) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        program, stats = Path(folder, "program"), Path(folder, "stats.json")
        # With a lab's folder to search, "../lab.h" is found wherever the submission lies.
        build = [simulator, "cc", "-O2", "-I", str(LABS / "1-coalescing"), "-o", str(program), str(source.resolve())]
        if subprocess.run(build, check=False).returncode != 0:
            fail(f"{source} does not build")
        options = [f"--max-instructions={MAX_INSTRUCTIONS}", f"--max-cycles={MAX_CYCLES}", f"--stats={stats}"]
        options += [f"--set={setting}" for setting in settings]
        command = [simulator, "run", "--quiet", *options, str(program), *arguments]
        finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if finished.returncode != 0 or "PASS" not in finished.stdout.split():
            fail(f"{source} gave status {finished.returncode}: {finished.stdout.strip()}")
        launches = json.loads(stats.read_text())["kernels"]
    kernels = {
        launch["name"].split("(")[0]: {key: launch[key] for key in ("cycles", "warp_instructions")} | launch["metrics"]
        for launch in launches
    }
    return Run(finished.stdout, kernels)


def at_least(what: str, value: float, bound: float) -> bool:
    return report(value >= bound, f"{what} is {value:.2f}, and must be at least {bound:g}")


def at_most(what: str, value: float, bound: float) -> bool:
    return report(value <= bound, f"{what} is {value:.2f}, and must be at most {bound:g}")


def report(holds: bool, text: str) -> bool:
    print(f"{'ok  ' if holds else 'FAIL'}  {text}")
    return holds


def conclude(*requirements: bool) -> NoReturn:
    sys.exit(0 if all(requirements) else 1)
