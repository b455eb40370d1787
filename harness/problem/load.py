"""Finds a problem's folder by its name, and reads it into memory."""

import json
import os
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from harness.errors import UserError, suggestion
from harness.files import write_once
from harness.git import user_git
from harness.manifest import Manifest
from harness.model import ANSWER, Changes, File, Files
from harness.problem.contents import (
    BUNDLED,
    HOLDOUT_FILES,
    HOLDOUT_LIST,
    MANIFEST,
    STATEMENT,
    Problem,
    seed_folder,
)
from harness.problem.edits import EditRules
from harness.problem.parser import MAX_BYTES, parse_manifest
from harness.problem.trees import read_file, read_folder, read_seed

_SALT_FILES = ("hidden/salt", "hidden/salt.txt")
_OWN_NAMES = (MANIFEST, STATEMENT, "hidden", "skills", "agents", "baselines")


def bundled_problems() -> dict[str, Path]:
    return {
        path.parent.name: path.parent for path in sorted(BUNDLED.glob(f"problems/*/{MANIFEST}"))
    }


def find_problem(name: str | Path) -> Path:
    path = Path(name)
    if path.name == MANIFEST and path.is_file():
        return path.resolve().parent
    bundled = bundled_problems() if str(path.parent) in (".", "problems") else {}
    if (path / MANIFEST).is_file() or (path.is_dir() and path.name not in bundled):
        return path.resolve()
    if path.name in bundled:
        return bundled[path.name]
    nearby = (each.parent.name for each in path.parent.glob(f"*/{MANIFEST}"))
    remedy = suggestion(path.name, [*nearby, *bundled_problems()])
    raise UserError(path, "there is no such folder or bundled problem", remedy)


def missing(manifest: Manifest) -> list[str]:
    requires, workspace = manifest.requires, manifest.workspace
    # What this Python lacks says nothing of a problem's own.
    names = () if workspace.python or workspace.requirements else requires.modules
    # Finding a dotted name would import its package, outside the sandbox.
    modules = [name for name in names if not find_spec(name.partition(".")[0] or "?")]
    return modules + [name for name in requires.programs if not shutil.which(name)]


def refuse_if_missing(manifest: Manifest, place: Path) -> None:
    if absent := missing(manifest):
        install = manifest.requires.install
        remedy = f"Run `{install}`" if install else "Install that first"
        raise UserError(place, f"this machine lacks {', '.join(absent)}", remedy)


def salt_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "harness/salt"


def salt_for(manifest: Manifest, files: Files) -> str:
    """None for a problem that has its own, so that its seeds are the same on every machine."""
    if set(manifest.evaluator.splits) == {"train"} or any(path in files for path in _SALT_FILES):
        return ""
    folder, fresh = salt_folder(), secrets.token_hex()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        write_once(folder, {"value": File(fresh.encode())})
        return (folder / "value").read_text("ascii", "replace") or fresh
    except OSError:  # Secret seeds matter more than the same ones in the next run.
        return fresh


def read_problem(folder: Path, overrides: Sequence[str] = (), cwd: Path = Path()) -> Problem:
    """`cwd` is where a relative `params.instances` is looked for first."""
    _require(folder / MANIFEST, "Write one, with at least objective: {direction: maximize}")
    with open(folder / MANIFEST, "rb") as stream:
        manifest = parse_manifest(stream.read(MAX_BYTES + 1), folder / MANIFEST, overrides)
    refuse_if_missing(manifest, folder / MANIFEST)
    evaluator = folder / manifest.evaluator.file
    _require(folder / STATEMENT, "Write the problem's statement there")
    _require(evaluator, "Write the evaluator there, or set evaluator.file")
    seed = seed_folder(folder, manifest)
    if not seed.is_dir():
        remedy = "Put the starting program there, or set workspace.seed"
        raise UserError(seed, "the seed folder is missing", remedy)
    instances = _instances(folder, manifest, cwd)
    held_out = _held_out(folder, seed)
    apart = [*instances, *held_out, *shared_paths(folder, manifest)]
    # The seed may be the problem's own folder, or hold it.
    ours = [evaluator, *(folder / name for name in _OWN_NAMES)]
    seed_files = read_seed(seed, leave_out=[folder, *ours, *apart])
    if seed == folder.resolve():
        others = [
            path
            for path in folder.iterdir()
            if not any(each.is_relative_to(path) for each in ours)
            and not (path.suffix == ".py" and path.name in seed_files)  # The evaluator's helpers.
        ]
    else:
        others = [seed]
    files = read_folder(folder, leave_out=[*others, *apart])
    if manifest.evaluator.file not in files:
        remedy = "Move it into the problem's folder, outside the seed"
        raise UserError(evaluator, "the evaluator cannot be frozen from there", remedy)
    for place in instances:
        files |= _read_instances(place)
    for place in held_out:
        above = place if place.is_dir() else place.parent
        prefix = f"{HOLDOUT_FILES}{above.relative_to(seed)}/".replace("/./", "/")
        files |= {prefix + path: file for path, file in _read_place(place).items()}
    answer = seed_files.pop(ANSWER, File(b"")).content if manifest.objective.record else b""
    problem = Problem(manifest, files, seed_files, salt_for(manifest, files), answer)
    EditRules(problem).check_seed(seed)
    return problem


