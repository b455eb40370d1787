"""Runs an agent that is a program: the sandbox, deadline and transcript, written once for all."""

import os
import re
import sys
import termios
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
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
from harness.agents.readers import MALFORMED, text_of
from harness.agents.session import History, Outcome, Session, SessionPaths
from harness.agents.session_server import (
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


class ProcessAgent(ABC):
    """A subclass says which command to run, and what its end means."""

    reports_steps = False  # If so, it is followed as it runs, and ended at its share or a failure.

    def __init__(self, config: AgentConfig) -> None:
        self.config = config

    @abstractmethod
    def command(self, session: Session) -> Command: ...

    @abstractmethod
    def report(self, result: ProcessResult, paths: SessionPaths) -> Report: ...

    def progress(self, output: str, paths: SessionPaths) -> Report:
        """From its output so far."""
        return self.report(ProcessResult(0, output, "", 0), paths)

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
        folder, paths = SessionFolder(session), session.paths
        for path in (paths.id, paths.exit, paths.log, paths.best, paths.busy, paths.commands):
            path.unlink(missing_ok=True)
        variables = folder.lay_out()
        with ExitStack() as stack:
            try:
                process = _Process(self, session, folder)
                if helpers := process.command.helpers:
                    stack.enter_context(relay_helpers(helpers, paths.helpers, process.fetched))
            except UserError as error:  # Its program or its login has gone since the run began.
                report = Report(failure=str(error), trouble="fatal")
                outcome = Outcome(report, "", session.job.parent, 0)
                return redaction.redacted(outcome, session, self.config)
            result = process.run(variables)
        return process.outcome(result)

    def recover(self, session: Session) -> Outcome | None:
        folder, paths = SessionFolder(session), session.paths
        if not paths.id.exists() or paths.id.read_text() != session.id:
            return None
        folder.take_over()
        result, process = _recorded_exit(paths), _Process(self, session, folder)
        if process.login:
            process.login.write_back()
        process.fetched |= remove_relay(paths.helpers)
        return process.outcome(result)


class _Process:
    """An agent's program in one session."""

    def __init__(self, agent: ProcessAgent, session: Session, folder: SessionFolder) -> None:
        self.agent, self.session, self.folder, self.paths = agent, session, folder, session.paths
        self.command = agent.command(session)
        login = self.command.login
        self.login = LoginCopy(login, self.paths.root, self.paths.home) if login else None
        self.fetched: set[str] = set()  # The secrets that its credential helpers gave.
        self.reason: Report | None = None  # Why it was ended, if `_follow` did that.
        self.idle_seconds = session.limits.idle_seconds or (
            _IDLE_SECONDS if agent.reports_steps else None
        )

    def run(self, variables: dict[str, str]) -> ProcessResult:
        session, command, paths = self.session, self.command, self.paths
        write_files(paths.home, {path: File(text.encode()) for path, text in command.files.items()})
        sandbox, seconds = session.slot.sandbox, session.limits.session_seconds
        runner = sandbox.runner_for(paths.root)
        with (
            self.login.in_use(seconds, sandbox.cancellation) if self.login else nullcontext(),
            serve_commands(session, self.folder) as address,
        ):
            spec = self._spec(variables | address)
            paths.id.write_text(session.id)
            session.so_far = self._so_far
            if command.answers is not None:
                return _run_on_terminal(runner, spec, command.answers)
            runner.start(spec)
            if self.agent.reports_steps and (reason := self._follow(runner)):
                self.reason = reason
                runner.stop()
            return runner.wait()

    def _spec(self, variables: dict[str, str]) -> ProcessSpec:
        slot, command, paths = self.session.slot, self.command, self.paths
        environment = slot.sandbox.environment(paths.home, paths.work)
        environment |= ISOLATED | variables | command.env
        own = [paths.brief / "bin", *([paths.helpers] if command.helpers else [])]
        environment["PATH"] = os.pathsep.join([*map(str, own), environment["PATH"]])
        readable = [paths.brief, *own, slot.frozen.public, slot.worktree.borrowed, *command.read]
        writable = [paths.work, slot.worktree.git_dir, paths.home, paths.notebook, paths.evaluator]
        # The supervisor's forks inherit its memory, so it gets no secret that the session lacks.
        held = self.login.held_secrets() if self.login else ()
        return ProcessSpec(
            str(paths.work),
            environment,
            slot.sandbox.session_permissions(readable, writable, paths.root / "tmp"),
            ProcessLimits(self.session.limits.session_seconds, self.idle_seconds),
            argv=tuple(command.argv),
            low_priority=True,
            stdin=command.stdin.encode(),
            keep_bytes=_READ_BYTES if self.agent.reports_steps else _KEEP_BYTES,
            log=str(paths.log),
            record=str(paths.exit),
            secrets=redaction.for_record(command.env, [*command.secrets, *self.fetched, *held]),
            busy=str(paths.busy),
            last_words=command.last_words,
            grace_seconds=_GRACE_SECONDS,
        )

    def _follow(self, runner: Runner) -> Report | None:
        """Returns when the CLI has ended, or else with the reason why it must."""
        log, size, next_look, failing_since = self.paths.log, 0, 0.0, None
        report = Report()
        while not runner.has_ended(_POLL_SECONDS):
            if self.login:
                self.login.write_back()
            now = clock.now()
            is_due = now >= next_look and log.exists()
            if is_due and (log.stat().st_size > size or now > next_look + 1):
                size = log.stat().st_size
                report = self.agent.progress(log.read_text(errors="replace"), self.paths)
                next_look = now + min(1, 20 * (clock.now() - now))  # Long output is slow to read.
            if NOT_UNDERSTOOD in (report.failure or ""):  # Its spending can no longer be followed.
                return report
            if cap := uses_up(report.spend, self.session.job.allowance):
                return Report(report.summary or f"It was ended at its share of {cap}.")
            failing_since = (failing_since or now) if report.trouble else None
            may_refresh = self.login and report.trouble == "fatal"
            may_reconnect = UNREACHABLE.search(report.failure or "")  # By another transport.
            has_work_to_save = _is_answered(report) and not report.retry_at
            patience = _RETRY_SECONDS if may_refresh or may_reconnect or has_work_to_save else 0
            if failing_since and now >= failing_since + patience:
                return report
        return None

    def _so_far(self) -> tuple[str, Spend]:
        output = text_of(self.paths.log.resolve())
        # Whole lines only: the half of a secret would not be recognised.
        output = output[: output.rfind("\n") + 1]
        spend, config = self.agent.progress(output, self.paths).spend, self.agent.config
        transcript = redaction.redacted_output(self._recorded(output), config, self._secrets())
        return shorten(transcript, 2 * _KEEP_BYTES), spend

    def outcome(self, result: ProcessResult) -> Outcome:
        session, folder, reason = self.session, self.folder, self.reason
        report, is_stopped = self.agent.report(result, self.paths), result.ended_by == "stopped"
        if reason and is_stopped:
            summary = report.summary or reason.summary
            report = replace(report, summary=summary, failure=reason.failure)
            report = replace(report, trouble=reason.trouble, retry_at=reason.retry_at)
            is_stopped = False
        elif not report.trouble and (failure := self._broken_limit(result)):
            report = replace(report, failure=failure)
        if report.trouble == "fatal" and self.login and self.login.is_outdated():
            report = replace(report, failure="its login had to be refreshed", trouble="outage")
        last, answer = folder.read_after_session(), folder.read_answer()
        notices = past_limits_notice(last.past_limits), session.slot.worktree.left_in_git_notice()
        for notice in filter(None, notices):
            report = replace(report, summary=f"{report.summary}\n[{notice}]".lstrip())
        transcript = "\n".join(filter(None, [self._recorded(result.stdout), result.stderr]))
        earlier, cause = None, None
        if found := earlier_program(session, last):
            earlier, verdict = found
            if not is_stopped:  # A stopped session starts again, from its latest edits.
                is_cut_off = self._is_cut_off(result, report)
                cause = replacement(session, last, verdict, is_cut_off, answer)
        outcome = Outcome(
            report,
            shorten(transcript, 2 * _KEEP_BYTES),
            last.changes,
            result.seconds,
            last.breach,
            interrupted=is_stopped,
            left_out=last.left_out,
            earlier=earlier,
            replaced_for=cause,
            notebook=folder.notebook(),
            history=self._history(report),
            follow_up=text_of(self.paths.follow_up) or None,
            place=str(self.paths.root),
            answer=answer,
            verified=session.scores.best_answer(),
            commands=commands_given(session),
        )
        return redaction.redacted(outcome, session, self.agent.config, self._secrets())

    def _history(self, report: Report) -> History | None:
        """None unless a model has answered in this session, which makes it worth keeping."""
        if _is_answered(report) and not self.session.job.assignment.only_answers:
            with suppress(*MALFORMED):  # The session could write anything there.
                history = self.agent.history(self.paths.home)
                if history and 0 < history.tokens <= self.agent.config.conversation_tokens:
                    return history._replace(tokens=int(history.tokens))
        return None

    def _recorded(self, output: str) -> str:
        return re.sub(self.command.unrecorded, "", output) if self.command.unrecorded else output

    def _secrets(self) -> list[str]:
        command, own = self.command, self.login.all_secrets() if self.login else ()
        return [*command.secrets, *self.fetched, *redaction.secret_values(command.env), *own]

    def _is_cut_off(self, result: ProcessResult, report: Report) -> bool:
        if result.ended_by not in (None, "last_words") or report.trouble:
            return True
        if self.agent.reports_steps:  # A CLI ends itself at an error, or at its share.
            return bool(report.failure or uses_up(report.spend, self.session.job.allowance))
        # A script's exit code may be that of any command. Only a signal shows that it was cut off.
        return not 0 <= result.returncode < 128

    def _broken_limit(self, result: ProcessResult) -> str | None:
        if result.ended_by == "seconds":
            limit = self.session.limits.session_seconds
            return f"the session ran past {limit:g} s (limits.session_seconds)"
        if result.ended_by == "idle_seconds":
            return f"the session was silent for {self.idle_seconds:g} s (limits.idle_seconds)"
        return None


def _is_answered(report: Report) -> bool:
    return report.spend.tokens != report.assumed.tokens


def _recorded_exit(paths: SessionPaths) -> ProcessResult:
    """The supervisor writes it even once its driver is dead, unless the machine went down."""
    deadline = time.monotonic() + _GRACE_SECONDS + 1
    while not paths.exit.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return read_record(paths.exit) or ProcessResult(
        -9, text_of(paths.log.resolve()), "", _GRACE_SECONDS, "stopped"
    )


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
