"""Scores a packing by its sum of radii, in exact arithmetic, so that slack gains nothing."""

from fractions import Fraction

import numpy as np

from harness import Candidate, Task
from harness.kit import circles
from harness.kit.exact import down


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    rows = circles.ask(candidate, task)
    x, y, r = rows.T
    overhang = r - np.min([x, y, 1 - x, 1 - y], axis=0)
    fault = f"circle {overhang.argmax()} leaves the square"
    residual = circles.worst_residual(rows, overhang.max(), fault)
    radii = circles.exact_radii(rows.clip(0, 1), fits)
    task.artifact("packing.svg", circles.drawn_in_box(rows, 0, 0, 1, 1))
    return {"score": down(sum(radii, Fraction())), "worst_residual": residual}


def fits(x: np.ndarray, y: np.ndarray, r: np.ndarray, side: int) -> bool:
    return all((r <= room).all() for room in (x, y, side - x, side - y))
