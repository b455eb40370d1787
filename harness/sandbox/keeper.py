"""A keeper forks one confined child at a time for its owner, and outlives it to clean up."""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import socket
import time
from contextlib import suppress
from dataclasses import replace

from harness.sandbox import channel, child, kernel, landlock, seccomp
from harness.sandbox.launch import Exit, Launch, Policy
from harness.sandbox.watch import Watch


class Keeper:
    def __init__(self, owner: socket.socket, private_memory: bool) -> None:
        self.owner, self.private_memory = owner, private_memory
        self.rulesets: dict[Policy, int] = {}
        kernel.adopt_orphans()
        if private_memory:
            kernel.mount_private_shared_memory()
        self.wakeup, wake = os.pipe2(os.O_NONBLOCK)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)

    def serve(self) -> None:
        with suppress(EOFError, ConnectionError):
            while True:
                launch, passed = channel.receive(self.owner)
                if launch is not None:  # None is a stop that came after the child had ended.
                    channel.send(self.owner, self._run(launch, passed))

    def _run(self, launch: Launch, passed: list[int]) -> Exit:
        if launch.policy and self.private_memory:
            writable = (*launch.policy.write, kernel.SHARED_MEMORY)
            launch = replace(launch, policy=replace(launch.policy, write=writable))
        ruleset = self._ruleset(launch.policy) if launch.policy else None
        (stdout, child_stdout), (stderr, child_stderr) = os.pipe(), os.pipe()
        from_child, to_keeper = socket.socketpair()
        started = time.monotonic()
        if (pid := os.fork()) == 0:
            child.become(launch, passed, (child_stdout, child_stderr), ruleset, to_keeper)
        for descriptor in (*passed, child_stdout, child_stderr, to_keeper.detach()):
            os.close(descriptor)
        listeners = socket.recv_fds(from_child, 1, 1)[1]
        watch = Watch(launch, pid, started, (stdout, stderr))
        ended = watch.until_exit(self.owner, self.wakeup, listeners[0] if listeners else None)
        for descriptor in (*listeners, stdout, stderr, from_child.detach()):
            os.close(descriptor)
        if launch.record:
            with suppress(OSError):
                with open(f"{launch.record}.new", "wb") as file:
                    pickle.dump(ended, file)
                os.replace(file.name, launch.record)
        if self.private_memory and os.listdir(kernel.SHARED_MEMORY):
            shutil.rmtree(kernel.SHARED_MEMORY, ignore_errors=True)
        return ended

    def _ruleset(self, policy: Policy) -> int:
        """Rules are bound to folders, not names: owners empty theirs, and never replace them."""
        if policy not in self.rulesets:
            self.rulesets[policy] = landlock.build(policy)
            seccomp.program(policy.network, seccomp.ASK_KEEPER)  # Cached here for every fork.
        return self.rulesets[policy]
