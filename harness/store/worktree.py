"""A detached git worktree that one session after another uses."""

import tempfile
import threading
from functools import lru_cache
from pathlib import Path

from harness.folder import Folder, remove
from harness.model import File, Files
from harness.store.git import git

_ONE_AT_A_TIME = threading.Lock()


class Worktree(Folder):
    def __init__(self, root: Path, git_dir: Path, name: str) -> None:
        super().__init__(root)
        self.git_dir = git_dir
        self._admin = git_dir / "worktrees" / name
        self._commit: str | None = None

    def check_out(self, files: Files, commit: str) -> None:
        self.reset({**files, ".git": File(f"gitdir: {self._admin}\n".encode())})
        if commit == self._commit:
            return
        if self._commit is None:
            self._admin.mkdir(parents=True, exist_ok=True)
            (self._admin / "commondir").write_text("../..\n")
            (self._admin / "gitdir").write_text(f"{self.root}/.git\n")
        with _ONE_AT_A_TIME:  # Or a generation's sessions would all make the same index.
            index = _index(self.git_dir, commit)
        for name, content in (("HEAD", f"{commit}\n".encode()), ("index", index)):
            (self._admin / name).unlink(missing_ok=True)  # Overwriting makes ext4 flush it.
            (self._admin / name).write_bytes(content)
        self._commit = commit


@lru_cache(maxsize=8)
def _index(git_dir: Path, commit: str) -> bytes:
    """So that `git diff` works for the agent. Git looks at no file of the tree."""
    with tempfile.TemporaryDirectory() as folder:
        git(git_dir, "--git-dir=.", "read-tree", commit, index=Path(folder, "index"))
        return Path(folder, "index").read_bytes()


def remove_worktrees(git_dir: Path, prefix: str) -> None:
    """Those with the prefix only: the user may have added one for review."""
    for admin in git_dir.glob(f"worktrees/{prefix}*"):
        remove(admin)
