"""The owner's side of the sandbox: what a process may use, and the runners that start it."""

from __future__ import annotations

import os
import select
import socket
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.cancellation import Cancellation
from harness.errors import Fault, UserError, suggestion
from harness.files import empty
from harness.sandbox import system
from harness.sandbox.backend import Backend, Wrapper
from harness.sandbox.spec import Permissions, ProcessResult, ProcessSpec, Runtime
from harness.sandbox.supervisor import receive, send

_LOST = "a sandbox process was ended from outside"
BACKENDS = ("landlock", "bubblewrap", "seatbelt")
VARIABLE = "HARNESS_SANDBOX"


def backends_to_try(name: str | None = None) -> tuple[str, ...]:
    """In order. Only a flag, which the run records, can turn the sandbox off."""
    name = name or os.environ.get(VARIABLE) or "auto"
    if name == "auto":
        return ("seatbelt",) if sys.platform == "darwin" else ("landlock", "bubblewrap")
    if name not in BACKENDS:
        raise UserError(VARIABLE, f"{name} is no back end", suggestion(name, ["auto", *BACKENDS]))
    return (name,)


def _open_backend(name: str, python: str, confines: bool) -> Backend:
    """Each is imported late, since it may need what another system lacks."""
    if name == "landlock":
        from harness.sandbox.linux.backend import LandlockBackend

        return LandlockBackend(python, confines)
    from harness.sandbox.portable import backend, bubblewrap, seatbelt

    kind = bubblewrap.Bubblewrap if name == "bubblewrap" else seatbelt.Seatbelt
    return backend.PortableBackend(python, kind() if confines else Wrapper())


class Sandbox:
    """One for each driver or worker. When this process dies, so does all that it started."""

    def __init__(
        self,
        enabled: bool,
        deny: Iterable[Path],
        runtime: Runtime | None = None,
        backend: str | None = None,
    ) -> None:
        self.enabled, self.runtime = enabled, runtime or Runtime()
        self.cancellation = Cancellation()
        self.cancellation.on_cancel(self._stop_all)
        self.name = backends_to_try(backend)[0]
        self.backend = _open_backend(self.name, self.runtime.python, confines=enabled)
        self.lacks: list[str] = []  # What the canary found that this machine cannot give.
        self.timing_lock = TimingLock(self.backend)
        private = system.real([*deny, *self.runtime.deny])
        self._deny = (*private, *system.real([tempfile.gettempdir()]), *system.secrets())
        linked = system.linked_commands(private)
        granted = [*self.runtime.read, *self.runtime.data.values(), *linked]
        self._read = (*system.readable(), *system.real(granted))
        self._named = (*map(str, granted), sys.executable, str(system.PACKAGE))
        self._runners: list[Runner] = []
        self._kept: dict[object, Runner] = {}
        self._alone: int | None = None  # The thread whose evaluation has quiet.
        self._lock = threading.Lock()

    @property
    def notices(self) -> list[str]:
        weaker = "; ".join([*self.lacks, *self.backend.weaker]) if self.enabled else ""
        return [f"Weaker under {self.name}: {weaker}."] if weaker else []

    def permissions(
        self, read: Sequence[Path], write: Sequence[Path], network: bool = False, gpu: bool = True
    ) -> Permissions | None:
        if not self.enabled:
            return None
        gpu = gpu and self.runtime.gpu
        readable = (*self._read, *system.real(read), *(["/sys"] if gpu else []))
        devices = system.gpu_devices() if gpu else ()
        named = (*self._named, *map(str, [*read, *write]))
        return Permissions(readable, system.real(write), self._deny, network, devices, named)

    def session_permissions(
        self, read: Sequence[Path], write: Sequence[Path], tmp: Path
    ) -> Permissions | None:
        """Empties `tmp`, which the session sees as /tmp."""
        empty(tmp)
        # A session's work on the GPU would slow an evaluation, even while the session is paused.
        granted = self.permissions([*read, *system.counters()], [*write, tmp], True, gpu=False)
        return granted and replace(granted, tmp=os.path.realpath(tmp), may_profile=True)

    def environment(
        self, scratch: Path, program: Path | None = None, names: Iterable[str] = ()
    ) -> dict[str, str]:
        """Clean but for the named variables. `program` stands in for the user's own checkout."""
        runtime = self.runtime
        gpu = system.GPU_VARIABLES if runtime.gpu else ()
        variables = system.environment(scratch, [*names, *gpu]) | runtime.variables
        if runtime.gpu:
            variables["HARNESS_GPU"] = "1"
        if "MAVEN_OPTS" in variables:  # Java does not heed TMPDIR.
            variables["JAVA_TOOL_OPTIONS"] = f'-Djava.io.tmpdir="{scratch}"'
        folders = [os.path.dirname(runtime.python), *variables["PATH"].split(os.pathsep)]
        variables["PATH"] = os.pathsep.join(dict.fromkeys(folders))
        if program and runtime.installed:
            roots = (str(program / root) for root in runtime.installed)
            variables["PYTHONPATH"] = os.pathsep.join(roots)
        return variables

    def runner(self, warm: tuple[str, ...] = (), judging: bool = False) -> Runner:
        """Its processes start with `warm` imported. `quiet` pauses them, unless `judging`."""
        (link, their_link), (control, their_control) = socket.socketpair(), socket.socketpair()
        with self._lock, their_link, their_control:
            try:
                self.backend.start_supervisor(warm, [their_link.fileno(), their_control.fileno()])
            except ConnectionError:
                raise Fault(_LOST) from None
            runner = Runner(link, control, self.cancellation, judging)
            self._runners = [*(each for each in self._runners if not each.is_closed), runner]
            if self._alone and not judging:
                runner.pause()
        return runner

    def runner_for(self, user: object, warm: tuple[str, ...] = (), judging: bool = False) -> Runner:
        """The same runner until it is closed, for a user who is in one thread at a time."""
        if (user, warm) not in self._kept or self._kept[user, warm].is_closed:
            self._kept[user, warm] = self.runner(warm, judging)
        return self._kept[user, warm]

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """For an evaluation that is under way: waits for the others, then holds sessions still."""
        if self._alone == threading.get_ident():
            yield
            return
        with self.timing_lock.alone():
            self._set_quiet(True)
            try:
                yield
            finally:
                self._set_quiet(False)

    def _stop_all(self) -> None:
        for runner in self._runners:
            runner.stop()

    def close(self) -> None:
        for runner in self._runners:
            runner.close()
        self.backend.close()

    def _set_quiet(self, is_quiet: bool) -> None:
        with self._lock:
            self._alone = threading.get_ident() if is_quiet else None
            for runner in (each for each in self._runners if not each.judging):
                runner.pause() if is_quiet else runner.resume()


