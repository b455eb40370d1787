"""What the user has done to their code since a run began, and an attempt rebased over that.

One merge with the latest commit would not do: it cannot tell a change that the user never took
from one that they took and reverted. So each commit is merged into the attempt in turn.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.errors import UserError
from harness.files import folders_of
from harness.git import (
    EXECUTABLE_MODE,
    SUBMODULE_MODE,
    current_branch,
    git_paths,
    merge_file,
    repository_of,
    tree_modes,
    user_git,
)
from harness.manifest import Checkout
from harness.model import SEED, Changes, File, Files, differing, overlay, same
from harness.problem.contents import Problem, is_bundled, seed_folder
from harness.search.state import Attempt
from harness.store.runs import StoredRun, open_run

# Begins a line of each exported commit's message, and so outlives a rebase, a squash or an amend.
CREDIT = re.compile(r"^[ *]*Attempt (\d+) of ([\w.-]+): ", re.MULTILINE)


class Merged(NamedTuple):
    files: Changes  # A file in conflict is ours.
    conflicts: list[str]


def merge(base: Changes, ours: Changes, theirs: Changes) -> Merged:
    """Ours, with what theirs changed. All three have the same paths; None is a missing file."""
    files, conflicts = dict(ours), []
    for path, mine in ours.items():
        before, other = base[path], theirs[path]
        if same(before, other) or same(mine, other):
            continue
        if same(before, mine) and not (mine and other):
            files[path] = other
        elif before and mine and other and (content := _content(before, mine, other)) is not None:
            chosen = mine if before.executable == other.executable else other
            files[path] = File(content, chosen.executable)
        else:
            conflicts.append(path)
    present = {path for path, file in files.items() if file}
    conflicts += folders_of(present) & present  # One side has a file where the other has a folder.
    return Merged(files, sorted(conflicts))


@lru_cache(maxsize=256)
def _content(base: File, ours: File, theirs: File) -> bytes | None:
    sides = (ours, base, theirs)
    is_mixed = len({b"\r\n" in each.content for each in sides}) > 1
    mine, before, other = (each.plain if is_mixed else each.content for each in sides)
    merged: bytes | None
    if before in (mine, other) or mine == other:
        merged = other if before == mine else mine
    elif (merged := merge_file(mine, before, other)) is None:
        return None
    has_crlf = is_mixed and ours.plain != ours.content and b"\0" not in merged
    return merged.replace(b"\n", b"\r\n") if has_crlf else merged


@dataclass(frozen=True, eq=False)
class Revision:
    commit: str | None  # None for files that are in no commit of today's history.
    files: Changes  # At the paths that the run has touched.
    uncommitted: frozenset[str]  # The paths at which these are not the commit's.
    credited: int | None = None  # The attempt that its messages say it brings in.


class Rebased(NamedTuple):
    onto: Revision  # The last that it merges with.
    files: Changes
    conflicts: list[str]  # With today's files.
    overruled: list[str]  # Where the user has reverted or rewritten changes of the attempt.
    taken: int | None  # The last of the attempts that it replaces which the user took.


@dataclass(frozen=True)
class Moved:
    branch: str
    commits: int
    paths: list[str]


class Upstream:
    def __init__(self, run: StoredRun, folder: Path | None = None) -> None:
        """`folder` is where the user's code is now, if not where the run found it."""
        self.run, self.folder = run, folder or folder_of(run)
        self.top = users_repository(self.folder)
        self.runs = _ancestry(run)
        self.checkout, self.seed = run.state.settings.checkout, run.seed
        self._unknown: tuple[str, ...] = ()  # Paths at which `seed` may be older than the commit.
        self._brings = cache(self._compare)  # Every branch asks about the same attempts.
        self._find_beginning()

    def _find_beginning(self) -> None:
        """The user's own files, and their commit, that the run's programs were derived from."""
        for run, earlier in zip(self.runs, [*self.runs[1:], None], strict=True):
            settings = run.state.settings
            self.checkout, self.seed = settings.checkout, run.seed
            if settings.replaced:
                self.seed = overlay(run.seed, run.program(settings.replaced))
            if settings.replaced or not settings.origin:
                return
            # A stored run without `replaced` took the earlier program whole, stale files and all.
            inherited = self.checkout.inherited if self.checkout else None
            if inherited == ():
                return
            if not earlier:
                self._unknown = inherited or ()
            elif folder_of(earlier) != folder_of(run):
                if self.checkout and self.has(commit := self.checkout.commit):
                    self.seed = overlay(run.seed, self._read(commit, {*(inherited or ())}))
                return

    def has(self, commit: str) -> bool:
        return self._find(commit) is not None

    def _find(self, name: str) -> str | None:
        if self.top:
            with suppress(UserError):
                return self._git("rev-parse", "--verify", f"{name}^{{commit}}").strip()
        return None

    def _git(self, *arguments: str) -> str:
        return user_git(self.folder, *arguments)

    @cached_property
    def branch(self) -> str:
        """The one that results go to. An exported one is checked out only to be looked at."""
        current = current_branch(self.folder) if self.top else "HEAD"
        if current.startswith("harness/") and self.checkout:
            began_on = self.checkout.branch
            return began_on if began_on and self.has(began_on) else self.checkout.commit
        return current

    @cached_property
    def head(self) -> str | None:
        return self._find(self.branch) if self.checkout else None

    def moved(self) -> Moved | None:
        if not (self.checkout and self.head) or self.head == (base := self.checkout.commit):
            return None
        if not self.has(base):
            return Moved(self.branch, 0, [])
        commits = int(self._git("rev-list", "--count", f"{base}..{self.head}"))
        return Moved(self.branch, commits, self._changed(base, self.head))

    def _changed(self, before: str, after: str) -> list[str]:
        options = ["-r", "-z", "--name-only", "--relative"]
        return git_paths(self.folder, "diff-tree", *options, before, after)

    @cached_property
    def paths(self) -> set[str]:
        changed = (path for each in self.run.state.attempts for path in self.run.changes(each))
        return {*differing(self.seed, self.run.seed), *changed}

    def program(self, number: int) -> Changes:
        changes, seed = self.run.changes(number), self.run.seed
        return {path: changes.get(path, seed.get(path)) for path in self.paths}

    @cached_property
    def revisions(self) -> list[Revision]:
        """The beginning, then each commit that bears on the run."""
        files = {path: self.seed.get(path) for path in self.paths}
        if not (self.checkout and self.top):
            return [Revision(None, files, frozenset())]
        base, uncommitted = self.checkout.commit, frozenset(self.checkout.uncommitted)
        before = base if self.has(base) else None
        is_kept = before and not (self.head and self._git("rev-list", "-1", f"{self.head}..{base}"))
        revisions = [Revision(base if is_kept else None, files, uncommitted)]
        if before and (unknown := self.paths.intersection(self._unknown)):
            committed = replace(revisions[0], files={**files, **self._read(base, unknown)})
            revisions = [replace(revisions[0], commit=None), committed]
        for commit in self._commits(before):
            changed = self.paths.intersection(self._changed(before, commit) if before else files)
            credited = self._credited(before, commit) if before else None
            last, before = revisions[-1], commit
            if changed or credited is not None or (commit == self.head and not is_kept):
                now = {**last.files, **self._read(commit, changed)}
                revisions.append(Revision(commit, now, last.uncommitted - changed, credited))
        return revisions

    def _commits(self, base: str | None) -> list[str]:
        """The branch's own, oldest first, since the base or what a rebase has made of it."""
        if not (base and self.head) or base == self.head:
            return [self.head] if self.head and not base else []
        span, form = f"{base}..{self.head}", "--format=%at %s"
        lines = self._git("rev-list", "--first-parent", "--reverse", form, span).split("\n")
        commits, marks = [line.removeprefix("commit ") for line in lines[:-1:2]], lines[1::2]
        if later := {*self._git("rev-list", "--ancestry-path", span).split()}:
            return [each for each in commits if each in later]
        mark = self._git("rev-list", "-1", form, base).split("\n")[1]
        return commits[marks.index(mark) if mark in marks else 0 :] or [self.head]

    def _credited(self, before: str, commit: str) -> int | None:
        found = CREDIT.findall(self._git("rev-list", "--format=%B", f"{before}..{commit}"))
        numbers = [int(number) for number, name in found if name == self.run.name]
        origin = self.run.state.settings.origin
        numbers += [SEED for number, name in found if f"{name}:{number}" == origin]
        return max(filter(self.run.state.attempts.__contains__, numbers), default=None)

    def _read(self, commit: str, paths: set[str]) -> Changes:
        """As a checkout would write them."""
        files: dict[str, File | None] = dict.fromkeys(paths)
        for path, mode in tree_modes(self.folder, commit).items() if paths else ():
            if path in paths and mode != SUBMODULE_MODE:
                content = self._git("cat-file", "--filters", f"{commit}:./{path}")
                files[path] = File(os.fsencode(content), mode == EXECUTABLE_MODE)
        return files

    def rebase(self, tip: Attempt, today: Files | None = None) -> Rebased:
        """Over the user's commits, and then over `today`, their files as they now are."""
        revisions = list(self.revisions)
        if today is not None:
            revisions.append(
                Revision(None, {path: today.get(path) for path in self.paths}, frozenset())
            )
        run, program, line = self.run, self.program(tip.number), self.run.state.line(tip.number)
        onto, files, conflicts, taken = revisions[0], program, list[str](), None
        past: set[int] = set()  # To go back to one of these is to revert, and not to take.
        for revision in revisions[1:]:
            merged = merge(onto.files, revision.files, files)
            # The tip replaces what it was built on, and a worse rival that stands in its way.
            rivals = self._worse_than(tip) if merged.conflicts else []
            fresh = [each for each in (*line, *rivals) if each.number not in past]
            held = [] if revision.credited is None else run.state.line(revision.credited)
            if any(each is tip for each in held):  # The user has it, however they merged it.
                taken, merged = tip.number, Merged(revision.files, [])
            elif (number := self._brought(fresh, taken, onto, revision)) is not None:
                earlier = self._expected(number, taken, onto)
                if earlier.conflicts:  # The user has settled those by hand.
                    merged = merge(self.program(number), revision.files, program)
                else:
                    merged = merge(earlier.files, revision.files, files)
                taken = number
            if taken is not None:
                past |= {each.number for each in run.state.line(taken)}
            # A later commit may undo the one that conflicts, so the rest are tried too.
            if not (conflicts := merged.conflicts):
                onto, files = revision, merged.files
        again = merge(revisions[0].files, files, program)
        overruled = again.conflicts + differing(again.files, files)
        return Rebased(onto, files, conflicts, overruled, taken)

    def _worse_than(self, tip: Attempt) -> list[Attempt]:
        attempts = self.run.state.attempts.values()
        return [each for each in attempts if tip.rank and not (each.rank and each.rank <= tip.rank)]

    def _brought(
        self, attempts: list[Attempt], taken: int | None, before: Revision, revision: Revision
    ) -> int | None:
        """The attempt, of these, whose program the revision brings in whole."""
        numbers = [each.number for each in attempts]
        if revision.credited in numbers:
            return revision.credited
        return next((each for each in numbers if self._brings(each, taken, before, revision)), None)

    def _compare(
        self, number: int, taken: int | None, before: Revision, revision: Revision
    ) -> bool:
        expected, conflicts = self._expected(number, taken, before)
        if conflicts or not differing(before.files, expected):
            return False
        rest = merge(before.files, revision.files, expected)
        return not (rest.conflicts or differing(rest.files, revision.files))

    def _expected(self, number: int, taken: int | None, at: Revision) -> Merged:
        """The user's files, if they took this attempt at this revision."""
        base = self.revisions[0].files if taken is None else self.program(taken)
        return merge(base, at.files, self.program(number))


