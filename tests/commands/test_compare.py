import csv
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from harness.manifest import Manifest
from harness.ui import paper
from harness.ui.comparison import Trace, summary
from tests.ui.conftest import browser, page  # noqa: F401

SMALL = ["--seeds", 2, "--generations", 2, "--population", 1, "--set", "search.polish=0"]


def test_a_real_difference_is_told_from_noise_and_no_run_is_paid_for_twice(harness, toy):
    agent = toy.agent("answer(context['parent']['score'] + 10); report(usd=0.5)")
    policies = ["--policy", "independent", "--policy", "greedy", "--policy", "generations"]
    command = ["compare", toy, "--agent", agent, *policies, *SMALL, "--name", "trial"]

    result = harness.json(*command)

    means = [(each["arm"], each["mean"], each["usd"]) for each in result["arms"]]
    assert means == [("greedy", 21, 1), ("generations", 21, 1), ("independent", 11, 1)]
    assert [each["within_noise"] for each in result["differences"]] == [True, False]
    assert [row[:2] for row in result["arms"][0]["by_usd"][::25]] == [[0, 1], [0.5, 11], [1, 21]]
    for unit in ("attempts", "usd"):
        assert "greedy" in "".join(
            ElementTree.parse(Path(result["plots"][unit])).getroot().itertext()
        )
    again = harness(*command).stdout
    assert "greedy and generations is within the noise" in again
    assert "greedy beats independent beyond the noise" in again
    assert len(harness.json("runs")) == 6
    assert "other options" in harness(*command, "--set", "budget.usd=9").stderr
    (toy.folder / "seed/helper.py").write_text("")
    assert "the problem has changed" in harness(*command).stderr


def test_skill_sets_are_compared(harness, toy):
    (harness.cwd / "hints").mkdir()
    (harness.cwd / "hints/hint.md").write_text("Think of primes.")
    agent = toy.agent("answer(7 if 'primes' in open(os.environ['HARNESS_PROMPT']).read() else 2)")
    sets = ["--skills", "none", "--skills", "hints"]

    result = harness.json("compare", toy, "--agent", agent, *sets, *SMALL, "--generations", 1)

    assert [(each["arm"], each["mean"]) for each in result["arms"]] == [
        ("skills hints", 7),
        ("skills none", 2),
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--policy", "greedy"], "from 2 to"),
        (["--policy", "greedy", "--policy", "archiv"], "Use archive"),
        (["--policy", "greedy", "--policy", "manual"], "wait for ever"),
        (["--vary", "search.orchestrator=null", "--vary", "search.orchestrator=tuner"], "decide"),
        (["--vary", "search.reviewer=none", "--vary", "search.reviewer=nobody"], "no agent nobody"),
        (["--skills", "none", "--skills", "absent"], "no such folder"),
        (
            ["--vary", "objective.direction=maximize", "--vary", "objective.direction=minimize"],
            "one goal",
        ),
    ],
)
def test_a_slip_in_any_arm_is_refused_before_the_first_run(harness, toy, options, words):
    done = harness("compare", toy, *options)

    assert done.returncode == 2 and words in done.stderr
    assert not list(harness.cwd.glob(".harness/runs/*/"))


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_sizes_are_problems_and_the_holdout_is_reported_at_equal_budgets(harness, toy, request):
    toy.write(
        "problem.yaml",
        "objective: {direction: maximize}\nparams: {n: 1}\nevaluator: {splits: [train, holdout]}\n",
    )
    toy.evaluate("""
        value = candidate.call("solution.py:solve")
        return -value * task.params["n"] if task.split == "holdout" else value
    """)
    agent = toy.agent("answer(context['parent']['score'] + 10); report(usd=0.5)")
    arms = ["--vary", "budget.attempts=1", "--vary", "budget.attempts=2"]
    command = ["compare", toy, "--agent", agent, *arms, *SMALL, "--sweep", "params.n=1,2"]
    command += ["--jobs", 3, "--to", "out"]

    first = harness.spawn(*command)
    harness.read_until(first, "1/8")
    first.send_signal(signal.SIGINT)
    assert first.wait() == 130
    result = harness.json(*command)

    assert result["name"] == "compare-1" and len(harness.json("runs")) == 8
    runs = rows(harness.cwd / "out/runs.csv")
    keys = ("ranking_score", "score", "score_at_equal_attempts")
    assert [[float(row[key]) for key in keys] for row in runs[::2]] == [
        [11, -11, -11],
        [21, -21, -11],
        [11, -22, -22],
        [21, -42, -22],
    ]
    ranks = {basis: [each["rank"] for each in own] for basis, own in result["ranks"].items()}
    assert (ranks["attempts"], ranks["end"]) == ([1.5, 1.5], [1, 2])
    assert result["ranks"]["end"][1]["within_noise"]  # Two problems prove nothing.
    assert (harness.cwd / "out/ranks.pdf").read_bytes().startswith(b"%PDF")
    toy.evaluate("return 5")
    assert "problem has changed" in harness(*command, "--name", "compare-1").stderr

    # Last, since it skips without Chromium.
    page = request.getfixturevalue("page")  # noqa: F811
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(Path(harness.json("report", "compare-1")["path"]).as_uri())
    expect(page.locator("main")).to_contain_text(re.compile("Scores at equal attempts.*−42", re.S))
    assert page.locator("td").evaluate_all(
        "cells => cells.every((each) => each.getBoundingClientRect().right <= innerWidth)"
    )
    widths = page.locator("img").evaluate_all("all => all.map((each) => each.naturalWidth)")
    assert len(widths) == 3 and all(widths)


def test_failures_rank_last_dollars_are_equalled_and_labels_stay_text(tmp_path):
    manifest = Manifest(objective={"direction": "minimize"})
    hostile = "=1|\\input{x}$é中"

    def run(scores, dollars):
        leaders = list(range(len(scores)))
        known, bests = dict(enumerate(scores)), [each or 0 for each in scores]
        return Trace("r", "", manifest, leaders[-1], None, known, leaders, bests, dollars, None, 1)

    arms = {
        "dear": [run([9, 5, 1], [0, 1, 2])] * 2,
        hostile: [run([9, 4, 3], [0, 0.5, 1]), run([9, 4, None], [0, 0.5, 1])],
        "cheap": [run([9, 8, 2], [0, 0.5, 1])] * 2,
    }
    result = summary({"p": arms}, is_complete=True)
    paper.write(result, tmp_path)

    table = {(row["at"], row["arm"]): row for row in rows(tmp_path / "table.csv")}
    for basis, ranks in {"attempts": ["1", "3", "2"], "usd": ["2", "3", "1"]}.items():
        assert [table[basis, arm]["rank"] for arm in ("dear", f"'{hostile}", "cheap")] == ranks
    latex = (tmp_path / "table.tex").read_text("ascii")
    assert r"=1\textbar{}\textbackslash{}input\{x\}\$\'{e}" in latex and "3 (1 failed)" in latex
    assert r"=1\|\\input{x}\$é中" in (tmp_path / "table.md").read_text()
    assert hostile in "".join(ElementTree.parse(tmp_path / "usd.svg").getroot().itertext())
