"""How much of the error of four constants of very different sizes `--agent tuner` removes.

Usage: python -m benchmarks.tuner [OPTIONS OF harness start]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import harness, write_problem

FILES = {
    "problem.yaml": "objective: {direction: minimize}",
    "seed/solution.py": "def solve():\n    return [0.001, 2.0, 10, 20000.0]\n",
    "evaluator.py": """
def evaluate(candidate, task):
    pairs = zip(candidate.call("solution.py:solve"), [0.0037, 0.62, 45, 91000])
    return sum(abs(value / truth - 1) for value, truth in pairs)
""",
}


def errors(*options: str) -> tuple[float, float]:
    """The sum of the relative errors, before and after."""
    with TemporaryDirectory() as name:
        problem = write_problem(folder := Path(name), FILES)
        status = json.loads(
            harness(folder, "start", problem, "--agent", "tuner", *options, "--json")
        )
    return status["seed_score"], status["best"]["score"]


if __name__ == "__main__":
    before, after = errors(*sys.argv[1:])
    print(f"Error: {before:.4g} before, {after:.4g} after; {1 - after / before:.5%} removed.")
