"""Kendall's tau-b. Dropping tied pairs instead would reward a nearly constant function."""

import random

from generated import read
from scipy.stats import kendalltau

from harness import Candidate, Invalid, Task
from harness.kit import answers, imports, instances


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    reviews, penalty = instances.load(task, read, ".csv"), task.params["penalty_per_kb"]
    if not isinstance(penalty, int | float) or not penalty >= 0:
        raise answers.bad_param(task, "penalty_per_kb", "a number, 0 or more")
    # Files are often sorted by priority, which a function that counts its calls could follow.
    random.Random(task.seed).shuffle(reviews)
    imports.allow_only(candidate)
    replies = [candidate.call("solution.py:score", *review[:4]) for review in reviews]
    scores = answers.array(replies, [len(reviews)], "a number for each review")
    if scores.min() == scores.max():
        raise Invalid("every review got the same number, so there is no order to judge")
    tau = kendalltau(scores, [review.priority for review in reviews], variant="b").statistic
    # Bytes, since code can hide in a string or a comment from any count of syntax.
    size = len(candidate.read("solution.py").replace("\r\n", "\n").encode())
    return {"score": tau - penalty * size / 1000, "tau_b": tau, "bytes": size}
