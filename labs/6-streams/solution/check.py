"""Checks a submission for this lab: python3 check.py [FILE.cu]"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import grading

lines = [line.split() for line in grading.run(grading.submission(HERE / "overlap.cu"), "4").output.splitlines()]
times = {words[0]: float(words[1]) for words in lines if words[-1:] == ["us"]}
if not (times.get("in_turn") and times.get("yours")):
    grading.fail("the program must print the times of in_turn and of yours, as the starter does")
grading.conclude(grading.at_least("the speed-up over in_turn", times["in_turn"] / times["yours"], 1.5))
