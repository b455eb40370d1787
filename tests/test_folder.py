"""`Folder` against a plain walk of the disk, after any sequence of tamperings."""

import mmap
import os
import shutil
import stat
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import CalledProcessError
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import folder as module
from harness.files import folders_of, remove, write_once
from harness.folder import Folder
from harness.model import File
from harness.store.worktree import Commits, Worktree

MARK = 77  # A time that a tamperer leaves.


def rewrite(place, _):
    """With the same size and times."""
    before = place.stat()
    place.write_bytes(b"x" * before.st_size)
    os.utime(place, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_mapped(place, _):
    with open(place, "r+b") as file, mmap.mmap(file.fileno(), 1) as memory:
        memory[0] ^= 1


def write_through_link(place, outside):
    os.link(place, outside)
    outside.write_bytes(b"z")
    outside.unlink()


def swap_for_link(place, outside):
    place.rename(outside)
    place.symlink_to(outside)


def swap_for_copy(place, outside):
    place.rename(outside)
    shutil.copytree(outside, place, True) if outside.is_dir() else shutil.copy2(outside, place)


TAMPERINGS = {
    "write": lambda place, _: place.write_bytes(b"new"),
    "rewrite": rewrite,
    "write mapped": write_mapped,
    "write through a link": write_through_link,
    "keep a hard link": os.link,
    "swap for a link": swap_for_link,
    "swap for a copy": swap_for_copy,
    "remove": lambda place, _: remove(place),
    "make a folder": lambda place, _: (remove(place), place.mkdir(), (place / "a").touch()),
    "make a file": lambda place, _: (remove(place), place.write_bytes(b"1")),
    "make a pipe": lambda place, _: (remove(place), os.mkfifo(place)),
    "rename": lambda place, _: place.rename(place.with_name("b")),
    "make executable": lambda place, _: place.chmod(0o700),
    "make read-only": lambda place, _: place.chmod(0o555),
    "set times": lambda place, _: os.utime(place, (MARK, MARK)),
}

paths = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join)
files = st.builds(File, st.sampled_from([b"", b"1", b"2", b"33"]), st.booleans())
changes = st.dictionaries(paths, st.none() | files, max_size=3)
tamperings = st.lists(st.tuples(st.sampled_from(list(TAMPERINGS)), st.integers(0, 99)), max_size=4)
rounds = st.lists(st.tuples(changes, tamperings, st.booleans()), min_size=1, max_size=4)


def changed(program, edits):
    program = {path: file for path, file in (program | edits).items() if file}
    return {path: file for path, file in program.items() if path not in folders_of(program)}


def on_disk(root):
    places = [Path(top, name) for top, *names in os.walk(root) for name in sum(names, [])]
    return {str(place.relative_to(root)): place.lstat() for place in places}


def files_in(root):
    return {
        path: File((root / path).read_bytes(), bool(status.st_mode & stat.S_IXUSR))
        for path, status in on_disk(root).items()
        if stat.S_ISREG(status.st_mode)
    }


def tamper(root, how, choice):
    found = on_disk(root)
    folders = [path for path, status in found.items() if stat.S_ISDIR(status.st_mode)]
    targets = sorted({*found, "new", *(f"{path}/new" for path in folders)})
    place = root / targets[choice % len(targets)]
    if place.is_symlink() or place.is_fifo():
        place.unlink()
    # Not every tampering suits every path.
    with suppress(OSError, ValueError, CalledProcessError):
        TAMPERINGS[how](place, Path(tempfile.mkdtemp(dir=root.parent), "it"))


def assert_clean(root, program, links=()):
    found = on_disk(root)
    assert found.keys() == {*program, *links, *folders_of([*program, *links])}
    assert files_in(root) == program
    for path, status in found.items():
        assert MARK not in (status.st_mtime, status.st_atime)
        if path in program:
            mode = 0o755 if program[path].executable else 0o644
            assert (status.st_mode, status.st_nlink) == (stat.S_IFREG | mode, 1)
        elif path not in links:
            assert status.st_mode == stat.S_IFDIR | 0o755


@contextmanager
def clock(kind):
    """`settled`: every stamp counts as old. `stopped`: none does, and no ctime tells a change."""
    stamp, reset = module._stamp, Folder.reset

    def reset_long_ago(folder, *arguments):
        reset(folder, *arguments)
        folder._settled_before *= 2

    if kind == "settled":
        with patch.object(Folder, "reset", reset_long_ago):
            yield lambda: time.sleep(0.011)  # A tick of the coarsest kernel clock.
    else:
        with patch.object(module, "_stamp", lambda s: (s.st_ino, 1, stamp(s)[2])):
            yield lambda: None


