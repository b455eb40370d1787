"""What an evaluator works with: the candidate and the task. This runs in its process."""

from __future__ import annotations

import hashlib
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.clock import core_wait_seconds
from harness.judge import wire
from harness.judge.wire import Exclusive, Link
from harness.model import shorten

_MAX_NOTES, _MAX_NOTE_CHARACTERS = 20, 2000
_MAX_ARTIFACTS, _MAX_ARTIFACT_BYTES = 20, 10 << 20


class Invalid(Exception):
    """Raise this when the candidate's answer breaks the rules. Agents read the message."""


@dataclass
class Task:
    params: dict[str, Any]
    split: str
    seed: int
    hidden: Path
    notes: list[str] = field(default_factory=list)
    artifacts: dict[str, bytes] = field(default_factory=dict)

    def note(self, text: str) -> None:
        """Feedback for the next agent. Only notes of the `train` split reach it."""
        if len(self.notes) < _MAX_NOTES:
            self.notes.append(str(text)[:_MAX_NOTE_CHARACTERS])

    def artifact(self, name: str, content: str | bytes) -> None:
        """A file for the user to review, such as an SVG."""
        data = content.encode() if isinstance(content, str) else bytes(content)
        if len(data) > _MAX_ARTIFACT_BYTES or len(self.artifacts) >= _MAX_ARTIFACTS:
            raise ValueError(f"artifact {name}: at most {_MAX_ARTIFACTS} of 10 MB each are kept")
        self.artifacts[str(name)] = data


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


@dataclass(frozen=True)
class Ended:
    returncode: int
    limit: str | None  # The one that ended it, such as "seconds" or "memory_mb".
    seconds: float
    cpu_seconds: float
    waited_seconds: float  # For a core.


