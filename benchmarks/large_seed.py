"""What an attempt, and each command, costs in a repository of many files.

Usage: python -m benchmarks.large_seed [FILES]
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import HARNESS, clean_environment

INIT = ["init", "solution.py:solve", "--score", "scoring.py:score", "--direction", "maximize"]
AGENT = 'shell:echo "def solve(): return $(date +%N | tr 0 1)" > solution.py'
START = ["start", "problem", "--agent", AGENT, "--jobs", "1", "--set", "search.polish=0"]
POPULATION = 4


def large_seed(home: Path, files: int = 20_000, attempts: int = 200) -> None:
    make_repository(folder := home / "repository", files)

    def timed(*arguments: str) -> float:
        return seconds([HARNESS, *arguments], folder, home)

    print(f"{files} files: {timed(*INIT):.1f} s for init")
    start = [*START, "--population", str(POPULATION), "--generations"]
    short = timed(*start, "2")
    print(f"{files} files: {short:.1f} s for a run of {2 * POPULATION} attempts")
    status = quickest(["git", "status"], folder)
    each = (timed(*start, str(2 + attempts // POPULATION)) - short) / attempts
    print(
        f"{files} files: {1000 * each:.0f} ms an attempt, "
        f"{each / status:.1f} times git status ({1000 * status:.0f} ms)"
    )
    for command in ("export", "apply"):
        print(f"{files} files: {timed(command):.1f} s for {command}")


def make_repository(root: Path, files: int) -> None:
    for number in range(files):
        path = root / f"part{number // 100}/file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n" * 50)
    (root / "solution.py").write_text("def solve(): return 1\n")
    (root / "scoring.py").write_text("def score(answer): return answer\n")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@localhost", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *words], cwd=root, check=True)


def quickest(command: Sequence[str | Path], folder: Path) -> float:
    return min(seconds(command, folder, home=folder) for _ in range(3))


def seconds(command: Sequence[str | Path], folder: Path, home: Path) -> float:
    # `resume` checks that its agent has an address, though a finished run asks nothing of it.
    variables = clean_environment(home) | {"OPENAI_BASE_URL": "http://model.invalid"}
    began = time.monotonic()
    subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
    return time.monotonic() - began


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        large_seed(Path(name), *map(int, sys.argv[1:]))
