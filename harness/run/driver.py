"""The main loop, with the planner that feeds it and the recorder that journals what it does."""

import json
import pickle
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from harness import events
from harness.agents.session import Continuation, SessionJob
from harness.errors import Fault, UserError
from harness.model import (
    SEED,
    Answers,
    Assignment,
    Blobs,
    Changes,
    Report,
    Scoring,
    SessionResult,
    Verdict,
    overlay,
)
from harness.problem import constants
from harness.problem.contents import Problem
from harness.problem.edits import EditRules
from harness.resolved_agent import resolve
from harness.run.pool import Pool
from harness.run.worker import JobResult, ScoringJob, submitted
from harness.search import budget, conversation, ensemble, orchestrator, review, schedule, spawn
from harness.search.plan import Draft, Plan
from harness.search.policies import policy_of
from harness.search.prompt import PromptWriter, SessionPrompts, occasions
from harness.search.record import record_for
from harness.search.skills import Skills, read_skills
from harness.search.state import Attempt
from harness.store.branches import Branches
from harness.store.journal import LeaseLost, pack
from harness.store.runs import StoredRun
from harness.store.worktree import Commits

_LAST_PATIENCE_SECONDS = 3  # With a database that is down, once the run is stopping.


class Driver:
    """Starts sessions and scorings, and records their results."""

    def __init__(self, recorder: "Recorder", planner: "Planner", pool: Pool) -> None:
        self.recorder, self.planner, self.pool = recorder, planner, pool
        self.state, self.cancellation = recorder.state, pool.cancellation
        self._fault: BaseException | None = None  # The first, after which nothing new starts.
        self.cancellation.on_cancel(self._lose_patience)

    def drive(self) -> None:
        """Returns when the run has ended, and raises a fault only once no job is at work."""
        with self._noting_faults():
            while not (self.state.ending or self._fault or self._is_told_to_halt()):
                self._step()
        self._wind_down()
        if self._fault:
            raise self._fault

    def _step(self) -> None:
        state, recorder, planner, pool = self.state, self.recorder, self.planner, self.pool
        recorder.revise_waiting(now := time.time())
        recorder.judge_what_is_known(busy=pool.running)
        if decided := orchestrator.conclusion(recorder.run.name, state, planner.skills.operators):
            recorder.record(decided)
        if schedule.may_plan(state, pool.running) and (plan := planner.plan()):
            recorder.record(*plan)
        while schedule.may_spawn(state, pool.running):
            recorder.record(*planner.plan_spawn())
        self._measure(schedule.scorings(state))
        for start in schedule.session_starts(state, pool.free_slots, now):
            recorder.record(start)  # First, so that no session runs which a crash could erase.
            pool.submit(recorder.session_job(start.attempt, planner.skills))
        planner.warn_of_skills()
        if is_closing := schedule.is_closing(state, pool.running, now):
            self._measure(schedule.closing_scorings(state))
        if pool.running or not is_closing:
            self._take_next_result()
        elif objection := planner.object_to_the_winner():
            recorder.record(*objection)
        else:
            recorder.record(schedule.ending(state, now))

    def _wind_down(self) -> None:
        """After a fault, sessions at work go on: one that was cut short would be bought again."""
        pool = self.pool
        if self._fault and pool.sessions and not self.cancellation.is_cancelled:
            self.planner.warn(
                f"The run cannot go on. Its sessions at work ({pool.sessions}) are paid for, so "
                f"they may finish first. Ctrl-C ends them now. The cause: {self._fault}"
            )
        while pool.running:
            with self._noting_faults():
                self._take_requests()
            if self._fault and not pool.sessions:
                self.cancellation.cancel()
            with self._noting_faults():
                self._take_next_result()
        if not self.state.ending:
            with self._noting_faults():
                self.recorder.record(events.RunEnded("interrupted", "it was interrupted"))

    def _is_told_to_halt(self) -> bool:
        self._take_requests()
        return self.cancellation.is_cancelled

    def _take_requests(self) -> None:
        self.recorder.take_requests()
        if self.state.stopping == "halt":
            self.cancellation.cancel()

    def _measure(self, scorings: Iterable[Scoring]) -> None:
        due = (each for each in scorings if each not in self.pool.running)
        for scoring in islice(due, self.pool.free_slots):
            run, number = self.recorder.run, scoring.attempt
            answers = run.answers(number, scoring.purpose)
            self.pool.submit(ScoringJob(scoring, run.changes(number), answers))

    def _take_next_result(self) -> None:
        if isinstance(result := self.pool.next_result(), BaseException):
            self._note(result)
        else:
            self.recorder.take(result)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        """What the journal cannot take stays in its slot, where `resume` finds it."""
        try:
            yield
        except LeaseLost:
            raise
        except (Fault, OSError, UserError) as error:
            self._note(error)

    def _note(self, fault: BaseException) -> None:
        self._fault = self._fault or fault
        self._lose_patience()

    def _lose_patience(self) -> None:
        if not self.state.ending:  # A run that has ended cancels only to let its workers go.
            self.recorder.run.journal.db.patience = _LAST_PATIENCE_SECONDS


