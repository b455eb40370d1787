"""Finds a problem's folder and reads it into memory."""

import os
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from harness.errors import UserError, suggestion
from harness.model import File
from harness.problem.contents import MANIFEST, STATEMENT, Problem
from harness.problem.parsing import parse_manifest

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds skills/ and problems/ inside the package; a checkout, beside it.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
_NEVER_READ = {".git", ".harness", ".venv", "__pycache__", ".DS_Store"}
_MAX_BYTES = 1 << 30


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
    remedy = suggestion(path.name, bundled_problems())
    raise UserError(path, "there is no such folder or bundled problem", remedy)


def read_problem(folder: Path, overrides: Sequence[str] = ()) -> Problem:
    _require(folder / MANIFEST, "Write one, with at least objective: {direction: maximize}")
    manifest = parse_manifest((folder / MANIFEST).read_bytes(), folder / MANIFEST, overrides)
    evaluator = folder / manifest.evaluator.file
    _require(folder / STATEMENT, "Write the problem's statement there")
    _require(evaluator, "Write the evaluator there, or set evaluator.file")
    seed = (folder / Path(manifest.workspace.seed).expanduser()).resolve()
    if not seed.is_dir():
        remedy = "Put the starting program there, or set workspace.seed"
        raise UserError(seed, "the seed folder is missing", remedy)
    # The seed may be the problem's own folder, or hold it.
    ours = [
        folder,
        evaluator,
        *(folder / name for name in (MANIFEST, "hidden", "skills", "agents")),
    ]
    files = read_tree(folder, leave_out=[seed], honour_gitignore=False)
    if manifest.evaluator.file not in files:
        remedy = "Move it into the problem's folder, outside the seed"
        raise UserError(evaluator, "the evaluator cannot be frozen from there", remedy)
    return Problem(manifest, files, read_tree(seed, leave_out=ours))


def read_tree(
    root: Path, leave_out: Sequence[Path] = (), honour_gitignore: bool = True
) -> dict[str, File]:
    """The regular files of a folder of the user's. Links into what is left out stay out."""
    files: dict[str, File] = {}
    ignore_file = root / ".gitignore"
    has_rules = honour_gitignore and ignore_file.is_file()
    ignored = GitIgnoreSpec.from_lines(
        File(ignore_file.read_bytes()).text.splitlines() if has_rules else []
    )
    excluded = [each for each in leave_out if not root.is_relative_to(each)]
    size = 0
    for folder, folders, names in os.walk(root, followlinks=not honour_gitignore):

        def is_wanted(name: str, suffix: str = "", folder: str = folder) -> bool:
            path = Path(folder, name)
            real = path.resolve() if path.is_symlink() else path
            return not (
                name in _NEVER_READ
                or any(real.is_relative_to(each) for each in excluded)
                or ignored.match_file(f"{path.relative_to(root)}{suffix}")
            )

        folders[:] = [name for name in folders if is_wanted(name, "/")]
        for path in (Path(folder, name) for name in names if is_wanted(name)):
            if path.is_file():
                status = path.stat()
                if (size := size + status.st_size) > _MAX_BYTES:
                    raise UserError(root, "it holds more than 1 GB", "Move bulky files out of it")
                files[str(path.relative_to(root))] = File(
                    path.read_bytes(), bool(status.st_mode & 0o100)
                )
    return dict(sorted(files.items()))


def private_paths(folder: Path) -> list[Path]:
    """Every place that may hold a copy of the problem's hidden data, short of the run itself."""
    histories = [each / ".git" for each in folder.parents if (each / ".git").exists()]
    return [folder, folder / "hidden", BUNDLED / "problems", *histories]


def _require(path: Path, remedy: str) -> None:
    if not path.is_file():
        raise UserError(path, "the file is missing", remedy)
