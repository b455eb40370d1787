"""Runs an agent that is a program: the sandbox, deadline and transcript, written once for all."""

import os
import re
import sys
import termios
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pexpect
from pexpect.fdpexpect import fdspawn

from harness import clock
from harness.agents import redaction
from harness.agents.credentials import relay_helpers, remove_relay
from harness.agents.failures import NOT_UNDERSTOOD, UNREACHABLE
from harness.agents.folder import SessionFolder
from harness.agents.login import Login, LoginCopy
from harness.agents.pricing import uses_up
from harness.agents.readers import text_of
from harness.agents.session import History, Outcome, Session, SessionPaths
from harness.agents.session_server import (
    BEST,
    BUSY,
    COMMANDS,
    commands_given,
    earlier_program,
    replacement,
    serve_commands,
)
from harness.errors import UserError
from harness.files import write_files
from harness.git import ISOLATED
from harness.manifest import AgentConfig
from harness.model import File, Report, Spend, shorten
from harness.problem.edits import past_limits_notice
from harness.sandbox.sandbox import Runner
from harness.sandbox.spec import (
    OutputBuffer,
    ProcessLimits,
    ProcessResult,
    ProcessSpec,
    read_record,
)

_POLL_SECONDS = 0.1
# A CLI's own retries save the work of a session that has begun, but some go on for ever.
_RETRY_SECONDS = 90

# Files in the slot. A later version must find them under these names after a killed run.
_LOG, _RECORD, _SESSION_ID = "log", "exit", "ticket"
_KEEP_BYTES = 8 << 20
_READ_BYTES = 128 << 20  # A CLI's costs are spread over all its output.
_POLLS_TERMINALS = sys.platform != "darwin"  # There, only `select` works on a device.
_GRACE_SECONDS = 2  # After SIGINT, for a CLI to say what it has spent.
_IDLE_SECONDS = 900  # For a CLI that reports its steps. A script may well be silent.


@dataclass(frozen=True)
class Command:
    """One session's program, and what it needs in the sandbox."""

    argv: list[str]
    stdin: str = ""
    env: dict[str, str] = field(default_factory=dict)  # On top of a clean environment.
    read: list[Path] = field(default_factory=list)  # On top of the system and the session's files.
    last_words: bytes | None = None  # A pattern of output after which its work is done.
    answers: dict[str, str] | None = None  # Not None: it runs on a terminal.
    files: dict[str, str] = field(default_factory=dict)  # Written into its home.
    login: Login | None = None
    helpers: dict[str, str] = field(default_factory=dict)  # As in `Auth`.
    unrecorded: str = ""  # A pattern of output that the transcript leaves out.
    secrets: tuple[str, ...] = ()  # What it is given that no variable of the user's holds.
    # From its output so far to its cost and failure, if it reports its steps.
    progress: Callable[[str], Report] | None = None


