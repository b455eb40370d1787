"""The trusted side of the sandbox: starts fork servers, and talks to their keepers."""

import select
import socket
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from harness.errors import Fault, Interrupted
from harness.sandbox import channel, system
from harness.sandbox.launch import Exit, Launch, Policy


class Runner:
    """Runs one process at a time, through a keeper of its own."""

    def __init__(self, link: socket.socket, stopping: threading.Event) -> None:
        self._link, self._stopping = link, stopping
        self._sending = threading.Lock()

    def start(self, launch: Launch, descriptors: Sequence[int] = ()) -> None:
        with self._sending:
            if self._stopping.is_set():
                raise Interrupted
            channel.send(self._link, launch, descriptors)

    def wait(self) -> Exit:
        try:
            ended: Exit = channel.receive(self._link)[0]
        except EOFError:
            raise Fault("a sandbox process was ended from outside") from None
        return ended

    def run(self, launch: Launch) -> Exit:
        self.start(launch)
        return self.wait()

    def has_ended(self, within_seconds: float = 0) -> bool:
        poll = select.poll()
        poll.register(self._link, select.POLLIN)
        return bool(poll.poll(1000 * within_seconds))

    def stop(self) -> None:
        """Safe from any thread, and when nothing runs."""
        with self._sending, suppress(OSError):
            channel.send(self._link, None)

    def close(self) -> None:
        self._link.close()


class Sandbox:
    """One for each driver or worker. When this process dies, so does all that it started."""

    def __init__(self, enabled: bool, deny: Iterable[Path], python: str = sys.executable) -> None:
        self.enabled, self.python = enabled, python
        self.stopping = threading.Event()
        self._deny = (*system.real(deny), *system.secrets())
        self._servers: dict[tuple[str, ...], tuple[subprocess.Popen[bytes], socket.socket]] = {}
        self._runners: list[Runner] = []
        self._kept: dict[object, Runner] = {}
        self._lock = threading.Lock()

    def policy(
        self, read: Iterable[Path], write: Iterable[Path], network: bool = False
    ) -> Policy | None:
        if not self.enabled:
            return None
        readable = (*system.readable(), *system.real(read))
        return Policy(readable, system.real(write), self._deny, network)

    def runner(self, warm: tuple[str, ...] = ()) -> Runner:
        """Its processes start with the `warm` modules imported."""
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            if warm not in self._servers:
                self._servers[warm] = self._start_server(warm)
            channel.send(self._servers[warm][1], None, [theirs.fileno()])
            self._runners.append(runner := Runner(ours, self.stopping))
        return runner

    def runner_for(self, user: object, warm: tuple[str, ...] = ()) -> Runner:
        """The same runner each time for the same user, who must be in one thread at a time."""
        if (user, warm) not in self._kept:
            self._kept[user, warm] = self.runner(warm)
        return self._kept[user, warm]

    def interrupt(self) -> None:
        self.stopping.set()
        for runner in list(self._runners):
            runner.stop()

    def close(self) -> None:
        for runner in self._runners:
            runner.close()
        for process, link in self._servers.values():
            link.close()
            process.kill()
            process.wait()

    def _start_server(self, warm: tuple[str, ...]) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [self.python, Path(__file__).with_name("boot.py"), str(theirs.fileno()), *warm],
                pass_fds=[theirs.fileno()],
                env=system.base_environment(),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the driver to handle.
            )
        return process, ours
