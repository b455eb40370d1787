"""Scores an optimiser on many-affine mixtures of the BBOB functions."""

from harness import Candidate, Task
from harness.kit import bbob, blackbox


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    return blackbox.score(candidate, task, bbob.mixtures(task))
