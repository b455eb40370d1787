"""CPU seconds of each command on a repository of many files. The argument is how many."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

HARNESS = [sys.executable, "-m", "harness"]
AGENT = "shell:echo 'def solve(): return 2' > solution.py"
STEPS = [
    ["init", "solution.py:solve", "--score", "scoring.py:score", "--direction", "maximize"],
    ["start", "problem", "--agent", AGENT, "--generations", "1", "--population", "1"],
    ["export"],
    ["apply"],
]


def make_repository(root: Path, files: int) -> None:
    for number in range(files):
        path = root / f"part{number // 100}/file{number}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"line {number}\n" * 100)
    (root / "solution.py").write_text("def solve(): return 1\n")
    (root / "scoring.py").write_text("def score(answer): return answer\n")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@localhost", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *words], cwd=root, check=True)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder), files)
        for step in STEPS:
            before = cpu_seconds()
            subprocess.run([*HARNESS, *step], cwd=folder, check=True, capture_output=True)
            print(f"{step[0]:<8}{cpu_seconds() - before:6.1f} s", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
