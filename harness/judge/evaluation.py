"""Evaluates a program once: starts the evaluator's process, and serves it until a verdict."""

from __future__ import annotations

import math
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from harness.files import empty, link
from harness.judge.builds import Build, Builder, Builds
from harness.judge.kit_versions import parts_named_in
from harness.judge.process import CandidateProcess, EvaluationFailed, how_it_ended, over_limit
from harness.judge.wire import Link
from harness.model import (
    Blobs,
    Changes,
    File,
    Files,
    Split,
    Verdict,
    derive_seed,
    keep,
    overlay,
    storable,
)
from harness.problem.contents import FrozenProblem
from harness.sandbox.sandbox import Runner, Sandbox
from harness.sandbox.spec import Permissions, ProcessLimits, ProcessSpec

_MAX_METRICS = 1000

_NUMPY = ("numpy", "numpy.random")
_SCIPY = (*_NUMPY, "scipy.optimize", "scipy.spatial")
# Heaviest first. Each holds the next, so a run needs few servers.
_MODULES = {
    "sklearn": (*_SCIPY, "sklearn.ensemble", "sklearn.linear_model", "sklearn.pipeline"),
    "scipy": _SCIPY,
    "numpy": _NUMPY,
}
_IMPORT = re.compile(rb"(?:import|from)\s[^\n]{0,200}?\b(numpy|scipy|sklearn)\b")

_ENTRY = "harness.judge.evaluator_host"
_MOST_TRIES = 5  # A candidate that makes the machine swap could stall it every time.
_HARMLESS = 0.02  # The share of its time that an evaluation may lose.


class Conditions(NamedTuple):
    """How a program is to be evaluated."""

    split: Split
    seed: int
    params: dict[str, Any]
    attack: str | None = None
    is_clean: bool = False  # Whether the build starts from nothing.
    is_profile: bool = False
    answer: bytes | None = None  # A stored one, to be judged in place of a program.
    has_hidden: bool = True  # Whether the evaluator can read the problem's hidden files and data.


