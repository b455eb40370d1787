"""Hill climbing: every attempt of a generation improves the best program so far."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from harness.search.plan import Plan
from harness.search.policies.generations import Field, Move, plan_generation
from harness.search.state import State


def plan(state: State, strategies: Sequence[str]) -> Plan:
    return plan_generation(state, strategies, 1, _forks, restarts=False)


def _forks(field: Field) -> Iterator[Move]:
    return repeat(("improve", [field.champion.number]))
