"""One `candidate.call` against a round trip on a bare pipe, for a number and for a large array.

Usage: python -m benchmarks.calls
"""

import json
import os
import time
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import harness, write_problem

EVALUATOR = """
import time
import numpy as np

def evaluate(candidate, task):
    metrics = {"score": 0}
    for name, value, calls in (("number", 1.5, 20000), ("array", np.ones(12_500_000), 5)):
        candidate.call("solution.py:echo", value)
        began = time.perf_counter()
        for _ in range(calls):
            candidate.call("solution.py:echo", value)
        metrics[name] = (time.perf_counter() - began) / calls
    return metrics
"""


def bare(value: object, calls: int) -> float:
    """The standard library's pipe between two processes, which pickles."""
    ours, theirs = Pipe()
    if (pid := os.fork()) == 0:
        for _ in range(calls):
            theirs.send(theirs.recv())
        os._exit(0)
    began = time.perf_counter()
    for _ in range(calls):
        ours.send(value)
        ours.recv()
    seconds = time.perf_counter() - began
    os.waitpid(pid, 0)
    return seconds / calls


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        files = {"evaluator.py": EVALUATOR, "seed/solution.py": "def echo(value): return value"}
        problem = write_problem(Path(name), files)
        metrics = json.loads(harness(Path(name), "eval", problem, "--json"))["metrics"]
    for kind, floor in (("number", bare(1.5, 20000)), ("array", bare(np.ones(12_500_000), 5))):
        print(f"{kind}: {1000 * metrics[kind]:.3f} ms, {metrics[kind] / floor:.2f} times a pipe's")
