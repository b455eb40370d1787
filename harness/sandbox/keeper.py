"""A keeper forks one confined child at a time for its owner, and outlives it to clean up."""

from __future__ import annotations

import os
import pickle
import select
import signal
import socket
from contextlib import suppress
from dataclasses import replace

from harness.sandbox import channel, child, kernel, landlock, namespaces, seccomp
from harness.sandbox.disk import DiskGauge
from harness.sandbox.launch import Exit, Launch, Policy
from harness.sandbox.namespaces import SHARED_MEMORY
from harness.sandbox.pause import Pause
from harness.sandbox.watch import Watch


class Keeper:
    def __init__(self, owner: socket.socket, control: socket.socket, private: int) -> None:
        self.owner, self.pause, self.private = owner, Pause(control), private
        self.rulesets: dict[Policy, tuple[object, int]] = {}
        self.disk = DiskGauge()
        signal.signal(signal.SIGCHLD, lambda *_: None)
        if private:
            namespaces.enter(private)
        kernel.adopt_orphans()
        self.wakeup, wake = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)

    def serve(self) -> None:
        control = self.pause.control
        with suppress(EOFError, ConnectionError):
            while True:
                if self.pause.is_on or control in select.select([self.owner, control], [], [])[0]:
                    if not self.pause.obey():
                        return
                    continue
                launch, passed = channel.receive(self.owner)
                if launch is not None:  # None is a stop that came after the child had ended.
                    channel.send(self.owner, self._run(launch, passed))

    def _run(self, launch: Launch, passed: list[int]) -> Exit:
        if launch.policy and self.private:
            writable = (*launch.policy.write, SHARED_MEMORY)
            launch = replace(launch, policy=replace(launch.policy, write=writable))
        ruleset = self._ruleset(launch.policy, bool(launch.entry)) if launch.policy else None
        (stdout, child_stdout), (stderr, child_stderr) = os.pipe(), os.pipe()
        from_child, to_keeper = socket.socketpair()
        watch = Watch(launch, (stdout, stderr), self.pause, self.disk)
        if (pid := os.fork()) == 0:
            child.become(launch, passed, (child_stdout, child_stderr), ruleset, to_keeper)
        for descriptor in (*passed, child_stdout, child_stderr, to_keeper.detach()):
            os.close(descriptor)
        listeners = socket.recv_fds(from_child, 1, 1)[1]
        ended = watch.until_exit(pid, self.owner, self.wakeup, listeners[0] if listeners else None)
        for descriptor in (*listeners, stdout, stderr, from_child.detach()):
            os.close(descriptor)
        if launch.record:
            with suppress(OSError):
                with open(f"{launch.record}.new", "wb") as file:
                    pickle.dump(ended, file)
                os.replace(file.name, launch.record)
        if self.private:
            _clear_shared_memory()
        return ended

    def _ruleset(self, policy: Policy, is_brief: bool) -> int:
        """Rules are bound to folders, not to names, so a replaced folder needs new ones."""
        # Looking up every system folder would be a twentieth of an evaluation.
        inodes = [_inode(path) for path in (*(() if is_brief else policy.read), *policy.write)]
        built_for, ruleset = self.rulesets.get(policy, (None, None))
        if ruleset is None or built_for != inodes:
            if ruleset is not None:
                os.close(ruleset)
            self.rulesets[policy] = inodes, (ruleset := landlock.build(policy))
            seccomp.prepare(policy)
        return ruleset


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _clear_shared_memory() -> None:
    os.chmod(SHARED_MEMORY, 0o700)
    for name in os.listdir(SHARED_MEMORY):
        from harness.folder import remove  # Late, since all that is loaded here slows each fork.

        remove(f"{SHARED_MEMORY}/{name}")
