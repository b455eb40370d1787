"""An instant model on loopback, which clocks its client from one request to a later one."""

import json
import random
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.common import clean_environment


class Cost(NamedTuple):
    """Of one attempt, but for the memory."""

    wall_ms: float
    cpu_ms: float
    memory_mb: float
    disk_kb: float


class MeteredModel(ThreadingHTTPServer):
    """Answers with the program, its one gap filled with a random number from 0 to 1."""

    def __init__(self, program: str, attempts: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.program, self.attempts, self.rng = program, attempts, random.Random(0)
        self.clocks: list[tuple[float, float]] = []  # Wall and CPU seconds at each request.
        self.prompt_sizes: list[int] = []
        self.memory: list[tuple[int, float]] = []  # Requests so far, and MB.

    def measure(self, folder: Path, command: Sequence[str | Path]) -> Cost:
        """Start-up and shutdown are left out. The machine must be otherwise idle."""
        threading.Thread(target=self.serve_forever, daemon=True).start()
        variables = clean_environment(folder) | {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "x"}
        with open(log := folder / "log", "w") as output:
            client = psutil.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output)
        while client.poll() is None:
            self.memory.append((len(self.clocks), _megabytes(client)))
            time.sleep(1)
        self.shutdown()
        if client.returncode or len(self.clocks) < self.attempts:
            sys.exit(log.read_text()[-2000:])
        log.unlink()
        disk = int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / self.attempts
        wall, cpu = self.between(self.attempts // 5, self.attempts - 2)
        return Cost(wall, cpu, max(each for _, each in self.memory), disk)

    def between(self, first: int, last: int) -> tuple[float, float]:
        """Milliseconds of wall and CPU time for each request."""
        wall, cpu = (1000 * (b - a) for a, b in zip(self.clocks[first], self.clocks[last]))
        return wall / (last - first), cpu / (last - first)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1
    server: MeteredModel

    def do_POST(self) -> None:
        model = self.server
        model.prompt_sizes.append(len(self.rfile.read(int(self.headers["content-length"]))))
        model.clocks.append((time.monotonic(), _busy_seconds()))
        text = f"```python\n{model.program.format(model.rng.random())}```"
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        body = json.dumps({"choices": [choice | {"index": 0}], "usage": usage}).encode()
        self.send_response_only(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _busy_seconds() -> float:
    """Of the whole machine, since short-lived processes escape any count by parent."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + times.softirq)


def _megabytes(root: psutil.Process) -> float:
    """Shared pages are split among those who share them."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / 2**20
