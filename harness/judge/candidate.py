"""The evaluator's handle on the candidate. This code runs in the evaluator's process."""

from __future__ import annotations

import hashlib
import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.judge import wire
from harness.judge.link import Link, TooLong
from harness.judge.task import Invalid


class CandidateError(Exception):
    """The candidate raised an exception. An evaluator may catch this and go on."""


class CandidateFailed(BaseException):
    """The candidate died or broke a limit. That is its verdict, whatever the evaluator does."""


@dataclass(frozen=True)
class Completed:
    stdout: str
    stderr: str
    returncode: int
    seconds: float


class Candidate:
    def __init__(self, judge: Link, limits: dict[str, Any]) -> None:
        self._judge, self._limits = judge, limits
        self._link: Link | None = None
        self._functions: list[wire.Function] = []
        self._seconds_left: float = limits["candidate_seconds"]
        self._answers = hashlib.sha256()

    def call(self, target: str, /, *args: Any, **kwargs: Any) -> Any:
        """Calls `file.py:function` in the sandbox. A function among the arguments runs here."""
        if ":" not in target:
            raise ValueError(f"{target!r} must look like 'file.py:function'")
        message: tuple[Any, ...] = ("call", target, args, kwargs)
        while True:
            match self._exchange(message):
                case ("returned", value):
                    return value
                case ("callback", int(index), tuple(given), dict(named)) if (
                    0 <= index < len(self._functions)
                ):
                    message = ("returned", self._call_back(index, given, named))
                case ("raised", str(description)):
                    raise CandidateError(description)
                case ("over", "memory_mb" | "disk_mb" as limit):
                    raise self._fail("over", limit)
                case ("unusable", str(why)):
                    raise self._fail("unusable", why)
                case _:
                    raise self._fail("unusable", "it is malformed")

    def run(
        self, argv: Sequence[object], stdin: str | bytes = "", env: Mapping[str, str] | None = None
    ) -> Completed:
        """Runs any program in the sandbox, in the candidate's folder."""
        if isinstance(argv, str) or not argv:
            raise ValueError("argv must be a list of words, such as ['sh', '-c', 'make']")
        data = stdin.encode() if isinstance(stdin, str) else stdin
        words = [str(word) for word in argv]
        variables = {str(name): str(value) for name, value in (env or {}).items()}
        done = Completed(*self._ask("run", words, data, variables, self._seconds_left))
        self._seconds_left -= done.seconds
        self._answers.update(done.stdout.encode())
        return done

    def read(self, path: str) -> str:
        """A file's text as it was committed, whatever the candidate has done to it since."""
        text: str | None = self._ask("read", str(path))
        if text is None:
            raise Invalid(f"{path} is missing")
        return text

    def restart(self) -> None:
        """Ends the process that serves `call`, so that the next call meets no state of it."""
        if self._link:
            self._link.connection.close()
            self._link, self._functions = None, []
            self._ask("stop")

    def _exchange(self, message: tuple[Any, ...]) -> Any:
        link = self._link or self._start()
        link.deadline = time.monotonic() + self._seconds_left
        try:
            link.send(message, self._functions)
            try:
                data = link.receive_bytes(self._limits["reply_mb"] * 2**20)
                self._seconds_left = link.deadline - time.monotonic()
                self._answers.update(data)
                return wire.decode(data, self._limits["reply_depth"] + 1)
            except TooLong:
                raise self._fail("over", "reply_mb") from None
            except wire.TooDeep:
                raise self._fail("over", "reply_depth") from None
            except wire.WireError as error:
                raise self._fail("unusable", str(error)) from None
        except TimeoutError:
            raise self._fail("over", "seconds") from None
        except EOFError:
            raise self._fail("died") from None

    def _call_back(self, index: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            return self._functions[index](*args, **kwargs)
        except BaseException:
            self.restart()  # It is waiting for an answer that will not come.
            raise

    def _start(self) -> Link:
        self._ask("start")
        (descriptor,) = socket.recv_fds(self._judge.connection, 1, 1)[1]
        self._link = Link(socket.socket(fileno=descriptor))
        return self._link

    def _ask(self, *request: object) -> Any:
        self._judge.send(request)
        return self._judge.receive()

    def _fail(self, *report: object) -> CandidateFailed:
        """The judge gives the verdict on reading this, so catching the error changes nothing."""
        self._judge.send(report)
        return CandidateFailed()
