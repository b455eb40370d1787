"""Finds on this machine what a problem's manifest asks for: its Python, packages and data."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.errors import UserError
from harness.files import cache_folder, folders_of, remove
from harness.model import digest, shorten
from harness.problem import interpreter
from harness.problem.contents import MANIFEST, Problem, is_hidden, seed_folder
from harness.problem.dependencies import NODE_MODULES, Dependencies, share_cache
from harness.problem.load import shared_paths
from harness.problem.trees import dropped
from harness.sandbox import system
from harness.sandbox.spec import Runtime

_OLDEST_PYTHON = [3, 10]


def runtime_for(problem: Problem, source: Path) -> Runtime:
    manifest, seed = problem.manifest, seed_folder(source, problem.manifest)
    python, facts = sys.executable, interpreter.describe()
    read: list[Path] = []
    deny: list[Path] = []
    if manifest.workspace.python or manifest.workspace.requirements:
        python, facts = _own_python(problem, source)
        read, deny = _needs(facts, seed)
    data, dependencies = _data(problem, source, seed), _dependencies(problem, source, seed)
    read += dependencies.readable
    deny += dependencies.private
    variables: dict[str, str] = {}
    for name in manifest.workspace.caches:
        cache = share_cache(name, seed, problem.seed)
        read += cache.read
        deny += cache.deny
        variables |= cache.variables
    return Runtime(
        python,
        tuple(read),
        _installed(facts, seed, problem),
        {name: path for name, path in data.items() if not is_hidden(f"{name}/")},
        {name: path for name, path in data.items() if is_hidden(f"{name}/")},
        tuple(deny),
        gpu=manifest.limits.gpus > 0,
        dependencies=dependencies.links,
        variables=variables,
    )


def seed_notices(problem: Problem, source: Path) -> list[str]:
    """Names the credentials that copies lack, and the links that lead out of the seed."""
    seed = seed_folder(source, problem.manifest)
    notices: list[str] = []
    if not seed.is_dir():  # A run goes on from its frozen seed.
        return notices
    secrets, links = dropped(seed, [source, *shared_paths(source, problem.manifest)])
    if secrets := [each for each in secrets if each not in problem.seed]:
        notices.append(
            f"Left out of the seed, since they look like credentials: {', '.join(secrets)}. "
            "If an untracked one is harmless and needed, `git add` it."
        )
    if links:
        named = ", ".join(f"{link} -> {os.readlink(seed / link)}" for link in links)
        notices.append(
            f"Copies lack these links, which lead out of the seed: {named}. "
            "To share one read-only, add it to workspace.data."
        )
    if packages := _dependencies(problem, source, seed).outside:
        named = ", ".join(sorted(os.path.relpath(each, seed) for each in packages))
        notices.append(f"These linked packages lie outside the seed, and are read-only: {named}.")
    return notices


def _dependencies(problem: Problem, source: Path, seed: Path) -> Dependencies:
    paths = []
    for written in problem.manifest.workspace.dependencies:
        path = Path(os.path.abspath(source.resolve() / os.path.expanduser(written)))
        if not path.exists():
            cause = "workspace.dependencies names it, but it is missing"
            raise UserError(path, cause, "Install the project's packages")
        if not (
            seed in path.parents or (path.name == NODE_MODULES and path.parent in seed.parents)
        ):
            cause = "workspace.dependencies names it, but it lies outside the seed"
            raise UserError(path, cause, "Name it in workspace.data")
        paths.append(path)
    return Dependencies(seed, paths)


def _own_python(problem: Problem, source: Path) -> tuple[str, dict[str, Any]]:
    workspace, python = problem.manifest.workspace, sys.executable
    if name := workspace.python:
        # Not resolved: a virtual environment's python is a link to one without its packages.
        path = os.path.abspath(source / os.path.expanduser(name)) if "/" in name else name
        python = _describe(shutil.which(path) or path, source)["executable"]  # Past any shim.
    if workspace.requirements:
        python = environment_for(workspace.requirements, python, source)
    return python, _describe(python, source)


def _describe(python: str, source: Path) -> dict[str, Any]:
    remedy = "Set it to Python 3.10 or later, such as .venv/bin/python"
    try:
        argv, env = [python, interpreter.__file__], system.base_environment()
        done = subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
        facts: dict[str, Any] = json.loads(done.stdout.strip().rpartition(b"\n")[2])
    except (OSError, ValueError, subprocess.TimeoutExpired):
        cause = f"workspace.python ({python}) is not a Python that runs"
        raise UserError(source / MANIFEST, cause, remedy) from None
    if facts["version"] < _OLDEST_PYTHON:
        raise UserError(source / MANIFEST, f"workspace.python ({python}) is too old", remedy)
    return facts


def _needs(facts: dict[str, Any], seed: Path) -> tuple[list[Path], list[Path]]:
    """What the interpreter reads, and what to keep back of that."""
    read = [part for each in facts["prefixes"] for part in system.parts_of_prefix(Path(each))]

    def is_elsewhere(path: Path) -> bool:
        return path.exists() and not any(
            path.is_relative_to(each.resolve()) for each in (seed, *read)
        )

    packages = [path for each in facts["packages"] if is_elsewhere(path := Path(each).resolve())]
    roots = [path for each in facts["path"] if is_elsewhere(path := Path(each).resolve())]
    # Other checkouts that are installed editable: their code, but not their .env or history.
    deny = [
        entry
        for root in roots
        if root.is_dir() and root.name != "site-packages"
        for entry in root.iterdir()
        if entry.suffix not in (".py", ".so") and not os.path.exists(entry / "__init__.py")
    ]
    return [*read, *packages, *roots], deny


def _installed(facts: dict[str, Any], seed: Path, problem: Problem) -> tuple[str, ...]:
    roots = system.real([*facts["path"], *map(os.path.dirname, facts["packages"])])
    inside = [os.path.relpath(root, seed) for root in roots if Path(root).is_relative_to(seed)]
    folders = {".", *folders_of(problem.seed)} if inside else set()
    return tuple(root for root in inside if root in folders)


def _data(problem: Problem, source: Path, seed: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for written in problem.manifest.workspace.data:
        path = Path(os.path.abspath(source / os.path.expanduser(written)))
        name = _link_name(path, source, seed)
        if not path.exists():
            raise UserError(path, "workspace.data names it, but it is missing", "Put it there")
        if found.setdefault(name, path.resolve()) != path.resolve():
            cause = f"two entries of workspace.data would both appear as {name}"
            raise UserError(source / MANIFEST, cause, "Rename one, or name the folder above them")
    return found


def _link_name(path: Path, source: Path, seed: Path) -> str:
    """Data keeps its place in the seed or the problem; from elsewhere, its name."""
    hidden = source / "hidden"
    if path.is_relative_to(hidden):
        return str(path.relative_to(source))
    if path.resolve().is_relative_to(hidden.resolve()):
        return f"hidden/{path.name}"
    homes = [each for each in (seed, source) if each in path.parents]
    return str(path.relative_to(homes[0])) if homes else path.name


def environment_for(requirements: Sequence[str], python: str, source: Path) -> str:
    """Gives its interpreter."""
    words, identity = [], [os.path.realpath(python), python, *requirements]
    for each in requirements:
        if each.endswith(".txt") and not (source / each).is_file():
            remedy = "Write it, or take it out of workspace.requirements"
            raise UserError(source / each, "the file is missing", remedy)
        words += ["-r", each] if each.endswith(".txt") else [each]
        if os.path.isfile(source / each):
            identity.append(digest((source / each).read_bytes()))
    folder = cache_folder() / "environments" / digest(repr(identity).encode())[:16]
    built, finished = str(folder / "bin/python"), folder / "finished"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not finished.exists():
            print(f"Installing workspace.requirements, once, in {folder}", file=sys.stderr)
            remove(folder)
            _build([python, "-m", "venv", str(folder)], source)
            _build([built, "-m", "pip", "install", "--quiet", "--no-input", *words], source)
            finished.touch()
    return built


def _build(argv: list[str], source: Path) -> None:
    # With the user's PYTHONPATH, pip would take for installed what the sandbox cannot see.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    done = subprocess.run(
        argv, cwd=source, env=env, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        said = shorten((done.stderr or done.stdout).strip(), 1500)
        cause = f"workspace.requirements could not be installed: {said}"
        raise UserError(source / MANIFEST, cause, "Correct them, or set workspace.python instead")