class Candidate:
    def __init__(self, judge: Link, limits: dict[str, Any], number: int = 0) -> None:
        self._judge, self._limits, self._number = judge, limits, number  # References count from 1.
        self._link: Link | None = None
        self._exclusive = Exclusive()  # It answers one request at a time.
        self._functions: list[wire.Function] = []
        self._answers = hashlib.sha256()
        self._is_paused = False
        self._excused = 0.0  # Time in which other programs had the cores.
        # The clock and our wait for a core: as a pause ended, and at the last reply since.
        self._turn: list[tuple[float, float]] = []
        self.seconds = 0.0
        """Time spent waiting for it so far, by a clock that it cannot reach."""

    def call(self, target: str, /, *args: Any, **kwargs: Any) -> Any:
        """Calls `file.py:function` in the sandbox. A function among the arguments runs here."""
        return self.received(self.request(target, *args, **kwargs))

    def answer(self, obtain: Callable[[], Any]) -> Any:
        """What `obtain` gets from the candidate, by any number of calls and commands.

        Under `objective.record` that is the answer, and a stored one may come in its place.
        So check what this returns, and nothing within `obtain`, which is then not called.
        """
        return obtain()

    def received(self, answer: Any) -> Any:
        """Every answer passes through here, where `harness check` spoils it."""
        return answer

    def request(self, target: str, /, *args: Any, **kwargs: Any) -> Any:
        """As `call`, for a reply that is not itself an answer."""
        if ":" not in target:
            raise ValueError(f"{target!r} must look like 'file.py:function'")
        with self._exclusive:
            return self._converse(("call", target, args, kwargs))

    def _converse(self, message: tuple[Any, ...]) -> Any:
        while True:
            match self._exchange(message):
                case ("returned", value):
                    return value
                case ("callback", int(index), tuple(given), dict(named)) if (
                    0 <= index < len(self._functions)
                ):
                    message = ("returned", self._call_back(index, given, named))
                case ("raised", str(description)):
                    raise self._error(description)
                case ("over", "memory_mb" | "disk_mb" as limit):
                    raise self._fail("over", limit)
                case ("unusable", str(why)):
                    raise self._fail("unusable", why)
                case _:
                    raise self._fail("unusable", "it is malformed")

    def run(
        self,
        argv: Sequence[object],
        stdin: str | bytes = "",
        env: Mapping[str, str] | None = None,
        check: bool = False,
        once: bool = False,
    ) -> Completed:
        """Runs any program in the sandbox, in the candidate's folder.

        With `check`, an exit code other than 0 raises CandidateError. With `once`, a command that
        has succeeded for this program need not run again: its output comes back in no time.
        """
        if isinstance(argv, str) or not argv:
            raise ValueError("argv must be a list of words, such as ['sh', '-c', 'make']")
        data = stdin.encode() if isinstance(stdin, str) else stdin
        words = [str(word) for word in argv]
        variables = {str(name): str(value) for name, value in (env or {}).items()}
        with self._exclusive:
            *result, excused = self._ask("run", words, data, variables, self._seconds_left, once)
            done = Completed(*result)
            self._excused += excused
            self.seconds += done.seconds
            self._answers.update(done.stdout.encode())
        if check and done.returncode:
            said = shorten(done.stderr or done.stdout, 3000)
            raise self._error(f"{words[0]} exited with code {done.returncode}\n{said}".strip())
        return done

    def connect(
        self, argv: Sequence[object], stdin: int, stdout: int, seconds: float, memory_mb: int
    ) -> Ended:
        """Runs a program in the sandbox on two file descriptors, which this closes.

        Breaking a limit ends that program only, so an evaluator can score one case at a time.
        """
        request = self._number, "connect", [str(word) for word in argv], seconds, memory_mb
        with self._exclusive, self._judge.exclusive:
            self._judge.send(request)
            socket.send_fds(self._judge.connection, [b"."], [stdin, stdout])
            # The other end of a pipe must see it close when the program ends.
            os.close(stdin)
            os.close(stdout)
            *result, excused = self._judge.receive()
            ended = Ended(*result)
            self._excused += excused
            self.seconds += ended.seconds
        if self._seconds_left < 0:
            raise self._fail("over", "seconds")
        return ended

    def read(self, path: str) -> str:
        """A file's text as it was committed, whatever the candidate has done to it since."""
        text: str | None = self._ask("read", str(path))
        if text is None:
            raise Invalid(f"{path} is missing")
        return text

    def restart(self) -> None:
        """Ends the process that serves `call`. Its files stay."""
        self._end("stop")

    def reset(self) -> None:
        """Ends that process, and puts the files back as they were committed and built."""
        self._end("reset")

    def reference(self, folder: str | None = None) -> Candidate:
        """The seed, or the program in a folder of the problem, in a sandbox of its own."""
        if (number := self._judge.ask(("reference", folder and str(folder)))) is None:
            raise FileNotFoundError(f"the problem has no folder {folder}")
        return Candidate(self._judge, self._limits, number)

    def pause(self, asleep: float = 0) -> float | None:
        """Stops its processes until the next call, so that they cannot work off the clock.

        Gives the seconds from the first call since the last pause to the last reply, less the wait
        for a core, if that is known. Our waits and its own can overlap, so the seconds are never
        fewer than its processes spent on cores, plus those in which it is known to be `asleep`.
        """
        with self._exclusive:
            usage, turn = self._ask("pause"), self._turn
            self._is_paused, self._turn = True, []
        if not (usage and len(turn) == 2):
            return None
        (on_cores, its_wait), (began, waited), (ended, has_waited) = usage, *turn
        seconds, our_wait = ended - began, has_waited - waited
        return float(min(seconds, max(on_cores + asleep, seconds - its_wait - our_wait)))

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """Nothing else of the run uses the cores meanwhile."""
        self._judge.ask(("quiet", True))
        try:
            yield
        finally:
            self._judge.ask(("quiet", False))

    @property
    def _seconds_left(self) -> float:
        return float(self._limits["candidate_seconds"] - self.seconds + self._excused)

    def _end(self, how: str) -> None:
        with self._exclusive:
            self._ask(how)
            if self._link:
                self._link.connection.close()
            self._link, self._functions = None, []

    def _exchange(self, message: tuple[Any, ...]) -> Any:
        link = self._link or self._start()
        parts = wire.encode(message, self._functions)
        if self._is_paused:
            self._is_paused = False
            self._ask("resume")
            self._turn = [(time.monotonic(), core_wait_seconds())]
        max_bytes, began = self._limits["reply_mb"] * 2**20, time.monotonic()
        link.deadline = began + self._seconds_left
        with self._refusing():
            link.send_parts(parts)
            data = link.receive_bytes(max_bytes)
            self.seconds += (ended := time.monotonic()) - began
            if self._turn:
                self._turn[1:] = [(ended, core_wait_seconds())]
        self._answers.update(data)
        return self.decode(data)

    def decode(self, data: bytes | bytearray, function: Callable[[int], Any] | None = None) -> Any:
        """Bytes of the candidate's as plain data, within the limits on a reply."""
        limits = self._limits
        with self._refusing():
            return wire.decode(
                data, limits["reply_depth"] + 1, function, limits["reply_mb"] * 2**20
            )

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except wire.TooLong:
            raise self._fail("over", "reply_mb") from None
        except wire.TooDeep:
            raise self._fail("over", "reply_depth") from None
        except wire.WireError as error:
            raise self._fail("unusable", str(error)) from None
        except TimeoutError:
            raise self._fail("over", "seconds") from None
        except EOFError:
            raise self._fail("died") from None

    def _error(self, description: str) -> Exception:
        if self._number:
            return RuntimeError(f"the reference failed: {description}")
        return CandidateError(description)

    def _call_back(self, index: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            return self._functions[index](*args, **kwargs)
        except BaseException:
            self.restart()  # It is waiting for an answer that will not come.
            raise

    def _start(self) -> Link:
        with self._judge.exclusive:
            self._ask("start")
            (descriptor,) = socket.recv_fds(self._judge.connection, 1, 1)[1]
        self._link = Link(socket.socket(fileno=descriptor))
        self._link.extension = self._excuse
        return self._link

    def _excuse(self) -> float:
        seconds: float = self._ask("excuse")
        self._excused += seconds
        return seconds

    def _ask(self, *request: object) -> Any:
        return self._judge.ask((self._number, *request))

    def _fail(self, *report: object) -> CandidateFailed:
        """The judge gives the verdict on reading this, so catching the error changes nothing."""
        with self._judge.exclusive:
            self._judge.send((self._number, *report))
        return CandidateFailed()
