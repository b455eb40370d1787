"""Scores a draft's seed, compares its tests with the checkout's, and fits the draft to it."""

import math
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.activity import doing
from harness.errors import UserError, some
from harness.judge.builds import Build
from harness.kit.commands import count_passed
from harness.manifest import Limits
from harness.model import Verdict
from harness.scaffold.builds import module_of, requiring_modules
from harness.scaffold.draft import InitDraft
from harness.scaffold.writer import trying

_FIRST_TRY_SECONDS = 1800
_ANYWAY = "or add --untried to write the problem anyway and edit it"
_A_COPY = "A copy has no network, no git history and none of your variables."
_DEFAULTS = Limits()
# The seed is tried within these, and candidates get twice what it needed. Programs adapt to a
# limit on memory or processes, so those begin at their defaults.
_FIRST_TRY_LIMITS = {"disk_mb": _DEFAULTS.disk_mb // 2, "output_mb": _DEFAULTS.output_mb // 2}
_MOST = {
    "disk_mb": 65536,
    "output_mb": 512,
    "reply_mb": 1024,
    "memory_mb": 16384,
    "processes": 2048,
}
_LITTER = re.compile(r"cache|\.pyc$|\.egg-info|venv|^\.(harness|DS_Store|coverage|tox|idea|vscode)")


class Unscored(UserError):
    """The seed has no score."""


def try_seed(draft: InitDraft, confined: bool) -> Verdict:
    """Scores the seed, and fits the draft to what that showed."""
    draft.limits = {"candidate_seconds": _FIRST_TRY_SECONDS, **_FIRST_TRY_LIMITS}
    seed, build = _score(draft, confined)
    if seed.kind == "invalid" and draft.scorer:  # For this function, an empty answer may be right.
        draft.refuses_nonsense = False
        seed, build = _score(draft, confined)
    if seed.score is None:
        raise _unscored(draft, seed)
    if seed.metrics.get("answers_vary") == 0:
        cause = "it returned one answer for every input, so a constant would win"
        raise UserError(str(draft.target), cause, f"Vary --input or use --benchmark, {_ANYWAY}")
    draft.tests_passed = int(seed.metrics.get("tests_passed", 0))
    _fit_build(draft, build)
    doubled = {key: 2 * draft.limits[key] for key in _MOST if key in draft.limits}
    draft.limits = {
        "candidate_seconds": max(60, 10 * math.ceil(seed.seconds / 2)),
        **(
            {"build_seconds": max(120, 10 * math.ceil(build.seconds))} if draft.recipe.build else {}
        ),
        **{key: value for key, value in doubled.items() if value > getattr(_DEFAULTS, key)},
    }
    return seed


def run_in_checkout(draft: InitDraft, test: str) -> None:
    """Notes how many tests pass, with the user's variables but a copy's Python and its path."""
    root, python = draft.root, draft.python or sys.executable
    first = {"PATH": [os.path.dirname(python)], "PYTHONPATH": [str(root), str(root / "src")]}
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    for name, folders in first.items():
        env[name] = os.pathsep.join(filter(None, [*folders, env.get(name)]))
    # A file, since a pipe would be held open by anything that the tests leave running.
    with tempfile.TemporaryFile() as output, doing("running the tests in your checkout"):
        process = subprocess.Popen(
            ["sh", "-c", test],
            cwd=root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_FIRST_TRY_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        draft.tests_passed = count_passed(output.read().decode(errors="replace"))
        draft.fails_in_checkout = process.returncode != 0


def _score(draft: InitDraft, confined: bool) -> tuple[Verdict, Build]:
    """Raises each limit that the seed breaks, as far as is reasonable."""
    while True:
        draft.write()
        with trying(draft.folder, confined) as judge:
            seed = judge.score({}, "train", {})
            if draft.holdout and seed.score is not None:
                second = judge.score({}, "holdout", {})
                seconds = max(seed.seconds, second.seconds)
                seed = second if second.score is None else replace(seed, seconds=seconds)
            key = (seed.limit or "").removeprefix("limits.")
            if key not in _MOST or getattr(judge.manifest.limits, key) >= _MOST[key]:
                return seed, Build() if seed.score is None else judge.build({})
            draft.limits[key] = min(4 * getattr(judge.manifest.limits, key), _MOST[key])


def _fit_build(draft: InitDraft, build: Build) -> None:
    project = draft.project
    if draft.is_build_found:
        built = set(map(module_of, build.written))
        for library in project.libraries:
            is_shared = any((project.root / library).is_relative_to(each) for each in draft.data)
            if module_of(library) not in built and not is_shared:
                cause = "no build was found for this compiled file, so it would be missing"
                remedy = "Give --build COMMAND, or share the file as it is with --data"
                raise UserError(project.root / library, cause, remedy)
        if "setup" in (command := draft.recipe.build or "") or "build_wheel" in command:
            draft.recipe = replace(draft.recipe, build=requiring_modules(command, build.written))
    project.editable = [path for path in project.editable if path not in build.written]
    if not project.editable:
        cause = "the build rewrites every file that agents could change"
        raise UserError(draft.root, cause, "Name the source that they are built from")


def _unscored(draft: InitDraft, seed: Verdict) -> UserError:
    said = seed.reason or ""
    cause = f"the code does not score as it stands ({seed.kind}): {said}\n"
    remedies = ["correct the options"]
    if is_fewer := bool(re.match(r"\d+ tests passed, where", said)):
        cause = f"fewer tests pass in a sandboxed copy than in this checkout: {said}\n"
        cause += f"{_A_COPY}\n"
        remedies = ["leave those tests out of --test"]
    elif said.startswith(f"`{draft.recipe.build}`") and draft.is_build_found:
        remedies = ["give the right --build ('' for none)"]
    elif "No module named" in said or "not found" in said:
        remedies = ["give its packages with --python or --require"]
    elif said.startswith(f"`{draft.recipe.test}` exited") and draft.fails_in_checkout:
        cause += "It fails in your checkout too.\n"
        remedies = ["give a --test that passes"]
    elif said.startswith(f"`{draft.recipe.test}` exited"):
        cause += f"It passes in your checkout. {_A_COPY}\n"
    lacking = _left_behind(draft, said)
    if lacking and (is_fewer or Path(lacking[0]).stem in said):
        cause += f"It lacks what git ignores: {some(lacking)}.\n"
        remedies.insert(0, "share what it needs with --data or make it with --build")
    cause += "".join(f"{notice}\n" for notice in draft.notices())
    remedy = ", or ".join(remedies)
    return Unscored(
        draft.root, f"{cause}Nothing was written", f"{remedy[0].upper()}{remedy[1:]}, {_ANYWAY}"
    )


def _left_behind(draft: InitDraft, output: str) -> list[str]:
    """The ignored files that a copy lacks, beginning with those that the output names."""
    project = draft.project
    shared = [*draft.data, *project.dependencies]
    lacking = [
        path
        for path in project.ignored
        if not _LITTER.search(Path(path).name)
        and not any((project.root / path).is_relative_to(each) for each in shared)
    ]
    return sorted(lacking, key=lambda path: Path(path).name.partition(".")[0] not in output)
