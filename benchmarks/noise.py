"""How often the truly best of 40 noisy candidates wins, and how true the reported score is.

Usage: python -m benchmarks.noise [RUNS]
"""

import json
import os
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.common import harness, write_problem
from harness.store.runs import open_run

EVALUATOR = """
import random

def evaluate(candidate, task):
    return candidate.call("solution.py:solve")[0] + random.SystemRandom().gauss(0, 8)
"""
AGENT = """
import json, os, sys
attempt = json.load(open(os.environ["HARNESS_CONTEXT"]))["attempt"]
truth = 10 * (attempt == int(sys.argv[1]))
open("solution.py", "w").write(f"def solve(): return {truth}, {attempt}")
"""


def trial(truly_best: int) -> dict[str, float]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        files = {"evaluator.py": EVALUATOR, "agents/agent.py": AGENT}
        problem = write_problem(folder, files | {"seed/solution.py": "def solve(): return 0, 0"})
        agent = f'shell:python -S "$HARNESS_PROBLEM/agents/agent.py" {truly_best}'
        options = ["--generations", "10", "--set", "search.polish=0", "--json"]
        best = json.loads(harness(folder, "start", problem, "--agent", agent, *options))["best"]
        os.environ["HARNESS_HOME"] = str(folder / ".harness")
        attempts = open_run(None).state.attempts.values()
    highest, lucky = max((each.scores("first"), each.number) for each in attempts)
    return {
        "wins": best["attempt"] == truly_best,
        "error": best["score"] - 10 * (best["attempt"] == truly_best),
        "absolute error": abs(best["score"] - 10 * (best["attempt"] == truly_best)),
        "evaluations": sum(1 + len(each.measured) for each in attempts),
        "wins, by the maximum": lucky == truly_best,
        "error, by the maximum": highest[0] - 10 * (lucky == truly_best),
    }


if __name__ == "__main__":
    trials = [trial(7 * each % 40 + 1) for each in range(int((sys.argv[1:] or [30])[0]))]
    for key in trials[0]:
        print(f"{key}: {mean(each[key] for each in trials):.2f}")
