"""A split's instances: the user's files if `params.instances` names any, else generated ones."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from harness import Task
from harness.errors import UserError

T = TypeVar("T")
_SPLITS = ("train", "validation", "holdout")


def load(task: Task, read: Callable[[Path], Iterable[T]], *suffixes: str) -> list[T]:
    return given(task, read, *suffixes) or generated(task)


def given(task: Task, read: Callable[[Path], Iterable[T]], *suffixes: str) -> list[T]:
    found: list[T] = []
    for path in files(task, *suffixes):
        with reading(task, path):
            found += read(path)
    return found


def generated(task: Task) -> list[Any]:
    """From the function named after the split: train's is in the problem's `generated.py`, and
    the others are in `hidden/unseen.py`, which agents cannot read."""
    module = import_module("generated" if task.split == "train" else "hidden.unseen")
    return list(getattr(module, task.split)())


def files(task: Task, *suffixes: str) -> list[Path]:
    """Subfolders named after the splits divide the files. Validation falls back on train's, and
    the holdout on none, since files that the search has seen are no holdout."""
    if not task.params.get("instances"):
        return []
    root = task.hidden / "instances"
    folders = {each.name.lower(): each for each in root.iterdir() if each.is_dir()}
    if task.split == "holdout" and "holdout" not in folders:
        return []
    folder = folders.get(task.split) or folders.get("train") or root
    others = [folders[split] for split in _SPLITS if folders.get(split, folder) != folder]
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and {path.suffix.lower(), path.name} & {*suffixes}
        and not path.name.lower().startswith((".", "readme", "licen"))
        and not any(map(path.is_relative_to, others))
    ]
    if not found:
        kinds = " or ".join(suffix or "no extension" for suffix in suffixes)
        cause = f"it has no file for the {task.split} split whose name ends in {kinds}"
        raise UserError(_as_given(task, folder), cause, "Set params.instances to a folder of them")
    return found


@contextmanager
def reading(task: Task, path: Path) -> Iterator[None]:
    """Readers raise ValueError with the cause; this names the file as the user knows it."""
    try:
        yield
    except UnicodeError:
        raise UserError(_as_given(task, path), "it is not UTF-8 text", "Save it as UTF-8") from None
    except ValueError as error:
        remedy = "Correct the file, or move it out of params.instances"
        raise UserError(_as_given(task, path), str(error).rstrip("."), remedy) from None


def text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def rows(path: Path, comment: str = "#") -> list[list[str]]:
    """The words of each line that has any."""
    return [words for line in text(path).splitlines() if (words := line.split(comment)[0].split())]


def whole(word: str | float) -> int:
    if not float(word).is_integer():
        raise ValueError(f"{word} is not a whole number")
    return int(float(word))


def listed_optimum(path: Path) -> Any:
    """What `optima.json`, beside this instance or in a folder above it, says of it, if anything."""
    for folder in path.parents:
        if (table := folder / "optima.json").is_file():
            try:
                optima = {name.lower(): value for name, value in json.loads(text(table)).items()}
            except (ValueError, AttributeError):
                raise ValueError('optima.json is not a table such as {"ft06": 55}') from None
            return optima.get(path.stem.lower())
        if folder.match("hidden/instances"):
            break
    return None


def stored_optima(task: Task) -> list[Any]:
    """What this split's generated instances are scored against, in their order."""
    return list(json.loads(text(task.hidden / "optima.json"))[task.split])


def _as_given(task: Task, path: Path) -> Path:
    given, inside = Path(task.params["instances"]), path.relative_to(task.hidden / "instances")
    return given if given.name == str(inside) else given / inside
