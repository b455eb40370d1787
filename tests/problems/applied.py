"""What the tests of the heuristics and programs share."""

from pathlib import Path
from textwrap import dedent

PROBLEMS = Path(__file__).parents[2] / "problems"


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def evaluate(harness, problem, program=None, files=None, *options, code=0, **named):
    """Scores a program (the seed by default) on these instance files (or generated ones)."""
    words = ["eval", problem, *options, "--set", "limits.candidate_seconds=600"]
    if program:
        name = "tactic.lean" if problem == "lean_tactic" else "solution.py"
        words += ["--workspace", write(harness.cwd / "program", {name: program})]
    if isinstance(files, dict):
        files = write(harness.cwd / "mine", files).name
    if files:
        words += ["--set", f"params.instances={files}"]
    return harness.json(*words, code=code, **named)


def baseline(problem, label):
    return (PROBLEMS / problem / "baselines" / label / "solution.py").read_text()
