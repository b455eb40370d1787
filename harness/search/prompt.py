"""What one attempt is told: its task, the programs of others, and what the run has learned."""

import json
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from math import sqrt
from statistics import stdev

from harness.manifest import Manifest
from harness.model import (
    Assignment,
    Blobs,
    Changes,
    Conversation,
    Files,
    derive_seed,
    digest,
    excerpt,
    keep,
    shorten,
)
from harness.problem.contents import Problem
from harness.resolved_agent import resolve
from harness.search import review
from harness.search.budget import will_polish
from harness.search.noise import student
from harness.search.record import View, attempt_view
from harness.search.skills import Skill, Skills
from harness.search.state import Attempt, State, headline

_BEST_SHOWN, _RECENT_SHOWN, _SIBLINGS_SHOWN = 4, 12, 6
_SUMMARY_CHARACTERS, _REASON_CHARACTERS, _NOTE_CHARACTERS = 700, 500, 3000
_CODE_CHARACTERS, _FILES_SHOWN, _METRICS_SHOWN = 8000, 8, 20
_LISTED = ("attempt", "lineage", "operator", "parents", "verdict", "score")

_GAINS, _LOSSES, _FAILURES, _STRATEGIES = 5, 3, 4, 8
_STEPS_READ = 24
_LESSON_CHARACTERS, _INHERITED_CHARACTERS = 300, 4000
_LESSON = re.compile(r"(?im)^\W{0,4}lesson\W{0,3}:\W{0,3}(.+)")

# Relative to the worktree, so that a prompt is the same wherever its session runs.
EVALUATOR_FOLDER, INSPIRATIONS = "../evaluator", "../brief/inspirations"
INTERRUPTED = ".harness/interrupted"
NOTEBOOK, NOTEBOOK_MB = "../notebook", 20
_NEWS_SHOWN, _NEWS_CHARACTERS = 4, 160
_DIFF_CHARACTERS, _EVALUATOR_CHARACTERS = 200_000, 10_000
_SCORES_FOR_NOISE = 5  # Fewer often lie close together by chance.


@dataclass(frozen=True)
class PromptWriter:
    """Gives each assignment its prompt and its context, both kept as blobs."""

    state: State
    problem: Problem
    skills: Skills
    changes_of: Callable[[int], Changes]

    def brief(self, assignment: Assignment, blobs: Blobs) -> Assignment:
        state, skills, manifest = self.state, self.skills, self.state.manifest
        strategy = skills.strategies.get(assignment.strategy or "")
        if not assignment.traits.follows_strategy:
            strategy = None
        operator = skills.operator(assignment.operator)
        parents = [_feedback(state.attempts[each]) for each in assignment.parents]
        winners = [
            _record(state.attempts[each]) | {"path": f"{INSPIRATIONS}/{each}"}
            for each in assignment.inspirations
        ]
        history, notes = self._recall(assignment.parent) if assignment.informed else ([], "")
        prompt = skills.render(
            "briefing",
            assignment=assignment,
            manifest=manifest,
            statement=self.problem.statement,
            instructions=self.problem.instructions,
            directives=skills.directives,
            operator=operator,
            strategy=strategy,
            parents=parents,
            history=history,
            notes=notes,
            winners=[
                each | {"code": _code(self.changes_of(number))}
                for number, each in zip(assignment.inspirations, winners)
            ],
            seed=self._seed(),
            breeds="breeding" in occasions(manifest),
            evaluator=evaluator_copy(manifest.evaluator.file),
        )
        used = [*skills.directives, operator, *filter(None, [strategy])]
        assignment = replace(assignment, skills=tuple(each.name for each in used))
        assignment = replace(assignment, terms=self._terms(strategy))
        return self.attach(assignment, prompt, blobs, inspirations=winners, notes=notes)

    def brief_review(self, leader: Attempt, blobs: Blobs) -> Assignment:
        """It gets the whole change from the seed, and nothing of what its authors said of it."""
        state, evaluator = self.state, self.state.manifest.evaluator
        diff = review.diff(self.problem.seed, {}, self.changes_of(leader.number))
        source = self.problem.files[evaluator.file].text.strip() if evaluator.visible else ""
        prompt = self.skills.render(
            "review",
            manifest=state.manifest,
            statement=self.problem.statement,
            evaluator=shorten(source, _EVALUATOR_CHARACTERS),
            attempt=leader.number,
            score=leader.score,
            seed_score=state.seed.score,
            diff=shorten(diff, _DIFF_CHARACTERS),
            is_cut=len(diff) > _DIFF_CHARACTERS,
        )
        number = review.FIRST_NUMBER - len(state.reviews)
        assignment = Assignment(number, state.generation, "", "review", (leader.number,))
        assignment = replace(assignment, agent=state.settings.reviewer or "")
        return self.attach(assignment, prompt, blobs, attempt=leader.number, stall=0)

    def _terms(self, strategy: Skill | None) -> tuple[str, str]:
        state, skills = self.state, self.skills
        # Some of ours come and go with the run's length, and a longer run is no reason to forget.
        lasting = (each for each in skills.directives if not (each.shipped and each.suits))
        texts = [each.text for each in (*lasting, skills.operator("briefing"))]
        keys = state.manifest.model_dump_json(exclude={"agents", "budget", "search"})
        standing = repr((state.started.problem, state.started.seed, keys, texts))
        of_strategy = digest(strategy.text.encode())[:12] if strategy else ""
        return digest(standing.encode())[:12], of_strategy

    def _seed(self) -> dict[str, object]:
        """What measuring the seed has shown, which each session would else find out again."""
        seed = self.state.seed
        scores, survey = list(seed.rounds().values()), seed.measured.get(("profile", 0))
        noise = stdev(scores) if seed.is_noisy and len(scores) >= _SCORES_FOR_NOISE else 0
        toolchains, profile = survey.notes if survey and survey.notes else ("", "")
        return {
            "seconds": seed.first.seconds if survey and seed.first else 0,
            "is_noisy": seed.is_noisy,
            "measurements": len(scores),
            "noise": noise,
            # Student's factor allows for a deviation that is itself only estimated.
            "margin": noise and student(len(scores) - 1, 0.025) * sqrt(2) * noise,
            "has_regions": self.problem.has_regions,
            "has_inline_tests": self.problem.has_inline_tests,
            "toolchains": toolchains,
            "profile": profile,
        }

    def _recall(self, parent: int) -> tuple[list[View], str]:
        history = _history(self.state, parent)
        told = {each["attempt"] for each in history}
        return history, distil(self.state, self.skills, told)

    def attach(
        self, assignment: Assignment, prompt: str, blobs: Blobs, **more: object
    ) -> Assignment:
        """Gives it the prompt, and the context that every session has, with `more`."""
        manifest = self.state.manifest
        context = {
            "attempt": assignment.attempt,
            "generation": assignment.generation,
            "lineage": assignment.lineage,
            "operator": assignment.operator,
            "strategy": assignment.strategy,
            "direction": manifest.objective.direction,
            "seed": derive_seed(manifest.search.seed, assignment.attempt),
            "params": manifest.params,
            "stall": self.state.generations_without_gain if assignment.informed else 0,
            "parent": _feedback(self.state.attempts[assignment.parent]),
            "parents": list(assignment.parents),
            "inspirations": [],
        }
        keys = keep(blobs, prompt), keep(blobs, json.dumps(context | more))
        return replace(assignment, prompt=keys[0], context=keys[1])


