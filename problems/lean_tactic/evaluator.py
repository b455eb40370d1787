"""Has Prove.lean try the script on each theorem, and counts the proofs that pass its audit."""

import json
import os
from pathlib import Path

from harness import Candidate, Invalid, Task
from harness.errors import UserError
from harness.kit import answers, instances

PROVER = Path(__file__).with_name("Prove.lean")


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    paths = instances.files(task, ".lean") or [task.hidden / f"{task.split}.lean"]
    match prove(candidate, task, paths):
        case {"refused": {"reason": reason}}:
            raise Invalid(f"tactic.lean is refused: {reason}")
        case {"badSource": {"index": index, "reason": reason}}:
            remedy = "Correct it, or put the libraries that it imports in params.lean_path"
            raise UserError(paths[index].name, " ".join(reason.split())[:500], remedy)
        case outcome:
            attempts = [each for file in outcome["tried"]["attempts"] for each in file]
    if not attempts:
        raise UserError("params.instances", "its files hold no theorem", "Name another folder")
    still_open = [each for each in attempts if each["failure"] is not None]
    for start in range(0, len(still_open), 4):
        task.note("\n".join(map(describe, still_open[start : start + 4])))
    return {"closed": len(attempts) - len(still_open), "theorems": len(attempts)}


def prove(candidate: Candidate, task: Task, paths: list[Path]) -> dict:
    sources = []
    for path in paths:
        with instances.reading(task, path):
            sources.append(instances.text(path))
    # No script knows the stamp, so none can print an outcome of its own.
    stamp = f"{task.seed}:"
    job = {
        "script": candidate.read("tactic.lean").replace("\r\n", "\n"),
        "sources": sources,
        "heartbeats": answers.param(task, "heartbeats", 1, 10**8),
        "stamp": stamp,
    }
    libraries = task.params["lean_path"]
    lean_path = libraries if isinstance(libraries, str) else os.pathsep.join(libraries)
    # The sandbox cannot read this problem's folder, so the prover is handed over.
    candidate.run(["sh", "-c", "cat > Prove.lean"], PROVER.read_bytes())
    done = candidate.run(["lean", "--run", "Prove.lean"], json.dumps(job), {"LEAN_PATH": lean_path})
    found, _, outcome = done.stdout.partition(" ")
    if found != stamp:
        raise RuntimeError(f"Lean gave no outcome: {(done.stdout + done.stderr)[:1000]}")
    return json.loads(outcome)


def describe(attempt: dict[str, str]) -> str:
    statement, failure = (" ".join(attempt[key].split()) for key in ("statement", "failure"))
    return f"Open: {statement[:370]}\n  {failure[:110]}"
