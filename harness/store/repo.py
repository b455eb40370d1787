"""The run's git repository. Objects are written directly, so git never runs on an agent's tree."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from git.objects.fun import tree_to_stream
from gitdb import IStream, LooseObjectDB

from harness.folder import remove
from harness.model import Changes, File, Files
from harness.store.git import git

_FOLDER, _FILE, _EXECUTABLE = 0o40000, 0o100644, 0o100755


@dataclass
class _Tree:
    sha: bytes = b""
    files: dict[str, tuple[bytes, int]] = field(default_factory=dict)
    folders: dict[str, "_Tree"] = field(default_factory=dict)


class Repo:
    def __init__(self, path: Path, seed: Files) -> None:
        self.path, self.git_dir = path, path / ".git"
        if not (self.git_dir / "info/exclude").exists():
            remove(path)
            path.mkdir(parents=True)
            git(
                path,
                "init",
                "--quiet",
                "--template=",
                "--initial-branch=seed",
                "--object-format=sha1",
            )
            (self.git_dir / "info").mkdir()
            (self.git_dir / "info/exclude").write_text(".harness/\n__pycache__/\n")
        self._objects = LooseObjectDB(str(self.git_dir / "objects"))
        self._seed = self._tree(_Tree(), seed)
        self._refs: dict[str, str] = {}

    def commit(self, changes: Changes, parents: Sequence[str], message: str, at: float) -> str:
        """The same arguments give the same commit, so the journal can rebuild the repository."""
        lines = [f"tree {self._tree(self._seed, changes).sha.hex()}"]
        lines += [f"parent {parent}" for parent in dict.fromkeys(parents)]
        lines += [
            f"{role} harness <harness@localhost> {int(at)} +0000"
            for role in ("author", "committer")
        ]
        text = "\n".join([*lines, "", message.strip(), ""])
        return self._store(b"commit", text.encode(errors="replace")).hex()

    def has(self, commit: str) -> bool:
        return bool(self._objects.has_object(bytes.fromhex(commit)))

    def forget(self, commit: str) -> None:
        (self.git_dir / "objects" / commit[:2] / commit[2:]).unlink(missing_ok=True)

    def point(self, ref: str, commit: str) -> None:
        """Only the driver writes refs, so this needs no lock file that a crash could leave."""
        if self._refs.get(ref) != commit:
            target, new = self.git_dir / "refs" / ref, self.git_dir / "new-ref"
            target.parent.mkdir(parents=True, exist_ok=True)
            new.write_text(f"{commit}\n")
            new.replace(target)
            self._refs[ref] = commit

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
                mode = _EXECUTABLE if file.executable else _FILE
                tree.files[name] = (self._store(b"blob", file.content), mode)
            else:
                tree.files.pop(name, None)
        for name, inner in below.items():
            folder = tree.folders[name] = self._tree(tree.folders.get(name, _Tree()), inner)
            if not folder.files and not folder.folders:
                del tree.folders[name]
        entries = [(sha, mode, name) for name, (sha, mode) in tree.files.items()]
        entries += [(folder.sha, _FOLDER, name) for name, folder in tree.folders.items()]
        entries.sort(key=lambda entry: (entry[2] + "/" * (entry[1] == _FOLDER)).encode())
        stream = BytesIO()
        tree_to_stream(entries, stream.write)
        tree.sha = self._store(b"tree", stream.getvalue())
        return tree

    def _store(self, kind: bytes, data: bytes) -> bytes:
        return bytes(self._objects.store(IStream(kind, len(data), BytesIO(data))).binsha)
