"""The reviewer: a fresh session that reads a leader's diff before it breeds or wins."""

import re
from difflib import unified_diff

from harness.model import SEED, Changes, Files, Report, Verdict
from harness.search.state import Attempt, State

FIRST_NUMBER = -(10**9)  # Reviews count down from here, clear of the orchestrator's numbers.
TRIES = 3
# Not the prompt's own lines, which a session may echo.
_ANSWER = re.compile(
    r"(?m)^[ \t>*#`_-]*(ACCEPT|REJECT)\b[*`_]*(?!: <[^>]*>$)[:.]?[*`_]*[ \t]*(.*)$"
)


def answer(summary: str) -> tuple[str, str] | None:
    """ACCEPT or REJECT, and why."""
    found = _ANSWER.findall(summary)
    return (found[-1][0], found[-1][1].strip()) if found else None


def verdict(report: Report) -> Verdict | None:
    """Of a review's session: None accepts, and `invalid` is a review that failed."""
    if report.failure or not (said := answer(report.summary)):
        return Verdict("invalid", reason=report.failure or "it said neither ACCEPT nor REJECT")
    if said[0] == "ACCEPT":
        return None
    return Verdict("rejected", reason=f"the reviewer says: {said[1] or 'no reason'}")


def is_due(state: State, attempt: Attempt) -> bool:
    is_new = attempt.score is not None and attempt.number != SEED and not attempt.is_cleared
    return is_new and bool(state.settings.reviewer)


def under_way(state: State) -> Attempt | None:
    """There is one review at a time."""
    latest = next(reversed(state.reviews.values()), None)
    return latest if latest and latest.number in state.pending else None


def fault(state: State) -> str | None:
    """A reviewer that keeps failing stops the run, since no leader could be trusted or blamed."""
    if len(failed := state.failed_reviews) < TRIES:
        return None
    number = failed[-1].assignment.parent
    assert failed[-1].session and failed[-1].session.verdict
    return (
        f"the review of attempt {number} failed {TRIES} times: {failed[-1].session.verdict.reason}"
        f". Resume to try again, or pass it yourself with: harness revive {number}"
    )


def diff(seed: Files, before: Changes, after: Changes) -> str:
    """From one program to another, for an agent to read."""
    lines: list[str] = []
    for path in sorted({*before, *after}):
        old, new = (each.get(path, seed.get(path)) for each in (before, after))
        if new == old:
            continue
        if new and b"\0" in new.content:
            lines.append(f"+++ b/{path}: {len(new.content)} bytes that are not text")
        else:
            was, now = (each.text.splitlines() if each else [] for each in (old, new))
            lines += unified_diff(was, now, f"a/{path}", f"b/{path}", n=10, lineterm="")
    return "\n".join(lines)
