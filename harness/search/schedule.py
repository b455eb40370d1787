"""Which work can start now, and why a run ends."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from harness.events import RunEnded, SessionStarted
from harness.model import SEED, Purpose, Verdict
from harness.search import budget
from harness.search.accounts import FAILURES_THAT_STOP
from harness.search.state import Attempt, State


class Scoring(NamedTuple):
    attempt: int
    purpose: Purpose = "first"
    round: int = 0


def known_verdict(state: State, attempt: Attempt) -> Verdict | None:
    """The verdict, where it takes no evaluation."""
    if (session := attempt.session) is None:
        return None
    if session.verdict:
        return session.verdict
    if (original := state.originals[session.fingerprint]) != attempt.number:
        twin = "the seed" if original == SEED else f"attempt {original}"
        return Verdict("duplicate", reason=f"the same program as {twin}")
    return state.spare_verdicts.get(session.program)


def scorings(state: State) -> list[Scoring]:
    """What must be measured before the search goes on."""
    if state.evaluator_errors:
        return []
    return [Scoring(number) for number in sorted(state.unjudged)]


def closing_scorings(state: State) -> list[Scoring]:
    """What must be measured before the run ends."""
    if fault(state) or (winner := state.best) is None:
        return []
    wanted = [Scoring(winner.number, "final")]
    return [each for each in wanted if each[1:] not in state.attempts[each.attempt].measured]


def session_starts(state: State, slots: int, now: float) -> Iterator[SessionStarted]:
    """Record each before asking for the next: it takes its share of the budget."""
    for number in sorted(state.waiting):
        attempt = state.attempts[number]
        if slots <= 0 or fault(state) or _spent(state, attempt):
            return
        if now < state.accounts.by_agent[attempt.assignment.agent].paused_until:
            continue
        # Slots that scoring holds now will want a share as well.
        sharers = max(1, state.settings.jobs - len(state.in_session))
        if (allowance := budget.allowance(state, attempt, sharers)) is None:
            return
        slots -= 1
        yield SessionStarted(number, allowance)


def is_paused(state: State) -> bool:
    """With nothing running: whether a session is only waiting for an outage to pass."""
    if not state.waiting or fault(state):
        return False
    return not _spent(state, state.attempts[min(state.waiting)])


def may_plan(state: State, running: Collection[object]) -> bool:
    has_room = not state.waiting and len(running) < state.settings.jobs
    return has_room and state.seed.verdict is not None and not fault(state)


def fault(state: State) -> str | None:
    accounts = state.accounts
    if state.evaluator_errors:
        verdict = state.attempts[min(state.evaluator_errors)].verdict
        return f"evaluator_error: {verdict and verdict.reason}"
    if (verdict := state.seed.verdict) and verdict.score is None:
        return (
            f"the seed does not score ({verdict.kind}): {verdict.private_reason or verdict.reason}"
        )
    if accounts.fatal:
        return accounts.fatal
    if len(accounts.failures) >= FAILURES_THAT_STOP:
        return f"{FAILURES_THAT_STOP} sessions in a row failed: {accounts.failures[-1]}"
    return None


def ending(state: State) -> RunEnded:
    if reason := fault(state):
        return RunEnded("failed", reason)
    if state.waiting:
        reason = _spent(state, state.attempts[min(state.waiting)])
    else:
        reasons = [
            budget.spent(state, len(state.attempts), state.generation + 1, agent)
            for agent in state.settings.agents
        ]
        reason = budget.search_is_over(state) or next(filter(None, reasons), None)
    winner = state.best
    return RunEnded(
        "finished", reason or "the policy planned nothing more", winner.number if winner else None
    )


def _spent(state: State, attempt: Attempt) -> str | None:
    assignment = attempt.assignment
    return budget.spent(state, assignment.attempt, assignment.generation, assignment.agent)