class Evaluator:
    """The problem's evaluator, with the folders and processes that its evaluations reuse."""

    def __init__(self, frozen: FrozenProblem, sandbox: Sandbox, root: Path, builds: Builds) -> None:
        self.frozen, self.sandbox, self._root, self._builds = frozen, sandbox, root, builds
        self.problem, self.manifest = frozen.problem, frozen.problem.manifest
        self._processes: dict[int, CandidateProcess] = {}
        self._stalled_seconds = 0.0  # During the last evaluation, as by Ctrl-Z.
        self._scratch = root / "evaluator-tmp"
        data = sandbox.runtime.data | sandbox.runtime.hidden_data
        self._permissions = self._share(frozen.whole, data)
        files = self.problem.evaluator_files
        kit = [f"harness.kit.{name}" for name in sorted(parts_named_in(files))]
        self._preload = (_ENTRY, *_preloaded(_libraries(files)), *kit)
        # Arrays that the evaluator sends need NumPy on the other side too.
        self._seed_libraries = _libraries(self.problem.seed) | (_libraries(files) & {"numpy"})

    def evaluate(self, changes: Changes, conditions: Conditions, blobs: Blobs) -> Verdict:
        """Begins again if the machine, and not the program, may have decided the verdict."""
        sandbox, is_quiet = self.sandbox, False
        for _ in range(_MOST_TRIES):
            with sandbox.timing_lock.shared(), sandbox.quiet() if is_quiet else nullcontext():
                verdict = self._evaluate(changes, conditions, blobs)
            sandbox.cancellation.check()  # The verdict may be our own doing.
            harmless_seconds = 0 if verdict.score is None else _HARMLESS * verdict.seconds
            if self._stalled_seconds > harmless_seconds:
                continue
            held_up = self._process(0).held_up_seconds / self.manifest.limits.candidate_seconds
            if is_quiet or verdict.kind != "timeout" or held_up < _HARMLESS:
                break
            is_quiet = True
        return verdict

    def builder(self, number: int = 0) -> Builder:
        return Builder(self.problem, self._builds, self._process(number))

    def _evaluate(self, changes: Changes, conditions: Conditions, blobs: Blobs) -> Verdict:
        self._stalled_seconds = 0.0
        changes = {**changes, **self._holdout_files(conditions)}
        try:
            files, build = dict[str, File](), Build()
            if conditions.answer is None:
                build = self.builder().build_here(changes, conditions.is_clean)
                files = overlay(self.problem.seed, changes)
        except EvaluationFailed as failed:
            return failed.verdict
        started = time.monotonic()
        runner = self.sandbox.runner_for(self, self._preload, judging=True)
        candidate = self._set_up(0, files, changes, conditions, build)
        evaluation = Evaluation(candidate, partial(self._reference, conditions), runner)
        try:
            verdict = self._host_evaluator(runner, evaluation, conditions, blobs)
        except EvaluationFailed as failed:
            verdict = failed.verdict
        seconds = time.monotonic() - started - evaluation.waited_seconds
        return replace(verdict, seconds=round(seconds, 4))

    def _host_evaluator(
        self, runner: Runner, evaluation: Evaluation, conditions: Conditions, blobs: Blobs
    ) -> Verdict:
        manifest, whole, permissions = self.manifest, self.frozen.whole, self._permissions
        if not conditions.has_hidden:
            whole = self.frozen.unhidden
            permissions = self._share(whole, self.sandbox.runtime.data)
        empty(self._scratch)
        spec = ProcessSpec(
            str(whole),
            self.sandbox.environment(self._scratch, whole / "seed", manifest.evaluator.env),
            permissions,
            ProcessLimits(manifest.limits.evaluator_seconds + manifest.limits.candidate_seconds),
            entry=_ENTRY,
        )
        message = conditions._asdict() | {
            "file": manifest.evaluator.file,
            "command": manifest.evaluator.command,
            "metric": manifest.objective.metric,
            "record": manifest.objective.record,
            "limits": manifest.limits.model_dump(),
        }
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                runner.start(spec, [theirs.fileno()])
            try:
                (to_evaluator := Link(ours)).send(message)
                return evaluation.serve(to_evaluator, manifest.objective.metric, blobs)
            except (EOFError, ConnectionError):
                runner.has_ended(within_seconds=1)
            finally:
                runner.stop()
                try:
                    evaluation.close()
                finally:
                    ended = runner.wait()
                    self._stalled_seconds = ended.stalled_seconds
        is_late = ended.ended_by == "seconds"
        how = "ran past limits.evaluator_seconds" if is_late else how_it_ended(ended)
        return Verdict("evaluator_error", reason=f"the evaluator {how}")

    def _share(self, folder: Path, data: dict[str, Path]) -> Permissions | None:
        """Links the data into a copy of the problem, and lets the evaluator read both."""
        link(folder, data)
        readable, network = [folder, *data.values()], self.manifest.evaluator.network
        return self.sandbox.permissions(readable, [self._scratch], network)

    def _reference(
        self, conditions: Conditions, number: int, folder: str | None
    ) -> CandidateProcess | None:
        if folder is None:
            added = self._holdout_files(conditions)
            # In its own folder: a build in the candidate's would put the seed in its place.
            build = self.builder(number).build_here(added, conditions.is_clean)
            return self._set_up(number, overlay(self.problem.seed, added), added, conditions, build)
        prefix = f"{Path(folder).as_posix()}/"
        files = {
            path.removeprefix(prefix): file
            for path, file in self.problem.files.items()
            if path.startswith(prefix)
        }
        return self._set_up(number, files, files, conditions, Build()) if files else None

    def _holdout_files(self, conditions: Conditions) -> Files:
        return self.problem.holdout_files if conditions.split == "holdout" else {}

    def _set_up(
        self, number: int, files: Files, changes: Changes, conditions: Conditions, build: Build
    ) -> CandidateProcess:
        preload = _preloaded(self._seed_libraries | _libraries(changes))
        # On the evaluator's own seed, the candidate would draw the evaluator's secrets. Without
        # the hidden data in the mix, it could find that seed by trying them all.
        seed = derive_seed("candidate", self.problem.secret(conditions.split), conditions.seed)
        process = self._process(number)
        process.set_up(files, build, preload, seed, is_secret=conditions.split != "train")
        return process

    def _process(self, number: int) -> CandidateProcess:
        """The candidate's is 0, and the references' count from 1."""
        if number not in self._processes:
            # Four letters, as in a session's `work`, so that each can take the others' outputs.
            folder = self._root / (f"r{number:03x}" if number else "copy")
            self._processes[number] = CandidateProcess(folder, self.sandbox, self.manifest)
        return self._processes[number]


