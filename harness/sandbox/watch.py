"""Follows one child to its end: takes its output, holds it to its caps, and ends its tree."""

from __future__ import annotations

import os
import re
import select
import signal
import socket
import time
from contextlib import suppress

from harness.sandbox import channel, guard, tree
from harness.sandbox.launch import Exit, Launch
from harness.sandbox.output import Output

_AFTER_LAST_WORDS_SECONDS = 3


class Watch:
    def __init__(self, launch: Launch, pid: int, started: float, pipes: tuple[int, int]) -> None:
        self.launch, self.pid, self.started = launch, pid, started
        self.outputs = {pipe: Output(launch.keep_bytes) for pipe in pipes}
        self.ended_by: str | None = None
        self.heard_at = started
        self.done_at = self.kill_at = float("inf")
        self.next_census = started + 0.02
        self.next_disk_check = started + 0.2

    def until_exit(self, owner: socket.socket, wakeup: int, listener: int | None) -> Exit:
        poll = select.poll()
        for descriptor in (*self.outputs, owner.fileno(), wakeup, *filter(None, [listener])):
            poll.register(descriptor, select.POLLIN)
        while (status := self._reap()) is None:
            wait = max(0, self.next_census - time.monotonic())
            for descriptor, event in poll.poll(1000 * wait):
                if descriptor == wakeup:
                    os.read(wakeup, 4096)
                elif descriptor == owner.fileno():
                    poll.unregister(descriptor)
                    self._obey(owner)
                elif descriptor == listener and event & select.POLLIN and self.launch.policy:
                    guard.answer(descriptor, self.launch.policy.write)
                elif descriptor == listener or not self._take(descriptor):
                    poll.unregister(descriptor)
            self._enforce(time.monotonic())
        seconds = time.monotonic() - self.started
        tree.end_all()
        for pipe in self.outputs:
            os.set_blocking(pipe, False)
            with suppress(BlockingIOError):
                while self._take(pipe):
                    pass
        stdout, stderr = (output.text() for output in self.outputs.values())
        return Exit(os.waitstatus_to_exitcode(status), stdout, stderr, seconds, self.ended_by)

    def _reap(self) -> int | None:
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == self.pid:
                return reaped[1]
        return None

    def _obey(self, owner: socket.socket) -> None:
        """The owner can only say stop, or die."""
        with suppress(EOFError):
            channel.receive(owner)
        if not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            self._end("stopped")

    def _take(self, pipe: int) -> bool:
        data = os.read(pipe, 1 << 20)
        output, launch = self.outputs[pipe], self.launch
        output.add(data)
        self.heard_at = time.monotonic()
        if launch.log and output.size <= launch.keep_bytes:
            with suppress(OSError), open(launch.log, "ab") as log:
                log.write(data)
        if launch.last_words and re.search(launch.last_words, output.recent(len(data) + 4096)):
            self.done_at = min(self.done_at, self.heard_at + _AFTER_LAST_WORDS_SECONDS)
        if launch.caps.output_mb and output.size > launch.caps.output_mb * 2**20:
            self.ended_by = self.ended_by or "output_mb"
            self.kill_at = self.next_census = 0
        return bool(data)

    def _enforce(self, now: float) -> None:
        if now < self.next_census:
            return
        if now >= self.kill_at:
            tree.send_signal(signal.SIGKILL)
        elif not self.ended_by and (cap := self._broken_cap(now)):
            self._end(cap)
        self.next_census = time.monotonic() + (0.025 if self.launch.caps.memory_mb else 0.1)

    def _broken_cap(self, now: float) -> str | None:
        caps = self.launch.caps
        if now >= self.done_at:
            return "last_words"
        if caps.seconds is not None and now - self.started > caps.seconds:
            return "seconds"
        if caps.idle_seconds and now - self.heard_at > caps.idle_seconds:
            return "idle_seconds"
        pids = list(tree.descendants()) if caps.processes or caps.memory_mb else []
        if caps.processes and len(pids) > caps.processes:
            return "processes"
        if caps.memory_mb and tree.uses_more_memory(pids, caps.memory_mb):
            return "memory_mb"
        if caps.disk_mb and now >= self.next_disk_check:
            written = self._bytes_written()
            self.next_disk_check = now + max(0.2, 10 * (time.monotonic() - now))
            if written > caps.disk_mb << 20:
                return "disk_mb"
        return None

    def _bytes_written(self) -> int:
        since = time.time() - (time.monotonic() - self.started) - 0.01
        total = 0
        for root in self.launch.policy.write if self.launch.policy else (self.launch.cwd,):
            with suppress(RecursionError):
                for folder, _, names in os.walk(root):
                    for name in names:
                        with suppress(OSError):
                            status = os.lstat(f"{folder}/{name}")
                            if status.st_ctime >= since:
                                total += max(status.st_size, 4096)
        return total

    def _end(self, reason: str) -> None:
        self.ended_by = self.ended_by or reason
        self.kill_at = min(self.kill_at, time.monotonic() + self.launch.grace_seconds)
        tree.send_signal(signal.SIGINT if self.launch.grace_seconds else signal.SIGKILL)
