"""A run in memory: the real state, policies, budget and prompts, with no process, git or disk."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness import events
from harness.manifest import Manifest, Settings
from harness.model import (
    Assignment,
    Blobs,
    Changes,
    File,
    Report,
    Scoring,
    SessionResult,
    Spend,
    Verdict,
)
from harness.problem.contents import Problem
from harness.run.driver import Planner
from harness.search import fold, schedule
from harness.search.state import State

SOLUTION = "solution.py"
_NOWHERE = Path(__file__).parent  # A folder with no skills of its own.


class Session(NamedTuple):
    assignment: Assignment
    program: str
    prompt: str
    context: dict[str, Any]
    inspirations: list[str]


class Simulation:
    """Stands in for the stored run. `order` decides which of the jobs under way ends next,
    unless `lengths` gives each attempt's session its seconds on a simulated clock."""

    def __init__(
        self,
        manifest: dict[str, Any],
        seed: str,
        agent: Callable[[Session], tuple[str, Report]],
        judge: Callable[[str], Verdict],
        jobs: int = 1,
        order: int = 0,
        lengths: Callable[[int], float] | None = None,
    ) -> None:
        self.state, self.programs, self.blobs = State(), {0: seed}, Blobs()
        self._agent, self._judge, self._order = agent, judge, random.Random(order)
        self._running: list[int | Scoring] = []
        self._lengths, self._ends = lengths, dict[int | Scoring, float]()
        self.now = self.busy_seconds = 0.0
        self.journal: list[events.Event] = []
        place = str(_NOWHERE)
        settings = Settings(
            manifest=Manifest(**manifest), agents=("scripted",), jobs=jobs, source=place, cwd=place
        )
        self.record(events.RunStarted(settings, "", ""))
        problem = Problem(settings.manifest, {"problem.md": File(b"Raise the score.")}, {})
        self.planner = Planner(self, problem, print)  # type: ignore[arg-type]

    def changes(self, attempt: int) -> Changes:
        return {SOLUTION: File(self.programs[attempt].encode())} if attempt else {}

    def record(self, event: events.Event, blobs: Blobs | None = None) -> None:
        self.blobs |= blobs or {}
        self.journal.append(event)
        fold.apply(self.state, event, 1 + self.now)

    def run(self, until: Callable[[], object] = lambda: False) -> "Simulation":
        state, running = self.state, self._running
        while not until():
            seen = len(self.journal)
            for number in sorted(state.unjudged - {getattr(job, "attempt", -1) for job in running}):
                if isinstance(known := schedule.next_step(state, state.attempts[number]), Verdict):
                    self.record(events.AttemptJudged(number, known))
            if schedule.may_plan(state, running) and (plan := self.planner.plan()):
                self.record(*plan)
            due = [each for each in schedule.scorings(state) if each not in running]
            running += due[: state.settings.jobs - len(running)]
            free = state.settings.jobs - len(running)
            for start in schedule.session_starts(state, free, 1 + self.now):
                self.record(start)
                running.append(start.attempt)
            if self._lengths and len(running) < state.settings.jobs and len(self.journal) > seen:
                continue  # The driver looks again within a moment.
            if running:
                self._end(running.pop(self._next_to_end()))
            elif schedule.is_closing(state, running):
                self.record(schedule.ending(state))
                break
        return self

    def _next_to_end(self) -> int:
        if not self._lengths:
            return self._order.randrange(len(self._running))
        for job in self._running:
            if job not in self._ends:
                self._ends[job] = self.now + self._seconds(job)
        first = min(self._running, key=self._ends.__getitem__)
        self.busy_seconds += len(self._running) * (self._ends[first] - self.now)
        self.now = self._ends.pop(first)
        return self._running.index(first)

    def _seconds(self, job: int | Scoring) -> float:
        if isinstance(job, Scoring):
            return self._judge(self.programs[job.attempt]).seconds
        return self._lengths(job) if self._lengths else 0.1

    def _end(self, job: int | Scoring) -> None:
        if isinstance(job, int):
            return self.record(events.SessionEnded(job, self._session(job)))
        verdict = self._judge(self.programs[job.attempt])
        if job.purpose != "first":
            return self.record(events.Measured(*job, verdict))
        known = schedule.next_step(self.state, self.state.attempts[job.attempt])
        return self.record(
            events.AttemptJudged(job.attempt, known if isinstance(known, Verdict) else verdict)
        )

    def _session(self, number: int) -> SessionResult:
        assignment, seed = self.state.attempts[number].assignment, self.programs[0]
        parent = self.programs[assignment.parent]
        prompt, context = self.blobs[assignment.prompt], self.blobs[assignment.context]
        shown = [self.programs[each] for each in assignment.inspirations]
        program, report = self._agent(
            Session(assignment, parent, prompt.decode(), json.loads(context), shown)
        )
        if assignment.agent == "tuner":
            report = Report(report.summary, spend=Spend(0.0, 0))
        self.programs[number] = program
        verdict = Verdict("unchanged", reason="no change") if program == parent else None
        fingerprint, size = "" if program == seed else program, len(program) - len(seed)
        seconds = self._seconds(number)
        return SessionResult(report, program, fingerprint, size, "", "", seconds, verdict)
