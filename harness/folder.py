"""A folder that untrusted code writes to: setting its files, and reading them back safely."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.model import File, Files

# Timestamps are coarse: a file this fresh could change again without its status showing it.
_SETTLED_NS = 50_000_000
_MAX_DEPTH = 64


class TooLarge(Exception):
    """A file is past the size that its reader allows."""


def read_regular(path: Path | str, max_bytes: float) -> File | None:
    """None unless it is a regular file: a link could lead anywhere, and a FIFO would hang."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        status = os.fstat(descriptor)
        # A live agent could swap a folder on the way for a link.
        is_there = os.readlink(f"/proc/self/fd/{descriptor}") == str(path)
        if not (is_there and stat.S_ISREG(status.st_mode)):
            return None
        if status.st_size > max_bytes:
            raise TooLarge(path)
        return File(os.read(descriptor, status.st_size), bool(status.st_mode & stat.S_IXUSR))
    finally:
        os.close(descriptor)


def write_files(root: Path, files: Files) -> None:
    for folder in sorted({"", *folders_of(files)}) if files else ():
        os.makedirs(f"{root}/{folder}", exist_ok=True)
    for path, file in files.items():
        with open(f"{root}/{path}", "wb") as target:
            target.write(file.content)
            os.fchmod(target.fileno(), 0o755 if file.executable else 0o644)


def remove(path: Path | str) -> None:
    """Removes whatever is there, whatever its permissions and depth, and follows no link."""
    if os.path.islink(path) or not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        import subprocess

        subprocess.run(["sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', path], check=True)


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
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def link(root: Path, links: Mapping[str, Path]) -> None:
    for path, target in links.items():
        with suppress(FileExistsError, NotADirectoryError):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).symlink_to(target)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_mode, status.st_nlink


def _is_real(path: str) -> bool:
    return os.path.realpath(path) == os.path.abspath(path)


class Folder:
    """Remembers what it verified, so that a file that nobody touched costs one `stat`."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.files: Files = {}
        self._layout: tuple[Files, set[str]] = {}, set()
        self.links: Mapping[str, Path] = {}  # To shared data, which no file may replace.
        self._verified: dict[str, tuple[tuple[int, int], File]] = {}
        self._pristine: dict[str, tuple[int, int, File | None]] = {}  # As `reset` left them.
        self._stamps: dict[str, tuple[int, ...]] = {}
        root.mkdir(parents=True, exist_ok=True)

    def reset(self, files: Files) -> None:
        """Leaves exactly these files. Modes and times go too: they could carry a message."""
        self.files = files
        missing, wanted = dict(files), self._known_folders()

        def restore(folder: str) -> bool:
            if is_wanted := not folder or folder in wanted:
                os.chmod(f"{self.root}/{folder}", 0o755)
                os.utime(f"{self.root}/{folder}")
            return is_wanted

        restore("")
        for path, entry in self._entries(restore, missing):
            stamp = _stamp(entry.stat(follow_symlinks=False))
            if (
                path in files
                and self._stamps.setdefault(path, stamp) == stamp
                and self._is_intact(path, entry)
            ):
                del missing[path]
                if self._verified.get(path) == (stamp[:2], files[path]):
                    self._pristine[path] = (stamp[0], stamp[1], files[path])
            else:
                self._stamps.pop(path, None)
                remove(entry.path)
        shadowed = tuple(f"{path}/" for path in self.links)
        missing = {
            path: file for path, file in missing.items() if not f"{path}/".startswith(shadowed)
        }
        write_files(self.root, missing)
        self._stamps |= {path: _stamp(os.lstat(f"{self.root}/{path}")) for path in missing}
        link(self.root, self.links)

    def edits(
        self, wanted: Callable[[str], bool], max_bytes: float
    ) -> Iterator[tuple[str, File | None]]:
        """What changed since `reset`, among known paths and wanted ones (a folder's ends in /)."""
        gone, known = dict(self.files), self._known_folders()

        def enter(folder: str) -> bool:
            return folder in known or (folder.count("/") < _MAX_DEPTH and wanted(f"{folder}/"))

        for path, entry in self._entries(enter, gone):
            if self._is_intact(path, entry):
                del gone[path]
            elif (path in gone or wanted(path)) and (file := read_regular(entry.path, max_bytes)):
                gone.pop(path, None)
                yield path, file
        for path in sorted(gone):
            yield path, None

    def _known_folders(self) -> set[str]:
        if self.files.keys() != self._layout[0].keys():
            self._layout = self.files, folders_of(self.files)
        return self._layout[1]

    def _entries(
        self, enter: Callable[[str], bool], unseen: dict[str, File]
    ) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """All but the pristine files, which are only taken out of `unseen`."""
        folders, pristine = [""], self._pristine
        while folders:
            prefix = folders.pop()
            place = f"{self.root}/{prefix}"
            if not os.access(place, os.R_OK | os.X_OK) and _is_real(place):
                os.chmod(place, 0o700)
            for entry in list(os.scandir(place)):
                path = prefix + entry.name
                if record := pristine.get(path):
                    status = entry.stat(follow_symlinks=False)
                    if record == (status.st_ino, status.st_ctime_ns, unseen.get(path)):
                        del unseen[path]
                        continue
                if entry.is_dir(follow_symlinks=False) and enter(path):
                    folders.append(f"{path}/")
                else:
                    yield path, entry

    def _is_intact(self, path: str, entry: os.DirEntry[str]) -> bool:
        file = self.files.get(path)
        if file is None:
            return False
        status = entry.stat(follow_symlinks=False)
        record = ((status.st_ino, status.st_ctime_ns), file)
        if self._verified.get(path) == record:
            return True
        if status.st_size != len(file.content) or ~status.st_mode & (stat.S_IRUSR | stat.S_IWUSR):
            return False
        if read_regular(entry.path, status.st_size) != file:
            return False
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            self._verified[path] = record
        return True
