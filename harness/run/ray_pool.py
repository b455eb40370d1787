"""Runs jobs as tasks on a Ray cluster. The journal, not Ray, decides what is tried again."""

import os
import queue
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from harness.agents.session import Brief
from harness.errors import Fault
from harness.problem import Problem
from harness.run import node
from harness.run.cluster import LOCAL
from harness.run.jobs import Job, Result, ScoringJob
from harness.run.pool import Pool
from harness.run.site import Site
from harness.run.worker import vanished
from harness.store.lease import machine
from harness.store.runs import StoredRun

_LOSSES_THAT_STOP = 5
_ERRAND_SECONDS = 120
_serve = ray.remote(max_retries=0, max_calls=0)(node.serve)


class RayPool(Pool):
    def __init__(self, run: StoredRun, site: Site) -> None:
        settings, limits = run.state.settings, site.problem.manifest.limits
        super().__init__(run)
        self._site = site
        self._commission = node.Commission(
            run.journal.identity(),
            run.scratch.name,
            ray.put(site.problem),
            settings.sandbox,
            Path(settings.source),
            node.code_digest(),
            machine(),
            run.scratches,
            os.environ.get("HOME") if settings.ray == LOCAL else None,
        )
        # A session asks as much as a scoring, since it may call `harness eval`.
        self._task = _serve.options(num_cpus=limits.cpus, num_gpus=limits.gpus)
        self._tasks: dict[object, Any] = {}
        self._losses: Counter[object] = Counter()
        self._lost: queue.SimpleQueue[Brief | None] = queue.SimpleQueue()
        threading.Thread(target=self._salvage, daemon=True).start()

    def recover_elsewhere(self, problem: Problem, briefs: Sequence[Brief]) -> list[Result]:
        commission = self._commission
        if problem != self._site.problem:
            folder = f"{commission.folder}/before"
            commission = replace(commission, folder=folder, problem=ray.put(problem))
        replies = _on_every_node(node.recover, commission, briefs)
        return [result for reply in replies if isinstance(reply, list) for result in reply]

    def tidy(self) -> None:
        if self._commission.home is None:
            _on_every_node(node.tidy, self._commission)

    def close(self) -> None:
        self._lost.put(None)
        super().close()

    def _start(self, job: Job) -> None:
        task = self._tasks[job.key] = self._task.remote(node.perform, self._commission, job)
        task.future().add_done_callback(lambda future: self._collect(job, future.result))

    def _stop(self) -> None:
        """Sessions end as they do when a worker dies, and their slots are read in the same way."""
        for task in list(self._tasks.values()):
            ray.cancel(task, force=True)

    def _collect(self, job: Job, result: Callable[[], Any]) -> None:
        self._tasks.pop(job.key, None)
        try:
            self._finished.put((job.key, result()))
        except RayTaskError as error:
            self._finished.put((job.key, Fault(f"a Ray task failed: {error.cause!r}")))
        except BaseException as error:
            self._lose(job, error)

    def _lose(self, job: Job, error: BaseException) -> None:
        self._losses[job.key] += 1
        if self._losses[job.key] >= _LOSSES_THAT_STOP:
            cause = str(error).strip().partition("\n")[0]
            self.fault = Fault(f"one job has lost {_LOSSES_THAT_STOP} Ray workers: {cause}")
            self.interrupt()
        if isinstance(job, ScoringJob):
            self._finished.put((job.key, None))
        else:
            self._lost.put(job.brief)

    def _salvage(self) -> None:
        """Looks on the living nodes for what lost sessions left, many at a time."""
        while first := self._lost.get():
            waiting = [self._lost.get() for _ in range(self._lost.qsize())]
            briefs = [first, *filter(None, waiting)]
            found = {}
            with suppress(Exception):  # Or the main loop would wait for these for ever.
                results = self.recover_elsewhere(self._site.problem, briefs)
                found = {each.event.attempt: each for each in results}
            for brief in briefs:
                number = brief.assignment.attempt
                # One that we cancelled, and that left nothing, was still in the queue.
                result = found.get(number) or vanished(self._site, brief, not self._is_stopping)
                self._finished.put((number, result))


def _on_every_node(*arguments: Any) -> list[Any]:
    """The replies of those that gave one."""
    living = [each["NodeID"] for each in ray.nodes() if each["Alive"]]  # type: ignore[no-untyped-call]
    places = (NodeAffinitySchedulingStrategy(each, soft=False) for each in living)
    tasks = [
        _serve.options(num_cpus=0, scheduling_strategy=each).remote(*arguments) for each in places
    ]
    replies = []
    for task in ray.wait(tasks, num_returns=len(tasks), timeout=_ERRAND_SECONDS)[0]:
        with suppress(RayError):
            replies.append(ray.get(task))
    return replies
