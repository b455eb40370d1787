"""Scores an optimiser on anti-reflection coatings for a silicon solar cell."""

import numpy as np
import PyMoosh
from PyMoosh.photo import solar

from harness import Candidate, Task
from harness.kit import answers, blackbox

# The least loss is not known, so the loss itself is scored.
ERRORS = (0.01, 1.0)
THINNEST, THICKEST = 30.0, 250.0
WAVELENGTHS = np.linspace(375, 750, 76)
PHOTONS = solar(WAVELENGTHS)
SILICON = PyMoosh.Material("SiA", verbose=False)


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    rng, pairs = blackbox.secret_generator(task), answers.param(task, "pairs", 1, 30)
    coatings = [
        coating(f"coating {index}", pairs, *rng.uniform((1.7, 2.7), (2.3, 4.5)))
        for index in range(answers.param(task, "stacks", 1, 100))
    ]
    return blackbox.score(candidate, task, coatings)


def coating(name: str, pairs: int, low: float, high: float) -> blackbox.Function:
    def loss(thicknesses: np.ndarray) -> float:
        """The coating absorbs nothing and the cell is thick, so only reflected light is lost."""
        layers = [0, *[1, 2] * pairs, 3]
        stack = PyMoosh.Structure([1.0, low, high, SILICON], layers, [0, *thicknesses, 0], False)
        _, _, reflectance, _ = PyMoosh.spectrum_S_list(stack, 0.0, 0, WAVELENGTHS.copy())
        return np.average(reflectance.ravel(), weights=PHOTONS)

    return blackbox.boxed(name, loss, [THINNEST] * 2 * pairs, [THICKEST] * 2 * pairs, 0, ERRORS)
