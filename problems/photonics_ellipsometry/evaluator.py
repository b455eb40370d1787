"""Scores an optimiser on recovering a film's index and thickness from how it reflects."""

import numpy as np
import PyMoosh

from harness import Candidate, Task
from harness.kit import answers, blackbox

ERRORS = (1e-8, 1.0)
LOWER, UPPER = (1.05, 50.0), (1.75, 150.0)  # The index, and the thickness in nm.
WAVELENGTHS = np.linspace(400, 800, 41)
ANGLE = np.radians(40)
GOLD = PyMoosh.Material("Gold", verbose=False)


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    rng = blackbox.secret_generator(task)
    films = [
        film(f"film {index}", rng.uniform(LOWER, UPPER))
        for index in range(answers.param(task, "stacks", 1, 100))
    ]
    return blackbox.score(candidate, task, films)


def film(name: str, truth: np.ndarray) -> blackbox.Function:
    measured = ratios(*truth)
    return blackbox.boxed(
        name, lambda x: abs(ratios(*x) - measured).mean(), LOWER, UPPER, 0, ERRORS
    )


def ratios(index: float, thickness: float) -> np.ndarray:
    """r_p / r_s at each wavelength."""
    stack = PyMoosh.Structure([1.0, index**2, GOLD], [0, 1, 2], [0, thickness, 0], False)
    s, p = (PyMoosh.spectrum_S_list(stack, ANGLE, each, WAVELENGTHS.copy())[0] for each in (0, 1))
    return (p / s).ravel()
