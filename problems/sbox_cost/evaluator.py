"""Scores an optimiser on the 24 BBOB functions in a strict box."""

from ioh import ProblemClass

from harness import Candidate, Task
from harness.kit import bbob, blackbox


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    return blackbox.score(candidate, task, bbob.suite(task, ProblemClass.SBOX))
