"""Where worktrees and copies lie."""

import shutil

ABOVE = """
import pathlib
def solve():
    names = ("pyproject.toml", "Cargo.toml", "package.json", ".git", ".harness", ".cargo")
    return sum((each / name).exists() for each in pathlib.Path.cwd().parents for name in names)
"""


def test_tools_find_nothing_above_a_copy_or_a_worktree(harness, toy, one_attempt):
    del harness.env["HARNESS_SCRATCH"]
    harness.env["TMPDIR"] = str(harness.cwd)
    for folder in (harness.cwd, harness.home):
        (folder / "pyproject.toml").touch()
    toy.write("seed/solution.py", ABOVE)
    agent = toy.agent('exec(open("solution.py").read()); report(summary=str(solve()))')

    assert harness.json("eval", toy)["score"] == 0
    assert harness.json("start", toy, "--agent", agent, *one_attempt)["seed_score"] == 0
    assert harness.json("attempts")[-1]["summary"] == "0"


def test_a_copy_of_a_run_leaves_the_original_its_scratch(harness, toy, one_attempt, eventually):
    agent = toy.agent('answer(7); open("ready.pyc", "w"); time.sleep(600)')
    harness.spawn("start", toy, "--agent", agent, *one_attempt)
    (ready,) = eventually(lambda: list(harness.scratch.glob("*/*/work/ready.pyc")))
    runs = harness.cwd / ".harness/runs"
    harness.processes[0].kill()
    harness.processes[0].wait()
    shutil.copytree(runs / "toy-1", runs / "twin", symlinks=True)
    (runs / "twin/scratch/9").symlink_to(toy)

    harness.json("clean", "twin", "--delete")

    assert ready.exists() and (toy.folder / "problem.md").exists()
    shutil.copytree(runs / "toy-1", runs / "broken", ignore=shutil.ignore_patterns("scratch"))
    for each in (runs / "broken").glob("*.*"):
        each.write_text("not what was stored" * 100)
    notes = {each["run"]: each["note"] for each in harness.json("clean")}
    assert set(notes) == {"broken", "toy-1"} and "broken" in notes["broken"]
    assert [each["run"] for each in harness.json("runs")] == ["toy-1"]
    harness.json("clean", "toy-1", "--delete")
    assert not list(harness.scratch.iterdir())
