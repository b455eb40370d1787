"""One seeded run against a scripted provider that keeps its own bill, with faults and signals.

Nothing here uses the package's prices or accounts. Only the run's own figure is read from it.
"""

import json
import os
import random
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.agents import scripted
from tests.agents.conftest import MODELS
from tests.agents.scripted import Refuse, Run, Say, Tokens, program
from tests.conftest import BIN, TOOLS, Toy

DIALECTS = ("openai", "responses", "anthropic", "gemini")
# Anthropic's published dollars for a million tokens: fresh, output, read and written to the cache.
_SONNET = (3, 15, 0.3, 3.75)
_SIGNALS = (signal.SIGINT, signal.SIGHUP, signal.SIGTSTP, signal.SIGKILL)
_FAULTS = ("drop", "error", "no headers", "429", "503", "504")
_ROUNDING = 1e-7


class Provider(scripted.ScriptedModel):
    def __init__(self, rng, is_cli, prices):
        super().__init__()
        self.RequestHandlerClass, self.always = _Handler, self.answer
        self.rng, self.is_cli, self.prices = rng, is_cli, prices
        self.length = rng.choice([300, 2000] if is_cli else [300, 3000, 20_000])
        self.faults = {rng.randrange(6): rng.choice(_FAULTS) for _ in range(rng.choice([0, 1, 2]))}
        self.met, self.current = [], threading.local()

    def answer(self, request):
        rng = self.rng
        if fault := self.faults.pop(len(self.bills), None):
            self.met.append(fault)
        self.current.fault = fault
        self.current.seconds = rng.uniform(0.5, 1) if self.is_cli else rng.uniform(0, 0.15)
        if fault in ("429", "503"):
            return Refuse(int(fault))
        text = "".join(_texts(request.get("messages") or request.get("input") or request))
        sent = rng.randint(3000, 25_000) if self.is_cli else len(text.encode()) // rng.randint(1, 4)
        written = 10 + int(self.length * rng.lognormvariate(0, 0.7))
        cached = rng.choice([0, sent // 2])
        options = {
            "tokens": Tokens(sent, min(written, 8000) if self.is_cli else written, cached, 0),
            "fault": fault if fault in ("drop", "error") else None,
        }
        if not self.is_cli and "contents" not in request and rng.random() < 0.3:
            options["tokens"] = options["tokens"]._replace(written=sent - cached)
        number = next(self.numbers)
        if not (request.get("tools") or "client_metadata" in request):
            return Say(program(number if rng.random() < 0.8 else "("), **options)
        if scripted.has_tool_result(request) and rng.random() < 0.2:
            return Say("Raised the number.", **options)
        return Run(f"echo 'def solve(): return {number}' > solution.py", **options)

    def costs(self, unit):
        if unit == "tokens":
            return [each.input + each.output for each in self.bills]
        counts = (
            (e.input - e.cached - e.written, e.output, e.cached, e.written) for e in self.bills
        )
        return [sum(n * price for n, price in zip(each, self.prices)) / 1e6 for each in counts]


class _Handler(scripted.Handler):
    def begin(self, status, headers):
        current = vars(self.server.current)
        time.sleep(current.pop("seconds", 0))
        if (fault := current.pop("fault", None)) == "504" and not self.server.is_cli:
            super().begin(504, {"content-length": 0, "connection": "close"})
        if fault in ("504", "no headers"):
            raise ConnectionResetError
        super().begin(status, headers)


def _texts(content):
    if isinstance(content, dict):
        for name in ("contents", "parts", "content", "text"):
            yield from _texts(content.get(name))
    elif isinstance(content, list):
        for each in content:
            yield from _texts(each)
    elif content:
        yield content


@dataclass
class Round:
    seed: int
    agent: str
    unit: str
    cap: float
    jobs: int
    events: list[str] = field(default_factory=list)  # The signals sent and the faults met.
    calls: int = 0
    bill: float = 0
    figure: float = 0  # The run's own.
    under_way: float = 0  # The most that CLIs can have had under way when they were ended.
    ending: str = ""

    @property
    def faults(self):
        broken = {
            "the bill passed the cap": self.bill > self.cap + self.under_way + _ROUNDING,
            "the run's figure is below the bill": self.figure < self.bill - _ROUNDING,
            "the run's figure passed the cap": self.agent not in MODELS
            and self.figure > self.cap + _ROUNDING,
        }
        return [words for words, is_broken in broken.items() if is_broken]


def play(seed: int, folder: Path, cli: str | None = None) -> Round:
    rng = random.Random(seed)
    config = {"use": cli, "model": MODELS[cli]} if cli else {"use": "api"}
    prices = _SONNET
    if cli or rng.random() < 0.75:
        fresh, output = rng.choice([0, 0.2, 3, 15]), rng.choice([1, 15, 75])
        prices = (fresh, output, fresh / 10, fresh)
        config["price"] = {"input": fresh, "output": output, "cached": fresh / 10}
    dialect = rng.choice(DIALECTS)
    config.setdefault("model", f"{dialect}:claude-sonnet-4-5")
    with Provider(random.Random(rng.random()), bool(cli), prices) as provider:
        unit, sent = rng.choice(["usd", "usd", "tokens"]), 14_000 if cli else 2000
        usual = sent + provider.length
        if unit == "usd":
            usual = (sent * prices[0] + provider.length * prices[1]) / 1e6
        calls = rng.uniform(4, 12) if cli else rng.uniform(1, 20)
        cap = round(usual * calls, 6 if unit == "usd" else None)
        played = Round(seed, cli or f"api:{dialect}", unit, cap, rng.randint(1, 2 if cli else 4))
        toy = Toy(folder / "toy")
        search = {"population": 4, "polish": 0}
        budget = {"usd": None, "generations": 6, unit: cap}
        manifest = {"agents": {"m": config}, "search": search, "budget": budget}
        toy.write("problem.yaml", json.dumps({"objective": {"direction": "maximize"}} | manifest))
        status = _drive(rng, played, provider, folder)
        costs = provider.costs(unit)
    played.events += provider.met
    played.calls, played.bill, played.figure = len(costs), sum(costs), status["spend"][unit] or 0
    # A session's cost is known once a call has ended, and by then its next one may have begun.
    played.under_way = sum(sorted(costs)[-2 * played.jobs :]) if cli else 0
    played.ending = status["stop_reason"]
    return played


def _drive(rng, played, provider, folder):
    """Starts the run, and resumes it after each signal that ends its driver. Gives its status."""
    words = ["start", folder / "toy", "--agent", "m", "--jobs", str(played.jobs)]
    signals = [rng.choice(_SIGNALS) for _ in range(rng.choice([0, 1, 1, 1, 2]))]
    while True:
        with open(folder / "log", "a") as log:
            driver = subprocess.Popen(
                [BIN / "harness", *words, "--json"],
                cwd=folder,
                env=_environment(folder, provider.url),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                process_group=0,
            )
        try:
            is_ended = False
            while signals and not is_ended:
                is_ended = _send(signals.pop(), rng, played, provider, driver)
            output = driver.communicate(timeout=600)[0]
        finally:
            driver.kill()
        if not is_ended:
            assert driver.returncode in (0, 1) and output, (folder / "log").read_text()
            return json.loads(output)
        words = ["resume"]


def _send(number, rng, played, provider, driver):
    """Says whether the signal was one that ends the driver."""
    due, delay = len(provider.bills) + rng.choice([1, 1, 2, 3]), rng.uniform(0, 0.1)
    while len(provider.bills) < due and driver.poll() is None:
        time.sleep(0.01)
    time.sleep(delay)
    if driver.poll() is not None:
        return False
    os.killpg(driver.pid, number)
    played.events.append(number.name)
    if number == signal.SIGTSTP:
        time.sleep(8 if provider.is_cli else 0.5)
        os.killpg(driver.pid, signal.SIGCONT)
    return number != signal.SIGTSTP


def _environment(folder, url):
    keys = {f"{each}_API_KEY": "scripted-key-0123" for each in ("ANTHROPIC", "OPENAI", "GEMINI")}
    return keys | {
        "PATH": os.pathsep.join([str(TOOLS / "bin"), str(BIN), os.environ["PATH"]]),
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "HARNESS_SCRATCH": str(folder / "scratch"),
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "OPENAI_BASE_URL": f"{url}/v1",
        # The provider refuses to be a proxy, so no other host can be reached.
        "HTTPS_PROXY": url,
        "HTTP_PROXY": url,
        "NO_PROXY": "127.0.0.1,localhost",
    }