def read_answer(path: Path, manifest: Manifest) -> bytes:
    """Of `--answer`: the answer itself, a certificate, or a `solution` that names its `problem`."""
    if not manifest.objective.record:
        remedy = "Set objective.record to true, if the score follows from one answer"
        raise UserError(path, "this problem judges programs, not answers", remedy)
    with open(path, "rb") as stream:
        content = stream.read((most := int(manifest.limits.reply_mb * 2**20)) + 1)
    if len(content) > most:
        raise UserError(path, "it is larger than limits.reply_mb", "Raise that limit")
    with suppress(ValueError, RecursionError):  # The judge says what is wrong with it.
        match json.loads(content):
            case {"problem": _, "solution": answer} | {"answer_sha256": _, "answer": answer}:
                return json.dumps(answer).encode()
    return content


def shared_paths(folder: Path, manifest: Manifest) -> list[Path]:
    """What is linked into each copy, and so is no part of the seed."""
    names = (*manifest.workspace.data, *manifest.workspace.dependencies)
    return [folder / os.path.expanduser(name) for name in names]


def _instances(folder: Path, manifest: Manifest, cwd: Path) -> list[Path]:
    """The one place that `params.instances` names, if any: data for the evaluator alone."""
    name = manifest.params.get("instances")
    if not name or not isinstance(name, str):
        return []
    places = [(base / os.path.expanduser(name)).resolve() for base in (cwd, folder)]
    return [next(filter(os.path.exists, places), places[0])]


def _held_out(folder: Path, seed: Path) -> list[Path]:
    listing = folder / HOLDOUT_LIST
    lines = file.text.splitlines() if (file := read_file(listing)) else []
    places = [Path(os.path.abspath(seed / line.strip())) for line in lines if line.strip()]
    for place in places:
        if not (place.exists() and seed in place.parents):
            raise UserError(listing, f"it names {place}, which is not in the seed", "Correct it")
    return places


def _read_place(place: Path) -> dict[str, File]:
    if file := read_file(place):
        return {place.name: file}
    return read_folder(place) if place.is_dir() else {}


def _read_instances(place: Path) -> dict[str, File]:
    if not (files := _read_place(place)):
        remedy = "Give the folder that holds the instance files"
        raise UserError(place, "params.instances names no folder with files", remedy)
    return {f"hidden/instances/{path}": file for path, file in files.items()}


def private_paths(folder: Path, manifest: Manifest | None = None, cwd: Path = Path()) -> list[Path]:
    """Every place that may hold a copy of the problem's hidden data, short of the run itself."""
    hidden = folder / "hidden"
    linked = [each.resolve() for each in hidden.rglob("*") if each.is_symlink()]
    histories = [path for each in (folder, *folder.parents) for path in _history(each / ".git")]
    # The seed's own folder may hold ignored secrets, and lie where sandboxes read, as in /opt.
    named = [seed_folder(folder, manifest), *_instances(folder, manifest, cwd)] if manifest else []
    return [folder, hidden, *linked, BUNDLED / "problems", *histories, *named, salt_folder()]


def _history(git: Path) -> list[Path]:
    """In a worktree or a submodule, .git is a file that says where the history is."""
    if git.is_file():
        with suppress(UserError):
            common = user_git(git.parent, "rev-parse", "--git-common-dir").removesuffix("\n")
            return [git, git.parent / common]
    return [git] if git.exists() else []


def _require(path: Path, remedy: str) -> None:
    if not path.is_file():
        raise UserError(path, "the file is missing", remedy)


def baselines_of(problem: Problem) -> dict[str, Changes]:
    """Files directly in baselines/ are shared: they go under every baseline's own."""
    shared: dict[str, File] = {}
    programs: dict[str, dict[str, File]] = {}
    for path, file in problem.files.items():
        match path.split("/", 2):
            case ["baselines", name]:
                shared[name] = file
            case ["baselines", label, name]:
                programs.setdefault(label, {})[name] = file
    return {label: shared | files for label, files in programs.items()}
