"""The functions of `ioh`, as black boxes."""

from typing import Any

import ioh
import numpy as np

from harness import Task
from harness.kit import answers, blackbox

ERRORS = (1e-8, 1e2)
_INSTANCES = 200_000  # ioh multiplies an instance's number by 10,000, in 32 bits.


def suite(task: Task, problem_class: Any) -> list[blackbox.Function]:
    """All 24 functions, in an order that tells nothing."""
    rng, dimension = blackbox.secret_generator(task), _dimension(task)
    functions = []
    for number in rng.permutation(range(1, 25)).tolist():
        problem = ioh.get_problem(number, _instance(rng), dimension, problem_class)
        functions.append(_disguised(f"f{number:02} {problem.meta_data.name}", problem, rng))
    return functions


def mixtures(task: Task) -> list[blackbox.Function]:
    rng, dimension = blackbox.secret_generator(task), _dimension(task)
    return [
        _disguised(f"mixture {index:02}", ioh.problem.ManyAffine(_instance(rng), dimension), rng)
        for index in range(answers.param(task, "mixtures", 1, 1000))
    ]


def _dimension(task: Task) -> int:
    return answers.param(task, "dimension", 2, 100)


def _instance(rng: np.random.Generator) -> int:
    return int(rng.integers(1, _INSTANCES))


def _disguised(name: str, problem: Any, rng: np.random.Generator) -> blackbox.Function:
    """Axes are shuffled and mirrored, or a table of ioh's instances would give the optimum."""
    dimension = problem.meta_data.n_variables
    order, signs = rng.permutation(dimension), rng.choice([-1, 1], dimension)
    return blackbox.boxed(
        name,
        lambda x: problem((signs * x[order]).tolist()),
        problem.bounds.lb,
        problem.bounds.ub,
        problem.optimum.y,
        ERRORS,
        is_strict=False,  # The strict suite has its own walls.
    )
