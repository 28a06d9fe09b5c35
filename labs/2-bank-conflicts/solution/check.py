"""Checks a submission for this lab: python3 check.py [FILE.cu]"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import grading

run = grading.run(grading.submission(HERE / "transpose.cu"))
grading.conclude(
    grading.at_most("transactions per shared load", run.value("yours", "shared_load_transactions_per_request"), 1.1),
    grading.at_most("transactions per shared store", run.value("yours", "shared_store_transactions_per_request"), 1.1),
    grading.at_most("transactions per global store", run.value("yours", "gst_transactions_per_request"), 1.1),
    grading.at_least("the speed-up over tiled", run.speedup("yours", over="tiled"), 1.2),
)