@dataclass(frozen=True)
class SessionPrompts:
    """What is written only as a session starts, when its agent and its share are settled."""

    state: State
    skills: Skills
    attempt: Attempt
    notebook: Files
    has_unfinished: bool
    has_measured: bool

    def whole(self, briefing: str, inspirations: Mapping[int, Changes]) -> str:
        state, assignment = self.state, self.attempt.assignment
        has_tools = resolve(assignment.agent, state.manifest).has_tools
        parts = [briefing]
        if has_tools and not assignment.only_answers:
            parts.append(self._tools())
        pasted = () if has_tools else inspirations.keys() - assignment.parents[:1]
        programs = {each: _code(inspirations[each]) for each in sorted(pasted)}
        unfinished = has_tools and self.has_unfinished and INTERRUPTED
        return _joined(*parts, self._postscript(programs, unfinished, has_tools))

    def follow_up(self, conversation: Conversation) -> str:
        """Only what the conversation does not know yet."""
        state, skills, assignment = self.state, self.skills, self.attempt.assignment
        last = state.attempts[conversation.attempts[-1]]
        common = {"manifest": state.manifest, "assignment": assignment, "usd": self._usd()}
        if last is self.attempt:
            return _joined(skills.render("take-up", **common), self._postscript({}, False))
        known = {*conversation.attempts, *assignment.parents}
        news = [
            each
            for each in (_history(state, assignment.parent) if assignment.informed else [])
            if each["attempt"] not in known
            and state.attempts[each["attempt"]].assignment.generation >= last.assignment.generation
        ]
        # What became of this very program matters most, and then the best of the rest.
        news.sort(key=lambda each: _interest(state.attempts[each["attempt"]], assignment))
        is_new = assignment.terms[1] not in ("", last.assignment.terms[1])
        text = skills.render(
            "follow-up",
            **common,
            last=_feedback(last) | {"notice": last.session.notice if last.session else ""},
            parents=[_feedback(state.attempts[each]) for each in assignment.parents],
            news=[each | {"summary": _gist(state, each)} for each in news[:_NEWS_SHOWN]],
            best=_record(state.best) if state.best and assignment.informed else None,
            operator=skills.operator(assignment.operator),
            strategy=skills.strategies.get(assignment.strategy or "") if is_new else None,
            skills=skills.with_files({*assignment.skills} - {*last.assignment.skills}),
        )
        return _joined(text, self._postscript({}, self.has_unfinished and INTERRUPTED))

    def _tools(self) -> str:
        manifest, assignment = self.state.manifest, self.attempt.assignment
        return self.skills.render(
            "tools",
            manifest=manifest,
            assignment=assignment,
            usd=self._usd(),
            evaluator=evaluator_copy(manifest.evaluator.file),
            notebook={"path": NOTEBOOK, "mb": NOTEBOOK_MB, "files": list(self.notebook)},
            skills=self.skills.with_files(assignment.skills),
        )

    def _usd(self) -> float | None:
        agent = resolve(self.attempt.assignment.agent, self.state.manifest)
        return self.state.in_session[self.attempt.number].usd if agent.is_held_to_share else None

    def _postscript(self, programs: object, unfinished: object, has_tools: bool = True) -> str:
        return self.skills.render(
            "postscript",
            idea=_planned_idea(self.state, self.attempt),
            programs=programs,
            unfinished=unfinished,
            measured=has_tools and self.has_measured and f"{INTERRUPTED}-best",
            said=list(self.state.said.values()),
        )


