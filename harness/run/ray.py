"""Runs jobs as tasks on a Ray cluster. The journal, not Ray, decides what is tried again."""

import os
import queue
import signal
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from harness.agents import snapshot
from harness.agents.registry import find_agent
from harness.agents.session import SessionJob
from harness.cancellation import Cancellation
from harness.errors import Fault, UserError
from harness.events import Measured
from harness.files import remove
from harness.model import digest
from harness.problem.contents import MANIFEST, Problem
from harness.problem.load import refuse_if_missing
from harness.run.cluster import LOCAL
from harness.run.judging import proven_sandbox
from harness.run.pool import Pool
from harness.run.worker import (
    Job,
    JobResult,
    Machine,
    ScoringJob,
    Worker,
    repo_of_seed,
    slots_in,
    vanished,
)
from harness.sandbox.system import PACKAGE
from harness.store import scratch
from harness.store.journal import machine_id
from harness.store.runs import StoredRun
from harness.store.worktree import Commits

_LOSSES_THAT_STOP = 5
_ERRAND_SECONDS = 120
_SNAPSHOT_SECONDS = 5


@dataclass(frozen=True)
class RunSpec:
    """What all tasks of one driver have in common."""

    run: str  # Unique among all runs anywhere.
    folder: str  # Under the node's scratch for the run.
    problem: Any = field(compare=False)  # In Ray's object store.
    confined: bool
    backend: str | None
    source: Path
    code: str
    # The driver's. There its own scratch serves, so that the work is found without Ray too.
    machine_id: str
    scratches: Path
    home: str | None  # For a cluster that was started under a throwaway one.


class RayPool(Pool):
    def __init__(self, run: StoredRun, machine: Machine) -> None:
        settings, limits = run.state.settings, machine.problem.manifest.limits
        super().__init__(run, Cancellation())
        self._machine = machine
        self._spec = RunSpec(
            run.journal.identity(),
            run.scratch.name,
            ray.put(machine.problem),
            settings.sandbox,
            settings.sandbox_backend,
            Path(settings.source),
            code_digest(),
            machine_id(),
            run.scratches,
            os.environ.get("HOME") if settings.ray == LOCAL else None,
        )
        # A session asks as much as a scoring, since it may call `harness eval`.
        self._task = _serve.options(num_cpus=limits.cpus, num_gpus=limits.gpus)
        self._tasks: dict[object, Any] = {}
        self._losses: Counter[object] = Counter()
        self._lost: queue.SimpleQueue[SessionJob | None] = queue.SimpleQueue()
        self.cancellation.on_cancel(self._cancel_tasks)
        threading.Thread(target=self._salvage, daemon=True).start()
        self._closed = threading.Event()
        if settings.ray != LOCAL:
            threading.Thread(target=self._fetch_snapshots, daemon=True).start()

    def recover_elsewhere(self, problem: Problem, jobs: Sequence[SessionJob]) -> list[JobResult]:
        spec = self._spec
        if problem != self._machine.problem:
            folder = f"{spec.folder}/before"
            spec = replace(spec, folder=folder, problem=ray.put(problem))
        replies = _on_every_node(recover, spec, jobs)
        return [result for reply in replies if isinstance(reply, list) for result in reply]

    def tidy(self) -> None:
        if self._spec.home is None:
            _on_every_node(tidy, self._spec)

    def close(self) -> None:
        self._closed.set()
        self._lost.put(None)
        super().close()

    def _start(self, job: Job) -> None:
        task = self._tasks[job.key] = self._task.remote(perform, self._spec, job)
        task.future().add_done_callback(lambda future: self._collect(job, future.result))
        if self.cancellation.is_cancelled:  # It came too late for the callback.
            ray.cancel(task, force=True)

    def _cancel_tasks(self) -> None:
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
            fault = Fault(f"one job has lost {_LOSSES_THAT_STOP} Ray workers: {cause}")
            self._finished.put((None, fault))  # The job's own result is still to come.
            self.cancellation.cancel()
        if isinstance(job, ScoringJob):
            self._finished.put((job.key, None))
        else:
            self._lost.put(job)

    def _fetch_snapshots(self) -> None:
        """Views read them on the driver's machine."""
        while not self._closed.wait(_SNAPSHOT_SECONDS):
            with suppress(Exception):  # A node that is lost must not end the view of the others.
                running = [key for key in list(self._tasks) if isinstance(key, int)]
                replies = _on_every_node(snapshots, self._spec, running) if running else []
                found = (each for reply in replies if isinstance(reply, list) for each in reply)
                for each in found:
                    snapshot.write(self._machine.root / f"remote-{each.attempt}", each)

    def _salvage(self) -> None:
        """Looks on the living nodes for what lost sessions left, many at a time."""
        while first := self._lost.get():
            waiting = [self._lost.get() for _ in range(self._lost.qsize())]
            jobs = [first, *filter(None, waiting)]
            found = {}
            with suppress(Exception):  # Or the main loop would wait for these for ever.
                results = self.recover_elsewhere(self._machine.problem, jobs)
                found = {each.event.attempt: each for each in results}
            for job in jobs:
                number = job.assignment.attempt
                # One that we cancelled, and that left nothing, was still in the queue.
                may_have_begun = not self.cancellation.is_cancelled
                result = found.get(number) or vanished(self._machine, job, may_have_begun)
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