class ProcessAgent(ABC):
    """A subclass says which command to run, and what its end means."""

    def __init__(self, config: AgentConfig) -> None:
        self.config = config

    @abstractmethod
    def command(self, session: Session) -> Command: ...

    @abstractmethod
    def report(self, result: ProcessResult, paths: SessionPaths) -> Report: ...

    def history(self, home: Path) -> History | None:
        """The conversation that a session left in its home, if a later one can go on with it."""
        return None

    def work(self, session: Session) -> Outcome:
        outcome = self._work(session)
        report, is_idle = outcome.report, outcome.changes == session.job.start
        # The CLI could not load the conversation, or the provider refused it. That was free.
        is_refused = report.failure and report.trouble != "outage" and not report.spend.tokens
        is_lost = is_refused and is_idle and not (outcome.interrupted or outcome.breach)
        if session.job.continuation and is_lost:
            session.job = replace(session.job, continuation=None)
            return self._work(session)
        return outcome

    def _work(self, session: Session) -> Outcome:
        slot, folder = session.slot, SessionFolder(session)
        root, paths = slot.root, folder.paths
        for name in (_SESSION_ID, _RECORD, _LOG, BEST, BUSY, COMMANDS):
            (root / name).unlink(missing_ok=True)
        variables = folder.lay_out()
        fetched = set[str]()
        with ExitStack() as stack:
            try:
                command = self.command(session)
                if command.helpers:
                    stack.enter_context(relay_helpers(command.helpers, paths.helpers, fetched))
            except UserError as error:  # Its program or its login has gone since the run began.
                report = Report(failure=str(error), trouble="fatal")
                outcome = Outcome(report, "", session.job.parent, 0)
                return redaction.redacted(outcome, session, self.config)
            command = replace(command, secrets=(*command.secrets, *fetched))
            write_files(
                paths.home, {path: File(text.encode()) for path, text in command.files.items()}
            )
            login = LoginCopy(command.login, root, paths.home) if command.login else None
            runner, reason = slot.sandbox.runner_for(root), None
            if login:
                stack.enter_context(
                    login.in_use(session.limits.session_seconds, slot.sandbox.cancellation)
                )
            address = stack.enter_context(serve_commands(session, folder))
            spec = _process_spec(session, folder, command, variables | address, login)
            (root / _SESSION_ID).write_text(session.id)
            session.so_far = partial(self._so_far, session, command, login, fetched)
            if command.answers is not None:
                result = _run_on_terminal(runner, spec, command.answers)
            else:
                runner.start(spec)
                if command.progress:
                    allowance = session.job.allowance
                    reason = _follow(runner, root / _LOG, command.progress, allowance, login)
                result = runner.wait()
        command = replace(command, secrets=(*command.secrets, *fetched))
        return self._outcome(session, folder, command, result, login, reason)

    def recover(self, session: Session) -> Outcome | None:
        root, folder = session.slot.root, SessionFolder(session)
        if not (root / _SESSION_ID).exists() or (root / _SESSION_ID).read_text() != session.id:
            return None
        folder.take_over()
        result, command = _recorded_exit(root), self.command(session)
        login = LoginCopy(command.login, root, folder.paths.home) if command.login else None
        if login:
            login.write_back()
        fetched = remove_relay(folder.paths.helpers)
        command = replace(command, secrets=(*command.secrets, *fetched))
        return self._outcome(session, folder, command, result, login, None)

    def _so_far(
        self, session: Session, command: Command, login: LoginCopy | None, fetched: set[str]
    ) -> tuple[str, Spend]:
        paths = session.paths
        output = text_of(paths.root.resolve() / _LOG)
        # Whole lines only: the half of a secret would not be recognised.
        output = output[: output.rfind("\n") + 1]
        if command.progress:
            report = command.progress(output)
        else:
            report = self.report(ProcessResult(0, output, "", 0), paths)
        secrets = [*_secrets(command, login), *fetched]
        transcript = redaction.redacted_output(_recorded(command, output), self.config, secrets)
        return shorten(transcript, 2 * _KEEP_BYTES), report.spend

    def _history(self, session: Session, report: Report) -> History | None:
        """None unless a model has answered in this session, which makes it worth keeping."""
        is_answered = report.spend.tokens != report.assumed.tokens
        if is_answered and not session.job.assignment.only_answers:
            # The session could write anything there.
            with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
                history = self.history(session.paths.home)
                if history and 0 < history.tokens <= self.config.conversation_tokens:
                    return history._replace(tokens=int(history.tokens))
        return None

    def _outcome(
        self,
        session: Session,
        folder: SessionFolder,
        command: Command,
        result: ProcessResult,
        login: LoginCopy | None,
        reason: Report | None,  # Why it was ended, if `_follow` did that.
    ) -> Outcome:
        report, is_stopped = self.report(result, folder.paths), result.ended_by == "stopped"
        if reason and is_stopped:
            summary = report.summary or reason.summary
            report = replace(report, summary=summary, failure=reason.failure)
            report = replace(report, trouble=reason.trouble, retry_at=reason.retry_at)
            is_stopped = False
        elif not report.trouble and (failure := _broken_limit(session, command, result)):
            report = replace(report, failure=failure)
        if report.trouble == "fatal" and login and login.is_outdated():
            report = replace(report, failure="its login had to be refreshed", trouble="outage")
        last, answer = folder.read_after_session(), folder.read_answer()
        notices = past_limits_notice(last.past_limits), session.slot.worktree.left_in_git_notice()
        for notice in filter(None, notices):
            report = replace(report, summary=f"{report.summary}\n[{notice}]".lstrip())
        stdout = _recorded(command, result.stdout)
        transcript = shorten("\n".join(filter(None, [stdout, result.stderr])), 2 * _KEEP_BYTES)
        earlier, cause = None, None
        if found := earlier_program(session, last):
            earlier, verdict = found
            if not is_stopped:  # A stopped session starts again, from its latest edits.
                is_cut_off = _is_cut_off(session, command, result, report)
                cause = replacement(session, last, verdict, is_cut_off, answer)
        outcome = Outcome(
            report,
            transcript,
            last.changes,
            result.seconds,
            last.breach,
            interrupted=is_stopped,
            left_out=last.left_out,
            earlier=earlier,
            replaced_for=cause,
            notebook=folder.notebook(),
            history=self._history(session, report),
            follow_up=text_of(folder.paths.follow_up) or None,
            place=str(session.slot.root),
            answer=answer,
            verified=session.scores.best_answer(),
            commands=commands_given(session),
        )
        return redaction.redacted(outcome, session, self.config, _secrets(command, login))


def _recorded(command: Command, output: str) -> str:
    return re.sub(command.unrecorded, "", output) if command.unrecorded else output


def _secrets(command: Command, login: LoginCopy | None) -> list[str]:
    own = login.all_secrets() if login else ()
    return [*command.secrets, *redaction.secret_values(command.env), *own]


def _is_cut_off(session: Session, command: Command, result: ProcessResult, report: Report) -> bool:
    if result.ended_by not in (None, "last_words") or report.trouble:
        return True
    if command.progress:  # A CLI ends itself at an error, or at its share of the budget.
        return bool(report.failure or uses_up(report.spend, session.job.allowance))
    # A script's exit code may be that of any command. Only a signal shows that it was cut off.
    return not 0 <= result.returncode < 128


