"""The candidate's processes during one evaluation, as the judge runs them."""

import signal
import socket
from collections.abc import Callable
from pathlib import Path

from harness.manifest import Limits
from harness.model import Files, Verdict, VerdictKind, shorten
from harness.sandbox import system
from harness.sandbox.launch import Caps, Exit, Launch, Policy
from harness.sandbox.owner import Runner

# What a keeper or the evaluator's side calls a limit: its verdict, key, and what was done.
_LIMITS: dict[str, tuple[VerdictKind, str, str]] = {
    "seconds": ("timeout", "candidate_seconds", "ran for more than {:g} seconds"),
    "memory_mb": ("out_of_memory", "memory_mb", "needed more than {:g} MB of memory"),
    "output_mb": ("invalid", "output_mb", "printed more than {:g} MB"),
    "disk_mb": ("invalid", "disk_mb", "wrote more than {:g} MB to disk"),
    "processes": ("invalid", "processes", "had more than {:g} processes"),
    "reply_mb": ("invalid", "reply_mb", "returned more than {:g} MB"),
    "reply_depth": ("invalid", "reply_depth", "returned a value nested more than {:g} deep"),
}


class Settled(Exception):
    """The candidate's own conduct has decided the verdict."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


def over_limit(name: str, limits: Limits) -> Settled:
    kind, key, deed = _LIMITS[name]
    reason = f"the candidate {deed.format(getattr(limits, key))} (limits.{key})"
    return Settled(Verdict(kind, reason=reason, limit=f"limits.{key}"))


def how_it_ended(ended: Exit) -> str:
    code = ended.returncode
    how = (
        f"was ended by signal {-code} ({signal.strsignal(-code)})"
        if code < 0
        else f"exited with code {code}"
    )
    return f"{how}\n{shorten(ended.stderr, 1000)}".strip()


class Subject:
    def __init__(
        self,
        files: Files,
        folder: Path,
        scratch: Path,
        policy: Policy | None,
        limits: Limits,
        seed: int,
        runner: Callable[[str], Runner],
    ) -> None:
        self.files, self.folder, self.policy, self.limits = files, folder, policy, limits
        self._environment = system.environment(scratch) | {"HARNESS_SEED": str(seed)}
        self._runner = runner
        self._server: Runner | None = None

    def start(self) -> socket.socket:
        """Starts the process that answers calls, and gives the evaluator's end of its socket."""
        ours, theirs = socket.socketpair()
        entry = "harness.judge.candidate_side"
        launch = Launch(str(self.folder), self._environment, self.policy, self._caps(), entry=entry)
        with theirs:
            (server := self._runner("call")).start(launch, [theirs.fileno()])
        self._server = server
        return ours

    def stop(self) -> Exit | None:
        server, self._server = self._server, None
        if server is None:
            return None
        server.stop()
        return self._within_limits(server.wait())

    def died(self) -> Settled:
        if self._server:
            self._server.has_ended(within_seconds=1)  # Its socket closes before its status is in.
        ended = self.stop()
        how = how_it_ended(ended) if ended and not ended.ended_by else "closed its connection"
        return Settled(Verdict("crashed", reason=f"the candidate gave no answer: it {how}"))

    def run(
        self, argv: list[str], stdin: bytes, env: dict[str, str], seconds: float
    ) -> tuple[str, str, int, float]:
        launch = Launch(
            str(self.folder),
            self._environment | env,
            self.policy,
            self._caps(seconds),
            argv=tuple(argv),
            stdin=stdin,
            keep_bytes=int(self.limits.output_mb * 2**20),
        )
        ended = self._within_limits(self._runner("run").run(launch))
        if ended.seconds > seconds:
            raise over_limit("seconds", self.limits)
        return ended.stdout, ended.stderr, ended.returncode, ended.seconds

    def read(self, path: str) -> str | None:
        file = self.files.get(Path(path).as_posix())
        return file.text if file else None

    def _caps(self, seconds: float | None = None) -> Caps:
        limits = self.limits
        return Caps(
            seconds,
            memory_mb=limits.memory_mb,
            output_mb=limits.output_mb,
            disk_mb=limits.disk_mb,
            processes=limits.processes,
        )

    def _within_limits(self, ended: Exit) -> Exit:
        if ended.ended_by in _LIMITS:
            raise over_limit(ended.ended_by, self.limits)
        if ended.returncode == -signal.SIGXFSZ:
            raise over_limit("disk_mb", self.limits)
        return ended
