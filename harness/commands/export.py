"""`export`: adds a run's attempts to the user's repository, as commits on top of their own."""

import shlex
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path

import click

from harness.commands.common import emit, json_option, run_argument
from harness.errors import UserError, some
from harness.files import folders_of
from harness.git import (
    EMAIL,
    EXECUTABLE_MODE,
    FILE_MODE,
    LINK_MODE,
    SUBMODULE_MODE,
    tree_modes,
    user_git,
)
from harness.model import SEED, Changes, File, differing
from harness.search.noise import interval
from harness.search.state import Attempt
from harness.store.runs import StoredRun, open_run
from harness.store.upstream import CREDIT, Moved, Rebased, Upstream
from harness.ui.text import count, one_line


class History:
    """Input for `git fast-import`. The same run and upstream give the same commits."""

    def __init__(self, upstream: Upstream, top: Path) -> None:
        self.upstream, self.run, self.top = upstream, upstream.run, top
        self.below = upstream.folder.relative_to(top)
        self.stream: list[bytes] = []
        self.included: set[str] = set()  # The user's uncommitted edits that branches hold.
        self._rebased: dict[int, Rebased] = {}
        self._modes_of = cache(partial(tree_modes, upstream.folder))
        self._blobs: dict[tuple[str, bytes], str] = {}

    def rebased(self, attempt: Attempt) -> Rebased:
        if attempt.number not in self._rebased:
            self._rebased[attempt.number] = self.upstream.rebase(attempt)
        return self._rebased[attempt.number]

    def obstacle(self, tip: Attempt) -> str | None:
        """Why no branch can hold it."""
        onto, files, conflicts, *_ = self.rebased(tip)
        if not onto.commit:
            where = f" in {', '.join(conflicts)}" if conflicts else ""
            return f"it conflicts with your rewritten history{where}: use apply --to"
        for folder in sorted(folders_of(differing(onto.files, files))):
            if self._modes_of(onto.commit).get(folder) in (LINK_MODE, SUBMODULE_MODE):
                return f"it changes files in {folder}, a submodule or link: use apply"
        return None

    def add_branch(self, name: str, tip: Attempt, squashed: bool) -> bool:
        """Gives whether it holds anything. What the run inherited is a commit of its own."""
        ref, onto = f"refs/heads/{name}", self.rebased(tip).onto
        assert onto.commit
        commit, files, pending = onto.commit, onto.files, onto.uncommitted
        modes, told = self._modes_of(commit), list[Attempt]()
        for attempt in reversed(self.run.state.line(tip.number)):
            told.append(attempt)
            if squashed and attempt.number not in (SEED, tip.number):
                continue
            rebased = self.rebased(attempt)
            if rebased.onto is not onto:
                continue
            step = {path: rebased.files[path] for path in differing(files, rebased.files)}
            # An uncommitted edit that the attempt builds on must not pass for the agent's work.
            own = {path: files[path] for path in pending.intersection(step)}
            self.included |= {*own}
            message = "Add the uncommitted edits that the run began with"
            commit = self._commit(ref, commit, self._entries(own, {}, {}), message, attempt)
            entries = self._entries(step, files, {} if own else modes)
            message = self._message(told, squashed, rebased) if step else ""
            commit = self._commit(ref, commit, entries, message, attempt)
            files, pending, told = rebased.files, pending - {*own}, []
        self.stream.append(f"reset {ref}\nfrom {commit}\n\n".encode())
        return commit != onto.commit

    def _message(self, attempts: list[Attempt], squashed: bool, rebased: Rebased) -> str:
        """For the commit that holds these attempts, oldest first."""
        run, tip, since = self.run, attempts[-1], self.run.attempt(rebased.taken or SEED)
        is_as_measured = not differing(rebased.files, self.upstream.program(tip.number))
        earlier = iter(self.upstream.runs[1:])
        while tip.number == SEED:
            origin = run.state.settings.origin or ""
            name, _, number = origin.partition(":")
            if not (found := next(earlier, None)):
                return f"Begin from {origin}\n\nAttempt {number} of {name}: that run is gone."
            run, tip, since = found, found.attempt(int(number)), found.state.seed
            attempts, squashed = run.state.line(tip.number)[::-1], True
        if not squashed:
            return _printable(f"{_credit(run, tip)}{_idea([tip])}\n\n{_words(tip)}")
        numbers = [each.number for each in attempts]
        new = attempts[numbers.index(since.number) + 1 :] if since.number in numbers else attempts
        evidence = _evidence(run, tip)
        if not is_as_measured:
            evidence += "\nIt has since been merged with later commits, and not measured again."
        subject = _gain(run, since, tip) + _idea(_by_gain(run, new))
        paragraphs = [subject, *filter(None, map(_words, new)), evidence]
        return _printable("\n\n".join(dict.fromkeys(paragraphs)))

    def _commit(self, ref: str, parent: str, entries: list[str], message: str, at: Attempt) -> str:
        if not entries:
            return parent
        text = f"{message.strip()}\n"
        lines = [
            f"committer harness {EMAIL} {int(at.ended_at or self.run.state.created_at)} +0000",
            f"data {len(text.encode())}\n{text}",
            f"from {parent}",
        ]
        mark = f":{len(self.stream) + 1}"
        body = "\n".join([f"commit {ref}", f"mark {mark}", *lines, *entries, "", ""])
        self.stream.append(body.encode())
        return mark

    def _entries(self, step: Changes, before: Changes, modes: dict[str, int]) -> list[str]:
        lines = []
        # Removals first: a file may give way to a folder of its name.
        for path, file in sorted(step.items(), key=lambda item: (item[1] is not None, item[0])):
            quoted = "".join(f"\\{byte:03o}" for byte in bytes(self.below / path))
            if not file:
                lines.append(f'D "{quoted}"')
                continue
            mode, old = EXECUTABLE_MODE if file.executable else FILE_MODE, before.get(path)
            is_kept = old and old.executable == file.executable
            if is_kept and modes.get(path) in (FILE_MODE, EXECUTABLE_MODE):
                mode = modes[path]  # Some disks call every file executable.
            lines.append(f'M {mode:o} {self._blob(path, file)} "{quoted}"')
        return lines

    def _blob(self, path: str, file: File) -> str:
        if (path, file.content) not in self._blobs:
            # As `git add` would store it: with the user's line ends and filters.
            store = ["hash-object", "-w", "--stdin", f"--path={self.below / path}"]
            blob = user_git(self.top, "-c", "core.safecrlf=false", *store, stdin=file.content)
            self._blobs[path, file.content] = blob.strip()
        return self._blobs[path, file.content]


