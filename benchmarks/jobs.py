"""How many more attempts 64 jobs finish than one, and whether scores stay true with so many.

Usage: python -m benchmarks.jobs [GENERATIONS]
"""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import harness, write_problem
from benchmarks.killing import FILES

JOBS = 64
_NUMBER = """$(sed -n 's/^ "attempt": \\([0-9]*\\),/\\1/p' "$HARNESS_CONTEXT")"""
SLEEPER = f'shell:sleep 5; echo "def solve(): return {_NUMBER}" > solution.py'
# Each needs a quarter of its time limit, and all arrive together.
_BURN = "import time\nwhile time.process_time() < 0.5: pass"
BURNER = f'shell:echo "{_BURN}\ndef solve(): return {_NUMBER}" > solution.py'


def search(agent: str, jobs: int, generations: int) -> tuple[float, Counter[str]]:
    """Attempts a minute over the whole command, and their verdicts."""
    sizes = ["--jobs", str(jobs), "--population", str(jobs), "--generations", str(generations)]
    keys = ["search.polish=0", "budget.usd=null", "limits.candidate_seconds=2"]
    with TemporaryDirectory() as scratch:
        problem, began = write_problem(folder := Path(scratch), FILES), time.monotonic()
        harness(
            folder, "start", problem, "--agent", agent, *sizes, *(f"--set={each}" for each in keys)
        )
        minutes = (time.monotonic() - began) / 60
        attempts = json.loads(harness(folder, "attempts", "--json"))
    return len(attempts) / minutes, Counter(each["verdict"] for each in attempts)


if __name__ == "__main__":
    generations = int(sys.argv[1]) if sys.argv[1:] else 8
    print(f"load average before: {os.getloadavg()[0]:.1f}")
    (one, _), (many, verdicts) = (search(SLEEPER, each, generations) for each in (1, JOBS))
    print(
        f"attempts a minute: {one:.1f} with 1 job, {many:.1f} with {JOBS}: {many / one:.1f} times"
    )
    print(f"their verdicts: {dict(verdicts)}")
    print(f"{JOBS} candidates that each need a core: {dict(search(BURNER, JOBS, 1)[1])}")
