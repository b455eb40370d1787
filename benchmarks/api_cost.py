"""The CPU that the `api` agent itself takes for one attempt, with an instant scripted model.

Usage: python -m benchmarks.api_cost
"""

import json
import os
import time
from multiprocessing import Process
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from benchmarks.common import write_problem
from harness.agents.registry import find_agent
from harness.agents.session import Session, SessionJob, Slot
from harness.cancellation import Cancellation
from harness.model import Assignment, Spend
from harness.problem.edits import EditRules
from harness.problem.load import read_problem
from harness.search.skills import read_skills
from harness.store.worktree import Commits
from tests.agents.scripted import Say, ScriptedModel

ATTEMPTS = 500


def source(lines: int, value: int) -> str:
    steps = "".join(f"    x += {step}\n" for step in range(lines - 3))
    return f"def solve():\n    x = {value}\n{steps}    return x\n"


def milliseconds(lines: int, folder: Path) -> float:
    model = ScriptedModel()
    model.shutdown()  # It serves from a process of its own, whose CPU is not counted.
    model.always = lambda _: Say(f"```python\n{source(lines, next(model.numbers))}```")
    (server := Process(target=model.serve_forever, daemon=True)).start()
    for name in [each for each in os.environ if "PROXY" in each.upper() or "API_KEY" in each]:
        del os.environ[name]
    os.environ["OPENAI_BASE_URL"] = f"{model.url}/v1"
    files = {
        "seed/solution.py": source(lines, 0),
        "evaluator.py": "def evaluate(candidate, task): ...",
    }
    problem = read_problem(write_problem(folder, files))
    unused: Any = SimpleNamespace(problem=problem, cancellation=Cancellation(), best=None)
    assignment, skills = Assignment(1, 1, "a", "improve"), read_skills(folder, folder)
    job = SessionJob(
        assignment, "Words of a prompt. " * 300, {}, {}, Commits("", ""), {}, Spend(25), skills
    )
    session = Session(job, Slot(folder, unused, EditRules(problem), unused, unused), unused)
    find_agent("api:gpt-5", problem.manifest).check()
    for attempt in range(ATTEMPTS + 1):
        if attempt == 1:  # The first imports the libraries.
            began = time.process_time()
        assert find_agent("api:gpt-5", problem.manifest).work(session).changes
    taken = time.process_time() - began
    server.terminate()
    return round(1000 * taken / ATTEMPTS, 2)


if __name__ == "__main__":
    for lines in (5, 50, 500):
        with TemporaryDirectory() as folder:
            print(json.dumps({"lines": lines, "cpu_ms": milliseconds(lines, Path(folder))}))
