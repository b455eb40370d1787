"""A run's attempts as commits on top of the user's own."""

from pathlib import Path

from harness.manifest.checkout import Checkout
from harness.model import SEED, Changes, File
from harness.problem.checkout import git_paths, user_git
from harness.search.state import Attempt
from harness.store.runs import StoredRun

EMAIL = "<harness@localhost>"
_FILE, _EXECUTABLE = "100644", "100755"
_POINTERS = ("120000", "160000")  # A link, a submodule.


class History:
    """Input for `git fast-import`. The same run gives the same commits."""

    def __init__(self, run: StoredRun, checkout: Checkout, top: Path, below: Path) -> None:
        self.run, self.top, self.below = run, top, below
        self.checkout = checkout
        self.stream: list[bytes] = []
        self.included: set[str] = set()
        entries = git_paths(top / below, "ls-tree", "-r", "-z", self.checkout.commit)
        self._modes = {entry.partition("\t")[2]: entry[:6] for entry in entries}
        self._blobs: dict[tuple[str, bytes], str] = {}
        # For each attempt: its commit, and the user's own edits that this holds.
        self._commits: dict[int, tuple[str, frozenset[str]]] = {}

    def obstacle(self, tip: Attempt) -> str | None:
        paths = {path for each in self._chain(tip) for path in self._step(each)}
        folders = {str(folder) for path in paths for folder in Path(path).parents}
        return min((each for each in folders if self._modes.get(each) in _POINTERS), default=None)

    def add_branch(self, name: str, tip: Attempt) -> None:
        ref = f"refs/heads/{name}"
        for attempt in self._chain(tip):
            if attempt.number not in self._commits:
                self._commits[attempt.number] = self._add(ref, attempt)
        self.stream.append(f"reset {ref}\nfrom {self._commits[tip.number][0]}\n\n".encode())

    def _chain(self, tip: Attempt) -> list[Attempt]:
        """Up to the tip, from the seed or from what is written already."""
        chain = [tip]
        while chain[-1].number != SEED and chain[-1].number not in self._commits:
            chain.append(self.run.state.attempts[chain[-1].assignment.parents[0]])
        return chain[::-1]

    def _step(self, attempt: Attempt) -> Changes:
        seed = self.run.seed
        if attempt.number == SEED:
            return {path: seed.get(path) for path in self.checkout.inherited}
        before, after = map(self.run.changes, (attempt.assignment.parents[0], attempt.number))
        step = {path: seed.get(path) for path in before} | dict(after)
        return {
            path: file for path, file in step.items() if file != before.get(path, seed.get(path))
        }

    def _add(self, ref: str, attempt: Attempt) -> tuple[str, frozenset[str]]:
        step = self._step(attempt)
        if attempt.number == SEED:
            self.included |= {*step}
            message = f"Begin from {self.run.state.settings.origin}"
            return self._commit(ref, self.checkout.commit, step, message, attempt), frozenset(step)
        commit, held = self._commits[attempt.assignment.parents[0]]
        # An uncommitted edit that the attempt builds on must not pass for the agent's work.
        own = {*self.checkout.uncommitted}.intersection(step) - held
        self.included |= own
        edits = {path: self.run.seed.get(path) for path in own}
        message = "Add the uncommitted edits that the run began with"
        commit = self._commit(ref, commit, edits, message, attempt)
        return self._commit(ref, commit, step, self._message(attempt), attempt), held | own

    def _message(self, attempt: Attempt) -> str:
        verdict, metric = attempt.verdict, self.run.state.manifest.objective.metric
        score = attempt.reported_score
        outcome = f"{metric} {score:.6g}" if score is not None else verdict and verdict.kind
        text = f"Attempt {attempt.number} of {self.run.name}: {outcome}\n\n{attempt.summary}"
        return "".join(each if each.isprintable() or each in "\n\t" else "?" for each in text)

    def _commit(self, ref: str, parent: str, step: Changes, message: str, at: Attempt) -> str:
        if not step:
            return parent
        mark, text = f":{len(self.stream) + 1}", f"{message.strip()}\n"
        lines = [
            f"commit {ref}",
            f"mark {mark}",
            f"committer harness {EMAIL} {int(at.ended_at or self.run.state.created_at)} +0000",
            f"data {len(text.encode())}\n{text}",
            f"from {parent}",
        ]
        # Removals first: a file may give way to a folder of its name.
        for path, file in sorted(step.items(), key=lambda item: (item[1] is not None, item[0])):
            quoted = "".join(f"\\{byte:03o}" for byte in bytes(self.below / path))
            lines.append(f'M {self._entry(path, file)} "{quoted}"' if file else f'D "{quoted}"')
        self.stream.append("\n".join([*lines, "", ""]).encode())
        return mark

    def _entry(self, path: str, file: File) -> str:
        if (path, file.content) not in self._blobs:
            # As `git add` would store it: with the user's line ends and filters.
            store = ["hash-object", "-w", "--stdin", f"--path={self.below / path}"]
            blob = user_git(self.top, "-c", "core.safecrlf=false", *store, stdin=file.content)
            self._blobs[path, file.content] = blob.strip()
        mode, seed = _EXECUTABLE if file.executable else _FILE, self.run.seed.get(path)
        if seed and seed.executable == file.executable and path not in self.checkout.uncommitted:
            committed = self._modes.get(path)  # Some disks call every file executable.
            mode = committed if committed in (_FILE, _EXECUTABLE) else mode
        return f"{mode} {self._blobs[path, file.content]}"
