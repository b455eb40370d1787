"""One evaluation: sets the candidate up, and starts the evaluator."""

import socket
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import Interrupted
from harness.files import empty, link
from harness.judge.hearing import Hearing
from harness.judge.limits import Settled, how_it_ended
from harness.judge.link import Link
from harness.judge.subject import Subject
from harness.judge.warmth import kit_modules, libraries, warm_modules
from harness.model import Blobs, Changes, Files, Split, Verdict, derive_seed, overlay
from harness.problem import Frozen
from harness.sandbox.launch import Caps, Launch
from harness.sandbox.owner import Runner, Sandbox

_ENTRY = "harness.judge.evaluator_side"


class Order(NamedTuple):
    split: Split
    seed: int
    params: dict[str, Any]
    attack: str | None = None


class Bench:
    """Folders and keepers that serve one evaluation after another."""

    def __init__(self, frozen: Frozen, sandbox: Sandbox, root: Path) -> None:
        self.frozen, self.sandbox, self._root = frozen, sandbox, root
        self.problem, self.manifest = frozen.problem, frozen.problem.manifest
        self._subjects: dict[int, Subject] = {}
        self._scratch = root / "evaluator-tmp"
        data = sandbox.provisions.data | sandbox.provisions.hidden_data
        link(frozen.whole, data)
        self._policy = sandbox.policy(
            [frozen.whole, *data.values()], [self._scratch], self.manifest.evaluator.network
        )
        files = self.problem.evaluator_files
        self._warm = (_ENTRY, *warm_modules(libraries(files)), *kit_modules(files))
        # Arrays that the evaluator sends need NumPy on the other side too.
        self._seed_libraries = libraries(self.problem.seed) | (libraries(files) & {"numpy"})

    def evaluate(self, changes: Changes, order: Order, blobs: Blobs) -> Verdict:
        with self.sandbox.turns.shared():
            started = time.monotonic()
            runner = self.sandbox.runner_for(self, self._warm, judging=True)
            candidate = self._subject(0, overlay(self.problem.seed, changes), changes, order)
            hearing = Hearing(candidate, partial(self._reference, order), runner)
            try:
                verdict = self._host_evaluator(runner, hearing, order, blobs)
            except Settled as settled:
                verdict = settled.verdict
        if self.sandbox.stopping.is_set():
            raise Interrupted  # The verdict may be our own doing.
        seconds = time.monotonic() - started - hearing.waited_seconds
        return replace(verdict, seconds=round(seconds, 4))

    def _subject(self, number: int, files: Files, changes: Changes, order: Order) -> Subject:
        if number not in self._subjects:
            root = self._root / (f"reference-{number}" if number else "candidate")
            self._subjects[number] = Subject(root, self.sandbox, self.manifest)
        warm = warm_modules(self._seed_libraries | libraries(changes))
        # On the evaluator's own seed, the candidate would draw the evaluator's secrets. Without
        # the hidden data in the mix, it could find that seed by trying them all.
        seed = derive_seed("candidate", self.problem.hidden_digest, order.seed)
        self._subjects[number].set_up(files, warm, seed, is_secret=order.split != "train")
        return self._subjects[number]

    def _reference(self, order: Order, number: int, folder: str | None) -> Subject | None:
        if folder is None:
            return self._subject(number, self.problem.seed, {}, order)
        prefix = f"{Path(folder).as_posix()}/"
        files = {
            path.removeprefix(prefix): file
            for path, file in self.problem.files.items()
            if path.startswith(prefix)
        }
        return self._subject(number, files, files, order) if files else None

    def _host_evaluator(
        self, runner: Runner, hearing: Hearing, order: Order, blobs: Blobs
    ) -> Verdict:
        manifest, whole = self.manifest, self.frozen.whole
        empty(self._scratch)
        launch = Launch(
            str(whole),
            self.sandbox.environment(self._scratch, whole / "seed", manifest.evaluator.env),
            self._policy,
            Caps(manifest.limits.evaluator_seconds + manifest.limits.candidate_seconds),
            entry=_ENTRY,
            recurs=True,
        )
        terms = order._asdict() | {
            "file": manifest.evaluator.file,
            "command": manifest.evaluator.command,
            "metric": manifest.objective.metric,
            "limits": manifest.limits.model_dump(),
        }
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                runner.start(launch, [theirs.fileno()])
            try:
                (to_evaluator := Link(ours)).send(terms)
                return hearing.serve(to_evaluator, manifest.objective.metric, blobs)
            except (EOFError, ConnectionError):
                runner.has_ended(within_seconds=1)
            finally:
                runner.stop()
                try:
                    hearing.close()
                finally:
                    ended = runner.wait()
        is_late = ended.ended_by == "seconds"
        how = "ran past limits.evaluator_seconds" if is_late else how_it_ended(ended)
        return Verdict("evaluator_error", reason=f"the evaluator {how}")
