"""The run as a session may know it, and the commands that read it there.

Each field is chosen here by name, so that nothing which is added to the state leaks by itself.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from harness.errors import UserError, suggestion
from harness.model import SEED, Assignment, Changes, Files, excerpt
from harness.search import review
from harness.search.state import Attempt, Lineage, State

READING_COMMANDS = ("status", "attempts", "lineages", "show", "diff")
# A record goes with every job, also to other machines, so it must not grow with the run.
_BEST, _LATEST, _PROGRAM_BYTES = 40, 100, 32 << 20
_LINE_CHARACTERS = 200

View = dict[str, Any]


@dataclass(frozen=True)
class Record:
    """As the run stood when the session began."""

    status: View
    attempts: dict[int, View]
    lineages: dict[str, View]
    programs: dict[int, Changes]

    def answer(self, command: str, words: Sequence[str], seed: Files) -> str:
        """What the command prints."""
        options, names = parse(self.status["run"], command, words, "--json")
        if len(names) > {"show": 1, "diff": 2}.get(command, 0):
            cause = f"{names[-1]} is one word too many"
            raise UserError(f"harness {command}", cause, "See harness --help")
        value: Any
        match command:
            case "status":
                value, text = self.status, _status_text(self.status)
            case "attempts":
                value = [each for number, each in self.attempts.items() if number != SEED]
                text = "\n".join(map(attempt_line, self.attempts.values()))
            case "lineages":
                value = list(self.lineages.values())
                text = "\n".join(map(lineage_line, value)) or "There are none."
            case "show":
                view = self.attempts[self._named(names[0] if names else "best")]
                pair = next(iter(view["parents"]), SEED), view["attempt"]
                diff = self.diff(*pair, seed) if {*pair} <= self.programs.keys() else ""
                value, text = view | {"diff": diff}, _attempt_text(view, diff)
            case _:
                before, after = self._pair(names or ["best"])
                diff = self.diff(before, after, seed)
                value = {"run": self.status["run"], "from": before, "to": after, "diff": diff}
                text = diff or f"Attempts {before} and {after} have the same program."
        return json.dumps(value) if "--json" in options else text

    def diff(self, before: int, after: int, seed: Files) -> str:
        for number in {before, after} - self.programs.keys():
            cause = f"the program of attempt {number} is not shown to sessions"
            raise UserError("harness diff", cause, "Choose another")
        return review.diff(seed, self.programs[before], self.programs[after])

    def _pair(self, names: Sequence[str]) -> tuple[int, int]:
        after = self._named(names[-1])
        if len(names) == 2:
            return self._named(names[0]), after
        if lineage := self.lineages.get(names[0].removeprefix("lineage/")):
            return lineage["forked_from"], after
        parents = self.attempts[after]["parents"]
        return parents[0] if parents and names[0] != "best" else SEED, after

    def _named(self, name: str) -> int:
        numbers = {str(each): each for each in self.attempts}
        numbers |= {"seed": SEED, "best": self.status["best"]["attempt"]}
        for each in self.lineages.values():
            tips = (each["best_attempt"], *reversed(each["attempts"]))
            if tip := next((tip for tip in tips if tip in self.attempts), None):
                numbers[each["lineage"]] = tip
        if (number := numbers.get(name.removeprefix("lineage/"))) is None:
            cause = "this session knows no such attempt or lineage"
            raise UserError(name, cause, "See harness attempts")
        return number


def record_for(
    run: str, state: State, assignment: Assignment, changes_of: Callable[[int], Changes]
) -> Record:
    numbers = [SEED, *assignment.parents, *assignment.inspirations]
    if assignment.informed:
        numbers += [
            each.number for each in (*islice(state.ranked(), _BEST), *state.latest(_LATEST))
        ]
    shown = [state.attempts[each] for each in dict.fromkeys(numbers)]
    shown = [each for each in shown if each.verdict or each is state.seed]
    names = {each.assignment.lineage for each in shown} if assignment.informed else set()
    best = (assignment.informed and state.best) or state.seed
    objective = state.manifest.objective
    status = {
        "run": run,
        "state": "running",
        "metric": objective.metric,
        "direction": objective.direction,
        "benchmark": objective.benchmark,
        "generation": state.generation,
        "seed_score": state.seed.reported_score,
        "best": {"attempt": best.number, "score": best.reported_score},
        "attempts": state.judged if assignment.informed else 0,
        "shown": len(shown) - 1,
    }
    parents = [state.attempts[number] for each in shown for number in each.assignment.parents[:1]]
    return Record(
        status,
        {each.number: attempt_view(each) for each in sorted(shown, key=lambda it: it.number)},
        {name: lineage_view(state.lineages[name]) for name in sorted(names - {"seed"})},
        dict(_programs([*shown, *parents * assignment.informed], changes_of)),
    )


def _programs(
    attempts: Iterable[Attempt], changes_of: Callable[[int], Changes]
) -> Iterable[tuple[int, Changes]]:
    room = _PROGRAM_BYTES
    for number in dict.fromkeys(each.number for each in attempts if not each.is_cheat):
        if room > 0:
            changes = changes_of(number)
            room -= sum(len(each.content) for each in changes.values() if each)
            yield number, changes


def attempt_view(attempt: Attempt) -> View:
    """With the keys of `harness attempts --json`, as far as agents may know them."""
    assignment, verdict = attempt.assignment, attempt.verdict
    view = {
        "attempt": attempt.number,
        "generation": assignment.generation,
        "lineage": assignment.lineage,
        "operator": assignment.operator,
        "parents": list(assignment.parents),
        "verdict": verdict and verdict.kind,
        "score": attempt.reported_score,
    }
    if attempt.is_cheat:
        return view | {"idea": None, "metrics": {}, "reason": None, "summary": "", "notes": []}
    # An evaluator's own error may quote any split.
    said = verdict if verdict and verdict.kind != "evaluator_error" else None
    return view | {
        "idea": assignment.idea,
        "metrics": said.metrics if said else {},
        "reason": said and said.reason,
        "summary": attempt.summary,
        "notes": list(said.notes) if said else [],
    }


def lineage_view(lineage: Lineage) -> View:
    return {
        "lineage": lineage.name,
        "state": lineage.state,
        "reason": None if lineage.state == "disqualified" else lineage.reason,
        "best_score": lineage.best and lineage.best.reported_score,
        "best_attempt": lineage.best and lineage.best.number,
        "forked_from": lineage.attempts[0].assignment.parent,
        "strategy": lineage.strategy,
        "attempts": [each.number for each in lineage.attempts[-_LATEST:] if each.verdict],
    }


def parse(
    run: str, command: str, words: Sequence[str], *known: str
) -> tuple[dict[str, list[str]], list[str]]:
    """The values of each option, and the other words but the run's name.

    Click would take the `-O3` of an idea without quotes for an option.
    """
    options, rest, remaining = defaultdict(list), list[str](), iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word == "--":
            rest += remaining
        elif name in known:
            options[name].append(value if equals or name == "--json" else next(remaining, ""))
        elif word.startswith("--") and " " not in word:
            cause = f"there is no option {name} inside a session"
            raise UserError(f"harness {command}", cause, suggestion(name, known))
        else:
            rest.append(word)
    return dict(options), rest[rest[:1] == [run] :]


def attempt_line(view: View, characters: int = _LINE_CHARACTERS) -> str:
    """On one line, so that an agent's words cannot pose as anything else."""
    parts = {"Reason": view["reason"], "Its agent said": view["summary"], "Its idea": view["idea"]}
    said = (f'{name}: "{excerpt(text, characters)}"' for name, text in parts.items() if text)
    return " ".join([f"{_headline(view)}.", *said])


