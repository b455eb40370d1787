"""Runs jobs side by side on this machine, one thread and one worker to a slot."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from harness.run.jobs import Job, Result
from harness.run.worker import Worker
from harness.sandbox.owner import Sandbox

_HEARTBEAT_SECONDS = 0.25


class Pool:
    def __init__(self, slots: int, sandbox: Sandbox, worker: Callable[[int], Worker]) -> None:
        self.slots, self._sandbox, self._worker = slots, sandbox, worker
        self.running: dict[object, queue.SimpleQueue[Job | None]] = {}
        self._idle: list[queue.SimpleQueue[Job | None]] = []
        self._results: queue.SimpleQueue[tuple[object, Any]] = queue.SimpleQueue()
        self.interrupted = False

    @property
    def free_slots(self) -> int:
        return self.slots - len(self.running)

    def submit(self, job: Job) -> None:
        if not self._idle:
            self._idle.append(inbox := queue.SimpleQueue[Job | None]())
            worker = self._worker(len(self.running) + 1)
            threading.Thread(target=self._serve, args=(worker, inbox), daemon=True).start()
        self.running[job.key] = self._idle.pop()
        self.running[job.key].put(job)

    def next_result(self) -> Result | None:
        """Journal it before the next `submit`: until then its slot holds the only other copy."""
        if self.interrupted and not self._sandbox.stopping.is_set():
            self._sandbox.interrupt()
        try:
            key, result = self._results.get(timeout=_HEARTBEAT_SECONDS)
        except queue.Empty:
            return None
        self._idle.append(self.running.pop(key))
        if isinstance(result, BaseException):
            raise result
        return result  # type: ignore[no-any-return]

    def interrupt(self) -> None:
        """Safe in a signal handler."""
        self.interrupted = True

    def close(self) -> None:
        self._sandbox.interrupt()
        for inbox in (*self._idle, *self.running.values()):
            inbox.put(None)

    def _serve(self, worker: Worker, inbox: "queue.SimpleQueue[Job | None]") -> None:
        while job := inbox.get():
            try:
                self._results.put((job.key, worker.do(job)))
            except BaseException as error:
                self._results.put((job.key, error))
        worker.close()
