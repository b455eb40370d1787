"""One evaluation: starts the evaluator, and runs the candidate whenever the evaluator asks."""

import math
import socket
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import Interrupted
from harness.folder import Folder, empty
from harness.judge.link import Link
from harness.judge.subject import Settled, Subject, how_it_ended, over_limit
from harness.judge.warmth import warm_modules
from harness.model import Blobs, Changes, Files, Split, Verdict, derive_seed, keep, overlay
from harness.problem import Frozen
from harness.sandbox import system
from harness.sandbox.launch import Caps, Launch
from harness.sandbox.owner import Runner, Sandbox

_MAX_METRICS = 1000


class Order(NamedTuple):
    split: Split
    seed: int
    params: dict[str, Any]
    attack: str | None = None


def _python(files: Changes) -> list[bytes]:
    return [file.content for path, file in files.items() if file and path.endswith(".py")]


class Bench:
    """Folders and keepers that serve one evaluation after another."""

    def __init__(self, frozen: Frozen, sandbox: Sandbox, root: Path) -> None:
        self.frozen, self.sandbox = frozen, sandbox
        self.problem, self.manifest = frozen.problem, frozen.problem.manifest
        self._copy = Folder(root / "candidate")
        self._scratch, self._evaluator_scratch = root / "candidate-tmp", root / "evaluator-tmp"
        self._candidate_policy = sandbox.policy([], [self._copy.root, self._scratch])
        self._evaluator_policy = sandbox.policy(
            [frozen.whole], [self._evaluator_scratch], self.manifest.evaluator.network
        )
        self._evaluator_warmth = warm_modules(_python(self.problem.evaluator_files))
        self._seed_warmth = warm_modules(_python(self.problem.seed))

    def evaluate(self, changes: Changes, order: Order, blobs: Blobs) -> Verdict:
        started = time.monotonic()
        subject = self._subject(
            overlay(self.problem.seed, changes), changes, order.split, order.seed
        )
        try:
            verdict = self._host_evaluator(subject, order, blobs)
        except Settled as settled:
            verdict = settled.verdict
        if self.sandbox.stopping.is_set():
            raise Interrupted  # The verdict may be our own doing.
        return replace(verdict, seconds=round(time.monotonic() - started, 4))

    def _subject(self, files: Files, changes: Changes, split: Split, seed: int) -> Subject:
        self._copy.reset(files)
        empty(self._scratch)
        warm = max(
            self._seed_warmth, warm_modules(_python(changes)), self._evaluator_warmth[:2], key=len
        )

        def runner(role: str) -> Runner:
            # A keeper's memory holds what its last child printed, so no keeper serves two splits.
            modules = ("harness.judge.candidate_side", *warm) if role == "call" else ()
            return self._runner((role, split), modules)

        # On the evaluator's own seed, the candidate would draw the evaluator's secrets.
        own_seed = derive_seed("candidate", seed)
        limits, policy = self.manifest.limits, self._candidate_policy
        return Subject(files, self._copy.root, self._scratch, policy, limits, own_seed, runner)

    def _runner(self, role: object, warm: tuple[str, ...]) -> Runner:
        return self.sandbox.runner_for((self, role), warm)

    def _host_evaluator(self, subject: Subject, order: Order, blobs: Blobs) -> Verdict:
        manifest, entry = self.manifest, "harness.judge.evaluator_side"
        empty(self._evaluator_scratch)
        launch = Launch(
            str(self.frozen.whole),
            system.environment(self._evaluator_scratch, manifest.evaluator.env),
            self._evaluator_policy,
            Caps(manifest.limits.evaluator_seconds + manifest.limits.candidate_seconds),
            entry=entry,
        )
        terms = order._asdict() | {
            "file": manifest.evaluator.file,
            "metric": manifest.objective.metric,
            "limits": manifest.limits.model_dump(),
        }
        runner = self._runner("evaluator", (entry, *self._evaluator_warmth))
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                runner.start(launch, [theirs.fileno()])
            try:
                (link := Link(ours)).send(terms)
                return self._serve(link, subject, blobs)
            except (EOFError, ConnectionError):
                runner.has_ended(within_seconds=1)
            finally:
                runner.stop()
                ended = runner.wait()
                subject.stop()
        how = "ran past limits.evaluator_seconds" if ended.ended_by else how_it_ended(ended)
        return Verdict("evaluator_error", reason=f"the evaluator {how}")

    def _serve(self, link: Link, subject: Subject, blobs: Blobs) -> Verdict:
        while True:
            match link.receive():
                case ("start",):
                    with subject.start() as connection:
                        link.send(None)
                        socket.send_fds(link.connection, [b"."], [connection.fileno()])
                case ("stop",):
                    subject.stop()
                    link.send(None)
                case ("run", *arguments):
                    link.send(subject.run(*arguments))
                case ("read", path):
                    link.send(subject.read(path))
                case ("died",):
                    raise subject.died()
                case ("over", limit):
                    raise over_limit(limit, self.manifest.limits)
                case ("unusable", why):
                    return Verdict("invalid", reason=f"the reply is unusable: {_clean(why[:500])}")
                case ("done", kind, result, notes, artifacts, outputs):
                    verdict = (
                        self._scored(result)
                        if kind == "scored"
                        else Verdict(kind, reason=_clean(result))
                    )
                    kept = {_clean(name): keep(blobs, data) for name, data in artifacts.items()}
                    notes = tuple(map(_clean, notes))
                    return replace(verdict, notes=notes, artifacts=kept, outputs=outputs[:16])

    def _scored(self, reported: dict[str, float | str]) -> Verdict:
        name = self.manifest.objective.metric
        metrics = {
            _clean(key): value
            for key, value in list(reported.items())[:_MAX_METRICS]
            if isinstance(value, float) and math.isfinite(value)
        }
        if name in metrics:
            return Verdict("scored", metrics[name], metrics=metrics)
        if name in reported:
            reason = f"the metric {name} is {reported[name]}, not a finite number"
        else:
            reason = (
                f"the evaluator gave no metric {name} (objective.metric), only {list(reported)}"
            )
        return Verdict("invalid", reason=_clean(reason), metrics=metrics)


def _clean(text: str) -> str:
    """A lone surrogate cannot be stored."""
    return text.encode(errors="replace").decode()
