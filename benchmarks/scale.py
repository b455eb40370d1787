"""Whether a run's cost stays flat as it grows, and how quick commands are on a large one.

Usage: python -m benchmarks.scale [ATTEMPTS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import write_problem
from benchmarks.large_seed import large_seed, quickest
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


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        growing(Path(name), int((sys.argv[1:] or [10_000])[0]))
        commands(Path(name))
    with TemporaryDirectory() as name:
        large_seed(Path(name))
