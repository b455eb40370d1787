"""The attempts that have a score, kept in order."""

from bisect import bisect_left, insort
from collections import defaultdict

from harness.manifest import Objective
from harness.search.attempt import Attempt, Rank


class Ranking:
    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self.ranks: list[Rank] = []
        self.first_ranks: list[Rank] = []  # By the one measurement whose seeds all have met.
        self._generations: defaultdict[float, list[int]] = defaultdict(list)  # By merit.

    def place(self, attempt: Attempt, score: float | None) -> None:
        """None takes it out."""
        generation = attempt.assignment.generation
        if attempt.rank:
            del self.ranks[bisect_left(self.ranks, attempt.rank)]
            del self.first_ranks[bisect_left(self.first_ranks, self._first_rank(attempt))]
            self._generations[attempt.rank[0]].remove(generation)
        attempt.score, attempt.rank = score, None
        if score is not None:
            attempt.rank = self.rank(attempt, score)
            insort(self.ranks, attempt.rank)
            insort(self.first_ranks, self._first_rank(attempt))
            self._generations[attempt.rank[0]].append(generation)

    def rank(self, attempt: Attempt, score: float) -> Rank:
        penalty = self._objective.complexity_penalty * attempt.size / 1000
        return penalty - self._objective.sign * score, attempt.size, attempt.number

    @property
    def last_gain(self) -> int:
        """The generation that first reached the best score."""
        return min(self._generations[self.ranks[0][0]]) if self.ranks else 0

    def _first_rank(self, attempt: Attempt) -> Rank:
        assert attempt.first and attempt.first.score is not None
        return self.rank(attempt, attempt.first.score)
