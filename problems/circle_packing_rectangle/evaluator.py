"""Scores a packing by its sum of radii, in exact arithmetic, so that slack gains nothing."""

from fractions import Fraction

import numpy as np

from harness import Candidate, Task
from harness.kit import circles
from harness.kit.exact import down


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    rows = circles.ask(candidate, task)
    x, y, r = rows.T
    width, height = extent(x, r), extent(y, r)
    fault = "the bounding box's width plus height exceeds 2"
    residual = circles.worst_residual(rows, width + height - 2, fault)
    radii = circles.exact_radii(rows, fits)
    box = (x - r).min(), (y - r).min(), (x + r).max(), (y + r).max()
    task.artifact("packing.svg", circles.drawn_in_box(rows, *box))
    return {
        "score": down(sum(radii, Fraction())),
        "width": width,
        "height": height,
        "worst_residual": residual,
    }


def extent(centres: np.ndarray, r: np.ndarray) -> float:
    return (centres + r).max() - (centres - r).min()


def fits(x: np.ndarray, y: np.ndarray, r: np.ndarray, unit: int) -> bool:
    return extent(x, r) + extent(y, r) <= 2 * unit