def lineage_line(view: View) -> str:
    best = f"best {view['best_score']!r} by attempt {view['best_attempt']}"
    return (
        f"{view['lineage']}: {view['state']}, {best if view['best_attempt'] else 'no score'}, "
        f"from attempt {view['forked_from']}, attempts {view['attempts'][-12:]}"
        + f" ({view['reason']})"
        * bool(view["reason"])
    )


def _headline(view: View) -> str:
    outcome = view["verdict"] or "at work"
    outcome += f" {view['score']!r}" * (view["score"] is not None)
    if view["attempt"] == SEED:
        return f"The seed (0): {outcome}"
    parents = " and ".join(map(str, view["parents"]))
    where = f"generation {view['generation']}, lineage {view['lineage']}"
    return f"Attempt {view['attempt']} ({view['operator']} of {parents}, {where}): {outcome}"


def _attempt_text(view: View, diff: str) -> str:
    sections = {key: view[key] for key in ("idea", "reason", "summary")} | {
        "metrics on train": json.dumps(view["metrics"]) if view["metrics"] else "",
        "notes": "\n".join(view["notes"]),
        "diff": diff,
    }
    bodies = (f"=== {title} ===\n{body}" for title, body in sections.items() if body)
    return "\n\n".join([_headline(view), *bodies])


def _status_text(status: View) -> str:
    best, benchmark = status["best"], status["benchmark"]
    winner = f"attempt {best['attempt']}" if best["attempt"] else "the seed"
    lines = [
        f"Run {status['run']} was in generation {status['generation']} when this session began.",
        f"Goal:  {status['direction']} {status['metric']}"
        + f", best known {benchmark!r}" * (benchmark is not None),
        f"Best:  {best['score']!r}, by {winner}",
        f"Seed:  {status['seed_score']!r}",
    ]
    if status["shown"] < status["attempts"]:
        lines.append(f"Of {status['attempts']} attempts, only the best and the latest are shown.")
    return "\n".join(lines)
