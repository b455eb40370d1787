"""Reads a planner's answer: one line, `NUMBER: idea`, for each attempt."""

import re

from harness.search.state import Attempt, State

_LINE = re.compile(r"(?im)^[ \t>*#-]*(?:attempt )?(\d{1,9})\**[:.)]\**[ \t]*(.+)$")
_CODE = re.compile(r"(?s)```.*?(```|\Z)")  # A planner writes no solution code.
_IDEA_CHARACTERS = 600


def idea_for(state: State, attempt: Attempt) -> str | None:
    planner = state.planners.get(-attempt.assignment.generation)
    if planner is None or planner is attempt:
        return None
    ideas = {int(number): idea for number, idea in _LINE.findall(_CODE.sub("", planner.summary))}
    return ideas.get(attempt.number, "").strip()[:_IDEA_CHARACTERS] or None
