"""Serves `harness` to one session from outside its sandbox, and keeps its best program."""

import json
import pickle
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from harness.agents.folder import SessionFolder
from harness.agents.session import Session
from harness.agents.session_client import ADDRESS_VARIABLE, as_text
from harness.errors import Fault, Interrupted, UserError, suggestion
from harness.files import replace_file
from harness.model import Changes, Decision, Replacement, Verdict, storable
from harness.problem.edits import Submission
from harness.search import orchestrator, record

_REQUEST_BYTES = 1 << 16
_HELP = """Inside a session, these commands work. Each takes --json.
  harness eval                        scores the working folder
  harness eval --set params.KEY=NUMBER   the same on a small case, which counts for nothing
  harness status | attempts | lineages   the run, as it stood when this session began
  harness show [ATTEMPT]              one attempt: a number, seed, best or a lineage
  harness diff [FROM] [TO]            what an attempt changed, or how two differ"""
_ORCHESTRATORS_HELP = """
  harness spawn [--from N]... [--operator OP] [--agent A] IDEA
  harness prune LINEAGE | revive LINEAGE | stop   each with --reason TEXT"""


@contextmanager
def serve_commands(session: Session, folder: SessionFolder) -> Iterator[dict[str, str]]:
    """Gives the variable that the client needs. Loopback, since Unix sockets are denied."""
    service = _Server(session, folder)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=service.serve, args=(listener,), daemon=True)
        server.start()
        try:
            yield {ADDRESS_VARIABLE: f"{listener.getsockname()[1]}:{service.token}"}
        finally:
            service.is_open = False
            # Closing a listener wakes no `accept` on macOS. A full queue needs no waking.
            with suppress(OSError):
                socket.create_connection(listener.getsockname(), timeout=1).close()
            server.join()