class Runner:
    """Runs one process at a time, through a supervisor of its own."""

    def __init__(
        self, link: socket.socket, control: socket.socket, cancellation: Cancellation, judging: bool
    ) -> None:
        self._link, self._control, self._cancellation = link, control, cancellation
        self.judging, self.is_closed = judging, False
        self._sending = threading.Lock()

    def start(self, spec: ProcessSpec, descriptors: Sequence[int] = ()) -> None:
        """Waits for an entry to begin, so that no clock of the caller's counts its imports."""
        with self._sending:
            self._cancellation.check()
            try:
                send(self._link, spec, descriptors)
            except ConnectionError:
                raise Fault(_LOST) from None
        if spec.entry:
            self._receive()

    def wait(self) -> ProcessResult:
        ended: ProcessResult = self._receive()
        return ended

    def run(self, spec: ProcessSpec) -> ProcessResult:
        self.start(spec)
        return self.wait()

    def has_ended(self, within_seconds: float = 0) -> bool:
        poll = select.poll()
        poll.register(self._link, select.POLLIN)
        return bool(poll.poll(1000 * within_seconds))

    def stop(self) -> None:
        """Safe from any thread, and when nothing runs."""
        with self._sending, suppress(OSError):
            send(self._link, None)

    def pause(self) -> tuple[float, float] | None:
        """Returns once its processes stand still. The time is charged to no limit of theirs.

        Gives their seconds on a core, and waiting for one, since they were last resumed.
        """
        usage: tuple[float, float] | None = self._order("pause")
        return usage

    def resume(self) -> float:
        """Gives the CPU seconds that they took in spite of the pause."""
        return self._order("resume") or 0

    def kept_waiting(self) -> float:
        """For how many seconds other programs have kept its process from a core."""
        return self._order("waited") or 0

    def close(self) -> None:
        self.is_closed = True
        self._link.close()
        self._control.close()

    def _receive(self) -> Any:
        try:
            return receive(self._link)[0]
        except EOFError:
            raise Fault(_LOST) from None

    def _order(self, word: str) -> Any:
        with suppress(OSError, EOFError):  # Whoever waits for a lost supervisor reports it.
            send(self._control, word)
            return receive(self._control)[0]
        return None


class TimingLock:
    """Gives one evaluation at a time the cores to itself.

    The others are waited for, never paused: a candidate that watches the clock would lose.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._changed = threading.Condition()
        self._working = 0
        self._wanting = 0  # Those that wait to be alone, and the one that is.

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._wanting)
            self._working += 1
            self._post()
        try:
            yield
        finally:
            with self._changed:
                self._working -= 1
                self._post()
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Within `shared`. Waits until each other evaluation has ended, or waits here too."""
        with self._changed:
            self._working -= 1
            self._wanting += 1
            self._changed.wait_for(lambda: not self._working)
            self._working += 1
        try:
            yield
        finally:
            with self._changed:
                self._wanting -= 1
                self._changed.notify_all()

    def _post(self) -> None:
        self._backend.set_evaluating(bool(self._working or self._wanting))
