"""All of our git, through GitPython: commands in a user's repository, and a run's own `Repo`."""

import os
import shutil
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from io import BytesIO
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace
from typing import Any

from psutil import boot_time

from harness.errors import Fault, UserError
from harness.files import remove
from harness.model import Changes, File, Files

ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
EMAIL = "<harness@localhost>"

FILE_MODE, EXECUTABLE_MODE, _FOLDER_MODE = 0o100644, 0o100755, 0o40000
LINK_MODE, SUBMODULE_MODE = 0o120000, 0o160000
_ENV = "/usr/bin/env"  # GitPython can add variables to our own, but it cannot take any away.
# No program of the user's runs, and looking does not rewrite the index.
_PASSIVE = ["--no-optional-locks", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"]
_EXCLUDED = ".harness/\n__pycache__/\n"
_MOST_LOOSE_REFS = 2000  # Each takes a block of the disk.
_importing = threading.Lock()


def git(
    folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> str:
    """Runs git in a repository of our own, unaffected by the user's configuration and variables."""
    status, output, said = _run_isolated(folder, arguments, stdin, env)
    if status:
        raise Fault(f"git {arguments[0]} failed: {said}")
    return output.decode(errors="replace")


def user_git(
    folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> str:
    """Runs git in the user's repository, with their configuration."""
    # GIT_DIR and its like, as in a hook, would lead to another repository.
    variables = [
        f"-u{name}"
        for name in os.environ
        if name.startswith("GIT_") and not name.startswith(("GIT_CONFIG_", "GIT_EXEC_PATH"))
    ]
    variables += [f"{name}={value}" for name, value in (env or {}).items()]
    status, output, said = _run(folder, arguments, stdin, variables, is_shielded=False)
    if status:
        raise UserError(folder, f"git says: {said.rstrip('.')}", "Put that right, and try again")
    return os.fsdecode(output)


def git_paths(folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
    """The paths that a command with -z lists in the user's repository."""
    return user_git(folder, *arguments, env=env).split("\0")[:-1]


def tree_modes(folder: Path, commit: str) -> dict[str, int]:
    """Of all that a commit of the user's holds below this folder, by path."""
    entries = git_paths(folder, "ls-tree", "-r", "-z", commit)
    return {entry.partition("\t")[2]: int(entry[:6], 8) for entry in entries}


def repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def current_branch(folder: Path) -> str:
    return user_git(folder, "branch", "--show-current").strip() or "HEAD"


def merge_file(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """None if they conflict, as binary files always do."""
    sides = {"ours": ours, "base": base, "theirs": theirs}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in sides.items():
            Path(folder, name).write_bytes(content)
        status, merged, _ = _run_isolated(Path(folder), ["merge-file", "--stdout", *sides])
    return None if status else merged


def index_of(git_dir: Path, commit: str, scratch: Path) -> bytes:
    """The index that a checkout of this commit would have. The repository's own stays as it is."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        index = Path(folder, "index")
        git(git_dir, "--git-dir=.", "read-tree", commit, env={"GIT_INDEX_FILE": str(index)})
        return index.read_bytes()


def _run_isolated(
    folder: Path, arguments: Sequence[str], stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> tuple[int, bytes, str]:
    kept = {"PATH": os.environ.get("PATH", os.defpath), **ISOLATED, **(env or {})}
    variables = ["-i", *(f"{name}={value}" for name, value in kept.items())]
    options = ["-c", "core.quotePath=false", "-c", "core.fsync=reference"]
    return _run(folder, [*options, *arguments], stdin, variables, is_shielded=True)


def _run(
    folder: Path, arguments: Sequence[str], stdin: bytes, variables: list[str], is_shielded: bool
) -> tuple[int, bytes, str]:
    """A shielded git gets no Ctrl-C from the terminal, so it cannot die in mid-write."""
    command = [_ENV, *variables, "git", "-C", str(folder.absolute()), *_PASSIVE, *arguments]
    runner = _gitpython().Git("/")  # Our own folder may have been moved or removed.
    process = runner.execute(command, istream=PIPE, as_process=True, start_new_session=is_shielded)
    output, said = process.communicate(stdin)
    if process.returncode and not shutil.which("git"):
        raise UserError("git", "it is not installed", "Install git")
    return process.returncode, output, said.decode(errors="replace").strip()


def _gitpython() -> Any:
    """Imported late, to spare 60 ms in the commands that only read the journal.

    Its import would try git twice, and fail if git is missing or a Ctrl-C ends it. These variables
    make it skip that trial.
    """
    with _importing:
        if "git" not in sys.modules:
            skip = {"GIT_PYTHON_GIT_EXECUTABLE": os.devnull, "GIT_PYTHON_REFRESH": "quiet"}
            before = {name: os.environ[name] for name in skip if name in os.environ}
            os.environ.update(skip)
            try:
                import_module("git")
            finally:
                for name in skip:
                    del os.environ[name]
                os.environ.update(before)
        return import_module("git")


@dataclass
class _Tree:
    sha: bytes = b""
    files: dict[str, tuple[bytes, int]] = field(default_factory=dict)
    folders: dict[str, "_Tree"] = field(default_factory=dict)


class Repo:
    """A run's repository. Commits are made from memory, so git never runs on an agent's tree.

    It uses the parts of GitPython and not `git.Repo`, which obeys the user's configuration and
    GIT_* variables. The names of refs leave out `refs/`.
    """

    def __init__(self, path: Path, seed: Callable[[], Files]) -> None:
        self.path, self.git_dir, self._seed_files = path, path / ".git", seed
        self._library, self._gitdb = _gitpython(), import_module("gitdb")
        self._objects = self._gitdb.LooseObjectDB(str(self.git_dir / "objects"))
        self._seed_tree: tuple[Files | None, _Tree] = None, _Tree()
        self._loose_refs: dict[str, str] = {}

    def commit(self, changes: Changes, parents: Sequence[str], message: str, at: float) -> str:
        """The same arguments give the same commit, so the journal can rebuild the repository."""
        # A run that has not scored yet may adopt another seed.
        if (seed := self._seed_files()) is not self._seed_tree[0]:
            self._seed_tree = seed, self._store_tree(_Tree(), seed)
        lines = [f"tree {self._store_tree(self._seed_tree[1], changes).sha.hex()}"]
        lines += [f"parent {parent}" for parent in dict.fromkeys(parents)]
        lines += [f"{role} harness {EMAIL} {int(at)} +0000" for role in ("author", "committer")]
        text = "\n".join([*lines, "", message.strip(), ""])
        return self._store(b"commit", text.encode(errors="replace")).hex()

    def forget(self, commit: str) -> None:
        remove(self._object_path(commit))

    def point(self, name: str, commit: str) -> None:
        if self._loose_refs.get(name) == commit:
            return
        # One process writes these refs, so a lock can only be one that a crash left.
        with suppress(FileNotFoundError):
            os.unlink(f"{self.git_dir}/refs/{name}.lock")
        place = SimpleNamespace(git_dir=str(self.git_dir), common_dir=str(self.git_dir))
        target = self._library.Commit(place, bytes.fromhex(commit))
        self._library.SymbolicReference(place, f"refs/{name}").set_reference(target)
        self._loose_refs[name] = commit
        if len(self._loose_refs) >= _MOST_LOOSE_REFS:
            self.pack_refs()

    def refs(self) -> dict[str, str]:
        listing = git(self.path, "for-each-ref", "--format=%(refname:lstrip=1) %(objectname)")
        return dict(line.split(" ") for line in listing.split("\n")[:-1])

    def pack_refs(self) -> None:
        with suppress(Fault):  # It only saves room, and a `git gc` of the user's may be at it.
            git(self.path, "pack-refs", "--all")
        self._loose_refs.clear()

    def check_out_seed(self) -> None:
        if not (self.git_dir / "index").exists():
            git(self.path, "read-tree", "--reset", "-u", "seed")

    def mend(self) -> None:
        """Afterwards it is a repository, and each ref of an attempt has all its objects."""
        last_file, stamp = self.git_dir / "info/exclude", self.git_dir / "written-in-boot"
        if not (last_file.exists() and last_file.stat().st_size):
            remove(self.path)
            self.path.mkdir(parents=True)
            options = ("--quiet", "--template=", "--initial-branch=seed", "--object-format=sha1")
            git(self.path, "init", *options)
            last_file.parent.mkdir()
            last_file.write_text(_EXCLUDED)
        for pattern in ("objects/obj*", "*.lock", "packed-refs.new", "refs/**/*.lock"):
            for left_by_a_crash in self.git_dir.glob(pattern):
                left_by_a_crash.unlink(missing_ok=True)
        self._loose_refs.clear()
        if not (stamp.exists() and stamp.read_text() == str(boot_time())):
            self._drop_what_is_cut_off()
            stamp.write_text(str(boot_time()))

    def _drop_what_is_cut_off(self) -> None:
        """Git's files are not synced to disk, as the journal is, so a power cut can damage them."""
        try:
            attempts = [name for name in self.refs() if name.startswith("attempts/")]
        except Fault:
            (self.git_dir / "packed-refs").unlink(missing_ok=True)
            attempts = []
        if damaged := [each for each in self.git_dir.glob("objects/??/*") if not _is_whole(each)]:
            # An attempt that has no ref is committed again.
            remove(self.git_dir / "refs/attempts")
            deletions = "".join(f"delete refs/{name}\n" for name in attempts)
            git(self.path, "update-ref", "--stdin", stdin=deletions.encode())
        for each in (*damaged, self.git_dir / "index"):
            each.unlink(missing_ok=True)

    def _store_tree(self, base: _Tree, changes: Changes) -> _Tree:
        """Only the folders that changed: GitPython's own way visits every file of the seed."""
        tree = _Tree(b"", dict(base.files), dict(base.folders))
        below: dict[str, dict[str, File | None]] = {}
        for path, file in changes.items():
            name, slash, rest = path.partition("/")
            if slash:
                below.setdefault(name, {})[rest] = file
            elif file:
                mode = EXECUTABLE_MODE if file.executable else FILE_MODE
                tree.files[name] = (self._store(b"blob", file.content), mode)
            else:
                tree.files.pop(name, None)
        for name, inner in below.items():
            folder = tree.folders[name] = self._store_tree(tree.folders.get(name, _Tree()), inner)
            if not folder.files and not folder.folders:
                del tree.folders[name]
        entries = [(sha, mode, name) for name, (sha, mode) in tree.files.items()]
        entries += [(folder.sha, _FOLDER_MODE, name) for name, folder in tree.folders.items()]
        entries.sort(key=lambda entry: (entry[2] + "/" * (entry[1] == _FOLDER_MODE)).encode())
        listing = BytesIO()
        for entry in entries:
            with suppress(ValueError):  # No commit may hold a name such as `.GIT`.
                self._library.objects.fun.tree_to_stream([entry], listing.write)
        tree.sha = self._store(b"tree", listing.getvalue())
        return tree

    def _store(self, kind: bytes, data: bytes) -> bytes:
        # Most of a candidate's files are there already, and storing compresses before it looks.
        header = self._gitdb.fun.loose_object_header(kind, len(data))
        sha: bytes = self._gitdb.util.make_sha(header + data).digest()
        if not os.path.exists(self._object_path(sha.hex())):
            self._objects.store(self._gitdb.IStream(kind, len(data), BytesIO(data)))
        return sha

    def _object_path(self, name: str) -> str:
        return f"{self.git_dir}/objects/{self._objects.object_path(name)}"


def _is_whole(loose_object: Path) -> bool:
    try:
        return bool(zlib.decompress(loose_object.read_bytes()))
    except zlib.error:
        return False
