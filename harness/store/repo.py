"""The run's git repository. Objects are written directly, so git never runs on an agent's tree."""

import glob
import os
import secrets
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.files import remove, replace_file
from harness.model import Changes, File, Files
from harness.store.git import git
from harness.store.lease import boot_id
from harness.store.objects import FOLDER_MODE, mode_of, sha1, with_header
from harness.store.refs import Refs

_EXCLUDED = ".harness/\n__pycache__/\n"


@dataclass
class _Tree:
    sha: bytes = b""
    files: dict[str, tuple[bytes, int]] = field(default_factory=dict)
    folders: dict[str, "_Tree"] = field(default_factory=dict)


class Repo:
    def __init__(self, path: Path, seed: Callable[[], Files]) -> None:
        self.path, self.git_dir = path, path / ".git"
        self.refs = Refs(self.git_dir)
        self._objects, self._seed_files = f"{self.git_dir}/objects", seed
        self._draft = f"{self._objects}/obj-{secrets.token_hex(4)}"
        self._seed_tree: tuple[Files | None, _Tree] = None, _Tree()

    def mend(self) -> None:
        """Afterwards it is a repository, and each ref of an attempt has all its objects."""
        last_file, stamp = self.git_dir / "info/exclude", self.git_dir / "written-in-boot"
        if not (last_file.exists() and last_file.stat().st_size):
            remove(self.path)
            self.path.mkdir(parents=True)
            options = ("--quiet", "--template=", "--initial-branch=seed", "--object-format=sha1")
            git(self.path, "init", *options)
            last_file.parent.mkdir()
            self.exclude(())
        for half_written in Path(self._objects).glob("obj*"):
            half_written.unlink()
        # Objects are not synced to disk, as the journal is, so a power cut can leave some cut off.
        if stamp.exists() and stamp.read_text() == boot_id():
            return
        if damaged := [each for each in Path(self._objects).glob("??/*") if not _is_whole(each)]:
            self.refs.forget_attempts()
        for each in damaged:
            each.unlink()
        (self.git_dir / "index").unlink(missing_ok=True)
        stamp.write_text(boot_id())

    def exclude(self, paths: Iterable[str]) -> None:
        """Keeps these, and the harness's own files, out of an agent's `git status`."""
        patterns = "".join(f"/{glob.escape(path)}\n" for path in paths)
        (self.git_dir / "info/exclude").write_text(_EXCLUDED + patterns)

    def _seed(self) -> _Tree:
        """Written when first needed. A run that has not scored yet may adopt another seed."""
        if (files := self._seed_files()) is not self._seed_tree[0]:
            self._seed_tree = files, self._tree(_Tree(), files)
        return self._seed_tree[1]

    def commit(self, changes: Changes, parents: Sequence[str], message: str, at: float) -> str:
        """The same arguments give the same commit, so the journal can rebuild the repository."""
        lines = [f"tree {self._tree(self._seed(), changes).sha.hex()}"]
        lines += [f"parent {parent}" for parent in dict.fromkeys(parents)]
        lines += [
            f"{role} harness <harness@localhost> {int(at)} +0000"
            for role in ("author", "committer")
        ]
        text = "\n".join([*lines, "", message.strip(), ""])
        return self._store(b"commit", text.encode(errors="replace")).hex()

    def forget(self, commit: str) -> None:
        Path(self._objects, commit[:2], commit[2:]).unlink(missing_ok=True)

    def check_out_seed(self) -> None:
        if not (self.git_dir / "index").exists():
            (self.git_dir / "index.lock").unlink(missing_ok=True)
            git(self.path, "read-tree", "--reset", "-u", "seed")

    def _tree(self, base: _Tree, changes: Changes) -> _Tree:
        """Writes only the folders that changed."""
        tree = _Tree(b"", dict(base.files), dict(base.folders))
        below: dict[str, dict[str, File | None]] = {}
        for path, file in changes.items():
            name, slash, rest = path.partition("/")
            if slash:
                below.setdefault(name, {})[rest] = file
            elif file:
                tree.files[name] = (self._store(b"blob", file.content), mode_of(file))
            else:
                tree.files.pop(name, None)
        for name, inner in below.items():
            folder = tree.folders[name] = self._tree(tree.folders.get(name, _Tree()), inner)
            if not folder.files and not folder.folders:
                del tree.folders[name]
        entries = [(sha, mode, name) for name, (sha, mode) in tree.files.items()]
        entries += [(folder.sha, FOLDER_MODE, name) for name, folder in tree.folders.items()]
        entries.sort(key=lambda entry: (entry[2] + "/" * (entry[1] == FOLDER_MODE)).encode())
        listing = b"".join(b"%o %b\0%b" % (mode, name.encode(), sha) for sha, mode, name in entries)
        tree.sha = self._store(b"tree", listing)
        return tree

    def _store(self, kind: bytes, data: bytes) -> bytes:
        whole = with_header(kind, data)
        name = sha1(whole).hex()
        if not os.path.exists(target := f"{self._objects}/{name[:2]}/{name[2:]}"):
            replace_file(target, zlib.compress(whole, 1), draft=self._draft)
        return bytes.fromhex(name)


def _is_whole(loose_object: Path) -> bool:
    try:
        return bool(zlib.decompress(loose_object.read_bytes()))
    except zlib.error:
        return False
