import re

import pytest

from harness.manifest import Objective
from harness.ui import text

ONE = ("--generations", 1, "--population", 1)


def test_the_summary_gives_the_gap_between_splits_for_each_group(eventful):
    rows = {each["label"]: each for each in eventful.json("status")["splits"]}

    assert rows["best"]["scores"] == {"train": 40, "validation": 39, "holdout": 37}
    assert rows["best, small"]["scores"] == {"train": 42, "validation": 41, "holdout": 39}
    assert rows["seed"]["gaps"] == {"validation": -1, "holdout": -3}
    assert re.search(r"best +40 +39 \(-1\) +37 \(-3\)", eventful.started.stdout)


def test_a_score_past_the_benchmark_is_flagged(eventful):
    assert eventful.json("status")["past_benchmark"]
    assert re.search("past the benchmark.*harness verify lively", eventful.started.stdout)
    assert len(eventful.started.stdout.partition("Next:\n")[2].splitlines()) == 3
    assert re.search("attempt 4 scored 39.*past the benchmark", eventful.started.stderr)


@pytest.mark.parametrize(
    ("direction", "benchmark", "score", "beats"),
    [
        ("maximize", 2.635983, 2.635983085, False),
        ("maximize", 2.635983, 2.6359836, True),
        ("maximize", 10.0, 10.04, True),
        ("maximize", 10.0, 9, False),
        ("minimize", 0.0, -1e-9, True),
        ("minimize", -5.0, -5, False),
    ],
)
def test_a_benchmark_is_not_beaten_by_its_own_rounding(direction, benchmark, score, beats):
    assert Objective(direction=direction, benchmark=benchmark).is_past_benchmark(score) is beats


def test_each_agent_has_a_record_and_unknown_cost_is_never_zero(eventful):
    status, attempts = eventful.json("status"), eventful.json("attempts")
    priced, silent = status["agent_records"]
    own = [each for each in attempts if each["agent"] == "priced"]

    assert (priced["attempts"], priced["usd"]) == (len(own), 0.5 * len(own))
    assert priced["scored"] + silent["scored"] == 3
    assert (silent["usd"], status["unpriced_sessions"]) == (None, 4 - len(own))
    assert re.search(r"silent .* cost unknown", eventful.started.stdout)
    assert f"at least ${priced['usd']:.2f}" in eventful("runs").stdout


@pytest.mark.parametrize(
    ("usd", "unpriced", "words"),
    [
        (None, 0, "cost unknown"),
        (0, 2, "cost unknown"),
        (0, 0, "$0.00"),
        (0.00003, 0, "$0.000030"),
        (1234.5, 1, "at least $1,234.50"),
    ],
)
def test_only_nothing_costs_nothing(usd, unpriced, words):
    assert text.cost(usd, unpriced) == words


def test_a_failed_holdout_and_weaker_guarantees_are_said(harness, toy):
    toy.evaluate('return candidate.call("solution.py:solve", task.split)')
    toy.write("seed/solution.py", "def solve(split): return 1\n")
    agent = "shell:echo 'def solve(split): return {\"train\": 5}[split]' > solution.py"
    settings = ("--set", "evaluator.splits=[train,holdout]", "--set", "evaluator.isolated=false")

    done = harness("start", toy, "--agent", agent, *ONE, *settings, "--sandbox", "none")

    assert "attempt 1 failed on the holdout" in done.stderr
    assert "The winner failed on the holdout (crashed)" in done.stdout
    assert re.search(r"best +5 +failed", done.stdout)
    assert "no sandbox" in done.stdout and "Weaker guarantee" in done.stdout
    assert harness.json("status")["isolated"] is False


def test_a_noisy_best_comes_with_its_interval(harness, toy):
    toy.evaluate('return candidate.call("solution.py:solve") + task.seed % 1000 / 1000')
    agent = toy.agent("answer(100 + attempt / 1000)")

    done = harness("start", toy, "--agent", agent, "--generations", 1, "--population", 2)

    best = harness.json("status")["best"]
    low, high = best["interval"]
    assert 100 < low < best["score"] < high < 101
    assert re.search(
        r"played off. The winner averaged 100.\d+ over \d+ .*attempt \d 100", done.stdout
    )
    assert "In the final, on fresh seeds, the winner averaged 100." in done.stdout
    assert f"{low:.6g} to {high:.6g} (95%)" in done.stdout


def test_a_limit_that_many_candidates_hit_is_named_once(harness, toy):
    agent = toy.agent("answer(f'[{attempt}] * 10**5')")
    size = ("--generations", 1, "--population", 4, "--set", "limits.reply_mb=0.01")

    done = harness("start", toy, "--agent", agent, *size)

    assert done.stderr.count("attempts hit limits.reply_mb") == 1
    assert "4 of 4 attempts hit limits.reply_mb" in done.stdout