def find_checkout(folder: Path, problem: Problem) -> Checkout | None:
    """For a run of the problem in this folder, if git holds the seed."""
    root = seed_folder(folder, problem.manifest)
    if not (top := repository_of(root)):
        return None
    try:
        commit = user_git(root, "rev-parse", "--verify", "HEAD").strip()
        options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all"]
        entries = git_paths(root, "status", *options, "--", ".")
    except UserError:  # Such as a repository with no commit yet.
        return None
    below = len(str(root)) - len(str(top))  # git gives paths from the top.
    states = {entry[3 + below :]: entry[:2] for entry in entries}
    return Checkout(
        commit=commit,
        branch=current_branch(root),
        uncommitted=tuple(
            path for path, state in states.items() if path in problem.seed or "D" in state
        ),
    )


def users_repository(folder: Path) -> Path | None:
    return repository_of(folder) if folder.is_dir() and not is_bundled(folder) else None


def folder_of(run: StoredRun) -> Path:
    return seed_folder(Path(run.state.settings.source), run.state.manifest)


def _ancestry(run: StoredRun) -> list[StoredRun]:
    """The run, and those that it began from."""
    runs = [run]
    with suppress(UserError):  # One of them may have been removed, and its name used again.
        while origin := runs[-1].state.settings.origin:
            earlier = open_run(origin.partition(":")[0])
            if earlier.state.created_at >= runs[-1].state.created_at:
                break
            runs.append(earlier)
    return runs
