"""Scores the area of the chosen circles, in exact arithmetic, so that slack gains nothing."""

import math
from fractions import Fraction

import numpy as np

from harness import Candidate, Invalid, Task
from harness.kit import answers, circles
from harness.kit.drawing import Picture
from harness.kit.exact import PI_BELOW, down


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    radii, container = instance(task)
    answer = candidate.call("solution.py:solve", **task.params)
    what = f"1 to {len(radii)} rows of index, x, y"
    index, x, y = answers.array(answer, (range(1, len(radii) + 1), 3), what).T
    if not np.isin(index, range(len(radii))).all():
        raise Invalid(f"every index must be a whole number from 0 to {len(radii) - 1}")
    if len(set(index)) < len(index):
        raise Invalid("a circle is used more than once")
    rows = np.column_stack([x, y, radii[index.astype(int)]])
    shares = rows / container
    overhang = np.hypot(*shares.T[:2]) + shares[:, 2] - 1
    fault = f"circle {index[overhang.argmax()]:.0f} leaves the container"
    residual = circles.worst_residual(shares, overhang.max(), fault)

    def fits(x: np.ndarray, y: np.ndarray, r: np.ndarray, unit: int) -> bool:
        room = Fraction(container) * unit - r
        return ((room >= 0) & (x * x + y * y <= room * room)).all()

    area = down(PI_BELOW * sum(r * r for r in circles.exact_radii(rows, fits, container)))
    picture = Picture([(-1, -1), (1, 1)])
    picture.circle(0, 0, 1, "white")
    task.artifact("packing.svg", circles.drawn(picture, shares))
    density = area / (math.pi * container**2)
    return {"score": area, "density": density, "circles": len(rows), "worst_residual": residual}


def instance(task: Task) -> tuple[np.ndarray, float]:
    radii, container = task.params.get("radii"), task.params.get("container_radius")
    if not is_length(container):
        raise answers.bad_param(task, "container_radius", "a number from 1e-9 to 1e9")
    is_list = isinstance(radii, list) and 1 <= len(radii) <= circles.MAX_CIRCLES
    if not (is_list and all(map(is_length, radii))):
        wanted = f"a list of 1 to {circles.MAX_CIRCLES} numbers from 1e-9 to 1e9"
        raise answers.bad_param(task, "radii", wanted)
    return np.array(radii, dtype=float), float(container)


def is_length(value: object) -> bool:
    return type(value) in (int, float) and 1e-9 <= value <= 1e9
