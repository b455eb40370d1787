"""Which of a run's agents gets an attempt."""

from collections.abc import Sequence
from dataclasses import replace

from harness.model import Assignment
from harness.search.state import State


def staff(state: State, assignments: Sequence[Assignment]) -> list[Assignment]:
    agents, polisher = state.settings.agents, state.manifest.search.polisher

    def agent_for(assignment: Assignment) -> str:
        if assignment.operator == "polish" and polisher:
            return polisher
        return agents[(assignment.attempt - 1) % len(agents)]

    return [replace(each, agent=each.agent or agent_for(each)) for each in assignments]
