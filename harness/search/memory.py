"""What a run has learned, in bounded notes."""

import re
from collections.abc import Collection, Iterable

from harness.model import shorten
from harness.search.inspiration import one_line
from harness.search.lessons import headline
from harness.search.state import Attempt, State
from harness.skills import Skills

_GAINS, _LOSSES, _FAILURES, _STRATEGIES = 5, 3, 4, 8
_STEPS_READ = 24
_LESSON_CHARACTERS, _INHERITED_CHARACTERS = 300, 4000
_LESSON = re.compile(r"(?im)^\W{0,4}lesson\W{0,3}:\W{0,3}(.+)")


def distil(state: State, skills: Skills, told: Collection[int] = ()) -> str:
    """Leaves out the words of the attempts in `told`, which the reader gets anyway."""
    lessons, best = state.lessons, state.best
    strategies = sorted(
        ((name, lessons.gains[name], tries) for name, tries in lessons.tries.items() if tries),
        key=lambda each: (-each[1] / each[2], each[0]),
    )
    gains = (each for each in lessons.steps[:_STEPS_READ] if each[0] < 0)
    losses = (each for each in lessons.steps[: -_STEPS_READ - 1 : -1] if each[0] > 0)
    winning = best.summary if best and best.number not in told else ""
    return skills.render(
        "notes",
        gains=_steps(state, gains, told, _GAINS),
        losses=_steps(state, losses, told, _LOSSES),
        failures=[
            (-count, _reason(state.attempts[lessons.failed[cause][0]]))
            for count, cause in lessons.causes[:_FAILURES]
        ],
        strategies=strategies[:_STRATEGIES],
        best=one_line(_LESSON.sub(r"\1", winning), _LESSON_CHARACTERS),
        inherited=shorten(state.settings.notes, _INHERITED_CHARACTERS),
    ).strip()


def _steps(
    state: State, steps: Iterable[tuple[float, int]], told: Collection[int], room: int
) -> list[tuple[str, str]]:
    """The size of each, and its agent's words. What several agents say is said once."""
    sizes: dict[str, str] = {}
    for size, number in steps:
        if len(sizes) < room and number not in told:
            summary = state.attempts[number].summary
            stated = _LESSON.search(summary)
            if words := one_line(stated[1] if stated else summary, _LESSON_CHARACTERS):
                sizes.setdefault(words, f"{abs(size):.4g}")
    return [(size, words) for words, size in sizes.items()]


def _reason(attempt: Attempt) -> str:
    assert attempt.verdict
    return one_line(headline(attempt.verdict.reason or attempt.verdict.kind), _LESSON_CHARACTERS)
