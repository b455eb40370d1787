"""A run as it goes: one line for each event."""

import sys
from contextlib import suppress

from harness import events
from harness.model import SEED, SessionResult, Verdict
from harness.search import review
from harness.search.state import Attempt, State
from harness.ui import sessions, text
from harness.ui.views import View, crowded_limit, limit_hits, orchestration


class Narrator:
    """Gives the lines for each event, once the state has taken it in."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._hits = limit_hits(state)
        self._noticed: dict[str, int] = {}  # Each limit's hits when it was last mentioned.

    def lines(self, event: events.Event) -> list[str]:
        lines = _describe(event, self.state)
        if isinstance(event, events.AttemptJudged) and (key := event.verdict.limit):
            self._hits[key] += 1
            notice = crowded_limit(key, self._hits[key], self.state.judged)
            if notice and self._hits[key] >= 4 * self._noticed.get(key, 0):
                self._noticed[key] = self._hits[key]
                lines.append(f"note: {notice}")
        return lines


class LineDisplay(Narrator):
    """Prints them on standard error."""

    def show(self, event: events.Event) -> None:
        for line in self.lines(event):
            self.say(line)

    def say(self, line: str) -> None:
        # A reader that went away must not end a paid run.
        with suppress(OSError):
            print(text.inert(line), file=sys.stderr, flush=True)


def _describe(event: events.Event, state: State) -> list[str]:
    match event:
        case events.Planned(assignments, pruned):
            lines = [
                f"lineage {name} pruned: {text.one_line(why, 200)}" for name, why in pruned.items()
            ]
            lines += [f"a request was refused: {why}" for why in event.refused.values()]
            if event.submitted:
                lines += [f"attempt {each} came from outside the run" for each in event.submitted]
            elif assignments and state.overlaps:
                first = state.generations[assignments[0].generation][0].assignment
                lines += [f"generation {first.generation} begins"] * (first in assignments)
            elif assignments:
                lines.append(f"generation {assignments[0].generation}: {len(assignments)} planned")
            return lines
        case events.Reassigned(agents):
            return [
                f"{_who(number)} goes to {text.one_line(agent, 200)}"
                for number, agent in agents.items()
            ]
        case events.SessionEnded(number, result) if number in state.reviews:
            return [_reviewed(state.reviews[number].assignment.parent, result)]
        case events.Orchestrated(number):
            return describe_orchestration(orchestration(state, number))
        case events.Steered():
            return [describe_steering(event)]
        case events.SessionStarted(number) if number in state.reviews:
            return [f"attempt {state.reviews[number].assignment.parent} is being reviewed"]
        case events.Withheld(number, verdict):
            return [f"attempt {number} {_failure(verdict)}"]
        case events.SessionStarted(number) if number < 0:
            generation = state.work(number).assignment.generation
            return [f"the orchestrator is deciding generation {generation}"]
        case events.SessionStarted(number):
            assignment = state.attempts[number].assignment
            return [f"attempt {number} started: {assignment.operator} in {assignment.lineage}"]
        case events.SessionInterrupted(number, result):
            who = _who(number)
            account = state.accounts.by_agent[state.work(number).assignment.agent]
            pause = round(account.paused_until - state.updated_at)
            failure = result.report.failure or ""
            is_our_signal = failure.startswith("exit code") and not result.report.trouble
            cause = "it was cut short" if is_our_signal or not failure else failure
            cause = text.one_line(cause, 200)
            return [f"{who} will start again{f' in {text.clock(pause)}' * (pause > 0)}: {cause}"]
        case events.AttemptJudged(number):
            return [judged(state, state.attempts[number])]
        case events.Measured(number, "final" | "holdout" as purpose, 0, verdict):
            where = "on the holdout" if purpose == "holdout" else "in a clean folder"
            where += text.on_split(state.manifest) * (purpose == "final")
            if verdict.score is None:
                return [f"{_who(number)} failed {where}, {_failure(verdict)}"]
            return [f"{_who(number)} scored again {where}: {text.number(verdict.score)}"]
        case events.Measured(
            number, "race" | "playoff" | "final", _, Verdict(score=None) as verdict
        ):
            return [f"{_who(number)} failed when measured again, {_failure(verdict)}"]
        case events.Measured(number, "playoff", 0):
            return [f"{_who(number)} is measured again, since scores are noisy"]
    return []


def describe_orchestration(view: View) -> list[str]:
    lines = [f"the orchestrator says: {view['reason']}"] * bool(view["reason"])
    for each in view["decisions"]:
        parents = " and ".join(map(str, each["parents"]))
        what = (
            f"{each['action']}s",
            each["operator"],
            each["subject"],
            parents and f"from {parents}",
        )
        said = f": {each['text']}" * bool(each["text"])
        lines.append(f"the orchestrator {' '.join(filter(None, what))}{said}")
    lines += [f"the orchestrator was refused: {each}" for each in view["refused"]]
    if view["fallback"]:
        who = f"the built-in policy plans generation {view['generation']}"
        lines.append(f"{who} in place of the orchestrator, since {view['fallback']}")
    return [text.one_line(each, 600) for each in lines]


def describe_steering(event: events.Steered) -> str:
    match event.action:
        case "say":
            return f"later prompts will say: {text.one_line(event.text)}"
        case "withdraw":
            return f"later prompts will leave out what was said ({event.subject})"
        case "spawn":
            assert event.spawn
            what = "submitted a program" if event.spawn.program else "asks for an attempt"
            return f"the user {what}: {text.one_line(event.spawn.idea)}".removesuffix(": ")
        case "stop":
            return "stopping, once the sessions at work have finished"
        case "halt":
            return "stopping now"
        case "prune":
            return f"lineage {event.subject} pruned by the user"
        case "revive":
            revived = "attempt" if event.subject.isdecimal() else "lineage"
            return f"{revived} {event.subject} revived by the user"
        case "revoke":
            return f"attempt {event.subject} and its descendants revoked"


def _who(number: int) -> str:
    if number < 0:
        return "the review" if number <= review.FIRST_NUMBER else "the orchestrator"
    return "seed" if number == SEED else f"attempt {number}"


def _failure(verdict: Verdict) -> str:
    return f"{verdict.kind}: {text.one_line(sessions.reason(verdict), 200)}"


def _reviewed(number: int, result: SessionResult) -> str:
    if not (verdict := result.verdict):
        return f"attempt {number} passed its review"
    if verdict.kind == "rejected":
        return f"attempt {number} {_failure(verdict)}"
    how = "failed" if verdict.kind == "invalid" else "was cancelled"
    return f"the review of attempt {number} {how}: {text.one_line(verdict.reason, 200)}"


def judged(state: State, attempt: Attempt) -> str:
    number, verdict = attempt.number, attempt.verdict
    if not verdict:
        return f"{_who(number)} has {'no verdict yet' if number in state.pending else 'ended'}"
    if verdict.score is None:
        return f"{_who(number)} {_failure(verdict)}"
    line = f"{_who(number)} scored {text.number(verdict.score)}{text.on_split(state.manifest)}"
    if number != SEED and state.best is state.attempts[number]:
        line += ", the best so far"
        if state.manifest.objective.is_past_benchmark(verdict.score):
            line += ", and past the benchmark (check it with `harness verify`)"
    return line