def _planned_idea(state: State, attempt: Attempt) -> str | None:
    """A stored run may have paid a planner for the idea of an attempt that has yet to end."""
    session = state.orchestrations.get(-attempt.assignment.generation)
    if not session or session.number in state.decisions:
        return None
    found = re.search(rf"(?im)^\W*(?:attempt )?{attempt.number}\**[:.)]\**(.+)", session.summary)
    return excerpt(found[1], _NOTE_CHARACTERS) if found else None


def _interest(attempt: Attempt, assignment: Assignment) -> tuple[bool, bool, object]:
    is_sibling = attempt.assignment.parent == assignment.parent
    return not is_sibling, not attempt.rank, attempt.rank or attempt.number


def _gist(state: State, record: View) -> str:
    """The start of its summary, which says what was tried."""
    summary = state.attempts[record["attempt"]].summary if record["summary"] else ""
    return textwrap.shorten(summary, _NEWS_CHARACTERS, placeholder=" ...")


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, parts))) + "\n"


def occasions(manifest: Manifest) -> list[str]:
    """What a skill must suit to apply."""
    breeds = manifest.search.policy != "independent" and manifest.budget.generations != 1
    return [manifest.kind, *["polish"] * will_polish(manifest), *["breeding"] * breeds]


def evaluator_copy(file: str) -> str:
    return f"{EVALUATOR_FOLDER}/{file.rpartition('/')[2]}"


def _history(state: State, parent: int) -> list[View]:
    """Who tried what: the best attempts, the latest, and the latest that had the same parent."""
    latest = state.latest(_RECENT_SHOWN + state.settings.jobs)
    judged = islice((each for each in latest if each.verdict), _RECENT_SHOWN)
    numbers = {each.number for each in (*islice(state.ranked(), _BEST_SHOWN), *judged)}
    numbers.update(state.lessons.children.get(parent, [])[-_SIBLINGS_SHOWN:])
    return [_record(state.attempts[number]) for number in sorted(numbers) if number]


def _record(attempt: Attempt) -> View:
    """What agents may know of an attempt, cut short for a list."""
    view = attempt_view(attempt)
    return {key: view[key] for key in _LISTED} | {
        "strategy": attempt.assignment.strategy,
        "reason": excerpt(view["reason"] or "", _REASON_CHARACTERS),
        "summary": excerpt(view["summary"], _SUMMARY_CHARACTERS),
    }


def _feedback(attempt: Attempt) -> View:
    """The record, with what the evaluator said of it on train."""
    view = attempt_view(attempt)
    return _record(attempt) | {
        "error": shorten(view["reason"] or "", _NOTE_CHARACTERS),
        "metrics": dict(islice(view["metrics"].items(), _METRICS_SHOWN)),
        "notes": shorten("\n".join(view["notes"]), _NOTE_CHARACTERS),
    }


def _code(changes: Changes) -> dict[str, str]:
    """The text files in which it differs from the seed."""
    texts = ((path, file) for path, file in changes.items() if file and b"\0" not in file.content)
    files = list(islice(texts, _FILES_SHOWN))
    return {path: _whole_lines(file.text, _CODE_CHARACTERS // len(files)) for path, file in files}


def _whole_lines(text: str, limit: int) -> str:
    lines = text.strip().split("\n")
    kept = sum(end <= limit for end in accumulate(len(each) + 1 for each in lines))
    rest = [f"[... {len(lines) - kept} more lines ...]"] * (kept < len(lines))
    return "\n".join(lines[:kept] + rest)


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
        best=excerpt(_LESSON.sub(r"\1", winning), _LESSON_CHARACTERS),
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
            if words := excerpt(stated[1] if stated else summary, _LESSON_CHARACTERS):
                sizes.setdefault(words, f"{abs(size):.4g}")
    return [(size, words) for words, size in sizes.items()]


def _reason(attempt: Attempt) -> str:
    assert attempt.verdict
    return excerpt(headline(attempt.verdict.reason or attempt.verdict.kind), _LESSON_CHARACTERS)
