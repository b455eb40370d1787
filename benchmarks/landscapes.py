"""Instant problems, and the one scripted proposer that every search in the benchmark gets.

A program is a line that lists six numbers. Scores lie between 0 and 1, and higher is better.
Run as a script, this is the proposer as a shell agent.
"""

import json
import math
import os
import random
import re
from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from pathlib import Path

Point = Sequence[float]
SIZE, BOUND = 6, 5.0
_PROGRAM = re.compile(r"X = \[([-\d., e]+)\]")


def program(point: Point) -> str:
    return f"X = {[round(max(-BOUND, min(BOUND, each)), 4) for each in point]}\n"


SEED = program([BOUND] * SIZE)


def points(text: str) -> list[list[float]]:
    return [[float(each) for each in found.split(",")] for found in _PROGRAM.findall(text)]


def _bowl(z: Point) -> float:
    return sum(each**2 for each in z) / 10


def _valley(z: Point) -> float:
    """Rosenbrock's."""
    steps = pairwise(each / 2.5 + 1 for each in z)
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in steps) / 100


def _ripples(z: Point) -> float:
    """Ackley's."""
    waves = math.exp(sum(math.cos(2 * math.pi * each) for each in z) / SIZE)
    return (20 - 20 * math.exp(-0.2 * math.hypot(*z) / SIZE**0.5) + math.e - waves) / 4


def _ellipsoid(z: Point) -> float:
    return sum(1000 ** (index / (SIZE - 1)) * each**2 for index, each in enumerate(z)) / 1000


def _egg_crate(z: Point) -> float:
    """Rastrigin's."""
    return sum(each**2 + 10 - 10 * math.cos(2 * math.pi * each) for each in z) / 40


def _trap(z: Point) -> float:
    """Deceptive: over most of each number's range, the slope leads away from its best value."""
    gaps = [abs(each) for each in z]
    return sum(gap if gap < 1 else 1 - 0.6 * min(1, (gap - 1) / 4) for gap in gaps) / 2


def _two_peaks(z: Point) -> float:
    """Deceptive: a broad peak of 0.5, and beside it a narrow one of 1."""
    return min(_bowl(z) * 2, 1 + _bowl([each - 2 for each in z]) / 5)


def _spread(z: Point) -> float:
    """Three points that should lie 4 apart: many answers, which do not mix."""
    places = [z[index : index + 2] for index in range(0, SIZE, 2)]
    return sum(abs(math.dist(a, b) - 4) for a, b in combinations(places, 2))


# The defaults were chosen on the first group alone.
TUNING: dict[str, Callable[[Point], float]] = {
    "bowl": _bowl,
    "valley": _valley,
    "ripples": _ripples,
}
HELD_OUT: dict[str, Callable[[Point], float]] = {
    "ellipsoid": _ellipsoid,
    "egg_crate": _egg_crate,
    "spread": _spread,
    "trap": _trap,
    "two_peaks": _two_peaks,
}


def score(problem: str, seed: int, text: str) -> float:
    """Each seed moves the optimum."""
    rng = random.Random(f"{problem} {seed}")
    shifted = [each - rng.uniform(-2.5, 2.5) for each in points(text)[0]]
    return 1 / (1 + (TUNING | HELD_OUT)[problem](shifted))


def propose(current: str, prompt: str, rng: random.Random) -> str:
    """It sees the programs that it is shown, and neither scores nor instructions.

    It replaces the seed outright, as a model does. Else it starts afresh (10%), takes half its
    numbers from another program in the prompt (30%), or changes a few numbers.
    """
    point, draw = points(current)[0], rng.random()
    others = [each for each in points(prompt) if each not in (point, points(SEED)[0])]
    if current.strip() == SEED.strip() or draw < 0.1:
        return program([rng.uniform(-BOUND, BOUND) for _ in point])
    if others and draw < 0.4:
        point = [rng.choice(pair) for pair in zip(point, rng.choice(others))]
    step = 10 ** rng.uniform(-1, 0.5)
    for index in rng.sample(range(SIZE), 1 if others and draw < 0.4 else rng.randint(1, 3)):
        point[index] += rng.gauss(0, step)
    return program(point)


if __name__ == "__main__":
    context = json.loads(Path(os.environ["HARNESS_CONTEXT"]).read_text())
    solution, prompt = Path("solution.py"), Path(os.environ["HARNESS_PROMPT"]).read_text()
    solution.write_text(propose(solution.read_text(), prompt, random.Random(context["seed"])))
