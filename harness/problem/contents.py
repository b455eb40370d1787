"""A problem held in memory, and its frozen copy on disk."""

import os
import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.files import write_once
from harness.manifest import Manifest
from harness.model import Files, Split, digest
from harness.problem.inline_tests import inline_tests
from harness.problem.regions import may_have_markers
from harness.sandbox.system import PACKAGE

MANIFEST, STATEMENT = "problem.yaml", "problem.md"
# Files that programs get on the holdout split alone, and the list of those taken from the seed.
HOLDOUT_FILES, HOLDOUT_LIST = "hidden/holdout-files/", "hidden/holdout-files.txt"

# A wheel holds skills/ and problems/ inside the package; a checkout, beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent


@dataclass(frozen=True)
class Problem:
    manifest: Manifest
    files: Files  # All of the folder but the seed.
    seed: Files
    salt: str = ""  # For the seeds of the splits that agents must not foresee.
    answer: bytes = field(default=b"", compare=False)  # What lay in the seed's folder, if any.

    @property
    def statement(self) -> str:
        return self.files[STATEMENT].text.replace("\r\n", "\n").strip()

    @cached_property
    def instructions(self) -> dict[str, str]:
        """The seed's files for coding agents. Those of a folder within it are only named."""
        found: dict[str, str] = {}
        for path in sorted(self.seed):
            if os.path.basename(path) not in ("AGENTS.md", "CLAUDE.md"):
                continue
            text = self.seed[path].text.replace("\r\n", "\n").strip()
            if text and text not in found.values():  # One is often a link to the other.
                found[path] = text if os.path.dirname(path) in ("", ".claude") else ""
        return found

    @cached_property
    def has_regions(self) -> bool:
        return any(may_have_markers(file.content) for file in self.seed.values())

    @cached_property
    def has_inline_tests(self) -> bool:
        return any(inline_tests(path, file.content) for path, file in self.seed.items())

    @cached_property
    def public_files(self) -> Files:
        evaluator = self.manifest.evaluator
        return {
            path: file
            for path, file in self.files.items()
            if not (is_hidden(path) or path.startswith("baselines/"))
            and (evaluator.visible or path != evaluator.file)
        }

    @cached_property
    def evaluator_files(self) -> Files:
        """The evaluator and the modules beside it."""
        file = self.manifest.evaluator.file
        return {path: each for path, each in self.files.items() if "/" not in path or path == file}

    @cached_property
    def scoring_files(self) -> Files:
        return {path: file for path, file in self.files.items() if bears_on_scores(path)}

    def scores_like(self, other: "Problem") -> bool:
        """As far as files decide. The seed counts, since it may be the reference."""
        return self.scoring_files == other.scoring_files and self.seed == other.seed

    @cached_property
    def holdout_files(self) -> Files:
        return {
            path.removeprefix(HOLDOUT_FILES): file
            for path, file in self.files.items()
            if path.startswith(HOLDOUT_FILES)
        }

    @cached_property
    def hidden_digest(self) -> str:
        hidden = sorted(filter(is_hidden, self.files))
        return digest("".join(digest(self.files[path].content) for path in hidden).encode())

    def secret(self, split: Split) -> str:
        """With this in the mix, reading our code does not reveal a split's seeds."""
        return self.hidden_digest + ("" if split == "train" else self.salt)


def is_bundled(folder: Path) -> bool:
    """Whether it lies in a problem that comes with the product."""
    return folder.resolve().is_relative_to((BUNDLED / "problems").resolve())


def seed_folder(folder: Path, manifest: Manifest) -> Path:
    return (folder / os.path.expanduser(manifest.workspace.seed)).resolve()


def bears_on_scores(path: str) -> bool:
    """Of a problem's files. The manifest does too, but only by some of its keys."""
    return path not in (MANIFEST, STATEMENT) and not path.startswith(("skills/", "agents/"))


def is_hidden(path: str) -> bool:
    return path.lower().startswith("hidden/")


class FrozenProblem:
    """The problem written out twice: whole for the evaluator, and its public part for agents."""

    def __init__(self, problem: Problem, root: Path) -> None:
        self.problem, self.whole, self._root = problem, root / "problem", root
        self._seed = {f"seed/{path}": file for path, file in problem.seed.items()}
        self._writing = threading.Lock()
        write_once(self.whole, {**self._seed, **problem.files})

    @property
    def public(self) -> Path:
        """Written for the first session that needs it."""
        return self._written("public", self.problem.public_files)

    @property
    def unhidden(self) -> Path:
        """For the evaluator, when an agent has chosen the params."""
        files = self.problem.files
        return self._written(
            "unhidden", {path: files[path] for path in files if not is_hidden(path)}
        )

    def _written(self, name: str, files: Files) -> Path:
        with self._writing:
            if not (folder := self._root / name).exists():
                write_once(folder, {**self._seed, **files})
        return folder
