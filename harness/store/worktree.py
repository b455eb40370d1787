"""A detached git worktree that one session after another uses."""

from pathlib import Path

from harness.folder import Folder, remove
from harness.model import File, Files
from harness.store.git import git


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
        self._admin.mkdir(parents=True, exist_ok=True)
        (self._admin / "index.lock").unlink(missing_ok=True)
        for name, line in (
            ("HEAD", commit),
            ("commondir", "../.."),
            ("gitdir", self.root / ".git"),
        ):
            (self._admin / name).write_text(f"{line}\n")
        # Fills the index, so that `git diff` works for the agent. It looks at no file of the tree.
        git(self._admin, "--git-dir=.", "read-tree", commit)
        self._commit = commit


def remove_worktrees(git_dir: Path, prefix: str) -> None:
    """Those with the prefix only: the user may have added one for review."""
    for admin in git_dir.glob(f"worktrees/{prefix}*"):
        remove(admin)
