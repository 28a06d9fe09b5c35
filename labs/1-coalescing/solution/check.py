"""Checks a submission for this lab: python3 check.py [FILE.cu]"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import grading

run = grading.run(grading.submission(HERE / "coalescing.cu"))
grading.conclude(
    grading.at_most("transactions per load", run.value("yours", "gld_transactions_per_request"), 1.1),
    grading.at_most("transactions per store", run.value("yours", "gst_transactions_per_request"), 1.1),
    grading.at_least("the speed-up over by_rows", run.speedup("yours", over="by_rows"), 2),
)
