"""Checks a submission for this lab: python3 check.py [FILE.cu]"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import grading

run = grading.run(grading.submission(HERE / "reduce.cu"))
loads = run.value("yours", "shared_load_transactions") / run.value("interleaved", "shared_load_transactions")
grading.conclude(
    grading.at_most("shared loads, as a share of interleaved's", loads, 0.4),
    grading.at_least("the speed-up over interleaved", run.speedup("yours", over="interleaved"), 1.15),
)
