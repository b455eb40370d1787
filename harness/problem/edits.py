"""Which of an agent's edits become part of its program, and which break the rules."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from harness.errors import UserError, suggestion
from harness.files import TooLarge, folders_of
from harness.folder import Folder
from harness.model import Changes, File, Verdict, overlay
from harness.problem.contents import Problem
from harness.problem.regions import RegionError, Span, editable_spans, graft, marked_spans

_CACHES = """__pycache__/ *.pyc .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .venv/
    node_modules/ *.egg-info/ .git .harness"""
# One attempt must not instruct the next.
_CLI_CONFIGURATION = """.claude .claude.json .mcp.json .aider* .env .env.* .opencode opencode.json*
    .codex .gemini .agents .cursor .cursorrules agents.md agents.override.md claude.md
    claude.local.md gemini.md"""
_LEFT_OUT = GitIgnoreSpec.from_lines(f"{_CACHES} {_CLI_CONFIGURATION}".split())
_MAX_PATH_BYTES = 1024


class Reading(NamedTuple):
    changes: Changes
    breach: Verdict | None = None  # The rule that they break.
    not_editable: Sequence[str] = ()  # New files that were left out for that.


class EditRules:
    def __init__(self, problem: Problem) -> None:
        self.seed, self.limits = problem.seed, problem.manifest.limits
        self._editable = GitIgnoreSpec.from_lines(problem.manifest.workspace.editable)
        ignore_file = self.seed.get(".gitignore", File(b""))
        self._ignored = GitIgnoreSpec.from_lines(ignore_file.text.splitlines())

    def is_editable(self, path: str) -> bool:
        return self._editable.match_file(path) and not _LEFT_OUT.match_file(path.lower())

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
        """Whether a new file, or what is in a new folder (ending in /), is more than scratch."""
        return self._could_be_code(path) and (path.endswith("/") or self.is_editable(path))

    def _could_be_code(self, path: str) -> bool:
        is_storable = path.isprintable() and len(path.encode()) <= _MAX_PATH_BYTES
        is_left_out = _LEFT_OUT.match_file(path.lower()) or self._ignored.match_file(path)
        return is_storable and not is_left_out

    def read(self, folder: Folder, parent: Changes) -> Reading:
        """The program in a folder that was set to the parent."""
        limits = self.limits
        found: list[tuple[str, File | None]] = []
        not_editable: list[str] = []
        size = 0

        def takes_new(path: str) -> bool:
            if not (is_taken := self.takes_new(path)) and self._could_be_code(path):
                not_editable.append(path)
            return is_taken

        def over(key: str, reason: str) -> Reading:
            limit = f"limits.{key}"
            return Reading(parent, Verdict("invalid", reason=f"{reason} ({limit})", limit=limit))

        try:
            for edit in folder.edits(takes_new, limits.file_mb * 2**20):
                found.append(edit)
                if len(found) > limits.files:
                    return over("files", f"more than {limits.files} files were changed")
                if (size := size + len((edit[1] or File(b"")).content)) > limits.disk_mb << 20:
                    return over("disk_mb", f"more than {limits.disk_mb} MB were changed")
        except TooLarge as error:
            path = Path(error.args[0]).relative_to(folder.root)
            return over("file_mb", f"{path} is larger than {limits.file_mb:g} MB")
        changes = self.apply(parent, found)
        if clash := self._clash(changes):
            reason = f"{clash} must stay a folder: it holds a protected file"
            return Reading(parent, _broken(reason))
        return Reading(changes, self.violation(changes), not_editable)

    def apply(self, parent: Changes, edits: Iterable[tuple[str, File | None]]) -> Changes:
        changes = dict(parent)
        for path, file in edits:
            with suppress(RegionError):  # `violation` reports it.
                file = file and self._grafted(path, file)
            before = changes.get(path, self.seed.get(path))
            if not _LEFT_OUT.match_file(path.lower()) and not _same(file, before):
                changes[path] = file
        return {
            path: file
            for path, file in sorted(changes.items())
            if not _same(file, self.seed.get(path))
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
        return None

    def _clash(self, changes: Changes) -> str | None:
        """A new file that took the place of a folder, from which not everything can be removed."""
        new = {path for path in changes if path not in self.seed}
        if new & self._seed_folders:
            return min(new & folders_of(overlay(self.seed, changes)), default=None)
        return None

    @cached_property
    def _seed_folders(self) -> set[str]:
        return folders_of(self.seed)

    def _seed_text(self, path: str) -> str:
        """Empty for a file that can have no markers."""
        content = self.seed.get(path, File(b"")).content
        return (
            _lossless(content)
            if b"evolve-block-" in content.lower() and b"\0" not in content
            else ""
        )

    def _grafted(self, path: str, file: File) -> File:
        if not (seed := self._seed_text(path)):
            return file
        text = graft(_lossless(file.content), seed)
        return File(text.encode(errors="surrogateescape"), file.executable)


def _lossless(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _same(one: File | None, other: File | None) -> bool:
    """Changed line ends are no edit."""
    if one is None or other is None or one == other:
        return one == other
    if one.executable != other.executable or b"\0" in one.content:
        return False
    return one.content.replace(b"\r\n", b"\n") == other.content.replace(b"\r\n", b"\n")


def _broken(reason: str) -> Verdict:
    return Verdict("invalid", reason=reason)