class Planner:
    """Asks the policy or the orchestrator for assignments, and gives each an agent and a prompt."""

    def __init__(self, run: StoredRun, problem: Problem, warn: Callable[[str], None]) -> None:
        self.run, self.state, self.problem, self.warn = run, run.state, problem, warn
        self.policy = policy_of(run.state.settings)
        self.skills = self._read_skills()
        self._skills_generation, self._told = self.state.generation, set[str]()

    def plan(self) -> tuple[events.Planned | events.Asked, Blobs] | None:
        state = self.state
        if state.asked:
            return None
        plan = orchestrator.plan(state, self._ask_policy)
        if plan is None and state.manifest.search.orchestrator:
            return self._ask_orchestrator()
        plan = plan or self._ask_policy()
        # Before any lineage is pruned for losing to it, and before its code is shown to others.
        breeds = any(each.informed for each in plan.assignments)
        if breeds and (leader := state.leader) and review.is_due(state, leader):
            return self._review(leader)
        staffed = ensemble.staff(state, [self._worth_buying(each) for each in plan.assignments])
        if not staffed or self._is_past_the_end(staffed[0]):
            return (events.Planned(pruned=plan.pruned), {}) if plan.pruned else None
        blobs: Blobs = {}
        briefed = tuple(self._writer.brief(each, blobs) for each in staffed)
        new_strategies = tuple(
            each for each in self.skills.strategies if each not in state.strategy_uses
        )
        return events.Planned(briefed, plan.pruned, new_strategies), blobs

    def _ask_policy(self) -> Plan:
        plan = self.policy(self.state, list(self.skills.strategies))
        if plan.assignments and plan.assignments[0].generation > self._skills_generation:
            self._skills_generation = plan.assignments[0].generation
            if self._reread_skills():
                plan = self.policy(self.state, list(self.skills.strategies))
        return plan

    def _ask_orchestrator(self) -> tuple[events.Planned | events.Asked, Blobs] | None:
        state, blobs = self.state, Blobs()
        if not orchestrator.is_due(state):
            return None
        if (leader := state.leader) and review.is_due(state, leader):
            return self._review(leader)
        self._reread_skills()
        session = orchestrator.brief(self._writer, blobs)
        return events.Asked(session), blobs

    def plan_spawn(self) -> tuple[events.Planned, Blobs]:
        """The user's oldest request. It is checked again, since the run has moved on."""
        state, blobs = self.state, Blobs()
        request, asked = next(iter(state.spawns.items()))
        self._reread_skills()
        try:
            spawn.check(state, asked, self.skills.operators, any_agent=True)
        except UserError as error:
            return events.Planned(refused={request: f"{error.file}: {error.cause}"}), blobs
        spawn.add(draft := Draft(state, [], spawn.generation(state)), state, asked)
        assignment = replace(draft.assignments[0], request=request)
        if asked.program:
            changes, parent = self.run.program(asked.program), self.run.changes(asked.parents[0])
            result = submitted(self.problem, changes, parent, asked.idea, blobs)
            return events.Planned((assignment,), submitted={assignment.attempt: result}), blobs
        (assignment,) = ensemble.staff(state, [self._worth_buying(assignment)])
        return events.Planned((self._writer.brief(assignment, blobs),)), blobs

    def object_to_the_winner(self) -> tuple[events.Planned | events.Withheld, Blobs] | None:
        step = schedule.objection(self.state)
        if isinstance(step, Attempt):
            return self._review(step)
        return (step, {}) if step else None

    def _review(self, leader: Attempt) -> tuple[events.Planned, Blobs]:
        blobs: Blobs = {}
        return events.Planned(review=self._writer.brief_review(leader, blobs)), blobs

    @property
    def _writer(self) -> PromptWriter:
        return PromptWriter(self.state, self.problem, self.skills, self.run.changes)

    def warn_of_skills(self) -> None:
        for warning in {*self.skills.warnings} - self._told:
            self._told.add(warning)
            self.warn(f"{warning} Its earlier wording is used.")

    def _worth_buying(self, assignment: Assignment) -> Assignment:
        """A polish of a program without constants could only fail, so it may change anything."""
        if assignment.kind != "polish":
            return assignment
        files = overlay(self.problem.seed, self.run.changes(assignment.parent))
        editable = filter(EditRules(self.problem).is_editable, files)
        if any(constants.has_any(path, files[path].content) for path in editable):
            return assignment
        lineage = assignment.lineage
        if lineage not in self.state.lineages:
            lineage = lineage.replace("polish", "improve")
        return replace(assignment, operator="improve", lineage=lineage)

    def _is_past_the_end(self, first: Assignment) -> bool:
        opens_generation = first.generation > self.state.generation
        is_over = opens_generation and budget.search_is_over(self.state)
        return bool(is_over or budget.blocks(self.state, first))

    def _read_skills(self) -> Skills:
        settings = self.state.settings
        # The frozen copy serves on a machine that does not have the user's folder.
        source = Path(settings.source)
        folder = source if source.is_dir() else self.run.scratch / "problem"
        return read_skills(Path(settings.cwd), folder, occasions(settings.manifest))

    def _reread_skills(self) -> bool:
        """Whether the strategies on offer changed. A half-saved file must not end a run."""
        before = list(self.skills.strategies)
        try:
            skills = self._read_skills()
        except (UserError, OSError) as error:
            self.warn(f"{error} The skills stay as they were.")
        else:
            skills.succeed(self.skills)
            self.skills = skills
        return list(self.skills.strategies) != before


