"""Compares a scripted provider's bill with the cap and the run's own figure, over random runs.

Usage: python -m benchmarks.caps [API_ROUNDS [CLI_ROUNDS [FIRST_SEED]]]
Each round is a line of JSON. The rounds of CLIs use those in .tools.
"""

import json
import resource
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.agents.conftest import MODELS
from tests.agents.till import Round, play

_AT_ONCE = 3  # A round spends most of its time waiting.


def one(seed: int, cli: str | None) -> Round:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        played = play(seed, Path(folder), cli)
    print(json.dumps(asdict(played) | {"faults": played.faults}), flush=True)
    return played


def summary(rounds: list[Round]) -> dict[str, object]:
    billed = [each for each in rounds if each.bill]
    return {
        "rounds": len(rounds),
        "calls": sum(each.calls for each in rounds),
        "events": Counter(event for each in rounds for event in each.events),
        "failed": [each.seed for each in rounds if each.faults],
        "past_the_cap": sum(each.bill > each.cap for each in rounds),
        "largest_bill_over_cap": max(each.bill / each.cap for each in billed),
        "median_figure_over_bill": median(each.figure / each.bill for each in billed),
    }


def main(api_rounds: int = 470, cli_rounds: int = 30, first: int = 0) -> None:
    agents = [None] * api_rounds + [each for each, _ in zip(cycle(MODELS), range(cli_rounds))]
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        rounds = list(threads.map(one, range(first, first + len(agents)), agents))
    for part in filter(None, (rounds[:api_rounds], rounds[api_rounds:])):
        print(json.dumps(summary(part)))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps({"cpu_minutes": (used.ru_utime + used.ru_stime) / 60}))
    sys.exit(any(each.faults for each in rounds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
