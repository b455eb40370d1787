"""A run as it goes: one line for each event."""

import sys
from contextlib import suppress

from harness import events
from harness.model import SEED
from harness.search.state import State
from harness.ui import text


class Lines:
    def __init__(self, state: State) -> None:
        self.state = state

    def show(self, event: events.Event) -> None:
        for line in describe(event, self.state):
            self.say(line)

    def say(self, line: str) -> None:
        # A reader that went away must not end a paid run.
        with suppress(OSError):
            print(text.inert(line), file=sys.stderr, flush=True)


def describe(event: events.Event, state: State) -> list[str]:
    match event:
        case events.Planned(assignments, pruned):
            lines = [f"lineage {name} pruned: {reason}" for name, reason in pruned.items()]
            if assignments:
                lines.append(f"generation {assignments[0].generation}: {len(assignments)} planned")
            return lines
        case events.Steered():
            return [describe_steering(event)]
        case events.SessionStarted(number) if number < 0:
            return [f"the planner of generation {-number} started"]
        case events.SessionStarted(number):
            assignment = state.attempts[number].assignment
            return [f"attempt {number} started: {assignment.operator} in {assignment.lineage}"]
        case events.SessionInterrupted(number, result):
            cause = text.one_line(result.report.failure or "interrupted", 200)
            return [f"attempt {number} will start again: {cause}"]
        case events.AttemptJudged(number, verdict):
            who = "seed" if number == SEED else f"attempt {number}"
            if verdict.score is None:
                cause = text.one_line(verdict.private_reason or verdict.reason, 200)
                return [f"{who} {verdict.kind}: {cause}"]
            is_best = number != SEED and state.best is state.attempts[number]
            return [f"{who} scored {text.number(verdict.score)}{', the best so far' * is_best}"]
        case events.Measured(number, "final" | "holdout" as purpose, 0, verdict):
            where = "on the holdout" if purpose == "holdout" else "in a clean folder"
            outcome = verdict.kind if verdict.score is None else text.number(verdict.score)
            return [f"attempt {number} scored again {where}: {outcome}"]
    return []


def describe_steering(event: events.Steered) -> str:
    return {
        "say": f"later prompts will say: {text.one_line(event.text)}",
        "stop": "stopping, once the sessions at work have finished",
        "halt": "stopping now",
        "prune": f"lineage {event.subject} pruned by the user",
        "revive": f"lineage {event.subject} revived by the user",
        "revoke": f"attempt {event.subject} and its descendants revoked",
    }[event.action]
