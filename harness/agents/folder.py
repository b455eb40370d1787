"""What a session finds in its folders, and the program that it has left there."""

import json
import os
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness.agents.session import Session
from harness.files import TooLarge, empty, read_regular, read_tree, remove, write_files
from harness.folder import NO_OUTPUTS, Outputs
from harness.model import ANSWER, File, Files, Verdict, overlay
from harness.problem.edits import Submission, as_polish, is_left_out
from harness.sandbox.system import PACKAGE
from harness.search.prompt import INSPIRATIONS, INTERRUPTED, NOTEBOOK_MB

_WHOLE_COPY_FILES = 200  # For a larger seed, another program is shown by its changed files.
_BUILT = "built.json"
_EVAL_CLIENT = Path(__file__).with_name("session_client.py")


class SessionFolder:
    def __init__(self, session: Session) -> None:
        self.job, self.slot, self._judge = session.job, session.slot, session.scores.judge
        self._prompt = session.prompt
        self.paths, self.problem = session.paths, self.slot.frozen.problem
        evaluator = self.problem.manifest.evaluator
        self._evaluator = File(self.problem.files[evaluator.file].content)
        name = Path(evaluator.file).name
        self._copy = self.paths.evaluator / name if evaluator.visible else None

    def lay_out(self) -> dict[str, str]:
        """Gives the variables that lead the agent to its files."""
        paths, program = self.paths, self._program()
        self.slot.worktree.check_out(program, self.job.commits, self._outputs(program))
        self._restore_edits()
        others = {
            each["path"]: self.job.inspirations[each["attempt"]]
            for each in self.job.context["inspirations"]
        }
        if self.job.unfinished is not None:
            others[INTERRUPTED] = self.job.unfinished
        if self.job.measured is not None:
            others[f"{INTERRUPTED}-best"] = self.job.measured
        seed = self.problem.seed if len(self.problem.seed) <= _WHOLE_COPY_FILES else {}
        remove(self._place(INSPIRATIONS))
        for folder, changes in others.items():
            write_files(self._place(folder), overlay(seed, changes))
        remove(paths.brief / "skills")
        for skill in self.job.skills.with_files(self.job.assignment.skills):
            write_files(self._place(skill.folder), skill.files)
        empty(paths.notebook)
        write_files(paths.notebook, self.job.notebook)
        self._lay_out_answers()
        empty(paths.home)
        empty(paths.evaluator)
        client = shlex.join([sys.executable, "-I", str(_EVAL_CLIENT)])
        files = {
            paths.prompt.name: File(self.job.prompt.encode()),
            paths.context.name: File(json.dumps(self._context(), indent=1).encode()),
            "bin/harness": File(f'#!/bin/sh\nexec {client} "$@"\n'.encode(), executable=True),
        }
        remove(paths.follow_up)
        if self.job.continuation:
            files[paths.follow_up.name] = File(self._prompt.encode(errors="replace"))
        write_files(paths.brief, files)
        variables = {
            "HARNESS_PROMPT": paths.prompt,
            "HARNESS_CONTEXT": paths.context,
            "HARNESS_PROBLEM": self.slot.frozen.public,
            "HARNESS_KIT": PACKAGE / "kit",
            "HARNESS_REPORT": paths.report,
            "HARNESS_NOTEBOOK": paths.notebook,
        }
        if self._copy:
            write_files(self._copy.parent, {self._copy.name: self._evaluator})
            self._copy.chmod(0o444)
            variables["HARNESS_EVALUATOR"] = self._copy
        return {name: str(path) for name, path in variables.items()}

    def take_over(self) -> None:
        """For a worktree that a driver before this one laid out."""
        self.slot.worktree.expect(self._program())
        if not self.paths.evaluator.exists():  # A session cannot remove it, so it never had one.
            self._copy = None
        if (built := self.slot.root / _BUILT).exists():
            self.slot.worktree.built = frozenset(json.loads(built.read_text() or "[]"))

    def read_after_session(self) -> Submission:
        """Only once all its processes have ended: the next `lay_out` undoes what this finds."""
        self.slot.worktree.seal()
        return self.read()

    def read(self) -> Submission:
        if self.job.assignment.only_answers:
            return Submission(self.job.parent)
        submission = self.slot.rules.read(self.slot.worktree, self.job.parent)
        if self.job.assignment.kind == "polish":
            submission = as_polish(self.problem, self.job.parent, submission)
        if self._copy and (deed := self._tampering(self._copy)):
            breach = Verdict("disqualified", reason=f"the agent {deed} its copy of the evaluator")
            return submission._replace(breach=breach)
        return submission

    def notebook(self) -> Files:
        return read_tree(self.paths.notebook, NOTEBOOK_MB * 10**6, is_left_out)

    def _restore_edits(self) -> None:
        parent, start, seed = self.job.parent, self.job.start, self.problem.seed
        edits = {
            path: start.get(path, seed.get(path)) for path, _ in start.items() ^ parent.items()
        }
        for path in edits:
            with suppress(NotADirectoryError):
                remove(self.paths.work / path)
        write_files(self.paths.work, {path: file for path, file in edits.items() if file})

    def read_answer(self) -> bytes:
        """The session's own. It is empty if the session has left its parent's as it was."""
        manifest = self.problem.manifest
        with suppress(TooLarge):
            most = manifest.limits.reply_mb * 2**20
            if manifest.objective.record and (file := read_regular(self.paths.work / ANSWER, most)):
                return b"" if file.content == self.job.answers.given else file.content
        return b""

    def _lay_out_answers(self) -> None:
        job = self.job
        answers = {
            each["path"]: job.others_answers.get(each["attempt"], b"")
            for each in job.context["inspirations"]
        }
        # One that takes up its own conversation expects the answer that it had stored.
        found = (b"", *job.answers.stored)[-1]
        is_own = job.continuation and job.key in job.continuation.conversation.attempts
        answers |= {".": found if is_own and found else job.answers.given, INTERRUPTED: found}
        for folder, answer in answers.items():
            write_files(self._place(folder), {ANSWER: File(answer)} if answer else {})

    def _tampering(self, copy: Path) -> str | None:
        try:
            found = read_regular(copy, len(self._evaluator.content))
        except TooLarge:
            return "changed"
        if found is None:
            return "removed or replaced"
        return None if found.content == self._evaluator.content else "changed"

    def _outputs(self, program: Files) -> Outputs:
        """Of the parent's build. An editable file stays a source, even if a build writes it."""
        if not self.problem.manifest.workspace.build:
            return NO_OUTPUTS
        outputs = self._judge.build(self.job.parent).outputs
        sources = set(filter(self.slot.rules.is_editable, outputs.paths & program.keys()))
        outputs = outputs.under(sources, time.time_ns())
        self.slot.worktree.built = outputs.paths
        (self.slot.root / _BUILT).write_text(json.dumps(sorted(outputs.paths)))
        return outputs

    def _place(self, path: str) -> Path:
        """Of a path that a prompt gives from the worktree."""
        return Path(os.path.normpath(self.paths.work / path))

    def _program(self) -> Files:
        return overlay(self.problem.seed, self.job.parent)

    def _context(self) -> dict[str, object]:
        inspirations = [
            each | {"path": str(self._place(each["path"]))}
            for each in self.job.context["inspirations"]
        ]
        allowance = {"usd": self.job.allowance.usd, "tokens": self.job.allowance.tokens}
        return self.job.context | {"inspirations": inspirations, "allowance": allowance}
