import shutil
import sqlite3
from contextlib import closing

COUNTING = "answer(attempt + 1)"


def test_a_changed_evaluator_is_adopted_only_with_rescore(harness, toy, git):
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1)
    toy.evaluate('return -candidate.call("solution.py:solve") % 100')

    kept = harness("resume", "--generations", 2, "--set", "search.polish=0")
    assert "--rescore" in kept.stderr and "evaluator.py" in kept.stderr
    assert [each["score"] for each in harness.json("attempts")] == list(range(2, 10))

    status = harness.json("resume", "--rescore")
    assert [each["score"] for each in harness.json("attempts")] == list(range(98, 90, -1))
    assert (status["seed_score"], status["best"]["attempt"]) == (99, 0)
    assert "scored 9.0" not in git(status["repo"], "log", "--all")


def test_a_setting_that_changes_scores_needs_rescore(harness, toy):
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1)
    flip = ("--set", "objective.direction=minimize")

    refused = harness("resume", *flip)

    assert refused.returncode == 2 and "objective.direction" in refused.stderr
    assert harness.json("resume", *flip, "--rescore")["best"]["score"] == 1


def test_a_mended_evaluator_just_works_when_nothing_was_scored(harness, toy):
    toy.evaluate("return 1 / 0")
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1, code=1)
    toy.evaluate('return candidate.call("solution.py:solve")')

    assert harness.json("resume")["best"]["score"] == 5


def test_start_from_takes_a_winner_or_an_attempt_as_the_seed(harness, toy):
    start = ("start", toy, "--agent", toy.agent(COUNTING), "--generations")
    harness.json(*start, 1, "--name", "first")

    assert harness.json(*start, 0, "--from", "first")["seed_score"] == 5
    assert harness.json(*start, 0, "--from", "first:2")["seed_score"] == 3


def test_a_copied_project_takes_its_runs_with_it(harness, toy, tmp_path):
    agent = toy.agent(COUNTING)
    original = shutil.move(toy.folder, harness.cwd / "toy")
    harness.json("start", "toy", "--agent", agent, "--generations", 1)
    harness.cwd = shutil.copytree(harness.cwd, tmp_path / "copy")

    harness.json("apply")

    assert (harness.cwd / "toy/seed/solution.py").read_text() == "def solve(): return 5\n"
    assert (original / "seed/solution.py").read_text() == "def solve(): return 1\n"


def test_another_version_of_the_kit_needs_rescore(harness, toy):
    toy.evaluate('import harness.kit\nreturn candidate.call("solution.py:solve")')
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1)
    with closing(sqlite3.connect(harness.cwd / ".harness/runs/toy-1/journal.db")) as db, db:
        db.execute("""UPDATE harness_events SET body = replace(body, '"kit":"', '"kit":"old')""")

    refused = harness("resume")

    assert refused.returncode == 2 and "harness.kit" in refused.stderr
    assert harness.json("resume", "--rescore")["best"]["score"] == 5