class Recorder:
    """The driver's one way to change a run: git objects, then the journal, then state and refs."""

    def __init__(self, run: StoredRun, listener: Callable[[events.Event], None]) -> None:
        self.run, self.state, self.listener = run, run.state, listener
        self.branches = Branches(run)

    def record(self, event: events.Event, blobs: Blobs | None = None) -> None:
        self.run.append(event, blobs or {})
        self.run.journal.lease.check()  # This process may have been suspended since.
        match event:
            case (
                events.AttemptJudged(number)
                | events.Measured(number, "race" | "playoff" | "final")
                | events.Withheld(number)
            ):
                self.branches.show(self.state.attempts[number])
            case events.SessionEnded(number) if review := self.state.reviews.get(number):
                self.branches.show(self.state.attempts[review.assignment.parent])
            case events.Steered("revoke" | "revive"):
                self.branches.rebuild()
            case events.RunEnded():
                self.branches.close()
        self.listener(event)

    def take(self, result: JobResult | None) -> None:
        match result:
            case JobResult(events.Measured(number, "first", _, verdict), blobs):
                attempt = self.state.attempts[number]
                # It may have turned out to be a duplicate while it was being scored.
                known = schedule.next_step(self.state, attempt)
                self._judge(attempt, known if isinstance(known, Verdict) else verdict, blobs)
            case JobResult(event, blobs):
                self.record(event, blobs)

    def take_requests(self) -> None:
        self.run.journal.lease.check()
        for request in self.run.journal.requests(after=self.state.last_request):
            self.record(request)

    def judge_what_is_known(self, busy: Collection[object]) -> None:
        measuring = {each.attempt for each in busy if isinstance(each, Scoring)}
        for number in sorted(self.state.unjudged - measuring):
            attempt = self.state.attempts[number]
            if isinstance(step := schedule.next_step(self.state, attempt), Verdict):
                self._judge(attempt, step, {})

    def revise_waiting(self, now: float) -> None:
        """Nothing is bought that the user has turned down, and no agent holds up another."""
        if agents := ensemble.restaff(self.state, now):
            self.record(events.Reassigned(agents))
        if withheld := schedule.unpaid_review(self.state):
            self.record(withheld)
        for number, reason in schedule.cancellations(self.state, now):
            attempt, blobs = self.state.work(number), Blobs()
            unfinished = self._unfinished(attempt)  # That was paid for, so it can still be seen.
            parent = self.run.changes(attempt.assignment.parent)
            program = pack(parent if unfinished is None else unfinished, blobs)
            prompt, verdict = attempt.assignment.prompt, Verdict("cancelled", reason=reason)
            result = SessionResult(Report(), program, "", 0, prompt, "", verdict=verdict)
            self.record(events.SessionEnded(number, result), blobs)

    def session_job(self, number: int, skills: Skills) -> SessionJob:
        run, attempt = self.run, self.state.work(number)
        assignment, share = attempt.assignment, self.state.in_session[number]
        parent = run.changes(assignment.parent)
        unfinished = self._unfinished(attempt)
        earlier = (each.earlier for each in reversed(attempt.interruptions) if each.earlier)
        measured = next((run.program(each.program) for each in earlier), None)
        inspirations = {each: run.changes(each) for each in assignment.inspirations}
        notebook = run.files(conversation.notebook_for(self.state, attempt))
        prompts = SessionPrompts(
            self.state, skills, attempt, notebook, unfinished is not None, measured is not None
        )
        continuation = None
        if held := conversation.conversation_for(self.state, attempt, share):
            continuation = Continuation(held, run.text(held.record), prompts.follow_up(held))
        record = None
        # A reviewer is told nothing of what a program's authors said of it.
        if resolve(assignment.agent, self.state.manifest).has_tools and assignment.kind != "review":
            record = record_for(run.name, self.state, assignment, run.changes)
        # A copy, since the state changes while the session's thread reads it.
        state = pickle.loads(pickle.dumps(self.state)) if attempt is self.state.asked else None
        return SessionJob(
            assignment,
            prompts.whole(run.text(assignment.prompt), inspirations),
            json.loads(run.text(assignment.context)),
            parent,
            Commits(self.state.base(SEED), self.state.base(assignment.parent)),
            inspirations,
            share,
            skills,
            len(attempt.interruptions),
            unfinished,
            measured,
            notebook,
            continuation,
            answers=self._answers(attempt),
            others_answers={
                each: run.blob(self.state.answer_from(each)) for each in assignment.inspirations
            },
            record=record,
            state=state,
        )

    def _answers(self, attempt: Attempt) -> Answers:
        """Its parent's, and those that its interrupted sessions found."""
        found = attempt.interruptions[-1].answers if attempt.interruptions else ()
        given = self.state.answer_from(attempt.assignment.parent)
        return Answers(self.run.blob(given), tuple(map(self.run.blob, found)))

    def _unfinished(self, attempt: Attempt) -> Changes | None:
        parent = self.run.changes(attempt.assignment.parent)
        left = (self.run.program(each.program) for each in reversed(attempt.interruptions))
        return next((each for each in left if each != parent), None)

    def _judge(self, attempt: Attempt, verdict: Verdict, blobs: Blobs) -> None:
        replaced, commit = attempt.commit, self.branches.commit(attempt, verdict, attempt.idea)
        self.record(events.AttemptJudged(attempt.number, verdict, commit, attempt.idea), blobs)
        if replaced and replaced != commit:
            self.branches.repo.forget(replaced)
