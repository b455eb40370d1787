"""A warm process with no secrets in it, which imports modules once and then forks supervisors.

Each supervisor forks its children in turn, and each child confines itself before it runs anything.
"""

from __future__ import annotations

import os
import resource
import signal
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from harness.sandbox import child
from harness.sandbox.linux import kernel, landlock, mounts, seccomp, tree
from harness.sandbox.linux.broker import Broker, OwnFiles
from harness.sandbox.linux.kernel import SHARED_MEMORY
from harness.sandbox.spec import Permissions, ProcessSpec
from harness.sandbox.supervisor import Supervisor, receive


def main(arguments: list[str]) -> NoReturn:
    descriptor, status, evaluating = map(int, arguments[:3])
    owner = socket.socket(fileno=descriptor)
    namespaces = kernel.available_namespaces()
    child.preload(arguments[3:])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may have ignored it.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(EOFError):
        while True:
            confines, descriptors = receive(owner)
            link, control = (socket.socket(fileno=each) for each in descriptors)
            with link, control:
                if os.fork() == 0:
                    owner.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    launcher = ForkLauncher(namespaces if confines else 0, status, evaluating)
                    Supervisor(link, control, launcher, tree).serve()
                    break
    os._exit(0)


class ForkLauncher:
    def __init__(self, namespaces: int, owner_status: int, evaluating: int) -> None:
        self._namespaces = namespaces
        self._owner_status, self._evaluating = owner_status, evaluating
        self._rulesets: dict[Permissions, tuple[object, int]] = {}
        if namespaces:
            kernel.enter_namespaces(namespaces)
        kernel.adopt_orphans()

    def start(self, spec: ProcessSpec, passed: list[int]) -> Fork:
        if spec.permissions and self._namespaces:
            writable = (*spec.permissions.write, SHARED_MEMORY)
            spec = replace(spec, permissions=replace(spec.permissions, write=writable))
        autogroups = tree.Autogroups(self._evaluating)
        return Fork(spec, passed, self._ruleset(spec), autogroups, bool(self._namespaces))

    def is_owner_stopped(self) -> bool:
        with suppress(OSError):
            return tree.state(os.pread(self._owner_status, 256, 0)) == b"T"
        return False

    def _ruleset(self, spec: ProcessSpec) -> int | None:
        """Kept, since building it for each child makes a trivial attempt a third dearer."""
        if not (permissions := spec.permissions):
            return None
        # Rules are bound to folders, not to names, so a replaced folder needs new ones. What an
        # entry may only read is never replaced.
        paths = (*(() if spec.entry else permissions.read), *permissions.write)
        inodes = [_inode(path) for path in paths]
        built_for, ruleset = self._rulesets.get(permissions, (None, None))
        if ruleset is None or built_for != inodes:
            if ruleset is not None:
                os.close(ruleset)
            # Without a namespace, the terminals would be the user's own.
            ruleset = landlock.build(permissions, has_terminals=bool(self._namespaces))
            self._rulesets[permissions] = inodes, ruleset
            seccomp.prepare(permissions, bool(self._namespaces))
        return ruleset


class Fork:
    """A confined child, as its supervisor holds it."""

    def __init__(
        self,
        spec: ProcessSpec,
        passed: list[int],
        ruleset: int | None,
        autogroups: tree.Autogroups,
        has_namespaces: bool,
    ) -> None:
        (stdout, child_stdout), (stderr, child_stderr) = os.pipe(), os.pipe()
        ours, theirs = socket.socketpair()
        self.outputs, self.pid = (stdout, stderr), os.fork()
        if self.pid == 0:
            _become(spec, passed, (child_stdout, child_stderr), ruleset, has_namespaces, theirs)
        for descriptor in (child_stdout, child_stderr, theirs.detach()):
            os.close(descriptor)
        with ours:
            tmp_mount, listeners, _, _ = socket.recv_fds(ours, 16, 1)
        self.requests = next(iter(listeners), None)
        self.writable = spec.permissions.write if spec.permissions else ()
        own = OwnFiles(self.writable, int(tmp_mount or 0))
        self._broker = Broker(ruleset or -1, own, has_namespaces)
        self._autogroups, self._has_namespaces = autogroups, has_namespaces
        self._code: int | None = None

    def answer(self) -> None:
        assert self.requests
        self._broker.answer(self.requests)

    def poll(self) -> int | None:
        while self._code is None and (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == self.pid:
                self._code = os.waitstatus_to_exitcode(reaped[1])
        return self._code

    def adjust_priority(self) -> None:
        self._autogroups.adjust()

    def close(self) -> None:
        for descriptor in filter(None, (*self.outputs, self.requests)):
            os.close(descriptor)
        self._broker.close()
        if self._has_namespaces:
            _clear_shared_memory()


def _become(
    spec: ProcessSpec,
    passed: list[int],
    outputs: tuple[int, int],
    ruleset: int | None,
    has_namespaces: bool,
    supervisor: socket.socket,
) -> NoReturn:
    """Turns a fresh fork into the confined process."""
    status = 127
    try:
        os.setsid()
        kernel.die_with_parent()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _connect_streams(spec, passed, outputs)
        _set_limits(spec)
        listener, tmp_mount = None, 0
        if spec.permissions and ruleset is not None:
            if spec.permissions.tmp and has_namespaces:
                tmp_mount = mounts.enter_own_tmp(mounts.plan(spec, sys.executable))
            kernel.drop_privileges()
            landlock.enter(ruleset)
            listener = seccomp.install(spec.permissions, has_namespaces)
        socket.send_fds(supervisor, [b"%d" % tmp_mount], [] if listener is None else [listener])
        status = child.run(spec, passed)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _connect_streams(spec: ProcessSpec, passed: list[int], outputs: tuple[int, int]) -> None:
    if spec.terminal:
        child.take_terminal(passed[0])
        return
    os.pwrite(stdin := kernel.memory_file("stdin"), spec.stdin, 0)
    for number, descriptor in enumerate([stdin, *outputs]):
        os.dup2(descriptor, number)


def _set_limits(spec: ProcessSpec) -> None:
    child.set_limits(spec)
    if most := child.most_data_bytes(spec):
        warm = tree.kilobytes("self", "status", b"VmData") << 10
        child.lower_limit(resource.RLIMIT_DATA, warm + most)
    if spec.limits.memory_mb:
        tree.offer_to_oom_killer("self")


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _clear_shared_memory() -> None:
    os.chmod(SHARED_MEMORY, 0o700)
    for name in os.listdir(SHARED_MEMORY):
        from harness.files import remove  # Late, since all that is loaded here slows each fork.

        remove(f"{SHARED_MEMORY}/{name}")
