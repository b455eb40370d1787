"""Which of an agent's edits become part of its program, and which break the rules."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from os.path import basename, lexists, splitext
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from harness.errors import UserError, some, suggestion
from harness.files import TooLarge, folders_of, parent_of, read_regular
from harness.folder import Folder
from harness.model import ANSWER, Changes, File, Files, Verdict, overlay, same
from harness.problem import syntax
from harness.problem.constants import polish_violation
from harness.problem.contents import Problem
from harness.problem.inline_tests import InlineTest, inline_tests
from harness.problem.regions import (
    RegionError,
    Span,
    editable_spans,
    graft,
    marked_spans,
    may_have_markers,
)
from harness.problem.trees import GENERATED_MARKS

# Tools load these by their names alone.
_HOOK_NAMES = """conftest.py sitecustomize.* usercustomize.* sitecustomize/ usercustomize/ *.pth
    *.dist-info/ pytest.ini .pytest.ini pytest.toml tox.ini setup.cfg setup.py pyproject.toml
    build.rs .cargo/ rust-toolchain* package.json .npmrc *.config.*js *.config.*ts .mocharc.*
    __mocks__/ *_test.go go.work gnumakefile pdm_build.py hatch_build.py"""
_HOOKS = GitIgnoreSpec.from_lines(_HOOK_NAMES.split())
_RUNNER_NAMES = """pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli
    colorama typing_extensions xdist execnet anyio coverage hypothesis nose2 tox nox pyperf
    setuptools _distutils_hack pkg_resources pip wheel cython harness"""
_PYTHON = (".py", ".pyc", ".pyx", ".so", ".pyd")
_SCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".json", ".node")
_C = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".hh", ".cu")
_IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:from +(\w+)[\w.]* +import|import +([\w., ]+))", re.M)
_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"\n]+)', re.MULTILINE)

_CACHES = """__pycache__/ *.pyc .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .venv/
    node_modules/ *.egg-info/ .git .harness"""
# One attempt must not instruct the next.
_CLI_CONFIGURATION = """.claude .claude.json .mcp.json .aider* .env .env.* .opencode opencode.json*
    .codex .gemini .agents .cursor .cursorrules agents.md agents.override.md claude.md
    claude.local.md gemini.md"""
_LEFT_OUT = GitIgnoreSpec.from_lines(f"{_CACHES} {_CLI_CONFIGURATION}".split())
# What profilers, crashes, compilers and editors leave behind.
_LITTER = re.compile(
    r"core(\.\d+)?|perf\.data(\.old)?|(callgrind|cachegrind|massif)\.out\..*|(gmon|nohup)\.out"
    r"|\.coverage|.*\.(prof|lprof|pprof|pstats|cpuprofile|profraw|gcda|gcno|o|orig|rej|swp)"
)
# A package manager rewrites these in the course of a build.
_LOCK_FILES = GitIgnoreSpec.from_lines(
    ["*.lock", "*.lockb", "*.lockfile", "*[-.]lock.json", "*-lock.yaml", "go.sum", "go.work.sum"]
)
_LAYOUT = b" \t\r\n'\",;()"  # All that a formatter changes as it sweeps over protected files.
_MAX_PATH_BYTES = 1024
_DATA = (".json", ".jsonl", ".npy", ".npz", ".txt", ".csv", ".tsv", ".dat", ".yaml", ".yml")


def is_left_out(path: str) -> bool:
    """A cache, or a file that a coding CLI would obey."""
    return _LEFT_OUT.match_file(path.lower())


class Submission(NamedTuple):
    changes: Changes
    breach: Verdict | None = None  # The rule that they break.
    left_out: Changes = {}  # Edits that are kept beside the program, as they are not editable.
    past_limits: Sequence[str] = ()  # New files that are not kept.

    @property
    def notices(self) -> list[str]:
        both = left_out_notice(self.left_out), past_limits_notice(self.past_limits)
        return list(filter(None, both))


class _Shadowing:
    """Tells which new files a tool would load by name, or in place of a protected one."""

    def __init__(self, seed: Files, protected: Collection[str]) -> None:
        self._folders = {"", *folders_of(seed)}
        self._packages = {parent_of(path) for path in seed if basename(path) == "__init__.py"}
        self._modules = {*sys.stdlib_module_names, *_RUNNER_NAMES.split()}
        self._stems: set[tuple[tuple[str, ...], str]] = set()
        self._headers: set[str] = set()
        for path in protected:
            stem, suffix = splitext(path)
            if suffix == ".py":
                text = seed[path].text
                self._stems.add((_PYTHON, stem.removesuffix("/__init__")))
                for source, names in _IMPORT.findall(text):
                    self._modules.update(re.findall(r"(?:^|,) *(\w+)", source or names))
                if "__main__" in text:  # Python puts a script's folder on its path.
                    self._packages.discard(parent_of(path))
            elif suffix in _SCRIPT:
                self._stems.add((_SCRIPT, stem.removesuffix("/index")))
            elif suffix in _C:
                self._headers.update(_INCLUDE.findall(seed[path].text))

    def shadows(self, path: str) -> bool:
        """For a path that the seed does not have."""
        stem, suffix = splitext(path)
        if _HOOKS.match_file(path.lower()):
            return True
        if suffix in _PYTHON:
            return self._shadows_module(path)
        if suffix in _SCRIPT:
            return (_SCRIPT, stem) in self._stems
        return any(f"/{path}".endswith(f"/{each}") for each in self._headers)

    def _shadows_module(self, path: str) -> bool:
        # The first part of the path that is new gives the name under which it is imported.
        while parent_of(path) not in self._folders:
            path = parent_of(path)
        folder, name = parent_of(path), basename(path).partition(".")[0]
        if (_PYTHON, f"{folder}/{name}".lstrip("/")) in self._stems:
            return True
        is_top_level = not folder or folder not in self._packages
        is_taken = {name, name.lower()} & self._modules or name.startswith("pytest_")
        return is_top_level and bool(is_taken)


class EditRules:
    def __init__(self, problem: Problem) -> None:
        self.seed, self.limits = problem.seed, problem.manifest.limits
        self._workspace = problem.manifest.workspace
        self._keeps_answer = problem.manifest.objective.record
        self._editable = GitIgnoreSpec.from_lines(self._workspace.editable)
        self._ignored = {
            parent_of(path): GitIgnoreSpec.from_lines(file.text.splitlines())
            for path, file in self.seed.items()
            if basename(path) == ".gitignore"
        }

    def is_editable(self, path: str) -> bool:
        if not self._editable.match_file(path) or is_left_out(path):
            return False
        if self._is_answer(path):
            return False
        if path in self.seed or {path, f"/{path}"}.intersection(self._workspace.editable):
            return True
        return not (self._shadowing and self._shadowing.shadows(path))

    def frozen_tests(self, path: str, file: File | None) -> Sequence[InlineTest]:
        """Markers say exactly what may change, so a file that has them has none."""
        is_frozen = self._workspace.frozen_tests and not marked_spans(self._seed_text(path))
        return inline_tests(path, file.content) if file and is_frozen else ()

    def spans(self, path: str, text: str) -> list[Span]:
        """The parts of a file that may change, given its text in a program that keeps the rules."""
        return editable_spans(text, self._seed_text(path)) if self.is_editable(path) else []

    def check_seed(self, folder: Path) -> None:
        if not any(map(self.is_editable, self.seed)):
            for pattern in (each.pattern for each in self._editable.patterns):
                name = str(pattern).lstrip("/")
                if "*" not in name and get_close_matches(name, self.seed, cutoff=0.8):
                    cause = f"workspace.editable names {name}, and no file that is here"
                    raise UserError(folder, cause, suggestion(name, self.seed))
        for path in self.seed:
            try:
                if text := self._seed_text(path):
                    self.spans(path, text)
            except RegionError as error:
                remedy = "Pair the markers up, or leave the file out of workspace.editable"
                raise UserError(f"{folder / path}:{error.line}", error.cause, remedy) from None

    def takes_new(self, path: str) -> bool:
        return self._could_be_code(path) and self.is_editable(path)

    def read(self, folder: Folder, parent: Changes) -> Submission:
        """The program in a folder that was set to the parent."""
        limits, most_bytes = self.limits, self.limits.disk_mb << 20
        found: dict[str, File | None] = {}
        new: list[str] = []
        breach, size = None, 0

        def note(path: str) -> bool:
            """New files are read last, so that litter cannot use up the limits."""
            if path.endswith("/"):
                return self._could_be_code(path) and not _is_generated(folder.root / path)
            if self._could_be_code(path):
                new.append(path)
            return False

        try:
            for path, file in folder.edits(note, most_bytes):
                if _size(file) > limits.file_mb * 2**20:
                    breach = _over("file_mb", f"{path} is larger than {limits.file_mb:g} MB")
                elif len(found) == limits.files:
                    breach = _over("files", f"more than {limits.files} files were changed")
                elif (size := size + _size(file)) > most_bytes:
                    raise TooLarge(path)
                else:
                    found[path] = file
        except TooLarge:
            breach = _over("disk_mb", f"more than {limits.disk_mb} MB were changed")
        editable = set(filter(self.is_editable, new))
        found |= self._fitting(folder.root, editable, limits.files - len(found), most_bytes - size)
        # These only wait for a wider `editable`, and must not fill the journal.
        others = set(new) - editable
        found |= self._fitting(folder.root, others, limits.files, limits.file_mb * 2**20)
        reading = self.admit(parent, found)
        past_limits = sorted(set(new) - found.keys())
        return reading._replace(breach=breach or reading.breach, past_limits=past_limits)

    def admit(self, parent: Changes, edits: Changes) -> Submission:
        """The program that these edits make of the parent, and the rest of them."""
        written = self.apply(parent, edits.items())
        left_out = {path: file for path, file in written.items() if self._is_aside(path, file)}
        changes = {path: file for path, file in written.items() if path not in left_out}
        if clash := self._clash(changes):
            reason = f"{clash} must stay a folder: it holds a protected file"
            return Submission(parent, _broken(reason), edits)
        return Submission(changes, self.violation(changes), left_out)

    def _is_answer(self, path: str) -> bool:
        """Or anything that would be in its way, on a file system that ignores case too."""
        return self._keeps_answer and path.lower().partition("/")[0] == ANSWER

    def _is_aside(self, path: str, file: File | None) -> bool:
        """Whether an edit that is not allowed is harmless, so that the rest counts without it."""
        if self.is_editable(path):
            return False
        if path not in self.seed or _LOCK_FILES.match_file(path.lower()):
            return True
        before = self.seed[path].content.translate(None, _LAYOUT)
        return file is not None and file.content.translate(None, _LAYOUT) == before

    def _fitting(self, root: Path, paths: set[str], files: int, room: float) -> dict[str, File]:
        """New files by their kind, all or none, and first the kinds of which there are few."""
        kinds: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for path in sorted(paths):
            top = min(folders_of([path]) - self._seed_folders, default=parent_of(path))
            kinds[top, splitext(path)[1]].append(path)
        taken: dict[str, File] = {}
        for kind in sorted(kinds.values(), key=len):
            for path in kind if len(taken) + len(kind) <= files else ():
                with suppress(TooLarge):
                    if file := read_regular(root / path, min(room, self.limits.file_mb * 2**20)):
                        taken[path], room = file, room - _size(file)
        return taken

    def _could_be_code(self, path: str) -> bool:
        if self._is_answer(path) or not (
            path.isprintable() and len(path.encode()) <= _MAX_PATH_BYTES
        ):
            return False
        if is_left_out(path) or _LITTER.fullmatch(basename(path)):
            return False
        for folder in sorted({"", *folders_of([path])} & self._ignored.keys(), reverse=True):
            inside = path.removeprefix(f"{folder}/")
            if (is_ignored := self._ignored[folder].check_file(inside).include) is not None:
                return not is_ignored
        return True

    def apply(self, parent: Changes, edits: Iterable[tuple[str, File | None]]) -> Changes:
        changes = dict(parent)
        for path, file in edits:
            with suppress(RegionError):  # `violation` reports it.
                file = file and self._grafted(path, file)
            before = changes.get(path, self.seed.get(path))
            if not is_left_out(path) and not same(file, before):
                changes[path] = file
        return {
            path: file
            for path, file in sorted(changes.items())
            if not same(file, self.seed.get(path))
        }

    def violation(self, changes: Changes) -> Verdict | None:
        for path, file in changes.items():
            if not self.is_editable(path):
                deed = "changed" if file else "removed"
                return _broken(f"{path} was {deed}, but workspace.editable protects it")
            if not file and marked_spans(self._seed_text(path)):
                return _broken(f"{path} was removed, but only its EVOLVE-BLOCK regions may change")
            try:
                self._grafted(path, file or File(b""))
            except RegionError as error:
                return _broken(f"{path}:{error.line}: {error.cause}")
        return self._changed_test(changes)

    def _changed_test(self, changes: Changes) -> Verdict | None:
        """A test may move to another file along with its code, and more may be added."""
        wanted = [
            (path, each)
            for path in changes
            for each in self.frozen_tests(path, self.seed.get(path))
        ]
        files = changes.items() if wanted else ()
        found = Counter(each.form for edit in files for each in self.frozen_tests(*edit))
        for path, test in wanted:
            if not found[test.form]:
                return _broken(
                    f"the test at {path}:{test.first_line} of the seed was changed or removed, or "
                    "its file does not parse, but workspace.frozen_tests protects it"
                )
            found[test.form] -= 1
        return None

    def _clash(self, changes: Changes) -> str | None:
        """A new file that took the place of a folder, from which not everything can be removed."""
        new = {path for path in changes if path not in self.seed}
        if new & self._seed_folders:
            return min(new & folders_of(overlay(self.seed, changes)), default=None)
        return None

    @cached_property
    def _shadowing(self) -> _Shadowing | None:
        """None where all of the seed may change, since then nothing in it judges the program."""
        protected = [path for path in self.seed if not self._editable.match_file(path)]
        return _Shadowing(self.seed, protected) if protected else None

    @cached_property
    def _seed_folders(self) -> set[str]:
        return folders_of(self.seed)

    def _seed_text(self, path: str) -> str:
        """Empty for a file that can have no markers."""
        content = self.seed.get(path, File(b"")).content
        return syntax.decoded(content) if may_have_markers(content) else ""

    def _grafted(self, path: str, file: File) -> File:
        if not (seed := self._seed_text(path)):
            return file
        text = graft(syntax.decoded(file.content), seed)
        return File(syntax.encoded(text), file.executable)


def left_out_notice(paths: Collection[str]) -> str:
    return _notice("Files that the edit rules (workspace.editable) bar were left out", paths)


def past_limits_notice(paths: Collection[str]) -> str:
    return _notice("New files past limits.files or limits.file_mb were not kept", paths)


def as_polish(problem: Problem, parent: Changes, submission: Submission) -> Submission:
    """No constant lies in a new file, so one is a tool of the session's and is left out.

    Where the answer is the result, files of data may hold it, and those may change freely.
    """
    seed, edits = problem.seed, submission.changes
    paths = {*parent, *edits} if problem.manifest.objective.record else set()
    data = {path for path in paths if _is_data(path, edits.get(path))}
    new = {path: edits[path] for path in edits.keys() - seed.keys() - parent.keys() - data}
    changes = {path: file for path, file in edits.items() if path not in new}
    code = ({path: each[path] for path in each.keys() - data} for each in (parent, changes))
    breach = submission.breach or polish_violation(seed, *code)
    return submission._replace(
        changes=changes, breach=breach, left_out={**submission.left_out, **new}
    )


def _is_data(path: str, file: File | None) -> bool:
    return path.lower().endswith(_DATA) or bool(file and b"\0" in file.content)


def _notice(what: str, paths: Collection[str]) -> str:
    return f"{what}: {some(sorted(paths))}" if paths else ""


def _is_generated(folder: Path) -> bool:
    """Whether a new folder bears the mark of a build tool, or asks git to ignore all of it."""
    with suppress(TooLarge):
        if "*" in (read_regular(folder / ".gitignore", 4096) or File(b"")).text.split():
            return True
    return any(lexists(folder / mark) for mark in GENERATED_MARKS)


def _size(file: File | None) -> int:
    return len(file.content) if file else 0


def _over(key: str, reason: str) -> Verdict:
    return Verdict("invalid", reason=f"{reason} (limits.{key})", limit=f"limits.{key}")


def _broken(reason: str) -> Verdict:
    return Verdict("invalid", reason=reason)