def _credit(run: StoredRun, attempt: Attempt) -> str:
    score, metric = attempt.reported_score, run.state.manifest.objective.metric
    outcome = attempt.verdict and attempt.verdict.kind if score is None else f"{metric} {score:.6g}"
    return f"Attempt {attempt.number} of {run.name}: {outcome}"


def _gain(run: StoredRun, since: Attempt, attempt: Attempt) -> str:
    metric = run.state.manifest.objective.metric
    before, after = since.reported_score, attempt.reported_score
    if after is None:
        return f"Take attempt {attempt.number} of {run.name}"
    # The seed's speed-up over itself is only noise around 1.
    if before is None or (metric == "speedup" and not since.number and abs(before - 1) < 0.2):
        return f"Reach {metric} {after:.6g}"
    if before == after:
        return f"Keep {metric} at {after:.6g} with another program"
    digits = next(each for each in range(6, 18) if f"{before:.{each}g}" != f"{after:.{each}g}")
    verb = "Raise" if after > before else "Lower"
    return f"{verb} {metric} from {before:.{digits}g} to {after:.{digits}g}"


def _evidence(run: StoredRun, attempt: Attempt) -> str:
    def holdout(each: Attempt) -> str:
        score = each.on_holdout(run.state.manifest.objective.metric)
        return "no score" if score is None else f"{score:.6g}"

    lines, final = [f"{_credit(run, attempt)}."], attempt.scores("final")
    if attempt.is_noisy and (bounds := interval(final)):
        span = f"95% interval {bounds[0]:.6g} to {bounds[1]:.6g}"
        lines.append(f"That is the mean of {len(final)} fresh measurements ({span}).")
    if ("holdout", 0) in attempt.measured:
        lines.append(f"On the holdout: {holdout(attempt)}; the seed, {holdout(run.state.seed)}.")
    return "\n".join(lines)


def _by_gain(run: StoredRun, attempts: list[Attempt]) -> list[Attempt]:
    """First the one that gained most over its parent."""

    def gain(attempt: Attempt) -> float:
        parents = [run.attempt(each) for each in attempt.assignment.parents[:1]]
        scores = [each.score for each in (*parents, attempt) if each.score is not None]
        return run.state.manifest.objective.sign * (scores[-1] - scores[0]) if scores else 0

    return sorted(attempts, key=gain, reverse=True)


def _idea(attempts: list[Attempt]) -> str:
    """The end of a subject, in the words of the first that said any."""
    return next(
        (f": {one_line(each.idea, 60).rstrip('.')}" for each in attempts if each.summary), ""
    )


def _words(attempt: Attempt) -> str:
    """An agent's summary must not pass for the line that names the attempt."""
    return CREDIT.sub(r"(Attempt \1 of \2) ", attempt.summary).strip()


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() or each in "\n\t" else "?" for each in text)


@dataclass(frozen=True)
class Exported:
    repository: Path
    base: str  # The user's commit that `best` is on top of.
    branches: dict[str, int]  # Each one's attempt.
    skipped: dict[str, str]  # Each one's reason.
    # Edits of the user's that the run began with, and that were in no commit.
    uncommitted_included: list[str]
    uncommitted_left_out: list[str]
    moved: Moved | None  # Set if the user's branch is not where the run began.
    # The rest is about `best`.
    conflicts: list[str]
    overruled: list[str]  # Where it lacks changes that the user has reverted or rewritten.
    has_changes: bool