def _idle_seconds(session: Session, command: Command) -> float | None:
    return session.limits.idle_seconds or (_IDLE_SECONDS if command.progress else None)


def _broken_limit(session: Session, command: Command, result: ProcessResult) -> str | None:
    if result.ended_by == "seconds":
        return f"the session ran past {session.limits.session_seconds:g} s (limits.session_seconds)"
    if result.ended_by == "idle_seconds":
        limit = _idle_seconds(session, command)
        return f"the session was silent for {limit:g} s (limits.idle_seconds)"
    return None


def _process_spec(
    session: Session,
    folder: SessionFolder,
    command: Command,
    variables: dict[str, str],
    login: LoginCopy | None,
) -> ProcessSpec:
    slot, paths = folder.slot, folder.paths
    environment = slot.sandbox.environment(paths.home, paths.work)
    environment |= ISOLATED | variables | command.env
    own = [paths.brief / "bin", *([paths.helpers] if command.helpers else [])]
    environment["PATH"] = os.pathsep.join([*map(str, own), environment["PATH"]])
    readable = [paths.brief, *own, slot.frozen.public, slot.worktree.borrowed, *command.read]
    writable = [paths.work, slot.worktree.git_dir, paths.home, paths.notebook, paths.evaluator]
    # The supervisor's forks inherit its memory, so it gets no secret that the session lacks.
    given = [*command.secrets, *(login.held_secrets() if login else ())]
    return ProcessSpec(
        str(paths.work),
        environment,
        slot.sandbox.session_permissions(readable, writable, paths.root / "tmp"),
        ProcessLimits(session.limits.session_seconds, _idle_seconds(session, command)),
        argv=tuple(command.argv),
        low_priority=True,
        stdin=command.stdin.encode(),
        keep_bytes=_READ_BYTES if command.progress else _KEEP_BYTES,
        log=str(paths.root / _LOG),
        record=str(paths.root / _RECORD),
        secrets=redaction.for_record(command.env, given),
        busy=str(paths.root / BUSY),
        last_words=command.last_words,
        grace_seconds=_GRACE_SECONDS,
    )


def _recorded_exit(root: Path) -> ProcessResult:
    """The supervisor writes it even once its driver is dead, unless the machine went down."""
    deadline = time.monotonic() + _GRACE_SECONDS + 1
    while not (root / _RECORD).exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return read_record(root / _RECORD) or ProcessResult(
        -9, text_of(root.resolve() / _LOG), "", _GRACE_SECONDS, "stopped"
    )


def _follow(
    runner: Runner,
    log: Path,
    progress: Callable[[str], Report],
    allowance: Spend,
    login: LoginCopy | None,
) -> Report | None:
    """Returns when the CLI has ended or been told to. In the latter case, gives the reason."""
    size, next_look, failing_since = 0, 0.0, None
    report = Report()
    while not runner.has_ended(_POLL_SECONDS):
        if login:
            login.write_back()
        now = clock.now()
        if now >= next_look and log.exists() and (log.stat().st_size > size or now > next_look + 1):
            size, report = log.stat().st_size, progress(log.read_text(errors="replace"))
            next_look = now + min(1, 20 * (clock.now() - now))  # Long output is slow to read.
        if NOT_UNDERSTOOD in (report.failure or ""):  # Its spending can no longer be followed.
            runner.stop()
            return report
        if cap := uses_up(report.spend, allowance):
            runner.stop()
            return Report(report.summary or f"It was ended at its share of {cap}.")
        failing_since = (failing_since or now) if report.trouble else None
        may_refresh = login and report.trouble == "fatal"
        may_reconnect = UNREACHABLE.search(report.failure or "")  # By another transport.
        has_work_to_save = report.spend.tokens != report.assumed.tokens and not report.retry_at
        patience = _RETRY_SECONDS if may_refresh or may_reconnect or has_work_to_save else 0
        if failing_since and now >= failing_since + patience:
            runner.stop()
            return report
    return None


def _run_on_terminal(runner: Runner, spec: ProcessSpec, answers: dict[str, str]) -> ProcessResult:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    screen = fdspawn(ours, timeout=None, searchwindowsize=8192, use_poll=_POLLS_TERMINALS)
    screen.logfile_read = transcript = _Transcript(spec)
    try:
        try:
            runner.start(replace(spec, terminal=True, env=spec.env | {"TERM": "xterm"}), [theirs])
        finally:
            os.close(theirs)
        replies = list(answers.values())
        while (index := screen.expect_exact([*answers, pexpect.EOF])) < len(replies):
            screen.sendline(replies[index])
        result = runner.wait()
    finally:
        screen.close()
        Path(str(spec.log)).unlink(missing_ok=True)  # It is not redacted.
    return replace(result, stdout=transcript.text().replace("\r\n", "\n"))


class _Transcript(OutputBuffer):
    """The file that pexpect logs to."""

    def __init__(self, spec: ProcessSpec) -> None:
        super().__init__(spec.keep_bytes)
        self._spec = spec

    def write(self, data: bytes) -> None:
        self.add(data)
        self.log_lines(data, self._spec)

    def flush(self) -> None:
        pass