class Evaluation:
    """Does what the evaluator's process asks of the candidate and of any references."""

    def __init__(
        self,
        candidate: CandidateProcess,
        reference: Callable[[int, str | None], CandidateProcess | None],
        evaluator: Runner,
    ) -> None:
        self._processes, self._reference, self._evaluator = [candidate], reference, evaluator
        self._quiet, self._wanting_quiet = ExitStack(), 0
        self.waited_seconds = 0.0

    def serve(self, link: Link, metric: str, blobs: Blobs) -> Verdict:
        while True:
            match link.receive():
                case ("reference", folder):
                    number = len(self._processes)
                    with self._evaluator_paused(), _blame(number):  # It may have to be built.
                        process = self._reference(number, folder)
                    link.send(number if process else None)
                    self._processes += filter(None, [process])
                case ("quiet", is_wanted):
                    self._wanting_quiet += 1 if is_wanted else -1  # Threads may each ask.
                    if self._wanting_quiet == is_wanted:
                        self._take_cores() if is_wanted else self._quiet.close()
                    link.send(None)
                case ("done", kind, result, notes, artifacts, outputs, answer):
                    verdict = (
                        _scored(result, metric)
                        if kind == "scored"
                        else Verdict(kind, reason=storable(result))
                    )
                    kept = {storable(name): keep(blobs, data) for name, data in artifacts.items()}
                    notes = tuple(map(storable, notes))
                    if answer and verdict.score is not None:
                        verdict = replace(verdict, answer=(outputs := keep(blobs, answer)))
                    return replace(verdict, notes=notes, artifacts=kept, outputs=outputs[:16])
                case (int(number), *request):
                    with _blame(number):
                        _act(self._processes[number], request, link)

    def close(self) -> None:
        with ExitStack() as stack:
            stack.enter_context(self._quiet)
            for number, process in enumerate(self._processes):
                stack.callback(_blame(number)(process.finish))

    def _take_cores(self) -> None:
        awake = [process for process in self._processes if process.is_running]
        for process in awake:
            process.pause()
        with self._evaluator_paused():
            self._quiet.enter_context(self._processes[0].sandbox.quiet())
        for process in awake:
            process.resume()

    @contextmanager
    def _evaluator_paused(self) -> Iterator[None]:
        """Its wait for us then counts against no limit."""
        began = time.monotonic()
        self._evaluator.pause()
        try:
            yield
        finally:
            self._evaluator.resume()
            self.waited_seconds += time.monotonic() - began


@contextmanager
def _blame(number: int) -> Iterator[None]:
    """A reference is the problem's own code, so its failure is the evaluator's."""
    try:
        yield
    except EvaluationFailed as failed:
        if not number:
            raise
        reason = failed.reason.replace("the candidate", "the reference", 1)
        raise EvaluationFailed("evaluator_error", reason) from None


def _act(process: CandidateProcess, request: list[Any], link: Link) -> None:
    match request:
        case ["start"]:
            with process.start() as connection:
                link.send(None)
                socket.send_fds(link.connection, [b"."], [connection.fileno()])
        case ["stop"]:
            process.stop()
            link.send(None)
        case ["reset" | "pause" | "resume" | "excuse" as verb]:
            link.send(getattr(process, verb)())
        case ["run", *arguments]:
            link.send(process.run(*arguments))
        case ["connect", argv, seconds, memory_mb]:
            streams = socket.recv_fds(link.connection, 1, 2)[1]
            link.send(process.connect(argv, seconds, memory_mb, streams))
        case ["withhold", folders, kept]:
            link.send(process.withhold(folders, kept))
        case ["read", path]:
            link.send(process.read(path))
        case ["died"]:
            raise process.died()
        case ["over", limit]:
            raise over_limit(limit, process.limits)
        case ["unusable", why]:
            raise EvaluationFailed("invalid", f"the reply is unusable: {storable(why[:500])}")


def _scored(reported: dict[str, float | str], name: str) -> Verdict:
    metrics = {
        storable(key)[:200]: value
        for count, (key, value) in enumerate(reported.items())
        if isinstance(value, float)
        and math.isfinite(value)
        and (count < _MAX_METRICS or key == name)
    }
    if name in metrics:
        return Verdict("scored", metrics[name], metrics=metrics)
    if name in reported:
        reason = f"the metric {name} is {reported[name]}, not a finite number"
    else:
        given = list(islice(reported, 20))
        reason = f"the evaluator gave no metric {name} (objective.metric), only {given}"
    is_missing = name not in reported
    return Verdict(
        "invalid", reason=storable(reason), metrics=metrics, may_be_evaluators=is_missing
    )


def _libraries(files: Changes) -> set[str]:
    sources = (file.content for path, file in files.items() if file and path.endswith(".py"))
    return {name.decode() for source in sources for name in _IMPORT.findall(source)}


def _preloaded(names: set[str]) -> tuple[str, ...]:
    return next((modules for name, modules in _MODULES.items() if name in names), ())
