"""Runs on small C projects, from `init` on, with a scripted agent.

Usage: python -m benchmarks.projects builds | nothing [RUNS] | gain [RUNS] | hyperfine [RUNS]

builds     a run of two attempts, with a build of 2 s and a benchmark of 0.1 s
nothing    how many runs name a winner, when no attempt changes anything that matters
gain       how many runs find the one attempt in four that is 5% faster
hyperfine  the time and the precision of one speed-up, beside hyperfine's
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import log
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import harness
from harness.problem.load import read_problem
from harness.run.judging import judging

PROGRAM = """\
#include <stdio.h>
int main(void) {
    volatile unsigned long x = 1;
    for (long i = 0; i < STEPS * 105L; i++) x = x * 3 + 1;
    puts("done");
}
"""
AGENT = """\
n=$(sed -n 's/^ "attempt": \\([0-9]*\\).*/\\1/p' "$HARNESS_CONTEXT")
echo "enum { unused = $n };" >> main.c
[ "$n" != "$1" ] || sed -i s/105L/100L/ main.c
"""


@contextmanager
def project(seconds: float, build_seconds: float = 0) -> Iterator[Path]:
    """One whose benchmark takes about so long."""
    with TemporaryDirectory() as home:
        (folder := Path(home, "project")).mkdir()
        (folder / "main.c").write_text(PROGRAM.replace("STEPS", "200000"))
        subprocess.run(["cc", "-O1", "-o", f"{home}/main", "main.c"], cwd=folder, check=True)
        pace = min(timed(f"{home}/main") for _ in range(5))
        (folder / "main.c").write_text(PROGRAM.replace("STEPS", str(int(200000 * seconds / pace))))
        build = f"sleep {build_seconds}; cc -O1 -o main main.c"
        commands = ("--build", build, "--test", "test -x main", "--benchmark", "./main")
        harness(folder, "init", *commands, home=folder.parent)
        (folder / "problem/agent.sh").write_text(AGENT)
        yield folder


def timed(*command: str | Path) -> float:
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - began


def search(folder: Path, population: int, faster: int = 0) -> dict[str, Any]:
    agent = f"shell:sh $HARNESS_PROBLEM/agent.sh {faster}"
    options = ("--generations", "1", "--population", str(population), "--json")
    status: dict[str, Any] = json.loads(
        harness(folder, "start", "problem", "--agent", agent, *options, home=folder.parent)
    )
    return status


def builds(runs: int = 3) -> None:
    with project(0.1, build_seconds=2) as folder:
        for faster in (0, 1) * runs:
            began, best = time.monotonic(), search(folder, 2, faster)["best"]["attempt"]
            print(
                f"{time.monotonic() - began:.0f} s; {faster} is faster, and {best} wins", flush=True
            )


def winners(runs: int, faster: int) -> None:
    with project(0.01) as folder:
        found = []
        for _ in range(runs):
            status = search(folder, 4, faster)
            found.append(status["best"]["attempt"])
            print(f"{found[-1]} wins in {status['seconds']:.0f} s", file=sys.stderr, flush=True)
    print(f"{found.count(faster)} of {runs} runs end with attempt {faster} as the best")


def hyperfine(runs: int = 20) -> None:
    """Each times one program against itself, so the spread of the results is the error."""
    for seconds in (0.01, 0.1):
        with project(seconds) as folder:
            source, main = folder / "problem", folder.parent / "main"
            subprocess.run(["cc", "-O1", "-o", main, folder / "main.c"], check=True)
            results: dict[str, list[tuple[float, float]]] = {}
            with judging(read_problem(source), source, True) as judge:
                judge.score({}, "train", {})
                for _ in range(runs):
                    verdict = judge.score({}, "train", {})
                    results.setdefault("harness", []).append((verdict.seconds, verdict.score or 0))
                    for count in (3, 10, 30):
                        results.setdefault(f"hyperfine -r {count}", []).append(_peer(main, count))
        for name, pairs in results.items():
            took, error = mean(each[0] for each in pairs), stdev(log(each[1]) for each in pairs)
            print(f"{seconds} s, {name}: {took:.2f} s for an error of {error:.2%}", flush=True)


def _peer(main: Path, count: int) -> tuple[float, float]:
    report = main.with_suffix(".json")
    took = timed("hyperfine", "-N", "-r", str(count), "--export-json", report, main, main)
    first, second = (each["mean"] for each in json.loads(report.read_text())["results"])
    return took, first / second


if __name__ == "__main__":
    match sys.argv[1:2], [int(each) for each in sys.argv[2:]]:
        case ["builds"], counts:
            builds(*counts)
        case ["nothing"], counts:
            winners(*counts or [40], faster=0)
        case ["gain"], counts:
            winners(*counts or [10], faster=3)
        case ["hyperfine"], counts:
            hyperfine(*counts)
        case _:
            sys.exit(__doc__)
