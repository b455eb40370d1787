"""The first run, circle packing with no model, for ten values of `search.seed`.

Usage: python -m benchmarks.first_run
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import harness

if __name__ == "__main__":
    for seed in range(10):
        with TemporaryDirectory() as name:
            began, start = time.monotonic(), ("start", "problems/circle_packing", "--json")
            status = json.loads(harness(Path(name), *start, "--set", f"search.seed={seed}"))
            seconds = time.monotonic() - began
            lineages = json.loads(harness(Path(name), "lineages", "--json"))
        pruned = sum(each["state"] == "pruned" for each in lineages)
        print(f"seed {seed}: {status['best']['score']:.9f} in {seconds:.0f} s, {pruned} pruned")
