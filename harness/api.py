"""Runs, for a script or a notebook."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from harness.commands.apply import apply_attempt
from harness.commands.export import Exported, export_run
from harness.errors import UserError
from harness.model import SEED, VerdictKind, overlay
from harness.problem.load import find_problem
from harness.run.start import OpenDisplay, Options, resume_run, start_run
from harness.search.state import State
from harness.store import runs
from harness.ui import views
from harness.ui.progress import LineDisplay
from harness.ui.text import inert

Progress = Callable[[str], object]


@dataclass(frozen=True)
class Attempt:
    """One row of `harness attempts`."""

    attempt: int
    generation: int
    lineage: str
    operator: str
    parents: list[int]
    agent: str
    commit: str | None
    verdict: VerdictKind
    score: float | None
    metrics: dict[str, float]
    reason: str | None
    summary: str
    skills: list[str]
    usd: float | None
    tokens: int | None


class Run:
    """A stored run. Each read sees what has happened since the last, also in another process."""

    def __init__(self, stored: runs.StoredRun) -> None:
        self._stored = stored
        self.name: str = stored.name

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.state}>"

    def status(self) -> dict[str, Any]:
        """What `harness status --json` prints."""
        return views.status(self._stored.refresh())

    @property
    def state(self) -> Literal["running", "interrupted", "finished", "failed"]:
        return self.status()["state"]  # type: ignore[no-any-return]

    @property
    def attempts(self) -> list[Attempt]:
        """Those with a verdict, without the seed."""
        return [_typed(view) for view in views.attempts(self._stored.refresh())]

    @property
    def seed_score(self) -> float | None:
        return self._stored.refresh().state.seed.reported_score

    @property
    def best(self) -> Attempt | None:
        """It may be the seed. If scores are noisy, its score is from fresh measurements."""
        best = self.status()["best"]
        if best is None:
            return None
        return _typed(
            views.attempt(self._stored.attempt(best["attempt"])) | {"score": best["score"]}
        )

    def files(self, attempt: Attempt | int = SEED) -> dict[str, bytes]:
        """An attempt's whole program."""
        stored = self._stored.refresh()
        program = overlay(stored.seed, stored.changes(stored.made(_number(attempt)).number))
        return {path: file.content for path, file in program.items()}

    def apply(
        self, attempt: Attempt | int | None = None, to: str | os.PathLike[str] | None = None
    ) -> list[Path]:
        """As `harness apply`. Gives the files written."""
        number = None if attempt is None else _number(attempt)
        return apply_attempt(self._stored.refresh(), number, Path(to) if to else None).written

    def export(self) -> Exported:
        """As `harness export`."""
        return export_run(self._stored.refresh())

    def resume(
        self,
        *,
        agent: str | Sequence[str] = (),
        generations: int | None = None,
        jobs: int | None = None,
        overrides: Mapping[str, object] | None = None,
        progress: Progress | None = None,
    ) -> None:
        """As `harness resume`. Returns when the run has ended."""
        options = _options(agent, generations, jobs, overrides)
        resume_run(self._stored.refresh(), options, _open_display(progress))


def start(
    problem: str | os.PathLike[str],
    *,
    agent: str | Sequence[str] = (),
    name: str | None = None,
    answer: str | os.PathLike[str] | None = None,
    generations: int | None = None,
    jobs: int | None = None,
    overrides: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> Run:
    """As `harness start`. Returns when the run has ended. Bad input raises `UserError`.

    `overrides` maps keys such as "search.population" to values. `progress` gets each line.
    """
    options = _options(agent, generations, jobs, overrides)
    options = replace(options, answer=None if answer is None else Path(answer))
    return Run(start_run(find_problem(Path(problem)), name, options, _open_display(progress)))


def open_run(name: str | None = None) -> Run:
    """The named run, or the latest."""
    return Run(runs.open_run(name))


def _number(attempt: Attempt | int) -> int:
    return attempt.attempt if isinstance(attempt, Attempt) else attempt


def _typed(view: views.View) -> Attempt:
    return Attempt(**{field.name: view[field.name] for field in fields(Attempt)})


def _options(
    agent: str | Sequence[str],
    generations: int | None,
    jobs: int | None,
    overrides: Mapping[str, object] | None,
) -> Options:
    if jobs is not None and jobs < 1:
        raise UserError("jobs", f"it cannot be {jobs}", "Give 1 or more")
    if not isinstance(overrides or {}, Mapping):
        raise UserError("overrides", "it is no mapping", 'Write it as {"params.n": 5}')
    values = {} if generations is None else {"budget.generations": generations}
    return Options(
        agents=[agent] if isinstance(agent, str) else list(agent),
        overrides=[
            f"{key}={json.dumps(value, ensure_ascii=False, default=_plain)}"
            for key, value in {**(overrides or {}), **values}.items()
        ],
        jobs=jobs,
    )


def _plain(value: Any) -> object:
    """Of a NumPy value or a path."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    cause = f"no key takes a {type(value).__name__}"
    raise UserError("overrides", cause, "Give a number, text, list or dict")


class _CallbackDisplay(LineDisplay):
    def __init__(self, state: State, progress: Progress | None) -> None:
        super().__init__(state)
        self._progress = progress

    def say(self, line: str) -> None:
        try:
            if self._progress:
                self._progress(inert(line))
        except Exception as error:  # A fault in a display must not end a paid run.
            self._progress = None
            warnings.warn(f"progress raised {error!r}, and is called no more", stacklevel=2)


def _open_display(progress: Progress | None) -> OpenDisplay:
    return lambda run, settings: nullcontext(_CallbackDisplay(run.state, progress))
