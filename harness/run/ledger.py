"""The driver's one way to change a run: git objects, then the journal, then state and refs."""

import json
from collections.abc import Callable, Collection

from harness import events
from harness.agents.session import Brief
from harness.model import Blobs, Verdict
from harness.run.branches import Branches
from harness.run.jobs import Result, ScoringJob, SessionJob
from harness.search.prompt import INTERRUPTED
from harness.search.schedule import Scoring, known_verdict
from harness.search.state import Attempt
from harness.skills import Skills
from harness.store.runs import StoredRun


class Ledger:
    def __init__(self, run: StoredRun, listener: Callable[[events.Event], None]) -> None:
        self.run, self.state, self.listener = run, run.state, listener
        self.branches = Branches(run)

    def record(self, event: events.Event, blobs: Blobs | None = None) -> None:
        self.run.append(event, blobs or {})
        match event:
            case events.AttemptJudged(number) | events.Measured(number):
                self.branches.show(self.state.attempts[number])
            case events.RunEnded():
                self.branches.show_best()
        self.listener(event)

    def take(self, result: Result | None) -> None:
        match result:
            case Result(events.Measured(number, "first", _, verdict), blobs):
                attempt = self.state.attempts[number]
                # It may have turned out to be a duplicate while it was being scored.
                self._judge(attempt, known_verdict(self.state, attempt) or verdict, blobs)
            case Result(event, blobs):
                self.record(event, blobs)

    def judge_what_is_known(self, busy: Collection[object]) -> None:
        for number in sorted(self.state.unjudged):
            attempt = self.state.attempts[number]
            if Scoring(number) not in busy and (verdict := known_verdict(self.state, attempt)):
                self._judge(attempt, verdict, {})

    def scoring_job(self, scoring: Scoring) -> ScoringJob:
        return ScoringJob(scoring, self.run.changes(scoring.attempt))

    def session_job(self, number: int, skills: Skills) -> SessionJob:
        run, attempt = self.run, self.state.attempts[number]
        assignment = attempt.assignment
        parent = run.changes(assignment.parents[0])
        left = (run.program(each.program) for each in reversed(attempt.interruptions))
        unfinished = next((each for each in left if each != parent), None)
        prompt = run.text(assignment.prompt)
        if unfinished is not None:
            prompt += "\n" + skills.render("postscript", unfinished=INTERRUPTED)
        brief = Brief(
            assignment,
            prompt,
            json.loads(run.text(assignment.context)),
            parent,
            self.branches.base(assignment.parents[0]),
            {each: run.changes(each) for each in assignment.inspirations},
            self.state.in_session[number],
            skills,
            len(attempt.interruptions),
            unfinished,
        )
        return SessionJob(number, brief)

    def _judge(self, attempt: Attempt, verdict: Verdict, blobs: Blobs) -> None:
        replaced, commit = attempt.commit, self.branches.commit(attempt, verdict)
        self.record(events.AttemptJudged(attempt.number, verdict, commit), blobs)
        if replaced and replaced != commit:
            self.branches.repo.forget(replaced)