@cache
def code_digest() -> str:
    files = sorted(path for path in PACKAGE.rglob("*.py") if "bundled" not in path.parts)
    return digest(b"".join(path.read_bytes() for path in files))


def serve(task: Callable[..., Any], spec: RunSpec, *arguments: Any) -> Any:
    """Every task's entry. An error for the user comes back as a value."""
    try:
        return task(spec, *arguments)
    except (UserError, Fault, OSError) as error:
        return Fault(f"on the node {os.uname().nodename}: {error}")


def perform(spec: RunSpec, job: Job) -> JobResult | None:
    node = _node(spec, os.environ.get("CUDA_VISIBLE_DEVICES"))
    return node.score(job) if isinstance(job, ScoringJob) else node.work(job)


def recover(spec: RunSpec, jobs: Sequence[SessionJob]) -> list[JobResult]:
    if not (slots := slots_in(_scratches(spec))):
        return []
    return _node(spec, None).machine.recover(slots, jobs)


def snapshots(spec: RunSpec, attempts: Sequence[int]) -> list[snapshot.Snapshot]:
    if (scratches := _scratches(spec)) == spec.scratches:
        return []
    found = sorted(snapshot.snapshots(scratches).items())  # Of two restarts, the later comes last.
    return [each for _, each in found if each.attempt in attempts]


def tidy(spec: RunSpec) -> None:
    if (scratches := _scratches(spec)) != spec.scratches:
        remove(scratches)


class _Node:
    """One worker process's share of it, which lasts from task to task."""

    def __init__(self, spec: RunSpec) -> None:
        _check(spec)
        if spec.home:
            os.environ["HOME"] = spec.home
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # Agents would inherit what Ray blocks.
        self.problem: Problem = ray.get(spec.problem)
        refuse_if_missing(self.problem.manifest, spec.source / MANIFEST)
        scratches = _scratches(spec)
        root = (scratches / spec.folder).resolve()
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._until_exit = ExitStack()
        sandbox = self._until_exit.enter_context(
            proven_sandbox(
                spec.source, spec.confined, self.problem, deny=[scratches], backend=spec.backend
            )
        )
        self.repo, self._seed_commit = repo_of_seed(root / "repo", self.problem)
        self._proof = root / "proven"
        with FileLock(root / "setup.lock"):
            self.machine = Machine(root, self.problem, sandbox, self.repo.git_dir)
        self._checked: set[str] = set()

    def work(self, job: SessionJob) -> JobResult | None:
        if (agent := job.assignment.agent) not in self._checked:
            find_agent(agent, self.problem.manifest).check()
            self._checked.add(agent)
        commit = self._seed_commit
        if job.parent:
            message = f"Attempt {job.assignment.parent}"
            commit = self.repo.commit(job.parent, [commit], message, 0)
        job = replace(job, commits=Commits(self._seed_commit, commit))
        return self._worker.do(job)

    def score(self, job: ScoringJob) -> JobResult | None:
        """A node that lacks something must not pass for a bad candidate."""
        result = self._worker.do(job)
        if _failure(result) is None or self.problem.manifest.workspace.seed_may_fail:
            self._proof.touch()
        elif job.changes and not self._proof.exists():
            if reason := _failure(self._worker.do(ScoringJob(job.key, {}))):
                raise Fault(f"the seed does not score here: {reason}")
            self._proof.touch()
        return result

    @cached_property
    def _worker(self) -> Worker:
        return self.machine.new_worker()


@lru_cache(maxsize=16)  # One process may serve the hundreds of runs of a comparison.
def _node(spec: RunSpec, gpus: str | None) -> _Node:
    """One for each set of GPUs too, since a sandbox is given those that are visible at first."""
    return _Node(spec)


def _check(spec: RunSpec) -> None:
    if code_digest() != spec.code:
        raise Fault("it has another version of harness than the driver")
    if spec.confined and os.environ.get("RAY_AUTH_MODE", "").lower() != "token":
        raise Fault("Ray was started without RAY_AUTH_MODE=token, so agents could give it tasks")


def _scratches(spec: RunSpec) -> Path:
    if spec.machine_id == machine_id() and os.access(spec.scratches, os.W_OK):
        return spec.scratches
    folder = scratch.base() / f"harness-{spec.run}"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise Fault(f"{folder} is another user's")
    return folder


def _failure(result: JobResult | None) -> str | None:
    if result and isinstance(result.event, Measured) and result.event.verdict.score is None:
        verdict = result.event.verdict
        return verdict.full_reason or verdict.kind
    return None


_serve = ray.remote(max_retries=0, max_calls=0)(serve)
