"""The attempts that have a score, kept in order."""

from bisect import bisect_left, insort
from math import inf
from operator import itemgetter

from harness.manifest import Objective
from harness.model import SEED
from harness.search.attempt import Attempt, Rank


class Ranking:
    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self.ranks: list[Rank] = []
        self.first_ranks: list[Rank] = []  # By the one measurement whose seeds all have met.

    def place(self, attempt: Attempt, score: float | None) -> None:
        """None takes it out."""
        if attempt.rank:
            del self.ranks[bisect_left(self.ranks, attempt.rank)]
            del self.first_ranks[bisect_left(self.first_ranks, self._first_rank(attempt))]
        attempt.score, attempt.rank = score, None
        if score is not None:
            attempt.rank = self.rank(attempt, score)
            insort(self.ranks, attempt.rank)
            insort(self.first_ranks, self._first_rank(attempt))

    def rank(self, attempt: Attempt, score: float) -> Rank:
        penalty = self._objective.complexity_penalty * attempt.size / 1000
        return penalty - self._objective.sign * score, attempt.size, attempt.number

    @property
    def first_at_the_top(self) -> int:
        """The earliest of the attempts that share the best merit."""
        if not self.ranks:
            return SEED
        tied = self.ranks[: bisect_left(self.ranks, (self.ranks[0][0], inf))]
        return min(tied, key=itemgetter(2))[2]

    def _first_rank(self, attempt: Attempt) -> Rank:
        assert attempt.rank and attempt.first and attempt.first.score is not None
        if attempt.score == attempt.first.score:  # Nearly always, and one tuple then serves twice.
            return attempt.rank
        return self.rank(attempt, attempt.first.score)
