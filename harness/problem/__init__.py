"""A problem: reading its folder, freezing it, and the rules for editing its seed."""

from harness.problem.contents import Frozen, Problem
from harness.problem.finding import BUNDLED, bundled_problems, find_problem
from harness.problem.reading import private_paths, read_problem

__all__ = [
    "BUNDLED",
    "Frozen",
    "Problem",
    "bundled_problems",
    "find_problem",
    "private_paths",
    "read_problem",
]
