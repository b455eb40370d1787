"""Which of an agent's edits become part of its program, and which break the rules."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from harness.folder import Folder, TooLarge
from harness.model import Changes, File, Verdict
from harness.problem.contents import Problem

_CACHES = """__pycache__/ *.pyc .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .venv/
    node_modules/ *.egg-info/ .git .harness"""
# One attempt must not instruct the next.
_CLI_CONFIGURATION = """.claude .claude.json .mcp.json .aider* .env .env.* .opencode opencode.json*
    .codex .gemini .agents .cursor .cursorrules agents.md agents.override.md claude.md
    claude.local.md gemini.md"""
_LEFT_OUT = GitIgnoreSpec.from_lines(f"{_CACHES} {_CLI_CONFIGURATION}".split())


class EditRules:
    def __init__(self, problem: Problem) -> None:
        self.seed, self.limits = problem.seed, problem.manifest.limits
        self._editable = GitIgnoreSpec.from_lines(problem.manifest.workspace.editable)
        ignore_file = self.seed.get(".gitignore", File(b""))
        self._ignored = GitIgnoreSpec.from_lines(ignore_file.text.splitlines())

    def is_editable(self, path: str) -> bool:
        return self._editable.match_file(path) and not _LEFT_OUT.match_file(path.lower())

    def takes_new(self, path: str) -> bool:
        """Whether a new file, or what is in a new folder (ending in /), is more than scratch."""
        if not path.isprintable() or _LEFT_OUT.match_file(path.lower()):
            return False
        return not self._ignored.match_file(path) and (path.endswith("/") or self.is_editable(path))

    def read(self, folder: Folder, parent: Changes) -> tuple[Changes, Verdict | None]:
        """The program in a folder that was set to the parent, and the rule that it breaks."""
        limits = self.limits
        edits = folder.edits(self.takes_new, limits.file_mb * 2**20)
        try:
            found = list(islice(edits, limits.files + 1))
        except TooLarge as error:
            path = Path(error.args[0]).relative_to(folder.root)
            return parent, _over("file_mb", f"{path} is larger than {limits.file_mb:g} MB")
        if len(found) > limits.files:
            return parent, _over("files", f"more than {limits.files} files were changed")
        changes = self.apply(parent, found)
        return changes, self.violation(changes)

    def apply(self, parent: Changes, edits: Iterable[tuple[str, File | None]]) -> Changes:
        changes = dict(parent)
        for path, file in edits:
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
                return Verdict(
                    "invalid", reason=f"{path} was {deed}, but workspace.editable protects it"
                )
        return None


def _same(one: File | None, other: File | None) -> bool:
    """Changed line ends are no edit."""
    if one is None or other is None or one == other:
        return one == other
    if one.executable != other.executable or b"\0" in one.content:
        return False
    return one.content.replace(b"\r\n", b"\n") == other.content.replace(b"\r\n", b"\n")


def _over(key: str, reason: str) -> Verdict:
    return Verdict("invalid", reason=f"{reason} (limits.{key})", limit=f"limits.{key}")
