"""Whether a run's cost stays flat as it grows, and how quick commands are on a large one.

Usage: python -m benchmarks.scale [ATTEMPTS]
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import clean_environment, harness, write_problem
from benchmarks.metering import MeteredModel
from benchmarks.throughput import OUR_TRIVIAL, TRIVIAL, our_command

FILES = {"evaluator.py": OUR_TRIVIAL, "seed/solution.py": TRIVIAL.format(0)}
COMMANDS = """--help, status, lineages, attempts, runs, show problem-1 50, diff 1 50, logs, resume,
    report, verify, apply --to best, say hello, clean, skills problem, eval problem, check problem,
    problems, doctor, schema"""


def growing(folder: Path, attempts: int) -> None:
    with MeteredModel(TRIVIAL, attempts) as model:
        model.measure(folder, our_command(write_problem(folder, FILES), attempts))
    early, late = model.between(50, 550)[0], model.between(attempts - 510, attempts - 10)[0]
    print(f"ms an attempt: {early:.2f} early, {late:.2f} late: {late / early:.2f} times")
    memory = [each for count, each in model.memory if 100 <= count < attempts]
    print(f"memory: {memory[0]:.0f} MB early, {memory[-1]:.0f} MB late")
    sizes = model.prompt_sizes
    print(f"largest prompt: {max(sizes[:200])} bytes early, {max(sizes)} bytes in all")


def commands(folder: Path) -> None:
    bare = [sys.executable, "-c", "import click; from pydantic import BaseModel"]
    floor = quickest(bare, folder)
    print(f"a bare import of click and pydantic: {floor:.3f} s")
    for command in COMMANDS.split(","):
        seconds = quickest([Path(sys.executable).with_name("harness"), *command.split()], folder)
        print(f"{command.strip()}: {seconds:.3f} s, {seconds / floor:.1f} times")


def large_seed(folder: Path, files: int = 20_000, attempts: int = 40) -> None:
    many = {f"seed/part{each // 100}/file{each}.txt": f"{each}\n" * 50 for each in range(files)}
    problem = write_problem(folder, FILES | many)
    for arguments in ("init -q", "add .", "-c user.name=a -c user.email=a@b commit -qm seed"):
        subprocess.run(["git", *arguments.split()], cwd=problem / "seed", check=True)
    status = quickest(["git", "-C", problem / "seed", "status"], folder)
    agent = 'shell:echo "def solve(n): return $(date +%N | tr 0 1)" > solution.py'
    options = ["--agent", agent, "--jobs", "1", "--set", "search.polish=0", "--generations"]
    seconds = []
    for generations in (2, 2 + attempts // 4):
        began = time.monotonic()
        harness(folder, "start", problem, *options, str(generations))
        seconds.append(time.monotonic() - began)
    each = (seconds[1] - seconds[0]) / attempts
    print(f"{files} files: {1000 * each:.0f} ms an attempt, {each / status:.1f} times git status")
    print(f"{files} files: {seconds[0]:.1f} s for a run of 8 attempts")


def quickest(command: list[str | Path] | list[str], folder: Path) -> float:
    seconds = []
    variables = clean_environment(folder) | {"OPENAI_BASE_URL": "http://127.0.0.1:9"}
    for _ in range(3):
        began = time.monotonic()
        subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
        seconds.append(time.monotonic() - began)
    return min(seconds)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        growing(Path(name), int((sys.argv[1:] or [10_000])[0]))
        commands(Path(name))
    with TemporaryDirectory() as name:
        large_seed(Path(name))
