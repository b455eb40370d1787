"""Reading, writing and removing files in places that untrusted code may have touched."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from harness.model import File, Files

_CREDENTIAL = re.compile(
    rb"""(?:(?:_auth|_authToken|_password|npmAuthToken|npmAuthIdent)"?\s*[=: ]|<password>)"""
    rb"""[\s"'=]*[^\s"'=$<]|://[^/\s$]+:[^/\s$]+@"""
)
_TREE_DEPTH, _TREE_FILES = 8, 1000


class TooLarge(Exception):
    """A file is past the size that its reader allows."""


class Copy(NamedTuple):
    """Takes a link's place where a tool must find the thing itself."""

    source: Path


# A link's target, or what stands in for the link: a function gives a file for the place it is in.
Target = Path | Copy | Callable[[Path], File]
Links = Mapping[str, Target]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "harness"


def holds_credential(settings: bytes) -> bool:
    """For a settings file of npm, Yarn or Maven. The name of a variable is no credential."""
    return bool(_CREDENTIAL.search(settings))


def user_text(path: Path) -> str:
    """A file of the user's, which may be a link. Empty if there is none."""
    with suppress(OSError, ValueError):
        return path.read_text("utf-8-sig", errors="replace")
    return ""


def read_regular(path: Path | str, max_bytes: float) -> File | None:
    """None unless it is a regular file: a link could lead anywhere, and a FIFO would hang."""
    try:
        descriptor = _open_past_no_link(str(path))
    except OSError:
        return None
    try:
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            return None
        if status.st_size > max_bytes:
            raise TooLarge(path)
        return File(os.read(descriptor, status.st_size), bool(status.st_mode & stat.S_IXUSR))
    finally:
        os.close(descriptor)


def _open_past_no_link(path: str) -> int:
    """Folder by folder, since a live agent could swap one on the way for a link."""
    root, *folders, name = path.split("/") if "/" in path else (path, "")
    if root or ".." in folders:
        raise FileNotFoundError(path)
    # With O_PATH, a folder that may be entered but not listed can be opened too.
    as_folder = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", as_folder)
    try:
        for each in folders:
            folder, above = os.open(each, as_folder, dir_fd=folder), folder
            os.close(above)
        return os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder)
    finally:
        os.close(folder)


def read_tree(root: Path, max_bytes: int, skips: Callable[[str], bool]) -> dict[str, File]:
    """The regular files under a real path: the smallest, if not all of them fit."""
    sizes: list[tuple[int, str]] = []
    for folder, folders, names in os.walk(root):
        prefix = f"{folder}/"[len(str(root)) + 1 :]
        is_deep = prefix.count("/") >= _TREE_DEPTH
        folders[:] = [each for each in folders if not (is_deep or skips(f"{prefix}{each}/"))]
        for path in filterfalse(skips, [prefix + each for each in names]):
            with suppress(OSError):
                sizes.append((os.lstat(root / path).st_size, path))
    files = {}
    for _, path in sorted(sizes)[:_TREE_FILES]:
        with suppress(TooLarge):
            if file := read_regular(root / path, max_bytes):
                files[path], max_bytes = file, max_bytes - len(file.content)
    return dict(sorted(files.items()))


def write_files(root: Path, files: Files) -> None:
    for folder in sorted({"", *folders_of(files)}) if files else ():
        os.makedirs(f"{root}/{folder}", exist_ok=True)
    for path, file in files.items():
        write_file(f"{root}/{path}", file)


def write_file(place: str, file: File) -> None:
    with open(place, "wb") as target:
        target.write(file.content)
        os.fchmod(target.fileno(), 0o755 if file.executable else 0o644)


def replace_file(target: Path, content: bytes) -> None:
    """In one step, so that neither a reader nor a crash meets half of it."""
    (draft := Path(f"{target}.new")).write_bytes(content)
    draft.replace(target)


def write_once(root: Path, files: Files, links: Links | None = None) -> None:
    """Whole or not at all, since the workers of one machine may each ask for it."""
    if root.exists():
        return
    draft = Path(tempfile.mkdtemp(dir=root.parent))
    write_files(draft, files)
    link(draft, links or {})
    try:
        draft.rename(root)
    except OSError:
        remove(draft)
        if not root.exists():
            raise


def remove(path: Path | str) -> None:
    """Removes whatever is there, whatever its permissions and depth, and follows no link."""
    if os.path.islink(path) or not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        import subprocess  # Late, since every sandboxed process loads this module.

        # On macOS, a flag can keep a file even from its owner.
        script = 'chflags -R 0 "$0" 2>/dev/null; chmod -R u+rwx "$0"; rm -rf "$0"'
        subprocess.run(["sh", "-c", script, path], check=True)


def empty(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    for name in os.listdir(folder):
        remove(folder / name)
    os.utime(folder)


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder on the way to these relative paths."""
    folders: set[str] = set()
    for path in paths:
        while (path := parent_of(path)) and path not in folders:
            folders.add(path)
    return folders


def link(root: Path, links: Links) -> None:
    for path, target in links.items():
        with suppress(FileExistsError, NotADirectoryError):
            (place := root / path).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(target, Path):
                place.symlink_to(target)
            elif os.path.lexists(place):
                continue
            elif not isinstance(target, Copy):
                write_file(str(place), target(place))
            elif target.source.is_dir():
                shutil.copytree(target.source, place, symlinks=True)
            else:
                shutil.copy2(target.source, place)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]