def export_run(run: StoredRun) -> Exported:
    upstream = Upstream(run)
    if not ((top := upstream.top) and (checkout := upstream.checkout)):
        cause = "the run did not begin from a commit of a git repository here"
        raise UserError(upstream.folder, cause, "Take the winner with: harness apply")
    history, tips, best = History(upstream, top), _tips(run), f"harness/{run.name}/best"
    branches, skipped, has_changes = {}, _in_use(top, f"harness/{run.name}/"), False
    for name, tip in tips.items():
        if name in skipped:
            continue
        if obstacle := history.obstacle(tip):
            skipped[name] = obstacle
            # An earlier export of it could bring back what the user has taken out of their history.
            user_git(top, "update-ref", "-d", f"refs/heads/{name}")
        else:
            has_changes |= history.add_branch(name, tip, squashed=name == best) and name == best
            branches[name] = tip.number
    user_git(top, "fast-import", "--quiet", "--force", stdin=b"".join(history.stream))
    winner, moved = history.rebased(tips[best]), upstream.moved()
    left_out = {*checkout.uncommitted} - history.included - {*(moved.paths if moved else ())}
    return Exported(
        repository=top,
        base=winner.onto.commit or checkout.commit,
        branches=branches,
        skipped=skipped,
        uncommitted_included=sorted(history.included),
        uncommitted_left_out=sorted(left_out),
        moved=moved,
        conflicts=winner.conflicts,
        overruled=winner.overruled,
        has_changes=has_changes,
    )


def _tips(run: StoredRun) -> dict[str, Attempt]:
    tips = {"best": run.state.best or run.state.seed}
    tips |= {
        f"lineage/{name}": tip for name, each in run.state.lineages.items() if (tip := each.tip)
    }
    return {f"harness/{run.name}/{name}": tip for name, tip in tips.items()}


def _in_use(top: Path, prefix: str) -> dict[str, str]:
    """The branches of an earlier export that the user has made their own."""
    fields = "%(refname:lstrip=2) %(committeremail) %(if)%(worktreepath)%(then)out%(end)"
    listed = user_git(top, "for-each-ref", f"--format={fields}", f"refs/heads/{prefix}")
    found = {}
    for line in listed.splitlines():
        name, _, rest = line.partition(" ")
        if rest.endswith(" out"):
            found[name] = "it is checked out"
        elif not rest.startswith(EMAIL) and not _is_on_another_branch(top, name, prefix):
            found[name] = "it has commits of yours"
    return found


def _is_on_another_branch(top: Path, name: str, prefix: str) -> bool:
    listed = user_git(top, "for-each-ref", "--format=%(refname)", f"--contains=refs/heads/{name}")
    return any(not ref.startswith(f"refs/heads/{prefix}") for ref in listed.splitlines())


@click.command()
@run_argument
@json_option
def export(run: str | None, as_json: bool) -> None:
    """Add the branches of RUN to your own repository. None undoes a commit of yours.

    \b
    harness export
    git merge harness/problem-1/best
    """
    stored = open_run(run)
    done = export_run(stored)
    as_data = asdict(done) | {"repository": str(done.repository)}
    emit(as_data, as_json, lambda _: _described(done, f"harness/{stored.name}/best"))


def _described(done: Exported, best: str) -> str:
    lines = [f"In {done.repository}, on top of {done.base[:10]}:"]
    lines += [f"  {name}  (attempt {number})" for name, number in done.branches.items()]
    lines += [f"  {name} was not written: {why}" for name, why in done.skipped.items()]
    if paths := done.uncommitted_included:
        lines.append(
            f"Attempts build on your uncommitted work in {some(paths)}, so their branches hold "
            "that as a commit of its own. Stash it before you merge, or use: harness apply"
        )
    if paths := done.uncommitted_left_out:
        lines.append(
            f"Scores were measured with your uncommitted work in {some(paths)}. "
            "No branch holds that; it stays in your folder."
        )
    if moved := done.moved:
        how = [count(moved.commits, "commit")] if moved.commits else []
        detail = ": ".join(filter(None, [*how, some(moved.paths)])) or "its history was rewritten"
        lines.append(
            f"{moved.branch} has moved since the run began ({detail}). "
            "Scores were measured without that."
        )
    if paths := done.overruled:
        lines.append(f"You reverted or rewrote the run's changes to {some(paths)}: that stands.")
    if paths := done.conflicts:
        lines.append(f"The winner conflicts with your commits in {', '.join(paths)}.")
    if done.has_changes:
        lines.append(f"Take the winner with: git merge {shlex.quote(best)}")
    elif done.branches.get(best) or done.overruled:
        lines.append("The winner has nothing more for you to merge.")
    elif best in done.branches:
        lines.append("No attempt beat the seed.")
    return "\n".join(lines)
