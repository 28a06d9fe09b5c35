"""Checks a submission for this lab: python3 check.py [FILE.cu]"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import grading

run = grading.run(grading.submission(HERE / "occupancy.cu"), "1")
grading.conclude(
    grading.at_most("the occupancy", run.value("yours", "achieved_occupancy"), 0.07),
    grading.at_least("the speed-up over one_by_one", run.speedup("yours", over="one_by_one"), 3),
)
