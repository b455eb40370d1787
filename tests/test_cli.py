"""Slips that people make, and what they are told."""

import shutil
import sqlite3
from contextlib import closing

ONE = ("--generations", 1, "--population", 1)


def test_a_misspelled_command_or_problem_gets_the_nearest(harness, toy):
    assert "Use status" in harness("stauts").stderr
    assert "Use toy" in harness("start", toy.folder.with_name("toyy")).stderr


def test_a_misspelled_editable_file_is_refused_before_any_session(harness, toy):
    done = harness("start", toy, "--set", "workspace.editable=/soluton.py")

    assert done.returncode == 2 and "Use solution.py" in done.stderr


def test_a_new_file_that_is_not_editable_is_named(harness, toy):
    agent = "shell:cp solution.py helper.py; echo 'from helper import solve' > solution.py"

    status = harness.json(
        "start", toy, "--agent", agent, *ONE, "--set", "workspace.editable=/solution.py"
    )

    assert "left out: helper.py" in harness.json("attempts")[0]["summary"]
    assert "No attempt scored" in status["notices"][0]


def test_a_skill_folder_in_the_singular_counts(harness, toy):
    toy.write("skills/strategy/hunch.md", "Think of primes.")

    assert harness.json("skills", toy)[5]["name"] == "hunch"


def test_bad_places_get_a_remedy_and_an_unreadable_run_hides_no_other(harness, toy):
    toy.evaluate('task.artifact("..", "dots"); return 1')
    harness.json("start", toy, "--agent", "shell:true", "--generations", 0)
    (harness.cwd / "file").touch()

    for *command, option in [("verify", "--to"), ("apply", "--to"), ("show", "--artifacts")]:
        done = harness(*command, option, "file/below")
        assert done.returncode == 2 and f"another place with {option}" in done.stderr
    harness.json("eval", toy, "--artifacts", "kept")
    assert (harness.cwd / "kept/artifact").read_text() == "dots"

    runs = harness.cwd / ".harness/runs"
    with closing(
        sqlite3.connect(shutil.copytree(runs / "toy-1", runs / "new") / "journal.db")
    ) as db:
        db.executescript("UPDATE harness_runs SET format = 999")
    done = harness("runs")
    assert "toy-1" in done.stdout and "Upgrade harness" in done.stderr
