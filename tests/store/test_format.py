import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness.store.journal import FORMAT

STORED = Path(__file__).parent / "stored_runs"


def restore(harness, version, statement=""):
    (folder := harness.cwd / ".harness/runs/stored").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "journal.db")) as journal:
        journal.executescript((STORED / f"format-{version}.sql").read_text() + statement)
    return folder / "journal.db"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_run_of_every_format_opens_and_goes_on(harness, git, version):
    restore(harness, version)
    expected = json.loads((STORED / f"format-{version}.json").read_text())

    for command, rows in expected.items():
        found = harness.json(command, "stored")
        assert [
            {key: new[key] for key in old} for old, new in zip(rows, found, strict=True)
        ] == rows
    status = harness.json("resume", "stored", "--generations", 3)

    assert status["attempts"] == 12 and git(status["repo"], "fsck", "--strict") == ""
    for commit in filter(None, (each["commit"] for each in expected["attempts"])):
        assert git(status["repo"], "cat-file", "-t", commit) == "commit\n"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE harness_runs SET format = 999", "Upgrade harness"),
        ("UPDATE harness_events SET kind = 'Novel' WHERE number = 3", "event 3"),
    ],
)
def test_a_run_from_a_later_version_is_refused(harness, statement, words):
    restore(harness, FORMAT, statement)

    refused = harness("resume")

    assert refused.returncode == 2 and words in refused.stderr


def test_a_damaged_journal_is_named_and_keeps_no_other_run_from_opening(harness):
    journal = restore(harness, FORMAT)
    (damaged := journal.parent.with_name("damaged")).mkdir()
    (damaged / "journal.db").write_text("not a database" * 100)

    assert "damaged/journal.db" in harness("status", "damaged").stderr
    assert harness.json("status", "stored")["attempts"] == 8
