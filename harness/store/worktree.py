"""The folder in which one session after another works, each with a new git repository."""

import glob
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.errors import Fault, some
from harness.files import empty, read_tree, write_files
from harness.folder import NO_OUTPUTS, Folder, Outputs
from harness.git import index_of
from harness.model import File, Files

_CONFIG = """\
[core]
    repositoryformatversion = 0
    bare = false
[user]
    name = agent
    email = agent@localhost
[gc]
    auto = 0
"""
# Commits hold the files byte for byte, so a seed's .gitattributes must not convert them.
_ATTRIBUTES = "* -text -ident -filter -working-tree-encoding\n"
_BRANCH_LOGS, _REFLOG_BYTES = "logs/refs/heads/", 1 << 20


class Commits(NamedTuple):
    """What a session's git begins with."""

    seed: str
    parent: str


class Worktree(Folder):
    """A session may do as it likes in `git_dir`, so we never run git there.

    It borrows the objects of `source`, read-only, and none of the refs: those would lead to other
    attempts, cheats among them.
    """

    def __init__(self, root: Path, source: Path) -> None:
        super().__init__(root)
        self.source, self.git_dir = source, self.root.with_name("git")
        self._index = "", b""  # Of the last commit, since the next session often has the same.

    @property
    def borrowed(self) -> Path:
        return (self.source / "objects").resolve()

    def check_out(self, files: Files, commits: Commits, outputs: Outputs = NO_OUTPUTS) -> None:
        """`files` are the parent's. Git is not trusted to write them where an agent has been."""
        self.reset({**files, ".git": File(os.fsencode(f"gitdir: {self.git_dir}\n"))}, outputs)
        empty(self.git_dir)
        with suppress(Fault):  # A session can do without git.
            write_files(self.git_dir, self._git_files(commits))

    def left_in_git_notice(self) -> str:
        """Names the stash, and the branches on which the session made commits and did not stay."""
        # From the top, since the session could make `logs` a link to any folder.
        logs = read_tree(self.git_dir, _REFLOG_BYTES, lambda path: not path.startswith("logs/"))
        head = _last_commit(logs.get("logs/HEAD", File(b"")))
        places = ["the stash"] * ("logs/refs/stash" in logs) + [
            f"the branch {path.removeprefix(_BRANCH_LOGS)}"
            for path, log in logs.items()
            if path.startswith(_BRANCH_LOGS)
            and b"\tcommit" in log.content
            and _last_commit(log) != head
        ]
        return f"Only the working files were kept, not {some(places)}" if places else ""

    def _git_files(self, commits: Commits) -> Files:
        if self._index[0] != commits.parent:
            self._index = commits.parent, index_of(self.source, commits.parent, self.root.parent)
        excluded = [".harness/", "__pycache__/", *(f"/{glob.escape(each)}" for each in self.links)]
        texts = {
            "HEAD": "ref: refs/heads/work\n",
            "refs/heads/work": f"{commits.parent}\n",
            "refs/heads/seed": f"{commits.seed}\n",
            "objects/info/alternates": f"{self.borrowed}\n",
            "config": _CONFIG,
            "info/attributes": _ATTRIBUTES,
            "info/exclude": "".join(f"{each}\n" for each in excluded),
        }
        files = {path: File(os.fsencode(text)) for path, text in texts.items()}
        return files | {"index": File(self._index[1])}


def _last_commit(reflog: File) -> list[bytes]:
    """Each line begins with the old commit and the new."""
    return reflog.content.rstrip().rpartition(b"\n")[2].split()[1:2]