@pytest.mark.parametrize(
    ("kind", "where"), [("settled", None), ("stopped", None), ("settled", "/dev/shm")]
)
@settings(max_examples=150)
@given(seed=st.dictionaries(paths, files, min_size=2, max_size=8), rounds=rounds)
def test_edits_are_exactly_the_changes_and_reset_undoes_them(kind, where, seed, rounds):
    with tempfile.TemporaryDirectory(dir=where) as name, clock(kind) as tick:
        folder = Folder(root := Path(name).resolve() / "work")
        for edits, deeds, is_sealed in rounds:
            folder.reset(program := changed(seed, edits))
            assert_clean(root, program)
            tick()
            for deed in deeds:
                tamper(root, *deed)
            if is_sealed:
                folder.seal()

            found = list(folder.edits(lambda _: True, 100))

            now = files_in(root)
            differing = [path for path in {*now, *program} if now.get(path) != program.get(path)]
            assert sorted(found) == [(path, now.get(path)) for path in sorted(differing)]
        outside = files_in(root.parent).keys() - {f"work/{path}" for path in now}
        folder.reset(program)
        assert_clean(root, program)
        assert outside <= files_in(root.parent).keys()


def test_untouched_files_are_neither_read_nor_written(tmp_path):
    program = {"a/kept": File(b"1"), "a/edited": File(b"1")}
    if not module._times_follow_writes(tmp_path):
        pytest.skip("on tmpfs, every file is read")
    with clock("settled"), patch.object(module, "read_regular") as read:
        (folder := Folder(tmp_path)).reset(program)
        before = (tmp_path / "a/kept").stat()

        folder.reset(program | {"a/edited": File(b"2")})

    assert not read.called
    assert (tmp_path / "a/kept").stat().st_ctime_ns == before.st_ctime_ns
    assert (tmp_path / "a/edited").read_bytes() == b"2"


def test_a_reset_that_failed_is_made_good_by_the_next(tmp_path):
    with clock("settled"):
        (folder := Folder(tmp_path)).reset({"a/b": File(b"1"), "c": File(b"1")})
        program = {"a": File(b"2"), "d/e": File(b"2")}
        with patch.object(module, "write_file", side_effect=OSError), pytest.raises(OSError):
            folder.reset(program)

        folder.reset(program)

    assert_clean(tmp_path, program)


def test_what_was_locked_is_opened_again(tmp_path):
    program = {"a/b/c": File(b"1"), "d": File(b"2")}
    with clock("settled"):
        (folder := Folder(tmp_path)).reset(program)
        (tmp_path / "a/b/c").write_bytes(b"33")
        (tmp_path / "new/inner").mkdir(parents=True)
        for path in ("new/inner", "new", "a/b", "a", ""):
            (tmp_path / path).chmod(0)
        folder.seal()

        assert list(folder.edits(lambda _: False, 100)) == [("a/b/c", File(b"33"))]
        folder.reset(program)

    assert_clean(tmp_path, program)


def test_shared_data_is_linked_afresh_and_never_written_or_read_back(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "row").write_bytes(b"shared")
    folder = Folder(root := tmp_path / "work")
    folder.links = {"in/data": data}
    with clock("settled"):
        folder.reset({"in/data/row": File(b"own")})
        os.utime(root / "in/data", (MARK, MARK), follow_symlinks=False)
        folder.reset({})
        assert_clean(root, {}, folder.links)

    (root / "in/data").unlink()
    (root / "in/data").write_bytes(b"own")
    assert not list(folder.edits(lambda _: True, 100))
    folder.reset({"in": File(b"in the way")})
    assert_clean(root, {"in": File(b"in the way")})
    assert files_in(data) == {"row": File(b"shared")}


def test_what_was_written_once_stays_for_those_who_use_it(tmp_path):
    write_once(tmp_path / "copy", {"a/b": File(b"1")})
    write_once(tmp_path / "copy", {"a/b": File(b"2")})

    assert files_in(tmp_path) == {"copy/a/b": File(b"1")}


def test_git_finds_a_worktree_clean_after_each_check_out(tmp_path, git):
    git(tmp_path, "init", "-q", repo := tmp_path / "repo")
    worktree = Worktree(tmp_path / "work", repo / ".git")
    seed = {name: File(name.encode()) for name in ("a/b", "a-b", "a0", "é", "12", "1234567890")}
    for edits in ({}, {"a/b": None, "a0": File(b"", True)}, {"0/y": File(b"1")}):
        program = changed(seed, edits)
        Folder(tmp_path / "source").reset(program)
        git(repo, "--work-tree", tmp_path / "source", "add", "-A")
        git(repo, "-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "-qm", "Next")

        commit = git(repo, "rev-parse", "HEAD").strip()
        worktree.check_out(program, Commits(commit, commit))

        assert git(worktree.root, "ls-files", "--stage") == git(repo, "ls-files", "--stage")
        assert git(worktree.root, "status", "--short") == ""
