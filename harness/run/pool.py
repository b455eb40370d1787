"""Runs jobs side by side: what the main loop sees of that, and how it is done on one machine."""

import json
import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from harness import events
from harness.agents.session import SessionJob
from harness.cancellation import Cancellation
from harness.manifest import measuring_keys
from harness.model import SEED, Scoring, Verdict
from harness.problem.contents import Problem, bears_on_scores
from harness.run.worker import Job, JobResult, Machine, ScoringJob, Worker
from harness.store.journal import Journal
from harness.store.runs import StoredRun

_POLL_SECONDS = 0.25
Finished = tuple[object, JobResult | BaseException | None]  # A job's key, and what came of it.
Inbox = queue.SimpleQueue[Job | None]


class Pool(ABC):
    """`LocalPool` works in threads, and `ray.RayPool` on a cluster."""

    def __init__(self, run: StoredRun, cancellation: Cancellation) -> None:
        self.slots, self.cancellation = run.state.settings.jobs, cancellation
        self.running: set[object] = set()  # The jobs' keys.
        self._finished: queue.SimpleQueue[Finished] = queue.SimpleQueue()
        # The state keeps every verdict, except those that a rescore has made void.
        is_rescored = run.state.started.rescore or run.state.rescoring
        self._earlier = dict(_measured_alike(run)) if is_rescored else {}

    @property
    def free_slots(self) -> int:
        return self.slots - len(self.running)

    @property
    def sessions(self) -> int:
        return sum(isinstance(each, int) for each in self.running)

    def submit(self, job: Job) -> None:
        self.running.add(job.key)
        if isinstance(job, ScoringJob) and (known := self._earlier.pop(job.key, None)):
            self._finished.put((job.key, JobResult(events.Measured(*job.key, known), {})))
        else:
            self._start(job)

    def next_result(self) -> JobResult | BaseException | None:
        """Journal it before the next call: until then its slot holds the only other copy."""
        try:
            key, result = self._finished.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return None
        self.running.discard(key)
        if not isinstance(result, BaseException):  # A slot that failed may hold unsaved work.
            self._release(key)
        return result

    def recover_elsewhere(self, problem: Problem, jobs: Sequence[SessionJob]) -> list[JobResult]:
        """What sessions of an earlier driver, under this problem, left on other machines."""
        return []

    def tidy(self) -> None:  # noqa: B027
        """Frees what other machines hold of the run, once the journal has it all."""

    def close(self) -> None:
        self.cancellation.cancel()

    @abstractmethod
    def _start(self, job: Job) -> None:
        """What comes of it must reach `_finished`."""

    def _release(self, key: object) -> None:  # noqa: B027
        """The job's result has been handed on."""


class LocalPool(Pool):
    """A thread and a slot for each session, and as many for scoring as the cores allow."""

    def __init__(self, run: StoredRun, machine: Machine) -> None:
        super().__init__(run, machine.sandbox.cancellation)
        self._machine = machine
        self._idle: list[Inbox] = []
        self._places: dict[Inbox, str] = {}
        self._busy: dict[object, Inbox] = {}
        self._scorings, self._scorers = Inbox(), 0

    def close(self) -> None:
        super().close()
        for inbox in (*self._idle, *self._busy.values(), *[self._scorings] * self._scorers):
            inbox.put(None)

    def _start(self, job: Job) -> None:
        if isinstance(job, ScoringJob):
            if self._scorers < min(self._machine.semaphore.places, len(self.running)):
                self._scorers += 1
                self._new_thread(self._scorings)
            return self._scorings.put(job)
        if job.continuation:
            # Its paths stay true in its own slot, and some CLIs' prompts the same.
            place = job.continuation.conversation.place
            self._idle.sort(key=lambda each: self._places[each] == place)
        self._busy[job.key] = self._idle.pop() if self._idle else self._new_thread(Inbox())
        return self._busy[job.key].put(job)

    def _release(self, key: object) -> None:
        if inbox := self._busy.pop(key, None):
            self._idle.append(inbox)

    def _new_thread(self, inbox: Inbox) -> Inbox:
        worker = self._machine.new_worker()
        self._places[inbox] = str(worker.root)
        threading.Thread(target=self._serve, args=(worker, inbox), daemon=True).start()
        return inbox

    def _serve(self, worker: Worker, inbox: Inbox) -> None:
        while job := inbox.get():
            try:
                self._finished.put((job.key, worker.do(job)))
            except BaseException as error:
                self._finished.put((job.key, error))


def _measured_alike(run: StoredRun) -> Iterator[tuple[Scoring, Verdict]]:
    """Earlier verdicts under today's conditions. An attempt's program never changes."""
    now, is_alike = _conditions(run, run.state.started), False
    for event, _ in Journal(run.journal.db, run.journal.run).new_events():
        match event:
            case events.RunStarted():
                is_alike = _conditions(run, event) == now
            case events.AttemptJudged(number, verdict) if is_alike and verdict.traits.is_lasting:
                if number != SEED or verdict.score is not None:
                    yield Scoring(number), verdict
            case events.Measured(number, purpose, round, verdict) if is_alike:
                if verdict.score is not None:
                    yield Scoring(number, purpose, round), verdict


def _conditions(run: StoredRun, started: events.RunStarted) -> object:
    """All that a measurement depends on: the evaluator and its data, params, limits and seeds."""
    settings, listing = started.settings, json.loads(run.text(started.problem))
    files = {path: entry for path, entry in listing.items() if bears_on_scores(path)}
    keys = measuring_keys(settings.manifest)
    return files, started.seed, settings.kit_versions, settings.salt, keys
