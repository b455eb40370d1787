"""One session of the model-free tuner against the classic rule, on the holdout.

Usage: python -m benchmarks.tuned_rules [online_bin_packing] [job_shop_dispatch]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import harness

CLASSIC = {"online_bin_packing": "best_fit", "job_shop_dispatch": "most_work_remaining"}
ONE_SESSION = ["--agent", "tuner", "--generations", "1", "--population", "1", "--json"]


def compare(folder: Path, problem: str) -> None:
    status = json.loads(harness(folder, "start", problem, *ONE_SESSION))
    harness(folder, "apply", "--to", folder / "tuned")
    classic = Path(__file__).parent.parent / "problems" / problem / "baselines" / CLASSIC[problem]
    before, after = (
        json.loads(
            harness(folder, "eval", problem, "--workspace", each, "--split", "holdout", "--json")
        )["metrics"]
        for each in (classic, folder / "tuned")
    )
    print(f"{problem}: {CLASSIC[problem]}, then tuned")
    print(f"  validation: {status['seed_score']:.2f} {status['best']['score']:.2f}")
    for name in before:
        print(f"  holdout {name}: {before[name]:.2f} {after[name]:.2f}")


if __name__ == "__main__":
    for name in sys.argv[1:] or CLASSIC:
        with TemporaryDirectory() as temporary:
            compare(Path(temporary), name)
