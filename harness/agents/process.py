"""Runs an agent that is a program: the sandbox, deadline and transcript, written once for all."""

import os
import pickle
import time
from dataclasses import replace
from pathlib import Path

from harness.agents import terminal
from harness.agents.command import Cli, Command
from harness.agents.eval_service import serving
from harness.agents.session import Outcome, Session
from harness.agents.workspace import Workspace
from harness.sandbox import system
from harness.sandbox.launch import Caps, Exit, Launch
from harness.store.git import ISOLATED

LOG, _RECORD, _TICKET = "log", "exit", "ticket"
_KEEP_BYTES = 8 << 20
_GRACE_SECONDS = 2  # After SIGINT, for a CLI to say what it has spent.


class ProcessAgent:
    def __init__(self, cli: Cli) -> None:
        self.cli = cli

    def check(self) -> str:
        return self.cli.check()

    def work(self, session: Session) -> Outcome:
        root, workspace = session.desk.root, Workspace(session)
        for name in (_TICKET, _RECORD, LOG):
            (root / name).unlink(missing_ok=True)
        variables = workspace.lay_out()
        command = self.cli.command(session, workspace.places)
        runner = session.desk.sandbox.runner_for(root)
        with serving(workspace, session.meter) as address:
            launch = _launch(workspace, command, variables | address)
            (root / _TICKET).write_text(ticket(session))
            if command.answers is None:
                ended = runner.run(launch)
            else:
                ended = terminal.run(runner, launch, command.answers)
        return self._outcome(workspace, ended)

    def recover(self, session: Session) -> Outcome | None:
        root, workspace = session.desk.root, Workspace(session)
        if not (root / _TICKET).exists() or (root / _TICKET).read_text() != ticket(session):
            return None
        workspace.take_over()
        return self._outcome(workspace, _recorded_exit(root))

    def _outcome(self, workspace: Workspace, ended: Exit) -> Outcome:
        report = self.cli.report(ended, workspace.places)
        if ended.ended_by == "seconds":
            limit = workspace.problem.manifest.limits.session_seconds
            report = replace(
                report, failure=f"the session ran past {limit:g} s (limits.session_seconds)"
            )
        changes, breach = workspace.read()
        transcript = "\n".join(filter(None, [ended.stdout, ended.stderr]))
        return Outcome(
            report, transcript, changes, ended.seconds, breach, ended.ended_by == "stopped"
        )


def ticket(session: Session) -> str:
    return f"{session.brief.assignment.attempt} {session.brief.restarts}"


def _launch(workspace: Workspace, command: Command, variables: dict[str, str]) -> Launch:
    desk, places = workspace.desk, workspace.places
    environment = system.environment(places.home) | ISOLATED | variables | command.env
    environment["PATH"] = os.pathsep.join([str(places.brief / "bin"), environment["PATH"]])
    readable = [places.brief, desk.frozen.public, desk.worktree.git_dir, *command.read]
    return Launch(
        str(places.work),
        environment,
        desk.sandbox.policy(readable, [places.work, places.home], network=True),
        Caps(workspace.problem.manifest.limits.session_seconds),
        argv=tuple(command.argv),
        stdin=command.stdin.encode(),
        keep_bytes=_KEEP_BYTES,
        log=str(places.root / LOG),
        record=str(places.root / _RECORD),
        last_words=command.last_words,
        grace_seconds=_GRACE_SECONDS,
    )


def _recorded_exit(root: Path) -> Exit:
    """The keeper writes it even once its driver is dead, though not if the machine went down."""
    deadline = time.monotonic() + _GRACE_SECONDS + 1
    while not (root / _RECORD).exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    try:
        ended: Exit = pickle.loads((root / _RECORD).read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        log = (root / LOG).read_text(errors="replace") if (root / LOG).exists() else ""
        return Exit(-9, log, "", _GRACE_SECONDS, "stopped")
    return ended
