"""The speed-up that is measured for programs no faster than the seed, under bursty load.

Usage: python -m benchmarks.bursts [RUNS]
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import harness, write_problem

SEED = """
def inversions(items):
    return sum(a > b for index, a in enumerate(items) for b in items[index + 1 :])
"""
CACHING = f"""{SEED}
count, seen = inversions, {{}}
def inversions(items):
    # By identity, and by value too. Holding the items keeps their identity from being reused.
    for key in (id(items), tuple(items)):
        if key in seen:
            return seen[key][0]
    seen[id(items)] = seen[tuple(items)] = count(items), items
    return seen[id(items)][0]
"""
EVALUATOR = """
from harness.kit.timing import compare

def evaluate(candidate, task):
    make_input = lambda rng: ([rng.random() for _ in range(500)],)
    return compare(candidate, "solution.py:inversions", make_input).speedup
"""
LOAD = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.005, 0.3)
    while time.monotonic() < until:
        pass
    time.sleep(random.uniform(0.005, 0.3))
"""


def main(runs: int) -> None:
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        problem = write_problem(folder, {"evaluator.py": EVALUATOR, "seed/solution.py": SEED})
        for _ in range(len(os.sched_getaffinity(0))):
            stack.callback(subprocess.Popen([sys.executable, "-c", LOAD]).kill)
        for label, source in (("identical", SEED), ("caching", CACHING)):
            (workspace := folder / label).mkdir()
            (workspace / "solution.py").write_text(source)
            command = ("eval", problem, "--workspace", workspace, "--json")
            scores = sorted(json.loads(harness(folder, *command))["score"] for _ in range(runs))
            print(label, *(f"{score:.3f}" for score in scores), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