def earlier_program(session: Session, last: Submission) -> tuple[Changes, Verdict] | None:
    """The best program that the session measured, unless that is the one that it left."""
    if last.breach and last.breach.kind == "disqualified":
        return None
    try:
        saved: tuple[Changes, Verdict] = pickle.loads(session.paths.best.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    return saved if last.breach or saved[0] != last.changes else None


def commands_given(session: Session) -> tuple[orchestrator.Words, ...]:
    try:
        return tuple(map(tuple, json.loads(session.paths.commands.read_bytes())))
    except (OSError, ValueError):
        return ()


def replacement(
    session: Session, last: Submission, earlier: Verdict, is_cut_off: bool, answer: bytes
) -> Replacement | None:
    """A session's last word stands, even if it scores less: it may have mended a fault."""
    if last.breach:
        return "no_score" if last.breach.limit else "edit_rules"
    try:
        own = session.scores.measure(last.changes, answer)
    except Interrupted:
        return "cut_off" if is_cut_off else None
    if is_cut_off and session.scores.beats(earlier, own):
        return "cut_off"
    return "no_score" if own.score is None and own.kind != "evaluator_error" else None


class _Server:
    def __init__(self, session: Session, folder: SessionFolder) -> None:
        self.session, self.folder, self.paths = session, folder, session.paths
        self.token, self.used = secrets.token_hex(16), 0
        self.is_open = True
        self.best: Verdict | None = None
        self.decisions: list[Decision] = []
        self.run = session.job.record.status["run"] if session.job.record else ""

    def serve(self, listener: socket.socket) -> None:
        """One caller at a time: one who gave up and asks again gets the same evaluation."""
        while self.is_open:
            try:
                client, _ = listener.accept()
            except OSError:
                return
            with client, suppress(OSError, Interrupted, Fault, ValueError, RecursionError):
                client.settimeout(30)
                if secrets.compare_digest(client.recv(len(self.token)), self.token.encode()):
                    with client.makefile("rb") as request:
                        client.sendall(self._reply(request.readline(_REQUEST_BYTES)))

    def _reply(self, request: bytes) -> bytes:
        try:
            match request.endswith(b"\n") and json.loads(request):
                case list(words):
                    words = [storable(str(each)) for each in words]
                    return json.dumps(self._carry_out(*words)).encode()
            raise UserError("harness", "the command is too long", "Shorten it")
        except UserError as error:
            return json.dumps([str(error), 2]).encode()

    def _carry_out(self, command: str = "--help", *words: str) -> tuple[str, int]:
        """What to print, and the exit code."""
        job = self.session.job
        usage = _HELP + _ORCHESTRATORS_HELP * bool(job.state)
        if {"--help", "-h"} & {command, *words}:
            return usage, 0
        if command == "eval":
            return self._evaluate(words)
        if job.record and command in record.READING_COMMANDS:
            return job.record.answer(command, words, self.folder.problem.seed), 0
        if command in orchestrator.DECIDING_COMMANDS and job.state:
            return self._decide((command, *words)), 0
        return f"harness {command[:80]}: this session has no such command.\n{usage}", 2

    def _decide(self, words: orchestrator.Words) -> str:
        state, operators = self.session.job.state, self.session.job.skills.operators
        assert state
        if len(self.decisions) >= orchestrator.MOST_COMMANDS:
            raise UserError(f"harness {words[0]}", "that is too many commands", "Finish now")
        decision = orchestrator.decide(self.run, state, operators, self.decisions, words)
        self.decisions.append(decision)
        given = [*commands_given(self.session), words]
        replace_file(self.paths.commands, json.dumps(given).encode())
        if "--json" in words:
            result = {"run": self.run, "action": decision.action, "subject": decision.subject}
            return json.dumps(result)
        return orchestrator.ACCEPTED

    def _evaluate(self, words: tuple[str, ...]) -> tuple[str, int]:
        options, rest = record.parse("", "eval", words, "--json", "--set")
        if rest:
            raise UserError("harness eval", "it scores the working folder", f"Leave out {rest[0]}")
        own = self.folder.problem.manifest.params
        params = own | dict(_param(own, each) for each in options.get("--set", ()))
        verdict = self._verdict(None if params == own else params)
        reply = verdict.facts | {"notes": verdict.notes}
        text = json.dumps(reply) if "--json" in options else as_text(reply)
        return text, int(verdict.kind != "scored")

    def _verdict(self, params: dict[str, Any] | None) -> Verdict:
        read = self.folder.read()
        verdict = read.breach or self._measure(read.changes, params, self.folder.read_answer())
        return replace(verdict, notes=(*verdict.notes, *read.notices))

    def _measure(self, changes: Changes, params: dict[str, Any] | None, answer: bytes) -> Verdict:
        session, quota = self.session, self.session.limits.session_evaluations
        if not params and (known := session.scores.known(changes, answer)):
            return self._with_stored(known, answer)
        if quota is not None and self.used >= quota:
            reason = f"not evaluated: this session has had its {quota} evaluations"
            return Verdict("screened_out", reason=f"{reason} (limits.session_evaluations)")
        self.used += 1
        self.paths.busy.touch()
        try:
            if params:
                return self._try_out(changes, params)
            verdict = session.scores.measure(changes, answer)
            shown = self._with_stored(verdict, answer)
        finally:
            self.paths.busy.unlink()
        if changes != session.job.parent and session.scores.beats(verdict, self.best):
            self.best = verdict
            replace_file(self.paths.best, pickle.dumps((changes, verdict)))
        return shown

    def _with_stored(self, verdict: Verdict, answer: bytes) -> Verdict:
        scores = self.session.scores
        return scores.judge.best_of([verdict], [scores.verify(answer)]) if answer else verdict

    def _try_out(self, changes: Changes, params: dict[str, Any]) -> Verdict:
        verdict = self.session.scores.try_out(changes, params)
        note = "This was a case of your own, without the problem's hidden files. It does not count."
        if verdict.kind == "evaluator_error" and not self.folder.problem.manifest.evaluator.visible:
            verdict = replace(verdict, reason="the evaluator failed on these params")
        return replace(verdict, notes=(*verdict.notes, note))


def _param(params: dict[str, Any], setting: str) -> tuple[str, object]:
    """Only numbers: an evaluator may open text as a path, or run it as a command."""
    key, _, text = setting.partition("=")
    settable = [f"params.{name}" for name, value in params.items() if _is_numeric(value)]
    if key not in settable:
        cause = "a session can set only the params that are numbers"
        raise UserError(f"--set {key}", cause, suggestion(key, settable))
    with suppress(ValueError):
        if _is_numeric(value := json.loads(text)):
            return key.removeprefix("params."), value
    raise UserError(f"--set {key}", "the value is no number", "Give one, or a list such as [2, 3]")


def _is_numeric(value: object) -> bool:
    return (
        all(map(_is_numeric, value)) if isinstance(value, list) else isinstance(value, int | float)
    )
