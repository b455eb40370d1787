"""Starts each supervisor as a program of its own, and each child under a wrapper."""

from __future__ import annotations

import os
import pickle
import resource
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import psutil

from harness.sandbox import child, system
from harness.sandbox.backend import Wrapper
from harness.sandbox.portable.tree import Tree
from harness.sandbox.spec import ProcessSpec
from harness.sandbox.supervisor import Supervisor, receive, send

_OPEN_FILES = 4096  # macOS begins with 256, which a few slots use up.
_CLOSING_SECONDS = 5


class PortableBackend:
    def __init__(self, python: str, wrapper: Wrapper) -> None:
        self._python, self._wrapper = python, wrapper
        self.remedy = wrapper.remedy
        self.weaker = (
            *wrapper.weaker,
            "timings include waits for a core, so keep the machine idle",
        )
        self._processes: list[subprocess.Popen[bytes]] = []
        self._compiled: set[tuple[str, ...]] = {()}
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _OPEN_FILES), hard))

    def start_supervisor(self, warm: tuple[str, ...], sockets: Sequence[int]) -> None:
        self._processes = [each for each in self._processes if each.poll() is None]
        if warm not in self._compiled:  # A confined child cannot store bytecode for the next.
            self._compiled.add(warm)
            self._processes.append(system.spawn(self._python, [child.__name__, "", *warm]))
        ours, theirs = socket.socketpair()
        with ours, theirs:
            send(ours, (os.getpid(), self._python, system.base_environment(), warm, self._wrapper))
            passed = [theirs.fileno(), *sockets]
            # It must find psutil where this process did.
            path = os.environ.get("PYTHONPATH", "")
            process = system.spawn(sys.executable, [__name__, *passed], passed, PYTHONPATH=path)
            self._processes.append(process)

    def set_evaluating(self, is_evaluating: bool) -> None:
        """POSIX lets no priority rise again, so such children keep the lowest throughout."""

    def close(self) -> None:
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_CLOSING_SECONDS)


def main(arguments: list[str]) -> None:
    # Copies have low numbers, and `select` takes no others.
    setup, link, control = (socket.socket(fileno=int(each)).dup() for each in arguments)
    with setup:
        launcher = WrapperLauncher(*receive(setup)[0])
    Supervisor(link, control, launcher, launcher.tree).serve()


class WrapperLauncher:
    def __init__(
        self,
        owner: int,
        python: str,
        environment: dict[str, str],
        warm: tuple[str, ...],
        wrapper: Wrapper,
    ) -> None:
        self.python, self.environment, self.warm, self.wrapper = python, environment, warm, wrapper
        self.tree, self._owner = Tree(wrapper), psutil.Process(owner)

    def start(self, spec: ProcessSpec, passed: list[int]) -> WrappedChild:
        return WrappedChild(self, spec, passed)

    def is_owner_stopped(self) -> bool:
        with suppress(psutil.Error):
            return self._owner.status() == psutil.STATUS_STOPPED
        return False


class WrappedChild:
    """Python begins in a clean environment, so nothing of the program's runs before its time."""

    def __init__(self, launcher: WrapperLauncher, spec: ProcessSpec, passed: list[int]) -> None:
        wrapper, self._tree = launcher.wrapper, launcher.tree
        self._files = ExitStack()
        self._code: int | None = None
        self._link, theirs = socket.socketpair()
        mark = self._tree.begin()
        warm = (spec.entry, *launcher.warm) if spec.entry else ()
        python = [launcher.python] if spec.entry else [launcher.python, "-S"]
        with theirs, tempfile.TemporaryFile() as stdin:
            stdin.write(spec.stdin)
            stdin.seek(0)
            words, named = wrapper.command(spec, launcher.python, self._files)
            self._process = subprocess.Popen(
                [*words, *python, system.BOOT, child.__name__, str(theirs.fileno()), *warm],
                pass_fds=[theirs.fileno(), *passed, *named],
                env=launcher.environment | mark,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        stdout, stderr = self._files.enter_context(self._process).stdout, self._process.stderr
        assert stdout and stderr
        self.pid, self.outputs = self._process.pid, (stdout.fileno(), stderr.fileno())
        self.writable = spec.permissions.write if spec.permissions else ()
        self.requests: int | None = None
        self._tree.follow(self._process)
        # If the wrapper fails, its exit code and its words are the child's.
        with suppress(ConnectionError):
            self._link.sendall(
                pickle.dumps((replace(spec, env=spec.env | mark, stdin=b""), passed))
            )
            if self._link.recv(1):
                self._prepare(wrapper, spec)
                self._link.sendall(b".")

    def _prepare(self, wrapper: Wrapper, spec: ProcessSpec) -> None:
        for pid in self._tree.descendants():
            self.writable += wrapper.prepare(spec, pid, self._files)
        if wrapper.has_init:
            self.requests = self._link.fileno()
            self._link.setblocking(False)

    def answer(self) -> None:
        """Its init says how it ended, unless that was killed. The program may have forged it."""
        if self._code is not None:
            return
        try:
            code = int(self._link.recv(8))
            self._code = code if -signal.NSIG < code < 256 else -signal.SIGKILL
        except BlockingIOError:
            pass
        except (OSError, ValueError):
            self._code = -signal.SIGKILL

    def poll(self) -> int | None:
        if not self.requests:
            return self._process.poll()
        self.answer()
        return self._code

    def adjust_priority(self) -> None:
        self._tree.scan()  # A process is easiest to place while its parent lives.

    def close(self) -> None:
        self._link.close()
        self._files.close()
