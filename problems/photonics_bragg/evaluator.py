"""Scores an optimiser on dielectric mirrors, whose best design is known: quarter waves."""

import numpy as np
import PyMoosh

from harness import Candidate, Task
from harness.kit import answers, blackbox

ERRORS = (1e-8, 1.0)
MAX_THICKNESS = 214.0


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    rng, pairs = blackbox.secret_generator(task), answers.param(task, "pairs", 1, 30)
    mirrors = [
        mirror(f"mirror {index}", pairs, *rng.uniform((1.7, 1.35, 450), (2.0, 1.5, 750)))
        for index in range(answers.param(task, "stacks", 1, 100))
    ]
    return blackbox.score(candidate, task, mirrors)


def mirror(name: str, pairs: int, high: float, low: float, wavelength: float) -> blackbox.Function:
    def loss(thicknesses: np.ndarray) -> float:
        layers = [0, *[1, 2] * pairs, 1]
        stack = PyMoosh.Structure([1.0, high**2, low**2], layers, [0, *thicknesses, 0], False)
        _, _, reflectance, _ = PyMoosh.coefficient(stack, wavelength, 0.0, 0)
        return 1 - reflectance

    admittance = high * (high / low) ** (2 * pairs)  # Of the quarter-wave stack.
    optimum = 4 * admittance / (1 + admittance) ** 2
    bounds = [0.0] * (2 * pairs), [MAX_THICKNESS] * (2 * pairs)
    return blackbox.boxed(name, loss, *bounds, optimum, ERRORS)
